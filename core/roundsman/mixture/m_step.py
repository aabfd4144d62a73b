"""The parts of an M-step. A model lists those that it uses, in order, in `Model.updates`.

Each maximises F over one parameter and keeps the others, so F never falls if one is left out. An
empty territory keeps its mean and shape.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Statistics
from roundsman.mixture.covariance import Covariance
from roundsman.mixture.parameters import Mixture

Update = Callable[[Mixture, Statistics], Mixture]


def update_weights(mixture: Mixture, statistics: Statistics) -> Mixture:
    """φ_k = n_k / N, where n_k = Σ_i q_ik."""
    return replace(mixture, weights=statistics.counts / statistics.counts.sum())


def update_means(mixture: Mixture, statistics: Statistics) -> Mixture:
    """μ_k = Σ_i q_ik x_i / n_k."""
    filled = statistics.counts[:, None] > 0
    return replace(mixture, means=np.where(filled, statistics.centres, mixture.means))


def update_covariances(
    mixture: Mixture, statistics: Statistics, shape: Covariance, floor: FloatArray, ridge: float
) -> Mixture:
    """The best Σ_k of this shape, given S_k = Σ_i q_ik (x_i − μ_k)(x_i − μ_k)ᵀ / n_k."""
    counts, filled = statistics.counts, statistics.counts > 0
    offsets = (statistics.centres - mixture.means)[filled]
    own = np.array(mixture.covariances)
    own[filled] = statistics.scatter[filled] / counts[filled, None, None]
    own[filled] += offsets[:, :, None] * offsets[:, None, :] + ridge * np.eye(len(floor))
    return replace(mixture, covariances=shape.estimate(own, counts / counts.sum(), floor))
