"""Where EM starts when the user, a pin or an earlier plan has a say in it."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from roundsman._support.arrays import FloatArray, IntArray, Point
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints
from roundsman.model.problem import Problem
from roundsman.preparation.trip_counts import tied_vehicles


def chosen_means(
    problem: Problem,
    points: FloatArray,
    vehicles: IntArray,
    options: FitOptions,
    given: tuple[Point, ...] | None,
) -> FloatArray | None:
    """(K, D) starting means, or None to leave them to the seeding."""
    if given is not None and len(given) == len(vehicles):
        places = problem.projection.to_plane(np.array(given, dtype=np.float64))
        _, nearest = KDTree(points[:, :2]).query(places)
        return np.column_stack([places, points[nearest, 2:]])
    tied = tied_vehicles(problem, max(problem.fleet.size or 0, int(vehicles.max()) + 1))
    if (tied < 0).all():
        return None
    anchors = _anchors(points, tied, vehicles, options)
    limits = () if problem.capacity is None else (problem.capacity,)
    means = _centres(points, options, len(vehicles), Constraints(limits).for_territories(vehicles))
    # Each anchor takes the place of the free centre that is nearest to it.
    anchored = np.array(list(anchors), dtype=np.int64)
    places = np.reshape(list(anchors.values()), (len(anchors), points.shape[1]))
    _, taken = linear_sum_assignment(cdist(places, means, "sqeuclidean"))
    others = np.delete(means, taken, axis=0)
    means[np.delete(np.arange(len(vehicles)), anchored)] = others
    means[anchored] = places
    return means


def _anchors(
    points: FloatArray, tied: IntArray, vehicles: IntArray, options: FitOptions
) -> dict[int, FloatArray]:
    """For the territories of each vehicle that has stops tied to it, a place among those stops."""
    anchors: dict[int, FloatArray] = {}
    for vehicle in np.intersect1d(tied, vehicles):
        own, territories = points[tied == vehicle], np.flatnonzero(vehicles == vehicle)
        centres = _centres(own, options, min(len(territories), len(own)), Constraints())
        anchors.update(zip(territories.tolist(), centres, strict=False))
    return anchors


def _centres(
    points: FloatArray, options: FitOptions, n_centres: int, limits: Constraints
) -> FloatArray:
    if n_centres == 1:
        return np.array([points.mean(axis=0)])
    quick = replace(options, n_components=n_centres, model="kmeans", n_init=1, max_iter=5)
    return np.array(fit_mixture(points, quick, limits)[-1].mixture.means)
