"""The compiled loop of the search, with loading a solution and reading one out."""

import math

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman._support.compiled import REORDERED, borrow, kernel, kernel_inline, kernel_part
from roundsman.routing.kernels.records import NarrowArray
from roundsman.routing.kernels.rng import below, uniform
from roundsman.routing.search.acceptance import commit, keep_if_best
from roundsman.routing.search.arrays import LIFTED, NOWHERE, Search
from roundsman.routing.search.breaches import known_verdict
from roundsman.routing.search.costs import move_cost
from roundsman.routing.search.editing import note_trip, place, refresh, undo
from roundsman.routing.search.insertion import along_trip
from roundsman.routing.search.legality import is_legal
from roundsman.routing.search.places import leg
from roundsman.routing.search.reassigning import reassign
from roundsman.routing.search.recreate import insert, recreate, take_offer
from roundsman.routing.search.rewiring import rewire
from roundsman.routing.search.ruin import ruin

_REPRICE_EVERY = 32
_LENIENT_SHARE = 0.3  # of the rewirings: these may overload a trip, and are followed by a ruin
_LEEWAY = 3.0  # the overload that they may leave, in mean demands
_WIDE_SHARE = 0.01
_WIDE_SHARE_IN_REPAIR = 0.3
_LEGAL_COST = 100  # in units of big_m; while loading, a broken limit costs more than this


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
        if not reassign(search):
            return False
        if search.has_day and not _passes(search) and uniform(state) < state.refit_share:
            state.reassigned = True  # go on to a ruin, which may fit the trips to their vehicles
        else:
            return True
    state.iteration += 1
    if state.iteration % _REPRICE_EVERY == 0:
        _reprice(search)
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
def _reprice(search: Search) -> None:
    for price in search.prices:
        factor = search.state.rise if price.broken else search.state.fall
        price.value = min(max(price.value * factor, price.least), price.most)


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
