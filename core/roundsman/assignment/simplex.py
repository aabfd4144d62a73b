"""K-means' linear programme for several limits, or for values of both signs."""

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.highs import solve_by_highs
from roundsman.assignment.pivots import solve_by_pivots
from roundsman.assignment.programme import Programme
from roundsman.assignment.scores import BANNED

NEAR = 0.1  # of a typical load
# Pivoting keeps a dense matrix over the watched loads. With more of them HiGHS is faster.
MOST_LOADS_TO_PIVOT = 500


def solve_by_simplex(programme: Programme, prices: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The (N, T) shares and the prices.

    Most stops stay where the last prices put them. So only the cheapest moves are offered at first,
    and others are added for as long as the new prices favour any. Likewise a load is not watched
    while it has no price and is far from its bounds.
    """
    priced, bounds = programme.priced_scores(prices), programme.bounds
    everyone, homes = np.arange(len(priced)), priced.argmax(axis=1)
    sizes = np.einsum("nl,lo->no", np.abs(programme.rates), 1 / programme.load_unit)
    regrets = (priced[everyone, homes, None] - priced) / np.where(sizes > 0, sizes, 1.0)
    offered = np.zeros(priced.shape, dtype=bool)
    offered[everyone, homes] = True
    possible = (programme.scores > BANNED / 2) & (programme.weights > 0)[:, None]
    wanted, batch = possible & ~offered, 300 + 12 * prices.shape[1] + len(priced) // 50
    watched, loads = prices != 0, programme.loads(1.0 * offered)
    while True:
        cheapest = np.flatnonzero(wanted)
        if len(cheapest) > batch:
            cheapest = cheapest[np.argpartition(regrets[wanted], batch)[:batch]]
        offered.ravel()[cheapest] = True
        watched |= bounds.near(loads, NEAR)
        stops, narrow = programme.narrowed(offered, watched)
        solution = solve_by_pivots(narrow, prices) if watched.sum() <= MOST_LOADS_TO_PIVOT else None
        shares = offered.astype(np.float64)
        shares[stops], prices = solution or solve_by_highs(narrow, prices)
        priced, loads = programme.priced_scores(prices), programme.loads(shares)
        held = priced[everyone, shares.argmax(axis=1), None]
        wanted = possible & ~offered & (priced > held)
        if not (wanted.any() or (bounds.near(loads, 0.0) & ~watched).any()):
            return shares, prices
        batch *= 2
