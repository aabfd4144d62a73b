"""The steps that every move is made of. Each notes what it changes, for `undo` or `commit`."""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels import arrays, costs, timetable, waiting
from roundsman.routing.kernels.arrays import LIFTED, NOWHERE, OVERRUN, TIME_WARP, Search, leg
from roundsman.routing.kernels.primitives import Record
from roundsman.routing.kernels.segments import DurationSegment
from roundsman.routing.kernels.timetable import exact_times, has_choices


@kernel_part
def lift(search: Search, stop: int) -> None:
    """Take a stop out of its trip, and add it to ``search.lifted``."""
    node = search.nodes[stop]
    before, after = search.nodes[node.previous], search.nodes[node.next]
    _note_node(search, node.previous)
    _note_node(search, stop)
    _note_node(search, node.next)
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
    _note_node(search, anchor)
    _note_node(search, stop)
    _note_node(search, following)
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
        vehicle.settled = False
    if state.tidy:
        trip.straying += sign * costs.stray_cost(search, stop, trip)
    if state.has_rules:
        costs.tally(search, stop, slot, sign)


@kernel_part
def set_left_out(search: Search, stop: int, left_out: bool) -> None:
    """Leave a lifted stop out of the plan; or call one back, adding it to ``search.lifted``."""
    state, visit, sign = search.state, search.visits[stop], 1 if left_out else -1
    _note_node(search, stop)
    visit.left_out = left_out
    state.forgone += sign * visit.prize
    state.forfeits += sign * (visit.prize > state.forfeit / 2)
    if not left_out:
        search.lifted[state.lifted] = stop
        state.lifted += 1


@kernel_part
def hand_over(search: Search, slot: int, receiver: int, behind: int) -> None:
    """Give a trip, or a free slot, to a vehicle. In a working day it follows slot ``behind``."""
    trip = search.trips[slot]
    note_trip(search, slot)
    _note_vehicle(search, receiver)
    if search.has_day:
        _relink(search, slot, search.vehicles[receiver], behind)
    for sign, index in ((-1, np.int64(trip.vehicle)), (1, np.int64(receiver))):
        vehicle = search.vehicles[index]
        vehicle.length += sign * trip.length
        vehicle.stops += sign * trip.stops
        vehicle.trips += sign * (trip.stops > 0)
    trip.vehicle, trip.capacity = receiver, search.vehicles[receiver].capacity
    trip.straying, trip.quoted = 0.0, 0
    stop = search.nodes[search.state.stops + slot].next
    while stop < search.state.stops:
        trip.straying += costs.stray_cost(search, stop, trip)
        stop = search.nodes[stop].next


@kernel_part
def _relink(search: Search, slot: int, receiver: Record, behind: int) -> None:
    trip = search.trips[slot]
    giver = search.vehicles[trip.vehicle]
    _link(search, giver, slot_before(search, slot), trip.following)
    trip.following = receiver.first if behind == NOWHERE else search.trips[behind].following
    _link(search, receiver, behind, slot)
    _set_ends(search, slot, receiver.start, receiver.start)
    trip.length_cost = receiver.length_cost
    giver.settled = receiver.settled = False


@kernel_inline
def _link(search: Search, vehicle: Record, behind: int, slot: int) -> None:
    if behind == NOWHERE:
        vehicle.first = slot
    else:
        note_trip(search, behind)
        search.trips[behind].following = slot


@kernel_part
def slot_before(search: Search, slot: int) -> int:
    """On its vehicle's list; NOWHERE for the first."""
    before, other = NOWHERE, int(search.vehicles[search.trips[slot].vehicle].first)
    while other != slot:
        before, other = other, int(search.trips[other].following)
    return before


@kernel_part
def _set_ends(search: Search, slot: int, origin: int, destination: int) -> None:
    trip, depot = search.trips[slot], search.state.stops + slot
    if trip.origin == origin and trip.destination == destination:
        return
    note_trip(search, slot)
    trip.origin, trip.destination, trip.summarised = origin, destination, False
    _measure_again(search, depot)
    _measure_again(search, search.nodes[depot].previous)


@kernel_part
def _measure_again(search: Search, index: int) -> None:
    """The leg that leaves this node."""
    _note_node(search, index)
    node = search.nodes[index]
    trip, length = search.trips[node.trip], leg(search, index, node.next)
    trip.length += length - node.leg
    search.vehicles[trip.vehicle].length += length - node.leg
    node.leg = length


@kernel_part
def settle(search: Search, index: int) -> None:
    """Bring a vehicle's day up to date: where each trip ends, and the times."""
    vehicle = search.vehicles[index]
    vehicle.settled = True
    if vehicle.end != vehicle.start:
        slot, later = int(vehicle.first), int(vehicle.trips)
        while slot != NOWHERE:
            later -= search.trips[slot].stops > 0
            _set_ends(search, slot, vehicle.start, vehicle.start if later else vehicle.end)
            slot = int(search.trips[slot].following)
    if search.state.timed:
        _set_times(search, vehicle, timetable.write_times(search, vehicle))
    if len(search.meter):
        _read_meter(search, vehicle)


@kernel_part
def _read_meter(search: Search, vehicle: Record) -> None:
    """Walk a day whose lengths are efforts, for its distances and how far they pass the limits."""
    slot, vehicle.distance, vehicle.overrun = int(vehicle.first), 0.0, 0.0
    while slot != NOWHERE:
        trip, node = search.trips[slot], search.state.stops + slot
        here, trip.distance = int(trip.origin), 0.0
        for _ in range(trip.stops + (trip.stops > 0)):
            node = search.nodes[node].next
            there = arrays.destination(search, node)
            here, trip.distance = there, trip.distance + arrays.metered(search, here, there)
        vehicle.distance += trip.distance
        vehicle.overrun += costs.metered_overrun(vehicle, trip.distance, trip.stops)
        slot = int(trip.following)
    vehicle.overrun += max(vehicle.distance - vehicle.max_shift, 0.0)


@kernel_part
def settle_around(search: Search, stop: int) -> None:
    """`settle` a day that was settled before this stop was placed."""
    trip = search.trips[search.nodes[stop].trip]
    vehicle = search.vehicles[trip.vehicle]
    if search.state.timed and vehicle.max_trips == 1 and trip.stops > 1 and not len(search.meter):
        vehicle.settled = True
        _set_times(search, vehicle, timetable.update_times(search, stop))
    else:
        settle(search, trip.vehicle)


@kernel_inline
def _set_times(search: Search, vehicle: Record, day: DurationSegment) -> None:
    vehicle.duration, vehicle.time_warp = day.duration, day.time_warp
    if vehicle.stops and has_choices(search, vehicle):
        vehicle.duration, vehicle.time_warp = exact_times(search, vehicle, NOWHERE, NOWHERE)
    if search.state.minimise_waiting:
        waiting.write_waiting(search, vehicle)
    if search.state.even:
        vehicle.work = timetable.working_minutes(search, vehicle)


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
    if search.has_day and search.state.collects:
        _summarise_pickups(search, slot)
    trip.summarised = True
    search.old_trips[slot].summarised = False  # an undo will not bring the old figures back


@kernel_part
def _summarise_pickups(search: Search, slot: int) -> None:
    nodes, visits, trip = search.nodes, search.visits, search.trips[slot]
    node, collected, most = search.state.stops + slot, 0.0, 0.0
    for _ in range(trip.stops + 1):
        collected += visits[node].pickup
        aboard = trip.load - nodes[node].delivered + collected
        most = max(most, aboard)
        visit = visits[node]
        visit.collected, visit.peak_before, visit.peak_after = collected, most, aboard
        if search.state.minimise_load_distance:
            trip.haul += collected * nodes[node].leg
        node = nodes[node].next
    trip.surplus, most = most - trip.load, 0.0
    for _ in range(trip.stops + 1):
        node = nodes[node].previous
        visits[node].peak_after = most = max(most, visits[node].peak_after)


@kernel_part
def refresh(search: Search) -> None:
    """Bring the changed days, and the haul, peak and breach of the changed trips, up to date."""
    state = search.state
    by_order = state.minimise_load_distance or state.collects
    if search.has_day:
        for index in search.noted_vehicles[: state.noted_vehicles]:
            if not search.vehicles[index].settled:
                settle(search, index)
    for slot in search.noted_trips[: state.noted_trips]:
        if by_order and not search.trips[slot].summarised:
            summarise(search, slot)
        if state.has_rules:
            search.trips[slot].breach = costs.breach(search, slot)


@kernel_part
def undo(search: Search) -> None:
    state = search.state
    for index in search.noted_nodes[: state.noted_nodes]:
        node = search.nodes[index]
        if state.has_rules and node.trip != node.old_trip:
            if node.trip != LIFTED:
                costs.tally(search, index, node.trip, -1)
            if node.old_trip != LIFTED:
                costs.tally(search, index, node.old_trip, 1)
        if search.has_day and state.leaves_out:
            search.visits[index].left_out = node.old_trip == LIFTED
        node.next, node.previous = node.old_next, node.old_previous
        node.leg, node.trip, node.noted = node.old_leg, node.old_trip, False
    for slot in search.noted_trips[: state.noted_trips]:
        state.driven += min(search.old_trips[slot].stops, 1) - min(search.trips[slot].stops, 1)
        search.trips[slot] = search.old_trips[slot]
    for index in search.noted_vehicles[: state.noted_vehicles]:
        search.vehicles[index] = search.old_vehicles[index]
        search.vehicles[index].settled = False  # its nodes' times are not brought back
    state.forgone, state.forfeits = 0.0, 0
    state.noted_nodes = state.noted_trips = state.noted_vehicles = state.lifted = 0


@kernel_part
def commit(search: Search) -> None:
    state = search.state
    for index in search.noted_nodes[: state.noted_nodes]:
        node = search.nodes[index]
        node.noted = False
        if not node.stale and node.next != node.best_next:
            node.stale = True
            search.stale_nodes[state.stale_nodes] = index
            state.stale_nodes += 1
    for slot in search.noted_trips[: state.noted_trips]:
        _count_trip(search, search.old_trips[slot], -1)
        _count_trip(search, search.trips[slot], 1)
        search.trips[slot].noted = False
    for index in search.noted_vehicles[: state.noted_vehicles]:
        _count_vehicle(search, search.old_vehicles[index], -1)
        _count_vehicle(search, search.vehicles[index], 1)
        search.vehicles[index].noted = False
    state.prizes_lost += state.forgone - state.forfeit * state.forfeits
    state.straying += state.forfeit * state.forfeits
    state.forgone, state.forfeits = 0.0, 0
    state.noted_nodes = state.noted_trips = state.noted_vehicles = state.lifted = 0


@kernel_inline
def _count_trip(search: Search, trip: Record, sign: int) -> None:
    state = search.state
    state.length += sign * trip.length
    state.cost += sign * costs.objective(search, trip, trip.length, trip.haul)
    state.straying += sign * costs.trip_untidiness(state, trip)
    for limit, broken in enumerate(costs.trip_faults(search, trip)):
        search.penalties[limit].broken += sign * broken


@kernel_inline
def _count_vehicle(search: Search, vehicle: Record, sign: int) -> None:
    search.state.straying += sign * costs.vehicle_untidiness(search.state, vehicle)
    too_far, late = costs.vehicle_faults(vehicle)
    search.penalties[OVERRUN].broken += sign * too_far
    search.penalties[TIME_WARP].broken += sign * late
    if vehicle.stops:
        search.state.cost += sign * (vehicle.fixed_cost + vehicle.minute_cost * vehicle.duration)
        search.state.cost += sign * vehicle.waiting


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
