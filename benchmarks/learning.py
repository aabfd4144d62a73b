"""Territories learnt from past days, judged on the next ones, beside zones drawn without learning.

cities   Extra distance and same driver in each city, with the forecast and the time to learn.
risks    The stated risks against 200 simulated days.
real     A distributor's first eight days, and then its last three.
large    250 days of 2,000 stops, in a process with capped memory.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import roundsman
from benchmarks.report import chosen_parts, isolated, machine, table
from roundsman import Days, Learnt
from roundsman.writing.maps import zones_bytes

CITIES: dict[str, dict[str, Any]] = {
    "rio": {"vehicles": 10, "capacity": 180, "depot": (-22.866230, -43.098878)},
    "porto_alegre": {"vehicles": 10, "capacity": 190, "depot": (-30.02, -51.18)},
}
SIMULATED, HISTORIES = 200, 3
Row = list[object]


def _figures(days: Days, free: Days) -> str:
    return f"{days.distance / free.distance - 1:.1%} at {days.same_driver:.0%}"


def _forecast(learnt: Learnt) -> str:
    return f"{learnt.extra_distance:.1%} at {learnt.same_driver:.0%}"


def cities(folder: Path) -> Iterator[Row]:
    for city, job in CITIES.items():
        past, coming = (roundsman.read_stops(folder / f"{city}_{n}.csv") for n in ("past", "next"))
        free = roundsman.solve_days(coming, tidiness=0, **job)
        pooled = roundsman.read_stops(folder / f"{city}_past.csv", date="")
        even = job | {"capacity": 1.03 * pooled.demand.sum() / job["vehicles"]}
        drawn = (
            roundsman.solve(past, on=past.days[-1], **job),
            roundsman.solve(pooled, tidiness=1, iterations=0, **even),
        )
        zoned = [roundsman.solve_days(coming, zones=zones_bytes(each), **job) for each in drawn]
        began = time.perf_counter()
        learnt = roundsman.learn(past, **job)
        seconds = time.perf_counter() - began
        days = [free, *zoned, roundsman.solve_days(coming, learnt=learnt, **job)]
        yield [city, *(_figures(each, free) for each in days), _forecast(learnt), f"{seconds:.0f}"]


def _simulated(known: pd.DataFrame, n_days: int, random: np.random.Generator) -> pd.DataFrame:
    """Each customer orders as often as in ``known``, and one of its own amounts there.

    A day is as busy as one of those on the same weekday, and that moves all customers together.
    """
    sizes, own = known.groupby("date").size(), known.groupby("customer")
    often, days = own.size() / len(sizes), []
    weeks = (sizes / sizes.mean()).to_numpy().reshape(-1, 5)
    for day in range(n_days):
        busy = random.choice(weeks[:, day % 5])
        ordering = often.index[random.random(len(often)) < busy * often]
        orders = own.sample(1, random_state=random).set_index("customer").loc[ordering]
        days.append(orders.reset_index().assign(date=day + 1))
    return pd.concat(days, ignore_index=True).drop(columns="id")


def risks(folder: Path) -> Iterator[Row]:
    """The truth is the city's 30 days. Both the past and the days to judge on are drawn from it."""
    for city, given in CITIES.items():
        known = pd.concat([pd.read_csv(folder / f"{city}_{n}.csv") for n in ("past", "next")])
        random, errors = np.random.default_rng(0), {"given": list[float](), "open": list[float]()}
        coming = _simulated(known, SIMULATED, random)
        for _ in range(HISTORIES):
            past = _simulated(known, 20, random)
            for fleet, job in ("given", given), ("open", given | {"vehicles": None}):
                learnt = roundsman.learn(roundsman.read_stops(past), **job)
                places = learnt.nearest(coming[["lat", "lon"]].to_numpy())[1]
                usual = learnt.memberships.argmax(axis=1)[places]
                loads = np.zeros((SIMULATED, len(learnt.territories)))
                np.add.at(loads, (coming["date"] - 1, usual), coming["parcels"])
                stated = [territory.risk for territory in learnt.territories]
                over = (loads > given["capacity"]).mean(axis=0)
                errors[fleet].append(np.abs(over - stated).mean())
        yield [city, *(", ".join(f"{100 * e:.1f}" for e in own) for own in errors.values())]


def real(folder: Path) -> Iterator[Row]:
    """The files give no speed, so it is 50 km/h in straight lines. Their bans are not read."""
    orders, vehicles, depots = sorted((folder / "herzegovina").glob("[234]_*"))
    stops, depot = roundsman.read_stops(orders, date="ROUTE_ID"), roundsman.read_stops(depots)
    job: dict[str, Any] = {"fleet": vehicles, "depot": tuple(depot.coordinates[0]), "speed": 50}
    early = np.isin(np.asarray(stops.dates), stops.days[:8])
    learnt = roundsman.learn(stops.subset(early), **job)
    free = roundsman.solve_days(stops.subset(~early), tidiness=0, **job)
    days = roundsman.solve_days(stops.subset(~early), learnt=learnt, **job)
    dearer = sum(plan.cost for plan in days.values()) / sum(plan.cost for plan in free.values())
    yield [_figures(free, free), _figures(days, free), f"{dearer - 1:.1%}", _forecast(learnt)]


def _learn_large() -> tuple[str, int]:
    """10,000 customers in 40 districts, of whom a fifth order on a day."""
    random = np.random.default_rng(0)
    places = random.uniform(0, 40, (40, 2))[np.arange(10_000) % 40] + random.normal(
        0, 2, (10_000, 2)
    )
    busy, often = random.lognormal(0, 0.08, (250, 1)), random.beta(0.8, 3.2, 10_000)
    day, who = np.nonzero(random.random((250, 10_000)) < busy * often)
    cells = {"date": day + 1, "customer": who, "x": places[who, 0], "y": places[who, 1]}
    orders = pd.DataFrame(cells | {"parcels": random.integers(1, 10, len(who))})
    stops = roundsman.read_stops(orders, geographic=False)
    learnt = roundsman.learn(stops, vehicles=70, capacity=180, depot=(20, 20))
    return _forecast(learnt), len(learnt.to_bytes())


def large(_: Path) -> Iterator[Row]:
    (forecast, size), seconds, megabytes = isolated(_learn_large, memory_gb=4)
    yield [f"{seconds:.0f}", f"{megabytes:,.0f}", f"{size / 1000:,.0f}", forecast]


PARTS = {
    "cities": (
        cities,
        ["City", "Free", "One day's zones", "Pooled zones", "Learnt", "Its forecast", "Seconds"],
    ),
    "risks": (risks, ["City", "Ten vehicles: points off", "The fewest for 10%: points off"]),
    "real": (real, ["Free", "Learnt", "Extra cost", "Its forecast"]),
    "large": (large, ["Seconds", "Megabytes", "File, kB", "Its forecast"]),
}


def main() -> None:
    data, parts = chosen_parts(__doc__, PARTS)
    print(machine())
    roundsman.solve(roundsman.Stops.from_arrays(np.eye(3, 2)), iterations=10)  # loads the kernels
    for rows, headers in map(PARTS.__getitem__, parts):
        table(headers, rows(data / "history"))


if __name__ == "__main__":
    main()
