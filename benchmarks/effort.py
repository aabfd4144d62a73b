"""What EM's territories cost to drive where the legs are not straight lines.

    python -m benchmarks.effort --data DIR [--only {given,streets,large,made-up}]

DIR holds ``effort/``, ``grocery/`` (ORTEC's days, of which only the capacity is kept) and
``roads/``. Each figure is the cost above that of a plan at tidiness 0, from as many search
iterations on one thread: the mean of three seeds, and in brackets the worst.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from benchmarks.report import chosen_parts, machine, table
from benchmarks.roads import FLEETS
from roundsman import Stops, read_stops
from roundsman._support.arrays import FloatArray
from roundsman.planning.arguments import make_settings
from roundsman.planning.flow import make_on_the_map, make_plan, make_territories
from roundsman.preparation.preparing import prepare
from roundsman.territories.result import Territories

SEEDS = (0, 1, 2)
FILL = 0.95
ITERATIONS = 300  # for each stop
Case = tuple[str, Stops, dict[str, Any]]


def given(data: Path) -> Iterator[Case]:
    folder = data / "effort"
    levels, fleet = read_stops(folder / "two_levels.csv"), {"vehicles": 4, "capacity": 44}
    yield "Two levels, table", levels, fleet | {"matrix": folder / "two_levels_matrix.csv.gz"}
    yield "Two levels, rule", levels, fleet | {"rules": "effort distance + rise(elevation)"}
    river = {"vehicles": 6, "capacity": 36, "matrix": folder / "river_matrix.csv.gz"}
    yield "River", read_stops(folder / "river.csv"), river
    for path in sorted((data / "grocery").glob("*.txt")):
        stops = read_stops(path)
        assert stops.limits.capacity is not None
        vehicles = math.ceil(stops.demand.sum() / stops.limits.capacity / FILL)
        yield f"Grocery, {len(stops)}", stops, {"vehicles": vehicles, "waive": "hours"}


def on_streets(data: Path, size: int) -> Iterator[Case]:
    folder, (vehicles, capacity) = data / "roads", FLEETS[size]
    fleet = {"vehicles": vehicles, "capacity": capacity, "roads": folder / "porto_alegre.osm.pbf"}
    yield f"Porto Alegre, {size:,}", read_stops(folder / f"porto_alegre_{size}.csv"), fleet


def made_up(_: Path) -> Iterator[Case]:
    """Costs of other kinds, each on a town of its own."""
    random = np.random.default_rng(24)
    for kind in ("Three bridges", "Hills", "Tolls", "Head wind", "Ring road"):
        size, vehicles = int(random.integers(150, 400)), int(random.integers(5, 12))
        points, demand = random.uniform(-10, 10, (size, 2)), random.integers(1, 9, size)
        stops = pd.DataFrame(points, columns=["x", "y"]).assign(demand=demand)
        stops["id"] = ["depot", *map(str, range(1, size))]
        fleet = {"vehicles": vehicles, "capacity": math.ceil(demand[1:].sum() / vehicles / FILL)}
        costs = {"matrix": made_up_costs(kind, points, random)}
        yield kind, read_stops(stops, geographic=False), fleet | costs


def made_up_costs(kind: str, points: FloatArray, random: np.random.Generator) -> Any:
    direct, (x, y), spots = cdist(points, points), points.T, random.uniform(-10, 10, (7, 2))
    if kind == "Three bridges":
        ways, bank = cdist(points, [(-9, -3), (1, 1 / 3), (9, 3)]), y > x / 3
        return np.where(bank[:, None] == bank, direct, (ways[:, None] + ways).min(axis=2))
    if kind == "Hills":
        heights = np.exp(-cdist(points, spots, "sqeuclidean") / 9).sum(axis=1)
        return direct + 20 * np.maximum(heights - heights[:, None], 0)
    if kind == "Tolls":
        districts = cdist(points, spots).argmin(axis=1)
        return direct + 8 * (districts != districts[:, None])
    if kind == "Head wind":
        return direct + 3 * np.maximum(x - x[:, None], 0)
    to_ring, angles = np.abs(np.hypot(x, y) - 6), np.arctan2(y, x)
    around = 6 * np.abs(np.angle(np.exp(1j * (angles - angles[:, None]))))
    return np.minimum(direct, to_ring + to_ring[:, None] + around / 4)


def before_driving(territories: Territories) -> Territories:
    """As the first rounding left them."""
    history = territories.history
    first = next(index for index, step in enumerate(history) if step.kind == "round")
    shorter = replace(history, steps=history.steps[: first + 1])
    labels = history[first].labels
    assert labels is not None
    return replace(territories, labels=labels, history=shorter)


def row(name: str, stops: Stops, options: dict[str, Any]) -> list[str]:
    gaps, overlaps = [], []
    options = options | {"iterations": ITERATIONS * len(stops), "threads": 1}
    for seed in SEEDS:
        job = prepare(stops, make_settings(stops, **options, seed=seed))
        fitted, tidy = make_territories(job), job.with_options(tidiness=1)
        stages = make_on_the_map(job, fitted), before_driving(fitted), fitted
        plans = [*(make_plan(tidy, each) for each in stages), make_plan(job, fitted)]
        free = make_plan(job.with_options(tidiness=0))
        gaps.append([plan.effort / free.effort - 1 for plan in plans])
        overlaps.append([plan.overlap for plan in (*plans[:3], free)])
    cells = (f"{each.mean():.1%} ({each.max():.1%})" for each in np.transpose(gaps))
    return [name, *cells, ", ".join(f"{share:.0%}" for share in np.mean(overlaps, axis=0))]


def main() -> None:
    parts = {
        "given": given,
        "streets": lambda data: on_streets(data, 400),
        "large": lambda data: on_streets(data, 3000),
        "made-up": made_up,
    }
    data, chosen = chosen_parts(__doc__, parts)
    print(machine())
    stages = ["On the map", "On the cost's axes", "Then driven", "Default tidiness"]
    headers = ["Job", *stages, "Overlap of the first three, and at tidiness 0"]
    table(headers, (row(*case) for part in chosen for case in parts[part](data)))


if __name__ == "__main__":
    main()
