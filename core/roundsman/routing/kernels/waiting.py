"""The objective "waiting": the minutes from a vehicle's earliest start to each service, summed.

For one place of the break it is best to do everything as soon as it can be done, from the earliest
start that keeps the day within its longest duration. `least_waiting` tries each place.
"""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.arrays import NOWHERE, Search
from roundsman.routing.kernels.primitives import Record
from roundsman.routing.kernels.timetable import MOMENT, window, write_tasks


@kernel_part
def write_waiting(search: Search, vehicle: Record) -> None:
    """Write a day's ``waiting``, and on each of its nodes how many stops are ``prompt``."""
    vehicle.waiting, prompt = 0.0, 0
    if vehicle.stops:
        count, work = write_tasks(search, vehicle, NOWHERE, NOWHERE)
        vehicle.waiting = least_waiting(search, vehicle, count, work)
        for index in range(count - 1, -1, -1):
            task = search.tasks[index]
            prompt = 0 if task.early else prompt + (task.node < search.state.stops)
            search.visits[task.node].prompt = prompt


@kernel_inline
def estimate(search: Search, vehicle: Record, served: float, delay: float, node: int) -> float:
    """What a stop adds that is served at this time, and makes ``node`` so much later.

    That is exact in a day that never waits. In others the delay may reach further stops.
    """
    return float(served - vehicle.opens + delay * search.visits[node].prompt)


@kernel_part
def least_waiting(search: Search, vehicle: Record, count: int, work: float) -> float:
    """Of so many ``search.tasks``, which take this long. If none is legal, that without a break."""
    unhindered, end, _, _ = _timed(search, vehicle, count, vehicle.opens, count)
    if not vehicle.break_minutes and end - vehicle.opens <= vehicle.max_minutes:
        return unhindered
    least, last = np.inf, 0
    while last < count and search.tasks[last].left <= vehicle.break_until:
        last += 1
    # Ever earlier breaks, until one must wait for its time.
    for rest in range(last, -1, -1) if vehicle.break_minutes else range(count, count + 1):
        longest = max(vehicle.max_minutes, work + vehicle.break_minutes * (rest < count))
        start = vehicle.opens
        waiting, end, in_time, too_soon = _timed(search, vehicle, count, start, rest)
        while in_time and end - start > longest + MOMENT:
            start = end - longest
            waiting, end, in_time, too_soon = _timed(search, vehicle, count, start, rest)
        least = min(least, waiting) if in_time else least
        if too_soon:
            break
    return least if least < np.inf else unhindered


@kernel_part
def _timed(
    search: Search, vehicle: Record, count: int, clock: float, rest: int
) -> tuple[float, float, bool, bool]:
    """The waiting, the end, whether all is in time, and whether the break waited for its time.

    The break is on the way to task ``rest``. There is none if that is ``count``.
    """
    waiting, in_time, too_soon, due = 0.0, clock <= vehicle.closes, False, vehicle.break_minutes > 0
    for index, task in enumerate(search.tasks[:count]):
        task.left, clock = clock, clock + task.driving
        if index == rest:
            due, too_soon = task.left > vehicle.break_until, clock < vehicle.break_from
            clock = max(clock, vehicle.break_from) + vehicle.break_minutes
        opens, closes = window(search, task, clock)
        in_time &= clock <= closes
        task.early, clock = clock < opens, max(clock, opens)
        waiting += clock - vehicle.opens if task.node < search.state.stops else 0.0
        clock += task.service
    return waiting, clock, in_time and not (due and clock > vehicle.break_until), too_soon
