"""A model with one more territory, the last, that is uniform over the data's box.

Outliers go there, and leave the Gaussians to the groups. No limit binds it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.sample import Sample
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

    @property
    def box(self) -> tuple[FloatArray, FloatArray]:
        """(D,) its lowest and its highest corner."""
        half = np.sqrt(3 * self.covariances[-1].diagonal())
        return self.means[-1] - half, self.means[-1] + half

    def without_noise(self) -> Mixture:
        weights = self.weights[:-1]
        return Mixture(weights / weights.sum(), self.means[:-1], self.covariances[:-1])

    def outside(self, points: FloatArray) -> BoolArray:
        low, high = self.box
        margin = 1e-12 * np.maximum(np.abs(low), np.abs(high))  # rows on a face are inside
        return np.asarray(((points < low - margin) | (points > high + margin)).any(axis=1))

    def log_density(self, points: FloatArray, threads: int | None = None) -> FloatArray:
        """Outside its box the noise adds nothing, so that the density integrates to 1."""
        outside, densities = self.outside(points), super().log_density(points, threads)
        gaussians = Mixture(self.weights[:-1], self.means[:-1], self.covariances[:-1])
        densities[outside] = gaussians.log_density(points[outside], threads)
        return densities

    def components(self, diagonal: bool = False) -> Components:
        """For memberships the noise goes on beyond its box, so that a far row belongs to it."""
        components = super().components(diagonal)
        log_volume = np.log(12 * self.covariances[-1].diagonal()).sum() / 2
        components.peaks[-1] = np.log(max(self.weights[-1], LEAST_WEIGHT)) - log_volume
        components.whitening[-1] = 0.0
        return components


class NoiseModel(Model):
    """The Gaussians' M-step is that of ``inner``. Its objective is always in log-probability."""

    def __init__(self, sample: Sample, options: FitOptions, inner: type[Model]) -> None:
        super().__init__(sample, options)
        self.hard, self.adjustable = inner.hard, inner.adjustable
        own = replace(sample, n_territories=options.n_components, noise=False, raw=None)
        self.inner = inner(replace(own, constraints=Constraints()), options)
        counted = sample.points[sample.sample_weight > 0]
        self._centre = (counted.min(axis=0) + counted.max(axis=0)) / 2
        self._covariance = np.diag(np.maximum(np.ptp(counted, axis=0) ** 2 / 12, self.floor))

    def without_outliers(self) -> Model:
        """The model to seed from, since k-means++ would put a mean on each outlier."""
        inner, rules = self.inner, self.sample.constraints
        pins = tuple(replace(ban, allowed=ban.allowed[:-1]) for ban in rules.bans)
        typical = typical_rows(inner.sample.points, inner.sample.sample_weight > 0, self.options)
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

    def adopted(self, mixture: Mixture) -> Mixture:
        share = mixture.weights[-1] if isinstance(mixture, NoisyMixture) else _STARTING_SHARE
        return self.with_noise(self.inner.adopted(mixture.without_noise()), share)

    def scouted_weights(self) -> FloatArray:
        return self.without_outliers().sample.sample_weight

    def scouted_options(self) -> FitOptions:
        return self.inner.scouted_options()

    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        gaussians, share = mixture.without_noise(), mixture.weights[-1]
        if statistics.counts[:-1].any():
            gaussians = self.inner.refit(gaussians, _of_gaussians(statistics))
        if "weights" not in self.options.fixed:
            share = min(statistics.counts[-1] / statistics.counts.sum(), 1 - 1e-12)
        return self.with_noise(gaussians, share)

    def amended(self, mixture: Mixture, changes: dict[str, Any]) -> Mixture:
        """The user's updates see the Gaussians alone."""
        return self.with_noise(replace(mixture.without_noise(), **changes), mixture.weights[-1])

    def log_prior(self, mixture: Mixture) -> float:
        return self.inner.log_prior(mixture.without_noise())

    def converged(self, rise: float, before: Mixture, after: Mixture) -> bool:
        return self.inner.converged(rise, before.without_noise(), after.without_noise())

    def inertia(self, mixture: Mixture, statistics: Statistics) -> float | None:
        return self.inner.inertia(mixture.without_noise(), _of_gaussians(statistics))


def _of_gaussians(statistics: Statistics) -> Statistics:
    return Statistics(statistics.counts[:-1], statistics.centres[:-1], statistics.scatter[:-1])


def typical_rows(points: FloatArray, counted: BoolArray, options: FitOptions) -> BoolArray:
    """(N,) the rows that are about as near to their neighbours as most ``counted`` rows are."""
    places = np.unique(points[counted], axis=0)
    places = places[:: len(places) // _REFERENCE_ROWS + 1]
    rank = min(_NEIGHBOUR + 1, max(len(places) // (2 * options.n_components), 1))
    gaps = np.ravel(KDTree(places).query(points, k=[rank])[0])
    return np.asarray(gaps <= _FAR * np.quantile(gaps[counted], _USUAL))


def open_to_noise(constraints: Constraints, n_clusters: int) -> Constraints:
    """The same rules over one more territory. It takes any row but those that are pinned."""
    limits = (replace(each, upper=np.append(each.upper, np.inf)) for each in constraints.limits)
    bans = (
        replace(ban, allowed=np.append(ban.allowed, ban.allowed.sum() != 1)[: n_clusters + 1])
        for ban in constraints.bans
    )
    penalties = (
        replace(penalty, values=partial(_spare_the_last, penalty.values))
        for penalty in constraints.penalties
    )
    return replace(constraints, limits=tuple(limits), bans=tuple(bans), penalties=tuple(penalties))


def _spare_the_last(values: Callable[[int], FloatArray], n_territories: int) -> FloatArray:
    return np.pad(values(n_territories - 1), ((0, 0), (0, 1)))
