"""The K-means estimator."""

import warnings
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.estimators.base import Clusterer, Seed, row_weights
from roundsman.estimators.limits import as_numbers
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Clusterer):  # type: ignore[misc]
    """K-means whose clusters obey a capacity and rules.

    Arguments and attributes that scikit-learn's has mean the same here. ``capacity`` bounds each
    cluster's summed demand: one number, or one per cluster. ``rules`` takes rule lines, files and
    marked functions. After `fit`, ``labels_`` is legal and ``history_`` holds every half-step.
    ``docs/estimators.md`` lists everything.

    >>> model = KMeans(n_clusters=6, capacity=500).fit(X, demand=kg)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        capacity: ArrayLike | None = None,
        rules: object = None,
        init: Literal["k-means++", "random"] | ArrayLike = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        keep_history: bool = True,
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.capacity = capacity
        self.rules = rules
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.keep_history = keep_history
        self.threads = threads

    fit_predict = Clusterer.fit_predict

    def transform(self, X: ArrayLike) -> FloatArray:
        """(N, K) each row's distance to each centre."""
        points = self._new_points(X)
        return np.asarray(cdist(points, self.cluster_centers_))

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the inertia of these rows, each at its nearest centre."""
        points = self._new_points(X)
        weights = None if sample_weight is None else row_weights(sample_weight, len(points))
        return -self._inertia(points, self.predict(X), weights)

    def _options(self, points: FloatArray) -> FitOptions:
        named = isinstance(self.init, str)
        start = {"init": self.init} if named else {"means_init": as_numbers("init", self.init)}
        options = self._shared_options(self.n_clusters, model="kmeans", **start)
        automatic = 10 if options.init == "random" else 1
        return replace(options, n_init=automatic if self.n_init == "auto" else self.n_init)

    def _set_attributes(self, history: History) -> None:
        self.cluster_centers_ = history[-1].mixture.means.copy()
        self.inertia_ = self._inertia(history.points, self.labels_, history.sample_weight)
        self._n_features_out = self.n_clusters
        used = np.count_nonzero(np.bincount(self.labels_))
        if used < self.n_clusters:
            advice = f"Only {used} of the {self.n_clusters} clusters hold any row. Ask for fewer."
            warnings.warn(advice, ConvergenceWarning, stacklevel=3)

    def _inertia(self, points: FloatArray, labels: IntArray, weights: FloatArray | None) -> float:
        offsets = points - self.cluster_centers_.take(labels, axis=0)
        squares = np.einsum("nd,nd->n", offsets, offsets)
        return float(np.sum(squares if weights is None else squares * weights))
