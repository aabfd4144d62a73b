"""Distance and time between places. Places are numbered as in `Problem`: stops, then depots."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model import geometry

Places = IntArray | int  # arrays broadcast against each other


@dataclass(frozen=True, eq=False, kw_only=True)
class Travel(ABC):
    speed: float | None = None  # distance per hour
    rounded: bool = False  # each leg to a whole number

    @property
    def unit(self) -> str:
        """``km``, or nothing when the unit of distance is the user's own."""
        return ""

    @property
    def has_clock(self) -> bool:
        return self.speed is not None

    def distances(self, start: Places, end: Places) -> FloatArray:
        lengths = self._unrounded(start, end)
        return np.floor(lengths + 0.5) if self.rounded else lengths

    def minutes(self, start: Places, end: Places) -> FloatArray:
        """Driving time. Ask only if it `has_clock`."""
        return self._driving(self.distances(start, end))

    def least_distances(self, start: int, through: IntArray, end: int) -> FloatArray:
        """For each place of ``through``, a length that no way from start to end by it can beat."""
        return self.distances(start, through) + self.distances(through, end)

    def least_minutes(self, start: int, through: IntArray, end: int) -> FloatArray:
        return self._driving(self.least_distances(start, through, end))

    @abstractmethod
    def neighbours(self, places: IntArray, count: int) -> IntArray:
        """(n, count) for each of ``places``, the nearest of them. It may be its own neighbour."""

    @abstractmethod
    def _unrounded(self, start: Places, end: Places) -> FloatArray: ...

    def _driving(self, distances: FloatArray) -> FloatArray:
        assert self.speed is not None
        return 60 * distances / self.speed


@dataclass(frozen=True, eq=False)
class StraightTravel(Travel):
    """Great circles, or straight lines on a plane."""

    coordinates: FloatArray  # (places, 2)
    geographic: bool

    @property
    def unit(self) -> str:
        return "km" if self.geographic else ""

    def neighbours(self, places: IntArray, count: int) -> IntArray:
        points = self.coordinates[places]
        points = geometry.unit_vectors(points) if self.geographic else points
        return places[KDTree(points).query(points, np.arange(min(count, len(places))) + 1)[1]]

    def _unrounded(self, start: Places, end: Places) -> FloatArray:
        return geometry.distances(self.coordinates[start], self.coordinates[end], self.geographic)


@dataclass(frozen=True, eq=False)
class TableTravel(Travel):
    """The user's own distances. A leg may differ from the way back, and be beaten by a detour."""

    table: FloatArray  # (places, places) from row to column

    def least_distances(self, start: int, through: IntArray, end: int) -> FloatArray:
        everywhere = np.arange(len(self.table))
        legs = self.distances(everywhere[:, None], everywhere)
        return (_shortest_paths(legs, start) + _shortest_paths(legs.T, end))[through]

    def neighbours(self, places: IntArray, count: int) -> IntArray:
        legs = self.table[np.ix_(places, places)]
        return places[np.argsort(legs + legs.T, axis=1, kind="stable")[:, :count]]

    def _unrounded(self, start: Places, end: Places) -> FloatArray:
        return np.asarray(self.table[start, end])


def _shortest_paths(legs: FloatArray, source: int) -> FloatArray:
    """Bellman and Ford's method, which needs no copy of the table as a graph."""
    reach: FloatArray = legs[source].copy()
    while ((shorter := (reach[:, None] + legs).min(axis=0)) < reach).any():
        reach = np.minimum(reach, shorter)
    return reach
