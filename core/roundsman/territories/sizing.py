"""How many territories to fit."""

import math
from concurrent.futures import Executor

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.mixture.options import FitOptions
from roundsman.mixture.selection import choose_by_bic
from roundsman.model.problem import Problem
from roundsman.preparation import trip_counts
from roundsman.territories.reach import reaches


def first_count(
    problem: Problem, points: FloatArray, options: FitOptions, executor: Executor | None
) -> int:
    """K as the user gave it, or as the limits suggest; BIC's choice when nothing limits a trip."""
    settings = problem.settings
    if settings.territories is not None:
        return min(settings.territories, most_count(problem))
    if problem.vehicles is not None and problem.trips == 1:
        wanted = problem.vehicles
    elif settings.means is not None:
        wanted = len(settings.means)
    elif problem.kept is not None:
        wanted = max(trip_counts.fewest_trips(problem), _kept_trips(problem))
    elif problem.vehicles is not None or _limits_trips(problem):
        wanted = max(trip_counts.comfortable_trips(problem), problem.vehicles or 1)
    else:
        wanted = max(choose_by_bic(points, options, executor), trip_counts.fewest_trips(problem))
    return min(max(wanted, trip_counts.named_vehicles(problem)), most_count(problem))


def most_count(problem: Problem) -> int:
    """A K that is enough for any legal plan: if none exists with these, none exists."""
    most = trip_counts.most_trips_worth_driving(problem)
    if problem.constraints.names_vehicles or problem.kept is not None:
        # Any of the vehicles may be the one that drives a trip, so each needs its own territories.
        each = min(problem.trips or most, most)
        widths = [len(ban.allowed) for ban in problem.constraints.bans]
        most = each * (
            problem.vehicles or max([trip_counts.named_vehicles(problem), *widths]) + most
        )
    return int(min(most, trip_counts.most_trips(problem)))


def _limits_trips(problem: Problem) -> bool:
    bounded = (np.isfinite(limit.upper).any() for limit in problem.constraints.limits)
    return any(bounded) or bool(reaches(problem))


def _kept_trips(problem: Problem) -> int:
    kept, capacity = problem.kept, problem.capacity
    assert kept is not None
    loads = np.bincount(kept[kept >= 0], problem.stops.demand[kept >= 0])
    sizes = np.inf if capacity is None else capacity.upper_for(np.arange(len(loads)))
    trips = np.clip(np.ceil(loads / sizes), 1, problem.trips or math.inf)
    return max(int(trips.sum()), problem.vehicles or 1)
