"""Stops that lie far from all the others: usually a slip of the keyboard or of a geocoder."""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.geometry import distances

_GAP = 8  # times as far from the middle as the stop before it
_NEAR_KM = 50.0


class Outliers(NamedTuple):
    stops: IntArray  # the farthest first
    distances: FloatArray  # from the middle of all stops
    swapped: BoolArray  # which would lie among the others with their coordinates exchanged


def find_outliers(coordinates: FloatArray, geographic: bool) -> Outliers:
    """Those beyond a wide gap in the distances from the middle: at most a quarter of the stops."""
    sample = coordinates[:: max(1, len(coordinates) // 5000)]
    middle = np.quantile(sample, 0.5, axis=0, method="nearest")
    away = np.concatenate(
        [distances(part, middle, geographic) for part in np.array_split(coordinates, 16)]
    )
    outer = len(away) // 4 + 1
    order = np.argpartition(away, -outer)[-outer:]
    order = order[np.argsort(away[order])]
    inner, far = away[order[:-1]], away[order[1:]]
    gaps = np.flatnonzero((far > _GAP * inner) & (far > _NEAR_KM if geographic else inner > 0))
    if not len(gaps):
        return Outliers(order[:0], away[:0], np.zeros(0, dtype=bool))
    stops = order[gaps[0] + 1 :][::-1]
    turned = distances(coordinates[stops, ::-1], middle, geographic)
    return Outliers(stops, away[stops], turned <= 3 * inner[gaps[0]])
