"""The places to visit, the legs between them, and which are near which."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.problem import Problem
from roundsman.model.travel import StraightTravel, Travel
from roundsman.routing.kernels.legs import EXACT, MATRIX, PLANE, SPHERE, TENTHS, WHOLE
from roundsman.routing.kernels.records import NarrowArray, Records

DEPOT = -1  # the last place; only a working day has other depots before it
_LONG_LEG = 10  # times the ninth decile of a table: no longer leg counts towards the search's scale
_LONGEST_LEG = 1e5  # times that again: a longer one is cut short, so that sums keep their digits
LARGEST_LOOKUP = 1500  # stops in one table from a `Travel` that has no whole one
_SAMPLE = 150  # stops whose real legs set the scale of the estimates


def _no_table() -> FloatArray:
    return np.zeros((0, 0))


class Lookup(NamedTuple):
    """Where to ask for the real legs, while straight lines stand in for them."""

    travel: Travel
    places: IntArray
    timed: bool
    pace: float  # minutes per unit of distance, on average


@dataclass(frozen=True, eq=False)
class Distances:
    """A `Travel` between some stops and their depots, as arrays that kernels can read."""

    straight: StraightTravel  # where the places are; it gives the legs unless there is a matrix
    depots: int = 1  # the last so many places
    matrix: FloatArray = field(default_factory=_no_table)  # from row to column
    times: FloatArray = field(default_factory=_no_table)  # minutes, if they have their own table
    closed: float = np.inf  # stands for a closed leg: over twice the length of any open trip
    lookup: Lookup | None = None  # if there is one, the legs are estimates until `measured`

    @classmethod
    def of(
        cls, problem: Problem, stops: IntArray, depots: Sequence[int], timed: bool = False
    ) -> "Distances":
        chosen, travel = np.append(stops, len(problem.stops) + np.array(depots)), problem.travel
        places, geographic = problem.places[chosen], problem.stops.geographic
        straight = StraightTravel(places, geographic, rounded=travel.rounded, dimacs=travel.dimacs)
        untabled = cls(straight, len(depots))
        if isinstance(travel, StraightTravel) and travel.times is None:
            return untabled
        if not travel.on_demand or len(stops) <= LARGEST_LOOKUP:
            return untabled._tabled(travel, chosen, timed)
        detour, pace = _detour_and_pace(problem, stops)
        estimates = StraightTravel(detour * problem.plane[chosen], geographic=False)
        return cls(estimates, len(depots), lookup=Lookup(travel, chosen, timed, pace))

    def measured(self) -> "Distances":
        """With the real legs in place of estimates."""
        return self if self.lookup is None else self._tabled(*self.lookup[:3])

    def _tabled(self, travel: Travel, places: IntArray, timed: bool) -> "Distances":
        """With the legs that ``travel`` has between these places of its own."""
        matrix = np.array(travel.distances(places[:, None], places), np.float64, order="C")
        np.fill_diagonal(matrix, 0.0)
        is_closed, closed = np.isinf(matrix), np.inf
        np.minimum(matrix, _LONGEST_LEG * _long_leg(matrix, np.inf), out=matrix)
        if is_closed.any():
            matrix[is_closed] = 0.0
            matrix[is_closed] = closed = 4 * float(matrix.max(axis=1).sum()) or 1.0
        times = _no_table()
        if timed and (travel.speed is None or travel.times is not None):
            times = np.array(travel.minutes(places[:, None], places), np.float64, order="C")
            times[is_closed] = 0.0  # its length already makes it illegal
            np.minimum(times, _LONGEST_LEG * _long_leg(times, np.inf), out=times)
        return replace(self, matrix=matrix, times=times, closed=closed, lookup=None)

    def part(self, stops: IntArray, depot: int | None = None) -> "Distances":
        """Between these stops and one of the depots, or all of them."""
        depots = np.arange(self.depots) if depot is None else np.array([depot])
        chosen = np.append(stops, len(self) + depots)
        matrix, times = (
            t[np.ix_(chosen, chosen)] if len(t) else t for t in (self.matrix, self.times)
        )
        straight = replace(self.straight, coordinates=self.straight.coordinates[chosen])
        lookup = self.lookup and self.lookup._replace(places=self.lookup.places[chosen])
        return Distances(straight, len(depots), matrix, times, self.closed, lookup)

    @property
    def points(self) -> FloatArray:
        return self.straight.points

    @property
    def metric(self) -> int:
        """How the kernels' `leg` measures."""
        travel = self.straight
        rounding = WHOLE if travel.rounded else TENTHS if travel.dimacs else EXACT
        return MATRIX if len(self.matrix) else rounding + (SPHERE if travel.geographic else PLANE)

    @property
    def pace(self) -> float | None:
        """Minutes per unit of distance on average, if they do not follow from a speed."""
        if len(self.times):
            lengths = self.matrix.sum(where=self.matrix < self.closed)
            return float(self.times.sum() / (lengths or 1.0))
        return None if self.lookup is None else self.lookup.pace

    def __len__(self) -> int:
        return self.straight.n_places - self.depots

    @cached_property
    def is_symmetric(self) -> bool:
        return bool(np.array_equal(self.matrix, self.matrix.T))

    def both_ways(self) -> "Distances":
        """With each leg as long as the mean of its two directions."""
        return replace(self, matrix=np.ascontiguousarray(self.matrix + self.matrix.T) / 2)

    def legs(self, start: IntArray | int, end: IntArray | int) -> FloatArray:
        """What `leg` gives, for arrays of places."""
        if self.metric == MATRIX:
            return np.asarray(self.matrix[start, end])
        return self.straight.distances(start, end)

    @cached_property
    def outward(self) -> FloatArray:
        """(n,) from the nearest depot to each stop."""
        depots = np.arange(len(self), len(self.points))
        return np.asarray(self.legs(depots[:, None], np.arange(len(self))).min(axis=0))

    @cached_property
    def reach(self) -> float:
        """The length of the longest trip to one stop, but for legs far longer than all others."""
        if self.metric == MATRIX:
            longest = self.matrix.max(initial=0.0, where=self.matrix < self.closed)
            return 2 * min(float(longest), _long_leg(self.matrix, self.closed)) or 1.0
        depots = np.arange(len(self), len(self.points))
        return 2 * float(self.legs(depots[:, None], np.arange(len(self))).max()) or 1.0

    def neighbours(self, count: int, with_depot: bool = False) -> NarrowArray:
        """Each place's ``count`` nearest others, or all that there are, nearest first."""
        size = len(self) + with_depot
        if self.metric != MATRIX:
            return nearest(self.points[:size], count)
        count = min(count, size - 1)
        apart = np.minimum(self.matrix[:size, :size], self.matrix[:size, :size].T)
        np.fill_diagonal(apart, np.inf)
        near = np.argpartition(apart, count, axis=1)[:, :count]
        order = np.take_along_axis(apart, near, axis=1).argsort(axis=1, kind="stable")
        return np.ascontiguousarray(np.take_along_axis(near, order, axis=1), dtype=np.uint32)

    def bearings(self, points: FloatArray | None = None) -> FloatArray:
        """The angle at which the depot sees each stop, or each of ``points``."""
        depot = self.points[DEPOT]
        offsets = (self.points[: len(self)] if points is None else points) - depot
        east, north = np.eye(3)[:2]
        if self.points[:, 2].any():  # on the sphere, any two axes of the plane that touches it here
            east = np.cross(depot, np.eye(3)[np.abs(depot).argmin()])
            north = np.cross(depot, east)
        return np.asarray(np.arctan2((offsets * north).sum(axis=1), (offsets * east).sum(axis=1)))

    def locate(self, nodes: Records) -> None:
        """Write the positions into ``nodes``. Those past the last place stand at the depot."""
        for axis, name in enumerate("xyz"):
            nodes[name] = self.points[np.minimum(np.arange(len(nodes)), len(self.points) - 1), axis]


def _detour_and_pace(problem: Problem, stops: IntArray) -> tuple[float, float]:
    """Real distance over straight distance, and minutes over real distance, in a sample."""
    sample = stops[:: len(stops) // _SAMPLE + 1]
    points, rows = problem.plane[sample], np.arange(len(sample))[:, None]
    near = nearest(points, 3)
    lengths = problem.travel.distances(sample[:, None], sample)[rows, near]
    minutes = problem.travel.minutes(sample[:, None], sample)[rows, near]
    straight = np.linalg.norm(points[rows] - points[near], axis=2)
    length, time, direct = (a.sum(where=np.isfinite(lengths)) for a in (lengths, minutes, straight))
    return (length / direct, time / length) if length and direct else (1.0, 1.0)


def _long_leg(table: FloatArray, closed: float) -> float:
    sample = table[:: len(table) // 100 + 1]
    legs = sample[(sample > 0) & (sample < closed)]
    return _LONG_LEG * float(np.quantile(legs, 0.9, method="lower")) if len(legs) else 1.0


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
