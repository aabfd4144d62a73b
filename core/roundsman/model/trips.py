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
    """A trip leg by leg. Times are minutes from midnight, and None without a clock.

    A later trip of a day arrives at its first place when the one before it ends, and reloads there.
    """

    places: IntArray  # (n + 2,) as `Problem.path` gives them
    legs: FloatArray  # (n + 1,) the distance to each place after the first; inf if it is closed
    efforts: FloatArray  # (n + 1,) what each leg costs; 0 if it is closed
    aboard: FloatArray  # (n + 1,) the load on each leg
    arrivals: FloatArray | None = None  # (n + 2,)
    starts: FloatArray | None = None  # (n + 2,) of the service, or of reloading
    departures: FloatArray | None = None  # (n + 2,) after a break, if one is taken there
    break_start: float | None = None  # if the day's break falls on this trip
    break_leg: int | None = None  # if it is taken by the road, between this place and the next

    @property
    def returns(self) -> bool:
        """Whether it ends at a depot, and not at its last stop."""
        return bool(self.places[-1] != self.places[-2])


@dataclass(frozen=True, eq=False)
class Trip:
    """One round from the depot and back, as the checker measured it."""

    vehicle: int  # from 1
    number: int  # among its vehicle's trips, from 1
    stops: IntArray  # in driving order
    load: float  # on leaving the depot
    distance: float
    load_distance: float
    effort: float  # its distance, unless the user has defined an effort
    load_effort: float
    waiting: float  # its stops' minutes from the vehicle's earliest start, or distance, to service
    minutes: float | None  # None without a clock
    schedule: Schedule
    territory: int = -1

    @property
    def places(self) -> IntArray:
        """From the depot on, and back to one unless the day ends at the last stop."""
        return self.schedule.places if self.schedule.returns else self.schedule.places[:-1]

    @property
    def arrivals(self) -> FloatArray | None:
        """At each of `stops`, in minutes from midnight."""
        return _at_stops(self.schedule.arrivals)

    @property
    def starts(self) -> FloatArray | None:
        return _at_stops(self.schedule.starts)

    @property
    def departures(self) -> FloatArray | None:
        return _at_stops(self.schedule.departures)


def _at_stops(times: FloatArray | None) -> FloatArray | None:
    return None if times is None else times[1:-1]


class Fault(NamedTuple):
    rule: str  # the name of the limit or rule that is broken
    message: str
