"""Stops moved by hand. The result is judged afresh, and may be illegal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roundsman import routing
from roundsman._support.arrays import IntArray
from roundsman.advice.moves import cheapest_insertion
from roundsman.errors import InputError
from roundsman.model.problem import DEPOT, Problem
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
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
    if vehicle < 1 or vehicle > (problem.vehicles or vehicle):
        raise InputError(f"There is no vehicle {vehicle}. Pick another, or use more vehicles.")
    routes = [r._replace(stops=r.stops[~np.isin(r.stops, moving)]) for r in plan.routes]
    changed = {i for i, r in enumerate(routes) if len(r.stops) < len(plan.trips[i].stops)}
    own = [i for i, t in enumerate(plan.trips) if t.vehicle == vehicle and trip in (None, t.number)]
    if not own:
        own = [len(routes)]
        routes.append(Route(vehicle - 1, moving[:0], _idle_territory(plan, vehicle - 1)))
    target = min(own, key=lambda i: cheapest_insertion(problem, routes[i].stops, moving[0])[1])
    routes[target] = routes[target]._replace(stops=_insert(problem, routes[target].stops, moving))
    for index in changed | {target}:
        routes[index] = routes[index]._replace(stops=_better_tour(problem, routes[index].stops))
    driven = tuple(route for route in routes if len(route.stops))
    return replace(judge(problem, driven, plan.territories), seconds=plan.seconds)


def _idle_territory(plan: Plan, vehicle: int) -> int:
    """A territory of that vehicle from which no trip grew, so that the new trip has its colour."""
    if plan.territories is None:
        return -1
    owned = np.flatnonzero(plan.territories.vehicles == vehicle)
    idle = np.setdiff1d(owned, [trip.territory for trip in plan.trips])
    return int(idle[0]) if len(idle) else -1


def _insert(problem: Problem, tour: IntArray, stops: IntArray) -> IntArray:
    if len(stops) > _MOST_INSERTED_SINGLY:
        return np.concatenate([tour, stops])
    for stop in stops:
        tour = np.insert(tour, cheapest_insertion(problem, tour, stop)[0], stop)
    return tour


def _better_tour(problem: Problem, tour: IntArray) -> IntArray:
    """A fresh tour of the same stops, unless the order that the search found is still better."""
    if len(tour) < 2:
        return tour
    return min(tour, routing.tour(problem, tour), key=lambda order: _cost(problem, order))


def _cost(problem: Problem, tour: IntArray) -> float:
    legs = problem.legs(np.append(DEPOT, tour), np.append(tour, DEPOT))
    if problem.settings.objective != "load-distance":
        return float(legs.sum())
    carried = problem.stops.demand[tour] @ np.cumsum(legs[:-1])
    return float(carried + problem.settings.vehicle_weight * legs.sum())
