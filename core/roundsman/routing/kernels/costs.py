"""The one place that says what a trip costs, and whether a plan is legal.

The cost is the objective, untidiness and the penalties of broken limits. A trip's cost has a part
that depends only on which stops it has, and a part that depends on their order, `_driving_cost`.
Moves ask for the first early, to rule out a trip before searching it. What spans a vehicle's trips
is `_day_cost` for distances, and `clock_cost` for times.

A trip's breach says how badly it breaks the rules. It is kept up to date stop by stop, and is zero
for a trip that keeps them all.
"""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels import timetable, waiting
from roundsman.routing.kernels.arrays import BREACH, OVERLOAD, OVERRUN, TIME_WARP, Search
from roundsman.routing.kernels.primitives import Record
from roundsman.routing.kernels.segments import Segment, finish, merge, whole
from roundsman.routing.kernels.timetable import minutes, minutes_to_next, own_times, stored

LEAST_BREACH = 0.2  # added to any excess, so that a tiny one is not nearly free
_LEAST_EXCESS = 0.1  # of a typical stop's share; added so that a tiny excess is not nearly free
_SHORT_DELAY = 0.1  # of a typical leg's minutes; what stands for a stop's share of time warp
_FREE_BAND = 0.8  # of the band of even work costs nothing; the mean moves, so not all of it


@kernel_part
def move_cost(search: Search) -> float:
    """What the move under way has added. Its trips must have been refreshed."""
    state = search.state
    cost = 0.0
    for slot in search.noted_trips[: state.noted_trips]:
        cost += cost_of(search, search.trips[slot]) - cost_of(search, search.old_trips[slot])
    for index in search.noted_vehicles[: state.noted_vehicles]:
        new, old = search.vehicles[index], search.old_vehicles[index]
        cost += _day_change(search, old, new.length - old.length, new.stops - old.stops)
        cost += vehicle_untidiness(state, new) - vehicle_untidiness(state, old)
        if search.has_day:
            cost += (
                clock_change(search, old, new.duration, new.time_warp) + new.waiting - old.waiting
            )
            cost += _overrun_cost(search, new.overrun) - _overrun_cost(search, old.overrun)
            cost += _uneven_cost(state, new.work) - _uneven_cost(state, old.work)
    return float(cost + state.forgone)


@kernel_inline
def cost_of(search: Search, trip: Record) -> float:
    cost = _load_cost(search, trip, peak(search, trip)) + _driving_cost(search, trip, whole(trip))
    cost += trip_untidiness(search.state, trip)
    return float(cost + search.penalties[BREACH].value * trip.breach)


@kernel_inline
def peak(search: Search, trip: Record) -> float:
    """The most that a trip has aboard."""
    return float(trip.load + trip.surplus if search.has_day else trip.load)


@kernel_inline
def objective(search: Search, trip: Record, length: float, haul: float) -> float:
    cost = detour_bound(search, trip, length)
    return cost + (haul if search.state.minimise_load_distance else 0.0)


@kernel_inline
def overrun(vehicle: Record, trip: Segment) -> float:
    return float(
        vehicle.stretch * trip.length + vehicle.allowance * trip.stops - vehicle.max_length
    )


@kernel_inline
def overtime(vehicle: Record, length: float, stops: int) -> float:
    """Of a day that drives this far, to this many stops."""
    return float(vehicle.stretch * length + vehicle.service * stops - vehicle.max_shift)


@kernel_inline
def minutes_over(vehicle: Record, duration: float, time_warp: float) -> float:
    """Of a working day, at its windows and past its longest duration together."""
    return float(time_warp + max(duration - vehicle.max_minutes, 0.0))


@kernel_inline
def _excess_cost(search: Search, limit: int, excess: float, typical: float) -> float:
    if excess <= 0:
        return 0.0
    return float(search.penalties[limit].value * (excess + _LEAST_EXCESS * typical))


@kernel_inline
def _overrun_cost(search: Search, excess: float) -> float:
    return _excess_cost(search, OVERRUN, excess, search.state.typical_distance)


@kernel_inline
def metered_overrun(vehicle: Record, distance: float, stops: int) -> float:
    """Of a trip that drives this far by the meter."""
    return float(max(distance + vehicle.allowance * stops - vehicle.max_length, 0.0))


@kernel_part
def meter_change(search: Search, vehicle: Record, trip: float, stops: int, detour: float) -> float:
    """What one more stop adds by the meter, on a trip that drives this far to so many."""
    added = metered_overrun(vehicle, trip + detour, stops + 1)
    added -= metered_overrun(vehicle, trip, stops)
    over = vehicle.distance - vehicle.max_shift
    added += max(over + detour, 0.0) - max(over, 0.0)
    return _overrun_cost(search, vehicle.overrun + added) - _overrun_cost(search, vehicle.overrun)


@kernel_inline
def _load_cost(search: Search, trip: Record, load: float) -> float:
    return _excess_cost(search, OVERLOAD, load - trip.capacity, search.state.mean_demand)


@kernel_inline
def _driving_cost(search: Search, trip: Record, visits: Segment) -> float:
    cost = objective(search, trip, visits.length, visits.haul)
    if search.state.limits_length:
        cost += _overrun_cost(search, overrun(search.vehicles[trip.vehicle], visits))
    return cost


@kernel_inline
def _day_cost(search: Search, vehicle: Record, length: float, stops: int) -> float:
    """What a vehicle pays for driving this far, to this many stops, over all its trips."""
    cost = _overrun_cost(search, overtime(vehicle, length, stops))
    if search.has_day:
        cost += vehicle.fixed_cost if stops else 0.0
    return float(cost + max(length - search.state.target, 0.0))


@kernel_inline
def _day_change(search: Search, vehicle: Record, length: float, stops: int) -> float:
    longer = _day_cost(search, vehicle, vehicle.length + length, vehicle.stops + stops)
    return longer - _day_cost(search, vehicle, vehicle.length, vehicle.stops)


@kernel_inline
def clock_cost(search: Search, vehicle: Record, duration: float, time_warp: float) -> float:
    excess = minutes_over(vehicle, duration, time_warp)
    return float(vehicle.minute_cost * duration + time_warp_cost(search, excess))


@kernel_inline
def time_warp_cost(search: Search, time_warp: float) -> float:
    return _excess_cost(search, TIME_WARP, time_warp, _SHORT_DELAY * search.state.typical_minutes)


@kernel_inline
def clock_change(search: Search, vehicle: Record, duration: float, time_warp: float) -> float:
    """What it adds if the vehicle's day has these times instead."""
    before = clock_cost(search, vehicle, vehicle.duration, vehicle.time_warp)
    return clock_cost(search, vehicle, duration, time_warp) - before


@kernel_inline
def _uneven_cost(state: Record, work: float) -> float:
    excess = abs(work - state.mean_work) - _FREE_BAND * state.even_band * state.mean_work
    return float(state.uneven_penalty * excess) if work > 0 and excess > 0 else 0.0


@kernel_inline
def timing_change(
    search: Search, stop: int, anchor: int, arriving: float, onward: float, limit: float
) -> float:
    """What a stop after ``anchor``, by legs of these lengths, adds through the clock.

    Once that is sure to reach ``limit``, it may be understated.
    """
    state, visits, before = search.state, search.visits, search.nodes[anchor]
    vehicle = search.vehicles[search.trips[before.trip].vehicle]
    arriving = minutes(search, anchor, stop, arriving)
    onward = minutes(search, stop, before.next, onward)
    added = 0.0
    if state.even:  # `most_saved` has taken off what it paid before
        skipped = 0.0 if before.next == anchor else minutes_to_next(search, anchor)
        work = arriving + visits[stop].service + onward - skipped
        added = _uneven_cost(state, vehicle.work + work)
    front = merge(stored(visits[anchor].head), arriving, own_times(visits[stop]))
    day = merge(front, onward, stored(visits[before.next].tail))
    cost = clock_change(search, vehicle, day.duration, day.time_warp)
    if state.minimise_waiting:
        added += _waiting_change(search, stop, anchor, finish(front), onward, limit - added - cost)
    if added + cost < limit and timetable.has_choices(search, vehicle):
        duration, time_warp = timetable.exact_times(search, vehicle, stop, anchor)
        cost = clock_change(search, vehicle, duration, time_warp)
    return added + cost


@kernel_part
def _waiting_change(
    search: Search, stop: int, anchor: int, done: float, onward: float, limit: float
) -> float:
    """For a stop that is ``done`` at this time, and ``onward`` minutes from the next node."""
    following, visits = search.nodes[anchor].next, search.visits
    vehicle = search.vehicles[search.trips[search.nodes[anchor].trip].vehicle]
    if following != anchor:
        delay = (
            done + onward - finish(stored(visits[anchor].head)) - minutes_to_next(search, anchor)
        )
        cost = waiting.estimate(search, vehicle, done - visits[stop].service, delay, following)
        if cost >= limit or not (search.state.may_wait or vehicle.time_warp):
            return cost
    count, work = timetable.write_tasks(search, vehicle, stop, anchor)
    return float(waiting.least_waiting(search, vehicle, count, work) - vehicle.waiting)


@kernel_part
def pickup_change(search: Search, stop: int, anchor: int, arriving: float, detour: float) -> float:
    """What pick-ups add to the cost of a stop after ``anchor``, on a trip that is summarised."""
    before, ahead, visit = search.nodes[anchor], search.visits[anchor], search.visits[stop]
    trip, demand = search.trips[before.trip], search.nodes[stop].demand
    most = max(ahead.peak_before + demand, ahead.peak_after + visit.pickup)
    cost = _load_cost(search, trip, most) - _load_cost(search, trip, trip.load + demand)
    if search.state.minimise_load_distance:
        remaining = trip.length + detour - before.reached - arriving
        cost += visit.pickup * remaining + ahead.collected * detour
    return cost


@kernel_inline
def load_change(search: Search, trip: Record, load: float) -> float:
    """What it adds if the trip carries this load instead."""
    return _load_cost(search, trip, load) - _load_cost(search, trip, peak(search, trip))


@kernel_inline
def driving_change(search: Search, trip: Record, visits: Segment) -> float:
    """What it adds, to the trip and to its vehicle's day, if it drives these visits instead."""
    cost = _driving_cost(search, trip, visits) - _driving_cost(search, trip, whole(trip))
    if search.has_day or (search.state.limits_length and search.state.coupled):
        vehicle = search.vehicles[trip.vehicle]
        cost += _day_change(search, vehicle, visits.length - trip.length, visits.stops - trip.stops)
    return cost


@kernel_inline
def detour_bound(search: Search, trip: Record, detour: float) -> float:
    """The least `driving_change` that a detour of this length can make."""
    return float((trip.length_cost if search.has_day else search.state.length_cost) * detour)


@kernel_inline
def entry_cost(search: Search, stop: int, trip: Record) -> float:
    """What a stop adds wherever it joins a trip, if the trip then keeps every rule."""
    state = search.state
    cost = load_change(search, trip, trip.load + search.nodes[stop].demand)
    if state.tidy:
        cost += stray_cost(search, stop, trip) + _shortfall_cost(state, trip, trip.stops + 1)
        cost += 0.0 if trip.stops else _fixed_cost(state, trip)
    return cost - most_saved(search, trip) if state.tidy or state.has_rules else cost


@kernel_inline
def lone_trip_cost(search: Search, stop: int, vehicle: Record, length: float) -> float:
    """Of a new trip of this length, to this stop alone: a lower bound, but for the clock."""
    state, node = search.state, search.nodes[stop]
    cost = vehicle.length_cost * length + _day_change(search, vehicle, length, 1)
    load = max(node.demand, search.visits[stop].pickup) if search.has_day else node.demand
    cost += _load_cost(search, vehicle, load)
    cost += _overrun_cost(search, overrun(vehicle, Segment(0.0, length, 0.0, 1)))
    return float(cost + (_vehicle_cost(search, stop, vehicle) - vehicle_untidiness(state, vehicle)))


@kernel_inline
def _vehicle_cost(search: Search, stop: int, vehicle: Record) -> float:
    """What a stop pays for being on another vehicle than its own. A kept one outranks the rest."""
    cost = 4 * search.state.big_m if 0 <= search.nodes[stop].lock != vehicle.number else 0.0
    return float(cost + _charge(search, stop, vehicle.number) if search.state.by_vehicle else cost)


@kernel_part
def stray_cost(search: Search, stop: int, trip: Record) -> float:
    """What a stop pays for being on a trip that is not its territory's, or not its vehicle's."""
    home, cost = search.nodes[stop].home, _vehicle_cost(search, stop, search.vehicles[trip.vehicle])
    if home < 0 or home == trip.territory:
        return cost
    return cost + _charge(search, stop, trip.territory)


@kernel_inline
def _charge(search: Search, stop: int, candidate: int) -> float:
    choice = 0
    while choice < search.candidates.shape[1] and search.candidates[stop, choice] != candidate:
        choice += 1
    return float(search.stray_costs[stop, choice])


@kernel_inline
def _fixed_cost(state: Record, trip: Record) -> float:
    """What a trip pays for being driven at all, if it is no territory's or changed vehicle."""
    if trip.territory < 0:
        return float(state.extra_trip_cost)
    return float(state.handover_cost) if 0 <= trip.owner != trip.vehicle else 0.0


@kernel_inline
def _shortfall_cost(state: Record, trip: Record, stops: int) -> float:
    """What a trip pays for having too few stops. It is steep for a token trip, and then gentle."""
    if stops >= trip.least_stops:
        return 0.0
    return float(state.big_m * (1 - stops / trip.least_stops) ** 2)


@kernel_inline
def trip_untidiness(state: Record, trip: Record) -> float:
    if not trip.stops:
        return float(state.idle_cost * trip.needed)
    shortfall = _shortfall_cost(state, trip, trip.stops)
    return float(trip.straying + _fixed_cost(state, trip) + shortfall)


@kernel_inline
def vehicle_untidiness(state: Record, vehicle: Record) -> float:
    return float(state.idle_cost) if vehicle.needed and not vehicle.trips else 0.0


@kernel_inline
def most_saved(search: Search, trip: Record) -> float:
    """The most that a trip's cost can fall by gaining stops."""
    state, vehicle = search.state, search.vehicles[trip.vehicle]
    uneven = _uneven_cost(state, vehicle.work) if search.has_day and state.even else 0.0
    if trip.stops:
        shortfall = _shortfall_cost(state, trip, trip.stops)
        return float(search.penalties[BREACH].value * trip.breach + shortfall + uneven)
    return trip_untidiness(state, trip) + vehicle_untidiness(state, vehicle) + uneven


@kernel_inline
def trip_faults(search: Search, trip: Record) -> tuple[bool, bool, bool]:
    """Whether it breaks each kind of limit, in the order of ``search.penalties``."""
    too_long = overrun(search.vehicles[trip.vehicle], whole(trip)) > 0
    return peak(search, trip) > trip.capacity, too_long, trip.breach > 0


@kernel_inline
def vehicle_faults(vehicle: Record) -> tuple[bool, bool]:
    """Whether it drives too far over all its trips, and whether it is late."""
    late = minutes_over(vehicle, vehicle.duration, vehicle.time_warp) > 0
    return max(overtime(vehicle, vehicle.length, vehicle.stops), vehicle.overrun) > 0, late


@kernel_inline
def is_legal(search: Search) -> bool:
    broken = 0
    for penalty in search.penalties:
        broken += penalty.broken
    return not broken


@kernel_inline
def may_ride(search: Search, stop: int, vehicle: int) -> bool:
    return bool(search.allowed[search.nodes[stop].access, search.vehicles[vehicle].column])


@kernel_inline
def trips_left(search: Search, vehicle: int) -> int:
    return int(search.vehicles[vehicle].max_trips - search.vehicles[vehicle].trips)


@kernel_part
def keeps_hard_rules(search: Search) -> bool:
    """Whether the move keeps the bans, the bundles and the number of trips per vehicle."""
    nodes = search.nodes
    for stop in search.lifted[: search.state.lifted]:
        slot = nodes[stop].trip
        vehicle = search.trips[slot].vehicle
        together = nodes[nodes[stop].mate].trip == slot
        if not (together and may_ride(search, stop, vehicle) and trips_left(search, vehicle) >= 0):
            return False
    return True


@kernel_part
def tally(search: Search, stop: int, slot: int, sign: int) -> None:
    """Count a stop into a trip's sums and marks (``sign`` 1), or out of them (−1)."""
    sums, values = search.sums[slot], search.values[stop]
    for limit in range(len(sums)):
        sums[limit] += sign * values[limit]
    trip = search.trips[slot]
    trip.signature ^= search.nodes[stop].key
    for entry in range(search.mark_starts[stop], search.mark_starts[stop + 1]):
        mark = search.marks[entry]
        trip.clashes += _added_clashes(search, slot, mark, sign)
        group = search.mark_groups[mark]
        if group >= 0 and search.mark_counts[slot, mark] == (sign < 0):
            search.variety[slot, group] += sign
        search.mark_counts[slot, mark] += sign


@kernel_inline
def _added_clashes(search: Search, slot: int, mark: int, sign: int) -> float:
    others = search.mark_counts[slot, mark] - (sign < 0)
    group = search.mark_groups[mark]
    if group < 0:
        return float(sign) if others else 0.0
    if others:
        return 0.0
    lower, upper = search.variety_bounds[group, 0], search.variety_bounds[group, 1]
    before = search.variety[slot, group]
    after = before + sign
    return float(max(after - upper, lower - after, 0.0) - max(before - upper, lower - before, 0.0))


@kernel_part
def breach(search: Search, slot: int) -> float:
    trip = search.trips[slot]
    if not trip.stops:
        return 0.0
    verdict = max(known_verdict(search, trip, trip.signature), 0.0)
    return float(_sums_breach(search, slot, 0, 0.0) + trip.clashes + verdict)


@kernel_part
def breach_with(search: Search, slot: int, stop: int) -> float:
    """The breach that a trip would have with one more stop."""
    trip = search.trips[slot]
    total = trip.clashes + _sums_breach(search, slot, stop, 1.0)
    for entry in range(search.mark_starts[stop], search.mark_starts[stop + 1]):
        total += _added_clashes(search, slot, search.marks[entry], 1)
    signature = trip.signature ^ search.nodes[stop].key
    return float(total + max(known_verdict(search, trip, signature), 0.0))


@kernel_inline
def _sums_breach(search: Search, slot: int, stop: int, share: float) -> float:
    sums, values = search.sums[slot], search.values[stop]
    upper = search.upper[search.vehicles[search.trips[slot].vehicle].column]
    lower, weights = search.lower, search.weights
    excess = 0.0
    for limit in range(len(sums)):
        total = sums[limit] + share * values[limit]
        excess += weights[limit] * max(total - upper[limit], lower[limit] - total, 0.0)
    return excess + LEAST_BREACH if excess > 0 else 0.0


@kernel_inline
def known_verdict(search: Search, trip: Record, signature: int) -> float:
    """What the Python rules said of the stops with this signature; −1 if they were not asked."""
    if not len(search.verdicts):
        return 0.0
    if signature == trip.judged:
        return float(trip.verdict)
    entry = search.verdicts[signature & (len(search.verdicts) - 1)]
    return float(entry.breach) if entry.signature == signature else -1.0
