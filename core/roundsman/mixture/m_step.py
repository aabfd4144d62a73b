"""The parts of an M-step. A model lists those that it uses, in order, in `Model.updates`.

Each maximises F over one parameter and keeps the others, so F never falls if one is left out. An
empty territory keeps its mean and, without a prior, its shape. A user's ``@update`` functions come
after them all, and what they return is checked.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Statistics
from roundsman.errors import InputError
from roundsman.mixture.covariance import COVARIANCES, Covariance, CovariancePrior, Spread
from roundsman.mixture.options import PARAMETERS, FitOptions
from roundsman.mixture.parameters import Mixture

Update = Callable[[Mixture, Statistics], Mixture]

_FORMS = {
    "full": "symmetric",
    "tied": "symmetric and all the same",
    "diag": "diagonal",
    "spherical": "multiples of the identity",
}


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


@dataclass(eq=False, slots=True)
class Parameters:
    """The mixture as an ``@update`` gets it: a copy, which it may change in any way."""

    weights: FloatArray  # (K,)
    means: FloatArray  # (K, D)
    covariances: FloatArray  # (K, D, D) whatever the covariance type

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)


@dataclass(frozen=True, eq=False)
class UserUpdates:
    """The options' ``updates``. It remembers those that have made the objective fall."""

    options: FitOptions
    adjustable: tuple[str, ...]  # the parameters that the model takes from them
    _lowering: dict[str, None] = field(default_factory=dict)

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(
            f"The update {name} lowered the objective, so EM may not converge. To keep it rising, "
            "return parameters that fit no worse than those before the M-step."
            for name in self._lowering
        )

    def apply(self, fitted: Mixture, objective: Callable[[Mixture], float], last: float) -> Mixture:
        """Each update in turn. If the objective ends below ``last``, note those that lowered it."""
        mixture, value, lowering = fitted, objective(fitted), []
        for name, function in self.options.updates:
            copy = Parameters(*(np.array(getattr(mixture, part)) for part in PARAMETERS))
            arrays = self._checked(name, function(copy), mixture)
            mixture, before = replace(mixture, **arrays), value
            if (value := objective(mixture)) < before:
                lowering.append(name)
        if value < last - 1e-9 * abs(last):
            self._lowering.update(dict.fromkeys(lowering))
        return mixture

    def _checked(self, name: str, answer: object, given: Mixture) -> dict[str, Any]:
        if not all(hasattr(answer, part) for part in PARAMETERS):
            shown = "None" if answer is None else f"a {type(answer).__name__}"
            raise InputError(f"The update {name} returned {shown}. End it with `return mixture`.")
        arrays = {part: _array(name, part, answer, given) for part in PARAMETERS}
        weights = arrays["weights"]
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
            raise InputError(
                f"The update {name} returned weights from {weights.min():g} up that sum to "
                f"{weights.sum():g}. They must be zero or more, and sum to 1."
            )
        form = self.options.covariance_type if "covariances" in self.adjustable else "full"
        _check_covariances(name, arrays["covariances"], form)
        for territory, place in self.options.held_means.items():
            arrays["means"][territory, : len(place)] = place
        return {part: arrays[part] for part in self.adjustable}


def _array(name: str, part: str, answer: object, given: Mixture) -> FloatArray:
    shape = getattr(given, part).shape
    try:
        values = np.array(getattr(answer, part), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"The update {name} must return {part} that are numbers.") from None
    if values.shape != shape:
        raise InputError(
            f"The update {name} must return {part} of shape {shape}, not {values.shape}."
        )
    if not np.isfinite(values).all():
        raise InputError(f"The update {name} returned NaN or infinity among the {part}.")
    return values


def _check_covariances(name: str, matrices: FloatArray, covariance_type: str) -> None:
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        raise InputError(
            f"The update {name} returned a covariance that is not positive definite. "
            "Keep every eigenvalue above zero."
        ) from None
    shape = COVARIANCES[covariance_type]
    in_form = shape.expand(shape.compact(matrices.mT), *matrices.shape[:2])
    widths = np.sqrt(np.einsum("kdd->kd", matrices))
    if (np.abs(matrices - in_form) > 1e-6 * widths[:, :, None] * widths[:, None, :]).any():
        raise InputError(
            f"The update {name} must return covariances that are {_FORMS[covariance_type]}, "
            f"as the covariance type is {covariance_type!r}."
        )
