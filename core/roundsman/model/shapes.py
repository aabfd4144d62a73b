"""How fit a plan's territories are to hand out. Here a territory is the stops of one trip.

Each measure takes (N, 2) points on the flat map and (N,) labels, with −1 for a stop left out.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import listing
from roundsman.model.borders import Neighbourhood, addresses, between_parts, pieces
from roundsman.model.problem import Problem
from roundsman.model.trips import Fault, Trip

_ON_THE_HULL = 1e-9  # of the stops' spread
_BATCH = 1024  # hulls


def trip_labels(n_stops: int, trips: Sequence[Trip]) -> IntArray:
    """(N,) each stop's place among the trips, or −1."""
    labels = np.full(n_stops, -1)
    for index, trip in enumerate(trips):
        labels[trip.stops] = index
    return labels


def overlap(points: FloatArray, labels: IntArray) -> float:
    """The share of stops that lie strictly inside the convex hull of another territory."""
    points, labels = points[labels >= 0], labels[labels >= 0]
    sizeable = np.flatnonzero(np.bincount(labels)[labels] >= 3)
    if not len(sizeable):
        return 0.0
    points = points - points.mean(axis=0)
    sizeable = sizeable[np.argsort(labels[sizeable], kind="stable")]
    owners, numbers = np.unique(labels[sizeable], return_inverse=True)
    hulls = shapely.convex_hull(shapely.linestrings(points[sizeable], indices=numbers))
    hulls = shapely.buffer(hulls, -_ON_THE_HULL * points.std(), join_style="mitre")
    owners, hulls = owners[shapely.area(hulls) > 0], hulls[shapely.area(hulls) > 0]
    # Each hull looks only at the strip below and above it, and at stops not yet found inside one.
    outside = np.argsort(points[:, 0])
    for first in range(0, len(hulls), _BATCH):
        x, y = np.ascontiguousarray(points[outside].T)
        own, found, batch = labels[outside], np.zeros(len(x), bool), slice(first, first + _BATCH)
        for label, hull in zip(owners[batch], hulls[batch], strict=True):
            left, bottom, right, top = hull.bounds
            start, end = x.searchsorted((left, right))
            near = start + np.flatnonzero((y[start:end] > bottom) & (y[start:end] < top))
            near = near[own[near] != label]
            found[near[shapely.contains_xy(hull, x[near], y[near])]] = True
        outside = outside[~found]
    return (len(labels) - len(outside)) / len(labels)


def cut_off(points: FloatArray, labels: IntArray) -> BoolArray:
    """(N,) the stops outside the largest piece of their territory.

    Two stops of a territory are in one piece if a path of neighbours joins them within it. Short
    edges join nearly all, so only the map around the rest is triangulated.
    """
    served, apart = np.flatnonzero(labels >= 0), np.zeros(len(labels), dtype=bool)
    if len(np.unique(labels[served])) < 2:
        return apart
    (places, address_of), n_labels = addresses(points[served]), labels.max() + 1
    keys = address_of * n_labels + labels[served]
    parts, part_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    address, label = np.divmod(parts, n_labels)

    def strays(edges: IntArray) -> BoolArray:
        return ~in_largest(pieces(between_parts(edges, address), label), label, sizes)

    neighbourhood = Neighbourhood(places)
    short = neighbourhood.short_edges()
    further = neighbourhood.edges_at(np.unique(address[strays(short)]))
    apart[served] = strays(np.vstack([short, further]))[part_of]
    return apart


def in_largest(piece_of: IntArray, labels: IntArray, weights: IntArray) -> BoolArray:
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
