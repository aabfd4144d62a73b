"""The E-step of K-means: each stop to its nearest mean or, under limits, a linear programme.

Prices change little between iterations, so the programme is solved only for the stops near a
border, over their best few territories. Scoring the uncertain stops anew at the new prices then
proves the answer optimal, or another round follows. The last memberships are always among the
choices, so the inertia cannot rise.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import SIMD, kernel
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.flow import solve_by_flow
from roundsman.assignment.passes import Ranking
from roundsman.assignment.programme import Programme, charges, solve_by_simplex
from roundsman.assignment.rules import TOLERANCE, Bounds
from roundsman.assignment.sample import Memberships, Sample, Splits
from roundsman.assignment.scores import BANNED
from roundsman.assignment.soft import SoftAssignment

CANDIDATES = 4
MOST_ROUNDS = 40
TIE = 1e-9  # of the scores' size
LARGE = 5000  # stops: with more, the simplex method always starts from a guess at the prices


@dataclass(frozen=True, eq=False)
class _Solution:
    """Each stop lies whole in its home, but for those that the programme shared out."""

    homes: IntArray  # (N,)
    pieces: Splits  # in the order of their stops
    prices: FloatArray  # (L, K)
    loads: FloatArray  # (L, K)
    moments: FloatArray
    total_score: float  # before prices


class HardAssignment:
    """Call it with each iteration's components. It starts from the prices that it last found."""

    def __init__(self, sample: Sample, prices: FloatArray) -> None:
        self._sample = sample
        self._bounds = Bounds.of(sample.limits, sample.n_territories, sample.noise)
        self._prices = self._bounds.admissible(prices)
        self._last: _Solution | None = None
        self._drift = np.inf  # the last change in price differences, in a typical stop's score
        if len(prices):
            self._rates = self._bounds.typical * sample.n_territories / sample.weights.sum()
            self._sensitivity = (np.abs(sample.rates) / self._rates.T).sum(axis=1)
            by_flow = len(prices) == 1 and sample.rates.min() >= 0
            self._solve = solve_by_flow if by_flow else solve_by_simplex
            self._is_large = not by_flow and len(sample.points) > LARGE

    def __call__(self, components: Components) -> Memberships:
        if not self._prices.any():
            nearest = self._sample.sweep(components, self._prices, hard=True)
            if self._bounds.error(self._prices, nearest.loads) <= 1e-12:
                statistics = Statistics.from_moments(nearest.moments, components)
                remainder = nearest.value - statistics.total_score(components)
                self._last, self._drift = None, np.inf
                return Memberships(remainder, statistics, self._prices, nearest.loads)
            if self._last is None:
                self._prices = self._guess_prices(components, nearest.value)
        return self._optimise(components)

    def _guess_prices(self, components: Components, total_score: float) -> FloatArray:
        """Newton's prices for soft memberships leave few stops to be moved one by one."""
        sample, prices = self._sample, self._prices
        spread = min(-total_score / sample.weights.sum(), components.unit)
        few = len(sample.points) < 100 * sample.n_territories and not self._is_large
        if few or spread <= 0:
            return prices
        # Under several limits a step is dear, so those prices need be right only to a stop.
        tolerance = sample.n_territories / len(sample.points) if self._is_large else 3e-3
        for temperature in (spread, spread / 5):
            assign = SoftAssignment(sample, prices / temperature, tolerance)
            soft = assign(components.tempered(temperature))
            if not soft.within_limits:
                break
            prices = soft.prices * temperature
        return prices

    def _optimise(self, components: Components) -> Memberships:
        """Bounds are soft: their penalty, ``big_m``, rises until all hold or none can."""
        prices, reach, drift = self._prices, self._drift, 0.0
        big_m = 2 * np.abs(prices).max(axis=1, keepdims=True) + 4 * components.unit / self._rates
        for _ in range(MOST_ROUNDS):
            ranking = self._sample.rank(components, prices, CANDIDATES)
            gaps = _lead(ranking)
            border = self._border(ranking, gaps, reach)
            solution = self._last = self._solve_border(components, ranking, border, prices, big_m)
            moved = float((np.ptp(solution.prices - prices, axis=1) * self._rates[:, 0]).max())
            optimal, splits = self._verify(components, solution, gaps - moved * self._sensitivity)
            prices, reach, drift = solution.prices, max(reach, moved), max(drift, moved)
            within_limits = self._bounds.error(0 * prices, solution.loads) <= TOLERANCE
            if within_limits and optimal:
                break
            if not within_limits:
                if (big_m * self._rates).min() > 1e9 * components.unit:
                    break
                big_m, reach = big_m * (64 if optimal else 4), np.inf
        self._prices, self._drift = prices, drift
        statistics = Statistics.from_moments(solution.moments, components)
        remainder = solution.total_score - statistics.total_score(components)
        return Memberships(
            remainder, statistics, prices, solution.loads, splits, within_limits, not within_limits
        )

    def _border(self, ranking: Ranking, gaps: FloatArray, reach: float) -> IntArray:
        """The stops that prices ``reach`` apart could move, and those that have just moved."""
        if self._last is None or reach == np.inf:
            return np.arange(len(gaps))
        border = gaps <= reach * self._sensitivity
        border |= ranking.territories[:, 0] != self._last.homes
        pieces = self._last.pieces
        border[pieces.stops[pieces.territories != self._last.homes[pieces.stops]]] = True
        border[self._sample.bundles.stops] = True
        border[gaps.argmin()] = True
        return np.flatnonzero(border)

    def _solve_border(
        self,
        components: Components,
        ranking: Ranking,
        border: IntArray,
        prices: FloatArray,
        big_m: FloatArray,
    ) -> _Solution:
        """Solve the programme for the border, in the room that the other stops leave."""
        sample, homes = self._sample, ranking.territories[:, 0].copy()
        moments = np.zeros((sample.n_territories, components.n_moments))
        loads, interior = np.zeros(prices.shape), sample.weights.copy()
        means, entries = np.array(components.means, order="C"), np.array(components.entries)
        add = partial(_add_pieces, sample.points, sample.rates, means, entries, moments, loads)
        interior[border] = 0.0
        add(np.arange(len(homes)), homes, interior)
        total_score = np.einsum("n,n->", interior, ranking.scores[:, 0]) + np.vdot(prices, loads)

        territories, scores = self._candidates(components, ranking, border, prices)
        leaders = self._leaders(border)
        weights = np.bincount(leaders, sample.weights[border], len(border)).astype(np.float64)
        room = self._bounds.less(loads)
        rates, load_unit = sample.rates[border], self._rates * sample.weights.mean()
        programme = Programme(territories, scores, weights, rates, room, big_m, load_unit)
        shares, prices = self._solve(programme, prices)
        if len(sample.bundles):
            shares, territories, scores = shares[leaders], territories[leaders], scores[leaders]

        held = np.flatnonzero(shares > 0)
        stops, scores = border[held // shares.shape[1]], scores.take(held)
        pieces = Splits(stops, territories.take(held), shares.take(held))
        amounts = sample.weights[stops] * pieces.shares
        add(stops, pieces.territories, amounts)
        total_score += np.einsum("p,p->", amounts, scores)
        return _Solution(homes, pieces, prices, loads, moments, float(total_score))

    def _leaders(self, border: IntArray) -> IntArray:
        """A bundle enters the programme as its first stop. Gives each stop's place in it."""
        bundles, leaders = self._sample.bundles, np.arange(len(border))
        places = np.searchsorted(border, bundles.stops)
        leaders[places] = places[bundles.starts][bundles.bundle]
        return leaders

    def _candidates(
        self, components: Components, ranking: Ranking, border: IntArray, prices: FloatArray
    ) -> tuple[IntArray, FloatArray]:
        """The best territories and any other that the stop was last in; scores before prices."""
        territories = ranking.territories.take(border, axis=0)
        scores = ranking.scores.take(border, axis=0)
        scores += charges(self._sample.rates[border], prices, territories)
        if self._last is None:
            return territories, scores
        last = _pieces_of(self._last, border)
        rows = np.searchsorted(border, last.stops)
        missing = np.ones(len(rows), dtype=bool)
        for column in territories.T:
            missing &= column[rows] != last.territories
        if not missing.any():
            return territories, scores
        rows, held = rows[missing], last.territories[missing]
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        extra = np.zeros((len(border), places.max() + 1), dtype=np.int64)
        extra_scores = np.full(extra.shape, BANNED)
        extra[rows, places] = held
        extra_scores[rows, places] = self._sample.scores_at(components, border[rows], held)
        return np.hstack([territories, extra]), np.hstack([scores, extra_scores])

    def _verify(
        self, components: Components, solution: _Solution, sure_gaps: FloatArray
    ) -> tuple[bool, Splits]:
        """Whether every piece lies where the new prices want it, and the pieces to store.

        ``sure_gaps`` is how far each stop's home must still be ahead of every other territory.
        """
        sample, prices = self._sample, solution.prices
        tie = TIE * abs(solution.total_score) / sample.weights.sum()
        tie += 1e-12 * (np.abs(prices) * self._rates).max() * self._sensitivity.max()
        uncertain = sure_gaps <= tie
        away = solution.pieces.territories != solution.homes[solution.pieces.stops]
        uncertain[solution.pieces.stops[away]] = uncertain[sure_gaps.argmin()] = True
        if np.count_nonzero(uncertain) > len(uncertain) / 4:
            stops, scorer = np.arange(len(uncertain)), sample
        else:
            stops = np.flatnonzero(uncertain)
            scorer = sample.subset(stops)
        best, pieces = scorer.rank(components, prices, top=2), _pieces_of(solution, stops)
        rows = np.searchsorted(stops, pieces.stops)
        misplaced = np.flatnonzero(pieces.territories != best.territories[rows, 0])
        moved, hosts = pieces.stops[misplaced], pieces.territories[misplaced]
        paid = charges(sample.rates[moved], prices, hosts[:, None])[:, 0]
        held = sample.scores_at(components, moved, hosts) - paid
        ambiguous = _lead(best) <= tie
        ambiguous[rows[misplaced]] = True
        kept = np.flatnonzero(ambiguous[rows])
        splits = Splits(pieces.stops[kept], pieces.territories[kept], pieces.shares[kept])
        return bool((best.scores[rows[misplaced], 0] - held <= tie).all()), splits


def _lead(ranking: Ranking) -> FloatArray:
    """(N,) how far each stop's best territory is ahead of the next."""
    if ranking.scores.shape[1] == 1:
        return np.full(len(ranking.scores), np.inf)
    return ranking.scores[:, 0] - ranking.scores[:, 1]


def _pieces_of(solution: _Solution, stops: IntArray) -> Splits:
    """The memberships of these stops, whole ones included, in the order of the stops."""
    pieces, whole = solution.pieces, np.zeros(len(solution.homes), dtype=bool)
    whole[stops] = True
    shared = np.flatnonzero(whole[pieces.stops])
    whole[pieces.stops] = False
    at_home = np.flatnonzero(whole)
    stops = np.concatenate([pieces.stops[shared], at_home])
    territories = np.concatenate([pieces.territories[shared], solution.homes[at_home]])
    shares = np.concatenate([pieces.shares[shared], np.ones(len(at_home))])
    order = np.argsort(stops, kind="stable")
    return Splits(stops[order], territories[order], shares[order])


@kernel(fastmath=SIMD)
def _add_pieces(
    points: FloatArray,
    rates: FloatArray,
    means: FloatArray,
    entries: IntArray,
    moments: FloatArray,
    loads: FloatArray,
    stops: IntArray,
    territories: IntArray,
    amounts: FloatArray,
) -> None:
    """Add so much sample weight of each stop to one territory's ``moments`` and ``loads``."""
    n_features = points.shape[1]
    for piece in range(len(stops)):
        territory, amount = territories[piece], amounts[piece]
        point, mean, sums = points[stops[piece]], means[territory], moments[territory]
        sums[0] += amount
        for limit in range(len(loads)):
            loads[limit, territory] += amount * rates[stops[piece], limit]
        for axis in range(n_features):
            sums[1 + axis] += amount * (point[axis] - mean[axis])
        for entry in range(entries.shape[1]):
            row, column = entries[0, entry], entries[1, entry]
            product = (point[row] - mean[row]) * (point[column] - mean[column])
            sums[1 + n_features + entry] += amount * product
