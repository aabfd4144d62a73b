"""Summaries of consecutive visits, which join in constant time (Vidal et al., 2013).

A move is judged by summarising the trips that it would make. `limits` says whether such a summary
is legal, and `search.costs` what it costs.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.compiled import kernel_inline
from roundsman.routing.kernels.records import Record

# The fields by which a record holds a segment
SEGMENT = {"load": np.float64, "length": np.float64, "haul": np.float64, "stops": np.int32}


class Segment(NamedTuple):
    load: float
    length: float  # from its first place to its last
    haul: float  # Σ demand × (distance from its first place − distance straight from the depot)
    stops: int


@kernel_inline
def whole(trip: Record) -> Segment:
    return Segment(trip.load, trip.length, trip.haul, trip.stops)


@kernel_inline
def join(first: Segment, link: float, second: Segment) -> Segment:
    """One after the other, with a leg of length ``link`` between them."""
    delay = first.length + link
    haul = first.haul + second.haul + second.load * delay
    return Segment(
        first.load + second.load, delay + second.length, haul, first.stops + second.stops
    )


@kernel_inline
def head(node: Record) -> Segment:
    """From the depot to this node, on a trip that is summarised."""
    return Segment(node.delivered, node.reached, node.hauled, int(np.int64(node.rank)))


@kernel_inline
def after(cut: Record, upto: Segment) -> Segment:
    """What follows the node ``cut`` in ``upto``, which is a later `head` or the `whole` trip."""
    load, delay = upto.load - cut.delivered, cut.reached + cut.leg
    haul = upto.haul - cut.hauled - load * delay
    return Segment(load, upto.length - delay, haul, upto.stops - cut.rank)


@kernel_inline
def with_stop(trip: Record, anchor: Record, stop: Record, leg: float, detour: float) -> Segment:
    """A trip with one more stop, at ``leg`` after ``anchor``. Only its haul needs a summary."""
    haul = trip.haul + stop.demand * (anchor.reached + leg - stop.outward)
    haul += detour * (trip.load - anchor.delivered)
    return Segment(trip.load + stop.demand, trip.length + detour, haul, trip.stops + 1)
