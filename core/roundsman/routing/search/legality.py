"""Whether the search's plan is legal.

A trip's breach says how badly it breaks the rules. It is kept up to date stop by stop, and is zero
for a trip that keeps them all.
"""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.records import Record
from roundsman.routing.kernels.segments import minutes_over, overload, overrun, overtime, whole
from roundsman.routing.search.arrays import BREACH, OVERLOAD, OVERRUN, TIME_WARP, Search
from roundsman.routing.search.costs import peak

LEAST_BREACH = 0.2  # added to any excess, so that a tiny one is not nearly free


@kernel_inline
def trip_faults(search: Search, trip: Record) -> tuple[bool, bool, bool]:
    """Whether it breaks each kind of limit, in the order of ``search.penalties``."""
    too_long = overrun(search.vehicles[trip.vehicle], whole(trip)) > 0
    return overload(trip, peak(search, trip)) > 0, too_long, trip.breach > 0


@kernel_inline
def works_overtime(vehicle: Record) -> bool:
    return overtime(vehicle, vehicle.length, vehicle.stops) > 0


@kernel_inline
def is_late(search: Search, vehicle: Record) -> bool:
    if search.has_day:
        return minutes_over(vehicle, vehicle.duration, vehicle.time_warp) > 0
    return False


@kernel_inline
def is_legal(search: Search) -> bool:
    penalties = search.penalties
    if penalties[TIME_WARP].broken:
        return False
    return not (penalties[OVERLOAD].broken or penalties[OVERRUN].broken or penalties[BREACH].broken)


@kernel_inline
def may_ride(search: Search, stop: int, vehicle: int) -> bool:
    return bool(search.allowed[search.nodes[stop].access, search.vehicles[vehicle].column])


@kernel_inline
def trips_left(search: Search, vehicle: int) -> int:
    if search.has_day:
        return int(search.vehicles[vehicle].max_trips - search.vehicles[vehicle].trips)
    return int(search.state.max_trips - search.vehicles[vehicle].trips)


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
