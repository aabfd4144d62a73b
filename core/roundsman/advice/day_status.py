"""How close a plan comes to the limits on distance and time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import clock, count, number
from roundsman.advice.relaxing import rule_names
from roundsman.model.constraints import BALANCE
from roundsman.model.evenness import working_minutes
from roundsman.planning.plan import Plan
from roundsman.preparation.reach import BREAK, DAYS_DISTANCE, HOURS, MAX_DISTANCE, SHIFT, WINDOWS

_AT_THE_EDGE = 0.5  # minutes


class Facts(NamedTuple):
    rule: str
    sentence: str
    tight: bool  # for a length: one more average stop would not fit


def day_facts(plan: Plan) -> Iterator[Facts]:
    """For each such limit that the job has. The plan must have a trip."""
    names = rule_names(plan.problem)
    yield from (facts(plan) for name, facts in _FACTS.items() if name in names)
    if plan.problem.even_minutes:
        work = working_minutes(plan.problem, plan.trips).values()
        yield Facts(BALANCE, f"Vehicles work {min(work):,.0f} to {max(work):,.0f} minutes.", True)


def spread(totals: FloatArray) -> str:
    least, most = number(totals.min()), number(totals.max())
    return f"Every trip has {most}." if least == most else f"Trips have {least} to {most}."


def _max_distance(plan: Plan) -> Facts:
    sizes = np.array([len(trip.stops) for trip in plan.trips])
    lengths = np.array([trip.distance for trip in plan.trips]) + plan.problem.stop_allowance * sizes
    tight = (lengths + lengths / (sizes + 1) > plan.problem.fleet.max_trip_distance).any()
    return Facts(MAX_DISTANCE, spread(lengths), bool(tight))


def _days_distance(plan: Plan) -> Facts:
    distances = _by_day(plan, "distance")
    tight = _nearly_full(plan, distances, _of_vehicles(plan, "max_distance") - distances)
    return Facts(DAYS_DISTANCE, f"The longest day has {number(distances.max())}.", tight)


def _shift(plan: Plan) -> Facts:
    minutes = _by_day(plan, "minutes")
    tight = _nearly_full(plan, minutes, _of_vehicles(plan, "max_minutes") - minutes)
    return Facts(SHIFT, f"The longest shift is {number(round(minutes.max(), 1))} minutes.", tight)


def _hours(plan: Plan) -> Facts:
    problem, lasts = plan.problem, [day[-1].schedule for day in plan.days.values()]
    ends = np.array([last.arrivals[-1] for last in lasts if last.arrivals is not None])
    closing = [
        problem.depots[last.places[-1] - len(problem.stops)].closes if last.returns else np.inf
        for last in lasts
    ]
    spare = np.minimum(_of_vehicles(plan, "latest"), closing) - ends
    tight = _nearly_full(plan, _by_day(plan, "minutes"), spare)
    return Facts(HOURS, f"The last day ends at {clock(ends.max())}.", tight)


def _break(plan: Plan) -> Facts:
    breaks = sum(trip.schedule.break_start is not None for trip in plan.trips)
    return Facts(BREAK, f"The plan has {count(breaks, 'break')}.", False)


def _windows(plan: Plan) -> Facts:
    assert plan.problem.windows is not None
    edges = 0
    for trip in plan.trips:
        assert trip.starts is not None
        apart = np.abs(plan.problem.windows[trip.stops].T - trip.starts)
        edges += int((apart.min(axis=(0, 1)) < _AT_THE_EDGE).sum())
    sentence = f"Service starts just as a window opens or closes at {count(edges, 'stop')}."
    return Facts(WINDOWS, sentence, edges > 0)


def _by_day(plan: Plan, measure: str) -> FloatArray:
    return np.array([sum(getattr(trip, measure) for trip in day) for day in plan.days.values()])


def _of_vehicles(plan: Plan, field: str) -> FloatArray:
    return np.array([getattr(plan.problem.fleet.vehicle(v - 1), field) for v in plan.days])


def _nearly_full(plan: Plan, used: FloatArray, spare: FloatArray) -> bool:
    sizes = np.array([sum(len(trip.stops) for trip in day) for day in plan.days.values()])
    return bool((used / (sizes + 1) > spare).any())


_FACTS = {
    MAX_DISTANCE: _max_distance,
    DAYS_DISTANCE: _days_distance,
    SHIFT: _shift,
    HOURS: _hours,
    BREAK: _break,
    WINDOWS: _windows,
}
