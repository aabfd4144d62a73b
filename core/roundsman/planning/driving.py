"""The checker's drive through a vehicle's day: every leg, load and time of its trips."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Problem
from roundsman.model.trips import Route, Schedule, Trip
from roundsman.planning import timing


def drive(problem: Problem, day: Sequence[Route]) -> Iterator[Trip]:
    """One vehicle's routes, in the order driven, as measured trips.

    A day that cannot keep its windows or take its break is driven as soon as it can be, without a
    break. A closed leg counts as no distance and no time.
    """
    vehicle = problem.fleet.vehicle(day[0].vehicle)
    paths = [problem.path(r.vehicle, r.stops, n == len(day)) for n, r in enumerate(day, start=1)]
    schedules = [_untimed(problem, path) for path in paths]
    if problem.travel.has_clock:
        schedules = list(_timed(schedules, _times(problem, vehicle, paths)))
    for number, (route, schedule) in enumerate(zip(day, schedules, strict=True), start=1):
        legs, times = _open(schedule.legs), schedule.arrivals
        yield Trip(
            vehicle=int(route.vehicle) + 1,
            number=number,
            stops=schedule.places[1:-1],
            load=float(schedule.aboard[0]),
            distance=float(legs.sum()),
            load_distance=float((legs * (schedule.aboard + vehicle.weight)).sum()),
            minutes=None if times is None else float(times[-1] - times[0]),
            schedule=schedule,
            territory=int(route.territory),
        )


def _open(legs: FloatArray) -> FloatArray:
    return np.where(np.isfinite(legs), legs, 0.0)


def _untimed(problem: Problem, places: IntArray) -> Schedule:
    stops, start, end, travel = places[1:-1], places[:-1], places[1:], problem.travel
    aboard = np.append(problem.stops.demand[stops][::-1].cumsum()[::-1], 0.0)
    if problem.pickup is not None:
        aboard[1:] += problem.pickup[stops].cumsum()
    legs = travel.distances(start, end)
    if travel.has_clock:
        legs = np.where(np.isfinite(travel.minutes(start, end)), legs, np.inf)
    return Schedule(places, legs, aboard)


def _times(problem: Problem, vehicle: Vehicle, paths: list[IntArray]) -> timing.Times:
    """Of the day's visits, in which the end of one trip is the start of the next."""
    places = np.concatenate([paths[0], *(path[1:] for path in paths[1:])])
    at_depot = places >= len(problem.stops)
    served = ~at_depot
    served[-1] = False  # a day that ends at its last stop has been there already
    takes = np.where(at_depot, vehicle.reload_minutes, 0.0)
    takes[[0, -1]] = 0.0
    takes[served] = problem.service[places[served]]
    width = 1 if problem.windows is None else problem.windows.shape[1]
    windows = np.tile([-np.inf, np.inf], (len(places), width, 1))
    hours = np.array([[(depot.opens, depot.closes)] for depot in problem.depots])
    windows[at_depot] = hours[places[at_depot] - len(problem.stops)]
    if problem.windows is not None:
        windows[served] = problem.windows[places[served]]
    driving = np.append(0.0, _open(problem.travel.minutes(places[:-1], places[1:])))
    day = timing.Visits(driving, takes, windows)
    if not problem.may_wait:
        return timing.without_waiting(day, vehicle.earliest)
    opening = max(vehicle.earliest, problem.depots[vehicle.start].opens)
    return timing.shortest(day, vehicle) or timing.soonest(day, vehicle, opening)


def _timed(schedules: list[Schedule], times: timing.Times) -> Iterator[Schedule]:
    first = 0
    for schedule in schedules:
        last, is_last = first + len(schedule.legs), schedule is schedules[-1]
        arrivals, starts, departures = (each[first : last + 1].copy() for each in times[:3])
        if is_last:  # waiting for the last depot to open is part of the day
            arrivals[-1] = departures[-1]
        starts[-1] = departures[-1] = arrivals[-1]
        schedule = replace(schedule, arrivals=arrivals, starts=starts, departures=departures)
        if (rest := times.rest) and first <= rest.visit < last + is_last:
            leg = rest.visit - first if rest.by_the_road else None
            schedule = replace(schedule, break_start=rest.start, break_leg=leg)
        yield schedule
        first = last
