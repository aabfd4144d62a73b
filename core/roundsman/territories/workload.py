"""Rough measures of a day's work, from before there are any tours."""

import math

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Problem
from roundsman.model.travel import Measure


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
