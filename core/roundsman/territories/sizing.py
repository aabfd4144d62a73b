"""How many territories to fit."""

import math
from concurrent.futures import Executor

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.mixture.selection import choose_by_bic
from roundsman.model.problem import Problem
from roundsman.preparation import trip_counts
from roundsman.territories.options import TerritoryOptions


def first_count(
    problem: Problem, points: FloatArray, options: TerritoryOptions, executor: Executor | None
) -> int:
    """K as the user gave it, or as the limits suggest; BIC's choice when nothing limits a trip."""
    if options.count is not None:
        return min(options.count, most_count(problem))
    if problem.fleet.size is not None and problem.fleet.trips == 1:
        wanted = problem.fleet.size
    elif options.means is not None:
        wanted = len(options.means)
    elif problem.kept is not None:
        wanted = max(trip_counts.fewest_trips(problem), _kept_trips(problem))
    elif problem.fleet.size is not None or _limits_trips(problem):
        wanted = max(trip_counts.comfortable_trips(problem), problem.fleet.size or 1)
    else:
        wanted = max(
            choose_by_bic(points, options.starting_now(), executor),
            trip_counts.fewest_trips(problem),
        )
    return min(max(wanted, trip_counts.named_vehicles(problem)), most_count(problem))


def most_count(problem: Problem) -> int:
    """A K that is enough for any legal plan: if none exists with these, none exists."""
    most = trip_counts.most_trips_worth_driving(problem)
    if problem.constraints.names_vehicles or problem.kept is not None:
        # Any of the vehicles may be the one that drives a trip, so each needs its own territories.
        each = min(problem.fleet.trips or most, most)
        widths = [len(ban.allowed) for ban in problem.constraints.bans]
        most = each * (
            problem.fleet.size or max([trip_counts.named_vehicles(problem), *widths]) + most
        )
    return int(min(most, problem.fleet.total_trips))


def _limits_trips(problem: Problem) -> bool:
    bounded = (np.isfinite(limit.upper).any() for limit in problem.constraints.limits)
    return any(bounded) or problem.fleet.limits_driving


def _kept_trips(problem: Problem) -> int:
    kept, capacity = problem.kept, problem.capacity
    assert kept is not None
    loads = np.bincount(kept[kept >= 0], problem.stops.demand[kept >= 0])
    sizes = np.inf if capacity is None else capacity.upper_for(np.arange(len(loads)))
    trips = np.clip(np.ceil(loads / sizes), 1, problem.fleet.trips or math.inf)
    return max(int(trips.sum()), problem.fleet.size or 1)
