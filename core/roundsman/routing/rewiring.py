"""Moves of whole stretches, which ruin and recreate is too short-sighted to find.

A cut is named by the node before it. Two cuts in one trip reverse the stretch between them; cuts in
two trips swap their tails, or the stretches that follow them. Each move is estimated from the
trips' surveys, and made only if it may pass.
"""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.breaches import may_ride
from roundsman.routing.chance import below, uniform
from roundsman.routing.costs import lengthening_cost, overload_cost
from roundsman.routing.editing import hand_over, lift, place, survey
from roundsman.routing.ground import leg
from roundsman.routing.insertion import free_slot
from roundsman.routing.records import Record
from roundsman.routing.search import Search

_TRIES = 8
_NEAR = 20
_DEPOT_SHARE = 0.1
_CROSS_SHARE = 0.5
_DEAREST_CROSSING = 0.5  # in units of the spacing; a dearer first crossing is seldom made good


@kernel_part
def rewire(search: Search) -> bool:
    """Try a few pairs of cuts around one stop. Returns whether a sound move was made."""
    state, nodes = search.state, search.nodes
    stop = state.centre
    for _ in range(_TRIES):
        partner = _partner(search, stop)
        sides = below(state, 4)
        cut = nodes[stop].previous if sides & 1 else stop
        other = nodes[partner].previous if sides & 2 else partner
        facing = sides == 0 or sides == 3  # stop and partner meet only if a stretch turns round
        for slot in (nodes[cut].trip, nodes[other].trip):
            if not search.trips[slot].surveyed:
                survey(search, slot)
        if nodes[cut].trip == nodes[other].trip:
            if facing and _reverse_between(search, cut, other):
                return True
        elif not facing and uniform(state) < _CROSS_SHARE:
            if _cross(search, cut, other):
                return _is_sound(search)
        elif not (facing and state.hauling) and _swap_tails(search, cut, other, facing):
            return _is_sound(search)
    return False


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
    return int(state.stops + slot)


@kernel_part
def _reverse_between(search: Search, cut: int, other: int) -> bool:
    state, nodes = search.state, search.nodes
    if nodes[cut].rank > nodes[other].rank:
        cut, other = other, cut
    first, last = nodes[cut], nodes[other]
    count = last.rank - first.rank
    if count < 2 or (count == search.trips[first.trip].stops and not state.directed):
        return False
    added = leg(search, cut, other) + leg(search, first.next, last.next) - first.leg - last.leg
    if state.length_cost * added >= state.threshold:
        return False
    _trade(search, cut, count, cut, 0, True)
    return True


@kernel_part
def _swap_tails(search: Search, cut: int, other: int, facing: bool) -> bool:
    """Join each head to the other's tail; or, if ``facing``, head to head and tail to tail."""
    state, a, b = search.state, search.nodes[cut], search.nodes[other]
    a_trip, b_trip = search.trips[a.trip], search.trips[b.trip]
    a_tail, b_tail = _tail(a_trip, a), _tail(b_trip, b)
    b_head = (b.delivered, b.reached, b_trip.stops - b_tail[2])
    gained, kept = (b_head, b_tail) if facing else (b_tail, b_head)
    cost = overload_cost(search, a_trip, a.delivered + gained[0] - state.leeway)
    cost += overload_cost(search, b_trip, kept[0] + a_tail[0] - state.leeway)
    cost -= overload_cost(search, a_trip, a_trip.load) + overload_cost(search, b_trip, b_trip.load)
    a_link = leg(search, cut, other if facing else b.next)
    b_link = leg(search, a.next, b.next) if facing else leg(search, other, a.next)
    cost += state.length_cost * (a_link + b_link - a.leg - b.leg)
    if state.hauling:
        cost += b_tail[0] * (a.reached + a_link - b.reached - b.leg)
        cost += a_tail[0] * (b.reached + b_link - a.reached - a.leg)
    if state.measured:
        a_added = a.reached + a_link + gained[1] - a_trip.length
        b_added = kept[1] + b_link + a_tail[1] - b_trip.length
        cost += lengthening_cost(search, a_trip, a_added, gained[2] - a_tail[2])
        cost += lengthening_cost(search, b_trip, b_added, a_tail[2] - gained[2])
    moved, unmoved = a_tail[2] + gained[2], a.rank + kept[2]
    if cost >= state.threshold or not (moved and unmoved):
        return False
    # The two new trips are the same whichever stretches change places, so move the shorter pair.
    a_depot, b_depot = state.stops + a.trip, state.stops + b.trip
    if moved <= unmoved:
        _trade(search, cut, a_tail[2], b_depot if facing else other, gained[2], facing)
    else:
        _trade(search, a_depot, a.rank, other if facing else b_depot, kept[2], facing)
    return True


@kernel_part
def _cross(search: Search, cut: int, other: int) -> bool:
    """Swap the stretches after two cuts, ending them where the loads allow and it pays best."""
    state, nodes = search.state, search.nodes
    a, b = nodes[cut], nodes[other]
    a_trip, b_trip = search.trips[a.trip], search.trips[b.trip]
    if a.next >= state.stops or b.next >= state.stops:
        return False
    # How much later each stretch would be reached on the other trip
    b_delay = a.reached + leg(search, cut, b.next) - b.reached - b.leg
    a_delay = b.reached + leg(search, other, a.next) - a.reached - a.leg
    if a_delay + b_delay > _DEAREST_CROSSING * state.spacing:
        return False
    relieved = overload_cost(search, a_trip, a_trip.load) + overload_cost(
        search, b_trip, b_trip.load
    )
    least, counts = state.threshold, (0, 0)
    a_end, b_end = a.next, b.next
    while a_end < state.stops and b_end < state.stops:
        a_last, b_last = nodes[a_end], nodes[b_end]
        a_load, b_load = a_last.delivered - a.delivered, b_last.delivered - b.delivered
        cost = overload_cost(search, a_trip, a_trip.load + b_load - a_load) - relieved
        cost += overload_cost(search, b_trip, b_trip.load + a_load - b_load)
        if cost <= max(least, 0.0):
            a_added = b_last.reached + b_delay + leg(search, b_end, a_last.next)
            b_added = a_last.reached + a_delay + leg(search, a_end, b_last.next)
            a_added -= a_last.reached + a_last.leg
            b_added -= b_last.reached + b_last.leg
            cost += state.length_cost * (a_added + b_added)
            sizes = (a_last.rank - a.rank, b_last.rank - b.rank)
            if state.hauling:
                cost += a_load * a_delay + a_added * (a_trip.load - a_last.delivered)
                cost += b_load * b_delay + b_added * (b_trip.load - b_last.delivered)
            if state.measured:
                cost += lengthening_cost(search, a_trip, a_added, sizes[1] - sizes[0])
                cost += lengthening_cost(search, b_trip, b_added, sizes[0] - sizes[1])
            if cost < least:
                least, counts = cost, sizes
        a_load += nodes[a_last.next].demand
        b_load += nodes[b_last.next].demand
        if a_load < b_load or (a_load == b_load and a_last.reached + a_delay < b_last.reached):
            a_end = a_last.next
        else:
            b_end = b_last.next
    if counts[0]:
        _trade(search, cut, counts[0], other, counts[1], False)
    return counts[0] > 0


@kernel_inline
def _tail(trip: Record, cut: Record) -> tuple[float, float, int]:
    """The load, length and size of what follows a cut."""
    return trip.load - cut.delivered, trip.length - cut.reached - cut.leg, trip.stops - cut.rank


@kernel_part
def _trade(search: Search, cut: int, count: int, other: int, other_count: int, turn: bool) -> None:
    """Swap the ``count`` stops after ``cut`` for those after ``other``; ``turn`` reverses both."""
    for step in range(count + other_count):
        lift(search, search.nodes[cut if step < count else other].next)
    for step in range(count + other_count):
        entry = step if turn else count + other_count - 1 - step
        place(search, search.lifted[entry], other if entry < count else cut)


@kernel_part
def _is_sound(search: Search) -> bool:
    """Whether the move keeps the bans, the bundles and the number of trips per vehicle."""
    state, nodes = search.state, search.nodes
    for stop in search.lifted[: state.lifted]:
        slot = nodes[stop].trip
        vehicle = search.trips[slot].vehicle
        if nodes[nodes[stop].mate].trip != slot or not may_ride(search, stop, vehicle):
            return False
        if search.vehicles[vehicle].trips > state.max_trips:
            return False
    return True


@kernel_part
def change_vehicles(search: Search) -> bool:
    """Hand a trip to another vehicle, or swap the vehicles of two. Returns whether it is sound."""
    state = search.state
    slot = search.nodes[below(state, state.stops)].trip
    giver, receiver = search.trips[slot].vehicle, below(state, len(search.vehicles))
    if search.vehicles[receiver].trips >= state.max_trips or uniform(state) < 0.5:
        other = search.nodes[below(state, state.stops)].trip
        receiver = search.trips[other].vehicle
        if receiver == giver or not _may_drive(search, giver, other):
            return False
        hand_over(search, other, giver)
    if receiver == giver or not _may_drive(search, receiver, slot):
        return False
    hand_over(search, slot, receiver)
    return True


@kernel_part
def _may_drive(search: Search, vehicle: int, slot: int) -> bool:
    stop = search.nodes[search.state.stops + slot].next
    while stop < search.state.stops and may_ride(search, stop, vehicle):
        stop = search.nodes[stop].next
    return bool(stop >= search.state.stops)
