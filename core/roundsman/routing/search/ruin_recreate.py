"""The main move, after Christiaens and Vanden Berghe, "Slack induction by string removals" (2020).

`ruin` lifts strings of consecutive stops out of trips that lie side by side. `recreate` puts them
back one by one, each where it costs the least.
"""

import numpy as np

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.records import below, uniform
from roundsman.routing.kernels.segments import UNLIMITED, overload
from roundsman.routing.search.arrays import BREACH, LIFTED, NOWHERE, Search
from roundsman.routing.search.costs import most_saved, move_cost
from roundsman.routing.search.editing import (
    lift,
    place,
    refresh,
    set_left_out,
    settle_around,
    summarise,
)
from roundsman.routing.search.insertion import cheapest_place, trip_of_mates
from roundsman.routing.search.legality import breach, is_late, trip_faults, works_overtime

_SAME_TRIP_SHARE = 0.02  # the chance of a second string from one trip, at each of its stops
_SPLIT_SHARE = 0.5
_SPLIT_END = 0.03  # the chance that a spared stretch ends, at each of its stops
_BUNDLE_SIZE = 10  # larger bundles are lifted whole less often
_LARGEST_CLEARED = 30  # stops
_CLEARING_IN_REFIT = 0.3  # a larger vehicle pays only if it takes over another's stops
_BUNDLE_LEFT_OUT = 0.1  # the chance that stops which ride together are left out untried


@kernel_part
def ruin(search: Search) -> None:
    state = search.state
    longest = min(state.longest_string, state.stops / state.driven)
    strings = 1 + int(uniform(state) * (4 * state.mean_lifted / (1 + longest) - 1))
    centre = state.centre
    if state.repairing and uniform(state) < 0.5:
        centre = _stop_on_faulty_trip(search, centre)
    if search.has_day:
        _prepare_day(search, centre, longest)
    _lift_around(search, centre, strings, longest)
    if state.wide:
        _lift_around(search, below(state, state.stops), 1, longest)
    if state.bundled:
        _lift_mates(search)


@kernel_part
def _prepare_day(search: Search, centre: int, longest: float) -> None:
    """Call left-out stops back, clear a whole trip, and lighten those that changed vehicles."""
    state = search.state
    if state.leaves_out:
        _recall_around(search, centre)
    if uniform(state) < (_CLEARING_IN_REFIT if state.reassigned else state.clearing_share):
        _clear_trip_near(search, centre)
    if state.reassigned:
        for slot in search.noted_trips[: state.noted_trips]:
            trip = search.trips[slot]
            while trip.stops and overload(trip, trip.load) > 0:
                _lift_string(search, _any_stop(search, slot), longest)


@kernel_part
def _recall_around(search: Search, centre: int) -> None:
    state = search.state
    count = 1 + int(state.most_recalled * uniform(state) ** 2)
    for rank in range(-1, min(search.neighbours.shape[1], 2 * count + 4)):
        stop = centre if rank < 0 else search.neighbours[centre, rank]
        if search.visits[stop].left_out:
            mate = stop
            while search.visits[mate].left_out:
                set_left_out(search, mate, False)
                mate = search.nodes[mate].mate
            count -= 1
            if not count:
                return


@kernel_part
def _clear_trip_near(search: Search, centre: int) -> None:
    """Lift every stop of a short trip, which no string may be long enough to do."""
    rank = below(search.state, min(search.state.near, search.neighbours.shape[1]) + 1) - 1
    slot = search.nodes[centre if rank < 0 else search.neighbours[centre, rank]].trip
    if slot != LIFTED and search.trips[slot].stops <= _LARGEST_CLEARED:
        while search.trips[slot].stops:
            lift(search, search.nodes[search.state.stops + slot].next)


@kernel_part
def _lift_around(search: Search, centre: int, strings: int, longest: float) -> None:
    """Lift one string from each of the trips nearest to ``centre``."""
    for rank in range(-1, search.neighbours.shape[1]):
        stop = centre if rank < 0 else search.neighbours[centre, rank]
        slot = search.nodes[stop].trip
        if slot == LIFTED:
            continue
        trip = search.trips[slot]
        if trip.ruined != search.state.iteration or uniform(search.state) < _SAME_TRIP_SHARE:
            _lift_string(search, stop, longest)
            trip.ruined = search.state.iteration
            strings -= 1
            if not strings:
                return


@kernel_part
def _lift_string(search: Search, stop: int, longest: float) -> None:
    """Lift a string that spans ``stop``, sometimes sparing a stretch in its middle."""
    state, nodes = search.state, search.nodes
    size = search.trips[nodes[stop].trip].stops
    count = min(1 + int(uniform(state) * min(size, longest + 0.5)), size)
    spared = 0
    if 1 < count < size and uniform(state) < _SPLIT_SHARE:
        spared = 1
        while count + spared < size and uniform(state) > _SPLIT_END:
            spared += 1
    first = _string_start(search, stop, count + spared)
    gap = 1 + below(state, count - 1)
    for step in range(count + spared):
        following = nodes[first].next
        if step < gap or step >= gap + spared:
            lift(search, first)
        first = following


@kernel_part
def _string_start(search: Search, stop: int, span: int) -> int:
    """The first of ``span`` consecutive stops that include ``stop``."""
    nodes, stops = search.nodes, search.state.stops
    last, ahead = stop, below(search.state, span)
    while ahead and nodes[last].next < stops:
        last, ahead, span = nodes[last].next, ahead - 1, span - 1
    while span > 1 and nodes[stop].previous < stops:
        stop, span = nodes[stop].previous, span - 1
    return stop


@kernel_part
def _lift_mates(search: Search) -> None:
    """Now and then lift all that ride with a lifted stop, so that they can change trips."""
    state, nodes = search.state, search.nodes
    most = _BUNDLE_SIZE * (1 / (1 - uniform(state)) - 1)
    for stop in search.lifted[: state.lifted]:
        mate, size = nodes[stop].mate, 1
        while mate != stop and size <= most:
            mate, size = nodes[mate].mate, size + 1
        if size <= most:
            mate = nodes[stop].mate
            while mate != stop:
                if nodes[mate].trip != LIFTED:
                    lift(search, mate)
                mate = nodes[mate].mate


@kernel_part
def _stop_on_faulty_trip(search: Search, otherwise: int) -> int:
    """A stop of a trip that breaks a limit or has too few stops, if there is one."""
    state, slots = search.state, len(search.trips)
    offset = below(state, slots)
    for step in range(slots):
        slot = (offset + step) % slots
        trip = search.trips[slot]
        vehicle = search.vehicles[trip.vehicle]
        broken = max(trip_faults(search, trip)) or works_overtime(vehicle)
        if trip.stops and (broken or is_late(search, vehicle) or trip.stops < trip.least_stops):
            return _any_stop(search, slot)
    return otherwise


@kernel_part
def _any_stop(search: Search, slot: int) -> int:
    stop = search.state.stops + slot
    for _ in range(1 + below(search.state, search.trips[slot].stops)):
        stop = search.nodes[stop].next
    return int(stop)


@kernel_part
def recreate(search: Search) -> bool:
    """Place every lifted stop, or give up as soon as the move must pass its threshold."""
    state = search.state
    refresh(search)
    allowance = state.threshold - move_cost(search)
    if state.closed < UNLIMITED and _drives_closed_leg(search):
        allowance = UNLIMITED  # a later stop may bridge it
    _sort_lifted(search)
    if search.has_day and state.leaves_out:
        state.bonus = -state.mean_bonus * np.log(min(2 * (1 - uniform(state)), 1.0))
    for stop in search.lifted[: state.lifted]:
        cost = insert(search, stop, allowance + _most_saved_later(search))
        if cost == np.inf:
            return False
        allowance -= cost
    return True


@kernel_part
def insert(search: Search, stop: int, limit: float) -> float:
    """Place a stop and return the cost; infinity if no place costs less than ``limit``."""
    if search.has_day and search.state.leaves_out and search.visits[stop].prize < UNLIMITED:
        return _insert_or_leave_out(search, stop, limit)
    cost, anchor = cheapest_place(search, stop, limit)
    if anchor == NOWHERE:
        return np.inf
    take_offer(search, stop, anchor)
    return cost


@kernel_part
def take_offer(search: Search, stop: int, anchor: int) -> None:
    """Put a stop in the place that it was last offered, and keep its trip ready for the next."""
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
def _insert_or_leave_out(search: Search, stop: int, limit: float) -> float:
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
    set_left_out(search, stop, True)
    return float(prize)


@kernel_part
def _worth(search: Search, stop: int) -> float:
    """The prizes of a stop's bundle; minus infinity if it is to be left out."""
    worth, mate = search.visits[stop].prize, search.nodes[stop].mate
    if mate != stop and search.state.iteration and uniform(search.state) < _BUNDLE_LEFT_OUT:
        return -np.inf
    while mate != stop:
        if search.visits[mate].left_out:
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
def _most_saved_later(search: Search) -> float:
    """How much of the cost so far later insertions could take back."""
    state = search.state
    if not (state.tidy or state.has_rules):
        return 0.0
    total = search.penalties[BREACH].value * min(search.penalties[BREACH].broken, 1)
    for slot in search.noted_trips[: state.noted_trips]:
        total += most_saved(search, search.trips[slot])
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
