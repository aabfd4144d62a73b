"""What adding a stop to a trip would cost and break, and so why a plan leaves stops out."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import listing, number
from roundsman.model.constraints import BALANCE
from roundsman.model.problem import Job, Problem
from roundsman.model.shapes import trip_labels
from roundsman.model.trips import Route, Trip
from roundsman.planning.driving import drive
from roundsman.planning.faults import day_faults, plan_faults
from roundsman.preparation.refusals import obstacles
from roundsman.routing import counts_effort
from roundsman.rules.conflicts import title

NOWHERE = -1  # what follows the last stop of a day that ends there
MOST_POSITIONS = 60  # on one trip, that are driven to see whether the day still holds
_CLOSED = 1e12  # as a leg's length, so that differences stay numbers
_TRIPS_LOOKED_AT = 40  # the nearest, under the constraints that ignore the order of the stops
_TRIPS_DRIVEN = 4  # of those, the ones that come closest
_MOST_WORK = 6_000  # days driven, for all left-out stops together: a second or two


def detours(problem: Problem, before: IntArray, stops: IntArray, after: IntArray) -> FloatArray:
    """What calling at each of ``stops`` adds to the leg from ``before`` to ``after``.

    That is a distance, or an effort where the objective counts one.
    """

    def legs(start: IntArray, end: IntArray) -> FloatArray:
        lengths = problem.travel.distances(start, end)
        if counts_effort(problem):
            lengths = np.where(np.isinf(lengths), np.inf, problem.travel.efforts(start, end))
        return np.minimum(lengths, _CLOSED)

    onward = np.where(after == NOWHERE, 0.0, legs(stops, after) - legs(before, after))
    return legs(before, stops) + onward


def nearest_trips(problem: Problem, labels: IntArray, stop: int) -> list[int]:
    """The trips among the stops' (N,) ``labels``, in the order of their nearest stops."""
    order = np.argsort(problem.travel.distances(stop, np.arange(len(labels))))
    trips: list[int] = pd.unique(labels[order][labels[order] >= 0]).tolist()
    return trips


def without(routes: Sequence[Route], stops: IntArray | int) -> list[Route]:
    return [route._replace(stops=route.stops[~np.isin(route.stops, stops)]) for route in routes]


@dataclass(frozen=True, eq=False)
class Draft:
    """A trip that is being changed, and the rest of its vehicle's day."""

    problem: Problem
    before: list[Route]
    route: Route
    after: list[Route]

    @classmethod
    def of(cls, problem: Problem, routes: Sequence[Route], index: int) -> Self:
        """For ``routes[index]``, among all the routes of a plan."""
        route = routes[index]
        before = [each for each in routes[:index] if each.vehicle == route.vehicle]
        after = [each for each in routes[index + 1 :] if each.vehicle == route.vehicle]
        return cls(problem, before, route, after)

    def visiting(self, stops: IntArray) -> Self:
        return replace(self, route=self.route._replace(stops=stops))

    def insertion_costs(self, stop: int) -> FloatArray:
        """The distance, or effort, that ``stop`` adds at each position of the trip."""
        path = self.problem.path(self.route.vehicle, self.route.stops, last=not self.after)
        if not self.after and self.problem.fleet.vehicle(self.route.vehicle).end is None:
            path[-1] = NOWHERE
        return detours(self.problem, path[:-1], np.full(len(path) - 1, stop), path[1:])

    def inserting(self, stop: int, tries: int = MOST_POSITIONS) -> Self:
        """With ``stop`` at the cheapest of the positions that strain the day least."""
        problem, tried = self.problem, []
        ordered = problem.may_wait or problem.pickup is not None or problem.travel.times is not None
        ordered |= counts_effort(problem)  # the least effort may be too far, or take too long
        for position in np.argsort(self.insertion_costs(stop), kind="stable")[:tries]:
            draft = self.visiting(np.insert(self.route.stops, position, stop))
            if not (ordered and draft.broken):
                return draft
            tried.append(draft)
        return min(tried, key=lambda draft: draft.strain)

    @cached_property
    def trips(self) -> list[Trip]:
        """The day, as the checker drives it."""
        day = [*self.before, self.route, *self.after]
        return list(drive(self.problem, [route for route in day if len(route.stops)]))

    @cached_property
    def broken(self) -> frozenset[str]:
        """The rules that the day breaks."""
        return frozenset(fault.rule for fault in day_faults(self.problem, self.trips))

    @property
    def strain(self) -> tuple[int, float]:
        """How many rules the day breaks, and by how many minutes it misses its windows."""
        late = 0.0
        if (windows := self.problem.windows) is not None:
            late = sum((t.starts - windows[t.stops, -1, 1]).clip(0).sum() for t in self.trips)
        return len(self.broken), round(late, 6)


def reasons(problem: Job, stops: IntArray, trips: Sequence[Trip]) -> dict[int, str]:
    """Why each stop is left out. It says that no vehicle could serve it only if that is proved."""
    unit = problem.travel.unit
    hopeless = {stop: obstacle.said(unit) for stop, obstacle in obstacles(problem, stops).items()}
    hopeless |= problem.roads.screening.unserved if problem.roads else {}
    trial = _LeftOut(problem, trips)
    return {
        stop: f"it {hopeless[stop]}" if stop in hopeless else trial.reason(stop)
        for stop in stops.tolist()
    }


class _LeftOut:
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
        return "the search found no place for it"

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
            draft = Draft.of(problem, self.routes, index)
            for each in stops.tolist():
                positions = min(len(draft.route.stops) + 2, MOST_POSITIONS)
                self.work += positions if problem.may_wait else 2
                draft = draft.inserting(each)
            rules = broken[index] | draft.broken or self._broken_in_the_plan(draft.trips)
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


def effort_text(problem: Problem, amount: float) -> str:
    """What a move adds or saves, in the map's unit unless a rule defines the effort."""
    unit = problem.travel.unit if problem.travel.effort is None else "in effort"
    return f"{number(round(amount, 2))} {unit}".strip()
