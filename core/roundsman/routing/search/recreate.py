"""Recreate: put the lifted stops back one by one, each where it costs the least."""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.limits import UNLIMITED
from roundsman.routing.kernels.rng import uniform
from roundsman.routing.search.arrays import BREACH, LIFTED, NOWHERE, Search
from roundsman.routing.search.breaches import breach
from roundsman.routing.search.costs import move_cost, relief
from roundsman.routing.search.editing import place, refresh, settle_around, summarise, waive
from roundsman.routing.search.insertion import cheapest_place, trip_of_mates

_BUNDLE_WAIVED = 0.1  # the chance that stops which ride together are left out untried


@kernel_part
def recreate(search: Search) -> bool:
    """Place every lifted stop, or give up as soon as the move must pass its threshold."""
    state = search.state
    refresh(search)
    allowance = state.threshold - move_cost(search)
    if state.closed < UNLIMITED and _drives_closed_leg(search):
        allowance = UNLIMITED  # a later stop may bridge it
    _sort_lifted(search)
    if search.has_day and state.waives:
        state.bonus = -state.mean_bonus * np.log(min(2 * (1 - uniform(state)), 1.0))
    for stop in search.lifted[: state.lifted]:
        cost = insert(search, stop, allowance + _most_relief(search))
        if cost == np.inf:
            return False
        allowance -= cost
    return True


@kernel_part
def insert(search: Search, stop: int, limit: float) -> float:
    """Place a stop and return the cost; infinity if no place costs less than ``limit``."""
    if search.has_day and search.state.waives and search.visits[stop].prize < UNLIMITED:
        return _insert_or_waive(search, stop, limit)
    cost, anchor = cheapest_place(search, stop, limit)
    if anchor == NOWHERE:
        return np.inf
    take_offer(search, stop, anchor)
    return cost


@kernel_part
def take_offer(search: Search, stop: int, anchor: int) -> None:
    """Place a stop where it was last priced, and keep its trip ready to price the next."""
    place(search, stop, anchor)
    slot = search.nodes[stop].trip
    trip = search.trips[slot]
    if search.has_day:
        settle_around(search, stop)
        if search.state.collects:
            summarise(search, slot)
    if search.state.has_rules:
        trip.breach = trip.quote if trip.quoted == search.state.insertions else breach(search, slot)


@kernel_part
def _insert_or_waive(search: Search, stop: int, limit: float) -> float:
    """The first of a bundle to be decided on decides for all of it."""
    state, prize = search.state, search.visits[stop].prize
    bound = state.bundled and trip_of_mates(search, stop) != LIFTED
    worth = np.inf if bound else _worth(search, stop) + state.bonus
    if worth > 0:
        cost, anchor = cheapest_place(search, stop, min(limit, worth))
        if anchor != NOWHERE:
            take_offer(search, stop, anchor)
            return cost
    if bound or prize >= limit:
        return np.inf
    waive(search, stop, True)
    return float(prize)


@kernel_part
def _worth(search: Search, stop: int) -> float:
    """The prizes of a stop's bundle; minus infinity if it is to be left out."""
    worth, mate = search.visits[stop].prize, search.nodes[stop].mate
    if mate != stop and search.state.iteration and uniform(search.state) < _BUNDLE_WAIVED:
        return -np.inf
    while mate != stop:
        if search.visits[mate].waived:
            return -np.inf
        worth, mate = worth + search.visits[mate].prize, search.nodes[mate].mate
    return float(worth)


@kernel_inline
def _drives_closed_leg(search: Search) -> bool:
    longest = 0.0
    for slot in search.noted_trips[: search.state.noted_trips]:
        longest = max(longest, search.trips[slot].length)
    return bool(longest > search.state.closed / 2)


@kernel_part
def _most_relief(search: Search) -> float:
    """How much of the cost so far later insertions could take back."""
    state = search.state
    if not (state.tidy or state.has_rules):
        return 0.0
    total = search.prices[BREACH].value * min(search.prices[BREACH].broken, 1)
    for slot in search.noted_trips[: state.noted_trips]:
        total += relief(search, search.trips[slot])
    return float(total)


@kernel_part
def _sort_lifted(search: Search) -> None:
    """Order at random, or by one of: heaviest, farthest or nearest first.

    Against a clock, also by the narrowest window or by the time of day.
    """
    state, lifted, keys = search.state, search.lifted, search.sort_keys
    choice = 11 * uniform(state)
    if search.has_day and state.timed:
        choice *= 15 / 11
    for count in range(state.lifted):
        stop = lifted[count]
        node = search.nodes[stop]
        if search.has_day and choice >= 11:
            visit = search.visits[stop]
            key = visit.closes - visit.opens if choice < 13 else visit.opens
            key += 1e-3 * uniform(state)
        elif choice < 4:
            key = uniform(state)
        elif choice < 8:
            key = -node.demand * (1 + 1e-6 * uniform(state))
        else:
            key = -node.outward if choice < 10 else node.outward
        position = count
        while position and keys[position - 1] > key:
            keys[position], lifted[position] = keys[position - 1], lifted[position - 1]
            position -= 1
        keys[position], lifted[position] = key, stop
