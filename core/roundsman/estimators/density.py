"""What the mixtures share as densities, and `Mixture`, which mixes any distribution."""

import math
import warnings
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.assignment.components import IMPOSSIBLE
from roundsman.errors import InputError
from roundsman.estimators.base import Clusterer, refuse_misaligned
from roundsman.mixture.history import History
from roundsman.mixture.models.custom import CustomMixture, log_joint
from roundsman.mixture.options import Component, FitOptions, checked_weights
from roundsman.mixture.search import usual_stopping
from roundsman.settings.kinds import check_whole

_SEEDINGS = ("auto", "kmeans", "k-means++", "random_from_data", "random")
_SCIKIT_LEARNS = {"tol": 1e-3, "max_iter": 100}  # the defaults where there is no search


@dataclass(eq=False, repr=False)
class Density(DensityMixin, Clusterer):  # type: ignore[misc]
    """A mixture with soft memberships, and so with a likelihood."""

    _: KW_ONLY
    tol: float | None = None
    max_iter: int | None = None
    n_init: int = 1
    init_params: str = "auto"
    equal_weights: bool = False
    warm_start: bool = False

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """(N, K) the posterior, on position alone. ``history_.memberships`` has the priced ones.

        What a row's probabilities lack of 1 is its probability of being noise.

        Args:
            X: (N, D) rows.
        """
        points = self._new_points(X)
        table = self._table(points)
        scores = self._scoring.scores(points) if table is None else table.clip(IMPOSSIBLE)
        return np.asarray(softmax(scores, axis=1))[:, : len(self.weights_)]

    def score_samples(self, X: ArrayLike) -> FloatArray:
        """(N,) the log-density at each row.

        Args:
            X: (N, D) rows.
        """
        points = self._new_points(X)
        if (table := self._table(points)) is None:
            return self._mixture.log_density(points, self.threads)
        table[self._mixture.outside(points), -1] = -np.inf
        return np.asarray(logsumexp(table, axis=1))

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
        return float(-2 * densities.sum() + self._count_parameters() * math.log(len(densities)))

    def aic(self, X: ArrayLike) -> float:
        """Akaike's information criterion, −2 log L + 2 p, for p free parameters.

        Args:
            X: (N, D) the rows to score. Lower is better.
        """
        return float(-2 * self.score_samples(X).sum() + 2 * self._count_parameters())

    @abstractmethod
    def _count_parameters(self) -> int: ...

    def _density_options(
        self, points: FloatArray, n_components: int, own_start: bool, **own: Any
    ) -> FitOptions:
        """With the search, unless another seeding is named or EM has a start already."""
        if not isinstance(self.init_params, str) or self.init_params not in _SEEDINGS:
            choices = listing(map(repr, _SEEDINGS), last="or")
            raise InputError(f"Set init_params to {choices}, not {self.init_params!r}.")
        check_whole("n_components", n_components, least=1)
        start = self._mixture if self.warm_start and hasattr(self, "labels_") else None
        if start is not None and start.without_noise().means.shape != (
            n_components,
            points.shape[1],
        ):
            raise InputError(
                "warm_start goes on from the last fit, which had another number of components or "
                "features. Set warm_start=False for this fit."
            )
        automatic, stopping = self.init_params == "auto", dict(_SCIKIT_LEARNS)
        if search := automatic and start is None and not own_start:
            stopping = usual_stopping(points, n_components)
        stopping |= {
            name: value for name in _SCIKIT_LEARNS if (value := getattr(self, name)) is not None
        }
        init = "kmeans" if automatic else self.init_params.removesuffix("_from_data")
        return self._options_for(points, init=init, search=search, start=start, **stopping, **own)

    def _set_attributes(self, history: History) -> None:
        last, options = history[-1], history[-1].model.options
        self._mixture = last.mixture
        self.weights_ = last.mixture.weights[: options.n_components].copy()
        n_rows = last.model.total_weight
        self.lower_bound_ = last.objective / n_rows
        self.lower_bounds_ = [step.objective / n_rows for step in history if step.kind == "E"][:-1]
        if any(limit.lower > 0 for limit in last.constraints.limits):
            self._warn_of_empty_clusters("Ask for fewer, or ease the lower limit.", 6)
        if not history.converged and self.max_iter != 0:
            advice = f"EM had not converged after {self.n_iter_} iterations. Raise max_iter or tol."
            warnings.warn(advice, ConvergenceWarning, stacklevel=5)


@dataclass(eq=False, repr=False)
class Mixture(Density):
    """A mixture of any distribution, whose clusters obey a capacity and rules.

    >>> model = Mixture(roundsman.components.Poisson(), 3, capacity=500).fit(counts, demand=kg)

    Args:
        component: The distribution. Its ``fit(X, weights)`` returns parameters of any type, and
            its ``log_density(X, parameters)`` a number for each row. If ``fit`` has an argument
            ``previous``, it gets the last parameters there, and need only improve on them.
        n_components: K, the number of clusters.
        capacity, capacity_share, rules, link_penalty: As for `GaussianMixture`. No rule can
            ``hold`` or ``@update`` parameters that only the component knows.
        tol, max_iter, n_init, init_params, warm_start: As for `GaussianMixture`.
        equal_weights, random_state, keep_history, threads: As for `GaussianMixture`.

    Attributes:
        parameters_: For each cluster, what the component's ``fit`` last returned.
        weights_: (K,) each cluster's share of the rows.
        labels_, loads_, prices_, history_: As for `GaussianMixture`.
    """

    component: Component
    n_components: int = 1
    fixed: None = field(default=None, init=False)
    noise: bool = field(default=False, init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = bool(getattr(self.component, "non_negative", False))
        return tags

    def _options(self, points: FloatArray) -> FitOptions:
        component = self.component() if isinstance(self.component, type) else self.component
        if not all(callable(getattr(component, name, None)) for name in ("fit", "log_density")):
            raise InputError(
                "The first argument of Mixture is a distribution, such as components.StudentT(), "
                "with the methods fit(X, weights) and log_density(X, parameters). "
                f"{component!r} lacks them."
            )
        return self._density_options(points, self.n_components, False, component=component)

    def _set_attributes(self, history: History) -> None:
        super()._set_attributes(history)
        assert isinstance(self._mixture, CustomMixture)
        self._component = history[-1].model.options.component
        self.parameters_ = list(self._mixture.parameters)

    def _table(self, points: FloatArray) -> FloatArray:
        assert self._component is not None
        return log_joint(self._component, self._mixture, points)

    def _count_parameters(self) -> int:
        if (count := getattr(self._component, "n_parameters", None)) is None:
            raise InputError(
                "BIC and AIC charge for each parameter. Give the component a method "
                "n_parameters(n_features) that says how many it has."
            )
        size = len(self.weights_)
        return int(size * count(self.n_features_in_) + (0 if self.equal_weights else size - 1))
