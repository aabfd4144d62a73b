"""Whole jobs: territories routed one by one, a real city, and a million stops.

The X instances are published by CVRPLIB (Uchoa et al.), and the Rio parcels by LoggiBUD; the Porto
Alegre stops are made up. ``--data`` is a folder with ``cvrp/X-*.vrp``, ``cvrp/best_known.csv``,
``city/rio_*.csv`` and ``roads/porto_alegre_*.csv``.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import roundsman
from benchmarks.report import isolated, machine, table
from roundsman._support.arrays import FloatArray
from roundsman.planning.arguments import make_settings
from roundsman.planning.flow import make_territories
from roundsman.preparation.preparing import prepare

MODELS: dict[str, dict[str, Any]] = {
    "textbook": {"model": "gmm", "shape": "free"},
    "kmeans": {"model": "kmeans"},
    "compact": {"model": "gmm", "shape": "compact"},
    "tours": {"model": "tours"},
}
Jobs = dict[str, dict[str, Any]]  # by file, its settings
Row = tuple[object, ...]


def _instances(fleets: dict[str, int]) -> Jobs:
    return {f"cvrp/X-{name}.vrp": {"vehicles": k, "round": True} for name, k in fleets.items()}


def _rio(vehicles: int, *depot: float) -> dict[str, Any]:
    return {"vehicles": vehicles, "capacity": 180, "depot": depot}


JOBS: dict[str, Jobs] = {
    "five": _instances(
        {"n303-k21": 21, "n401-k29": 30, "n701-k44": 45, "n801-k40": 41, "n1001-k43": 44}
    ),
    "others": _instances(
        {"n101-k25": 27, "n200-k36": 37, "n502-k39": 40, "n599-k92": 95, "n916-k207": 210}
    ),
    "cities": {
        "city/rio_221.csv": _rio(7, -22.805996, -43.377694),
        "city/rio_3728.csv": _rio(118, -22.866230, -43.098878),
        "roads/porto_alegre_400.csv": {"vehicles": 8, "capacity": 520},
        "roads/porto_alegre_3000.csv": {"vehicles": 30, "capacity": 1000},
    },
}


def reference_distance(path: Path, settings: dict[str, Any]) -> float:
    """The best known distance of an instance. For a city, that of the search at tidiness 0."""
    if path.suffix != ".vrp":
        return roundsman.solve(roundsman.read_stops(path), tidiness=0, **settings).distance
    best_known = pd.read_csv(path.with_name("best_known.csv"), index_col="instance")
    return float(best_known["best_known"][path.stem])


def distance_and_overlap(path: Path, settings: dict[str, Any], seed: int) -> tuple[float, float]:
    """Of the territories as EM leaves them, each driven as one trip."""
    plan = roundsman.solve(roundsman.read_stops(path), tidiness=1, seed=seed, **settings)
    return plan.distance, plan.overlap


def tidy_rows(data: Path, jobs: Jobs, models: list[str], seeds: int) -> Iterator[Row]:
    figures = []
    for name, settings in jobs.items():
        path = data / name
        runs = [
            [distance_and_overlap(path, settings | MODELS[model], seed) for seed in range(seeds)]
            for model in models
        ]
        figures.append(np.mean(runs, axis=1) / [reference_distance(path, settings), 1] - [1, 0])
        yield f"{path.stem} ({settings['vehicles']})", *_cells(figures[-1])
    yield "Mean", *_cells(np.mean(figures, axis=0))


def _cells(figures: FloatArray) -> list[str]:
    return [f"{gap:.1%} ({shared:.1%})" for gap, shared in figures]


def city_territories(path: Path, model: str) -> tuple[float, float]:
    """Seconds to legal territories, and the fullest one's load."""
    stops = roundsman.read_stops(path)
    started = time.perf_counter()
    problem = prepare(stops, make_settings(vehicles=850, capacity=180, **MODELS[model]))
    labels = make_territories(problem).labels
    return time.perf_counter() - started, float(np.bincount(labels, stops.demand).max())


def many_towns(n_stops: int) -> roundsman.Stops:
    """Stops in 60 towns of many sizes."""
    random = np.random.default_rng(0)
    town = random.choice(60, n_stops, p=random.dirichlet(np.full(60, 2.0)))
    centres, spreads = random.uniform(0, 1000, (60, 2)), random.uniform(10, 50, (60, 1))
    places = centres[town] + spreads[town] * random.normal(size=(n_stops, 2))
    return roundsman.Stops.from_arrays(places, random.integers(1, 21, n_stops))


def large_plan(n_stops: int, model: str) -> bool:
    """On 1,000 vehicles filled to 95%."""
    stops = many_towns(n_stops)
    capacity = stops.demand.sum() / 1000 / 0.95
    return roundsman.solve(stops, vehicles=1000, capacity=capacity, **MODELS[model]).legal


def scale_rows(models: list[str]) -> Iterator[Row]:
    for model in models:
        first = None
        for n_stops in (100_000, 1_000_000):
            legal, seconds, megabytes = isolated(large_plan, n_stops, model, memory_gb=6)
            first = first or (seconds, megabytes)
            growth = f"{seconds / first[0]:.1f}× and {megabytes / first[1]:.1f}×"
            yield model, f"{n_stops:,}", legal, f"{seconds:.0f}", f"{megabytes:,.0f}", growth


def city_rows(data: Path, models: list[str]) -> Iterator[Row]:
    for model in models:
        (seconds, fullest), _, megabytes = isolated(
            city_territories, data / "city/rio_26833.csv", model
        )
        yield model, f"{seconds:.1f}", f"{fullest:g}", f"{megabytes:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["tidy", "city", "scale"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS), help="for tidy")
    parser.add_argument("--seeds", type=int, default=1, help="for tidy: how many to average")
    arguments = parser.parse_args()
    if arguments.suite != "scale" and arguments.data is None:
        parser.error("this suite needs --data")
    print(machine())
    if arguments.suite == "tidy":
        for jobs in arguments.jobs:
            rows = tidy_rows(arguments.data, JOBS[jobs], arguments.model, arguments.seeds)
            table(["Gap (and overlap) at tidiness 1", *arguments.model], rows)
    elif arguments.suite == "city":
        headers = ["rio_26833, 850 × 180", "Seconds", "Fullest", "Peak MB"]
        table(headers, city_rows(arguments.data, arguments.model))
    else:
        headers = ["K = 1,000", "Stops", "Legal", "Seconds", "Peak MB", "Growth in time and memory"]
        table(headers, scale_rows(arguments.model))


if __name__ == "__main__":
    main()
