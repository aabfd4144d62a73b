"""Kernels that score one block of stops against the territories that can matter to it.

The score of stop i in territory k is what the E-step weighs:

    peak_k − |whitening_k (x_i − mean_k)|² + table[row_i, k] − Σ_l price_lk · rate_il

For a Gaussian the first two terms are log φ_k N(x_i | μ_k, Σ_k). The table holds bans and
penalties. Each inner loop runs along a block's lanes, or along the territories, so that it
compiles to SIMD instructions.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel
from roundsman.assignment.blocks import INNER, Blocks

BANNED = -1e200  # finite, so that differences of scores are never NaN
UNSCORED = -1e300


class Terms(NamedTuple):
    """What the kernels know of the territories."""

    peaks: FloatArray  # (K,)
    means: FloatArray  # (D, K)
    whitening: FloatArray  # (M, K) a lower triangle row by row, or a diagonal alone
    prices: FloatArray  # (L, K)
    table: FloatArray  # (rows, K)
    unit: float  # a difference in score that is neither large nor small


class Scratch(NamedTuple):
    """One thread's working space. Row r of ``scores`` belongs to ``territories[r]``."""

    scores: FloatArray  # (K, W)
    territories: IntArray  # (K,)
    waiting: IntArray  # (K,) territories not scored yet that may still matter
    bounds: FloatArray  # (3, K) row 0: no stop of the block scores higher in that territory
    base_prices: FloatArray  # (L,) taken off every price while this block is scored
    best: FloatArray  # (W,) each lane's highest score so far
    lanes: FloatArray  # (D, W) for passing values
    challengers: IntArray  # (W,) for passing territories
    listed: IntArray  # (LK, 3) the limit, row and place in the Hessian of each watched price


def make_scratch(blocks: Blocks, n_territories: int) -> Scratch:
    _, n_features, width = blocks.coordinates.shape
    return Scratch(
        scores=np.empty((n_territories, width)),
        territories=np.empty(n_territories, dtype=np.int64),
        waiting=np.empty(n_territories, dtype=np.int64),
        bounds=np.empty((3, n_territories)),
        base_prices=np.empty(blocks.rates.shape[1]),
        best=np.empty(width),
        lanes=np.empty((n_features, width)),
        challengers=np.empty(width, dtype=np.int64),
        listed=np.empty((blocks.rates.shape[1] * n_territories, 3), dtype=np.int64),
    )


@kernel(inline="always")
def bound_densities(box: FloatArray, block: int, terms: Terms, bounds: FloatArray) -> None:
    """Put in row 0 the most that each Gaussian gives inside the block's box."""
    if len(terms.means) == 2:
        _bound_densities_in_plane(box, block, terms, bounds)
    else:
        _bound_densities(box, block, terms, bounds)


@kernel(**INNER)
def open_block(blocks: Blocks, block: int, terms: Terms, scratch: Scratch) -> float:
    """Add rules and prices to the densities' bounds, and give row 0 to the likeliest territory.

    Returns that one's bound. Only differences between prices decide anything, and measuring them
    from its price keeps the bounds tight where all prices are high.
    """
    bounds = scratch.bounds
    nearby = _highest(bounds)
    if len(blocks.table_rows):
        _allow_for_table(blocks, block, terms.table, bounds)
    scratch.territories[0] = nearby
    for limit in range(len(terms.prices)):
        base = scratch.base_prices[limit] = terms.prices[limit, nearby]
        lightest, heaviest = blocks.rate_box[block, limit, 0], blocks.rate_box[block, limit, 1]
        for territory in range(bounds.shape[1]):
            price = terms.prices[limit, territory] - base
            bounds[0, territory] -= price * (lightest if price > 0 else heaviest)
    for lane in range(len(scratch.best)):
        scratch.best[lane] = UNSCORED
    return float(bounds[0, nearby])


@kernel(**INNER)
def _allow_for_table(blocks: Blocks, block: int, table: FloatArray, bounds: FloatArray) -> None:
    """A penalty may raise a stop's score, and a bundle's score is in the table alone."""
    for territory in range(bounds.shape[1]):
        bounds[0, territory] += blocks.headroom[block]
    for place in range(blocks.ruled[block, 0]):
        lane = blocks.ruled[block, 1 + place]
        if not blocks.alone[block, lane]:
            row = blocks.table_rows[block, lane]
            for territory in range(bounds.shape[1]):
                bounds[0, territory] = max(bounds[0, territory], table[row, territory])


@kernel(**INNER)
def _bound_densities(box: FloatArray, block: int, terms: Terms, bounds: FloatArray) -> None:
    """Interval arithmetic: rows 1 and 2 hold the range of one whitened coordinate."""
    n_features, n_territories = terms.means.shape
    diagonal = len(terms.whitening) == n_features
    for territory in range(n_territories):
        bounds[0, territory] = terms.peaks[territory]
        bounds[1, territory] = bounds[2, territory] = 0.0
    entry = 0
    for axis in range(n_features):
        for feature in range(axis if diagonal else 0, axis + 1):
            low, high = box[block, feature, 0], box[block, feature, 1]
            for territory in range(n_territories):
                factor, mean = terms.whitening[entry, territory], terms.means[feature, territory]
                one, other = factor * (low - mean), factor * (high - mean)
                bounds[1, territory] += one if one < other else other
                bounds[2, territory] += other if one < other else one
            entry += 1
        for territory in range(n_territories):
            above, below = bounds[1, territory], -bounds[2, territory]
            gap = above if above > below else below
            bounds[0, territory] -= gap * gap if gap > 0 else 0.0
            bounds[1, territory] = bounds[2, territory] = 0.0


@kernel(**INNER)
def _bound_densities_in_plane(
    box: FloatArray, block: int, terms: Terms, bounds: FloatArray
) -> None:
    """`_bound_densities` for two features, in one loop."""
    left, right, bottom, top = (
        box[block, 0, 0],
        box[block, 0, 1],
        box[block, 1, 0],
        box[block, 1, 1],
    )
    for territory in range(len(terms.peaks)):
        mean_x, mean_y = terms.means[0, territory], terms.means[1, territory]
        xx, yx = terms.whitening[0, territory], terms.whitening[1, territory]
        yy = terms.whitening[2, territory]
        x, y = (left - mean_x) + (right - mean_x), (bottom - mean_y) + (top - mean_y)
        along = abs(xx * x) - xx * (right - left)
        across = abs(yx * x + yy * y) - abs(yx) * (right - left) - yy * (top - bottom)
        along, across = along if along > 0 else 0.0, across if across > 0 else 0.0
        # All lengths are doubled, hence a quarter: a little less, to allow for rounding.
        bounds[0, territory] = terms.peaks[territory] - (along * along + across * across) * 0.2499


@kernel(**INNER)
def _highest(bounds: FloatArray) -> int:
    highest, value = 0, bounds[0, 0]
    for territory in range(bounds.shape[1]):
        if bounds[0, territory] > value:
            highest, value = territory, bounds[0, territory]
    return highest


@kernel(**INNER)
def call_up(
    scratch: Scratch, n_rows: int, n_waiting: int, promising: float, needed: float, first: bool
) -> tuple[int, int]:
    """Give rows to waiting territories whose bound is ``promising``; drop those below ``needed``.

    On the ``first`` call, all wait but that of row 0. Returns the new numbers of rows and of
    waiting territories.
    """
    still_waiting, opener = 0, scratch.territories[0]
    for place in range(n_waiting):
        territory = place if first else scratch.waiting[place]
        bound = scratch.bounds[0, territory]
        if bound < needed or territory == opener:
            continue
        if bound >= promising:
            scratch.territories[n_rows] = territory
            n_rows += 1
        else:
            scratch.waiting[still_waiting] = territory
            still_waiting += 1
    return n_rows, still_waiting


@kernel(inline="always")
def fill_densities(
    coordinates: FloatArray, block: int, terms: Terms, scratch: Scratch, first: int, end: int
) -> None:
    """Fill these rows of ``scratch.scores`` with what their Gaussians give."""
    if len(terms.means) == 2:
        _densities_in_plane(coordinates, block, terms, scratch, first, end)
    else:
        _densities(coordinates, block, terms, scratch, first, end)


@kernel(**INNER)
def score_rows(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, first: int, end: int
) -> None:
    """Add rules and prices to these rows of densities, and keep ``scratch.best`` up to date."""
    scores, best = scratch.scores, scratch.best
    for row in range(first, end):
        territory = scratch.territories[row]
        if len(blocks.table_rows):
            for place in range(blocks.ruled[block, 0]):
                lane = blocks.ruled[block, 1 + place]
                offset = terms.table[blocks.table_rows[block, lane], territory]
                scores[row, lane] = scores[row, lane] * blocks.alone[block, lane] + offset
        for limit in range(len(terms.prices)):
            price = terms.prices[limit, territory] - scratch.base_prices[limit]
            for lane in range(len(best) if price else 0):
                scores[row, lane] -= price * blocks.rates[block, limit, lane]
        for lane in range(len(best)):
            score, highest = scores[row, lane], best[lane]
            best[lane] = score if score > highest else highest


@kernel(**INNER)
def _densities(
    coordinates: FloatArray, block: int, terms: Terms, scratch: Scratch, first: int, end: int
) -> None:
    scores, lanes = scratch.scores, scratch.lanes
    _, n_features, width = coordinates.shape
    diagonal = len(terms.whitening) == n_features
    for row in range(first, end):
        territory = scratch.territories[row]
        peak = terms.peaks[territory]
        for lane in range(width):
            scores[row, lane] = peak
        entry = 0
        for axis in range(n_features):
            for lane in range(width):
                lanes[0, lane] = 0.0
            for feature in range(axis if diagonal else 0, axis + 1):
                factor, mean = terms.whitening[entry, territory], terms.means[feature, territory]
                for lane in range(width):
                    lanes[0, lane] += factor * (coordinates[block, feature, lane] - mean)
                entry += 1
            for lane in range(width):
                scores[row, lane] -= lanes[0, lane] * lanes[0, lane]


@kernel(**INNER)
def _densities_in_plane(
    coordinates: FloatArray, block: int, terms: Terms, scratch: Scratch, first: int, end: int
) -> None:
    """`_densities` for two features, in one loop."""
    for row in range(first, end):
        territory = scratch.territories[row]
        peak = terms.peaks[territory]
        mean_x, mean_y = terms.means[0, territory], terms.means[1, territory]
        xx, yx = terms.whitening[0, territory], terms.whitening[1, territory]
        yy = terms.whitening[2, territory]
        for lane in range(coordinates.shape[2]):
            x, y = coordinates[block, 0, lane] - mean_x, coordinates[block, 1, lane] - mean_y
            along, across = xx * x, yx * x + yy * y
            scratch.scores[row, lane] = peak - along * along - across * across


@kernel(**INNER)
def least(values: FloatArray) -> float:
    """Of a multiple of four values. Four running minima do not wait for each other."""
    a, b, c, d = values[0], values[1], values[2], values[3]
    for lane in range(4, len(values), 4):
        a, b = min(a, values[lane]), min(b, values[lane + 1])
        c, d = min(c, values[lane + 2]), min(d, values[lane + 3])
    return float(min(min(a, b), min(c, d)))


@kernel(**INNER)
def base_charge(blocks: Blocks, block: int, scratch: Scratch, lane: int) -> float:
    """What `open_block` left out of each of this lane's scores."""
    charge = 0.0
    for limit in range(len(scratch.base_prices)):
        charge += scratch.base_prices[limit] * blocks.rates[block, limit, lane]
    return charge
