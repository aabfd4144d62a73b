"""Accepting a move: the plan's running totals, and the best legal plan so far."""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.costs import shift_overrun, trip_overrun, trip_untidiness, vehicle_untidiness
from roundsman.routing.records import Record
from roundsman.routing.search import BREACH, OVERLOAD, OVERRUN, Search

# Among plans whose busiest vehicles tie, the one that drives least in all is the better.
TIE_BREAK = 1e-6


@kernel_part
def commit(search: Search) -> None:
    state = search.state
    for index in search.noted_nodes[: state.noted_nodes]:
        node = search.nodes[index]
        node.noted = False
        if not node.stale and node.next != node.best_next:
            node.stale = True
            search.stale_nodes[state.stale_nodes] = index
            state.stale_nodes += 1
    for slot in search.noted_trips[: state.noted_trips]:
        _enter_trip(search, search.old_trips[slot], -1)
        _enter_trip(search, search.trips[slot], 1)
        search.trips[slot].noted = False
    for index in search.noted_vehicles[: state.noted_vehicles]:
        _enter_vehicle(search, search.old_vehicles[index], -1)
        _enter_vehicle(search, search.vehicles[index], 1)
        search.vehicles[index].noted = False
    state.noted_nodes = state.noted_trips = state.noted_vehicles = state.lifted = 0


@kernel_inline
def _enter_trip(search: Search, trip: Record, sign: int) -> None:
    state, prices = search.state, search.prices
    state.length += sign * trip.length
    state.haul += sign * trip.haul
    state.straying += sign * trip_untidiness(state, trip)
    prices[OVERLOAD].broken += sign * (trip.load > trip.capacity)
    prices[OVERRUN].broken += sign * (trip_overrun(state, trip.length, trip.stops) > 0)
    prices[BREACH].broken += sign * (trip.breach > 0)


@kernel_inline
def _enter_vehicle(search: Search, vehicle: Record, sign: int) -> None:
    state = search.state
    state.straying += sign * vehicle_untidiness(state, vehicle)
    search.prices[OVERRUN].broken += sign * (
        shift_overrun(state, vehicle.length, vehicle.stops) > 0
    )


@kernel_inline
def is_legal(search: Search) -> bool:
    prices = search.prices
    return not (prices[OVERLOAD].broken or prices[OVERRUN].broken or prices[BREACH].broken)


@kernel_part
def keep_if_best(search: Search) -> None:
    """Record the plan if it is legal and the best so far, copying only what has changed."""
    state = search.state
    if not is_legal(search):
        return
    objective = state.length_cost * state.length + state.haul
    score = objective + state.straying
    if state.levelling:
        objective = 0.0
        for vehicle in search.vehicles:
            objective = max(objective, vehicle.length)
        score = objective + state.straying + TIE_BREAK * state.length
    if score >= state.best_score:
        return
    state.best_score, state.best_objective = score, objective
    for index in search.stale_nodes[: state.stale_nodes]:
        node = search.nodes[index]
        node.best_next, node.stale = node.next, False
    state.stale_nodes = 0
    if state.coupled:
        for trip in search.trips:
            trip.best_vehicle = trip.vehicle
