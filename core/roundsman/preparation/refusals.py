"""Jobs that counting alone shows to be impossible, and stops that no vehicle could serve.

A proof here covers every plan that the checker would pass. It offers no remedy, since a bound that
counting gives may not be enough: `advice.explain_failure` adds those that were tried.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import at_least, clock, count, listing, number
from roundsman.errors import NoPlanError
from roundsman.model.constraints import (
    CAPACITY,
    CLOSED_LEGS,
    DAYS_DISTANCE,
    HOURS,
    MAX_DISTANCE,
    SHIFT,
    TOLERANCE,
    WINDOWS,
    Constraints,
    Limit,
)
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Job, Problem
from roundsman.model.travel import Measure
from roundsman.preparation import balance
from roundsman.preparation.trip_counts import fewest_trips
from roundsman.reading.vocabulary import measure_of
from roundsman.rules.conflicts import ConflictError, hard_names, only, refuse_conflicts

_MOST_NAMED = 5
# What may keep a vehicle from a stop, in the order in which it meets them.
_HURDLES = (CAPACITY, CLOSED_LEGS, MAX_DISTANCE, DAYS_DISTANCE, WINDOWS, HOURS, SHIFT)
_SLACK = 1e-6  # more than the checker grants, so that rounding never makes a proof


def refuse_impossible(job: Job) -> None:
    """Raise a proved `NoPlanError` for a job that no search could solve."""
    problem = balance.unbalanced(job) if balance.is_guessed(job) else job
    ids, fleet = problem.stops.ids, problem.fleet
    bundles = problem.rules.bundles(len(ids))  # ``together`` takes all of its stops or none
    required = np.isin(bundles, bundles[~problem.optional])
    if not required.any():
        return
    rules = _binding(problem.constraints, required)
    try:  # rules that contradict each other come first, since no fleet would help
        refuse_conflicts(_binding(balance.unbalanced(job).rules, required), ids, None, None)
    except ConflictError as first:
        others = only(rules, set(hard_names(rules)) - {*first.names, CAPACITY})
        try:
            refuse_conflicts(others, ids, fleet.size, fleet.trips)
        except ConflictError as more:
            names, conflicts = first.names + more.names, first.conflicts + more.conflicts
            raise ConflictError(f"{first.reason} {more.reason}", names, (), conflicts) from None
        raise
    _refuse_out_of_reach(problem, required)
    _refuse_too_little_room(problem, required)
    _refuse_short_days(problem, required)
    refuse_conflicts(rules, ids, fleet.size, fleet.trips)


def no_packing(problem: Problem, proved: bool) -> NoPlanError:
    """The error for a fleet with room enough in sum, into which the stops still do not go."""
    reason = (
        f"In sum, {_fleet(problem)} would have room for the stops, but "
        f"{'no packing exists' if proved else 'no packing was found'} that keeps every stop whole."
    )
    return ConflictError(reason, [CAPACITY]) if proved else NoPlanError(reason, proved=False)


def _binding(rules: Constraints, required: BoolArray) -> Constraints:
    """What the rules ask of the required stops, whichever of the others are served."""
    if required.all():
        return rules
    # An optional stop may help to reach a lower bound, or offset a sum by a negative value.
    positive = (limit for limit in rules.limits if min(limit.values.min(), limit.upper.min()) >= 0)
    limits = tuple(Limit(limit.name, limit.values, limit.upper) for limit in positive)
    distinct = tuple(replace(rule, lower=0.0) for rule in rules.distinct)
    ceilings = Constraints(limits, rules.bans, rules.together, rules.apart, distinct)
    return ceilings.among(np.where(required, np.arange(len(required)), -1), len(required))


def _refuse_out_of_reach(problem: Problem, required: BoolArray) -> None:
    found = obstacles(problem, np.flatnonzero(required))
    if not found:
        return
    worst = sorted(found, key=lambda stop: found[stop].limit - found[stop].needs)[:_MOST_NAMED]
    unit, names = problem.travel.unit, list(dict.fromkeys(each.rule for each in found.values()))
    sentences = [f"Stop {problem.stops.ids[stop]} {found[stop].said(unit)}." for stop in worst]
    if len(found) > len(worst):
        sentences.append(f"In all, no vehicle can serve {count(len(found), 'stop')}.")
    if CLOSED_LEGS in names:
        sentences.append("A leg is closed if its cell is blank, or far beyond all others.")
    if CAPACITY in names:
        sentences.append("A load that may be split needs a row for each part.")
    raise ConflictError(" ".join(sentences), names)


def _refuse_too_little_room(problem: Problem, required: BoolArray) -> None:
    fleet = problem.fleet
    if problem.capacity is None or fleet.counts is None or fleet.total_trips == math.inf:
        return
    kinds = zip(fleet.kinds, fleet.counts, strict=True)
    room = sum(n * (kind.trips or 0) * kind.capacity for kind, n in kinds if n)
    for what, loads in (("stops", problem.stops.demand), ("pick-ups", problem.pickup)):
        if loads is None:
            continue
        if (total := loads[required].sum()) > room * (1 + 2 * TOLERANCE):
            which = what if required.all() else f"{what} that must be served"
            weighed = measure_of(problem.stops.columns.demand or "") in (None, "weight")
            verb = "weigh" if weighed else "add up to"
            carry = "carries" if fleet.size == 1 else "carry"
            raise ConflictError(
                f"The {which} {verb} {number(total)}, but {_fleet(problem)} {carry} {number(room)}."
                + _lower_bounds(problem, total),
                [CAPACITY],
            )
        alone = Constraints(limits=(replace(problem.capacity, values=loads * required),))
        if fewest_trips(problem, alone) > fleet.total_trips:
            raise no_packing(problem, proved=True)


def _lower_bounds(problem: Problem, total: float) -> str:
    if len(problem.fleet.kinds) > 1:
        return ""
    (kind,) = problem.fleet.kinds
    vehicles = math.ceil(total / (kind.capacity * (kind.trips or 1)) * (1 - TOLERANCE))
    return (
        f" Counting gives a lower bound of {vehicles:,} on the vehicles, or of "
        f"{at_least(total / problem.fleet.total_trips)} on the capacity, which may not be enough."
    )


def _fleet(problem: Problem) -> str:
    fleet = problem.fleet
    vehicles, sizes = count(fleet.size or 0, "vehicle"), fleet.capacities
    size = number(sizes[0]) if len(set(sizes)) == 1 else listing(map(number, sizes))
    trips = "any number of trips" if fleet.trips is None else f"{fleet.total_trips:,.0f} trips"
    return f"{vehicles} of {size}" + ("" if fleet.trips == 1 else f" on {trips}")


def _refuse_short_days(problem: Problem, required: BoolArray) -> None:
    fleet = problem.fleet
    if fleet.counts is None or not problem.travel.has_clock:
        return
    hours = np.array([max(kind.latest - kind.earliest, 0.0) for kind in fleet.kinds])
    shifts = np.array([kind.max_minutes for kind in fleet.kinds])
    time = np.repeat(np.minimum(hours, shifts), fleet.counts).sum()
    if (service := problem.service[required].sum()) > time * (1 + 1e-8):
        raise ConflictError(
            f"Serving the stops takes {number(service)} minutes before any driving, but "
            f"{count(sum(fleet.counts), 'vehicle')} can work {number(time)}.",
            [SHIFT] * bool((shifts <= hours).any()) + [HOURS] * bool((hours < shifts).any()),
        )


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
        if self.rule in (WINDOWS, HOURS):
            late, due = clock(np.ceil(self.needs - _SLACK)), clock(self.limit)
            if self.rule == WINDOWS:
                return f"closes at {due}, and the earliest arrival is {late}"
            return f"needs a day until {late}, which must end by {due}"
        if self.rule == SHIFT:
            return f"needs {at_least(self.needs)} minutes, and the shift is {limit}"
        return f"needs {needs}, and the {self.rule} is {limit}"


def obstacles(problem: Problem, stops: IntArray) -> dict[int, Obstacle]:
    """For those of ``stops`` that no legal plan serves, whatever becomes of the others."""
    doubtful = np.array(list(direct_obstacles(problem, stops)), dtype=np.int64)
    # A way by other stops may be shorter than the direct leg, but takes far longer to find.
    return _obstacles(problem, doubtful, detours=True)


def direct_obstacles(problem: Problem, stops: IntArray) -> dict[int, Obstacle]:
    """For those of ``stops`` that no vehicle can serve by driving straight there and back."""
    return _obstacles(problem, stops, detours=False)


def _obstacles(problem: Problem, stops: IntArray, detours: bool) -> dict[int, Obstacle]:
    """On days with a single stop: on the direct legs or, with ``detours``, on the shortest ways."""
    if not len(stops):
        return {}

    @cache
    def way(depot: int | None, measure: Measure, homeward: bool) -> FloatArray:
        """From a depot to each of the stops, or back. It is 0 if a day has no such depot."""
        if depot is None:
            return np.zeros(len(stops))
        onward: Measure = (lambda start, end: measure(end, start)) if homeward else measure
        direct = onward(len(problem.stops) + depot, np.arange(len(problem.places)))
        return (problem.travel.shortest_ways(direct, onward) if detours else direct)[stops]

    cleared = np.full(len(stops), -1)  # the most hurdles that any vehicle clears
    needed, granted = np.zeros((2, len(stops)))  # what it needs at the next, and the limit there
    for vehicle, going in _different_vehicles(problem, stops):
        for rule, needs, limit in _demands(problem, vehicle, stops, way):
            margin = _SLACK if rule in (WINDOWS, HOURS) else 2 * TOLERANCE * np.abs(limit)
            hurdle, fails = _HURDLES.index(rule), going & (needs > limit + margin)
            limits = np.where(fails, limit, 0.0)
            nearer = (hurdle == cleared) & (needs - limits < needed - granted)
            best = fails & ((hurdle > cleared) | nearer)
            cleared[best], needed[best], granted[best] = hurdle, needs[best], limits[best]
            going[fails] = False
        cleared[going] = len(_HURDLES)
    return {
        int(stops[i]): Obstacle(_HURDLES[cleared[i]], float(needed[i]), float(granted[i]))
        for i in np.flatnonzero((cleared >= 0) & (cleared < len(_HURDLES)))
    }


def _different_vehicles(problem: Problem, stops: IntArray) -> Iterator[tuple[Vehicle, BoolArray]]:
    """Each different vehicle, with the stops that the rules let one like it take."""
    fleet = problem.fleet
    if len(fleet.kinds) == 1:
        yield fleet.kinds[0], np.ones(len(stops), dtype=bool)
        return
    access, allowed = problem.rules.access(len(problem.stops), fleet.size or 1)
    numbers: dict[Vehicle, list[int]] = {}
    for each in range(fleet.size or 1):
        numbers.setdefault(replace(fleet.vehicle(each), name=""), []).append(each)
    for vehicle, own in numbers.items():
        yield vehicle, np.take(allowed[:, own].any(axis=1), access[stops])


def _demands(
    problem: Problem, vehicle: Vehicle, stops: IntArray, way: Callable[..., FloatArray]
) -> Iterator[tuple[str, FloatArray, FloatArray | float]]:
    """For each hurdle, the least that the stops need and the most that is allowed."""
    travel = problem.travel
    pickup = 0.0 if problem.pickup is None else problem.pickup[stops]
    yield CAPACITY, np.maximum(problem.stops.demand[stops], pickup), vehicle.capacity
    if travel.has_closed_legs or min(vehicle.max_trip_distance, vehicle.max_distance) < np.inf:
        out = way(vehicle.start, travel.distances, homeward=False)
        back = home = way(vehicle.end, travel.distances, homeward=True)
        yield CLOSED_LEGS, 1.0 * np.isinf(out + home), 0.0
        if vehicle.trips != 1:  # all but the last trip end where they began
            back = np.minimum(home, way(vehicle.start, travel.distances, homeward=True))
        yield MAX_DISTANCE, out + back + problem.stop_allowance, vehicle.max_trip_distance
        yield DAYS_DISTANCE, out + home, vehicle.max_distance
    if travel.has_clock and (problem.may_wait or problem.fleet.limits_driving):
        out = way(vehicle.start, travel.minutes, homeward=False)
        home = way(vehicle.end, travel.minutes, homeward=True)
        start = max(vehicle.earliest, problem.depots[vehicle.start].opens) + out
        if problem.windows is not None:
            opens, closes = problem.windows[stops].transpose(2, 0, 1)
            yield WINDOWS, start, closes.max(axis=1)
            in_time = start[:, None] <= closes + _SLACK
            start = np.maximum(start, np.where(in_time, opens, np.inf).min(axis=1))
        closing = np.inf if vehicle.end is None else problem.depots[vehicle.end].closes
        yield HOURS, start + problem.service[stops] + home, min(vehicle.latest, closing)
        yield SHIFT, out + problem.service[stops] + home, vehicle.max_minutes
