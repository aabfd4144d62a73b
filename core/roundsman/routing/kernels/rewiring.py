"""Moves of whole stretches and whole trips, which ruin and recreate seldom finds.

A cut is named by the node before it. Two cuts in one trip reverse the stretch between them or, with
one-way legs, shift it; cuts in two trips swap their tails, or the stretches that follow them. Each
move is estimated from segments, and is made only if the estimate passes. Against a clock, the
visits that it moves are timed first, until they prove too late.

`reassign` gives a whole trip to another vehicle, or to another place in its vehicle's day.
"""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels import costs
from roundsman.routing.kernels.arrays import LIFTED, NOWHERE, Search, leg, node_after
from roundsman.routing.kernels.editing import hand_over, lift, place, settle, slot_before, summarise
from roundsman.routing.kernels.insertion import free_slot
from roundsman.routing.kernels.primitives import MATRIX, Record, below, uniform
from roundsman.routing.kernels.segments import Segment, after, finish, head, join, merge, whole
from roundsman.routing.kernels.timetable import minutes, minutes_to_next, own_times, stored

_TRIES = 8
_NEAR = 20
_DEPOT_SHARE = 0.1
_TIME_LEEWAY = 4.0  # the time warp that a swap may leave for a ruin to clear, in typical legs


@kernel_part
def rewire(search: Search) -> bool:
    """Try a few pairs of cuts around one stop. Returns whether a permitted move was made."""
    state, nodes = search.state, search.nodes
    stop = state.centre
    if nodes[stop].trip == LIFTED:
        return False
    for _ in range(_TRIES):
        partner = _partner(search, stop)
        if search.has_day and nodes[partner].trip == LIFTED:
            continue
        sides = below(state, 4)
        cut = nodes[stop].previous if sides & 1 else stop
        other = nodes[partner].previous if sides & 2 else partner
        facing = sides == 0 or sides == 3  # stop and partner meet only if a stretch turns round
        for slot in (nodes[cut].trip, nodes[other].trip):
            if not search.trips[slot].summarised:
                summarise(search, slot)
        if nodes[cut].trip == nodes[other].trip:
            if nodes[cut].rank > nodes[other].rank:
                cut, other = other, cut
            if facing and _reverse_between(search, cut, other):
                return True
            if state.one_way and not facing and _shift_between(search, cut, other):
                return True
        elif not facing and uniform(state) < state.cross_share:
            if _cross(search, cut, other):
                return costs.keeps_hard_rules(search)
        elif _swap_tails(search, cut, other, facing):
            return costs.keeps_hard_rules(search)
    return False


@kernel_part
def turn_round(search: Search) -> bool:
    """Drive the trip of the move's centre backwards, unless that is sure to cost too much."""
    slot = search.nodes[search.state.centre].trip
    if slot == LIFTED:
        return False
    summarise(search, slot)
    depot = search.state.stops + slot
    return _reverse_between(search, depot, search.nodes[depot].previous)


@kernel_inline
def _partner(search: Search, stop: int) -> int:
    """A neighbour; or the depot of this trip, of another, or of a free slot."""
    state, near = search.state, min(_NEAR, search.neighbours.shape[1])
    choice = uniform(state) / _DEPOT_SHARE
    if choice >= 1 and near:
        return int(search.neighbours[stop, below(state, near)])
    slot = search.nodes[stop].trip
    if choice < 0.2 and state.driven < len(search.trips):
        slot = free_slot(search)
    elif choice < 0.7:
        slot = search.nodes[below(state, state.stops)].trip
    return int(state.stops + (search.nodes[stop].trip if slot == LIFTED else slot))


@kernel_part
def _reverse_between(search: Search, cut: int, other: int) -> bool:
    """Turn round the stretch between a cut and a later one on its trip."""
    state, nodes = search.state, search.nodes
    first, last = nodes[cut], nodes[other]
    count, trip = last.rank - first.rank, search.trips[first.trip]
    if count < 2 or (count == trip.stops and not state.directed):
        return False
    added = leg(search, cut, other) + leg(search, first.next, last.next) - first.leg - last.leg
    if state.one_way:
        added += _turning(search, first.next, count)
    visits = Segment(trip.load, trip.length + added, trip.haul, trip.stops)
    room = state.threshold - costs.driving_change(search, trip, visits)
    if search.has_day and state.timed and room > 0:
        room -= _retiming(search, cut, count, cut, count, True, room)
    if room <= 0:
        return False
    _trade(search, cut, count, cut, 0, True)
    return True


@kernel_part
def _turning(search: Search, stop: int, count: int) -> float:
    """How much longer so many nodes from this one on are when driven backwards."""
    added = 0.0
    for _ in range(count - 1):
        node = search.nodes[stop]
        added += leg(search, node.next, stop) - node.leg
        stop = node.next
    return added


@kernel_part
def _shift_between(search: Search, cut: int, other: int) -> bool:
    """Move the stretch between two cuts to a better place on its trip, without turning it."""
    state, nodes = search.state, search.nodes
    first, last = nodes[cut], nodes[other]
    count, trip = last.rank - first.rank, search.trips[first.trip]
    if count < 2:
        return False
    chosen, least = cut, np.inf
    for anchor in search.neighbours[first.next, :_NEAR]:
        node = nodes[anchor]
        if node.trip == first.trip and not first.rank <= node.rank <= last.rank:
            added = leg(search, anchor, first.next) + leg(search, other, node.next) - node.leg
            if added < least:
                chosen, least = anchor, added
    if chosen == cut:
        return False
    least += leg(search, cut, last.next) - first.leg - last.leg
    visits = Segment(trip.load, trip.length + least, trip.haul, trip.stops)
    if costs.driving_change(search, trip, visits) >= state.threshold:
        return False
    _trade(search, cut, count, chosen, 0, False)
    return True


@kernel_part
def _swap_tails(search: Search, cut: int, other: int, facing: bool) -> bool:
    """Join each head to the other's tail; or, if ``facing``, head to head and tail to tail."""
    state, a, b = search.state, search.nodes[cut], search.nodes[other]
    if facing and state.minimise_load_distance:
        return False
    a_trip, b_trip = search.trips[a.trip], search.trips[b.trip]
    a_tail, b_tail = after(a, whole(a_trip)), after(b, whole(b_trip))
    gained, kept = (head(b), b_tail) if facing else (b_tail, head(b))
    if search.has_day and not (
        a_trip.origin == b_trip.origin == a_trip.destination == b_trip.destination
    ):
        return not facing and _swap_tails_between_depots(search, cut, other)
    a_new = join(head(a), leg(search, cut, other if facing else b.next), gained)
    b_link = leg(search, a.next, b.next) if facing else leg(search, other, a.next)
    b_new = join(kept, b_link, a_tail)
    cost = costs.load_change(search, a_trip, a_new.load - state.leeway)
    cost += costs.load_change(search, b_trip, b_new.load - state.leeway)
    cost += costs.driving_change(search, a_trip, a_new)
    cost += costs.driving_change(search, b_trip, b_new)
    moved, unmoved = a_tail.stops + gained.stops, a.rank + kept.stops
    if cost >= state.threshold or not (moved and unmoved):
        return False
    # The two new trips are the same whichever stretches change places, so move the shorter pair.
    a_depot, b_depot = state.stops + a.trip, state.stops + b.trip
    room = state.threshold - cost
    if facing and state.one_way:
        turning = _turning(search, a.next, a_tail.stops + 1)
        turning += _turning(search, b_depot, b.rank + 1)
        if costs.detour_bound(search, a_trip, turning) >= room:
            return False
        moved = 0  # the other pair would turn other stretches round
    if search.has_day and (state.timed or not _alike(search, a_trip.vehicle, b_trip.vehicle)):
        moved = 0  # the other pair would put the new trips on the wrong vehicles
    if moved <= unmoved:
        other = b_depot if facing else other
        return _try_trade(search, cut, a_tail.stops, other, gained.stops, facing, room)
    other = other if facing else b_depot
    return _try_trade(search, a_depot, a.rank, other, kept.stops, facing, room)


@kernel_part
def _swap_tails_between_depots(search: Search, cut: int, other: int) -> bool:
    a, b = search.nodes[cut], search.nodes[other]
    cost = _tail_change(search, cut, other) + _tail_change(search, other, cut)
    count, other_count = search.trips[a.trip].stops - a.rank, search.trips[b.trip].stops - b.rank
    room = search.state.threshold - cost
    if room <= 0 or not count + other_count:
        return False
    return _try_trade(search, cut, count, other, other_count, False, room)


@kernel_part
def _tail_change(search: Search, cut: int, other: int) -> float:
    """For driving the stops after ``other`` in place of those after ``cut``, to the same end."""
    nodes, stops = search.nodes, search.state.stops
    visits, last, trip = head(nodes[cut]), cut, search.trips[nodes[cut].trip]
    if nodes[other].next < stops:
        last = nodes[stops + nodes[other].trip].previous
        link = leg(search, cut, nodes[other].next)
        visits = join(visits, link, after(nodes[other], head(nodes[last])))
    visits = join(visits, leg(search, last, stops + nodes[cut].trip), Segment(0.0, 0.0, 0.0, 0))
    cost = costs.load_change(search, trip, visits.load - search.state.leeway)
    return cost + costs.driving_change(search, trip, visits)


@kernel_inline
def _alike(search: Search, one: int, other: int) -> bool:
    """Whether two vehicles of a working day differ in nothing, and may drive one trip each."""
    first, second = search.vehicles[one], search.vehicles[other]
    return bool(search.has_day and first.last_twin == second.last_twin and first.max_trips == 1)


@kernel_part
def _cross(search: Search, cut: int, other: int) -> bool:
    """Swap the stretches after two cuts, ending them where the loads allow and it pays best."""
    state, nodes = search.state, search.nodes
    a, b = nodes[cut], nodes[other]
    a_trip, b_trip = search.trips[a.trip], search.trips[b.trip]
    if a.next >= state.stops or b.next >= state.stops:
        return False
    a_link, b_link = leg(search, cut, b.next), leg(search, other, a.next)
    if a_link + b_link - a.leg - b.leg > state.longest_crossing * state.spacing:
        return False
    a_delay = b.reached + b_link - a.reached - a.leg  # of its stretch, on the other trip
    least, counts = state.threshold, (0, 0)
    a_end, b_end = a.next, b.next
    radial = state.minimise_load_distance and state.metric != MATRIX
    while a_end < state.stops and b_end < state.stops:
        a_last, b_last = nodes[a_end], nodes[b_end]
        a_stretch, b_stretch = after(a, head(a_last)), after(b, head(b_last))
        a_load, b_load = a_stretch.load, b_stretch.load
        cost = costs.load_change(search, a_trip, a_trip.load + b_load - a_load)
        cost += costs.load_change(search, b_trip, b_trip.load + a_load - b_load)
        promising = cost <= max(least, 0.0)
        if promising and radial:  # no leg is shorter than its change of distance from the depot
            a_onward = abs(nodes[a_last.next].outward - b_last.outward)
            b_onward = abs(nodes[b_last.next].outward - a_last.outward)
            bound = _splice_change(search, a, a_last, a_link, b_stretch, a_onward)
            bound += _splice_change(search, b, b_last, b_link, a_stretch, b_onward)
            promising = cost + bound < least
        if promising:
            a_onward, b_onward = leg(search, b_end, a_last.next), leg(search, a_end, b_last.next)
            cost += _splice_change(search, a, a_last, a_link, b_stretch, a_onward)
            cost += _splice_change(search, b, b_last, b_link, a_stretch, b_onward)
            if cost < least:
                least, counts = cost, (a_stretch.stops, b_stretch.stops)
        # Extend the stretch that would then be the lighter, or else the shorter.
        a_load += nodes[a_last.next].demand
        b_load += nodes[b_last.next].demand
        if a_load < b_load or (a_load == b_load and a_last.reached + a_delay < b_last.reached):
            a_end = a_last.next
        else:
            b_end = b_last.next
    room = state.threshold - least
    return counts[0] > 0 and _try_trade(search, cut, counts[0], other, counts[1], False, room)


@kernel_inline
def _splice_change(
    search: Search, cut: Record, last: Record, link: float, stretch: Segment, onward: float
) -> float:
    """For driving this stretch, between these two legs, where ``cut`` to ``last`` was."""
    trip = search.trips[cut.trip]
    visits = join(join(head(cut), link, stretch), onward, after(last, whole(trip)))
    return costs.driving_change(search, trip, visits)


@kernel_part
def _try_trade(
    search: Search, cut: int, count: int, other: int, other_count: int, turn: bool, room: float
) -> bool:
    """`_trade` between two trips, unless the clock would add more than ``room``."""
    if search.has_day and search.state.timed:
        if search.state.leeway:
            room += costs.time_warp_cost(search, _TIME_LEEWAY * search.state.typical_minutes)
        room -= _retiming(search, cut, count, other, other_count, turn, room)
        if room < 0 and not search.state.minimise_waiting:  # which the other may win back
            return False
        if _retiming(search, other, other_count, cut, count, turn, room) > room:
            return False
    _trade(search, cut, count, other, other_count, turn)
    return True


@kernel_part
def _retiming(
    search: Search, cut: int, count: int, other: int, other_count: int, turn: bool, room: float
) -> float:
    """What the clock adds if the stretch after ``other`` replaces that after ``cut``.

    The count ends as soon as it passes ``room``.
    """
    nodes, visits = search.nodes, search.visits
    vehicle, dawn = _settled(search, cut), 0.0
    if search.state.minimise_waiting:
        dawn = _settled(search, other).opens
    here, times, later = cut, stored(visits[cut].head), 0.0
    stop = node_after(search, other, other_count if turn else 1)
    for _ in range(other_count):
        driving = minutes(search, here, stop, leg(search, here, stop))
        times = merge(times, driving, own_times(visits[stop]))
        if times.time_warp > 0 and costs.clock_change(search, vehicle, 0.0, times.time_warp) > room:
            return costs.clock_change(search, vehicle, 0.0, times.time_warp)
        if search.state.minimise_waiting:
            later += finish(times) - finish(stored(visits[stop].head))
        here, stop = stop, nodes[stop].previous if turn else nodes[stop].next
    stop = node_after(search, cut, count + 1)
    driving = minutes(search, here, stop, leg(search, here, stop))
    if search.state.minimise_waiting:
        last = nodes[stop].previous
        arrival = finish(stored(visits[last].head)) + minutes_to_next(search, last)
        later += (finish(times) + driving - arrival) * visits[stop].prompt
        later += other_count * (dawn - vehicle.opens)
    times = merge(times, driving, stored(visits[stop].tail))
    cost = costs.clock_change(search, vehicle, times.duration, times.time_warp)
    return later + (0.0 if here == stop else cost)


@kernel_inline
def _settled(search: Search, node: int) -> Record:
    """The vehicle of this node, with its times up to date."""
    index = search.trips[search.nodes[node].trip].vehicle
    if not search.vehicles[index].settled:
        settle(search, index)
    return search.vehicles[index]


@kernel_part
def _trade(search: Search, cut: int, count: int, other: int, other_count: int, turn: bool) -> None:
    """Swap the ``count`` stops after ``cut`` for those after ``other``; ``turn`` reverses both."""
    for step in range(count + other_count):
        lift(search, search.nodes[cut if step < count else other].next)
    for step in range(count + other_count):
        entry = step if turn else count + other_count - 1 - step
        place(search, search.lifted[entry], other if entry < count else cut)


@kernel_part
def reassign(search: Search) -> bool:
    """Hand a trip to a vehicle, or swap the vehicles of two. Returns whether it may."""
    state = search.state
    slot = search.nodes[state.centre].trip
    if slot == LIFTED:
        return False
    giver, receiver = search.trips[slot].vehicle, below(state, len(search.vehicles))
    if (costs.trips_left(search, receiver) <= 0 and receiver != giver) or uniform(state) < 0.5:
        return _swap_vehicles(search, slot, search.nodes[_other_stop(search)].trip)
    if giver == receiver and not (search.has_day and search.vehicles[giver].trips > 1):
        return False
    if _alike(search, giver, receiver) or not _may_drive(search, receiver, slot):
        return False
    behind = _any_turn(search, receiver, slot) if search.has_day else NOWHERE
    hand_over(search, slot, receiver, behind)
    return True


@kernel_part
def _other_stop(search: Search) -> int:
    state, near = search.state, search.neighbours.shape[1]
    if search.has_day and near and uniform(state) < 0.5:
        return int(search.neighbours[state.centre, below(state, near)])
    return below(state, state.stops)


@kernel_part
def _swap_vehicles(search: Search, slot: int, other: int) -> bool:
    if other == LIFTED:
        return False
    giver, receiver = search.trips[slot].vehicle, search.trips[other].vehicle
    if giver == receiver or _alike(search, giver, receiver):
        return False
    if not (_may_drive(search, giver, other) and _may_drive(search, receiver, slot)):
        return False
    behind = slot_before(search, slot) if search.has_day else NOWHERE
    hand_over(search, slot, receiver, other)
    hand_over(search, other, giver, behind)
    return True


@kernel_part
def _any_turn(search: Search, vehicle: int, moving: int) -> int:
    """One of the vehicle's trips for ``moving`` to follow, or NOWHERE to go first."""
    chosen, choices, slot = NOWHERE, 1, int(search.vehicles[vehicle].first)
    while slot != NOWHERE:
        if slot != moving and search.trips[slot].stops:
            choices += 1
            chosen = chosen if below(search.state, choices) else slot
        slot = int(search.trips[slot].following)
    return chosen


@kernel_part
def _may_drive(search: Search, vehicle: int, slot: int) -> bool:
    stop = search.nodes[search.state.stops + slot].next
    while stop < search.state.stops and costs.may_ride(search, stop, vehicle):
        stop = search.nodes[stop].next
    return bool(stop >= search.state.stops)
