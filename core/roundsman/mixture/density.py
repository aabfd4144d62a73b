"""A Gaussian kernel density estimate: the mixture with one component on every point."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from roundsman._support.arrays import FloatArray
from roundsman.errors import InputError
from roundsman.mixture.selection import FOLDS, sample_rows, split

_BLOCK = 1 << 19  # point-to-centre distances held at once
_VALIDATION_POINTS = 250  # scored per fold when choosing a bandwidth
# Bandwidths are tried from 4 times down to a 256th of Scott's rule, then finely about the best.
_COARSE = 2.0 ** np.arange(-8, 3)
_FINE = 2.0 ** np.linspace(-0.75, 0.75, 7)


@dataclass(frozen=True, eq=False)
class KernelDensity:
    """p(x) = (1/N) Σ_i N(x | centres_i, bandwidth² I)."""

    centres: FloatArray  # (N, D)
    bandwidth: float

    def log_density(self, points: FloatArray) -> FloatArray:
        """(M,) log p at (M, D) points."""
        return _log_densities(self.centres, points, np.array([self.bandwidth])).ravel()


def fit_kernel_density(points: FloatArray, seed: int = 0) -> KernelDensity:
    """The estimate whose bandwidth best predicts these points under cross-validation."""
    folds = split(points, seed)
    if not folds:
        raise InputError(f"Choosing a bandwidth takes points at {FOLDS} different places or more.")

    def best_of(bandwidths: FloatArray) -> float:
        scores = np.zeros(len(bandwidths))
        for training, held_out in folds:
            scored = held_out[sample_rows(len(held_out), _VALIDATION_POINTS * FOLDS // len(folds))]
            scores += _log_densities(points[training], points[scored], bandwidths).sum(axis=1)
        return float(bandwidths[scores.argmax()])

    n_points, n_features = points.shape
    scott = np.sqrt(points.var(axis=0).mean()) * n_points ** (-1 / (n_features + 4))
    return KernelDensity(points, best_of(best_of(scott * _COARSE) * _FINE))


def _log_densities(centres: FloatArray, points: FloatArray, bandwidths: FloatArray) -> FloatArray:
    """(bandwidths, points) log-densities, finite however far a point is from every centre."""
    n_centres, n_features = centres.shape
    result = np.empty((len(bandwidths), len(points)))
    block = max(1, _BLOCK // n_centres)
    for first in range(0, len(points), block):
        squares = cdist(points[first : first + block], centres, "sqeuclidean")
        nearest = squares.min(axis=1)
        squares -= nearest[:, None]
        for row, variance in zip(result, bandwidths**2, strict=True):
            # exp is slow where it underflows, and terms below e⁻⁴⁰ of the largest do not count.
            terms = np.exp(np.maximum(squares * (-0.5 / variance), -40.0))
            row[first : first + block] = np.log(terms.sum(axis=1)) - nearest / (2 * variance)
    normalisers = np.log(n_centres) + n_features / 2 * np.log(2 * np.pi * bandwidths**2)
    return np.asarray(result - normalisers[:, None])
