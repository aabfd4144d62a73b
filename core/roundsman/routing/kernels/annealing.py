"""The compiled loop of the search, and its main move, ruin and recreate.

The loop proposes a move, accepts or undoes it, and keeps the best plan. The main move follows
Christiaens and Vanden Berghe, "Slack induction by string removals" (2020). `ruin` lifts strings of
consecutive stops out of trips that lie side by side. `recreate` puts them back one by one, each
where it costs the least.
"""

import math

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman._support.compiled import REORDERED, borrow, kernel, kernel_inline, kernel_part
from roundsman.routing.kernels import costs, editing
from roundsman.routing.kernels.arrays import BREACH, LIFTED, NOWHERE, Search, leg, node_after
from roundsman.routing.kernels.insertion import along_trip, cheapest_place, trip_of_mates
from roundsman.routing.kernels.primitives import NarrowArray, below, uniform
from roundsman.routing.kernels.rewiring import reassign, rewire, turn_round
from roundsman.routing.kernels.segments import NEVER, UNLIMITED, Segment

_ADJUST_EVERY = 32
_LENIENT_SHARE = 0.3  # of the rewirings: these may overload a trip, and are followed by a ruin
_LEEWAY = 3.0  # the overload that they may leave, in mean demands
_WIDE_SHARE = 0.01
_WIDE_SHARE_IN_REPAIR = 0.3
_LEGAL_COST = 100  # in units of big_m; while loading, a broken limit costs more than this
# Among plans whose busiest vehicles tie, the one that drives least in all is the better.
_TIE_BREAK = 1e-6
_UNEVEN_COST = 1e3  # per typical leg, in units of big_m: an even plan outranks a tidy one
_SAME_TRIP_SHARE = 0.02  # the chance of a second string from one trip, at each of its stops
_SPLIT_SHARE = 0.5
_SPLIT_END = 0.03  # the chance that a spared stretch ends, at each of its stops
_BUNDLE_SIZE = 10  # larger bundles are lifted whole less often
_LARGEST_CLEARED = 30  # stops
_CLEARING_IN_REFIT = 0.3  # a larger vehicle pays only if it takes over another's stops
_BUNDLE_LEFT_OUT = 0.1  # the chance that stops which ride together are left out untried
_MOST_RECALLED = 20  # left-out stops that one ruin tries again
# A cluster of stops may pay for a trip although none of them does alone, and the other way round.
_VENTURE_SHARE = 0.1  # of the ruins at a left-out stop call many back, and serve one at any cost
_RETREAT_SHARE = 0.1  # of those at a served stop lift a stretch that does not pay as a whole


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
            editing.undo(search)


@kernel_inline
def _load(search: Search, stops: IntArray, anchors: IntArray) -> bool:
    for entry, stop in enumerate(stops):
        if anchors[entry] >= 0:
            editing.place(search, stop, anchors[entry])
        elif search.has_day and anchors[entry] < NOWHERE:
            _place_legally(search, stop, -2 - anchors[entry])
    for stop in stops:
        if search.nodes[stop].trip == LIFTED:
            editing.refresh(search)
            editing.commit(search)
            if insert(search, stop, np.inf) == np.inf:
                return False
    for slot in range(len(search.trips)):  # so that the Python rules judge them all
        editing.note_trip(search, slot)
    search.state.threshold = np.inf
    return True


@kernel_part
def _place_legally(search: Search, stop: int, slot: int) -> None:
    editing.refresh(search)
    editing.commit(search)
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
    state.reassigned = state.venturing = False
    choice = uniform(state)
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
        if not search.has_day or _passes(search) or uniform(state) >= state.refit_share:
            return True
        state.reassigned = True  # go on to a ruin, which may fit the trips to their vehicles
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
    editing.refresh(search)
    return bool(costs.move_cost(search) < search.state.threshold)


@kernel_part
def _decide(search: Search) -> None:
    """Accept the move, undo it, or leave it for the Python rules to judge."""
    state = search.state
    state.awaiting = False
    if not _passes(search):
        editing.undo(search)
        return
    for slot in search.noted_trips[: state.noted_trips]:
        trip = search.trips[slot]
        verdict = costs.known_verdict(search, trip, trip.signature)
        if verdict >= 0:
            trip.judged, trip.verdict = trip.signature, verdict
        elif trip.stops:
            state.awaiting = True
    if not state.awaiting:
        editing.commit(search)
        keep_if_best(search)
        if state.repairing and costs.is_legal(search):
            state.until = state.iteration


@kernel_part
def _adjust_penalties(search: Search) -> None:
    state = search.state
    for penalty in search.penalties:
        factor = state.rise if penalty.broken > state.tolerated else state.fall
        penalty.value = min(max(penalty.value * factor, penalty.least), penalty.most)


@kernel_part
def keep_if_best(search: Search) -> None:
    """Record the plan if it is legal and the best so far, copying only what has changed."""
    state = search.state
    if not costs.is_legal(search):
        return
    value, score = state.cost + state.prizes_lost, state.straying
    if state.minimise_longest:
        value = 0.0
        for vehicle in search.vehicles:
            value = max(value, vehicle.length)
        score += _TIE_BREAK * state.length + state.prizes_lost
    score += value
    if search.has_day and state.even and score < state.best_score:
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
        if search.nodes[centre].trip != LIFTED and uniform(state) < _RETREAT_SHARE:
            _lift_unpaid_stretch(search, centre)
        _recall_around(search, centre)
    if uniform(state) < (_CLEARING_IN_REFIT if state.reassigned else state.clearing_share):
        _clear_trip_near(search, centre)
    if state.reassigned:
        for slot in search.noted_trips[: state.noted_trips]:
            trip = search.trips[slot]
            while trip.stops and trip.load > trip.capacity:
                _lift_string(search, _any_stop(search, slot), longest)


@kernel_part
def _recall_around(search: Search, centre: int) -> None:
    state = search.state
    count = 1 + int(_MOST_RECALLED * uniform(state) ** 2)
    if search.visits[centre].left_out and uniform(state) < _VENTURE_SHARE:
        state.venturing, count = True, 1 + below(state, search.neighbours.shape[1] + 1)
    for rank in range(-1, min(search.neighbours.shape[1], 2 * count + 4)):
        stop = centre if rank < 0 else search.neighbours[centre, rank]
        if search.visits[stop].left_out:
            mate = stop
            while search.visits[mate].left_out:
                editing.set_left_out(search, mate, False)
                mate = search.nodes[mate].mate
            count -= 1
            if not count:
                return


@kernel_part
def _lift_unpaid_stretch(search: Search, first: int) -> None:
    """Lift the stretch from this stop on whose prizes fall the farthest short of its cost."""
    nodes, stops = search.nodes, search.state.stops
    before, trip = nodes[first].previous, search.trips[nodes[first].trip]
    minute_cost = search.vehicles[trip.vehicle].minute_cost
    stop, count, length, prizes = first, 0, nodes[before].leg, 0.0
    least, chosen = search.state.threshold, 0
    while stop < stops and search.visits[stop].prize < UNLIMITED:
        prizes += search.visits[stop].prize - minute_cost * search.visits[stop].service
        stop, count, length = nodes[stop].next, count + 1, length + nodes[stop].leg
        saved = length - leg(search, before, stop)
        rest = Segment(trip.load, trip.length - saved, trip.haul, trip.stops - count)
        cost = prizes + costs.driving_change(search, trip, rest)
        cost -= minute_cost * search.state.pace * saved
        if cost < least:
            least, chosen = cost, count
    for _ in range(chosen):
        editing.lift(search, nodes[before].next)


@kernel_part
def _clear_trip_near(search: Search, centre: int) -> None:
    """Lift every stop of a short trip, which no string may be long enough to do."""
    rank = below(search.state, min(search.state.near, search.neighbours.shape[1]) + 1) - 1
    slot = search.nodes[centre if rank < 0 else search.neighbours[centre, rank]].trip
    if slot != LIFTED and search.trips[slot].stops <= _LARGEST_CLEARED:
        while search.trips[slot].stops:
            editing.lift(search, search.nodes[search.state.stops + slot].next)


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
            editing.lift(search, first)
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
                    editing.lift(search, mate)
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
        faults = costs.trip_faults(search, trip) + costs.vehicle_faults(vehicle)
        if trip.stops and (max(faults) or trip.stops < trip.least_stops):
            return _any_stop(search, slot)
    return otherwise


@kernel_part
def _any_stop(search: Search, slot: int) -> int:
    steps = 1 + below(search.state, search.trips[slot].stops)
    return node_after(search, search.state.stops + slot, steps)


@kernel_part
def recreate(search: Search) -> bool:
    """Place every lifted stop, or give up as soon as the move must pass its threshold."""
    state = search.state
    editing.refresh(search)
    allowance = state.threshold - costs.move_cost(search)
    if state.closed < UNLIMITED:
        for slot in search.noted_trips[: state.noted_trips]:
            if search.trips[slot].length > state.closed / 2:
                allowance = UNLIMITED  # it drives a closed leg, which a later stop may bridge
    _sort_lifted(search)
    bonus = 0.0
    if state.leaves_out:
        bonus = -state.mean_bonus * np.log(min(2 * (1 - uniform(state)), 1.0))
    for stop in search.lifted[: state.lifted]:
        state.bonus = bonus
        if state.venturing and search.nodes[stop].old_trip == LIFTED:
            state.bonus, state.venturing = state.big_m, False
        cost = insert(search, stop, allowance + _most_saved_later(search))
        if cost == np.inf:
            return False
        allowance -= cost
    return True


@kernel_part
def insert(search: Search, stop: int, limit: float) -> float:
    """Place a stop or leave it out, and return the cost; infinity if both reach ``limit``."""
    worth = _worth(search, stop) if search.has_day and search.state.leaves_out else np.inf
    if worth > 0:
        cost, anchor = cheapest_place(search, stop, min(limit, worth))
        if anchor != NOWHERE:
            take_offer(search, stop, anchor)
            return cost
    if search.has_day and worth < np.inf and search.visits[stop].prize < limit:
        editing.set_left_out(search, stop, True)
        return float(search.visits[stop].prize)
    return np.inf


@kernel_part
def take_offer(search: Search, stop: int, anchor: int) -> None:
    """Put a stop in the place that it was last offered, and keep its trip ready for the next."""
    editing.place(search, stop, anchor)
    slot = search.nodes[stop].trip
    trip = search.trips[slot]
    if search.has_day:
        editing.settle_around(search, stop)
        if search.state.collects:
            editing.summarise(search, slot)
    if search.state.has_rules:
        quoted = trip.quoted == search.state.insertions
        trip.breach = trip.quote if quoted else costs.breach(search, slot)


@kernel_part
def _worth(search: Search, stop: int) -> float:
    """The prizes of a stop's bundle, with the bonus. The first of a bundle decides for all of it.

    The worth is infinite if the stop must be served, and minus infinity if it is to be left out.
    """
    state, worth, mate = search.state, search.visits[stop].prize, search.nodes[stop].mate
    if worth >= UNLIMITED or (state.bundled and trip_of_mates(search, stop) != LIFTED):
        return np.inf
    if mate != stop and state.iteration and uniform(state) < _BUNDLE_LEFT_OUT:
        return -np.inf
    while mate != stop:
        if search.visits[mate].left_out:
            return -np.inf
        worth, mate = worth + search.visits[mate].prize, search.nodes[mate].mate
    return float(worth + state.bonus)


@kernel_part
def _most_saved_later(search: Search) -> float:
    """How much of the cost so far later insertions could take back."""
    state = search.state
    if not (state.tidy or state.has_rules):
        return 0.0
    total = search.penalties[BREACH].value * min(search.penalties[BREACH].broken, 1)
    for slot in search.noted_trips[: state.noted_trips]:
        total += costs.most_saved(search, search.trips[slot])
    return float(total)


@kernel_part
def _sort_lifted(search: Search) -> None:
    """Order at random, or by one of: heaviest, farthest or nearest first.

    Against a clock, also by the narrowest window or by the time of day.
    """
    state, lifted, keys = search.state, search.lifted, search.sort_keys
    choice = (15 if state.timed else 11) * uniform(state)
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
