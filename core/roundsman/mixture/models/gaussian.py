"""The Gaussian mixture, and K-means, which is its limit as the variances vanish."""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.rules import Bounds
from roundsman.assignment.sample import Memberships
from roundsman.mixture import m_step
from roundsman.mixture.m_step import CovariancePrior
from roundsman.mixture.models.base import Model
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture, round_mixture

# Each mixture's components are asked for several times in a row, and then no more.
_components = lru_cache(maxsize=8)(Mixture.components)


class GaussianModel(Model):
    """Soft memberships, and weights, means and covariances all learnt."""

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

    @cached_property
    def plain(self) -> bool:
        options, rules = self.options, self.sample.constraints
        bounds = Bounds.of(self.sample.limits, options.n_components)
        limited = np.isfinite(bounds.upper).any() or np.isfinite(bounds.lower).any()
        steered = options.held_means or options.updates or replace(rules, limits=())
        return options.shape == "free" and self.sample.raw is None and not (limited or steered)

    def adopted(self, mixture: Mixture) -> Mixture:
        """The same Gaussians, as nearly as the options allow."""
        options, groups = self.options, mixture.groups
        if options.shape == "compact":  # whose stages begin again
            return super().adopted(mixture)
        equal = options.equal_weights or (options.search and "weights" in options.fixed)
        weights = groups.shares(np.ones(len(mixture.weights)) if equal else mixture.weights)
        covariances = options.covariance.estimate(mixture.covariances, weights, self.spread, groups)
        return replace(mixture, weights=weights, covariances=covariances)

    def scouted_options(self) -> FitOptions:
        options = self.options
        if options.shape == "compact":
            return super().scouted_options()
        shared = ["covariance_type", "reg_covar", "max_elongation", "prior_strength"]
        shared += ["equal_weights", "fixed"]
        return replace(
            super().scouted_options(), **{name: getattr(options, name) for name in shared}
        )

    def components(self, mixture: Mixture) -> Components:
        """A stop scores log φ_k N(x_i | μ_k, Σ_k)."""
        return _components(mixture, self.options.covariance.diagonal)

    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        """The weights, the means and then the covariances, but for any that are fixed."""
        options = self.options
        if not (options.equal_weights or "weights" in options.fixed):
            mixture = m_step.update_weights(mixture, statistics)
        if "means" not in options.fixed:
            mixture = m_step.update_means(mixture, statistics, options.held_means)
        if "covariances" in options.fixed:
            return mixture
        shape, ridge, prior = options.covariance, options.reg_covar, self.prior(mixture)
        return m_step.update_covariances(mixture, statistics, shape, self.spread, ridge, prior)

    def log_prior(self, mixture: Mixture) -> float:
        prior = self.prior(mixture)
        return 0.0 if prior is None else prior.log_density(mixture.covariances)

    def prior(self, mixture: Mixture) -> CovariancePrior | None:
        """Its mode is the data's variances, shrunk to an even share of their volume."""
        if not self.options.prior_strength:
            return None
        mode = np.diag(self.variances) / self.options.n_components ** (2 / len(self.variances))
        modes = np.broadcast_to(mode, mixture.covariances.shape)
        return CovariancePrior(self.options.prior_strength, modes)


def _largest_variances(means: FloatArray) -> FloatArray:
    """(K,) variances that keep a circle in a crowded part from covering all its neighbours.

    Without this bound, a city with a dense centre takes several times as long, and fits worse.
    """
    fourth_nearest = KDTree(np.unique(means, axis=0)).query(means, k=[5])[0]
    return np.asarray(np.square(np.ravel(fourth_nearest) / 3))


class KMeansModel(Model):
    """K-means: hard memberships, equal weights and one round covariance."""

    hard = True
    adjustable = ("means",)

    def components(self, mixture: Mixture) -> Components:
        """A stop scores −|x_i − μ_k|²."""
        return self.distances(mixture.means)

    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        """The means. σ² = inertia / ND gives K-means a likelihood, and has no effect on the fit."""
        if "means" not in self.options.fixed:
            mixture = self._reseed_empty(mixture, statistics)
            mixture = m_step.update_means(mixture, statistics, self.options.held_means)
        variance = self.inertia(mixture, statistics) / statistics.counts.sum() / len(self.floor)
        return round_mixture(mixture.means, max(variance, self.floor.min()))

    def objective(self, mixture: Mixture, memberships: Memberships) -> float:
        penalties = memberships.remainder if self.sample.constraints.penalties else 0.0
        return penalties - self.inertia(mixture, memberships.statistics)

    def inertia(self, mixture: Mixture, statistics: Statistics) -> float:
        off_centre = statistics.counts @ np.square(statistics.centres - mixture.means).sum(axis=1)
        return max(float(np.einsum("kdd->", statistics.scatter) + off_centre), 0.0)

    def converged(self, rise: float, before: Mixture, after: Mixture) -> bool:
        moves = np.square(after.means - before.means).sum()
        return bool(moves <= max(self.options.tol, 1e-24) * self.variances.mean())

    def softened(self, mixture: Mixture, prices: FloatArray) -> tuple[Components, FloatArray]:
        temperature = 2 * float(mixture.covariances[0, 0, 0])
        return self.components(mixture).tempered(temperature), prices / temperature

    def _reseed_empty(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        """Move the means of empty territories to the stops that are farthest from any mean."""
        if not len(empty := np.flatnonzero(statistics.counts <= 0)):
            return mixture
        components, means = self.components(mixture), mixture.means.copy()
        nearest = self.free_sample.rank(components, np.empty((0, len(means))), top=1)
        misfit = -nearest.scores[:, 0] / components.unit * (self.sample.sample_weight > 0)
        farthest = np.argsort(-misfit.round(8), kind="stable")[: len(empty)]
        farthest = farthest[misfit[farthest] > 1e-8]
        means[empty[: len(farthest)]] = self.sample.points[farthest]
        return replace(mixture, means=means)
