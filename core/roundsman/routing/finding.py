"""The route search from end to end: a start, made legal, then made short."""

import math
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache

import numpy as np

from roundsman._support import clock
from roundsman._support.compiled.caching import awaits_compiling, call_in_background
from roundsman._support.executors import cluster_threads, run_jobs, thread_count
from roundsman._support.progress import Progress
from roundsman.model.fleet import Depot, Fleet
from roundsman.model.problem import Problem
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel
from roundsman.model.trips import Route
from roundsman.routing import improving, repairing
from roundsman.routing.annealer import Annealer
from roundsman.routing.budget import Budget, SearchOptions, Watcher
from roundsman.routing.dispatching import dispatch
from roundsman.routing.instance import Instance, needs_day
from roundsman.routing.kernels.annealing import advance
from roundsman.routing.kernels.arrays import DaySearch, Search
from roundsman.routing.solution import Scored, Solution, Start

_DEFAULT_SECONDS = 2.0
_COUNTING_SHARE = 0.2  # of the budget, to see how many vehicles an open fleet needs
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
    budget, tidiness = _whole_budget(problem, options, progress, executor), options.tidiness
    if problem.objective == "waiting" and problem.fleet.size is None:
        iterations = options.iterations and round(_COUNTING_SHARE * options.iterations)
        brief = replace(options, seconds=_COUNTING_SHARE * budget.seconds, iterations=iterations)
        problem, start = _with_needed_vehicles(problem, start, brief, progress, executor)
    instance = Instance.of(problem, start, tidiness, options.seed)
    leeway = math.inf  # the share by which tidiness may raise the objective
    if start is not None and not start.routes and 0 < tidiness < 1:
        leeway = start.leeway * tidiness / (1 - tidiness)
    if leeway < _CLOSE and (instance.distances.lookup or problem.objective == "longest"):
        # A second search would double the tables that are asked for, or miss the prizes lost.
        instance, leeway = instance.untidy(), math.inf
    solution = _search_by_lookups(instance, start, budget) if instance.distances.lookup else None
    if solution is None:
        instance = replace(instance, distances=instance.distances.measured())
        solution = _search(instance, start, leeway, territories_help(problem), budget)
    budget.report(1.0, urgent=True)
    return dispatch(problem, instance, start, solution)


def territories_help(problem: Problem) -> bool:
    """Whether territories are a useful start even at tidiness 0."""
    if problem.even_minutes or problem.kept is not None or problem.zoning is not None:
        return True
    tight = problem.capacity and problem.fleet.total_trips < math.inf
    # With windows, or stops to choose among, a packing of the loads is no head start.
    packing_helps = not (problem.may_wait or problem.optional.any())
    spreads = problem.objective in ("longest", "waiting")  # territories then say over how many
    return bool(spreads or problem.rules or (tight and packing_helps))


def _with_needed_vehicles(
    problem: Problem,
    start: Start | None,
    options: SearchOptions,
    progress: Progress,
    executor: Executor | None,
) -> tuple[Problem, Start]:
    """The fleet of the territories and of a short plan, and that plan to go on from.

    With no end to the vehicles, customers would wait the least if each had one to itself.
    """
    by_distance = replace(problem, objective="distance")
    trial = Progress(lambda _: relay())

    def relay() -> None:
        progress.report("Counting the vehicles that are needed", 0.0)
        trial.stopping = progress.stopping

    routes = find_routes(by_distance, start, options, progress=trial, executor=executor)
    none = np.zeros((len(problem.stops), 0), dtype=np.int64)
    start = start or Start(np.full(len(none), -1), none[0], none, np.zeros(none.shape))
    used = [0, *start.vehicles.tolist(), *(route.vehicle for route in (*routes, *start.routes))]
    fleet = replace(problem.fleet, counts=(max(used) + 1,))
    return replace(problem, fleet=fleet), replace(start, routes=start.routes or routes)


def _whole_budget(
    problem: Problem, options: SearchOptions, progress: Progress, executor: Executor | None
) -> Budget:
    """It starts once the executor's workers, if they will be needed, have compiled the search."""
    threads = workers = thread_count(options.threads)
    if executor is not None and len(problem.stops) >= 2 * improving.FEWEST_STOPS:
        workers = cluster_threads(executor) or threads
        with clock.paused():
            run_jobs(compile_search, [(needs_day(problem),)] * workers, executor)
    seconds, watcher = options.seconds, Watcher(progress)
    if seconds is None:
        seconds = _DEFAULT_SECONDS if options.iterations is None else math.inf
    seconds -= _FINISHING_SECONDS_PER_STOP * len(problem.stops) * (10 if needs_day(problem) else 1)
    budget = Budget(seconds, options.iterations, clock.now() + seconds, watcher.is_stopping)
    return replace(budget, watcher=watcher, threads=threads, executor=executor, workers=workers)


def _search(
    instance: Instance, start: Start | None, leeway: float, start_helps: bool, budget: Budget
) -> Solution:
    """A legal start, a ceiling if tidiness has a leeway, floors for the trips, and annealing."""
    given = repairing.given_plan(instance, start)
    first = given or repairing.first_legal(instance, start, budget)
    first = repairing.serving_all(instance, first, budget)
    first = first if given else repairing.with_fewer_vehicles(instance, first, budget)
    remaining, starts, homes = budget.restarted(), [first], instance.homes
    if leeway < math.inf:
        share = _CLOSE_SHARE if leeway < _CLOSE else _ROUGH_SHARE
        untidy = replace(remaining.part(0.0, share), reports_best=False)
        if leeway < _CLOSE:  # a counted search then repeats the one at tidiness 0
            untidy = replace(untidy, iterations=budget.iterations)
        free = _without_tidiness(instance.untidy(), start if start_helps else None, first, untidy)
        instance = replace(instance, ceiling=(1 + leeway) * free.objective + 1e-9 * instance.unit)
        territories = free.solution.nearest_territories(homes.territories, len(homes.owners))
        starts.append(replace(free, solution=replace(free.solution, territories=territories)))
        remaining = remaining.part(share, 1.0)
    choices = [repairing.with_real_shares(instance, start, each, budget) for each in starts]
    instance, first = min(choices, key=lambda choice: choice[1])
    remaining.report(0.0, first.objective, urgent=True)
    solution = improving.improve(instance, first, remaining.restarted()).solution
    uncapped = replace(instance, ceiling=math.inf)
    solution = repairing.evened(uncapped, solution, budget)
    if given and homes.bind and len(solution.stops) <= len(given.solution.stops):
        found = Annealer(instance, solution).best()  # a tidier plan may be a longer one
        solution = given.solution if found.objective > given.objective else solution
    return solution if budget.stopped() else improving.break_ties(uncapped, solution, budget)


def _without_tidiness(
    instance: Instance, start: Start | None, legal: Scored, budget: Budget
) -> Scored:
    """The best plan found for an instance that is `untidy`. It is no worse than ``legal``."""
    known = Annealer(instance, legal.solution).best()
    first = repairing.best_start(instance, start, budget)
    first = repairing.serving_all(instance, first, budget) if first.legal else known
    first = repairing.with_fewer_vehicles(instance, first, budget)
    return min(improving.improve(instance, first, budget), known)


def _search_by_lookups(instance: Instance, start: Start | None, budget: Budget) -> Solution | None:
    """A plan searched without a whole table of legs; None if it cannot be cut into regions."""
    # A start that is not legal on estimated legs may be so on the real ones.
    first = repairing.given_plan(instance, start) or repairing.best_start(instance, start, budget)
    regions = improving.count_regions(instance, first.solution, budget.threads)
    if regions == 1:
        return None
    if first.legal:
        instance, first = repairing.with_real_shares(instance, start, first, budget)
    unmeasured = Scored(first.solution, math.inf, math.inf)
    best = improving.by_regions(instance, unmeasured, budget.local().restarted(), regions)
    return repairing.require_legal(instance, best).solution


@cache
def compile_in_background(has_day: bool) -> None:
    """Have a second process compile the search while EM runs, unless it is on disk already."""
    if awaits_compiling(advance, DaySearch if has_day else Search):
        call_in_background(compile_search, has_day)


@cache
def compile_search(has_day: bool = False) -> None:
    """Compile the search's loop here, or load it from disk."""
    places = np.array([(1.0, 0), (2, 1), (0, 3), (4, 4), (3, 0), (0, 0)])
    stops, travel = Stops.from_arrays(places[:-1]), StraightTravel(places, geographic=False)
    depots, service = (Depot("", (0.0, 0.0)),), np.zeros(len(stops))
    problem = Problem(stops=stops, depots=depots, fleet=Fleet(), travel=travel, service=service)
    problem = replace(problem, objective="cost" if has_day else "distance")
    Annealer(Instance.of(problem, None), Solution.of([np.arange(len(stops))])).best()
