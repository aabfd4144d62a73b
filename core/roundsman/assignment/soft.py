"""The E-step of a Gaussian mixture: q ∝ p · exp(−price · demand), at prices that meet the limits.

The prices minimise the dual of F, a convex function:

    dual(prices) = Σ_i log Σ_k p_ik exp(−price_k · demand_i) + Σ_k price_k · bound_k

Its gradient is bound − load, and its Hessian is the Laplacian of the graph that joins territories
by the stops that they share. Its least value is the greatest F that the limits allow.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from roundsman.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.bounds import Bounds
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.sample import Couplings, Memberships, Sample, Totals

TOLERANCE = 1e-7  # of a typical load
PATIENCE = 30  # passes
STALE = 3.0  # prices that miss by this many typical loads may be a worse start than none
HOPELESS = 1e9  # a price that takes this much off a typical stop's log-probability
FIRST_DAMPING, LEAST_DAMPING = 1e-2, 1e-13
DENSE_UP_TO = 120  # prices
# So few stops can collapse the territories. Prices then soar, and F feels any error in a load.
FEW_STOPS = 100

Matrix = FloatArray | sparse.csr_array


@dataclass(frozen=True, eq=False)
class _Trial:
    prices: FloatArray
    totals: Totals
    dual: float
    error: float


class SoftAssignment:
    """Call it with each iteration's components. It starts from the prices that it last found."""

    def __init__(self, sample: Sample, prices: FloatArray, tolerance: float = TOLERANCE) -> None:
        self._sample = sample
        self._tolerance = tolerance
        self._bounds = Bounds.of(sample.constraints.limits, sample.n_territories)
        self._prices = self._bounds.admissible(prices)
        self._damping = FIRST_DAMPING
        self._room = 16_384 if len(prices) else 0
        total_weight = sample.weights.sum()
        self._rates = self._bounds.typical * sample.n_territories / total_weight
        self._stiffness = np.broadcast_to(self._rates * self._bounds.typical, prices.shape)
        self._noise = 1e-11 * total_weight

    def __call__(self, components: Components) -> Memberships:
        trial = self._descend(components, self._prices, self._tolerance, PATIENCE)
        if trial.error > self._tolerance and not self._hopeless(trial.prices):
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
            hopeless=self._hopeless(trial.prices),
        )

    def _descend(
        self, components: Components, prices: FloatArray, tolerance: float, most_passes: int
    ) -> _Trial:
        trial = self._try(components, prices)
        if trial.error > STALE and prices.any():
            trial = min(trial, self._try(components, 0 * prices), key=lambda each: each.dual)
        for _ in range(most_passes):
            if trial.error <= tolerance or self._hopeless(trial.prices):
                break
            trial = self._improve(components, trial)
        return trial

    def _anneal(self, components: Components, stuck: _Trial) -> _Trial:
        """Nearly hard memberships give the dual sharp edges. Blur them, then sharpen by stages."""
        prices = stuck.prices
        temperature = float((np.abs(prices) * self._rates).max()) / 10
        while stuck.error > 1e-3 and temperature > 2:
            self._damping = FIRST_DAMPING
            blurred = components.tempered(temperature)
            prices = self._descend(blurred, prices / temperature, 1e-3, PATIENCE).prices
            prices, temperature = prices * temperature, temperature / 4
        self._damping = FIRST_DAMPING
        trial = self._descend(components, prices, self._tolerance, 4 * PATIENCE)
        return trial if trial.error <= self._tolerance or trial.dual < stuck.dual else stuck

    def _try(self, components: Components, prices: FloatArray) -> _Trial:
        totals = self._sample.sweep(components, prices, room=self._room)
        self._room = max(self._room, 2 * totals.couplings.most_in_a_chunk)
        dual = totals.value + self._bounds.worth(prices)
        return _Trial(prices, totals, dual, self._bounds.error(prices, totals.loads))

    def _improve(self, components: Components, trial: _Trial) -> _Trial:
        """One Newton step, damped as Levenberg and Marquardt do: more after a broken promise."""
        bounds, loads = self._bounds, trial.totals.loads
        damping = self._damping * min(trial.error, 1.0) + LEAST_DAMPING
        hessian = _hessian(trial.totals.couplings, damping * self._stiffness)
        prices = _newton_prices(hessian, trial.prices, loads, bounds)
        step = (prices - trial.prices).ravel()
        promised = float(step @ (loads.ravel() - hessian @ step / 2))
        promised += bounds.worth(trial.prices) - bounds.worth(prices)
        attempt = self._try(components, prices)
        gained = trial.dual - attempt.dual
        if max(abs(gained), abs(promised)) < self._noise + 1e-14 * abs(trial.totals.value):
            gained, promised = trial.error - attempt.error, trial.error / 2
        if gained <= 0 or promised <= 0:
            self._damping = min(max(self._damping * 8, 1e-6), 1e12)
        elif gained < promised / 4:
            self._damping *= 3
        elif gained > promised * 0.7:
            self._damping = max(self._damping / 4, LEAST_DAMPING)
        return attempt if gained > 0 else trial

    def _hopeless(self, prices: FloatArray) -> bool:
        return bool((np.abs(prices) * self._rates > HOPELESS).any())


def _hessian(couplings: Couplings, damping: FloatArray) -> Matrix:
    """(LK, LK) how fast each load falls as each price rises, with ``damping`` on the diagonal.

    For each two limits it is a Laplacian over the territories. All are laid out in one go.
    """
    n_territories, size = damping.shape[1], damping.size
    one, other, strengths = _merged(couplings, n_territories)
    sizes = np.abs(strengths)
    floor = 0.0 if size <= DENSE_UP_TO else 1e-6 * sizes.sum(axis=0) / max(len(sizes), 1)
    pair, row, column = np.nonzero(sizes > floor)
    kept, one, other = strengths[pair, row, column], one[pair], other[pair]
    row, column, diagonal = row * n_territories, column * n_territories, np.arange(size)
    rows = np.concatenate([row + one, row + other, row + one, row + other, diagonal])
    columns = np.concatenate([column + one, column + other, column + other, column + one, diagonal])
    values = np.concatenate([kept, kept, -kept, -kept, damping.ravel()])
    if size <= DENSE_UP_TO:
        cells = np.bincount(rows * size + columns, values, size * size)
        return cells.reshape(size, size).astype(np.float64)
    return sparse.csr_array((values, (rows, columns)), (size, size))


def _merged(couplings: Couplings, n_territories: int) -> tuple[IntArray, IntArray, FloatArray]:
    """Each pair of territories once, and its (L, L) strengths summed."""
    listed, n_limits = couplings.strengths.shape[:2]
    codes = couplings.pairs[:, 0] * n_territories + couplings.pairs[:, 1]
    if n_territories**2 < 40 * listed:  # a table then finds the repeats faster than a sort does
        present = np.bincount(codes) > 0
        pairs, which = np.flatnonzero(present), (np.cumsum(present) - 1)[codes]
    else:
        pairs, which = np.unique(codes, return_inverse=True)
    adding = sparse.csc_array((np.ones(listed), which, np.arange(listed + 1)), (len(pairs), listed))
    strengths = np.asarray(adding @ couplings.strengths.reshape(listed, n_limits**2))
    return pairs // n_territories, pairs % n_territories, strengths.reshape(-1, n_limits, n_limits)


def _newton_prices(
    hessian: Matrix, prices: FloatArray, loads: FloatArray, bounds: Bounds
) -> FloatArray:
    """The prices that would be right if loads were linear in them.

    Guess which bounds bind, solve for the prices that put those loads on their bounds, and guess
    again: a price that changed sign is freed, and a load that broke its bound is priced.
    """
    shape, lower, upper = prices.shape, bounds.lower.ravel(), bounds.upper.ravel()
    prices, loads = prices.ravel(), loads.ravel()
    free_loads = loads + hessian @ prices
    sides = np.where(prices != 0, np.sign(prices), 1.0 * (loads > upper) - (loads < lower))
    for _ in range(12):
        binding = sides != 0
        excess = free_loads - np.where(sides > 0, upper, lower)
        prices = np.zeros(len(prices))
        prices[binding] = _solve(hessian, binding, excess[binding])
        loads = free_loads - hessian @ prices
        broken = 1.0 * (loads > upper) - (loads < lower)
        guess = np.where(binding, sides * (prices * sides > 0), broken)
        if np.array_equal(guess, sides):
            break
        sides = guess
    return bounds.admissible(prices.reshape(shape))


def _solve(hessian: Matrix, binding: BoolArray, excess: FloatArray) -> FloatArray:
    if not len(excess):
        return excess
    if isinstance(hessian, np.ndarray):
        return np.asarray(np.linalg.solve(hessian[binding][:, binding], excess))
    part = hessian[binding][:, binding].T
    return splu(part, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve(excess)
