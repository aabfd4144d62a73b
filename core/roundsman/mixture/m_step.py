"""The parts of an M-step. A model calls those that it uses, in order, in `Model.refit`.

Each maximises F over one parameter and keeps the others, so F never falls if one is left out. An
empty territory keeps its mean and, without a prior, its shape. A user's ``@update`` functions come
after them all, and what they return is checked.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Statistics
from roundsman.errors import InputError
from roundsman.mixture.covariance import Covariance, CovariancePrior, Spread
from roundsman.mixture.options import PARAMETERS, NamedUpdate, check_shares, checked_array
from roundsman.mixture.parameters import Mixture


def update_weights(mixture: Mixture, statistics: Statistics) -> Mixture:
    """φ_k = n_k / N, where n_k = Σ_i q_ik."""
    return replace(mixture, weights=statistics.counts / statistics.counts.sum())


def update_means(
    mixture: Mixture, statistics: Statistics, held: Mapping[int, FloatArray]
) -> Mixture:
    """μ_k = Σ_i q_ik x_i / n_k.

    Where the first coordinates are ``held``, the others are their regression on those under Σ_k.
    """
    means = np.where(statistics.counts[:, None] > 0, statistics.centres, mixture.means)
    for territory, place in held.items():
        first, mean, covariance = len(place), means[territory], mixture.covariances[territory]
        pull = np.linalg.solve(covariance[:first, :first], place - mean[:first])
        mean[first:] += covariance[first:, :first] @ pull
        mean[:first] = place
    return replace(mixture, means=means)


def update_covariances(
    mixture: Mixture,
    statistics: Statistics,
    shape: Covariance,
    spread: Spread,
    ridge: float = 0.0,
    prior: CovariancePrior | None = None,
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
    return replace(mixture, covariances=shape.estimate(own, counts / counts.sum(), spread))


@dataclass(eq=False, slots=True)
class Parameters:
    """The mixture as an ``@update`` gets it: a copy, which it may change in any way."""

    weights: FloatArray  # (K,)
    means: FloatArray  # (K, D)
    covariances: FloatArray  # (K, D, D) whatever the covariance type


def call_user_update(update: NamedUpdate, mixture: Mixture, shape: Covariance) -> dict[str, Any]:
    """Each of `PARAMETERS` as the update returns it, or an `InputError` that names the update."""
    name, function = update
    answer = function(Parameters(*(np.array(getattr(mixture, part)) for part in PARAMETERS)))
    if not all(hasattr(answer, part) for part in PARAMETERS):
        shown = "None" if answer is None else f"a {type(answer).__name__}"
        raise InputError(f"The update {name} returned {shown}. End it with `return mixture`.")
    arrays = {}
    for part in PARAMETERS:
        subject = f"The {part} from the update {name}"
        arrays[part] = checked_array(subject, getattr(answer, part), getattr(mixture, part).shape)
    check_shares(f"The weights from the update {name}", arrays["weights"])
    _check_covariances(f"The covariances from the update {name}", arrays["covariances"], shape)
    return arrays


def _check_covariances(name: str, matrices: FloatArray, shape: Covariance) -> None:
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        message = f"{name} are not positive definite. Keep every eigenvalue above zero."
        raise InputError(message) from None
    in_form = shape.expand(shape.compact(matrices.mT), *matrices.shape[:2])
    widths = np.sqrt(np.einsum("kdd->kd", matrices))
    if (np.abs(matrices - in_form) > 1e-6 * widths[:, :, None] * widths[:, None, :]).any():
        raise InputError(f"{name} must be {shape.form}, as the covariance type requires.")
