"""Stops that lie far from all the others: usually a slip of the keyboard or of a geocoder."""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray, TextArray
from roundsman._support.phrases import listing, number
from roundsman.model.geometry import distances

_GAP = 8  # times as far from the middle as the stop before it
_MIRRORED_GAP = 2  # is enough where a changed sign would bring all beyond it back
_NEAR_KM = 50.0
_OVERSEAS_KM = 1000.0
_SIGNS = ((1, -1), (-1, 1), (-1, -1))


class Outliers(NamedTuple):
    stops: IntArray  # the farthest first
    distances: FloatArray  # from the middle of all stops
    swapped: BoolArray  # which would lie among the others with their coordinates exchanged
    mirrored: BoolArray  # and which with a sign changed


def far_warning(
    coordinates: FloatArray, geographic: bool, ids: TextArray, lines: IntArray
) -> tuple[str, ...]:
    """A notice that names the stops which lie far off, if there are any."""
    far = find_outliers(coordinates, geographic)
    if not len(far.stops):
        return ()

    def named(stops: IntArray) -> str:
        return listing(f"{ids[stop]} (line {lines[stop]})" for stop in np.sort(stops))

    swapped, mirrored = far.stops[far.swapped], far.stops[far.mirrored & ~far.swapped]
    farthest = number(float(f"{far.distances[0]:.3g}")) + " km" * geographic
    subject = "A stop lies" if len(far.stops) == 1 else f"{len(far.stops):,} stops lie"
    return (
        f"{subject} far from the others, {farthest} at most: {named(far.stops)}. "
        "Check the coordinates."
        + (f" They look swapped for {named(swapped)}." if len(swapped) else "")
        + (f" A sign looks wrong for {named(mirrored)}." if len(mirrored) else ""),
    )


def find_outliers(coordinates: FloatArray, geographic: bool) -> Outliers:
    """Those beyond a wide gap in the distances from the middle.

    They are at most a quarter of the stops or, as far off as another continent, under a half.
    """
    sample = coordinates[:: max(1, len(coordinates) // 5000)]
    middle = np.quantile(sample, 0.5, axis=0, method="nearest")
    away = np.concatenate(
        [distances(part, middle, geographic) for part in np.array_split(coordinates, 16)]
    )
    outer = (len(away) + 1) // 2
    order = np.argpartition(away, -outer)[-outer:]
    order = order[np.argsort(away[order])]
    inner, far = away[order[:-1]], away[order[1:]]
    apart = far > _NEAR_KM if geographic else inner > 0
    few = np.arange(len(far), 0, -1) <= len(away) // 4
    apart &= few | ((far > _OVERSEAS_KM) & geographic)
    for gap in np.flatnonzero(apart & (far > _MIRRORED_GAP * inner)):
        stops = order[gap + 1 :][::-1]
        flips = [distances(coordinates[stops] * signs, middle, geographic) for signs in _SIGNS]
        mirrored = (np.min(flips, axis=0) <= inner[gap]) & geographic
        if far[gap] > _GAP * inner[gap] or mirrored.all():
            turned = distances(coordinates[stops, ::-1], middle, geographic)
            swapped = turned <= np.where(mirrored, np.min(flips, axis=0), 3 * inner[gap])
            return Outliers(stops, away[stops], swapped, mirrored)
    nothing = np.zeros(0, dtype=bool)
    return Outliers(order[:0], away[:0], nothing, nothing)
