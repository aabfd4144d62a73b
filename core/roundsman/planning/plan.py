"""Trips on vehicles, with the checker's verdict on them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, IntArray
from roundsman._support.phrases import count, listing
from roundsman.mixture.history import Status
from roundsman.model import shapes
from roundsman.model.constraints import Labelling
from roundsman.model.problem import Job
from roundsman.model.trips import Fault, Route, Trip
from roundsman.planning.insertion import reasons
from roundsman.planning.leaving import leavers
from roundsman.territories.result import Territories


@dataclass(frozen=True, eq=False)
class Plan:
    """Trips on vehicles, as the checker measured and judged them. Nothing else makes one.

    Distances are in kilometres for stops in degrees, and otherwise in the unit of the coordinates
    or of the matrix. A stop is given by its position in ``problem.stops``, from 0, and a vehicle by
    its number, from 1.

    Attributes:
        problem: The stops, depots, fleet, rules and settings that the plan is for.
        trips: Every trip that is driven, by vehicle and then in the order of its day.
        faults: Each limit or rule that is broken, with a sentence that says how.
        territories: What EM found, with its history; None if the routes were made without it.
        seconds: The time that fitting and routing took, without that of compiling.
    """

    problem: Job
    trips: tuple[Trip, ...]
    faults: tuple[Fault, ...]
    territories: Territories | None = None
    seconds: float = 0.0

    def __repr__(self) -> str:
        verdict = "legal" if self.legal else "ILLEGAL"
        size = f"{self.vehicles} vehicles, {len(self.trips)} trips"
        return f"<Plan: {verdict}, {size}, distance {self.distance:,.6g}>"

    @property
    def legal(self) -> bool:
        """Whether every limit and rule holds, that is, whether the plan is feasible."""
        return not self.faults

    @property
    def vehicles(self) -> int:
        """How many vehicles go out."""
        return len(self.days)

    @property
    def distance(self) -> float:
        """The length of all trips together."""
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
    def effort(self) -> float:
        """What all the legs cost by the user's definition. Without one, it is the distance."""
        return sum(trip.effort for trip in self.trips)

    @property
    def waiting(self) -> float:
        """The stops' minutes from their vehicle's earliest start until service, summed.

        Without a clock, it is the distance that was driven until then.
        """
        return sum(trip.waiting for trip in self.trips)

    @property
    def minutes(self) -> float | None:
        """All the vehicles' working time; None without a clock."""
        timed = self.problem.travel.has_clock
        return sum(trip.minutes or 0.0 for trip in self.trips) if timed else None

    @property
    def labelling(self) -> Labelling:
        """Each stop's place among the `trips`, or −1, and each trip's vehicle, from 0."""
        vehicles = np.array([trip.vehicle - 1 for trip in self.trips], dtype=np.int64)
        return Labelling(shapes.trip_labels(len(self.problem.stops), self.trips), vehicles)

    @property
    def served(self) -> BoolArray:
        """(N,) the stops that some trip visits."""
        return self.labelling.labels >= 0

    @cached_property
    def left_out(self) -> IntArray:
        """The stops that no trip visits, where that is allowed."""
        return np.flatnonzero(self.problem.optional & ~self.served)

    @cached_property
    def reasons(self) -> dict[int, str]:
        """For each stop of `left_out`, why it is not served."""
        return reasons(self.problem, self.left_out, self.trips)

    @property
    def prizes_lost(self) -> float:
        """The sum of the prizes of the stops that are left out."""
        if self.problem.prizes is None:
            return 0.0
        return float(np.nan_to_num(self.problem.prizes[self.left_out], posinf=0).sum())

    @property
    def cost(self) -> float:
        """The fleet's costs, plus the prizes of the stops that are left out."""
        total = self.prizes_lost
        for number, day in self.days.items():
            rates = self.problem.fleet.vehicle(number - 1)
            total += rates.fixed_cost + rates.distance_cost * sum(trip.distance for trip in day)
            total += rates.hour_cost * sum(trip.minutes or 0.0 for trip in day) / 60
        return total

    @property
    def objective(self) -> float:
        """What the search lowers, once it has left out as few stops without a prize as it can."""
        match self.problem.objective:
            case "cost":
                return self.cost
            case "waiting":
                total = self.waiting
            case "longest":
                total = max((sum(t.effort for t in day) for day in self.days.values()), default=0.0)
            case "load-distance":
                total = sum(trip.load_effort for trip in self.trips)
            case "distance":
                total = self.effort
        return total + self.prizes_lost

    @property
    def unserved(self) -> int:
        """How many stops without a prize are left out. Fewer is better, whatever the objective."""
        prizes = self.problem.prizes
        return len(self.left_out) if prizes is None else int(np.isinf(prizes[self.left_out]).sum())

    @cached_property
    def overlap(self) -> float:
        """The share of stops that lie inside the convex hull of another trip."""
        return shapes.overlap(self.problem.stop_points, self.labelling.labels)

    @cached_property
    def split_territories(self) -> int:
        """How many trips' stops lie in more than one piece of the map."""
        return len(shapes.split(self.problem.stop_points, self.labelling.labels))

    @cached_property
    def left_zone(self) -> list[shapes.Leaver]:
        """The stops that do not ride with the vehicle of their zone or their learnt territory."""
        return leavers(self.problem, self.trips)

    @property
    def caveats(self) -> tuple[str, ...]:
        """A sentence that names the limits that the user waived, if there are any."""
        return self.problem.caveats

    @property
    def notices(self) -> tuple[str, ...]:
        """Defaults that were taken, warnings about the settings, and who stays at home."""
        fleet, notices = self.problem.fleet, self.problem.notices
        if self.territories and self.territories.history.stopped_by is Status.OUT_OF_TIME:
            iterations = count(self.territories.history[-1].iteration, "iteration")
            notices += (
                f"The budget stopped EM after {iterations}, before it converged. "
                "More seconds may give better territories. (--seconds)",
            )
        if (roads := self.problem.roads) is not None:
            paths = (self.problem.places[trip.schedule.places] for trip in self.trips)
            if ferries := dict.fromkeys(name for path in paths for name in roads.ferries(path)):
                notices += (f"The plan takes the ferry {listing(ferries)}. No wait is counted.",)
        present = (v for v in range(fleet.size or 0) if v not in fleet.absent)
        if idle := [fleet.name(v) for v in present if v + 1 not in self.days]:
            notices += (f"{listing(idle)} {'stays' if len(idle) == 1 else 'stay'} at home.",)
        return notices

    @property
    def routes(self) -> tuple[Route, ...]:
        """The trips as the checker takes them, with vehicles counted from 0."""
        return tuple(Route(trip.vehicle - 1, trip.stops, trip.territory) for trip in self.trips)

    @cached_property
    def days(self) -> dict[int, list[Trip]]:
        """Each vehicle's trips, in the order driven."""
        return {vehicle: list(day) for vehicle, day in groupby(self.trips, lambda t: t.vehicle)}

    def title(self, trip: Trip) -> str:
        """``vehicle 2`` or the vehicle's name, followed by ``, trip 3`` if it drives several.

        Args:
            trip: One of `trips`.
        """
        fleet, number = self.problem.fleet, trip.vehicle - 1
        name = fleet.name(number) if fleet.vehicle(number).name else f"vehicle {trip.vehicle}"
        return name + (f", trip {trip.number}" if len(self.days[trip.vehicle]) > 1 else "")

    def visits(self) -> pd.DataFrame:
        """A row for each stop: ``vehicle``, ``trip`` and ``sequence``, from 1; 0 if left out."""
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
            "effort": self.effort,
            "waiting": self.waiting,
            "cost": self.cost,
            "minutes": self.minutes,
            "left_out": self.problem.stops.ids[self.left_out].tolist(),
            "overlap": self.overlap,
            "split_territories": self.split_territories,
            "left_zone": [leaver.id for leaver in self.left_zone],
            "away": [
                {"id": s.id, "usual": s.was or None, "vehicle": s.now, "reason": s.reason}
                for s in self.left_zone
                if s.reason
            ],
            "caveats": list(self.caveats),
            "seconds": self.seconds,
            "skipped": [{"line": row.line, "reason": row.reason} for row in skipped],
        }
