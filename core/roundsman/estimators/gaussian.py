"""The Gaussian mixture estimator."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.estimators.base import Clusterer, Seed, row_weights
from roundsman.estimators.limits import as_numbers
from roundsman.mixture.covariance import COVARIANCES, count_parameters
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions
from roundsman.settings import CovarianceType, check_whole


class GaussianMixture(DensityMixin, Clusterer):  # type: ignore[misc]
    """A Gaussian mixture whose clusters obey a capacity and rules.

    Arguments and attributes that scikit-learn's has mean the same here. ``capacity`` bounds each
    cluster's summed demand: one number, or one per cluster. ``rules`` takes rule lines, files and
    marked functions. After `fit`, ``labels_`` is legal and ``history_`` holds every half-step.
    ``docs/estimators.md`` lists everything.

    >>> model = GaussianMixture(n_components=6, capacity=500).fit(X, demand=kg)
    """

    _PARAMETER_NAMES: ClassVar = {
        "init": "init_params",
        "seed": "random_state",
        "The starting means": "means_init",
        "covariances_init": "precisions_init",
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        capacity: ArrayLike | None = None,
        rules: object = None,
        covariance_type: CovarianceType = "full",
        tol: float = 1e-3,
        reg_covar: float = 0.0,
        variance_floor: float = FitOptions.variance_floor,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Seed = None,
        keep_history: bool = True,
        threads: int | None = None,
        fixed: str | Sequence[str] | None = None,
        equal_weights: bool = False,
        max_elongation: float | None = None,
        prior_strength: float = 0.0,
        noise: bool = False,
        link_penalty: float | None = None,
    ) -> None:
        self.n_components = n_components
        self.capacity = capacity
        self.rules = rules
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.variance_floor = variance_floor
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.keep_history = keep_history
        self.threads = threads
        self.fixed = fixed
        self.equal_weights = equal_weights
        self.max_elongation = max_elongation
        self.prior_strength = prior_strength
        self.noise = noise
        self.link_penalty = link_penalty

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """(N, K) the posterior, on position alone. ``history_.memberships`` has the priced ones.

        What a row's probabilities lack of 1 is its probability of being noise.
        """
        points = self._new_points(X)
        return np.asarray(softmax(self._scoring.scores(points), axis=1))[:, : self.n_components]

    def score_samples(self, X: ArrayLike) -> FloatArray:
        """(N,) the log-density at each row."""
        points = self._new_points(X)
        return self.history_[-1].mixture.log_density(points, self.threads)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log-likelihood of a row."""
        densities = self.score_samples(X)
        weights = None if sample_weight is None else row_weights(sample_weight, len(densities))
        return float(np.average(densities, weights=weights))

    def bic(self, X: ArrayLike) -> float:
        """The Bayesian information criterion. Lower is better."""
        densities = self.score_samples(X)
        return float(-2 * densities.sum() + self._n_parameters() * math.log(len(densities)))

    def aic(self, X: ArrayLike) -> float:
        """Akaike's information criterion. Lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self._n_parameters())

    def sample(self, n_samples: int = 1) -> tuple[FloatArray, IntArray]:
        """Rows drawn from the mixture, and the cluster of each."""
        check_is_fitted(self, "labels_")
        check_whole("n_samples", n_samples, least=1)
        mixture = self.history_[-1].mixture
        random = np.random.default_rng(self._shared_options(self.n_components).seed)
        sizes = random.multinomial(n_samples, mixture.weights)
        parts = zip(mixture.means, mixture.covariances, sizes, strict=True)
        points = [random.multivariate_normal(*part, method="cholesky") for part in parts]
        labels = np.repeat(np.arange(len(sizes)), sizes)
        if self.noise:  # its mean and variances are those of its box
            half = np.sqrt(3 * mixture.covariances[-1].diagonal())
            points[-1] = mixture.means[-1] + random.uniform(-half, half, points[-1].shape)
        return np.vstack(points), np.where(labels < self.n_components, labels, -1)

    def _n_parameters(self) -> int:
        """Those that were fitted."""
        n_components, n_features = self.means_.shape
        counts = {"weights": n_components - 1, "means": self.means_.size}
        everything = count_parameters(self.covariance_type, n_components, n_features)
        counts["covariances"] = everything - sum(counts.values())
        fixed = {*self.history_[-1].model.options.fixed, *["weights"] * self.equal_weights}
        return everything - sum(counts[name] for name in fixed) + self.noise

    def _options(self, points: FloatArray) -> FitOptions:
        options = self._shared_options(
            self.n_components,
            covariance_type=self.covariance_type,
            init="random" if self.init_params == "random_from_data" else self.init_params,
            n_init=self.n_init,
            reg_covar=self.reg_covar,
            equal_weights=self.equal_weights,
            max_elongation=self.max_elongation,
            prior_strength=self.prior_strength,
            variance_floor=self.variance_floor,
            means_init=_optional("means_init", self.means_init),
            weights_init=_optional("weights_init", self.weights_init),
        )
        return replace(options, covariances_init=self._starting_covariances(points.shape[1]))

    def _starting_covariances(self, n_features: int) -> FloatArray | None:
        if (precisions := _optional("precisions_init", self.precisions_init)) is None:
            return None
        covariance = COVARIANCES[self.covariance_type]
        shape = covariance.compact(np.zeros((self.n_components, n_features, n_features))).shape
        if precisions.shape != shape:
            raise InputError(f"precisions_init must have shape {shape}, not {precisions.shape}.")
        matrices = covariance.expand(precisions, self.n_components, n_features)
        symmetric = np.isfinite(matrices).all() and np.allclose(matrices, matrices.mT)
        if not (symmetric and np.linalg.eigvalsh(matrices).min() > 0):
            raise InputError("precisions_init must be symmetric and positive-definite.")
        return np.asarray(np.linalg.inv(matrices), dtype=np.float64)

    def _set_attributes(self, history: History) -> None:
        last, compact = history[-1], COVARIANCES[self.covariance_type].compact
        own = slice(self.n_components)  # without the noise
        factors = self._scoring.whitening[own].mT * math.sqrt(2)
        self.weights_ = last.mixture.weights[own].copy()
        self.means_ = last.mixture.means[own].copy()
        self.covariances_ = compact(last.mixture.covariances[own])
        self.precisions_ = compact(factors @ factors.mT)
        self.precisions_cholesky_ = compact(factors)
        n_rows = float(last.model.sample.weights.sum())
        self.lower_bound_ = last.objective / n_rows
        self.lower_bounds_ = [step.objective / n_rows for step in history if step.kind == "E"][:-1]
        if any(limit.lower > 0 for limit in last.constraints.limits):
            self._warn_of_empty_clusters("Ask for fewer, or ease the lower limit.")
        if not history.converged and self.max_iter > 0:
            advice = f"EM had not converged after {self.n_iter_} iterations. Raise max_iter or tol."
            warnings.warn(advice, ConvergenceWarning, stacklevel=4)


def _optional(name: str, values: ArrayLike | None) -> FloatArray | None:
    return None if values is None else as_numbers(name, values)
