"""Stops moved by hand. The result is judged afresh, and may be illegal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roundsman import routing
from roundsman._support.arrays import IntArray
from roundsman.advice.moves import cheapest_insertion
from roundsman.errors import InputError
from roundsman.model.problem import Problem
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.driving import drive
from roundsman.planning.plan import Plan

_MOST_INSERTED_SINGLY = 200


def move_stops(plan: Plan, stops: Sequence[int], vehicle: int, trip: int | None = None) -> Plan:
    """The plan with ``stops`` on ``vehicle``, and new tours for the trips that changed.

    ``vehicle`` and ``trip`` count from 1. Without a ``trip`` they join the vehicle's trip that
    passes closest. An idle vehicle, or a number after its last trip, opens a new one.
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
    paths = {index: problem.path(vehicle - 1, routes[index].stops) for index in own}
    target = min(own, key=lambda index: cheapest_insertion(problem, paths[index], moving[0])[1])
    routes[target] = routes[target]._replace(stops=_insert(problem, paths[target], moving)[1:-1])
    for index in changed | {target}:
        routes[index] = _better_tour(problem, routes[index])
    driven = tuple(route for route in routes if len(route.stops))
    return replace(judge(problem, driven, plan.territories), seconds=plan.seconds)


def _idle_territory(plan: Plan, vehicle: int) -> int:
    """A territory of that vehicle from which no trip grew, so that the new trip has its colour."""
    if plan.territories is None:
        return -1
    owned = np.flatnonzero(plan.territories.vehicles == vehicle)
    idle = np.setdiff1d(owned, [trip.territory for trip in plan.trips])
    return int(idle[0]) if len(idle) else -1


def _insert(problem: Problem, path: IntArray, stops: IntArray) -> IntArray:
    if len(stops) > _MOST_INSERTED_SINGLY:
        return np.insert(path, -1, stops)
    for stop in stops:
        path = np.insert(path, cheapest_insertion(problem, path, stop)[0] + 1, stop)
    return path


def _better_tour(problem: Problem, route: Route) -> Route:
    """A fresh tour of the same stops, unless the order that the search found is still better."""

    def cost(route: Route) -> float:
        (trip,) = drive(problem, [route])
        return trip.load_distance if problem.objective == "load-distance" else trip.distance

    if len(route.stops) < 2:
        return route
    return min(
        route, route._replace(stops=routing.tour(problem, route.stops, route.vehicle)), key=cost
    )
