"""The two models: what each does in the E-step and the M-step, and when it has converged."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.hard import HardAssignment
from roundsman.assignment.sample import Memberships, Sample
from roundsman.assignment.soft import SoftAssignment
from roundsman.mixture.covariance import COVARIANCES
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture, round_mixture
from roundsman.model.constraints import Constraints

Assign = Callable[[Components], Memberships]


class Model(ABC):
    """A kind of mixture, tied to the stops that it is fitted to."""

    hard: bool

    def __init__(self, sample: Sample, options: FitOptions) -> None:
        self.sample = sample
        self.options = options
        self.free_sample = replace(sample, constraints=Constraints())
        self.variances = _variances(sample.points, sample.sample_weight)
        self.floor = options.variance_floor * self.variances
        self._log_likelihoods: dict[bytes, float] = {}

    @abstractmethod
    def components(self, mixture: Mixture) -> Components:
        """The scores that the E-step weighs."""

    @abstractmethod
    def assignment(self, prices: FloatArray) -> Assign:
        """The E-step, starting from these prices."""

    @abstractmethod
    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        """The M-step: the parameters that maximise F for the memberships behind ``statistics``."""

    @abstractmethod
    def settled(self, rise: float, before: Mixture, after: Mixture) -> bool:
        """Whether to stop, given F's last rise between E-steps and the M-step since."""

    @abstractmethod
    def softened(self, mixture: Mixture, prices: FloatArray) -> tuple[Components, FloatArray]:
        """Components and prices whose scores are log-probabilities."""

    def objective(self, mixture: Mixture, memberships: Memberships) -> float:
        """F for these memberships and any parameters. The statistics give it without a pass."""
        return memberships.statistics.total_score(self.components(mixture)) + memberships.remainder

    def inertia(self, mixture: Mixture, statistics: Statistics) -> float | None:
        return None

    def distances(self, means: FloatArray) -> Components:
        """Components under which a stop scores −distance² from each mean."""
        n_territories, n_features = means.shape
        # A penalty is in log-probability. Its worth in distance² must not move during the fit, so
        # it is 2σ² for a territory that takes an even share of the data's extent.
        unit = 2 * float(self.variances.mean()) / n_territories ** (2 / n_features)
        # Without this stretch, rounding errors, and so the units, would decide exact ties.
        stretch = 1 + 1e-8 * np.arange(n_territories) / n_territories
        whitening = stretch[:, None, None] * np.eye(n_features)
        return Components(np.zeros(n_territories), means, whitening, diagonal=True, unit=unit)

    def log_likelihood(self, mixture: Mixture) -> float:
        """Σ_i log Σ_k φ_k N(x_i | μ_k, Σ_k). It takes a pass, so each answer is remembered."""
        arrays = (mixture.weights, mixture.means, mixture.covariances)
        key = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()
        if key not in self._log_likelihoods:
            no_prices = np.empty((0, len(mixture.weights)))
            components = mixture.components(self.hard)
            self._log_likelihoods[key] = self.free_sample.sweep(components, no_prices).value
        return self._log_likelihoods[key]


class GaussianModel(Model):
    """Soft memberships; weights, means and covariances are all learnt."""

    hard = False

    def components(self, mixture: Mixture) -> Components:
        return _components(mixture, COVARIANCES[self.options.covariance_type].diagonal)

    def assignment(self, prices: FloatArray) -> Assign:
        return SoftAssignment(self.sample, prices)

    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        counts = statistics.counts
        weights = counts / counts.sum()
        own = np.array(mixture.covariances)  # an empty territory keeps its shape
        ridge = self.options.reg_covar * np.eye(len(self.floor))
        own[counts > 0] = statistics.scatter[counts > 0] / counts[counts > 0, None, None] + ridge
        covariance = COVARIANCES[self.options.covariance_type]
        return Mixture(weights, statistics.centres, covariance.estimate(own, weights, self.floor))

    def settled(self, rise: float, before: Mixture, after: Mixture) -> bool:
        return bool(abs(rise) < self.options.tol * self.sample.weights.sum())

    def softened(self, mixture: Mixture, prices: FloatArray) -> tuple[Components, FloatArray]:
        return self.components(mixture), prices


class KMeansModel(Model):
    """Hard memberships, equal weights and one round covariance. A score is −distance²."""

    hard = True

    def components(self, mixture: Mixture) -> Components:
        return self.distances(mixture.means)

    def assignment(self, prices: FloatArray) -> Assign:
        return HardAssignment(self.sample, prices)

    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        means = statistics.centres.copy()
        if len(empty := np.flatnonzero(statistics.counts <= 0)):
            farthest = self._farthest_points(mixture, len(empty))
            means[empty[: len(farthest)]] = farthest
        variance = np.einsum("kdd->", statistics.scatter) / statistics.counts.sum() / means.shape[1]
        return round_mixture(means, max(variance, self.floor.mean()))

    def settled(self, rise: float, before: Mixture, after: Mixture) -> bool:
        moves = np.square(after.means - before.means).sum()
        return bool(moves <= max(self.options.tol, 1e-24) * self.variances.mean())

    def softened(self, mixture: Mixture, prices: FloatArray) -> tuple[Components, FloatArray]:
        temperature = 2 * float(mixture.covariances[0, 0, 0])
        return self.components(mixture).tempered(temperature), prices / temperature

    def objective(self, mixture: Mixture, memberships: Memberships) -> float:
        penalties = memberships.remainder if self.sample.constraints.penalties else 0.0
        return penalties - self.inertia(mixture, memberships.statistics)

    def inertia(self, mixture: Mixture, statistics: Statistics) -> float:
        off_centre = statistics.counts @ np.square(statistics.centres - mixture.means).sum(axis=1)
        return max(float(np.einsum("kdd->", statistics.scatter) + off_centre), 0.0)

    def _farthest_points(self, mixture: Mixture, most: int) -> FloatArray:
        """New means for empty territories: the stops that are worst served, if any is."""
        components = self.components(mixture)
        nearest = self.free_sample.rank(components, np.empty((0, len(mixture.means))), top=1)
        misfit = -nearest.scores[:, 0] / components.unit * (self.sample.sample_weight > 0)
        worst = np.argsort(-misfit.round(8), kind="stable")[:most]
        return np.asarray(self.sample.points[worst[misfit[worst] > 1e-8]])


# Each mixture's components are asked for several times in a row, and then no more.
_components = lru_cache(maxsize=8)(Mixture.components)


def make_model(sample: Sample, options: FitOptions) -> Model:
    return (KMeansModel if options.model == "kmeans" else GaussianModel)(sample, options)


def _variances(points: FloatArray, weights: FloatArray) -> FloatArray:
    """(D,) the variance of each feature. A constant one borrows a little from the others."""
    shares = weights / weights.sum()
    offsets = points - points[weights.argmax()]
    offsets -= np.einsum("n,nd->d", shares, offsets)
    variances = np.einsum("n,nd,nd->d", shares, offsets, offsets)
    if not variances.any():
        return np.ones(len(variances))
    constant = variances <= np.square(1e-13 * np.abs(points[0]))
    return np.asarray(np.where(constant, np.maximum(1e-6 * variances.max(), variances), variances))
