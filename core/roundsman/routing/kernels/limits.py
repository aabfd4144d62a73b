"""Whether a trip is legal: by how much it passes each of its vehicle's limits, if above 0."""

import numpy as np

from roundsman._support.compiled import kernel_inline
from roundsman.routing.kernels.records import Record
from roundsman.routing.kernels.segments import Segment

# The fields by which a record holds a vehicle's limits
LIMITS = {
    "capacity": np.float64,
    "max_length": np.float64,  # of a trip
    "allowance": np.float64,  # per stop, towards max_length
    "max_shift": np.float64,  # over all its trips, as a distance
    "service": np.float64,  # per stop, towards max_shift
}


@kernel_inline
def overload(vehicle: Record, load: float) -> float:
    return float(load - vehicle.capacity)


@kernel_inline
def overrun(vehicle: Record, trip: Segment) -> float:
    return float(trip.length + vehicle.allowance * trip.stops - vehicle.max_length)


@kernel_inline
def overtime(vehicle: Record, length: float, stops: int) -> float:
    """Of a day that drives this far, to this many stops."""
    return float(length + vehicle.service * stops - vehicle.max_shift)


@kernel_inline
def fits(vehicle: Record, trip: Segment) -> bool:
    """Whether the vehicle may drive this as its only trip."""
    excess = max(overload(vehicle, trip.load), overrun(vehicle, trip))
    return max(excess, overtime(vehicle, trip.length, trip.stops)) <= 0
