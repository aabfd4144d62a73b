"""The stops inside a shape drawn on the map, those too that a sampled figure does not show."""

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray


def enclosed(points: FloatArray, outline: FloatArray) -> IntArray:
    """The (N, 2) ``points`` whose ray to the east crosses ``outline`` an odd number of times."""
    x, y = points.T
    inside = np.zeros(len(points), dtype=bool)
    for (x0, y0), (x1, y1) in zip(outline, np.roll(outline, 1, axis=0), strict=True):
        if y0 != y1:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return np.flatnonzero(inside)
