"""What is to be planned, with every default filled in and every rule compiled."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray, Point
from roundsman.model.constraints import CAPACITY, Constraints, Limit
from roundsman.model.fleet import Fleet
from roundsman.model.geometry import Projection
from roundsman.model.stops import Stops
from roundsman.model.travel import Travel
from roundsman.settings import Objective, Settings


class Depot(NamedTuple):
    """A place where a vehicle's day starts or ends."""

    name: str
    position: Point


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """All that decides whether a plan is legal and what it costs. Vehicles count from 0 here.

    A *place* is a stop, from 0 to N − 1, or a depot, from N on.
    """

    stops: Stops
    depots: tuple[Depot, ...]
    fleet: Fleet
    travel: Travel
    service: FloatArray  # (N,) minutes at each stop
    rules: Constraints = field(default_factory=Constraints)
    objective: Objective = "distance"
    stop_allowance: float = 0.0  # a benchmark file's service time, in units of distance
    kept: IntArray | None = None  # (N,) each stop's vehicle in an earlier plan, or −1
    notices: tuple[str, ...] = ()

    @cached_property
    def capacity(self) -> Limit | None:
        sizes = self.fleet.capacities
        return Limit(CAPACITY, self.stops.demand, sizes) if np.isfinite(sizes).any() else None

    @cached_property
    def constraints(self) -> Constraints:
        """The capacity, then the rules."""
        return Constraints(limits=(self.capacity,) if self.capacity else ()) + self.rules

    @cached_property
    def places(self) -> FloatArray:
        """(places, 2) coordinates."""
        return np.vstack([self.stops.coordinates, *(depot.position for depot in self.depots)])

    @cached_property
    def projection(self) -> Projection:
        stops = self.stops
        return Projection.around(stops.coordinates, stops.geographic, self.depots[0].position)

    @cached_property
    def plane(self) -> FloatArray:
        """(places, 2) `places` on the flat map."""
        return self.projection.to_plane(self.places)

    @property
    def stop_points(self) -> FloatArray:
        """(N, 2) the stops on the flat map."""
        return self.plane[: len(self.stops)]

    @property
    def depot_points(self) -> FloatArray:
        """(depots, 2) the depots on the flat map."""
        return self.plane[len(self.stops) :]

    def path(self, vehicle: int, stops: IntArray, last: bool = True) -> IntArray:
        """The places of a trip, depots included. All but a day's ``last`` end where they began."""
        driver, first_depot = self.fleet.vehicle(vehicle), len(self.stops)
        start, end = driver.start, driver.end if last else driver.start
        return np.concatenate([[first_depot + start], stops, [first_depot + end]]).astype(np.int64)

    def with_vehicles(self, **limits: Any) -> Self:
        """With these fields of `Vehicle` set on the whole fleet."""
        return replace(self, fleet=self.fleet.changed(**limits))


@dataclass(frozen=True, eq=False, kw_only=True)
class Job(Problem):
    """A problem with the settings that it was prepared from, which also say how to solve it.

    The solvers take a `Problem` and options of their own, so they cannot read a setting.
    """

    settings: Settings

    def with_options(self, **options: Any) -> Self:
        """The same problem, to be solved otherwise. A changed limit needs a new preparation."""
        return replace(self, settings=replace(self.settings, **options))
