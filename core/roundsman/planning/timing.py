"""When each thing in a vehicle's day happens: the shortest day that keeps every window."""

import math
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.model.fleet import Vehicle

SLACK = 1e-7  # minutes by which rounding may make a start late

Window = tuple[float, float]


class Day(NamedTuple):
    """A vehicle's M visits in order, those to depots included."""

    driving: FloatArray  # (M,) minutes to each from the one before; 0 for the first
    takes: FloatArray  # (M,) minutes of service or reloading
    windows: FloatArray  # (M, W, 2) when each may start


class Times(NamedTuple):
    arrivals: FloatArray  # (M,)
    starts: FloatArray
    departures: FloatArray
    rest: tuple[int, float] | None = None  # the visit at which the break is taken, and its start


class _Option(NamedTuple):
    """A way to get this far. Begun between ``first`` and ``last``, it takes ``duration``."""

    duration: float
    first: float  # beginning earlier only adds waiting
    last: float
    rest: tuple[int, bool] | None = None  # the break's visit, and whether it is before the service

    def then(self, driving: float, window: Window, takes: float) -> "_Option | None":
        """This option and one more task (Vidal et al., 2013); None if that would start late."""
        (opens, closes), elapsed = window, self.duration + driving
        if opens > closes + SLACK or self.first + elapsed > closes + SLACK:
            return None
        last = max(min(self.last, closes - elapsed), self.first)
        waiting = max(opens - elapsed - last, 0.0)
        first = min(max(self.first, opens - elapsed), last)
        return _Option(elapsed + waiting + takes, first, last, self.rest)


def without_waiting(day: Day, start: float) -> Times:
    departures = start + (day.driving + day.takes).cumsum()
    return Times(departures - day.takes, departures - day.takes, departures)


def soonest(
    day: Day, vehicle: Vehicle, start: float, rest: tuple[int, bool] | None = None
) -> Times:
    """Everything as soon as it may be. A visit whose windows have closed starts on arrival."""
    times, clock, break_taken = np.empty((3, len(day.takes))), start, None
    for visit, (driving, takes, windows) in enumerate(zip(*(a.tolist() for a in day), strict=True)):
        times[0, visit] = clock = clock + driving
        if rest == (visit, True):
            break_taken = visit, max(clock, vehicle.break_from)
            clock = break_taken[1] + vehicle.break_minutes
        opens = next((opens for opens, closes in windows if clock <= closes + SLACK), clock)
        times[1, visit] = clock = max(clock, opens)
        clock += takes
        if rest == (visit, False):
            break_taken = visit, max(clock, vehicle.break_from)
            clock = break_taken[1] + vehicle.break_minutes
        times[2, visit] = clock
    return Times(times[0], times[1], times[2], break_taken)


def shortest(day: Day, vehicle: Vehicle) -> Times | None:
    """The earliest of the shortest days within the windows, the hours and the break's rule."""
    pause = (vehicle.break_from, vehicle.break_until), vehicle.break_minutes

    def resting(options: list[_Option], driving: float, rest: tuple[int, bool]) -> list[_Option]:
        due = (each for each in options if vehicle.break_minutes and each.rest is None)
        return [new._replace(rest=rest) for each in due if (new := each.then(driving, *pause))]

    def serving(options: list[_Option], driving: float, visit: int) -> list[_Option]:
        tasks = ((window, takes[visit]) for window in windows[visit])
        return [new for task in tasks for each in options if (new := each.then(driving, *task))]

    takes = day.takes.tolist()
    windows = [dict.fromkeys(map(tuple, own)) for own in day.windows.tolist()]
    options = serving([_Option(0.0, vehicle.earliest, math.inf)], 0.0, 0)
    for visit, driving in enumerate(day.driving.tolist()[1:], start=1):
        options += resting(options, 0.0, (visit - 1, False))
        rested_on_arrival = resting(options, driving, (visit, True))
        options = _undominated(
            serving(options, driving, visit) + serving(rested_on_arrival, 0.0, visit)
        )
    unrested_end = min(vehicle.latest, vehicle.break_until if vehicle.break_minutes else math.inf)
    over = (
        each.then(0.0, (-math.inf, vehicle.latest if each.rest else unrested_end), 0.0)
        for each in options
    )
    best = min(filter(None, over), key=lambda o: (round(o.duration, 7), o.first), default=None)
    return None if best is None else soonest(day, vehicle, best.first, best.rest)


def _undominated(options: list[_Option]) -> list[_Option]:
    """Without those that another beats in duration, earliest end and latest beginning."""
    kept: list[_Option] = []
    # Of equals, the one with the later break stays: a break belongs after work, not before it.
    for new in sorted(options, key=lambda o: (o.duration, o.first, -o.last, -(o.rest or (0,))[0])):
        if not any(
            (old.rest is None) == (new.rest is None)
            and old.first + old.duration <= new.first + new.duration + SLACK / 1000
            and old.last >= new.last - SLACK / 1000
            for old in kept
        ):
            kept.append(new)
    return kept
