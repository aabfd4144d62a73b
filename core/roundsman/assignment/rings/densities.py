"""Kernels for one block of stops and one ring: its density at each, and their pull on its beads."""

import math
from typing import NamedTuple

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel
from roundsman.assignment.blocks import INNER, Blocks
from roundsman.assignment.elementary import exp_of_64th
from roundsman.assignment.sweep import CUTOFF

FAR = 1e300


class Beads(NamedTuple):
    """K rings of M beads, and what has been worked out about them for B blocks of W lanes."""

    positions: FloatArray  # (K, M, 2)
    across: FloatArray  # (2, M, K) the same, for loops along the rings
    shares: FloatArray  # (K, M)
    sharpness: FloatArray  # (B, W) 1 / 2σ² for each stop
    ceilings: FloatArray  # (B, K) no stop of the block has a higher log-density under that ring
    n_kept: IntArray  # (B,) −1 until the block has its ceilings
    kept: IntArray  # (B, R) rings
    densities: FloatArray  # (B, R, W) their log-densities


@kernel(**INNER)
def find_ceilings(box: FloatArray, block: int, beads: Beads) -> None:
    """A ring's density is at most that of its nearest bead, at the nearest point of the box."""
    ceilings, across = beads.ceilings, beads.across
    _, n_beads, n_rings = across.shape
    left, right = box[block, 0, 0], box[block, 0, 1]
    bottom, top = box[block, 1, 0], box[block, 1, 1]
    for ring in range(n_rings):
        ceilings[block, ring] = FAR
    for bead in range(n_beads):
        for ring in range(n_rings):
            x = _outside(across[0, bead, ring], left, right)
            y = _outside(across[1, bead, ring], bottom, top)
            square, least = x * x + y * y, ceilings[block, ring]
            ceilings[block, ring] = square if square < least else least
    bluntest = beads.sharpness[block, 0]
    for lane in range(beads.sharpness.shape[1]):
        bluntest = min(bluntest, beads.sharpness[block, lane])
    for ring in range(n_rings):
        ceilings[block, ring] *= -bluntest * (1 - 1e-9)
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
    _log_densities(blocks.coordinates, block, beads, ring, place, lanes)
    return int(place)


@kernel(**INNER)
def _log_densities(
    coordinates: FloatArray, block: int, beads: Beads, ring: int, place: int, lanes: FloatArray
) -> None:
    """Summed relative to each stop's nearest bead, so that the sum cannot underflow."""
    totals, width = beads.densities, lanes.shape[1]
    for lane in range(width):
        lanes[0, lane], totals[block, place, lane] = FAR, 0.0
    for bead in range(beads.positions.shape[1]):
        bead_x, bead_y = beads.positions[ring, bead, 0], beads.positions[ring, bead, 1]
        for lane in range(width):
            x, y = coordinates[block, 0, lane] - bead_x, coordinates[block, 1, lane] - bead_y
            square, least = x * x + y * y, lanes[0, lane]
            lanes[0, lane] = square if square < least else least
    for lane in range(width):
        lanes[0, lane] *= -beads.sharpness[block, lane]
    for bead in range(beads.positions.shape[1]):
        if _relative_densities(coordinates, block, beads, ring, bead, lanes):
            share = beads.shares[ring, bead]
            for lane in range(width):
                totals[block, place, lane] += share * _power_64(lanes[1, lane])
    for lane in range(width):
        totals[block, place, lane] = lanes[0, lane] + math.log(totals[block, place, lane])


@kernel(inline="always")
def _relative_densities(
    coordinates: FloatArray, block: int, beads: Beads, ring: int, bead: int, lanes: FloatArray
) -> bool:
    """Row 1 of ``lanes`` gets the 64th root of the bead's density over exp(row 0), unless that is
    negligible at every stop."""
    bead_x, bead_y = beads.positions[ring, bead, 0], beads.positions[ring, bead, 1]
    near = 0
    for lane in range(lanes.shape[1]):
        x, y = coordinates[block, 0, lane] - bead_x, coordinates[block, 1, lane] - bead_y
        gap = -(x * x + y * y) * beads.sharpness[block, lane] - lanes[0, lane]
        lanes[1, lane] = gap
        near += gap > -CUTOFF
    for lane in range(lanes.shape[1] if near else 0):
        gap = lanes[1, lane]
        root = exp_of_64th(gap)
        lanes[1, lane] = root if gap > -CUTOFF else 0.0
    return near > 0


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

    With r a stop's share in a bead, times its weight over σ², they are Σ r and Σ r (x − bead).
    """
    place, coordinates = kept_place(blocks, block, beads, ring, lanes), blocks.coordinates
    for lane in range(len(memberships)):
        lanes[0, lane] = beads.densities[block, place, lane] if memberships[lane] > 0 else FAR
        memberships[lane] *= 2 * blocks.weights[block, lane] * beads.sharpness[block, lane]
    for bead in range(len(pulls)):
        if _relative_densities(coordinates, block, beads, ring, bead, lanes):
            bead_x, bead_y = beads.positions[ring, bead, 0], beads.positions[ring, bead, 1]
            total = east = north = 0.0
            for lane in range(len(memberships)):
                pull = memberships[lane] * _power_64(lanes[1, lane])
                total += pull
                east += pull * (coordinates[block, 0, lane] - bead_x)
                north += pull * (coordinates[block, 1, lane] - bead_y)
            for entry, value in enumerate((total, east, north)):
                pulls[bead, entry] += beads.shares[ring, bead] * value
