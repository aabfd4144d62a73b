"""`GaussianMixture` and `KMeans`: their arguments, and what each offers once it is fitted."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.estimators.base import Clusterer, draw_seed, refuse_misaligned
from roundsman.estimators.density import Density
from roundsman.mixture.history import History
from roundsman.mixture.models.missing import Gaps, WithGaps
from roundsman.mixture.models.noise import NoisyMixture
from roundsman.mixture.options import FitOptions, checked_array, checked_weights
from roundsman.settings import CovarianceType
from roundsman.settings.kinds import check_whole


@dataclass(eq=False, repr=False)
class GaussianMixture(Density):
    """A Gaussian mixture whose clusters obey a capacity and rules.

    Arguments and attributes that scikit-learn's has mean the same here. NaN in ``X`` is a value
    that is missing at random.

    >>> model = GaussianMixture(n_components=6, capacity=500).fit(X, demand=kg)

    Args:
        n_components: K, the number of clusters.
        capacity: The most summed demand in a cluster: one number, or one for each cluster.
        capacity_share: The same as a share of the whole demand, so that it suits a fold too.
        rules: Rule lines, paths of rules files, marked functions, or a list of those.
        covariance_type: "full", "tied", "diag" or "spherical"; or any of mclust's fourteen, from
            "EII" to "VVV", for which covariances and precisions have the shape (K, D, D).
        tol: EM stops when an iteration raises the objective by less than this per row, 1e-3 by
            default. A search goes by all that is still to come, and is stricter on small data.
        reg_covar: Added to each variance. Above 0 the objective may fall, and the units matter.
        variance_floor: No variance falls below this share of the data's, which is measured
            without outliers and the gaps between far-apart groups.
        max_iter: The most iterations in the history: by default 100, or 1,000 in a search.
        n_init: How many runs or searches to make. The one with the highest objective is kept.
        init_params: "auto" searches: it tries many starts, and then merges and splits components.
            "kmeans", "k-means++" and "random_from_data", or "random" for short, make one start.
            So does "auto" if any starting value is given, or means or covariances are fixed.
        warm_start: Each fit goes on from the last one's parameters, with no search.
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
    reg_covar: float = 0.0
    variance_floor: float = FitOptions.variance_floor
    weights_init: ArrayLike | None = None
    means_init: ArrayLike | None = None
    precisions_init: ArrayLike | None = None
    max_elongation: float | None = None
    prior_strength: float = 0.0

    def impute(self, X: ArrayLike) -> Any:
        """The rows, with each missing value's expectation given the rest of its row.

        Args:
            X: (N, D) rows with NaN for the missing values. A DataFrame gives a DataFrame.
        """
        points = self._new_points(X)
        filled = Gaps(points, len(self._mixture.weights)).imputed(self._mixture)
        if not isinstance(X, pd.DataFrame):
            return filled
        frame, features = X.copy(), X.columns.drop(self._demand_column, errors="ignore")
        for name, values in zip(features, filled.T, strict=True):
            frame[name] = values if X[name].isna().any() else X[name]
        return frame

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
        starts = (self.weights_init, self.means_init, self.precisions_init)
        stays = "means" in (self.fixed or ()) or "covariances" in (self.fixed or ())
        own_start, missing = stays or any(s is not None for s in starts), np.isnan(points).any()
        options = self._density_options(points, self.n_components, own_start, missing=bool(missing))
        if self.precisions_init is None:
            return options
        covariance, n_features = options.outward, points.shape[1]
        shape = covariance.compact(np.zeros((self.n_components, n_features, n_features))).shape
        precisions = checked_array("precisions_init", self.precisions_init, shape)
        matrices = covariance.expand(precisions, self.n_components, n_features)
        if not (np.allclose(matrices, matrices.mT) and _is_definite(matrices)):
            raise InputError("precisions_init must be symmetric and positive-definite.")
        return replace(options, covariances_init=np.asarray(np.linalg.inv(matrices), np.float64))

    def _set_attributes(self, history: History) -> None:
        super()._set_attributes(history)
        mixture, options = self._mixture, history[-1].model.options
        own, compact = slice(self.n_components), options.outward.compact  # without the noise
        self._scoring = mixture.components(options.covariance.diagonal)
        factors = self._scoring.whitening[own].mT * math.sqrt(2)
        self._n_parameters = options.n_parameters(self.n_features_in_)
        self.means_ = mixture.means[own].copy()
        self.covariances_ = compact(mixture.covariances[own])
        self.precisions_ = compact(factors @ factors.mT)
        self.precisions_cholesky_ = compact(factors)
        if isinstance(model := history[-1].model, WithGaps):  # the player draws these points
            self.history_ = replace(history, points=model.gaps.imputed(mixture))

    def _table(self, points: FloatArray) -> FloatArray | None:
        gapped = np.isnan(points).any()
        return Gaps(points, len(self._mixture.weights)).log_joint(self._mixture) if gapped else None

    def _count_parameters(self) -> int:
        return self._n_parameters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _is_definite(matrices: FloatArray) -> bool:
    """Judged in units of their diagonals, in which rounding hides no small eigenvalue."""
    widths = np.sqrt(np.maximum(matrices.diagonal(axis1=1, axis2=2), 1e-300))
    return bool(np.linalg.eigvalsh(matrices / widths[:, :, None] / widths[:, None]).min() > 0)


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
        self._scoring = history[-1].model.components(history[-1].mixture)
        self._n_features_out = self.n_clusters
        self._warn_of_empty_clusters("Ask for fewer.", 5)

    def _inertia(self, points: FloatArray, labels: IntArray, weights: FloatArray | None) -> float:
        """Noise adds nothing."""
        offsets = points - self.cluster_centers_.take(labels, axis=0)
        squares = np.einsum("nd,nd->n", offsets, offsets) * (labels >= 0)
        return float(np.sum(squares if weights is None else squares * weights))
