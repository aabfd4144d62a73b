"""Kernels for one block of stops and one ring: its density at each, and their pull on its beads."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel
from roundsman.assignment.blocks import INNER, Blocks
from roundsman.assignment.elementary import exp_of_64th, log_from_one

# A bead whose Gaussian is below exp(−REACH) = 2e-9 of the nearest bead's adds nothing to a stop.
REACH = 20.0
_FAR = 1e300
_LOWEST_CEILING = -1e38  # that single precision holds


class Beads(NamedTuple):
    """K rings of M beads, and what has been worked out about them for B blocks of W lanes."""

    positions: FloatArray  # (K, M, 2)
    across: FloatArray  # (2, M, K) the same, for loops across the rings
    shares: FloatArray  # (K, M)
    least_share: float
    sharpness: float  # 1 / 2σ²
    ceilings: NDArray[np.float32]  # (B, K) no stop of the block has a higher log-density there
    n_kept: IntArray  # (B,) −1 until the block has its ceilings
    kept: IntArray  # (B, R) rings
    densities: FloatArray  # (B, R, W) their log-densities


@kernel(**INNER)
def find_ceilings(box: FloatArray, block: int, beads: Beads, squares: FloatArray) -> None:
    """A ring's density is at most that of its nearest bead, at the nearest point of the box."""
    across = beads.across
    _, n_beads, n_rings = across.shape
    left, right = box[block, 0, 0], box[block, 0, 1]
    bottom, top = box[block, 1, 0], box[block, 1, 1]
    for ring in range(n_rings):
        squares[ring] = _FAR
    for bead in range(n_beads):
        for ring in range(n_rings):
            x = _outside(across[0, bead, ring], left, right)
            y = _outside(across[1, bead, ring], bottom, top)
            square, least = x * x + y * y, squares[ring]
            squares[ring] = square if square < least else least
    for ring in range(n_rings):
        ceiling = -squares[ring] * beads.sharpness * (1 - 1e-6)  # room for rounding
        beads.ceilings[block, ring] = max(ceiling, _LOWEST_CEILING)
    beads.n_kept[block] = 0


@kernel(**INNER)
def _outside(value: float, low: float, high: float) -> float:
    gap = low - value if low - value > value - high else value - high
    return gap if gap > 0 else 0.0


@kernel(**INNER)
def kept_place(blocks: Blocks, block: int, beads: Beads, ring: int, lanes: FloatArray) -> int:
    """Where the block keeps this ring's log-densities. If it has none, they are worked out."""
    for place in range(beads.n_kept[block]):
        if beads.kept[block, place] == ring:
            return place
    place = min(beads.n_kept[block], beads.kept.shape[1] - 1)
    beads.n_kept[block], beads.kept[block, place] = place + 1, ring
    _log_densities(blocks, block, beads, ring, beads.densities[block, place], lanes)
    return int(place)


@kernel(**INNER)
def _log_densities(
    blocks: Blocks, block: int, beads: Beads, ring: int, totals: FloatArray, lanes: FloatArray
) -> None:
    """Summed relative to each stop's nearest bead and to the least share, so a sum is 1 or more."""
    places, ring_beads = blocks.coordinates[block], beads.positions[ring]
    lowest = _nearest(places, ring_beads, beads.sharpness, lanes)
    for lane in range(len(totals)):
        totals[lane] = 0.0
    for bead in range(len(ring_beads)):
        x, y = ring_beads[bead, 0], ring_beads[bead, 1]
        if _reaches(blocks.box, block, x, y, beads.sharpness, lowest):
            _roots(places, x, y, beads.sharpness, lanes)
            share = beads.shares[ring, bead] / beads.least_share
            for lane in range(len(totals)):
                totals[lane] += share * _power_64(lanes[1, lane])
    base = math.log(beads.least_share)
    for lane in range(len(totals)):
        totals[lane] = base + lanes[0, lane] + log_from_one(totals[lane])


@kernel(**INNER)
def _nearest(places: FloatArray, ring: FloatArray, sharpness: float, lanes: FloatArray) -> float:
    """Put in row 0 of ``lanes`` the exponent of each stop's nearest bead. Returns the lowest."""
    for lane in range(lanes.shape[1]):
        lanes[0, lane] = _FAR
    for bead in range(len(ring)):
        bead_x, bead_y = ring[bead, 0], ring[bead, 1]
        for lane in range(lanes.shape[1]):
            x, y = places[0, lane] - bead_x, places[1, lane] - bead_y
            square, least = x * x + y * y, lanes[0, lane]
            lanes[0, lane] = square if square < least else least
    lowest = 0.0
    for lane in range(lanes.shape[1]):
        lanes[0, lane] *= -sharpness
        lowest = min(lowest, lanes[0, lane])
    return lowest


@kernel(inline="always")
def _reaches(
    box: FloatArray, block: int, x: float, y: float, sharpness: float, lowest: float
) -> bool:
    """Whether a bead's exponent comes within `REACH` of ``lowest`` anywhere in the block's box."""
    east = _outside(x, box[block, 0, 0], box[block, 0, 1])
    north = _outside(y, box[block, 1, 0], box[block, 1, 1])
    return (east * east + north * north) * sharpness * (1 - 1e-9) < REACH - lowest


@kernel(inline="always")
def _roots(places: FloatArray, x: float, y: float, sharpness: float, lanes: FloatArray) -> None:
    """Put in row 1 of ``lanes`` the 64th root of a bead's Gaussian over exp(row 0)."""
    for lane in range(lanes.shape[1]):
        east, north = places[0, lane] - x, places[1, lane] - y
        gap = -(east * east + north * north) * sharpness - lanes[0, lane]
        root = exp_of_64th(gap)
        lanes[1, lane] = root if gap > -REACH else 0.0


@kernel(inline="always")
def _power_64(value: float) -> float:
    for _ in range(6):
        value *= value
    return value


@kernel(**INNER)
def add_pulls(
    blocks: Blocks,
    block: int,
    beads: Beads,
    ring: int,
    memberships: FloatArray,
    lanes: FloatArray,
    pulls: FloatArray,
) -> None:
    """Share the (W,) memberships of a ring among its beads, and add to its (M, 3) ``pulls``.

    With r a stop's share in a bead, times its weight, they are Σ r and Σ r (x − bead).
    """
    place, places = kept_place(blocks, block, beads, ring, lanes), blocks.coordinates[block]
    lowest = _FAR
    for lane in range(len(memberships)):
        lanes[0, lane] = beads.densities[block, place, lane] if memberships[lane] > 0 else _FAR
        lowest = min(lowest, lanes[0, lane])
        memberships[lane] *= blocks.weights[block, lane]
    for bead in range(len(pulls)):
        x, y = beads.positions[ring, bead, 0], beads.positions[ring, bead, 1]
        if _reaches(blocks.box, block, x, y, beads.sharpness, lowest):
            _roots(places, x, y, beads.sharpness, lanes)
            total = east = north = 0.0
            for lane in range(len(memberships)):
                pull = memberships[lane] * _power_64(lanes[1, lane])
                total += pull
                east += pull * (places[0, lane] - x)
                north += pull * (places[1, lane] - y)
            for entry, value in enumerate((total, east, north)):
                pulls[bead, entry] += beads.shares[ring, bead] * value
