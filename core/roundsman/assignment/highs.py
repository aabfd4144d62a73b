"""K-means' linear programme by HiGHS, for large programmes and those that `pivots` gives up."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.programme import Programme
from roundsman.assignment.scores import BANNED


def solve_by_highs(programme: Programme, prices: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The (N, T) shares and the prices.

    The variables are the shares that move from where these prices put them, then each bound's
    overshoot.
    """
    homes = programme.priced_scores(prices).argmax(axis=1)
    bounds, load_unit = programme.bounds, programme.load_unit
    n_territories, at_home = bounds.upper.shape[1], np.eye(programme.scores.shape[1])[homes]
    stops, places = np.nonzero((programme.scores > BANNED / 2) & (at_home == 0))
    costs = programme.scores[stops, homes[stops]] - programme.scores[stops, places]
    costs *= programme.weights[stops]
    cost_unit = float(np.abs(costs).mean() if costs.any() else (programme.fines * load_unit).min())
    arrivals = _incidence(programme.territories[stops, places], n_territories)
    moves = arrivals - _incidence(programme.territories[stops, homes[stops]], n_territories)
    values = programme.weights * programme.rates.T / load_unit
    changes = sparse.vstack([moves * row[stops] for row in values])
    both_ways = sparse.vstack([changes, -changes]).tocsr()
    loads = programme.loads(at_home)
    room = np.ravel(np.array([bounds.upper - loads, loads - bounds.lower]) / load_unit)
    bounded = np.flatnonzero(np.isfinite(room))
    fines = np.tile(np.repeat(programme.fines * load_unit, n_territories), 2)[bounded]
    torn = np.bincount(stops, minlength=len(homes)) > 1  # one move alone needs no row of its own
    parts: list[list[Any]] = [
        [both_ways[bounded], -sparse.eye_array(len(bounded))],
        [_incidence(stops, len(homes))[torn], None],
    ]
    moved, duals = np.zeros(len(stops)), np.zeros(len(room))
    if len(bounded) or len(stops):
        result = linprog(
            np.append(costs, fines) / cost_unit,
            A_ub=sparse.block_array(parts),
            b_ub=np.append(room[bounded], np.ones(torn.sum())),
            bounds=[(0.0, 1.0)] * len(costs) + [(0.0, np.inf)] * len(fines),
            method="highs-ds",
            options={"presolve": False, "dual_feasibility_tolerance": 1e-9},
        )
        if result.x is not None:  # otherwise all stay at home, and the caller sees the loads
            moved = result.x[: len(stops)]
            duals[bounded] = np.maximum(-result.ineqlin.marginals[: len(bounded)], 0.0)
    shares = programme.shares(homes, stops, places, moved)
    upper, lower = duals.reshape(2, -1, n_territories)
    return shares, (upper - lower) * cost_unit / load_unit


def _incidence(rows: IntArray, n_rows: int) -> sparse.csr_array:
    """A 1 in each column, in the given row."""
    columns = np.arange(len(rows))
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n_rows, len(rows)))
