"""The fleet, from the settings and a table of vehicles."""

import math
from dataclasses import replace

import numpy as np

from roundsman._support.phrases import count
from roundsman.errors import InputError
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.stops import Stops
from roundsman.settings import Settings


def make_fleet(stops: Stops, settings: Settings) -> Fleet:
    capacity = settings.capacity or stops.limits.capacity or math.inf
    sizes = np.atleast_1d(np.array(capacity, dtype=np.float64)).tolist()
    if len(sizes) > 1 and settings.vehicles not in (None, len(sizes)):
        raise InputError(
            f"There are {len(sizes)} capacities for {count(settings.vehicles or 0, 'vehicle')}. "
            "Give one capacity for all, or one for each."
        )
    vehicle = Vehicle(
        capacity=sizes[0],
        trips=None if settings.trips == "any" else settings.trips,
        max_trip_distance=settings.max_distance or stops.limits.route_limit or math.inf,
        max_minutes=settings.max_shift_minutes or math.inf,
        weight=settings.vehicle_weight,
    )
    if len(sizes) == 1:
        return Fleet.of(vehicle, settings.vehicles)
    return Fleet(tuple(replace(vehicle, capacity=size) for size in sizes), (1,) * len(sizes))
