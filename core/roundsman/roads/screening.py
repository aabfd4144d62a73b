"""Stops that the streets do not serve. OSRM would move each to some street without a word."""

from pathlib import Path

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman.model.travel import Screening
from roundsman.roads.client import NoStreetError, Router
from roundsman.roads.graphs import streets_of

NOTICED_METRES, FARTHEST_METRES = 100.0, 500.0
_ISLAND_METRES = 25.0  # how much nearer an unconnected street must be to be mentioned
_MOST_ASKED = 100  # for their nearest street, the farthest first
_MOST_RECONNECTED = 1000  # each takes three requests
_UNKNOWN = "has no street of the server's map near it"


def screen(router: Router, places: FloatArray, n_stops: int) -> Screening:
    """``places`` are the stops, then the depots. The router is told where each is served from."""
    try:
        offsets = router.offsets(places, places[n_stops])
    except NoStreetError:
        unknown = _without_street(router, places)
        if unknown.all():
            return Screening(dict.fromkeys(range(len(places)), _UNKNOWN), {})
        for place in places[unknown]:  # one such place fails a whole table
            router.serve_from(place, places[~unknown][-1])
        offsets = np.where(unknown, np.inf, router.offsets(places, places[n_stops]))
    farthest = np.argsort(-offsets, kind="stable")[:_MOST_ASKED]
    islands = {
        place
        for place in farthest.tolist()
        if 2 * _ISLAND_METRES < offsets[place] < np.inf
        and router.nearest(places[place], 1)[1].min(initial=np.inf)
        < min(offsets[place] - _ISLAND_METRES, NOTICED_METRES)
    }
    there, back = _ways(router, places[n_stops:], places)
    # The depots come first: if one is cut off, every stop seems to be.
    sample = places[: n_stops : n_stops // 20 + 1]
    for group in (np.arange(n_stops, len(places)), np.arange(n_stops)):
        doubtful = _cut_off(there & back, n_stops) & (offsets <= FARTHEST_METRES)
        for place in group[doubtful[group]][:_MOST_RECONNECTED].tolist():
            others = places[n_stops:] if place < n_stops else sample
            if metres := _reconnect(router, places[place], others, is_depot=place >= n_stops):
                offsets[place] = metres
                islands.add(place)
        if doubtful[group].any():
            there, back = _ways(router, places[n_stops:], places)
    outside = np.zeros(len(places), dtype=bool)
    if isinstance(router.source, Path):
        outside = streets_of(router.source).outside(places)

    def away(place: int) -> str:
        metres = offsets[place]
        span = f"{metres:,.0f} m" if metres < 2000 else f"{metres / 1000:,.1f} km"
        if metres == np.inf:
            return _UNKNOWN
        if place in islands:
            return f"is on a piece of road that is cut off, {span} from the others"
        if outside[place]:
            return f"lies outside the extract, {span} from its streets"
        return f"is {span} from the nearest street"

    unserved = {p: away(p) for p in np.flatnonzero(offsets > FARTHEST_METRES).tolist()}
    cut_off = _cut_off(there & back, n_stops)
    cut_off[n_stops:] &= not cut_off[n_stops:].all()  # or else the stops may be at fault
    for place in np.flatnonzero(cut_off).tolist():
        way = "with no way back" if there[:, place].any() else "that the depot cannot reach"
        way = way if place < n_stops else "with no way to any stop and back"
        unserved.setdefault(place, f"is on a piece of road {way}")
    noticed = {*np.flatnonzero(offsets > NOTICED_METRES).tolist(), *islands} - unserved.keys()
    moved = {
        place: f"({offsets[place]:,.0f} m{'; its own is cut off' * (place in islands)})"
        for place in sorted(noticed)
    }
    return Screening(unserved, moved)


def _without_street(router: Router, places: FloatArray) -> BoolArray:
    """Which places the server refuses, found by halving, since it names only one at a time."""
    try:
        router.offsets(places, places[0])
    except NoStreetError:
        if len(places) == 1:
            return np.ones(1, dtype=bool)
        return np.concatenate([_without_street(router, half) for half in np.array_split(places, 2)])
    return np.zeros(len(places), dtype=bool)


def _ways(router: Router, starts: FloatArray, ends: FloatArray) -> tuple[BoolArray, BoolArray]:
    """(starts, ends) whether there is a way there, and whether there is one back."""
    return np.isfinite(router.table(starts, ends)[0]), np.isfinite(router.table(ends, starts)[0].T)


def _cut_off(linked: BoolArray, n_stops: int) -> BoolArray:
    """The stops that are linked both ways with no depot, then the depots that are with no stop."""
    return ~np.append(linked[:, :n_stops].any(axis=0), linked[:, :n_stops].any(axis=1))


def _reconnect(router: Router, place: FloatArray, others: FloatArray, is_depot: bool) -> float:
    """Serve a place from the nearest street that is linked both ways with ``others``.

    OSRM avoids islands, but not a one-way street that leads nowhere. Returns the metres to the new
    street, or 0 if the place stays where it is.
    """
    points, metres = router.nearest(place)
    points = np.vstack([place, points[metres <= FARTHEST_METRES]])
    if is_depot:  # the stops may be the ones that are cut off, so the streets around count too
        others = np.vstack([others, points[::5]])
    there, back = _ways(router, others, points)
    links = (there & back).sum(axis=0)
    best = int(np.argmax(2 * links > links.max()))
    if not best:
        return 0.0
    router.serve_from(place, points[best])
    return max(float(metres[best - 1]), 1.0)
