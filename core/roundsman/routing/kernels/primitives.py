"""What all the kernels build on: arrays of records, random numbers, and the length of a leg.

Kernels read and write a record's fields as attributes. Random numbers (SplitMix64) are drawn from
the ``seed`` field of such a record. `Distances.legs` gives the same lengths for arrays.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.model.geometry import EARTH_RADIUS_KM

Record: TypeAlias = Any  # one element, by reference
Records: TypeAlias = Any  # an array of them
NarrowArray: TypeAlias = Any  # a plain array of a narrow type
Vector = tuple[float, float, float]

# A metric is a surface plus a rounding, or else MATRIX.
PLANE, SPHERE, MATRIX = 0, 3, 6
EXACT, WHOLE, TENTHS = range(3)


def layout(base: np.dtype[np.void] | None = None, /, **fields: Any) -> np.dtype[np.void]:
    """These fields, after those of ``base``."""
    inherited = [(name, base[name]) for name in base.names or ()] if base is not None else []
    return np.dtype([*inherited, *fields.items()], align=True)


def records(count: int, fields: np.dtype[np.void]) -> Records:
    """``count`` records of zeros."""
    return np.zeros(count, dtype=fields).view(np.recarray)


PLACE = layout(x=np.float64, y=np.float64, z=np.float64)


@kernel_inline
def uniform(state: Record) -> float:
    """A number from 0 up to, but not, 1."""
    state.seed += np.uint64(0x9E3779B97F4A7C15)
    bits = (state.seed ^ (state.seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@kernel_inline
def below(state: Record, count: int) -> int:
    """A whole number from 0 to ``count − 1``."""
    return int(uniform(state) * count)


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
    (x, y, z), (u, v, w) = here, there
    square = ((x - u) ** 2 + (y - v) ** 2 + (z - w) ** 2) / 4
    sine = math.sqrt(square)
    if square < 0.01:  # up to 1,270 km the arcsine's series is right to 14 digits, and far quicker
        tail = 15 / 336 + square * (105 / 3456 + square * 945 / 42240)
        half_angle = sine * (1 + square * (1 / 6 + square * (3 / 40 + square * tail)))
    elif square < 0.99:
        half_angle = math.asin(sine)
    else:
        half_angle = math.acos(math.sqrt((x + u) ** 2 + (y + v) ** 2 + (z + w) ** 2) / 2)
    return _rounded(2 * EARTH_RADIUS_KM * half_angle, rounding)
