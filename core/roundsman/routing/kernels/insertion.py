"""The cheapest place for one lifted stop.

An offer is a pair: a cost, and the node after which the stop would go. Each function here takes
the best offer so far and returns it, or a better one. ``entry`` is the trip's `entry_cost`.
"""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels import arrays, costs, waiting
from roundsman.routing.kernels.arrays import BREACH, LIFTED, NOWHERE, Search, apart, leg, metered
from roundsman.routing.kernels.editing import hand_over, settle, summarise
from roundsman.routing.kernels.primitives import MATRIX, Record, below, uniform
from roundsman.routing.kernels.segments import finish, merge, with_stop
from roundsman.routing.kernels.timetable import leaving, minutes_apart, own_times, returning, stored

Offer = tuple[float, int]

_VERY_NEAR = 6  # for load-distance, farther neighbours are tried only once for each trip
_BLINK = 0.02  # the chance of skipping a place, as in string removals
_VEHICLE_BLINK = 0.1  # and of passing over a vehicle, since its estimate knows no rule or break
_WIDE_TRIPS = 6
_VEHICLES_ASKED = 32


@kernel_part
def cheapest_place(search: Search, stop: int, limit: float) -> Offer:
    """The best offer below ``limit``; its node is NOWHERE if there is none."""
    state = search.state
    state.insertions += 1
    best = (limit, NOWHERE)
    if state.bundled:
        slot = trip_of_mates(search, stop)
        if slot != LIFTED:
            return along_trip(search, stop, slot, best)
    if search.has_day and state.timed:
        best = _beside_neighbours_timed(search, stop, best)
    elif state.minimise_load_distance:
        best = _beside_neighbours_laden(search, stop, best)
    else:
        best = _beside_neighbours(search, stop, best)
    best = _in_changed_trips(search, stop, best)
    if state.wide:
        best = _in_far_trips(search, stop, best, _WIDE_TRIPS)
    if state.driven < len(search.trips) and _new_trip_may_pay(search, stop, best[0]):
        best = _in_new_trip(search, stop, best)
    if best[1] == NOWHERE and limit == np.inf:
        best = _in_far_trips(search, stop, best, len(search.trips))
    return best


@kernel_inline
def _beside_neighbours(search: Search, stop: int, best: Offer) -> Offer:
    """Next to a neighbour, until they lie too far off to be likely to do better."""
    state, nodes, trips = search.state, search.nodes, search.trips
    neighbours, asked = search.neighbours[stop], 0
    for rank in range(min(state.near, len(neighbours))):
        near = neighbours[rank]
        node = nodes[near]
        if node.trip == LIFTED:
            continue
        trip = trips[node.trip]
        entry = costs.entry_cost(search, stop, trip)
        if entry >= best[0]:
            continue
        there = leg(search, stop, near)
        back = leg(search, near, stop) if state.one_way else there
        asked += 1
        if asked > state.always_asked and state.length_cost * min(there, back) > best[0] - entry:
            break
        entering = leg(search, node.previous, stop)
        ahead = back + leg(search, stop, node.next) - node.leg
        behind = entering + there - nodes[node.previous].leg
        detour = min(ahead, behind)
        if entry + costs.detour_bound(search, trip, detour) < best[0]:
            anchor, arriving = (near, back) if ahead < behind else (node.previous, entering)
            best = _offer(search, stop, anchor, arriving, detour, entry, best)
    return best


@kernel_part
def _beside_neighbours_laden(search: Search, stop: int, best: Offer) -> Offer:
    """The same where the load aboard makes a difference."""
    state, nodes = search.state, search.nodes
    for rank, near in enumerate(search.neighbours[stop, : state.near]):
        node = nodes[near]
        if node.trip == LIFTED:
            continue
        trip = search.trips[node.trip]
        again, trip.asked = trip.asked == state.insertions, state.insertions
        if again and rank >= _VERY_NEAR:
            continue
        entry = costs.entry_cost(search, stop, trip)
        if entry >= best[0]:
            continue
        if not again:
            best = _at_same_range(search, stop, near, entry, best)
        best = _after_laden(search, stop, near, entry, best)
        best = _after_laden(search, stop, node.previous, entry, best)
    return best


@kernel_part
def _after_laden(search: Search, stop: int, anchor: int, entry: float, best: Offer) -> Offer:
    """After ``anchor``, unless it was tried, or the distances from the depot rule it out."""
    state, node, before = search.state, search.nodes[stop], search.nodes[anchor]
    if before.asked == np.uint32(state.insertions):
        return best
    before.asked = np.uint32(state.insertions)
    if search.has_day or state.metric == MATRIX:
        return _after(search, stop, anchor, entry, best)
    trip = search.trips[before.trip]
    if not trip.summarised:
        summarise(search, before.trip)
    arriving = abs(node.outward - before.outward)
    onward = abs(search.nodes[before.next].outward - node.outward) - before.leg
    if entry + _least_cost(search, stop, anchor, arriving, max(arriving + onward, 0.0)) >= best[0]:
        return best
    arriving = leg(search, anchor, stop)
    detour = arriving + max(onward, abs(arriving - before.leg) - before.leg)
    if entry + _least_cost(search, stop, anchor, arriving, detour) >= best[0]:
        return best
    detour = arriving + leg(search, stop, before.next) - before.leg
    if entry + _least_cost(search, stop, anchor, arriving, detour) >= best[0]:
        return best
    return _offer(search, stop, anchor, arriving, detour, entry, best)


@kernel_inline
def _least_cost(search: Search, stop: int, anchor: int, arriving: float, detour: float) -> float:
    """What the objective alone adds for the stop after ``anchor``."""
    before = search.nodes[anchor]
    trip = search.trips[before.trip]
    visits = with_stop(trip, before, search.nodes[stop], arriving, detour)
    return costs.objective(search, trip, visits.length - trip.length, visits.haul - trip.haul)


@kernel_part
def _beside_neighbours_timed(search: Search, stop: int, best: Offer) -> Offer:
    """The same against a clock. On a trip that passes at the wrong time, try the right time too."""
    state, nodes = search.state, search.nodes
    for near in search.neighbours[stop, : state.near]:
        node = nodes[near]
        if node.trip == LIFTED:
            continue
        trip = search.trips[node.trip]
        entry = costs.entry_cost(search, stop, trip)
        if entry >= best[0]:
            continue
        if not search.vehicles[trip.vehicle].settled:
            settle(search, trip.vehicle)
        best = _if_in_time(search, stop, near, entry, best)
        best = _if_in_time(search, stop, node.previous, entry, best)
        if trip.asked != state.insertions:
            trip.asked = state.insertions
            best = _if_in_time(search, stop, _at_same_time(search, stop, near), entry, best)
    return best


@kernel_inline
def _at_same_time(search: Search, stop: int, anchor: int) -> int:
    """The node nearest to ``anchor`` on its trip, after which the stop's window may be open."""
    nodes, visits, stops = search.nodes, search.visits, search.state.stops
    visit = visits[stop]
    while anchor < stops and finish(stored(visits[anchor].head)) > visit.closes:
        anchor = nodes[anchor].previous
    done = visit.opens + visit.service
    while nodes[anchor].next < stops and visits[nodes[anchor].next].tail.latest < done:
        anchor = nodes[anchor].next
    return anchor


@kernel_inline
def _if_in_time(search: Search, stop: int, anchor: int, entry: float, best: Offer) -> Offer:
    """After ``anchor``, unless it was tried, or is too late even without any driving."""
    visit, before = search.visits[stop], search.visits[anchor]
    if before.asked == search.state.insertions:
        return best
    before.asked = search.state.insertions
    late = finish(stored(before.head)) - visit.closes
    delay = visit.opens + visit.service - search.visits[search.nodes[anchor].next].tail.latest
    if entry + costs.time_warp_cost(search, max(late, delay)) >= best[0]:
        return best
    return _after(search, stop, anchor, entry, best)


@kernel_inline
def _at_same_range(search: Search, stop: int, near: int, entry: float, best: Offer) -> Offer:
    """Where the trip of ``near``, heading out, gets as far from the depot as the stop is."""
    nodes, stops, outward = search.nodes, search.state.stops, search.nodes[stop].outward
    anchor = near
    while anchor < stops and nodes[anchor].outward > outward:
        anchor = nodes[anchor].previous
    while nodes[anchor].next < stops and nodes[nodes[anchor].next].outward < outward:
        anchor = nodes[anchor].next
    if anchor == near or anchor == nodes[near].previous:
        return best
    return _after_laden(search, stop, anchor, entry, best)


@kernel_part
def _in_changed_trips(search: Search, stop: int, best: Offer) -> Offer:
    """Beside the depot on the trips of this move, and in the gap that the stop left."""
    state, nodes = search.state, search.nodes
    for slot in search.noted_trips[: state.noted_trips]:
        trip, depot = search.trips[slot], state.stops + slot
        entry = costs.entry_cost(search, stop, trip)
        if entry < best[0] and (trip.stops or costs.trips_left(search, trip.vehicle) > 0):
            best = _by_depot(search, stop, depot, nodes[depot].next, entry, best)
            last = nodes[depot].previous
            best = _by_depot(search, stop, last, last, entry, best)
    if nodes[stop].noted and nodes[stop].old_trip != LIFTED:
        gap = nodes[stop].old_previous
        while nodes[gap].trip == LIFTED:
            gap = nodes[gap].old_previous
        if gap < state.stops:
            entry = costs.entry_cost(search, stop, search.trips[nodes[gap].trip])
            best = _after(search, stop, gap, entry, best) if entry < best[0] else best
    return best


@kernel_inline
def _by_depot(search: Search, stop: int, anchor: int, end: int, entry: float, best: Offer) -> Offer:
    """On the leg after ``anchor``, which joins the depot and ``end``."""
    if not search.state.directed:
        detour = search.nodes[stop].outward + leg(search, stop, end) - search.nodes[anchor].leg
        trip = search.trips[search.nodes[anchor].trip]
        if entry + costs.detour_bound(search, trip, detour) >= best[0]:
            return best
    return _after(search, stop, anchor, entry, best)


@kernel_part
def _in_far_trips(search: Search, stop: int, best: Offer, count: int) -> Offer:
    """All along ``count`` trips that might do better, wherever they are."""
    slots = len(search.trips)
    offset = below(search.state, slots)
    for step in range(min(slots, 40 * count)):
        slot = (offset + step) % slots
        trip = search.trips[slot]
        if count and trip.stops and costs.entry_cost(search, stop, trip) < best[0]:
            best = along_trip(search, stop, slot, best)
            count -= costs.may_ride(search, stop, trip.vehicle)
    return best


@kernel_part
def along_trip(search: Search, stop: int, slot: int, best: Offer) -> Offer:
    trip = search.trips[slot]
    if costs.may_ride(search, stop, trip.vehicle):
        entry, anchor = costs.entry_cost(search, stop, trip), search.state.stops + slot
        for _ in range(trip.stops + 1):
            best = _after(search, stop, anchor, entry, best)
            anchor = search.nodes[anchor].next
    return best


@kernel_inline
def _new_trip_may_pay(search: Search, stop: int, limit: float) -> bool:
    state = search.state
    if search.has_day:
        return bool(search.visits[stop].alone < limit)
    there_and_back = 2 * state.length_cost * search.nodes[stop].outward
    return bool(there_and_back < limit or state.metric == MATRIX)


@kernel_part
def _in_new_trip(search: Search, stop: int, best: Offer) -> Offer:
    slot = free_slot(search)
    if search.state.coupled:
        vehicle, behind = _vehicle_for(search, stop, best[0] if search.has_day else np.inf)
        if vehicle == NOWHERE:
            return best
        hand_over(search, slot, vehicle, behind)
        if best[1] == search.state.stops + slot:  # that offer was for its old vehicle
            best = (np.inf, NOWHERE)
    return along_trip(search, stop, slot, best)


@kernel_inline
def trip_of_mates(search: Search, stop: int) -> int:
    mate = search.nodes[stop].mate
    while mate != stop and search.nodes[mate].trip == LIFTED:
        mate = search.nodes[mate].mate
    return int(search.nodes[mate].trip)


@kernel_part
def _after(search: Search, stop: int, anchor: int, entry: float, best: Offer) -> Offer:
    state, node, before = search.state, search.nodes[stop], search.nodes[anchor]
    trip = search.trips[before.trip]
    if search.has_day:
        if not search.vehicles[trip.vehicle].settled:
            settle(search, trip.vehicle)
        arriving = leg(search, anchor, stop)
    else:
        arriving = leg(search, anchor, stop) if anchor < state.stops else node.outward
    if state.minimise_load_distance:
        if not trip.summarised:
            summarise(search, before.trip)
        least = entry + _least_cost(search, stop, anchor, arriving, 0.0)
        if least >= best[0] and state.metric != MATRIX:  # on a map no detour is negative
            return best
    detour = arriving + leg(search, stop, before.next) - before.leg
    if entry + _least_cost(search, stop, anchor, arriving, detour) >= best[0]:
        return best
    return _offer(search, stop, anchor, arriving, detour, entry, best)


@kernel_part
def _offer(
    search: Search, stop: int, anchor: int, inward: float, detour: float, entry: float, best: Offer
) -> Offer:
    """The full cost of a place that a leg of length ``inward`` leads to. The rules come last."""
    state, before = search.state, search.nodes[anchor]
    trip = search.trips[before.trip]
    visits = with_stop(trip, before, search.nodes[stop], inward, detour)
    cost = entry + costs.driving_change(search, trip, visits)
    if cost >= best[0] or (state.coupled and not costs.may_ride(search, stop, trip.vehicle)):
        return best
    if search.has_day:
        if len(search.meter):
            cost += _meter_change(search, stop, anchor)
        if state.collects:
            if not trip.summarised:
                summarise(search, before.trip)
            cost += costs.pickup_change(search, stop, anchor, inward, detour)
        if state.timed:
            onward = detour + before.leg - inward
            cost += costs.timing_change(search, stop, anchor, inward, onward, best[0] - cost)
    if state.has_rules:
        if trip.quoted != state.insertions:
            trip.quote, trip.quoted = costs.breach_with(search, before.trip, stop), state.insertions
        cost += search.penalties[BREACH].value * trip.quote
    if cost >= best[0] or (best[0] < np.inf and _blinks(state, _BLINK)):
        return best
    return cost, anchor


@kernel_inline
def _blinks(state: Record, chance: float) -> bool:
    """Never while a plan is loaded, where it might pass over the only legal place."""
    return bool(uniform(state) < chance and state.iteration)


@kernel_part
def _meter_change(search: Search, stop: int, anchor: int) -> float:
    before = search.nodes[anchor]
    trip = search.trips[before.trip]
    if not search.vehicles[trip.vehicle].settled:
        settle(search, trip.vehicle)
    here, there = arrays.origin(search, anchor), arrays.destination(search, before.next)
    detour = metered(search, here, stop) + metered(search, stop, there)
    detour -= metered(search, here, there) if trip.stops else 0.0
    vehicle = search.vehicles[trip.vehicle]
    return costs.meter_change(search, vehicle, trip.distance, trip.stops, detour)


@kernel_part
def free_slot(search: Search) -> int:
    """A trip without stops. There must be one."""
    state = search.state
    while search.trips[state.spare].stops:
        state.spare = (state.spare + 1) % len(search.trips)
    return int(state.spare)


@kernel_part
def _vehicle_for(search: Search, stop: int, limit: float) -> tuple[int, int]:
    """The vehicle, if any comes below ``limit``, and the slot that the new trip should follow."""
    count = len(search.vehicles)
    offset, step, asked = below(search.state, count), 0, 0
    chosen, idle_until = (NOWHERE, NOWHERE), NOWHERE
    while step < count:
        index = (offset + step) % count
        vehicle = search.vehicles[index]
        step += 1
        if vehicle.trips:
            if costs.trips_left(search, index) <= 0 or asked == _VEHICLES_ASKED:
                continue
            asked += 1
        elif vehicle.last_twin == idle_until:
            continue
        else:  # one idle vehicle speaks for its twins
            idle_until = vehicle.last_twin
            step += vehicle.last_twin - index if vehicle.max_trips <= 1 else 0
        if costs.trips_left(search, index) > 0 and costs.may_ride(search, stop, index):
            cost, behind = _cheapest_turn(search, stop, index)
            if cost < limit and (limit == np.inf or not _blinks(search.state, _VEHICLE_BLINK)):
                chosen, limit = (index, behind), cost
    return chosen


@kernel_part
def _cheapest_turn(search: Search, stop: int, index: int) -> tuple[float, int]:
    """The cost of the new trip on this vehicle, and which of its trips it should follow."""
    vehicle, stops = search.vehicles[index], search.state.stops
    if not search.has_day:
        return costs.lone_trip_cost(search, stop, vehicle, 2 * search.nodes[stop].outward), NOWHERE
    if vehicle.trips and not vehicle.settled:
        settle(search, index)
    best, behind, last = (np.inf, NOWHERE), NOWHERE, NOWHERE
    slot = int(vehicle.first) if vehicle.trips else NOWHERE
    while True:
        if slot == NOWHERE or search.trips[slot].stops:
            first = NOWHERE if slot == NOWHERE else int(search.nodes[stops + slot].next)
            cost = _cost_between(search, stop, vehicle, last, first)
            best = (cost, behind) if cost < best[0] else best
            if slot == NOWHERE:
                return best
            behind, last = slot, int(search.nodes[stops + slot].previous)
        slot = int(search.trips[slot].following)


@kernel_inline
def _cost_between(search: Search, stop: int, vehicle: Record, last: int, first: int) -> float:
    """For a trip between the one that ends with ``last`` and the one that begins with ``first``."""
    end = vehicle.end if first == NOWHERE else vehicle.start
    outward, back = apart(search, vehicle.start, stop), apart(search, stop, end)
    length = outward + back
    if last != NOWHERE and first == NOWHERE:  # the trip that was the last must now come back
        length += apart(search, last, vehicle.start) - search.nodes[last].leg
    cost = costs.lone_trip_cost(search, stop, vehicle, length)
    if len(search.meter):
        distance = metered(search, vehicle.start, stop) + metered(search, stop, end)
        cost += costs.meter_change(search, vehicle, 0.0, 0, distance)
    if not search.state.timed:
        return cost
    driving = minutes_apart(search, vehicle.start, stop, outward)
    front = merge(leaving(search, vehicle, last), driving, own_times(search.visits[stop]))
    onward, service = minutes_apart(search, stop, end, back), search.visits[stop].service
    day = merge(front, onward, returning(search, vehicle, first))
    if search.state.minimise_waiting:
        delay = 0.0 if first == NOWHERE else driving + service + onward + vehicle.reload_minutes
        cost += waiting.estimate(search, vehicle, finish(front) - service, delay, max(first, 0))
    return cost + costs.clock_change(search, vehicle, day.duration, day.time_warp)
