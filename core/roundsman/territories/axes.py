"""Points whose straight distances stand in for what the legs cost, so that EM sees that cost.

The first two axes are the flat map. Further ones hold what the map leaves out, such as a climb or
the way round by a bridge: with the cost c in the map's unit and the distance m on the map, they
are the classical scaling of √(c² − m²). Only the legs from and to a few *landmarks* are asked for,
as in de Silva and Tenenbaum's landmark scaling, so no whole table is needed.
"""

from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.problem import Problem
from roundsman.model.travel import Measure, Places, StraightTravel, Travel
from roundsman.routing import counts_effort
from roundsman.territories import refining

MOST_AXES = 4  # beside the map's two
_NEAR = 100  # stops around a stop, to which its legs count as short
_LEAST_VARIANCE = 0.01  # of an axis that is kept, as a share of the map's
_LEGS, _LANDMARKS = 1_000_000, (24, 128)  # landmarks times places; the fewest and most landmarks
_CHEAP = 0.1  # the quantile of cost over distance that is taken for a leg with nothing in its way
_LEAST_RATE = 0.02  # of the mean cost over the mean distance, for a cost that ignores the map


def cost_axes(problem: Problem) -> FloatArray:
    """(places, D) the flat map, then up to `MOST_AXES` axes for the cost, all in the map's unit.

    Where straight lines are the cost, it is the flat map itself. A leg counts as the mean of its
    two directions, since a trip comes back.

    Args:
        problem: Its travel and its objective say what a leg costs.
    """
    plane, costs = problem.plane, _leg_costs(problem)
    if costs is None:
        return plane
    size = int(np.clip(_LEGS // len(plane), *_LANDMARKS))
    marks = np.random.default_rng(0).permutation(len(problem.stops))[:size]
    among = _both_ways(costs, marks, marks)
    linked = np.isfinite(among).sum(axis=1) > 1
    marks, among = marks[linked], among[linked][:, linked]
    straight = cdist(plane[marks], plane[marks])
    usable = np.isfinite(among) & (straight > 0)
    if not among[usable].any():
        return plane
    least = _LEAST_RATE * among[usable].sum() / straight[usable].sum()
    rate = max(float(np.quantile(among[usable] / straight[usable], _CHEAP)), least)

    def unexplained(places: IntArray) -> FloatArray:
        """(landmarks, places) c² − m²."""
        legs = _opened(_both_ways(costs, marks, places), among)
        return np.asarray((legs / rate) ** 2 - cdist(plane[marks], plane[places], "sqeuclidean"))

    squares = unexplained(marks)
    usual, centring = squares.mean(axis=1, keepdims=True), np.eye(len(marks)) - 1 / len(marks)
    values, vectors = np.linalg.eigh(-centring @ squares @ centring / 2)
    wide = values > _LEAST_VARIANCE * len(marks) * plane[marks].var(axis=0).sum()
    if not len(kept := np.flatnonzero(wide)[::-1][:MOST_AXES]):
        return plane
    onto = vectors[:, kept] / np.sqrt(values[kept])
    blocks = np.array_split(np.arange(len(plane)), len(plane) * len(marks) // _LEGS + 1)
    further = [(usual - unexplained(block)).T @ onto / 2 for block in blocks]
    axes = np.hstack([plane, np.vstack(further)])
    too_large_to_drive = len(problem.stops) > refining.MOST_STOPS
    if too_large_to_drive and _map_fits_better(axes[: len(problem.stops)], costs):
        return plane
    return axes


def _map_fits_better(axes: FloatArray, costs: Measure) -> bool:
    """Whether the map alone is better correlated with the cost of a sample of short legs.

    In a large job a territory is small, and the axes' errors may outweigh what they explain there.
    """
    starts = np.random.default_rng(1).permutation(len(axes))[: _LANDMARKS[0]]
    ends = np.asarray(KDTree(axes[:, :2]).query(axes[starts, :2], min(_NEAR, len(axes)))[1])
    legs = np.hstack([_both_ways(costs, starts[[at]], own)[0] for at, own in enumerate(ends)])
    offsets = (axes[ends] - axes[starts, None]).reshape(len(legs), -1)
    usable = np.isfinite(legs) & (ends != starts[:, None]).ravel()
    lengths = [np.linalg.norm(own[usable], axis=1) for own in (offsets[:, :2], offsets)]
    if not usable.any() or min(np.ptp(each) for each in (legs[usable], *lengths)) == 0:
        return False
    on_map, on_axes = np.corrcoef(legs[usable], lengths)[0, 1:]
    return bool(on_map > on_axes)


def _leg_costs(problem: Problem) -> Measure | None:
    """What the objective counts for a leg; None if that is in step with its straight length."""
    travel, kinds = problem.travel.with_closed_legs or problem.travel, problem.fleet.kinds
    if counts_effort(problem):
        return partial(_weighted, travel, 0.0, 0.0, 1.0)
    per_distance, per_minute = 1.0, 0.0
    if travel.has_clock and problem.objective == "waiting":
        per_distance, per_minute = 0.0, 1.0
    elif travel.has_clock and problem.objective == "cost":
        per_distance, per_minute = np.mean([(k.distance_cost, k.hour_cost / 60) for k in kinds], 0)
    if isinstance(travel, StraightTravel) and (travel.times is None or not per_minute):
        return None
    return partial(_weighted, travel, per_distance, per_minute, 0.0)


def _weighted(
    travel: Travel, distance: float, minute: float, effort: float, start: Places, end: Places
) -> FloatArray:
    """The legs at these prices for a unit of each measure. A closed leg stays infinite."""
    prices = (distance, travel.distances), (minute, travel.minutes), (effort, travel.efforts)
    closed = np.where(np.isinf(travel.distances(start, end)), np.inf, 0.0)
    return sum((price * measure(start, end) for price, measure in prices if price), closed)


def _both_ways(costs: Measure, marks: IntArray, places: IntArray) -> FloatArray:
    """(landmarks, places) the mean of the two directions, or the one that is open."""
    there, back = costs(marks[:, None], places), costs(places[:, None], marks).T
    return np.where(np.isinf(there + back), np.minimum(there, back), (there + back) / 2)


def _opened(legs: FloatArray, among: FloatArray) -> FloatArray:
    """With each closed leg as the way round by a landmark, and at most the longest open leg."""
    if np.isfinite(legs).all():
        return legs
    round_about = np.full(legs.shape, among.max(initial=0.0, where=np.isfinite(among)))
    for to_landmark, onward in zip(among.T, legs, strict=True):
        np.minimum(round_about, to_landmark[:, None] + onward, out=round_about)
    return np.where(np.isinf(legs), round_about, legs)
