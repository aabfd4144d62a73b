"""The times of a vehicle's day.

Each node holds the `DurationSegment` of the day before it and of the day after it, which give the
cost of a new visit in constant time. They know one window for each stop, from its first opening to
its last closing, and no break. Where there are gaps or a break they are only a lower bound.

`exact_times` then decides. From a given start, it is best to do everything as soon as it can be
done, so one pass with two states (before the break and after it) finds whether the day is late. The
choices of that pass stay the best until a start that makes one of them late. A pass from just after
each such start therefore finds the shortest day.
"""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.arrays import NOWHERE, Search, apart, destination, leg, origin
from roundsman.routing.kernels.primitives import Record
from roundsman.routing.kernels.segments import NEVER, DurationSegment, finish, merge

MOMENT = 1e-6  # minutes


@kernel_inline
def minutes(search: Search, start: int, end: int, length: float) -> float:
    """The time from one node to another, which is ``length`` away."""
    if len(search.times):
        return minutes_apart(search, origin(search, start), destination(search, end), length)
    return float(length * search.state.pace)


@kernel_inline
def minutes_to_next(search: Search, node: int) -> float:
    return minutes(search, node, search.nodes[node].next, search.nodes[node].leg)


@kernel_inline
def minutes_apart(search: Search, here: int, there: int, length: float) -> float:
    if len(search.times) and there != NOWHERE:
        return float(search.times[here, there])
    return float(length * search.state.pace)


@kernel_inline
def own_times(visit: Record) -> DurationSegment:
    return DurationSegment(visit.service, 0.0, visit.opens, visit.closes)


@kernel_inline
def stored(times: Record) -> DurationSegment:
    return DurationSegment(times.duration, times.time_warp, times.earliest, times.latest)


@kernel_inline
def _store(record: Record, times: DurationSegment) -> None:
    record.duration, record.time_warp, record.earliest, record.latest = times


@kernel_part
def leaving(search: Search, vehicle: Record, last: int) -> DurationSegment:
    """The day until a trip sets out. ``last`` is the last stop before it, or NOWHERE."""
    if last == NOWHERE:
        return DurationSegment(0.0, 0.0, vehicle.opens, vehicle.closes)
    driving = minutes_apart(search, last, vehicle.start, apart(search, last, vehicle.start))
    reloading = DurationSegment(vehicle.reload_minutes, 0.0, vehicle.opens, vehicle.closes)
    return merge(stored(search.visits[last].head), driving, reloading)


@kernel_part
def returning(search: Search, vehicle: Record, first: int) -> DurationSegment:
    """The day from the end of a trip. ``first`` is the first stop after it, or NOWHERE."""
    if first == NOWHERE:
        return DurationSegment(0.0, 0.0, vehicle.end_opens, vehicle.end_closes)
    reloading = DurationSegment(vehicle.reload_minutes, 0.0, vehicle.opens, vehicle.closes)
    driving = minutes_to_next(search, search.nodes[first].previous)
    return merge(reloading, driving, stored(search.visits[first].tail))


@kernel_part
def write_times(search: Search, vehicle: Record) -> DurationSegment:
    """Write the head and the tail of each node of this vehicle. Returns its whole day."""
    nodes, trips, stops = search.nodes, search.trips, search.state.stops
    slot, preceding, last, first = int(vehicle.first), NOWHERE, NOWHERE, NOWHERE
    while slot != NOWHERE:
        _store(search.visits[stops + slot].head, leaving(search, vehicle, last))
        if trips[slot].stops:
            _write_heads(search, stops + slot)
            last = int(nodes[stops + slot].previous)
        trips[slot].preceding = preceding
        preceding, slot = slot, int(trips[slot].following)
    while preceding != NOWHERE:
        _store(search.visits[stops + preceding].tail, returning(search, vehicle, first))
        if trips[preceding].stops:
            _write_tails(search, stops + preceding)
            first = int(nodes[stops + preceding].next)
        preceding = int(trips[preceding].preceding)
    return DurationSegment(0.0, 0.0, 0.0, 0.0) if first == NOWHERE else _through(search, first)


@kernel_part
def update_times(search: Search, stop: int) -> DurationSegment:
    """`write_times` for a day of one trip, in which only this stop is new."""
    _write_heads(search, search.nodes[stop].previous)
    _write_tails(search, search.nodes[stop].next)
    return _through(search, stop)


@kernel_inline
def _through(search: Search, stop: int) -> DurationSegment:
    before = search.nodes[stop].previous
    driving = minutes_to_next(search, before)
    return merge(stored(search.visits[before].head), driving, stored(search.visits[stop].tail))


@kernel_part
def _write_heads(search: Search, node: int) -> None:
    """For the stops after this node on its trip."""
    nodes, visits, stops = search.nodes, search.visits, search.state.stops
    times = stored(visits[node].head)
    while nodes[node].next < stops:
        driving, node = minutes_to_next(search, node), nodes[node].next
        times = merge(times, driving, own_times(visits[node]))
        _store(visits[node].head, times)


@kernel_part
def _write_tails(search: Search, node: int) -> None:
    """For the stops before this node on its trip."""
    nodes, visits, stops = search.nodes, search.visits, search.state.stops
    times = stored(visits[node].tail)
    while nodes[node].previous < stops:
        node = nodes[node].previous
        times = merge(own_times(visits[node]), minutes_to_next(search, node), times)
        _store(visits[node].tail, times)


@kernel_part
def working_minutes(search: Search, vehicle: Record) -> float:
    """Driving and service."""
    work, slot = 0.0, int(vehicle.first)
    while slot != NOWHERE:
        node, count = search.state.stops + slot, search.trips[slot].stops
        for _ in range(count + (count > 0)):
            work += search.visits[node].service + minutes_to_next(search, node)
            node = search.nodes[node].next
        slot = int(search.trips[slot].following)
    return work


@kernel_inline
def has_choices(search: Search, vehicle: Record) -> bool:
    return bool(search.state.gapped or vehicle.break_minutes > 0)


@kernel_part
def exact_times(search: Search, vehicle: Record, stop: int, anchor: int) -> tuple[float, float]:
    """The duration and the time warp, with ``stop`` after ``anchor`` unless that is NOWHERE.

    A duration that is within the limit and costs nothing need not be the least.
    """
    count, work = write_tasks(search, vehicle, stop, anchor)
    best = day = _soonest(search, vehicle, count, vehicle.opens)
    enough = work + MOMENT + (vehicle.break_minutes if finish(day) > vehicle.break_until else 0.0)
    if vehicle.minute_cost == 0:
        enough = max(enough, vehicle.max_minutes)
    while day.time_warp == 0 and best.duration > enough and day.latest + MOMENT < vehicle.closes:
        day = _soonest(search, vehicle, count, day.latest + MOMENT)
        if day.time_warp == 0 and day.duration < best.duration:
            best = day
    return best.duration, best.time_warp


@kernel_part
def write_tasks(search: Search, vehicle: Record, stop: int, anchor: int) -> tuple[int, float]:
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
    task.node, task.driving = node, driving
    if node < search.state.stops:
        task.service, task.opens, task.closes = visit.service, visit.opens, visit.closes
    else:
        task.service, task.opens, task.closes = (
            vehicle.reload_minutes,
            vehicle.opens,
            vehicle.closes,
        )
    return float(driving + task.service)


@kernel_part
def _soonest(search: Search, vehicle: Record, count: int, start: float) -> DurationSegment:
    """The day that ends first, of those that start no sooner than ``start``."""
    unrested = DurationSegment(0.0, 0.0, start, vehicle.closes)
    rested = DurationSegment(0.0, NEVER, 0.0, 0.0)
    due = vehicle.break_minutes > 0
    for task in search.tasks[:count]:
        if rested.time_warp < NEVER:
            rested = _served(search, rested, task.driving, task)
            if not due:
                continue
        before, unrested = unrested, _served(search, unrested, task.driving, task)
        if due and finish(unrested) > vehicle.break_from:  # any earlier, it would only wait
            rested = _better(rested, _served(search, _rested(vehicle, before, task), 0.0, task))
            due = finish(before) <= vehicle.break_until
    if not vehicle.break_minutes:
        return unrested
    over_in_time = merge(unrested, 0.0, DurationSegment(0.0, 0.0, start, vehicle.break_until))
    return over_in_time if due and over_in_time.time_warp <= rested.time_warp else rested


@kernel_inline
def _rested(vehicle: Record, times: DurationSegment, task: Record) -> DurationSegment:
    """After the leg to a task, with the break anywhere along it.

    That ends when a break on arriving would, if it could start later by the leg's driving time.
    """
    latest = vehicle.break_until + task.driving
    rest = DurationSegment(vehicle.break_minutes, 0.0, vehicle.break_from, latest)
    return merge(times, task.driving, rest)


@kernel_inline
def _served(search: Search, day: DurationSegment, driving: float, task: Record) -> DurationSegment:
    opens, closes = window(search, task, finish(day) + driving)
    return merge(day, driving, DurationSegment(task.service, 0.0, opens, closes))


@kernel_inline
def window(search: Search, task: Record, arrival: float) -> tuple[float, float]:
    """The first that is still open, or else the last."""
    opens, closes = task.opens, task.closes
    if search.state.gapped and task.node < search.state.stops:
        for index in range(search.windows.shape[1]):
            opens, closes = search.windows[task.node, index, 0], search.windows[task.node, index, 1]
            if arrival <= closes:
                break
    return opens, closes


@kernel_inline
def _better(one: DurationSegment, other: DurationSegment) -> DurationSegment:
    """The less late, the sooner over, or else the one that may start later."""
    if one.time_warp != other.time_warp:
        return one if one.time_warp < other.time_warp else other
    sooner = finish(other) - finish(one)
    if abs(sooner) > MOMENT / 1000:
        return one if sooner > 0 else other
    return one if one.latest >= other.latest else other
