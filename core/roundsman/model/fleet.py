"""The vehicles, each with its limits and the depots where its day starts and ends."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray, Point
from roundsman.errors import InputError


class Depot(NamedTuple):
    name: str
    position: Point
    opens: float = -math.inf  # minutes from midnight
    closes: float = math.inf
    row: int | None = None  # in the stops' table, if that is where it comes from


class VehicleError(InputError):
    """A row of the fleet table cannot be used.

    Attributes:
        row: Its position in the table, from 0.
        line: Its line in the file.
        fault: What is wrong and how to mend it, in sentences that do not name the row.
    """

    def __init__(self, row: int, line: int, fault: str) -> None:
        super().__init__(row, line, fault)
        self.row, self.line, self.fault = row, line, fault

    def __str__(self) -> str:
        return f"Line {self.line} of the fleet cannot be used. {self.fault}"


@dataclass(frozen=True)
class Vehicle:
    """Times are minutes from midnight. Without a clock they have their defaults."""

    capacity: float = math.inf  # at every point of a trip
    trips: int | None = 1  # at most; None for any number
    max_trip_distance: float = math.inf  # with `Problem.stop_allowance` for each stop
    max_distance: float = math.inf  # over all its trips
    weight: float = 0.0  # when empty
    start: int = 0  # among `Problem.depots`; it reloads here too
    end: int | None = 0  # None if the day ends at the last stop

    earliest: float = 0.0  # the day starts no sooner, and when that makes it shortest
    latest: float = math.inf  # the day is over by then
    max_minutes: float = math.inf  # from start to end, waiting and the break included
    reload_minutes: float = 0.0  # between two trips
    break_minutes: float = 0.0  # on arriving at a place or on leaving it
    break_from: float = 0.0  # it starts between these two
    break_until: float = math.inf  # a day that is over by then needs none

    fixed_cost: float = 0.0  # for driving at all
    distance_cost: float = 1.0
    hour_cost: float = 0.0
    name: str = ""


@dataclass(frozen=True)
class Fleet:
    """``counts[i]`` vehicles of ``kinds[i]``, numbered from 0 in that order.

    An open fleet has one kind and no count: as many vehicles as it takes.
    """

    kinds: tuple[Vehicle, ...] = (Vehicle(),)
    counts: tuple[int, ...] | None = None
    # The fleet table, if there is one: a row for each kind, with the user's own columns as text.
    table: pd.DataFrame | None = field(default=None, compare=False)
    absent: frozenset[int] = frozenset()  # these keep their numbers, and a ban keeps them at home

    @classmethod
    def of(cls, vehicle: Vehicle, size: int | None = None) -> "Fleet":
        """Vehicles that are all alike."""
        return cls((vehicle,), None if size is None else (size,))

    @property
    def size(self) -> int | None:
        return None if self.counts is None else sum(self.counts)

    @property
    def present(self) -> int | None:
        """How many of them may drive."""
        return self.size and self.size - len(self.absent)

    def vehicle(self, number: int) -> Vehicle:
        return self.kinds[int(self.kind_of(number))]

    def name(self, number: int) -> str:
        """``Reefer 2``, or ``Vehicle 5`` for one without a name."""
        kind = int(self.kind_of(number))
        name = self.kinds[kind].name
        if not name or self.counts is None or not 0 <= number < sum(self.counts):
            return f"Vehicle {number + 1}"
        namesakes = [
            n * (each.name == name) for each, n in zip(self.kinds, self.counts, strict=True)
        ]
        rank = sum(namesakes[:kind]) + number - sum(self.counts[:kind]) + 1
        return f"{name} {rank}" if sum(namesakes) > 1 else name

    @property
    def has_names(self) -> bool:
        return self.counts is not None and any(kind.name for kind in self.kinds)

    def number_of(self, name: str) -> int | None:
        """The vehicle that `name` calls so, whatever the case; None if there is none.

        ``Reefer`` and ``Reefer 1`` find each other, since the count may change between days.
        """
        wanted = " ".join(name.split()).casefold()
        if wanted in self._numbers:
            return self._numbers[wanted]
        rank = wanted.removeprefix("vehicle ")
        if rank == wanted or not rank.isdecimal() or not 0 < int(rank) <= (self.size or math.inf):
            return None
        return None if self.has_names and self.vehicle(int(rank) - 1).name else int(rank) - 1

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """Each named vehicle's number, under its shown name and under its other spelling."""
        groups: dict[str, list[int]] = {}
        for number, kind in enumerate(np.repeat(range(len(self.kinds)), self.counts or 0)):
            if name := self.kinds[kind].name:
                groups.setdefault(name, []).append(number)
        shown: dict[str, int] = {}
        others: dict[str, int] = {}
        for name, numbers in groups.items():
            plain = " ".join(name.split()).casefold()
            ranked = {f"{plain} {rank}": number for rank, number in enumerate(numbers, 1)}
            shown |= ranked if len(numbers) > 1 else {plain: numbers[0]}
            others |= ranked | {plain: numbers[0]}
        return others | shown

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
        every = sum(count * (kind.trips or math.inf) for kind, count in pairs)
        return every - sum(self.vehicle(number).trips or 0 for number in self.absent)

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
        """Whether any vehicle has a limit on its distance or its time."""
        return any(
            min(kind.max_trip_distance, kind.max_distance, kind.max_minutes, kind.latest) < math.inf
            for kind in self.kinds
        )

    @property
    def alike(self) -> bool:
        """Whether the vehicles differ in nothing but their names and capacities."""
        return len({replace(kind, name="", capacity=0.0) for kind in self.kinds}) == 1
