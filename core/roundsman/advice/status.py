"""Whether each rule is slack, binding or broken in a plan.

A rule is *binding* when a trip sits at its limit, when EM ended with a price on it, or when it
forbids a move of one stop that would shorten the plan. Otherwise it is *slack*.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman._support.phrases import count, listing, number
from roundsman.advice.day_status import day_facts, spread
from roundsman.advice.moves import Places, day_of, inserted, shortening_moves, strain
from roundsman.advice.relaxing import rule_names
from roundsman.model.constraints import Ban, Distinct, Limit, Link, TripRule
from roundsman.planning.plan import Plan

_MOVES_TRIED = 40  # on a Python rule, or by driving the day
_NEAR = 1e-9

State = Literal["slack", "binding", "broken", "preference"]


class Status(NamedTuple):
    rule: str
    state: State
    detail: str


def rule_status(plan: Plan) -> list[Status]:
    """One entry for each rule and limit. Only the checker's faults make one broken."""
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
        self.places = Places.of(plan)
        self.moves = shortening_moves(plan, self.places)
        self.vehicles = np.array([trip.vehicle - 1 for trip in plan.trips], dtype=np.int64)
        sizes = np.array([len(trip.stops) for trip in plan.trips])
        self.leaves_a_trip = sizes[self.moves.source] > 1  # an emptied trip has no limits to meet

    def statuses(self) -> Iterator[Status]:
        constraints = self.plan.problem.constraints
        yield from (self.limit(limit) for limit in constraints.limits if not limit.negated)
        yield from self.day()
        yield from map(self.ban, constraints.bans)
        yield from map(self.together, constraints.together)
        yield from map(self.apart, constraints.apart)
        yield from map(self.distinct, constraints.distinct)
        yield from map(self.trip_rule, constraints.trip_rules)
        for required in constraints.must_serve:
            tight = len(self.plan.left_out) > 0
            facts = f"Protects {count(len(required.stops), 'stop')}."
            facts += f" {len(self.plan.left_out):,} of the others are left out." * tight
            yield Status(required.name, "binding" if tight else "slack", facts)
        for penalty in constraints.penalties:
            yield Status(penalty.name, "preference", "Steers EM, and cannot be broken.")

    def verdict(self, name: str, facts: str, blocked: BoolArray, tight: bool = False) -> Status:
        held = len(np.unique(self.moves.stops[blocked]))
        if held:
            facts += f" Keeps {count(held, 'stop')} from a shorter route."
        return Status(name, "binding" if held or tight else "slack", facts)

    def limit(self, limit: Limit) -> Status:
        totals = np.array([limit.values[trip.stops].sum() for trip in self.plan.trips])
        upper, moved = limit.upper_for(self.vehicles), limit.values[self.moves.stops]
        margin = _NEAR * np.abs(totals).max(initial=0.0)
        source, target = self.moves.source, self.moves.target

        def outside(amounts: FloatArray, uppers: FloatArray, by: float) -> BoolArray:
            return (amounts > uppers + by) | (amounts < limit.lower - by)

        blocked = outside(totals[target] + moved, upper[target], margin)
        blocked |= outside(totals[source] - moved, upper[source], margin) & self.leaves_a_trip
        priced = self.is_priced(limit.name)
        facts = spread(totals) + " Priced by EM." * priced
        if limit is self.plan.problem.capacity and self.plan.problem.pickup is not None:
            totals = np.array([trip.schedule.aboard.max() for trip in self.plan.trips])
            facts += f" With pick-ups, the most aboard is {number(totals.max())}."
            blocked |= self.blocked_by(limit.name)
        full = bool(outside(totals, upper, -margin - 1e-300).any())
        return self.verdict(limit.name, facts, blocked, priced or full)

    def is_priced(self, name: str) -> bool:
        if self.plan.territories is None:
            return False
        step = self.plan.territories.history[-1]
        prices = zip(step.constraints.limits, step.prices, strict=False)
        return any(
            limit.name == name and np.abs(row).max() * np.abs(limit.values).max() > 1e-6
            for limit, row in prices
        )

    def day(self) -> Iterator[Status]:
        for name, facts, tight in day_facts(self.plan):
            yield self.verdict(name, facts, self.blocked_by(name), tight)

    def blocked_by(self, name: str) -> BoolArray:
        blocked = np.zeros(len(self.moves.stops), dtype=bool)
        blocked[: len(self.broken_by_moves)] = [name in rules for rules in self.broken_by_moves]
        return blocked

    @cached_property
    def broken_by_moves(self) -> list[frozenset[str]]:
        """For each of the best moves, what it breaks in the day of the vehicle that takes it."""
        problem, routes, broken = self.plan.problem, self.plan.routes, []
        for stop, target in zip(self.moves.stops[:_MOVES_TRIED], self.moves.target, strict=False):
            without = [route._replace(stops=route.stops[route.stops != stop]) for route in routes]
            day = inserted(problem, *day_of(without, target), stop, tries=1)
            broken.append(strain(problem, day).rules)
        return broken

    def ban(self, ban: Ban) -> Status:
        allowed = ban.allows(self.vehicles[self.moves.target])
        blocked = np.isin(self.moves.stops, ban.stops) & ~allowed
        return self.verdict(ban.name, self.whereabouts(ban), blocked)

    def together(self, link: Link) -> Status:
        blocked = np.isin(self.moves.stops, link.stops)
        return self.verdict(link.name, self.whereabouts(link), blocked)

    def apart(self, link: Link) -> Status:
        taken = np.isin(self.moves.target, self.places.trip[link.stops])
        blocked = np.isin(self.moves.stops, link.stops) & taken
        return self.verdict(link.name, self.whereabouts(link), blocked)

    def whereabouts(self, rule: Ban | Link) -> str:
        trips = self.places.trip[rule.stops]
        vehicles = np.unique(self.vehicles[trips[trips >= 0]]) + 1
        if not len(vehicles):
            return f"{count(len(trips), 'stop')}, left out."
        where = f"vehicle{'s' * (len(vehicles) > 1)} {listing(vehicles)}"
        return f"{count(int((trips >= 0).sum()), 'stop')} on {where}."

    def distinct(self, distinct: Distinct) -> Status:
        codes, trips, width = distinct.codes, self.places.trip, distinct.codes.max() + 2
        counted = (codes >= 0) & (trips >= 0)
        pairs = np.unique(trips[counted] * width + codes[counted])
        variety = np.bincount(pairs // width, minlength=len(self.plan.trips))
        moved, target = codes[self.moves.stops], self.moves.target
        new_there = (moved >= 0) & ~np.isin(target * width + moved, pairs)
        blocked = new_there & (variety[target] >= distinct.upper)
        tight = variety.max() >= distinct.upper or 0 < variety.min() <= distinct.lower
        return self.verdict(distinct.name, spread(variety.astype(np.float64)), blocked, bool(tight))

    def trip_rule(self, rule: TripRule) -> Status:
        trips = [trip.stops for trip in self.plan.trips]
        blocked = np.zeros(len(self.moves.stops), dtype=bool)
        for index in range(min(len(blocked), _MOVES_TRIED)):
            stop, source, target = (column[index] for column in self.moves)
            changed = trips[source][trips[source] != stop], np.append(trips[target], stop)
            blocked[index] = any(rule.excess(stops) > 0 for stops in changed)
        facts = f"The worst trip scores {number(max(map(rule.excess, trips)))}."
        return self.verdict(rule.name, facts, blocked)
