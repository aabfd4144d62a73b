"""Moving bundles over borders until every limit holds, with each territory kept in one piece.

This is simulated annealing. A territory pays for its excess at a price that rises while it has
any, so the excess is handed on from neighbour to neighbour until it reaches one with room.
"""

import math
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.compiled import borrow, kernel, kernel_part
from roundsman.assignment.rounding.packing import ScaledLimits

_SEAM = 0.25  # what it costs that two neighbours are in different territories
_LEAST_EXCESS = 0.3  # stops; added so that a tiny excess is not nearly free
_LEAST_PRICE, _MOST_PRICE = 1.0, 1e4
_RISE, _FALL = 1.03, 0.9997  # of a price, after each sweep
_FARTHEST_WALK = 400  # bundles; a territory that needs a longer way round counts as cut


class Map(NamedTuple):
    """B bundles, who their neighbours are, and what each territory costs them."""

    firsts: IntArray  # (B + 1,) where each bundle's neighbours start
    neighbours: IntArray
    choices: IntArray  # (B, top) territories
    costs: FloatArray  # (B, top + 1) in each choice, then in any other territory
    kinds: IntArray  # (B,) rows of the next
    allowed: BoolArray  # (kinds, K)


class Borders(NamedTuple):
    """The territories as they are being moved."""

    labels: IntArray  # (B,)
    loads: FloatArray  # (K, L + 1)
    prices: FloatArray  # (K,) of one stop's excess
    visited: IntArray  # (B + 1,) the last walk that reached each bundle, then the number of walks
    queue: IntArray  # (B,)

    @classmethod
    def of(cls, limits: ScaledLimits, labels: IntArray) -> "Borders":
        n_territories = len(limits.upper)
        loads = [np.bincount(labels, column, n_territories) for column in limits.values.T]
        prices, visited = np.full(n_territories, _LEAST_PRICE), np.zeros(len(labels) + 1, np.int64)
        return cls(labels.copy(), np.column_stack(loads), prices, visited, labels.copy())


@kernel_part
def _excess(
    limits: ScaledLimits, borders: Borders, territory: int, bundle: int, times: float
) -> float:
    """A territory's excess with this bundle added so many times: 1, 0 or −1."""
    excess = 0.0
    for limit in range(len(limits.lower)):
        load = borders.loads[territory, limit] + times * limits.values[bundle, limit]
        excess += max(load - limits.upper[territory, limit], limits.lower[limit] - load, 0.0)
    return excess + _LEAST_EXCESS if excess > 0 else 0.0


@kernel_part
def _cost(area: Map, borders: Borders, bundle: int, territory: int) -> float:
    rank = 0
    while rank < area.choices.shape[1] and area.choices[bundle, rank] != territory:
        rank += 1
    cost = float(area.costs[bundle, rank])
    for other in area.neighbours[area.firsts[bundle] : area.firsts[bundle + 1]]:
        cost += _SEAM * (borders.labels[other] != territory)
    return cost


@kernel_part
def _can_spare(area: Map, borders: Borders, bundle: int) -> bool:
    """Whether a walk within its territory, and not through it, reaches all its neighbours there."""
    labels, visited, queue = borders.labels, borders.visited, borders.queue
    visited[-1] += 2
    sought, seen, missing = visited[-1] - 1, visited[-1], 0
    for other in area.neighbours[area.firsts[bundle] : area.firsts[bundle + 1]]:
        if labels[other] == labels[bundle]:
            visited[other], queue[0] = sought, other
            missing += 1
    if missing == 0:
        return False  # it is all that the territory has
    visited[bundle] = visited[queue[0]] = seen
    done, found, missing = 0, 1, missing - 1
    while missing and done < min(found, _FARTHEST_WALK):
        for other in area.neighbours[area.firsts[queue[done]] : area.firsts[queue[done] + 1]]:
            if labels[other] == labels[bundle] and visited[other] != seen:
                missing -= visited[other] == sought
                visited[other], queue[found] = seen, other
                found += 1
        done += 1
    return missing == 0


@kernel_part
def _try_move(
    limits: ScaledLimits, area: Map, borders: Borders, bundle: int, target: int, most: float
) -> None:
    """Move a bundle if that costs less than ``most``, and leaves its territory in one piece."""
    source = borders.labels[bundle]
    cost = _cost(area, borders, bundle, target) - _cost(area, borders, bundle, source)
    for territory, times in ((source, -1.0), (target, 1.0)):
        before = _excess(limits, borders, territory, bundle, 0.0)
        after = _excess(limits, borders, territory, bundle, times)
        if after != before:
            cost += borders.prices[territory] * (after - before)
    if cost < most and _can_spare(area, borders, bundle):
        borders.labels[bundle] = target
        for column in range(limits.values.shape[1]):
            borders.loads[source, column] -= limits.values[bundle, column]
            borders.loads[target, column] += limits.values[bundle, column]


@kernel
def sweep(
    limits: ScaledLimits,
    area: Map,
    borders: Borders,
    temperature: float,
    draws: FloatArray,
) -> None:
    """Offer each bundle the territory of one of its neighbours. ``draws`` are (B, 2) uniform."""
    limits, area, borders = borrow(limits), borrow(area), borrow(borders)
    for bundle in range(len(borders.labels)):
        first, last = area.firsts[bundle], area.firsts[bundle + 1]
        if first == last:
            continue
        target = borders.labels[area.neighbours[first + int(draws[bundle, 0] * (last - first))]]
        if target != borders.labels[bundle] and area.allowed[area.kinds[bundle], target]:
            most = -temperature * math.log(1 - draws[bundle, 1])
            _try_move(limits, area, borders, bundle, target, most)


def excesses(limits: ScaledLimits, borders: Borders) -> FloatArray:
    """(K, L) how far each load is beyond its bounds, in stops."""
    loads, driven = borders.loads[:, :-1], borders.loads[:, -1:] > 0.5
    beyond = np.maximum(np.maximum(loads - limits.upper, limits.lower - loads), 0.0)
    return np.where(driven, beyond, 0.0)


def reprice(borders: Borders, broken: BoolArray) -> None:
    prices = borders.prices * np.where(broken, _RISE, _FALL)
    np.clip(prices, _LEAST_PRICE, _MOST_PRICE, out=borders.prices)
