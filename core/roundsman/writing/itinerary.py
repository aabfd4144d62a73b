"""What a driver needs to know of each trip, stop by stop."""

import re
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.problem import DEPOT
from roundsman.model.stops import Stops
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.reading.plan_layout import PLAN_COLUMNS, is_plan

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True, eq=False)
class Itinerary:
    trip: Trip
    title: str
    path: IntArray  # (n + 2,) the depot, the stops and the depot again
    legs: FloatArray  # (n + 1,)
    arrivals: FloatArray | None  # (n + 1,) minutes into the vehicle's day; None without a speed


def itineraries(plan: Plan) -> dict[int, list[Itinerary]]:
    """Each vehicle's trips, in the order driven."""
    problem, found = plan.problem, {}
    speed, service = problem.settings.speed, problem.settings.service_minutes
    for vehicle, group in groupby(plan.trips, key=lambda trip: trip.vehicle):
        trips, clock, day = list(group), 0.0, []
        for trip in trips:
            path = np.concatenate([[DEPOT], trip.stops, [DEPOT]])
            legs = problem.legs(path[:-1], path[1:])
            arrivals = None
            if speed is not None:
                arrivals = clock + 60 * legs.cumsum() / speed + service * np.arange(len(legs))
                clock = float(arrivals[-1])
            title = f"Vehicle {vehicle}" + (f", trip {trip.number}" if len(trips) > 1 else "")
            day.append(Itinerary(trip, title, path, legs, arrivals))
        found[vehicle] = day
    return found


def details(stops: Stops) -> list[list[tuple[str, str]]]:
    """Each stop's filled cells, by column, besides its id, position and demand."""
    roles = set(vars(stops.columns).values())
    if is_plan(stops.table):  # an earlier plan's vehicles would mislead the driver
        roles |= set(PLAN_COLUMNS)
    names = [name for name in stops.table.columns if name not in roles]
    rows = stops.table[names].iloc[stops.rows].to_numpy(object).tolist()
    return [[pair for pair in zip(names, row, strict=True) if pair[1].strip()] for row in rows]


def printable(text: str) -> str:
    """Text without the control characters that XML and HTML forbid."""
    return _NOT_IN_XML.sub(" ", text)
