"""Territories that are rings of small round Gaussians, called beads, as the E-step sees them.

The kernels take one block of stops and one ring. They give the ring's density at each stop, and the
stops' pull on its beads.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel_part
from roundsman._support.compiled.vectors import choose, strips, total
from roundsman.assignment.blocks import Blocks, Layout
from roundsman.assignment.elementary import exp_of_64th, log_from_one, power_64

# Rings whose densities a block keeps from one pass to the next. Any more are worked out again.
KEPT_RINGS = 40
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


@dataclass(frozen=True, eq=False)
class Rings:
    """Ring k adds ``log Σ_m share_km exp(−|x − bead_km|² / 2σ²)`` to the score of a stop at x.

    The search for prices makes several passes, so densities are kept once they are worked out.
    Two passes must not use one object at the same time.
    """

    beads: FloatArray  # (K, M, 2) in the first two features
    shares: FloatArray  # (K, M) above zero; each ring's sum to 1
    sigma: float
    _views: dict[Layout, Beads] = field(default_factory=dict, repr=False)

    def scores(self, points: FloatArray) -> FloatArray:
        """(N, K), in plain NumPy."""
        scores = np.empty((len(points), len(self.beads)))
        for ring, (beads, shares) in enumerate(zip(self.beads, self.shares, strict=True)):
            squares = cdist(points[:, :2], beads, "sqeuclidean")
            scores[:, ring] = logsumexp(squares / (-2 * self.sigma**2), axis=1, b=shares)
        return scores

    def view(self, layout: Layout) -> Beads:
        """The rings as the kernels take them, for these blocks of stops."""
        if layout not in self._views:
            (n_blocks, width), n_rings = layout.stops.shape, len(self.beads)
            self._views[layout] = Beads(
                positions=np.array(self.beads, np.float64, order="C"),
                across=np.array(self.beads.T, np.float64, order="C"),
                shares=np.array(self.shares, np.float64, order="C"),
                least_share=float(self.shares.min()),
                sharpness=float(0.5 / self.sigma**2),
                ceilings=np.empty((n_blocks, n_rings), dtype=np.float32),
                n_kept=np.full(n_blocks, -1),
                kept=np.empty((n_blocks, min(n_rings, KEPT_RINGS)), dtype=np.int64),
                densities=np.empty((n_blocks, min(n_rings, KEPT_RINGS), width)),
            )
        return self._views[layout]


@kernel_part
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
            square, held = x * x + y * y, squares[ring]
            squares[ring] = square if square < held else held
    for ring in range(n_rings):
        ceiling = -squares[ring] * beads.sharpness * (1 - 1e-6)  # room for rounding
        beads.ceilings[block, ring] = max(ceiling, _LOWEST_CEILING)
    beads.n_kept[block] = 0


@kernel_part
def _outside(value: float, low: float, high: float) -> float:
    gap = low - value if low - value > value - high else value - high
    return gap if gap > 0 else 0.0


@kernel_part
def kept_place(blocks: Blocks, block: int, beads: Beads, ring: int, spare: FloatArray) -> int:
    """Where the block keeps this ring's log-densities. If it has none, they are worked out."""
    for place in range(beads.n_kept[block]):
        if beads.kept[block, place] == ring:
            return place
    place = min(beads.n_kept[block], beads.kept.shape[1] - 1)
    beads.n_kept[block], beads.kept[block, place] = place + 1, ring
    _log_densities(blocks, block, beads, ring, beads.densities[block, place], spare)
    return int(place)


@kernel_part
def _log_densities(
    blocks: Blocks, block: int, beads: Beads, ring: int, totals: FloatArray, spare: FloatArray
) -> None:
    """Summed relative to each stop's nearest bead and to the least share, so a sum is 1 or more."""
    places, ring_beads = blocks.coordinates[block], beads.positions[ring]
    _nearest(places, ring_beads, beads.sharpness, spare[0])
    floor = min(spare[0])
    for lanes in strips(len(totals), 16):
        totals[lanes] = 0.0
    for bead in range(len(ring_beads)):
        x, y = ring_beads[bead, 0], ring_beads[bead, 1]
        if _reaches(blocks.box, block, x, y, beads.sharpness, floor):
            _roots(places, x, y, beads.sharpness, spare)
            share = beads.shares[ring, bead] / beads.least_share
            for lanes in strips(len(totals), 16):
                totals[lanes] += share * power_64(spare[1, lanes])
    base = math.log(beads.least_share)
    for lanes in strips(len(totals), 16):
        totals[lanes] = base + spare[0, lanes] + log_from_one(totals[lanes])


@kernel_part
def _nearest(places: FloatArray, ring: FloatArray, sharpness: float, exponents: FloatArray) -> None:
    """Write the exponent of each stop's nearest bead."""
    for lanes in strips(len(exponents), 16):
        nearest = _FAR
        for bead in range(len(ring)):
            x, y = places[0, lanes] - ring[bead, 0], places[1, lanes] - ring[bead, 1]
            square = x * x + y * y
            nearest = choose(nearest > square, square, nearest)
        exponents[lanes] = -sharpness * nearest


@kernel_part
def _reaches(
    box: FloatArray, block: int, x: float, y: float, sharpness: float, floor: float
) -> bool:
    """Whether a bead's exponent comes within `REACH` of ``floor`` anywhere in the block's box."""
    east = _outside(x, box[block, 0, 0], box[block, 0, 1])
    north = _outside(y, box[block, 1, 0], box[block, 1, 1])
    return (east * east + north * north) * sharpness * (1 - 1e-9) < REACH - floor


@kernel_part
def _roots(places: FloatArray, x: float, y: float, sharpness: float, spare: FloatArray) -> None:
    """Put in row 1 of ``spare`` the 64th root of a bead's Gaussian over exp(row 0)."""
    for lanes in strips(spare.shape[1], 16):
        east, north = places[0, lanes] - x, places[1, lanes] - y
        gap = -sharpness * (east * east + north * north) - spare[0, lanes]
        spare[1, lanes] = choose(gap > -REACH, exp_of_64th(gap), 0.0)


@kernel_part
def add_pulls(
    blocks: Blocks,
    block: int,
    beads: Beads,
    ring: int,
    memberships: FloatArray,
    spare: FloatArray,
    pulls: FloatArray,
) -> None:
    """Share the (W,) memberships of a ring among its beads, and add to its (M, 3) ``pulls``.

    With r a stop's share in a bead, times its weight, they are Σ r and Σ r (x − bead).
    """
    place, places = kept_place(blocks, block, beads, ring, spare), blocks.coordinates[block]
    for lanes in strips(len(memberships), 16):
        densities = beads.densities[block, place, lanes]
        spare[0, lanes] = choose(memberships[lanes] > 0.0, densities, _FAR)
        memberships[lanes] *= blocks.weights[block, lanes]
    floor = min(spare[0])
    for bead in range(len(pulls)):
        x, y = beads.positions[ring, bead, 0], beads.positions[ring, bead, 1]
        if _reaches(blocks.box, block, x, y, beads.sharpness, floor):
            _roots(places, x, y, beads.sharpness, spare)
            weight = east = north = 0.0
            for lanes in strips(len(memberships), 8):
                pull = memberships[lanes] * power_64(spare[1, lanes])
                weight += pull
                east += pull * (places[0, lanes] - x)
                north += pull * (places[1, lanes] - y)
            for entry, value in enumerate((total(weight), total(east), total(north))):
                pulls[bead, entry] += beads.shares[ring, bead] * value
