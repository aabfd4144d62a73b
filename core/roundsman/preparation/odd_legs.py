"""Cells of a table of legs that are not measurements: a huge number or a zero for "unknown"."""

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.travel import Travel

_FAR_BEYOND = 20  # times every other leg, and times what the map leads one to expect
_MOST_PLACEHOLDERS = 3  # different values; measurements seldom repeat
_BEYOND_ANY_UNIT = 1e9
_SAMPLE = 200  # places whose legs give the table's scale


def least_placeholder(legs: FloatArray, on_the_map: Travel) -> float | None:
    """The value from which on a leg stands for "no way", if there is one.

    A stop that really is far away is far on the map too, so its legs stay open.
    """
    least, value = None, _largest_below(legs, np.inf)
    for _ in range(_MOST_PLACEHOLDERS):
        following = _largest_below(legs, value)
        if following == 0:
            break
        if value / _FAR_BEYOND >= following and _belies_the_map(legs, value, on_the_map):
            least = value
        value = following
    return least


def _largest_below(legs: FloatArray, bound: float) -> float:
    return float(legs.max(initial=0.0, where=legs < bound))


def _belies_the_map(legs: FloatArray, value: float, on_the_map: Travel) -> bool:
    if value >= _BEYOND_ANY_UNIT:
        return True
    rows = np.arange(0, len(legs), len(legs) // _SAMPLE + 1)
    straight = on_the_map.distances(rows[:, None], np.arange(len(legs)))
    ordinary = (legs[rows] > 0) & (legs[rows] < value) & (straight > 0)
    if not ordinary.any():
        return False
    scale = np.median(legs[rows][ordinary] / straight[ordinary])
    expected = scale * on_the_map.distances(*np.nonzero(legs == value)).max()
    return bool(value >= _FAR_BEYOND * expected)


def nowhere_and_everywhere(legs: FloatArray, n_stops: int, on_the_map: Travel) -> IntArray:
    """The stops that the table puts no way from most places that lie elsewhere on the map."""
    zero, everywhere, suspects = legs == 0, np.arange(len(legs)), []
    mostly = np.maximum(zero.sum(axis=0), zero.sum(axis=1)) - 1 > max((len(legs) - 1) / 2, 1)
    if mostly.mean() <= 0.5:  # or else the table is merely coarse
        for stop in np.flatnonzero(mostly[:n_stops]).tolist():
            straight = on_the_map.distances(stop, everywhere)
            if np.median(straight[zero[stop] | zero[:, stop]]) > straight.max() / _FAR_BEYOND:
                suspects.append(stop)
    return np.array(suspects, dtype=np.int64)
