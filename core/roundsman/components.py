"""Distributions for `roundsman.Mixture`. They use only what a distribution of your own can.

A component has ``fit(X, weights)``, which returns parameters, and ``log_density(X, parameters)``.
It may have ``n_parameters(n_features)``, for BIC and AIC, and ``non_negative = True``, to have
negative values refused.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln, xlogy

from roundsman._support.arrays import FloatArray
from roundsman.settings.kinds import check_amount

__all__ = ["Poisson", "StudentT"]

_FEWEST_DEGREES, _FIRST_DEGREES, _MOST_DEGREES = 0.5, 4.0, 200.0
_FLOOR = 1e-3  # of the range of the middle half of a feature's values: no scale is narrower
_LEAST_RATE = 1e-10  # so that no new count is impossible


@dataclass(frozen=True)
class Poisson:
    """Counts, independent in each feature. The parameters are the (D,) rates."""

    non_negative = True

    def fit(self, X: FloatArray, weights: FloatArray) -> FloatArray:
        """The weighted mean of each feature.

        Args:
            X: (N, D) counts.
            weights: (N,) how much each row counts.
        """
        return np.asarray(np.maximum(np.einsum("n,nd->d", weights, X) / weights.sum(), _LEAST_RATE))

    def log_density(self, X: FloatArray, parameters: FloatArray) -> FloatArray:
        """(N,) each row's log-probability.

        Args:
            X: (N, D) counts.
            parameters: What `fit` returned.
        """
        return np.asarray((xlogy(X, parameters) - parameters - gammaln(X + 1)).sum(axis=1))

    def n_parameters(self, n_features: int) -> int:
        """One rate for each of the ``n_features``."""
        return n_features


class TParameters(NamedTuple):
    mean: FloatArray  # (D,)
    scale: FloatArray  # (D, D) the covariance is this times df / (df − 2)
    df: float


@dataclass(frozen=True)
class StudentT:
    """The multivariate t distribution, whose heavy tails let a cluster ignore its outliers.

    Args:
        df: The degrees of freedom. By default each component learns its own, from 0.5 to 200.
    """

    df: float | None = None

    def fit(
        self, X: FloatArray, weights: FloatArray, previous: TParameters | None = None
    ) -> TParameters:
        """One step of ECME: far rows count for less, and then the best ``df`` is searched for.

        Args:
            X: (N, D) rows.
            weights: (N,) how much each row counts.
            previous: The parameters to improve on. They say which rows are far.
        """
        if self.df is not None:
            check_amount("df", self.df)
        pulls, size = weights, X.shape[1]
        if previous is not None:
            pulls = weights * (previous.df + size) / (previous.df + _squares(X, previous))
        mean = np.einsum("n,nd->d", pulls, X) / pulls.sum()
        offsets = X - mean
        scale = np.einsum("nd,ne->de", offsets * pulls[:, None], offsets) / pulls.sum()
        fitted = TParameters(mean, _within_floor(scale, X), self.df or _FIRST_DEGREES)
        if self.df is not None or previous is None:
            return fitted
        squares = _squares(X, fitted)

        def misfit(log_df: float) -> float:
            return -float(np.einsum("n,n->", weights, _log_shape(squares, np.exp(log_df), size)))

        bounds = np.log(_FEWEST_DEGREES), np.log(_MOST_DEGREES)
        found = minimize_scalar(misfit, bounds=bounds, options={"xatol": 1e-3})
        improved = found.fun < misfit(np.log(previous.df))
        return fitted._replace(df=float(np.exp(found.x)) if improved else previous.df)

    def log_density(self, X: FloatArray, parameters: TParameters) -> FloatArray:
        """(N,) each row's log-density.

        Args:
            X: (N, D) rows.
            parameters: What `fit` returned.
        """
        shape = _log_shape(_squares(X, parameters), parameters.df, X.shape[1])
        return np.asarray(shape - np.linalg.slogdet(parameters.scale)[1] / 2)

    def n_parameters(self, n_features: int) -> int:
        """Those of a mean and a scale in ``n_features``, and ``df`` if it is learnt."""
        return n_features * (n_features + 3) // 2 + (self.df is None)


def _squares(X: FloatArray, parameters: TParameters) -> FloatArray:
    """(N,) squared Mahalanobis distances."""
    whitened = (X - parameters.mean) @ np.linalg.inv(np.linalg.cholesky(parameters.scale)).T
    return np.asarray(np.einsum("nd,nd->n", whitened, whitened))


def _log_shape(squares: FloatArray, df: float, size: int) -> FloatArray:
    """(N,) the log-density at these squared distances, for a scale of determinant 1."""
    peak = gammaln((df + size) / 2) - gammaln(df / 2) - size / 2 * np.log(df * np.pi)
    return np.asarray(peak - (df + size) / 2 * np.log1p(squares / df))


def _within_floor(scale: FloatArray, X: FloatArray) -> FloatArray:
    """With its eigenvalues raised to a floor, so that a component on one row has a density."""
    distinct = [np.unique(values) for values in X.T]
    spans = np.array([own[3 * len(own) // 4] - own[len(own) // 4] or 1.0 for own in distinct])
    widths = np.maximum(_FLOOR * spans, 1e-6 * np.sqrt(scale.diagonal()))
    values, vectors = np.linalg.eigh(scale / np.outer(widths, widths))
    return np.asarray((vectors * np.maximum(values, 1.0)) @ vectors.T * np.outer(widths, widths))
