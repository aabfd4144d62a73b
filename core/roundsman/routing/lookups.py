"""Searching a plan too large for a table of its legs: each round asks for one table per region."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from roundsman.routing.budget import Budget
from roundsman.routing.distances import LARGEST_LOOKUP
from roundsman.routing.improving import Cooling, Workers, search_region, temperatures
from roundsman.routing.instance import Instance
from roundsman.routing.search.annealer import Annealer, Scored
from roundsman.routing.solution import Solution

_ROUND_EFFORT = 600  # iterations per stop; a round's tables take about half as long again
_ITERATIONS_PER_SECOND = 150_000
_LEAST_EFFORT = 100  # iterations per stop in a round, even past the deadline
_REPAIR_EFFORT = 200
# With fewer rounds the first regions' borders stay in the plan, so these are run past the deadline.
_LEAST_ROUNDS, _MOST_ROUNDS = 4, 30


def count_lookups(instance: Instance, solution: Solution) -> int:
    """The regions of a round; 1 if the plan cannot be cut, and so needs the whole table."""
    if instance.rules.trip_rules or (instance.day and instance.day.even):
        return 1
    return max(min(math.ceil(len(instance) / LARGEST_LOOKUP), len(np.unique(solution.vehicles))), 1)


def improve_by_lookups(
    instance: Instance, solution: Solution, budget: Budget, workers: Workers
) -> Scored:
    """From a plan on estimated legs to one on real legs, which is legal unless repair fails."""
    count = count_lookups(instance, solution)
    effort = budget.iterations
    if effort is None:
        parallel = min(workers.threads, count)
        effort = int(max(budget.seconds_left, 0.0) * parallel * _ITERATIONS_PER_SECOND)
    rounds = int(np.clip(effort / len(instance) // _ROUND_EFFORT, _LEAST_ROUNDS, _MOST_ROUNDS))
    heat = temperatures(instance, solution, max(effort / len(instance), _LEAST_EFFORT))
    here = replace(workers, executor=None, regions=workers.threads)  # where the roads are
    cooling = Cooling(instance, budget, here, count, rounds, heat)
    best = current = Scored(solution, math.inf, math.inf)
    for done in range(_MOST_ROUNDS):
        over = budget.stopped() or (done >= _LEAST_ROUNDS and budget.is_over())
        if (best.legal or done > 2) and (done >= rounds or over):
            break
        search = partial(_measure_and_search, may_give_up=best.legal)
        if (outcome := cooling.after_round(current, done, search)) is None:
            break
        best, current = min(outcome, best, key=lambda each: each.score), outcome
        budget.report(min((done + 1) / rounds, 1.0), best.objective)
    return best


def _measure_and_search(
    instance: Instance,
    solution: Solution,
    budget: Budget,
    seed: tuple[int, ...],
    prices: tuple[float, ...],
    hot: float,
    cold: float,
    may_give_up: bool,
) -> Scored | None:
    """None if it is told to stop before it begins, and a legal plan is there already."""
    if may_give_up and budget.stopped():
        return None
    budget = budget.restarted()
    instance = instance.measured()
    annealer = Annealer(instance, solution, instance.neighbours(), seed)
    annealer.repair(Budget(math.inf, _REPAIR_EFFORT * len(instance)))
    if not (repaired := annealer.best()).legal:
        return repaired
    least = _LEAST_EFFORT * len(instance)
    if budget.iterations is None and budget.seconds_left * _ITERATIONS_PER_SECOND < least:
        budget = Budget(math.inf, least, stopped=budget.stopped)
    elif budget.iterations is None:
        budget = replace(budget, seconds=budget.seconds_left)
    return search_region(instance, repaired.solution, budget, seed, prices, hot, cold)
