"""The route search from end to end: a start, made legal, then made short."""

import math
from concurrent.futures import Executor
from dataclasses import replace

from roundsman._support import clock
from roundsman._support.executors import cluster_threads, run_jobs, thread_count
from roundsman._support.progress import Progress
from roundsman.model.problem import Problem
from roundsman.model.trips import Route
from roundsman.routing.budget import Budget, Watcher
from roundsman.routing.day import needs_day
from roundsman.routing.dispatching import dispatch
from roundsman.routing.improving import Workers, improve
from roundsman.routing.instance import Instance
from roundsman.routing.lookups import count_lookups, improve_by_lookups
from roundsman.routing.options import SearchOptions, Start
from roundsman.routing.precompiling import compile_search
from roundsman.routing.regions import FEWEST_STOPS
from roundsman.routing.repairing import (
    best_start,
    first_legal,
    given_plan,
    loaded,
    serving_all,
    shortfall,
)
from roundsman.routing.solution import Solution

_DEFAULT_SECONDS = 2.0
_FINISHING_SECONDS_PER_STOP = 2e-6  # to hand the plan over and have it checked


def find_routes(
    problem: Problem,
    start: Start | None,
    options: SearchOptions,
    *,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> tuple[Route, ...]:
    """The best legal routes found in the options' time, or repeatably in their iterations.

    Raises `NoPlanError` if there were none. Time spent on compiling is not counted.
    """
    progress = progress or Progress()
    progress.report("Preparing the route search", 0.0)
    threads = thread_count(options.threads)
    workers = Workers(threads, executor, threads, options.seed)
    if executor is not None and len(problem.stops) >= 2 * FEWEST_STOPS:
        workers = replace(workers, regions=cluster_threads(executor) or threads)
        with clock.paused():
            run_jobs(compile_search, [(needs_day(problem),)] * workers.regions, executor)
    seconds, iterations = options.seconds, options.iterations
    if seconds is None:
        seconds = _DEFAULT_SECONDS if iterations is None else math.inf
    seconds -= _FINISHING_SECONDS_PER_STOP * len(problem.stops)
    watcher = Watcher(progress)
    budget = Budget(seconds, iterations, clock.now() + seconds, watcher.is_stopping, watcher)

    instance = Instance.of(problem, start, options.tidiness)
    search = _search if instance.distances.lookup is None else _search_by_lookups
    solution = search(instance, start, budget, workers)
    watcher.tell(1.0, urgent=True)
    return dispatch(problem, instance, start, solution)


def _search(instance: Instance, start: Start | None, budget: Budget, workers: Workers) -> Solution:
    given = given_plan(instance, start, workers.seed)
    first = given or first_legal(instance, start, budget, workers)
    first = serving_all(instance, first, budget, workers.seed)
    budget.report(0.0, first.objective, urgent=True)
    solution = improve(instance, first, budget.restarted(), workers)
    if not (given and instance.homes.bind) or len(solution.stops) > len(given.solution.stops):
        return solution
    found = loaded(instance, solution, workers.seed)  # a tidier plan may be a longer one
    return given.solution if found.objective > given.objective else solution


def _search_by_lookups(
    instance: Instance, start: Start | None, budget: Budget, workers: Workers
) -> Solution:
    """A start that is not legal on estimated legs may be so on the real ones."""
    first = given_plan(instance, start, workers.seed) or best_start(
        instance, start, budget, workers
    )
    if count_lookups(instance, first.solution) == 1:
        return _search(instance.measured(), start, budget, workers)
    best = improve_by_lookups(instance, first.solution, budget.restarted(), workers)
    if not best.legal:
        raise shortfall(instance, best)
    return best.solution
