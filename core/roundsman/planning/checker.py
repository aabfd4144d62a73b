"""The one judge of a plan. It recounts everything, and shares no code with the solvers."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count, listing, number
from roundsman.errors import QuestionError
from roundsman.model.constraints import CAPACITY, TOLERANCE
from roundsman.model.evenness import evenness_faults
from roundsman.model.problem import Job, Problem
from roundsman.model.shapes import shape_faults
from roundsman.model.shares import as_driven
from roundsman.model.trips import Fault, Route, Trip
from roundsman.planning.day_faults import clock_faults
from roundsman.planning.driving import drive
from roundsman.planning.plan import Plan
from roundsman.territories.result import Territories


def judge(
    problem: Job,
    routes: Iterable[Route],
    territories: Territories | None = None,
    seconds: float = 0.0,
) -> Plan:
    """Measure the routes and list every fault in them. There is no verdict on an open question."""
    if problem.questions:
        raise QuestionError(problem.questions)
    driven = sorted((route for route in routes if len(route.stops)), key=attrgetter("vehicle"))
    problem = as_driven(problem, driven)
    by_vehicle = groupby(driven, key=attrgetter("vehicle"))
    days = {int(vehicle) + 1: list(drive(problem, list(day))) for vehicle, day in by_vehicle}
    trips = [trip for day in days.values() for trip in day]
    faults = [
        *_visit_faults(problem, trips),
        *_fleet_faults(problem, days),
        *(fault for trip in trips for fault in _trip_faults(problem, trip)),
        *_placement_faults(problem, trips),
        *shape_faults(problem, trips),
        *evenness_faults(problem, trips),
    ]
    return Plan(problem, tuple(trips), tuple(faults), territories, seconds)


def _passes(amount: float, bound: float, size: float = 0.0) -> bool:
    """Whether ``amount`` is above ``bound`` by more than rounding explains. NaN always is."""
    return not amount <= bound + TOLERANCE * max(abs(bound), size)


def _named(problem: Problem, stops: IntArray) -> str:
    return f"{'stop' if len(stops) == 1 else 'stops'} {listing(problem.stops.ids[stops])}"


def _visit_faults(problem: Problem, trips: list[Trip]) -> Iterator[Fault]:
    visits = np.zeros(len(problem.stops), dtype=np.int64)
    for trip in trips:
        np.add.at(visits, trip.stops, 1)
    missed = (visits == 0) & ~problem.optional
    for rule in problem.rules.must_serve:
        if len(own := rule.stops[missed[rule.stops]]):
            yield Fault(rule.name, f"Against “{rule.name}”, {_named(problem, own)} get no visit.")
            missed[own] = False
    if missed.any():
        yield Fault("visits", f"No vehicle visits {_named(problem, np.flatnonzero(missed))}.")
    if (visits > 1).any():
        repeated = _named(problem, np.flatnonzero(visits > 1))
        yield Fault("visits", f"There is more than one visit to {repeated}.")


def _fleet_faults(problem: Problem, days: dict[int, list[Trip]]) -> Iterator[Fault]:
    size = problem.fleet.size
    if strangers := [v for v in days if v < 1 or (size is not None and v > size)]:
        known = f"are numbered from 1{'' if size is None else f' to {size}'}"
        yield Fault("vehicles", f"The plan uses vehicle {listing(strangers)}; vehicles {known}.")
    for vehicle, day in days.items():
        limits = problem.fleet.vehicle(vehicle - 1)
        if limits.trips is not None and len(day) > limits.trips:
            made = count(len(day), "trip")
            yield Fault("trips", f"Vehicle {vehicle} makes {made}, but may make {limits.trips}.")
        minutes = sum(trip.minutes or 0.0 for trip in day)
        if _passes(minutes, limits.max_minutes):
            over = f"{number(minutes)} minutes, over the shift of {number(limits.max_minutes)}"
            yield Fault("shift", f"Vehicle {vehicle} works {over}.")
        if _passes(distance := sum(trip.distance for trip in day), limits.max_distance):
            over = f"{number(distance)}, over the {number(limits.max_distance)} of its day"
            yield Fault("day's distance", f"Vehicle {vehicle} drives {over}.")
        yield from clock_faults(problem, day)


def _trip_faults(problem: Problem, trip: Trip) -> Iterator[Fault]:
    def out_of_bounds(
        name: str, amount: float, lower: float, upper: float, size: float = 0.0
    ) -> Iterator[Fault]:
        said = f"Vehicle {trip.vehicle}, trip {trip.number} breaks “{name}”: {number(amount)} is"
        if _passes(amount, upper, size):
            yield Fault(name, f"{said} {number(amount - upper)} over {number(upper)}.")
        elif _passes(-amount, -lower, size):
            yield Fault(name, f"{said} {number(lower - amount)} short of {number(lower)}.")

    places, aboard = trip.schedule.places, trip.schedule.aboard
    for leg in np.flatnonzero(~np.isfinite(trip.schedule.legs)):
        start, end = (problem.place_name(place) for place in places[leg : leg + 2])
        yield Fault("closed legs", f"Vehicle {trip.vehicle} has no way from {start} to {end}.")
    if aboard.argmax():  # the limits below see only the load that leaves the depot
        capacity = problem.fleet.vehicle(trip.vehicle - 1).capacity
        if _passes(aboard.max(), capacity):
            where = f"after stop {problem.place_name(places[aboard.argmax()])}"
            said = f"carries {number(aboard.max())} {where}, over its {number(capacity)}"
            yield Fault(CAPACITY, f"Vehicle {trip.vehicle}, trip {trip.number} {said}.")
    length = trip.distance + problem.stop_allowance * len(trip.stops)
    farthest = problem.fleet.vehicle(trip.vehicle - 1).max_trip_distance
    yield from out_of_bounds("max distance", length, -np.inf, farthest)
    for limit in problem.constraints.limits:
        values = limit.values[trip.stops]
        upper = float(limit.upper_for(np.array(trip.vehicle - 1)))
        size = float(np.abs(values).sum())
        if limit.negated:
            yield from out_of_bounds(limit.name, -float(values.sum()), -upper, np.inf, size)
        else:
            yield from out_of_bounds(limit.name, float(values.sum()), limit.lower, upper, size)
    for distinct in problem.constraints.distinct:
        kinds = len(set(distinct.codes[trip.stops].tolist()) - {-1})
        yield from out_of_bounds(distinct.name, kinds, distinct.lower, distinct.upper)
    for rule in problem.constraints.trip_rules:
        yield from out_of_bounds(rule.name, rule.excess(trip.stops), -np.inf, 0.0)


def _placement_faults(problem: Problem, trips: list[Trip]) -> Iterator[Fault]:
    """Bans and links. A stop that no trip visits breaks none: it is a fault already."""
    trip_of = np.full(len(problem.stops), -1)
    for index, trip in enumerate(trips):
        trip_of[trip.stops] = index
    vehicle_of = np.array([trip.vehicle - 1 for trip in trips], dtype=np.int64)

    def visited(stops: IntArray) -> IntArray:
        return np.unique(stops[trip_of[stops] >= 0])

    for ban in problem.constraints.bans:
        stops = visited(ban.stops)
        wrong = stops[~ban.allows(vehicle_of[trip_of[stops]])]
        if len(wrong):
            yield Fault(ban.name, f"“{ban.name}” forbids the vehicle of {_named(problem, wrong)}.")
    for link in problem.constraints.together:
        spread = len(np.unique(trip_of[visited(link.stops)]))
        if spread and (problem.optional[link.stops] & (trip_of[link.stops] < 0)).any():
            yield Fault(link.name, f"Only some stops of “{link.name}” are served.")
        elif spread > 1:
            yield Fault(link.name, f"The stops of “{link.name}” are on {spread} different trips.")
    for link in problem.constraints.apart:
        stops = visited(link.stops)
        sharing = stops[np.bincount(trip_of[stops])[trip_of[stops]] > 1]
        if len(sharing):
            yield Fault(
                link.name, f"Against “{link.name}”, {_named(problem, sharing)} share a trip."
            )
