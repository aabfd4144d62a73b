"""The checker's drive through a vehicle's day: every leg, load and time of its trips.

The times are those of the shortest day that keeps every window or, if the objective is "waiting",
of the day that serves its stops the soonest.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Problem
from roundsman.model.trips import Route, Schedule, Trip

SLACK = 1e-7  # minutes by which rounding may make a start late

Window = tuple[float, float]


class Visits(NamedTuple):
    """A vehicle's M visits in order, those to depots included."""

    driving: FloatArray  # (M,) minutes to each from the one before; 0 for the first
    takes: FloatArray  # (M,) minutes of service or reloading
    windows: FloatArray  # (M, W, 2) when each may start


class Rest(NamedTuple):
    """Where and when the break is taken."""

    visit: int
    start: float
    by_the_road: bool = False  # after leaving that visit, and not at its place


class Times(NamedTuple):
    arrivals: FloatArray  # (M,)
    starts: FloatArray
    departures: FloatArray
    rest: Rest | None = None


class _Option(NamedTuple):
    """A way to get this far. Begun between ``first`` and ``last``, it takes ``duration``."""

    duration: float
    first: float  # beginning earlier only adds waiting
    last: float
    rested_before: int = 0  # the first visit that starts after the break; 0 if none was taken

    def then(self, driving: float, window: Window, takes: float) -> "_Option | None":
        """This option and one more task (Vidal et al., 2013); None if that would start late."""
        (opens, closes), elapsed = window, self.duration + driving
        if opens > closes + SLACK or self.first + elapsed > closes + SLACK:
            return None
        last = max(min(self.last, closes - elapsed), self.first)
        waiting = max(opens - elapsed - last, 0.0)
        first = min(max(self.first, opens - elapsed), last)
        return _Option(elapsed + waiting + takes, first, last, self.rested_before)


def without_waiting(day: Visits, start: float) -> Times:
    departures = start + (day.driving + day.takes).cumsum()
    return Times(departures - day.takes, departures - day.takes, departures)


def soonest(day: Visits, vehicle: Vehicle, start: float, rested_before: int = 0) -> Times:
    """Everything as soon as it may be. A visit whose windows have closed starts on arrival.

    The break is taken on arriving at the visit ``rested_before``. If that would be too late, it is
    taken before leaving the previous one or, if that would be too early, by the road.
    """
    arrivals, starts, departures = np.empty((3, len(day.takes)))
    clock, rest = start, None
    for visit, (driving, takes, windows) in enumerate(zip(*(a.tolist() for a in day), strict=True)):
        left = clock
        arrivals[visit] = clock = left + driving
        if visit and visit == rested_before:
            if clock <= vehicle.break_until + SLACK:
                clock = max(clock, vehicle.break_from)
                rest = Rest(visit, clock)
            elif left < vehicle.break_from - SLACK:
                rest = Rest(visit - 1, vehicle.break_from, by_the_road=True)
            elif visit == 1 and left < vehicle.break_until - SLACK:  # no day begins with its break
                rest = Rest(0, vehicle.break_until, by_the_road=True)
            else:
                rest = Rest(visit - 1, left)
                departures[visit - 1] += vehicle.break_minutes
            clock += vehicle.break_minutes
            if rest.visit < visit:
                arrivals[visit] = clock
        opens = next((opens for opens, closes in windows if clock <= closes + SLACK), clock)
        starts[visit] = max(clock, opens)
        departures[visit] = clock = starts[visit] + takes
    return Times(arrivals, starts, departures, rest)


def shortest(day: Visits, vehicle: Vehicle) -> Times | None:
    """The earliest of the shortest days within the windows, the hours and the break's rule."""

    def resting(options: list[_Option], driving: float, visit: int) -> list[_Option]:
        """A break anywhere on a leg delays as much as one at its end that may start later."""
        window = vehicle.break_from, vehicle.break_until + driving
        due = (each for each in options if vehicle.break_minutes and not each.rested_before)
        rested = (each.then(driving, window, vehicle.break_minutes) for each in due)
        return [each._replace(rested_before=visit) for each in rested if each]

    def serving(options: list[_Option], driving: float, visit: int) -> list[_Option]:
        tasks = ((window, takes[visit]) for window in windows[visit])
        return [new for task in tasks for each in options if (new := each.then(driving, *task))]

    takes = day.takes.tolist()
    windows = [dict.fromkeys(map(tuple, own)) for own in day.windows.tolist()]
    options = serving([_Option(0.0, vehicle.earliest, math.inf)], 0.0, 0)
    for visit, driving in enumerate(day.driving.tolist()[1:], start=1):
        rested = resting(options, driving, visit)
        options = _undominated(serving(options, driving, visit) + serving(rested, 0.0, visit))
    unrested_end = min(vehicle.latest, vehicle.break_until if vehicle.break_minutes else math.inf)
    over = (
        each.then(0.0, (-math.inf, vehicle.latest if each.rested_before else unrested_end), 0.0)
        for each in options
    )
    best = min(filter(None, over), key=lambda o: (round(o.duration, 7), o.first), default=None)
    return None if best is None else soonest(day, vehicle, best.first, best.rested_before)


def promptest(day: Visits, vehicle: Vehicle, dawn: float, served: BoolArray) -> Times | None:
    """The legal day from ``dawn`` on, in which the visits that are ``served`` wait the least."""

    def in_time(times: Times) -> bool:
        rested = times.rest.start if times.rest else times.departures[-1]
        overdue = vehicle.break_minutes and rested > vehicle.break_until + SLACK
        late = (times.starts > day.windows[:, -1, 1] + SLACK).any()
        return not (overdue or late or times.departures[-1] > vehicle.latest + SLACK)

    options, work = [], (day.driving + day.takes).sum()
    leaving = soonest(day, vehicle, dawn).departures[:-1]
    rests = (leaving <= vehicle.break_until + SLACK).sum() if vehicle.break_minutes else 0
    for rest in range(rests, -1, -1):
        if work + vehicle.break_minutes * bool(rest) > vehicle.max_minutes + SLACK:
            continue
        times = soonest(day, vehicle, start := dawn, rest)
        while in_time(times) and times.departures[-1] - start > vehicle.max_minutes + SLACK:
            times = soonest(day, vehicle, start := times.departures[-1] - vehicle.max_minutes, rest)
        # There is no use in reaching the first stop before it opens.
        start = min(times.starts[1] - day.driving[1], day.windows[0, -1, 1])
        options += [times, soonest(day, vehicle, start, rest)] * in_time(times)

    def rank(times: Times) -> tuple[float, float]:
        return round(times.starts[served].sum(), 6), round(
            times.departures[-1] - times.starts[0], 6
        )

    return min(filter(in_time, options), key=rank, default=None)


def _undominated(options: list[_Option]) -> list[_Option]:
    """Without those that another beats in duration, earliest end and latest beginning."""
    kept: list[_Option] = []
    # Of equals, the one with the later break stays: a break belongs after work, not before it.
    for new in sorted(options, key=lambda o: (o.duration, o.first, -o.last, -o.rested_before)):
        if not any(
            bool(old.rested_before) == bool(new.rested_before)
            and old.first + old.duration <= new.first + new.duration + SLACK / 1000
            and old.last >= new.last - SLACK / 1000
            for old in kept
        ):
            kept.append(new)
    return kept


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
    driven, dawn = 0.0, max(vehicle.earliest, problem.depots[vehicle.start].opens)
    for number, (route, schedule) in enumerate(zip(day, schedules, strict=True), start=1):
        legs, times = _open(schedule.legs), schedule.arrivals
        waits = driven + legs.cumsum() if schedule.starts is None else schedule.starts[1:] - dawn
        driven += float(legs.sum())
        yield Trip(
            vehicle=int(route.vehicle) + 1,
            number=number,
            stops=schedule.places[1:-1],
            load=float(schedule.aboard[0]),
            distance=float(legs.sum()),
            load_distance=float((legs * (schedule.aboard + vehicle.weight)).sum()),
            effort=float(schedule.efforts.sum()),
            load_effort=float((schedule.efforts * (schedule.aboard + vehicle.weight)).sum()),
            waiting=float(waits[:-1].sum()),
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
    efforts = legs if travel.effort is None else travel.efforts(start, end)
    return Schedule(places, legs, np.where(np.isfinite(legs), efforts, 0.0), aboard)


def _times(problem: Problem, vehicle: Vehicle, paths: list[IntArray]) -> Times:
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
    day = Visits(driving, takes, windows)
    if not problem.may_wait:
        return without_waiting(day, vehicle.earliest)
    opening = max(vehicle.earliest, problem.depots[vehicle.start].opens)
    prompt = promptest(day, vehicle, opening, served) if problem.objective == "waiting" else None
    return prompt or shortest(day, vehicle) or soonest(day, vehicle, opening)


def _timed(schedules: list[Schedule], times: Times) -> Iterator[Schedule]:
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
