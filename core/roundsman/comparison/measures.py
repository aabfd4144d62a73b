"""Measures of a grouping that do not depend on the model that made it."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import ConvexHull, KDTree, QhullError

from roundsman._support.arrays import BoolArray, FloatArray, IntArray


def overlap(points: FloatArray, groups: Sequence[IntArray]) -> float:
    """The share of (N, 2) points that lie strictly inside the convex hull of another group."""
    centred = points - points.mean(axis=0)
    tree = KDTree(centred)
    intruding = np.zeros(len(points), dtype=bool)
    for members in groups:
        if len(members) < 3:
            continue
        try:
            edges = ConvexHull(centred[members]).equations
        except QhullError:  # on one line, so there is no inside
            continue
        middle = centred[members].mean(axis=0)
        radius = np.linalg.norm(centred[members] - middle, axis=1).max()
        nearby = np.array(tree.query_ball_point(middle, radius), dtype=np.int64)
        others = np.setdiff1d(nearby, members)
        outside_by = (centred[others] @ edges[:, :2].T + edges[:, 2]).max(axis=1)
        intruding[others[outside_by < -1e-9 * radius]] = True
    return float(intruding.mean())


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
