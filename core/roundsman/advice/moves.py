"""What moving one stop to another trip would add to the distance, and break in the day."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.constraints import CAPACITY, TOLERANCE
from roundsman.model.problem import Problem
from roundsman.model.trips import Route, Trip
from roundsman.planning.day_faults import clock_faults
from roundsman.planning.driving import drive
from roundsman.planning.plan import Plan
from roundsman.preparation.reach import CLOSED_LEGS, DAYS_DISTANCE, MAX_DISTANCE, SHIFT

_NEIGHBOURS = 12
_NOWHERE = -1  # what follows the last stop of a day that ends there
_CLOSED = 1e12  # as a leg's length, so that differences stay numbers
MOST_POSITIONS = 60  # on one trip, that are driven to see whether the day still holds


class Places(NamedTuple):
    """For each stop, its trip's position in the plan and the places on either side of it."""

    trip: IntArray  # −1 for a stop that is left out
    before: IntArray
    after: IntArray

    @classmethod
    def of(cls, plan: Plan) -> "Places":
        trip, before, after = np.full((3, len(plan.problem.stops)), -1, dtype=np.int64)
        for index, each in enumerate(plan.trips):
            trip[each.stops] = index
            before[each.stops] = each.schedule.places[:-2]
            after[each.stops] = each.schedule.places[2:]
            if not each.schedule.returns:
                after[each.stops[-1]] = _NOWHERE
        return cls(trip, before, after)


class Relocations(NamedTuple):
    """Stops that could go from the trips ``source`` to the trips ``target``."""

    stops: IntArray
    source: IntArray
    target: IntArray


def detours(problem: Problem, before: IntArray, stops: IntArray, after: IntArray) -> FloatArray:
    """What calling at each of ``stops`` adds to the leg from ``before`` to ``after``."""

    def legs(start: IntArray, end: IntArray) -> FloatArray:
        return np.minimum(problem.travel.distances(start, end), _CLOSED)

    onward = np.where(after == _NOWHERE, 0.0, legs(stops, after) - legs(before, after))
    return legs(before, stops) + onward


def insertion_costs(problem: Problem, day: Sequence[Route], trip: int, stop: int) -> FloatArray:
    """The distance that ``stop`` adds at each position of one trip of a vehicle's ``day``."""
    route, last = day[trip], trip == len(day) - 1
    path = problem.path(route.vehicle, route.stops, last)
    if last and problem.fleet.vehicle(route.vehicle).end is None:
        path[-1] = _NOWHERE
    return detours(problem, path[:-1], np.full(len(path) - 1, stop), path[1:])


def inserted(
    problem: Problem, day: Sequence[Route], trip: int, stop: int, tries: int = MOST_POSITIONS
) -> list[Route]:
    """The day with ``stop`` at the cheapest position on that trip that strains it least."""

    def at(position: int) -> list[Route]:
        longer = day[trip]._replace(stops=np.insert(day[trip].stops, position, stop))
        return [*day[:trip], longer, *day[trip + 1 :]]

    cheapest = np.argsort(insertion_costs(problem, day, trip, stop), kind="stable").tolist()
    if not (problem.may_wait or problem.pickup is not None or problem.travel.times is not None):
        return at(cheapest[0])
    strains: dict[int, Strain] = {}
    for position in cheapest[:tries]:
        strains[position] = strain(problem, at(position))
        if not strains[position].rules:
            break
    return at(min(strains, key=lambda position: strains[position].rank))


class Strain(NamedTuple):
    """How a vehicle's day fares under the limits that depend on the order of its stops."""

    rules: frozenset[str]  # those that it breaks
    minutes_late: float
    trips: list[Trip]

    @property
    def rank(self) -> tuple[int, float]:
        return len(self.rules), round(self.minutes_late, 6)


def strain(problem: Problem, day: Sequence[Route]) -> Strain:
    trips = list(drive(problem, [route for route in day if len(route.stops)]))
    vehicle, allowance = problem.fleet.vehicle(day[0].vehicle), problem.stop_allowance
    longest = max(trip.distance + allowance * len(trip.stops) for trip in trips)
    amounts = {
        CLOSED_LEGS: (sum(np.isinf(trip.schedule.legs).sum() for trip in trips), 0),
        CAPACITY: (max(trip.schedule.aboard.max() for trip in trips), vehicle.capacity),
        MAX_DISTANCE: (longest, vehicle.max_trip_distance),
        DAYS_DISTANCE: (sum(trip.distance for trip in trips), vehicle.max_distance),
        SHIFT: (sum(trip.minutes or 0.0 for trip in trips), vehicle.max_minutes),
    }
    broken = {name for name, (amount, most) in amounts.items() if amount > most * (1 + TOLERANCE)}
    broken |= {fault.rule for fault in clock_faults(problem, trips)}
    late = 0.0
    if (windows := problem.windows) is not None:
        late = sum((trip.starts - windows[trip.stops, -1, 1]).clip(0).sum() for trip in trips)
    return Strain(frozenset(broken), late, trips)


def day_of(routes: Sequence[Route], index: int) -> tuple[list[Route], int]:
    """The routes of the vehicle that drives ``routes[index]``, and which of them that is."""
    own = [i for i, route in enumerate(routes) if route.vehicle == routes[index].vehicle]
    return [routes[i] for i in own], own.index(index)


def shortening_moves(plan: Plan, places: Places) -> Relocations:
    """Moves to just before or after a near stop that would shorten the plan, the best first."""
    problem, n_stops = plan.problem, len(places.trip)
    nearest = problem.travel.neighbours(np.arange(n_stops), _NEIGHBOURS)
    stops, hosts = np.repeat(np.arange(n_stops), np.shape(nearest)[1]), np.ravel(nearest)
    source, target = places.trip[stops], places.trip[hosts]
    across = (source != target) & (source >= 0) & (target >= 0)
    stops, hosts = stops[across], hosts[across]
    saved = detours(problem, places.before[stops], stops, places.after[stops]) - np.minimum(
        detours(problem, places.before[hosts], stops, hosts),
        detours(problem, hosts, stops, places.after[hosts]),
    )
    best = np.argsort(-saved, kind="stable")[: np.count_nonzero(saved > 1e-9 * plan.distance)]
    stops, target = stops[best], places.trip[hosts[best]]
    once = np.sort(np.unique(stops * len(plan.trips) + target, return_index=True)[1])
    return Relocations(stops[once], places.trip[stops[once]], target[once])
