"""The Gaussian mixture: soft memberships, and weights, means and covariances all learnt."""

from functools import lru_cache, partial

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components
from roundsman.mixture.covariance import COVARIANCES
from roundsman.mixture.m_step import Update, update_covariances, update_means, update_weights
from roundsman.mixture.models.base import Model
from roundsman.mixture.parameters import Mixture

# Each mixture's components are asked for several times in a row, and then no more.
_components = lru_cache(maxsize=8)(Mixture.components)


class GaussianModel(Model):
    def initial_mixture(self, means: FloatArray) -> Mixture:
        """Circles of equal weight, unless the options give weights or covariances."""
        circles, options = super().initial_mixture(means), self.options
        weights = circles.weights if options.weights_init is None else options.weights_init
        weights = np.asarray(weights / np.sum(weights))
        own = options.covariances_init
        if own is None:
            own = np.minimum(circles.covariances, _largest_variances(means)[:, None, None])
        covariances = COVARIANCES[options.covariance_type].estimate(own, weights, self.floor)
        return Mixture(weights, means, covariances)

    def components(self, mixture: Mixture) -> Components:
        """A stop scores log φ_k N(x_i | μ_k, Σ_k)."""
        return _components(mixture, COVARIANCES[self.options.covariance_type].diagonal)

    def updates(self) -> list[Update]:
        shape, ridge = COVARIANCES[self.options.covariance_type], self.options.reg_covar
        covariances = partial(update_covariances, shape=shape, floor=self.floor, ridge=ridge)
        return [update_weights, update_means, covariances]


def _largest_variances(means: FloatArray) -> FloatArray:
    """(K,) variances that keep a circle in a crowded part from covering all its neighbours."""
    fourth_nearest = KDTree(np.unique(means, axis=0)).query(means, k=[5])[0]
    return np.asarray(np.square(np.ravel(fourth_nearest) / 3))
