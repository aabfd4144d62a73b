"""What EM is given for a job: its options, its points, their weights and the means to start at."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from roundsman._support import clock
from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.mixture.options import FitOptions
from roundsman.mixture.seeding import anchored_means
from roundsman.model.constraints import Constraints
from roundsman.model.problem import Job, Problem
from roundsman.model.stops import Stops
from roundsman.preparation.trip_counts import tied_vehicles
from roundsman.reading import column_numbers
from roundsman.settings import Settings

_LIGHTEST = 1e-3  # of the mean weight
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 10, 300
_COUNTED_WORK = 1_200_000  # iterations times stops


def fit_options(k: int, settings: Settings) -> FitOptions:
    """One start, seeded from whichever points it is given."""
    shared = ("model", "covariance_type", "init", "seed", "threads")
    return FitOptions(k, **{name: getattr(settings, name) for name in shared})


def job_options(job: Job, seconds: float | None) -> FitOptions:
    """For EM that starts now and has so many seconds. `fit_options_for` completes them."""
    settings = job.settings
    options = replace(fit_options(1, settings), shape=settings.shape, n_init=settings.restarts)
    options = replace(options, escapes=settings.escapes)
    if seconds is not None:
        return replace(options, max_iter=_MOST_ITERATIONS, deadline=clock.now() + seconds)
    # With no clock to stop it, a fit of many stops gets fewer iterations.
    iterations = max(_COUNTED_WORK // len(job.stops), _FEWEST_ITERATIONS)
    return replace(options, max_iter=min(iterations, _MOST_ITERATIONS))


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


def given_means(job: Job, points: FloatArray, n_territories: int) -> FloatArray | None:
    """(K, D) the user's means and, if they are too few, stops far from them. None if too many."""
    if not 0 < len(job.settings.means or ()) <= n_territories:
        return None
    places = job.projection.to_plane(np.array(job.settings.means, dtype=np.float64))
    nearest = KDTree(points[:, :2]).query(places)[1]
    means = list(np.column_stack([places, points[nearest, 2:]]))
    gaps = np.asarray(KDTree(means).query(points)[0])
    while len(means) < n_territories:
        # Not the very farthest, which is often a lone stop.
        means.append(points[np.argsort(gaps, kind="stable")[int(0.9 * len(gaps))]])
        gaps = np.minimum(gaps, cdist(points, means[-1:])[:, 0])
    return np.array(means)


def steered_means(
    problem: Problem, points: FloatArray, served: BoolArray, vehicles: IntArray, options: FitOptions
) -> FloatArray | None:
    """(K, D) means near each vehicle's own stops and depots, or None to leave it to the seeding."""
    tied = tied_vehicles(problem, max(problem.fleet.size or 0, int(vehicles.max()) + 1))[served]
    drivers = map(problem.fleet.vehicle, vehicles)
    ends = np.array([(v.start, v.start if v.end is None else v.end) for v in drivers])
    if problem.kept is None and (tied < 0).all() and (ends == ends[0]).all():
        return None
    capacity = problem.capacity
    limits = () if capacity is None else (replace(capacity, values=capacity.values[served]),)
    constraints = Constraints(limits).for_territories(vehicles)
    means = anchored_means(points[served], tied, vehicles, options, constraints, typical=False)
    if (ends != ends[0]).any():
        free = np.flatnonzero(~np.isin(vehicles, tied))
        ways = cdist(problem.depot_points, means[free, :2])
        means[free] = means[free[linear_sum_assignment(ways[ends[free]].sum(axis=1))[1]]]
    return means
