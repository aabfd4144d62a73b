"""Plans on Porto Alegre's streets, against PyVRP and against the whole table.

    python -m benchmarks.roads {small,medium,large} --data DIR

DIR holds ``roads/``: the extract ``porto_alegre.osm.pbf``, the stops ``porto_alegre_N.csv``, and
OSRM's table for the 400, ``porto_alegre_400_km.csv.gz``. Building the graph is not timed.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import roundsman
from benchmarks.report import isolated, machine, table
from roundsman._support.progress import Progress
from roundsman.model.problem import Job
from roundsman.model.trips import Route
from roundsman.planning.arguments import make_settings
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import describe
from roundsman.roads.graphs import graph_of
from roundsman.roads.travel import WHOLE_TABLE

FLEETS = {400: (8, 520), 3000: (30, 1000), 20000: (200, 1000)}
STEPS = 1_200_000  # what the regions get at the least
Row = tuple[str, str]


def solve(folder: Path, size: int, **options: Any) -> roundsman.Plan:
    vehicles, capacity = FLEETS[size]
    stops = roundsman.read_stops(folder / f"porto_alegre_{size}.csv")
    options = {"roads": folder / "porto_alegre.osm.pbf", **options}
    return roundsman.solve(stops, vehicles=vehicles, capacity=capacity, **options)


def pyvrp_routes(problem: Job, seconds: float) -> list[Route]:
    import pyvrp
    from pyvrp.stop import MaxRuntime

    model, places = pyvrp.Model(), np.arange(len(problem.places))
    spots = [model.add_location(x=x, y=y) for x, y in problem.plane]
    model.add_depot(spots[-1])
    model.add_vehicle_type(problem.fleet.size, capacity=int(problem.fleet.capacities[0]))
    for spot, demand in zip(spots, problem.stops.demand, strict=False):
        model.add_client(spot, delivery=int(demand))
    metres = (1000 * problem.travel.distances(places[:, None], places)).round().astype(np.int64)
    data = model.data().replace(distance_matrices=[metres], duration_matrices=[0 * metres])
    best = pyvrp.solve(data, MaxRuntime(seconds), seed=0, collect_stats=False).best
    visits = ([visit.idx for visit in route if visit.is_client()] for route in best.routes())
    return [Route(vehicle, np.array(stops)) for vehicle, stops in enumerate(visits)]


def small(folder: Path) -> Iterator[Row]:
    options = {"tidiness": 0, "seconds": 10, "threads": 1}
    plan = solve(folder, 400, **options)
    given = make_settings(matrix=folder / "porto_alegre_400_km.csv.gz")
    settings = replace(plan.problem.settings, roads=None, matrix=given.matrix)
    on_table = describe(plan.problem.stops, settings)
    straight = solve(folder, 400, **options, roads=None)
    peer = judge(on_table, pyvrp_routes(on_table, 10))
    yield "400 stops, 10 s on one thread: as stated", f"{plan.distance:.2f} km"
    yield "The same plan on the published table", f"{judge(on_table, plan.routes).distance:.2f} km"
    yield "PyVRP on that table", f"{peer.distance:.2f} km{'' if peer.legal else ', not legal'}"
    driven = judge(on_table, straight.routes).distance
    yield "Planned in straight lines", f"says {straight.distance:.2f} km, drives {driven:.2f}"


def distance(folder: Path, size: int, by_regions: bool, iterations: int | None = None) -> float:
    if by_regions:
        WHOLE_TABLE[True] = 0
    return solve(folder, size, iterations=iterations).distance


def measured(*job: Any) -> str:
    kilometres, seconds, peak = isolated(distance, *job, memory_gb=6)
    return f"{kilometres:,.1f} km in {seconds:.0f} s and {peak:,.0f} MB"


def medium(folder: Path) -> Iterator[Row]:
    yield "3,000 stops, from the whole table", measured(folder, 3000, False)
    yield "The same, from a table for each region", measured(folder, 3000, True)
    yield f"From the whole table, {STEPS:,} steps", measured(folder, 3000, False, STEPS)
    yield "The same, from a table for each region", measured(folder, 3000, True, STEPS)


def large(folder: Path) -> Iterator[Row]:
    yield "20,000 stops", measured(folder, 20000, True)


def main() -> None:
    suites = {suite.__name__: suite for suite in (small, medium, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    folder, started = arguments.data / "roads", time.perf_counter()
    graph_of(folder / "porto_alegre.osm.pbf", "car", Progress())
    print(f"{machine()}. The graph took {time.perf_counter() - started:.0f} s.")
    solve(folder, 400, iterations=10)  # so that no compiling is timed
    table(["Work", "Result"], suites[arguments.suite](folder))


if __name__ == "__main__":
    main()
