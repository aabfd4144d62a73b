"""For each two neighbouring territories, the stop that is cheapest to move from one to the other.

A move's cost per unit of load does not depend on the prices, so each edge keeps its moves in a
pairing heap. A move whose stop has left is dropped when it comes to the top.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.assignment.programme import Programme
from roundsman.assignment.scores import BANNED

NONE = -1
Links = NDArray[np.int32]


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


def make_moves(programme: Programme, values: FloatArray, n_territories: int, spare: int) -> Moves:
    """All stops in their first candidate, with room for ``spare`` arrivals elsewhere."""
    n_stops, top = programme.territories.shape
    amounts = np.zeros((n_stops, top))
    amounts[:, 0] = values
    n_moves = (n_stops + spare) * top
    n_edges = min(n_territories * (n_territories + 2 * top), 32 * n_territories + spare)
    stops, children, siblings = np.empty((3, n_moves), dtype=np.int32)
    origins, destinations = np.empty((2, n_moves), dtype=np.int16)
    next_edge, heads, cheapest = np.empty((3, n_edges), dtype=np.int32)
    return Moves(
        territories=programme.territories,
        scores=programme.scores,
        rates=np.ascontiguousarray(programme.rates[:, 0]),
        amounts=amounts,
        used=np.zeros(2, dtype=np.int64),
        stops=stops,
        origins=origins,
        destinations=destinations,
        costs=np.empty(n_moves),
        children=children,
        siblings=siblings,
        first_edge=np.full(n_territories, NONE, dtype=np.int32),
        next_edge=next_edge,
        heads=heads,
        cheapest=cheapest,
        edge_costs=np.empty(n_edges),
        slots=np.full(2 << n_edges.bit_length(), NONE, dtype=np.int32),
    )


@kernel_inline
def has_room(moves: Moves, arrivals: int) -> bool:
    """Whether the arrays can hold the moves and edges of so many more pieces."""
    needed = arrivals * moves.amounts.shape[1]
    for_moves = moves.used[0] + needed <= len(moves.stops)
    return bool(for_moves and moves.used[1] + 2 * needed <= len(moves.heads))


@kernel_inline
def offer_moves(moves: Moves, stop: int, origin: int) -> None:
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
def shift(moves: Moves, move: int, amount: float, noise: float) -> None:
    """Make the move with this much load. A remainder of at most ``noise`` moves too."""
    stop = moves.stops[move]
    origin, destination = moves.origins[move], moves.destinations[move]
    if moves.amounts[stop, origin] - amount <= noise:
        amount = moves.amounts[stop, origin]
    if moves.amounts[stop, destination] == 0:
        offer_moves(moves, stop, destination)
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
