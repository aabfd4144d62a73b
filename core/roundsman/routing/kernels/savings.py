"""Clarke and Wright's savings: join trips end to end, where that saves the most first."""

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import REORDERED, kernel
from roundsman.routing.kernels.records import Record, Records
from roundsman.routing.kernels.segments import fits, join, whole


@kernel(fastmath=REORDERED)
def join_trips(
    order: IntArray,
    firsts: IntArray,
    seconds: IntArray,
    saved: FloatArray,
    trips: Records,
    vehicle: Record,
    links: IntArray,
    far_end: IntArray,
) -> None:
    """Fill ``links``. A trip's two end stops know each other, and both hold it in ``trips``."""
    for pair in order:
        a, b = firsts[pair], seconds[pair]
        if links[a, 1] >= 0 or links[b, 1] >= 0 or far_end[a] == b or saved[pair] < 0:
            continue
        trip = join(whole(trips[a]), -saved[pair], whole(trips[b]))  # each went by the depot
        if not fits(vehicle, trip):
            continue
        links[a, int(links[a, 0] >= 0)], links[b, int(links[b, 0] >= 0)] = b, a
        a, b = far_end[a], far_end[b]
        far_end[a], far_end[b] = b, a
        for end in (a, b):
            trips[end].load, trips[end].length, trips[end].haul, trips[end].stops = trip


@kernel
def write_chains(links: IntArray, stops: IntArray, lasts: IntArray) -> None:
    """Write out the chains in ``links``, and mark in ``lasts`` where each ends."""
    written = 0
    for first in range(len(links)):
        if links[first, 1] != -1:
            continue
        previous, stop = -1, first
        while stop >= 0:
            stops[written] = stop
            written += 1
            previous, stop = stop, links[stop, int(links[stop, 0] == previous)]
        lasts[written - 1] = 1
        links[previous, 1] = -2  # not to be walked again from this end
