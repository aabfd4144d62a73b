"""Why stops were left out, found by trying to add each to the plan."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import listing, number
from roundsman.model.constraints import BALANCE
from roundsman.model.problem import Job
from roundsman.model.shapes import trip_labels
from roundsman.model.trips import Route, Trip
from roundsman.planning.faults import plan_faults
from roundsman.planning.insertion import MOST_POSITIONS, day_of, inserted, nearest_trips, strain
from roundsman.preparation.reach import obstacles
from roundsman.rules.conflicts import title

_TRIPS_LOOKED_AT = 40  # the nearest, under the constraints that ignore the order of the stops
_TRIPS_DRIVEN = 4  # of those, the ones that come closest
_MOST_WORK = 6_000  # days driven, for all stops together: a second or two
_UNTRIED = "the search found no place for it"


def reasons(problem: Job, stops: IntArray, trips: Sequence[Trip] = ()) -> dict[int, str]:
    """A clause for each stop. It says that no vehicle could serve it only if that is proved."""
    unit = problem.travel.unit
    hopeless = {stop: obstacle.said(unit) for stop, obstacle in obstacles(problem, stops).items()}
    hopeless |= problem.off_road.unserved if problem.off_road else {}
    trial = _Trial(problem, trips)
    return {
        stop: f"it {hopeless[stop]}" if stop in hopeless else trial.reason(stop)
        for stop in stops.tolist()
    }


class _Trial:
    """The plan's routes, followed by an empty one for each kind of trip that could be added."""

    def __init__(self, problem: Job, trips: Sequence[Trip]) -> None:
        self.problem, self.trips, self.work = problem, trips, 0.0
        # The shares of a balance change with the stops that are served.
        self.constraints = [c for c in problem.constraints.on_trips if c.name != BALANCE]
        self.routes = [Route(trip.vehicle - 1, trip.stops) for trip in trips]
        self.labels = trip_labels(len(problem.stops), trips)
        self.routes += [Route(v, np.zeros(0, np.int64)) for v in self._with_a_trip_left()]
        self.bundles = problem.rules.bundles(len(problem.stops))

    def reason(self, stop: int) -> str:
        broken = dict(self._tries(stop)) if self.work < _MOST_WORK else {}
        if broken and all(broken.values()):
            return self._blame(broken)
        if self.problem.prizes is not None and math.isfinite(prize := self.problem.prizes[stop]):
            return f"no way was found to serve it for less than its prize of {number(prize)}"
        return _UNTRIED

    def _blame(self, broken: dict[int, frozenset[str]]) -> str:
        """The fewest rules that keep the stop off some trip, each with such a trip's vehicle."""
        fewest = min(map(len, broken.values()))
        vehicles: dict[frozenset[str], str] = {}
        for index, rules in broken.items():
            if len(rules) == fewest:
                vehicles.setdefault(rules, self.problem.fleet.name(self.routes[index].vehicle))
        ways = [f"{listing(map(title, sorted(own)))} on {name}" for own, name in vehicles.items()]
        return f"at best it would break {', or '.join(ways[:2])}"

    def _tries(self, stop: int) -> Iterator[tuple[int, frozenset[str]]]:
        """Routes, and what the stop would break on each, until one takes it."""
        problem, stops = self.problem, np.flatnonzero(self.bundles == self.bundles[stop])
        near = nearest_trips(problem, self.labels, stop)[:_TRIPS_LOOKED_AT]
        new = range(len(self.trips), len(self.routes))
        broken = {index: self._broken_on(self.routes[index], stops) for index in (*near, *new)}
        self.work += len(self.labels) / 2_000 + len(broken) * len(self.constraints) / 20
        for index in [*sorted(near, key=lambda i: len(broken[i]))[:_TRIPS_DRIVEN], *new]:
            day, trip = day_of(self.routes, index)
            for each in stops.tolist():
                self.work += (
                    min(len(day[trip].stops) + 2, MOST_POSITIONS) if problem.may_wait else 2
                )
                day = inserted(problem, day, trip, each)
            driven = strain(problem, day)
            rules = broken[index] | driven.rules or self._broken_in_the_plan(driven.trips)
            yield index, rules
            if not rules:
                return

    def _broken_on(self, route: Route, stops: IntArray) -> frozenset[str]:
        longer = np.append(route.stops, stops)
        return frozenset(c.name for c in self.constraints if c.violation(longer, route.vehicle) > 0)

    def _broken_in_the_plan(self, day: list[Trip]) -> frozenset[str]:
        self.work += len(self.trips) + len(self.labels) / 20 * self.problem.contiguous
        others = [trip for trip in self.trips if trip.vehicle != day[0].vehicle]
        return frozenset(fault.rule for fault in plan_faults(self.problem, [*others, *day]))

    def _with_a_trip_left(self) -> Iterator[int]:
        """Of each kind, the vehicle that has driven the fewest trips, if it may drive another."""
        fleet, driven = self.problem.fleet, Counter(route.vehicle for route in self.routes)
        counts = fleet.counts or (max(driven, default=0) + 2,)
        for kind, first, size in zip(fleet.kinds, np.cumsum((0, *counts)), counts, strict=False):
            vehicle = min(range(first, first + min(size, len(driven) + 1)), key=driven.__getitem__)
            if driven[vehicle] < (kind.trips or math.inf):
                yield int(vehicle)
