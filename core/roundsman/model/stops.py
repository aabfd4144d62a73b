"""The stops, together with the table that they were read from."""

import hashlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from roundsman._support.arrays import BoolArray, FloatArray, IntArray, Point, TextArray
from roundsman.errors import InputError

ANY_TIME = (-math.inf, math.inf)
# What a stop has when its cell is blank, for each of the amounts that a file may lack.
BLANKS = {"service": math.nan, "pickup": 0.0, "prize": math.inf}
AXES = ("lat", "lon", "x", "y")
DAY_ROLES = ("opens", "closes", "window", *BLANKS)

# The columns of `Stops.fleet`.
FLEET_TEXTS = ("name", "start", "end")
FLEET_TIMES = ("earliest", "latest", "break_from", "break_until")  # minutes from midnight
FLEET_DURATIONS = ("reload_minutes", "max_minutes", "break_minutes")
FLEET_AMOUNTS = (
    *("count", "capacity", "trips", "max_distance"),  # infinite trips are any number
    *("fixed_cost", "distance_cost", "hour_cost"),
)
FLEET_NUMBERS = (*FLEET_AMOUNTS, *FLEET_DURATIONS, *FLEET_TIMES)
FLEET_TIMED = (*FLEET_TIMES, *FLEET_DURATIONS, "hour_cost")  # mean nothing without a clock
FLEET_BLANKS = dict.fromkeys(FLEET_TEXTS, "") | dict.fromkeys(FLEET_NUMBERS, math.nan)
# A further column, if the file says what ``capacity`` measures: "kg", "volume", "pallets".
CAPACITY_UNIT = "capacity_unit"
VEHICLES = "vehicles"  # among `Stops.limit_columns`, for a fleet that could not be read
LAST_STOP = "last stop"  # as a vehicle's end: it does not drive back


def vehicle_rows(size: int, **cells: Any) -> pd.DataFrame:
    """`Stops.fleet` with these columns, and the others blank."""
    kinds = {name: "str" if name in FLEET_TEXTS else "float64" for name in FLEET_BLANKS}
    filled = (FLEET_BLANKS | cells).items()
    return pd.DataFrame({n: pd.Series(own, range(size), kinds.get(n)) for n, own in filled})


class Skipped(NamedTuple):
    """A row that cannot be planned."""

    row: int  # position in the table
    line: int  # as an editor counts, from 1
    reason: str


class DepotRow(NamedTuple):
    """A row that is a depot, or another place where a day starts or ends."""

    id: str
    position: Point
    row: int
    hours: tuple[float, float] = ANY_TIME


class Candidate(NamedTuple):
    address: str  # as the map has it
    position: Point


class Location(NamedTuple):
    """What an address came to. One that the user placed by hand has the match ``given``."""

    match: Literal["given", "house", "interpolated", "street", "ambiguous", "none"] = "none"
    candidates: tuple[Candidate, ...] = ()  # where it is or, if that is in doubt, may be

    @property
    def place(self) -> Candidate | None:
        return None if self.match in ("ambiguous", "none") else next(iter(self.candidates), None)


class AddressBook(dict[str, Location]):
    """Locations by `address_key`, and the ``source`` in which to look up more.

    It is saved as any dictionary is, so that no project names a path or a server.
    """

    def __init__(self, locations: Mapping[str, Location], source: str | None) -> None:
        super().__init__(locations)
        self.source = source


def address_key(text: str) -> str:
    """An address without its case, spacing and punctuation."""
    return re.sub(r"[\s,.;]+", " ", text.casefold()).strip()


class CellType(IntEnum):
    """What a file with types, such as a workbook, stored in a cell."""

    TEXT = 0
    NUMBER = 1  # written with a point, and without thousands marks
    MOMENT = 2  # a date, a time or both, written as in ISO 8601


class Notation(NamedTuple):
    """How a column's cells were read, where a cell alone does not say."""

    decimal: str = "."
    unit: str | None = None


@dataclass(frozen=True)
class Columns:
    """Which column played which part. A pair in one cell names that column twice."""

    id: str | None = None
    lat: str | None = None
    lon: str | None = None
    x: str | None = None
    y: str | None = None
    demand: str | None = None
    opens: str | None = None
    closes: str | None = None
    window: str | None = None
    service: str | None = None
    pickup: str | None = None
    prize: str | None = None
    date: str | None = None  # one of the windows' columns, if the dates are within those
    customer: str | None = None

    @property
    def axes(self) -> list[str]:
        """The columns of the two coordinates. One that holds both is named twice."""
        return [name for axis in AXES if (name := getattr(self, axis))]

    @property
    def read_whole(self) -> set[str | None]:
        """All but the date and the customer, whose cells may say more than their role takes."""
        return {name for role, name in vars(self).items() if role not in ("date", "customer")}


@dataclass(frozen=True)
class Dialect:
    """How the table was written, so that a plan can be written the same way."""

    separator: str = ","
    decimal: str = "."
    encoding: str | None = None  # if the user named one


@dataclass(frozen=True)
class FileLimits:
    """What a benchmark instance says about its vehicles."""

    capacity: float | None = None
    route_limit: float | None = None  # on a trip's length plus its service times
    service_time: float = 0.0
    speed: float | None = None  # per hour, if the instance has a clock


@dataclass(frozen=True, eq=False)
class Stops:
    """N stops, as `read_stops` gives them. Stop ``i`` is row ``rows[i]`` of ``table``.

    The arrays of a working day are None when the file has no such column.

    Attributes:
        table: All R rows of the file, depots and skipped rows too, as the text that was typed.
        rows: (N,) each stop's position in the table.
        ids: (N,) their ids, which may repeat.
        coordinates: (N, 2) latitude and longitude, or x and y.
        demand: (N,) what is delivered.
        geographic: Whether the coordinates are degrees.
        columns: Which column played which part.
        skipped: The rows that cannot be planned, each with its line and the reason.
        notices: Guesses and warnings that the user should see.
        dialect: How the table was written.
        limits: What a benchmark instance says about its vehicles.
        name: What messages call the file.
        matrix: A benchmark instance's own distances, labelled by id.
        depots: The rows where a day may start or end.
        windows: (N, W, 2) when service may start, in minutes from midnight. A stop's windows are
            in order and apart, and its last is repeated to make W. Any time is (−inf, inf).
        service: (N,) minutes at the stop; NaN for a blank.
        pickup: (N,) what is collected.
        prize: (N,) what leaving the stop out costs; inf if it must be served.
        dates: (N,) the day of delivery, if a column gives one.
        days: The different `dates`, in the order of the calendar.
        fleet: The vehicles that came in the same file, as `read_fleet` gives them.
        fleet_fault: Why those vehicles could not be read, if so.
        limit_columns: The limits that the file holds outside the table, and that were not read.
        declined: The roles for which the user chose no column, as with ``opens=""``.
        lines: (R,) where each row starts in its file.
        types: Each cell's `CellType`, for the columns that hold more than text.
        notations: The decimal mark and the unit with which each column was read.
        address: The columns that make up the address, if any was looked up.
        located: What each address that was looked up came to, those of depots and homes too.
    """

    table: pd.DataFrame
    rows: IntArray
    ids: TextArray
    coordinates: FloatArray
    demand: FloatArray
    geographic: bool
    columns: Columns
    skipped: tuple[Skipped, ...] = ()
    notices: tuple[str, ...] = ()
    dialect: Dialect = field(default_factory=Dialect)
    limits: FileLimits = field(default_factory=FileLimits)
    name: str = "stops"
    matrix: pd.DataFrame | None = None
    depots: tuple[DepotRow, ...] = ()
    windows: FloatArray | None = None
    service: FloatArray | None = None
    pickup: FloatArray | None = None
    prize: FloatArray | None = None
    dates: TextArray | None = None
    days: tuple[str, ...] = ()
    fleet: pd.DataFrame | None = None
    fleet_fault: str = ""
    limit_columns: tuple[str, ...] = ()
    declined: tuple[str, ...] = ()
    lines: IntArray | None = None
    types: pd.DataFrame | None = None
    notations: Mapping[str, Notation] = field(default_factory=dict)
    address: tuple[str, ...] = ()
    located: Mapping[str, Location] = field(default_factory=dict)

    @classmethod
    def from_arrays(
        cls, coordinates: ArrayLike, demand: ArrayLike | None = None, *, geographic: bool = False
    ) -> "Stops":
        """Stops with the ids 1 to N.

        Args:
            coordinates: (N, 2) x and y, or latitude and longitude.
            demand: (N,) what is delivered to each. Without it, each counts 1.
            geographic: Whether the coordinates are degrees.
        """
        places = np.array(coordinates, dtype=np.float64)
        if places.ndim != 2 or places.shape[1] != 2 or not len(places):
            raise InputError(f"Coordinates need the shape (N, 2), not {places.shape}.")
        loads = np.ones(len(places)) if demand is None else np.array(demand, dtype=np.float64)
        if loads.shape != (len(places),) or not (np.isfinite(loads) & (loads >= 0)).all():
            raise InputError(f"Give {len(places)} demands, one per stop, each zero or more.")
        if not np.isfinite(places).all() or (geographic and (np.abs(places) > (90, 180)).any()):
            raise InputError("Coordinates must be finite, and degrees within ±90 and ±180.")
        rows = np.arange(len(places))
        a, b = ("lat", "lon") if geographic else ("x", "y")
        cells = {"id": rows + 1, a: places[:, 0], b: places[:, 1], "demand": loads}
        table = pd.DataFrame(cells).astype(str)
        columns = Columns(**{name: name for name in cells})
        return cls(table, rows, table["id"].to_numpy(object), places, loads, geographic, columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Stops {self.name!r}: {len(self):,} stops, {len(self.skipped):,} rows skipped>"

    @property
    def depot(self) -> Point | None:
        """Where the first of `depots` is."""
        return self.depots[0].position if self.depots else None

    @property
    def address_source(self) -> str | None:
        """The extract or the server that they were read with."""
        return self.located.source if isinstance(self.located, AddressBook) else None

    @cached_property
    def customers(self) -> IntArray:
        """(N,) a number for each customer: by their column or, where that is blank, by place."""
        keys = pd.Series(self.coordinates @ (1, 1j), dtype=object)
        if self.columns.customer:
            names = self.table[self.columns.customer].iloc[self.rows].str.strip().str.casefold()
            keys = keys.mask(names.to_numpy() != "", names.to_numpy(object))
        return np.asarray(pd.factorize(keys)[0], dtype=np.int64)

    def on(self, day: str) -> IntArray:
        """The stops that fall on this one of the `days`."""
        return np.flatnonzero(self.dates == day)

    def subset(self, keep: BoolArray) -> "Stops":
        """The stops that ``keep`` marks. The others' rows leave the table."""
        stays = np.ones(len(self.table), dtype=bool)
        stays[self.rows[~keep]] = False
        new_row = np.cumsum(stays) - 1
        return replace(
            self,
            table=self.table[stays].reset_index(drop=True),
            lines=self.row_lines[stays],
            types=None if self.types is None else self.types[stays].reset_index(drop=True),
            rows=new_row[self.rows[keep]],
            days=() if self.dates is None else _among(self.days, self.dates[keep]),
            depots=tuple(depot._replace(row=int(new_row[depot.row])) for depot in self.depots),
            skipped=tuple(row._replace(row=int(new_row[row.row])) for row in self.skipped),
            **{name: values[keep] for name, values in self._arrays().items()},
        )

    def appended(self, other: "Stops") -> "Stops":
        """These stops, then those of ``other``, whose columns are matched to ours by name.

        If only ours have dates, the others are delivered on the first day.
        """
        ours, theirs = self._arrays(), other._arrays()
        dates = theirs.pop("dates", np.array(self.days[:1] * len(other), dtype=object))
        theirs |= {"dates": dates} if self.days else {}
        arrays = {
            name: _stacked(ours.get(name, self._blank(name)), theirs.get(name, other._blank(name)))
            for name in ours | theirs
        }
        table = pd.concat([self.table, other.table.iloc[other.rows]], ignore_index=True)
        added = np.arange(len(other))
        if self.days and (date := self.columns.date) not in other.table:
            table.loc[len(self.table) :, str(date)] = dates
        roles = {role: name for role, name in vars(other.columns).items() if name in table}
        gained = {role: roles[role] for role in DAY_ROLES if role in roles}
        own = {role: name for role, name in vars(self.columns).items() if name}
        return replace(
            self,
            table=table.fillna("").astype("str"),
            lines=np.append(self.row_lines, self.row_lines.max() + 1 + added),
            types=None if self.types is None else self.types.reindex(table.index, fill_value=0),
            rows=np.append(self.rows, len(self.table) + added),
            columns=Columns(**gained | own),
            days=self.days and tuple(dict.fromkeys([*self.days, *dates])),
            limit_columns=tuple(dict.fromkeys(self.limit_columns + other.limit_columns)),
            located={**other.located, **self.located},
            **arrays,
        )

    @property
    def row_lines(self) -> IntArray:
        """`lines` or, without them, those that the rows would have in a CSV file."""
        if self.lines is not None:
            return self.lines
        lines = np.arange(2, len(self.table) + 2)
        lines[[row.row for row in self.skipped]] = [row.line for row in self.skipped]
        return lines

    def _arrays(self) -> dict[str, Any]:
        """All that has an entry for each stop, besides `rows`."""
        names = ("ids", "coordinates", "demand", "windows", "dates", *BLANKS)
        return {name: values for name in names if (values := getattr(self, name)) is not None}

    def _blank(self, name: str) -> FloatArray:
        if name == "windows":
            return np.tile(ANY_TIME, (len(self), 1, 1))
        return np.full(len(self), BLANKS.get(name, 0.0))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of every cell and of how they were read, for use as a cache key."""
        digest = hashlib.sha256(pd.util.hash_pandas_object(self.table).to_numpy().tobytes())
        digest.update(self.rows.tobytes())
        for name, values in self._arrays().items():
            digest.update(b"" if values.dtype == object else name.encode() + values.tobytes())
        digest.update(b"" if self.matrix is None else self.matrix.to_numpy().tobytes())
        fleet = None if self.fleet is None else self.fleet.to_csv()
        reading = (list(self.table), self.columns, self.geographic, self.depots, self.limits)
        digest.update(repr(self.located).encode() if self.located else b"")
        digest.update(repr((*reading, self.limit_columns, self.declined, fleet)).encode())
        return digest.hexdigest()


def _among(days: tuple[str, ...], dates: TextArray) -> tuple[str, ...]:
    return tuple(filter(set(dates).__contains__, days))


def _stacked(first: Any, second: Any) -> Any:
    """One array after the other. Windows are padded to the same number."""
    if first.ndim == 3:
        slots = np.arange(max(first.shape[1], second.shape[1]))
        first, second = (each.take(slots, axis=1, mode="clip") for each in (first, second))
    return np.concatenate([first, second])
