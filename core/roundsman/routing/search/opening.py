"""Which vehicle should drive a new trip to one stop, and when in its day."""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.records import Record
from roundsman.routing.kernels.rng import below, uniform
from roundsman.routing.kernels.spans import then
from roundsman.routing.search.arrays import NOWHERE, Search
from roundsman.routing.search.costs import clock_change, lone_trip_cost, opening_cost
from roundsman.routing.search.editing import settle
from roundsman.routing.search.legality import may_ride, trips_left
from roundsman.routing.search.places import apart, minutes_apart
from roundsman.routing.search.timetable import leaving, own_span, returning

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
    front = then(leaving(search, vehicle, last), driving, own_span(search.visits[stop]))
    day = then(front, minutes_apart(search, stop, end, back), returning(search, vehicle, first))
    return cost + clock_change(search, vehicle, day.duration, day.lateness)
