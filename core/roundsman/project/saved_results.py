"""Territories and a plan in a project file. The plan is judged afresh when it is read."""

from typing import Any

import numpy as np

from roundsman.model.problem import Job, Problem
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.plan import Plan
from roundsman.project import saved_territories
from roundsman.project.values import damage_reported, floats, indices, whole
from roundsman.territories.result import Territories


def results_to_dict(
    problem: Job, territories: Territories | None, plan: Plan | None
) -> dict[str, Any]:
    data: dict[str, Any] = {"territories": None, "plan": None}
    if territories is not None:
        data["territories"] = saved_territories.to_dict(territories, problem)
    if plan is not None:
        trips = [
            {"vehicle": trip.vehicle, "territory": trip.territory, "stops": trip.stops.tolist()}
            for trip in plan.trips
        ]
        data["plan"] = {"trips": trips, "seconds": plan.seconds}
    return data


def results_from_dict(data: Any, problem: Job) -> tuple[Territories | None, Plan | None]:
    territories = None
    with damage_reported():
        if data["territories"] is not None:
            territories = saved_territories.from_dict(data["territories"], problem)
        if data["plan"] is None:
            return territories, None
        routes = _routes(data["plan"]["trips"], problem, len(territories or ()))
        seconds = float(floats(data["plan"]["seconds"], ()))
    return territories, judge(problem, routes, territories, seconds)


def _routes(trips: Any, problem: Problem, n_territories: int) -> list[Route]:
    n_stops = len(problem.stops)
    routes = [
        Route(
            whole(trip["vehicle"], least=1, most=1_000_000) - 1,
            indices(trip["stops"], below=n_stops),
            whole(trip["territory"], least=-1, most=(n_territories or n_stops) - 1),
        )
        for trip in trips
    ]
    visits = np.bincount([stop for route in routes for stop in route.stops], minlength=n_stops)
    if (visits > 1).any() or (visits[~problem.optional] == 0).any():
        raise ValueError("its plan does not visit each stop once")
    return routes
