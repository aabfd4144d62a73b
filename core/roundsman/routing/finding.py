"""The route search from end to end: a start, made legal, then made short."""

import math
from concurrent.futures import Executor
from dataclasses import replace

from roundsman._support import clock
from roundsman._support.executors import cluster_threads, run_jobs, thread_count
from roundsman._support.progress import Progress
from roundsman.model.problem import Problem
from roundsman.model.trips import Route
from roundsman.routing.budget import Budget, SearchOptions, Watcher
from roundsman.routing.day import needs_day
from roundsman.routing.dispatching import dispatch
from roundsman.routing.improving import Workers, break_ties, improve
from roundsman.routing.instance import Instance
from roundsman.routing.precompiling import compile_search
from roundsman.routing.regions import FEWEST_STOPS, count_regions
from roundsman.routing.repairing import (
    best_start,
    evened,
    first_legal,
    given_plan,
    loaded,
    serving_all,
    shortfall,
    with_real_shares,
)
from roundsman.routing.search.annealer import Scored
from roundsman.routing.solution import Solution, Start

_DEFAULT_SECONDS = 2.0
_FINISHING_SECONDS_PER_STOP = 2e-6  # to hand the plan over; ten times that with a day's ties
# To know what tidiness costs, a search without it comes first. It gets the larger share of the
# budget where the leeway is below _CLOSE, since its result must then be nearly the best.
_CLOSE, _CLOSE_SHARE, _ROUGH_SHARE = 0.06, 0.65, 0.12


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
    seconds -= _FINISHING_SECONDS_PER_STOP * len(problem.stops) * (10 if needs_day(problem) else 1)
    watcher = Watcher(progress)
    budget = Budget(seconds, iterations, clock.now() + seconds, watcher.is_stopping, watcher)

    instance = Instance.of(problem, start, options.tidiness)
    leeway, solution = _leeway(start, options.tidiness), None
    if leeway < _CLOSE and (instance.distances.lookup or problem.objective == "longest"):
        # A second search would double the tables that are asked for, or miss the prizes lost.
        instance, leeway = instance.untidy(), math.inf
    if instance.distances.lookup:
        solution = _search_by_lookups(instance, start, budget, workers)
    if solution is None:
        instance = instance.measured()
        solution = _search(instance, start, leeway, territories_help(problem), budget, workers)
    watcher.tell(1.0, urgent=True)
    return dispatch(problem, instance, start, solution)


def territories_help(problem: Problem) -> bool:
    """Whether territories are a useful start even at tidiness 0."""
    if problem.even_minutes or problem.kept is not None or problem.zoning is not None:
        return True
    tight = problem.capacity and problem.fleet.total_trips < math.inf
    # With windows, or stops to choose among, a packing of the loads is no head start.
    packing_helps = not (problem.may_wait or problem.optional.any())
    return bool(problem.objective == "longest" or problem.rules or (tight and packing_helps))


def _leeway(start: Start | None, tidiness: float) -> float:
    """The share by which tidiness may raise the objective."""
    if start is None or start.routes or not 0 < tidiness < 1:
        return math.inf
    return start.leeway * tidiness / (1 - tidiness)


def _search(
    instance: Instance,
    start: Start | None,
    leeway: float,
    start_helps: bool,
    budget: Budget,
    workers: Workers,
) -> Solution:
    """A legal start, a ceiling if tidiness has a leeway, floors for the trips, and annealing."""
    given, seed = given_plan(instance, start, workers.seed), workers.seed
    first = given or first_legal(instance, start, budget, workers)
    first = serving_all(instance, first, budget, seed)
    remaining, starts = budget.restarted(), [first]
    if leeway < math.inf:
        share = _CLOSE_SHARE if leeway < _CLOSE else _ROUGH_SHARE
        untidy = replace(remaining.part(0.0, share), reports_best=False)
        if leeway < _CLOSE:  # a counted search then repeats the one at tidiness 0
            untidy = replace(untidy, iterations=budget.iterations)
        free = _without_tidiness(instance, start if start_helps else None, first, untidy, workers)
        instance = replace(instance, ceiling=(1 + leeway) * free.objective + 1e-9 * instance.unit)
        homes = instance.homes
        territories = free.solution.nearest_territories(homes.territories, len(homes.owners))
        starts.append(replace(free, solution=replace(free.solution, territories=territories)))
        remaining = remaining.part(share, 1.0)
    choices = [with_real_shares(instance, start, each, budget, seed) for each in starts]
    instance, first = min(choices, key=lambda choice: choice[1].score)
    remaining.report(0.0, first.objective, urgent=True)
    solution = improve(instance, first, remaining.restarted(), workers).solution
    solution = evened(replace(instance, ceiling=math.inf), solution, budget, seed)
    if given and instance.homes.bind and len(solution.stops) <= len(given.solution.stops):
        found = loaded(instance, solution, seed)  # a tidier plan may be a longer one
        solution = given.solution if found.objective > given.objective else solution
    return solution if budget.stopped() else break_ties(instance, solution, budget, seed)


def _without_tidiness(
    instance: Instance, start: Start | None, legal: Scored, budget: Budget, workers: Workers
) -> Scored:
    """The best plan found when only the objective counts. It is no worse than ``legal``."""
    instance = instance.untidy()
    known = loaded(instance, legal.solution, workers.seed)
    first = best_start(instance, start, budget, workers)
    first = serving_all(instance, first, budget, workers.seed) if first.legal else known
    return min(improve(instance, first, budget, workers), known, key=lambda each: each.score)


def _search_by_lookups(
    instance: Instance, start: Start | None, budget: Budget, workers: Workers
) -> Solution | None:
    """A plan searched without a whole table of legs; None if it cannot be cut into regions."""
    # A start that is not legal on estimated legs may be so on the real ones.
    given = given_plan(instance, start, workers.seed)
    first = given or best_start(instance, start, budget, workers)
    if count_regions(instance, first.solution, workers.threads) == 1:
        return None
    if first.legal:
        instance, first = with_real_shares(instance, start, first, budget, workers.seed)
    best = improve(instance, first, budget.restarted(), workers)
    if not best.legal:
        raise shortfall(instance, best)
    return best.solution
