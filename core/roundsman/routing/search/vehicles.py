"""Which vehicle drives a trip, and when in its day: choosing for a new trip, and moving one."""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.records import Record, below, uniform
from roundsman.routing.kernels.segments import merge
from roundsman.routing.search.arrays import LIFTED, NOWHERE, Search, apart, minutes_apart
from roundsman.routing.search.costs import clock_change, lone_trip_cost, opening_cost
from roundsman.routing.search.editing import hand_over, settle, slot_before
from roundsman.routing.search.legality import may_ride, trips_left
from roundsman.routing.search.timetable import leaving, own_times, returning

_VEHICLES_ASKED = 32
_BLINK = 0.1  # the chance of passing over a vehicle, since the estimates know no rule or break


@kernel_part
def free_slot(search: Search) -> int:
    """A trip without stops. There must be one."""
    state = search.state
    while search.trips[state.spare].stops:
        state.spare = (state.spare + 1) % len(search.trips)
    return int(state.spare)


@kernel_part
def vehicle_for(search: Search, stop: int) -> int:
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


@kernel_part
def opening_in_day(search: Search, stop: int, limit: float) -> tuple[int, int]:
    """The vehicle, if any comes below ``limit``, and the slot that the new trip should follow."""
    count = len(search.vehicles)
    offset, step, asked = below(search.state, count), 0, 0
    chosen, idle_until = (NOWHERE, NOWHERE), NOWHERE
    while step < count:
        index = (offset + step) % count
        vehicle = search.vehicles[index]
        step += 1
        if vehicle.trips:
            if trips_left(search, index) <= 0 or asked == _VEHICLES_ASKED:
                continue
            asked += 1
        elif vehicle.last_twin == idle_until:
            continue
        else:  # one idle vehicle speaks for its twins
            idle_until = vehicle.last_twin
            step += vehicle.last_twin - index if vehicle.max_trips <= 1 else 0
        if trips_left(search, index) > 0 and may_ride(search, stop, index):
            cost, behind = _cheapest_turn(search, stop, index)
            if cost < limit and (limit == np.inf or uniform(search.state) > _BLINK):
                chosen, limit = (index, behind), cost
    return chosen


@kernel_part
def _cheapest_turn(search: Search, stop: int, index: int) -> tuple[float, int]:
    """The cost of the new trip on this vehicle, and which of its trips it should follow."""
    vehicle, stops = search.vehicles[index], search.state.stops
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
    cost = lone_trip_cost(search, stop, vehicle, length)
    if not search.state.timed:
        return cost
    driving = minutes_apart(search, vehicle.start, stop, outward)
    front = merge(leaving(search, vehicle, last), driving, own_times(search.visits[stop]))
    day = merge(front, minutes_apart(search, stop, end, back), returning(search, vehicle, first))
    return cost + clock_change(search, vehicle, day.duration, day.time_warp)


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
