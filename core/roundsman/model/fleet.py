"""The vehicles, each with its limits and the depots where its day starts and ends."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Vehicle:
    capacity: float = math.inf  # per trip
    trips: int | None = 1  # at most; None for any number
    max_trip_distance: float = math.inf  # with `Problem.stop_allowance` for each stop
    max_minutes: float = math.inf  # over all its trips
    weight: float = 0.0  # when empty
    start: int = 0  # among `Problem.depots`; it reloads here too
    end: int = 0


@dataclass(frozen=True)
class Fleet:
    """``counts[i]`` vehicles of ``kinds[i]``, numbered from 0 in that order.

    An open fleet has one kind and no count: as many vehicles as it takes.
    """

    kinds: tuple[Vehicle, ...] = (Vehicle(),)
    counts: tuple[int, ...] | None = None

    @classmethod
    def of(cls, vehicle: Vehicle, size: int | None = None) -> "Fleet":
        """Vehicles that are all alike."""
        return cls((vehicle,), None if size is None else (size,))

    @property
    def size(self) -> int | None:
        return None if self.counts is None else sum(self.counts)

    def vehicle(self, number: int) -> Vehicle:
        return self.kinds[int(self.kind_of(number))]

    def kind_of(self, numbers: IntArray | int) -> IntArray:
        """A number outside the fleet, which only a faulty plan has, gets the nearest kind."""
        return np.asarray(np.searchsorted(self._firsts, numbers, side="right"))

    @cached_property
    def _firsts(self) -> IntArray:
        """The first number of each kind after the first."""
        return np.cumsum(self.counts or (0,))[:-1]

    @cached_property
    def capacities(self) -> FloatArray:
        """One for all if there is one kind, or else one for each vehicle."""
        sizes = np.array([kind.capacity for kind in self.kinds], dtype=np.float64)
        return sizes if len(sizes) == 1 else np.repeat(sizes, self.counts or 1)

    @property
    def trips(self) -> int | None:
        """The most trips that any one vehicle may drive; None for any number."""
        most = max(kind.trips or math.inf for kind in self.kinds)
        return None if most == math.inf else int(most)

    @property
    def total_trips(self) -> float:
        """The most trips that all may drive together; inf if there is no end to them."""
        pairs = zip(self.kinds, self.counts or [math.inf], strict=True)
        return sum(count * (kind.trips or math.inf) for kind, count in pairs)

    @property
    def max_trip_distance(self) -> float:
        """That of the vehicle that may go farthest."""
        return max(kind.max_trip_distance for kind in self.kinds)

    @property
    def max_minutes(self) -> float:
        """That of the vehicle that may work longest."""
        return max(kind.max_minutes for kind in self.kinds)

    @property
    def limits_driving(self) -> bool:
        """Whether the order of a trip's stops can make it illegal."""
        return any(min(k.max_trip_distance, k.max_minutes) < math.inf for k in self.kinds)

    def changed(self, **limits: Any) -> "Fleet":
        """With these fields of `Vehicle` set on every one."""
        return replace(self, kinds=tuple(replace(kind, **limits) for kind in self.kinds))
