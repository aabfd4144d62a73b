"""Kernels that score one block of stops against the territories that can matter to it.

The score of stop i in territory k is what the E-step weighs:

    peak_k − |whitening_k (x_i − mean_k)|² + table[row_i, k] − penalty_ik − Σ_l price_lk · rate_il

For a Gaussian the first two terms are log φ_k N(x_i | μ_k, Σ_k). The table holds bans, and
the whole scores of stops that ride together. A territory that is a ring adds its log-density.

A pass starts with `open_block`, and then takes turns between `score_rows` and `call_up`.
"""

from typing import Any, NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import borrow, kernel_part
from roundsman._support.compiled.vectors import choose, lowest, strips
from roundsman.assignment.blocks import CONFINED, Blocks, aligned
from roundsman.assignment.rings import find_ceilings, kept_place

BANNED = -1e200  # finite, so that differences of scores are never NaN
UNSCORED = -1e300


class _Terms(NamedTuple):
    peaks: FloatArray  # (K,)
    means: FloatArray  # (D, K)
    whitening: FloatArray  # (M, K) a lower triangle row by row, or a diagonal alone
    prices: FloatArray  # (L, K)
    table: FloatArray  # (rows, K)
    penalties: FloatArray  # (N, K) in units; or empty
    unit: float  # a difference in score that is neither large nor small
    beads: Any  # `rings.Beads`, or None


class Terms(_Terms):
    """What the kernels know of the territories. They are compiled apart for each subclass."""

    in_plane = False  # whether there are just two features
    has_rings = False


class PlaneTerms(Terms):
    in_plane = True


class RingTerms(Terms):
    has_rings = True


class Scratch(NamedTuple):
    """One thread's working space. Row r of ``scores`` belongs to ``territories[r]``."""

    scores: FloatArray  # (K, W)
    territories: IntArray  # (K,)
    waiting: IntArray  # (K,) territories not scored yet that may still matter
    bounds: FloatArray  # (3, K) row 0: no stop of the block scores higher in that territory
    base_prices: FloatArray  # (L,) taken off every price while this block is scored
    best: FloatArray  # (W,) each lane's highest score so far
    lanes: FloatArray  # (D, W) for passing values
    listed: IntArray  # (LK, 3) the limit, row and place in the Hessian of each watched price
    leaders: FloatArray  # (T, W) each lane's best territories, as floats so that they fit vectors
    leading_scores: FloatArray  # (T, W)


def make_scratch(blocks: Blocks, n_territories: int, top: int) -> Scratch:
    """With room to rank each stop's ``top`` best territories."""
    _, n_features, width = blocks.coordinates.shape
    return Scratch(
        scores=aligned(n_territories, width),
        territories=np.empty(n_territories, dtype=np.int64),
        waiting=np.empty(n_territories, dtype=np.int64),
        bounds=np.empty((3, n_territories)),
        base_prices=np.empty(blocks.rates.shape[1]),
        best=aligned(width),
        lanes=aligned(n_features, width),
        listed=np.empty((blocks.rates.shape[1] * n_territories, 3), dtype=np.int64),
        leaders=np.empty((top, width)),
        leading_scores=np.empty((top, width)),
    )


@kernel_part
def open_block(blocks: Blocks, block: int, terms: Terms, scratch: Scratch) -> float:
    """Bound every territory's score in the block, and give row 0 to the likeliest territory.

    Returns that one's bound. Only differences between prices decide anything, and measuring them
    from its price keeps the bounds tight where all prices are high.
    """
    bounds = scratch.bounds
    if terms.in_plane:
        _bound_densities_in_plane(blocks.box, block, terms, bounds)
    else:
        _bound_densities(blocks.box, block, terms, bounds)
    if terms.has_rings:
        beads = borrow(terms.beads)
        if beads.n_kept[block] < 0:
            find_ceilings(blocks.box, block, beads, bounds[1])
        for ring in range(len(terms.peaks)):
            bounds[0, ring] += terms.unit * beads.ceilings[block, ring]
    nearby = scratch.territories[0] = bounds[0].argmax()
    if len(blocks.table_rows):
        _allow_for_table(blocks, block, terms, bounds)
    for limit in range(len(terms.prices)):
        base = scratch.base_prices[limit] = terms.prices[limit, nearby]
        lightest, heaviest = blocks.rate_box[block, limit, 0], blocks.rate_box[block, limit, 1]
        for territory in range(bounds.shape[1]):
            price = terms.prices[limit, territory] - base
            bounds[0, territory] -= price * (lightest if price > 0 else heaviest)
    for lanes in strips(len(scratch.best), 16):
        scratch.best[lanes] = UNSCORED
    ceiling = float(bounds[0, nearby])
    if len(blocks.table_rows):
        _insist_for_confined(blocks, block, terms.table, bounds)
    return ceiling


@kernel_part
def _insist_for_confined(blocks: Blocks, block: int, table: FloatArray, bounds: FloatArray) -> None:
    """See that every territory which is open to a confined stop gets scored."""
    for place in range(blocks.ruled[block, 0]):
        lane = blocks.ruled[block, 1 + place]
        for territory in range(bounds.shape[1] if blocks.confined[block, lane] else 0):
            if table[blocks.table_rows[block, lane], territory] > BANNED:
                bounds[0, territory] = 2 * CONFINED


@kernel_part
def _allow_for_table(blocks: Blocks, block: int, terms: Terms, bounds: FloatArray) -> None:
    """A penalty may raise a stop's score, and a bundle's score is in the table alone."""
    headroom = terms.unit * blocks.headroom[block]
    for territory in range(bounds.shape[1]):
        bounds[0, territory] += headroom
    for place in range(blocks.ruled[block, 0]):
        lane = blocks.ruled[block, 1 + place]
        if not blocks.alone[block, lane]:
            row = blocks.table_rows[block, lane]
            for territory in range(bounds.shape[1]):
                bounds[0, territory] = max(bounds[0, territory], terms.table[row, territory])


@kernel_part
def _bound_densities(box: FloatArray, block: int, terms: Terms, bounds: FloatArray) -> None:
    """Put in row 0 the most that each Gaussian gives inside the block's box.

    This is interval arithmetic: rows 1 and 2 hold the range of one whitened coordinate.
    """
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


@kernel_part
def _bound_densities_in_plane(
    box: FloatArray, block: int, terms: Terms, bounds: FloatArray
) -> None:
    """`_bound_densities` for two features, in one loop."""
    left, right = box[block, 0, 0], box[block, 0, 1]
    bottom, top = box[block, 1, 0], box[block, 1, 1]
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


@kernel_part
def call_up(
    scratch: Scratch, n_rows: int, n_waiting: int, promising: float, needed: float
) -> tuple[int, int]:
    """Give rows to waiting territories whose bound is ``promising``; drop those below ``needed``.

    On the first call, all wait but that of row 0. Returns the new numbers of rows and of those
    waiting.
    """
    waiting, bounds, opener = scratch.waiting, scratch.bounds, scratch.territories[0]
    first_call, still_waiting = n_waiting == len(waiting), 0
    for place in range(n_waiting):
        territory = place if first_call else waiting[place]
        bound = bounds[0, territory]
        if bound < needed or territory == opener:
            continue
        if bound >= promising:
            scratch.territories[n_rows] = territory
            n_rows += 1
        else:
            waiting[still_waiting] = territory
            still_waiting += 1
    return n_rows, still_waiting


@kernel_part
def score_rows(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, first: int, end: int
) -> None:
    """Fill these rows of ``scratch.scores``, and keep ``scratch.best`` up to date."""
    scores, best = scratch.scores, scratch.best
    for row in range(first, end):
        territory = scratch.territories[row]
        _densities(blocks, block, terms, scratch, row)
        if terms.has_rings:
            place = kept_place(blocks, block, borrow(terms.beads), territory, scratch.lanes)
            for lanes in strips(len(best), 16):
                scores[row, lanes] += terms.unit * terms.beads.densities[block, place, lanes]
        if len(blocks.table_rows):
            for place in range(blocks.ruled[block, 0]):
                lane = blocks.ruled[block, 1 + place]
                offset = terms.table[blocks.table_rows[block, lane], territory]
                if len(terms.penalties) and blocks.alone[block, lane]:
                    offset -= terms.unit * terms.penalties[blocks.stops[block, lane], territory]
                scores[row, lane] = scores[row, lane] * blocks.alone[block, lane] + offset
        for limit in range(len(terms.prices)):
            price = terms.prices[limit, territory] - scratch.base_prices[limit]
            for lanes in strips(len(best) if price else 0, 32):
                scores[row, lanes] -= price * blocks.rates[block, limit, lanes]
        for lanes in strips(len(best), 16):
            score, held = scores[row, lanes], best[lanes]
            best[lanes] = choose(score > held, score, held)


@kernel_part
def _densities(blocks: Blocks, block: int, terms: Terms, scratch: Scratch, row: int) -> None:
    """Fill a row of ``scratch.scores`` with what its territory's Gaussian gives."""
    _, n_features, width = blocks.coordinates.shape
    diagonal = len(terms.whitening) == n_features
    if terms.in_plane:  # given constants, the compiler unrolls the loops over features
        n_features, diagonal = 2, False
    territory, offsets = scratch.territories[row], scratch.lanes
    for lanes in strips(width, 32):
        entry, score = 0, terms.peaks[territory]
        for axis in range(n_features):
            offset = blocks.coordinates[block, axis, lanes] - terms.means[axis, territory]
            offsets[axis, lanes], before = offset, 0 if diagonal else axis
            whitened = terms.whitening[entry + before, territory] * offset
            for feature in range(before):
                whitened += terms.whitening[entry + feature, territory] * offsets[feature, lanes]
            entry, score = entry + before + 1, score - whitened * whitened
        scratch.scores[row, lanes] = score


@kernel_part
def least_of_free(blocks: Blocks, block: int, scores: FloatArray) -> float:
    """Of (W,) ``scores``, but for those of confined stops."""
    lows = -UNSCORED
    for lanes in strips(len(scores), 16):
        score = scores[lanes]
        if len(blocks.confined):
            score = score + blocks.confined[block, lanes]
        lows = choose(lows > score, score, lows)
    return lowest(lows)


@kernel_part
def take_base_charges(blocks: Blocks, block: int, scratch: Scratch, scores: FloatArray) -> None:
    """Take from (W,) ``scores`` what `open_block` left out of them."""
    for limit in range(len(scratch.base_prices)):
        for lanes in strips(len(scores), 16):
            scores[lanes] -= scratch.base_prices[limit] * blocks.rates[block, limit, lanes]
