"""The K-means estimator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.estimators.base import Clusterer, Seed, row_weights
from roundsman.estimators.limits import as_numbers
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Clusterer):  # type: ignore[misc]
    """K-means whose clusters obey a capacity and rules.

    Arguments and attributes that scikit-learn's has mean the same here. ``capacity`` bounds each
    cluster's summed demand: one number, or one per cluster. ``rules`` takes rule lines, files and
    marked functions. After `fit`, ``labels_`` is legal and ``history_`` holds every half-step.
    ``docs/estimators.md`` lists everything.

    >>> model = KMeans(n_clusters=6, capacity=500).fit(X, demand=kg)
    """

    _PARAMETER_NAMES: ClassVar = {
        "n_components": "n_clusters",
        "seed": "random_state",
        "The starting means": "init",
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        capacity: ArrayLike | None = None,
        rules: object = None,
        init: Literal["k-means++", "random"] | ArrayLike | Callable[..., ArrayLike] = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        keep_history: bool = True,
        threads: int | None = None,
        fixed: str | Sequence[str] | None = None,
        noise: bool = False,
        link_penalty: float | None = None,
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
        self.fixed = fixed
        self.noise = noise
        self.link_penalty = link_penalty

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
        start: dict[str, Any] = {}
        if isinstance(self.init, str):
            start["init"] = self.init
        elif not callable(self.init):
            start["means_init"] = as_numbers("init", self.init)
        options = self._shared_options(self.n_clusters, model="kmeans", **start)
        automatic = 10 if options.init == "random" or callable(self.init) else 1
        return replace(options, n_init=automatic if self.n_init == "auto" else self.n_init)

    def _starts(
        self, points: FloatArray, options: FitOptions, rules: Constraints
    ) -> Iterator[FitOptions]:
        if not callable(self.init):
            yield from super()._starts(points, options, rules)
            return
        random = np.random.RandomState(options.seed)
        for _ in range(options.n_init):
            means = self.init(points.copy(), self.n_clusters, random_state=random)
            yield replace(options, means_init=as_numbers("what init returns", means))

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
