"""K-means' linear programme over candidate territories."""

from dataclasses import dataclass, replace

import numpy as np

from roundsman.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.bounds import Bounds
from roundsman.assignment.scores import BANNED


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
    load_unit: FloatArray  # (L, 1) about what one stop adds to a load

    def priced_scores(self, prices: FloatArray) -> FloatArray:
        charges = np.einsum("nl,lnt->nt", self.rates, prices.take(self.territories, axis=1))
        return np.asarray(self.scores - charges)

    def loads(self, shares: FloatArray) -> FloatArray:
        """(L, K) for (N, T) shares."""
        stops, places = np.nonzero(shares)
        amounts = self.rates[stops].T * (self.weights[stops] * shares[stops, places])
        territories, size = self.territories[stops, places], self.bounds.upper.shape[1]
        return np.array([np.bincount(territories, row, size) for row in amounts], dtype=np.float64)

    def narrowed(self, allowed: BoolArray, watched: BoolArray) -> tuple[IntArray, "Programme"]:
        """The stops with a choice among the (N, T) ``allowed``, and their ``watched`` bounds."""
        choosing = allowed.sum(axis=1) > 1
        settled, bounds = (
            self.loads(1.0 * (allowed & ~choosing[:, None])),
            self.bounds.only(watched),
        )
        room = replace(bounds, lower=bounds.lower - settled, upper=bounds.upper - settled)
        stops = np.flatnonzero(choosing)
        scores = np.where(allowed[stops], self.scores[stops], BANNED)
        own = self.territories[stops], scores, self.weights[stops], self.rates[stops]
        return stops, Programme(*own, room, self.fines, self.load_unit)
