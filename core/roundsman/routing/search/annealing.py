"""The compiled loop of the search: proposing a move, accepting it, and keeping the best plan."""

import math

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman._support.compiled import REORDERED, borrow, kernel, kernel_inline, kernel_part
from roundsman.routing.kernels.records import NarrowArray, Record, below, uniform
from roundsman.routing.kernels.segments import NEVER
from roundsman.routing.search.arrays import LIFTED, NOWHERE, OVERRUN, TIME_WARP, Search, leg
from roundsman.routing.search.costs import move_cost, objective, trip_untidiness, vehicle_untidiness
from roundsman.routing.search.editing import note_trip, place, refresh, undo
from roundsman.routing.search.insertion import along_trip
from roundsman.routing.search.legality import (
    is_late,
    is_legal,
    known_verdict,
    trip_faults,
    works_overtime,
)
from roundsman.routing.search.rewiring import rewire, turn_round
from roundsman.routing.search.ruin_recreate import insert, recreate, ruin, take_offer
from roundsman.routing.search.vehicles import reassign

_ADJUST_EVERY = 32
_LENIENT_SHARE = 0.3  # of the rewirings: these may overload a trip, and are followed by a ruin
_LEEWAY = 3.0  # the overload that they may leave, in mean demands
_WIDE_SHARE = 0.01
_WIDE_SHARE_IN_REPAIR = 0.3
_LEGAL_COST = 100  # in units of big_m; while loading, a broken limit costs more than this
# Among plans whose busiest vehicles tie, the one that drives least in all is the better.
_TIE_BREAK = 1e-6
_UNEVEN_COST = 1e3  # per typical leg, in units of big_m: an even plan outranks a tidy one


@kernel(fastmath=REORDERED)
def advance(fields: Search, stops: IntArray, anchors: IntArray) -> bool:
    """Add ``stops`` to the plan, then try moves until iteration ``state.until``.

    Each stop goes after its anchor, or in its cheapest place if that is NOWHERE. In a working day,
    an anchor of −2 − t asks for a legal place on trip t. False means that a stop found no place.
    The kernel also returns when it sets ``state.awaiting``: Python then judges the changed trips,
    and calls it again.
    """
    search = borrow(fields)
    state = search.state
    if len(stops) and not _load(search, stops, anchors):
        return False
    proposed = len(stops) > 0 or state.awaiting
    while True:
        if proposed:
            _decide(search)
        if state.awaiting or state.iteration >= state.until:
            return True
        proposed = _propose(search)
        if not proposed:
            undo(search)


@kernel_inline
def _load(search: Search, stops: IntArray, anchors: IntArray) -> bool:
    for entry, stop in enumerate(stops):
        if anchors[entry] >= 0:
            place(search, stop, anchors[entry])
        elif search.has_day and anchors[entry] < NOWHERE:
            _place_legally(search, stop, -2 - anchors[entry])
    for stop in stops:
        if search.nodes[stop].trip == LIFTED:
            refresh(search)
            commit(search)
            if insert(search, stop, np.inf) == np.inf:
                return False
    for slot in range(len(search.trips)):  # so that the Python rules judge them all
        note_trip(search, slot)
    search.state.threshold = np.inf
    return True


@kernel_part
def _place_legally(search: Search, stop: int, slot: int) -> None:
    refresh(search)
    commit(search)
    search.state.insertions += 1
    _, anchor = along_trip(search, stop, slot, (_LEGAL_COST * search.state.big_m, NOWHERE))
    if anchor != NOWHERE:
        take_offer(search, stop, anchor)


@kernel_part
def _propose(search: Search) -> bool:
    """Make one move. The threshold is drawn first, so that a costly one can end early."""
    state = search.state
    state.centre = below(state, state.stops)
    state.threshold = -_local_temperature(search) * math.log(1 - uniform(state))
    choice = uniform(state)
    if search.has_day:
        state.reassigned = False
    if choice < state.rewiring_share:
        lenient = choice < state.rewiring_share * _LENIENT_SHARE
        state.leeway = _LEEWAY * state.mean_demand if lenient else 0.0
        if not rewire(search):
            return False
        if not lenient or state.noted_trips == 1 or _passes(search):
            return True
        state.lifted = 0  # go on to a ruin, which may clear the overload
    elif state.coupled and choice > 1 - state.vehicle_share:
        if search.has_day and state.turning_share and uniform(state) < state.turning_share:
            return turn_round(search)
        if not reassign(search):
            return False
        if search.has_day and not _passes(search) and uniform(state) < state.refit_share:
            state.reassigned = True  # go on to a ruin, which may fit the trips to their vehicles
        else:
            return True
    state.iteration += 1
    if state.iteration % _ADJUST_EVERY == 0:
        _adjust_penalties(search)
    state.wide = uniform(state) < (_WIDE_SHARE_IN_REPAIR if state.repairing else _WIDE_SHARE)
    ruin(search)
    return recreate(search)


@kernel_inline
def _local_temperature(search: Search) -> float:
    """Cooler where the stops are dense, and warmer where they are sparse."""
    state = search.state
    if search.neighbours.shape[1] < 10:
        return float(state.temperature)
    spacing = leg(search, state.centre, search.neighbours[state.centre, 9])
    return float(state.temperature * (1 + min(spacing / state.spacing, 4.0)) / 2)


@kernel_inline
def _passes(search: Search) -> bool:
    refresh(search)
    return bool(move_cost(search) < search.state.threshold)


@kernel_part
def _decide(search: Search) -> None:
    """Accept the move, undo it, or leave it for the Python rules to judge."""
    state = search.state
    state.awaiting = False
    if not _passes(search):
        undo(search)
        return
    for slot in search.noted_trips[: state.noted_trips]:
        trip = search.trips[slot]
        verdict = known_verdict(search, trip, trip.signature)
        if verdict >= 0:
            trip.judged, trip.verdict = trip.signature, verdict
        elif trip.stops:
            state.awaiting = True
    if not state.awaiting:
        commit(search)
        keep_if_best(search)
        if state.repairing and is_legal(search):
            state.until = state.iteration


@kernel_part
def _adjust_penalties(search: Search) -> None:
    for penalty in search.penalties:
        factor = search.state.rise if penalty.broken else search.state.fall
        penalty.value = min(max(penalty.value * factor, penalty.least), penalty.most)


@kernel
def follow_links(
    links: NarrowArray, stops: int, slots: IntArray, order: IntArray, sizes: IntArray
) -> None:
    """Write the stops of ``slots`` into ``order`` as they are driven, and count each trip's."""
    written = 0
    for entry, slot in enumerate(slots):
        stop = links[stops + slot]
        while stop < stops:
            order[written] = stop
            written += 1
            sizes[entry] += 1
            stop = links[stop]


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
        search.penalties[limit].broken += sign * broken


@kernel_inline
def _count_vehicle(search: Search, vehicle: Record, sign: int) -> None:
    search.state.straying += sign * vehicle_untidiness(search.state, vehicle)
    search.penalties[OVERRUN].broken += sign * works_overtime(vehicle)
    if search.has_day:
        search.penalties[TIME_WARP].broken += sign * is_late(search, vehicle)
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
    if score >= state.best_score or value > state.ceiling:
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
