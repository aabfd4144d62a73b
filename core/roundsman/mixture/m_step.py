"""The parts of an M-step, which `Model.refit` calls in order, and four covariance models.

Each part maximises F over one parameter and keeps the others, so F never falls if one is left out.
An empty territory keeps its mean and, without a prior, its shape.

Each covariance model gives the Σ that maximises F among those of its shape, and keeps Σ within
`Spread`. Clipping eigenvalues is the exact maximiser under those bounds, so F still never falls;
adding a constant to the diagonal would not be. `data_variances` gives the scale of the floor.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Statistics
from roundsman.mixture.parameters import Groups, Mixture

# A feature's variance is put down to outliers or gaps if it is this many times its local variance.
_INFLATED = 100.0
_MEASURED_ROWS = 5000
_QUANTILES = (8, 256)  # the fewest and the most between which the local density is measured
CONDITION = 1e12  # the most that a covariance is wider than it is thin, so that it still factors


def update_weights(mixture: Mixture, statistics: Statistics) -> Mixture:
    """φ_k = n_k / N, where n_k = Σ_i q_ik."""
    return replace(mixture, weights=mixture.groups.shares(statistics.counts))


def update_means(
    mixture: Mixture, statistics: Statistics, held: Mapping[int, FloatArray]
) -> Mixture:
    """μ_k = Σ_i q_ik x_i / n_k.

    Where the first coordinates are ``held``, the others are their regression on those under Σ_k.
    """
    means = np.where(statistics.counts[:, None] > 0, statistics.centres, mixture.means)
    for territory, place in held.items():
        first, mean, covariance = len(place), means[territory], mixture.covariances[territory]
        pull = np.linalg.solve(covariance[:first, :first], place - mean[:first])
        mean[first:] += covariance[first:, :first] @ pull
        mean[:first] = place
    return replace(mixture, means=means)


def update_covariances(
    mixture: Mixture,
    statistics: Statistics,
    shape: "Covariance",
    spread: "Spread",
    ridge: float = 0.0,
    prior: "CovariancePrior | None" = None,
) -> Mixture:
    """The best Σ_k of this shape, given S_k = Σ_i q_ik (x_i − μ_k)(x_i − μ_k)ᵀ / n_k.

    A prior puts (n_k S_k + ν Ψ_k) / (n_k + ν) in the place of S_k.
    """
    counts, offsets = statistics.counts, statistics.centres - mixture.means
    scatter = statistics.scatter + counts[:, None, None] * offsets[:, :, None] * offsets[:, None, :]
    if prior is not None:
        counts, scatter = counts + prior.strength, scatter + prior.strength * prior.modes
    filled = counts > 0
    own = scatter / np.where(filled, counts, 1.0)[:, None, None] + ridge * np.eye(offsets.shape[1])
    own[~filled] = mixture.covariances[~filled]
    covariances = shape.estimate(own, counts, spread, mixture.groups, mixture.covariances)
    return replace(mixture, covariances=covariances)


class Spread(NamedTuple):
    """Bounds on a covariance: Σ ⪰ diag(floor), and no axis is ``elongation`` times another.

    With an elongation the floor is the same in every direction, the least of those given.
    """

    floor: FloatArray  # (D,)
    elongation: float | None = None

    def clip_variances(self, variances: FloatArray) -> FloatArray:
        """(K, D) the best variances along fixed axes, given the stops' own."""
        if self.elongation is None:
            return np.maximum(variances, self.floor)
        ratio = self.elongation**2
        least = np.maximum(_best_least_variance(variances, ratio), self.floor.min())
        return np.clip(variances, least, ratio * least)

    def clip_matrices(self, matrices: FloatArray) -> FloatArray:
        """(K, D, D) the best covariances, given the stops' own. Their axes do not turn."""
        if self.elongation is None:
            return _raise_to_floor(matrices, self.floor)
        values, vectors = np.linalg.eigh(matrices)
        return np.asarray((vectors * self.clip_variances(values)[:, None, :]) @ vectors.mT)


class Covariance:
    """The full model, in which each territory has an ellipse of its own. Subclasses narrow it."""

    diagonal = False
    own_ellipse = True  # whether each has its own shape and axes, which takes more than D rows
    form = "symmetric"  # what its matrices are, in a message

    def estimate(
        self,
        own: FloatArray,
        weights: FloatArray,
        spread: Spread,
        groups: Groups | None = None,
        previous: FloatArray | None = None,
    ) -> FloatArray:
        """(K, D, D), from each territory's ``own`` sample covariance and its weight.

        What is shared is shared within ``groups``. The result fits no worse than ``previous``.
        """
        return spread.clip_matrices(own)

    def count(self, n_territories: int, n_features: int) -> int:
        """The number of free parameters."""
        return n_territories * n_features * (n_features + 1) // 2

    def compact(self, matrices: FloatArray) -> FloatArray:
        """(K, D, D) in the shape that scikit-learn gives this model's covariances."""
        return matrices.copy()

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        """The reverse of `compact`."""
        return compact


class Tied(Covariance):
    """All territories share one ellipse."""

    own_ellipse = False
    form = "symmetric and all the same"

    def estimate(
        self,
        own: FloatArray,
        weights: FloatArray,
        spread: Spread,
        groups: Groups | None = None,
        previous: FloatArray | None = None,
    ) -> FloatArray:
        groups = groups or Groups.one(len(own))
        return np.asarray(
            groups.each(spread.clip_matrices(groups.sum(groups.shares(weights), own)))
        )

    def count(self, n_territories: int, n_features: int) -> int:
        return n_features * (n_features + 1) // 2

    def compact(self, matrices: FloatArray) -> FloatArray:
        return np.array(matrices[0])

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return np.broadcast_to(compact, (n_territories, n_features, n_features))


class Diagonal(Covariance):
    """Each territory has an ellipse along the axes."""

    diagonal, own_ellipse = True, False
    form = "diagonal"

    def estimate(
        self,
        own: FloatArray,
        weights: FloatArray,
        spread: Spread,
        groups: Groups | None = None,
        previous: FloatArray | None = None,
    ) -> FloatArray:
        return self.expand(spread.clip_variances(self.compact(own)), *own.shape[:2])

    def count(self, n_territories: int, n_features: int) -> int:
        return n_territories * n_features

    def compact(self, matrices: FloatArray) -> FloatArray:
        return matrices.diagonal(axis1=1, axis2=2).copy()

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return compact[:, None, :] * np.eye(n_features)


class Spherical(Diagonal):
    """Each territory has a circle of its own."""

    form = "multiples of the identity"

    def estimate(
        self,
        own: FloatArray,
        weights: FloatArray,
        spread: Spread,
        groups: Groups | None = None,
        previous: FloatArray | None = None,
    ) -> FloatArray:
        return self.expand(np.maximum(self.compact(own), spread.floor.min()), *own.shape[:2])

    def count(self, n_territories: int, n_features: int) -> int:
        return n_territories

    def compact(self, matrices: FloatArray) -> FloatArray:
        return np.asarray(matrices.diagonal(axis1=1, axis2=2).mean(axis=1))

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return compact[:, None, None] * np.eye(n_features)


class CovariancePrior(NamedTuple):
    """An inverse Wishart: as if each territory had ``strength`` more stops, spread as its mode.

    log prior = −ν/2 Σ_k (log det Σ_k + tr Ψ_k Σ_k⁻¹), up to a constant.
    """

    strength: float  # ν
    modes: FloatArray  # (K, D, D) Ψ

    def log_density(self, covariances: FloatArray) -> float:
        """Measured from the mode, so that it is never above zero and has no unit."""
        traces = np.einsum("kdd->", np.linalg.solve(covariances, self.modes))
        log_ratios = np.linalg.slogdet(covariances)[1] - np.linalg.slogdet(self.modes)[1]
        n_territories, n_features, _ = covariances.shape
        return float(-self.strength / 2 * (traces + log_ratios.sum() - n_territories * n_features))


def data_variances(points: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """(D,) each feature's variance, twice: for the floor, and for all else that needs a scale.

    Outliers and the gaps between far-apart groups can make a variance far greater than that of any
    group. The local variance then takes its place: for the floor that of the denser rows, and for
    the rest that of the sparser. Both change with a feature's unit as a variance does. A constant
    feature has no scale of its own, and borrows the smallest.
    """
    if not weights.all():
        points, weights = points[weights > 0], weights[weights > 0]
    shares = weights / weights.sum()
    offsets = points - points[weights.argmax()]
    offsets -= np.einsum("n,nd->d", shares, offsets)
    variances = np.einsum("n,nd,nd->d", shares, offsets, offsets)
    varying = variances > np.square(1e-13 * np.abs(points[0]))
    if not varying.any():
        return np.ones(len(variances)), np.ones(len(variances))
    some = slice(None, None, len(points) // _MEASURED_ROWS + 1)
    local = np.transpose([_local_variances(values, weights[some]) for values in points[some].T])
    dense, sparse = np.where(variances > _INFLATED * local, local, variances)
    dense[~varying] = dense[varying].min()
    sparse[~varying] = 1e-6 * sparse[varying].max()
    return dense, sparse


def _local_variances(values: FloatArray, weights: FloatArray) -> FloatArray:
    """(2,) 1 / 12f², the variance of a uniform density f, for the quartiles of f over the rows.

    The density at a quantile is its share of the rows over the gap to the nearest other quantile.
    Where nearly all the rows have one value there is no gap, and the result is infinite.
    """
    order = np.argsort(values)
    values, running = values[order], np.cumsum(weights[order])
    lasts = np.diff(values, append=np.inf) > 1e-12 * np.abs(values)  # 0.1 + 0.2 counts as 0.3
    distinct, running = values[lasts], running[lasts]
    n_quantiles = int(np.clip(len(distinct) // 4, *_QUANTILES))
    marks = (np.arange(n_quantiles) + 0.5) / n_quantiles * (1 - 1e-9)  # rounding decides no tie
    taken, repeats = np.unique(np.searchsorted(running, marks * running[-1]), return_counts=True)
    gaps = np.diff(distinct[taken], prepend=-np.inf, append=np.inf)
    widths = np.sort(np.repeat(np.minimum(gaps[:-1], gaps[1:]) * n_quantiles / repeats, repeats))
    return np.asarray(widths[[n_quantiles // 4, 3 * n_quantiles // 4 - 1]] ** 2 / 12)


def _raise_to_floor(matrices: FloatArray, floor: FloatArray) -> FloatArray:
    """In units where the floor is the identity, raise every eigenvalue below 1 to 1."""
    widths = np.sqrt(np.maximum(floor, matrices.diagonal(axis1=1, axis2=2) / CONDITION))
    units = widths[:, :, None] * widths[:, None, :]
    values, vectors = np.linalg.eigh(matrices / units)
    shortfall = np.maximum(1 - values, 0.0)
    return np.asarray(matrices + (vectors * shortfall[:, None, :]) @ vectors.mT * units)


def _best_least_variance(variances: FloatArray, ratio: float) -> FloatArray:
    """(K, 1) the τ for which variances s, clipped to [τ, ratio × τ], are likeliest.

    It is the root of Σ (τ − s)₊ − Σ (s / ratio − τ)₊, which rises, and is straight between knots.
    """
    knots = np.sort(np.hstack([variances, variances / ratio]), axis=1)
    raised = np.maximum(knots[:, :, None] - variances[:, None], 0).sum(axis=2)
    lowered = np.maximum(variances[:, None] / ratio - knots[:, :, None], 0).sum(axis=2)
    slopes = raised - lowered
    before = np.minimum((slopes <= 0).sum(axis=1, keepdims=True), knots.shape[1] - 1) - 1
    left, right = (np.take_along_axis(knots, at, axis=1) for at in (before, before + 1))
    low, high = (np.take_along_axis(slopes, at, axis=1) for at in (before, before + 1))
    return np.asarray(left - low * (right - left) / np.where(high > low, high - low, 1.0))
