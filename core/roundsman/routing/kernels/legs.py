"""The length of one leg, for kernels. `Distances.legs` gives the same for arrays."""

import math
from typing import Any

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.model.geometry import EARTH_RADIUS_KM
from roundsman.routing.kernels.records import Record, layout

PLACE = layout(x=np.float64, y=np.float64, z=np.float64)
Vector = tuple[float, float, float]

# A metric is a surface plus a rounding, or else MATRIX.
PLANE, SPHERE, MATRIX = 0, 3, 6
EXACT, WHOLE, TENTHS = range(3)


@kernel_inline
def leg(arrays: Any, start: int, end: int) -> float:
    """The distance between two of ``arrays.nodes``, by ``arrays.state.metric``."""
    return distance(arrays, start, end, arrays.nodes[start], arrays.nodes[end])


@kernel_inline
def distance(arrays: Any, start: int, end: int, here: Record, there: Record) -> float:
    """Between two places, given by their rows in ``arrays.matrix`` and by their positions."""
    metric = arrays.state.metric
    if metric == MATRIX:
        depot = len(arrays.matrix) - 1
        return float(arrays.matrix[np.uint64(min(start, depot)), np.uint64(min(end, depot))])
    if metric >= SPHERE:
        return _great_circle((here.x, here.y, here.z), (there.x, there.y, there.z), metric - SPHERE)
    return _rounded(math.sqrt((here.x - there.x) ** 2 + (here.y - there.y) ** 2), metric)


@kernel_inline
def _rounded(length: float, rounding: int) -> float:
    if rounding == WHOLE:
        return float(np.floor(length + 0.5))
    return float(np.floor(10 * length) / 10) if rounding == TENTHS else length


@kernel_part
def _great_circle(here: Vector, there: Vector, rounding: int) -> float:
    """It takes tuples, since numba warns when one compiled function meets two kinds of record."""
    return _rounded(2 * EARTH_RADIUS_KM * _half_angle(here, there), rounding)


@kernel_inline
def _half_angle(here: Vector, there: Vector) -> float:
    (x, y, z), (u, v, w) = here, there
    square = ((x - u) ** 2 + (y - v) ** 2 + (z - w) ** 2) / 4
    sine = math.sqrt(square)
    if square < 0.01:  # up to 1,270 km the arcsine's series is right to 14 digits, and far quicker
        tail = 15 / 336 + square * (105 / 3456 + square * 945 / 42240)
        return float(sine * (1 + square * (1 / 6 + square * (3 / 40 + square * tail))))
    if square < 0.99:
        return math.asin(sine)
    across = (x + u) ** 2 + (y + v) ** 2 + (z + w) ** 2
    return math.acos(math.sqrt(across) / 2)
