"""Accepting a move: the plan's running totals, and the best legal plan so far."""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.records import Record
from roundsman.routing.search.arrays import OVERRUN, Search
from roundsman.routing.search.costs import objective, trip_untidiness, vehicle_untidiness
from roundsman.routing.search.legality import is_legal, trip_faults, works_overtime

# Among plans whose busiest vehicles tie, the one that drives least in all is the better.
_TIE_BREAK = 1e-6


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
        _count_trip(search, search.old_trips[slot], -1)
        _count_trip(search, search.trips[slot], 1)
        search.trips[slot].noted = False
    for index in search.noted_vehicles[: state.noted_vehicles]:
        _count_vehicle(search, search.old_vehicles[index], -1)
        _count_vehicle(search, search.vehicles[index], 1)
        search.vehicles[index].noted = False
    state.noted_nodes = state.noted_trips = state.noted_vehicles = state.lifted = 0


@kernel_inline
def _count_trip(search: Search, trip: Record, sign: int) -> None:
    state = search.state
    state.length += sign * trip.length
    state.haul += sign * trip.haul
    state.straying += sign * trip_untidiness(state, trip)
    for limit, broken in enumerate(trip_faults(search, trip)):
        search.prices[limit].broken += sign * broken


@kernel_inline
def _count_vehicle(search: Search, vehicle: Record, sign: int) -> None:
    search.state.straying += sign * vehicle_untidiness(search.state, vehicle)
    search.prices[OVERRUN].broken += sign * works_overtime(vehicle)


@kernel_part
def keep_if_best(search: Search) -> None:
    """Record the plan if it is legal and the best so far, copying only what has changed."""
    state = search.state
    if not is_legal(search):
        return
    value = objective(state, state.length, state.haul)
    score = value + state.straying
    if state.minimise_longest:
        value = 0.0
        for vehicle in search.vehicles:
            value = max(value, vehicle.length)
        score = value + state.straying + _TIE_BREAK * state.length
    if score >= state.best_score:
        return
    state.best_score, state.best_objective = score, value
    for index in search.stale_nodes[: state.stale_nodes]:
        node = search.nodes[index]
        node.best_next, node.stale = node.next, False
    state.stale_nodes = 0
    if state.coupled:
        for trip in search.trips:
            trip.best_vehicle = trip.vehicle
