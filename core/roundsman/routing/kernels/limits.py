"""Whether a trip is legal: by how much it passes each of its vehicle's limits, if above 0."""

import numpy as np

from roundsman._support.compiled import kernel_inline
from roundsman.routing.kernels.records import Record
from roundsman.routing.kernels.segments import Segment

UNLIMITED = 1e300

# The fields by which a record holds a vehicle's limits
LIMITS = {
    "capacity": np.float64,
    "max_length": np.float64,  # of a trip
    "allowance": np.float64,  # per stop, towards max_length
    "max_shift": np.float64,  # over all its trips, as a distance
    "service": np.float64,  # per stop, towards max_shift
}
# And those that a working day adds, with its costs
TERMS = {
    "start": np.int32,  # depots
    "end": np.int32,  # −1 if the day ends at the last stop
    "max_trips": np.int64,
    "opens": np.float64,  # when it may leave its start, or reload there
    "closes": np.float64,
    "end_opens": np.float64,  # when its day may end
    "end_closes": np.float64,
    "max_minutes": np.float64,
    "reload_minutes": np.float64,
    "break_minutes": np.float64,
    "break_from": np.float64,
    "break_until": np.float64,
    "fixed_cost": np.float64,
    "length_cost": np.float64,
    "minute_cost": np.float64,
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


@kernel_inline
def minutes_over(vehicle: Record, duration: float, lateness: float) -> float:
    """Of a working day, at its windows and past its longest duration together."""
    return float(lateness + max(duration - vehicle.max_minutes, 0.0))
