"""The fused pass: scores, memberships and all their sums, a block at a time, with no N×K array."""

from typing import NamedTuple

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel
from roundsman.assignment.blocks import INNER, LEAN, Blocks, as_int
from roundsman.assignment.elementary import exp_of_64th, log_from_one
from roundsman.assignment.scores import (
    Scratch,
    Terms,
    base_charge,
    bound_densities,
    call_up,
    fill_densities,
    least,
    open_block,
    score_rows,
)

# A membership below exp(−CUTOFF) = 1.4e-11 of a stop's largest is taken as zero.
CUTOFF = 25.0
# Territories that share less of a block than this are left out of the Hessian. That can cost
# Newton's method a step, and cannot move the prices that it ends on.
FAINT = 1e-4


class Sums(NamedTuple):
    """The results, apart for each of C chunks of blocks. An empty array is not wanted."""

    chunks: IntArray  # (C + 1,) the first block of each chunk
    log_totals: FloatArray  # (B, W) log Σ_k exp(score), or the best score for hard memberships
    objective: FloatArray  # (C,) the weighted sum of those
    loads: FloatArray  # (C, L, K)
    moments: FloatArray  # (C, K, 1 + D + M) Σ q, Σ q (x − μ), Σ q (x − μ)(x − μ)ᵀ as whitening is
    n_pairs: IntArray  # (C,) may pass the room there is, and then the pass must be repeated
    places: IntArray  # (L, K) given: each watched price's place in the Hessian, or −1
    pairs: IntArray  # (C, room, 2) places of prices whose territories share stops in some block
    couplings: FloatArray  # (C, room) Σ weight · rate_l · rate_m · q_a · (δ_ab − q_b)


@kernel(**LEAN)
def sweep_chunks(
    blocks: Blocks, terms: Terms, scratch: Scratch, sums: Sums, hard: bool, first: int, stride: int
) -> None:
    """Add every ``stride``-th chunk to ``sums``."""
    for chunk in range(first, len(sums.objective), stride):
        for block in range(sums.chunks[chunk], sums.chunks[chunk + 1]):
            margin = 0.0 if hard else CUTOFF
            n_rows = _score_block(blocks, block, terms, scratch, margin)
            n_rows = drop_negligible(scratch, n_rows, margin)
            if hard:
                _harden(scratch, n_rows)
            else:
                soften(scratch, n_rows)
            add_block(blocks, block, terms, scratch, n_rows, sums, chunk)


@kernel(inline="always")
def add_block(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, n_rows: int, sums: Sums, chunk: int
) -> None:
    """Add the block's memberships to all the sums that are wanted."""
    _add_totals(blocks, block, scratch, n_rows, sums, chunk)
    if sums.moments.size:
        if len(terms.means) == 2:
            _add_moments_in_plane(blocks, block, terms, scratch, n_rows, sums, chunk)
        else:
            _add_moments(blocks, block, terms, scratch, n_rows, sums, chunk)
    if sums.pairs.size:
        _add_couplings(blocks, block, scratch, n_rows, sums, chunk)


@kernel(inline="always")
def _score_block(blocks: Blocks, block: int, terms: Terms, scratch: Scratch, margin: float) -> int:
    """Score every territory that may come within ``margin`` of some stop's best.

    The most promising go first, because their scores rule out most of the others.
    """
    bound_densities(blocks.box, block, terms, scratch.bounds)
    top = open_block(blocks, block, terms, scratch)
    scored, n_rows, n_waiting = as_int(0), as_int(1), len(terms.peaks)
    while True:
        fill_densities(blocks.coordinates, block, terms, scratch, scored, n_rows)
        score_rows(blocks, block, terms, scratch, scored, n_rows)
        if not n_waiting:
            break
        needed = least(scratch.best) - margin - 1e-12 * (terms.unit + abs(top))
        promising = needed if scored else top - (top - needed) / 8
        first_call, scored = not scored, n_rows
        n_rows, n_waiting = call_up(scratch, n_rows, n_waiting, promising, needed, first_call)
    return n_rows


@kernel(**INNER)
def drop_negligible(scratch: Scratch, n_rows: int, margin: float) -> int:
    """Keep the rows that come within ``margin`` of some stop's best."""
    scores, best = scratch.scores, scratch.best
    for row in range(n_rows - 1, -1, -1):
        close = 0
        for lane in range(len(best)):
            close += scores[row, lane] - best[lane] >= -margin
        if not close:
            n_rows -= 1
            scratch.territories[row] = scratch.territories[n_rows]
            for lane in range(len(best)):
                scores[row, lane] = scores[n_rows, lane]
    return n_rows


@kernel(**INNER)
def soften(scratch: Scratch, n_rows: int) -> None:
    """Turn scores into memberships q ∝ exp(score), and ``best`` into log Σ exp(score)."""
    scores, best, totals = scratch.scores, scratch.best, scratch.lanes
    for lane in range(len(best)):
        totals[0, lane] = 0.0
    for row in range(n_rows):
        for lane in range(len(best)):
            gap = scores[row, lane] - best[lane]
            root = exp_of_64th(gap)
            scores[row, lane] = root if gap > -CUTOFF else 0.0
        for lane in range(len(best)):  # in one loop with the above, the processor would stall
            share = scores[row, lane]
            for _ in range(6):
                share *= share
            scores[row, lane] = share
            totals[0, lane] += share
    for lane in range(len(best)):
        best[lane] += log_from_one(totals[0, lane])
    for lane in range(len(best)):
        totals[0, lane] = 1 / totals[0, lane]
    for row in range(n_rows):
        for lane in range(len(best)):
            scores[row, lane] *= totals[0, lane]


@kernel(**INNER)
def _harden(scratch: Scratch, n_rows: int) -> None:
    """Turn scores into memberships of 1 for each stop's best territory, and 0 for the others."""
    scores, best, unplaced = scratch.scores, scratch.best, scratch.lanes
    for lane in range(len(best)):
        unplaced[0, lane] = 1.0
    for row in range(n_rows):
        for lane in range(len(best)):
            left = unplaced[0, lane]
            share = left if scores[row, lane] >= best[lane] else 0.0
            scores[row, lane] = share
            unplaced[0, lane] = left - share


@kernel(**INNER)
def _add_totals(
    blocks: Blocks, block: int, scratch: Scratch, n_rows: int, sums: Sums, chunk: int
) -> None:
    """Add the block to the objective and to the loads."""
    best, weights = scratch.best, blocks.weights
    if len(scratch.base_prices):
        for lane in range(len(best)):
            best[lane] -= base_charge(blocks, block, scratch, lane)
    objective = 0.0
    for lane in range(len(best)):
        objective += weights[block, lane] * best[lane]
    sums.objective[chunk] += objective
    if sums.log_totals.size:
        for lane in range(len(best)):
            sums.log_totals[block, lane] = best[lane]
    for limit in range(len(scratch.base_prices)):
        for row in range(n_rows):
            load = 0.0
            for lane in range(len(best)):
                value = weights[block, lane] * blocks.rates[block, limit, lane]
                load += value * scratch.scores[row, lane]
            sums.loads[chunk, limit, scratch.territories[row]] += load


@kernel(**INNER)
def _add_moments(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, n_rows: int, sums: Sums, chunk: int
) -> None:
    """Moments are taken about the present means, so that no large numbers cancel."""
    _, n_features, width = blocks.coordinates.shape
    diagonal = len(terms.whitening) == n_features
    offsets, pulls = scratch.lanes, scratch.best
    for row in range(n_rows):
        territory = scratch.territories[row]
        count = 0.0
        for lane in range(width):
            count += blocks.weights[block, lane] * scratch.scores[row, lane]
        sums.moments[chunk, territory, 0] += count
        entry = 1 + n_features
        for axis in range(n_features):
            mean, first = terms.means[axis, territory], 0.0
            for lane in range(width):
                offsets[axis, lane] = blocks.coordinates[block, axis, lane] - mean
            for lane in range(width):
                pull = blocks.weights[block, lane] * scratch.scores[row, lane] * offsets[axis, lane]
                pulls[lane] = pull
                first += pull
            sums.moments[chunk, territory, 1 + axis] += first
            for feature in range(axis if diagonal else 0, axis + 1):
                second = 0.0
                for lane in range(width):
                    second += pulls[lane] * offsets[feature, lane]
                sums.moments[chunk, territory, entry] += second
                entry += 1


@kernel(**INNER)
def _add_moments_in_plane(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, n_rows: int, sums: Sums, chunk: int
) -> None:
    """`_add_moments` for two features, in one loop."""
    coordinates = blocks.coordinates
    for row in range(n_rows):
        territory = scratch.territories[row]
        mean_x, mean_y = terms.means[0, territory], terms.means[1, territory]
        count = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
        for lane in range(coordinates.shape[2]):
            x, y = coordinates[block, 0, lane] - mean_x, coordinates[block, 1, lane] - mean_y
            share = blocks.weights[block, lane] * scratch.scores[row, lane]
            count += share
            sum_x += share * x
            sum_y += share * y
            sum_xx += share * x * x
            sum_xy += share * x * y
            sum_yy += share * y * y
        for entry, moment in enumerate((count, sum_x, sum_y, sum_xx, sum_xy, sum_yy)):
            sums.moments[chunk, territory, entry] += moment


@kernel(**INNER)
def _add_couplings(
    blocks: Blocks, block: int, scratch: Scratch, n_rows: int, sums: Sums, chunk: int
) -> None:
    """List the block's part of the Hessian, for each two watched prices that it feels."""
    shares, pulls, totals = scratch.scores, scratch.best, scratch.lanes
    rates, listed = blocks.rates, scratch.listed
    n_listed = _list_watched(scratch, n_rows, sums.places)
    pair = sums.n_pairs[chunk]
    sums.n_pairs[chunk] += n_listed * (n_listed + 1) // 2
    if sums.n_pairs[chunk] > sums.pairs.shape[1]:
        return
    for one in range(n_listed):
        limit, row, pulled = listed[one, 0], listed[one, 1], -1
        for other in range(one + 1):
            other_limit, other_row, coupling = listed[other, 0], listed[other, 1], 0.0
            if other_limit != pulled:
                pulled = other_limit
                for lane in range(len(pulls)):
                    both = rates[block, limit, lane] * rates[block, other_limit, lane]
                    pulls[lane] = blocks.weights[block, lane] * both * shares[row, lane]
            if other_row == row:
                for lane in range(len(pulls)):
                    coupling += pulls[lane] * (totals[0, lane] - shares[row, lane])
            else:
                for lane in range(len(pulls)):
                    coupling -= pulls[lane] * shares[other_row, lane]
            sums.pairs[chunk, pair, 0] = listed[one, 2]
            sums.pairs[chunk, pair, 1] = listed[other, 2]
            sums.couplings[chunk, pair] = coupling
            pair += 1


@kernel(**INNER)
def _list_watched(scratch: Scratch, n_rows: int, places: IntArray) -> int:
    """Fill ``listed`` for the rows that are not faint, and ``lanes`` with their sum of shares."""
    shares, totals, rows, listed = scratch.scores, scratch.lanes, scratch.waiting, scratch.listed
    n_present = n_listed = 0
    for lane in range(shares.shape[1]):
        totals[0, lane] = 0.0
    for row in range(n_rows):
        present = 0.0
        for lane in range(shares.shape[1]):
            present += shares[row, lane]
        if present > FAINT:
            rows[n_present] = row
            n_present += 1
            for lane in range(shares.shape[1]):
                totals[0, lane] += shares[row, lane]
    for limit in range(len(places) if n_present > 1 else 0):
        for row in range(n_present):
            place = places[limit, scratch.territories[rows[row]]]
            if place >= 0:
                listed[n_listed, 0], listed[n_listed, 1] = limit, rows[row]
                listed[n_listed, 2] = place
                n_listed += 1
    return n_listed
