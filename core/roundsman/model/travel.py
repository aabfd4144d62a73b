"""Distance and time between places. Places are numbered as in `Problem`: stops, then depots.

A closed leg has an infinite distance, and takes an infinite time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model import geometry

Places = IntArray | int  # arrays broadcast against each other
Measure = Callable[[Places, Places], FloatArray]  # `Travel.distances` or `Travel.minutes`

_DETOUR = 10  # times the longest open leg: what stands in for a closed one in estimates


@dataclass(frozen=True, eq=False, kw_only=True)
class Travel(ABC):
    speed: float | None = None  # distance per hour
    times: FloatArray | None = None  # (places, places) minutes from row to column, over the speed
    rounded: bool = False  # each leg to a whole number
    dimacs: bool = False  # each leg cut to one decimal
    on_demand: ClassVar[bool] = False  # a whole table is too dear: ask for a region's

    @property
    def unit(self) -> str:
        """``km``, or nothing when the unit of distance is the user's own."""
        return ""

    @property
    def has_clock(self) -> bool:
        return self.speed is not None or self.times is not None

    @cached_property
    def has_closed_legs(self) -> bool:
        return self.times is not None and bool(np.isinf(self.times).any())

    def distances(self, start: Places, end: Places) -> FloatArray:
        lengths = self._unrounded(start, end)
        if self.times is not None and self.has_closed_legs:
            lengths = np.where(np.isinf(self.times[start, end]), np.inf, lengths)
        if self.rounded:
            return np.floor(lengths + 0.5)
        return np.floor(10 * lengths) / 10 if self.dimacs else lengths

    def minutes(self, start: Places, end: Places) -> FloatArray:
        """Driving time. Ask only if it `has_clock`."""
        if self.times is not None:
            return np.asarray(self.times[start, end])
        assert self.speed is not None
        return 60 * self.distances(start, end) / self.speed

    def passable(self) -> Self:
        """With each closed leg as a long detour, for estimates that need finite numbers."""
        if self.times is None or not self.has_closed_legs:
            return self
        return replace(self, times=_with_detours(self.times))

    def least_from(self, start: int, measure: Measure) -> FloatArray:
        """(places,) the least that any way from ``start`` to each place measures."""
        everywhere = np.arange(self.n_places)
        if self._direct_is_shortest:
            return measure(start, everywhere)
        least, unsettled = np.where(everywhere == start, 0.0, np.inf), everywhere
        while len(unsettled):  # Dijkstra's method, a row at a time, so that it needs no table
            nearest = int(unsettled[least[unsettled].argmin()])
            unsettled = unsettled[unsettled != nearest]
            onward = least[nearest] + measure(nearest, unsettled)
            least[unsettled] = np.minimum(least[unsettled], onward)
        return least

    def least_to(self, end: int, measure: Measure) -> FloatArray:
        """(places,) the least that any way from each place to ``end`` measures."""
        return self.least_from(end, lambda later, earlier: measure(earlier, later))

    @property
    @abstractmethod
    def n_places(self) -> int: ...

    @abstractmethod
    def neighbours(self, places: IntArray, count: int) -> IntArray:
        """(n, count) for each of ``places``, the nearest of them. It may be its own neighbour."""

    @abstractmethod
    def _unrounded(self, start: Places, end: Places) -> FloatArray: ...

    @property
    def _direct_is_shortest(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class StraightTravel(Travel):
    """Great circles, or straight lines on a plane."""

    coordinates: FloatArray  # (places, 2)
    geographic: bool

    @property
    def unit(self) -> str:
        return "km" if self.geographic else ""

    @property
    def n_places(self) -> int:
        return len(self.coordinates)

    @cached_property
    def points(self) -> FloatArray:
        """(places, 3) on the unit sphere, or on the plane z = 0. Kernels measure legs by these."""
        if self.geographic:
            return geometry.unit_vectors(self.coordinates)
        return np.pad(self.coordinates, ((0, 0), (0, 1)))

    def neighbours(self, places: IntArray, count: int) -> IntArray:
        points = self.points[places]
        return places[KDTree(points).query(points, np.arange(min(count, len(places))) + 1)[1]]

    def _unrounded(self, start: Places, end: Places) -> FloatArray:
        if self.geographic:
            return geometry.arcs(self.points[start], self.points[end])
        return geometry.distances(self.coordinates[start], self.coordinates[end], False)

    @property
    def _direct_is_shortest(self) -> bool:
        """Not once legs are rounded: two of 1.4 then come to 2, and one of 2.8 to 3."""
        return not (self.rounded or self.dimacs) and self.times is None


@dataclass(frozen=True, eq=False)
class TableTravel(Travel):
    """The user's own distances. A leg may differ from the way back, and be beaten by a detour.

    It has the same legs closed as its `times`.
    """

    table: FloatArray  # (places, places) from row to column

    @cached_property
    def has_closed_legs(self) -> bool:
        return bool(np.isinf(self.table).any())

    @property
    def n_places(self) -> int:
        return len(self.table)

    def passable(self) -> Self:
        if not self.has_closed_legs:
            return self
        return replace(super().passable(), table=_with_detours(self.table))

    def neighbours(self, places: IntArray, count: int) -> IntArray:
        legs = self.table[np.ix_(places, places)]
        return places[np.argsort(legs + legs.T, axis=1, kind="stable")[:, :count]]

    def _unrounded(self, start: Places, end: Places) -> FloatArray:
        return np.asarray(self.table[start, end])


def _with_detours(table: FloatArray) -> FloatArray:
    closed = np.isinf(table)
    return np.where(closed, _DETOUR * table.max(initial=0.0, where=~closed) or 1.0, table)
