"""Whole jobs: territories routed one by one, a real city, and a million stops.

The X instances are published by CVRPLIB (Uchoa et al.), and the Rio parcels by LoggiBUD. ``--data``
is a folder with ``cvrp/X-*.vrp``, ``cvrp/best_known.csv`` and ``city/rio_*.csv``.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import roundsman
from benchmarks.report import isolated, machine, table
from roundsman.planning.arguments import make_settings
from roundsman.planning.flow import make_territories
from roundsman.preparation.preparing import prepare

MODELS = ("gmm", "kmeans")
FLEETS = {"X-n303-k21": 21, "X-n701-k44": 45, "X-n1001-k43": 44}
Row = tuple[object, ...]


def tidy_gaps(data: Path) -> Iterator[Row]:
    best_known = pd.read_csv(data / "cvrp/best_known.csv", index_col="instance")["best_known"]
    gaps = []
    for name, vehicles in FLEETS.items():
        stops = roundsman.read_stops(data / f"cvrp/{name}.vrp")
        plans = (
            roundsman.solve(stops, vehicles=vehicles, model=model, tidiness=1, round=True)
            for model in MODELS
        )
        gaps.append([plan.distance / best_known[name] - 1 for plan in plans])
        yield name, *(f"{gap:.1%}" for gap in gaps[-1])
    yield "Mean", *(f"{gap:.1%}" for gap in np.mean(gaps, axis=0))


def city_territories(path: Path, model: str) -> tuple[float, float]:
    """Seconds to legal territories, and the fullest one's load."""
    stops = roundsman.read_stops(path)
    started = time.perf_counter()
    problem = prepare(stops, make_settings(vehicles=850, capacity=180, model=model))
    labels = make_territories(problem).labels
    return time.perf_counter() - started, float(np.bincount(labels, stops.demand).max())


def large_plan(n_stops: int, model: str) -> bool:
    """Stops in 60 towns of many sizes, on 1,000 vehicles filled to 95%."""
    random = np.random.default_rng(0)
    town = random.choice(60, n_stops, p=random.dirichlet(np.full(60, 2.0)))
    centres, spreads = random.uniform(0, 1000, (60, 2)), random.uniform(10, 50, (60, 1))
    places = centres[town] + spreads[town] * random.normal(size=(n_stops, 2))
    stops = roundsman.Stops.from_arrays(places, random.integers(1, 21, n_stops))
    capacity = stops.demand.sum() / 1000 / 0.95
    return roundsman.solve(stops, vehicles=1000, capacity=capacity, model=model).legal


def scale_rows(models: list[str]) -> Iterator[Row]:
    for model in models:
        first = None
        for n_stops in (100_000, 1_000_000):
            legal, seconds, megabytes = isolated(large_plan, n_stops, model, memory_gb=6)
            first = first or (seconds, megabytes)
            growth = f"{seconds / first[0]:.1f}× and {megabytes / first[1]:.1f}×"
            yield model, f"{n_stops:,}", legal, f"{seconds:.0f}", f"{megabytes:,.0f}", growth


def city_rows(data: Path) -> Iterator[Row]:
    for model in MODELS:
        (seconds, fullest), _, megabytes = isolated(
            city_territories, data / "city/rio_26833.csv", model
        )
        yield model, f"{seconds:.1f}", f"{fullest:g}", f"{megabytes:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["tidy", "city", "scale"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", choices=MODELS, help="for the scale suite; default: both")
    arguments = parser.parse_args()
    if arguments.suite != "scale" and arguments.data is None:
        parser.error("this suite needs --data")
    print(machine())
    if arguments.suite == "tidy":
        table(["Gap at tidiness 1", "GMM", "K-means"], tidy_gaps(arguments.data))
    elif arguments.suite == "city":
        table(["rio_26833, 850 × 180", "Seconds", "Fullest", "Peak MB"], city_rows(arguments.data))
    else:
        headers = ["K = 1,000", "Stops", "Legal", "Seconds", "Peak MB", "Growth in time and memory"]
        table(headers, scale_rows([arguments.model] if arguments.model else list(MODELS)))


if __name__ == "__main__":
    main()
