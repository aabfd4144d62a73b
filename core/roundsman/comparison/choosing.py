"""How well fits with no limits describe the points: over a range of K, and against kernels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from roundsman._support.arrays import FloatArray
from roundsman._support.executors import run_jobs
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.comparison.pairs import with_counted_steps
from roundsman.comparison.scorecard import HELD_OUT
from roundsman.errors import InputError, NoPlanError, QuestionError
from roundsman.estimators import select
from roundsman.mixture import selection
from roundsman.mixture.covariances import SYNONYMS
from roundsman.mixture.fitting import NO_RULES, fit_mixture
from roundsman.mixture.grid import TRYING, Key, fit_grid
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.mixture.selection import FOLDS, Fold, held_out_scores, sample_rows, split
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
_MIXTURES: tuple[CovarianceType, ...] = get_args(CovarianceType)
# The fourteen, of which the first four go by scikit-learn's names.
COVARIANCE_TYPES = tuple(name for name in _MIXTURES if name not in SYNONYMS)
FAMILIES: tuple[Family, ...] = (*COVARIANCE_TYPES, "kmeans", "tours")
FAMILY_NAMES: dict[Family, str] = {name: f"{name} covariance" for name in _MIXTURES}
FAMILY_NAMES |= {"diag": "diagonal covariance", "kmeans": "K-means", "tours": "tours"}
CRITERIA = {"bic": "BIC", "icl": "ICL", "aic": "AIC", HELD_OUT: "Held-out likelihood"}
CRITERIA["distance"] = "Distance"

MOST_VALUES = 30  # of K in one sweep
MOST_POINTS = 10_000
# Looser than a plan's: scores of different K differ by far more than the last steps of EM gain.
_fit_options = partial(FitOptions, n_init=3, tol=1e-4, threads=1)
_FOLD_TOLERANCE = 1e-3
_TOUR_STEPS = 100

MOST_KERNELS = 5000  # the kernel estimate's cost grows with the square of this
_FEWEST_PLACES = 2 * FOLDS  # the bandwidth is cross-validated inside each fold
_BLOCK = 1 << 19  # point-to-centre distances held at once
_VALIDATION_POINTS = 250  # scored per fold when choosing a bandwidth
# Bandwidths are tried from 4 times down to a 256th of Scott's rule, then finely about the best.
_COARSE = 2.0 ** np.arange(-8, 3)
_FINE = 2.0 ** np.linspace(-0.75, 0.75, 7)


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

    def best(self, criterion: str) -> Choice | None:
        """The best by one criterion. A plan is never shorter for having dropped stops.

        Args:
            criterion: One of `criteria`.
        """
        table = self.serving.table if criterion == "distance" else self.table
        rows = table.dropna(subset=criterion)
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
    """BIC and AIC from `roundsman.select`, and held-out log-likelihood, of fits with no limits.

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
    if not families or not set(families) <= set(FAMILY_NAMES):
        raise InputError(f"Choose one or more of {listing(FAMILIES, len(FAMILIES))}.")
    sample, notices = _sample(points, ks[-1], settings.seed, FOLDS, MOST_POINTS)
    table = pd.DataFrame([(k, family) for family in families for k in ks], columns=["k", "family"])
    keys = list(zip(table["family"], table["k"], strict=True))
    scores = _held_out(sample, ks, families, settings, progress, executor)
    table[["bic", "aic"]], table[HELD_OUT] = np.nan, [scores.get(key, np.nan) for key in keys]
    # K-means does not maximise a likelihood, so it has no BIC or AIC.
    if kinds := [family for family in families if family in _MIXTURES]:
        running: dict[str, Any] = {"threads": settings.threads, "executor": executor}
        # One component never collapses, so with it there is always a fit to choose.
        chosen = select(
            sample, {1, *ks}, kinds, random_state=settings.seed, progress=progress, **running
        )
        fits = chosen.table.set_index(["covariance_type", "n_components"]).reindex(keys)
        table[["bic", "aic"]] = fits[["bic", "aic"]].to_numpy()
        if collapsed := int(fits["note"].fillna("").ne("").sum()):
            notices += (
                f"BIC and AIC leave out {count(collapsed, 'fit')} in which a component collapsed "
                "onto a point or a line, where the likelihood has no upper bound.",
            )
    return Sweep(table, notices=notices)


def _held_out(
    points: FloatArray,
    ks: list[int],
    families: Sequence[Family],
    settings: Settings,
    progress: Progress | None,
    executor: Executor | None,
) -> dict[Key, float]:
    """Each fit's mean log-density on points that it has not seen. Tours are no density."""
    options = FitOptions(1, seed=settings.seed, threads=settings.threads)
    kinds, scores = [family for family in families if family in _MIXTURES], defaultdict(list)
    for training, held_out in split(points, settings.seed) if kinds else ():
        cells = fit_grid(points[training], options, ks, kinds, None, executor, progress)
        for key, cell in cells.items():
            assert cell.mixture is not None
            scores[key].append(cell.mixture.log_density(points[held_out]))
    if "kmeans" in families:
        kmeans = partial(_fit_options, model="kmeans", seed=settings.seed, tol=_FOLD_TOLERANCE)
        jobs = [(points, kmeans(k)) for k in ks]
        found = run_jobs(held_out_scores, jobs, executor, settings.threads, progress, TRYING)
        scores |= {("kmeans", k): [each] for k, each in zip(ks, found, strict=True)}
    return {key: float(np.concatenate(folds).mean()) for key, folds in scores.items()}


def _sample(
    points: FloatArray, k: int, seed: int, fewest: int, most: int
) -> tuple[FloatArray, tuple[str, ...]]:
    """At ``most`` so many of the points, and a notice if that is not all of them.

    It refuses too few different ones, and a K for which too few are left once some are held out.
    """
    sample = points[sample_rows(len(points), most, seed)]
    n_places = len(np.unique(sample, axis=0))
    largest, places = selection.largest_k(n_places), count(n_places, "different point")
    if n_places < fewest:
        raise InputError(f"Scoring a fit takes {fewest} different points; the data has {n_places}.")
    if not 1 <= k <= largest:
        raise InputError(
            f"K = {k:,} does not suit the data: it has {places}, and a fifth are held out for "
            f"scoring. Use a K from 1 to {largest:,}."
        )
    notice = f"The likelihoods use a random {len(sample):,} of the {len(points):,} points."
    return sample, (notice,) if len(sample) < len(points) else ()


def _model_of(family: Family) -> dict[str, Any]:
    """The fields that select it, in `Settings` and in `FitOptions` alike."""
    is_mixture = family in _MIXTURES
    return {"model": "gmm", "covariance_type": family} if is_mixture else {"model": family}


def sweep_stops(
    stops: Stops,
    settings: Settings,
    ks: Iterable[int],
    families: Sequence[Family] = COVARIANCE_TYPES[:4],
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
    points, _ = feature_points(problem, settings.features)
    sweep = sweep_table(points, ks, families, settings, progress, executor)
    tried = sweep.table[["k", "family"]].itertuples(index=False)
    quick = replace(settings, tidiness=1.0, restarts=1, escapes=0, threads=1)
    jobs = [(stops, quick, int(k), family) for k, family in tried]
    driven = run_jobs(_drive_choice, jobs, executor, settings.threads, progress, "Routing each K")
    distance, left_out = np.transpose(driven)
    table = sweep.table.assign(distance=distance, left_out=left_out)
    notices = sweep.notices
    if (dropped := table.groupby("k")["left_out"].min()).any():
        each = (f"{n:,.0f} with K = {k}" for k, n in dropped.dropna().items())
        notices += (f"Stops left out: {listing(each, MOST_VALUES)}. Serving them comes first.",)
    if problem.travel.effort is not None:
        return Sweep(table, fewest_k(problem), "in effort", notices)
    return Sweep(table, fewest_k(problem), problem.travel.unit, notices)


def fewest_k(problem: Job) -> int:
    """No smaller K has a plan: by counting, or because a rule names a vehicle by its number."""
    follows = k_setting(problem.settings, problem.stops) == "vehicles"
    return max(fewest_trips(problem), named_vehicles(problem) if follows else 0)


def _drive_choice(stops: Stops, settings: Settings, k: int, family: Family) -> tuple[float, float]:
    """A plan's distance, or effort, and stops left out; NaN where K gives no legal plan."""
    chosen = replace(settings, **choice_fields(settings, k, family, stops))
    try:
        plan = make_plan(with_counted_steps(prepare(stops, chosen), _TOUR_STEPS))
    except (InputError, NoPlanError):
        return np.nan, np.nan
    if plan.territories is None and len(plan.trips) > k:
        return np.nan, np.nan
    return plan.effort, len(plan.left_out)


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
    return {"territories": None, k_setting(settings, stops): k, "means": None, **_model_of(family)}


def spread_out(first: int, last: int) -> range:
    """Values of K from ``last`` down towards ``first``, evenly spaced, few enough for a sweep."""
    return range(last, first - 1, -(1 + (last - first) // MOST_VALUES))


@dataclass(frozen=True, eq=False)
class KernelDensity:
    """p(x) = (1/N) Σ_i N(x | centres_i, bandwidth² I)."""

    centres: FloatArray  # (N, D)
    bandwidth: float

    def log_density(self, points: FloatArray) -> FloatArray:
        """(M,) log p at (M, D) points."""
        return _log_densities(self.centres, points, np.array([self.bandwidth])).ravel()


def fit_kernel_density(points: FloatArray, seed: int = 0) -> KernelDensity:
    """The estimate whose bandwidth best predicts these points under cross-validation."""
    folds = split(points, seed)

    def best_of(bandwidths: FloatArray) -> float:
        scores = np.zeros(len(bandwidths))
        for training, held_out in folds:
            scored = held_out[sample_rows(len(held_out), _VALIDATION_POINTS * FOLDS // len(folds))]
            scores += _log_densities(points[training], points[scored], bandwidths).sum(axis=1)
        return float(bandwidths[scores.argmax()])

    n_points, n_features = points.shape
    scott = np.sqrt(points.var(axis=0).mean()) * n_points ** (-1 / (n_features + 4))
    return KernelDensity(points, best_of(best_of(scott * _COARSE) * _FINE))


def _log_densities(centres: FloatArray, points: FloatArray, bandwidths: FloatArray) -> FloatArray:
    """(bandwidths, points) log-densities, finite however far a point is from every centre."""
    n_centres, n_features = centres.shape
    result = np.empty((len(bandwidths), len(points)))
    block = max(1, _BLOCK // n_centres)
    for first in range(0, len(points), block):
        squares = cdist(points[first : first + block], centres, "sqeuclidean")
        nearest = squares.min(axis=1)
        squares -= nearest[:, None]
        for row, variance in zip(result, bandwidths**2, strict=True):
            # exp is slow where it underflows, and terms below e⁻⁴⁰ of the largest do not count.
            terms = np.exp(np.maximum(squares * (-0.5 / variance), -40.0))
            row[first : first + block] = np.log(terms.sum(axis=1)) - nearest / (2 * variance)
    normalisers = np.log(n_centres) + n_features / 2 * np.log(2 * np.pi * bandwidths**2)
    return np.asarray(result - normalisers[:, None])


@dataclass(frozen=True, eq=False)
class Densities:
    """Both estimates fitted to all of ``points``, and what their refits scored on unseen ones."""

    points: FloatArray  # (N, 2)
    mixture: Mixture
    kernels: KernelDensity
    mixture_score: float  # mean log-density of held-out points
    kernel_score: float
    standard_error: float  # of the difference between the two scores
    notices: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        lead = self.mixture_score - self.kernel_score
        mixture = f"mixture of {count(len(self.mixture.weights), 'component')}"
        size = f"{abs(lead):.2f} ± {2 * self.standard_error:.2f} in log-likelihood per point"
        if abs(lead) <= 2 * self.standard_error:
            return (
                f"The {mixture} predicts held-out points about as well as the kernel estimate: "
                f"they differ by {size}."
            )
        winner, loser = (mixture, "kernel estimate") if lead > 0 else ("kernel estimate", mixture)
        return f"The {winner} predicts held-out points better than the {loser}, by {size}."


def compare_densities(
    points: FloatArray,
    k: int,
    settings: Settings | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Densities:
    """Fit a mixture and a kernel estimate, and score them on the same held-out points.

    Args:
        points: (N, 2) positions.
        k: The mixture's components. It has no limits.
        settings: Only their covariance type, seed and threads count.
        progress, executor: As for `solve`.
    """
    settings = settings or Settings()
    points, notices = _sample(points, k, settings.seed, _FEWEST_PLACES, MOST_KERNELS)
    options = _fit_options(k, seed=settings.seed, covariance_type=settings.covariance_type)
    jobs = [(points, options, fold) for fold in split(points, settings.seed)]
    scored = run_jobs(_score_both, jobs, executor, settings.threads, progress, "Scoring densities")
    by_mixture, by_kernels = np.concatenate(scored, axis=1)
    return Densities(
        points=points,
        mixture=fit_mixture(points, options)[-1].mixture,
        kernels=fit_kernel_density(points, settings.seed),
        mixture_score=float(by_mixture.mean()),
        kernel_score=float(by_kernels.mean()),
        standard_error=float((by_mixture - by_kernels).std(ddof=1) / np.sqrt(len(by_mixture))),
        notices=notices,
    )


def _score_both(points: FloatArray, options: FitOptions, fold: Fold) -> FloatArray:
    """(2, held out) log-densities. Even the bandwidth is chosen without the held-out points."""
    kernels = fit_kernel_density(points[fold.training], options.seed)
    by_mixture = selection.score_fold(points, options, fold, NO_RULES)
    return np.stack([by_mixture, kernels.log_density(points[fold.held_out])])
