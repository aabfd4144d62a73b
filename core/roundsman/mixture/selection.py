"""How well a mixture generalises: its BIC and AIC, and its likelihood on held-out points."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress
from roundsman.mixture.fitting import NO_RULES, fit_mixture
from roundsman.mixture.history import Step
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints, Limit, Penalty

FOLDS = 5
# From this many points up, one held-out fifth is enough to score a model on.
_ONE_FOLD_FROM = 5000
_BIC_SAMPLE = 2000
_BIC_MOST = 40
_BIC_PATIENCE = 4  # values of K past the best that are still tried


class Criteria(NamedTuple):
    """A fit's scores on its own points. Lower BIC and AIC are better."""

    bic: float  # −2 log L + p log N, for p free parameters
    aic: float  # −2 log L + 2 p
    collapsed: bool  # a component has no width, so its likelihood means nothing


def criteria(points: FloatArray, options: FitOptions) -> Criteria:
    """Fit a Gaussian mixture and charge it for its parameters.

    Of ``options.n_init`` starts it takes the best that has not collapsed, if there is one. At the
    default variance floor, a component on one point gains about what BIC charges.
    """
    fits, parameters = [], options.n_parameters(points.shape[1])
    for seed in range(options.seed * options.n_init, (options.seed + 1) * options.n_init):
        last = fit_mixture(points, replace(options, n_init=1, seed=seed, keep_history=False))[-1]
        deviance = -2 * last.log_likelihood
        bic = deviance + parameters * float(np.log(len(points)))
        fits.append(Criteria(bic, deviance + 2 * parameters, _collapsed(points, last)))
    return min(fits, key=lambda fit: (fit.collapsed, fit.bic))


def _collapsed(points: FloatArray, step: Step) -> bool:
    """Whether some component is flat in more directions than the points themselves are.

    One that holds a far-off stop or two does not count, or a single outlier would rule out every K.
    """
    spreads = np.sqrt(step.model.floor)

    def flat_directions(covariances: FloatArray) -> IntArray:
        variances = np.linalg.eigvalsh(covariances / np.outer(spreads, spreads))
        return np.asarray((variances <= 2).sum(axis=-1))

    sizeable = step.counts > points.shape[1] + 0.5
    of_all = flat_directions(np.atleast_2d(np.cov(points, rowvar=False, bias=True)))
    return bool((flat_directions(step.mixture.covariances[sizeable]) > of_all).any())


def choose_by_bic(points: FloatArray, options: FitOptions, executor: Executor | None = None) -> int:
    """The K, up to 40, whose Gaussian mixture has the lowest BIC.

    It looks at no more than 2,000 distinct places. Of ``options`` it takes the covariance type,
    seed and threads, but not the model, so that a mixture and K-means get the same K.
    """
    places = np.unique(points, axis=0)
    places = places[sample_rows(len(places), _BIC_SAMPLE, options.seed)]
    most = min(_BIC_MOST, len(places) // (places.shape[1] + 1))
    if most <= 1:
        return 1
    template = FitOptions(
        1, covariance_type=options.covariance_type, n_init=2, tol=1e-4, seed=options.seed, threads=1
    )
    scores: list[float] = []
    best = 1
    while untried := range(len(scores) + 1, min(best + _BIC_PATIENCE, most) + 1):
        jobs = [(places, replace(template, n_components=k)) for k in untried]
        fits = run_jobs(criteria, jobs, executor, options.threads)
        scores += [np.inf if fit.collapsed else fit.bic for fit in fits]
        best = int(np.argmin(scores)) + 1
    return best


def sample_rows(n_rows: int, most: int, seed: int = 0) -> IntArray:
    """Every row, or ``most`` of them at random, in order."""
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[:most])


class Fold(NamedTuple):
    """Rows to fit on, and rows to score on."""

    training: IntArray
    held_out: IntArray


def split(points: FloatArray, seed: int = 0) -> list[Fold]:
    """Folds for cross-validation: none if the points are at fewer than `FOLDS` places.

    Points at one place stay in one fold. Otherwise a second parcel for a known address would
    count as unseen, and the model that put a spike on every address would win.
    """
    places, place_of = np.unique(points, axis=0, return_inverse=True)
    if len(places) < FOLDS:
        return []
    fold_of = (np.random.default_rng(seed).permutation(len(places)) % FOLDS)[place_of.ravel()]
    return [
        Fold(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in range(1 if len(points) >= _ONE_FOLD_FROM else FOLDS)
    ]


def largest_k(n_places: int) -> int:
    """The most components that every fold of so many different places has the places to train."""
    return 0 if n_places < FOLDS else n_places * (FOLDS - 1) // FOLDS


def held_out_scores(
    points: FloatArray,
    options: FitOptions,
    constraints: Constraints = NO_RULES,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> FloatArray:
    """The log-density of each held-out point, fold after fold. K must not pass `largest_k`.

    Each fold is seeded and fitted afresh on its training points alone. For K-means the density
    is that of its spherical mixture.
    """
    folds = split(points, options.seed)
    threads = 1 if len(folds) > 1 else options.threads
    afresh = replace(options, means_init=None, keep_history=False, threads=threads)
    jobs = [(points, afresh, f, restrict(constraints, f.training, len(points))) for f in folds]
    stage = "Scoring held-out points"
    return np.concatenate(run_jobs(score_fold, jobs, executor, options.threads, progress, stage))


def score_fold(
    points: FloatArray, options: FitOptions, fold: Fold, constraints: Constraints
) -> FloatArray:
    """``constraints`` are over the training points alone."""
    mixture = fit_mixture(points[fold.training], options, constraints)[-1].mixture
    return mixture.log_density(points[fold.held_out])


def restrict(constraints: Constraints, rows: IntArray, n_stops: int) -> Constraints:
    """The rules that act inside EM, for these rows alone. Limits stay as tight as they were."""
    among = constraints.among(rows, n_stops)
    limits = tuple(_shrink(limit, rows) for limit in constraints.limits)
    together = tuple(link for link in among.together if len(link.stops) > 1)
    penalties = (Penalty(p.name, partial(_penalty_rows, p, rows)) for p in constraints.penalties)
    return Constraints(limits, among.bans, together, penalties=tuple(penalties))


def _shrink(limit: Limit, rows: IntArray) -> Limit:
    """The limit on these rows, its bounds scaled by their share of what it sums."""
    kept = np.abs(limit.values[rows]).sum()
    share = float(kept / np.abs(limit.values).sum()) if kept else len(rows) / len(limit.values)
    return Limit(limit.name, limit.values[rows], limit.upper * share, limit.lower * share)


def _penalty_rows(penalty: Penalty, rows: IntArray, n_territories: int) -> FloatArray:
    return penalty.values(n_territories)[rows]
