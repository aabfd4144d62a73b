"""K-means' linear programme for one limit, as a minimum-cost flow between the K territories.

Each stop starts in its best territory at the last prices. A territory whose load is not where its
price says it should be then sends or draws load along the cheapest chain of moves, found by
Dijkstra's method, and the prices follow the distances. Every stop stays in a territory that is best
for it at the prices of the moment, so once all loads are right the memberships are optimal.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import SIMD, borrow, kernel, kernel_part
from roundsman.assignment.moves import (
    NONE,
    Moves,
    has_room,
    make_moves,
    offer_moves,
    shift,
)
from roundsman.assignment.programme import Programme


class Nodes(NamedTuple):
    """The territories, as the nodes of the flow network."""

    prices: FloatArray  # (K,)
    targets: FloatArray  # (K,) a load that agrees with the price
    excess: FloatArray  # (K,) load − target
    lower: FloatArray  # (K,)
    upper: FloatArray  # (K,)
    big_m: float
    negligible: float  # an amount of load


class Dijkstra(NamedTuple):
    """Working space for Dijkstra's method."""

    distances: FloatArray  # (K,) inf between searches
    arrivals: IntArray  # (K,) the edge by which each territory was reached
    reached: IntArray  # (K,) those that are settled, then the frontier


def solve_by_flow(programme: Programme, prices: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The (N, T) shares and the prices, for one limit whose values are zero or more."""
    bounds, rates = programme.bounds, programme.rates[:, 0]
    values, n_territories = programme.weights * rates, prices.shape[1]
    loads = np.bincount(programme.territories[:, 0], values, n_territories).astype(np.float64)
    targets = bounds.targets(prices, loads[None])[0]
    spare = 4096 + len(values) // 2
    while True:
        moves = make_moves(programme, values, n_territories, spare)
        nodes = Nodes(
            prices[0].copy(),
            targets.copy(),
            loads - targets,
            bounds.lower[0],
            bounds.upper[0],
            big_m=float(programme.big_m[0, 0]),
            negligible=1e-12 * float(bounds.typical[0, 0]),
        )
        arrivals, reached = np.empty((2, n_territories), dtype=np.int64)
        if _balance(moves, nodes, Dijkstra(np.full(n_territories, np.inf), arrivals, reached)):
            break
        spare *= 8
    shares = moves.amounts / np.where(values > 0, values, 1.0)[:, None]
    shares[values <= 0, 0] = 1.0
    found = np.where(np.abs(nodes.prices) > 1e-15 * nodes.big_m, nodes.prices, 0.0)
    return shares, bounds.admissible(found[None])


@kernel(fastmath=SIMD)
def _balance(moves: Moves, nodes: Nodes, search: Dijkstra) -> bool:
    """Clear every excess, then every shortfall. False if ``moves`` ran out of room."""
    moves, nodes, search = borrow(moves), borrow(nodes), borrow(search)
    for stop in range(len(moves.amounts)):
        if moves.amounts[stop, 0] > 0:
            if not has_room(moves, 1):
                return False
            offer_moves(moves, stop, 0)
    for sign in (1, -1):
        for source in range(len(nodes.prices)):
            while sign * nodes.excess[source] > nodes.negligible:
                end, absorbs = _cheapest_chain(moves, nodes, search, source, sign)
                if not _send(moves, nodes, search, source, end, sign, absorbs):
                    return False
    return True


@kernel_part
def _next_segment(nodes: Nodes, territory: int, sign: int) -> tuple[float, float]:
    """The cost per unit of moving the territory's target up (+1) or down, and how far it holds."""
    target = sign * nodes.targets[territory]
    near, far = sign * nodes.lower[territory], sign * nodes.upper[territory]
    if sign < 0:
        near, far = far, near
    if target < near - nodes.negligible:
        return -nodes.big_m, near - target
    if target < far - nodes.negligible:
        return 0.0, far - target
    return nodes.big_m, np.inf


@kernel_part
def _cheapest_chain(
    moves: Moves, nodes: Nodes, search: Dijkstra, source: int, sign: int
) -> tuple[int, bool]:
    """Where the source's excess (+1) or shortfall is cheapest to pass on, with prices to match.

    Returns that territory, and whether it absorbs the load by moving its target.
    """
    distances, reached, prices = search.distances, search.reached, nodes.prices
    distances[source], reached[0] = 0.0, source
    n_settled, n_reached = 0, 1
    end, absorbs, length = source, True, np.inf
    while n_settled < n_reached:
        territory = _nearest_to_front(search, n_settled, n_reached)
        distance = distances[territory]
        if distance >= length:
            break
        if sign * nodes.excess[territory] < -nodes.negligible:
            end, absorbs, length = territory, False, distance
            break
        n_settled += 1
        base = distance - sign * prices[territory]
        through = max(base + _next_segment(nodes, territory, sign)[0], distance)
        if through < length:
            end, length = territory, through
        edge = moves.first_edge[territory]
        while edge != NONE:
            neighbour = moves.heads[edge]
            cost = moves.edge_costs[edge if sign > 0 else edge ^ 1]
            through = max(base + cost + sign * prices[neighbour], distance)
            if through < distances[neighbour] and through < length:
                if distances[neighbour] == np.inf:
                    reached[n_reached] = neighbour
                    n_reached += 1
                distances[neighbour], search.arrivals[neighbour] = through, edge
            edge = moves.next_edge[edge]
    for place in range(n_reached):
        territory = reached[place]
        prices[territory] += sign * max(length - distances[territory], 0.0)
        distances[territory] = np.inf
    return end, absorbs


@kernel_part
def _nearest_to_front(search: Dijkstra, front: int, end: int) -> int:
    """The frontier on a map is short, so a scan beats a heap."""
    reached, nearest, least = search.reached, front, np.inf
    for place in range(front, end):
        distance = search.distances[reached[place]]
        if distance < least:
            nearest, least = place, distance
    reached[front], reached[nearest] = reached[nearest], reached[front]
    return int(reached[front])


@kernel_part
def _send(
    moves: Moves, nodes: Nodes, search: Dijkstra, source: int, end: int, sign: int, absorbs: bool
) -> bool:
    """Move as much load along the chain as its smallest piece and its two ends allow."""
    room = _next_segment(nodes, end, sign)[1] if absorbs else -sign * nodes.excess[end]
    amount = min(sign * nodes.excess[source], room)
    chain, n_links, territory = search.reached, 0, end
    while territory != source:
        edge = search.arrivals[territory]
        move = chain[n_links] = moves.cheapest[edge if sign > 0 else edge ^ 1]
        amount = min(amount, moves.amounts[moves.stops[move], moves.origins[move]])
        territory, n_links = moves.heads[edge ^ 1], n_links + 1
    if not has_room(moves, n_links):
        return False
    for link in range(n_links):
        shift(moves, chain[link], amount, 1e-3 * nodes.negligible)
    nodes.excess[source] -= sign * amount
    if absorbs:
        nodes.targets[end] += sign * amount
    else:
        nodes.excess[end] += sign * amount
    return True
