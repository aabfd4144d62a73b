"""Clarke and Wright's savings: join trips end to end, where that saves the most first."""

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel
from roundsman.model.problem import DEPOT
from roundsman.routing.job import Job


def savings_trips(job: Job, neighbours: int) -> list[IntArray]:
    """Trips within the capacity and the limits on length. Other rules are left to the search."""
    count, ground = len(job), job.ground.both_ways()
    near = ground.neighbours(neighbours).astype(np.int64)
    firsts, seconds = np.repeat(np.arange(count), near.shape[1]), near.ravel()
    outward = ground.legs(DEPOT, np.arange(count))
    apart = np.concatenate([ground.legs(firsts[c], seconds[c]) for c in _chunks(len(firsts))])
    saved = outward[firsts] + outward[seconds] - apart
    order = np.argsort(-saved)
    totals = np.column_stack([job.demand, 2 * outward + job.allowance, 2 * outward + job.service])
    limits = np.array([job.rules.capacity.max(), job.max_length, job.max_shift])
    links = np.full((count, 2), -1)
    _join(order, firsts, seconds, saved, totals, limits, links, np.arange(count))
    stops, lasts = np.zeros(count, dtype=np.int64), np.zeros(count, dtype=np.int64)
    _walk(links, stops, lasts)
    return np.split(stops, np.flatnonzero(lasts)[:-1] + 1)


def _chunks(length: int, size: int = 200_000) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length + 1, size)]


@kernel(_nrt=False)
def _join(
    order: IntArray,
    firsts: IntArray,
    seconds: IntArray,
    saved: FloatArray,
    totals: FloatArray,
    limits: FloatArray,
    links: IntArray,
    far_end: IntArray,
) -> None:
    """Fill ``links``. A trip's two end stops know each other, and both hold its ``totals``."""
    for pair in order:
        a, b = firsts[pair], seconds[pair]
        if links[a, 1] >= 0 or links[b, 1] >= 0 or far_end[a] == b or saved[pair] < 0:
            continue
        load = totals[a, 0] + totals[b, 0]
        length = totals[a, 1] + totals[b, 1] - saved[pair]
        shift = totals[a, 2] + totals[b, 2] - saved[pair]
        if load > limits[0] or length > limits[1] or shift > limits[2]:
            continue
        links[a, int(links[a, 0] >= 0)], links[b, int(links[b, 0] >= 0)] = b, a
        a, b = far_end[a], far_end[b]
        far_end[a], far_end[b] = b, a
        for end in (a, b):
            totals[end, 0], totals[end, 1], totals[end, 2] = load, length, shift


@kernel(_nrt=False)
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
