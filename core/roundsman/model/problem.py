"""What is to be planned, with every default filled in and every rule compiled."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.errors import Question
from roundsman.model.constraints import CAPACITY, Constraints, Limit
from roundsman.model.fleet import Depot, Fleet
from roundsman.model.geometry import Projection
from roundsman.model.stops import Stops
from roundsman.model.travel import Roads, Travel
from roundsman.model.trips import Route
from roundsman.model.zones import Usual, Zoning
from roundsman.settings import Objective, Settings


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
    # (N, W, 2) when service may start, in minutes from midnight and in order. A stop with fewer
    # windows repeats its last, and (−inf, inf) is any time. Only with a clock.
    windows: FloatArray | None = None
    pickup: FloatArray | None = None  # (N,) collected there, and carried to the end of the trip
    prizes: FloatArray | None = None  # (N,) what leaving it out costs; inf if it has no prize
    leave_out: bool = False  # stops without a prize may be left out too, as few as can be
    rules: Constraints = field(default_factory=Constraints)
    contiguous: bool = False  # each trip's stops are one piece of the map
    even_minutes: bool = False  # the vehicles work about as long as each other
    zoning: Zoning | None = None
    objective: Objective = "distance"
    stop_allowance: float = 0.0  # a benchmark file's service time, in units of distance
    kept: IntArray | None = None  # (N,) each stop's vehicle in an earlier plan, or −1
    kept_routes: tuple[Route, ...] = ()  # that plan's trips, as far as they are still there
    notices: tuple[str, ...] = ()
    questions: tuple[Question, ...] = ()  # while there are any, there are territories but no plan
    caveats: tuple[str, ...] = ()  # a sentence for the limits that the user has waived

    @property
    def roads(self) -> Roads | None:
        """The streets, if the travel is along them."""
        return self.travel.roads

    @property
    def usual(self) -> Usual | None:
        """Each stop's usual vehicles, on learnt territories that need not be in one piece."""
        return None if self.zoning is None or self.contiguous else self.zoning.usual

    @cached_property
    def capacity(self) -> Limit | None:
        sizes = self.fleet.capacities
        return Limit(CAPACITY, self.stops.demand, sizes) if np.isfinite(sizes).any() else None

    @cached_property
    def constraints(self) -> Constraints:
        """The capacity, then the rules."""
        return Constraints(limits=(self.capacity,) if self.capacity else ()) + self.rules

    @cached_property
    def optional(self) -> BoolArray:
        """(N,) the stops that a legal plan may leave out."""
        optional = np.full(len(self.stops), self.leave_out)
        if self.prizes is not None:
            optional |= np.isfinite(self.prizes)
        for rule in self.rules.must_serve:
            optional[rule.stops] = False
        return optional

    @cached_property
    def may_wait(self) -> bool:
        """Whether a day's times depend on more than its driving and service."""
        hours = any(np.isfinite([depot.opens, depot.closes]).any() for depot in self.depots)
        breaks = any(kind.break_minutes for kind in self.fleet.kinds)
        return self.travel.has_clock and (self.windows is not None or hours or breaks)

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

    def place_name(self, place: int) -> str:
        beyond = place - len(self.stops)
        return self.depots[beyond].name if beyond >= 0 else str(self.stops.ids[place])

    def path(self, vehicle: int, stops: IntArray, last: bool = True) -> IntArray:
        """The places of a trip, depots included. All but a day's ``last`` end where they began.

        A day that ends at its last stop has that stop twice, so that every path has n + 2 places.
        """
        driver, first_depot = self.fleet.vehicle(vehicle), len(self.stops)
        end = driver.end if last else driver.start
        outward = np.append(first_depot + driver.start, stops).astype(np.int64)
        return np.append(outward, outward[-1] if end is None else first_depot + end)

    def course(self, path: IntArray) -> FloatArray:
        """(m, 2) the coordinates of a path's places or, on roads, of the way through them."""
        if self.roads is None or not np.ptp(path):
            return self.places[path]
        return self.roads.course(self.places[path])

    def with_vehicles(self, **limits: Any) -> Self:
        """With these fields of `Vehicle` set on the whole fleet."""
        kinds = tuple(replace(kind, **limits) for kind in self.fleet.kinds)
        return replace(self, fleet=replace(self.fleet, kinds=kinds))


@dataclass(frozen=True, eq=False, kw_only=True)
class Job(Problem):
    """A problem with the settings that it was prepared from, which also say how to solve it.

    The solvers take a `Problem` and options of their own, so they cannot read a setting.
    """

    settings: Settings

    def with_options(self, **options: Any) -> Self:
        """The same problem, to be solved otherwise. A changed limit needs a new preparation."""
        return replace(self, settings=replace(self.settings, **options))
