"""The pass that finds each stop's best few territories."""

from typing import NamedTuple

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import SIMD, borrow, kernel, kernel_part
from roundsman._support.compiled.vectors import choose, highest, strips
from roundsman.assignment.blocks import Blocks
from roundsman.assignment.scores import (
    UNSCORED,
    Scratch,
    Terms,
    bound_densities,
    call_up,
    fill_densities,
    least_of_free,
    open_block,
    score_rows,
    take_base_charges,
)


class Ranking(NamedTuple):
    """Each stop's best T territories, best first."""

    territories: IntArray  # (N, T)
    scores: FloatArray  # (N, T)


class Leaders(NamedTuple):
    """The same for one block, as working space."""

    territories: FloatArray  # (T, W) floats, so that they move in vectors as the scores do
    scores: FloatArray  # (T, W)


@kernel(fastmath=SIMD)
def rank_blocks(
    blocks: Blocks,
    terms: Terms,
    scratch: Scratch,
    leaders: Leaders,
    ranking: Ranking,
    first: int,
    end: int,
) -> None:
    """Fill ``ranking`` for these blocks."""
    blocks, terms, scratch = borrow(blocks), borrow(terms), borrow(scratch)
    leaders, ranking = borrow(leaders), borrow(ranking)
    for block in range(first, end):
        _rank_block(blocks, block, terms, scratch, leaders)
        publish(blocks, block, scratch, leaders, ranking)


@kernel_part
def clear(leaders: Leaders) -> None:
    top, width = leaders.scores.shape
    for place in range(top):
        for lanes in strips(width, 16):
            leaders.scores[place, lanes], leaders.territories[place, lanes] = UNSCORED, 0.0


@kernel_part
def publish(
    blocks: Blocks,
    block: int,
    scratch: Scratch,
    leaders: Leaders,
    ranking: Ranking,
) -> None:
    """Copy the block's leaders to their stops' rows of the ranking."""
    top, width = leaders.scores.shape
    for place in range(top):
        take_base_charges(blocks, block, scratch, leaders.scores[place])
        for lane in range(width):
            stop = blocks.rows[block, lane]
            ranking.territories[stop, place] = leaders.territories[place, lane]
            ranking.scores[stop, place] = leaders.scores[place, lane]


@kernel_part
def _rank_block(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, leaders: Leaders
) -> None:
    """Score territories, most promising first, until no other can be among a stop's best."""
    top = len(leaders.scores)
    clear(leaders)
    bound_densities(blocks.box, block, terms, scratch.bounds)
    ceiling = open_block(blocks, block, terms, scratch)
    scored, n_rows, n_waiting = 0, 1, len(terms.peaks)
    reach, rounding = 0.0, 1e-12 * (terms.unit + abs(ceiling))
    while True:
        fill_densities(blocks.coordinates, block, terms, scratch, scored, n_rows)
        score_rows(blocks, block, terms, scratch, scored, n_rows)
        merge_rows(scratch, scored, n_rows, leaders)
        if not n_waiting:
            return
        needed = least_of_free(blocks, block, leaders.scores[top - 1]) - rounding
        spread = ceiling - least_of_free(blocks, block, scratch.best)
        reach = max(3 * reach, spread * top / 4, 1e8 * rounding)
        promising = ceiling - reach if n_waiting > top else needed
        first_call, scored = not scored, n_rows
        n_rows, n_waiting = call_up(scratch, n_rows, n_waiting, promising, needed, first_call)


@kernel_part
def merge_rows(scratch: Scratch, first: int, end: int, leaders: Leaders) -> None:
    """Insertion sort in all lanes at once: the loser of each place goes on to try the next."""
    top, width = leaders.scores.shape
    for row in range(first, end):
        for lanes in strips(width, 8):
            score, challenger = scratch.scores[row, lanes], float(scratch.territories[row])
            if highest(score - leaders.scores[top - 1, lanes]) <= 0:
                continue
            for place in range(top):
                held, holder = leaders.scores[place, lanes], leaders.territories[place, lanes]
                wins = score > held
                leaders.scores[place, lanes] = choose(wins, score, held)
                leaders.territories[place, lanes] = choose(wins, challenger, holder)
                score, challenger = choose(wins, held, score), choose(wins, holder, challenger)
