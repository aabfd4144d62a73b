"""What pins, a penalty and several limits cost on large jobs.

    python -m benchmarks.large_rules --data DIR [--only pins|penalty|limits]

``DIR/city`` holds rio_26833.csv, from LoggiBUD. The other stops are made up, from a fixed seed.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import roundsman
from benchmarks.planning import MODELS, many_towns
from benchmarks.report import chosen_parts, isolated, machine, table
from benchmarks.rules import CAPACITY, read_city
from roundsman._support.arrays import FloatArray
from roundsman.planning.flow import make_territories
from roundsman.preparation.preparing import prepare
from roundsman.settings import Settings

STOPS, VEHICLES = 100_000, 500
Rows = Iterator[list[object]]


@roundsman.penalty
def familiar(stops: pd.DataFrame, k: int) -> FloatArray:
    return np.random.default_rng(0).random((len(stops), k))


def pin_lines(stops: roundsman.Stops, homes: np.ndarray) -> list[str]:
    chosen = np.random.default_rng(0).choice(len(stops), len(stops) // 100, replace=False)
    groups = pd.Series(stops.ids[chosen]).groupby(homes[chosen])
    return [f"pin {', '.join(ids)} to {vehicle}" for vehicle, ids in groups]


def cpu_seconds(model: str, rule: str, homes: np.ndarray | None) -> tuple[float, np.ndarray]:
    """Of one plan, and each stop's vehicle in it. Pinned stops go to their ``homes``."""
    stops = many_towns(STOPS)
    rules = [familiar] if rule == "penalty" else [] if homes is None else pin_lines(stops, homes)
    job = {"vehicles": VEHICLES, "capacity": stops.demand.sum() / VEHICLES / 0.95, **MODELS[model]}
    started = time.process_time()
    plan = roundsman.solve(stops, rules=rules, iterations=200, **job)
    assert plan.legal
    return time.process_time() - started, plan.visits()["vehicle"].to_numpy()


def pins(data: Path) -> Rows:
    for model in ("compact", "textbook", "kmeans"):
        (plain, homes), _, _ = isolated(cpu_seconds, model, "", None)
        scattered = np.random.default_rng(1).permutation(homes)
        for name, vehicles in (("their vehicles in a plan", homes), ("any vehicles", scattered)):
            (pinned, _), _, _ = isolated(cpu_seconds, model, "pins", vehicles)
            yield [model, name, f"{plain:.1f}", f"{pinned:.1f}", f"{pinned / plain:.2f}"]


def penalty(data: Path) -> Rows:
    array = STOPS * VEHICLES * 8 / 2**20
    for model in ("compact", "kmeans"):
        plain, ruled = (isolated(cpu_seconds, model, rule, None)[2] for rule in ("", "penalty"))
        yield [model, f"{plain:,.0f}", f"{ruled:,.0f}", f"{(ruled - plain) / array:.2f}"]


def limits(data: Path) -> Rows:
    stops = read_city(data, "rio_26833")
    for lines in (["count() <= 36"], ["count() <= 36", "sum(volume) <= 9.5"]):
        settings = Settings(vehicles=880, capacity=CAPACITY, model="kmeans", rules=tuple(lines))
        territories = make_territories(prepare(stops, settings))
        iterations = territories.history[-1].iteration
        yield ["; ".join(lines), iterations, f"{territories.seconds:.1f}"]


PARTS = {
    "pins": (pins, ["Model", "1% pinned to", "Plain, CPU-s", "Pinned", "Ratio"]),
    "penalty": (penalty, ["Model", "Plain, MB", "With a penalty", "Added, in penalty arrays"]),
    "limits": (limits, ["K-means at K=880: a capacity, and", "Iterations", "Seconds"]),
}


def main() -> None:
    data, names = chosen_parts(__doc__, PARTS)
    print(machine())
    for name in names:
        measure, headers = PARTS[name]
        table(headers, measure(data))


if __name__ == "__main__":
    main()
