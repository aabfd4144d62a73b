"""Trips as a solver proposes them, and as the checker measures them."""

from dataclasses import dataclass
from typing import NamedTuple

from roundsman._support.arrays import IntArray


class Route(NamedTuple):
    """A trip as a solver or a file proposes it. A vehicle drives its routes in the order given."""

    vehicle: int  # from 0
    stops: IntArray  # in driving order, without the depot
    territory: int = -1  # the territory that it grew from, if any


@dataclass(frozen=True, eq=False)
class Trip:
    """One round from the depot and back, as the checker measured it."""

    vehicle: int  # from 1
    number: int  # among its vehicle's trips, from 1
    stops: IntArray  # in driving order
    load: float
    distance: float
    load_distance: float
    minutes: float | None  # None without a speed
    territory: int = -1


class Fault(NamedTuple):
    rule: str  # the name of the limit or rule that is broken
    message: str
