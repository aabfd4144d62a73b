"""Whether each rule is slack, binding or broken in a plan.

A rule is *binding* when a trip sits at its limit, when EM ended with a price on it, or when it
forbids a move of one stop that would shorten the plan. Otherwise it is *slack*.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman._support.phrases import count, listing, number
from roundsman.advice.moves import Places, shortening_moves
from roundsman.model.constraints import Ban, Distinct, Limit, Link, TripRule
from roundsman.planning.plan import Plan

_TRIED_PER_PYTHON_RULE = 40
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
    found = {status.rule: status for status in _Inspector(plan).statuses()}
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
        yield from map(self.limit, constraints.limits)
        yield from self.lengths()
        yield from map(self.ban, constraints.bans)
        yield from map(self.together, constraints.together)
        yield from map(self.apart, constraints.apart)
        yield from map(self.distinct, constraints.distinct)
        yield from map(self.trip_rule, constraints.trip_rules)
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
        facts = _spread(totals) + " Priced by EM." * priced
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

    def lengths(self) -> Iterator[Status]:
        """The limits on distance and time: binding when one more average stop would not fit."""
        problem, trips = self.plan.problem, self.plan.trips
        sizes = np.array([len(trip.stops) for trip in trips])
        if np.isfinite(problem.fleet.max_trip_distance):
            lengths = np.array([trip.distance for trip in trips]) + problem.stop_allowance * sizes
            tight = (lengths + lengths / (sizes + 1) > problem.fleet.max_trip_distance).any()
            yield Status("max distance", "binding" if tight else "slack", _spread(lengths))
        if np.isfinite(problem.fleet.max_minutes):
            driven = np.unique(self.vehicles, return_inverse=True)[1]
            minutes = np.bincount(driven, [trip.minutes or 0.0 for trip in trips])
            longer = minutes + minutes / (np.bincount(driven, sizes) + 1)
            tight = (longer > problem.fleet.max_minutes).any()
            facts = f"The longest shift is {number(round(minutes.max(), 1))} minutes."
            yield Status("shift", "binding" if tight else "slack", facts)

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
        vehicles = np.unique(self.vehicles[self.places.trip[rule.stops]]) + 1
        where = f"vehicle{'s' * (len(vehicles) > 1)} {listing(vehicles)}"
        return f"{count(len(rule.stops), 'stop')} on {where}."

    def distinct(self, distinct: Distinct) -> Status:
        codes, trips, width = distinct.codes, self.places.trip, distinct.codes.max() + 2
        counted = (codes >= 0) & (trips >= 0)
        pairs = np.unique(trips[counted] * width + codes[counted])
        variety = np.bincount(pairs // width, minlength=len(self.plan.trips))
        moved, target = codes[self.moves.stops], self.moves.target
        new_there = (moved >= 0) & ~np.isin(target * width + moved, pairs)
        blocked = new_there & (variety[target] >= distinct.upper)
        tight = variety.max() >= distinct.upper or 0 < variety.min() <= distinct.lower
        return self.verdict(
            distinct.name, _spread(variety.astype(np.float64)), blocked, bool(tight)
        )

    def trip_rule(self, rule: TripRule) -> Status:
        trips = [trip.stops for trip in self.plan.trips]
        blocked = np.zeros(len(self.moves.stops), dtype=bool)
        for index in range(min(len(blocked), _TRIED_PER_PYTHON_RULE)):
            stop, source, target = (column[index] for column in self.moves)
            changed = trips[source][trips[source] != stop], np.append(trips[target], stop)
            blocked[index] = any(rule.excess(stops) > 0 for stops in changed)
        facts = f"The worst trip scores {number(max(map(rule.excess, trips)))}."
        return self.verdict(rule.name, facts, blocked)


def _spread(totals: FloatArray) -> str:
    least, most = number(totals.min()), number(totals.max())
    return f"Every trip has {most}." if least == most else f"Trips have {least} to {most}."
