"""Stops that no vehicle could serve even if it had no other, and what is in the way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import at_least, clock, number
from roundsman.model.constraints import CAPACITY, TOLERANCE
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Problem
from roundsman.model.travel import Measure

# The names of the limits that are not sums over a trip, as the checker's faults have them.
CLOSED_LEGS, MAX_DISTANCE, DAYS_DISTANCE = "closed legs", "max distance", "day's distance"
WINDOWS, HOURS, SHIFT, BREAK = "windows", "hours", "shift", "break"
# In the order in which a vehicle meets them.
_HURDLES = (CAPACITY, CLOSED_LEGS, MAX_DISTANCE, DAYS_DISTANCE, WINDOWS, HOURS, SHIFT)
_SLACK = 1e-6  # more than the checker grants, so that rounding never makes a proof

Ways = Callable[[int, Measure], FloatArray]


class Obstacle(NamedTuple):
    """What stops the vehicle that comes closest to serving a stop."""

    rule: str
    needs: float  # at least
    limit: float

    def said(self, unit: str) -> str:
        """To follow the stop's name, or "it". ``unit`` is that of distance."""
        needs, limit = f"{at_least(self.needs)} {unit}".rstrip(), number(self.limit)
        if self.rule == CAPACITY:
            return f"has a load of {number(self.needs)}, over the capacity of {limit}"
        if self.rule == CLOSED_LEGS:
            return "is unreachable: every way to it, or every way back, has a closed leg"
        if self.rule == WINDOWS:
            return f"closes at {clock(self.limit)}, and the earliest arrival is {_late(self.needs)}"
        if self.rule == HOURS:
            return f"needs a day until {_late(self.needs)}, which must end by {clock(self.limit)}"
        if self.rule == SHIFT:
            return f"needs {at_least(self.needs)} minutes, and the shift is {limit}"
        return f"needs {needs}, and the {self.rule} is {limit}"


def _late(minutes: float) -> str:
    return clock(np.ceil(minutes - _SLACK))


def obstacles(problem: Problem, stops: IntArray) -> dict[int, Obstacle]:
    """For those of ``stops`` that no legal plan serves, whatever becomes of the others."""
    travel, everywhere = problem.travel, np.arange(len(problem.places))
    direct = _Alone(
        problem,
        cache(lambda start, measure: measure(start, everywhere)),
        cache(lambda end, measure: measure(everywhere, end)),
    )
    doubtful = np.array(list(direct.obstacles(stops)), dtype=np.int64)
    # A way by other stops may be shorter than the direct leg, but takes far longer to find.
    return _Alone(problem, cache(travel.least_from), cache(travel.least_to)).obstacles(doubtful)


@dataclass(frozen=True)
class _Alone:
    """Days with a single stop, where the ways out and back measure as given."""

    problem: Problem
    out: Ways
    back: Ways

    def obstacles(self, stops: IntArray) -> dict[int, Obstacle]:
        if not len(stops):
            return {}
        cleared = np.full(len(stops), -1)  # the most hurdles that any vehicle clears
        amounts = np.zeros((2, len(stops)))  # what it needs at the next, and the limit there
        for vehicle, allowed in self._vehicles(stops):
            own, own_amounts = self._first_failure(vehicle, stops)
            nearer = own_amounts[0] - own_amounts[1] < amounts[0] - amounts[1]
            better = allowed & ((own > cleared) | ((own == cleared) & nearer))
            cleared[better], amounts[:, better] = own[better], own_amounts[:, better]
        return {
            int(stops[i]): Obstacle(_HURDLES[cleared[i]], *amounts[:, i].tolist())
            for i in np.flatnonzero((cleared >= 0) & (cleared < len(_HURDLES)))
        }

    def _vehicles(self, stops: IntArray) -> Iterator[tuple[Vehicle, BoolArray]]:
        """Each different vehicle, with the stops that the rules let one like it take."""
        fleet = self.problem.fleet
        if len(fleet.kinds) == 1:
            yield fleet.kinds[0], np.ones(len(stops), dtype=bool)
            return
        access, allowed = self.problem.rules.access(len(self.problem.stops), fleet.size or 1)
        numbers: dict[Vehicle, list[int]] = {}
        for each in range(fleet.size or 1):
            numbers.setdefault(replace(fleet.vehicle(each), name=""), []).append(each)
        for vehicle, own in numbers.items():
            yield vehicle, np.take(allowed[:, own].any(axis=1), access[stops])

    def _first_failure(self, vehicle: Vehicle, stops: IntArray) -> tuple[IntArray, FloatArray]:
        cleared, amounts = np.full(len(stops), len(_HURDLES)), np.zeros((2, len(stops)))
        for rule, needs, limit in self._demands(vehicle, stops):
            limits = np.broadcast_to(limit, needs.shape)
            margin = _SLACK if rule in (WINDOWS, HOURS) else 2 * TOLERANCE * np.abs(limits)
            fails = (cleared == len(_HURDLES)) & (needs > limits + margin)
            cleared[fails], amounts[:, fails] = _HURDLES.index(rule), (needs[fails], limits[fails])
        return cleared, amounts

    def _demands(
        self, vehicle: Vehicle, stops: IntArray
    ) -> Iterator[tuple[str, FloatArray, FloatArray | float]]:
        """For each hurdle, the least that the stops need and the most that is allowed."""
        problem, travel = self.problem, self.problem.travel
        pickup = 0.0 if problem.pickup is None else problem.pickup[stops]
        yield CAPACITY, np.maximum(problem.stops.demand[stops], pickup), vehicle.capacity
        if travel.has_closed_legs or min(vehicle.max_trip_distance, vehicle.max_distance) < np.inf:
            out, home = self._ways(vehicle, stops, travel.distances)
            yield CLOSED_LEGS, 1.0 * np.isinf(out + home), 0.0
            back = home
            if vehicle.trips != 1:  # all but the last trip end where they began
                reloading = replace(vehicle, end=vehicle.start)
                back = np.minimum(home, self._ways(reloading, stops, travel.distances)[1])
            yield MAX_DISTANCE, out + back + problem.stop_allowance, vehicle.max_trip_distance
            yield DAYS_DISTANCE, out + home, vehicle.max_distance
        if travel.has_clock and (problem.may_wait or problem.fleet.limits_driving):
            out, home = self._ways(vehicle, stops, travel.minutes)
            start = max(vehicle.earliest, problem.depots[vehicle.start].opens) + out
            if problem.windows is not None:
                opens, closes = problem.windows[stops].transpose(2, 0, 1)
                yield WINDOWS, start, closes.max(axis=1)
                in_time = start[:, None] <= closes + _SLACK
                start = np.maximum(start, np.where(in_time, opens, np.inf).min(axis=1))
            closing = np.inf if vehicle.end is None else problem.depots[vehicle.end].closes
            yield HOURS, start + problem.service[stops] + home, min(vehicle.latest, closing)
            yield SHIFT, out + problem.service[stops] + home, vehicle.max_minutes

    def _ways(
        self, vehicle: Vehicle, stops: IntArray, measure: Measure
    ) -> tuple[FloatArray, FloatArray]:
        """From the vehicle's start to each stop, and from there to its end."""
        first = len(self.problem.stops)
        out = self.out(first + vehicle.start, measure)[stops]
        if vehicle.end is None:
            return out, np.zeros(len(stops))
        return out, self.back(first + vehicle.end, measure)[stops]
