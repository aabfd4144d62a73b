"""The numbers in a job that can be loosened, and the least loosening that gives a plan."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roundsman._support.phrases import rounded_up
from roundsman.advice.trials import Trials
from roundsman.model.constraints import Distinct, Limit
from roundsman.model.problem import Job
from roundsman.planning.plan import Plan

_MOST_HALVINGS = 10
_CLOSE_ENOUGH = 0.002


@dataclass(frozen=True)
class AdjustableLimit:
    """One bound. A lower bound is held negated, so that more is always looser."""

    name: str
    value: float
    whole: bool  # only whole numbers make sense
    set_to: Callable[[float], Job]  # the job with the bound at another value, or inf for none
    needed: Callable[[Plan], float]  # the tightest value that a given plan obeys
    lower: bool = False


def nearest_value(bound: AdjustableLimit, trials: Trials) -> float | None:
    """The tightest value of the bound at which a legal plan was found, by bisection."""
    plan = trials.attempt(bound.set_to(math.inf))
    if not isinstance(plan, Plan):
        return None
    fails, works = bound.value, rounded_up(bound.needed(plan))
    for _ in range(_MOST_HALVINGS):
        middle = (fails + works) / 2
        middle = max(math.floor(middle), math.floor(fails) + 1) if bound.whole else middle
        if middle >= works or (not bound.whole and works - fails < _CLOSE_ENOUGH * abs(works)):
            break
        outcome = trials.attempt(bound.set_to(middle))
        if outcome is None:
            break
        if isinstance(outcome, Plan):
            works = rounded_up(bound.needed(outcome))
        else:
            fails = middle
    if works <= bound.value:
        return None
    return -works + 0.0 if bound.lower else works


def adjustable_limits(problem: Job) -> Iterator[AdjustableLimit]:
    for limit in problem.constraints.limits:
        if limit.name != "balance":  # a switch, with no number that a user could change
            yield from _bounds_of_limit(problem, limit)
    for distinct in problem.constraints.distinct:
        yield from _bounds_of_distinct(problem, distinct)
    if math.isfinite(problem.fleet.max_trip_distance):
        yield AdjustableLimit(
            "max distance",
            problem.fleet.max_trip_distance,
            False,
            lambda value: problem.with_vehicles(max_trip_distance=value),
            lambda plan: max(
                t.distance + problem.stop_allowance * len(t.stops) for t in plan.trips
            ),
        )
    if math.isfinite(shift := problem.fleet.max_minutes):
        yield AdjustableLimit(
            "shift", shift, False, lambda v: problem.with_vehicles(max_minutes=v), _longest_shift
        )


def _longest_shift(plan: Plan) -> float:
    return max(sum(trip.minutes or 0.0 for trip in day) for day in plan.days.values())


def _bounds_of_limit(problem: Job, limit: Limit) -> Iterator[AdjustableLimit]:
    def totals(plan: Plan) -> list[float]:
        return [float(limit.values[trip.stops].sum()) for trip in plan.trips]

    whole = bool((limit.values % 1 == 0).all())
    if len(set(limit.upper)) == 1 and math.isfinite(limit.upper[0]):
        yield AdjustableLimit(
            limit.name,
            float(limit.upper[0]),
            whole,
            lambda value: _changed(problem, "limits", limit, upper=np.array([value])),
            lambda plan: max(totals(plan)),
        )
    if math.isfinite(limit.lower):
        yield AdjustableLimit(
            limit.name,
            -limit.lower,
            whole,
            lambda value: _changed(problem, "limits", limit, lower=-value),
            lambda plan: -min(totals(plan)),
            lower=True,
        )


def _bounds_of_distinct(problem: Job, distinct: Distinct) -> Iterator[AdjustableLimit]:
    def varieties(plan: Plan) -> list[int]:
        return [len(set(distinct.codes[trip.stops].tolist()) - {-1}) for trip in plan.trips]

    if distinct.name.lower().startswith("apart"):  # "apart … from …" has no number to change
        return
    if math.isfinite(distinct.upper):
        yield AdjustableLimit(
            distinct.name,
            distinct.upper,
            True,
            lambda value: _changed(problem, "distinct", distinct, upper=value),
            lambda plan: max(varieties(plan)),
        )
    if distinct.lower > 0:
        yield AdjustableLimit(
            distinct.name,
            -distinct.lower,
            True,
            lambda value: _changed(problem, "distinct", distinct, lower=max(-value, 0.0)),
            lambda plan: -min(varieties(plan)),
            lower=True,
        )


def _changed(problem: Job, kind: str, rule: Limit | Distinct, **bounds: Any) -> Job:
    if rule is problem.capacity:
        return problem.with_vehicles(capacity=float(bounds["upper"][0]))
    rules = getattr(problem.rules, kind)
    changes: Any = {kind: tuple(replace(r, **bounds) if r is rule else r for r in rules)}
    return replace(problem, rules=replace(problem.rules, **changes))
