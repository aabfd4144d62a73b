"""Questions to an OSRM server. It takes longitude first, and answers in metres and seconds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import requests
from requests.adapters import HTTPAdapter
from scipy.spatial import KDTree
from urllib3.exceptions import ProtocolError
from urllib3.util import Retry

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress
from roundsman.errors import InputError
from roundsman.model.travel import Screening
from roundsman.roads.graphs import TABLE_SIDE, address_of, streets_of

_CONNECT_SECONDS, _ANSWER_SECONDS, _CHILD_SECONDS = 3, 20, 600
RETRY = Retry(
    3,
    read=1,
    connect=1,
    backoff_factor=0.2,
    status_forcelist=(429, 500, 502, 503, 504),
    retry_after_max=60,
    raise_on_status=False,
)
_USUAL_TABLE_SIDE = 100  # the limit of a server that is started without options
_CHILD_PAIRS = 500_000  # an answer this large takes about 50 MB to parse
_BLOCK_STARTS = 128  # single legs are asked for in tables with this many starts
_VIAS = _NEAREST = 100  # the usual limits on a route's places and on nearest streets
_SHORT_ADDRESS = 250  # characters, which any proxy lets through
_CHECK_SERVER = "Check that it runs, and that its address is right"
_STAGE = "Measuring the roads"


class _TooBigError(Exception):
    """The question passes the server's limit, and may be asked in parts."""


class NoStreetError(InputError):
    """The server finds no street near one of the places that it was asked about."""


@dataclass(eq=False)
class Router:
    """A job's roads, from a graph's folder or a server's address. See `model.travel.Roads`."""

    source: Path | str
    profile: str
    name: str
    screening: Screening = field(init=False)  # set once the job's places have been screened
    _side: int = field(init=False)  # the most places on each side of a table
    _served_from: dict[str, str] = field(default_factory=dict)  # positions, as OSRM takes them
    _drives: dict[bytes, tuple[FloatArray, list[str]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._side = TABLE_SIDE if self.is_local else _USUAL_TABLE_SIDE

    @property
    def is_local(self) -> bool:
        return isinstance(self.source, Path)

    def serve_from(self, place: FloatArray, other: FloatArray) -> None:
        """From now on, ask about ``other`` instead of ``place``."""
        self._served_from[_position(*place)] = _position(*other)

    def table(
        self, starts: FloatArray, ends: FloatArray, progress: Progress | None = None
    ) -> FloatArray:
        """(2, starts, ends) kilometres and minutes of the quickest ways; inf if there is none."""
        found = np.empty((2, len(starts), len(ends)))

        def fill(rows: slice, columns: slice) -> None:
            answer = self._table(starts[rows], ends[columns])
            both = np.array([answer["distances"], answer["durations"]], dtype=np.float64)
            both = np.maximum(both, 0.0) / [[[1000.0]], [[60.0]]]  # a few come out below zero
            found[:, rows, columns] = np.where(np.isnan(both).any(axis=0), np.inf, both)

        while True:
            width = self._side
            height = min(width, _CHILD_PAIRS // min(width, len(ends) or 1))
            blocks = [
                (slice(row, row + height), slice(column, column + width))
                for row in range(0, len(starts), height)
                for column in range(0, len(ends), width)
            ]
            try:
                run_jobs(fill, blocks, threads=2, progress=progress, stage=_STAGE)
                return found
            except _TooBigError:
                self._halve()

    def pairs(self, coordinates: FloatArray, start: IntArray, end: IntArray) -> FloatArray:
        """Single legs, from small tables of starts that lie near each other."""
        both, starts = np.empty((2, len(start))), np.unique(start)
        starts = starts[KDTree(coordinates[starts]).indices]
        for block in np.array_split(starts, -(-len(starts) // _BLOCK_STARTS)):
            legs = np.flatnonzero(np.isin(start, block))
            rows, row = np.unique(start[legs], return_inverse=True)
            columns, column = np.unique(end[legs], return_inverse=True)
            both[:, legs] = self.table(coordinates[rows], coordinates[columns])[:, row, column]
        return both

    def offsets(self, places: FloatArray, depot: FloatArray) -> FloatArray:
        """(n,) metres from each place to where its ways start. OSRM avoids small road islands."""
        found: list[float] = []
        while len(found) < len(places):
            try:
                answer = self._table(
                    places[len(found) :][: self._side], depot[None], waypoints=True
                )
                found += [source["distance"] for source in answer["sources"]]
            except _TooBigError:
                self._halve()
        return np.array(found)

    def nearest(self, place: FloatArray, most: int = _NEAREST) -> tuple[FloatArray, FloatArray]:
        """(n, 2) points on the nearest streets, connected or not, and (n,) the metres to them."""
        try:
            found = self._ask("nearest", place[None], number=str(most)).get("waypoints", [])
        except _TooBigError:
            return self.nearest(place, most // 2) if most else (np.empty((0, 2)), np.empty(0))
        points = np.reshape([point["location"][::-1] for point in found], (-1, 2))
        return points, np.array([point["distance"] for point in found], dtype=np.float64)

    def course(self, places: FloatArray) -> FloatArray:
        return self._drive(places)[0]

    def ferries(self, places: FloatArray) -> list[str]:
        return self._drive(places)[1] if self._may_have_ferries else []

    def streets(self, places: FloatArray) -> FloatArray:
        if isinstance(self.source, Path):
            return streets_of(self.source).around(places)
        return np.empty((0, 2))

    @property
    def _may_have_ferries(self) -> bool:
        return not isinstance(self.source, Path) or streets_of(self.source).has_ferries

    def _drive(self, places: FloatArray) -> tuple[FloatArray, list[str]]:
        """The course through the places, and the ferries on it."""
        if (known := self._drives.get(places.tobytes())) is None:
            routes = list(self._routes(places))
            lines = [np.array(route["geometry"]["coordinates"])[:, ::-1] for route in routes]
            legs = [leg for route in routes for leg in route.get("legs", ())]
            steps = [step for leg in legs for step in leg.get("steps", ())]
            ferries = [_ferry_name(step) for step in steps if step["mode"] == "ferry"]
            if len(self._drives) > 5000:
                self._drives.clear()
            known = np.vstack([places[:1], *lines, places[-1:]]), ferries
            self._drives[places.tobytes()] = known
        return known

    def _routes(self, places: FloatArray) -> Iterator[Any]:
        """OSRM's routes through the places, in parts. A leg that has no way is a straight line."""
        # A driver may turn at a stop, as the tables assume.
        options = {"overview": "full", "geometries": "geojson", "continue_straight": "false"}
        options["steps"] = str(self._may_have_ferries).lower()
        try:
            routes = len(places) <= _VIAS and self._ask("route", places, **options).get("routes")
        except _TooBigError:
            routes = None
        if routes:
            yield routes[0]
        elif len(places) <= 2:
            yield {"geometry": {"coordinates": places[:, ::-1]}}
        else:
            yield from self._routes(places[: len(places) // 2 + 1])
            yield from self._routes(places[len(places) // 2 :])

    def _table(self, starts: FloatArray, ends: FloatArray, waypoints: bool = False) -> Any:
        numbers = list(map(str, range(len(starts) + len(ends))))
        answer = self._ask(
            "table",
            np.vstack([starts, ends]),
            sources=";".join(numbers[: len(starts)]),
            destinations=";".join(numbers[len(starts) :]),
            annotations="distance,duration",
            skip_waypoints=str(not waypoints).lower(),
        )
        shape = (len(starts), len(ends))
        for name in ("distances", "durations"):
            rows = answer.get(name)
            if not isinstance(rows, list) or (len(rows), *{len(row) for row in rows}) != shape:
                raise self._refusal(f"gave no table of {name}")
        return answer

    def _halve(self) -> None:
        if self._side == 1:
            raise self._refusal("refuses even a table of one leg as too big")
        self._side //= 2

    def _ask(self, service: str, places: FloatArray, **options: str) -> Any:
        source = self.source
        address = address_of(source) if isinstance(source, Path) else source.rstrip("/")
        typed = (_position(*place) for place in places.tolist())
        positions = ";".join(self._served_from.get(position, position) for position in typed)
        query = "&".join(f"{name}={value}" for name, value in options.items())
        url = f"{address}/{service}/v1/{self.profile}/{positions}?generate_hints=false&{query}"
        patience = _CHILD_SECONDS if self.is_local else _ANSWER_SECONDS
        try:
            with requests.Session() as session:
                session.trust_env = not self.is_local  # a proxy must not see the child's traffic
                session.mount(address, HTTPAdapter(max_retries=RETRY))
                reply = session.get(url.rstrip("&"), timeout=(_CONNECT_SECONDS, patience))
        except (requests.RequestException, ValueError) as error:
            hung_up = isinstance(getattr(next(iter(error.args), None), "reason", 0), ProtocolError)
            if hung_up and len(url) > _SHORT_ADDRESS:  # as some proxies do on a long address
                raise _TooBigError from error
            raise self._refusal("does not answer") from error
        return self._understood(reply)

    def _understood(self, reply: requests.Response) -> Any:
        status = reply.status_code
        try:
            answer = reply.json()
            code = answer["code"]
        except (ValueError, LookupError, TypeError):
            long_address = len(reply.url) > _SHORT_ADDRESS
            too_long = status in (413, 414, 431) or (status == 400 and long_address)
            answer, code = {}, "TooBig" if too_long else None
        if status == 429:
            raise self._refusal("still has too many requests, after three waits", "Try again later")
        if code == "TooBig":
            raise _TooBigError
        if code == "NoSegment":
            raise NoStreetError(f"None of the streets of {self.name} is near these places.")
        if code is None:
            raise self._refusal(f"answers with status {status}, and not as OSRM does")
        if code not in ("Ok", "NoRoute"):
            raise self._refusal(f"answers {code!s:.40}: {answer.get('message', '')!s:.200}")
        return answer

    def _refusal(self, what: str, remedy: str = _CHECK_SERVER) -> InputError:
        if isinstance(self.source, Path):
            return InputError(f"OSRM, on {self.name}, {what}. Try again, or use a smaller extract.")
        host = host_of(self.source)
        return InputError(f"The OSRM server at {host} {what.rstrip('.')}. {remedy}.")


def host_of(address: str) -> str:
    """The host and port of an address, without any name and password."""
    return urlsplit(address).netloc.rpartition("@")[2]


def _position(lat: float, lon: float) -> str:
    return f"{lon:.6f},{lat:.6f}"


def _ferry_name(step: Any) -> str:
    lon, lat = step["maneuver"]["location"]
    return f"“{step['name']}”" if step.get("name") else f"from {lat:.4f}, {lon:.4f}"
