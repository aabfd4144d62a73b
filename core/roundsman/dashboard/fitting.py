"""Fitting territories for someone who wants to watch EM converge.

By default EM gets a share of a budget that is sized for routing, and a busy server would cut it
short. So unless the user has set a budget, the fit gets time of its own.
"""

from concurrent.futures import Executor
from dataclasses import replace

from roundsman.budget import FITTING_SHARE, budget_seconds
from roundsman.problem import Problem
from roundsman.progress import Progress
from roundsman.territories import Territories
from roundsman.zoning import fit_territories

_LEAST_FITTING_SECONDS = 4.0


def patient(problem: Problem) -> Problem:
    """The problem, with a budget whose share for fitting lets most runs converge."""
    budget = budget_seconds(problem)
    if budget is None or problem.settings.seconds is not None:
        return problem
    seconds = max(budget, _LEAST_FITTING_SECONDS / FITTING_SHARE)
    return replace(problem, settings=replace(problem.settings, seconds=seconds))


def fit_to_watch(
    problem: Problem, progress: Progress, executor: Executor | None = None
) -> Territories:
    fitted = fit_territories(patient(problem), progress, executor)
    return fitted if problem.settings.seconds is not None else replace(fitted, seconds=0.0)
