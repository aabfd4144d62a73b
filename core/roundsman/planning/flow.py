"""From a job to a plan that the checker has passed: one loop makes attempts on one budget."""

import logging
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from roundsman._support.executors import thread_count
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError, QuestionError
from roundsman.model.problem import Job
from roundsman.model.trips import Route
from roundsman.planning.attempts import Attempt, Planner
from roundsman.planning.options import Budget, territory_options
from roundsman.planning.plan import Plan
from roundsman.routing import compile_in_background, needs_day
from roundsman.routing.touring import members
from roundsman.territories import fit_unconstrained
from roundsman.territories.result import Territories

_log = logging.getLogger("roundsman")


def make_plan(
    problem: Job,
    territories: Territories | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
    *,
    start: Plan | None = None,
) -> Plan:
    """A legal plan, or `NoPlanError`.

    Args:
        problem: The job, with no open question.
        territories: Those of this job, if they have been fitted already.
        progress: Hears how far the work is, and can stop it.
        executor: Where restarts and regions run; None for local threads.
        start: A plan of this job for the search to go on from. The result is no worse.
    """
    if problem.questions:
        raise QuestionError(problem.questions)
    if thread_count(problem.settings.threads) > 1:
        compile_in_background(needs_day(problem))
    budget = Budget.of(problem, spent=territories.seconds if territories and not start else 0.0)
    planner = Planner(problem, budget, progress or Progress(), executor)
    _make(planner.attempts(territories, start), budget)
    if planner.plan is None:
        raise planner.error
    return replace(planner.plan, seconds=budget.spent + (start.seconds if start else 0.0))


def make_territories(
    problem: Job, progress: Progress | None = None, executor: Executor | None = None
) -> Territories:
    """Territories that are legal under every rule on who shares a trip, or `NoPlanError`."""
    budget = Budget.of(problem)
    planner = Planner(problem, budget, progress or Progress(), executor, routed=False)
    _make(planner.attempts(), budget)
    if planner.territories is None:
        raise planner.error
    return planner.territories


def make_unconstrained(
    problem: Job, territories: Territories, progress: Progress | None = None
) -> Territories:
    """The same run from the same start, with no limit or rule."""
    options = territory_options(problem, Budget.of(problem))
    return fit_unconstrained(problem, territories, options, progress)


def _make(attempts: Iterable[Attempt[Any]], budget: Budget) -> None:
    """Make each attempt and log it. Its outcome decides which attempt comes next, if any."""
    for number, attempt in enumerate(attempts, start=1):
        try:
            attempt.result = attempt.make()
        except NoPlanError as error:
            attempt.error = error
        _log.info("Attempt %d, ended at %.1f s. %s", number, budget.spent, attempt)


def as_routes(territories: Territories) -> list[Route]:
    """Each territory that has stops as a trip, in no particular driving order."""
    own = members(territories.labels, len(territories))
    pairs = enumerate(zip(territories.vehicles.tolist(), own, strict=True))
    return [Route(vehicle, stops, k) for k, (vehicle, stops) in pairs if len(stops)]
