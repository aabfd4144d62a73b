"""The whole flow: a problem to territories, to routes, to a plan that the checker has passed."""

import math
import time
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError
from roundsman.mixture.clustering import labelled_step
from roundsman.model.problem import Job, Problem
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.options import search_options, territory_options
from roundsman.planning.plan import Plan
from roundsman.routing import Start, find_routes
from roundsman.territories import fit_territories, fit_unconstrained
from roundsman.territories.result import Territories

_CANDIDATES = 4  # territories per stop whose memberships the search is told


def make_plan(
    problem: Job,
    territories: Territories | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Plan:
    """A legal plan, or `NoPlanError`. Territories that are given are not fitted again."""
    started = time.monotonic()
    spent = 0.0 if territories is None else territories.seconds
    if territories is None and _needs_territories(problem):
        territories, problem = _try_territories(problem, progress, executor)
    fitting = time.monotonic() - started if territories is None else territories.seconds

    options = search_options(problem, fitting)
    routes = find_routes(
        _as_searched(problem, territories),
        None if territories is None else _start(problem, territories),
        replace(options, tidiness=0.0) if territories is None else options,
        progress=progress,
        executor=executor,
    )

    if territories is not None:
        territories = _with_route_step(territories, routes)
    plan = judge(problem, routes, territories, spent + time.monotonic() - started)
    if not plan.legal:
        raise NoPlanError(f"{plan.faults[0].message} Allow more time or vehicles.", proved=False)
    return plan


def make_territories(
    problem: Job, progress: Progress | None = None, executor: Executor | None = None
) -> Territories:
    return fit_territories(problem, territory_options(problem), progress, executor)


def make_unconstrained(
    problem: Job, territories: Territories, progress: Progress | None = None
) -> Territories:
    """The same run from the same start, with no limit or rule."""
    return fit_unconstrained(problem, territories, territory_options(problem), progress)


def _needs_territories(problem: Job) -> bool:
    """At tidiness 0, EM is only worth its time as a legal start for a tight or ruled job."""
    return bool(
        problem.settings.tidiness > 0
        or problem.objective == "longest"
        or problem.rules
        or problem.kept is not None
        or (problem.capacity and problem.fleet.total_trips < math.inf)
    )


def _try_territories(
    problem: Job, progress: Progress | None, executor: Executor | None
) -> tuple[Territories | None, Job]:
    """Where rounding fails but proves nothing, the route search may still succeed."""
    try:
        return make_territories(problem, progress, executor), problem
    except NoPlanError as error:
        if error.proved or problem.kept is not None:
            raise
    notice = "EM found no legal territories in the time, so the routes were searched without them."
    return None, replace(problem, notices=(*problem.notices, notice))


def _as_searched(problem: Problem, territories: Territories | None) -> Problem:
    if territories is None or problem.objective != "longest" or problem.fleet.size is not None:
        return problem
    # With no end to the vehicles, the shortest longest route is one vehicle for each stop.
    size = int(territories.vehicles.max()) + 1
    return replace(problem, fleet=replace(problem.fleet, counts=(size,)))


def _start(problem: Problem, territories: Territories) -> Start:
    history, kept = territories.history, problem.kept
    candidates, logs = history.log_memberships(len(history) - 1, _CANDIDATES)
    locked = None if kept is None else territories.vehicles[territories.labels] == kept
    return Start(territories.labels, territories.vehicles, candidates, np.exp(logs), locked)


def _with_route_step(territories: Territories, routes: tuple[Route, ...]) -> Territories:
    """The territories, their history ending on a step that shows which stops the search moved."""
    labels = territories.labels.copy()
    for route in routes:
        if len(route.stops):
            commonest = np.bincount(territories.labels[route.stops]).argmax()
            labels[route.stops] = route.territory if route.territory >= 0 else commonest
    moved = int((labels != territories.labels).sum())
    note = f"The route search moved {count(moved, 'stop')} to another territory."
    if not moved:
        note = "Each territory is driven as one trip, and no stop has left its own."
    history = territories.history
    if history[-1].kind == "route":
        history = replace(history, steps=history.steps[:-1])
    step = labelled_step(history[-1], "route", labels, note)
    return replace(territories, history=history.extended([step]))
