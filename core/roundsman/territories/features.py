"""The points that EM clusters: position on the flat map, and any further columns."""

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.model.problem import Problem
from roundsman.model.stops import Stops
from roundsman.reading import column_numbers


def feature_points(
    problem: Problem, features: tuple[str, ...]
) -> tuple[FloatArray, tuple[str, ...]]:
    """(N, D) points and their features' names.

    A further feature is centred and given the spread of one axis of the map, so that it counts
    as much as east or north does, whatever its unit.
    """
    stops, plane = problem.stops, problem.stop_points
    spread = float(np.sqrt(plane.var(axis=0).mean())) or 1.0
    extra = [_standardised(stops, name) * spread for name in features]
    axes = ("km east", "km north") if stops.geographic else ("x", "y")
    return np.column_stack([plane, *extra]), (*axes, *features)


def _standardised(stops: Stops, name: str) -> FloatArray:
    if name not in stops.table:
        known = listing(map(repr, stops.table), most=12, last="or")
        raise InputError(f"There is no column {name!r} to cluster on. Choose from {known}.")
    texts = stops.table[name].iloc[stops.rows]
    values = column_numbers(stops, name)[stops.rows]
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(
            f"Column {name!r} holds no number for {count(len(bad), 'stop')}, such as "
            f"{texts.iloc[bad[0]]!r} at stop {stops.ids[bad[0]]}. Only numbers can be clustered "
            "on: mend those cells, or leave the column out."
        )
    if np.ptp(values) == 0:
        raise InputError(
            f"Column {name!r} is constant, so it cannot tell stops apart. Leave it out."
        )
    return (values - float(values.mean())) / float(values.std())
