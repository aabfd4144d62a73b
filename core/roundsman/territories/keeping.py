"""Stops that already have a home, on the vehicle of an earlier plan or in a zone."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.rounding import round_memberships
from roundsman.model.constraints import TOLERANCE, Ban, Constraints
from roundsman.model.problem import Problem
from roundsman.routing.touring import members

KEEP = "the plan to keep"
_LEAVING = 1e3  # in log-probability: more than any ordinary distance can outweigh
_SLAB = 1024  # stops whose distances are held at once


def hold(kept: IntArray | None, vehicles: IntArray) -> Constraints:
    """Bans, over territories, under which each stop stays on its ``kept`` vehicle."""
    if kept is None:
        return Constraints()
    own = members(kept, int(vehicles.max()) + 1)
    present = np.intersect1d(kept, vehicles)
    return Constraints(bans=tuple(Ban(KEEP, own[v], vehicles == v) for v in present))


def with_few_moves(
    problem: Problem,
    vehicles: IntArray,
    centres: FloatArray,
    constraints: Constraints,
    deadline: float | None,
) -> IntArray:
    """(N,) legal vehicles that take few stops from their kept ones, or `NoPlanError`."""
    points, kept = problem.stop_points, problem.kept
    assert kept is not None
    spread = float(points.var(axis=0).sum()) / len(vehicles) or 1.0  # about that of a territory
    # Rounding takes the cheapest move first, and a large stop makes room with fewer moves.
    sizes = sum(abs(each.values) / (abs(each.values).mean() or 1.0) for each in constraints.limits)
    leaving = np.where(kept >= 0, _LEAVING / (0.5 + sizes), 0.0)

    def homes_of(stop: int) -> BoolArray:
        return np.asarray(vehicles == kept[stop])

    def scores(top: int) -> tuple[IntArray, FloatArray]:
        chosen = home_then_nearest(points, centres, kept + 1, homes_of, constraints, top)
        leaves = vehicles[chosen] != kept[:, None]
        ways = np.linalg.norm(points[:, None] - centres[chosen], axis=2)
        return ranked(chosen, ways**2 / spread + leaving[:, None] * leaves)

    labels = round_memberships(scores, len(points), len(vehicles), constraints, deadline=deadline)
    return vehicles[labels]


def home_then_nearest(
    points: FloatArray,
    centres: FloatArray,
    groups: IntArray,
    homes_of: Callable[[int], BoolArray],
    constraints: Constraints,
    top: int,
) -> IntArray:
    """(N, top) the territories that are each stop's home, then the nearest that it may join.

    ``homes_of`` marks them for one stop, and stops with one number in ``groups`` have the same.
    A group looks only there and around itself, so the work does not grow as N times K.
    """
    kinds, allowed = constraints.access(len(points), len(centres))
    nearest = np.reshape(KDTree(centres).query(points, top)[1], (len(points), top))
    for group in members(groups, int(groups.max()) + 1):
        for first in range(0, len(group), _SLAB):
            stops = group[first : first + _SLAB]
            homes = homes_of(int(stops[0]))
            looked_at = homes | allowed[np.setdiff1d(kinds[stops], 0)].any(axis=0)
            looked_at[nearest[stops]] = True
            some = np.flatnonzero(looked_at)
            ways = cdist(points[stops], centres[some])
            ways += (2 * ways.max() + 1) * ~homes[some]
            ways[~allowed[kinds[stops, None], some]] = np.inf
            nearest[stops] = some[np.argpartition(ways, top - 1, axis=1)[:, :top]]
    return nearest


def ranked(territories: IntArray, regrets: FloatArray) -> tuple[IntArray, FloatArray]:
    """Each stop's territories and their scores, the best first, as rounding takes them."""
    order = np.argsort(regrets, axis=1, kind="stable")
    return np.take_along_axis(territories, order, 1), -np.take_along_axis(regrets, order, 1)


def overfull(problem: Problem) -> bool:
    """Whether the kept stops alone pass some vehicle's upper limit, so that some must move."""
    kept = problem.kept
    if kept is None or problem.fleet.trips is None:
        return False
    for limit in problem.constraints.limits:
        if limit.values.min() < 0:  # new stops may bring the sum down again
            continue
        loads = np.bincount(kept[kept >= 0], limit.values[kept >= 0])
        room = limit.upper_for(np.arange(len(loads))) * problem.fleet.trips
        if (loads > room * (1 + TOLERANCE)).any():
            return True
    return False
