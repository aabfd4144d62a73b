"""The checker's drive through a vehicle's day: every leg, load and time of its trips."""

from collections.abc import Iterator, Sequence

import numpy as np

from roundsman.model.problem import Problem
from roundsman.model.trips import Route, Schedule, Trip


def drive(problem: Problem, day: Sequence[Route]) -> Iterator[Trip]:
    """One vehicle's routes, in the order driven, as measured trips."""
    clock = 0.0
    for number, route in enumerate(day, start=1):
        schedule, minutes = _schedule(problem, route, number == len(day), clock), None
        if schedule.arrivals is not None:
            minutes, clock = float(schedule.arrivals[-1]) - clock, float(schedule.arrivals[-1])
        weight = schedule.aboard + problem.fleet.vehicle(route.vehicle).weight
        yield Trip(
            vehicle=int(route.vehicle) + 1,
            number=number,
            stops=schedule.places[1:-1],
            load=float(schedule.aboard[0]),
            distance=float(schedule.legs.sum()),
            load_distance=float((schedule.legs * weight).sum()),
            minutes=minutes,
            schedule=schedule,
            territory=int(route.territory),
        )


def _schedule(problem: Problem, route: Route, last: bool, leaving: float) -> Schedule:
    places, travel = problem.path(route.vehicle, route.stops, last), problem.travel
    stops, start, end = places[1:-1], places[:-1], places[1:]
    aboard = np.append(problem.stops.demand[stops][::-1].cumsum()[::-1], 0.0)
    arrivals = departures = None
    if travel.has_clock:
        service = np.pad(problem.service[stops], 1)
        arrivals = leaving + np.append(0.0, service[:-1] + travel.minutes(start, end)).cumsum()
        departures = arrivals + service
    return Schedule(places, travel.distances(start, end), aboard, arrivals, departures)
