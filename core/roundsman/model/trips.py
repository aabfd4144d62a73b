"""Trips as a solver proposes them, and as the checker measures them."""

from dataclasses import dataclass
from typing import NamedTuple

from roundsman._support.arrays import FloatArray, IntArray


class Route(NamedTuple):
    """A trip as a solver or a file proposes it. A vehicle drives its routes in the order given."""

    vehicle: int  # from 0
    stops: IntArray  # in driving order, without the depot
    territory: int = -1  # the territory that it grew from, if any


@dataclass(frozen=True, eq=False)
class Schedule:
    """A trip leg by leg. Times are minutes into the vehicle's day, and None without a clock."""

    places: IntArray  # (n + 2,) a depot, the stops, and a depot
    legs: FloatArray  # (n + 1,) the distance to each place after the first
    aboard: FloatArray  # (n + 1,) the load on each leg
    arrivals: FloatArray | None  # (n + 2,)
    departures: FloatArray | None  # (n + 2,)


@dataclass(frozen=True, eq=False)
class Trip:
    """One round from the depot and back, as the checker measured it."""

    vehicle: int  # from 1
    number: int  # among its vehicle's trips, from 1
    stops: IntArray  # in driving order
    load: float
    distance: float
    load_distance: float
    minutes: float | None  # None without a clock
    schedule: Schedule
    territory: int = -1


class Fault(NamedTuple):
    rule: str  # the name of the limit or rule that is broken
    message: str
