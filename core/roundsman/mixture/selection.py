"""How well a mixture generalises: choosing K, and the kernel density estimate to compare with."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman.errors import InputError
from roundsman.mixture.fitting import NO_RULES, fit_mixture
from roundsman.mixture.history import Step
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints

FOLDS = 5
# From this many points up, one held-out fifth is enough to score a model on.
_ONE_FOLD_FROM = 5000
# Of the data's variance. At this floor a component on one point gains about what BIC charges.
_FLOOR = 1e-6
_BIC_SAMPLE = 2000
_BIC_MOST = 40
_BIC_PATIENCE = 4  # values of K past the best that are still tried
_BLOCK = 1 << 19  # point-to-centre distances held at once
_VALIDATION_POINTS = 250  # scored per fold when choosing a bandwidth
# Bandwidths are tried from 4 times down to a 256th of Scott's rule, then finely about the best.
_COARSE = 2.0 ** np.arange(-8, 3)
_FINE = 2.0 ** np.linspace(-0.75, 0.75, 7)


class Fold(NamedTuple):
    """Rows to fit on, and rows to score on."""

    training: IntArray
    held_out: IntArray


class Criteria(NamedTuple):
    """A fit's scores on its own points. Lower BIC and AIC are better."""

    bic: float  # −2 log L + p log N, for p free parameters
    aic: float  # −2 log L + 2 p
    collapsed: bool  # a component has no width, so its likelihood means nothing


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


def sample_rows(n_rows: int, most: int, seed: int = 0) -> IntArray:
    """Every row, or ``most`` of them at random, in order."""
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[:most])


def largest_k(points: FloatArray, folds: Sequence[Fold]) -> int:
    """The most components that every fold has the places to train."""
    return min((len(np.unique(points[fold.training], axis=0)) for fold in folds), default=0)


def criteria(points: FloatArray, options: FitOptions) -> Criteria:
    """Fit a Gaussian mixture and charge it for its parameters.

    Of ``options.n_init`` starts it takes the best that has not collapsed, if there is one.
    """
    seeds = range(options.seed * options.n_init, (options.seed + 1) * options.n_init)
    fits = (_fit_once(points, replace(options, n_init=1, seed=seed)) for seed in seeds)
    return min(fits, key=lambda fit: (fit.collapsed, fit.bic))


def _fit_once(points: FloatArray, options: FitOptions) -> Criteria:
    last = fit_mixture(points, replace(options, keep_history=False, variance_floor=_FLOOR))[-1]
    n_points, parameters = len(points), options.n_parameters(points.shape[1])
    deviance = -2 * last.log_likelihood
    return Criteria(
        bic=deviance + parameters * float(np.log(n_points)),
        aic=deviance + 2 * parameters,
        collapsed=_collapsed(points, last),
    )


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


def held_out_scores(
    points: FloatArray, options: FitOptions, fold: Fold, constraints: Constraints = NO_RULES
) -> FloatArray:
    """Each held-out point's log-density, under a mixture seeded and fitted without them.

    ``constraints`` are over the training points alone.
    """
    history = fit_mixture(points[fold.training], replace(options, keep_history=False), constraints)
    return history[-1].mixture.log_density(points[fold.held_out])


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
    if not folds:
        raise InputError(f"Choosing a bandwidth takes points at {FOLDS} different places or more.")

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
