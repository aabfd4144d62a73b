"""Checks on what a fit is given."""

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.errors import InputError
from roundsman.mixture.options import FitOptions

LARGEST = 1e75  # squares of such numbers stay far from the score that marks a ban


def check_inputs(
    points: FloatArray, sample_weight: FloatArray | None, options: FitOptions
) -> tuple[FloatArray, FloatArray | None]:
    """The points and weights as float64, or an `InputError`."""
    points = np.ascontiguousarray(points, dtype=np.float64)
    if points.ndim != 2 or not points.size:
        raise InputError(f"Give the points as N rows of D numbers, not in shape {points.shape}.")
    if not np.abs(points).max() < LARGEST:
        row = np.flatnonzero(~(np.abs(points) < LARGEST).all(axis=1))[0]
        raise InputError(f"Row {row} of the points is {points[row]}. Mend it or leave it out.")
    _check_start(options, points.shape[1])
    if sample_weight is None:
        return points, None
    weights = np.ascontiguousarray(sample_weight, dtype=np.float64)
    _check_array("sample_weight", weights, (len(points),))
    if weights.min() < 0 or not weights.any():
        raise InputError("Each sample_weight must be zero or more, and they cannot all be zero.")
    return points, weights


def _check_start(options: FitOptions, n_features: int) -> None:
    n_territories = options.n_components
    if options.means_init is not None:
        _check_array("The starting means", options.means_init, (n_territories, n_features))
    if options.weights_init is not None:
        _check_array("weights_init", options.weights_init, (n_territories,))
        if np.min(options.weights_init) < 0 or abs(np.sum(options.weights_init) - 1) > 1e-6:
            raise InputError("The values of weights_init must be zero or more, and sum to 1.")
        if options.equal_weights and np.ptp(options.weights_init) > 1e-6:
            raise InputError("weights_init is not equal. Leave out either it or equal_weights.")
    for territory, place in options.held_means.items():
        if not 0 <= territory < n_territories:
            raise InputError(
                f"The mean of number {territory + 1} is held, but there are only {n_territories}."
            )
        _check_array("A held mean", place, (min(np.size(place), n_features),))
    if options.covariances_init is not None:
        shape = (n_territories, n_features, n_features)
        _check_array("covariances_init", options.covariances_init, shape)


def _check_array(name: str, values: FloatArray, shape: tuple[int, ...]) -> None:
    if np.shape(values) != shape:
        raise InputError(f"{name} must have shape {shape}, not {np.shape(values)}.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite numbers.")
