"""Spending the budget on a plan: whole, region by region, or trip by trip.

A region is a set of whole vehicles, which can be searched independently of the rest. Where there
is no whole table of legs, each round asks for one table for each of its regions.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.routing.annealer import Annealer
from roundsman.routing.budget import Budget
from roundsman.routing.building import TIE_BREAKING
from roundsman.routing.distances import LARGEST_LOOKUP
from roundsman.routing.instance import Instance
from roundsman.routing.recombining import Pool
from roundsman.routing.solution import Scored, Solution
from roundsman.routing.touring import shortest_round

_ITERATIONS_PER_SECOND = 250_000  # a rough figure, used only to shape the schedule
_CHAIN_EFFORT = 4000  # iterations per stop; beyond this a fresh chain gains more than a longer one
_MOST_CHAINS = 30
_LENIENT_EFFORT = 40  # with less, a chain has no time to come back within the limits
_LENIENCE, _POOLED_LENIENCE = 0.25, 0.04  # shares of the trips, in a fresh and a recombined chain
_POOLED_STOPS = range(50, 700)  # in a larger job the relaxation takes too long
_POOLED_CHAINS, _POOLED_EFFORT = 10, 400  # the least of each
_FRESH_SHARE, _REHEAT = 0.3, 0.3  # of the chains start anew; the others at this part of the heat
_GATHER_FROM, _GATHER_EVERY = 0.35, 0.02  # shares of a chain
_QUENCH_SHARE = 0.02  # of the first chain is cold, to have a good plan at once if told to stop
_LONG_TRIP = 150  # stops
_POLISH_SHARE = 0.4
_KICKS_PER_STOP = 100
_ITERATIONS_PER_KICK = 5
_STOPS_PER_REGION = 2500
FEWEST_STOPS, _FEWEST_VEHICLES = 700, 5  # in a region
_LOOKUP_ITERATIONS_PER_SECOND = 150_000
_ROUND_EFFORT = 600  # iterations per stop; a round's tables take about half as long again
_LEAST_EFFORT = 100  # iterations per stop in a round with new tables, even past the deadline
_REPAIR_EFFORT = 200
# With fewer rounds the first regions' borders stay in the plan, so these are run past the deadline.
_LEAST_LOOKUP_ROUNDS, _MOST_LOOKUP_ROUNDS = 4, 30
_TIE_COST = 1e-4  # of a whole day's minutes, in units of the spacing; a vehicle costs twice that
_TIE_SHARE = 0.03  # of the seconds, at most


def improve(instance: Instance, first: Scored, budget: Budget) -> Scored:
    """A plan that is no worse than ``first``, which must be legal."""
    polishing = _polishing_share(instance, first.solution, budget)
    best, annealing = first, budget.part(0.0, 1 - polishing)
    if polishing < 1:
        # A counted run must not depend on the number of threads, so it is cut up as if for two.
        parallel = budget.workers if budget.iterations is None else 2
        regions = count_regions(instance, first.solution, parallel)
        if regions > 1:
            best = by_regions(instance, first, annealing, regions)
        else:
            best = _whole(instance, first, annealing.local())
        budget.report(1 - polishing, best.objective)
    if not polishing:
        return best
    solution = _polished(instance, best.solution, budget.local().part(1 - polishing, 1.0))
    driven = np.bincount(solution.vehicles, solution.lengths(instance.distances))
    objective = float(driven.max() if instance.objective == "longest" else driven.sum())
    budget.report(1.0, objective)
    return Scored(solution, best.score - best.objective + objective, objective)


def break_ties(instance: Instance, solution: Solution, budget: Budget) -> Solution:
    """Among the nearby plans of equal cost, one with fewer vehicles, and then with shorter days."""
    has_ties = instance.timed or (instance.has_day and instance.most_trips > 1)
    if not has_ties or instance.objective == "longest":
        return solution
    kinds, tie = instance.kinds.copy(), _TIE_COST * instance.unit
    kinds.fixed_cost += 2 * tie
    kinds.minute_cost += tie / (24 * 60)
    instance = replace(instance, kinds=kinds)
    annealer = Annealer(instance, solution, instance.neighbours(10), judged=True)
    annealer.cap(annealer.best().objective)
    for name, share in TIE_BREAKING.items():
        annealer.state[name] = share
    annealer.cool(budget.extra(100 + 10 * len(solution), _TIE_SHARE), 1e-6 * tie, 1e-6 * tie)
    return annealer.best().solution


def _effort(instance: Instance, budget: Budget, parallel: int) -> float:
    """About how many iterations there will be for each stop."""
    pace = _ITERATIONS_PER_SECOND / (3 if instance.timed else 1)
    if instance.distances.lookup:
        pace = _LOOKUP_ITERATIONS_PER_SECOND
    timed = max(budget.seconds_left, 0.0) * parallel * pace
    return (timed if budget.iterations is None else budget.iterations) / len(instance)


def _temperatures(instance: Instance, solution: Solution, effort: float) -> tuple[float, float]:
    """The first and the last. Long trips need more heat, and a short budget allows less."""
    scale, hottest_effort = instance.unit, 200  # with more effort the start is no hotter
    if instance.objective == "load-distance":  # most moves delay only a small part of the load
        scale = 0.1 * instance.unit + 0.9 * instance.length_cost * instance.spacing
        hottest_effort = 1800
    elif instance.objective == "longest":
        scale = 0.3 * instance.unit
    if instance.has_windows:  # a stop's useful neighbours lie farther off
        scale *= 2
    per_trip = len(solution.stops) / max(len(solution), 1)
    for_trips = float(np.clip((per_trip / 30) ** 0.3, 0.6, 1.5))
    for_effort = (min(effort, hottest_effort) / 200) ** 0.75
    cold = 0.015 * scale
    return max(scale * for_trips * for_effort, cold), cold


def _whole(instance: Instance, first: Scored, budget: Budget) -> Scored:
    """Independent chains: one on each thread, and several in turn if the plan is small."""
    alone = budget.iterations is not None or instance.rules.trip_rules
    effort = _effort(instance, budget, 1)
    if instance.rules.trip_rules:  # each move that is accepted waits for Python
        effort /= 30
    pooled = effort >= _POOLED_EFFORT and _can_recombine(instance)
    turns = effort // (_POOLED_EFFORT if pooled else _CHAIN_EFFORT)
    turns = int(np.clip(turns, _POOLED_CHAINS if pooled else 1, _MOST_CHAINS))
    lenient = instance.has_windows and effort >= _LENIENT_EFFORT
    hot, cold = _temperatures(instance, first.solution, effort / turns)
    neighbours = instance.neighbours()

    def chains(thread: int) -> Scored:
        best, pool = first, Pool(instance)
        for turn in range(turns):
            if budget.is_over():
                break
            start, heat, lenience = first.solution, hot, _LENIENCE
            if pooled and turn >= _FRESH_SHARE * turns:
                start = pool.recombined(np.random.default_rng((instance.seed, thread, turn)))
                heat, lenience = max(_REHEAT * hot, cold), _POOLED_LENIENCE
            annealer = Annealer(instance, start, neighbours, (thread, turn), judged=True)
            annealer.set_penalties()
            quenched = turn / turns if turn else _QUENCH_SHARE / turns
            annealer.cool(budget.part(turn / turns, quenched), 3 * cold, cold)
            part, due = budget.part(quenched, (turn + 1) / turns), _GATHER_FROM
            for spent in annealer.cooling(part, heat, cold, lenience * lenient):
                if pooled and spent >= due:
                    pool.gather(annealer)
                    due += _GATHER_EVERY
            best = min(best, annealer.best())
        return best

    return min(budget.run(chains, [(thread,) for thread in range(1 if alone else budget.threads)]))


def _can_recombine(instance: Instance) -> bool:
    """Whether a plan costs what its vehicles' days do, and a pool of them is likely to pay.

    Days from different depots seldom fit together, so there one long chain does better.
    """
    apart = instance.objective in ("distance", "cost", "waiting") and not instance.even
    apart &= not (instance.homes.bind or instance.rules.trip_rules)
    return apart and instance.has_day and instance.has_one_depot and len(instance) in _POOLED_STOPS


class _Round(NamedTuple):
    """What all the regions of one round are searched with."""

    penalties: tuple[float, ...]
    hot: float
    cold: float
    headroom: float  # the factor by which a region's objective may rise
    may_give_up: bool  # there is a legal plan already


def by_regions(instance: Instance, first: Scored, budget: Budget, count: int) -> Scored:
    """Rounds that each cut the plan anew into ``count`` regions, and search those apart.

    A plan on estimated legs becomes one on real legs, which is legal unless repair fails.
    """
    effort = _effort(instance, budget, min(budget.workers, count))
    least_rounds, rounds = 0, int(np.clip(effort**0.5 / 2, 1, 200))
    if instance.distances.lookup:
        least_rounds, effort = _LEAST_LOOKUP_ROUNDS, max(effort, _LEAST_EFFORT)
        rounds = int(np.clip(effort // _ROUND_EFFORT, least_rounds, _MOST_LOOKUP_ROUNDS))
    hot, cold = _temperatures(instance, first.solution, effort)
    best, current = first, replace(first, penalties=())  # a repair's penalties are far too high
    for done in range(rounds):
        over = budget.stopped() or (done >= least_rounds and budget.is_over())
        if over and (best.legal or done > 2):
            break
        span = done / rounds, (done + 1) / rounds
        heat = hot * (cold / hot) ** span[0], hot * (cold / hot) ** span[1]
        may_rise = 0 < current.objective < np.inf
        headroom = instance.ceiling / current.objective if may_rise else np.inf
        terms, part = _Round(current.penalties, *heat, headroom, best.legal), budget.part(*span)
        rng = np.random.default_rng((instance.seed, done))
        regions, jobs = split(instance, current.solution, count, rng), []
        for index, (stops, vehicles, solution) in enumerate(regions):
            share = part.share(len(stops) / len(instance), len(regions))
            jobs.append((instance.part(stops, vehicles), solution, share, (done, index), terms))
        outcomes = list(filter(None, part.run(_search_region, jobs)))
        if len(outcomes) < len(regions):
            break
        current = _merged(instance, outcomes, regions)
        best = current if current.score <= best.score else best
        budget.report(span[1], best.objective)
    return best


def _search_region(
    instance: Instance, solution: Solution, budget: Budget, chain: tuple[int, ...], terms: _Round
) -> Scored | None:
    """The best legal plan near the end of this part of the cooling, or else the one given.

    A region whose legs are estimates is first measured and repaired. The result is None if it is
    told to stop before that and may give up.
    """
    budget = budget.restarted()
    if instance.distances.lookup:
        if terms.may_give_up and budget.stopped():
            return None
        instance = replace(instance, distances=instance.distances.measured())
        annealer = Annealer(instance, solution, instance.neighbours(), chain)
        annealer.repair(Budget(math.inf, _REPAIR_EFFORT * len(instance)))
        if not (repaired := annealer.best()).legal:
            return repaired
        solution, least = repaired.solution, _LEAST_EFFORT * len(instance)
        budget = replace(budget, seconds=budget.seconds_left).restarted()
        if budget.iterations is None and budget.seconds * _LOOKUP_ITERATIONS_PER_SECOND < least:
            budget = Budget(math.inf, least, stopped=budget.stopped)
    neighbours = None if budget.is_over() else instance.neighbours()
    annealer = Annealer(instance, solution, neighbours, chain)
    given = replace(annealer.best(), penalties=terms.penalties)
    if terms.headroom < math.inf:
        annealer.cap(given.objective * terms.headroom)
    annealer.set_penalties(terms.penalties)
    late = terms.hot * (terms.cold / terms.hot) ** 0.8
    annealer.cool(budget.part(0.0, 0.8), terms.hot, late)
    if budget.is_over():
        return annealer.best()
    annealer.state.best_score = math.inf  # so that a hot search returns a recent plan
    annealer.cool(budget.part(0.8, 1.0), late, terms.cold)
    found = annealer.best()
    return found if found.legal else given


class Region(NamedTuple):
    stops: IntArray  # their numbers in the whole instance
    vehicles: IntArray
    solution: Solution  # over the region's own numbers


def count_regions(instance: Instance, solution: Solution, workers: int) -> int:
    """Enough to keep each in a core's cache and the workers evenly busy; 1 for a small plan."""
    # Python rules run on one thread and need not pickle. Even work needs the whole fleet's mean.
    if instance.rules.trip_rules or instance.even:
        return 1
    vehicles = len(np.unique(solution.vehicles))
    if instance.distances.lookup:  # each region must fit into one table
        return max(min(math.ceil(len(instance) / LARGEST_LOOKUP), vehicles), 1)
    most = min(len(instance) // FEWEST_STOPS, vehicles // _FEWEST_VEHICLES)
    count = max(1, min(most, workers * math.ceil(len(instance) / (_STOPS_PER_REGION * workers))))
    return count - count % workers if count > workers else count


def split(
    instance: Instance, solution: Solution, count: int, rng: np.random.Generator
) -> list[Region]:
    """Regions of about equal size, with new borders at each call.

    Idle vehicles are dealt out, and a stop that is left out goes where its nearest served one does.
    """
    vehicles, owner = np.unique(solution.vehicles, return_inverse=True)
    owner_of_entry = np.repeat(owner, solution.sizes)
    sizes, points = np.bincount(owner_of_entry), instance.distances.points
    sums = [np.bincount(owner_of_entry, axis) for axis in points[solution.stops].T]
    centres = np.column_stack(sums) / sizes[:, None]
    sector_share = 0.9 if instance.objective == "load-distance" else 0.3  # of the rounds
    if rng.random() < sector_share:  # the regions are sectors round the depot
        around = instance.distances.bearings(centres).argsort(kind="stable")
        turned = np.roll(around, rng.integers(len(around)))
        groups = _in_shares(turned, sizes, np.arange(1, count) / count)
    else:
        groups = _bisected(np.arange(len(vehicles)), centres, sizes, count, rng)
    groups = [groups[index] for index in rng.permutation(count) if len(groups[index])]
    idle = np.setdiff1d(instance.vehicles, vehicles, assume_unique=True)
    missing = hosts = solution.missing(len(instance))
    if len(missing):
        hosts = owner_of_entry[KDTree(points[solution.stops]).query(points[missing])[1]]
    regions = []
    for index, group in enumerate(groups):
        own = solution.select(np.isin(owner, group))
        stops = np.append(own.stops, missing[np.isin(hosts, group)])
        spare = idle[index :: len(groups)][: None if instance.has_day else len(stops)]
        renumbered = replace(own, stops=np.arange(len(own.stops)))
        regions.append(Region(stops, np.append(vehicles[group], spare), renumbered))
    return regions


def _in_shares(order: IntArray, sizes: IntArray, shares: FloatArray) -> list[IntArray]:
    """Cut ``order`` where the running total of its sizes reaches each of these shares."""
    middles = sizes[order].cumsum() - sizes[order] / 2
    return np.split(order, middles.searchsorted(shares * sizes[order].sum()))


def _bisected(
    group: IntArray, centres: FloatArray, sizes: IntArray, count: int, rng: np.random.Generator
) -> list[IntArray]:
    """Halve again and again, across a random direction that leans to the group's long axis."""
    if count == 1 or not len(group):
        return [group] * count
    offsets = centres[group] - centres[group].mean(axis=0)
    direction = (offsets * rng.normal(size=(len(group), 1))).sum(axis=0)
    order = group[(offsets * direction).sum(axis=1).argsort(kind="stable")]
    first, second = _in_shares(order, sizes, np.array([count // 2 / count]))
    halves = ((first, count // 2), (second, count - count // 2))
    return [part for half, n in halves for part in _bisected(half, centres, sizes, n, rng)]


def _merged(instance: Instance, outcomes: list[Scored], regions: list[Region]) -> Scored:
    """The regions' outcomes as one plan, with the median of their penalties."""
    parts = [outcome.solution for outcome in outcomes]
    solution = Solution(
        np.concatenate([r.stops[part.stops] for r, part in zip(regions, parts, strict=True)]),
        np.concatenate([part.sizes for part in parts]),
        np.concatenate([part.vehicles for part in parts]),
        np.concatenate([part.territories for part in parts]),
    )
    objectives = [outcome.objective for outcome in outcomes]
    score, objective = sum(outcome.score for outcome in outcomes), sum(objectives)
    if score == math.inf:
        broken = tuple(np.sum([outcome.broken for outcome in outcomes], axis=0))
        return Scored(solution, score, objective, broken=broken)
    if instance.objective == "longest":
        score, objective = score - objective + max(objectives), max(objectives)
    known = [outcome.penalties for outcome in outcomes if outcome.penalties]
    return Scored(solution, score, objective, tuple(np.median(known, axis=0)) if known else ())


def _polishing_share(instance: Instance, solution: Solution, budget: Budget) -> float:
    """How much of the budget goes to 3-opt, which does better than annealing within a long trip."""
    if instance.has_day or not instance.only_length_counts:
        return 0.0
    homes = instance.homes.territories[solution.stops]
    at_home = (homes >= 0) & (homes == solution.territories[solution.trip_of_entry])
    one_trip = len(instance.vehicles) * instance.most_trips == 1
    only_order = one_trip or (instance.homes.fixed and at_home.all())
    if only_order and instance.distances.is_symmetric:  # else only annealing turns stretches round
        return 1.0
    if not instance.homes.fixed and len(instance) < _LONG_TRIP * len(solution):
        return 0.0
    effort = _effort(instance, budget, budget.threads)
    return min(_POLISH_SHARE, _KICKS_PER_STOP * _ITERATIONS_PER_KICK / max(effort, 1))


def _polished(instance: Instance, solution: Solution, budget: Budget) -> Solution:
    """Shorten each trip on its own. Ends early once more kicks would hardly find anything."""

    def polished(stops: IntArray, share: Budget) -> IntArray:
        share = share.restarted()
        if share.is_over():
            return stops
        kicks = min(_KICKS_PER_STOP * len(stops), len(stops) ** 2)
        if share.iterations is not None:
            kicks = min(kicks, share.iterations // _ITERATIONS_PER_KICK)
        trip, seed = instance.distances.part(stops), instance.seed
        return stops[shortest_round(trip, kicks, ordered=True, seed=seed, stopped=share.is_over)]

    jobs = [(s, budget.share(len(s) / len(instance), len(solution))) for s in solution.trips]
    return replace(solution, stops=np.concatenate(budget.run(polished, jobs)))
