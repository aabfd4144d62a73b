"""K-means' linear programme for one limit, as a minimum-cost flow between the K territories.

Each stop starts in its best territory at the last prices. A territory whose load is not where its
price says it should be then sends or draws load along the cheapest chain of moves, found by
Dijkstra's method, and the prices follow the distances. Every stop stays in a territory that is best
for it at the prices of the moment, so once all loads are right the memberships are optimal.

A move takes a stop from one territory to another. Its cost per unit of load does not depend on the
prices, so each edge keeps its moves in a pairing heap. A move whose stop has left is dropped when
it comes to the top.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import SIMD, borrow, kernel, kernel_inline, kernel_part
from roundsman.assignment.programme import Programme
from roundsman.assignment.scores import BANNED

NONE = -1
Links = NDArray[np.int32]


class Nodes(NamedTuple):
    """The territories, as the nodes of the flow network."""

    prices: FloatArray  # (K,)
    targets: FloatArray  # (K,) a load that agrees with the price
    excess: FloatArray  # (K,) load − target
    lower: FloatArray  # (K,)
    upper: FloatArray  # (K,)
    big_m: float
    negligible: float  # an amount of load
    # Working space for Dijkstra's method.
    distances: FloatArray  # (K,) inf between searches
    arrivals: IntArray  # (K,) the edge by which each territory was reached
    reached: IntArray  # (K,) those that are settled, then the frontier


class Moves(NamedTuple):
    """Edges come in pairs: ``edge ^ 1`` runs the other way."""

    territories: IntArray  # (N, T) each stop's candidates
    scores: FloatArray  # (N, T)
    rates: FloatArray  # (N,)
    amounts: FloatArray  # (N, T) the load that each stop has in each
    used: IntArray  # the numbers of moves and of edges

    stops: Links  # by move
    origins: NDArray[np.int16]  # by move: a place among the stop's candidates
    destinations: NDArray[np.int16]
    costs: FloatArray
    children: Links
    siblings: Links

    first_edge: Links  # by territory
    next_edge: Links  # by edge: the next from the same territory
    heads: Links  # by edge: where it leads
    cheapest: Links  # by edge: the top of its heap
    edge_costs: FloatArray  # by edge: that move's cost, or inf
    slots: Links  # a hash table of the edges


def solve_by_flow(programme: Programme, prices: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The (N, T) shares and the prices, for one limit whose values are zero or more."""
    bounds, rates = programme.bounds, programme.rates[:, 0]
    values, n_territories = programme.weights * rates, prices.shape[1]
    loads = np.bincount(programme.territories[:, 0], values, n_territories).astype(np.float64)
    targets = bounds.targets(prices, loads[None])[0]
    spare = 4096 + len(values) // 2
    while True:
        moves = _make_moves(programme, values, n_territories, spare)
        nodes = Nodes(
            prices[0].copy(),
            targets.copy(),
            loads - targets,
            bounds.lower[0],
            bounds.upper[0],
            big_m=float(programme.big_m[0, 0]),
            negligible=1e-12 * float(bounds.typical[0, 0]),
            distances=np.full(n_territories, np.inf),
            arrivals=np.empty(n_territories, dtype=np.int64),
            reached=np.empty(n_territories, dtype=np.int64),
        )
        if _balance(moves, nodes):
            break
        spare *= 8
    shares = moves.amounts / np.where(values > 0, values, 1.0)[:, None]
    shares[values <= 0, 0] = 1.0
    found = np.where(np.abs(nodes.prices) > 1e-15 * nodes.big_m, nodes.prices, 0.0)
    return shares, bounds.admissible(found[None])


def _make_moves(programme: Programme, values: FloatArray, n_territories: int, spare: int) -> Moves:
    """All stops in their first candidate, with room for ``spare`` arrivals elsewhere."""
    n_stops, top = programme.territories.shape
    amounts = np.zeros((n_stops, top))
    amounts[:, 0] = values
    n_moves = (n_stops + spare) * top
    n_edges = min(n_territories * (n_territories + 2 * top), 32 * n_territories + spare)
    return Moves(
        territories=programme.territories,
        scores=programme.scores,
        rates=np.ascontiguousarray(programme.rates[:, 0]),
        amounts=amounts,
        used=np.zeros(2, dtype=np.int64),
        stops=np.empty(n_moves, dtype=np.int32),
        origins=np.empty(n_moves, dtype=np.int16),
        destinations=np.empty(n_moves, dtype=np.int16),
        costs=np.empty(n_moves),
        children=np.empty(n_moves, dtype=np.int32),
        siblings=np.empty(n_moves, dtype=np.int32),
        first_edge=np.full(n_territories, NONE, dtype=np.int32),
        next_edge=np.empty(n_edges, dtype=np.int32),
        heads=np.empty(n_edges, dtype=np.int32),
        cheapest=np.empty(n_edges, dtype=np.int32),
        edge_costs=np.empty(n_edges),
        slots=np.full(2 << n_edges.bit_length(), NONE, dtype=np.int32),
    )


@kernel(fastmath=SIMD)
def _balance(moves: Moves, nodes: Nodes) -> bool:
    """Clear every excess, then every shortfall. False if ``moves`` ran out of room."""
    moves, nodes = borrow(moves), borrow(nodes)
    for stop in range(len(moves.amounts)):
        if moves.amounts[stop, 0] > 0:
            if not _has_room(moves, 1):
                return False
            _offer_moves(moves, stop, 0)
    for sign in (1, -1):
        for source in range(len(nodes.prices)):
            while sign * nodes.excess[source] > nodes.negligible:
                end, absorbs = _cheapest_chain(moves, nodes, source, sign)
                if not _send(moves, nodes, source, end, sign, absorbs):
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
def _cheapest_chain(moves: Moves, nodes: Nodes, source: int, sign: int) -> tuple[int, bool]:
    """Where the source's excess (+1) or shortfall is cheapest to pass on, with prices to match.

    Returns that territory, and whether it absorbs the load by moving its target.
    """
    distances, reached, prices = nodes.distances, nodes.reached, nodes.prices
    distances[source], reached[0] = 0.0, source
    n_settled, n_reached = 0, 1
    end, absorbs, length = source, True, np.inf
    while n_settled < n_reached:
        territory = _nearest_to_front(nodes, n_settled, n_reached)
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
                distances[neighbour], nodes.arrivals[neighbour] = through, edge
            edge = moves.next_edge[edge]
    for place in range(n_reached):
        territory = reached[place]
        prices[territory] += sign * max(length - distances[territory], 0.0)
        distances[territory] = np.inf
    return end, absorbs


@kernel_part
def _nearest_to_front(nodes: Nodes, front: int, end: int) -> int:
    """The frontier on a map is short, so a scan beats a heap."""
    reached, nearest, least = nodes.reached, front, np.inf
    for place in range(front, end):
        distance = nodes.distances[reached[place]]
        if distance < least:
            nearest, least = place, distance
    reached[front], reached[nearest] = reached[nearest], reached[front]
    return int(reached[front])


@kernel_part
def _send(moves: Moves, nodes: Nodes, source: int, end: int, sign: int, absorbs: bool) -> bool:
    """Move as much load along the chain as its smallest piece and its two ends allow."""
    room = _next_segment(nodes, end, sign)[1] if absorbs else -sign * nodes.excess[end]
    amount = min(sign * nodes.excess[source], room)
    chain, n_links, territory = nodes.reached, 0, end
    while territory != source:
        edge = nodes.arrivals[territory]
        move = chain[n_links] = moves.cheapest[edge if sign > 0 else edge ^ 1]
        amount = min(amount, moves.amounts[moves.stops[move], moves.origins[move]])
        territory, n_links = moves.heads[edge ^ 1], n_links + 1
    if not _has_room(moves, n_links):
        return False
    for link in range(n_links):
        _shift(moves, chain[link], amount, 1e-3 * nodes.negligible)
    nodes.excess[source] -= sign * amount
    if absorbs:
        nodes.targets[end] += sign * amount
    else:
        nodes.excess[end] += sign * amount
    return True


@kernel_inline
def _has_room(moves: Moves, arrivals: int) -> bool:
    """Whether the arrays can hold the moves and edges of so many more pieces."""
    needed = arrivals * moves.amounts.shape[1]
    for_moves = moves.used[0] + needed <= len(moves.stops)
    return bool(for_moves and moves.used[1] + 2 * needed <= len(moves.heads))


@kernel_inline
def _offer_moves(moves: Moves, stop: int, origin: int) -> None:
    """The stop now has load in its candidate ``origin``, which may go on to any of the others."""
    for destination in range(moves.amounts.shape[1]):
        if destination == origin or moves.scores[stop, destination] < BANNED / 2:
            continue
        move = moves.used[0]
        moves.used[0] += 1
        moves.stops[move], moves.children[move] = stop, NONE
        moves.origins[move], moves.destinations[move] = origin, destination
        loss = moves.scores[stop, origin] - moves.scores[stop, destination]
        moves.costs[move] = loss / moves.rates[stop]
        edge = _edge(moves, moves.territories[stop, origin], moves.territories[stop, destination])
        top = moves.cheapest[edge] = _meld(moves, moves.cheapest[edge], move)
        moves.edge_costs[edge] = moves.costs[top]


@kernel_part
def _shift(moves: Moves, move: int, amount: float, noise: float) -> None:
    """Make the move with this much load. A remainder of at most ``noise`` moves too."""
    stop = moves.stops[move]
    origin, destination = moves.origins[move], moves.destinations[move]
    if moves.amounts[stop, origin] - amount <= noise:
        amount = moves.amounts[stop, origin]
    if moves.amounts[stop, destination] == 0:
        _offer_moves(moves, stop, destination)
    moves.amounts[stop, destination] += amount
    moves.amounts[stop, origin] -= amount
    if moves.amounts[stop, origin] == 0:
        tail = moves.territories[stop, origin]
        for other in range(moves.amounts.shape[1]):
            if other != origin and moves.scores[stop, other] > BANNED / 2:
                _drop_stale(moves, _edge(moves, tail, moves.territories[stop, other]))


@kernel_inline
def _edge(moves: Moves, tail: int, head: int) -> int:
    """The edge between two territories, made if it is new."""
    low, high = min(tail, head), max(tail, head)
    mask = len(moves.slots) - 1
    slot = ((low * 0x9E3779B1 + high) * 0x85EBCA6B >> 16) & mask
    while moves.slots[slot] != NONE:
        edge = moves.slots[slot]
        if moves.heads[edge] == high and moves.heads[edge + 1] == low:
            return int(edge + (tail > head))
        slot = (slot + 1) & mask
    edge = moves.slots[slot] = moves.used[1]
    moves.used[1] += 2
    for new, start, end in ((edge, low, high), (edge + 1, high, low)):
        moves.heads[new], moves.cheapest[new], moves.edge_costs[new] = end, NONE, np.inf
        moves.next_edge[new], moves.first_edge[start] = moves.first_edge[start], new
    return int(edge + (tail > head))


@kernel_inline
def _meld(moves: Moves, one: int, other: int) -> int:
    """Two heaps as one. The first may be empty."""
    if one == NONE:
        return other
    if moves.costs[other] < moves.costs[one]:
        one, other = other, one
    moves.siblings[other], moves.children[one] = moves.children[one], other
    return one


@kernel_inline
def _drop_stale(moves: Moves, edge: int) -> None:
    """Pop the edge's heap until its top is a move that can be made."""
    top = moves.cheapest[edge]
    while top != NONE and moves.amounts[moves.stops[top], moves.origins[top]] == 0:
        child, paired = moves.children[top], NONE
        while child != NONE:  # meld the children two by two, then all the pairs
            second = moves.siblings[child]
            following = NONE if second == NONE else moves.siblings[second]
            pair = _meld(moves, second, child)
            moves.siblings[pair] = paired
            child, paired = following, pair
        top = NONE
        while paired != NONE:
            following = moves.siblings[paired]
            top, paired = _meld(moves, top, paired), following
    moves.cheapest[edge] = top
    moves.edge_costs[edge] = np.inf if top == NONE else moves.costs[top]
