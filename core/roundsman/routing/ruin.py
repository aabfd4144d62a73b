"""Ruin: lift strings of consecutive stops out of trips that lie side by side.

After Christiaens and Vanden Berghe, "Slack induction by string removals" (2020).
"""

from roundsman.routing.borrowing import kernel_part
from roundsman.routing.chance import below, uniform
from roundsman.routing.costs import shift_overrun, trip_overrun
from roundsman.routing.editing import lift
from roundsman.routing.ledger import is_legal
from roundsman.routing.search import LIFTED, Search

_MEAN_LIFTED = 10
_LONGEST_STRING = 10
_SPLIT_SHARE = 0.5
_SPLIT_END = 0.1
_BUNDLE_SIZE = 10  # larger bundles are lifted whole less often


@kernel_part
def ruin(search: Search) -> None:
    state = search.state
    longest = min(state.tune[1], state.stops / state.driven)
    strings = 1 + int(uniform(state) * (4 * state.tune[0] / (1 + longest) - 1))
    centre = below(state, state.stops)
    if state.repairing and not is_legal(search) and uniform(state) < 0.5:
        centre = _stop_in_trouble(search, centre)
    _lift_around(search, centre, strings, longest)
    if state.wide:
        _lift_around(search, below(state, state.stops), 1, longest)
    if state.bundled:
        _lift_mates(search)


@kernel_part
def _lift_around(search: Search, centre: int, strings: int, longest: float) -> None:
    """Lift one string from each of the trips nearest to ``centre``."""
    for rank in range(-1, search.neighbours.shape[1]):
        stop = centre if rank < 0 else search.neighbours[centre, rank]
        slot = search.nodes[stop].trip
        if slot == LIFTED:
            continue
        if not search.trips[slot].noted or uniform(search.state) < search.state.tune[4]:
            _lift_string(search, stop, longest)
            strings -= 1
            if not strings:
                return


@kernel_part
def _lift_string(search: Search, stop: int, longest: float) -> None:
    """Lift a string that spans ``stop``, sometimes sparing a stretch in its middle."""
    state, nodes = search.state, search.nodes
    size = search.trips[nodes[stop].trip].size
    count = min(1 + int(uniform(state) * min(size, longest + 0.5)), size)
    spared = 0
    if 1 < count < size and uniform(state) < state.tune[2]:
        spared = 1
        while count + spared < size and uniform(state) > state.tune[3]:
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
def _stop_in_trouble(search: Search, otherwise: int) -> int:
    """A stop on a trip that breaks a limit."""
    state, slots = search.state, len(search.trips)
    offset = below(state, slots)
    for step in range(slots):
        slot = (offset + step) % slots
        trip = search.trips[slot]
        vehicle = search.vehicles[trip.vehicle]
        excess = trip.breach + trip_overrun(state, trip.length, trip.size)
        excess += shift_overrun(state, vehicle.length, vehicle.size)
        if trip.size and (excess > 0 or trip.load > trip.capacity):
            stop = state.stops + slot
            for _ in range(1 + below(state, trip.size)):
                stop = search.nodes[stop].next
            return int(stop)
    return otherwise
