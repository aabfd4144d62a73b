"""Clearing what passes a linear limit by the cheapest chains of moves.

A territory with too much pushes a bundle to a neighbour, which may push one of its own further,
until a territory has room or the chain returns to its start as a swap. A territory with too
little pulls in the same way. No link may leave a territory worse off, so each chain lowers the
total excess.

A *move* is one of a bundle's choices, numbered ``bundle * top + rank``.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import borrow, kernel, kernel_part
from roundsman.assignment.rounding.heap import Heap, make_heap, pop, push
from roundsman.assignment.rounding.packing import Choices, ScaledLimits

PUSH, PULL = 1.0, -1.0
# Moves that lose less log-membership than this are cheap enough to take without a search.
_BORDERLINE = 2.0
# A kick escapes a local minimum. With more stops of excess than this, choices or room are short.
_KICKABLE = 12.0
_PROGRESS = 1e-12
# After looking at so many moves, a search takes the cheapest whole chain that it has seen.
_PATIENCE = 30_000
NONE = -1  # no bundle or move


class Assignment(NamedTuple):
    """The assignment as it is being repaired."""

    top: int
    targets: IntArray  # (moves,) where each move leads
    regrets: FloatArray  # (moves,)
    held: IntArray  # (B,) the move that each bundle has made
    loads: FloatArray  # (K, L + 1)
    arrivals: IntArray  # the allowed moves, by target
    first_arrival: IntArray  # (K + 1,)


class Frontier(NamedTuple):
    """Scratch space of one search, marked with its number so that it needs no clearing."""

    before: IntArray  # (moves,) the previous move of the chain, or −1
    reached: IntArray  # (moves,) the last search that took this move up
    opened: IntArray  # (K,) the last search that went on from this territory
    least_excess: FloatArray  # (K,) the least excess with which that search did so
    failures: IntArray  # (K,) how often no chain was found for this territory
    queue: Heap
    finished: Heap  # chains that need no further move


def clear_excess(
    limits: ScaledLimits, choices: Choices, labels: IntArray, kicks: int = 0
) -> tuple[IntArray, bool]:
    """The labels after repair, and whether every limit now holds. Each label must be a choice.

    Where no chain helps, the excess is moved elsewhere by force, at most ``kicks`` times.
    """
    state = _make_assignment(limits, choices, labels)
    n_moves, n_territories = len(state.targets), len(limits.upper)
    moves = np.flatnonzero(state.regrets < _BORDERLINE)
    _take_easy_moves(limits, state, moves[np.argsort(state.regrets[moves], kind="stable")])
    search = Frontier(
        np.empty(n_moves, dtype=np.int64),
        np.zeros(n_moves, dtype=np.int64),
        np.zeros(n_territories, dtype=np.int64),
        np.empty(n_territories),
        np.zeros(n_territories, dtype=np.int64),
        make_heap(1024 + 4 * n_moves),
        make_heap(1024),
    )
    cleared = _run_chains(limits, state, search)
    random = np.random.default_rng(0)
    for _ in range(kicks):
        if cleared or not _kick(limits, state, random):
            break
        search.reached[:] = search.opened[:] = search.failures[:] = 0
        cleared = _run_chains(limits, state, search)
    _take_back_moves(limits, state)
    return state.targets[state.held], cleared


def _kick(limits: ScaledLimits, state: Assignment, random: np.random.Generator) -> bool:
    """Push one borderline bundle out of each overfull territory, if little is amiss."""
    excess = np.maximum(state.loads[:, :-1] - limits.upper, 0).sum(axis=1)
    overfull = np.flatnonzero(excess)
    if not len(overfull) or excess.sum() > _KICKABLE:
        return False
    for territory in overfull:
        bundles = np.flatnonzero(state.targets[state.held] == territory)
        moves = (bundles[:, None] * state.top + np.arange(state.top)).ravel()
        moves = moves[(state.targets[moves] != territory) & np.isfinite(state.regrets[moves])]
        if len(moves):
            _make_move(limits, state, random.choice(moves[np.argsort(state.regrets[moves])[:8]]))
    return True


def _make_assignment(limits: ScaledLimits, choices: Choices, labels: IntArray) -> Assignment:
    top, n_territories = choices.territories.shape[1], len(limits.upper)
    targets, regrets = choices.territories.ravel(), choices.regrets.ravel()
    held = np.arange(len(labels)) * top + (choices.territories == labels[:, None]).argmax(axis=1)
    loads = [np.bincount(targets[held], column, n_territories) for column in limits.values.T]
    allowed = np.flatnonzero(np.isfinite(regrets))
    arrivals = allowed[np.argsort(targets[allowed], kind="stable")]
    first_arrival = np.searchsorted(targets[arrivals], np.arange(n_territories + 1))
    return Assignment(top, targets, regrets, held, np.column_stack(loads), arrivals, first_arrival)


@kernel_part
def _excess(
    limits: ScaledLimits, state: Assignment, territory: int, gained: int, lost: int
) -> float:
    """A territory's excess if it gained one bundle and lost another; either may be `NONE`."""
    n_limits = len(limits.lower)
    if state.loads[territory, n_limits] + (gained >= 0) - (lost >= 0) < 0.5:
        return 0.0
    excess = 0.0
    for limit in range(n_limits):
        load = state.loads[territory, limit]
        if gained >= 0:
            load += limits.values[gained, limit]
        if lost >= 0:
            load -= limits.values[lost, limit]
        excess += max(load - limits.upper[territory, limit], limits.lower[limit] - load, 0.0)
    return excess


@kernel_part
def _excess_along(
    limits: ScaledLimits, state: Assignment, way: float, territory: int, behind: int, ahead: int
) -> float:
    """`_excess` for a territory between two bundles of a chain that runs this ``way``."""
    gained, lost = (behind, ahead) if way == PUSH else (ahead, behind)
    return _excess(limits, state, territory, gained, lost)


@kernel_part
def _far_end(state: Assignment, way: float, move: int) -> int:
    """The territory that has to answer this move: its target in a push, its source in a pull."""
    return int(state.targets[move if way == PUSH else state.held[move // state.top]])


@kernel_part
def _make_move(limits: ScaledLimits, state: Assignment, move: int) -> None:
    bundle = move // state.top
    source, target = state.targets[state.held[bundle]], state.targets[move]
    for column in range(limits.values.shape[1]):
        state.loads[source, column] -= limits.values[bundle, column]
        state.loads[target, column] += limits.values[bundle, column]
    state.held[bundle] = move


@kernel_part
def _changes(limits: ScaledLimits, state: Assignment, move: int) -> tuple[float, float]:
    """What a move alone adds to the excess of its source and of its target."""
    bundle = move // state.top
    source, target = state.targets[state.held[bundle]], state.targets[move]
    if source == target:
        return np.inf, np.inf
    return (
        _excess(limits, state, source, NONE, bundle) - _excess(limits, state, source, NONE, NONE),
        _excess(limits, state, target, bundle, NONE) - _excess(limits, state, target, NONE, NONE),
    )


@kernel
def _take_easy_moves(limits: ScaledLimits, state: Assignment, moves: IntArray) -> None:
    limits, state = borrow(limits), borrow(state)
    for move in moves:
        at_source, at_target = _changes(limits, state, move)
        if max(at_source, at_target) <= 0 and at_source + at_target < -_PROGRESS:
            _make_move(limits, state, move)


@kernel
def _take_back_moves(limits: ScaledLimits, state: Assignment) -> None:
    """Return bundles to likelier territories where later chains have made room."""
    limits, state = borrow(limits), borrow(state)
    for _ in range(3):
        for bundle in range(len(state.held)):
            for move in range(bundle * state.top, state.held[bundle]):
                at_source, at_target = _changes(limits, state, move)
                if max(at_source, at_target) <= 0:
                    _make_move(limits, state, move)
                    break


@kernel_part
def _passes_through(
    state: Assignment, search: Frontier, way: float, move: int, territory: int
) -> bool:
    while move >= 0:
        if _far_end(state, way, move) == territory:
            return True
        move = search.before[move]
    return False


@kernel_part
def _extend(
    limits: ScaledLimits,
    state: Assignment,
    search: Frontier,
    way: float,
    start: int,
    last: int,
    cost: float,
    ceiling: float,
) -> int:
    """Queue each move after ``last`` that leaves its territory's excess at ``ceiling`` or less.

    Returns how many it looked at.
    """
    territory, behind = start, NONE
    if last >= 0:
        territory, behind = _far_end(state, way, last), last // state.top
    queue, finished = borrow(search.queue), borrow(search.finished)
    first_entry, end = state.first_arrival[territory], state.first_arrival[territory + 1]
    for entry in range(first_entry, end):
        arrival = state.arrivals[entry]
        bundle = arrival // state.top
        held = state.held[bundle]
        if (held == arrival) != (way == PUSH):
            continue
        if _excess_along(limits, state, way, territory, behind, bundle) > ceiling:
            continue
        first = bundle * state.top if way == PUSH else arrival
        for move in range(first, first + (state.top if way == PUSH else 1)):
            total = cost + max(state.regrets[move] - state.regrets[held], 0.0)
            if move == held or total >= (finished.costs[0] if finished.size[0] else np.inf):
                continue
            push(queue, total, move, last)
            far = _far_end(state, way, move)
            may_end = far != start and _has_room(limits, state, way, far, bundle)
            if may_end and not _passes_through(state, search, way, last, far):
                push(finished, total, move, last)
    return int(end - first_entry)


@kernel_part
def _has_room(
    limits: ScaledLimits, state: Assignment, way: float, territory: int, bundle: int
) -> bool:
    """Whether a chain may end by bringing this bundle to the territory, or by taking it away."""
    before = _excess(limits, state, territory, NONE, NONE)
    return _excess_along(limits, state, way, territory, bundle, NONE) <= before


@kernel_part
def _cheapest_chain(
    limits: ScaledLimits,
    state: Assignment,
    search: Frontier,
    way: float,
    start: int,
    number: int,
) -> int:
    """Dijkstra's search over moves. Returns the chain's last move, or −1."""
    goal = max(_excess(limits, state, start, NONE, NONE) - _PROGRESS, 0.0)
    queue, finished = borrow(search.queue), borrow(search.finished)
    queue.size[0] = finished.size[0] = 0
    seen = _extend(limits, state, search, way, start, NONE, 0.0, goal)
    while queue.size[0]:
        cost, move, last = pop(finished if seen > _PATIENCE and finished.size[0] else queue)
        territory, bundle = _far_end(state, way, move), move // state.top
        if search.reached[move] == number or _passes_through(state, search, way, last, territory):
            continue
        if territory == start:
            first = last
            while search.before[first] >= 0:
                first = search.before[first]
            if _excess_along(limits, state, way, start, bundle, first // state.top) > goal:
                continue
        search.reached[move], search.before[move] = number, last
        ceiling = _excess(limits, state, territory, NONE, NONE)
        excess = _excess_along(limits, state, way, territory, bundle, NONE)
        if territory == start or excess <= ceiling:
            return move
        if search.opened[territory] != number or excess < search.least_excess[territory]:
            search.opened[territory], search.least_excess[territory] = number, excess
            seen += _extend(limits, state, search, way, start, move, cost, ceiling)
    return -1


@kernel
def _run_chains(limits: ScaledLimits, state: Assignment, search: Frontier) -> bool:
    """Give each territory with an excess one chain in turn, until none helps."""
    limits, state, search = borrow(limits), borrow(state), borrow(search)
    number, failures = 0, search.failures
    while True:
        broken, helped = False, False
        for territory in range(len(state.loads)):
            if _excess(limits, state, territory, NONE, NONE) == 0:
                continue
            broken, move = True, NONE
            for way in (PUSH, PULL):
                if move < 0 and failures[territory] < 3:
                    number += 1
                    move = _cheapest_chain(limits, state, search, way, territory, number)
            failures[territory] += move < 0
            helped |= move >= 0
            while move >= 0:
                _make_move(limits, state, move)
                move = search.before[move]
        if not (broken and helped):
            return not broken
