"""How fit a plan's territories are to hand out. Here a territory is the stops of one trip.

Each measure takes (N, 2) points on the flat map and (N,) labels, with −1 for a stop left out.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import listing
from roundsman.model.borders import Mesh, between_parts, pieces
from roundsman.model.problem import Problem
from roundsman.model.trips import Fault, Trip

_ON_THE_HULL = 1e-9  # of the stops' spread
_BATCH = 256  # hulls


def trip_labels(n_stops: int, trips: Sequence[Trip]) -> IntArray:
    """(N,) each stop's place among the trips, or −1."""
    labels = np.full(n_stops, -1)
    for index, trip in enumerate(trips):
        labels[trip.stops] = index
    return labels


def overlap(points: FloatArray, labels: IntArray) -> float:
    """The share of stops that lie strictly inside the convex hull of another territory."""
    points, labels = points[labels >= 0], labels[labels >= 0]
    if len(labels) < 4:
        return 0.0
    points = points - points.mean(axis=0)
    points /= points.std() or 1.0
    territories = np.split(points[np.argsort(labels)], np.cumsum(np.bincount(labels))[:-1])
    # Each hull looks only at the strip below and above it, and at stops not yet found inside one.
    outside = np.argsort(points[:, 0])
    for first in range(0, len(territories), _BATCH):
        x, y = np.ascontiguousarray(points[outside].T)
        owners, found = labels[outside], np.zeros(len(outside), dtype=bool)
        for label, own in enumerate(territories[first : first + _BATCH], first):
            inside = _inside_hull(own, x, y)
            found[inside[owners[inside] != label]] = True
        outside = outside[~found]
    return 1 - len(outside) / len(labels)


def _inside_hull(own: FloatArray, x: FloatArray, y: FloatArray) -> IntArray:
    """The positions in ``x``, which ascends, and ``y`` of the points inside the hull of ``own``."""
    if len(own) < 3:
        return np.arange(0)
    try:
        hull = ConvexHull(own)
    except QhullError:  # on a line, so nothing is inside
        return np.arange(0)
    (left, bottom), (right, top) = hull.min_bound, hull.max_bound
    first, last = np.searchsorted(x, [left, right])
    near = first + np.flatnonzero((y[first:last] > bottom) & (y[first:last] < top))
    for across, up, offset in hull.equations:
        near = near[across * x[near] + up * y[near] + offset < -_ON_THE_HULL]
    return np.asarray(near)


def cut_off(points: FloatArray, labels: IntArray) -> BoolArray:
    """(N,) the stops outside the largest piece of their territory.

    Two stops of a territory are in one piece if a path of neighbours joins them within it.
    """
    served, apart = np.flatnonzero(labels >= 0), np.zeros(len(labels), dtype=bool)
    if len(np.unique(labels[served])) < 2:
        return apart
    mesh, n_labels = Mesh.of(points[served]), labels.max() + 1
    parts, part_of = np.unique(mesh.address_of * n_labels + labels[served], return_inverse=True)
    address, label = np.divmod(parts, n_labels)
    piece_of = pieces(between_parts(mesh.edges(), address), label)[part_of]
    apart[served] = ~in_largest(piece_of, labels[served], np.ones(len(served)))
    return apart


def in_largest(piece_of: IntArray, labels: IntArray, weights: FloatArray) -> BoolArray:
    """Whether each is in the piece of its label that weighs most."""
    owners = np.zeros(piece_of.max() + 1, dtype=np.int64)
    owners[piece_of] = labels
    order = np.lexsort((-np.bincount(piece_of, weights), owners))
    return np.isin(piece_of, order[np.unique(owners[order], return_index=True)[1]])


def split(points: FloatArray, labels: IntArray) -> IntArray:
    """The labels of the territories that are in more than one piece."""
    return np.unique(labels[cut_off(points, labels)])


def shape_faults(problem: Problem, trips: Sequence[Trip]) -> Iterator[Fault]:
    """For the checker: each trip that is in several pieces though it must be one."""
    if not problem.contiguous:
        return
    labels = trip_labels(len(problem.stops), trips)
    apart = np.flatnonzero(cut_off(problem.stop_points, labels))
    for index in np.unique(labels[apart]):
        trip, ids = trips[index], problem.stops.ids[apart[labels[apart] == index]]
        yield Fault(
            "contiguous",
            f"The territory of vehicle {trip.vehicle}, trip {trip.number} is not one piece: "
            f"other territories cut off {'stop' if len(ids) == 1 else 'stops'} {listing(ids)}.",
        )


class Leaver(NamedTuple):
    """A stop that is served by another vehicle than its zone's."""

    id: str
    zone: str
    was: int  # vehicles, from 1
    now: int

    def __str__(self) -> str:
        return f"Stop {self.id} left {self.zone}, of vehicle {self.was}, for vehicle {self.now}."


def leavers(problem: Problem, trips: Sequence[Trip]) -> list[Leaver]:
    if (zoning := problem.zoning) is None:
        return []
    vehicles = np.array([*(trip.vehicle for trip in trips), 0])[
        trip_labels(len(problem.stops), trips)
    ]
    stops = np.flatnonzero(~zoning.at_home(vehicles - 1) & (vehicles > 0))
    ids, zones = problem.stops.ids, zoning.zones.zones
    return [
        Leaver(str(ids[i]), zones[z].name, int(zoning.vehicles[z]) + 1, int(vehicles[i]))
        for i, z in zip(stops, zoning.homes[stops], strict=True)
    ]
