"""Spending the budget on a plan: whole, region by region, or trip by trip.

Where there is no whole table of legs, each round asks for one table for each of its regions.
"""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman.routing.budget import Budget
from roundsman.routing.instance import Instance
from roundsman.routing.regions import count_regions, split
from roundsman.routing.search.annealer import Annealer, Scored
from roundsman.routing.search.building import TIE_BREAKING, schedule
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
_LOOKUP_ITERATIONS_PER_SECOND = 150_000
_ROUND_EFFORT = 600  # iterations per stop; a round's tables take about half as long again
_LEAST_EFFORT = 100  # iterations per stop in a round with new tables, even past the deadline
_REPAIR_EFFORT = 200
# With fewer rounds the first regions' borders stay in the plan, so these are run past the deadline.
_LEAST_LOOKUP_ROUNDS, _MOST_LOOKUP_ROUNDS = 4, 30
_TIE_COST = 1e-4  # of a whole day's minutes, in units of the spacing; a vehicle costs twice that
_TIE_SHARE = 0.03  # of the seconds, at most
_score = attrgetter("score")


@dataclass(frozen=True)
class Workers:
    """The threads and processes that search, and the seed that theirs come from."""

    threads: int  # here
    executor: Executor | None  # for the regions of a large plan
    regions: int  # how many are searched at once
    seed: int


def improve(instance: Instance, first: Scored, budget: Budget, workers: Workers) -> Scored:
    """A plan that is no worse than ``first``, which must be legal unless its legs are estimates."""
    if instance.distances.lookup is not None:
        return _by_lookups(instance, first.solution, budget, workers)
    polishing = _polishing_share(instance, first.solution, budget, workers.threads)
    best, annealing = first, budget.part(0.0, 1 - polishing)
    if polishing < 1:
        # A counted run must not depend on the number of threads, so it is cut up as if for two.
        parallel = workers.regions if budget.iterations is None else 2
        regions = count_regions(instance, first.solution, parallel)
        if regions > 1:
            effort = _effort(instance, annealing, min(workers.regions, regions))
            rounds = int(np.clip(effort**0.5 / 2, 1, 200))
            best = _by_regions(instance, first, annealing, workers, regions, rounds, effort)
        else:
            best = _whole(instance, first, annealing, workers)
        budget.report(1 - polishing, best.objective)
    if not polishing:
        return best
    solution = _polished(instance, best.solution, budget.part(1 - polishing, 1.0), workers)
    driven = np.bincount(solution.vehicles, solution.lengths(instance.distances))
    objective = float(driven.max() if instance.objective == "longest" else driven.sum())
    budget.report(1.0, objective)
    return Scored(solution, best.score - best.objective + objective, objective)


def break_ties(instance: Instance, solution: Solution, budget: Budget, seed: int) -> Solution:
    """Among the nearby plans of equal cost, one with fewer vehicles, and then with shorter days."""
    day = instance.day
    if not (day and (day.timed or instance.pool.trips > 1)) or instance.objective == "longest":
        return solution
    kinds, tie = day.kinds.copy(), _TIE_COST * instance.unit
    kinds.fixed_cost += 2 * tie
    kinds.minute_cost += tie / (24 * 60)
    instance = replace(instance, day=replace(day, kinds=kinds), ceiling=math.inf)
    annealer = Annealer(instance, solution, instance.neighbours(10), (seed,), judged=True)
    annealer.cap(annealer.best().objective)
    for name, share in TIE_BREAKING.items():
        annealer.state[name] = share
    seconds = math.inf if budget.iterations is not None else _TIE_SHARE * budget.seconds
    annealer.cool(Budget(seconds, 100 + 10 * len(solution)), 1e-6 * tie, 1e-6 * tie)
    return annealer.best().solution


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
            annealer.set_penalties()
            quenched = turn / turns if turn else _QUENCH_SHARE / turns
            annealer.cool(budget.part(turn / turns, quenched), 3 * cold, cold)
            annealer.cool(budget.part(quenched, (turn + 1) / turns), hot, cold)
            best = min(best, annealer.best(), key=_score)
        return best

    threads = [(thread,) for thread in range(1 if alone else workers.threads)]
    return min(budget.run(chains, threads, None, workers.threads), key=_score)


def _by_lookups(instance: Instance, solution: Solution, budget: Budget, workers: Workers) -> Scored:
    """From a plan on estimated legs to one on real legs, which is legal unless repair fails."""
    count, iterations = count_regions(instance, solution, workers.threads), budget.iterations
    if iterations is None:
        seconds = max(budget.seconds_left, 0.0) * min(workers.threads, count)
        iterations = int(seconds * _LOOKUP_ITERATIONS_PER_SECOND)
    effort = max(iterations / len(instance), _LEAST_EFFORT)
    rounds = int(np.clip(effort // _ROUND_EFFORT, _LEAST_LOOKUP_ROUNDS, _MOST_LOOKUP_ROUNDS))
    here = replace(workers, executor=None, regions=workers.threads)  # where the roads are
    unmeasured = Scored(solution, math.inf, math.inf)
    return _by_regions(instance, unmeasured, budget, here, count, rounds, effort)


class _Round(NamedTuple):
    """What all the regions of one round are searched with."""

    penalties: tuple[float, ...]
    hot: float
    cold: float
    headroom: float  # the factor by which a region's objective may rise
    may_give_up: bool  # there is a legal plan already


def _by_regions(
    instance: Instance,
    first: Scored,
    budget: Budget,
    workers: Workers,
    count: int,
    rounds: int,
    effort: float,
) -> Scored:
    """Rounds that each cut the plan anew into ``count`` regions, and search those apart."""
    hot, cold = temperatures(instance, first.solution, effort)
    least_rounds = 0 if instance.distances.lookup is None else _LEAST_LOOKUP_ROUNDS
    best, current, parallel = first, first, min(workers.regions, count)
    for done in range(rounds):
        over = budget.stopped() or (done >= least_rounds and budget.is_over())
        if over and (best.legal or done > 2):
            break
        span = done / rounds, (done + 1) / rounds
        heat = hot * (cold / hot) ** span[0], hot * (cold / hot) ** span[1]
        headroom = (
            instance.ceiling / current.objective if 0 < current.objective < np.inf else np.inf
        )
        terms, part = _Round(current.penalties, *heat, headroom, best.legal), budget.part(*span)
        rng = np.random.default_rng((workers.seed, done))
        regions, jobs = split(instance, current.solution, count, rng), []
        for index, (stops, vehicles, solution) in enumerate(regions):
            share = part.share(len(stops) / len(instance), len(regions), parallel, workers.executor)
            seed = workers.seed, done, index
            jobs.append((instance.part(stops, vehicles), solution, share, seed, terms))
        outcomes = list(filter(None, part.run(_search_region, jobs, workers.executor, parallel)))
        if len(outcomes) < len(regions):
            break
        current = _merged(instance, outcomes, [region.stops for region in regions])
        best = min(current, best, key=_score)
        budget.report(span[1], best.objective)
    return best


def _search_region(
    instance: Instance, solution: Solution, budget: Budget, seed: tuple[int, ...], terms: _Round
) -> Scored | None:
    """The best legal plan near the end of this part of the cooling, or else the one given.

    A region whose legs are estimates is first measured and repaired. The result is None if it is
    told to stop before that and may give up.
    """
    budget = budget.restarted()
    if instance.distances.lookup is not None:
        if terms.may_give_up and budget.stopped():
            return None
        instance = instance.measured()
        annealer = Annealer(instance, solution, instance.neighbours(), seed)
        annealer.repair(Budget(math.inf, _REPAIR_EFFORT * len(instance)))
        if not (repaired := annealer.best()).legal:
            return repaired
        solution, least = repaired.solution, _LEAST_EFFORT * len(instance)
        if budget.iterations is None:
            too_short = budget.seconds_left * _LOOKUP_ITERATIONS_PER_SECOND < least
            counted = Budget(math.inf, least, stopped=budget.stopped)
            budget = (
                counted if too_short else replace(budget, seconds=budget.seconds_left).restarted()
            )
    neighbours = instance.neighbours(0 if budget.is_over() else None)
    annealer = Annealer(instance, solution, neighbours, seed)
    given = replace(annealer.best(), penalties=terms.penalties)
    if terms.headroom < math.inf:
        annealer.cap(given.objective * terms.headroom)
    annealer.set_penalties(terms.penalties)
    late = terms.hot * (terms.cold / terms.hot) ** 0.8
    annealer.cool(budget.part(0.0, 0.8), terms.hot, late)
    if budget.is_over():
        return annealer.best()
    annealer.forget_best()
    annealer.cool(budget.part(0.8, 1.0), late, terms.cold)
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
    penalties = [outcome.penalties for outcome in outcomes if outcome.penalties]
    return Scored(
        solution, score, objective, tuple(np.median(penalties, axis=0)) if penalties else ()
    )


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
