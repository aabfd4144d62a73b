"""The passes of `sweep` and `ranking`, with each ring's log-density added to its territory's score.

A ring costs far more to score than a Gaussian, so here they are taken strictly one at a time.
"""

from roundsman._support.arrays import FloatArray
from roundsman._support.compiled import SIMD, borrow, kernel, kernel_part
from roundsman._support.compiled.vectors import strips
from roundsman.assignment.blocks import Blocks
from roundsman.assignment.ranking import Leaders, Ranking, clear, merge_rows, publish
from roundsman.assignment.rings.densities import Beads, add_pulls, find_ceilings, kept_place
from roundsman.assignment.scores import (
    Scratch,
    Terms,
    bound_densities,
    fill_densities,
    least_of_free,
    open_block,
    score_rows,
)
from roundsman.assignment.sweep import CUTOFF, Sums, add_block, drop_negligible, soften


@kernel(fastmath=SIMD)
def sweep_rings(
    blocks: Blocks,
    terms: Terms,
    beads: Beads,
    scratch: Scratch,
    sums: Sums,
    pulls: FloatArray,
    first: int,
    stride: int,
) -> None:
    """Add every ``stride``-th chunk to ``sums``, and to ``pulls`` (C, K, M, 3) unless empty."""
    blocks, terms, scratch = borrow(blocks), borrow(terms), borrow(scratch)
    beads, sums = borrow(beads), borrow(sums)
    for chunk in range(first, len(sums.objective), stride):
        for block in range(sums.chunks[chunk], sums.chunks[chunk + 1]):
            n_rows, n_waiting = 0, len(terms.peaks)
            _open_block(blocks, block, terms, beads, scratch)
            while n_waiting:
                _score_row(blocks, block, terms, beads, scratch, n_rows)
                needed = least_of_free(blocks, block, scratch.best) - CUTOFF
                n_waiting = _call_next(scratch, n_rows, n_waiting, needed)
                n_rows += 1
            n_rows = drop_negligible(scratch, n_rows, CUTOFF)
            soften(scratch, n_rows)
            add_block(blocks, block, terms, scratch, n_rows, sums, chunk)
            for row in range(n_rows if pulls.size else 0):
                ring, shares = scratch.territories[row], scratch.scores[row]
                add_pulls(blocks, block, beads, ring, shares, scratch.lanes, pulls[chunk, ring])


@kernel(fastmath=SIMD)
def rank_rings(
    blocks: Blocks,
    terms: Terms,
    beads: Beads,
    scratch: Scratch,
    leaders: Leaders,
    ranking: Ranking,
    first: int,
    end: int,
) -> None:
    """Fill ``ranking`` for these blocks."""
    blocks, terms, scratch = borrow(blocks), borrow(terms), borrow(scratch)
    beads, leaders, ranking = borrow(beads), borrow(leaders), borrow(ranking)
    for block in range(first, end):
        row, n_waiting = 0, len(terms.peaks)
        clear(leaders)
        _open_block(blocks, block, terms, beads, scratch)
        while n_waiting:
            _score_row(blocks, block, terms, beads, scratch, row)
            merge_rows(scratch, row, row + 1, leaders)
            needed = least_of_free(blocks, block, leaders.scores[-1])
            n_waiting = _call_next(scratch, row, n_waiting, needed)
            row += 1
        publish(blocks, block, scratch, leaders, ranking)


@kernel_part
def _open_block(blocks: Blocks, block: int, terms: Terms, beads: Beads, scratch: Scratch) -> None:
    """Bound every territory's score, give row 0 to the likeliest, and let all wait."""
    if beads.n_kept[block] < 0:
        find_ceilings(blocks.box, block, beads, scratch.bounds[0])
    bound_densities(blocks.box, block, terms, scratch.bounds)
    for ring in range(len(terms.peaks)):
        scratch.bounds[0, ring] += terms.unit * beads.ceilings[block, ring]
        scratch.waiting[ring] = ring
    open_block(blocks, block, terms, scratch)


@kernel_part
def _score_row(
    blocks: Blocks, block: int, terms: Terms, beads: Beads, scratch: Scratch, row: int
) -> None:
    place = kept_place(blocks, block, beads, scratch.territories[row], scratch.lanes)
    fill_densities(blocks.coordinates, block, terms, scratch, row, row + 1)
    for lanes in strips(len(scratch.best), 16):
        scratch.scores[row, lanes] += terms.unit * beads.densities[block, place, lanes]
    score_rows(blocks, block, terms, scratch, row, row + 1)


@kernel_part
def _call_next(scratch: Scratch, row: int, n_waiting: int, needed: float) -> int:
    """Give the row after this one to the waiting territory with the highest bound.

    This row's territory stops waiting, as do those below ``needed``. Returns how many are left.
    """
    left, scored, highest = 0, scratch.territories[row], needed
    for place in range(n_waiting):
        territory = scratch.waiting[place]
        bound = scratch.bounds[0, territory]
        if bound >= needed and territory != scored:
            scratch.waiting[left] = territory
            left += 1
            if bound >= highest:
                scratch.territories[row + 1], highest = territory, bound
    return left
