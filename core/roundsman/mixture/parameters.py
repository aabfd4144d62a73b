"""A mixture's parameters, and the densities that they give."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.components import Components
from roundsman.assignment.sample import make_sample

# An empty territory keeps this weight, so that a price can still fill it.
LEAST_WEIGHT = 1e-100


@dataclass(frozen=True, eq=False)
class Groups:
    """Which of K components belong to one mixture. All do, unless several lie end to end."""

    sizes: IntArray  # (R,)

    @staticmethod
    @cache
    def one(size: int) -> "Groups":
        return Groups(np.array([size]))

    @cached_property
    def firsts(self) -> IntArray:
        """(R,) where each mixture begins."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def places(self) -> IntArray:
        """(K,) each component's number within its mixture."""
        return np.asarray(np.arange(self.sizes.sum()) - self.each(self.firsts))

    def each(self, values: NDArray[Any]) -> NDArray[Any]:
        """(R, ...) to (K, ...): for each component, the value of its mixture."""
        return values.repeat(self.sizes, axis=0)

    def sum(self, weights: FloatArray, values: FloatArray) -> FloatArray:
        """(K, ...) to (R, ...): the weighted sum over each mixture."""
        return np.add.reduceat((values.T * weights).T, self.firsts)

    def pooled(self, weights: FloatArray, values: FloatArray) -> FloatArray:
        """(K, ...) for each component, the weighted sum over its mixture."""
        return self.each(self.sum(weights, values))

    def shares(self, amounts: FloatArray) -> FloatArray:
        """(K,) scaled to sum to 1 in each mixture."""
        return np.asarray(amounts / self.each(np.add.reduceat(amounts, self.firsts)))


@dataclass(frozen=True, eq=False)
class Mixture:
    """K Gaussians, in the points' own units. K-means has equal weights and one round covariance."""

    weights: FloatArray  # (K,) φ
    means: FloatArray  # (K, D) μ
    covariances: FloatArray  # (K, D, D) Σ, as full matrices whatever the covariance model
    temperature = 1.0  # the T that divides log-probabilities; a field where a model cools

    @property
    def groups(self) -> Groups:
        return Groups.one(len(self.weights))

    def further(self) -> dict[str, FloatArray]:
        """What else must be stored to give the same memberships. `Model.restored` takes it."""
        return {}

    def without_noise(self) -> "Mixture":
        """The Gaussians alone, with weights that sum to 1."""
        return self

    def outside(self, points: FloatArray) -> BoolArray:
        """(N,) the points at which the last component, if it is noise, has no density."""
        return np.zeros(len(points), dtype=bool)

    def log_joint(self, points: FloatArray) -> FloatArray:
        """(N, K) log φ_k N(x_i | μ_k, Σ_k)."""
        return self.components().scores(np.asarray(points, dtype=np.float64))

    def log_density(self, points: FloatArray, threads: int | None = None) -> FloatArray:
        """(N,) log Σ_k φ_k N(x_i | μ_k, Σ_k), without an N×K array."""
        if not len(points):
            return np.empty(0)
        sample = make_sample(np.asarray(points, dtype=np.float64), len(self.weights), None, threads)
        return sample.log_totals(self.components(), np.empty((0, len(self.weights))))

    def components(self, diagonal: bool = False) -> Components:
        """The same densities as the E-step takes them. ``diagonal`` promises that Σ is."""
        n_features = self.means.shape[1]
        if diagonal:
            widths = np.sqrt(np.einsum("kdd->kd", self.covariances))
            whitening = np.eye(n_features) / widths[:, None]
        else:
            whitening = self._whitening()
        peaks = np.log(np.maximum(self.weights, LEAST_WEIGHT)) - n_features / 2 * np.log(2 * np.pi)
        peaks += np.log(np.einsum("kdd->kd", whitening)).sum(axis=1)
        return Components(peaks, self.means, whitening * np.sqrt(0.5), diagonal)

    def _whitening(self) -> FloatArray:
        """(K, D, D) the inverse of each covariance's Cholesky factor."""
        return np.tril(np.linalg.inv(np.linalg.cholesky(self.covariances)))


def posterior(mixture: Mixture, points: FloatArray) -> FloatArray:
    """(N, K) memberships of any points, by Bayes' rule."""
    return np.asarray(softmax(mixture.log_joint(points), axis=1))


def round_mixture(means: FloatArray, variance: float) -> Mixture:
    """Equal weights and one spherical covariance."""
    n_territories, n_features = means.shape
    shape = (n_territories, n_features, n_features)
    covariances = np.broadcast_to(variance * np.eye(n_features), shape)
    return Mixture(np.full(n_territories, 1 / n_territories), means, covariances)
