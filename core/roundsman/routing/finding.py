"""The route search from end to end: a start, made legal, then made short."""

import math
import time
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache
from itertools import chain

import numpy as np

from roundsman._support.executors import cluster_threads, run_jobs, thread_count
from roundsman._support.phrases import listing
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError
from roundsman.model.depots import Depot
from roundsman.model.fleet import Fleet
from roundsman.model.problem import Problem
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel
from roundsman.model.trips import Route
from roundsman.routing.budget import Budget, Watcher
from roundsman.routing.day import needs_day
from roundsman.routing.dispatching import dispatch
from roundsman.routing.improving import Workers, improve
from roundsman.routing.instance import Homes, Instance
from roundsman.routing.options import SearchOptions, Start
from roundsman.routing.regions import FEWEST_STOPS
from roundsman.routing.search.annealer import Annealer, Scored
from roundsman.routing.search.arrays import BREACH, LATENESS, OVERLOAD, OVERRUN
from roundsman.routing.solution import Solution
from roundsman.routing.starts.constructing import given_solution, starting_solutions

_DEFAULT_SECONDS = 2.0
_FINISHING_SECONDS_PER_STOP = 2e-6  # to hand the plan over and have it checked
_REPAIR_NEIGHBOURS = 24
_LEAST_REPAIR_SECONDS = 0.5
_LEAST_REPAIR_ITERATIONS = 100_000
_TRIAL_SHARE = 0.04  # of the budget, for making each of several starts legal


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
    progress.report("Preparing the route search (the first start compiles it)", 0.0)
    threads = thread_count(options.threads)
    workers = Workers(threads, executor, threads, options.seed)
    has_day = needs_day(problem)
    compile_kernels(has_day)
    if executor is not None and len(problem.stops) >= 2 * FEWEST_STOPS:
        workers = replace(workers, regions=cluster_threads(executor) or threads)
        run_jobs(compile_kernels, [(has_day,)] * workers.regions, executor)
    seconds, iterations = options.seconds, options.iterations
    if seconds is None:
        seconds = _DEFAULT_SECONDS if iterations is None else math.inf
    seconds -= _FINISHING_SECONDS_PER_STOP * len(problem.stops)
    watcher = Watcher(progress)
    budget = Budget(seconds, iterations, time.monotonic() + seconds, watcher.is_stopping, watcher)

    instance = Instance.of(problem, start, options.tidiness)
    given = _given(instance, start, workers.seed)
    best = given if given and given.legal else _first_legal(instance, start, budget, workers)
    watcher.tell(0.0, best.objective, urgent=True)
    solution = improve(instance, best, budget.restarted(), workers)
    if given and given.legal and instance.homes.bind:  # a tidier plan may be a longer one
        found = _loaded(instance, solution, workers.seed)
        if len(solution.stops) <= len(given.solution.stops) and found.objective > given.objective:
            solution = given.solution
    watcher.tell(1.0, urgent=True)
    return dispatch(problem, instance, start, solution)


@cache
def compile_kernels(has_day: bool = False) -> None:
    """Compile the kernels of a plain job or of a working day, or load them from disk."""
    places = np.array([(1.0, 0), (2, 1), (0, 3), (4, 4), (3, 0), (0, 0)])
    stops, travel = Stops.from_arrays(places[:-1]), StraightTravel(places, geographic=False)
    depots, service = (Depot("", (0.0, 0.0)),), np.zeros(len(stops))
    problem = Problem(stops=stops, depots=depots, fleet=Fleet(), travel=travel, service=service)
    problem = replace(problem, objective="cost" if has_day else "distance")
    none = np.zeros((len(stops), 0))
    start = Start(np.zeros(len(stops), dtype=np.int64), np.arange(1), none.astype(np.int64), none)
    _first_legal(Instance.of(problem, None), start, Budget(math.inf, 0), Workers(1, None, 1, 0))


def _given(instance: Instance, start: Start | None, seed: int) -> Scored | None:
    """The start's own routes, with the stops that they lack put in."""
    if start is None or not start.routes:
        return None
    neighbours = instance.neighbours(_REPAIR_NEIGHBOURS)
    return replace(
        Annealer(instance, given_solution(instance, start), neighbours, (seed,)).best(), prices=()
    )


def _loaded(instance: Instance, solution: Solution, seed: int) -> Scored:
    return Annealer(instance, solution, instance.neighbours(0), (seed,)).best()


def _first_legal(
    instance: Instance, start: Start | None, budget: Budget, workers: Workers
) -> Scored:
    """The best of the starts that are legal or soon made so; failing that, a long repair."""
    trial = _TRIAL_SHARE * budget.seconds, 2000 + 2 * len(instance)
    solutions = starting_solutions(instance, start, budget.part(0.0, 0.5), workers.threads)
    given = [given_solution(instance, start)] if start is not None and start.routes else []
    outcomes = [
        _repaired(instance, solution, _repair_budget(budget, *trial), workers.seed)
        for solution in chain(given, solutions)
    ]
    best = min(outcomes, key=lambda outcome: (outcome.score, sum(outcome.broken)))
    if not best.legal:
        best = _long_repair(instance, best.solution, budget, workers.seed + 1)
    if not best.legal:
        raise NoPlanError(_shortfall(instance, best), proved=False)
    return replace(best, prices=())


def _long_repair(instance: Instance, solution: Solution, budget: Budget, seed: int) -> Scored:
    """Spend what is left. A legal plan outranks a tidy one, so the second half ignores homes."""
    seconds = max(budget.seconds_left, _LEAST_REPAIR_SECONDS)
    least = _LEAST_REPAIR_ITERATIONS // (4 if instance.rules.trip_rules else 1) + 20 * len(instance)
    whole = _repair_budget(budget, seconds, max(budget.iterations or 0, least))
    if not instance.homes.bind:
        return _repaired(instance, solution, whole, seed)
    outcome = _repaired(instance, solution, whole.part(0.0, 0.5), seed)
    if outcome.legal:
        return outcome
    no_homes = Homes.of(None, len(instance), 0.0, instance.unit, instance.big_m)
    untidy = replace(instance, homes=no_homes)
    outcome = _repaired(untidy, outcome.solution, whole.part(0.5, 1.0), seed)
    return _repaired(instance, outcome.solution, whole, seed) if outcome.legal else outcome


def _repair_budget(budget: Budget, seconds: float, iterations: int) -> Budget:
    """One that a request to stop does not end, because there is nothing to hand over yet."""
    counted = None if budget.iterations is None else iterations
    return Budget(seconds, counted, watcher=budget.watcher, span=(0.0, 0.0))


def _repaired(instance: Instance, solution: Solution, budget: Budget, seed: int) -> Scored:
    if len(solution.stops) == len(instance) and solution.ordered:
        outcome = _loaded(instance, solution, seed)
        if outcome.legal:
            return outcome
    annealer = Annealer(instance, solution, instance.neighbours(_REPAIR_NEIGHBOURS), (seed,))
    annealer.repair(budget)
    return annealer.best()


def _shortfall(instance: Instance, outcome: Scored) -> str:
    lengths = "a limit on distance" if instance.day else "the limit on distance or shift"
    if instance.distances.closed < math.inf:
        lengths = f"{lengths}, or drives a closed leg"
    limits = ("the capacity", "a rule", "a window or a vehicle's hours", lengths)
    counts = (outcome.broken[kind] for kind in (OVERLOAD, BREACH, LATENESS, OVERRUN))
    broken = [limit for limit, count in zip(limits, counts, strict=True) if count]
    return f"The route search ended on a plan that still breaks {listing(broken)}."
