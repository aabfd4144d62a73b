"""The places to visit, the legs between them, and which are near which.

To the search, a leg's length is what the objective counts: its distance, or the user's effort.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.problem import Problem
from roundsman.model.travel import Measure, StraightTravel, Travel
from roundsman.routing.kernels import primitives
from roundsman.routing.kernels.primitives import MATRIX, TENTHS, WHOLE, NarrowArray, Records

DEPOT = -1  # the last place; only a working day has other depots before it
_LONG_LEG = 10  # times the ninth decile of a table: no longer leg counts towards the search's scale
_LONGEST_LEG = 1e5  # times that again: a longer one is cut short, so that sums keep their digits
LARGEST_LOOKUP = 1500  # stops in one table from a `Travel` that has no whole one
_SAMPLE = 150  # stops whose real legs set the scale of the estimates
_SPACING_RANK, _SPACING_SAMPLE = 10, 2000


def counts_effort(problem: Problem) -> bool:
    """Whether the objective counts an effort in place of distance. Money and waiting do not."""
    return problem.travel.effort is not None and problem.objective not in ("cost", "waiting")


def needs_metering(problem: Problem) -> bool:
    """Whether distance has a limit, though it is an effort that counts."""
    limits = (min(kind.max_trip_distance, kind.max_distance) for kind in problem.fleet.kinds)
    return counts_effort(problem) and min(limits) < np.inf


class Lookup(NamedTuple):
    """Where to ask for the real legs, while straight lines stand in for them."""

    travel: Travel
    places: IntArray
    timed: bool  # its minutes are wanted too
    metered: bool  # and its distances, beside its efforts


@dataclass(frozen=True, eq=False)
class Distances:
    """A `Travel` between some stops and their depots, as arrays that kernels can read."""

    straight: StraightTravel  # where the places are; it gives the legs unless there is a matrix
    depots: int  # the last so many places
    pace: float  # minutes per unit of length; on average, if they do not follow from a speed
    matrix: FloatArray  # lengths from row to column; or empty
    times: FloatArray  # minutes, if they have their own table; or empty
    meter: FloatArray  # distances, if they have a limit and are not the lengths; or empty
    stretch: float = 1.0  # in such a job, the mean distance per unit of length
    closed: float = np.inf  # stands for a closed leg: over twice the length of any open trip
    lookup: Lookup | None = None  # if there is one, the legs are estimates until `measured`

    @classmethod
    def of(cls, problem: Problem, stops: IntArray, depots: list[int], timed: bool) -> "Distances":
        """Between these stops and depots, with a table of times only if they are ``timed``."""
        chosen, travel = np.append(stops, len(problem.stops) + np.array(depots)), problem.travel
        places, geographic = problem.places[chosen], problem.stops.geographic
        straight = StraightTravel(places, geographic, rounded=travel.rounded, dimacs=travel.dimacs)
        pace, no_table = 60 / travel.speed if travel.speed else 0.0, np.zeros((0, 0))
        distances = cls(straight, len(depots), pace, no_table, no_table, no_table)
        on_the_map = isinstance(travel, StraightTravel) and travel.times is None
        if not counts_effort(problem):
            if on_the_map:
                return distances
            travel = travel if travel.effort is None else replace(travel, effort=None)
        lookup = Lookup(travel, chosen, timed, needs_metering(problem))
        distances = replace(distances, lookup=lookup)
        if not (travel.on_demand or on_the_map) or len(stops) <= LARGEST_LOOKUP:
            return distances.measured()
        detour, pace, stretch = _sampled_ratios(problem, stops, lookup)
        estimates = StraightTravel(detour * problem.plane[chosen], geographic=False)
        return replace(distances, straight=estimates, pace=pace, stretch=stretch)

    def measured(self) -> "Distances":
        """With the real legs in place of estimates."""
        if self.lookup is None:
            return self
        travel, places, timed, metered = self.lookup
        matrix, is_closed = _table(travel.distances, places)
        times, meter, pace, stretch, closed = self.times, self.meter, self.pace, 1.0, np.inf
        if travel.effort is not None:
            meter = matrix if metered else meter
            matrix = _table(travel.efforts, places)[0]
        total = float(matrix.sum()) or 1.0
        if timed and (travel.speed is None or travel.times is not None or travel.effort):
            times = _table(travel.minutes, places)[0]
            pace = float(times.sum()) / total or pace
        if metered:
            stretch = float(meter.sum()) / total or 1.0
        if is_closed.any():
            tables = [matrix, meter] if metered else [matrix]
            closed = 4 * max(float(table.max(axis=1).sum()) for table in tables) or 1.0
            for table in tables:
                table[is_closed] = closed
        return Distances(self.straight, self.depots, pace, matrix, times, meter, stretch, closed)

    def part(self, stops: IntArray, depot: int | None = None) -> "Distances":
        """Between these stops and one of the depots, or all of them."""
        depots = np.arange(self.depots) if depot is None else np.array([depot])
        chosen = np.append(stops, len(self) + depots)
        cells = np.ix_(chosen, chosen)
        tables = self.matrix, self.times, self.meter
        matrix, times, meter = (table[cells] if len(table) else table for table in tables)
        straight = replace(self.straight, coordinates=self.straight.coordinates[chosen])
        lookup = self.lookup and self.lookup._replace(places=self.lookup.places[chosen])
        own = replace(self, straight=straight, depots=len(depots), lookup=lookup)
        return replace(own, matrix=matrix, times=times, meter=meter)

    @property
    def points(self) -> FloatArray:
        return self.straight.points

    @property
    def metric(self) -> int:
        """How the kernels' `distance` measures."""
        travel = self.straight
        rounding = WHOLE if travel.rounded else TENTHS if travel.dimacs else primitives.EXACT
        surface = primitives.SPHERE if travel.geographic else primitives.PLANE
        return MATRIX if len(self.matrix) else surface + rounding

    def __len__(self) -> int:
        return len(self.straight.coordinates) - self.depots

    @cached_property
    def is_symmetric(self) -> bool:
        return bool(np.array_equal(self.matrix, self.matrix.T))

    def both_ways(self) -> "Distances":
        """With each leg as long as the mean of its two directions."""
        return replace(self, matrix=np.ascontiguousarray(self.matrix + self.matrix.T) / 2)

    def legs(self, start: IntArray | int, end: IntArray | int) -> FloatArray:
        """What the kernels' `distance` gives, for arrays of places."""
        if self.metric == MATRIX:
            return np.asarray(self.matrix[start, end])
        return self.straight.distances(start, end)

    def along(self, order: IntArray) -> FloatArray:
        """The length of each leg from the depot through ``order`` and back."""
        return self.legs(np.append(DEPOT, order), np.append(order, DEPOT))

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

    def spacing(self) -> float:
        """The mean distance from a stop to the tenth nearest other place. It is never zero."""
        rank = min(_SPACING_RANK, len(self))
        sample = np.arange(0, len(self), len(self) // _SPACING_SAMPLE + 1)
        if self.metric == MATRIX:
            apart = np.sort(self.matrix[sample], axis=1)[:, rank].clip(max=self.reach / 2)
        else:
            tree = KDTree(self.points, balanced_tree=False, compact_nodes=False)
            apart = self.legs(sample, np.ravel(tree.query(self.points[sample], [rank + 1])[1]))
        return max(float(apart.mean()), 1e-6 * self.reach)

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

    def located(self, count: int, fields: np.dtype[np.void]) -> Records:
        """So many new records, with the places' positions. Any further ones stand at the depot."""
        nodes = primitives.records(count, fields)
        nodes.x, nodes.y, nodes.z = self.points.take(np.arange(count), axis=0, mode="clip").T
        return nodes


def _table(measure: Measure, places: IntArray) -> tuple[FloatArray, BoolArray]:
    """The legs between these places, with 0 for those that are closed; and which those are."""
    table = np.array(measure(places[:, None], places), np.float64, order="C")
    np.fill_diagonal(table, 0.0)
    is_closed = np.isinf(table)
    table[is_closed] = 0.0
    return np.minimum(table, _LONGEST_LEG * _long_leg(table, np.inf), out=table), is_closed


def _sampled_ratios(problem: Problem, stops: IntArray, lookup: Lookup) -> tuple[float, ...]:
    """Length over straight distance, minutes over length, and the stretch, in a sample."""
    sample, travel = stops[:: len(stops) // _SAMPLE + 1], lookup.travel
    points, rows = problem.plane[sample], np.arange(len(sample))[:, None]
    near = nearest(points, 3)
    clock = travel.minutes if travel.has_clock else travel.distances
    legs = [each(sample[:, None], sample)[rows, near] for each in (travel.distances, clock)]
    legs.append(travel.efforts(sample[:, None], sample)[rows, near])
    legs.append(np.linalg.norm(points[rows] - points[near], axis=2))
    distance, time, length, direct = (a.sum(where=np.isfinite(legs[0])) or 1.0 for a in legs)
    return length / direct, time / length, distance / length if lookup.metered else 1.0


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
