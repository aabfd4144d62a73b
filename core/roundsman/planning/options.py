"""The solvers' own options, from a job's settings."""

import math
from dataclasses import replace

from roundsman.mixture.options import FitOptions
from roundsman.model.problem import Job
from roundsman.routing import SearchOptions
from roundsman.settings import Settings
from roundsman.territories import TerritoryOptions

FITTING_SHARE = 0.3  # EM stops here if it has not converged; routing gets whatever is left
_LEAST_ROUTING_SHARE = 0.1  # also when fitting has overrun
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 10, 300
_COUNTED_WORK = 1_200_000


def budget_seconds(job: Job) -> float | None:
    """Seconds for fitting and routing together; None when steps are counted instead."""
    settings = job.settings
    if settings.seconds is not None or settings.iterations is not None:
        return settings.seconds
    stops = len(job.stops)
    # With windows, even a first legal plan takes time in proportion to the stops.
    for_windows = 0.0 if job.windows is None else min(0.004 * stops, 0.6 * math.sqrt(stops))
    return max(2.0, 0.1 * math.sqrt(stops), for_windows)


def fit_options(k: int, settings: Settings) -> FitOptions:
    """One start, seeded from whichever points it is given."""
    return FitOptions(
        k,
        model=settings.model,
        covariance_type=settings.covariance_type,
        init=settings.init,
        seed=settings.seed,
        threads=settings.threads,
    )


def territory_options(job: Job) -> TerritoryOptions:
    settings, seconds = job.settings, budget_seconds(job)
    fit, iterations = fit_options(1, settings), _MOST_ITERATIONS
    if seconds is None:  # with no clock to stop it, a fit of many stops gets fewer
        iterations = min(max(_COUNTED_WORK // len(job.stops), _FEWEST_ITERATIONS), iterations)
    return TerritoryOptions(
        fit=replace(fit, shape=settings.shape, n_init=settings.restarts, max_iter=iterations),
        count=settings.territories,
        means=settings.means,
        features=settings.features,
        seconds=None if seconds is None else FITTING_SHARE * seconds,
        # Python rules are slow to ask, and a legal plan matters more than a budget nobody set.
        patience=5.0 if job.rules.trip_rules and settings.seconds is None else 0.0,
    )


def search_options(job: Job, spent: float) -> SearchOptions:
    """For a search that starts when ``spent`` seconds have gone on fitting."""
    settings, budget = job.settings, budget_seconds(job)
    return SearchOptions(
        tidiness=1.0 if job.contiguous else settings.tidiness,
        seconds=None if budget is None else max(budget - spent, _LEAST_ROUTING_SHARE * budget),
        iterations=settings.iterations,
        threads=settings.threads,
        seed=settings.seed,
    )
