"""The one judge of a plan. It recounts everything, and shares no code with the solvers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count, listing, number
from roundsman.model.constraints import TOLERANCE
from roundsman.model.problem import DEPOT, Problem
from roundsman.model.trips import Fault, Route, Trip
from roundsman.planning.plan import Plan

if TYPE_CHECKING:
    from roundsman.territories.result import Territories


def judge(
    problem: Problem,
    routes: Iterable[Route],
    territories: "Territories | None" = None,
    seconds: float = 0.0,
) -> Plan:
    """Measure the routes and list every fault in them."""
    driven: Counter[int] = Counter()
    trips = []
    for route in sorted(routes, key=lambda route: route.vehicle):
        if len(route.stops):
            driven[route.vehicle] += 1
            trips.append(_measure(problem, route, driven[route.vehicle]))
    faults = [
        *_visit_faults(problem, trips),
        *_fleet_faults(problem, trips),
        *(fault for trip in trips for fault in _trip_faults(problem, trip)),
        *_placement_faults(problem, trips),
    ]
    return Plan(problem, tuple(trips), tuple(faults), territories, seconds)


def _measure(problem: Problem, route: Route, trip_number: int) -> Trip:
    stops, settings = np.asarray(route.stops, dtype=np.int64), problem.settings
    path = np.concatenate([[DEPOT], stops, [DEPOT]])
    legs = problem.legs(path[:-1], path[1:])
    aboard = np.append(problem.stops.demand[stops][::-1].cumsum()[::-1], 0.0)
    distance = float(legs.sum())
    minutes = None
    if settings.speed is not None:
        minutes = 60 * distance / settings.speed + settings.service_minutes * len(stops)
    return Trip(
        vehicle=int(route.vehicle) + 1,
        number=trip_number,
        stops=stops,
        load=float(aboard[0]),
        distance=distance,
        load_distance=float((legs * (aboard + settings.vehicle_weight)).sum()),
        minutes=minutes,
        territory=int(route.territory),
    )


def _passes(amount: float, bound: float, size: float = 0.0) -> bool:
    """Whether ``amount`` is above ``bound`` by more than rounding explains. NaN always is."""
    return not amount <= bound + TOLERANCE * max(abs(bound), size)


def _named(problem: Problem, stops: IntArray) -> str:
    return f"{'stop' if len(stops) == 1 else 'stops'} {listing(problem.stops.ids[stops])}"


def _visit_faults(problem: Problem, trips: list[Trip]) -> Iterator[Fault]:
    visits = np.zeros(len(problem.stops), dtype=np.int64)
    for trip in trips:
        np.add.at(visits, trip.stops, 1)
    if (visits == 0).any():
        yield Fault("visits", f"No vehicle visits {_named(problem, np.flatnonzero(visits == 0))}.")
    if (visits > 1).any():
        repeated = _named(problem, np.flatnonzero(visits > 1))
        yield Fault("visits", f"There is more than one visit to {repeated}.")


def _fleet_faults(problem: Problem, trips: list[Trip]) -> Iterator[Fault]:
    by_vehicle = defaultdict(list)
    for trip in trips:
        by_vehicle[trip.vehicle].append(trip)
    fleet, shift = problem.vehicles, problem.settings.max_shift_minutes
    strangers = [v for v in by_vehicle if v < 1 or (fleet is not None and v > fleet)]
    if strangers:
        known = f"are numbered from 1{'' if fleet is None else f' to {fleet}'}"
        yield Fault("vehicles", f"The plan uses vehicle {listing(strangers)}; vehicles {known}.")
    for vehicle, own in by_vehicle.items():
        if problem.trips is not None and len(own) > problem.trips:
            made = count(len(own), "trip")
            yield Fault("trips", f"Vehicle {vehicle} makes {made}, but may make {problem.trips}.")
        minutes = sum(trip.minutes or 0.0 for trip in own)
        if shift is not None and _passes(minutes, shift):
            worked = f"works {number(minutes)} minutes"
            yield Fault("shift", f"Vehicle {vehicle} {worked}, over the shift of {number(shift)}.")


def _trip_faults(problem: Problem, trip: Trip) -> Iterator[Fault]:
    def out_of_bounds(
        name: str, amount: float, lower: float, upper: float, size: float = 0.0
    ) -> Iterator[Fault]:
        said = f"Vehicle {trip.vehicle}, trip {trip.number} breaks “{name}”: {number(amount)} is"
        if _passes(amount, upper, size):
            yield Fault(name, f"{said} {number(amount - upper)} over {number(upper)}.")
        elif _passes(-amount, -lower, size):
            yield Fault(name, f"{said} {number(lower - amount)} short of {number(lower)}.")

    length = trip.distance + problem.stop_allowance * len(trip.stops)
    yield from out_of_bounds("max distance", length, -np.inf, problem.max_distance)
    for limit in problem.constraints.limits:
        values = limit.values[trip.stops]
        upper = float(limit.upper.take(trip.vehicle - 1, mode="clip"))
        size = float(np.abs(values).sum())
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
        wrong = stops[~ban.allowed.take(vehicle_of[trip_of[stops]], mode="clip")]
        if len(wrong):
            yield Fault(ban.name, f"“{ban.name}” forbids the vehicle of {_named(problem, wrong)}.")
    for link in problem.constraints.together:
        spread = len(np.unique(trip_of[visited(link.stops)]))
        if spread > 1:
            yield Fault(link.name, f"The stops of “{link.name}” are on {spread} different trips.")
    for link in problem.constraints.apart:
        stops = visited(link.stops)
        sharing = stops[np.bincount(trip_of[stops])[trip_of[stops]] > 1]
        if len(sharing):
            yield Fault(
                link.name, f"Against “{link.name}”, {_named(problem, sharing)} share a trip."
            )
