"""How badly a trip breaks the rules, kept up to date stop by stop. Zero means that it is legal."""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.records import Record
from roundsman.routing.search.arrays import Search

LEAST_BREACH = 0.2  # added to any excess, so that a tiny one is not nearly free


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
