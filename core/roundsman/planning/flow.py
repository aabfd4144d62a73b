"""The whole flow: a problem to territories, to routes, to a plan that the checker has passed."""

import time
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError
from roundsman.mixture.clustering import labelled_step
from roundsman.model.problem import Problem
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.plan import Plan
from roundsman.preparation.budget import budget_seconds
from roundsman.routing import Start, find_routes
from roundsman.territories import fit_territories
from roundsman.territories.result import Territories

_CANDIDATES = 4  # territories per stop whose memberships the search is told
_LEAST_ROUTING_SHARE = 0.1  # of the budget, also when fitting has overrun


def make_plan(
    problem: Problem,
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

    budget = budget_seconds(problem)
    routes = find_routes(
        _as_searched(problem, territories),
        None if territories is None else _start(problem, territories),
        seconds=None if budget is None else max(budget - fitting, _LEAST_ROUTING_SHARE * budget),
        iterations=problem.settings.iterations,
        progress=progress,
        executor=executor,
    )

    if territories is not None:
        territories = _with_route_step(territories, routes)
    plan = judge(problem, routes, territories, spent + time.monotonic() - started)
    if not plan.legal:
        raise NoPlanError(f"{plan.faults[0].message} Allow more time or vehicles.", proved=False)
    return plan


def _needs_territories(problem: Problem) -> bool:
    """At tidiness 0, EM is only worth its time as a legal start for a tight or ruled job."""
    settings, constraints = problem.settings, problem.constraints
    rules = replace(
        constraints, limits=constraints.limits[1:] if problem.capacity else constraints.limits
    )
    return bool(
        settings.tidiness > 0
        or settings.objective == "longest"
        or rules
        or problem.kept is not None
        or (problem.capacity and problem.vehicles and problem.trips)
    )


def _try_territories(
    problem: Problem, progress: Progress | None, executor: Executor | None
) -> tuple[Territories | None, Problem]:
    """Where rounding fails but proves nothing, the route search may still succeed."""
    try:
        return fit_territories(problem, progress, executor), problem
    except NoPlanError as error:
        if error.proved or problem.kept is not None:
            raise
    notice = "EM found no legal territories in the time, so the routes were searched without them."
    return None, replace(problem, notices=(*problem.notices, notice))


def _as_searched(problem: Problem, territories: Territories | None) -> Problem:
    if territories is None:
        return replace(problem, settings=replace(problem.settings, tidiness=0.0))
    if problem.settings.objective == "longest" and problem.vehicles is None:
        # With no end to the vehicles, the shortest longest route is one vehicle for each stop.
        return replace(problem, vehicles=int(territories.vehicles.max()) + 1)
    return problem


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
