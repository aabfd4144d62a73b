"""The Gaussian mixture estimator."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.estimators.base import Clusterer, Seed, draw_seed
from roundsman.estimators.inputs import as_numbers, refuse_misaligned, row_weights
from roundsman.mixture.covariance import COVARIANCES
from roundsman.mixture.history import History
from roundsman.mixture.models.noise import NoisyMixture
from roundsman.mixture.options import FitOptions, check_array
from roundsman.settings import CovarianceType, Seeding, check_whole

_SEEDINGS: dict[str, Seeding] = {
    "kmeans": "kmeans",
    "k-means++": "k-means++",
    "random_from_data": "random",
    "random": "random",
}


class GaussianMixture(DensityMixin, Clusterer):  # type: ignore[misc]
    """A Gaussian mixture whose clusters obey a capacity and rules.

    Arguments and attributes that scikit-learn's has mean the same here.

    >>> model = GaussianMixture(n_components=6, capacity=500).fit(X, demand=kg)

    Args:
        n_components: K, the number of clusters.
        capacity: The most summed demand in a cluster: one number, or one for each cluster.
        capacity_share: The same as a share of the whole demand, so that it suits a fold too.
        rules: Rule lines, paths of rules files, marked functions, or a list of those.
        covariance_type: "full", "tied", "diag" or "spherical".
        tol: EM stops when an iteration raises the objective by less than this per row.
        reg_covar: Added to each variance. Above 0 the objective may fall, and the units matter.
        variance_floor: No variance falls below this share of the data's, which is measured
            without outliers and the gaps between far-apart groups.
        max_iter: The most iterations of one run.
        n_init: How many runs to make. The one with the highest objective is kept.
        init_params: How the means start: "kmeans", "k-means++", or "random_from_data", for which
            "random" is short.
        weights_init: (K,) weights to start from.
        means_init: (K, D) means to start from.
        precisions_init: Inverse covariances to start from, in scikit-learn's shapes.
        random_state: A seed or a generator, for the starts.
        keep_history: False keeps only the start, the last E-step and the labelled steps.
        threads: How many to use; by default all cores. The result is the same on any number.
        fixed: Any of "weights", "means" and "covariances", to stay at their starting values.
        equal_weights: Gives every component the same weight.
        max_elongation: The most that an ellipse's longest axis may be over its shortest.
        prior_strength: Of a conjugate prior on each covariance, in rows' worth.
        noise: Adds a component that is uniform over the data's box and under no limit. Its rows
            get the label −1.
        link_penalty: The log-probability that it costs to break a link of ``together`` or
            ``apart``. With None they are never broken.

    Attributes:
        labels_: (N,) each row's cluster, legal under every limit and rule.
        loads_: (K,) each cluster's summed demand.
        prices_: (K,) the Lagrange multiplier that held each cluster to its capacity.
        history_: Every half-step of the best run. A pickle leaves it out.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        capacity: ArrayLike | None = None,
        capacity_share: ArrayLike | None = None,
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
        self.capacity_share = capacity_share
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

        Args:
            X: (N, D) rows.
        """
        points = self._new_points(X)
        return np.asarray(softmax(self._scoring.scores(points), axis=1))[:, : self.n_components]

    def score_samples(self, X: ArrayLike) -> FloatArray:
        """(N,) the log-density at each row.

        Args:
            X: (N, D) rows.
        """
        points = self._new_points(X)
        return self._mixture.log_density(points, self.threads)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log-likelihood of a row.

        Args:
            X: (N, D) rows.
            y: Ignored.
            sample_weight: (N,) how much each row counts in the mean.
        """
        refuse_misaligned(X=X, sample_weight=sample_weight)
        densities = self.score_samples(X)
        weights = row_weights(sample_weight, len(densities))
        return float(np.average(densities, weights=weights))

    def bic(self, X: ArrayLike) -> float:
        """The Bayesian information criterion, −2 log L + p log N, for p free parameters.

        Args:
            X: (N, D) the rows to score. Lower is better.
        """
        densities = self.score_samples(X)
        return float(-2 * densities.sum() + self._n_parameters * math.log(len(densities)))

    def aic(self, X: ArrayLike) -> float:
        """Akaike's information criterion, −2 log L + 2 p, for p free parameters.

        Args:
            X: (N, D) the rows to score. Lower is better.
        """
        return float(-2 * self.score_samples(X).sum() + 2 * self._n_parameters)

    def sample(self, n_samples: int = 1) -> tuple[FloatArray, IntArray]:
        """Rows drawn from the mixture, and the cluster of each.

        Args:
            n_samples: How many to draw.
        """
        check_is_fitted(self, "labels_")
        check_whole("n_samples", n_samples, least=1)
        mixture = self._mixture
        random = np.random.default_rng(draw_seed(self.random_state))
        sizes = random.multinomial(n_samples, mixture.weights)
        parts = zip(mixture.means, mixture.covariances, sizes, strict=True)
        points = [random.multivariate_normal(*part, method="cholesky") for part in parts]
        labels = np.repeat(np.arange(len(sizes)), sizes)
        if isinstance(mixture, NoisyMixture):
            points[-1] = random.uniform(*mixture.box, points[-1].shape)
        return np.vstack(points), np.where(labels < self.n_components, labels, -1)

    def _options(self, points: FloatArray) -> FitOptions:
        if not isinstance(self.init_params, str) or self.init_params not in _SEEDINGS:
            choices = listing(map(repr, _SEEDINGS), last="or")
            raise InputError(f"Set init_params to {choices}, not {self.init_params!r}.")
        options = self._shared_options(
            self.n_components,
            covariance_type=self.covariance_type,
            init=_SEEDINGS[self.init_params],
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
        check_array("precisions_init", precisions, shape)
        matrices = covariance.expand(precisions, self.n_components, n_features)
        if not (np.allclose(matrices, matrices.mT) and np.linalg.eigvalsh(matrices).min() > 0):
            raise InputError("precisions_init must be symmetric and positive-definite.")
        return np.asarray(np.linalg.inv(matrices), dtype=np.float64)

    def _set_attributes(self, history: History) -> None:
        last, compact = history[-1], COVARIANCES[self.covariance_type].compact
        own = slice(self.n_components)  # without the noise
        factors = self._scoring.whitening[own].mT * math.sqrt(2)
        self._mixture = last.mixture
        self._n_parameters = last.model.options.n_parameters(self.n_features_in_)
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
