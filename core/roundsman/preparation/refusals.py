"""Jobs that counting alone shows to be impossible, refused with the numbers.

A proof here covers every plan that the checker would pass. It offers no remedy, since a bound that
counting gives may not be enough: `advice.explain_failure` adds those that were tried.
"""

import math
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import BoolArray
from roundsman._support.phrases import at_least, count, listing, number
from roundsman.errors import NoPlanError
from roundsman.model.constraints import CAPACITY, TOLERANCE, Constraints, Limit
from roundsman.model.problem import Job, Problem
from roundsman.preparation import balance
from roundsman.preparation.reach import CLOSED_LEGS, HOURS, SHIFT, obstacles
from roundsman.preparation.trip_counts import fewest_trips
from roundsman.reading.vocabulary import measure_of
from roundsman.rules.conflicts import ConflictError, hard_names, only, refuse_conflicts

_MOST_NAMED = 5


def refuse_impossible(job: Job) -> None:
    """Raise a proved `NoPlanError` for a job that no search could solve."""
    problem = balance.unbalanced(job) if balance.is_guessed(job) else job
    ids, fleet = problem.stops.ids, problem.fleet
    required = _required(problem)
    if not required.any():
        return
    rules = _binding(problem.constraints, required)
    try:  # rules that contradict each other come first, since no fleet would help
        refuse_conflicts(_binding(balance.unbalanced(job).rules, required), ids, None, None)
    except ConflictError as first:
        others = only(rules, set(hard_names(rules)) - {*first.names, CAPACITY})
        try:
            refuse_conflicts(others, ids, fleet.size, fleet.trips)
        except ConflictError as more:
            names, conflicts = first.names + more.names, first.conflicts + more.conflicts
            raise ConflictError(f"{first.reason} {more.reason}", names, (), conflicts) from None
        raise
    _refuse_out_of_reach(problem, required)
    _refuse_too_little_room(problem, required)
    _refuse_short_days(problem, required)
    refuse_conflicts(rules, ids, fleet.size, fleet.trips)


def no_packing(problem: Problem, proved: bool) -> NoPlanError:
    """The error for a fleet with room enough in sum, into which the stops still do not go."""
    reason = (
        f"In sum, {_fleet(problem)} would have room for the stops, but "
        f"{'no packing exists' if proved else 'no packing was found'} that keeps every stop whole."
    )
    return ConflictError(reason, [CAPACITY]) if proved else NoPlanError(reason, proved=False)


def _required(problem: Problem) -> BoolArray:
    """(N,) the stops that every legal plan serves: ``together`` takes all of its stops or none."""
    bundles = problem.rules.bundles(len(problem.stops))
    return np.isin(bundles, bundles[~problem.optional])


def _binding(rules: Constraints, required: BoolArray) -> Constraints:
    """What the rules ask of the required stops, whichever of the others are served."""
    if required.all():
        return rules
    return Constraints(
        limits=tuple(
            Limit(limit.name, limit.values * required, limit.upper)
            for limit in rules.limits
            if min(limit.values.min(), limit.upper.min()) >= 0
        ),
        bans=tuple(replace(ban, stops=ban.stops[required[ban.stops]]) for ban in rules.bans),
        together=tuple(link for link in rules.together if required[link.stops].all()),
        apart=tuple(replace(link, stops=link.stops[required[link.stops]]) for link in rules.apart),
        distinct=tuple(
            replace(rule, codes=np.where(required, rule.codes, -1), lower=0.0)
            for rule in rules.distinct
        ),
    )


def _refuse_out_of_reach(problem: Problem, required: BoolArray) -> None:
    found = obstacles(problem, np.flatnonzero(required))
    if not found:
        return
    worst = sorted(found, key=lambda stop: found[stop].limit - found[stop].needs)[:_MOST_NAMED]
    unit, names = problem.travel.unit, list(dict.fromkeys(each.rule for each in found.values()))
    sentences = [f"Stop {problem.stops.ids[stop]} {found[stop].said(unit)}." for stop in worst]
    if len(found) > len(worst):
        sentences.append(f"In all, no vehicle can serve {count(len(found), 'stop')}.")
    if CLOSED_LEGS in names:
        sentences.append("A leg is closed if its cell is blank, or far beyond all others.")
    if CAPACITY in names:
        sentences.append("A load that may be split needs a row for each part.")
    raise ConflictError(" ".join(sentences), names)


def _refuse_too_little_room(problem: Problem, required: BoolArray) -> None:
    fleet = problem.fleet
    if problem.capacity is None or fleet.counts is None or fleet.total_trips == math.inf:
        return
    kinds = zip(fleet.kinds, fleet.counts, strict=True)
    room = sum(n * (kind.trips or 0) * kind.capacity for kind, n in kinds if n)
    for what, loads in (("stops", problem.stops.demand), ("pick-ups", problem.pickup)):
        if loads is None:
            continue
        if (total := loads[required].sum()) > room * (1 + 2 * TOLERANCE):
            which = what if required.all() else f"{what} that must be served"
            weighed = measure_of(problem.stops.columns.demand or "") in (None, "weight")
            verb = "weigh" if weighed else "add up to"
            carry = "carries" if fleet.size == 1 else "carry"
            raise ConflictError(
                f"The {which} {verb} {number(total)}, but {_fleet(problem)} {carry} {number(room)}."
                + _lower_bounds(problem, total),
                [CAPACITY],
            )
        alone = Constraints(limits=(replace(problem.capacity, values=loads * required),))
        if fewest_trips(problem, alone) > fleet.total_trips:
            raise no_packing(problem, proved=True)


def _lower_bounds(problem: Problem, total: float) -> str:
    if len(problem.fleet.kinds) > 1:
        return ""
    (kind,) = problem.fleet.kinds
    vehicles = math.ceil(total / (kind.capacity * (kind.trips or 1)) * (1 - TOLERANCE))
    return (
        f" Counting gives a lower bound of {vehicles:,} on the vehicles, or of "
        f"{at_least(total / problem.fleet.total_trips)} on the capacity, which may not be enough."
    )


def _fleet(problem: Problem) -> str:
    fleet = problem.fleet
    vehicles, sizes = count(fleet.size or 0, "vehicle"), fleet.capacities
    size = number(sizes[0]) if len(set(sizes)) == 1 else listing(map(number, sizes))
    if fleet.trips == 1:
        return f"{vehicles} of {size}"
    trips = "any number of trips" if fleet.trips is None else f"{fleet.total_trips:,.0f} trips"
    return f"{vehicles} of {size} on {trips}"


def _refuse_short_days(problem: Problem, required: BoolArray) -> None:
    fleet = problem.fleet
    if fleet.counts is None or not problem.travel.has_clock:
        return
    hours = np.array([max(kind.latest - kind.earliest, 0.0) for kind in fleet.kinds])
    shifts = np.array([kind.max_minutes for kind in fleet.kinds])
    time = np.repeat(np.minimum(hours, shifts), fleet.counts).sum()
    if (service := problem.service[required].sum()) > time * (1 + 1e-8):
        raise ConflictError(
            f"Serving the stops takes {number(service)} minutes before any driving, but "
            f"{count(sum(fleet.counts), 'vehicle')} can work {number(time)}.",
            [SHIFT] * bool((shifts <= hours).any()) + [HOURS] * bool((hours < shifts).any()),
        )
