"""What EM is given for a job: its options, its points, their weights and the means to start at."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from roundsman._support import clock
from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.mixture.models.base import Parameters, call_user_update
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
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


def fit_options_for(
    problem: Problem, options: FitOptions, vehicles: IntArray, axes: FloatArray | None = None
) -> FitOptions:
    """For territories on these vehicles: their number and depots, and the rules that steer EM.

    Those rules speak of the map, and are carried over to any further ``axes`` from `cost_axes`.
    """
    fleet, rules, n_stops = problem.fleet, problem.rules, len(problem.stops)
    axes = problem.plane if axes is None else axes
    starts = np.array([kind.start for kind in fleet.kinds])[fleet.kind_of(vehicles)]
    held = {
        hold.territory: _placed(problem, (hold.position,), axes[:n_stops])[0]
        for hold in rules.holds
        if hold.territory < len(vehicles)
    }
    updates = {update.name: update.function for update in rules.updates}
    if n_axes := axes.shape[1] - 2:
        updates = {name: partial(_on_the_map, n_axes, name, own) for name, own in updates.items()}
    return replace(
        options,
        n_components=len(vehicles),
        depots=axes[n_stops + starts],
        held_means=held,
        updates=tuple(updates.items()),
    )


def _placed(
    problem: Problem, positions: Sequence[Sequence[float]], points: FloatArray
) -> FloatArray:
    """(n, D) these coordinates on the map. In all else each is like the nearest of the points."""
    places = problem.projection.to_plane(np.array(positions, dtype=np.float64))
    return np.column_stack([places, points[KDTree(points[:, :2]).query(places)[1], 2:]])


def _on_the_map(n_axes: int, name: str, update: Callable[[Any], Any], whole: Parameters) -> Any:
    """A user's update, which does not see the cost's axes. They follow what it does to the rest."""
    axes, means, covariances = np.arange(2, 2 + n_axes), whole.means, whole.covariances
    seen = np.delete(np.arange(means.shape[1]), axes)
    before = Mixture(whole.weights, means[:, seen], covariances[:, seen[:, None], seen])
    after = call_user_update(name, update, before)
    pulls = np.linalg.solve(before.covariances, (after.means - before.means)[..., None])
    means[:, axes] += (covariances[:, axes[:, None], seen] @ pulls)[..., 0]
    means[:, seen] = after.means
    if not np.array_equal(after.covariances, before.covariances):
        growth = np.einsum("kdd->k", after.covariances) / np.einsum("kdd->k", before.covariances)
        covariances = np.zeros(covariances.shape)
        covariances[:, axes, axes] = whole.covariances[:, axes, axes] * growth[:, None]
        covariances[:, seen[:, None], seen] = after.covariances
    return Parameters(after.weights, means, covariances)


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
    problem: Problem, features: tuple[str, ...], axes: FloatArray | None = None
) -> tuple[FloatArray, tuple[str, ...]]:
    """(N, D) points and their features' names: the map or else these ``axes``, then the features.

    A further feature is centred and given the spread of one axis of the map, so that it counts
    as much as east or north does, whatever its unit.
    """
    stops, plane = problem.stops, problem.stop_points
    spread = float(np.sqrt(plane.var(axis=0).mean())) or 1.0
    extra = [_standardised(stops, name) * spread for name in features]
    points = plane if axes is None else axes[: len(stops)]
    names = ["km east", "km north"] if stops.geographic else ["x", "y"]
    names += [f"cost axis {axis}" for axis in range(1, points.shape[1] - 1)]
    return np.column_stack([points, *extra]), (*names, *features)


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
    means = list(_placed(job, job.settings.means or (), points))
    gaps = np.asarray(KDTree(means).query(points)[0])
    while len(means) < n_territories:
        # Not the very farthest, which is often a lone stop.
        means.append(points[np.argsort(gaps, kind="stable")[int(0.9 * len(gaps))]])
        gaps = np.minimum(gaps, cdist(points, means[-1:])[:, 0])
    return np.array(means)


def steered_means(
    problem: Problem,
    points: FloatArray,
    served: BoolArray,
    vehicles: IntArray,
    options: FitOptions,
    axes: FloatArray | None = None,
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
        depots = (problem.plane if axes is None else axes)[len(points) :]
        ways = cdist(depots, means[free, : depots.shape[1]])
        means[free] = means[free[linear_sum_assignment(ways[ends[free]].sum(axis=1))[1]]]
    return means
