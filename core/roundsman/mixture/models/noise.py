"""A model with one more territory, the last, that is uniform over the data's box.

Outliers go there, and leave the Gaussians to the groups. No limit binds it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import BoolArray
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.sample import Memberships, Sample
from roundsman.mixture.m_step import Update
from roundsman.mixture.models.base import Model
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import LEAST_WEIGHT, Mixture
from roundsman.model.constraints import Constraints

_STARTING_SHARE = 0.05
# The start leaves out rows whose eighth neighbour is twice as far as it is for four rows in five.
_NEIGHBOUR, _USUAL, _FAR = 8, 0.8, 2.0
_REFERENCE_ROWS = 2000


@dataclass(frozen=True, eq=False)
class NoisyMixture(Mixture):
    """The last mean and covariance are those of the uniform box, and so give its volume."""

    def components(self, diagonal: bool = False) -> Components:
        """The noise is as dense outside its box as inside, so a far row always belongs to it."""
        components = super().components(diagonal)
        log_volume = np.log(12 * self.covariances[-1].diagonal()).sum() / 2
        components.peaks[-1] = np.log(max(self.weights[-1], LEAST_WEIGHT)) - log_volume
        components.whitening[-1] = 0.0
        return components


class NoiseModel(Model):
    """The Gaussians' M-step is that of ``inner``. Its objective is always in log-probability."""

    def __init__(self, sample: Sample, options: FitOptions, inner: type[Model]) -> None:
        super().__init__(sample, options)
        self.hard = inner.hard
        own = replace(sample, n_territories=options.n_components, noise=False)
        self.inner = inner(replace(own, constraints=Constraints()), options)
        self.user_updates = self.inner.user_updates
        counted = sample.points[sample.sample_weight > 0]
        self._centre = (counted.min(axis=0) + counted.max(axis=0)) / 2
        self._covariance = np.diag(np.maximum(np.ptp(counted, axis=0) ** 2 / 12, self.floor))

    def without_outliers(self) -> Model:
        """The model to seed from, since k-means++ would put a mean on each outlier."""
        inner, rules = self.inner, self.sample.constraints
        pins = tuple(replace(ban, allowed=ban.allowed[:-1]) for ban in rules.bans)
        typical = _typical_rows(inner.sample)
        for pin in pins:
            typical[pin.stops] |= pin.allowed.sum() == 1
        weights, known = inner.sample.sample_weight * typical, Constraints(bans=pins)
        sample = replace(inner.sample, sample_weight=weights, constraints=known)
        return type(inner)(sample, replace(self.options, noise=False))

    def with_noise(self, gaussians: Mixture, share: float = _STARTING_SHARE) -> NoisyMixture:
        return NoisyMixture(
            np.append(gaussians.weights * (1 - share), share),
            np.vstack([gaussians.means, self._centre]),
            np.vstack([gaussians.covariances, self._covariance[None]]),
        )

    def components(self, mixture: Mixture) -> Components:
        return mixture.components(
            self.hard or self.options.covariance_type in ("diag", "spherical")
        )

    def updates(self) -> list[Update]:
        return [self._update_gaussians, self._update_share]

    def amended(self, before: Mixture, fitted: Mixture, memberships: Memberships) -> Mixture:
        """The user's updates see the Gaussians alone."""
        if not self.options.updates:
            return fitted

        def objective(gaussians: Mixture) -> float:
            return self.objective(self.with_noise(gaussians, fitted.weights[-1]), memberships)

        last = self.objective(before, memberships)
        amended = self.user_updates.apply(_gaussians(fitted), objective, last)
        return self.with_noise(amended, fitted.weights[-1])

    def log_prior(self, mixture: Mixture) -> float:
        return self.inner.log_prior(_gaussians(mixture))

    def converged(self, rise: float, before: Mixture, after: Mixture) -> bool:
        return self.inner.converged(rise, _gaussians(before), _gaussians(after))

    def inertia(self, mixture: Mixture, statistics: Statistics) -> float | None:
        return self.inner.inertia(_gaussians(mixture), _without_noise(statistics))

    def _update_gaussians(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        gaussians, own = _gaussians(mixture), _without_noise(statistics)
        for update in self.inner.updates() if own.counts.any() else ():
            gaussians = update(gaussians, own)
        return self.with_noise(gaussians, mixture.weights[-1])

    def _update_share(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        if "weights" in self.options.fixed:
            return mixture
        share = statistics.counts[-1] / statistics.counts.sum()
        return self.with_noise(_gaussians(mixture), min(share, 1 - 1e-12))


def _gaussians(mixture: Mixture) -> Mixture:
    weights = mixture.weights[:-1]
    return Mixture(weights / weights.sum(), mixture.means[:-1], mixture.covariances[:-1])


def _without_noise(statistics: Statistics) -> Statistics:
    return Statistics(statistics.counts[:-1], statistics.centres[:-1], statistics.scatter[:-1])


def _typical_rows(sample: Sample) -> BoolArray:
    places = np.unique(sample.points[sample.sample_weight > 0], axis=0)
    places = places[:: len(places) // _REFERENCE_ROWS + 1]
    rank = min(_NEIGHBOUR + 1, max(len(places) // (2 * sample.n_territories), 1))
    gaps = np.ravel(KDTree(places).query(sample.points, k=[rank])[0])
    return np.asarray(gaps <= _FAR * np.quantile(gaps[sample.sample_weight > 0], _USUAL))
