"""Ruin: lift strings of consecutive stops out of trips that lie side by side.

After Christiaens and Vanden Berghe, "Slack induction by string removals" (2020).
"""

from roundsman._support.compiled import kernel_part
from roundsman.routing.kernels.limits import overload
from roundsman.routing.kernels.rng import below, uniform
from roundsman.routing.search.arrays import LIFTED, Search
from roundsman.routing.search.editing import lift, waive
from roundsman.routing.search.legality import is_late, is_legal, trip_faults, works_overtime

_SAME_TRIP_SHARE = 0.02  # the chance of a second string from one trip, at each of its stops
_SPLIT_SHARE = 0.5
_SPLIT_END = 0.03  # the chance that a spared stretch ends, at each of its stops
_BUNDLE_SIZE = 10  # larger bundles are lifted whole less often
_LARGEST_CLEARED = 30  # stops
_CLEARING_IN_REFIT = 0.3  # a larger vehicle pays only if it takes over another's stops


@kernel_part
def ruin(search: Search) -> None:
    state = search.state
    longest = min(state.longest_string, state.stops / state.driven)
    strings = 1 + int(uniform(state) * (4 * state.mean_lifted / (1 + longest) - 1))
    centre = state.centre
    if state.repairing and not is_legal(search) and uniform(state) < 0.5:
        centre = _stop_on_illegal_trip(search, centre)
    if search.has_day:
        _prepare_day(search, centre, longest)
    _lift_around(search, centre, strings, longest)
    if state.wide:
        _lift_around(search, below(state, state.stops), 1, longest)
    if state.bundled:
        _lift_mates(search)


@kernel_part
def _prepare_day(search: Search, centre: int, longest: float) -> None:
    """Call waived stops back, clear a whole trip, and lighten those that changed vehicles."""
    state = search.state
    if state.waives:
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
        if search.visits[stop].waived:
            mate = stop
            while search.visits[mate].waived:
                waive(search, mate, False)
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
def _stop_on_illegal_trip(search: Search, otherwise: int) -> int:
    state, slots = search.state, len(search.trips)
    offset = below(state, slots)
    for step in range(slots):
        slot = (offset + step) % slots
        trip = search.trips[slot]
        vehicle = search.vehicles[trip.vehicle]
        broken = max(trip_faults(search, trip)) or works_overtime(vehicle)
        if trip.stops and (broken or is_late(search, vehicle)):
            return _any_stop(search, slot)
    return otherwise


@kernel_part
def _any_stop(search: Search, slot: int) -> int:
    stop = search.state.stops + slot
    for _ in range(1 + below(search.state, search.trips[slot].stops)):
        stop = search.nodes[stop].next
    return int(stop)
