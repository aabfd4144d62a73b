"""A job's roads and its travel along them, with the stops that they do not serve."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.errors import InputError
from roundsman.model.fleet import Depot
from roundsman.model.stops import Stops
from roundsman.model.travel import RoadLookup, Roads, RoadTable, Screening, Travel
from roundsman.roads.client import Router, host_of
from roundsman.roads.graphs import graph_of
from roundsman.roads.record import RecordedRoads
from roundsman.roads.screening import FARTHEST_METRES, screen
from roundsman.settings import Settings

# The most places for one whole table: on this machine, and from a server.
WHOLE_TABLE = {True: 4000, False: 1000}
_SERVER = "an OSRM server"


class OnRoads(NamedTuple):
    travel: Travel
    notices: tuple[str, ...]
    roads: Roads | None = None
    screening: Screening | None = None


def is_address(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def name_of(source: str | Mapping[str, Any]) -> str:
    if isinstance(source, Mapping):
        return str(source["name"])
    return _SERVER if is_address(source) else Path(source).name


def on_roads(
    stops: Stops, depots: tuple[Depot, ...], settings: Settings, progress: Progress
) -> OnRoads:
    source, pace = settings.roads, settings.pace
    assert source is not None
    _refuse_rivals(stops, settings)
    places = np.vstack([stops.coordinates, *(depot.position for depot in depots)])
    cut_off = np.zeros(len(places), dtype=bool)
    legs: dict[str, Any] = {"rounded": settings.round, "dimacs": settings.dimacs}
    if isinstance(source, Mapping):
        recorded = RecordedRoads.of(source)
        lookup = RoadLookup(places, recorded, pace, cut_off, **legs)
        screening = recorded.screening(places)
        return OnRoads(lookup, _judged(screening, stops, depots, settings), recorded, screening)

    if is_address(source):  # a server's map may change, so nothing of it is kept between jobs
        survey = _Survey(Router(source, settings.profile, _SERVER), places, len(stops))
    else:
        graph = graph_of(Path(source), settings.profile, progress)
        survey = _surveyed(graph, settings.profile, name_of(source), places.tobytes(), len(stops))
    notices = _judged(survey.screening, stops, depots, settings)
    if not survey.router.is_local:
        notices += (f"The stops' positions are sent to the OSRM server at {host_of(source)}.",)
        if settings.profile != Settings.profile:
            notices += (
                "A server has the one profile that it was built with, so its times are for "
                f"'{settings.profile}' only if it was built so. Otherwise give an extract.",
            )
    if settings.speed is not None:
        notices += ("The roads give the driving times, so the speed is not used. Set a pace.",)
    cut_off[[place for place in survey.screening.unserved if place < len(stops)]] = True
    if len(places) > WHOLE_TABLE[survey.router.is_local]:
        lookup = RoadLookup(places, survey.router, pace, cut_off, **legs)
        return OnRoads(lookup, notices, survey.router, survey.screening)
    kilometres, minutes = survey.table(progress)
    if cut_off.any():
        closed = (cut_off[:, None] | cut_off) & ~np.eye(len(places), dtype=bool)
        kilometres, minutes = np.where(closed, np.inf, [kilometres, minutes])
    times = minutes if pace == 1 else pace * minutes
    table = RoadTable(kilometres, times=times, **legs)
    return OnRoads(table, notices, survey.router, survey.screening)


class _Survey:
    """What the roads say of some places."""

    def __init__(self, router: Router, places: FloatArray, n_stops: int) -> None:
        self.router, self.screening = router, screen(router, places, n_stops)
        self._places = places
        self._table: FloatArray | None = None

    def table(self, progress: Progress) -> FloatArray:
        if self._table is None:
            table = self.router.table(self._places, self._places, progress)
            for measure in table:
                np.fill_diagonal(measure, 0.0)
            self._table = table
        return self._table


@lru_cache(maxsize=2)
def _surveyed(graph: Path, profile: str, name: str, places: bytes, n_stops: int) -> _Survey:
    """A dashboard or a search for remedies asks about the same places many times."""
    return _Survey(Router(graph, profile, name), np.frombuffer(places).reshape(-1, 2), n_stops)


def _refuse_rivals(stops: Stops, settings: Settings) -> None:
    if not stops.geographic:
        raise InputError("Roads need stops in latitude and longitude, and these are planar.")
    if settings.matrix is not None or settings.times is not None:
        raise InputError("The roads give distances and times. Remove the tables, or the roads.")


def _judged(
    screening: Screening, stops: Stops, depots: tuple[Depot, ...], settings: Settings
) -> tuple[str, ...]:
    """Notices, or an error for places that must be served and cannot be."""
    names = [f"stop {name}" for name in stops.ids]
    names += [
        "the depot" if depot.name == "depot" else f"the depot {depot.name}" for depot in depots
    ]

    def named(faults: dict[int, str]) -> str:
        return listing((f"{names[place]} {fault}" for place, fault in faults.items()), most=20)

    unserved, moved = dict(screening.unserved), dict(screening.moved)
    if settings.depot is None and not stops.depots and len(stops) in unserved:
        # The stops' centre may lie in a lake.
        moved[len(stops)] = f"(it {unserved.pop(len(stops))})"
    prized = np.zeros(len(stops), bool) if stops.prize is None else np.isfinite(stops.prize)
    optional = {p for p in unserved if p < len(stops) and (settings.leave_out or prized[p])}
    # The depots come first: if one is at fault, so is every stop.
    if needed := {
        p: unserved[p]
        for p in sorted(unserved.keys() - optional, key=lambda p: (p < len(stops), p))
    }:
        otherwise = (
            "remove the roads" if max(needed) >= len(stops) else "allow stops to be left out"
        )
        raise InputError(
            f"The roads do not serve {count(len(needed), 'place')}: {named(needed)}. "
            f"A place must be within {FARTHEST_METRES:.0f} m of a connected street. Correct the "
            f"positions, use a wider extract, or {otherwise}."
        )
    notices = []
    if unserved:
        notices.append(f"Not served by the roads: {named(unserved)}.")
    if moved:
        notices.append(f"Served from the nearest connected street: {named(moved)}.")
    return tuple(notices)
