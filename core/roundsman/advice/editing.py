"""Stops moved by hand. The result is judged afresh, and may be illegal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roundsman import routing
from roundsman._support.arrays import IntArray
from roundsman.errors import InputError
from roundsman.model.problem import Problem
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.insertion import MOST_POSITIONS, day_of, inserted, insertion_costs, strain
from roundsman.planning.plan import Plan

_MOST_INSERTED_SINGLY = 200
_POSITIONS_IN_ALL = 1_000


def move_stops(plan: Plan, stops: Sequence[int], vehicle: int, trip: int | None = None) -> Plan:
    """The plan with ``stops`` on ``vehicle``, and new tours for the trips that changed.

    Args:
        plan: It is left as it is.
        stops: Their positions among the stops, from 0.
        vehicle: From 1. An idle one gets a new trip.
        trip: From 1; a number after the vehicle's last opens a new one. By default they join the
            trip that takes them best.
    """
    problem, moving = plan.problem, np.unique(np.asarray(stops, dtype=np.int64))
    if not len(moving) or moving[0] < 0 or moving[-1] >= len(problem.stops):
        raise InputError("Pick at least one of the plan's stops to move.")
    if vehicle < 1 or vehicle > (problem.fleet.size or vehicle):
        raise InputError(f"There is no vehicle {vehicle}. Pick another, or use more vehicles.")
    routes = [r._replace(stops=r.stops[~np.isin(r.stops, moving)]) for r in plan.routes]
    changed = {i for i, r in enumerate(routes) if len(r.stops) < len(plan.trips[i].stops)}
    own = [i for i, t in enumerate(plan.trips) if t.vehicle == vehicle and trip in (None, t.number)]
    if not own:
        own = [len(routes)]
        routes.append(Route(vehicle - 1, moving[:0], _idle_territory(plan, vehicle - 1)))
    target = min(own, key=lambda index: _fit(problem, *day_of(routes, index), int(moving[0])))
    routes[target] = _with_stops(problem, *day_of(routes, target), moving)
    for index in changed | {target}:
        routes[index] = _better_tour(problem, *day_of(routes, index))
    return replace(judge(problem, routes, plan.territories), seconds=plan.seconds)


def _fit(problem: Problem, day: list[Route], trip: int, stop: int) -> tuple[object, float]:
    """Lower for a trip that takes the stop with less strain, and then with less driving."""
    rank = strain(problem, inserted(problem, day, trip, stop)).rank
    return rank, float(insertion_costs(problem, day, trip, stop).min())


def _idle_territory(plan: Plan, vehicle: int) -> int:
    """A territory of that vehicle from which no trip grew, so that the new trip has its colour."""
    if plan.territories is None:
        return -1
    owned = np.flatnonzero(plan.territories.vehicles == vehicle)
    idle = np.setdiff1d(owned, [trip.territory for trip in plan.trips])
    return int(idle[0]) if len(idle) else -1


def _with_stops(problem: Problem, day: list[Route], trip: int, stops: IntArray) -> Route:
    if len(stops) > _MOST_INSERTED_SINGLY:
        return day[trip]._replace(stops=np.append(day[trip].stops, stops))
    tries = min(_POSITIONS_IN_ALL // len(stops), MOST_POSITIONS)
    for stop in stops.tolist():
        day = inserted(problem, day, trip, stop, tries)
    return day[trip]


def _better_tour(problem: Problem, day: list[Route], trip: int) -> Route:
    """A fresh tour of the same stops, unless their present order is better for the day."""

    def cost(route: Route) -> tuple[object, float]:
        driven = strain(problem, [*day[:trip], route, *day[trip + 1 :]])
        by_load = problem.objective == "load-distance"
        return driven.rank, sum(t.load_distance if by_load else t.distance for t in driven.trips)

    route = day[trip]
    if len(route.stops) < 2:
        return route
    fresh = route._replace(stops=routing.tour(problem, route.stops, route.vehicle))
    return min(route, fresh, key=cost)
