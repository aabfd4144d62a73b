"""Trips on vehicles, with the checker's verdict on them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from roundsman._support.phrases import listing
from roundsman.model.problem import Job
from roundsman.model.trips import Fault, Route, Trip
from roundsman.territories.result import Territories


@dataclass(frozen=True, eq=False)
class Plan:
    """Made only by the checker, `checker.judge`."""

    problem: Job
    trips: tuple[Trip, ...]  # by vehicle, then by number
    faults: tuple[Fault, ...]
    territories: Territories | None = None
    seconds: float = 0.0

    def __repr__(self) -> str:
        verdict = "legal" if self.legal else "ILLEGAL"
        size = f"{self.vehicles} vehicles, {len(self.trips)} trips"
        return f"<Plan: {verdict}, {size}, distance {self.distance:,.6g}>"

    @property
    def legal(self) -> bool:
        return not self.faults

    @property
    def vehicles(self) -> int:
        """How many are driven."""
        return len(self.days)

    @property
    def distance(self) -> float:
        return sum(trip.distance for trip in self.trips)

    @property
    def longest(self) -> float:
        """The busiest vehicle's distance over all its trips."""
        return max((sum(t.distance for t in day) for day in self.days.values()), default=0.0)

    @property
    def load_distance(self) -> float:
        """Each leg's length times the weight aboard, the vehicle's own included."""
        return sum(trip.load_distance for trip in self.trips)

    @property
    def notices(self) -> tuple[str, ...]:
        """Defaults that were taken, and warnings about the settings."""
        idle = [v for v in range(1, (self.problem.fleet.size or 0) + 1) if v not in self.days]
        who = f"Vehicle {idle[0]} is" if len(idle) == 1 else f"Vehicles {listing(idle)} are"
        return self.problem.notices + ((f"{who} idle.",) if idle else ())

    @property
    def routes(self) -> tuple[Route, ...]:
        return tuple(Route(trip.vehicle - 1, trip.stops, trip.territory) for trip in self.trips)

    @cached_property
    def days(self) -> dict[int, list[Trip]]:
        """Each vehicle's trips, in the order driven."""
        return {vehicle: list(day) for vehicle, day in groupby(self.trips, lambda t: t.vehicle)}

    def title(self, trip: Trip) -> str:
        """``vehicle 2``, or ``vehicle 2, trip 3`` when that vehicle drives several."""
        several = len(self.days[trip.vehicle]) > 1
        return f"vehicle {trip.vehicle}" + (f", trip {trip.number}" if several else "")

    def visits(self) -> pd.DataFrame:
        """``vehicle``, ``trip`` and ``sequence`` (each from 1) for each stop, in their order."""
        visits = np.zeros((len(self.problem.stops), 3), dtype=np.int64)
        for trip in self.trips:
            visits[trip.stops, :2] = trip.vehicle, trip.number
            visits[trip.stops, 2] = np.arange(1, len(trip.stops) + 1)
        return pd.DataFrame(visits, columns=["vehicle", "trip", "sequence"])

    def summary(self) -> dict[str, object]:
        """The figures that ``roundsman plan --json`` prints."""
        skipped = self.problem.stops.skipped
        return {
            "legal": self.legal,
            "vehicles": self.vehicles,
            "trips": len(self.trips),
            "distance": self.distance,
            "longest": self.longest,
            "load_distance": self.load_distance,
            "seconds": self.seconds,
            "skipped": [{"line": row.line, "reason": row.reason} for row in skipped],
        }
