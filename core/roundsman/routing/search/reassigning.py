"""Moves of whole trips: to another vehicle, or to another place in a vehicle's day."""

from roundsman._support.compiled import kernel_part
from roundsman.routing.kernels.rng import below, uniform
from roundsman.routing.search.arrays import LIFTED, NOWHERE, Search
from roundsman.routing.search.editing import hand_over, slot_before
from roundsman.routing.search.legality import may_ride, trips_left


@kernel_part
def reassign(search: Search) -> bool:
    """Hand a trip to a vehicle, or swap the vehicles of two. Returns whether it may."""
    state = search.state
    slot = search.nodes[state.centre].trip
    if slot == LIFTED:
        return False
    giver, receiver = search.trips[slot].vehicle, below(state, len(search.vehicles))
    if (trips_left(search, receiver) <= 0 and receiver != giver) or uniform(state) < 0.5:
        return _swap_vehicles(search, slot, search.nodes[_other_stop(search)].trip)
    if not (_changes_anything(search, giver, receiver) and _may_drive(search, receiver, slot)):
        return False
    behind = NOWHERE
    if search.has_day:
        behind = _any_turn(search, receiver, slot)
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
    if giver == receiver or not _changes_anything(search, giver, receiver):
        return False
    if not (_may_drive(search, giver, other) and _may_drive(search, receiver, slot)):
        return False
    behind = NOWHERE
    if search.has_day:
        behind = slot_before(search, slot)
    hand_over(search, slot, receiver, other)
    hand_over(search, other, giver, behind)
    return True


@kernel_part
def _changes_anything(search: Search, giver: int, receiver: int) -> bool:
    if search.has_day:
        one, other = search.vehicles[giver], search.vehicles[receiver]
        if giver == receiver:
            return bool(one.trips > 1)
        return bool(one.last_twin != other.last_twin or one.max_trips > 1)
    return giver != receiver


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
    while stop < search.state.stops and may_ride(search, stop, vehicle):
        stop = search.nodes[stop].next
    return bool(stop >= search.state.stops)
