"""Random small jobs, and a solver that tries every plan. It shares no code with the package.

Each rule is made twice: as the line that a user would type, and as a plain test of one trip.
"""

import math
import random
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, permutations, product

import pandas as pd

import roundsman


@dataclass
class Job:
    rows: list
    settings: dict
    tests: list  # of (vehicle from 1, the trip's rows); all must pass for each trip driven

    @cached_property
    def stops(self):
        return roundsman.read_stops(pd.DataFrame(self.rows), demand="demand", geographic=False)

    def allows(self, vehicle, stops):
        rows = [self.rows[stop] for stop in stops]
        return not rows or all(test(vehicle, rows) for test in self.tests)

    def is_legal(self, plan):
        visited = sorted(stop for trip in plan.trips for stop in trip.stops)
        fleet = [trip.vehicle for trip in plan.trips]
        longest = max(length([self.rows[stop] for stop in trip.stops]) for trip in plan.trips)
        return (
            visited == list(range(len(self.rows)))
            and all(1 <= vehicle <= self.settings["vehicles"] for vehicle in fleet)
            and max(map(fleet.count, fleet)) <= self.settings["trips"]
            and longest <= self.settings.get("max_distance", math.inf) + 1e-9
            and all(self.allows(trip.vehicle, trip.stops) for trip in plan.trips)
        )

    @cached_property
    def has_plan(self):
        fleet = list(range(1, self.settings["vehicles"] + 1)) * self.settings["trips"]
        allows = cache(self.allows)
        return any(
            all(
                allows(vehicle, tuple(stop for stop, label in enumerate(labels) if label == trip))
                for trip, vehicle in enumerate(fleet)
            )
            for labels in product(range(len(fleet)), repeat=len(self.rows))
        )


def length(rows):
    path = [(0, 0), *((row["x"], row["y"]) for row in rows), (0, 0)]
    return sum(math.dist(*leg) for leg in pairwise(path))


@cache
def random_job(seed):
    chance = random.Random(seed)
    vehicles, trips = chance.choice([(1, 2), (2, 1), (2, 1), (3, 1), (3, 1), (3, 1), (2, 2)])
    rows = [
        {
            "id": f"S{number}",
            "x": chance.randint(-9, 9),
            "y": chance.randint(-9, 9),
            "demand": chance.randint(0, 6),
            "volume": chance.randint(-1, 4),
            "kind": chance.choice("abc"),
        }
        for number in range(chance.randint(3, 6 if vehicles * trips > 3 else 7))
    ]
    job = Job(rows, {"vehicles": vehicles, "trips": trips, "depot": (0, 0), "rules": []}, [])
    _add_limits(job, chance)
    for make in chance.choices(_MAKERS, k=chance.randint(1, 4)):
        written, test = make(job, chance)
        job.settings["rules"].append(written)
        job.tests.append(test)
    return job


def _share(job, total):
    return math.ceil(total / job.settings["vehicles"] / job.settings["trips"])


def _total(rows, column):
    return sum(row[column] for row in rows)


def _add_limits(job, chance):
    if chance.random() < 0.7:
        share = _share(job, _total(job.rows, "demand"))
        sizes = [share + chance.randint(1, 6) for _ in range(job.settings["vehicles"])]
        if chance.random() < 0.7:
            sizes = sizes[:1] * len(sizes)
        job.settings["capacity"] = tuple(sizes) if len(set(sizes)) > 1 else sizes[0]
        job.tests.append(lambda vehicle, rows: _total(rows, "demand") <= sizes[vehicle - 1])
    if chance.random() < 0.15:
        most = job.settings["max_distance"] = chance.randint(24, 42) + 0.5
        job.tests.append(lambda _, rows: any(length(order) <= most for order in permutations(rows)))


def _some(job, chance, *sizes):
    ids = chance.sample([row["id"] for row in job.rows], chance.choice(sizes))
    return ", ".join(ids), len(ids), lambda rows: sum(row["id"] in ids for row in rows)


def _pin(job, chance):
    ids, _, aboard = _some(job, chance, 1, 1, 2)
    chosen = chance.randint(1, job.settings["vehicles"])
    return f"pin {ids} to {chosen}", lambda vehicle, rows: vehicle == chosen or not aboard(rows)


def _only(job, chance):
    chosen = {chance.randint(1, job.settings["vehicles"]) for _ in range(2)}
    kind = chance.choice("abc")
    return (
        f'only {", ".join(map(str, chosen))} may take kind == "{kind}"',
        lambda vehicle, rows: vehicle in chosen or all(row["kind"] != kind for row in rows),
    )


def _together(job, chance):
    ids, size, aboard = _some(job, chance, 2, 2, 3)
    return f"together {ids}", lambda _, rows: aboard(rows) in (0, size)


def _apart(job, chance):
    ids, _, aboard = _some(job, chance, 2, 2, 2, 3)
    return f"apart {ids}", lambda _, rows: aboard(rows) <= 1


def _sides(job, chance):
    return (
        'apart kind == "a" from kind == "b"',
        lambda _, rows: not {"a", "b"} <= {row["kind"] for row in rows},
    )


def _most_volume(job, chance):
    most = _share(job, _total(job.rows, "volume")) + chance.randint(0, 3)
    return f"sum(volume) <= {most}", lambda _, rows: _total(rows, "volume") <= most


def _least_demand(job, chance):
    least = _share(job, _total(job.rows, "demand")) + chance.randint(-4, 1)
    return f"sum(demand) >= {least}", lambda _, rows: _total(rows, "demand") >= least


def _count(job, chance):
    least = chance.randint(1, 2)
    most = max(_share(job, len(job.rows)) + chance.randint(0, 1), least)
    return f"{least} <= count() <= {most}", lambda _, rows: least <= len(rows) <= most


def _count_some(job, chance):
    most = chance.randint(1, 2)
    return (
        f'count(kind != "a" and demand > 1) <= {most}',
        lambda _, rows: sum(row["kind"] != "a" and row["demand"] > 1 for row in rows) <= most,
    )


def _distinct(job, chance):
    sign, bound = chance.choice([("<=", 1), ("<=", 2), (">=", 2)])

    def test(_, rows):
        kinds = len({row["kind"] for row in rows})
        return kinds <= bound if sign == "<=" else kinds >= bound

    return f"distinct(kind) {sign} {bound}", test


def _python(job, chance):
    most = chance.randint(6, 14)

    @roundsman.rule
    def narrow(trip):
        return trip["x"].max() - trip["x"].min() - most

    return narrow, lambda _, rows: max(r["x"] for r in rows) - min(r["x"] for r in rows) <= most


_MAKERS = (
    *(_pin, _only, _together, _apart, _sides, _most_volume),
    *(_least_demand, _count, _count_some, _distinct, _python),
)
