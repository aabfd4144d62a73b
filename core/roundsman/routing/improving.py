"""Spending the budget on a legal plan: whole, region by region, or trip by trip."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman.routing.budget import Budget
from roundsman.routing.instance import Instance
from roundsman.routing.regions import count_regions, split
from roundsman.routing.search.annealer import Annealer, Scored
from roundsman.routing.search.tuning import schedule
from roundsman.routing.solution import Solution
from roundsman.routing.touring import shortest_round

_ITERATIONS_PER_SECOND = 250_000  # a rough figure, used only to shape the schedule
_CHAIN_EFFORT = 4000  # iterations per stop; beyond this a fresh chain gains more than a longer one
_MOST_CHAINS = 30
_QUENCH_SHARE = 0.02  # of the first chain is cold, to have a good plan at once if told to stop
_LONG_TRIP = 150  # stops
_POLISH_SHARE = 0.4
_KICKS_PER_STOP = 100
_ITERATIONS_PER_KICK = 5
_score = attrgetter("score")


@dataclass(frozen=True)
class Workers:
    """The threads and processes that search, and the seed that theirs come from."""

    threads: int  # here
    executor: Executor | None  # for the regions of a large plan
    regions: int  # how many are searched at once
    seed: int


def improve(instance: Instance, first: Scored, budget: Budget, workers: Workers) -> Solution:
    """A legal plan that is no worse than ``first``."""
    polishing = _polishing_share(instance, first.solution, budget, workers.threads)
    best, annealing = first, budget.part(0.0, 1 - polishing)
    if polishing < 1:
        # A counted run must not depend on the number of threads, so it is cut up as if for two.
        parallel = workers.regions if budget.iterations is None else 2
        regions = count_regions(instance, first.solution, parallel)
        if regions > 1:
            best = _by_regions(instance, first, annealing, workers, regions)
        else:
            best = _whole(instance, first, annealing, workers)
        budget.report(1 - polishing, best.objective)
    if not polishing:
        return best.solution
    solution = _polished(instance, best.solution, budget.part(1 - polishing, 1.0), workers)
    driven = np.bincount(solution.vehicles, solution.lengths(instance.distances))
    budget.report(1.0, driven.max() if instance.objective == "longest" else driven.sum())
    return solution


def _polishing_share(instance: Instance, solution: Solution, budget: Budget, threads: int) -> float:
    """How much of the budget goes to 3-opt, which does better than annealing within a long trip."""
    if instance.day or not instance.only_length_counts:
        return 0.0
    homes = instance.homes.territories[solution.stops]
    at_home = (homes >= 0) & (homes == solution.territories[solution.trip_of_entry])
    one_trip = len(instance.pool.numbers) * instance.pool.trips == 1
    if one_trip or (instance.homes.fixed and at_home.all()):
        return 1.0
    if not instance.homes.fixed and len(instance) < _LONG_TRIP * len(solution):
        return 0.0
    effort = _effort(instance, budget, threads)
    return min(_POLISH_SHARE, _KICKS_PER_STOP * _ITERATIONS_PER_KICK / max(effort, 1))


def _effort(instance: Instance, budget: Budget, parallel: int) -> float:
    """About how many iterations there will be for each stop."""
    pace = _ITERATIONS_PER_SECOND / (3 if instance.day and instance.day.timed else 1)
    timed = max(budget.seconds_left, 0.0) * parallel * pace
    return (timed if budget.iterations is None else budget.iterations) / len(instance)


def temperatures(instance: Instance, solution: Solution, effort: float) -> tuple[float, float]:
    """The first and the last. Long trips need more heat, and a short budget allows less."""
    scale = instance.unit
    if instance.objective == "load-distance":  # most moves delay only a small part of the load
        scale = 0.1 * instance.unit + 0.9 * instance.length_cost * instance.spacing
    elif instance.objective == "longest":
        scale = 0.3 * instance.unit
    if instance.day and instance.day.has_windows:  # a stop's useful neighbours lie farther off
        scale *= 2
    per_trip = len(solution.stops) / max(len(solution), 1)
    for_trips = float(np.clip((per_trip / 30) ** 0.3, 0.6, 1.5))
    for_effort = (min(effort, schedule(instance).hottest_effort) / 200) ** 0.75
    cold = 0.015 * scale
    return max(scale * for_trips * for_effort, cold), cold


def _whole(instance: Instance, first: Scored, budget: Budget, workers: Workers) -> Scored:
    """Independent chains: one on each thread, and several in turn if the plan is small."""
    alone = budget.iterations is not None or instance.rules.trip_rules
    effort = _effort(instance, budget, 1)
    if instance.rules.trip_rules:  # each move that is accepted waits for Python
        effort /= 30
    turns = int(np.clip(effort // _CHAIN_EFFORT, 1, _MOST_CHAINS))
    hot, cold = temperatures(instance, first.solution, effort / turns)
    neighbours = instance.neighbours()

    def chains(thread: int) -> Scored:
        best = first
        for turn in range(turns):
            if budget.is_over():
                break
            seed = (workers.seed, thread, turn)
            annealer = Annealer(instance, first.solution, neighbours, seed, judged=True)
            annealer.set_prices()
            quenched = turn / turns if turn else _QUENCH_SHARE / turns
            annealer.cool(budget.part(turn / turns, quenched), 3 * cold, cold)
            annealer.cool(budget.part(quenched, (turn + 1) / turns), hot, cold)
            best = min(best, annealer.best(), key=_score)
        return best

    threads = [(thread,) for thread in range(1 if alone else workers.threads)]
    return min(budget.run(chains, threads, None, workers.threads), key=_score)


def _by_regions(
    instance: Instance, first: Scored, budget: Budget, workers: Workers, count: int
) -> Scored:
    effort = _effort(instance, budget, min(workers.regions, count))
    heat = temperatures(instance, first.solution, effort)
    cooling = Cooling(instance, budget, workers, count, int(np.clip(effort**0.5 / 2, 1, 200)), heat)
    best = current = first
    for done in range(cooling.rounds):
        if budget.is_over():
            break
        current = cooling.after_round(current, done, search_region) or current
        best = min(best, current, key=_score)
        budget.report((done + 1) / cooling.rounds, best.objective)
    return best


@dataclass(frozen=True, eq=False)
class Cooling:
    """Rounds that each cut the plan anew, and search its regions apart."""

    instance: Instance
    budget: Budget
    workers: Workers
    regions: int
    rounds: int
    heat: tuple[float, float]  # the first temperature and the last

    def after_round(
        self, current: Scored, done: int, search: Callable[..., Scored | None]
    ) -> Scored | None:
        """The last round may be repeated. None if ``search`` gave up on some region."""
        instance, (hot, cold), workers = self.instance, self.heat, self.workers
        span = min(done, self.rounds - 1) / self.rounds, min(done + 1, self.rounds) / self.rounds
        heat = [hot * (cold / hot) ** share for share in span]
        rng = np.random.default_rng((workers.seed, done))
        regions = split(instance, current.solution, self.regions, rng)
        round_, parallel = self.budget.part(*span), min(workers.regions, self.regions)
        jobs = []
        for index, (stops, vehicles, solution) in enumerate(regions):
            part, seed = instance.part(stops, vehicles), (workers.seed, done, index)
            share = round_.share(
                len(part) / len(instance), len(regions), parallel, workers.executor
            )
            jobs.append((part, solution, share, seed, current.prices, *heat))
        outcomes = round_.run(search, jobs, workers.executor, parallel)
        if None in outcomes:
            return None
        return _merged(instance, list(filter(None, outcomes)), [each.stops for each in regions])


def search_region(
    instance: Instance,
    solution: Solution,
    budget: Budget,
    seed: tuple[int, ...],
    prices: tuple[float, ...],
    hot: float,
    cold: float,
) -> Scored:
    """The best legal plan near the end of this part of the cooling, or else the one given."""
    budget = budget.restarted()
    neighbours = instance.neighbours(0 if budget.is_over() else None)
    annealer = Annealer(instance, solution, neighbours, seed)
    given = replace(annealer.best(), prices=prices)
    annealer.set_prices(prices)
    late = hot * (cold / hot) ** 0.8
    annealer.cool(budget.part(0.0, 0.8), hot, late)
    if budget.is_over():
        return annealer.best()
    annealer.forget_best()
    annealer.cool(budget.part(0.8, 1.0), late, cold)
    found = annealer.best()
    return found if found.legal else given


def _merged(instance: Instance, outcomes: list[Scored], stops: list[IntArray]) -> Scored:
    parts = zip((outcome.solution for outcome in outcomes), stops, strict=True)
    solution = Solution.joined(replace(part, stops=numbers[part.stops]) for part, numbers in parts)
    objectives = [outcome.objective for outcome in outcomes]
    score, objective = sum(map(_score, outcomes)), sum(objectives)
    if score == math.inf:
        broken = tuple(np.sum([outcome.broken for outcome in outcomes], axis=0))
        return Scored(solution, score, objective, broken=broken)
    if instance.objective == "longest":
        score, objective = score - objective + max(objectives), max(objectives)
    prices = [outcome.prices for outcome in outcomes if outcome.prices]
    return Scored(solution, score, objective, tuple(np.median(prices, axis=0)) if prices else ())


def _polished(instance: Instance, solution: Solution, budget: Budget, workers: Workers) -> Solution:
    """Shorten each trip on its own. Ends early once more kicks would hardly find anything."""
    trips, parallel, seed = solution.trips, min(workers.threads, len(solution)), workers.seed

    def polished(stops: IntArray, share: Budget) -> IntArray:
        share = share.restarted()
        if share.is_over():
            return stops
        kicks = min(_KICKS_PER_STOP * len(stops), len(stops) ** 2)
        if share.iterations is not None:
            kicks = min(kicks, share.iterations // _ITERATIONS_PER_KICK)
        trip = instance.distances.part(stops)
        order = shortest_round(trip, kicks, ordered=True, seed=seed, interrupted=share.is_over)
        return stops[order]

    jobs = [(s, budget.share(len(s) / len(instance), len(trips), parallel, None)) for s in trips]
    return replace(solution, stops=np.concatenate(budget.run(polished, jobs, None, parallel)))
