"""Summaries of consecutive visits, which join in constant time (Vidal et al., 2013).

A move builds a `Segment` for the trip that it would make, and passes it to the cost function in
`costs.py`. That also says by how much such a trip passes its vehicle's limits.

A `DurationSegment` does the same for times. A visit that comes late is counted as starting when its
window closes, and the minutes by which this turns the clock back add up to the time warp.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.compiled import kernel_inline
from roundsman.routing.kernels.primitives import Record, layout

# The fields by which a record holds a `Segment`, and a `DurationSegment`
SEGMENT = layout(load=np.float64, length=np.float64, haul=np.float64, stops=np.int32)
TIMES = layout(duration=np.float64, time_warp=np.float64, earliest=np.float64, latest=np.float64)
NEVER = 1e15  # minutes: when a window without an end closes
UNLIMITED = 1e300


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
    delay, stops = first.length + link, first.stops + second.stops
    haul = first.haul + second.haul + second.load * delay
    return Segment(first.load + second.load, delay + second.length, haul, stops)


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


class DurationSegment(NamedTuple):
    duration: float  # the least, with driving, service and waiting
    time_warp: float
    earliest: float  # starting sooner only adds waiting
    latest: float  # starting later adds time warp


@kernel_inline
def merge(first: DurationSegment, driving: float, second: DurationSegment) -> DurationSegment:
    """One after the other, with a drive of so many minutes between them."""
    elapsed = first.duration - first.time_warp + driving
    opens, closes = second.earliest - elapsed, second.latest - elapsed
    waiting, late = max(opens - first.latest, 0.0), max(first.earliest - closes, 0.0)
    return DurationSegment(
        first.duration + driving + second.duration + waiting,
        first.time_warp + second.time_warp + late,
        min(max(opens, first.earliest), first.latest),
        max(min(closes, first.latest), first.earliest),
    )


@kernel_inline
def finish(times: DurationSegment) -> float:
    """The earliest time at which it can be over."""
    return times.earliest + times.duration - times.time_warp
