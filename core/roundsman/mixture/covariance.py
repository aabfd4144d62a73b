"""The covariance models. Each gives the Σ that maximises F among those of its shape.

Each keeps Σ within `Spread`. Clipping eigenvalues is the exact maximiser under those bounds, so F
still never falls; adding a constant to the diagonal would not be.
"""

from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from roundsman._support.arrays import FloatArray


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


class Covariance(Protocol):
    diagonal: ClassVar[bool]

    def estimate(self, own: FloatArray, weights: FloatArray, spread: Spread) -> FloatArray:
        """(K, D, D), from each territory's ``own`` sample covariance and its share of the stops."""

    def count(self, n_territories: int, n_features: int) -> int:
        """The number of free parameters."""

    def compact(self, matrices: FloatArray) -> FloatArray:
        """(K, D, D) in the shape that scikit-learn gives this model's covariances."""

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        """The reverse of `compact`."""


class Full:
    """Each territory has an ellipse of its own."""

    diagonal: ClassVar[bool] = False

    def estimate(self, own: FloatArray, weights: FloatArray, spread: Spread) -> FloatArray:
        return spread.clip_matrices(own)

    def count(self, n_territories: int, n_features: int) -> int:
        return n_territories * n_features * (n_features + 1) // 2

    def compact(self, matrices: FloatArray) -> FloatArray:
        return matrices.copy()

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return compact


class Tied:
    """All territories share one ellipse."""

    diagonal: ClassVar[bool] = False

    def estimate(self, own: FloatArray, weights: FloatArray, spread: Spread) -> FloatArray:
        pooled = np.einsum("k,kde->de", weights, own)
        return np.broadcast_to(spread.clip_matrices(pooled[None]), own.shape)

    def count(self, n_territories: int, n_features: int) -> int:
        return n_features * (n_features + 1) // 2

    def compact(self, matrices: FloatArray) -> FloatArray:
        return np.array(matrices[0])

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return np.broadcast_to(compact, (n_territories, n_features, n_features))


class Diagonal:
    """Each territory has an ellipse along the axes."""

    diagonal: ClassVar[bool] = True

    def estimate(self, own: FloatArray, weights: FloatArray, spread: Spread) -> FloatArray:
        return self.expand(spread.clip_variances(self.compact(own)), *own.shape[:2])

    def count(self, n_territories: int, n_features: int) -> int:
        return n_territories * n_features

    def compact(self, matrices: FloatArray) -> FloatArray:
        return matrices.diagonal(axis1=1, axis2=2).copy()

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return compact[:, None, :] * np.eye(n_features)


class Spherical:
    """Each territory has a circle of its own."""

    diagonal: ClassVar[bool] = True

    def estimate(self, own: FloatArray, weights: FloatArray, spread: Spread) -> FloatArray:
        return self.expand(np.maximum(self.compact(own), spread.floor.mean()), *own.shape[:2])

    def count(self, n_territories: int, n_features: int) -> int:
        return n_territories

    def compact(self, matrices: FloatArray) -> FloatArray:
        return np.asarray(matrices.diagonal(axis1=1, axis2=2).mean(axis=1))

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return compact[:, None, None] * np.eye(n_features)


class OneCircle(Spherical):
    """All territories share one circle."""

    def estimate(self, own: FloatArray, weights: FloatArray, spread: Spread) -> FloatArray:
        pooled = np.einsum("k,kde->de", weights, own)
        return super().estimate(np.broadcast_to(pooled, own.shape), weights, spread)

    def count(self, n_territories: int, n_features: int) -> int:
        return 1


COVARIANCES: dict[str, Covariance] = {
    "full": Full(),
    "tied": Tied(),
    "diag": Diagonal(),
    "spherical": Spherical(),
}


def count_parameters(covariance_type: str, n_territories: int, n_features: int) -> int:
    """The free parameters of a whole mixture: weights, means and covariances."""
    covariances = COVARIANCES[covariance_type].count(n_territories, n_features)
    return n_territories - 1 + n_territories * n_features + covariances


def _raise_to_floor(matrices: FloatArray, floor: FloatArray) -> FloatArray:
    """In units where the floor is the identity, raise every eigenvalue below 1 to 1."""
    units = np.outer(np.sqrt(floor), np.sqrt(floor))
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
