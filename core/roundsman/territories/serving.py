"""Which optional stops get a territory. It is only a start: the route search has the last word."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.constraints import Constraints, Limit
from roundsman.model.problem import Problem
from roundsman.territories import workload

PICKUPS = "Pick-ups"


def trip_constraints(problem: Problem) -> Constraints:
    """The problem's own, and pick-ups as a second load: a trip ends with all of them aboard."""
    if problem.pickup is None or problem.capacity is None or not problem.pickup.any():
        return problem.constraints
    pickups = Limit(PICKUPS, problem.pickup, problem.capacity.upper)
    return problem.constraints + Constraints(limits=(pickups,))


def worth_serving(problem: Problem) -> BoolArray:
    """(N,) all but the optional stops that no vehicle can serve, or whose prize is too small."""
    if not problem.optional.any():
        return ~problem.optional
    worth = ~_out_of_reach(problem)
    for limit in trip_constraints(problem).limits:
        worth &= (limit.values <= limit.upper.max()) | (limit.values.min() < 0)
    for ban in problem.constraints.bans:
        worth[ban.stops] &= ban.allowed.any()
    if problem.prizes is not None and problem.objective in ("distance", "cost"):
        worth &= problem.prizes >= _cost_of_serving(problem)
    return _whole_groups(problem, worth)


def within_room(problem: Problem, vehicles: IntArray, wanted: BoolArray, fill: float) -> BoolArray:
    """Of the ``wanted``, the most valuable that take up this share of these territories' room."""
    if not problem.optional.any():
        return wanted
    n_stops, served = len(wanted), wanted.copy()
    prizes = np.full(n_stops, np.inf) if problem.prizes is None else problem.prizes
    kept = np.zeros(n_stops, dtype=bool) if problem.kept is None else problem.kept >= 0
    for stops, sizes, room in _rooms(problem, vehicles):
        sizes = np.where(served, sizes, 0.0)[stops]
        value = prizes[stops] / np.maximum(sizes, 1e-300)
        order = np.lexsort((sizes, -value, ~kept[stops], problem.optional[stops]))
        over = np.cumsum(sizes[order]) > fill * room
        served[stops[order[over]]] = False
    return _whole_groups(problem, served)


def only_over(served: BoolArray, constraints: Constraints) -> Constraints:
    """The same rules, to which the other stops count for nothing."""
    if served.all():
        return constraints
    on_trips = constraints.among(np.where(served, np.arange(len(served)), -1), len(served))
    others = ("must_serve", "penalties", "holds", "updates")
    return replace(on_trips, **{kind: getattr(constraints, kind) for kind in others})


def _whole_groups(problem: Problem, served: BoolArray) -> BoolArray:
    """With every stop that is not optional, each ``together`` group whole, and at least one."""
    groups = problem.constraints.bundles(len(served))
    required, dropped = (np.bincount(groups, marks) > 0 for marks in (~problem.optional, ~served))
    served = (required | ~dropped)[groups]
    return served if served.any() else groups == groups[problem.stops.demand.argmin()]


def _rooms(problem: Problem, vehicles: IntArray) -> Iterator[tuple[IntArray, FloatArray, float]]:
    """Groups of stops, what each takes of some room, and how much of it there is for the group."""
    stops = np.arange(len(problem.stops))
    for limit in trip_constraints(problem).limits:
        if limit.values.min() >= 0:
            upper = limit.upper_for(vehicles)
            for ban in problem.constraints.bans:
                yield ban.stops, limit.values, float(upper[ban.allows(vehicles)].sum())
            yield stops, limit.values, float(upper.sum())
    days = [workload.day_minutes(problem, problem.fleet.vehicle(v)) for v in np.unique(vehicles)]
    if problem.fleet.size is not None and np.isfinite(days).all():
        minutes = problem.service + workload.hops(problem, problem.travel.minutes)
        stems = 2 * len(vehicles) * np.median(workload.ways_out(problem, problem.travel.minutes)[1])
        yield stops, minutes, max(sum(days) - float(stems), sum(days) / 4)


def _out_of_reach(problem: Problem) -> BoolArray:
    """(N,) those that every kind of vehicle is too slow or too limited for, going straight."""
    travel, stops = problem.travel, np.arange(len(problem.stops))
    beyond = np.ones(len(stops), dtype=bool)
    for kind in {replace(kind, name="", capacity=0.0) for kind in problem.fleet.kinds}:
        start, end = len(stops) + kind.start, stops if kind.end is None else len(stops) + kind.end
        length = travel.distances(start, stops) + travel.distances(stops, end)
        fails = length > min(kind.max_trip_distance, kind.max_distance)
        if travel.has_clock:
            out, back = travel.minutes(start, stops), problem.service + travel.minutes(stops, end)
            first, last = workload.hours(problem, kind)
            fails |= out + back > min(kind.max_minutes, last - first)
            if problem.windows is not None:
                opens, closes = problem.windows.T
                fails |= (np.maximum(opens, first + out) > np.minimum(closes, last - back)).all(0)
        beyond &= fails
    return beyond


def _cost_of_serving(problem: Problem) -> FloatArray:
    """(N,) the leg to each stop, and its load's share of a trip out there and back."""
    distances, kinds = problem.travel.distances, problem.fleet.kinds
    share = problem.stops.demand / problem.fleet.capacities.max()
    length = (
        workload.hops(problem, distances) + 2 * share * workload.ways_out(problem, distances)[1]
    )
    if problem.objective != "cost":
        return np.asarray(length)
    costs = [
        kind.distance_cost * length
        + kind.fixed_cost * share
        + kind.hour_cost * problem.service / 60
        for kind in set(kinds)
    ]
    return np.asarray(np.min(costs, axis=0))
