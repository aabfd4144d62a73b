"""The pass that finds each stop's best few territories."""

from typing import NamedTuple

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel
from roundsman.assignment.blocks import INNER, LEAN, Blocks, as_int
from roundsman.assignment.scores import (
    UNSCORED,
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


class Ranking(NamedTuple):
    """Each stop's best T territories, best first."""

    territories: IntArray  # (N, T)
    scores: FloatArray  # (N, T)


@kernel(**LEAN)
def rank_blocks(
    blocks: Blocks,
    terms: Terms,
    scratch: Scratch,
    stops: IntArray,
    leaders: Ranking,
    ranking: Ranking,
    first: int,
    end: int,
) -> None:
    """Fill ``ranking`` for these blocks. ``leaders`` is working space, of shape (T, W)."""
    for block in range(first, end):
        _rank_block(blocks, block, terms, scratch, leaders)
        publish(blocks, block, scratch, stops, leaders, ranking)


@kernel(inline="always")
def clear(leaders: Ranking) -> None:
    top, width = leaders.scores.shape
    for place in range(top):
        for lane in range(width):
            leaders.scores[place, lane] = UNSCORED
            leaders.territories[place, lane] = 0


@kernel(inline="always")
def publish(
    blocks: Blocks,
    block: int,
    scratch: Scratch,
    stops: IntArray,
    leaders: Ranking,
    ranking: Ranking,
) -> None:
    """Copy the block's leaders to their stops' rows of the ranking."""
    top, width = leaders.scores.shape
    for lane in range(width):
        stop, charge = stops[block, lane], base_charge(blocks, block, scratch, lane)
        for place in range(top):
            ranking.territories[stop, place] = leaders.territories[place, lane]
            ranking.scores[stop, place] = leaders.scores[place, lane] - charge


@kernel(inline="always")
def _rank_block(
    blocks: Blocks, block: int, terms: Terms, scratch: Scratch, leaders: Ranking
) -> None:
    """Score territories, most promising first, until no other can be among a stop's best."""
    top = len(leaders.scores)
    clear(leaders)
    bound_densities(blocks.box, block, terms, scratch.bounds)
    highest = open_block(blocks, block, terms, scratch)
    scored, n_rows, n_waiting = as_int(0), as_int(1), len(terms.peaks)
    reach, rounding = 0.0, 1e-12 * (terms.unit + abs(highest))
    while True:
        fill_densities(blocks.coordinates, block, terms, scratch, scored, n_rows)
        score_rows(blocks, block, terms, scratch, scored, n_rows)
        merge_rows(scratch, scored, n_rows, leaders)
        if not n_waiting:
            return
        needed = least(leaders.scores[top - 1]) - rounding
        reach = max(3 * reach, (highest - least(scratch.best)) * top / 4, 1e8 * rounding)
        promising = highest - reach if n_waiting > top else needed
        first_call, scored = not scored, n_rows
        n_rows, n_waiting = call_up(scratch, n_rows, n_waiting, promising, needed, first_call)


@kernel(**INNER)
def merge_rows(scratch: Scratch, first: int, end: int, leaders: Ranking) -> None:
    """Insertion sort in all lanes at once: the loser of each place goes on to try the next."""
    top, width = leaders.scores.shape
    scores, challengers = scratch.scores, scratch.challengers
    for row in range(first, end):
        territory, entering = scratch.territories[row], 0
        for lane in range(width):
            challengers[lane] = territory
            entering += scores[row, lane] > leaders.scores[top - 1, lane]
        for place in range(top if entering else 0):
            for lane in range(width):
                score, held = scores[row, lane], leaders.scores[place, lane]
                challenger, holder = challengers[lane], leaders.territories[place, lane]
                swap = (challenger ^ holder) * (score > held)
                leaders.scores[place, lane] = score if score > held else held
                scores[row, lane] = score if score < held else held
                leaders.territories[place, lane] = holder ^ swap
                challengers[lane] = challenger ^ swap
