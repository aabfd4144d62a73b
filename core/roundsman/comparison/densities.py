"""A mixture of K components against a kernel on every point, as estimates of a density."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.executors import run_jobs
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.comparison.choosing import require_room
from roundsman.errors import InputError
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.mixture.selection import (
    FOLDS,
    Fold,
    KernelDensity,
    fit_kernel_density,
    held_out_scores,
    sample_rows,
    split,
)
from roundsman.settings import Settings

MOST_POINTS = 5000  # the kernel estimate's cost grows with the square of this
_FEWEST_PLACES = 2 * FOLDS  # the bandwidth is cross-validated inside each fold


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
    rows = sample_rows(len(points), MOST_POINTS, settings.seed)
    sampled = f"Both estimates use a random {len(rows):,} of the {len(points):,} points."
    notices = (sampled,) if len(rows) < len(points) else ()
    points = points[rows]
    places = len(np.unique(points, axis=0))
    if places < _FEWEST_PLACES:
        raise InputError(
            f"Scoring a density takes points at {_FEWEST_PLACES} different places or more, "
            f"and these are at {places}."
        )
    folds = split(points, settings.seed)
    require_room(k, points, folds)
    options = FitOptions(
        k,
        covariance_type=settings.covariance_type,
        n_init=3,
        tol=1e-4,
        seed=settings.seed,
        threads=1,
    )
    jobs = [(points, options, fold) for fold in folds]
    scored = run_jobs(score_both, jobs, executor, settings.threads, progress, "Scoring densities")
    by_mixture, by_kernels = np.concatenate(scored, axis=1)
    return Densities(
        points=points,
        mixture=fit_mixture(points, replace(options, keep_history=False))[-1].mixture,
        kernels=fit_kernel_density(points, settings.seed),
        mixture_score=float(by_mixture.mean()),
        kernel_score=float(by_kernels.mean()),
        standard_error=float((by_mixture - by_kernels).std(ddof=1) / np.sqrt(len(by_mixture))),
        notices=notices,
    )


def score_both(points: FloatArray, options: FitOptions, fold: Fold) -> FloatArray:
    """(2, held out) log-densities. Even the bandwidth is chosen without the held-out points."""
    kernels = fit_kernel_density(points[fold.training], options.seed)
    return np.stack(
        [held_out_scores(points, options, fold), kernels.log_density(points[fold.held_out])]
    )
