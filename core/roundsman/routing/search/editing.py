"""The steps that every move is made of. Each notes what it changes, so that it can be undone."""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.legs import leg
from roundsman.routing.search.arrays import LIFTED, Search
from roundsman.routing.search.breaches import breach, tally
from roundsman.routing.search.costs import stray_cost


@kernel_part
def lift(search: Search, stop: int) -> None:
    """Take a stop out of its trip, and add it to ``search.lifted``."""
    node = search.nodes[stop]
    before, after = search.nodes[node.previous], search.nodes[node.next]
    _note_nodes(search, node.previous, stop, node.next)
    shortcut = leg(search, node.previous, node.next)
    _account(search, stop, node.trip, shortcut - before.leg - node.leg, -1)
    before.next, before.leg, after.previous = node.next, shortcut, node.previous
    node.trip = LIFTED
    search.lifted[search.state.lifted] = stop
    search.state.lifted += 1


@kernel_part
def place(search: Search, stop: int, anchor: int) -> None:
    """Put a lifted stop right after the node ``anchor``."""
    node, before = search.nodes[stop], search.nodes[anchor]
    following = before.next
    _note_nodes(search, anchor, stop, following)
    arriving, leaving = leg(search, anchor, stop), leg(search, stop, following)
    _account(search, stop, before.trip, arriving + leaving - before.leg, 1)
    node.previous, node.next, node.leg, node.trip = anchor, following, leaving, before.trip
    before.next, before.leg, search.nodes[following].previous = stop, arriving, stop


@kernel_inline
def _account(search: Search, stop: int, slot: int, detour: float, sign: int) -> None:
    state, trip = search.state, search.trips[slot]
    if not trip.noted:
        note_trip(search, slot)
    opened = sign * (trip.stops == (sign < 0))
    trip.stops += sign
    trip.load += sign * search.nodes[stop].demand
    trip.length += detour
    trip.summarised = False
    state.driven += opened
    if state.coupled:
        vehicle = search.vehicles[trip.vehicle]
        vehicle.length += detour
        vehicle.stops += sign
        vehicle.trips += opened
    if state.tidy:
        trip.straying += sign * stray_cost(search, stop, trip)
    if state.has_rules:
        tally(search, stop, slot, sign)


@kernel_part
def hand_over(search: Search, slot: int, receiver: int) -> None:
    """Give a trip, or a free slot, to another vehicle."""
    trip = search.trips[slot]
    note_trip(search, slot)
    _note_vehicle(search, receiver)
    for sign, index in ((-1, np.int64(trip.vehicle)), (1, np.int64(receiver))):
        vehicle = search.vehicles[index]
        vehicle.length += sign * trip.length
        vehicle.stops += sign * trip.stops
        vehicle.trips += sign * (trip.stops > 0)
    trip.vehicle, trip.capacity = receiver, search.vehicles[receiver].capacity
    trip.straying, trip.quoted = 0.0, 0
    stop = search.nodes[search.state.stops + slot].next
    while stop < search.state.stops:
        trip.straying += stray_cost(search, stop, trip)
        stop = search.nodes[stop].next


@kernel_part
def summarise(search: Search, slot: int) -> None:
    """Walk a trip, and write on each stop its `head`."""
    nodes, trip = search.nodes, search.trips[slot]
    node = nodes[search.state.stops + slot]
    reached = delivered = haul = 0.0
    with_haul = search.state.minimise_load_distance
    for rank in range(1, trip.stops + 1):
        reached += node.leg
        node = nodes[node.next]
        delivered += node.demand
        node.rank, node.reached, node.delivered = rank, reached, delivered
        if with_haul:
            node.hauled = haul = haul + node.demand * (reached - node.outward)
    trip.haul = haul
    trip.summarised = True
    search.old_trips[slot].summarised = False  # an undo will not bring the old figures back


@kernel_part
def refresh(search: Search) -> None:
    """Bring the haul and the breach of the changed trips up to date."""
    state = search.state
    for slot in search.noted_trips[: state.noted_trips]:
        if state.minimise_load_distance and not search.trips[slot].summarised:
            summarise(search, slot)
        if state.has_rules:
            search.trips[slot].breach = breach(search, slot)


@kernel_part
def undo(search: Search) -> None:
    state = search.state
    for index in search.noted_nodes[: state.noted_nodes]:
        node = search.nodes[index]
        if state.has_rules and node.trip != node.old_trip:
            if node.trip != LIFTED:
                tally(search, index, node.trip, -1)
            tally(search, index, node.old_trip, 1)
        node.next, node.previous = node.old_next, node.old_previous
        node.leg, node.trip, node.noted = node.old_leg, node.old_trip, False
    for slot in search.noted_trips[: state.noted_trips]:
        state.driven += min(search.old_trips[slot].stops, 1) - min(search.trips[slot].stops, 1)
        search.trips[slot] = search.old_trips[slot]
    for index in search.noted_vehicles[: state.noted_vehicles]:
        search.vehicles[index] = search.old_vehicles[index]
    state.noted_nodes = state.noted_trips = state.noted_vehicles = state.lifted = 0


@kernel_inline
def _note_nodes(search: Search, first: int, second: int, third: int) -> None:
    _note_node(search, first)
    _note_node(search, second)
    _note_node(search, third)


@kernel_inline
def _note_node(search: Search, index: int) -> None:
    node = search.nodes[index]
    if not node.noted:
        node.old_next, node.old_previous = node.next, node.previous
        node.old_leg, node.old_trip, node.noted = node.leg, node.trip, True
        search.noted_nodes[search.state.noted_nodes] = index
        search.state.noted_nodes += 1


@kernel_part
def note_trip(search: Search, slot: int) -> None:
    trip = search.trips[slot]
    if not trip.noted:
        search.old_trips[slot] = trip
        trip.noted = True
        search.noted_trips[search.state.noted_trips] = slot
        search.state.noted_trips += 1
        if search.state.coupled:
            _note_vehicle(search, trip.vehicle)


@kernel_inline
def _note_vehicle(search: Search, index: int) -> None:
    vehicle = search.vehicles[index]
    if not vehicle.noted:
        search.old_vehicles[index] = vehicle
        vehicle.noted = True
        search.noted_vehicles[search.state.noted_vehicles] = index
        search.state.noted_vehicles += 1
