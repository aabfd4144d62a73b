"""A job's `Travel` along roads: from one whole table or, for many places, a block at a time."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.travel import Measure, Places, StraightTravel, TableTravel, Travel

_BLOCK_STARTS = 128  # single legs are asked for in tables with this many starts
_REMEMBERED_LEGS = 2_000_000
_DETOUR = 1e5  # kilometres or minutes that stand in for a closed leg in estimates


class Legs(Protocol):
    def pairs(self, coordinates: FloatArray, start: IntArray, end: IntArray) -> FloatArray:
        """(2, n) kilometres and minutes from each of ``start`` to its ``end``."""

    def table(self, starts: FloatArray, ends: FloatArray) -> FloatArray:
        """(2, starts, ends) the same between all of these coordinates."""


@dataclass(frozen=True, eq=False)
class RoadTable(TableTravel):
    @property
    def unit(self) -> str:
        return "km"


@dataclass(frozen=True, eq=False)
class RoadLookup(Travel):
    """Asks for the legs that are wanted, and remembers single legs and each thread's last table."""

    on_demand: ClassVar[bool] = True

    coordinates: FloatArray  # (places, 2)
    roads: Legs
    pace: float
    cut_off: BoolArray  # (places,) those that no street serves
    closed_leg: float = np.inf
    _legs: dict[int, tuple[float, float]] = field(default_factory=dict, repr=False)
    _tables: dict[int, tuple[Any, FloatArray]] = field(default_factory=dict, repr=False)

    @property
    def unit(self) -> str:
        return "km"

    @property
    def has_clock(self) -> bool:
        return True

    @property
    def has_closed_legs(self) -> bool:
        return bool(self.cut_off.any()) and self.closed_leg == np.inf

    @property
    def n_places(self) -> int:
        return len(self.coordinates)

    def passable(self) -> Self:
        return replace(self, closed_leg=_DETOUR)

    def minutes(self, start: Places, end: Places) -> FloatArray:
        return np.asarray(self.pace * self._both(start, end)[1])

    def least_from(self, start: int, measure: Measure) -> FloatArray:
        """Nothing more can be proved without the whole table."""
        return np.where(self.cut_off, np.inf, 0.0)

    def neighbours(self, places: IntArray, count: int) -> IntArray:
        return StraightTravel(self.coordinates, geographic=True).neighbours(places, count)

    def _unrounded(self, start: Places, end: Places) -> FloatArray:
        return np.asarray(self._both(start, end)[0])

    def _both(self, start: Places, end: Places) -> FloatArray:
        start, end = np.asarray(start), np.asarray(end)
        if start.ndim == 2 and start.shape[1] == 1 and end.size == end.shape[-1]:
            both = self._table(start.ravel(), end.ravel())
        else:
            start, end = np.broadcast_arrays(start, end)
            both = self._singly(start.ravel(), end.ravel()).reshape(2, *start.shape)
        closed = np.isinf(both) | self.cut_off[start] | self.cut_off[end]
        return np.where(start == end, 0.0, np.where(closed, self.closed_leg, both))

    def _table(self, starts: IntArray, ends: IntArray) -> FloatArray:
        thread, key = threading.get_ident(), (starts.tobytes(), ends.tobytes())
        known = self._tables.get(thread)
        if known is None or known[0] != key:
            if len(self._tables) > 8:
                self._tables.clear()
            known = key, self.roads.table(self.coordinates[starts], self.coordinates[ends])
            self._tables[thread] = known
        return known[1]

    def _singly(self, start: IntArray, end: IntArray) -> FloatArray:
        keys = (start * self.n_places + end).tolist()
        found = {key: self._legs.get(key) for key in keys}
        if new := [key for key, leg in found.items() if leg is None]:
            if len(self._legs) > _REMEMBERED_LEGS:
                self._legs.clear()
            both = self.roads.pairs(self.coordinates, *np.divmod(np.array(new), self.n_places))
            fresh = dict(zip(new, map(tuple, both.T.tolist()), strict=True))
            self._legs.update(fresh)
            found.update(fresh)
        return np.array([found[key] for key in keys], dtype=np.float64).reshape(-1, 2).T


def pairs_by_tables(
    roads: Legs, coordinates: FloatArray, start: IntArray, end: IntArray
) -> FloatArray:
    """Single legs, from small tables of starts that lie near each other."""
    both, starts = np.empty((2, len(start))), np.unique(start)
    starts = starts[KDTree(coordinates[starts]).indices]
    for block in np.array_split(starts, -(-len(starts) // _BLOCK_STARTS)):
        legs = np.flatnonzero(np.isin(start, block))
        rows, row = np.unique(start[legs], return_inverse=True)
        columns, column = np.unique(end[legs], return_inverse=True)
        both[:, legs] = roads.table(coordinates[rows], coordinates[columns])[:, row, column]
    return both
