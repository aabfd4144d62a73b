"""How well a mixture generalises: its BIC, and its likelihood on held-out points."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress
from roundsman.mixture.fitting import NO_RULES, fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints, Limit, Penalty

FOLDS = 5
# From this many points up, one held-out fifth is enough to score a model on.
_ONE_FOLD_FROM = 5000
_BIC_SAMPLE = 2000
_BIC_MOST = 40
_BIC_PATIENCE = 4  # values of K past the best that are still tried


def _bic(points: FloatArray, options: FitOptions) -> float:
    """−2 log L + p log N, for p free parameters; infinite if a component has collapsed.

    Of ``options.n_init`` starts it takes the best. At the default variance floor, a component on
    one point gains about what BIC charges.
    """
    best, parameters = np.inf, options.n_parameters(points.shape[1])
    for seed in range(options.seed * options.n_init, (options.seed + 1) * options.n_init):
        last = fit_mixture(points, replace(options, n_init=1, seed=seed, keep_history=False))[-1]
        if not last.model.flaws(last.mixture.covariances, last.counts)[0].any():
            best = min(best, parameters * float(np.log(len(points))) - 2 * last.log_likelihood)
    return best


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
        scores += run_jobs(_bic, jobs, executor, options.threads)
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
