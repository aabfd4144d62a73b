"""Whether default plans are ones that a dispatcher would send out, on small random jobs.

    python -m benchmarks.default_plans [--jobs 300] [--iterations 2000]

Each job is planned at the default tidiness and at tidiness 0, with the same count of iterations.
"""

import argparse
import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.report import table
from roundsman import NoPlanError, Plan, read_stops
from roundsman.planning.arguments import make_settings
from roundsman.planning.flow import make_plan
from roundsman.preparation.preparing import prepare

KINDS = ("no limit", "capacity", "K", "K and capacity", "fleet", "two depots", "costs", "prizes")
TOKEN_SHARE = 0.25


class Outcome(NamedTuple):
    has_token: bool
    gap: float  # the objective above that at tidiness 0, as a share of it
    drivers: float  # the share of the fleet that drives; 1 for an open fleet


def random_job(seed: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Stops and settings of the kind ``KINDS[seed % 8]``. Some have windows, or several trips."""
    random, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    count = int(random.integers(12, 90))
    points = random.uniform(0, 20, (count, 2))
    if random.random() < 0.5:
        towns = random.uniform(0, 20, (random.integers(2, 6), 2))
        points = random.choice(towns, count) + random.normal(0, 1.5, (count, 2))
    stops = pd.DataFrame(points.round(2), columns=["x", "y"])
    stops = stops.assign(type="stop", demand=random.integers(1, 20, count))
    depots = [(10.0, 10.0) if random.random() < 0.6 else tuple(random.uniform(-5, 25, 2))]
    needed = int(random.integers(1, 2 + count // 12))
    capacity = math.ceil(stops["demand"].sum() / needed / random.uniform(0.6, 0.95))
    vehicles = needed + int(random.integers(3))
    fleet = pd.DataFrame({"name": ["Van", "Lorry"], "count": [vehicles, 1]})
    fleet["capacity"] = capacity, 2 * capacity
    settings: dict[str, Any] = {}
    if kind in ("capacity", "K and capacity", "prizes"):
        settings["capacity"] = capacity
    if kind in ("K", "K and capacity") or (kind == "prizes" and random.random() < 0.5):
        settings["vehicles"] = vehicles
    if kind == "prizes":
        stops["prize"] = np.where(random.random(count) < 0.7, random.uniform(0, 6, count), np.nan)
    if kind == "two depots":
        depots.append((random.uniform(15, 50), 10.0))
        fleet = fleet.assign(start=["D0", "D1"], count=vehicles, capacity=capacity)
    if kind == "costs":
        fleet["fixed_cost"] = random.choice([0, 20, 200]) * np.array([1, 1.5])
        fleet["distance_cost"] = 1.0, 1.3
    if kind in ("fleet", "two depots", "costs"):
        settings["fleet"] = fleet
    if kind != "no limit" and random.random() < 0.3:
        opens = random.integers(8, 15, count)
        windows = [f"{hour}:00-{hour + 3}:00" for hour in opens]
        stops["window"] = np.where(random.random(count) < 0.5, windows, "08:00-18:00")
        settings |= {"speed": 40, "service_minutes": 3}
    if kind != "no limit" and random.random() < 0.25:
        settings |= {"trips": 3, "speed": 40, "service_minutes": 3, "max_shift_minutes": 600}
    stops = pd.concat([pd.DataFrame(depots, columns=["x", "y"]).assign(type="depot"), stops])
    stops["id"] = [f"D{n}" for n in range(len(depots))] + [f"S{n}" for n in range(count)]
    return stops.reset_index(drop=True), settings


def has_token(plan: Plan) -> bool:
    """Whether a vehicle goes out under half full, for one stop or a quarter of the mean."""
    sizes = {vehicle: sum(len(trip.stops) for trip in day) for vehicle, day in plan.days.items()}
    few = max(1.0, TOKEN_SHARE * sum(sizes.values()) / max(len(sizes), 1))
    return len(sizes) > 1 and any(
        sizes[vehicle] <= few and day[0].load < plan.problem.fleet.vehicle(vehicle - 1).capacity / 2
        for vehicle, day in plan.days.items()
    )


def outcome(seed: int, iterations: int) -> Outcome:
    frame, settings = random_job(seed)
    stops = read_stops(frame, prize="prize" if "prize" in frame else None)
    job = prepare(stops, make_settings(stops, **settings, iterations=iterations, threads=1))
    default, free = make_plan(job), make_plan(job.with_options(tidiness=0))
    drivers = default.vehicles / (job.fleet.size or default.vehicles)
    return Outcome(has_token(default), default.objective / free.objective - 1, drivers)


def row(kind: str, outcomes: list[Outcome]) -> list[object]:
    tokens, gaps, drivers = np.array(outcomes).T
    shares = (f"{each.mean():.0%}" for each in (tokens, gaps > 0.25, drivers))
    return [kind, len(outcomes), *shares, f"{np.median(gaps):+.1%}", f"{gaps.max():+.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=300)
    parser.add_argument("--iterations", type=int, default=2000)
    options = parser.parse_args()
    by_kind, unplanned = defaultdict(list), []
    for seed in range(options.jobs):
        try:
            by_kind[KINDS[seed % len(KINDS)]].append(outcome(seed, options.iterations))
        except NoPlanError:
            unplanned.append(seed)
    by_kind["all"] = [each for outcomes in by_kind.values() for each in outcomes]
    headers = ["Kind", "Jobs", "With a token van", "Over 25% longer", "Of the fleet drives"]
    table([*headers, "Median gap", "Worst gap"], (row(*each) for each in by_kind.items()))
    print(f"\nSeeds without a plan: {unplanned or 'none'}")


if __name__ == "__main__":
    main()
