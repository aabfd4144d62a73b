"""Gaussian mixtures for many K and covariance models at once, and the criteria that rank them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress
from roundsman.assignment.sample import make_sample
from roundsman.mixture.history import Step
from roundsman.mixture.models.base import Model
from roundsman.mixture.models.gaussian import GaussianModel
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.mixture.rivals import Rivals, Scout
from roundsman.mixture.starts import make_scout, many_starts

Key = tuple[str, int]  # a covariance type, and K
TRYING = "Trying each K"  # the stage that `Progress` is told of
_STARTS = 4
_LEGS = ((4, 1), (8, 1), (12, 1), (16, 1))
_TOLERANCE = 1e-5
_ON_ALL_ROWS = 10  # iterations, for fits that were found on a sample
_THREADED_FROM = 20_000  # rows × features × K: smaller fits would only queue for the interpreter


@dataclass(frozen=True, eq=False)
class Cell:
    """One fit's scores on its own rows. Lower criteria are better, and NaN is none."""

    mixture: Mixture | None = None
    log_likelihood: float = np.nan
    n_parameters: int = 0
    bic: float = np.nan  # −2 log L + p log N
    icl: float = np.nan  # the same, with each row counted in its likeliest component alone
    aic: float = np.nan  # −2 log L + 2 p
    refusal: str = ""  # why it has no criteria

    def row(self) -> dict[str, object]:
        """For a table."""
        names = ("log_likelihood", "n_parameters", "bic", "icl", "aic")
        return {name: getattr(self, name) for name in names} | {"note": self.refusal}


def fit_grid(
    points: FloatArray,
    options: FitOptions,
    sizes: Sequence[int],
    kinds: Sequence[str],
    weights: FloatArray | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> dict[Key, Cell]:
    """For each covariance type and each K, the best of a few starts that all types share."""
    options = replace(options, n_components=max(sizes), tol=_TOLERANCE)
    sample = make_sample(points, max(sizes), weights, options.threads)
    scout = make_scout(GaussianModel(sample, options))
    starts = many_starts(scout, sizes, _STARTS, np.random.default_rng(options.seed))
    sampled = not np.isclose(scout.total_weight, sample.weights.sum())
    whole = Scout(sample, scout.options) if sampled else scout
    jobs = [(scout, whole, starts, kind) for kind in kinds]
    threads = options.threads if points.size * max(sizes) >= _THREADED_FROM else 1
    found = run_jobs(_fit_kind, jobs, executor, threads, progress, TRYING)
    return {
        (kind, k): cell for kind, own in zip(kinds, found, strict=True) for k, cell in own.items()
    }


def _fit_kind(scout: Scout, whole: Scout, starts: Rivals, kind: str) -> dict[int, Cell]:
    """``whole`` has all the rows, where the scout may have a sample."""
    scout, whole = scout.under(covariance_type=kind), whole.under(covariance_type=kind)
    fits = scout.race(scout.adopted(starts), _LEGS)
    if scout.sample is not whole.sample:
        fits = whole.climb(fits.afresh(), _ON_ALL_ROWS)
    soft, hard = (whole.sweep(fits, hard)[0] for hard in (False, True))
    counts = np.split(fits.counts, fits.groups.firsts[1:])
    return {
        size: _cell(whole, fits.member(place), counts[place], soft[place], hard[place])
        for place, size in enumerate(fits.sizes.tolist())
    }


def scored_cell(last: Step) -> Cell:
    """The scores of the fit that ends on this step."""
    model, mixture = last.model, last.mixture
    no_prices = np.empty((0, len(mixture.weights)))
    classified = model.free_sample.sweep(model.components(mixture), no_prices, hard=True).value
    return _cell(model, mixture, last.counts, last.log_likelihood, classified)


def _cell(
    model: Model, mixture: Mixture, counts: FloatArray, likelihood: float, classified: float
) -> Cell:
    count = model.options.n_parameters(len(model.floor), len(counts) - model.options.noise)
    if model.has_collapsed(mixture, counts):
        return Cell(mixture, n_parameters=count, refusal="A component collapsed.")
    charge = count * float(np.log(model.total_weight))
    bic, icl, aic = charge - 2 * likelihood, charge - 2 * classified, 2 * (count - likelihood)
    return Cell(mixture, likelihood, count, bic, icl, aic)
