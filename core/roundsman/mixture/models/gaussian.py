"""The Gaussian mixture: soft memberships, and weights, means and covariances all learnt."""

from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components, Statistics
from roundsman.mixture.covariance import Covariance, CovariancePrior
from roundsman.mixture.m_step import update_covariances, update_means, update_weights
from roundsman.mixture.models.base import Model
from roundsman.mixture.parameters import Mixture

# Each mixture's components are asked for several times in a row, and then no more.
_components = lru_cache(maxsize=8)(Mixture.components)


class GaussianModel(Model):
    learns_weights = True

    def initial_mixture(self, means: FloatArray) -> Mixture:
        """Circles of equal weight, unless the options give weights or covariances."""
        circles, options = super().initial_mixture(means), self.options
        given = circles.weights if options.weights_init is None else options.weights_init
        weights = np.array(given, dtype=np.float64)
        weights /= weights.sum()
        own = options.covariances_init
        if own is None:
            own = np.minimum(circles.covariances, _largest_variances(means)[:, None, None])
        return Mixture(weights, means, options.covariance.estimate(own, weights, self.spread))

    def components(self, mixture: Mixture) -> Components:
        """A stop scores log φ_k N(x_i | μ_k, Σ_k)."""
        return _components(mixture, self.options.covariance.diagonal)

    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        """The weights, the means and then the covariances, but for any that are fixed."""
        options = self.options
        if self.learns_weights and not (options.equal_weights or "weights" in options.fixed):
            mixture = update_weights(mixture, statistics)
        if "means" not in options.fixed:
            mixture = update_means(mixture, statistics, options.held_means)
        if "covariances" in options.fixed:
            return mixture
        shape, prior = self.covariance_model(mixture), self.prior(mixture)
        return update_covariances(mixture, statistics, shape, self.spread, options.reg_covar, prior)

    def log_prior(self, mixture: Mixture) -> float:
        prior = self.prior(mixture)
        return 0.0 if prior is None else prior.log_density(mixture.covariances)

    def prior(self, mixture: Mixture) -> CovariancePrior | None:
        """Its mode is the data's variances, shrunk to an even share of their volume."""
        if not self.options.prior_strength:
            return None
        n_territories, n_features = mixture.means.shape
        mode = np.diag(self.variances) / n_territories ** (2 / n_features)
        modes = np.broadcast_to(mode, mixture.covariances.shape)
        return CovariancePrior(self.options.prior_strength, modes)

    def covariance_model(self, mixture: Mixture) -> Covariance:
        return self.options.covariance


def _largest_variances(means: FloatArray) -> FloatArray:
    """(K,) variances that keep a circle in a crowded part from covering all its neighbours.

    Without this bound, a city with a dense centre takes several times as long, and fits worse.
    """
    fourth_nearest = KDTree(np.unique(means, axis=0)).query(means, k=[5])[0]
    return np.asarray(np.square(np.ravel(fourth_nearest) / 3))
