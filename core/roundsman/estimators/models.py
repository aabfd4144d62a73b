"""The two estimators: their arguments, and what each offers once it is fitted."""

import math
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    DensityMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.estimators.base import Clusterer, draw_seed, refuse_misaligned
from roundsman.mixture.history import History
from roundsman.mixture.models.noise import NoisyMixture
from roundsman.mixture.options import FitOptions, checked_array, checked_weights
from roundsman.settings import CovarianceType
from roundsman.settings.kinds import check_whole

_SEEDINGS = ("kmeans", "k-means++", "random_from_data", "random")


@dataclass(eq=False, repr=False)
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

    n_components: int = 1
    _: KW_ONLY
    covariance_type: CovarianceType = "full"
    tol: float = 1e-3
    reg_covar: float = 0.0
    variance_floor: float = FitOptions.variance_floor
    max_iter: int = 100
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: ArrayLike | None = None
    means_init: ArrayLike | None = None
    precisions_init: ArrayLike | None = None
    equal_weights: bool = False
    max_elongation: float | None = None
    prior_strength: float = 0.0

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
        weights = checked_weights(sample_weight, len(densities))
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
        options = self._options_for(points, init=self.init_params.removesuffix("_from_data"))
        if self.precisions_init is None:
            return options
        covariance, n_features = options.covariance, points.shape[1]
        shape = covariance.compact(np.zeros((self.n_components, n_features, n_features))).shape
        precisions = checked_array("precisions_init", self.precisions_init, shape)
        matrices = covariance.expand(precisions, self.n_components, n_features)
        if not (np.allclose(matrices, matrices.mT) and np.linalg.eigvalsh(matrices).min() > 0):
            raise InputError("precisions_init must be symmetric and positive-definite.")
        return replace(options, covariances_init=np.asarray(np.linalg.inv(matrices), np.float64))

    def _set_attributes(self, history: History) -> None:
        last, compact = history[-1], history[-1].model.options.covariance.compact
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


@dataclass(eq=False, repr=False)
class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Clusterer):  # type: ignore[misc]
    """K-means whose clusters obey a capacity and rules.

    Arguments and attributes that scikit-learn's has mean the same here.

    >>> model = KMeans(n_clusters=6, capacity=500).fit(X, demand=kg)

    Args:
        n_clusters: K, the number of clusters.
        capacity: The most summed demand in a cluster: one number, or one for each cluster.
        capacity_share: The same as a share of the whole demand, so that it suits a fold too.
        rules: Rule lines, paths of rules files, marked functions, or a list of those.
        init: How the centres start: "k-means++", "random", a (K, D) array, or a function
            ``init(X, n_clusters, random_state)`` that returns one.
        n_init: How many runs to make, of which the best is kept. "auto" is 10 for "random" or a
            function, and otherwise 1.
        max_iter: The most iterations of one run.
        tol: A run stops when the centres' squared moves sum to at most this times the data's
            variance.
        random_state: A seed or a generator, for the starts.
        keep_history: False keeps only the start, the last E-step and the labelled steps.
        threads: How many to use; by default all cores. The result is the same on any number.
        fixed: "means" keeps the centres where they start.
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

    n_clusters: int = 8
    _: KW_ONLY
    init: Literal["k-means++", "random"] | ArrayLike | Callable[..., ArrayLike] = "k-means++"
    n_init: int | Literal["auto"] = "auto"
    max_iter: int = 300
    tol: float = 1e-4

    fit_predict = Clusterer.fit_predict

    def transform(self, X: ArrayLike) -> FloatArray:
        """(N, K) each row's distance to each centre.

        Args:
            X: (N, D) rows.
        """
        return np.asarray(cdist(self._new_points(X), self.cluster_centers_))

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the inertia of these rows, each at its nearest centre.

        Args:
            X: (N, D) rows.
            y: Ignored.
            sample_weight: (N,) how much each row counts in the sum.
        """
        refuse_misaligned(X=X, sample_weight=sample_weight)
        points = self._new_points(X)
        weights = checked_weights(sample_weight, len(points))
        return -self._inertia(points, self.predict(X), weights)

    def _options(self, points: FloatArray) -> FitOptions:
        check_whole("n_clusters", self.n_clusters, least=1)
        init, shape = self.init, (self.n_clusters, points.shape[1])
        seeding = init if isinstance(init, str) else "k-means++"
        automatic = 10 if seeding == "random" or callable(init) else 1
        n_init = automatic if self.n_init == "auto" else self.n_init
        options = self._options_for(
            points, model="kmeans", n_components=self.n_clusters, init=seeding, n_init=n_init
        )
        if isinstance(init, str):
            return options
        if not callable(init):
            return replace(options, means_init=checked_array("init", init, shape))
        random, runs = np.random.RandomState(options.seed), range(options.n_init)
        drawn = (init(points.copy(), self.n_clusters, random_state=random) for _ in runs)
        checked = (checked_array("What init returns", means, shape) for means in drawn)
        return replace(options, restart_means=tuple(checked))

    def _set_attributes(self, history: History) -> None:
        self.cluster_centers_ = history[-1].mixture.means[: self.n_clusters].copy()
        self.inertia_ = self._inertia(history.points, self.labels_, history.sample_weight)
        self._n_features_out = self.n_clusters
        self._warn_of_empty_clusters("Ask for fewer.")

    def _inertia(self, points: FloatArray, labels: IntArray, weights: FloatArray | None) -> float:
        """Noise adds nothing."""
        offsets = points - self.cluster_centers_.take(labels, axis=0)
        squares = np.einsum("nd,nd->n", offsets, offsets) * (labels >= 0)
        return float(np.sum(squares if weights is None else squares * weights))
