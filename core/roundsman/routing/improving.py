"""Spending the budget on a legal plan: whole, region by region, or trip by trip."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman.routing.annealer import Annealer, Outcome
from roundsman.routing.budget import Budget
from roundsman.routing.dispatching import trip_lengths
from roundsman.routing.draft import Draft
from roundsman.routing.job import Job
from roundsman.routing.regions import count_regions, split
from roundsman.routing.touring import shortest_round

_ITERATIONS_PER_SECOND = 250_000  # a rough figure, used only to shape the schedule
_CHAIN_EFFORT = 4000  # iterations per stop; beyond this a fresh chain gains more than a longer one
_MOST_CHAINS = 30
_QUENCH_SHARE = 0.02  # of the first chain is cold, to have a good plan at once if told to stop
_LONG_TRIP = 150  # stops
_POLISH_SHARE = 0.4
_KICKS_PER_STOP = 100
_ITERATIONS_PER_KICK = 5


@dataclass(frozen=True)
class Crew:
    """Who does the work."""

    threads: int  # here
    executor: Executor | None  # for the regions of a large plan
    workers: int  # how many regions are searched at once
    seed: int


def improve(job: Job, first: Outcome, budget: Budget, crew: Crew) -> Draft:
    """A legal plan that is no worse than ``first``."""
    polishing = _polishing_share(job, first.draft, budget, crew)
    best, annealing = first, budget.part(0.0, 1 - polishing)
    if polishing < 1:
        # A counted run must not depend on the number of threads, so it is cut up as if for two.
        regions = count_regions(job, first.draft, crew.workers if budget.iterations is None else 2)
        if regions > 1:
            best = _by_regions(job, first, annealing, crew, regions)
        else:
            best = _whole(job, first, annealing, crew)
        budget.report(1 - polishing, best.objective)
    if not polishing:
        return best.draft
    draft = _polished(job, best.draft, budget.part(1 - polishing, 1.0), crew)
    driven = np.bincount(draft.vehicles, trip_lengths(job, draft))
    budget.report(1.0, driven.max() if job.objective == "longest" else driven.sum())
    return draft


def _polishing_share(job: Job, draft: Draft, budget: Budget, crew: Crew) -> float:
    """How much of the budget goes to 3-opt, which does better than annealing within a long trip."""
    if not job.only_length_counts:
        return 0.0
    homes = job.homes.territories[draft.stops]
    at_home = (homes >= 0) & (homes == draft.territories[draft.trip_of_entry])
    if (job.homes.fixed and at_home.all()) or len(job.fleet.numbers) * job.fleet.trips == 1:
        return 1.0
    if not job.homes.fixed and len(job) < _LONG_TRIP * len(draft):
        return 0.0
    effort = _effort(job, budget, crew.threads)
    return min(_POLISH_SHARE, _KICKS_PER_STOP * _ITERATIONS_PER_KICK / max(effort, 1))


def _effort(job: Job, budget: Budget, workers: int) -> float:
    """About how many iterations there will be for each stop."""
    timed = max(budget.seconds_left, 0.0) * workers * _ITERATIONS_PER_SECOND
    return (timed if budget.iterations is None else budget.iterations) / len(job)


def _temperatures(job: Job, draft: Draft, effort: float) -> tuple[float, float]:
    """The first and the last. Long trips need more heat, and a short budget allows less."""
    scale = job.unit
    if job.objective == "load-distance":  # most moves delay only a small part of the load
        scale = 0.1 * job.unit + 0.9 * job.length_cost * job.spacing
    elif job.objective == "longest":
        scale = 0.3 * job.unit
    for_trips = float(np.clip((len(job) / len(draft) / 30) ** 0.3, 0.6, 1.5))
    cold = 0.015 * scale
    return max(scale * for_trips * min(effort / 200, 1) ** 0.75, cold), cold


def _whole(job: Job, first: Outcome, budget: Budget, crew: Crew) -> Outcome:
    """Independent chains: one on each thread, and several in turn if the plan is small."""
    alone = budget.iterations is not None or job.rules.trip_rules
    effort = _effort(job, budget, 1)
    if job.rules.trip_rules:  # each move that is accepted waits for Python
        effort /= 30
    turns = int(np.clip(effort // _CHAIN_EFFORT, 1, _MOST_CHAINS))
    hot, cold = _temperatures(job, first.draft, effort / turns)
    neighbours = job.neighbours()

    def chains(thread: int) -> Outcome:
        best = first
        for turn in range(turns):
            if budget.is_over():
                break
            annealer = Annealer(job, first.draft, neighbours, (crew.seed, thread, turn), True)
            annealer.set_prices()
            quenched = turn / turns if turn else _QUENCH_SHARE / turns
            annealer.cool(budget.part(turn / turns, quenched), 3 * cold, cold)
            annealer.cool(budget.part(quenched, (turn + 1) / turns), hot, cold)
            best = min(best, annealer.best(), key=_score)
        return best

    threads = [(thread,) for thread in range(1 if alone else crew.threads)]
    return min(budget.run(chains, threads, None, crew.threads), key=_score)


def _by_regions(job: Job, first: Outcome, budget: Budget, crew: Crew, count: int) -> Outcome:
    """One cooling, in rounds. Each round cuts the plan anew and searches its regions apart."""
    workers = min(crew.workers, count)
    effort = _effort(job, budget, workers)
    hot, cold = _temperatures(job, first.draft, effort)
    rounds = int(np.clip(math.sqrt(effort) / 2, 1, 200))
    random = np.random.default_rng(crew.seed)
    best = current = first
    for done in range(rounds):
        if budget.is_over():
            break
        regions = split(job, current.draft, count, random)
        span = (done / rounds, (done + 1) / rounds)
        heat = [hot * (cold / hot) ** share for share in span]
        round_ = budget.part(*span)
        jobs = [
            (
                job.part(region.stops, region.vehicles),
                region.draft,
                round_.share(len(region.stops) / len(job), len(regions), workers, crew.executor),
                (crew.seed, done, index),
                current.prices,
                *heat,
            )
            for index, region in enumerate(regions)
        ]
        outcomes = round_.run(search_region, jobs, crew.executor, workers)
        current = _merged(job, outcomes, [region.stops for region in regions])
        best = min(best, current, key=_score)
        budget.report(span[1], best.objective)
    return best


def search_region(
    job: Job,
    draft: Draft,
    budget: Budget,
    seed: tuple[int, ...],
    prices: tuple[float, ...],
    hot: float,
    cold: float,
) -> Outcome:
    """The best legal plan near the end of this part of the cooling, or else the one given."""
    budget = budget.restarted()
    annealer = Annealer(job, draft, job.neighbours(0 if budget.is_over() else None), seed)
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


def _merged(job: Job, outcomes: list[Outcome], stops: list[IntArray]) -> Outcome:
    pairs = zip(outcomes, stops, strict=True)
    draft = Draft.joined(replace(o.draft, stops=numbers[o.draft.stops]) for o, numbers in pairs)
    objectives = [outcome.objective for outcome in outcomes]
    score, objective = sum(map(_score, outcomes)), sum(objectives)
    if job.objective == "longest":
        score, objective = score - objective + max(objectives), max(objectives)
    prices = [outcome.prices for outcome in outcomes if outcome.prices]
    return Outcome(draft, score, objective, tuple(np.median(prices, axis=0)) if prices else ())


def _score(outcome: Outcome) -> float:
    return outcome.score


def _polished(job: Job, draft: Draft, budget: Budget, crew: Crew) -> Draft:
    """Shorten each trip on its own. Ends early once more kicks would hardly find anything."""
    workers = min(crew.threads, len(draft))

    def polished(stops: IntArray, share: Budget) -> IntArray:
        share = share.restarted()
        if share.is_over():
            return stops
        kicks = min(_KICKS_PER_STOP * len(stops), len(stops) ** 2)
        if share.iterations is not None:
            kicks = min(kicks, share.iterations // _ITERATIONS_PER_KICK)
        ground = job.ground.part(stops)
        order = shortest_round(
            ground, kicks, ordered=True, seed=crew.seed, interrupted=share.is_over
        )
        return stops[order]

    jobs = [(s, budget.share(len(s) / len(job), len(draft), workers, None)) for s in draft.trips]
    return replace(draft, stops=np.concatenate(budget.run(polished, jobs, None, workers)))
