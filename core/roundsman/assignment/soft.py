"""The E-step of a Gaussian mixture: q ∝ p · exp(−price · demand), at prices that meet the limits.

The prices minimise the dual of F, a convex function:

    dual(prices) = Σ_i log Σ_k p_ik exp(−price_k · demand_i) + Σ_k price_k · bound_k

Its gradient is bound − load, and its Hessian is the Laplacian of the graph that joins territories
by the stops that they share. Its least value is the greatest F that the limits allow.

Damped Newton steps find it. Most bounds of most limits are far from their loads, and their prices
stay at zero. The Hessian covers only the others, which are called watched.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dppsv
from scipy.sparse.linalg import splu

from roundsman._support import clock
from roundsman._support.arrays import BoolArray, FloatArray
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.rules import TOLERANCE, Bounds
from roundsman.assignment.sample import Memberships, Sample, Totals

PATIENCE, LATE_PATIENCE = 30, 4  # passes: in time, and after the deadline
STALE = 3.0  # prices that miss by this many typical loads may be a worse start than none
INFEASIBLE_PRICE = 1e9  # one that takes this much off a typical stop's log-probability
FIRST_DAMPING, LEAST_DAMPING = 1e-2, 1e-13
NEAR = 0.02  # of a typical load: a bound this near is watched, also when the prices are right
# So few stops can collapse the territories. Prices then soar, and F feels any error in a load.
FEW_STOPS = 100
DENSE_UP_TO = 250  # watched prices
MOST_GUESSES = 12


@dataclass(frozen=True, eq=False)
class _Trial:
    prices: FloatArray
    totals: Totals
    dual: float
    error: float


class SoftAssignment:
    """Call it with each iteration's components. It starts from the prices that it last found.

    After the ``deadline`` it settles for the prices that a few passes give.
    """

    def __init__(
        self,
        sample: Sample,
        prices: FloatArray,
        tolerance: float = TOLERANCE,
        deadline: float | None = None,
    ) -> None:
        self._sample, self._tolerance, self._deadline = sample, tolerance, deadline
        self._bounds = Bounds.of(sample.limits, sample.n_territories, sample.noise)
        self._prices = self._bounds.admissible(prices)
        self._damping = FIRST_DAMPING
        self._room = 16_384 if len(prices) else 0
        self._watched = np.full(prices.shape, len(prices) == 1)
        total_weight = sample.weights.sum()
        self._rates = self._bounds.typical * sample.n_territories / total_weight
        self._stiffness = np.broadcast_to(self._rates * self._bounds.typical, prices.shape)
        self._noise = 1e-11 * total_weight

    def __call__(self, components: Components) -> Memberships:
        trial = self._descend(components, self._prices, self._tolerance, PATIENCE)
        if trial.error > self._tolerance and not (self._infeasible(trial.prices) or self._late()):
            trial = self._anneal(components, trial)
        for _ in range(3 if len(self._sample.points) < FEW_STOPS else 0):
            if 1e-12 < trial.error <= self._tolerance:
                trial = self._improve(components, trial)
        self._prices = trial.prices
        statistics = Statistics.from_moments(trial.totals.moments, components)
        return Memberships(
            remainder=trial.dual - statistics.total_score(components),
            statistics=statistics,
            prices=trial.prices,
            loads=trial.totals.loads,
            within_limits=trial.error <= max(self._tolerance, 1e-5),
            infeasible=self._infeasible(trial.prices),
        )

    def _descend(
        self, components: Components, prices: FloatArray, tolerance: float, most_passes: int
    ) -> _Trial:
        trial = self._try(components, prices)
        if trial.error > STALE and prices.any():
            trial = min(trial, self._try(components, 0 * prices), key=lambda each: each.dual)
        for done in range(most_passes):
            late = done >= LATE_PATIENCE and self._late()
            if trial.error <= tolerance or self._infeasible(trial.prices) or late:
                break
            trial = self._improve(components, trial)
        return trial

    def _anneal(self, components: Components, stuck: _Trial) -> _Trial:
        """Nearly hard memberships give the dual sharp edges. Blur them, then sharpen by stages."""
        prices = stuck.prices
        temperature = float((np.abs(prices) * self._rates).max()) / 10
        while stuck.error > 1e-3 and temperature > 2 and not self._late():
            self._damping = FIRST_DAMPING
            blurred = components.tempered(temperature)
            prices = self._descend(blurred, prices / temperature, 1e-3, PATIENCE).prices
            prices, temperature = prices * temperature, temperature / 4
        self._damping = FIRST_DAMPING
        trial = self._descend(components, prices, self._tolerance, 4 * PATIENCE)
        return trial if trial.error <= self._tolerance or trial.dual < stuck.dual else stuck

    def _try(self, components: Components, prices: FloatArray) -> _Trial:
        watched = self._watched | (prices != 0)
        totals = self._sample.sweep(components, prices, watched=watched, room=self._room)
        self._room = max(self._room, 2 * totals.most_in_a_chunk)
        dual = totals.value + self._bounds.worth(prices)
        return _Trial(prices, totals, dual, self._bounds.error(prices, totals.loads))

    def _improve(self, components: Components, trial: _Trial) -> _Trial:
        """One Levenberg-Marquardt step. Damp more when the decrease is less than predicted."""
        bounds, loads = self._bounds, trial.totals.loads
        self._watched = bounds.near(loads, NEAR + trial.error)
        if (bounds.near(loads, 0.0) & ~trial.totals.watched).any():
            trial = self._try(components, trial.prices)
        damping = self._damping * min(trial.error, 1.0) + LEAST_DAMPING
        hessian = Hessian.of(trial.totals, damping * self._stiffness)
        prices = _newton_prices(hessian, trial.prices, loads, bounds)
        step = (prices - trial.prices)[hessian.watched]
        predicted = float(step @ (loads[hessian.watched] - hessian.times(step) / 2))
        predicted += bounds.worth(trial.prices) - bounds.worth(prices)
        attempt = self._try(components, prices)
        decrease = trial.dual - attempt.dual
        if max(abs(decrease), abs(predicted)) < self._noise + 1e-14 * abs(trial.totals.value):
            decrease, predicted = trial.error - attempt.error, trial.error / 2
        if decrease <= 0 or predicted <= 0:
            self._damping = min(max(self._damping * 8, 1e-6), 1e12)
        elif decrease < predicted / 4:
            self._damping *= 3
        elif decrease > predicted * 0.7:
            self._damping = max(self._damping / 4, LEAST_DAMPING)
        return attempt if decrease > 0 else trial

    def _late(self) -> bool:
        return self._deadline is not None and clock.now() > self._deadline

    def _infeasible(self, prices: FloatArray) -> bool:
        return bool((np.abs(prices) * self._rates > INFEASIBLE_PRICE).any())


@dataclass(frozen=True, eq=False)
class Hessian:
    """How fast each watched load falls as each watched price rises."""

    watched: BoolArray  # (L, K)
    matrix: FloatArray | sparse.csr_array  # (watched, watched) damping included

    @classmethod
    def of(cls, totals: Totals, damping: FloatArray) -> "Hessian":
        damping = damping[totals.watched]
        size, values = len(damping), totals.couplings
        cells = totals.pairs[:, 0] * size + totals.pairs[:, 1]
        if size <= DENSE_UP_TO:
            half = np.bincount(cells, values, size * size).reshape(size, size)
            return cls(totals.watched, half + half.T + np.diag(damping))
        if size**2 < 5 * len(cells):  # a table then sums the repeats faster than SciPy's sort does
            table = np.bincount(cells, values).astype(np.float64)
            cells = np.flatnonzero(table)
            values = table[cells]
        summed = sparse.csr_array((values, np.divmod(cells, size)), (size, size))
        return cls(totals.watched, summed + summed.T + sparse.diags_array(damping))

    def times(self, prices: FloatArray) -> FloatArray:
        """For (watched,) prices. BLAS is left out, because its threads would change the result."""
        if isinstance(self.matrix, np.ndarray):
            return np.asarray(np.einsum("ij,j->i", self.matrix, prices))
        return np.asarray(self.matrix @ prices)

    def solve(self, binding: BoolArray, excess: FloatArray) -> FloatArray:
        """The prices on the ``binding`` bounds that take this much off their loads."""
        if not len(excess):
            return excess
        if not isinstance(self.matrix, np.ndarray):
            part = self.matrix[binding][:, binding].T
            return splu(part, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve(excess)
        # Cholesky's method on a packed triangle, for which LAPACK uses no threads.
        triangle = self.matrix[binding].compress(binding, axis=1)[np.tri(len(excess), dtype=bool)]
        prices, failed = dppsv(len(excess), triangle, excess[:, None])
        # Rounding may outweigh a slight damping. The step is then a bad one, and the damping rises.
        return np.zeros(len(excess)) if failed else np.asarray(prices[:, 0])


def _newton_prices(
    hessian: Hessian, prices: FloatArray, loads: FloatArray, bounds: Bounds
) -> FloatArray:
    """The prices that would be right if loads were linear in them.

    Guess which bounds bind, solve for the prices that put those loads on their bounds, and guess
    again: a price that changed sign is freed, and a load that broke its bound is priced.
    """
    watched, found = hessian.watched, np.zeros(prices.shape)
    lower, upper = bounds.lower[watched], bounds.upper[watched]
    prices, loads = prices[watched], loads[watched]
    free_loads = loads + hessian.times(prices)
    sides = np.where(prices != 0, np.sign(prices), 1.0 * (loads > upper) - (loads < lower))
    for _ in range(MOST_GUESSES):
        binding = sides != 0
        excess = free_loads - np.where(sides > 0, upper, lower)
        prices = np.zeros(len(prices))
        prices[binding] = hessian.solve(binding, excess[binding])
        loads = free_loads - hessian.times(prices)
        broken = 1.0 * (loads > upper) - (loads < lower)
        guess = np.where(binding, sides * (prices * sides > 0), broken)
        if np.array_equal(guess, sides):
            break
        sides = guess
    found[watched] = prices
    return bounds.admissible(found)
