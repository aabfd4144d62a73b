"""Distance and time between places. Places are numbered as in `Problem`: stops, then depots.

A closed leg has an infinite distance, and takes an infinite time.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model import geometry

CREDIT = "© OpenStreetMap contributors"
CREDIT_LINK = "https://www.openstreetmap.org/copyright"


class Screening(NamedTuple):
    """What is wrong with some places, in words that follow a place's name."""

    unserved: dict[int, str]
    moved: dict[int, str]  # served, but from some way off


class Roads(Protocol):
    """The streets of a job. Coordinates are latitude and longitude."""

    name: str  # for people: it is never a path or an address
    screening: Screening  # the job's places that are not on a connected street

    def pairs(self, coordinates: FloatArray, start: IntArray, end: IntArray) -> FloatArray:
        """(2, n) kilometres and minutes from each of ``start`` to its ``end``."""

    def table(self, starts: FloatArray, ends: FloatArray) -> FloatArray:
        """(2, starts, ends) the same between all of these coordinates."""

    def course(self, places: FloatArray) -> FloatArray:
        """(m, 2) the way along the streets through these (n, 2) places in turn."""

    def ferries(self, places: FloatArray) -> list[str]:
        """The ferries on that way, each in words that follow "the ferry"."""

    def streets(self, places: FloatArray) -> FloatArray:
        """(m, 2) lines of the streets around these places, with NaN between. It may be empty."""


Places = IntArray | int  # arrays broadcast against each other
Measure = Callable[[Places, Places], FloatArray]  # `Travel.distances` or `Travel.minutes`

_DETOUR = 10  # times the longest open leg: what stands in for a closed one in estimates
_ROAD_DETOUR = 1e5  # the same in kilometres or minutes, where the longest leg is not known
_REMEMBERED_LEGS = 2_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Travel(ABC):
    speed: float | None = None  # distance per hour
    times: FloatArray | None = None  # (places, places) minutes from row to column, over the speed
    rounded: bool = False  # each leg to a whole number
    dimacs: bool = False  # each leg cut to one decimal
    roads: Roads | None = None  # if the legs are along streets
    effort: Measure | None = None  # what a leg costs, if the user has defined that; finite
    with_closed_legs: "Travel | None" = None  # the travel that `passable` made this one from
    on_demand: ClassVar[bool] = False  # a whole table costs too much, so ask for a region's

    @property
    def unit(self) -> str:
        """``km``, or nothing when the unit of distance is the user's own."""
        return "" if self.roads is None else "km"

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

    def efforts(self, start: Places, end: Places) -> FloatArray:
        """What the objective counts for these legs: the user's effort, or else their distance."""
        return self.distances(start, end) if self.effort is None else self.effort(start, end)

    def passable(self) -> Self:
        """With each closed leg as a long detour, for estimates that need finite numbers."""
        if self.times is None or not self.has_closed_legs:
            return self
        return replace(self, times=_with_detours(self.times), with_closed_legs=self)

    def shortest_ways(self, direct: FloatArray, measure: Measure) -> FloatArray:
        """(places,) the least that any way from one place measures, given its ``direct`` legs."""
        least, unsettled = direct.copy(), np.arange(len(direct))
        while len(unsettled):  # Dijkstra's method, a row at a time, so that it needs no table
            nearest = int(unsettled[least[unsettled].argmin()])
            unsettled = unsettled[unsettled != nearest]
            onward = least[nearest] + measure(nearest, unsettled)
            least[unsettled] = np.minimum(least[unsettled], onward)
        return least

    @abstractmethod
    def neighbours(self, places: IntArray, count: int) -> IntArray:
        """(n, count) for each of ``places``, the nearest of them. It may be its own neighbour."""

    @abstractmethod
    def _unrounded(self, start: Places, end: Places) -> FloatArray: ...


@dataclass(frozen=True, eq=False)
class StraightTravel(Travel):
    """Great circles, or straight lines on a plane."""

    coordinates: FloatArray  # (places, 2)
    geographic: bool

    @property
    def unit(self) -> str:
        return "km" if self.geographic else ""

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

    def shortest_ways(self, direct: FloatArray, measure: Measure) -> FloatArray:
        """The direct legs, unless they are rounded: two of 1.4 come to 2, and one of 2.8 to 3."""
        exact = not (self.rounded or self.dimacs) and self.times is None
        return direct if exact else super().shortest_ways(direct, measure)


@dataclass(frozen=True, eq=False)
class TableTravel(Travel):
    """A whole table: the user's own, or along roads.

    A leg may differ from the way back, and be beaten by a detour. It has the same legs closed as
    its `times`.
    """

    table: FloatArray  # (places, places) from row to column

    @cached_property
    def has_closed_legs(self) -> bool:
        return bool(np.isinf(self.table).any())

    def passable(self) -> Self:
        if not self.has_closed_legs:
            return self
        return replace(super().passable(), table=_with_detours(self.table), with_closed_legs=self)

    def neighbours(self, places: IntArray, count: int) -> IntArray:
        legs = self.table[np.ix_(places, places)]
        return places[np.argsort(legs + legs.T, axis=1, kind="stable")[:, :count]]

    def _unrounded(self, start: Places, end: Places) -> FloatArray:
        return np.asarray(self.table[start, end])


@dataclass(frozen=True, eq=False)
class RoadLookup(Travel):
    """Roads between too many places for one table. It asks for the legs that are wanted."""

    on_demand = True
    has_clock = True

    coordinates: FloatArray  # (places, 2)
    roads: Roads = field(kw_only=True)
    pace: float
    cut_off: BoolArray  # (places,) those that no street serves
    closed_leg: float = np.inf
    _legs: dict[int, tuple[float, float]] = field(default_factory=dict, repr=False)
    _tables: dict[int, tuple[Any, FloatArray]] = field(default_factory=dict, repr=False)

    @property
    def has_closed_legs(self) -> bool:
        return bool(self.cut_off.any()) and self.closed_leg == np.inf

    def passable(self) -> Self:
        if self.with_closed_legs is not None:
            return self
        return replace(self, closed_leg=_ROAD_DETOUR, with_closed_legs=self)

    def minutes(self, start: Places, end: Places) -> FloatArray:
        return np.asarray(self.pace * self._both(start, end)[1])

    def shortest_ways(self, direct: FloatArray, measure: Measure) -> FloatArray:
        """Nothing more can be proved without the whole table."""
        return np.where(self.cut_off, np.inf, 0.0)

    def neighbours(self, places: IntArray, count: int) -> IntArray:
        return StraightTravel(self.coordinates, geographic=True).neighbours(places, count)

    def _unrounded(self, start: Places, end: Places) -> FloatArray:
        return np.asarray(self._both(start, end)[0])

    def _both(self, start: Places, end: Places) -> FloatArray:
        """Kilometres and minutes. A column of starts against a row of ends is a table."""
        start, end = np.asarray(start), np.asarray(end)
        if start.ndim == 2 and start.shape[1] == 1 and end.size == end.shape[-1]:
            both = self._table(start.ravel(), end.ravel())
        else:
            start, end = np.broadcast_arrays(start, end)
            both = self._singly(start.ravel(), end.ravel()).reshape(2, *start.shape)
        closed = np.isinf(both) | self.cut_off[start] | self.cut_off[end]
        return np.where(start == end, 0.0, np.where(closed, self.closed_leg, both))

    def _table(self, starts: IntArray, ends: IntArray) -> FloatArray:
        """Each thread's last table is kept, since its minutes are wanted after its distances."""
        thread, key = threading.get_ident(), (starts.tobytes(), ends.tobytes())
        known = self._tables.get(thread)
        if known is None or known[0] != key:
            if len(self._tables) > 8:
                self._tables.clear()
            known = key, self.roads.table(self.coordinates[starts], self.coordinates[ends])
            self._tables[thread] = known
        return known[1]

    def _singly(self, start: IntArray, end: IntArray) -> FloatArray:
        """(2, n) these legs, of which the roads are asked only for those that are new."""
        keys = (start * len(self.coordinates) + end).tolist()
        found = {key: self._legs.get(key) for key in keys}
        if new := [key for key, leg in found.items() if leg is None]:
            if len(self._legs) > _REMEMBERED_LEGS:
                self._legs.clear()
            both = self.roads.pairs(self.coordinates, *np.divmod(new, len(self.coordinates)))
            fresh = dict(zip(new, map(tuple, both.T.tolist()), strict=True))
            self._legs.update(fresh)
            found.update(fresh)
        return np.array([found[key] for key in keys], dtype=np.float64).reshape(-1, 2).T


def _with_detours(table: FloatArray) -> FloatArray:
    closed = np.isinf(table)
    return np.where(closed, _DETOUR * table.max(initial=0.0, where=~closed) or 1.0, table)
