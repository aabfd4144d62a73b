"""The cheapest place for one lifted stop.

An offer is a pair: a cost, and the node after which the stop would go. Each function here takes
the best offer so far and returns it, or a better one.
"""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.breaches import breach_with, may_ride
from roundsman.routing.chance import below, uniform
from roundsman.routing.costs import (
    day_cost,
    driving_fee,
    lengthening_cost,
    overload_cost,
    relief,
    stray_cost,
    vehicle_untidiness,
)
from roundsman.routing.editing import hand_over, survey
from roundsman.routing.ground import MATRIX, leg
from roundsman.routing.records import Record
from roundsman.routing.search import BREACH, LIFTED, NOWHERE, Search

Offer = tuple[float, int]

_NEAR = 20  # neighbours beside which a stop may go
_VERY_NEAR = 6  # with directed legs, the others stand only for their trips
_ALWAYS_ASKED = 2
_BLINK = 0.02  # the chance of overlooking a place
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
    alone = 2 * state.length_cost * nodes[stop].outward
    if state.driven < len(search.trips) and (alone < best[0] or state.metric == MATRIX):
        best = _in_new_trip(search, stop, best)
    if best[1] == NOWHERE and limit == np.inf:
        best = _in_far_trips(search, stop, best, len(search.trips))
    return best


@kernel_inline
def _beside_neighbours(search: Search, stop: int, best: Offer) -> Offer:
    """Next to a neighbour, until they lie too far off to be likely to do better."""
    state, nodes, trips = search.state, search.nodes, search.trips
    plain, length_cost = not (state.tidy or state.ruled), state.length_cost
    demand, neighbours = nodes[stop].demand, search.neighbours[stop]
    asked = 0
    for rank in range(min(_NEAR, len(neighbours))):
        near = neighbours[rank]
        node = nodes[near]
        if node.trip == LIFTED:
            continue
        trip = trips[node.trip]
        fee = _load_fee(search, trip, demand) if plain else _entry_fee(search, stop, trip)
        if fee >= best[0]:
            continue
        apart = leg(search, stop, near)
        asked += 1
        if asked > _ALWAYS_ASKED and length_cost * apart > best[0] - fee:
            break
        ahead = leg(search, stop, node.next) - node.leg
        behind = leg(search, stop, node.previous) - nodes[node.previous].leg
        detour = apart + min(ahead, behind)
        if fee + length_cost * detour < best[0]:
            anchor = near if ahead < behind else node.previous
            best = _weigh(search, stop, anchor, detour, fee + length_cost * detour, best)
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
        fee = _entry_fee(search, stop, trip)
        if fee >= best[0]:
            continue
        if state.hauling and not again:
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
        fee = _entry_fee(search, stop, trip)
        if fee < best[0] and (trip.stops or _has_trip_left(search, trip.vehicle)):
            best = _by_depot(search, stop, depot, nodes[depot].next, fee, best)
            last = nodes[depot].previous
            best = _by_depot(search, stop, last, last, fee, best)
    if nodes[stop].noted:
        gap = nodes[stop].old_previous
        while nodes[gap].trip == LIFTED:
            gap = nodes[gap].old_previous
        if gap < state.stops:
            fee = _entry_fee(search, stop, search.trips[nodes[gap].trip])
            best = _after(search, stop, gap, fee, best) if fee < best[0] else best
    return best


@kernel_inline
def _by_depot(search: Search, stop: int, anchor: int, end: int, fee: float, best: Offer) -> Offer:
    """On the leg after ``anchor``, which joins the depot and ``end``."""
    if not search.state.directed:
        detour = search.nodes[stop].outward + leg(search, stop, end) - search.nodes[anchor].leg
        if fee + search.state.length_cost * detour >= best[0]:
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
        if count and trip.stops and _entry_fee(search, stop, trip) < best[0]:
            best = along_trip(search, stop, slot, best)
            count -= may_ride(search, stop, trip.vehicle)
    return best


@kernel_part
def along_trip(search: Search, stop: int, slot: int, best: Offer) -> Offer:
    trip = search.trips[slot]
    if may_ride(search, stop, trip.vehicle):
        fee, anchor = _entry_fee(search, stop, trip), search.state.stops + slot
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
    state, node, fleet = search.state, search.nodes[stop], len(search.vehicles)
    offset, asked = below(state, fleet), 0
    chosen, least = NOWHERE, np.inf
    for step in range(fleet):
        index = (offset + step) % fleet
        vehicle = search.vehicles[index]
        if not (_has_trip_left(search, index) and may_ride(search, stop, index)):
            continue
        cost = day_cost(search, vehicle.length + 2 * node.outward, vehicle.stops + 1)
        cost -= day_cost(search, vehicle.length, vehicle.stops) + vehicle_untidiness(state, vehicle)
        cost += state.dear * (
            int(node.demand > vehicle.capacity) - int(node.lock == vehicle.number)
        )
        if cost < least:
            chosen, least = index, cost
        asked += 1
        if asked == _VEHICLES_ASKED:
            break
    return chosen


@kernel_inline
def _has_trip_left(search: Search, vehicle: int) -> bool:
    return bool(search.vehicles[vehicle].trips < search.state.max_trips)


@kernel_inline
def _trip_of_mates(search: Search, stop: int) -> int:
    mate = search.nodes[stop].mate
    while mate != stop and search.nodes[mate].trip == LIFTED:
        mate = search.nodes[mate].mate
    return int(search.nodes[mate].trip)


@kernel_inline
def _load_fee(search: Search, trip: Record, demand: float) -> float:
    return overload_cost(search, trip, trip.load + demand) - overload_cost(search, trip, trip.load)


@kernel_inline
def _entry_fee(search: Search, stop: int, trip: Record) -> float:
    """The least that joining a trip can cost, wherever in it. `_weigh` adds the rest."""
    state = search.state
    fee = _load_fee(search, trip, search.nodes[stop].demand)
    if state.tidy:
        fee += stray_cost(search, stop, trip) + (0.0 if trip.stops else driving_fee(state, trip))
    return fee - relief(search, trip) if state.tidy or state.ruled else fee


@kernel_part
def _after(search: Search, stop: int, anchor: int, fee: float, best: Offer) -> Offer:
    state, node, before = search.state, search.nodes[stop], search.nodes[anchor]
    arriving = leg(search, anchor, stop) if anchor < state.stops else node.outward
    cost, weight = fee, state.length_cost
    if state.hauling:
        trip = search.trips[before.trip]
        if not trip.surveyed:
            survey(search, before.trip)
        cost += node.demand * (before.reached + arriving - node.outward)
        weight += trip.load - before.delivered
        if cost >= best[0] and state.metric != MATRIX:  # on a map no detour is negative
            return best
    detour = arriving + leg(search, stop, before.next) - before.leg
    cost += weight * detour
    return _weigh(search, stop, anchor, detour, cost, best) if cost < best[0] else best


@kernel_part
def _weigh(
    search: Search, stop: int, anchor: int, detour: float, cost: float, best: Offer
) -> Offer:
    """Add the costs that are worth working out only for a place that might be the best."""
    state, slot = search.state, search.nodes[anchor].trip
    trip = search.trips[slot]
    if state.coupled and not may_ride(search, stop, trip.vehicle):
        return best
    if state.measured:
        cost += lengthening_cost(search, trip, detour, 1)
    if state.ruled and cost < best[0]:
        if trip.quoted != state.insertions:
            trip.quote, trip.quoted = breach_with(search, slot, stop), state.insertions
        cost += search.prices[BREACH].value * trip.quote
    if cost >= best[0] or (best[0] < np.inf and uniform(state) < _BLINK):
        return best
    return cost, anchor
