"""What EM is given for a problem: its options, its points and their weights."""

from dataclasses import dataclass, replace

import numpy as np

from roundsman._support import clock
from roundsman._support.arrays import BoolArray, FloatArray, IntArray, Point
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.mixture.options import FitOptions
from roundsman.model.problem import Problem
from roundsman.model.stops import Stops
from roundsman.reading import column_numbers

_LIGHTEST = 1e-3  # of the mean weight


@dataclass(frozen=True, eq=False)
class TerritoryOptions:
    fit: FitOptions  # `fit_options_for` and the deadline complete it for each attempt
    count: int | None = None  # K; None for as many as the fleet needs
    means: tuple[Point, ...] | None = None  # to start from, in the stops' coordinates
    features: tuple[str, ...] = ()  # columns to cluster on besides the position
    seconds: float | None = None
    joining_seconds: float | None = None  # until contiguous territories must be one piece each
    patience: float = 0.0  # further seconds that the last rounding may take

    def starting_now(self) -> FitOptions:
        """With a deadline after the seconds."""
        deadline = None if self.seconds is None else clock.now() + self.seconds
        return replace(self.fit, deadline=deadline)


def fit_options_for(problem: Problem, options: FitOptions, vehicles: IntArray) -> FitOptions:
    """For territories on these vehicles: their number and depots, and the rules that steer EM."""
    fleet, rules = problem.fleet, problem.rules
    starts = np.array([kind.start for kind in fleet.kinds])[fleet.kind_of(vehicles)]
    held = {
        hold.territory: problem.projection.to_plane(np.array([hold.position]))[0]
        for hold in rules.holds
        if hold.territory < len(vehicles)
    }
    return replace(
        options,
        n_components=len(vehicles),
        depots=problem.depot_points[starts],
        held_means=held,
        updates=tuple((update.name, update.function) for update in rules.updates),
    )


def stop_weights(problem: Problem, vehicles: IntArray, served: BoolArray) -> FloatArray | None:
    """EM's sample weights, or None for all alike. Only a stop that is not ``served`` has 0.

    A price is charged per unit of load over weight. For contiguous territories each stop weighs
    its load under the tightest limit, so light and heavy stops pay alike and see one border.
    """
    limits = [
        limit
        for limit in problem.constraints.limits
        if limit.values.min() >= 0 and limit.values.any() and limit.upper.min() > 0
    ]
    if not (problem.contiguous and limits):
        return None if served.all() else served.astype(np.float64)
    loads = min(limits, key=lambda each: each.upper_for(vehicles).sum() / each.values.sum()).values
    return np.where(served, np.maximum(loads / loads.mean(), _LIGHTEST), 0.0)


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
