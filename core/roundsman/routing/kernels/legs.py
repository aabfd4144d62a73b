"""The length of one leg, for kernels. `Distances.legs` gives the same for arrays."""

import math
from typing import Any

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.model.geometry import EARTH_RADIUS_KM

PLANE, ROUNDED_PLANE, SPHERE, ROUNDED_SPHERE, MATRIX = range(5)


@kernel_inline
def leg(arrays: Any, start: int, end: int) -> float:
    """The distance between two of ``arrays.nodes``, by ``arrays.state.metric``."""
    metric = arrays.state.metric
    if metric > ROUNDED_PLANE:
        return _leg_off_the_plane(arrays, start, end)
    here, there = arrays.nodes[start], arrays.nodes[end]
    length = math.sqrt((here.x - there.x) ** 2 + (here.y - there.y) ** 2)
    return float(np.floor(length + 0.5)) if metric == ROUNDED_PLANE else length


@kernel_part
def _leg_off_the_plane(arrays: Any, start: int, end: int) -> float:
    if arrays.state.metric == MATRIX:
        depot = len(arrays.matrix) - 1
        return float(arrays.matrix[min(start, depot), min(end, depot)])
    length = 2 * EARTH_RADIUS_KM * _half_angle(arrays, start, end)
    return float(np.floor(length + 0.5)) if arrays.state.metric == ROUNDED_SPHERE else length


@kernel_inline
def _half_angle(arrays: Any, start: int, end: int) -> float:
    here, there = arrays.nodes[start], arrays.nodes[end]
    square = ((here.x - there.x) ** 2 + (here.y - there.y) ** 2 + (here.z - there.z) ** 2) / 4
    sine = math.sqrt(square)
    if square < 0.01:  # up to 1,270 km the arcsine's series is right to 14 digits, and far quicker
        tail = 15 / 336 + square * (105 / 3456 + square * 945 / 42240)
        return float(sine * (1 + square * (1 / 6 + square * (3 / 40 + square * tail))))
    if square < 0.99:
        return math.asin(sine)
    across = (here.x + there.x) ** 2 + (here.y + there.y) ** 2 + (here.z + there.z) ** 2
    return math.acos(math.sqrt(across) / 2)
