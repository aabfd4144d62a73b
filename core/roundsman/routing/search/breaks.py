"""The exact times of a day that has a break, or stops with several windows.

From a given start, it is best to do everything as soon as it can be done, so one pass with two
states (before the break and after it) finds whether the day is late. The choices of that pass stay
the best until a start that makes one of them late. A pass from just after each such start
therefore finds the shortest day.
"""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.records import Record
from roundsman.routing.kernels.spans import NEVER, Span, finish, then
from roundsman.routing.search.arrays import NOWHERE, Search
from roundsman.routing.search.places import leg, minutes, minutes_to_next

_MOMENT = 1e-6  # minutes


@kernel_inline
def has_choices(search: Search, vehicle: Record) -> bool:
    return bool(search.state.gapped or vehicle.break_minutes > 0)


@kernel_part
def exact_times(search: Search, vehicle: Record, stop: int, anchor: int) -> tuple[float, float]:
    """The duration and the lateness, with ``stop`` after ``anchor`` unless that is NOWHERE.

    A duration that is within the limit and costs nothing need not be the least.
    """
    count, work = _write_tasks(search, vehicle, stop, anchor)
    best = day = _soonest(search, vehicle, count, vehicle.opens)
    enough = work + _MOMENT + (vehicle.break_minutes if finish(day) > vehicle.break_until else 0.0)
    if vehicle.minute_cost == 0:
        enough = max(enough, vehicle.max_minutes)
    while day.lateness == 0 and best.duration > enough and day.latest + _MOMENT < vehicle.closes:
        day = _soonest(search, vehicle, count, day.latest + _MOMENT)
        if day.lateness == 0 and day.duration < best.duration:
            best = day
    return best.duration, best.lateness


@kernel_part
def _write_tasks(search: Search, vehicle: Record, stop: int, anchor: int) -> tuple[int, float]:
    """Fill ``search.tasks`` with the visits after the start. Returns their count and minutes."""
    nodes, stops = search.nodes, search.state.stops
    count, work, slot = 0, 0.0, int(vehicle.first)
    while slot != NOWHERE:
        node, size = stops + slot, search.trips[slot].stops
        for _ in range(size + (size > 0 or node == anchor)):
            following = nodes[node].next
            if node == anchor:
                driving = minutes(search, node, stop, leg(search, node, stop))
                work += _write_task(search, vehicle, count, stop, driving)
                driving = minutes(search, stop, following, leg(search, stop, following))
                count += 1
            else:
                driving = minutes_to_next(search, node)
            work += _write_task(search, vehicle, count, following, driving)
            count, node = count + 1, following
        slot = int(search.trips[slot].following)
    end = search.tasks[count - 1]
    end.service, end.opens, end.closes = 0.0, vehicle.end_opens, vehicle.end_closes
    return count, work - vehicle.reload_minutes


@kernel_inline
def _write_task(search: Search, vehicle: Record, count: int, node: int, driving: float) -> float:
    task, visit = search.tasks[count], search.visits[node]
    task.driving = driving
    if node < search.state.stops:
        task.stop, task.service = node, visit.service
        task.opens, task.closes = visit.opens, visit.closes
    else:
        task.stop, task.service = NOWHERE, vehicle.reload_minutes
        task.opens, task.closes = vehicle.opens, vehicle.closes
    return float(driving + task.service)


@kernel_part
def _soonest(search: Search, vehicle: Record, count: int, start: float) -> Span:
    """The day that ends first, of those that start no sooner than ``start``."""
    pause = Span(vehicle.break_minutes, 0.0, vehicle.break_from, vehicle.break_until)
    unrested, rested = Span(0.0, 0.0, start, vehicle.closes), Span(0.0, NEVER, 0.0, 0.0)
    due = vehicle.break_minutes > 0
    for task in search.tasks[:count]:
        if rested.lateness < NEVER:
            rested = _served(search, rested, task.driving, task)
            if not due:
                continue
        before, unrested = unrested, _served(search, unrested, task.driving, task)
        if due and finish(unrested) > vehicle.break_from:  # any earlier, it would only wait
            on_leaving = _served(search, then(before, 0.0, pause), task.driving, task)
            on_arriving = _served(search, then(before, task.driving, pause), 0.0, task)
            rested = _better(rested, _better(on_leaving, on_arriving))
            due = finish(before) <= vehicle.break_until
    if not vehicle.break_minutes:
        return unrested
    over_in_time = then(unrested, 0.0, Span(0.0, 0.0, start, vehicle.break_until))
    return over_in_time if due and over_in_time.lateness <= rested.lateness else rested


@kernel_inline
def _served(search: Search, span: Span, driving: float, task: Record) -> Span:
    """In the first window that is still open, or else the last."""
    opens, closes = task.opens, task.closes
    if search.state.gapped and task.stop != NOWHERE:
        windows, arrival = search.windows, finish(span) + driving
        for index in range(windows.shape[1]):
            opens, closes = windows[task.stop, index, 0], windows[task.stop, index, 1]
            if arrival <= closes:
                break
    return then(span, driving, Span(task.service, 0.0, opens, closes))


@kernel_inline
def _better(one: Span, other: Span) -> Span:
    """The less late, the sooner over, or else the one that may start later."""
    if one.lateness != other.lateness:
        return one if one.lateness < other.lateness else other
    sooner = finish(other) - finish(one)
    if abs(sooner) > _MOMENT / 1000:
        return one if sooner > 0 else other
    return one if one.latest >= other.latest else other
