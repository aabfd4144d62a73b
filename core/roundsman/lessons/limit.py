"""Lesson 3: with equal weights and one vanishing spherical variance, EM becomes K-means."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.lessons.common import Group, one_iteration, posterior, scatter
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture

SIGMAS = (3.2, 2.5, 2.2, 2.0, 1.8, 1.6, 1.4, 1.2, 1.0, 0.8, 0.6, 0.4, 0.25, 0.15, 0.1)
_GROUPS = [
    Group(110, (-2.8, -0.8), (1.1, 1.1)),
    Group(110, (2.8, -0.8), (1.1, 1.1)),
    Group(110, (0.0, 1.6), (1.1, 1.1)),
]
_MOST_ITERATIONS = 40


class Hardening(NamedTuple):
    """EM's answer at one fixed σ."""

    sigma: float
    mixture: Mixture
    memberships: FloatArray  # (N, K)
    certainty: float  # the mean of each stop's largest membership
    distance: float  # the farthest that a mean lies from K-means' own


@dataclass(frozen=True, eq=False)
class LimitLesson:
    points: FloatArray  # (N, 2)
    kmeans_means: FloatArray  # (K, 2)
    chosen: Hardening
    curve: tuple[Hardening, ...]  # at each of `SIGMAS`


@cache
def _stops() -> tuple[FloatArray, FloatArray, FloatArray]:
    """The stops, the starting means, and where K-means takes those."""
    points, _ = scatter(_GROUPS, seed=2)
    start = np.array([group.centre for group in _GROUPS])
    options = FitOptions(len(start), model="kmeans", means_init=start, tol=0.0, threads=1)
    return points, start, fit_mixture(points, options)[-1].mixture.means


@cache
def harden(sigma: float) -> Hardening:
    """Run EM on the means alone, with equal weights and every covariance held at σ² I."""
    points, start, kmeans_means = _stops()
    k = len(start)
    mixture = Mixture(np.full(k, 1 / k), start, np.tile(sigma**2 * np.eye(2), (k, 1, 1)))
    for _ in range(_MOST_ITERATIONS):
        before, after = mixture.means, one_iteration(points, mixture)[2].mixture.means
        mixture = Mixture(mixture.weights, after, mixture.covariances)
        if np.abs(after - before).max() < 1e-4:
            break
    memberships = posterior(mixture, points)
    distance = np.linalg.norm(mixture.means - kmeans_means, axis=1).max()
    return Hardening(
        sigma, mixture, memberships, float(memberships.max(axis=1).mean()), float(distance)
    )


def limit_lesson(sigma: float = 1.6) -> LimitLesson:
    """Three round territories, of which EM fits only the means.

    Args:
        sigma: The standard deviation at which all are held. Towards 0, EM becomes K-means.
    """
    points, _, kmeans_means = _stops()
    return LimitLesson(points, kmeans_means, harden(sigma), tuple(map(harden, SIGMAS)))
