"""Moments and loads of memberships that are listed one by one."""

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import SIMD, kernel
from roundsman.assignment.components import Components
from roundsman.assignment.sample import Sample


def add_pieces(
    sample: Sample,
    components: Components,
    stops: IntArray,
    territories: IntArray,
    amounts: FloatArray,
    moments: FloatArray,
    loads: FloatArray,
) -> None:
    """Add so much sample weight of each stop to one territory's ``moments`` and ``loads``."""
    entries, means = np.array(components.entries), np.array(components.means, order="C")
    _add(sample.points, sample.rates, means, entries, stops, territories, amounts, moments, loads)


@kernel(fastmath=SIMD)
def _add(
    points: FloatArray,
    rates: FloatArray,
    means: FloatArray,
    entries: IntArray,
    stops: IntArray,
    territories: IntArray,
    amounts: FloatArray,
    moments: FloatArray,
    loads: FloatArray,
) -> None:
    n_features = points.shape[1]
    for piece in range(len(stops)):
        territory, amount = territories[piece], amounts[piece]
        point, mean, sums = points[stops[piece]], means[territory], moments[territory]
        sums[0] += amount
        for limit in range(len(loads)):
            loads[limit, territory] += amount * rates[stops[piece], limit]
        for axis in range(n_features):
            sums[1 + axis] += amount * (point[axis] - mean[axis])
        for entry in range(entries.shape[1]):
            row, column = entries[0, entry], entries[1, entry]
            product = (point[row] - mean[row]) * (point[column] - mean[column])
            sums[1 + n_features + entry] += amount * product
