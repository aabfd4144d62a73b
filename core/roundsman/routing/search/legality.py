"""Whether the search's plan is legal: the limits that it may break at a price, and the rest."""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.limits import minutes_over, overload, overrun, overtime
from roundsman.routing.kernels.records import Record
from roundsman.routing.kernels.segments import whole
from roundsman.routing.search.arrays import BREACH, LATENESS, OVERLOAD, OVERRUN, Search
from roundsman.routing.search.costs import peak


@kernel_inline
def trip_faults(search: Search, trip: Record) -> tuple[bool, bool, bool]:
    """Whether it breaks each kind of limit, in the order of ``search.prices``."""
    too_long = overrun(search.vehicles[trip.vehicle], whole(trip)) > 0
    return overload(trip, peak(search, trip)) > 0, too_long, trip.breach > 0


@kernel_inline
def works_overtime(vehicle: Record) -> bool:
    return overtime(vehicle, vehicle.length, vehicle.stops) > 0


@kernel_inline
def is_late(search: Search, vehicle: Record) -> bool:
    if search.has_day:
        return minutes_over(vehicle, vehicle.duration, vehicle.lateness) > 0
    return False


@kernel_inline
def is_legal(search: Search) -> bool:
    prices = search.prices
    if prices[LATENESS].broken:
        return False
    return not (prices[OVERLOAD].broken or prices[OVERRUN].broken or prices[BREACH].broken)


@kernel_inline
def may_ride(search: Search, stop: int, vehicle: int) -> bool:
    return bool(search.allowed[search.nodes[stop].access, search.vehicles[vehicle].column])


@kernel_inline
def trips_left(search: Search, vehicle: int) -> int:
    if search.has_day:
        return int(search.vehicles[vehicle].max_trips - search.vehicles[vehicle].trips)
    return int(search.state.max_trips - search.vehicles[vehicle].trips)


@kernel_part
def keeps_hard_rules(search: Search) -> bool:
    """Whether the move keeps the bans, the bundles and the number of trips per vehicle."""
    nodes = search.nodes
    for stop in search.lifted[: search.state.lifted]:
        slot = nodes[stop].trip
        vehicle = search.trips[slot].vehicle
        together = nodes[nodes[stop].mate].trip == slot
        if not (together and may_ride(search, stop, vehicle) and trips_left(search, vehicle) >= 0):
            return False
    return True
