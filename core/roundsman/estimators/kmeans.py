"""The K-means estimator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.estimators.base import Clusterer, Seed
from roundsman.estimators.inputs import as_numbers, refuse_misaligned, row_weights
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions, check_array
from roundsman.model.constraints import Constraints
from roundsman.settings import check_whole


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

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        capacity: ArrayLike | None = None,
        capacity_share: ArrayLike | None = None,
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
        self.capacity_share = capacity_share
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
        """(N, K) each row's distance to each centre.

        Args:
            X: (N, D) rows.
        """
        points = self._new_points(X)
        return np.asarray(cdist(points, self.cluster_centers_))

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
        weights = row_weights(sample_weight, len(points))
        return -self._inertia(points, self.predict(X), weights)

    def _options(self, points: FloatArray) -> FitOptions:
        check_whole("n_clusters", self.n_clusters, least=1)
        start: dict[str, Any] = {}
        if isinstance(self.init, str):
            start["init"] = self.init
        elif not callable(self.init):
            start["means_init"] = self._centres("init", self.init)
        options = self._shared_options(self.n_clusters, model="kmeans", **start)
        automatic = 10 if options.init == "random" or callable(self.init) else 1
        return replace(options, n_init=automatic if self.n_init == "auto" else self.n_init)

    def _starts(
        self,
        points: FloatArray,
        weights: FloatArray | None,
        options: FitOptions,
        rules: Constraints,
    ) -> Iterator[FitOptions]:
        if not callable(self.init):
            yield from super()._starts(points, weights, options, rules)
            return
        random = np.random.RandomState(options.seed)
        for _ in range(options.n_init):
            means = self.init(points.copy(), self.n_clusters, random_state=random)
            yield replace(options, means_init=self._centres("what init returns", means))

    def _centres(self, name: str, given: ArrayLike) -> FloatArray:
        centres = as_numbers(name, given)
        check_array(name, centres, (self.n_clusters, self.n_features_in_))
        return centres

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
