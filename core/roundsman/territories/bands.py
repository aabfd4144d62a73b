"""The bands of the day in which most work is due."""

from itertools import combinations

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman.model.problem import Problem

_MOST_BANDS = 3
_MARKS = 13  # times of day at which a band may start or end
_LEAST_SHARE = 0.1  # of the work that has a window

Band = tuple[float, float]


def due_within(problem: Problem, band: Band) -> BoolArray:
    """(N,) the stops whose windows all lie within the band."""
    assert problem.windows is not None
    return (problem.windows[:, 0, 0] >= band[0]) & (problem.windows[:, -1, 1] <= band[1])


def busiest_bands(problem: Problem, minutes: FloatArray) -> list[Band]:
    """A few bands that hardly share stops, in order, given the minutes that each stop takes."""
    if problem.windows is None:
        return []
    # A window that is open at its start begins with the day.
    dawn = min(kind.earliest for kind in problem.fleet.kinds)
    opens, closes = problem.windows[:, 0, 0], problem.windows[:, -1, 1]
    timed = np.isfinite(closes) & (minutes > 0)
    if not timed.any():
        return []
    ends = np.append(opens[timed], closes[timed])
    marks = np.unique(np.quantile(ends, np.linspace(0, 1, _MARKS), method="nearest"))
    bands = [band for band in combinations(marks.tolist(), 2) if band[1] > dawn]
    work = {band: minutes[due_within(problem, band)].sum() for band in bands}
    bands = [band for band in bands if work[band] >= _LEAST_SHARE * minutes[timed].sum()]
    chosen, counted = list[Band](), np.zeros(len(minutes), dtype=bool)
    for band in sorted(bands, key=lambda band: -work[band] / (band[1] - max(band[0], dawn))):
        due = due_within(problem, band)
        if len(chosen) < _MOST_BANDS and minutes[due & counted].sum() <= work[band] / 2:
            chosen.append(band)
            counted |= due
    return sorted(chosen)
