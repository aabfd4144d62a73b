"""Scores over a range of K and of covariance types."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray
from roundsman._support.executors import run_jobs
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.comparison.measures import with_counted_steps
from roundsman.comparison.scorecard import HELD_OUT
from roundsman.errors import InputError, NoPlanError, QuestionError
from roundsman.mixture.options import FitOptions
from roundsman.mixture.selection import (
    FOLDS,
    Fold,
    criteria,
    held_out_scores,
    largest_k,
    sample_rows,
    split,
)
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.planning.flow import make_plan
from roundsman.preparation.fleets import fleet_table
from roundsman.preparation.preparing import prepare
from roundsman.preparation.trip_counts import fewest_trips, named_vehicles
from roundsman.settings import CovarianceType, Settings
from roundsman.territories import feature_points

# A Gaussian mixture with one type of covariance, or another model.
Family = CovarianceType | Literal["kmeans", "tours"]
COVARIANCE_TYPES: tuple[CovarianceType, ...] = get_args(CovarianceType)
FAMILIES: tuple[Family, ...] = (*COVARIANCE_TYPES, "kmeans", "tours")
FAMILY_NAMES: dict[Family, str] = {
    "full": "full covariance",
    "tied": "tied covariance",
    "diag": "diagonal covariance",
    "spherical": "spherical covariance",
    "kmeans": "K-means",
    "tours": "tours",
}
CRITERIA = {"bic": "BIC", "aic": "AIC", HELD_OUT: "Held-out likelihood", "distance": "Distance"}

MOST_VALUES = 30  # of K in one sweep
MOST_POINTS = 10_000
_RESTARTS = 3
# Looser than a plan's: scores of different K differ by far more than the last steps of EM gain.
_TOLERANCE = 1e-4
_FOLD_TOLERANCE = 1e-3
_TOUR_STEPS = 100


class Choice(NamedTuple):
    k: int
    family: Family
    score: float


@dataclass(frozen=True, eq=False)
class Sweep:
    """``table`` has ``k``, ``family`` and a column for each criterion, NaN where there is none.

    K is the number of territories. For stops, ``left_out`` counts those that each plan drops.
    """

    table: pd.DataFrame
    fewest: int | None = None  # territories that the limits and the rules allow
    unit: str = ""
    notices: tuple[str, ...] = ()

    @property
    def criteria(self) -> list[str]:
        return [key for key in CRITERIA if key in self.table and self.table[key].notna().any()]

    def best(self, criterion: str, least: int = 1) -> Choice | None:
        """The best by one criterion. A plan is never shorter for having dropped stops.

        Args:
            criterion: One of `criteria`.
            least: The smallest K to consider.
        """
        table = self.serving.table if criterion == "distance" else self.table
        rows = table[table["k"] >= least].dropna(subset=criterion)
        if rows.empty:
            return None
        row = rows.sort_values([criterion, "k"], ascending=[criterion != HELD_OUT, True]).iloc[0]
        return Choice(int(row["k"]), row["family"], float(row[criterion]))

    @property
    def legal(self) -> "Sweep":
        """Without the choices for which no legal plan was found. A table keeps them all."""
        if "distance" not in self.table:
            return self
        return replace(self, table=self.table.dropna(subset="distance"))

    @property
    def serving(self) -> "Sweep":
        """The `legal` choices that serve the most stops: those to recommend."""
        table = self.legal.table
        if "left_out" in table:
            table = table[table["left_out"] == table["left_out"].min()]
        return replace(self, table=table)

    def has(self, k: int, family: Family) -> bool:
        return bool(((self.table["k"] == k) & (self.table["family"] == family)).any())


def sweep_table(
    points: FloatArray,
    ks: Iterable[int],
    families: Sequence[Family] = COVARIANCE_TYPES,
    settings: Settings | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Sweep:
    """BIC, AIC and held-out log-likelihood of fits with no limits, each the best of 3 starts.

    Args:
        points: (N, D) the rows to fit.
        ks: Up to 30 numbers of components.
        families: Covariance types, ``"kmeans"`` or ``"tours"``.
        settings: Only their seed and threads count.
        progress, executor: As for `solve`.
    """
    settings = settings or Settings()
    ks = sorted(set(ks))
    if not ks or ks[0] < 1 or len(ks) > MOST_VALUES:
        raise InputError(f"Give from 1 to {MOST_VALUES} values of K, each 1 or more.")
    if not families or not set(families) <= set(FAMILIES):
        raise InputError(f"Choose one or more of {listing(FAMILY_NAMES.values())}.")
    rows = sample_rows(len(points), MOST_POINTS, settings.seed)
    sample = points[rows]
    folds = split(sample, settings.seed)
    require_room(ks[-1], sample, folds)
    jobs = [(sample, folds, k, family, settings.seed) for family in families for k in ks]
    scored = run_jobs(score_fit, jobs, executor, settings.threads, progress, "Trying each K")
    table = pd.DataFrame(scored)
    notices = []
    if len(rows) < len(points):
        notices.append(f"The likelihoods use a random {len(rows):,} of the {len(points):,} points.")
    if collapsed := int(table.pop("collapsed").sum()):
        notices.append(
            f"BIC and AIC leave out {count(collapsed, 'fit')} in which a component collapsed onto "
            "a point or a line, where the likelihood has no upper bound."
        )
    return Sweep(table, notices=tuple(notices))


def score_fit(
    points: FloatArray, folds: Sequence[Fold], k: int, family: Family, seed: int
) -> dict[str, object]:
    """One row of a sweep. K-means does not maximise a likelihood, so it has no BIC or AIC.

    Tours are not fitted as a density, so they are judged by their distance alone.
    """
    options = FitOptions(k, model="kmeans", n_init=_RESTARTS, tol=_TOLERANCE, seed=seed, threads=1)
    row = {"k": k, "family": family, "bic": np.nan, "aic": np.nan, "collapsed": False}
    if family == "tours":
        return {**row, HELD_OUT: np.nan}
    if family != "kmeans":
        options = replace(options, model="gmm", covariance_type=family)
        fit = criteria(points, options)
        row |= {"collapsed": True} if fit.collapsed else {"bic": fit.bic, "aic": fit.aic}
    options = replace(options, tol=_FOLD_TOLERANCE)
    held_out = np.concatenate([held_out_scores(points, options, fold) for fold in folds])
    return {**row, HELD_OUT: float(held_out.mean())}


def require_room(k: int, points: FloatArray, folds: Sequence[Fold]) -> None:
    """Refuse a K for which too few points are left once some are held out."""
    most = largest_k(points, folds)
    if 1 <= k <= most:
        return
    places = count(len(np.unique(points, axis=0)), "different point")
    if not folds:
        raise InputError(f"Holding points out takes {FOLDS} different ones; the data has {places}.")
    raise InputError(
        f"K = {k:,} does not suit the data: it has {places}, and a fifth are held out for "
        f"scoring. Use a K from 1 to {most:,}."
    )


def sweep_stops(
    stops: Stops,
    settings: Settings,
    ks: Iterable[int],
    families: Sequence[Family] = COVARIANCE_TYPES,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Sweep:
    """`sweep_table` on the stops, and the distance of a legal plan for each K that has one.

    Args:
        stops, settings: The job. Its own K is set aside.
        ks: Up to 30 numbers of territories.
        families: Covariance types, ``"kmeans"`` or ``"tours"``.
        progress, executor: As for `solve`.
    """
    problem = prepare(stops, with_any_k(settings, stops))
    if problem.questions:
        raise QuestionError(problem.questions)
    sweep = sweep_table(
        feature_points(problem, settings.features)[0], ks, families, settings, progress, executor
    )
    tried = sweep.table[["k", "family"]].itertuples(index=False)
    quick = replace(settings, tidiness=1.0, restarts=1, threads=1)
    jobs = [(stops, quick, int(k), family) for k, family in tried]
    driven = run_jobs(drive_choice, jobs, executor, settings.threads, progress, "Routing each K")
    distance, left_out = np.transpose(driven)
    table = sweep.table.assign(distance=distance, left_out=left_out)
    notices = sweep.notices
    if (dropped := table.groupby("k")["left_out"].min()).any():
        each = (f"{n:,.0f} with K = {k}" for k, n in dropped.dropna().items())
        notices += (f"Stops left out: {listing(each, MOST_VALUES)}. Serving them comes first.",)
    return Sweep(table, fewest_k(problem), problem.travel.unit, notices)


def fewest_k(problem: Job) -> int:
    """No smaller K has a plan: by counting, or because a rule names a vehicle by its number."""
    follows = k_setting(problem.settings, problem.stops) == "vehicles"
    return max(fewest_trips(problem), named_vehicles(problem) if follows else 0)


def drive_choice(stops: Stops, settings: Settings, k: int, family: Family) -> tuple[float, float]:
    """A plan's distance and stops left out; NaN where K territories give no legal plan."""
    chosen = replace(settings, **choice_fields(settings, k, family, stops))
    try:
        plan = make_plan(with_counted_steps(prepare(stops, chosen), _TOUR_STEPS))
    except (InputError, NoPlanError):
        return np.nan, np.nan
    if plan.territories is None and len(plan.trips) > k:
        return np.nan, np.nan
    return plan.distance, len(plan.left_out)


def k_setting(settings: Settings, stops: Stops | None) -> Literal["vehicles", "territories"]:
    """The setting that holds K, the number of territories.

    That is the number of vehicles only while they are all alike, and drive one trip each.
    """
    table = settings.fleet if stops is None else fleet_table(stops, settings.fleet)
    single = settings.trips in (None, 1) and not isinstance(settings.capacity, tuple)
    if table is not None:
        single &= len(table) == 1 and bool(table["trips"].fillna(1).eq(1).all())
    return "vehicles" if single else "territories"


def with_any_k(settings: Settings, stops: Stops | None = None) -> Settings:
    """The settings with K left open."""
    unset: dict[str, Any] = {"territories": None, k_setting(settings, stops): None}
    return replace(settings, **unset, means=None)


def choice_fields(
    settings: Settings, k: int, family: Family, stops: Stops | None = None
) -> dict[str, Any]:
    """The fields of `Settings` that adopt a K and a family."""
    model = (
        {"model": "gmm", "covariance_type": family}
        if family in COVARIANCE_TYPES
        else {"model": family}
    )
    return {"territories": None, k_setting(settings, stops): k, **model, "means": None}


def spread_out(first: int, last: int) -> range:
    """Values of K from ``last`` down towards ``first``, evenly spaced, few enough for a sweep."""
    return range(last, first - 1, -(1 + (last - first) // MOST_VALUES))
