"""What the two estimators share: checking the input, fitting, and labelling new rows."""

from abc import ABC, abstractmethod
from concurrent.futures import Executor
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count
from roundsman.assignment.sample import make_sample
from roundsman.errors import InputError
from roundsman.estimators.limits import as_numbers, check_demand, make_constraints
from roundsman.mixture.clustering import cluster
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions

Seed = int | np.random.RandomState | np.random.Generator | None


class Clusterer(BaseEstimator, ABC):  # type: ignore[misc]
    """Subclasses turn their arguments into options, and a history into their attributes."""

    capacity: ArrayLike | None
    rules: object
    keep_history: bool
    max_iter: int
    tol: float
    random_state: Seed
    threads: int | None

    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        demand: ArrayLike | None = None,
        table: pd.DataFrame | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Fit to the N rows of ``X``; ``y`` is ignored.

        ``demand`` is what each row takes of the capacity, by default 1. ``sample_weight`` is how
        much it counts in the fit. Rules read their columns from ``table``, or from ``X`` if that is
        a DataFrame. ``executor`` runs the restarts. May raise `NoPlanError`.
        """
        if table is None and isinstance(X, pd.DataFrame):
            table = X
        points = validate_data(self, X, dtype=np.float64, order="C", copy=True)
        options = self._options(points)
        if len(points) < options.n_components:
            raise InputError(
                f"n_samples={len(points)} is too few for {count(options.n_components, 'cluster')}. "
                f"Ask for at most {len(points):,}."
            )
        amounts = check_demand(demand, len(points))
        rules = make_constraints(self.capacity, self.rules, amounts, table, options.n_components)
        weights = None if sample_weight is None else row_weights(sample_weight, len(points))
        run = cluster if rules else fit_mixture
        history = run(points, options, rules, sample_weight=weights, executor=executor)
        self.history_ = history
        self.labels_ = history.memberships(-1, top=1)[0][:, 0]
        self.loads_ = np.bincount(self.labels_, amounts, options.n_components)
        self.prices_ = np.zeros(options.n_components)
        if self.capacity is not None:
            self.prices_ = history[-1].prices[0].copy()
        self.n_iter_ = history[-1].iteration
        self.converged_ = history.converged
        self._scoring = history[-1].model.components(history[-1].mixture)
        self._set_attributes(history)
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None, **fit: Any
    ) -> IntArray:
        """`fit`, then ``labels_``: legal under every limit and rule."""
        return self.fit(X, y, sample_weight, **fit).labels_

    def predict(self, X: ArrayLike) -> IntArray:
        """Each row's best cluster on position alone. Only ``labels_`` obeys limits and rules."""
        points = self._new_points(X)
        n_territories = len(self._scoring.peaks)
        sample = make_sample(points, n_territories, threads=self.threads)
        return sample.rank(self._scoring, np.empty((0, n_territories)), top=1).territories[:, 0]

    @abstractmethod
    def _options(self, points: FloatArray) -> FitOptions: ...

    @abstractmethod
    def _set_attributes(self, history: History) -> None: ...

    def _shared_options(self, n_territories: int, **own: Any) -> FitOptions:
        return FitOptions(
            n_territories,
            max_iter=self.max_iter,
            tol=self.tol,
            seed=_seed(self.random_state),
            threads=self.threads,
            keep_history=self.keep_history,
            **own,
        )

    def _new_points(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self, "labels_")
        return np.asarray(validate_data(self, X, dtype=np.float64, order="C", reset=False))


def row_weights(sample_weight: ArrayLike, n_rows: int) -> FloatArray:
    """As in scikit-learn, one number stands for all the rows."""
    weights = as_numbers("sample_weight", sample_weight)
    return np.full(n_rows, weights) if weights.ndim == 0 else weights


def _seed(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))
