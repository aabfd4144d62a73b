"""The stops, together with the table that they were read from."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from roundsman._support.arrays import FloatArray, IntArray, Point, TextArray
from roundsman.errors import InputError


class Skipped(NamedTuple):
    """A row that cannot be planned."""

    row: int  # position in the table
    line: int  # as an editor counts, from 1
    reason: str


@dataclass(frozen=True)
class Columns:
    """Which column played which part. A pair in one cell names that column twice."""

    id: str | None = None
    lat: str | None = None
    lon: str | None = None
    x: str | None = None
    y: str | None = None
    demand: str | None = None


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


@dataclass(frozen=True, eq=False)
class Stops:
    """N stops. Stop ``i`` is row ``rows[i]`` of ``table``."""

    table: pd.DataFrame  # every source row, the depot and skipped rows too, as the text typed
    rows: IntArray  # (N,)
    ids: TextArray  # (N,) may repeat
    coordinates: FloatArray  # (N, 2) latitude and longitude, or x and y
    demand: FloatArray  # (N,)
    geographic: bool
    columns: Columns
    depot: Point | None = None
    depot_row: int | None = None
    skipped: tuple[Skipped, ...] = ()
    notices: tuple[str, ...] = ()  # guesses and warnings that the user should see
    dialect: Dialect = field(default_factory=Dialect)
    limits: FileLimits = field(default_factory=FileLimits)
    name: str = "stops"

    @classmethod
    def from_arrays(
        cls, coordinates: ArrayLike, demand: ArrayLike | None = None, *, geographic: bool = False
    ) -> "Stops":
        """Stops with the ids 1 to N, from (N, 2) coordinates. Each counts 1 without a demand."""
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

    @cached_property
    def fingerprint(self) -> str:
        """A hash of every cell and of how they were read, for use as a cache key."""
        digest = hashlib.sha256(pd.util.hash_pandas_object(self.table).to_numpy().tobytes())
        for array in (self.rows, self.coordinates, self.demand):
            digest.update(array.tobytes())
        reading = (list(self.table), self.columns, self.geographic, self.depot, self.limits)
        digest.update(repr(reading).encode())
        return digest.hexdigest()
