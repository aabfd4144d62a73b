"""What the search minimises: the objective, plus straying, plus the price of broken limits."""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.records import Record
from roundsman.routing.search import BREACH, OVERLOAD, OVERRUN, Search

_LEAST_EXCESS = 0.1  # of a typical stop's share; added so that a tiny excess is not nearly free


@kernel_inline
def overload_cost(search: Search, trip: Record, load: float) -> float:
    if load <= trip.capacity:
        return 0.0
    excess = load - trip.capacity + _LEAST_EXCESS * search.state.mean_demand
    return float(search.prices[OVERLOAD].value * excess)


@kernel_inline
def trip_overrun(state: Record, length: float, size: int) -> float:
    excess = length + state.allowance * size - state.max_length
    return float(excess + _LEAST_EXCESS * state.spacing) if excess > 0 else 0.0


@kernel_inline
def shift_overrun(state: Record, length: float, size: int) -> float:
    excess = length + state.service * size - state.max_shift
    return float(excess + _LEAST_EXCESS * state.spacing) if excess > 0 else 0.0


@kernel_inline
def day_cost(search: Search, length: float, size: int) -> float:
    """What a vehicle pays for driving this far, to this many stops, over all its trips."""
    state = search.state
    cost = search.prices[OVERRUN].value * shift_overrun(state, length, size)
    return float(cost + max(length - state.target, 0.0))


@kernel_inline
def lengthening_cost(search: Search, trip: Record, length: float, size: int) -> float:
    """The price of adding this length and this many stops to a trip, beyond the length itself."""
    state = search.state
    overrun = trip_overrun(state, trip.length + length, trip.stops + size)
    cost = search.prices[OVERRUN].value * (overrun - trip_overrun(state, trip.length, trip.stops))
    if state.coupled:
        vehicle = search.vehicles[trip.vehicle]
        cost += day_cost(search, vehicle.length + length, vehicle.stops + size)
        cost -= day_cost(search, vehicle.length, vehicle.stops)
    return float(cost)


@kernel_part
def stray_cost(search: Search, stop: int, trip: Record) -> float:
    """What a stop pays for being on a trip that is not its territory's, or not its vehicle's."""
    node = search.nodes[stop]
    cost = 0.0
    if node.lock >= 0 and node.lock != search.vehicles[trip.vehicle].number:
        cost = 4 * search.state.dear  # a kept stop outranks a tidy one
    if node.home < 0 or node.home == trip.territory:
        return cost
    choice = 0
    while choice < search.candidates.shape[1] and search.candidates[stop, choice] != trip.territory:
        choice += 1
    return float(cost + search.stray_costs[stop, choice])


@kernel_inline
def driving_fee(state: Record, trip: Record) -> float:
    """What a trip pays for being driven at all, if it is no territory's or has changed hands."""
    if trip.territory < 0:
        return float(state.extra_trip_cost)
    return float(state.handover_cost) if 0 <= trip.owner != trip.vehicle else 0.0


@kernel_inline
def trip_untidiness(state: Record, trip: Record) -> float:
    if not trip.stops:
        return float(state.dear * trip.needed)
    return float(trip.straying + driving_fee(state, trip))


@kernel_inline
def vehicle_untidiness(state: Record, vehicle: Record) -> float:
    return float(state.dear) if vehicle.needed and not vehicle.trips else 0.0


@kernel_inline
def relief(search: Search, trip: Record) -> float:
    """The most that a trip's cost can fall by gaining stops."""
    if trip.stops:
        return float(search.prices[BREACH].value * trip.breach)
    idling = vehicle_untidiness(search.state, search.vehicles[trip.vehicle])
    return trip_untidiness(search.state, trip) + idling


@kernel_part
def move_cost(search: Search) -> float:
    """What the move under way has added. Its trips must have been refreshed."""
    state = search.state
    cost = 0.0
    for slot in search.noted_trips[: state.noted_trips]:
        cost += _trip_cost(search, search.trips[slot]) - _trip_cost(search, search.old_trips[slot])
    for index in search.noted_vehicles[: state.noted_vehicles]:
        new, old = search.vehicles[index], search.old_vehicles[index]
        cost += day_cost(search, new.length, new.stops) - day_cost(search, old.length, old.stops)
        cost += vehicle_untidiness(state, new) - vehicle_untidiness(state, old)
    return cost


@kernel_inline
def _trip_cost(search: Search, trip: Record) -> float:
    state = search.state
    cost = state.length_cost * trip.length + trip.haul + trip_untidiness(state, trip)
    cost += overload_cost(search, trip, trip.load) + search.prices[BREACH].value * trip.breach
    return float(cost + search.prices[OVERRUN].value * trip_overrun(state, trip.length, trip.stops))
