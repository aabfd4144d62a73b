"""A job's travel along streets, and the places that the streets do not serve.

OSRM would move such a place to some street without a word, so every place is screened first.
"""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.errors import InputError
from roundsman.model.fleet import Depot
from roundsman.model.stops import Stops
from roundsman.model.travel import RoadLookup, Screening, TableTravel, Travel
from roundsman.roads.client import NoStreetError, Router, host_of
from roundsman.roads.graphs import graph_of, streets_of
from roundsman.roads.record import RecordedRoads
from roundsman.roads.vehicles import GOODS_VEHICLES
from roundsman.settings import Settings

# The most places for one whole table: on this machine, and from a server.
WHOLE_TABLE = {True: 4000, False: 1000}
_SERVER = "an OSRM server"
NOTICED_METRES, FARTHEST_METRES = 100.0, 500.0
_ISLAND_METRES = 25.0  # how much nearer an unconnected street must be to be mentioned
_MOST_ASKED = 100  # for their nearest street, the farthest first
_MOST_RECONNECTED = 1000  # each takes three requests
_UNKNOWN = "has no street of the server's map near it"


def is_address(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def name_of(source: str | Mapping[str, Any]) -> str:
    if isinstance(source, Mapping):
        return str(source["name"])
    return _SERVER if is_address(source) else Path(source).name


def on_roads(
    stops: Stops, depots: tuple[Depot, ...], settings: Settings, progress: Progress
) -> tuple[Travel, list[str]]:
    """The travel on an extract, a server or a project's record, and notices about it."""
    source, pace = settings.roads, settings.pace
    assert source is not None
    if not stops.geographic:
        raise InputError("Roads need stops in latitude and longitude, and these are planar.")
    if settings.matrix is not None or settings.times is not None:
        raise InputError("The roads give distances and times. Remove the tables, or the roads.")
    places = np.vstack([stops.coordinates, *(depot.position for depot in depots)])
    cut_off = np.zeros(len(places), dtype=bool)
    legs: dict[str, Any] = {"rounded": settings.round, "dimacs": settings.dimacs}
    if isinstance(source, Mapping):
        recorded = RecordedRoads(source, places)
        notices = _name_unserved(recorded.screening, stops, depots, settings)
        return RoadLookup(places, pace, cut_off, roads=recorded, **legs), notices

    if is_address(source):  # a server's map may change, so nothing of it is kept between jobs
        survey = _Survey(Router(source, settings.profile, _SERVER), places, len(stops))
    else:
        graph = graph_of(Path(source), settings.profile, progress)
        survey = _surveyed(graph, settings.profile, name_of(source), places.tobytes(), len(stops))
    router = survey.router
    notices = _name_unserved(router.screening, stops, depots, settings)
    if not router.is_local:
        notices.append(f"The stops' positions are sent to the OSRM server at {host_of(source)}.")
        if settings.profile != Settings.profile:
            notices.append(
                "A server has the one profile that it was built with, so its times are for "
                f"'{settings.profile}' only if it was built so. Otherwise give an extract."
            )
    if settings.speed is not None:
        notices.append("The roads give the driving times, so the speed is not used. Set a pace.")
    cut_off[[place for place in router.screening.unserved if place < len(stops)]] = True
    if len(places) > WHOLE_TABLE[router.is_local]:
        return RoadLookup(places, pace, cut_off, roads=router, **legs), notices
    if survey.table is None:
        table = router.table(places, places, progress)
        table[:, cut_off, :] = table[:, :, cut_off] = np.inf
        table[:, np.eye(len(places), dtype=bool)] = 0.0
        survey.table = table
    kilometres, minutes = survey.table
    times = minutes if pace == 1 else pace * minutes
    return TableTravel(kilometres, times=times, roads=router, **legs), notices


class _Survey:
    """What the roads say of some places."""

    def __init__(self, router: Router, places: FloatArray, n_stops: int) -> None:
        router.screening = screen(router, places, n_stops)
        self.router = router
        self.table: FloatArray | None = None  # between all of them, once it has been asked for


@lru_cache(maxsize=2)
def _surveyed(graph: Path, profile: str, name: str, places: bytes, n_stops: int) -> _Survey:
    """A dashboard or a search for remedies asks about the same places many times."""
    return _Survey(Router(graph, profile, name), np.frombuffer(places).reshape(-1, 2), n_stops)


def _name_unserved(
    screening: Screening, stops: Stops, depots: tuple[Depot, ...], settings: Settings
) -> list[str]:
    """Notices, or an error for places that must be served and cannot be."""
    names = [f"stop {name}" for name in stops.ids]
    names += ["the depot" if each.name == "depot" else f"the depot {each.name}" for each in depots]

    def named(faults: dict[int, str]) -> str:
        return listing((f"{names[place]} {fault}" for place, fault in faults.items()), most=20)

    unserved, moved = dict(screening.unserved), dict(screening.moved)
    if settings.depot is None and not stops.depots and len(stops) in unserved:
        # The stops' centre may lie in a lake.
        moved[len(stops)] = f"(it {unserved.pop(len(stops))})"
    prized = np.zeros(len(stops), bool) if stops.prize is None else np.isfinite(stops.prize)
    optional = {p for p in unserved if p < len(stops) and (settings.leave_out or prized[p])}
    # The depots come first: if one is at fault, so is every stop.
    if needed := sorted(unserved.keys() - optional, key=lambda p: (p < len(stops), p)):
        faults = named({place: unserved[place] for place in needed})
        otherwise = "allow stops to be left out" if needed[0] < len(stops) else "remove the roads"
        usable = f" that a {settings.profile} may use" * (settings.profile in GOODS_VEHICLES)
        raise InputError(
            f"The roads do not serve {count(len(needed), 'place')}: {faults}. "
            f"A place must be within {FARTHEST_METRES:.0f} m of a connected street{usable}. "
            f"Correct the positions, use a wider extract, or {otherwise}."
        )
    notices = []
    if unserved:
        notices.append(f"Not served by the roads: {named(unserved)}.")
    if moved:
        notices.append(f"Served from the nearest connected street: {named(moved)}.")
    return notices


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
