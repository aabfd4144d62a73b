"""Questions to an OSRM server. It takes longitude first, and answers in metres and seconds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress
from roundsman.errors import InputError
from roundsman.roads import serving, streets
from roundsman.roads.graphs import STREETS
from roundsman.roads.travel import pairs_by_tables

_CONNECT_SECONDS, _ANSWER_SECONDS, _CHILD_SECONDS = 3, 20, 600
_RETRY = Retry(
    3,
    read=1,
    connect=1,
    backoff_factor=0.2,
    status_forcelist=(429, 500, 502, 503, 504),
    respect_retry_after_header=False,
    raise_on_status=False,
)
_USUAL_TABLE_SIDE = 100  # the limit of a server that is started without options
_CHILD_PAIRS = 500_000  # an answer this large takes about 50 MB to parse
_VIAS = 100
_STAGE = "Measuring the roads"


class _TooBigError(Exception):
    """The question passes the server's limit, and may be asked in parts."""


@dataclass(eq=False)
class Router:
    """The roads of one source: a graph's folder, or a server's address. See `model.roads.Roads`."""

    source: Path | str
    profile: str
    name: str
    _side: int = field(init=False)  # the most places on each side of a table
    _courses: dict[bytes, FloatArray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._side = serving.TABLE_SIDE if self.is_local else _USUAL_TABLE_SIDE

    @property
    def is_local(self) -> bool:
        return isinstance(self.source, Path)

    def table(
        self, starts: FloatArray, ends: FloatArray, progress: Progress | None = None
    ) -> FloatArray:
        """(2, starts, ends) kilometres and minutes of the quickest ways; inf if there is none."""
        found = np.empty((2, len(starts), len(ends)))

        def fill(rows: slice, columns: slice) -> None:
            found[:, rows, columns] = self._measures(self._table(starts[rows], ends[columns]))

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
            except _TooBigError:
                self._halve(width)
            else:
                return found

    def pairs(self, coordinates: FloatArray, start: IntArray, end: IntArray) -> FloatArray:
        return pairs_by_tables(self, coordinates, start, end)

    def offsets(self, places: FloatArray, depot: FloatArray) -> FloatArray:
        """(n,) metres from each place to where its ways start. OSRM avoids small road islands."""
        found: list[float] = []
        while len(found) < len(places):
            side = self._side
            try:
                answer = self._table(places[len(found) :][:side], depot[None], waypoints=True)
                found += [source["distance"] for source in answer["sources"]]
            except _TooBigError:
                self._halve(side)
        return np.array(found)

    def nearest(self, place: FloatArray) -> float:
        """Metres to the nearest street, also one that leads nowhere."""
        return float(self._ask("nearest", place[None])["waypoints"][0]["distance"])

    def course(self, places: FloatArray) -> FloatArray:
        if (known := self._courses.get(places.tobytes())) is None:
            known = np.vstack([places[:1], self._course(places, _VIAS), places[-1:]])
            if len(self._courses) > 5000:
                self._courses.clear()
            self._courses[places.tobytes()] = known
        return known

    def streets(self, places: FloatArray) -> FloatArray:
        if isinstance(self.source, Path):
            return streets.around(self.source / STREETS, places)
        return np.empty((0, 2))

    def _course(self, places: FloatArray, most: int) -> FloatArray:
        """A leg that has no way is a straight line."""
        if len(places) <= most:
            # A driver may turn at a stop, as the tables assume.
            options = {"overview": "full", "geometries": "geojson", "continue_straight": "false"}
            try:
                routes = self._ask("route", places, **options).get("routes")
            except _TooBigError:
                routes = None
            if routes:
                return np.array(routes[0]["geometry"]["coordinates"], dtype=np.float64)[:, ::-1]
        if len(places) <= 2:
            return places
        middle = len(places) // 2
        return np.vstack([self._course(p, most) for p in (places[: middle + 1], places[middle:])])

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

    @staticmethod
    def _measures(answer: Any) -> FloatArray:
        both = np.array([answer["distances"], answer["durations"]], dtype=np.float64)
        both = np.maximum(both, 0.0) / [[[1000.0]], [[60.0]]]  # a few come out below zero
        return np.where(np.isnan(both).any(axis=0), np.inf, both)

    def _halve(self, side: int) -> None:
        if side == 1:
            raise self._refusal("refuses even a table of one leg as too big")
        self._side = side // 2

    def _ask(self, service: str, places: FloatArray, **options: str) -> Any:
        source = self.source
        address = serving.address_of(source) if isinstance(source, Path) else source.rstrip("/")
        positions = ";".join(f"{lon:.6f},{lat:.6f}" for lat, lon in places.tolist())
        query = "&".join(f"{name}={value}" for name, value in options.items())
        url = f"{address}/{service}/v1/{self.profile}/{positions}?generate_hints=false&{query}"
        patience = _CHILD_SECONDS if self.is_local else _ANSWER_SECONDS
        try:
            with requests.Session() as session:
                session.trust_env = not self.is_local  # a proxy must not see the child's traffic
                session.mount(address, HTTPAdapter(max_retries=_RETRY))
                reply = session.get(url.rstrip("&"), timeout=(_CONNECT_SECONDS, patience))
        except (requests.RequestException, ValueError) as error:
            raise self._refusal("does not answer") from error
        return self._understood(reply)

    def _understood(self, reply: requests.Response) -> Any:
        try:
            answer = reply.json()
            code = answer["code"]
        except (ValueError, LookupError, TypeError):
            answer, code = {}, "TooBig" if reply.status_code in (413, 414, 431) else None
        if code == "TooBig":
            raise _TooBigError
        if code is None:
            raise self._refusal(f"answers with status {reply.status_code}, and not as OSRM does")
        if code not in ("Ok", "NoRoute"):
            raise self._refusal(f"answers {code!s:.40}: {answer.get('message', '')!s:.200}")
        return answer

    def _refusal(self, what: str) -> InputError:
        if isinstance(self.source, Path):
            return InputError(f"OSRM, on {self.name}, {what}. Try again, or use a smaller extract.")
        host = urlsplit(self.source).netloc.rpartition("@")[2]
        return InputError(
            f"The OSRM server at {host} {what.rstrip('.')}. Check that it runs, and that its "
            "address is right."
        )
