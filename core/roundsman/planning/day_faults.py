"""The checker's reading of a driven day against the clock."""

from collections.abc import Iterator

import numpy as np

from roundsman._support.phrases import clock, listing
from roundsman.model.problem import Problem
from roundsman.model.trips import Fault, Trip
from roundsman.planning.timing import SLACK

WINDOWS, HOURS, BREAK = "windows", "hours", "break"


def clock_faults(problem: Problem, day: list[Trip]) -> Iterator[Fault]:
    """Late starts, a late end, and a break that is missing."""
    number, starts = day[0].vehicle, day[-1].schedule.starts
    if starts is None:
        return
    vehicle, end = problem.fleet.vehicle(number - 1), float(starts[-1])
    name = problem.fleet.name(number - 1)
    faults = [fault for trip in day for fault in _late_visits(problem, trip)]
    if end > vehicle.latest + SLACK:
        late = f"ends its day at {clock(end)}, after {clock(vehicle.latest)}"
        faults.append(Fault(HOURS, f"{name} {late}."))
    rested = any(trip.schedule.break_start is not None for trip in day)
    if vehicle.break_minutes and end > vehicle.break_until + SLACK and not (rested or faults):
        between = f"between {clock(vehicle.break_from)} and {clock(vehicle.break_until)}"
        faults.append(Fault(BREAK, f"{name} has no time to start its break {between}."))
    yield from faults


def _late_visits(problem: Problem, trip: Trip) -> Iterator[Fault]:
    places, starts = trip.schedule.places, trip.schedule.starts
    assert starts is not None
    name = problem.fleet.name(trip.vehicle - 1)
    if problem.windows is not None:
        windows, begun = problem.windows[trip.stops], starts[1:-1, None]
        inside = (windows[..., 0] - SLACK <= begun) & (begun <= windows[..., 1] + SLACK)
        late = [
            f"{problem.stops.ids[trip.stops[i]]} at {clock(begun[i, 0])} "
            f"(closes {clock(windows[i, -1, 1])})"
            for i in np.flatnonzero(~inside.any(axis=1))
        ]
        if late:
            yield Fault(WINDOWS, f"{name} comes too late to stop {listing(late)}.")
    ends = [0] * (trip.number == 1) + [-1] * trip.schedule.returns
    for place, time in zip(places[ends] - len(problem.stops), starts[ends], strict=True):
        depot = problem.depots[place]
        if time > depot.closes + SLACK:
            late_at = f"at {depot.name} at {clock(time)}, after it closes at {clock(depot.closes)}"
            yield Fault(HOURS, f"{name} is {late_at}.")
