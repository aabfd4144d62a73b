"""Fitting territories for someone who wants to watch EM converge.

By default EM gets a share of a budget that is sized for routing, and a busy server would cut it
short. So unless the user has set a budget, the fit gets time of its own.
"""

from concurrent.futures import Executor
from dataclasses import replace
from itertools import count, takewhile

from roundsman._support.progress import Progress, Report
from roundsman.errors import NoPlanError
from roundsman.mixture.history import History
from roundsman.model.problem import Job
from roundsman.planning.flow import make_territories
from roundsman.planning.options import FITTING_SHARE, budget_seconds
from roundsman.plots import style
from roundsman.territories.result import Territories

_LEAST_FITTING_SECONDS = 4.0
_STOPS_FOR_AN_OPENING = range(1_000, 5_001)


def with_time_to_converge(problem: Job) -> Job:
    """The problem, with a budget whose share for fitting lets most runs converge."""
    budget = budget_seconds(problem)
    if budget is None or problem.settings.seconds is not None:
        return problem
    seconds = max(budget, _LEAST_FITTING_SECONDS / FITTING_SHARE)
    return problem.with_options(seconds=seconds)


def fit_to_watch(problem: Job, progress: Progress, executor: Executor | None = None) -> Territories:
    fitted = make_territories(with_time_to_converge(problem), progress, executor)
    return fitted if problem.settings.seconds is not None else replace(fitted, seconds=0.0)


def has_slow_fit(problem: Job) -> bool:
    """Whether `fit_opening` is worth its time: it comes at once, and the whole fit does not."""
    settings = problem.settings
    one_start = settings.restarts == 1 and bool(settings.vehicles or settings.territories)
    return one_start and settings.model != "kmeans" and len(problem.stops) in _STOPS_FOR_AN_OPENING


def fit_opening(problem: Job, progress: Progress) -> History | None:
    """The fit's first iterations, to play while the rest are worked out."""
    reports = count()

    def stop_early(report: Report) -> None:
        progress.report(*report)
        if next(reports) > style.COLOURING_ITERATION + 2:
            hurried.stop()

    hurried = Progress(stop_early)
    try:
        history = make_territories(with_time_to_converge(problem), hurried).history
    except NoPlanError:
        return None
    steps = tuple(takewhile(lambda step: step.kind in ("start", "E", "M", "stage"), history))
    last = max((place for place, step in enumerate(steps[:-1]) if step.kind == "M"), default=0)
    return replace(history, steps=steps[: last + 1]) if last > 1 else None
