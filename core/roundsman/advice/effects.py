"""What a plan's rules do: whether each is slack, binding or broken, and what it costs.

A rule is *binding* when a trip sits at its limit, when EM ended with a price on it, or when it
forbids a move of one stop that would shorten the plan. Otherwise it is *slack*. The limits on
distance and time count as rules here.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, IntArray
from roundsman._support.phrases import clock, count, number
from roundsman._support.progress import Progress
from roundsman.advice.editing import fitted_means
from roundsman.errors import NoPlanError
from roundsman.model import constraints as limits
from roundsman.model.constraints import BALANCE, CAPACITY, Constraint, Description, Limit, spread
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Job
from roundsman.planning.faults import working_minutes
from roundsman.planning.flow import make_plan
from roundsman.planning.insertion import NOWHERE, Draft, detours, without
from roundsman.planning.plan import Plan
from roundsman.rules.conflicts import hard_names, only

CONTIGUOUS = "contiguous"
# The field of `Vehicle` that holds each. Its default is no limit.
_VEHICLE_LIMITS = {
    CAPACITY: "capacity",
    limits.MAX_DISTANCE: "max_trip_distance",
    limits.DAYS_DISTANCE: "max_distance",
    limits.SHIFT: "max_minutes",
    limits.HOURS: "latest",
    limits.BREAK: "break_minutes",
}
_OF_A_DAY = {limits.WINDOWS, *_VEHICLE_LIMITS} - {CAPACITY}  # these depend on the order of stops
_NEIGHBOURS = 12  # beside which a stop is tried
_MOVES_DRIVEN = 40  # to see what they break in a day
_AT_THE_EDGE = 0.5  # minutes


def rule_names(problem: Job) -> list[str]:
    """Everything that can make a plan illegal, the fleet's size and closed legs apart."""
    names = hard_names(problem.constraints)
    for name, field in _VEHICLE_LIMITS.items():
        if any(getattr(kind, field) != getattr(Vehicle(), field) for kind in problem.fleet.kinds):
            names.append(name)
    others = {
        limits.HOURS: problem.travel.has_clock and any(d.closes < math.inf for d in problem.depots),
        limits.WINDOWS: problem.windows is not None,
        BALANCE: problem.even_minutes,
        CONTIGUOUS: problem.contiguous,
    }
    return list(dict.fromkeys([*names, *(name for name, held in others.items() if held)]))


def obeying_only(problem: Job, names: Collection[str]) -> Job:
    """The job under these rules alone. What only steers EM stays, unless it is a preference."""
    lifted = [field for name, field in _VEHICLE_LIMITS.items() if name not in names]
    always_open = tuple(depot._replace(closes=math.inf) for depot in problem.depots)
    rules = problem.rules
    return replace(
        problem.with_vehicles(**{field: getattr(Vehicle(), field) for field in lifted}),
        rules=replace(only(rules, names), holds=rules.holds, updates=rules.updates),
        depots=problem.depots if limits.HOURS in names else always_open,
        windows=problem.windows if limits.WINDOWS in names else None,
        even_minutes=problem.even_minutes and BALANCE in names,
        contiguous=problem.contiguous and CONTIGUOUS in names,
    )


def rule_costs(
    plan: Plan,
    names: Sequence[str] | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> dict[str, float | None]:
    """What lifting each rule alone would save: distance, effort, or money; see `counted`.

    It is None where no plan was found, or the two plans leave out different numbers of stops.

    These are estimates: both plans come from a search, with one seed and one budget. A rule never
    costs less than nothing, since the plan that obeys it stays legal without it.

    Args:
        plan: A legal plan.
        names: The rules to try, as `rule_status` names them. Default: all.
        progress, executor: As for `solve`.
    """
    everything = rule_names(plan.problem) + [p.name for p in plan.problem.constraints.penalties]
    wanted = everything if names is None else [name for name in names if name in everything]
    problem = _repeatable(plan)

    def planned(job: Job, done: int) -> Plan | None:
        if progress is not None:
            progress.report("Planning without each rule in turn", done / (len(wanted) + 1))
        try:
            return make_plan(job, executor=executor)
        except NoPlanError:
            return None

    obeying = planned(problem, 0) or plan
    return {
        name: _saving(obeying, planned(obeying_only(problem, set(everything) - {name}), done))
        for done, name in enumerate(wanted, 1)
    }


def counted(plan: Plan) -> tuple[float, str]:
    """The figure of which `rule_costs` gives a part, and its unit."""
    problem = plan.problem
    if problem.objective in ("cost", "waiting") or problem.prizes is not None:
        return plan.objective, ""
    return plan.effort, problem.travel.unit if problem.travel.effort is None else "in effort"


def _saving(obeying: Plan, lifted: Plan | None) -> float | None:
    if lifted is None or lifted.unserved != obeying.unserved:
        return None
    return max(counted(obeying)[0] - counted(lifted)[0], 0.0)


def _repeatable(plan: Plan) -> Job:
    """The job from the plan's own territories, with steps counted so that no clock adds noise.

    A plan that is being kept is let go: it would hold the stops in place with or without a rule.
    """
    problem = replace(plan.problem, kept=None).with_options(means=fitted_means(plan), keep=None)
    if problem.settings.iterations is not None or problem.rules.trip_rules:
        return problem
    return problem.with_options(iterations=40_000 + 40 * len(problem.stops), seconds=None)


class Status(NamedTuple):
    rule: str
    state: Literal["slack", "binding", "broken", "preference", "effort"]
    detail: str


def rule_status(plan: Plan) -> list[Status]:
    """One entry for each rule and limit: its name, its state, and a sentence with the figures.

    Args:
        plan: Legal or not. Only the checker's faults make a rule broken.
    """
    faults: dict[str, list[str]] = {}
    for fault in plan.faults:
        faults.setdefault(fault.rule, []).append(fault.message)
    idle = (Status(name, "slack", "No trip is driven.") for name in rule_names(plan.problem))
    found = {each.rule: each for each in (_Inspector(plan).statuses() if plan.trips else idle)}
    for name, messages in faults.items():
        more = f" And {len(messages) - 1} more." if len(messages) > 1 else ""
        found[name] = Status(name, "broken", messages[0] + more)
    return list(found.values())


class _Inspector:
    """A plan that has trips, with the moves of single stops that would shorten it."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.labelling = plan, plan.labelling
        if plan.problem.fleet.has_names:
            self.labelling = replace(self.labelling, name=plan.problem.fleet.name)
        self.stops, self.targets = _shortening_moves(plan, self.labelling.labels)

    def statuses(self) -> Iterator[Status]:
        plan, constraints = self.plan, self.plan.problem.constraints
        for constraint in constraints.on_trips:
            if not (isinstance(constraint, Limit) and constraint.negated):
                yield self.of_constraint(constraint)
        for name in rule_names(plan.problem):
            if name in _OF_A_DAY:
                description = _windows(plan) if name == limits.WINDOWS else _driving(plan, name)
                yield self.verdict(name, description, self.blocked_in_the_day(name))
        if plan.problem.even_minutes:
            work = working_minutes(plan.problem, plan.trips).values()
            facts = f"Vehicles work {min(work):,.0f} to {max(work):,.0f} minutes."
            yield Status(BALANCE, "binding", facts)
        for required in constraints.must_serve:
            tight = len(plan.left_out) > 0
            facts = f"Protects {count(len(required.stops), 'stop')}."
            facts += f" {len(plan.left_out):,} of the others are left out." * tight
            yield Status(required.name, "binding" if tight else "slack", facts)
        for penalty in constraints.penalties:
            yield Status(penalty.name, "preference", "Steers EM, and cannot be broken.")

    def of_constraint(self, constraint: Constraint) -> Status:
        problem, name = self.plan.problem, constraint.name
        facts, tight = constraint.describe(self.labelling)
        blocked = constraint.forbids(self.labelling, self.stops, self.targets)
        if self.is_priced(name):
            facts, tight = f"{facts} Priced by EM.", True
        if constraint is problem.capacity and problem.pickup is not None:
            peaks = [trip.schedule.aboard.max() for trip in self.plan.trips]
            facts += f" With pick-ups, the most aboard is {number(max(peaks))}."
            tight |= bool((peaks >= problem.capacity.upper_for(self.labelling.vehicles)).any())
            blocked |= self.blocked_in_the_day(name)
        return self.verdict(name, Description(facts, tight), blocked)

    def verdict(self, name: str, description: Description, blocked: BoolArray) -> Status:
        facts, held = description.sentence, len(np.unique(self.stops[blocked]))
        if held:
            facts += f" Keeps {count(held, 'stop')} from a shorter route."
        return Status(name, "binding" if held or description.tight else "slack", facts)

    def is_priced(self, name: str) -> bool:
        if self.plan.territories is None:
            return False
        step = self.plan.territories.history[-1]
        prices = zip(step.constraints.limits, step.prices, strict=False)
        return any(
            limit.name == name and np.abs(row).max() * np.abs(limit.values).max() > 1e-6
            for limit, row in prices
        )

    def blocked_in_the_day(self, name: str) -> BoolArray:
        blocked = np.zeros(len(self.stops), dtype=bool)
        blocked[:_MOVES_DRIVEN] = [name in draft.broken for draft in self.best_moves]
        return blocked

    @cached_property
    def best_moves(self) -> list[Draft]:
        """For each of the best moves, the day of the vehicle that takes the stop."""
        problem, routes = self.plan.problem, self.plan.routes
        return [
            Draft.of(problem, without(routes, stop), target).inserting(stop, tries=1)
            for stop, target in zip(self.stops[:_MOVES_DRIVEN], self.targets, strict=False)
        ]


def _shortening_moves(plan: Plan, labels: IntArray) -> tuple[IntArray, IntArray]:
    """Stops, and other trips on which they would shorten the plan. The best moves come first."""
    problem, everyone = plan.problem, np.arange(len(labels))
    before, after = np.full((2, len(labels)), NOWHERE)
    for trip in plan.trips:
        before[trip.stops], after[trip.stops] = trip.schedule.places[:-2], trip.schedule.places[2:]
        if not trip.schedule.returns:
            after[trip.stops[-1]] = NOWHERE
    nearest = problem.travel.neighbours(everyone, _NEIGHBOURS)
    stops, hosts = np.repeat(everyone, np.shape(nearest)[1]), np.ravel(nearest)
    across = (labels[stops] != labels[hosts]) & (labels[stops] >= 0) & (labels[hosts] >= 0)
    stops, hosts = stops[across], hosts[across]
    saved = detours(problem, before[stops], stops, after[stops]) - np.minimum(
        detours(problem, before[hosts], stops, hosts), detours(problem, hosts, stops, after[hosts])
    )
    best = np.argsort(-saved, kind="stable")[: np.count_nonzero(saved > 1e-9 * plan.distance)]
    stops, targets = stops[best], labels[hosts[best]]
    once = np.sort(np.unique(stops * len(plan.trips) + targets, return_index=True)[1])
    return stops[once], targets[once]


def _driving(plan: Plan, name: str) -> Description:
    """A limit on distance or time is tight when one more average stop would not fit."""
    if name == limits.BREAK:
        breaks = sum(trip.schedule.break_start is not None for trip in plan.trips)
        return Description(f"The plan has {count(breaks, 'break')}.")
    # The limit holds for each of these groups of trips: for each trip, or for each day.
    groups = [[t] for t in plan.trips] if name == limits.MAX_DISTANCE else list(plan.days.values())
    measure = "minutes" if name in (limits.SHIFT, limits.HOURS) else "distance"
    used = np.array([sum(getattr(trip, measure) for trip in group) for group in groups])
    sizes = np.array([sum(len(trip.stops) for trip in group) for group in groups])
    problem, lasts = plan.problem, [group[-1] for group in groups]
    vehicles = (problem.fleet.vehicle(last.vehicle - 1) for last in lasts)
    most = np.array([getattr(vehicle, _VEHICLE_LIMITS[name]) for vehicle in vehicles])
    if name == limits.MAX_DISTANCE:
        used = used + problem.stop_allowance * sizes
        spare, sentence = most - used, spread(used)
    elif name == limits.DAYS_DISTANCE:
        spare, sentence = most - used, f"The longest day has {number(used.max())}."
    elif name == limits.SHIFT:
        minutes = number(round(used.max(), 1))
        spare, sentence = most - used, f"The longest shift is {minutes} minutes."
    else:
        ends = np.array([t.schedule.arrivals[-1] for t in lasts if t.schedule.arrivals is not None])
        closes = np.append(np.full(len(problem.stops), np.inf), [d.closes for d in problem.depots])
        spare = np.minimum(most, closes[[last.places[-1] for last in lasts]]) - ends
        sentence = f"The last day ends at {clock(ends.max())}."
    return Description(sentence, bool((used / (sizes + 1) > spare).any()))


def _windows(plan: Plan) -> Description:
    windows, edges = plan.problem.windows, 0
    for trip in plan.trips:
        assert windows is not None
        assert trip.starts is not None
        apart = np.abs(windows[trip.stops].T - trip.starts)
        edges += int((apart.min(axis=(0, 1)) < _AT_THE_EDGE).sum())
    sentence = f"Service starts just as a window opens or closes at {count(edges, 'stop')}."
    return Description(sentence, edges > 0)
