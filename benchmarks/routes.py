"""Route quality against the best known values, and against PyVRP in the same run.

    python -m benchmarks.routes {x,belgium,cmt,mtsp,santa,days,grocery} --data DIR

DIR holds ``cvrp/`` (CVRPLIB's X, Belgian and CMT instances, with ``best_known.csv``), ``mtsp/``
(TSPLIB files, with mTSPLib's values in ``longest_route.csv``), ``santa/gifts.csv`` (Kaggle's
Santa's Stolen Sleigh) and ``days/`` (VRPTW, MDVRPTW, HFVRP and PCVRPTW files from PyVRP's instance
collection, with ``best_known.csv``) and ``grocery/`` (ORTEC's days for the EURO Meets NeurIPS 2022
competition, with ``best_known.csv``). Every plan comes from `roundsman.solve` at tidiness 0, with
the same search parameters, and the budget covers fitting and routing.
"""

import argparse
import math
import multiprocessing
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

import roundsman
from benchmarks.report import isolated, machine, table
from roundsman._support.phrases import count, number
from roundsman.routing.finding import compile_search

SANTA_WINNER = 12_384_507_107
PEER_SCALES = {"round": 1, "dimacs": 10, "exact": 1000}  # PyVRP works in whole numbers


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    reference: float
    measure: str = "distance"
    settings: dict[str, Any] = field(default_factory=dict)
    demand: str | None = None
    family: str = ""
    peer_rounding: str = "round"


@dataclass(frozen=True)
class Suite:
    cases: Callable[[Path], Iterator[Case]]
    seconds: float
    threads: int
    memory: bool = False  # run each case in a process of its own, and show its peak
    peer: bool = False


def cvrp_cases(pattern: str) -> Callable[[Path], Iterator[Case]]:
    def cases(data: Path) -> Iterator[Case]:
        known = pd.read_csv(data / "cvrp" / "best_known.csv")
        for row in known[known.instance.str.match(pattern)].to_dict("records"):
            path = data / "cvrp" / f"{row['instance']}.vrp"
            yield Case(row["instance"], path, row["best_known"], settings={"round": row["rounded"]})

    return cases


def mtsp_cases(data: Path) -> Iterator[Case]:
    for row in pd.read_csv(data / "mtsp" / "longest_route.csv").to_dict("records"):
        path = data / "mtsp" / f"{row['instance']}.tsp"
        settings = {"vehicles": row["vehicles"], "objective": "longest"}
        yield Case(f"{path.stem}-{row['vehicles']}", path, row["published"], "longest", settings)


def santa_cases(data: Path) -> Iterator[Case]:
    sleigh = {"capacity": 1000, "vehicle_weight": 10}
    settings = {"depot": (90, 0), "objective": "load-distance", **sleigh}
    path = data / "santa" / "gifts.csv"
    yield Case("Santa", path, SANTA_WINNER, "load_distance", settings, demand="Weight")


def day_cases(data: Path) -> Iterator[Case]:
    for row in pd.read_csv(data / "days" / "best_known.csv").to_dict("records"):
        yield Case(
            row["instance"],
            data / "days" / f"{row['instance']}.vrp",
            row["best_known"],
            "cost",
            {"objective": "cost", "dimacs": row["dimacs"], "round": False},
            family=row["family"],
            peer_rounding="dimacs" if row["dimacs"] else "exact",
        )


def grocery_cases(data: Path) -> Iterator[Case]:
    for row in pd.read_csv(data / "grocery" / "best_known.csv").to_dict("records"):
        yield Case(row["instance"], data / "grocery" / f"{row['instance']}.txt", row["best_known"])


SUITES = {
    "x": Suite(cvrp_cases("X-"), seconds=10, threads=1, peer=True),
    "belgium": Suite(cvrp_cases("(?!X-|CMT)"), seconds=120, threads=2, memory=True),
    "cmt": Suite(cvrp_cases("CMT"), seconds=10, threads=1),
    "mtsp": Suite(mtsp_cases, seconds=5, threads=1),
    "santa": Suite(santa_cases, seconds=600, threads=2, memory=True),
    "days": Suite(day_cases, seconds=20, threads=1, peer=True),
    "grocery": Suite(grocery_cases, seconds=10, threads=1, peer=True),
}


def solve_case(case: Case, options: dict[str, Any]) -> tuple[float, float]:
    """The plan's objective, and the seconds that solving took."""
    stops = roundsman.read_stops(case.path, demand=case.demand)
    warm_up = roundsman.Stops.from_arrays([(x, x * x % 7) for x in range(20)])
    roundsman.solve(warm_up, vehicles=2, capacity=12, iterations=10)
    compile_search(has_day=True)
    started = time.perf_counter()
    plan = roundsman.solve(stops, tidiness=0, **options, **case.settings)
    seconds = time.perf_counter() - started
    return getattr(plan, case.measure), seconds


def pyvrp_cost(case: Case, seconds: float, seed: int) -> float:
    import pyvrp
    from pyvrp.stop import MaxRuntime

    data = pyvrp.read(case.path, round_func=case.peer_rounding)
    result = pyvrp.solve(data, MaxRuntime(seconds), seed=seed, collect_stats=False)
    return float(result.cost()) / PEER_SCALES[case.peer_rounding]


def peer_gap(case: Case, seconds: float, seed: int) -> float:
    """Infinite if PyVRP has no legal plan, or is still running long after its budget."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        running = pool.apply_async(pyvrp_cost, (case, seconds, seed))
        try:
            return running.get(3 * seconds + 30) / case.reference - 1
        except multiprocessing.TimeoutError:
            return math.inf


def rows(suite: Suite, arguments: argparse.Namespace) -> Iterator[list[str]]:
    """One row for each case, then the means of each family, and of all."""
    options = {name: vars(arguments)[name] for name in ("seconds", "threads", "seed")}
    families: dict[str, list[tuple[float, float]]] = {}
    for case in suite.cases(arguments.data):
        if arguments.only and case.name not in arguments.only:
            continue
        extra, theirs = [], math.inf
        if suite.memory:
            (value, seconds), _, peak = isolated(solve_case, case, options, memory_gb=4)
            extra.append(f"{peak:,.0f}")
        else:
            value, seconds = solve_case(case, options)
        if suite.peer:
            theirs = peer_gap(case, arguments.seconds, arguments.seed)
            extra.append(f"{theirs:.2%}" if theirs < math.inf else "no plan")
        gap = value / case.reference - 1
        families.setdefault(case.family, []).append((gap, theirs))
        figures = [number(case.reference), number(value), f"{gap:.2%}", f"{seconds:.1f}"]
        yield [case.name, *figures, *extra]
    if len(families) > 1:
        yield from (mean_row(suite, f"Mean, {name}", gaps) for name, gaps in families.items())
    if len(everything := [pair for gaps in families.values() for pair in gaps]) > 1:
        yield mean_row(suite, "Mean", everything)


def mean_row(suite: Suite, name: str, gaps: list[tuple[float, float]]) -> list[str]:
    """The peer's mean and the ratio to it cover only the cases in which it has a plan."""
    extra = [""] * (suite.memory + suite.peer)
    if both := [pair for pair in gaps if pair[1] < math.inf]:
        ours, theirs = (fmean(side) for side in zip(*both, strict=True))
        extra[-1] = f"{theirs:.2%} (ratio {ours / theirs:.2f})"
    own = [gap for gap, _ in gaps]
    return [name, "", "", f"{fmean(own):.2%} (worst {max(own):.2%})", "", *extra]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", action="append", metavar="NAME", help="may be repeated")
    parser.add_argument("--seconds", type=float, help="for each instance, instead of the suite's")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true", help="leave PyVRP out")
    arguments = parser.parse_args()
    suite = SUITES[arguments.suite]
    suite = replace(suite, peer=suite.peer and not arguments.no_peer)
    names = [case.name for case in suite.cases(arguments.data)]
    if unknown := set(arguments.only or ()) - set(names):
        parser.error(f"no instance {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    arguments.seconds = arguments.seconds or suite.seconds
    arguments.threads = arguments.threads or suite.threads
    budget = f"{arguments.seconds:g} s on {count(arguments.threads, 'thread')}"
    print(f"{machine()}. {budget}.")
    headers = ["Instance", "Reference", "Roundsman", "Gap", "Seconds"]
    table(
        headers + ["Peak MB"] * suite.memory + ["PyVRP's gap"] * suite.peer, rows(suite, arguments)
    )


if __name__ == "__main__":
    main()
