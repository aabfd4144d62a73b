"""The first legal plan: the best of the starts, repaired until it keeps every limit."""

import math
from dataclasses import replace

import numpy as np

from roundsman._support.phrases import listing
from roundsman.errors import NoPlanError
from roundsman.routing.annealer import Annealer
from roundsman.routing.budget import Budget
from roundsman.routing.instance import Homes, Instance
from roundsman.routing.kernels.arrays import BREACH, OVERLOAD, OVERRUN, TIME_WARP
from roundsman.routing.kernels.segments import UNLIMITED
from roundsman.routing.solution import Scored, Solution, Start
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
_SAVING_SHARE = 0.15  # of the budget, for doing without vehicles that have a fixed cost
_WORTH_SAVING = 0.02  # of the objective: the least fixed cost for which a vehicle is taken out


def given_plan(instance: Instance, start: Start | None) -> Scored | None:
    """The start's own routes with the stops that they lack put in, if that is legal."""
    if start is None or not start.routes:
        return None
    neighbours = instance.neighbours(_NEIGHBOURS)
    given = Annealer(instance, given_solution(instance, start), neighbours).best()
    return given if given.legal else None


def first_legal(instance: Instance, start: Start | None, budget: Budget) -> Scored:
    """The `best_start`; if that is not legal, after a long repair."""
    best = best_start(instance, start, budget)
    if not best.legal:
        best = _long_repair(replace(instance, seed=instance.seed + 1), best.solution, budget)
    return require_legal(instance, best)


def best_start(instance: Instance, start: Start | None, budget: Budget) -> Scored:
    """Of those that are legal or soon made so; failing that, the one that breaks the least."""
    trial = _TRIAL_SHARE * budget.seconds, 2000 + 2 * len(instance)
    starts = starting_solutions(instance, start, budget.part(0.0, 0.5))
    return min(_repaired(instance, each, _repair_budget(budget, *trial)) for each in starts)


def require_legal(instance: Instance, outcome: Scored) -> Scored:
    """The outcome if it is legal. Otherwise raises `NoPlanError`, naming what it breaks."""
    if outcome.legal:
        return outcome
    lengths = "a limit on distance" if instance.has_day else "the limit on distance or shift"
    if instance.distances.closed < math.inf:
        lengths = "the ban on closed legs" + f" or {lengths}" * instance.has_length_limit
    limits = ("the capacity", lengths, "a window or a vehicle's hours", "a rule")
    counts = (outcome.broken[kind] for kind in (OVERLOAD, OVERRUN, TIME_WARP, BREACH))
    broken = listing([limit for limit, count in zip(limits, counts, strict=True) if count])
    raise NoPlanError(f"The route search ended on a plan that still breaks {broken}.", False)


def serving_all(instance: Instance, first: Scored, budget: Budget) -> Scored:
    """With the stops that have no prize served too, if a repair finds room; or else as it is.

    Repair packs a fleet more tightly than putting left-out stops back one by one does.
    """
    if instance.forfeit not in instance.prizes[first.solution.missing(len(instance))]:
        return first
    prizes = np.where(instance.prizes == instance.forfeit, UNLIMITED, instance.prizes)
    strict = replace(instance, prizes=prizes)
    if not _could_serve(strict):
        return first
    outcome = _repaired(strict, first.solution, _trial_budget(budget, _SERVING_SHARE))
    return outcome if outcome.legal else first


def with_fewer_vehicles(instance: Instance, first: Scored, budget: Budget) -> Scored:
    """Without the vehicles that cost the most to send out, as long as a short repair allows.

    The annealing moves a few stops at a time, so it seldom empties a busy vehicle by itself.
    """
    if instance.homes.bind:
        return first
    trial = _trial_budget(budget, _SAVING_SHARE)
    while len(driven := np.unique(first.solution.vehicles)) > 1:
        solution, costs = first.solution, instance.terms(driven).fixed_cost
        sizes = np.bincount(solution.vehicles, solution.sizes)[driven]
        dearest = np.lexsort((sizes, -costs))[0]
        if costs[dearest] <= _WORTH_SAVING * first.objective:
            break
        cheaper = instance.vehicles[instance.terms(instance.vehicles).fixed_cost < costs[dearest]]
        smaller = replace(instance, vehicles=np.union1d(np.delete(driven, dearest), cheaper))
        if not _could_serve(smaller):
            break
        try:
            fewer = _repaired(smaller, solution.select(solution.vehicles != driven[dearest]), trial)
        except NoPlanError:  # the rules leave some stop none of the others
            break
        if not fewer < first:
            break
        first = fewer
    return first


def _could_serve(instance: Instance) -> bool:
    """Whether each stop that must be served may ride on some vehicle, and all have room in sum."""
    wanted, fleet, rules = ~instance.optional, instance.terms(instance.vehicles), instance.rules
    room = np.minimum(fleet.capacity, instance.demand.sum()) @ fleet.max_trips
    has_vehicle = rules.allowed[:, np.unique(fleet.column[fleet.max_trips > 0])].any(axis=1)
    has_room = instance.demand[wanted].sum() <= room * (1 + 1e-9)
    return bool(has_room and has_vehicle[rules.access[wanted]].all())


def with_real_shares(
    instance: Instance, start: Start | None, first: Scored, budget: Budget
) -> tuple[Instance, Scored]:
    """The instance with a floor on each trip's stops, and a legal plan that is nowhere below it.

    Trips with too few stops are filled up, unless the user drew them. Where that fails, their
    vehicles may stay at home. A trip that is neither filled nor emptied has its floor lowered.
    There are no floors at tidiness 0 or 1.
    """
    homes, solution = instance.homes, first.solution
    if start is None or homes.fixed or not len(homes.owners):
        return instance, first
    mean = len(solution.stops) / max(len(solution), 1)
    usual = min(max(math.ceil(_REAL_SHARE * mean), 2), int(mean))
    fullness = Annealer(instance, solution, judged=True).fullness()[: len(solution)].clip(min=1e-9)
    wanted = np.ceil(solution.sizes * _WELL_FILLED / fullness).clip(max=usual).astype(np.int64)
    # The new instance shares these two arrays, which are lowered as the trips are filled.
    least, staffed = np.full(len(homes.owners) + 1, usual), homes.staffed.copy()
    instance = replace(instance, homes=replace(homes, least_stops=least, staffed=staffed))
    np.minimum.at(least, solution.territories, wanted)
    for _ in range(2):
        lacking = (least[solution.territories] - solution.sizes).clip(0).sum()
        if lacking and not (start.drawn or start.routes):
            annealer = Annealer(instance, solution, instance.neighbours(_NEIGHBOURS), judged=True)
            annealer.fill(budget.extra(_FILLING_EFFORT * (lacking + 20), _TRIAL_SHARE))
            if (best := annealer.best()).legal:
                solution = best.solution
        short = solution.territories[solution.sizes < least[solution.territories]]
        staffed[short[short >= 0]] = False
    np.minimum.at(least, solution.territories, solution.sizes)
    return instance, Annealer(instance, solution).best()


def evened(instance: Instance, solution: Solution, budget: Budget) -> Solution:
    """With even working time, if that is asked for and a short search reaches it.

    A request to stop does not end this, because an uneven plan cannot be handed over.
    """
    if not (instance.even and len(solution)) or Annealer(instance, solution, judged=True).is_even:
        return solution
    annealer = Annealer(instance, solution, instance.neighbours(_NEIGHBOURS), judged=True)
    seconds = max(budget.seconds_left, _LEAST_SECONDS)
    annealer.even_out(Budget(seconds, _EVENING_EFFORT * len(instance)))
    return annealer.best().solution


def _long_repair(instance: Instance, solution: Solution, budget: Budget) -> Scored:
    """Spend what is left. A legal plan outranks a tidy one, so the second half ignores homes."""
    seconds = max(budget.seconds_left, _LEAST_SECONDS)
    least = _LEAST_ITERATIONS // (4 if instance.rules.trip_rules else 1) + 20 * len(instance)
    whole = _repair_budget(budget, seconds, max(budget.iterations or 0, least))
    if not instance.homes.bind:
        return _repaired(instance, solution, whole)
    outcome = _repaired(instance, solution, whole.part(0.0, 0.5))
    if outcome.legal:
        return outcome
    untidy = replace(instance, homes=Homes.none(np.full(len(instance), -1)))
    outcome = _repaired(untidy, outcome.solution, whole.part(0.5, 1.0))
    return _repaired(instance, outcome.solution, whole) if outcome.legal else outcome


def _trial_budget(budget: Budget, share: float) -> Budget:
    """This share from now on, for a trial that does not move the progress bar."""
    return replace(budget.restarted().part(0.0, share), span=(0.0, 0.0))


def _repair_budget(budget: Budget, seconds: float, iterations: int) -> Budget:
    """One that a request to stop does not end, because there is nothing to hand over yet."""
    counted = None if budget.iterations is None else iterations
    return Budget(seconds, counted, watcher=budget.watcher, span=(0.0, 0.0))


def _repaired(instance: Instance, solution: Solution, budget: Budget) -> Scored:
    if len(solution.stops) == len(instance) and solution.ordered:
        outcome = Annealer(instance, solution).best()  # which needs no neighbours
        if outcome.legal:
            return outcome
    neighbours = instance.neighbours(_NEIGHBOURS)
    if instance.rules.has_floors:  # a new trip breaks those, so under them none would be opened
        lifted = replace(instance, rules=instance.rules.without_floors())
        annealer = Annealer(lifted, solution, neighbours)
        annealer.repair(budget.part(0.0, 0.5))
        solution, budget = annealer.current(), budget.part(0.5, 1.0)
    annealer = Annealer(instance, solution, neighbours)
    annealer.repair(budget)
    return annealer.best()
