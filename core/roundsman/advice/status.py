"""Whether each rule is slack, binding or broken in a plan.

A rule is *binding* when a trip sits at its limit, when EM ended with a price on it, or when it
forbids a move of one stop that would shorten the plan. Otherwise it is *slack*.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import clock, count, number
from roundsman.advice.trials import rule_names
from roundsman.model.constraints import BALANCE, Constraint, Description, Labelling, Limit, spread
from roundsman.planning.faults import working_minutes
from roundsman.planning.insertion import NOWHERE, day_of, detours, inserted, strain
from roundsman.planning.plan import Plan
from roundsman.preparation.reach import BREAK, DAYS_DISTANCE, HOURS, MAX_DISTANCE, SHIFT, WINDOWS

_NEIGHBOURS = 12  # beside which a stop is tried
_MOVES_DRIVEN = 40  # to see what they break in a day
_AT_THE_EDGE = 0.5  # minutes

State = Literal["slack", "binding", "broken", "preference"]


class Status(NamedTuple):
    rule: str
    state: State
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
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        stops, vehicles = [t.stops for t in plan.trips], [t.vehicle - 1 for t in plan.trips]
        self.labelling = Labelling.of(stops, vehicles, len(plan.problem.stops))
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
                yield self.verdict(name, _OF_A_DAY[name](plan), self.blocked_in_the_day(name))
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
        blocked[: len(self.broken_by_moves)] = [name in rules for rules in self.broken_by_moves]
        return blocked

    @cached_property
    def broken_by_moves(self) -> list[frozenset[str]]:
        """For each of the best moves, what it breaks in the day of the vehicle that takes it."""
        problem, routes, broken = self.plan.problem, self.plan.routes, []
        for stop, target in zip(self.stops[:_MOVES_DRIVEN], self.targets, strict=False):
            without = [route._replace(stops=route.stops[route.stops != stop]) for route in routes]
            day = inserted(problem, *day_of(without, target), stop, tries=1)
            broken.append(strain(problem, day).rules)
        return broken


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


# A limit on distance or time is tight when one more average stop would not fit.


def _max_distance(plan: Plan) -> Description:
    sizes = np.array([len(trip.stops) for trip in plan.trips])
    lengths = np.array([trip.distance for trip in plan.trips]) + plan.problem.stop_allowance * sizes
    tight = (lengths + lengths / (sizes + 1) > plan.problem.fleet.max_trip_distance).any()
    return Description(spread(lengths), bool(tight))


def _days_distance(plan: Plan) -> Description:
    distances = _by_day(plan, "distance")
    tight = _nearly_full(plan, distances, _of_vehicles(plan, "max_distance") - distances)
    return Description(f"The longest day has {number(distances.max())}.", tight)


def _shift(plan: Plan) -> Description:
    minutes = _by_day(plan, "minutes")
    tight = _nearly_full(plan, minutes, _of_vehicles(plan, "max_minutes") - minutes)
    return Description(f"The longest shift is {number(round(minutes.max(), 1))} minutes.", tight)


def _hours(plan: Plan) -> Description:
    problem, lasts = plan.problem, [day[-1].schedule for day in plan.days.values()]
    ends = np.array([last.arrivals[-1] for last in lasts if last.arrivals is not None])
    closing = [
        problem.depots[last.places[-1] - len(problem.stops)].closes if last.returns else np.inf
        for last in lasts
    ]
    spare = np.minimum(_of_vehicles(plan, "latest"), closing) - ends
    tight = _nearly_full(plan, _by_day(plan, "minutes"), spare)
    return Description(f"The last day ends at {clock(ends.max())}.", tight)


def _break(plan: Plan) -> Description:
    breaks = sum(trip.schedule.break_start is not None for trip in plan.trips)
    return Description(f"The plan has {count(breaks, 'break')}.")


def _windows(plan: Plan) -> Description:
    assert plan.problem.windows is not None
    edges = 0
    for trip in plan.trips:
        assert trip.starts is not None
        apart = np.abs(plan.problem.windows[trip.stops].T - trip.starts)
        edges += int((apart.min(axis=(0, 1)) < _AT_THE_EDGE).sum())
    sentence = f"Service starts just as a window opens or closes at {count(edges, 'stop')}."
    return Description(sentence, edges > 0)


def _by_day(plan: Plan, measure: str) -> FloatArray:
    return np.array([sum(getattr(trip, measure) for trip in day) for day in plan.days.values()])


def _of_vehicles(plan: Plan, field: str) -> FloatArray:
    return np.array([getattr(plan.problem.fleet.vehicle(v - 1), field) for v in plan.days])


def _nearly_full(plan: Plan, used: FloatArray, spare: FloatArray) -> bool:
    sizes = np.array([sum(len(trip.stops) for trip in day) for day in plan.days.values()])
    return bool((used / (sizes + 1) > spare).any())


_OF_A_DAY = {
    MAX_DISTANCE: _max_distance,
    DAYS_DISTANCE: _days_distance,
    SHIFT: _shift,
    HOURS: _hours,
    BREAK: _break,
    WINDOWS: _windows,
}
