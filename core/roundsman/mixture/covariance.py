"""The covariance models. Each gives the Σ that maximises F among those of its shape.

None lets Σ fall below ``diag(floor)``. Clipping there is the exact maximiser under that floor, so F
still never falls; adding a constant to the diagonal would not be.
"""

from typing import ClassVar, Protocol

import numpy as np

from roundsman._support.arrays import FloatArray


class Covariance(Protocol):
    diagonal: ClassVar[bool]

    def estimate(self, own: FloatArray, weights: FloatArray, floor: FloatArray) -> FloatArray:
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

    def estimate(self, own: FloatArray, weights: FloatArray, floor: FloatArray) -> FloatArray:
        return _clip_eigenvalues(own, floor)

    def count(self, n_territories: int, n_features: int) -> int:
        return n_territories * n_features * (n_features + 1) // 2

    def compact(self, matrices: FloatArray) -> FloatArray:
        return matrices.copy()

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return compact


class Tied:
    """All territories share one ellipse."""

    diagonal: ClassVar[bool] = False

    def estimate(self, own: FloatArray, weights: FloatArray, floor: FloatArray) -> FloatArray:
        pooled = np.einsum("k,kde->de", weights, own)
        return np.broadcast_to(_clip_eigenvalues(pooled[None], floor), own.shape)

    def count(self, n_territories: int, n_features: int) -> int:
        return n_features * (n_features + 1) // 2

    def compact(self, matrices: FloatArray) -> FloatArray:
        return np.array(matrices[0])

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return np.broadcast_to(compact, (n_territories, n_features, n_features))


class Diagonal:
    """Each territory has an ellipse along the axes."""

    diagonal: ClassVar[bool] = True

    def estimate(self, own: FloatArray, weights: FloatArray, floor: FloatArray) -> FloatArray:
        return self.expand(np.maximum(self.compact(own), floor), len(own), len(floor))

    def count(self, n_territories: int, n_features: int) -> int:
        return n_territories * n_features

    def compact(self, matrices: FloatArray) -> FloatArray:
        return matrices.diagonal(axis1=1, axis2=2).copy()

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return compact[:, None, :] * np.eye(n_features)


class Spherical:
    """Each territory has a circle of its own."""

    diagonal: ClassVar[bool] = True

    def estimate(self, own: FloatArray, weights: FloatArray, floor: FloatArray) -> FloatArray:
        return self.expand(np.maximum(self.compact(own), floor.mean()), len(own), len(floor))

    def count(self, n_territories: int, n_features: int) -> int:
        return n_territories

    def compact(self, matrices: FloatArray) -> FloatArray:
        return np.asarray(matrices.diagonal(axis1=1, axis2=2).mean(axis=1))

    def expand(self, compact: FloatArray, n_territories: int, n_features: int) -> FloatArray:
        return compact[:, None, None] * np.eye(n_features)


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


def _clip_eigenvalues(matrices: FloatArray, floor: FloatArray) -> FloatArray:
    """In units where the floor is the identity, raise every eigenvalue below 1 to 1."""
    units = np.outer(np.sqrt(floor), np.sqrt(floor))
    values, vectors = np.linalg.eigh(matrices / units)
    shortfall = np.maximum(1 - values, 0.0)
    return np.asarray(matrices + (vectors * shortfall[:, None, :]) @ vectors.mT * units)
