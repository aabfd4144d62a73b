"""Clearing what passes a linear limit by the cheapest chains of moves.

A territory with too much pushes a bundle to a neighbour, which may push one of its own further,
until a territory has room or the chain returns to its start as a swap. A territory with too
little pulls in the same way. No link may leave a territory worse off, so each chain lowers the
total excess.

A *move* is one of a bundle's choices, numbered ``bundle * top + rank``.
"""

import heapq
from typing import NamedTuple, cast

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel
from roundsman.assignment.rounding.packing import Bounds, Choices

PUSH, PULL = 1.0, -1.0
# Moves that lose less log-membership than this are cheap enough to take without a search.
_BORDERLINE = 2.0
# An excess of more stops than this is no dead end: the choices are too few, or the room is.
_KICKABLE = 12.0
_PROGRESS = 1e-12
# No bundle or move. For a plain −1, numba would compile each kernel a second time.
NONE = cast(int, np.int64(-1))


class Board(NamedTuple):
    """The assignment as it is being repaired."""

    top: int
    targets: IntArray  # (moves,) where each move leads
    regrets: FloatArray  # (moves,)
    held: IntArray  # (B,) the move that each bundle has made
    loads: FloatArray  # (K, L + 1)
    arrivals: IntArray  # the allowed moves, by target
    first_arrival: IntArray  # (K + 1,)


class Search(NamedTuple):
    """Scratch space of one search, marked with its number so that it needs no clearing."""

    before: IntArray  # (moves,) the previous move of the chain, or −1
    reached: IntArray  # (moves,) the last search that took this move up
    opened: IntArray  # (K,) the last search that went on from this territory
    strain: FloatArray  # (K,) the least excess with which that search did so


def clear_excess(
    bounds: Bounds, choices: Choices, labels: IntArray, kicks: int = 0
) -> tuple[IntArray, bool]:
    """The labels after repair, and whether every limit now holds. Each label must be a choice.

    Where no chain helps, the excess is moved elsewhere by force, at most ``kicks`` times.
    """
    board = _set_out(bounds, choices, labels)
    n_moves, n_territories = len(board.targets), len(bounds.upper)
    moves = np.flatnonzero(board.regrets < _BORDERLINE)
    _take_easy_moves(bounds, board, moves[np.argsort(board.regrets[moves], kind="stable")])
    search = Search(
        np.empty(n_moves, dtype=np.int64),
        np.zeros(n_moves, dtype=np.int64),
        np.zeros(n_territories, dtype=np.int64),
        np.empty(n_territories),
    )
    cleared = _run_chains(bounds, board, search)
    random = np.random.default_rng(0)
    for _ in range(kicks):
        if cleared or not _kick(bounds, board, random):
            break
        search.reached[:], search.opened[:] = 0, 0
        cleared = _run_chains(bounds, board, search)
    _take_back_moves(bounds, board)
    return board.targets[board.held], cleared


def _kick(bounds: Bounds, board: Board, random: np.random.Generator) -> bool:
    """Push one borderline bundle out of each overfull territory, if little is amiss."""
    excess = np.maximum(board.loads[:, :-1] - bounds.upper, 0).sum(axis=1)
    overfull = np.flatnonzero(excess)
    if not len(overfull) or excess.sum() > _KICKABLE:
        return False
    for territory in overfull:
        bundles = np.flatnonzero(board.targets[board.held] == territory)
        moves = (bundles[:, None] * board.top + np.arange(board.top)).ravel()
        moves = moves[(board.targets[moves] != territory) & np.isfinite(board.regrets[moves])]
        if len(moves):
            _make(bounds, board, int(random.choice(moves[np.argsort(board.regrets[moves])[:8]])))
    return True


def _set_out(bounds: Bounds, choices: Choices, labels: IntArray) -> Board:
    top, n_territories = choices.territories.shape[1], len(bounds.upper)
    targets, regrets = choices.territories.ravel(), choices.regrets.ravel()
    held = np.arange(len(labels)) * top + (choices.territories == labels[:, None]).argmax(axis=1)
    loads = [np.bincount(targets[held], column, n_territories) for column in bounds.values.T]
    allowed = np.flatnonzero(np.isfinite(regrets))
    arrivals = allowed[np.argsort(targets[allowed], kind="stable")]
    first_arrival = np.searchsorted(targets[arrivals], np.arange(n_territories + 1))
    return Board(top, targets, regrets, held, np.column_stack(loads), arrivals, first_arrival)


@kernel(_nrt=False)
def _excess(bounds: Bounds, board: Board, territory: int, gained: int, lost: int) -> float:
    """A territory's excess if it gained one bundle and lost another; either may be `NONE`."""
    n_limits = len(bounds.lower)
    if board.loads[territory, n_limits] + (gained >= 0) - (lost >= 0) < 0.5:
        return 0.0
    excess = 0.0
    for limit in range(n_limits):
        load = board.loads[territory, limit]
        if gained >= 0:
            load += bounds.values[gained, limit]
        if lost >= 0:
            load -= bounds.values[lost, limit]
        excess += max(load - bounds.upper[territory, limit], bounds.lower[limit] - load, 0.0)
    return excess


@kernel(_nrt=False)
def _excess_along(
    bounds: Bounds, board: Board, way: float, territory: int, behind: int, ahead: int
) -> float:
    """`_excess` for a territory between two bundles of a chain that runs this ``way``."""
    gained, lost = (behind, ahead) if way == PUSH else (ahead, behind)
    return _excess(bounds, board, territory, gained, lost)


@kernel(_nrt=False)
def _far_end(board: Board, way: float, move: int) -> int:
    """The territory that has to answer this move: its target in a push, its source in a pull."""
    return int(board.targets[move if way == PUSH else board.held[move // board.top]])


@kernel(_nrt=False)
def _make(bounds: Bounds, board: Board, move: int) -> None:
    bundle = move // board.top
    source, target = board.targets[board.held[bundle]], board.targets[move]
    for column in range(bounds.values.shape[1]):
        board.loads[source, column] -= bounds.values[bundle, column]
        board.loads[target, column] += bounds.values[bundle, column]
    board.held[bundle] = move


@kernel(_nrt=False)
def _changes(bounds: Bounds, board: Board, move: int) -> tuple[float, float]:
    """What a move alone adds to the excess of its source and of its target."""
    bundle = move // board.top
    source, target = board.targets[board.held[bundle]], board.targets[move]
    if source == target:
        return np.inf, np.inf
    return (
        _excess(bounds, board, source, NONE, bundle) - _excess(bounds, board, source, NONE, NONE),
        _excess(bounds, board, target, bundle, NONE) - _excess(bounds, board, target, NONE, NONE),
    )


@kernel(_nrt=False)
def _take_easy_moves(bounds: Bounds, board: Board, moves: IntArray) -> None:
    for move in moves:
        at_source, at_target = _changes(bounds, board, move)
        if max(at_source, at_target) <= 0 and at_source + at_target < -_PROGRESS:
            _make(bounds, board, move)


@kernel(_nrt=False)
def _take_back_moves(bounds: Bounds, board: Board) -> None:
    """Return bundles to likelier territories where later chains have made room."""
    for _ in range(3):
        for bundle in range(len(board.held)):
            for move in range(bundle * board.top, board.held[bundle]):
                at_source, at_target = _changes(bounds, board, move)
                if max(at_source, at_target) <= 0:
                    _make(bounds, board, move)
                    break


@kernel(_nrt=False)
def _passes_through(board: Board, search: Search, way: float, move: int, territory: int) -> bool:
    while move >= 0:
        if _far_end(board, way, move) == territory:
            return True
        move = search.before[move]
    return False


@kernel
def _extend(
    bounds: Bounds,
    board: Board,
    way: float,
    territory: int,
    last: int,
    cost: float,
    ceiling: float,
    queue: list[tuple[float, int, int]],
) -> None:
    """Queue each move after ``last`` that leaves this territory's excess at ``ceiling`` or less."""
    behind = last // board.top if last >= 0 else -1
    for arrival in board.arrivals[
        board.first_arrival[territory] : board.first_arrival[territory + 1]
    ]:
        bundle = arrival // board.top
        held = board.held[bundle]
        if (held == arrival) != (way == PUSH):
            continue
        if _excess_along(bounds, board, way, territory, behind, bundle) > ceiling:
            continue
        first = bundle * board.top if way == PUSH else arrival
        for move in range(first, first + (board.top if way == PUSH else 1)):
            if move != held and board.regrets[move] < np.inf:
                step = max(board.regrets[move] - board.regrets[held], 0.0)
                heapq.heappush(queue, (cost + step, move, last))


@kernel
def _cheapest_chain(
    bounds: Bounds, board: Board, search: Search, way: float, start: int, number: int
) -> int:
    """Dijkstra's search over moves. Returns the chain's last move, or −1."""
    goal = max(_excess(bounds, board, start, NONE, NONE) - _PROGRESS, 0.0)
    queue = [(0.0, NONE, NONE)]
    queue.pop()
    _extend(bounds, board, way, start, NONE, 0.0, goal, queue)
    while queue:
        cost, move, last = heapq.heappop(queue)
        territory, bundle = _far_end(board, way, move), move // board.top
        if search.reached[move] == number or _passes_through(board, search, way, last, territory):
            continue
        if territory == start:
            first = last
            while search.before[first] >= 0:
                first = search.before[first]
            if _excess_along(bounds, board, way, start, bundle, first // board.top) > goal:
                continue
        search.reached[move], search.before[move] = number, last
        ceiling = _excess(bounds, board, territory, NONE, NONE)
        strain = _excess_along(bounds, board, way, territory, bundle, NONE)
        if territory == start or strain <= ceiling:
            return move
        if search.opened[territory] != number or strain < search.strain[territory]:
            search.opened[territory], search.strain[territory] = number, strain
            _extend(bounds, board, way, territory, move, cost, ceiling, queue)
    return -1


@kernel
def _run_chains(bounds: Bounds, board: Board, search: Search) -> bool:
    """Give each territory with an excess one chain in turn, until none helps."""
    number = 0
    failures = np.zeros(len(board.loads), dtype=np.int64)
    while True:
        broken, helped = False, False
        for territory in range(len(board.loads)):
            if _excess(bounds, board, territory, NONE, NONE) == 0:
                continue
            broken, move = True, NONE
            for way in (PUSH, PULL):
                if move < 0 and failures[territory] < 3:
                    number += 1
                    move = _cheapest_chain(bounds, board, search, way, territory, number)
            failures[territory] += move < 0
            helped |= move >= 0
            while move >= 0:
                _make(bounds, board, move)
                move = search.before[move]
        if not (broken and helped):
            return not broken
