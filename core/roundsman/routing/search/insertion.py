"""The cheapest place for one lifted stop.

An offer is a pair: a cost, and the node after which the stop would go. Each function here takes
the best offer so far and returns it, or a better one. A ``fee`` is the trip's `entry_cost`.
"""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.legs import MATRIX, leg
from roundsman.routing.kernels.rng import below, uniform
from roundsman.routing.kernels.segments import with_stop
from roundsman.routing.search.arrays import BREACH, LIFTED, NOWHERE, Search
from roundsman.routing.search.breaches import breach_with
from roundsman.routing.search.costs import (
    detour_bound,
    driving_change,
    entry_cost,
    load_change,
    objective_change,
    opening_cost,
)
from roundsman.routing.search.editing import hand_over, summarise
from roundsman.routing.search.legality import may_ride, trips_left

Offer = tuple[float, int]

_NEAR = 20  # neighbours beside which a stop may go
_VERY_NEAR = 6  # with directed legs, farther neighbours are tried only once for each trip
_ALWAYS_ASKED = 2
_BLINK = 0.02  # the chance of skipping a place, as in string removals
_WIDE_TRIPS = 6
_VEHICLES_ASKED = 32


@kernel_part
def cheapest_place(search: Search, stop: int, limit: float) -> Offer:
    """The best offer below ``limit``; its node is NOWHERE if there is none."""
    state, nodes = search.state, search.nodes
    state.insertions += 1
    best = (limit, NOWHERE)
    if state.bundled:
        slot = _trip_of_mates(search, stop)
        if slot != LIFTED:
            return along_trip(search, stop, slot, best)
    if state.directed:
        best = _beside_neighbours_directed(search, stop, best)
    else:
        best = _beside_neighbours(search, stop, best)
    best = _in_changed_trips(search, stop, best)
    if state.wide:
        best = _in_far_trips(search, stop, best, _WIDE_TRIPS)
    alone = detour_bound(search, 2 * nodes[stop].outward)
    if state.driven < len(search.trips) and (alone < best[0] or state.metric == MATRIX):
        best = _in_new_trip(search, stop, best)
    if best[1] == NOWHERE and limit == np.inf:
        best = _in_far_trips(search, stop, best, len(search.trips))
    return best


@kernel_inline
def _beside_neighbours(search: Search, stop: int, best: Offer) -> Offer:
    """Next to a neighbour, until they lie too far off to be likely to do better."""
    state, nodes, trips = search.state, search.nodes, search.trips
    plain = not (state.tidy or state.has_rules)
    demand, neighbours = nodes[stop].demand, search.neighbours[stop]
    asked = 0
    for rank in range(min(_NEAR, len(neighbours))):
        near = neighbours[rank]
        node = nodes[near]
        if node.trip == LIFTED:
            continue
        trip = trips[node.trip]
        load = trip.load + demand
        fee = load_change(search, trip, load) if plain else entry_cost(search, stop, trip)
        if fee >= best[0]:
            continue
        apart = leg(search, stop, near)
        asked += 1
        if asked > _ALWAYS_ASKED and detour_bound(search, apart) > best[0] - fee:
            break
        ahead = leg(search, stop, node.next) - node.leg
        behind = leg(search, stop, node.previous) - nodes[node.previous].leg
        detour = apart + min(ahead, behind)
        if fee + detour_bound(search, detour) < best[0]:
            anchor = near if ahead < behind else node.previous
            arriving = apart if ahead < behind else behind + nodes[anchor].leg
            best = _offer(search, stop, anchor, arriving, detour, fee, best)
    return best


@kernel_part
def _beside_neighbours_directed(search: Search, stop: int, best: Offer) -> Offer:
    """The same where a leg's direction, or the load aboard, makes a difference."""
    state, nodes = search.state, search.nodes
    for rank, near in enumerate(search.neighbours[stop, :_NEAR]):
        node = nodes[near]
        if node.trip == LIFTED:
            continue
        trip = search.trips[node.trip]
        again, trip.asked = trip.asked == state.insertions, state.insertions
        if again and rank >= _VERY_NEAR:
            continue
        fee = entry_cost(search, stop, trip)
        if fee >= best[0]:
            continue
        if state.minimise_load_distance and not again:
            best = _at_same_range(search, stop, near, fee, best)
        best = _after(search, stop, near, fee, best)
        best = _after(search, stop, node.previous, fee, best)
    return best


@kernel_inline
def _at_same_range(search: Search, stop: int, near: int, fee: float, best: Offer) -> Offer:
    """Where the trip of ``near``, heading out, gets as far from the depot as the stop is."""
    nodes, stops, outward = search.nodes, search.state.stops, search.nodes[stop].outward
    anchor = near
    while anchor < stops and nodes[anchor].outward > outward:
        anchor = nodes[anchor].previous
    while nodes[anchor].next < stops and nodes[nodes[anchor].next].outward < outward:
        anchor = nodes[anchor].next
    if anchor == near or anchor == nodes[near].previous:
        return best
    return _after(search, stop, anchor, fee, best)


@kernel_part
def _in_changed_trips(search: Search, stop: int, best: Offer) -> Offer:
    """Beside the depot on the trips of this move, and in the gap that the stop left."""
    state, nodes = search.state, search.nodes
    for slot in search.noted_trips[: state.noted_trips]:
        trip, depot = search.trips[slot], state.stops + slot
        fee = entry_cost(search, stop, trip)
        if fee < best[0] and (trip.stops or trips_left(search, trip.vehicle) > 0):
            best = _by_depot(search, stop, depot, nodes[depot].next, fee, best)
            last = nodes[depot].previous
            best = _by_depot(search, stop, last, last, fee, best)
    if nodes[stop].noted:
        gap = nodes[stop].old_previous
        while nodes[gap].trip == LIFTED:
            gap = nodes[gap].old_previous
        if gap < state.stops:
            fee = entry_cost(search, stop, search.trips[nodes[gap].trip])
            best = _after(search, stop, gap, fee, best) if fee < best[0] else best
    return best


@kernel_inline
def _by_depot(search: Search, stop: int, anchor: int, end: int, fee: float, best: Offer) -> Offer:
    """On the leg after ``anchor``, which joins the depot and ``end``."""
    if not search.state.directed:
        detour = search.nodes[stop].outward + leg(search, stop, end) - search.nodes[anchor].leg
        if fee + detour_bound(search, detour) >= best[0]:
            return best
    return _after(search, stop, anchor, fee, best)


@kernel_part
def _in_far_trips(search: Search, stop: int, best: Offer, count: int) -> Offer:
    """All along ``count`` trips that might do better, wherever they are."""
    slots = len(search.trips)
    offset = below(search.state, slots)
    for step in range(min(slots, 40 * count)):
        slot = (offset + step) % slots
        trip = search.trips[slot]
        if count and trip.stops and entry_cost(search, stop, trip) < best[0]:
            best = along_trip(search, stop, slot, best)
            count -= may_ride(search, stop, trip.vehicle)
    return best


@kernel_part
def along_trip(search: Search, stop: int, slot: int, best: Offer) -> Offer:
    trip = search.trips[slot]
    if may_ride(search, stop, trip.vehicle):
        fee, anchor = entry_cost(search, stop, trip), search.state.stops + slot
        for _ in range(trip.stops + 1):
            best = _after(search, stop, anchor, fee, best)
            anchor = search.nodes[anchor].next
    return best


@kernel_part
def _in_new_trip(search: Search, stop: int, best: Offer) -> Offer:
    slot = free_slot(search)
    if search.state.coupled:
        vehicle = _vehicle_for(search, stop)
        if vehicle == NOWHERE:
            return best
        hand_over(search, slot, vehicle)
    return along_trip(search, stop, slot, best)


@kernel_part
def free_slot(search: Search) -> int:
    """A trip without stops. There must be one."""
    state = search.state
    while search.trips[state.spare].stops:
        state.spare = (state.spare + 1) % len(search.trips)
    return int(state.spare)


@kernel_part
def _vehicle_for(search: Search, stop: int) -> int:
    """The vehicle on which a new trip to this stop alone would cost the least."""
    count = len(search.vehicles)
    offset, asked = below(search.state, count), 0
    chosen, least = NOWHERE, np.inf
    for step in range(count):
        index = (offset + step) % count
        if not (trips_left(search, index) > 0 and may_ride(search, stop, index)):
            continue
        cost = opening_cost(search, search.nodes[stop], search.vehicles[index])
        if cost < least:
            chosen, least = index, cost
        asked += 1
        if asked == _VEHICLES_ASKED:
            break
    return chosen


@kernel_inline
def _trip_of_mates(search: Search, stop: int) -> int:
    mate = search.nodes[stop].mate
    while mate != stop and search.nodes[mate].trip == LIFTED:
        mate = search.nodes[mate].mate
    return int(search.nodes[mate].trip)


@kernel_part
def _after(search: Search, stop: int, anchor: int, fee: float, best: Offer) -> Offer:
    state, node, before = search.state, search.nodes[stop], search.nodes[anchor]
    trip = search.trips[before.trip]
    arriving = leg(search, anchor, stop) if anchor < state.stops else node.outward
    if state.minimise_load_distance:
        if not trip.summarised:
            summarise(search, before.trip)
        least = fee + objective_change(search, trip, with_stop(trip, before, node, arriving, 0.0))
        if least >= best[0] and state.metric != MATRIX:  # on a map no detour is negative
            return best
    detour = arriving + leg(search, stop, before.next) - before.leg
    visits = with_stop(trip, before, node, arriving, detour)
    if fee + objective_change(search, trip, visits) >= best[0]:
        return best
    return _offer(search, stop, anchor, arriving, detour, fee, best)


@kernel_part
def _offer(
    search: Search, stop: int, anchor: int, arriving: float, detour: float, fee: float, best: Offer
) -> Offer:
    """Price a place in full. The rules come last, and only if it may still be the best."""
    state, before = search.state, search.nodes[anchor]
    trip = search.trips[before.trip]
    visits = with_stop(trip, before, search.nodes[stop], arriving, detour)
    cost = fee + driving_change(search, trip, visits)
    if cost >= best[0] or (state.coupled and not may_ride(search, stop, trip.vehicle)):
        return best
    if state.has_rules:
        if trip.quoted != state.insertions:
            trip.quote, trip.quoted = breach_with(search, before.trip, stop), state.insertions
        cost += search.prices[BREACH].value * trip.quote
    if cost >= best[0] or (best[0] < np.inf and uniform(state) < _BLINK):
        return best
    return cost, anchor
