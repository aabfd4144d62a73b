"""Recreate: put the lifted stops back one by one, each where it costs the least."""

import numpy as np

from roundsman._support.compiled import kernel_part
from roundsman.routing.kernels.rng import uniform
from roundsman.routing.search.arrays import BREACH, NOWHERE, Search
from roundsman.routing.search.breaches import breach
from roundsman.routing.search.costs import move_cost, relief
from roundsman.routing.search.editing import place, refresh
from roundsman.routing.search.insertion import cheapest_place


@kernel_part
def recreate(search: Search) -> bool:
    """Place every lifted stop, or give up as soon as the move must pass its threshold."""
    state = search.state
    refresh(search)
    allowance = state.threshold - move_cost(search)
    _sort_lifted(search)
    for stop in search.lifted[: state.lifted]:
        cost = insert(search, stop, allowance + _most_relief(search))
        if cost == np.inf:
            return False
        allowance -= cost
    return True


@kernel_part
def insert(search: Search, stop: int, limit: float) -> float:
    """Place a stop and return the cost; infinity if no place costs less than ``limit``."""
    cost, anchor = cheapest_place(search, stop, limit)
    if anchor == NOWHERE:
        return np.inf
    place(search, stop, anchor)
    if search.state.has_rules:
        slot = search.nodes[stop].trip
        trip = search.trips[slot]
        trip.breach = trip.quote if trip.quoted == search.state.insertions else breach(search, slot)
    return cost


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
    """Order at random, or by one of: heaviest, farthest or nearest first."""
    state, lifted, keys = search.state, search.lifted, search.sort_keys
    choice = 11 * uniform(state)
    for count in range(state.lifted):
        stop = lifted[count]
        node = search.nodes[stop]
        if choice < 4:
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
