"""Measures of a grouping that do not depend on its model, and the work that each plan gets."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.problem import Job
from roundsman.preparation.trip_counts import fewest_trips


def spread(loads: FloatArray) -> float:
    """The standard deviation as a share of the mean: 0 when all loads are equal."""
    return float(loads.std() / loads.mean()) if loads.any() else 0.0


def overload(labels: IntArray, demand: FloatArray, capacities: FloatArray) -> float:
    """By what share of its capacity the most overloaded territory passes it; 0 if none does."""
    loads = np.bincount(labels, demand, len(capacities))
    return max(0.0, float((loads / capacities).max()) - 1)


def disagreement(first: IntArray, second: IntArray) -> BoolArray:
    """(N,) where two labellings differ, once their territories are paired to agree the most."""
    size = max(first.max(), second.max()) + 1
    shared = np.bincount(first * size + second, minlength=size * size).reshape(size, size)
    _, partner = linear_sum_assignment(shared, maximize=True)
    return np.asarray(partner[first] != second)


# Stops times territories, up to which EM converges in about a second.
SMALL_JOB = 40_000
_TOUR_STEPS = 1000


def with_counted_steps(problem: Job, steps: int = _TOUR_STEPS) -> Job:
    """Count search steps instead of seconds, if the job is small and has no budget of its own.

    Then no deadline cuts the slower model short, and a busy machine gives the same verdict.
    """
    settings = problem.settings
    if settings.seconds is not None or settings.iterations is not None or settings.tidiness < 1:
        return problem
    if problem.constraints.trip_rules:  # a step may take any time, so the deadline stays
        return problem
    k = max(settings.territories or settings.vehicles or 1, fewest_trips(problem))
    return problem if len(problem.stops) * k > SMALL_JOB else problem.with_options(iterations=steps)
