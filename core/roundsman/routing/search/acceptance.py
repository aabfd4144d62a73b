"""Accepting a move: the plan's running totals, and the best legal plan so far."""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.records import Record
from roundsman.routing.kernels.spans import NEVER
from roundsman.routing.search.arrays import LATENESS, OVERRUN, Search
from roundsman.routing.search.costs import objective, trip_untidiness, vehicle_untidiness
from roundsman.routing.search.legality import is_late, is_legal, trip_faults, works_overtime

# Among plans whose busiest vehicles tie, the one that drives least in all is the better.
_TIE_BREAK = 1e-6
_UNEVEN_COST = 1e3  # per typical leg, in units of big_m: an even plan outranks a tidy one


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
    if search.has_day:
        state.prizes_lost += state.forgone - state.forfeit * state.forfeits
        state.straying += state.forfeit * state.forfeits
        state.forgone, state.forfeits = 0.0, 0
    state.noted_nodes = state.noted_trips = state.noted_vehicles = state.lifted = 0


@kernel_inline
def _count_trip(search: Search, trip: Record, sign: int) -> None:
    state = search.state
    state.length += sign * trip.length
    state.cost += sign * objective(search, trip, trip.length, trip.haul)
    state.straying += sign * trip_untidiness(state, trip)
    for limit, broken in enumerate(trip_faults(search, trip)):
        search.prices[limit].broken += sign * broken


@kernel_inline
def _count_vehicle(search: Search, vehicle: Record, sign: int) -> None:
    search.state.straying += sign * vehicle_untidiness(search.state, vehicle)
    search.prices[OVERRUN].broken += sign * works_overtime(vehicle)
    if search.has_day:
        search.prices[LATENESS].broken += sign * is_late(search, vehicle)
        paid = vehicle.fixed_cost + vehicle.minute_cost * vehicle.duration
        search.state.cost += sign * paid if vehicle.stops else 0.0


@kernel_part
def keep_if_best(search: Search) -> None:
    """Record the plan if it is legal and the best so far, copying only what has changed."""
    state = search.state
    if not is_legal(search):
        return
    value, score = state.cost, state.straying
    if state.minimise_longest:
        value = 0.0
        for vehicle in search.vehicles:
            value = max(value, vehicle.length)
        score += _TIE_BREAK * state.length
    score += value
    if search.has_day:
        score += state.prizes_lost
        value += 0.0 if state.minimise_longest else state.prizes_lost
        if state.even and score < state.best_score:
            score += _UNEVEN_COST * state.big_m * _unevenness(search) / state.typical_minutes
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
            if search.has_day:
                trip.best_following = trip.following


@kernel_part
def _unevenness(search: Search) -> float:
    """The minutes by which the most unusual day lies outside the band around the mean."""
    total, driven, least, most = 0.0, 0, NEVER, 0.0
    for vehicle in search.vehicles:
        if vehicle.stops:
            total, driven = total + vehicle.work, driven + 1
            least, most = min(least, vehicle.work), max(most, vehicle.work)
    mean = total / max(driven, 1)
    return float(max(max(most - mean, mean - least) - search.state.even_band * mean, 0.0))
