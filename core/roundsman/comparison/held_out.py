"""The log-likelihood of stops that a constrained fit has never seen."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress
from roundsman.mixture.fitting import anchored_means
from roundsman.mixture.options import FitOptions
from roundsman.mixture.selection import Fold, held_out_scores, largest_k, split
from roundsman.model.constraints import Constraints, Limit, Penalty


def held_out_log_likelihood(
    points: FloatArray,
    options: FitOptions,
    constraints: Constraints,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> float | None:
    """The mean log-density of held-out points, or None if too few would be left to fit on.

    Each fold is seeded and fitted afresh on its training points alone. For K-means the density
    is that of its spherical mixture.
    """
    folds = split(points, options.seed)
    if options.n_components > largest_k(points, folds):
        return None
    alone = replace(options, threads=1 if len(folds) > 1 else options.threads)
    jobs = [(points, alone, f, restrict(constraints, f.training, len(points))) for f in folds]
    stage = "Scoring held-out stops"
    scores = run_jobs(_score_fold, jobs, executor, options.threads, progress, stage)
    return float(np.concatenate(scores).mean())


def anchored(points: FloatArray, options: FitOptions, constraints: Constraints) -> FitOptions:
    """Starting among the labelled or pinned points, if there are any."""
    clusters = np.arange(options.n_components)
    if not constraints.bans or (tied := constraints.pinned(len(points), len(clusters))).max() < 0:
        return options
    means = anchored_means(points, tied, clusters, options, Constraints())
    return replace(options, means_init=means)


def _score_fold(
    points: FloatArray, options: FitOptions, fold: Fold, constraints: Constraints
) -> FloatArray:
    options = anchored(points[fold.training], options, constraints)
    return held_out_scores(points, options, fold, constraints)


def restrict(constraints: Constraints, rows: IntArray, n_stops: int) -> Constraints:
    """The rules that act inside EM, for these rows alone. Limits stay as tight as they were."""
    among = constraints.among(rows, n_stops)
    return Constraints(
        limits=tuple(_shrink(limit, rows) for limit in constraints.limits),
        bans=among.bans,
        together=tuple(link for link in among.together if len(link.stops) > 1),
        penalties=tuple(
            Penalty(penalty.name, partial(_penalty_rows, penalty, rows))
            for penalty in constraints.penalties
        ),
    )


def _shrink(limit: Limit, rows: IntArray) -> Limit:
    """The limit on these rows, its bounds scaled by their share of what it sums."""
    kept = np.abs(limit.values[rows]).sum()
    share = float(kept / np.abs(limit.values).sum()) if kept else len(rows) / len(limit.values)
    return Limit(limit.name, limit.values[rows], limit.upper * share, limit.lower * share)


def _penalty_rows(penalty: Penalty, rows: IntArray, n_territories: int) -> FloatArray:
    return penalty.values(n_territories)[rows]
