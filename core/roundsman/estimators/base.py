"""What the two estimators share: checking the input, fitting, and labelling new rows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count
from roundsman.errors import InputError
from roundsman.estimators.knowledge import label_bans, links
from roundsman.estimators.limits import (
    as_numbers,
    capacity_limit,
    check_demand,
    refuse_too_little_room,
    rule_table,
)
from roundsman.estimators.predicting import best_clusters, within_room
from roundsman.estimators.soft_links import SoftLinks, with_soft_links
from roundsman.estimators.wording import in_estimator_words
from roundsman.mixture.anchoring import anchored_means
from roundsman.mixture.clustering import cluster
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import History
from roundsman.mixture.inputs import LARGEST
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints
from roundsman.rules import compile_table_rules
from roundsman.rules.conflicts import refuse_conflicts
from roundsman.settings import check_amount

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
    fixed: str | Sequence[str] | None
    link_penalty: float | None
    noise: bool
    _PARAMETER_NAMES: ClassVar[dict[str, str]]  # its own, for those of `FitOptions` that differ

    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        demand: ArrayLike | None = None,
        table: pd.DataFrame | None = None,
        executor: Executor | None = None,
        labels: ArrayLike | None = None,
        together: ArrayLike | None = None,
        apart: ArrayLike | None = None,
    ) -> Self:
        """Fit to the N rows of ``X``; ``y`` is ignored. May raise `NoPlanError`.

        Args:
            sample_weight: How much each row counts in the fit.
            demand: What each row takes of the capacity; by default 1.
            table: The columns that rules read; by default ``X``, if that is a DataFrame.
            executor: Runs the restarts.
            labels: Each row's known cluster, or −1.
            together, apart: A group number for each row (−1 for none), or (n, 2) positions.
        """
        points = validate_data(self, X, dtype=np.float64, order="C", copy=True)
        with in_estimator_words(self._PARAMETER_NAMES):
            options, n_rows = self._options(points), len(points)
            if n_rows < (n_clusters := options.n_components):
                raise InputError(
                    f"n_samples={n_rows} is too few for {count(n_clusters, 'cluster')}. "
                    f"Ask for at most {n_rows:,}."
                )
            amounts = check_demand(demand, n_rows)
            weights = None if sample_weight is None else row_weights(sample_weight, n_rows)
            linked = Constraints(
                together=links("together", together, n_rows), apart=links("apart", apart, n_rows)
            )
            known = Constraints(bans=label_bans(labels, n_rows, n_clusters))
            if self.link_penalty is None:
                known += linked
            else:
                check_amount("link_penalty", self.link_penalty, zero=True)
            rules = self._constraints(X, table, amounts, known, n_clusters)
            history, options = self._best_run(points, options, rules, weights, executor)
            if linked and self.link_penalty:
                soft = SoftLinks(linked.together, linked.apart, self.link_penalty)
                history = with_soft_links(history, options, soft)
        self._keep(history, amounts, n_clusters)
        return self

    def _constraints(
        self,
        X: ArrayLike,
        table: pd.DataFrame | None,
        demand: FloatArray,
        known: Constraints,
        n_clusters: int,
    ) -> Constraints:
        """Over the clusters, and refused at once if counting shows that they cannot hold."""
        rules, ids = capacity_limit(self.capacity, demand, n_clusters), None
        if rules and not self.noise:
            refuse_too_little_room(demand, rules.limits[0].upper)
        if self.rules is not None:
            rows = rule_table(X, table, demand)
            rows.position_bounds, ids = (LARGEST,) * self.n_features_in_, rows.ids
            known += compile_table_rules(self.rules, rows, n_clusters)
        if known and not self.noise:  # the noise can take whatever the clusters cannot
            ids = np.arange(len(demand)).astype(str).astype(object) if ids is None else ids
            refuse_conflicts(rules + known, ids, n_clusters, 1)
        return (rules + known).for_territories(np.arange(n_clusters))

    def _best_run(
        self,
        points: FloatArray,
        options: FitOptions,
        rules: Constraints,
        weights: FloatArray | None,
        executor: Executor | None,
    ) -> tuple[History, FitOptions]:
        options = replace(
            options,
            held_means={hold.territory: np.array(hold.position) for hold in rules.holds},
            updates=tuple((update.name, update.function) for update in rules.updates),
        )
        run = cluster if rules.hard or rules.penalties else fit_mixture
        runs = (
            (run(points, start, rules, sample_weight=weights, executor=executor), start)
            for start in self._starts(points, options, rules)
        )
        return max(runs, key=lambda run: run[0][-1].objective)

    def _starts(
        self, points: FloatArray, options: FitOptions, rules: Constraints
    ) -> Iterator[FitOptions]:
        """Labelled and pinned rows place their clusters' means. Other seeding is left to EM."""
        clusters = np.arange(options.n_components)
        tied = rules.pinned(len(points), len(clusters)) if rules.bans else np.full(1, -1)
        if options.means_init is not None or tied.max() < 0:
            yield options
            return
        limits = Constraints(limits=rules.limits if not options.noise else ())
        for restart in range(1 if np.isin(clusters, tied).all() else options.n_init):
            seeded = replace(options, seed=options.seed + restart)
            yield replace(
                options, means_init=anchored_means(points, tied, clusters, seeded, limits)
            )

    def _keep(self, history: History, demand: FloatArray, n_clusters: int) -> None:
        last, labels = history[-1], history.memberships(-1, top=1)[0][:, 0]
        self.history_ = history
        self.labels_ = np.where(labels < n_clusters, labels, -1)
        self.loads_ = np.bincount(labels, demand, n_clusters)[:n_clusters]
        self.prices_ = np.zeros(n_clusters)
        if self.capacity is not None:
            self.prices_ = last.prices[0, :n_clusters].copy()
        self.n_iter_ = last.iteration
        self.converged_ = history.converged
        self._scoring = last.model.components(last.mixture)
        self._set_attributes(history)

    def _warn_of_empty_clusters(self, advice: str) -> None:
        used, wanted = len(np.unique(self.labels_[self.labels_ >= 0])), len(self.loads_)
        if used < wanted:
            message = f"Only {used} of the {wanted} clusters hold any row. {advice}"
            warnings.warn(message, ConvergenceWarning, stacklevel=5)

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None, **fit: Any
    ) -> IntArray:
        """`fit`, then ``labels_``: legal under every limit and rule."""
        return self.fit(X, y, sample_weight, **fit).labels_

    def predict(self, X: ArrayLike, *, demand: ArrayLike | None = None) -> IntArray:
        """Each row's best cluster, or −1 for noise. Rules bind only the rows of the fit.

        Given their ``demand``, the rows together stay within the capacity that the fit left free,
        or `NoPlanError` is raised. The estimator does not change.
        """
        points, n_clusters = self._new_points(X), len(self.loads_)
        amounts = None if demand is None else check_demand(demand, len(points))
        if amounts is None or self.capacity is None:
            labels = best_clusters(points, self._scoring, self.threads)
        else:
            capacities = capacity_limit(self.capacity, amounts, n_clusters).limits[0].upper
            room = np.maximum(capacities - self.loads_, 0.0)
            labels = within_room(points, self._scoring, amounts, room, self.threads)
        return np.where(labels < n_clusters, labels, -1)

    @abstractmethod
    def _options(self, points: FloatArray) -> FitOptions: ...

    @abstractmethod
    def _set_attributes(self, history: History) -> None: ...

    def _shared_options(self, n_territories: int, **own: Any) -> FitOptions:
        return FitOptions(
            n_territories,
            fixed=(self.fixed,) if isinstance(self.fixed, str) else tuple(self.fixed or ()),
            noise=self.noise,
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
