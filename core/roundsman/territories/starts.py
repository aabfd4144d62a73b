"""Where EM starts when the user, a pin, an earlier plan or several depots have a say in it."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from roundsman._support.arrays import BoolArray, FloatArray, IntArray, Point
from roundsman._support.phrases import count
from roundsman.mixture.fitting import anchored_means
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints
from roundsman.model.problem import Problem
from roundsman.preparation.trip_counts import tied_vehicles


def given_means(
    problem: Problem, points: FloatArray, given: tuple[Point, ...], n_territories: int
) -> FloatArray | None:
    """(K, D) the user's means and, if they are too few, stops far from them. None if too many."""
    if not 0 < len(given) <= n_territories:
        return None
    places = problem.projection.to_plane(np.array(given, dtype=np.float64))
    nearest = KDTree(points[:, :2]).query(places)[1]
    means = list(np.column_stack([places, points[nearest, 2:]]))
    gaps = np.asarray(KDTree(means).query(points)[0])
    while len(means) < n_territories:
        # Not the very farthest, which is often a lone stop.
        means.append(points[np.argsort(gaps, kind="stable")[int(0.9 * len(gaps))]])
        gaps = np.minimum(gaps, cdist(points, means[-1:])[:, 0])
    return np.array(means)


def means_notices(given: tuple[Point, ...] | None, n_territories: int) -> tuple[str, ...]:
    if not given or len(given) == n_territories:
        return ()
    said = f"There are {count(n_territories, 'territory', 'territories')} for"
    outcome = "the others were placed for you" if len(given) < n_territories else "none is used"
    return (f"{said} {count(len(given), 'starting mean')}, so {outcome}.",)


def steered_means(
    problem: Problem, points: FloatArray, served: BoolArray, vehicles: IntArray, options: FitOptions
) -> FloatArray | None:
    """(K, D) means near each vehicle's own stops and depots, or None to leave it to the seeding."""
    tied = tied_vehicles(problem, max(problem.fleet.size or 0, int(vehicles.max()) + 1))[served]
    drivers = map(problem.fleet.vehicle, vehicles)
    ends = np.array([(v.start, v.start if v.end is None else v.end) for v in drivers])
    if problem.kept is None and (tied < 0).all() and (ends == ends[0]).all():
        return None
    capacity = problem.capacity
    limits = () if capacity is None else (replace(capacity, values=capacity.values[served]),)
    constraints = Constraints(limits).for_territories(vehicles)
    means = anchored_means(points[served], tied, vehicles, options, constraints, typical=False)
    if (ends != ends[0]).any():
        free = np.flatnonzero(~np.isin(vehicles, tied))
        ways = cdist(problem.depot_points, means[free, :2])
        means[free] = means[free[linear_sum_assignment(ways[ends[free]].sum(axis=1))[1]]]
    return means
