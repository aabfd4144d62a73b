"""Measures of a grouping that do not depend on the model that made it."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from roundsman._support.arrays import BoolArray, FloatArray, IntArray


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
