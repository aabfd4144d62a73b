"""What tidiness costs in distance, and how many stops it keeps in their territories.

    python -m benchmarks.routes_tidiness --data DIR

DIR holds ``city/`` (parcels in Rio de Janeiro, from LoggiBUD) and ``cvrp/`` (CVRPLIB).
"""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.report import table
from benchmarks.rules import CAPACITY, DEPOTS
from roundsman import Stops, read_stops
from roundsman.planning.flow import make_plan, make_territories
from roundsman.preparation.preparing import prepare
from roundsman.samples import SAMPLES
from roundsman.settings import Settings

LEVELS = (0, 0.15, 0.3, 0.5, 0.7, 1)


def jobs(data: Path) -> Iterator[tuple[str, Stops, Mapping[str, Any]]]:
    yield "The town sample", SAMPLES["town"].read(), {"vehicles": 6, "capacity": 1000}
    for name, vehicles in (("rio_221", 7), ("rio_3728", 118)):
        stops = read_stops(data / "city" / f"{name}.csv", demand="size")
        yield name, stops, {"vehicles": vehicles, "capacity": CAPACITY, "depot": DEPOTS[name]}
    name = "X-n701-k44"
    yield name, read_stops(data / "cvrp" / f"{name}.vrp"), {"vehicles": 45, "round": True}


def row(name: str, stops: Stops, options: Mapping[str, Any]) -> list[str]:
    settings = Settings(**options, iterations=150_000 if len(stops) < 1000 else 400_000)
    problem = prepare(stops, settings)
    territories = make_territories(problem)
    plans = [make_plan(problem.with_options(tidiness=level), territories) for level in LEVELS]
    cells = [f"{name} ({settings.vehicles})"]
    for plan in plans:
        assert plan.territories is not None
        at_home = np.mean(plan.territories.history[-1].labels == territories.labels)
        cells.append(f"{plan.distance / plans[0].distance - 1:+.1%}, {at_home:.0%}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    table(["Stops (vehicles)", *map(str, LEVELS)], (row(*job) for job in jobs(data)))


if __name__ == "__main__":
    main()
