"""The Gaussian mixture: soft memberships, and weights, means and covariances all learnt."""

from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components, Statistics
from roundsman.mixture.covariance import COVARIANCES, Covariance, CovariancePrior, Spread
from roundsman.mixture.m_step import Update, update_covariances, update_weights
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
        spread = Spread(self.floor, options.max_elongation)
        covariances = COVARIANCES[options.covariance_type].estimate(own, weights, spread)
        return Mixture(weights, means, covariances)

    def components(self, mixture: Mixture) -> Components:
        """A stop scores log φ_k N(x_i | μ_k, Σ_k)."""
        return _components(mixture, COVARIANCES[self.options.covariance_type].diagonal)

    def updates(self) -> list[Update]:
        options, updates = self.options, self.mean_updates()
        if not (options.equal_weights or "weights" in options.fixed):
            updates.insert(0, update_weights)
        if "covariances" not in options.fixed:
            updates.append(self._update_covariances)
        return updates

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
        return COVARIANCES[self.options.covariance_type]

    def _update_covariances(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        shape, prior = self.covariance_model(mixture), self.prior(mixture)
        ridge, elongation = self.options.reg_covar, self.options.max_elongation
        return update_covariances(mixture, statistics, shape, self.floor, ridge, prior, elongation)


def _largest_variances(means: FloatArray) -> FloatArray:
    """(K,) variances that keep a circle in a crowded part from covering all its neighbours."""
    fourth_nearest = KDTree(np.unique(means, axis=0)).query(means, k=[5])[0]
    return np.asarray(np.square(np.ravel(fourth_nearest) / 3))
