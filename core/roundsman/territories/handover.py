"""The route search from a job's territories, and what it made of them."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import BoolArray, IntArray
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.mixture.fitting import labelled_step
from roundsman.mixture.history import Step
from roundsman.model.problem import Job, Problem
from roundsman.model.trips import Route
from roundsman.model.zones import Usual
from roundsman.routing import SearchOptions, Start, find_routes
from roundsman.settings import Settings
from roundsman.territories.result import Territories
from roundsman.territories.serving import trip_constraints
from roundsman.territories.sizing import has_work_for

_CANDIDATES = 4  # territories per stop whose memberships the search is told
# What tidiness may add to the objective: by default 2.5% to money, and 18% to distance.
_PAID_LEEWAY, _LEEWAY = 0.058, 0.42
_SMALL_JOB = 1000  # stops; in a larger one a vehicle too many adds little to the distance


def search(
    job: Job,
    territories: Territories | None,
    routes: tuple[Route, ...],
    seconds: float | None,
    progress: Progress,
    executor: Executor | None,
) -> tuple[Route, ...]:
    """Legal routes, or `NoPlanError`. It goes on from ``routes``, or else from a kept plan's."""
    settings, routes = job.settings, routes or job.kept_routes
    options = SearchOptions(0.0, seconds, settings.iterations, settings.threads, settings.seed)
    if territories is None and job.usual is not None:
        start: Start | None = replace(on_usual_vehicles(job.usual), routes=routes)
        options = replace(options, tidiness=settings.tidiness)
    elif territories is None:
        homeless = np.full(len(job.stops), -1)
        start = replace(start_from(homeless, homeless[:0]), routes=routes) if routes else None
    else:
        start = replace(_start(job, territories), routes=routes)
        options = replace(options, tidiness=1.0 if job.contiguous else settings.tidiness)
        # With no end to the vehicles, the shortest longest route is one vehicle for each stop.
        if job.objective == "longest" and job.fleet.size is None:
            fleet = replace(job.fleet, counts=(int(territories.vehicles.max()) + 1,))
            job = replace(job, fleet=fleet)
    return find_routes(job, start, options, progress=progress, executor=executor)


def start_from(labels: IntArray, vehicles: IntArray) -> Start:
    """Territories that have no memberships."""
    none = np.zeros((len(labels), 0))
    return Start(labels, vehicles, none.astype(np.int64), none)


def on_usual_vehicles(usual: Usual, start: Start | None = None) -> Start:
    """A start whose stops pay what ``usual`` says at the default tidiness.

    Unless one is given, each stop begins on its usual vehicle, whatever that overloads.
    """
    if start is None:
        vehicles, labels = np.unique(usual.vehicles[:, 0], return_inverse=True)
        start = start_from(labels, vehicles)
    holds = usual.holds * (1 - Settings.tidiness) / Settings.tidiness
    return replace(start, candidates=usual.vehicles, memberships=holds, by_vehicle=True, drawn=True)


def _start(job: Job, territories: Territories) -> Start:
    """The territories, whether each must have a driver, and what keeping to them may cost."""
    labels, kept = territories.labels, job.kept
    candidates, shares = territories.leanings(_CANDIDATES)
    locked = None if kept is None else (territories.vehicles[labels] == kept) & (labels >= 0)
    drawn = kept is not None or job.zoning is not None
    start = Start(labels, territories.vehicles, candidates, shares, locked, drawn=drawn)
    if job.usual is not None:
        return on_usual_vehicles(job.usual, start)
    if job.objective == "cost" or (job.prizes is not None and np.isfinite(job.prizes).any()):
        return replace(start, staffed=False, leeway=math.inf if drawn else _PAID_LEEWAY)
    shared = job.objective != "distance" or job.settings.balance is not None
    if drawn or shared or has_work_for(job, territories.vehicles[labels[labels >= 0]]):
        return start
    return replace(start, staffed=False, leeway=_LEEWAY if len(labels) <= _SMALL_JOB else math.inf)


def with_route_step(
    problem: Problem, territories: Territories, routes: Sequence[Route]
) -> Territories:
    """The territories, their history ending on a step that shows which stops the search moved."""
    history = territories.history
    if history[-1].kind == "route":
        history = replace(history, steps=history.steps[:-1])
    before = history[-1].labels
    assert before is not None
    labels, served = before.copy(), np.zeros(len(before), dtype=bool)
    for route in routes:
        if len(route.stops):
            commonest = np.bincount(before[route.stops]).argmax()
            labels[route.stops] = route.territory if route.territory >= 0 else commonest
            served[route.stops] = True
    moved = int(((labels != before) & (territories.labels >= 0)).sum())
    note = f"The route search moved {count(moved, 'stop')} to another territory."
    if not moved:
        note = "Each territory is driven as one trip, and no stop has left its own."
    if not served.all():
        note = f"{note if moved else ''} The plan leaves out {count((~served).sum(), 'stop')}."
    step = labelled_step(history[-1], "route", labels, note.strip())
    if not served.all() or (territories.labels < 0).any():
        step = _over_the_served(problem, step, served)
    return replace(territories, history=history.extended([step]))


def _over_the_served(problem: Problem, step: Step, served: BoolArray) -> Step:
    """With the loads and counts of the stops that the routes visit, and of no others."""
    assert step.labels is not None
    whole = {limit.name: limit.values for limit in trip_constraints(problem).limits}
    labels, size = step.labels[served], len(step.counts)
    loads = [
        np.bincount(labels, whole.get(limit.name, limit.values)[served], size)
        for limit in step.constraints.limits
    ]
    counts = np.bincount(labels, minlength=size).astype(np.float64)
    return replace(step, loads=np.reshape(loads, step.loads.shape), counts=counts)
