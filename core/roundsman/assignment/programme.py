"""K-means' linear programme over candidate territories, and its solution by the dual simplex.

That method serves several limits, and values of both signs. `flow` is faster for the rest.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.highs import LinearProgramme, solve_linear
from roundsman.assignment.rules import Bounds
from roundsman.assignment.scores import BANNED

_COST_RANGE = 1e5  # with larger costs, rounding errors would pass the tolerance of HiGHS
_NOISE = 1e-11  # a share this small is rounding, and so is a price, against a typical move's cost


@dataclass(frozen=True, eq=False)
class Programme:
    """Share each stop among its T candidates so that Σ weight × share × score is greatest.

    Bounds are soft, with a penalty of ``big_m`` per unit of excess, so there is always a solution.
    """

    territories: IntArray  # (N, T) best first at the last prices
    scores: FloatArray  # (N, T) before prices; `BANNED` for a candidate that is none
    weights: FloatArray  # (N,)
    rates: FloatArray  # (N, L)
    bounds: Bounds
    big_m: FloatArray  # (L, 1)
    load_unit: FloatArray  # (L, 1) about what one stop adds to a load

    def priced_scores(self, prices: FloatArray) -> FloatArray:
        return self.scores - charges(self.rates, prices, self.territories)

    def loads(self, shares: FloatArray) -> FloatArray:
        """(L, K) for (N, T) shares."""
        n_stops, top = shares.shape
        amounts, firsts = shares * self.weights[:, None], np.arange(n_stops + 1) * top
        cells = amounts.ravel(), self.territories.ravel(), firsts
        held = sparse.csc_array(cells, (self.bounds.upper.shape[1], n_stops))
        return np.ascontiguousarray((held @ self.rates).T)

    def narrowed(self, allowed: BoolArray) -> tuple[IntArray, "Programme"]:
        """The stops with a choice among the (N, T) ``allowed``, and the programme for those."""
        choosing = allowed.sum(axis=1) > 1
        settled = self.loads((allowed & ~choosing[:, None]).astype(np.float64))
        stops = np.flatnonzero(choosing)
        scores = np.where(allowed[stops], self.scores[stops], BANNED)
        own = self.territories[stops], scores, self.weights[stops], self.rates[stops]
        return stops, Programme(*own, self.bounds.less(settled), self.big_m, self.load_unit)


def charges(rates: FloatArray, prices: FloatArray, territories: IntArray) -> FloatArray:
    """(N, T) what each stop would pay in each of its candidates."""
    total = np.zeros(territories.shape)
    for limit in np.flatnonzero(prices.any(axis=1)):
        total += rates[:, limit, None] * prices[limit].take(territories)
    return total


def solve_by_simplex(programme: Programme, prices: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The (N, T) shares and the prices.

    Columns are generated as needed. Most stops stay where the last prices put them, so only the
    cheapest moves are offered at first, and others for as long as the new prices favour any.
    """
    priced = programme.priced_scores(prices)
    everyone, homes = np.arange(len(priced)), priced.argmax(axis=1)
    sizes = np.einsum("nl,lo->no", np.abs(programme.rates), 1 / programme.load_unit)
    regrets = (priced[everyone, homes, None] - priced) / np.where(sizes > 0, sizes, 1.0)
    offered = np.zeros(priced.shape, dtype=bool)
    offered[everyone, homes] = True
    possible = (programme.scores > BANNED / 2) & (programme.weights > 0)[:, None]
    wanted, batch = possible & ~offered, 300 + 12 * prices.shape[1] + len(priced) // 50
    while True:
        cheapest = np.flatnonzero(wanted)
        if len(cheapest) > batch:
            cheapest = cheapest[np.argpartition(regrets[wanted], batch)[:batch]]
        offered.ravel()[cheapest] = True
        stops, narrow = programme.narrowed(offered)
        shares = offered.astype(np.float64)
        shares[stops], prices = _solve_from(narrow, prices)
        priced = programme.priced_scores(prices)
        held = priced[everyone, shares.argmax(axis=1), None]
        wanted = possible & ~offered & (priced > held)
        if not wanted.any():
            return shares, prices
        batch *= 2


def _solve_from(programme: Programme, prices: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Solve for the change from these prices, and from the homes that they give the stops.

    The variables are the shares that leave home, each priced load's slack and each bound's
    overshoot, all at their reduced costs. None of those is negative, so the dual simplex method
    starts warm with no basis to carry over, although the columns differ from call to call.
    """
    bounds, unit = programme.bounds, programme.load_unit
    prices = np.clip(prices, -programme.big_m, programme.big_m)
    priced = programme.priced_scores(prices)
    homes = priced.argmax(axis=1)
    at_home = np.eye(priced.shape[1])[homes]
    stops, places = np.nonzero((programme.scores > BANNED / 2) & (at_home == 0))
    costs = (priced[stops, homes[stops]] - priced[stops, places]) * programme.weights[stops]
    cost_unit = max(costs.sum() / max(len(costs), 1), (programme.big_m * unit).max() / _COST_RANGE)

    bounded, loads = np.isfinite(bounds.lower) | np.isfinite(bounds.upper), programme.loads(at_home)
    lower, upper = (((bound - loads) / unit)[bounded] for bound in (bounds.lower, bounds.upper))
    price, big_m = (
        np.broadcast_to(each * unit / cost_unit, bounded.shape)[bounded]
        for each in (prices, programme.big_m)
    )
    slack, over, under = map(np.flatnonzero, (price, np.isfinite(upper), np.isfinite(lower)))
    rows = np.concatenate([slack, over, under])
    signs = np.concatenate([np.sign(price[slack]), -np.ones(len(over)), np.ones(len(under))])
    moves = _moves(programme, bounded, homes, stops, places)
    elastic = sparse.csc_array((signs, rows, np.arange(len(rows) + 1)), (moves.shape[0], len(rows)))
    elastic_costs = abs(price[slack]), (big_m - price)[over], (big_m + price)[under]
    most = np.ones(len(stops)), (upper - lower)[slack], np.full(len(over) + len(under), np.inf)
    stop_rows = np.ones(moves.shape[0] - len(price))
    change = LinearProgramme(
        costs=np.concatenate([costs / cost_unit, *elastic_costs]),
        most=np.concatenate(most),
        matrix=sparse.hstack([moves, elastic], format="csc"),
        lower=np.append(np.where(price > 0, upper, lower), -np.inf * stop_rows),
        upper=np.append(np.where(price < 0, lower, upper), stop_rows),
    )
    solution, duals = solve_linear(change)
    found = np.zeros(prices.shape)
    found[bounded] = price - duals[: len(price)]
    found[abs(found) < _NOISE] = 0.0
    shares, moved = np.zeros(priced.shape), solution[: len(stops)]
    shares[stops, places] = np.where(moved > _NOISE, moved, 0.0)
    staying = 1 - shares.sum(axis=1)
    shares[at_home == 1] = np.where(staying > _NOISE, staying, 0.0)
    return shares, bounds.admissible(found * cost_unit / unit)


def _moves(
    programme: Programme, bounded: BoolArray, homes: IntArray, stops: IntArray, places: IntArray
) -> sparse.csc_array:
    """A column per move. A row per bounded load, then one per stop that has several moves."""
    several = np.bincount(stops, minlength=len(homes)) > 1
    has_row = np.append(bounded, several)
    numbers = np.where(has_row, has_row.cumsum() - 1, -1)
    of_load, of_stop = numbers[: bounded.size].reshape(bounded.shape).T, numbers[bounded.size :]
    to, source = programme.territories[stops, places], programme.territories[stops, homes[stops]]
    amounts = programme.weights[stops, None] * programme.rates[stops] / programme.load_unit.T
    rows = np.hstack([of_load[to], of_load[source], of_stop[stops, None]])
    values = np.hstack([amounts, -amounts, np.ones((len(stops), 1))])
    kept = (rows >= 0) & (values != 0)
    starts = np.append(0, kept.sum(axis=1).cumsum())
    return sparse.csc_array((values[kept], rows[kept], starts), (has_row.sum(), len(stops)))
