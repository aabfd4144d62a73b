"""The first legal plan: the best of the starts, repaired until it keeps every limit."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from roundsman._support.phrases import listing
from roundsman.errors import NoPlanError
from roundsman.routing.budget import Budget
from roundsman.routing.improving import Workers
from roundsman.routing.instance import Homes, Instance
from roundsman.routing.kernels.segments import UNLIMITED
from roundsman.routing.search.annealer import Annealer, Scored
from roundsman.routing.search.arrays import BREACH, OVERLOAD, OVERRUN, TIME_WARP
from roundsman.routing.solution import Solution, Start
from roundsman.routing.starts import given_solution, starting_solutions

_NEIGHBOURS = 24
_LEAST_SECONDS = 0.5
_LEAST_ITERATIONS = 100_000
_TRIAL_SHARE = 0.04  # of the budget, for making each of several starts legal
_SERVING_SHARE = 0.25  # of the budget, for finding room for every stop before any is left out
# A trip has a real share of the work with this part of the mean trip's stops, or when this full.
_REAL_SHARE, _WELL_FILLED = 0.4, 0.6
_FILLING_EFFORT = 60  # iterations for each stop that a trip lacks
_EVENING_EFFORT = 50  # iterations per stop


def given_plan(instance: Instance, start: Start | None, seed: int) -> Scored | None:
    """The start's own routes with the stops that they lack put in, if that is legal."""
    if start is None or not start.routes:
        return None
    neighbours = instance.neighbours(_NEIGHBOURS)
    given = Annealer(instance, given_solution(instance, start), neighbours, (seed,)).best()
    return replace(given, penalties=()) if given.legal else None


def loaded(instance: Instance, solution: Solution, seed: int) -> Scored:
    return Annealer(instance, solution, instance.neighbours(0), (seed,)).best()


def first_legal(
    instance: Instance, start: Start | None, budget: Budget, workers: Workers
) -> Scored:
    """The `best_start`; if that is not legal, after a long repair."""
    best = best_start(instance, start, budget, workers)
    if not best.legal:
        best = _long_repair(instance, best.solution, budget, workers.seed + 1)
    if not best.legal:
        raise shortfall(instance, best)
    return replace(best, penalties=())


def best_start(instance: Instance, start: Start | None, budget: Budget, workers: Workers) -> Scored:
    """Of those that are legal or soon made so; failing that, the one that breaks the least."""
    trial = _TRIAL_SHARE * budget.seconds, 2000 + 2 * len(instance)
    solutions = starting_solutions(instance, start, budget.part(0.0, 0.5), workers.threads)
    given = [given_solution(instance, start)] if start is not None and start.routes else []
    outcomes = [
        _repaired(instance, solution, _repair_budget(budget, *trial), workers.seed)
        for solution in chain(given, solutions)
    ]
    return min(outcomes, key=lambda outcome: (outcome.score, sum(outcome.broken)))


def serving_all(instance: Instance, first: Scored, budget: Budget, seed: int) -> Scored:
    """With the stops that have no prize served too, if a repair finds room; or else as it is.

    Repair packs a fleet more tightly than putting left-out stops back one by one does.
    """
    day, pool = instance.day, instance.pool.numbers
    if day is None or day.forfeit not in day.prizes[first.solution.missing(len(instance))]:
        return first
    prizes = np.where(day.prizes == day.forfeit, UNLIMITED, day.prizes)
    capacities = np.minimum(
        instance.rules.capacity[instance.rules.column(pool)], instance.demand.sum()
    )
    if instance.demand[prizes == UNLIMITED].sum() > capacities @ instance.max_trips(pool) * (
        1 + 1e-9
    ):
        return first
    insisting = replace(instance, day=replace(day, prizes=prizes))
    share = replace(budget.restarted().part(0.0, _SERVING_SHARE), span=(0.0, 0.0))
    with suppress(NoPlanError):  # some stop may ride on no vehicle
        if (outcome := _repaired(insisting, first.solution, share, seed)).legal:
            return replace(outcome, penalties=())
    return first


def with_real_shares(
    instance: Instance, start: Start | None, first: Scored, budget: Budget, seed: int
) -> tuple[Instance, Scored]:
    """The instance with a floor on each trip's stops, and a legal plan that is nowhere below it.

    Trips with too few stops are filled up, unless the user drew them. Where that fails, their
    vehicles may stay at home. A trip that is neither filled nor emptied has its floor lowered.
    There are no floors at tidiness 0 or 1.
    """
    if start is None or instance.homes.fixed or not len(instance.homes.owners):
        return instance, first
    solution, may_fill = first.solution, not (start.drawn or start.routes)
    annealer = Annealer(instance, solution, instance.neighbours(0), (seed,), judged=True)
    mean = len(solution.stops) / max(len(solution), 1)
    usual = min(max(math.ceil(_REAL_SHARE * mean), 2), int(mean))
    fullness = np.maximum(annealer.fullness()[: len(solution)], 1e-9)
    wanted = np.ceil(solution.sizes * _WELL_FILLED / fullness).clip(max=usual).astype(np.int64)
    least = np.full(len(instance.homes.owners) + 1, usual)
    np.minimum.at(least, solution.territories, wanted)
    staffed = instance.homes.staffed.copy()
    for _ in range(2):
        if may_fill and (lacking := (least[solution.territories] - solution.sizes).clip(0).sum()):
            floored = instance.with_homes(least_stops=least, staffed=staffed)
            annealer = Annealer(floored, solution, instance.neighbours(_NEIGHBOURS), (seed,), True)
            seconds = math.inf if budget.iterations is not None else _TRIAL_SHARE * budget.seconds
            annealer.fill(Budget(seconds, _FILLING_EFFORT * (lacking + 20), stopped=budget.stopped))
            if (best := annealer.best()).legal:
                solution = best.solution
        short = solution.territories[solution.sizes < least[solution.territories]]
        staffed[short[short >= 0]] = False
    np.minimum.at(least, solution.territories, solution.sizes)
    instance = instance.with_homes(least_stops=least, staffed=staffed)
    return instance, replace(loaded(instance, solution, seed), penalties=())


def evened(instance: Instance, solution: Solution, budget: Budget, seed: int) -> Solution:
    """With even working time, if that is asked for and a short search reaches it.

    A request to stop does not end this, because an uneven plan cannot be handed over.
    """
    if not (instance.day and instance.day.even and len(solution)):
        return solution
    if Annealer(instance, solution, instance.neighbours(0), (seed,), judged=True).is_even:
        return solution
    annealer = Annealer(instance, solution, instance.neighbours(_NEIGHBOURS), (seed,), judged=True)
    seconds = max(budget.seconds_left, _LEAST_SECONDS)
    annealer.even_out(Budget(seconds, _EVENING_EFFORT * len(instance)))
    return annealer.best().solution


def shortfall(instance: Instance, outcome: Scored) -> NoPlanError:
    lengths = "a limit on distance" if instance.day else "the limit on distance or shift"
    if instance.distances.closed < math.inf:
        lengths = "the ban on closed legs" + f" or {lengths}" * instance.has_length_limit
    limits = ("the capacity", lengths, "a window or a vehicle's hours", "a rule")
    counts = (outcome.broken[kind] for kind in (OVERLOAD, OVERRUN, TIME_WARP, BREACH))
    broken = listing([limit for limit, count in zip(limits, counts, strict=True) if count])
    return NoPlanError(f"The route search ended on a plan that still breaks {broken}.", False)


def _long_repair(instance: Instance, solution: Solution, budget: Budget, seed: int) -> Scored:
    """Spend what is left. A legal plan outranks a tidy one, so the second half ignores homes."""
    seconds = max(budget.seconds_left, _LEAST_SECONDS)
    least = _LEAST_ITERATIONS // (4 if instance.rules.trip_rules else 1) + 20 * len(instance)
    whole = _repair_budget(budget, seconds, max(budget.iterations or 0, least))
    if not instance.homes.bind:
        return _repaired(instance, solution, whole, seed)
    outcome = _repaired(instance, solution, whole.part(0.0, 0.5), seed)
    if outcome.legal:
        return outcome
    untidy = replace(instance, homes=Homes.none(np.full(len(instance), -1)))
    outcome = _repaired(untidy, outcome.solution, whole.part(0.5, 1.0), seed)
    return _repaired(instance, outcome.solution, whole, seed) if outcome.legal else outcome


def _repair_budget(budget: Budget, seconds: float, iterations: int) -> Budget:
    """One that a request to stop does not end, because there is nothing to hand over yet."""
    counted = None if budget.iterations is None else iterations
    return Budget(seconds, counted, watcher=budget.watcher, span=(0.0, 0.0))


def _repaired(instance: Instance, solution: Solution, budget: Budget, seed: int) -> Scored:
    if len(solution.stops) == len(instance) and solution.ordered:
        outcome = loaded(instance, solution, seed)
        if outcome.legal:
            return outcome
    neighbours = instance.neighbours(_NEIGHBOURS)
    if instance.rules.has_floors:  # a new trip breaks those, so under them none would be opened
        lifted = replace(instance, rules=instance.rules.without_floors())
        annealer = Annealer(lifted, solution, neighbours, (seed,))
        annealer.repair(budget.part(0.0, 0.5))
        solution, budget = annealer.current(), budget.part(0.5, 1.0)
    annealer = Annealer(instance, solution, neighbours, (seed,))
    annealer.repair(budget)
    return annealer.best()
