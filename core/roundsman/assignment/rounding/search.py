"""The local search that brings whole bundles within the linear limits.

Each territory has a *penalty* on each limit: what one stop's excess costs there. A territory with
an excess makes the move or swap that costs least for the excess that it removes, even if that puts
a neighbour over a limit. That ratio is its *bid*, as in Bertsekas's auction algorithm, and its own
penalty rises just past it. So the penalties come to slope down towards the territories with room,
and the excess follows the slope.

Given the bundles' neighbours on the map, the search makes only moves that cut no territory in two.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import borrow, kernel, kernel_inline, kernel_part

_NONE = -1  # no bundle or territory
_OUT, _IN = 0, 1
_LEAST_EXCESS = 0.3  # stops; added so that a tiny excess is not nearly free
_MANY = 3.0  # stops of excess, above which one bid makes every move that it can pay for
_LARGE = 100  # bundles in a territory
_STEP, _GROWTH = 0.02, 1.05  # how far a penalty rises past a bid, and then by what factor
_MOST_PENALTY = 1e100
_HEADWAY = 0.98  # a round makes headway if it leaves this share of the excess, or less
_STALLED = 40  # rounds without headway
_SHORTLISTED = 6  # moves each way that may be paired into swaps, for each choice of a bundle
_SEAM = 0.25  # what it costs that two neighbours on the map are in different territories
_FARTHEST_WALK = 400  # bundles; a territory that needs a longer way round counts as cut

# A bid, the other territory, the bundle that goes there, and the one that comes from there.
_Exchange = tuple[float, int, int, int]


class ScaledLimits(NamedTuple):
    """The linear limits, each scaled so that a typical stop counts 1."""

    values: FloatArray  # (B, L + 1); the last column is 1, to count the bundles
    lower: FloatArray  # (L,)
    upper: FloatArray  # (K, L)


class Choices(NamedTuple):
    """Each bundle's likeliest territories, best first."""

    territories: IntArray  # (B, top)
    regrets: FloatArray  # (B, top) log-membership lost against the best; inf where banned


class _Search(NamedTuple):
    values: FloatArray  # the fields of `ScaledLimits` and `Choices`, with the regrets scaled
    lower: FloatArray
    upper: FloatArray
    choices: IntArray
    costs: FloatArray
    candidates: IntArray  # the bundles that may enter each territory, one territory after another
    candidate_costs: FloatArray
    first_candidate: IntArray  # (K + 1,)
    neighbours: IntArray  # those of each bundle on the map, one bundle after another
    first_neighbour: IntArray  # (B + 1,), or empty where the map does not matter

    labels: IntArray  # (B,)
    paid: FloatArray  # (B,) each bundle's cost where it is
    loads: FloatArray  # (K, L + 1)
    penalties: FloatArray  # (K, L)

    # The cheapest moves out of one territory and into it, each as its bundle and other territory.
    shortlist: IntArray  # (2, M, 2)
    shortlist_costs: FloatArray  # (2, M) rising
    visited: IntArray  # (B + 1,) the last walk that reached each bundle, then the number of walks
    queue: IntArray  # (B,)


def clear_excess(
    limits: ScaledLimits,
    choices: Choices,
    labels: IntArray,
    patience: Callable[[], int],
    edges: IntArray | None = None,
) -> tuple[IntArray, bool]:
    """The labels with the least excess that were met, and whether they have none.

    Each label must be a choice. In a round, every territory with an excess bids once. The search
    ends after ``patience()`` rounds without headway. ``edges`` are the (E, 2) pairs of neighbours
    on the map; with them, the regrets must be about 1 on a border.
    """
    search = _make_search(limits, choices, labels, edges)
    least, milestone, stale = np.inf, np.inf, 0
    while least > 0 and stale < patience():
        excess, stale = _bid_round(search), stale + 1
        if excess < least:
            labels, least = search.labels.copy(), excess
        if excess < _HEADWAY * milestone:
            milestone, stale = excess, 0
        if stale > _STALLED:  # the way out is dear, and bids would take too long to reach its cost
            np.minimum(search.penalties * _GROWTH, _MOST_PENALTY, out=search.penalties)
    return labels, least == 0


def typical_regret(regrets: FloatArray) -> float:
    """The median for a second choice. Regrets differ between models by powers of ten."""
    seconds = regrets[:, 1:2]
    seconds = seconds[np.isfinite(seconds) & (seconds > 0)]
    return float(np.median(seconds)) if len(seconds) else 1.0


def _make_search(
    limits: ScaledLimits, choices: Choices, labels: IntArray, edges: IntArray | None
) -> _Search:
    (n_bundles, top), n_territories = choices.territories.shape, len(limits.upper)
    costs = choices.regrets / (typical_regret(choices.regrets) if edges is None else 1.0)
    allowed = np.flatnonzero(np.isfinite(costs))
    moves, first_candidate = _grouped(allowed, choices.territories.take(allowed), n_territories)
    graph = allowed[:0], allowed[:0]
    if edges is not None:
        graph = _grouped(edges.ravel().astype(np.int64), edges[:, ::-1].ravel(), n_bundles)
    return _Search(
        *limits,
        choices=choices.territories,
        costs=costs,
        candidates=moves // top,
        candidate_costs=costs.take(moves),
        first_candidate=first_candidate,
        neighbours=graph[0],
        first_neighbour=graph[1],
        labels=labels.astype(np.int64),
        paid=costs[choices.territories == labels[:, None]],
        loads=np.column_stack([np.bincount(labels, own, n_territories) for own in limits.values.T]),
        penalties=np.zeros(limits.upper.shape),
        shortlist=np.zeros((2, _SHORTLISTED * top, 2), dtype=np.int64),
        shortlist_costs=np.empty((2, _SHORTLISTED * top)),
        visited=np.zeros(n_bundles + 1, dtype=np.int64),
        queue=np.empty(n_bundles, dtype=np.int64),
    )


def _grouped(items: IntArray, groups: IntArray, n_groups: int) -> tuple[IntArray, IntArray]:
    """The items in the order of their groups, and where each group starts."""
    order = np.argsort(groups.astype(np.min_scalar_type(n_groups)), kind="stable")
    return items[order], np.append(0, np.bincount(groups, minlength=n_groups).cumsum())


@kernel
def _bid_round(search: _Search) -> float:
    """Returns the total excess that is left."""
    search, total = borrow(search), 0.0
    for territory in range(len(search.loads)):
        for limit in range(len(search.lower)):
            if _excess(search, territory, limit, _NONE, _NONE) == 0:
                continue
            bid = _exchange(search, territory, limit)
            if bid < np.inf:
                penalty = max(search.penalties[territory, limit], bid)
                raised = min((penalty + _STEP) * _GROWTH, _MOST_PENALTY)
                search.penalties[territory, limit] = raised
                if _excess(search, territory, limit, _NONE, _NONE) > _MANY:
                    _scan(search, territory, limit, bid + raised - penalty, True)
    for territory in range(len(search.loads)):
        for limit in range(len(search.lower)):
            total += _excess(search, territory, limit, _NONE, _NONE)
    return total


@kernel_part
def _exchange(search: _Search, territory: int, limit: int) -> float:
    """Make the move or swap with the lowest bid. Returns that bid, or inf if there is none."""
    best = _scan(search, territory, limit, np.inf, False)
    moves, costs = search.shortlist, search.shortlist_costs
    most = _excess(search, territory, limit, _NONE, _NONE)
    for i in range(costs.shape[1]):
        gained, other = moves[_IN, i, 0], moves[_IN, i, 1]
        for j in range(costs.shape[1]):
            lost, cost = moves[_OUT, j, 0], costs[_IN, i] + costs[_OUT, j]
            if cost >= max(best[0], 0.0) * most:
                break
            if moves[_OUT, j, 1] == other:
                bid = _bid(search, territory, limit, other, lost, gained, cost)
                if bid < best[0] and _may_swap(search, territory, other, lost, gained):
                    best = bid, other, lost, gained
    _move(search, best[2], best[1])
    _move(search, best[3], territory)
    return best[0]


@kernel_part
def _scan(search: _Search, territory: int, limit: int, bar: float, greedy: bool) -> _Exchange:
    """The best single move with a bid under ``bar``; if ``greedy``, all those are made instead.

    The cheapest moves are left on the shortlist, unless a large territory is still far from its
    limit: swaps would do little there, so only the moves that help are looked at.
    """
    best, costs = (bar, _NONE, _NONE, _NONE), search.shortlist_costs
    for place in range(costs.shape[1]):
        costs[_OUT, place] = costs[_IN, place] = np.inf
    far = search.loads[territory, -1] > _LARGE
    far = far and _excess(search, territory, limit, _NONE, _NONE) > _MANY
    over = far and search.loads[territory, limit] > search.upper[territory, limit]
    for entry in range(search.first_candidate[territory], search.first_candidate[territory + 1]):
        bundle = search.candidates[entry]
        own = search.labels[bundle] == territory
        if far and own != (over == (search.values[bundle, limit] > 0)):
            continue
        side, lost, gained = (_OUT, bundle, _NONE) if own else (_IN, _NONE, bundle)
        most = abs(search.values[bundle, limit]) + _LEAST_EXCESS  # that the move can clear
        dearest = max(max(best[0], 0.0) * most, 0.0 if far else costs[side, -1])
        for rank in range(search.choices.shape[1] if own else 1):
            other = search.choices[bundle, rank] if own else search.labels[bundle]
            cost = search.costs[bundle, rank] if own else search.candidate_costs[entry]
            cost += _seam(search, bundle, other if own else territory) - search.paid[bundle]
            if other == territory or cost >= dearest or not _can_spare(search, bundle):
                continue
            bid = _bid(search, territory, limit, other, lost, gained, cost)
            if bid < best[0] and not greedy:
                best = bid, other, lost, gained
            elif bid < best[0]:
                _move(search, bundle, other if own else territory)
                if _excess(search, territory, limit, _NONE, _NONE) <= _MANY:
                    return best
                break
            if not far:
                _shortlist(search, side, bundle, other, cost)
    return best


@kernel_inline
def _shortlist(search: _Search, side: int, bundle: int, other: int, cost: float) -> None:
    moves, costs = search.shortlist[side], search.shortlist_costs[side]
    place = len(costs) - 1
    if cost < costs[place]:
        while place and cost < costs[place - 1]:
            moves[place, 0], moves[place, 1] = moves[place - 1, 0], moves[place - 1, 1]
            costs[place], place = costs[place - 1], place - 1
        moves[place, 0], moves[place, 1], costs[place] = bundle, other, cost


@kernel_part
def _bid(
    search: _Search, territory: int, limit: int, other: int, lost: int, gained: int, cost: float
) -> float:
    """An exchange's cost and penalties, for each stop's excess that it clears under ``limit``."""
    cleared = -_added(search, territory, limit, lost, gained)
    if cleared < 1e-9:
        return np.inf
    for each in range(len(search.lower)):
        here = 0.0 if each == limit else _added(search, territory, each, lost, gained)
        there = _added(search, other, each, gained, lost)
        cost += search.penalties[territory, each] * here + search.penalties[other, each] * there
    return cost / cleared


@kernel_inline
def _added(search: _Search, territory: int, limit: int, lost: int, gained: int) -> float:
    before = _excess(search, territory, limit, _NONE, _NONE)
    return _excess(search, territory, limit, lost, gained) - before


@kernel_inline
def _excess(search: _Search, territory: int, limit: int, lost: int, gained: int) -> float:
    """A territory's excess if it lost one bundle and gained another; either may be `_NONE`."""
    if search.loads[territory, -1] + (gained >= 0) - (lost >= 0) < 0.5:
        return 0.0
    load = search.loads[territory, limit]
    load += search.values[gained, limit] if gained >= 0 else 0.0
    load -= search.values[lost, limit] if lost >= 0 else 0.0
    excess = max(load - search.upper[territory, limit], search.lower[limit] - load)
    return float(excess + _LEAST_EXCESS) if excess > 0 else 0.0


@kernel_part
def _move(search: _Search, bundle: int, target: int) -> None:
    if bundle == _NONE:
        return
    for column in range(search.values.shape[1]):
        search.loads[search.labels[bundle], column] -= search.values[bundle, column]
        search.loads[target, column] += search.values[bundle, column]
    for rank in range(search.choices.shape[1]):
        if search.choices[bundle, rank] == target:
            search.labels[bundle], search.paid[bundle] = target, search.costs[bundle, rank]


@kernel_inline
def _seam(search: _Search, bundle: int, target: int) -> float:
    """What a move adds to the borders' length; inf if the bundle does not touch the target."""
    if not len(search.first_neighbour):
        return 0.0
    here = there = 0
    for edge in range(search.first_neighbour[bundle], search.first_neighbour[bundle + 1]):
        here += search.labels[search.neighbours[edge]] == search.labels[bundle]
        there += search.labels[search.neighbours[edge]] == target
    return _SEAM * (here - there) if there else np.inf


@kernel_part
def _may_swap(search: _Search, territory: int, other: int, lost: int, gained: int) -> bool:
    """Whether two moves from the shortlist can still be made, and made together."""
    if search.labels[lost] != territory or search.labels[gained] != other:
        return False
    if not len(search.first_neighbour):
        return True
    for edge in range(search.first_neighbour[lost], search.first_neighbour[lost + 1]):
        if search.neighbours[edge] == gained:
            return False
    touching = _seam(search, lost, other) + _seam(search, gained, territory) < np.inf
    return touching and _can_spare(search, lost) and _can_spare(search, gained)


@kernel_part
def _can_spare(search: _Search, bundle: int) -> bool:
    """Whether a walk within its territory, and not through it, reaches all its neighbours there."""
    labels, visited, queue = search.labels, search.visited, search.queue
    neighbours, firsts = search.neighbours, search.first_neighbour
    if not len(firsts):
        return True
    visited[-1] += 2
    sought, seen, missing = visited[-1] - 1, visited[-1], 0
    for other in neighbours[firsts[bundle] : firsts[bundle + 1]]:
        if labels[other] == labels[bundle]:
            visited[other], queue[0] = sought, other
            missing += 1
    if missing == 0:
        return False  # it is all that the territory has
    visited[bundle] = visited[queue[0]] = seen
    done, found, missing = 0, 1, missing - 1
    while missing and done < min(found, _FARTHEST_WALK):
        for other in neighbours[firsts[queue[done]] : firsts[queue[done] + 1]]:
            if labels[other] == labels[bundle] and visited[other] != seen:
                missing -= visited[other] == sought
                visited[other], queue[found] = seen, other
                found += 1
        done += 1
    return missing == 0
