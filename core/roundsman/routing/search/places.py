"""Distance and driving time between the search's nodes.

In a working day a depot's node stands for two places: its trip's origin and its destination.
"""

from roundsman._support.compiled import kernel_inline
from roundsman.routing.kernels.legs import distance
from roundsman.routing.search.arrays import NOWHERE, Search


@kernel_inline
def leg(search: Search, start: int, end: int) -> float:
    """The distance from one node to another."""
    if search.has_day:
        if start == end:  # a trip without stops is not driven
            return 0.0
        return apart(search, origin(search, start), destination(search, end))
    return distance(search, start, end, search.nodes[start], search.nodes[end])


@kernel_inline
def minutes(search: Search, start: int, end: int, length: float) -> float:
    """The time from one node to another, which is ``length`` away."""
    if len(search.times):
        return minutes_apart(search, origin(search, start), destination(search, end), length)
    return float(length * search.state.pace)


@kernel_inline
def minutes_to_next(search: Search, node: int) -> float:
    return minutes(search, node, search.nodes[node].next, search.nodes[node].leg)


@kernel_inline
def origin(search: Search, node: int) -> int:
    """The place from which a leg leaves this node."""
    stops = search.state.stops
    return node if node < stops else int(search.trips[node - stops].origin)


@kernel_inline
def destination(search: Search, node: int) -> int:
    stops = search.state.stops
    return node if node < stops else int(search.trips[node - stops].destination)


@kernel_inline
def apart(search: Search, here: int, there: int) -> float:
    """The distance from one place to another."""
    if there == NOWHERE:
        return 0.0
    return distance(search, here, there, search.places[here], search.places[there])


@kernel_inline
def minutes_apart(search: Search, here: int, there: int, length: float) -> float:
    if len(search.times) and there != NOWHERE:
        return float(search.times[here, there])
    return float(length * search.state.pace)
