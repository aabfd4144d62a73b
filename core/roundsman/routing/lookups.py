"""Searching a plan too large for a table of its legs: each round asks for one table per region."""

import math
from dataclasses import replace

import numpy as np

from roundsman.routing.budget import Budget
from roundsman.routing.distances import LARGEST_LOOKUP
from roundsman.routing.improving import Workers, merged, search_region, temperatures
from roundsman.routing.instance import Instance
from roundsman.routing.regions import split
from roundsman.routing.search.annealer import Annealer, Scored
from roundsman.routing.solution import Solution

_ROUND_EFFORT = 600  # iterations per stop; a round's tables take about half as long again
_ITERATIONS_PER_SECOND = 150_000
_LEAST_EFFORT = 100  # iterations per stop in a round, even past the deadline
_REPAIR_EFFORT = 200
# With fewer rounds the first regions' borders stay in the plan, so these are run past the deadline.
_LEAST_ROUNDS, _MOST_ROUNDS = 6, 30
_OVERRUN_STOPS = 60_000  # summed over those rounds: a larger job gets fewer of them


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
    parallel, rng = min(workers.threads, count), np.random.default_rng(workers.seed)
    effort = budget.iterations
    if effort is None:
        effort = int(max(budget.seconds_left, 0.0) * parallel * _ITERATIONS_PER_SECOND)
    least = int(np.clip(_OVERRUN_STOPS // len(instance), 1, _LEAST_ROUNDS))
    rounds = int(np.clip(effort / len(instance) // _ROUND_EFFORT, least, _MOST_ROUNDS))
    hot, cold = temperatures(instance, solution, max(effort / len(instance), _LEAST_EFFORT))
    best = current = Scored(solution, math.inf, math.inf)
    for done in range(_MOST_ROUNDS):
        over = budget.stopped() or (done >= least and budget.is_over())
        if (best.legal or done > 2) and (done >= rounds or over):
            break
        span = min(done, rounds - 1) / rounds, min(done + 1, rounds) / rounds
        heat = [hot * (cold / hot) ** share for share in span]
        round_, regions = budget.part(*span), split(instance, current.solution, count, rng)
        jobs = []
        for index, (stops, vehicles, own) in enumerate(regions):
            part, seed = instance.part(stops, vehicles), (workers.seed, done, index)
            share = round_.share(len(part) / len(instance), len(regions), parallel, None)
            jobs.append((part, own, share, seed, current.prices, *heat, best.legal))
        outcomes = round_.run(_measure_and_search, jobs, None, parallel)
        if None in outcomes:
            break
        current = merged(instance, list(filter(None, outcomes)), [each.stops for each in regions])
        best = min(current, best, key=lambda each: each.score)
        budget.report(span[1], best.objective)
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
