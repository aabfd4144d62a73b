"""The `Span` of a vehicle's day before and after each node, which price a visit in constant time.

They know one window for each stop, from its first opening to its last closing, and no break. Where
there are gaps or a break they are a lower bound, and `breaks.exact_times` has the last word.
"""

from roundsman._support.compiled import kernel_inline, kernel_part
from roundsman.routing.kernels.records import Record
from roundsman.routing.kernels.spans import Span, then
from roundsman.routing.search.arrays import NOWHERE, Search
from roundsman.routing.search.places import apart, minutes_apart, minutes_to_next


@kernel_inline
def own_span(visit: Record) -> Span:
    return Span(visit.service, 0.0, visit.opens, visit.closes)


@kernel_inline
def head_span(visit: Record) -> Span:
    return Span(visit.head_duration, visit.head_lateness, visit.head_earliest, visit.head_latest)


@kernel_inline
def tail_span(visit: Record) -> Span:
    return Span(visit.tail_duration, visit.tail_lateness, visit.tail_earliest, visit.tail_latest)


@kernel_inline
def _set_head(visit: Record, span: Span) -> None:
    visit.head_duration, visit.head_lateness, visit.head_earliest, visit.head_latest = span


@kernel_inline
def _set_tail(visit: Record, span: Span) -> None:
    visit.tail_duration, visit.tail_lateness, visit.tail_earliest, visit.tail_latest = span


@kernel_part
def leaving(search: Search, vehicle: Record, last: int) -> Span:
    """The day until a trip sets out. ``last`` is the last stop before it, or NOWHERE."""
    if last == NOWHERE:
        return Span(0.0, 0.0, vehicle.opens, vehicle.closes)
    driving = minutes_apart(search, last, vehicle.start, apart(search, last, vehicle.start))
    reloading = Span(vehicle.reload_minutes, 0.0, vehicle.opens, vehicle.closes)
    return then(head_span(search.visits[last]), driving, reloading)


@kernel_part
def returning(search: Search, vehicle: Record, first: int) -> Span:
    """The day from the end of a trip. ``first`` is the first stop after it, or NOWHERE."""
    if first == NOWHERE:
        return Span(0.0, 0.0, vehicle.end_opens, vehicle.end_closes)
    reloading = Span(vehicle.reload_minutes, 0.0, vehicle.opens, vehicle.closes)
    driving = minutes_to_next(search, search.nodes[first].previous)
    return then(reloading, driving, tail_span(search.visits[first]))


@kernel_part
def write_spans(search: Search, vehicle: Record) -> Span:
    """Write the head and the tail of each node of this vehicle. Returns its whole day."""
    nodes, trips, stops = search.nodes, search.trips, search.state.stops
    slot, preceding, last, first = int(vehicle.first), NOWHERE, NOWHERE, NOWHERE
    while slot != NOWHERE:
        _set_head(search.visits[stops + slot], leaving(search, vehicle, last))
        if trips[slot].stops:
            _write_heads(search, stops + slot)
            last = int(nodes[stops + slot].previous)
        trips[slot].preceding = preceding
        preceding, slot = slot, int(trips[slot].following)
    while preceding != NOWHERE:
        _set_tail(search.visits[stops + preceding], returning(search, vehicle, first))
        if trips[preceding].stops:
            _write_tails(search, stops + preceding)
            first = int(nodes[stops + preceding].next)
        preceding = int(trips[preceding].preceding)
    return Span(0.0, 0.0, 0.0, 0.0) if first == NOWHERE else _through(search, first)


@kernel_part
def mend_spans(search: Search, stop: int) -> Span:
    """`write_spans` for a day of one trip, in which only this stop is new."""
    _write_heads(search, search.nodes[stop].previous)
    _write_tails(search, search.nodes[stop].next)
    return _through(search, stop)


@kernel_inline
def _through(search: Search, stop: int) -> Span:
    before = search.nodes[stop].previous
    driving = minutes_to_next(search, before)
    return then(head_span(search.visits[before]), driving, tail_span(search.visits[stop]))


@kernel_part
def _write_heads(search: Search, node: int) -> None:
    """For the stops after this node on its trip."""
    nodes, visits, stops = search.nodes, search.visits, search.state.stops
    span = head_span(visits[node])
    while nodes[node].next < stops:
        driving, node = minutes_to_next(search, node), nodes[node].next
        span = then(span, driving, own_span(visits[node]))
        _set_head(visits[node], span)


@kernel_part
def _write_tails(search: Search, node: int) -> None:
    """For the stops before this node on its trip."""
    nodes, visits, stops = search.nodes, search.visits, search.state.stops
    span = tail_span(visits[node])
    while nodes[node].previous < stops:
        node = nodes[node].previous
        span = then(own_span(visits[node]), minutes_to_next(search, node), span)
        _set_tail(visits[node], span)


@kernel_inline
def with_visit(search: Search, stop: int, anchor: int, arriving: float, onward: float) -> Span:
    """The day with a stop after ``anchor``, given the minutes to it and from it."""
    visits = search.visits
    front = then(head_span(visits[anchor]), arriving, own_span(visits[stop]))
    return then(front, onward, tail_span(visits[search.nodes[anchor].next]))


@kernel_part
def working_minutes(search: Search, vehicle: Record) -> float:
    """Driving and service."""
    work, slot = 0.0, int(vehicle.first)
    while slot != NOWHERE:
        node, count = search.state.stops + slot, search.trips[slot].stops
        for _ in range(count + (count > 0)):
            work += search.visits[node].service + minutes_to_next(search, node)
            node = search.nodes[node].next
        slot = int(search.trips[slot].following)
    return work
