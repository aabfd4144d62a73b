"""The passes over the stops. Each takes a block at a time, and needs no N×K array.

`sweep_chunks` fuses the scores, the memberships and all their sums. `rank_blocks` finds each stop's
best few territories. `sweep_rivals` is the first for several mixtures at once. Each thread calls a
pass with its own number and its own `Scratch`.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import SIMD, borrow, kernel, kernel_part
from roundsman._support.compiled.vectors import choose, highest, strips, total
from roundsman.assignment.blocks import Blocks
from roundsman.assignment.elementary import exp_of_64th, log_from_one, power_64
from roundsman.assignment.rings import add_pulls
from roundsman.assignment.scores import (
    UNSCORED,
    Scratch,
    Terms,
    call_up,
    least_of_free,
    open_block,
    score_rows,
    take_base_charges,
)

# A membership below exp(−CUTOFF) = 1.4e-11 of a stop's largest is taken as zero.
CUTOFF = 25.0
# Territories that share less of a block than this are left out of the Hessian. That can cost
# Newton's method a step, and cannot move the prices that it ends on.
FAINT = 1e-4


class Sums(NamedTuple):
    """The results, apart for each of C chunks of blocks. An array left empty is not wanted."""

    objective: FloatArray  # (C,) the weighted sum of the log totals
    loads: FloatArray  # (C, L, K)
    n_pairs: IntArray  # (C,) may pass the room there is, and then the pass must be repeated
    hard: bool = False  # given: whether each stop goes whole to its best territory
    # (B, W) log Σ_k exp(score), or the best score for hard memberships
    log_totals: FloatArray = np.empty((0, 0))
    # (C, K, 1 + D + M) Σ q, Σ q (x − μ), and Σ q (x − μ)(x − μ)ᵀ packed as the whitening is
    moments: FloatArray = np.empty((0, 0, 0))
    # (L, K) given: each watched price's place in the Hessian, or −1
    places: IntArray = np.empty((0, 0), dtype=np.int64)
    # (C, room, 2) places of prices whose territories share stops in some block
    pairs: IntArray = np.empty((0, 0, 2), dtype=np.int64)
    # (C, room) Σ weight · rate_l · rate_m · q_a · (δ_ab − q_b), halved for a price with itself
    couplings: FloatArray = np.empty((0, 0))
    pulls: FloatArray = np.empty((0, 0, 0, 3))  # (C, K, M, 3) on the beads: see `add_pulls`


class Ranking(NamedTuple):
    """Each stop's best T territories, best first."""

    territories: IntArray  # (N, T)
    scores: FloatArray  # (N, T)


@kernel(fastmath=SIMD)
def sweep_chunks(
    blocks: Blocks, terms: Terms, scratch: Scratch, sums: Sums, thread: int, n_threads: int
) -> None:
    """Add this thread's chunks to ``sums``."""
    blocks, terms, scratch, sums = borrow(blocks), borrow(terms), borrow(scratch), borrow(sums)
    n_blocks, n_chunks = len(blocks.box), len(sums.objective)
    margin = 0.0 if sums.hard else CUTOFF
    for chunk in range(thread, n_chunks, n_threads):
        for block in range(n_blocks * chunk // n_chunks, n_blocks * (chunk + 1) // n_chunks):
            n_rows = _score_block(blocks, block, terms, scratch, margin)
            n_rows = _share_out(scratch, n_rows, sums.hard)
            _add_block(blocks, block, terms, scratch, n_rows, sums, chunk)


@kernel(fastmath=SIMD)
def sweep_rivals(
    blocks: Blocks,
    terms: Terms,
    scratch: Scratch,
    sums: Sums,
    rivals: IntArray,
    thread: int,
    n_threads: int,
) -> None:
    """Add this thread's mixtures to ``sums``, which has an objective for each and one chunk.

    A row of ``rivals`` has a mixture's first component, their number, and its span of blocks.
    """
    blocks, terms, scratch, sums = borrow(blocks), borrow(terms), borrow(scratch), borrow(sums)
    for rival in range(thread, len(rivals), n_threads):
        size = rivals[rival, 1]
        for block in range(rivals[rival, 2], min(rivals[rival, 3], len(blocks.box))):
            for row in range(size):
                scratch.territories[row] = rivals[rival, 0] + row
            for lanes in strips(len(scratch.best), 16):
                scratch.best[lanes] = UNSCORED
            score_rows(blocks, block, terms, scratch, 0, size)
            n_rows = _share_out(scratch, size, sums.hard)
            _add_totals(blocks, block, scratch, n_rows, sums, rival)
            _add_any_moments(blocks, block, terms, scratch, n_rows, sums, 0)


@kernel_part
def _share_out(scratch: Scratch, n_rows: int, hard: bool) -> int:
    """Turn scores into memberships. Returns the number of rows that have any."""
    n_rows = _drop_negligible(scratch, n_rows, 0.0 if hard else CUTOFF)
    if hard:
        _harden(scratch, n_rows)
    else:
        _soften(scratch, n_rows)
    return n_rows


@kernel_part
def _score_block(blocks: Blocks, block: int, terms: Terms, scratch: Scratch, margin: float) -> int:
    """Score every territory that may be among a stop's leaders, or within ``margin`` of its best.

    The most promising go first, because their scores rule out most of the others. A sweep has no
    leaders. Returns the number of rows.
    """
    top, width = scratch.leaders.shape
    for place in range(top):
        for lanes in strips(width, 16):
            scratch.leading_scores[place, lanes], scratch.leaders[place, lanes] = UNSCORED, 0.0
    to_beat = scratch.leading_scores[top - 1] if top else scratch.best
    ceiling = open_block(blocks, block, terms, scratch)
    scored, n_rows, n_waiting = 0, 1, len(terms.peaks)
    reach, rounding = 0.0, 1e-12 * (terms.unit + abs(ceiling))
    while True:
        score_rows(blocks, block, terms, scratch, scored, n_rows)
        if top:
            _merge_rows(scratch, scored, n_rows)
        if not n_waiting:
            return n_rows
        needed = least_of_free(blocks, block, to_beat) - margin - rounding
        spread = ceiling - least_of_free(blocks, block, scratch.best) + margin
        reach = max(3 * reach, spread * max(top / 4, 1 / 8), 1e8 * rounding)
        promising = ceiling - reach if n_waiting > top else needed
        scored = n_rows
        n_rows, n_waiting = call_up(scratch, n_rows, n_waiting, promising, needed)


@kernel_part
def _drop_negligible(scratch: Scratch, n_rows: int, margin: float) -> int:
    """Keep the rows that come within ``margin`` of some stop's best."""
    scores, best = scratch.scores, scratch.best
    for row in range(n_rows - 1, -1, -1):
        closest = UNSCORED
        for lanes in strips(len(best), 16):
            gap = scores[row, lanes] - best[lanes]
            closest = choose(gap > closest, gap, closest)
        if highest(closest) < -margin:
            n_rows -= 1
            scratch.territories[row] = scratch.territories[n_rows]
            for lanes in strips(len(best), 16):
                scores[row, lanes] = scores[n_rows, lanes]
    return n_rows


@kernel_part
def _soften(scratch: Scratch, n_rows: int) -> None:
    """Turn scores into memberships q ∝ exp(score), and ``best`` into log Σ exp(score)."""
    scores, best = scratch.scores, scratch.best
    for row in range(n_rows):
        for lanes in strips(len(best), 16):
            gap = scores[row, lanes] - best[lanes]
            scores[row, lanes] = choose(gap > -CUTOFF, exp_of_64th(gap), 0.0)
    for lanes in strips(len(best), 16):  # in one loop with the above, the processor would stall
        totals = 0.0
        for row in range(n_rows):
            share = power_64(scores[row, lanes])
            scores[row, lanes], totals = share, totals + share
        best[lanes] += log_from_one(totals)
        scale = 1.0 / totals
        for row in range(n_rows):
            scores[row, lanes] *= scale


@kernel_part
def _harden(scratch: Scratch, n_rows: int) -> None:
    """Turn scores into memberships of 1 for each stop's best territory, and 0 for the others."""
    scores, best = scratch.scores, scratch.best
    for lanes in strips(len(best), 16):
        unplaced = 1.0
        for row in range(n_rows):
            share = choose(scores[row, lanes] >= best[lanes], unplaced, 0.0)
            scores[row, lanes], unplaced = share, unplaced - share


@kernel_part
def _add_block(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, n_rows: int, sums: Sums, chunk: int
) -> None:
    """Add the block's memberships to all the sums that are wanted."""
    _add_totals(blocks, block, scratch, n_rows, sums, chunk)
    if sums.moments.size:
        _add_any_moments(blocks, block, terms, scratch, n_rows, sums, chunk)
    if sums.pairs.size:
        _add_couplings(blocks, block, scratch, n_rows, sums, chunk)
    if terms.has_rings and sums.pulls.size:
        for row in range(n_rows):
            ring, shares = scratch.territories[row], scratch.scores[row]
            pulls = sums.pulls[chunk, ring]
            add_pulls(blocks, block, borrow(terms.beads), ring, shares, scratch.lanes, pulls)


@kernel_part
def _add_totals(
    blocks: Blocks, block: int, scratch: Scratch, n_rows: int, sums: Sums, chunk: int
) -> None:
    """Add the block to the objective and to the loads."""
    best, weights, objective = scratch.best, blocks.weights, 0.0
    take_base_charges(blocks, block, scratch, best)
    for lanes in strips(len(best), 16):
        objective += weights[block, lanes] * best[lanes]
        if sums.log_totals.size:
            sums.log_totals[block, lanes] = best[lanes]
    sums.objective[chunk] += total(objective)
    for limit in range(len(scratch.base_prices)):
        for row in range(n_rows):
            load = 0.0
            for lanes in strips(len(best), 16):
                value = weights[block, lanes] * blocks.rates[block, limit, lanes]
                load += value * scratch.scores[row, lanes]
            sums.loads[chunk, limit, scratch.territories[row]] += total(load)


@kernel_part
def _add_any_moments(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, n_rows: int, sums: Sums, chunk: int
) -> None:
    if terms.in_plane:
        _add_moments_in_plane(blocks, block, terms, scratch, n_rows, sums, chunk)
    else:
        _add_moments(blocks, block, terms, scratch, n_rows, sums, chunk)


@kernel_part
def _add_moments(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, n_rows: int, sums: Sums, chunk: int
) -> None:
    """Moments are taken about the present means, so that no large numbers cancel."""
    _, n_features, width = blocks.coordinates.shape
    diagonal = len(terms.whitening) == n_features
    offsets, pulls, shares = scratch.lanes, scratch.best, scratch.scores
    for row in range(n_rows):
        territory, count = scratch.territories[row], 0.0
        moments = sums.moments[chunk, territory]
        for lanes in strips(width, 16):
            count += blocks.weights[block, lanes] * shares[row, lanes]
        moments[0] += total(count)
        entry = 1 + n_features
        for axis in range(n_features):
            mean, first, square = terms.means[axis, territory], 0.0, 0.0
            for lanes in strips(width, 16):
                offset = blocks.coordinates[block, axis, lanes] - mean
                pull = blocks.weights[block, lanes] * shares[row, lanes] * offset
                offsets[axis, lanes], pulls[lanes] = offset, pull
                first, square = first + pull, square + pull * offset
            before = 0 if diagonal else axis
            moments[1 + axis] += total(first)
            moments[entry + before] += total(square)
            for feature in range(before):
                product = 0.0
                for lanes in strips(width, 16):
                    product += pulls[lanes] * offsets[feature, lanes]
                moments[entry + feature] += total(product)
            entry += before + 1


@kernel_part
def _add_moments_in_plane(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, n_rows: int, sums: Sums, chunk: int
) -> None:
    """`_add_moments` for two features, in one loop."""
    coordinates = blocks.coordinates
    for row in range(n_rows):
        territory = scratch.territories[row]
        mean_x, mean_y = terms.means[0, territory], terms.means[1, territory]
        count = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
        for lanes in strips(coordinates.shape[2], 4):
            x, y = coordinates[block, 0, lanes] - mean_x, coordinates[block, 1, lanes] - mean_y
            share = blocks.weights[block, lanes] * scratch.scores[row, lanes]
            pull_x, pull_y = share * x, share * y
            count, sum_x, sum_y = count + share, sum_x + pull_x, sum_y + pull_y
            sum_xx, sum_xy, sum_yy = sum_xx + pull_x * x, sum_xy + pull_x * y, sum_yy + pull_y * y
        sum_1 = total(count)
        moments = sum_1, total(sum_x), total(sum_y), total(sum_xx), total(sum_xy), total(sum_yy)
        for entry, moment in enumerate(moments):
            sums.moments[chunk, territory, entry] += moment


@kernel_part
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
                for lanes in strips(len(pulls), 16):
                    both = rates[block, limit, lanes] * rates[block, other_limit, lanes]
                    pulls[lanes] = blocks.weights[block, lanes] * both * shares[row, lanes]
            if other_row == row:
                for lanes in strips(len(pulls), 16):
                    coupling += pulls[lanes] * (totals[0, lanes] - shares[row, lanes])
            else:
                for lanes in strips(len(pulls), 16):
                    coupling -= pulls[lanes] * shares[other_row, lanes]
            sums.pairs[chunk, pair, 0] = listed[one, 2]
            sums.pairs[chunk, pair, 1] = listed[other, 2]
            sums.couplings[chunk, pair] = total(coupling) * (0.5 if other == one else 1.0)
            pair += 1


@kernel_part
def _list_watched(scratch: Scratch, n_rows: int, places: IntArray) -> int:
    """Fill ``listed`` for the rows that are not faint, and ``lanes`` with their sum of shares."""
    shares, totals, rows, listed = scratch.scores, scratch.lanes, scratch.waiting, scratch.listed
    n_present = n_listed = 0
    for lanes in strips(shares.shape[1], 16):
        totals[0, lanes] = 0.0
    for row in range(n_rows):
        present = 0.0
        for lanes in strips(shares.shape[1], 16):
            present += shares[row, lanes]
        if total(present) > FAINT:
            rows[n_present] = row
            n_present += 1
            for lanes in strips(shares.shape[1], 16):
                totals[0, lanes] += shares[row, lanes]
    for limit in range(len(places) if n_present > 1 else 0):
        for row in range(n_present):
            place = places[limit, scratch.territories[rows[row]]]
            if place >= 0:
                listed[n_listed, 0], listed[n_listed, 1] = limit, rows[row]
                listed[n_listed, 2] = place
                n_listed += 1
    return n_listed


@kernel(fastmath=SIMD)
def rank_blocks(
    blocks: Blocks, terms: Terms, scratch: Scratch, ranking: Ranking, thread: int, n_threads: int
) -> None:
    """Fill ``ranking`` for the stops of this thread's blocks."""
    blocks, terms, scratch = borrow(blocks), borrow(terms), borrow(scratch)
    n_blocks, width = blocks.rows.shape
    for block in range(n_blocks * thread // n_threads, n_blocks * (thread + 1) // n_threads):
        _score_block(blocks, block, terms, scratch, 0.0)
        for place in range(len(scratch.leaders)):
            take_base_charges(blocks, block, scratch, scratch.leading_scores[place])
            for lane in range(width):
                stop = blocks.rows[block, lane]
                ranking.territories[stop, place] = scratch.leaders[place, lane]
                ranking.scores[stop, place] = scratch.leading_scores[place, lane]


@kernel_part
def _merge_rows(scratch: Scratch, first: int, end: int) -> None:
    """Insertion sort in all lanes at once: the loser of each place goes on to try the next."""
    leaders, scores = scratch.leaders, scratch.leading_scores
    top, width = leaders.shape
    for row in range(first, end):
        for lanes in strips(width, 8):
            score, challenger = scratch.scores[row, lanes], float(scratch.territories[row])
            if highest(score - scores[top - 1, lanes]) <= 0:
                continue
            for place in range(top):
                held, holder = scores[place, lanes], leaders[place, lanes]
                wins = score > held
                scores[place, lanes] = choose(wins, score, held)
                leaders[place, lanes] = choose(wins, challenger, holder)
                score, challenger = choose(wins, held, score), choose(wins, holder, challenger)
