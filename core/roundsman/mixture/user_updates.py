"""A user's ``@update`` functions: calling them after an M-step, and checking what they return."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.errors import InputError, RoundsmanError
from roundsman.mixture.covariance import COVARIANCES
from roundsman.mixture.options import PARAMETERS, FitOptions
from roundsman.mixture.parameters import Mixture

_FORMS = {
    "full": "symmetric",
    "tied": "symmetric and all the same",
    "diag": "diagonal",
    "spherical": "multiples of the identity",
}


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
            arrays = self._checked(name, _call(name, function, mixture), mixture)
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


def _call(name: str, function: Callable[[Parameters], object], mixture: Mixture) -> object:
    try:
        return function(Parameters(*(np.array(getattr(mixture, part)) for part in PARAMETERS)))
    except RoundsmanError:
        raise
    except (Exception, SystemExit) as error:
        message = f"The update {name} failed with {type(error).__name__}: {error}."
        raise InputError(message) from error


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
