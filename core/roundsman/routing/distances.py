"""The places to visit, the legs between them, and which are near which."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.geometry import EARTH_RADIUS_KM, unit_vectors
from roundsman.model.problem import Problem
from roundsman.model.travel import StraightTravel
from roundsman.routing.kernels.legs import MATRIX, PLANE, ROUNDED_PLANE, ROUNDED_SPHERE, SPHERE
from roundsman.routing.kernels.records import NarrowArray, Records

DEPOT = -1  # a `Distances` has one, after its stops
_NO_MATRIX = np.zeros((0, 0))


@dataclass(frozen=True, eq=False)
class Distances:
    """A `Travel` between some stops and their depot, as arrays that kernels can read."""

    metric: int
    points: FloatArray  # (n + 1, 3) on the plane z = 0, or on the unit sphere
    matrix: FloatArray  # (n + 1, n + 1) from row to column; empty unless the metric is MATRIX

    @classmethod
    def of(cls, problem: Problem, stops: IntArray, vehicle: int = 0) -> "Distances":
        chosen, travel = problem.path(vehicle, stops, last=False)[1:], problem.travel
        places, rounded = problem.places[chosen], travel.rounded
        if problem.stops.geographic:
            metric, points = ROUNDED_SPHERE if rounded else SPHERE, unit_vectors(places)
        else:
            metric, points = ROUNDED_PLANE if rounded else PLANE, np.pad(places, ((0, 0), (0, 1)))
        if isinstance(travel, StraightTravel):
            return cls(metric, points, _NO_MATRIX)
        matrix = np.array(travel.distances(chosen[:, None], chosen), np.float64, order="C")
        matrix[DEPOT, DEPOT] = 0.0
        return cls(MATRIX, points, matrix)

    def part(self, stops: IntArray) -> "Distances":
        chosen = np.append(stops, DEPOT)
        matrix = self.matrix[np.ix_(chosen, chosen)] if self.metric == MATRIX else self.matrix
        return Distances(self.metric, self.points[chosen], matrix)

    def __len__(self) -> int:
        return len(self.points) - 1

    @property
    def is_symmetric(self) -> bool:
        return bool(np.array_equal(self.matrix, self.matrix.T))

    def both_ways(self) -> "Distances":
        """With each leg as long as the mean of its two directions."""
        return replace(self, matrix=np.ascontiguousarray(self.matrix + self.matrix.T) / 2)

    def legs(self, start: IntArray | int, end: IntArray | int) -> FloatArray:
        """What `leg` gives, for arrays of places."""
        if self.metric == MATRIX:
            return np.asarray(self.matrix[start, end])
        steps = self.points[start] - self.points[end]
        lengths = np.sqrt(np.einsum("...i,...i", steps, steps))
        if self.metric in (SPHERE, ROUNDED_SPHERE):
            across = np.linalg.norm(self.points[start] + self.points[end], axis=-1)
            lengths = 2 * EARTH_RADIUS_KM * np.arctan2(lengths, across)
        rounded = self.metric in (ROUNDED_PLANE, ROUNDED_SPHERE)
        return np.asarray(np.floor(lengths + 0.5) if rounded else lengths)

    @property
    def outward(self) -> FloatArray:
        """(n,) from the depot to each stop."""
        return self.legs(DEPOT, np.arange(len(self)))

    def neighbours(self, count: int, with_depot: bool = False) -> NarrowArray:
        """Each place's ``count`` nearest others, or all that there are, nearest first."""
        size = len(self) + with_depot
        if self.metric != MATRIX:
            return nearest(self.points[:size], count)
        count = min(count, size - 1)
        apart = self.matrix[:size, :size] + self.matrix[:size, :size].T
        np.fill_diagonal(apart, np.inf)
        near = np.argpartition(apart, count, axis=1)[:, :count]
        order = np.take_along_axis(apart, near, axis=1).argsort(axis=1, kind="stable")
        return np.ascontiguousarray(np.take_along_axis(near, order, axis=1), dtype=np.uint32)

    def bearings(self, points: FloatArray | None = None) -> FloatArray:
        """The angle at which the depot sees each stop, or each of ``points``."""
        depot = self.points[DEPOT]
        offsets = (self.points[:-1] if points is None else points) - depot
        east, north = np.eye(3)[:2]
        if self.points[:, 2].any():  # on the sphere, any two axes of the plane that touches it here
            east = np.cross(depot, np.eye(3)[np.abs(depot).argmin()])
            north = np.cross(depot, east)
        return np.asarray(np.arctan2((offsets * north).sum(axis=1), (offsets * east).sum(axis=1)))

    def locate(self, nodes: Records) -> None:
        """Write the positions into ``nodes``. Those past the last stop stand at the depot."""
        for axis, name in enumerate("xyz"):
            nodes[name][: len(self)] = self.points[:-1, axis]
            nodes[name][len(self) :] = self.points[DEPOT, axis]


def nearest(points: FloatArray, count: int) -> NarrowArray:
    """(n, count) the nearest others of each point; fewer if there are not that many."""
    count = min(count, len(points) - 1)
    found = np.empty((len(points), count), dtype=np.uint32)
    if count:
        tree = KDTree(points, balanced_tree=False)
        for rows in np.array_split(tree.indices, len(points) // 20_000 + 1):
            near = np.asarray(tree.query(points[rows], count + 1)[1])
            # Among equal points, a point need not come first in its own list, or be in it at all.
            found[rows] = np.where(near[:, 1:] == rows[:, None], near[:, :1], near[:, 1:])
    return found
