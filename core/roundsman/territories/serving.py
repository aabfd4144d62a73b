"""Which optional stops get a territory. It is only a start: the route search has the last word."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.constraints import Constraints, Limit
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Problem
from roundsman.model.travel import Measure
from roundsman.preparation.refusals import direct_obstacles
from roundsman.routing import counts_effort


def hours(problem: Problem, vehicle: Vehicle) -> tuple[float, float]:
    """When its day may start and must end, by its own hours and those of its depots."""
    closes = math.inf if vehicle.end is None else problem.depots[vehicle.end].closes
    return max(vehicle.earliest, problem.depots[vehicle.start].opens), min(vehicle.latest, closes)


def day_minutes(problem: Problem, vehicle: Vehicle) -> float:
    """The most that it can drive and serve in a day; inf without a limit or a clock."""
    if not problem.travel.has_clock:
        return math.inf
    first, last = hours(problem, vehicle)
    length = min(vehicle.max_minutes, last - first)
    return max(length - vehicle.break_minutes * (first + length > vehicle.break_until), 1e-9)


def hops(problem: Problem, measure: Measure) -> FloatArray:
    """(N,) about what the leg to each stop measures in a tour: that from its nearest few."""
    points, stops = problem.stop_points, np.arange(len(problem.stops))
    ranks = [min(rank, len(stops)) for rank in (2, 3, 4)]
    nearest = np.asarray(KDTree(points).query(points, ranks)[1])
    return np.asarray(measure(nearest, stops[:, None]).mean(axis=1))


def ways_out(problem: Problem, measure: Measure) -> tuple[IntArray, FloatArray]:
    """(N,) for each stop, the nearest depot at which some vehicle starts, and the leg from it."""
    stops = np.arange(len(problem.stops))
    depots, legs = np.zeros(len(stops), dtype=np.int64), np.full(len(stops), np.inf)
    for depot in sorted({kind.start for kind in problem.fleet.kinds}):
        own = measure(len(stops) + depot, stops)
        depots[own < legs], legs = depot, np.minimum(own, legs)
    return depots, legs


def trip_constraints(problem: Problem) -> Constraints:
    """The problem's own, and pick-ups as a second load: a trip ends with all of them aboard."""
    if problem.pickup is None or problem.capacity is None or not problem.pickup.any():
        return problem.constraints
    pickups = Limit("Pick-ups", problem.pickup, problem.capacity.upper)
    return problem.constraints + Constraints(limits=(pickups,))


def worth_serving(problem: Problem) -> BoolArray:
    """(N,) all but the optional stops that no vehicle can serve, or whose prize is too small."""
    if not problem.optional.any():
        return ~problem.optional
    worth = np.ones(len(problem.stops), dtype=bool)
    worth[list(direct_obstacles(problem, np.flatnonzero(problem.optional)))] = False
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
    days = [day_minutes(problem, problem.fleet.vehicle(v)) for v in np.unique(vehicles)]
    if problem.fleet.size is not None and np.isfinite(days).all():
        minutes = problem.service + hops(problem, problem.travel.minutes)
        stems = 2 * len(vehicles) * np.median(ways_out(problem, problem.travel.minutes)[1])
        yield stops, minutes, max(sum(days) - float(stems), sum(days) / 4)


def _cost_of_serving(problem: Problem) -> FloatArray:
    """(N,) the leg to each stop, and its load's share of a trip out there and back."""
    travel, kinds = problem.travel, problem.fleet.kinds
    distances = travel.efforts if counts_effort(problem) else travel.distances
    share = problem.stops.demand / problem.fleet.capacities.max()
    length = hops(problem, distances) + 2 * share * ways_out(problem, distances)[1]
    if problem.objective != "cost":
        return np.asarray(length)
    costs = [
        kind.distance_cost * length
        + kind.fixed_cost * share
        + kind.hour_cost * problem.service / 60
        for kind in set(kinds)
    ]
    return np.asarray(np.min(costs, axis=0))
