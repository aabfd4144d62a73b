"""The parts of an M-step. A model lists those that it uses, in order, in `Model.updates`.

Each maximises F over one parameter and keeps the others, so F never falls if one is left out. An
empty territory keeps its mean and, without a prior, its shape.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Statistics
from roundsman.mixture.covariance import Covariance, Spread
from roundsman.mixture.parameters import Mixture
from roundsman.mixture.prior import CovariancePrior

Update = Callable[[Mixture, Statistics], Mixture]


def update_weights(mixture: Mixture, statistics: Statistics) -> Mixture:
    """φ_k = n_k / N, where n_k = Σ_i q_ik."""
    return replace(mixture, weights=statistics.counts / statistics.counts.sum())


def update_means(
    mixture: Mixture, statistics: Statistics, held: Mapping[int, FloatArray] | None = None
) -> Mixture:
    """μ_k = Σ_i q_ik x_i / n_k.

    Where the first coordinates are ``held``, the others are their regression on those under Σ_k.
    """
    means = np.where(statistics.counts[:, None] > 0, statistics.centres, mixture.means)
    for territory, place in (held or {}).items():
        first, mean, covariance = len(place), means[territory], mixture.covariances[territory]
        pull = np.linalg.solve(covariance[:first, :first], place - mean[:first])
        mean[first:] += covariance[first:, :first] @ pull
        mean[:first] = place
    return replace(mixture, means=means)


def update_covariances(
    mixture: Mixture,
    statistics: Statistics,
    shape: Covariance,
    floor: FloatArray,
    ridge: float = 0.0,
    prior: CovariancePrior | None = None,
    elongation: float | None = None,
) -> Mixture:
    """The best Σ_k of this shape, given S_k = Σ_i q_ik (x_i − μ_k)(x_i − μ_k)ᵀ / n_k.

    A prior puts (n_k S_k + ν Ψ_k) / (n_k + ν) in the place of S_k.
    """
    counts, offsets = statistics.counts, statistics.centres - mixture.means
    scatter = statistics.scatter + counts[:, None, None] * offsets[:, :, None] * offsets[:, None, :]
    if prior is not None:
        counts, scatter = counts + prior.strength, scatter + prior.strength * prior.modes
    own, filled = np.array(mixture.covariances), counts > 0
    own[filled] = scatter[filled] / counts[filled, None, None] + ridge * np.eye(offsets.shape[1])
    spread = Spread(floor, elongation)
    return replace(mixture, covariances=shape.estimate(own, counts / counts.sum(), spread))
