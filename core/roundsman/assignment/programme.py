"""K-means' linear programme over candidate territories, and its solution for any limits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from roundsman.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.bounds import Bounds
from roundsman.assignment.scores import BANNED

NEAR = 0.15  # of a typical load


@dataclass(frozen=True, eq=False)
class Programme:
    """Share each stop among its T candidates so that Σ weight × share × score is greatest.

    A load may pass its bound at a fine per unit, so there is always a solution.
    """

    territories: IntArray  # (N, T) best first at the last prices
    scores: FloatArray  # (N, T) before prices; `BANNED` for a candidate that is none
    weights: FloatArray  # (N,)
    rates: FloatArray  # (N, L)
    bounds: Bounds
    fines: FloatArray  # (L, 1)

    def priced_scores(self, prices: FloatArray) -> FloatArray:
        charges = np.einsum("nl,lnt->nt", self.rates, prices[:, self.territories])
        return np.asarray(self.scores - charges)


def solve_by_simplex(programme: Programme, prices: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The (N, T) shares and the prices, by HiGHS.

    Most stops stay where the last prices put them. So only the cheapest moves are offered at first,
    and others are added for as long as the new prices favour any. Likewise a bound is
    left out while it has no price and the load is far from it.
    """
    priced = programme.priced_scores(prices)
    stops, homes = np.arange(len(priced)), priced.argmax(axis=1)
    regrets = priced[stops, homes, None] - priced
    possible = (programme.scores > BANNED / 2) & (programme.weights > 0)[:, None]
    possible[stops, homes] = False
    offered = np.zeros(possible.shape, dtype=bool)
    batch = 300 + 8 * prices.size + len(priced) // 50
    watched = np.append(prices > 0, prices < 0)
    wanted = possible
    while True:
        cheapest = np.flatnonzero(wanted)[np.argsort(regrets[wanted], kind="stable")[:batch]]
        offered.ravel()[cheapest] = True
        shares, prices, overlooked = _solve_moves(programme, homes, offered, watched)
        watched |= overlooked
        priced = programme.priced_scores(prices)
        held = np.where(shares > 0, priced, -np.inf).max(axis=1, keepdims=True)
        wanted = possible & ~offered & (priced > held)
        if not (wanted.any() or overlooked.any()):
            return shares, prices
        batch *= 2


def _solve_moves(
    programme: Programme, homes: IntArray, offered: BoolArray, watched: BoolArray
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """The shares, the prices, and the (2LK,) bounds that were left out and are now broken.

    The variables are the shares that move from home, then each bound's overshoot.
    """
    bounds, (n_limits, n_territories) = programme.bounds, programme.bounds.upper.shape
    everyone, (stops, places) = np.arange(len(homes)), np.nonzero(offered)
    load_unit = bounds.typical * n_territories / len(homes)
    values = programme.weights * programme.rates.T / load_unit
    costs = programme.scores[stops, homes[stops]] - programme.scores[stops, places]
    costs *= programme.weights[stops]
    cost_unit = float(np.abs(costs).mean() if costs.any() else (programme.fines * load_unit).min())
    home = programme.territories[everyone, homes]
    loads = np.array([np.bincount(home, row, n_territories) for row in values])
    arrivals = _incidence(programme.territories[stops, places], n_territories)
    moves = arrivals - _incidence(home[stops], n_territories)
    changes = sparse.vstack([moves * row[stops] for row in values])
    room = np.append(bounds.upper / load_unit - loads, loads - bounds.lower / load_unit)
    near = room < NEAR * len(homes) / n_territories
    bounded = np.flatnonzero(np.isfinite(room) & (watched | near))
    both_ways = sparse.vstack([changes, -changes]).tocsr()
    fines = np.tile(np.repeat(programme.fines * load_unit, n_territories), 2)[bounded]
    movers, mover = np.unique(stops, return_inverse=True)
    parts: list[list[Any]] = [
        [both_ways[bounded], -sparse.eye_array(len(bounded))],
        [_incidence(mover, len(movers)), None],
    ]
    result = linprog(
        np.append(costs, fines) / cost_unit,
        A_ub=sparse.block_array(parts),
        b_ub=np.append(room[bounded], np.ones(len(movers))),
        method="highs-ds",
        options={"presolve": False, "dual_feasibility_tolerance": 1e-9},
    )
    shares, duals = np.zeros(offered.shape), np.zeros(len(room))
    if result.x is not None:  # otherwise all stay at home, and the caller sees the loads
        shares[stops, places] = np.where(result.x > 1e-11, result.x, 0.0)[: len(stops)]
        duals[bounded] = np.maximum(-result.ineqlin.marginals[: len(bounded)], 0.0)
    staying = 1 - shares.sum(axis=1)
    shares[everyone, homes] = np.where(staying > 1e-11, staying, 0.0)
    upper, lower = duals.reshape(2, n_limits, n_territories)
    overlooked = both_ways @ shares[stops, places] > room
    overlooked[bounded] = False
    return shares, (upper - lower) * cost_unit / load_unit, overlooked


def _incidence(rows: IntArray, n_rows: int) -> sparse.csr_array:
    """A 1 in each column, in the given row."""
    columns = np.arange(len(rows))
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n_rows, len(rows)))
