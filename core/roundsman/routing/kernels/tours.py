"""Making trips without the search: one short round by 3-opt, and many by savings.

3-opt works on neighbour lists, and is iterated with double bridges. The round is an array read as a
ring, in either direction. Every move is made of reversals, which are logged so that a kick that
gained nothing can be undone. With one-way legs the ring is read forwards only, and the one move is
that which turns no stretch round.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.compiled import REORDERED, borrow, kernel, kernel_inline, kernel_part
from roundsman.routing.kernels import costs, primitives
from roundsman.routing.kernels.primitives import NarrowArray, Record, Records, below, layout
from roundsman.routing.kernels.segments import SEGMENT, join, whole

RING_STATE = layout(
    seed=np.uint64,
    metric=np.int64,
    one_way=np.bool_,
    least_gain=np.float64,  # anything smaller is rounding error
    waiting=np.int64,  # places on the stack
    reversals=np.int64,  # since the last kick
    kicks=np.int64,  # still to make
    work=np.int64,  # steps left before Python gets to look at the clock
)
TRIP_END = layout(SEGMENT, far_end=np.int64)
_LONGEST_BRIDGE = 30


class Ring(NamedTuple):
    state: Record
    nodes: Records
    matrix: FloatArray
    neighbours: NarrowArray
    order: IntArray  # the place at each position
    position: IntArray  # the position of each place
    stack: IntArray  # places whose legs are still to be tried
    stacked: BoolArray
    log: IntArray  # (reversals, 2) first position and length


@kernel(fastmath=REORDERED)
def follow_nearest(fields: Ring) -> None:
    """Reorder the ring by always driving to the nearest place not yet visited."""
    ring = borrow(fields)
    for reached in range(1, len(ring.order)):
        chosen = _nearest_unvisited(ring, reached)
        other, source = ring.order[reached], ring.position[chosen]
        ring.order[reached], ring.order[source] = chosen, other
        ring.position[chosen], ring.position[other] = reached, source


@kernel_part
def _nearest_unvisited(ring: Ring, reached: int) -> int:
    here = ring.order[reached - 1]
    for near in ring.neighbours[here]:
        if ring.position[near] >= reached:
            return int(near)
    chosen, shortest = ring.order[reached], np.inf
    for place in ring.order[reached:]:
        length = leg(ring, here, place)
        if length < shortest:
            chosen, shortest = place, length
    return int(chosen)


@kernel(fastmath=REORDERED)
def shorten(fields: Ring) -> None:
    """Descend to a local optimum, then kick, until the kicks or the work are used up."""
    ring = borrow(fields)
    state = ring.state
    while state.waiting and state.work > 0:
        _improve_next(ring)
    while state.kicks and state.work > 0:
        state.kicks -= 1
        state.reversals = 0
        gain = _double_bridge(ring)
        while state.waiting and state.reversals + 3 <= len(ring.log):
            gain += _improve_next(ring)
        if gain < 0:
            for entry in range(state.reversals - 1, -1, -1):
                _reverse(ring, ring.log[entry, 0], ring.log[entry, 1])


@kernel_part
def _improve_next(ring: Ring) -> float:
    """Take a place off the stack, and make the first move found that drops one of its legs."""
    ring.state.waiting -= 1
    ring.state.work -= 100
    first = ring.stack[ring.state.waiting]
    ring.stacked[first] = False
    if ring.state.one_way:
        return _try_swapping(ring, first)
    for way in (1, -1):
        second = _step(ring, first, way)
        dropped = leg(ring, first, second)
        for third in ring.neighbours[second]:
            gain = dropped - leg(ring, second, third)
            if gain <= ring.state.least_gain:
                break
            if third == first or third == _step(ring, second, way):
                continue
            gained = _try_reversing(ring, first, second, third, way, gain)
            if gained == 0:
                gained = _try_moving(ring, first, second, third, way, gain)
            if gained > 0:
                return gained
    return 0.0


@kernel_part
def _try_reversing(ring: Ring, first: int, second: int, third: int, way: int, gain: float) -> float:
    """Having joined second to third, drop the leg into third: 2-opt, or two of them in a row."""
    fourth = _step(ring, third, -way)
    gain += leg(ring, third, fourth)
    closed = gain - leg(ring, fourth, first)
    if closed > ring.state.least_gain:
        _exchange(ring, first, second, fourth, third)
        return closed
    for fifth in ring.neighbours[fourth]:
        opened = gain - leg(ring, fourth, fifth)
        if opened <= ring.state.least_gain:
            break
        sixth = _step(ring, fifth, way if _between(ring, second, fifth, fourth, way) else -way)
        closed = opened + leg(ring, fifth, sixth) - leg(ring, sixth, first)
        if closed > ring.state.least_gain and fifth != third and fifth != first:
            _exchange(ring, first, second, fourth, third)
            _exchange(ring, first, fourth, sixth, fifth)
            return closed
    return 0.0


@kernel_part
def _try_moving(ring: Ring, first: int, second: int, third: int, way: int, gain: float) -> float:
    """Drop the leg out of third instead, and open the loop that this leaves somewhere else."""
    fourth = _step(ring, third, way)
    gain += leg(ring, third, fourth)
    for fifth in ring.neighbours[fourth]:
        opened = gain - leg(ring, fourth, fifth)
        if opened <= ring.state.least_gain:
            break
        if fifth == third or not _between(ring, second, fifth, third, way):
            continue
        for side in (way, -way):
            sixth = _step(ring, fifth, side)
            closed = opened + leg(ring, fifth, sixth) - leg(ring, sixth, first)
            if closed <= ring.state.least_gain or sixth == first:
                continue
            if side == way:  # the loop's two stretches change places
                _exchange(ring, first, second, third, fourth)
                _exchange(ring, first, third, sixth, fifth)
                _exchange(ring, third, fifth, second, fourth)
            else:  # each turns round where it is
                _exchange(ring, first, second, sixth, fifth)
                _exchange(ring, second, fifth, third, fourth)
            return closed
    return 0.0


@kernel_part
def _try_swapping(ring: Ring, first: int) -> float:
    """Swap the stretch that follows ``first`` with the next one."""
    second = _step(ring, first, 1)
    for fourth in ring.neighbours[first]:
        gain, third = leg(ring, first, second) - leg(ring, first, fourth), _step(ring, fourth, -1)
        if gain <= ring.state.least_gain:
            continue
        for sixth in ring.neighbours[third]:
            fifth = _step(ring, sixth, -1)
            closed = gain + leg(ring, third, fourth) - leg(ring, third, sixth)
            closed += leg(ring, fifth, sixth) - leg(ring, fifth, second)
            beyond = sixth != fourth and _between(ring, fourth, sixth, first, 1)
            if beyond and closed > ring.state.least_gain:
                _swap(ring, ring.position[first], ring.position[third], ring.position[fifth])
                return closed
    return 0.0


@kernel_part
def _swap(ring: Ring, a: int, b: int, c: int) -> None:
    """Of the three stretches that end at these positions, swap the two shortest."""
    size = len(ring.order)
    while (a - c) % size < max((b - a) % size, (c - b) % size):
        a, b, c = b, c, a
    for before, last in ((a, b), (b, c), (a, c)):
        _flip(ring, before, last)


@kernel_part
def _double_bridge(ring: Ring) -> float:
    """Turn three short stretches A B C into C B A, which 3-opt cannot undo. Returns the gain."""
    size = len(ring.order)
    longest = min(_LONGEST_BRIDGE, (size - 2) // 3)
    start = below(ring.state, size)
    a_end = start + 1 + below(ring.state, longest)
    b_end = a_end + 1 + below(ring.state, longest)
    c_end = b_end + 1 + below(ring.state, longest)
    gain = 0.0
    for end, other in ((start, b_end), (a_end, c_end), (b_end, start), (c_end, a_end)):
        place = ring.order[end % size]
        gain += leg(ring, place, ring.order[(end + 1) % size])
        gain -= leg(ring, place, ring.order[(other + 1) % size])
    for before, last in ((start, a_end), (a_end, b_end), (b_end, c_end), (start, c_end)):
        _flip(ring, before, last)
    return gain


@kernel_part
def _flip(ring: Ring, before: int, last: int) -> None:
    """Reverse the positions after ``before``, up to ``last``."""
    size = len(ring.order)
    for position in (before, before + 1, last, last + 1):
        _wake(ring, ring.order[position % size])
    _log_and_reverse(ring, (before + 1) % size, (last - before) % size)


@kernel_part
def _exchange(ring: Ring, a: int, b: int, c: int, d: int) -> None:
    """Replace the legs a–b and c–d, which run the same way, with a–c and b–d."""
    for place in (a, b, c, d):
        _wake(ring, place)
    if _step(ring, a, 1) != b:
        a, b, c, d = d, c, b, a
    size = len(ring.order)
    length = (ring.position[c] - ring.position[a]) % size
    if 2 * length <= size:
        _log_and_reverse(ring, ring.position[b], length)
    else:
        _log_and_reverse(ring, ring.position[d], size - length)


@kernel_inline
def _log_and_reverse(ring: Ring, first: int, length: int) -> None:
    if ring.state.reversals < len(ring.log):
        ring.log[ring.state.reversals, 0] = first
        ring.log[ring.state.reversals, 1] = length
        ring.state.reversals += 1
    _reverse(ring, first, length)


@kernel_part
def _reverse(ring: Ring, first: int, length: int) -> None:
    order, position = ring.order, ring.position
    size = len(order)
    last = (first + length - 1) % size
    ring.state.work -= length
    for _ in range(length // 2):
        one, other = order[first], order[last]
        order[first], order[last] = other, one
        position[other], position[one] = first, last
        first = first + 1 if first + 1 < size else 0
        last = last - 1 if last else size - 1


@kernel_inline
def _wake(ring: Ring, place: int) -> None:
    if not ring.stacked[place]:
        ring.stacked[place] = True
        ring.stack[ring.state.waiting] = place
        ring.state.waiting += 1


@kernel_inline
def _step(ring: Ring, place: int, way: int) -> int:
    position = ring.position[place] + way
    return int(ring.order[0 if position == len(ring.order) else position])


@kernel_inline
def _between(ring: Ring, start: int, place: int, end: int, way: int) -> bool:
    """Whether one meets ``place`` on going from ``start`` to ``end``, both included."""
    low, middle, high = ring.position[start], ring.position[place], ring.position[end]
    if way < 0:
        low, high = high, low
    return bool(low <= middle <= high if low <= high else middle >= low or middle <= high)


@kernel_inline
def leg(ring: Ring, start: int, end: int) -> float:
    return primitives.distance(ring, start, end, ring.nodes[start], ring.nodes[end])


@kernel(fastmath=REORDERED)
def join_trips(
    pairs: NarrowArray, saved: FloatArray, trips: Records, vehicle: Record, joined: BoolArray
) -> None:
    """Clarke and Wright's savings: join trips end to end, at each of the ``pairs`` in turn.

    It marks the pairs that are ``joined``. A trip's two end stops know each other, and both hold
    it in ``trips``. The ``far_end`` of a stop between them is −1.
    """
    for pair in range(len(pairs)):
        a, b = trips[pairs[pair, 0]], trips[pairs[pair, 1]]
        first, last = a.far_end, b.far_end
        if first < 0 or last < 0 or first == pairs[pair, 1] or saved[pair] < 0:
            continue
        trip = join(whole(a), -saved[pair], whole(b))  # each went by the depot
        excess = max(trip.load - vehicle.capacity, costs.overrun(vehicle, trip))
        if max(excess, costs.overtime(vehicle, trip.length, trip.stops)) > 0:
            continue
        joined[pair], a.far_end, b.far_end = True, -1, -1
        trips[first].far_end, trips[last].far_end = last, first
        for end in (first, last):
            trips[end].load, trips[end].length, trips[end].haul, trips[end].stops = trip
