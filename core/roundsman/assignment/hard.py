"""The E-step of K-means: each stop to its nearest mean or, under limits, a linear programme.

The programme is solved over each stop's best few territories at the last prices. A pass over all
territories at the new prices then proves the answer optimal, or offers better candidates. The last
memberships are always among the candidates, so the inertia cannot rise.
"""

from itertools import chain

import numpy as np

from roundsman.arrays import FloatArray, IntArray
from roundsman.assignment.bounds import Bounds
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.flow import solve_by_flow
from roundsman.assignment.programme import Programme, solve_by_simplex
from roundsman.assignment.ranking import Ranking
from roundsman.assignment.sample import Memberships, Sample, Splits
from roundsman.assignment.scores import BANNED
from roundsman.assignment.soft import SoftAssignment

CANDIDATES = 4
MOST_ROUNDS = 40
TOLERANCE = 1e-7  # of a typical load
TIE = 1e-9  # of the components' unit


class HardAssignment:
    """Call it with each iteration's components. It starts from the prices that it last found."""

    def __init__(self, sample: Sample, prices: FloatArray) -> None:
        self._sample = sample
        self._bounds = Bounds.of(sample.constraints.limits, sample.n_territories)
        self._prices = self._bounds.admissible(prices)
        self._pieces: Splits | None = None  # every stop's last memberships
        if len(prices):
            # A bundle enters the programme as its first stop, with the weight of all.
            bundles = sample.bundles
            self._leaders = np.arange(len(sample.points))
            self._leaders[bundles.stops] = bundles.stops[bundles.starts][bundles.bundle]
            self._weights = np.bincount(self._leaders, sample.weights, len(sample.points))
            self._rates = self._bounds.typical * sample.n_territories / sample.weights.sum()
            by_flow = len(prices) == 1 and sample.rates.min() >= 0
            self._solve = solve_by_flow if by_flow else solve_by_simplex

    def __call__(self, components: Components) -> Memberships:
        if not self._prices.any():
            nearest = self._sample.sweep(components, self._prices, hard=True)
            if self._bounds.error(self._prices, nearest.loads) <= 1e-12:
                statistics = Statistics.from_moments(nearest.moments, components)
                self._pieces = None
                remainder = nearest.value - statistics.total_score(components)
                return Memberships(remainder, statistics, self._prices, nearest.loads)
            if self._pieces is None:
                self._prices = self._guess_prices(components)
        return self._optimise(components)

    def _guess_prices(self, components: Components) -> FloatArray:
        """Newton's prices for ever harder soft memberships leave few stops to be moved singly."""
        prices = self._prices
        if len(self._sample.points) < 500:
            return prices
        for softness in (1.0, 0.25, 0.06):
            temperature = softness * components.unit
            assign = SoftAssignment(self._sample, prices / temperature, tolerance=0.01)
            soft = assign(components.tempered(temperature))
            if not soft.within_limits:
                break
            prices = soft.prices * temperature
        return prices

    def _optimise(self, components: Components) -> Memberships:
        """A load may pass its bound at a fine. That rises until none does, or it is hopeless."""
        sample, prices = self._sample, self._prices
        fines = 2 * np.abs(prices).max(axis=1, keepdims=True) + 4 * components.unit / self._rates
        for _ in range(MOST_ROUNDS):
            programme = self._programme(components, prices, fines)
            shares, prices = self._solve(programme, prices)
            pieces, scores, loads = self._take(programme, shares)
            best = sample.rank(components, prices, top=2)
            charges = np.einsum(
                "pl,lp->p", sample.rates[pieces.stops], prices[:, pieces.territories]
            )
            regrets = best.scores[pieces.stops, 0] - (scores - charges)
            tie = TIE * components.unit + 1e-12 * np.abs(charges).max()
            within_limits = self._bounds.error(0 * prices, loads) <= TOLERANCE
            hopeless = not within_limits and (fines * self._rates).min() > 1e9 * components.unit
            if hopeless or (within_limits and regrets.max() <= tie):
                break
            if not within_limits:
                fines = fines * (4 if regrets.max() > tie else 64)
        self._prices = prices
        statistics = self._statistics(components, pieces)
        total = np.einsum("p,p,p->", sample.weights[pieces.stops], pieces.shares, scores)
        remainder = float(total) - statistics.total_score(components)
        splits = _untold(pieces, best, tie)
        return Memberships(
            remainder, statistics, prices, loads, splits, within_limits, not within_limits
        )

    def _programme(
        self, components: Components, prices: FloatArray, fines: FloatArray
    ) -> Programme:
        sample = self._sample
        territories, scores = sample.rank(components, prices, CANDIDATES)
        for rates, limit_prices in zip(sample.rates.T, prices, strict=True):
            scores += rates[:, None] * limit_prices[territories]
        if self._pieces is not None:
            territories, scores = self._with_last_pieces(components, territories, scores)
        return Programme(territories, scores, self._weights, sample.rates, self._bounds, fines)

    def _with_last_pieces(
        self, components: Components, territories: IntArray, scores: FloatArray
    ) -> tuple[IntArray, FloatArray]:
        """The candidates, widened where they lack a territory that the stop was last in."""
        assert self._pieces is not None
        stops, held = self._pieces.stops, self._pieces.territories
        missing = np.ones(len(stops), dtype=bool)
        for column in territories.T:
            missing &= column[stops] != held
        if not missing.any():
            return territories, scores
        stops, held = stops[missing], held[missing]
        places = np.arange(len(stops)) - np.searchsorted(stops, stops)
        extra = np.zeros((len(scores), places.max() + 1), dtype=np.int64)
        extra_scores = np.full(extra.shape, BANNED)
        extra[stops, places] = held
        extra_scores[stops, places] = self._sample.scores_at(components, stops, held)
        return np.hstack([territories, extra]), np.hstack([scores, extra_scores])

    def _take(
        self, programme: Programme, shares: FloatArray
    ) -> tuple[Splits, FloatArray, FloatArray]:
        """Keep the solution, and give it as pieces of stops, with their scores and the loads."""
        sample, territories, scores = self._sample, programme.territories, programme.scores
        if len(followers := sample.bundles.stops):
            for array in (shares, territories, scores):
                array[followers] = array[self._leaders[followers]]
        entries = np.flatnonzero(shares > 0)
        pieces = Splits(entries // shares.shape[1], territories.take(entries), shares.take(entries))
        amounts = sample.weights[pieces.stops] * pieces.shares
        loads = [
            np.bincount(pieces.territories, amounts * rates[pieces.stops], sample.n_territories)
            for rates in sample.rates.T
        ]
        self._pieces = pieces
        return pieces, scores.take(entries), np.array(loads)

    def _statistics(self, components: Components, pieces: Splits) -> Statistics:
        sample = self._sample
        amounts = sample.weights[pieces.stops] * pieces.shares
        offsets = sample.points.take(pieces.stops, axis=0)
        offsets = (offsets - components.means.take(pieces.territories, axis=0)).T
        pulls = amounts * offsets
        second = (pulls[row] * offsets[col] for row, col in zip(*components.entries, strict=True))
        moments = [
            np.bincount(pieces.territories, terms, sample.n_territories)
            for terms in chain([amounts], pulls, second)
        ]
        return Statistics.from_moments(np.column_stack(moments), components)


def _untold(pieces: Splits, best: Ranking, tie: float) -> Splits:
    """The pieces of all stops but those that lie wholly in a territory that is clearly best."""
    untold = best.scores[:, 0] - best.scores[:, -1] <= tie
    if best.scores.shape[1] == 1:
        untold[:] = False
    untold[pieces.stops[pieces.territories != best.territories[pieces.stops, 0]]] = True
    kept = np.flatnonzero(untold[pieces.stops])
    return Splits(pieces.stops[kept], pieces.territories[kept], pieces.shares[kept])
