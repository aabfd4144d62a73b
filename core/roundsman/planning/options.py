"""A job's budget, and the solvers' own options, from its settings."""

import math
from dataclasses import dataclass, replace

from roundsman._support import clock
from roundsman.mixture.options import FitOptions
from roundsman.model.problem import Job
from roundsman.routing import SearchOptions
from roundsman.settings import Settings
from roundsman.territories import TerritoryOptions

FITTING_SHARE = 0.3  # EM stops here if it has not converged; routing gets whatever is left
# No route search can stand in for contiguous territories, so they may take most of its time too.
_JOINING_SHARE = 0.85
_LEAST_SHARE = 0.1  # of the budget, for an attempt that starts late
_LEAST_OVERDRAFT = 3.0  # seconds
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


@dataclass(frozen=True)
class Budget:
    """The time that all the attempts at a job share."""

    seconds: float | None  # None when steps are counted instead
    began: float  # by `clock.now`

    @classmethod
    def of(cls, job: Job, spent: float = 0.0) -> "Budget":
        return cls(budget_seconds(job), clock.now() - spent)

    @property
    def spent(self) -> float:
        return clock.now() - self.began

    @property
    def is_overdrawn(self) -> bool:
        """Whether to give up. A job that has no plan yet may take as long again as its budget."""
        seconds = math.inf if self.seconds is None else self.seconds
        return self.spent > seconds + max(seconds, _LEAST_OVERDRAFT)

    def has_left(self, share: float) -> bool:
        return self.seconds is None or self.spent <= (1 - share) * self.seconds

    def part(self, share: float) -> "Budget":
        """From now on, this share of what is left."""
        if self.seconds is None:
            return self
        left = self.seconds - self.spent
        return Budget(max(share * left, _LEAST_SHARE * self.seconds), clock.now())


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


def territory_options(job: Job, budget: Budget) -> TerritoryOptions:
    settings, seconds = job.settings, budget.part(FITTING_SHARE).seconds
    fit, iterations = fit_options(1, settings), _MOST_ITERATIONS
    if seconds is None:  # with no clock to stop it, a fit of many stops gets fewer
        iterations = min(max(_COUNTED_WORK // len(job.stops), _FEWEST_ITERATIONS), iterations)
    return TerritoryOptions(
        fit=replace(fit, shape=settings.shape, n_init=settings.restarts, max_iter=iterations),
        count=settings.territories,
        means=settings.means,
        features=settings.features,
        seconds=seconds,
        joining_seconds=budget.part(_JOINING_SHARE).seconds,
        # Python rules are slow to ask, and a legal plan matters more than a budget nobody set.
        patience=5.0 if job.rules.trip_rules and settings.seconds is None else 0.0,
    )


def search_options(job: Job, budget: Budget, share: float) -> SearchOptions:
    """For a search that starts now, and takes this share of the time that is left."""
    settings = job.settings
    return SearchOptions(
        tidiness=1.0 if job.contiguous else settings.tidiness,
        seconds=budget.part(share).seconds,
        iterations=settings.iterations,
        threads=settings.threads,
        seed=settings.seed,
    )
