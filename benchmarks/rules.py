"""What rules cost in time, and whether every kind of rule can be met at once on real stops.

    python -m benchmarks.rules --data DIR

``DIR/city`` holds ``rio_221.csv`` and ``rio_3728.csv``, with the columns id, lat, lon and size:
parcels in Rio de Janeiro from LoggiBUD (Loggi, MIT licence, https://github.com/loggi/loggibud).
The columns that the rules speak of are made up here, from a fixed seed.
"""

import argparse
import time
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import roundsman
from benchmarks.report import machine, table
from roundsman import Plan, Stops

CAPACITY = 180
DEPOTS = {"rio_221": (-22.805996, -43.377694), "rio_3728": (-22.866230, -43.098878)}
MODELS = ("gmm", "kmeans")


def read_city(folder: Path, name: str) -> Stops:
    cells = pd.read_csv(folder / "city" / f"{name}.csv")
    random = np.random.default_rng(0)
    cells["volume"] = (cells["size"] * random.uniform(0.02, 0.08, len(cells))).round(2)
    cells["kind"] = random.choice(["dry", "frozen", "fragile"], len(cells), p=[0.88, 0.04, 0.08])
    north, east = (cells[["lat", "lon"]] // 0.1).astype(int).astype(str).T.to_numpy()
    cells["postcode"] = "P" + north + east
    cells["floor"] = random.integers(0, 12, len(cells))
    return roundsman.read_stops(cells, id="id", demand="size")


def rule_lines(stops: Stops, vehicles: int, total: int) -> list[str]:
    """Every kind of line, then pins, groups and separations among neighbours up to ``total``."""
    lines = [
        f'only 1-{vehicles * 3 // 4} may take kind == "frozen"',
        "sum(volume) <= 9.5",
        "sum(demand) >= 60",
        "count() <= 40",
        'count(kind == "fragile") <= 6',
        "distinct(postcode) <= 8",
    ]
    free = np.flatnonzero(stops.table["kind"].to_numpy()[stops.rows] != "frozen")
    random = np.random.default_rng(1)
    for number in range(total - len(lines)):
        gaps = stops.coordinates[free] - stops.coordinates[random.choice(free)]
        group = free[np.argsort(np.hypot(*gaps.T))[[0, 4, 8]]]
        free = np.setdiff1d(free, group)
        a, b, c = stops.ids[group]
        kinds = (f"pin {a} to {number // 3 + 1}", f"together {a}, {b}, {c}", f"apart {a}, {b}")
        lines.append(kinds[number % 3])
    return lines


@roundsman.rule
def few_top_floors(trip: pd.DataFrame) -> float:
    return float((trip["floor"] >= 10).sum() - 7)


def every_kind(folder: Path) -> Iterator[list[object]]:
    stops, vehicles = read_city(folder, "rio_221"), 8
    job = {"vehicles": vehicles, "capacity": CAPACITY, "depot": DEPOTS["rio_221"]}
    rules = [*rule_lines(stops, vehicles, 9), few_top_floors]
    for model in MODELS:
        for tidiness in (0, 1):
            options: dict[str, Any] = {**job, "model": model, "tidiness": tidiness}
            free = roundsman.solve(stops, **options)
            plan = roundsman.solve(stops, rules=rules, **options)
            distances = [f"{each.distance:.1f}" for each in (free, plan)]
            yield [
                model,
                tidiness,
                "yes" if plan.legal else "NO",
                *distances,
                f"{plan.seconds:.1f}",
            ]


def limit_lines(total: int) -> list[str]:
    """Nothing but limits, each with a price of its own."""
    forms = (
        "count(floor == {}) <= 7",
        "sum(demand where floor == {}) <= 60",
        "sum(volume where floor >= {}) <= 10",
        "count(floor <= {}) <= 45",
        'count(floor > {} and kind == "fragile") <= 6',
    )
    return [form.format(floor) for floor in range(11) for form in forms][:total]


def timed(stops: Stops, **options: Any) -> tuple[Plan, float]:
    started = time.perf_counter()
    plan = roundsman.solve(stops, **options)
    return plan, time.perf_counter() - started


def fifty_lines(folder: Path, iterations: int, repeats: int) -> Iterator[list[object]]:
    """The runs take turns, so that a slow spell hits all alike. Each counts at its quickest."""
    stops = read_city(folder, "rio_3728")
    vehicles = round(stops.demand.sum() / CAPACITY / 0.9)
    job = {"vehicles": vehicles, "capacity": CAPACITY, "depot": DEPOTS["rio_3728"], "threads": 1}
    lines = rule_lines(stops, vehicles, 54)
    files = {
        "No sum or count": [line for line in lines if not line.startswith(("sum", "count"))],
        "Every kind": lines[:50],
        "Only sums and counts": limit_lines(50),
    }
    for model in MODELS:
        options = {**job, "model": model, "iterations": iterations}
        turns = [
            [timed(stops, rules=rules, **options) for rules in ([], *files.values())]
            for _ in range(repeats)
        ]
        (free, without), *ruled = (
            min(runs, key=itemgetter(1)) for runs in zip(*turns, strict=True)
        )
        for name, (plan, under) in zip(files, ruled, strict=True):
            times = _with_fitting(free, without), _with_fitting(plan, under)
            longer = plan.distance / free.distance - 1
            yield [model, name, *times, f"{under / without:.2f}", f"{longer:+.1%}"]


def _with_fitting(plan: Plan, seconds: float) -> str:
    return f"{seconds:.1f} ({plan.territories.seconds if plan.territories else 0:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--iterations", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print(f"{machine()}\n\nrio_221 with every kind of line and a Python rule:")
    headers = ["Model", "Tidiness", "Legal", "km without rules", "km with rules", "Seconds"]
    table(headers, every_kind(arguments.data))
    print(f"\nrio_3728, {arguments.iterations:,} iterations on one thread; seconds (of them, EM):")
    headers = ["Model", "The 50 lines", "Without them", "With them", "Time ratio", "Distance"]
    table(headers, fifty_lines(arguments.data, arguments.iterations, arguments.repeats))


if __name__ == "__main__":
    main()
