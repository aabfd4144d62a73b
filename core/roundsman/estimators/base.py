"""What the estimators share: checking the input, fitting, and labelling new rows."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import combinations
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import at_least, count, listing, number
from roundsman.assignment.components import Components
from roundsman.assignment.hard import HardAssignment
from roundsman.assignment.rounding import round_memberships
from roundsman.assignment.sample import Sample, make_sample
from roundsman.errors import InputError, NoPlanError
from roundsman.mixture.fitting import cluster, fit_mixture
from roundsman.mixture.history import History
from roundsman.mixture.knowledge import SoftLinks, label_bans, links, numbered, with_soft_links
from roundsman.mixture.options import LARGEST, FitOptions, as_numbers
from roundsman.model.constraints import CAPACITY, TOLERANCE, Apart, Constraints, Limit, Together
from roundsman.rules.conflicts import hard_names, refuse_conflicts, title
from roundsman.rules.parser import Nouns
from roundsman.rules.rulebook import compile_table_rules
from roundsman.rules.table import StopTable, fold
from roundsman.settings.kinds import check_amount, check_whole

Seed = int | np.random.RandomState | np.random.Generator | None
_OF_CLUSTERS = Nouns(stop="row", trip="cluster", vehicle="cluster", territory="cluster")
_WITHOUT_COLUMNS = (
    "Columns are read from table=, since X may have been scaled on its way here. "
    "Pass table=, which may be X itself if that is in its own units."
)
_WITHOUT_IDS = (
    "This names rows, but an array has no ids, and in a fold its positions are other rows. "
    "Pass table= or a DataFrame as X, or give labels=, together= or apart=."
)


@dataclass(eq=False, repr=False, kw_only=True)
class Clusterer(BaseEstimator, ABC):  # type: ignore[misc]
    """Subclasses turn their arguments into options, and a history into their attributes.

    The fields are the arguments that all take. They are checked by `fit`, as in scikit-learn.
    """

    capacity: ArrayLike | None = None
    capacity_share: ArrayLike | None = None
    rules: object = None
    random_state: Seed = None
    keep_history: bool = True
    threads: int | None = None
    fixed: str | Sequence[str] | None = None
    noise: bool = False
    link_penalty: float | None = None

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
        """Fit the clusters, so that ``labels_`` is legal under every limit and rule.

        All that is given for each row goes with the rows of ``X`` by position. Series and
        DataFrames whose indexes disagree are refused.

        Args:
            X: (N, D) the rows to cluster.
            y: Ignored.
            sample_weight: (N,) how much each row counts in the fit.
            demand: (N,) what each row takes of the capacity, or the name of a column of ``table``.
                Without a table it may name a column of ``X``, which is then no feature. By default
                each row takes 1.
            table: The columns that rules read, with N rows. Its column ``id``, or else its index,
                holds the ids. Without it, the ids are the index of ``X`` and there are no columns.
            executor: Runs the restarts.
            labels: (N,) each row's known cluster, or −1. They may be text, with None or "" for
                none; ``classes_`` then has the name of each cluster that is known.
            together: Rows that share a cluster: (N,) a group's number or name for each row, with
                −1 or None for none, or (n, 2) pairs of positions.
            apart: Rows of which no two share a cluster, given in the same way.

        Raises:
            InputError: An argument or a rule cannot be used.
            NoPlanError: No legal labels exist, or none were found.
        """
        points, demand = self._training_points(X, demand, table)
        options = self._options(points)
        n_rows, n_clusters = len(points), options.n_components
        if table is not None and not (isinstance(table, pd.DataFrame) and len(table) == n_rows):
            raise InputError(f"Give the table as a DataFrame with the same {n_rows:,} rows as X.")
        given = {"labels": labels, "together": together, "apart": apart, "demand": demand}
        refuse_misaligned(X=X, table=table, sample_weight=sample_weight, **given)
        amounts = _row_demands(demand, n_rows, table)

        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(n_rows)
        linked = links(Together, together, index) + links(Apart, apart, index)
        rules, ids = label_bans(labels, n_rows, n_clusters), np.arange(n_rows, dtype=object)
        if self.link_penalty is None:
            rules += linked
        else:
            check_amount("link_penalty", self.link_penalty, zero=True)
        if self.rules is not None:
            rows = rule_table(X, table, amounts, self.n_features_in_)
            rules, ids = rules + compile_table_rules(self.rules, rows, n_clusters), rows.ids
        capacity = self._capacity_limit(amounts, n_clusters)
        if rules and not self.noise:
            refuse_conflicts(capacity + rules, ids, n_clusters, 1, _OF_CLUSTERS)
        rules = (capacity + rules).for_territories(np.arange(n_clusters))

        history = self._run(points, options, rules, linked, sample_weight, executor)
        self._keep(history, amounts, capacity)
        self.classes_ = None if labels is None else numbered("labels", labels)[1]
        return self

    def _training_points(
        self, X: ArrayLike, demand: ArrayLike | None, table: pd.DataFrame | None
    ) -> tuple[FloatArray, ArrayLike | None]:
        """The features, and the demand. If that is a column of ``X``, it is no feature."""
        self._demand_column = []
        if isinstance(demand, str) and isinstance(X, pd.DataFrame) and table is None:
            self._demand_column, demand = [demand], _column(X, demand, "X")
        return self._checked(X, reset=True), demand

    def _checked(self, X: ArrayLike, reset: bool) -> FloatArray:
        if isinstance(X, pd.DataFrame):
            X = X.drop(columns=self._demand_column, errors="ignore")
        allowed = get_tags(self).input_tags
        checks = {
            "ensure_all_finite": "allow-nan" if allowed.allow_nan else True,
            "ensure_non_negative": allowed.positive_only,
        }
        points = validate_data(
            self, X, reset=reset, dtype=np.float64, order="C", copy=reset, **checks
        )
        return np.asarray(points)

    def _capacity_limit(self, demand: FloatArray, n_clusters: int) -> Constraints:
        """The limit, from an amount or from a share of the whole demand, if either is given."""
        share = self.capacity_share
        if self.capacity is not None and share is not None:
            raise InputError("Give either capacity or capacity_share, not both.")
        name, given = ("capacity", self.capacity) if share is None else ("capacity_share", share)
        if given is None:
            return Constraints()
        values = as_numbers(name, given)
        if values.shape not in ((), (1,), (n_clusters,)):
            choices = f"one {name}, or one for each of the {n_clusters:,} clusters"
            raise InputError(f"Give {choices}, not {values.size:,}.")
        if not (values > 0).all():
            raise InputError(f"Set {name} to a number above zero, not {given!r}.")
        if share is not None and values.max() > 1:
            raise InputError(f"Set capacity_share to at most 1, as in 0.3 for 30%, not {given!r}.")
        capacities = np.broadcast_to(values, n_clusters) * (1.0 if share is None else demand.sum())
        if not self.noise:  # the noise can take whatever the clusters cannot
            _refuse_too_little_room(demand, capacities)
        return Constraints.of(Limit(CAPACITY, demand, capacities))

    def _run(
        self,
        points: FloatArray,
        options: FitOptions,
        rules: Constraints,
        linked: Constraints,
        weights: ArrayLike | None,
        executor: Executor | None,
    ) -> History:
        """The best of the starts, carried on under any soft links."""
        if options.component is not None and (rules.holds or rules.updates):
            raise InputError(
                "hold and @update act on the parameters of Gaussians. To restrict those of another "
                "distribution, do so in the component's fit."
            )
        options = replace(
            options,
            held_means={hold.territory: np.array(hold.position) for hold in rules.holds},
            updates=tuple((update.name, update.function) for update in rules.updates),
        )
        run = cluster if rules.hard or rules.penalties else fit_mixture
        try:
            history = run(points, options, rules, sample_weight=weights, executor=executor)
            if not (linked and self.link_penalty):
                return history
            noise = options.n_components if self.noise else -1
            soft = SoftLinks(linked.together, linked.apart, self.link_penalty, noise)
            return with_soft_links(history, options, rules, soft)
        except NoPlanError as error:
            clusters, names = count(options.n_components, "cluster"), map(title, hard_names(rules))
            reason = f"The rows do not go into {clusters} under {listing(names)}."
            raise NoPlanError(reason, error.proved) from None

    def _keep(self, history: History, demand: FloatArray, capacity: Constraints) -> None:
        last, labels = history[-1], history.memberships(-1, top=1)[0][:, 0]
        n_clusters = last.model.options.n_components
        self.history_ = history
        self.labels_ = np.where(labels < n_clusters, labels, -1)
        self.loads_ = np.bincount(labels, demand, n_clusters)[:n_clusters]
        self.prices_ = last.prices[0, :n_clusters].copy() if capacity else np.zeros(n_clusters)
        self.n_iter_ = last.iteration
        self.converged_ = history.converged
        self._room = np.full(len(last.counts), np.inf)  # the noise, which comes last, has no limit
        if capacity:
            self._room[:n_clusters] = np.maximum(capacity.limits[0].upper - self.loads_, 0.0)
        self._set_attributes(history)

    def _warn_of_empty_clusters(self, advice: str, depth: int) -> None:
        """``depth`` counts the calls back to the user's own."""
        used, wanted = len(np.unique(self.labels_[self.labels_ >= 0])), len(self.loads_)
        if used < wanted:
            message = f"Only {used} of the {wanted} clusters hold any row. {advice}"
            warnings.warn(message, ConvergenceWarning, stacklevel=depth)

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None, **fit: Any
    ) -> IntArray:
        """Fit, and return ``labels_``, which is legal under every limit and rule.

        Args:
            X: (N, D) the rows to cluster.
            y: Ignored.
            sample_weight: (N,) how much each row counts in the fit.
            **fit: Any other arguments of `fit`.
        """
        return self.fit(X, y, sample_weight, **fit).labels_

    def predict(self, X: ArrayLike, *, demand: ArrayLike | None = None) -> IntArray:
        """(N,) each row's best cluster, or −1 for noise. Rules bind only the rows of the fit.

        Args:
            X: (N, D) new rows.
            demand: (N,) what they take of the capacity, or the name of that column of ``X``. Given
                this, the rows together stay within the room that the fit left free, or
                `NoPlanError` is raised. The room is not used up: the estimator does not change.
        """
        points, n_clusters = self._new_points(X), len(self.loads_)
        size, table = len(self._room), self._table(points)
        sample = make_sample(np.nan_to_num(points), size, threads=self.threads)
        if table is None:
            scoring = self._scoring
        else:
            scoring = Components.of_table(table, np.zeros((size, points.shape[1])))
            sample = replace(sample, raw=points)
        labels = sample.rank(scoring, np.empty((0, size)), top=1).territories[:, 0]
        if demand is not None:
            if isinstance(demand, str) and isinstance(X, pd.DataFrame):
                demand = _column(X, demand, "X")
            refuse_misaligned(X=X, demand=demand)
            labels = self._within_room(sample, scoring, labels, _row_demands(demand, len(points)))
        return np.where(labels < n_clusters, labels, -1)

    def _within_room(
        self, sample: Sample, scoring: Components, best: IntArray, demand: FloatArray
    ) -> IntArray:
        """The ``best`` labels if they fit, or else those of one priced E-step and a rounding."""
        room, most = self._room, self._room * (1 + TOLERANCE)
        if (np.bincount(best, demand, len(room)) <= most).all():
            return best
        shortage = (
            f"The new rows' demand sums to {number(demand.sum())}, with up to "
            f"{number(demand.max())} in one. The clusters have room for {number(room.sum())}, and "
            f"at most {number(room.max())} in one. Fit again with a larger capacity, or with these "
            "rows."
        )
        if demand.sum() > most.sum() or demand.max() > most.max():
            raise NoPlanError(shortage, proved=True)
        limit = Constraints.of(Limit(CAPACITY, demand, room))
        sample = replace(sample, constraints=limit)
        prices = HardAssignment(sample, np.zeros((1, len(room))))(scoring).prices
        try:
            scores = partial(sample.rank, scoring, prices)
            return round_memberships(scores, len(demand), len(room), limit)
        except NoPlanError as error:
            raise NoPlanError(shortage, error.proved) from None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the history, which holds the training rows and the rules' table."""
        return {name: value for name, value in super().__getstate__().items() if name != "history_"}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy has the history."""
        copy = object.__new__(type(self))
        copy.__dict__ = deepcopy(self.__dict__, memo)
        return copy

    @abstractmethod
    def _options(self, points: FloatArray) -> FitOptions: ...

    @abstractmethod
    def _set_attributes(self, history: History) -> None: ...

    def _table(self, points: FloatArray) -> FloatArray | None:
        """(N, K) the scores of new rows, if ``_scoring`` cannot give them."""
        return None

    def _options_for(self, points: FloatArray, **own: Any) -> FitOptions:
        """Every argument that `FitOptions` has under the same name, unless ``own`` replaces it."""
        names = {each.name for each in fields(self)} & {each.name for each in fields(FitOptions)}
        given = {name: getattr(self, name) for name in names} | own
        given["fixed"] = (self.fixed,) if isinstance(self.fixed, str) else tuple(self.fixed or ())
        options = FitOptions(**given, seed=draw_seed(self.random_state), start_at_pins=True)
        if len(points) < options.n_components:
            raise InputError(
                f"n_samples={len(points)} is too few for {count(options.n_components, 'cluster')}. "
                f"Ask for at most {len(points):,}."
            )
        return options

    def _new_points(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self, "labels_")
        return self._checked(X, reset=False)


def draw_seed(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        check_whole("random_state", random_state, least=0)
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))


def refuse_misaligned(**by_row: object) -> None:
    """Values go with rows by position, so the indexes of pandas objects must not say otherwise."""
    pandas = [(n, v.index) for n, v in by_row.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for (first, ours), (second, theirs) in combinations(pandas, 2):
        if len(ours) != len(theirs) or ours.equals(theirs):
            continue
        # A default index beside ids of another kind says nothing about the order.
        default = any(index.equals(pd.RangeIndex(len(index))) for index in (ours, theirs))
        if not default or set(ours) & set(theirs):
            raise InputError(
                f"The indexes of {first} and {second} disagree. Put them in one order, as with "
                f"{second}.loc[{first}.index], or reset both if they already go row for row."
            )


def _column(frame: pd.DataFrame, name: str, called: str) -> pd.Series:
    if name not in frame:
        columns = listing(map(repr, frame.columns), most=12)
        raise InputError(f"{called} has no column {name!r} for demand. It has {columns}.")
    return frame[name]


def _row_demands(
    demand: ArrayLike | None, n_rows: int, table: pd.DataFrame | None = None
) -> FloatArray:
    """(N,) numbers, zero or more. Text names a column of the table, and None counts each row 1."""
    if demand is None:
        return np.ones(n_rows)
    if isinstance(demand, str):
        if table is None:
            raise InputError(f"demand names the column {demand!r}. {_WITHOUT_COLUMNS}")
        demand = _column(table, demand, "The table")
    values = as_numbers("demand", demand)
    if values.shape != (n_rows,):
        raise InputError(f"Give one demand for each of the {n_rows:,} rows, not {values.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
        raise InputError(f"Row {bad[0]} has demand {values[bad[0]]}. Give a number, zero or more.")
    return values


def _refuse_too_little_room(demand: FloatArray, capacities: FloatArray) -> None:
    largest, heaviest = capacities.max(), demand.argmax()
    if demand[heaviest] > largest * (1 + TOLERANCE):
        raise NoPlanError(
            f"Row {heaviest} has demand {number(demand[heaviest])}, but no capacity is above "
            f"{number(largest)}. Raise the capacity, or split that row.",
            proved=True,
        )
    total, room = demand.sum(), capacities.sum()
    if total > room * (1 + TOLERANCE):
        n_now, shortfall = len(capacities), total - room
        needed = n_now + math.ceil(shortfall / largest * (1 - TOLERANCE))
        if (capacities == largest).all():
            fleet = f"{count(n_now, 'cluster')} of {number(largest)}"
            raising = f"to at least {at_least(total / n_now)}"
        else:
            fleet, raising = count(n_now, "cluster"), f"by at least {at_least(shortfall)} in all"
        raise NoPlanError(
            f"The demand sums to {number(total)}, but {fleet} can hold {number(room)}. "
            f"Use at least {needed:,} clusters, or raise the capacity {raising}.",
            proved=True,
        )


def rule_table(
    X: ArrayLike, table: pd.DataFrame | None, demand: FloatArray, n_features: int
) -> StopTable:
    """What the rules read. Ids are the column ``id`` of the table, or else its index or that of X.

    The values of X are never read, since nothing tells whether a scaler has changed them.
    ``demand`` answers to its name unless a column has it.
    """
    indexed = table if table is not None else X if isinstance(X, pd.DataFrame) else None
    index = pd.RangeIndex(len(demand)) if indexed is None else indexed.index.to_flat_index()
    cells = pd.DataFrame(index=index) if table is None else table
    taken = indexed is not None and "demand" in map(fold, map(str, indexed.columns))
    ids = cells.get("id", index).astype(str).to_numpy(object)
    found = StopTable(cells, ids, {} if taken else {"demand": demand})
    found.nouns, found.position_bounds = _OF_CLUSTERS, (LARGEST,) * n_features
    found.without_columns = _WITHOUT_COLUMNS if table is None else ""
    found.without_ids = _WITHOUT_IDS if indexed is None else ""
    if table is None and indexed is not None and "id" in indexed:
        found.without_ids = f"X has a column of ids. {_WITHOUT_COLUMNS}"
    return found
