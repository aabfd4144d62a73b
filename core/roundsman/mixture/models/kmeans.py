"""K-means: hard memberships, equal weights and one round covariance."""

from dataclasses import replace

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.sample import Memberships
from roundsman.mixture.m_step import update_means
from roundsman.mixture.models.base import Model
from roundsman.mixture.parameters import Mixture, round_mixture


class KMeansModel(Model):
    hard = True
    adjustable = ("means",)

    def components(self, mixture: Mixture) -> Components:
        """A stop scores −|x_i − μ_k|²."""
        return self.distances(mixture.means)

    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        """The means. σ² = inertia / ND gives K-means a likelihood, and has no effect on the fit."""
        if "means" not in self.options.fixed:
            mixture = self._reseed_empty(mixture, statistics)
            mixture = update_means(mixture, statistics, self.options.held_means)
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
