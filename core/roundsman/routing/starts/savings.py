"""Clarke and Wright's savings: join trips end to end, where that saves the most first."""

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import REORDERED, kernel
from roundsman.routing.instance import Instance
from roundsman.routing.kernels.limits import LIMITS, fits
from roundsman.routing.kernels.records import Record, Records, layout, records
from roundsman.routing.kernels.segments import SEGMENT, join, whole


def savings_trips(instance: Instance, neighbours: int, capacity: float) -> list[IntArray]:
    """Trips within the capacity and the limits on length. Other rules are left to the search."""
    count, distances = len(instance), instance.distances.both_ways()
    near = distances.neighbours(neighbours).astype(np.int64)
    firsts, seconds = np.repeat(np.arange(count), near.shape[1]), near.ravel()
    outward = distances.outward
    apart = np.concatenate([distances.legs(firsts[c], seconds[c]) for c in _chunks(len(firsts))])
    saved = outward[firsts] + outward[seconds] - apart
    order = np.argsort(-saved)
    trips, largest = records(count, layout(**SEGMENT)), records(1, layout(**LIMITS))
    trips.load, trips.length, trips.stops = instance.demand, 2 * outward, 1
    instance.write_limits(largest, instance.rules.capacity.argmax(0, keepdims=True))
    largest.capacity = capacity
    links = np.full((count, 2), -1)
    _merge(order, firsts, seconds, saved, np.asarray(trips), largest[0], links, np.arange(count))
    stops, lasts = np.zeros(count, dtype=np.int64), np.zeros(count, dtype=np.int64)
    _walk(links, stops, lasts)
    return np.split(stops, np.flatnonzero(lasts)[:-1] + 1)


def _chunks(length: int, size: int = 200_000) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length + 1, size)]


@kernel(fastmath=REORDERED)
def _merge(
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
def _walk(links: IntArray, stops: IntArray, lasts: IntArray) -> None:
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
