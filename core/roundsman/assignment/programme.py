"""K-means' linear programme over candidate territories."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.bounds import Bounds
from roundsman.assignment.scores import BANNED

_NOISE = 1e-11  # a share this small is rounding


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
    tolerance: float = 0.0  # a solution may be this far below the optimum

    def priced_scores(self, prices: FloatArray) -> FloatArray:
        return self.scores - charges(self.rates, prices, self.territories)

    def shares(
        self, homes: IntArray, stops: IntArray, places: IntArray, moved: FloatArray
    ) -> FloatArray:
        """(N, T) with these shares moved to these candidates, and the rest left at home."""
        shares = np.zeros(self.scores.shape)
        shares[stops, places] = np.where(moved > _NOISE, moved, 0.0)
        staying = 1 - shares.sum(axis=1)
        shares[np.arange(len(homes)), homes] = np.where(staying > _NOISE, staying, 0.0)
        return shares

    def loads(self, shares: FloatArray) -> FloatArray:
        """(L, K) for (N, T) shares."""
        n_stops, top = shares.shape
        amounts, firsts = shares * self.weights[:, None], np.arange(n_stops + 1) * top
        cells = amounts.ravel(), self.territories.ravel(), firsts
        held = sparse.csc_array(cells, (self.bounds.upper.shape[1], n_stops))
        return np.ascontiguousarray((held @ self.rates).T)

    def narrowed(self, allowed: BoolArray, watched: BoolArray) -> tuple[IntArray, "Programme"]:
        """The stops with a choice among the (N, T) ``allowed``, and their ``watched`` bounds."""
        choosing = allowed.sum(axis=1) > 1
        settled = self.loads((allowed & ~choosing[:, None]).astype(np.float64))
        room = self.bounds.only(watched).less(settled)
        stops = np.flatnonzero(choosing)
        scores = np.where(allowed[stops], self.scores[stops], BANNED)
        own = self.territories[stops], scores, self.weights[stops], self.rates[stops]
        return stops, Programme(*own, room, self.big_m, self.load_unit)


def charges(rates: FloatArray, prices: FloatArray, territories: IntArray) -> FloatArray:
    """(N, T) what each stop would pay in each of its candidates."""
    total = np.zeros(territories.shape)
    for limit in np.flatnonzero(prices.any(axis=1)):
        total += rates[:, limit, None] * prices[limit].take(territories)
    return total
