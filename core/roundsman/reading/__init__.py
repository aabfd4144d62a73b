"""Stops, plans and matrices from the files that people really save.

A file flows one way, and no stage imports a later one:

1. The table: `decoding` and `formats` turn a file into a `Sheet`, a table of text as typed, and
   `columns` says which column plays which part.
2. The positions: `positions` reads each row's place, in degrees or on a plane. Before that,
   `locating` writes in the positions of rows that have only an address.
3. The orders: `orders` reads the amounts and, through `hours` and `dates`, the times. It sorts
   the rows into stops, depots, remarks and skipped rows, and returns `Stops`.

All stages share `text`, `numbers` and `times` (parsing cells), `vocabulary` (what names mean) and
`limits`. `editing` changes a table that has been read. `fleets`, `plans`, `matrices` and `zones`
read other files with the same parts.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from roundsman._support.progress import Progress
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.reading.address_columns import GET_AN_EXTRACT, address_columns
from roundsman.reading.editing import read_sheet, written_like
from roundsman.reading.fleets import read_fleet
from roundsman.reading.formats import Source, read_table
from roundsman.reading.locating import Addresses, Rows, choosing_address, extract_in, looked_up
from roundsman.reading.matrices import read_matrix
from roundsman.reading.numbers import parse_numbers
from roundsman.reading.orders import stops_from_sheet
from roundsman.reading.plans import read_kept, read_routes
from roundsman.reading.sheet import Sheet, column_numbers
from roundsman.reading.times import parse_clock

__all__ = [
    "Addresses",
    "Sheet",
    "as_stops",
    "column_numbers",
    "locate",
    "parse_clock",
    "parse_numbers",
    "read_fleet",
    "read_kept",
    "read_matrix",
    "read_routes",
    "read_sheet",
    "read_stops",
    "read_table",
    "stops_from_sheet",
    "written_like",
]


def read_stops(
    source: Source,
    *,
    name: str | None = None,
    id: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    x: str | None = None,
    y: str | None = None,
    demand: str | None = None,
    geographic: bool | None = None,
    swap: bool = False,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    opens: str | None = None,
    closes: str | None = None,
    window: str | None = None,
    service: str | None = None,
    pickup: str | None = None,
    prize: str | None = None,
    date: str | None = None,
    customer: str | None = None,
    address: str | Sequence[str] | None = None,
    addresses: Addresses = None,
    progress: Progress | None = None,
) -> Stops:
    """Read stops from a path, from a file's bytes or from a DataFrame.

    Whatever is left out is guessed. Column names are matched whatever their case. Where a role
    takes ``""``, no column plays it, and the one that might have raises no question.

    Args:
        source: A text table, a workbook, JSON, KML, GPX, Parquet or a benchmark instance.
        name: What messages call the file.
        id: The column of ids. With ``""``, rows are numbered from 1.
        lat: The column of latitudes, or one that holds both coordinates.
        lon: The column of longitudes.
        x: The first column of planar coordinates, or one that holds both.
        y: The second column of planar coordinates.
        demand: The column of what is delivered. With ``""``, each stop counts 1.
        geographic: Whether the coordinates are degrees or plain distances.
        swap: Exchange the two coordinates.
        decimal: ``"."`` or ``","``, for columns in which ``1.250`` could be read either way.
        sheet: The sheet of a workbook.
        encoding: The code page of a text file that is not Unicode, such as ``"cp1252"``.
        opens: The column of the earliest start of service, or ``""``.
        closes: The column of the latest start of service, or ``""``.
        window: The column that holds both, as in ``08:00-12:00``, or ``""``.
        service: The column of the time spent at each stop, or ``""``.
        pickup: The column of what is collected, or that marks the pick-ups, or ``""``.
        prize: The column of what leaving each stop out costs. It is never guessed.
        date: The column of the day of delivery, or of a run's number. With ``""``, all rows are
            one day.
        customer: The column that says who is visited. With ``""``, one place is one customer.
        address: The column or the columns that make up the address, or ``""``.
        addresses: An OpenStreetMap extract, or your own Nominatim or Photon server, in which to
            look up the rows that have no coordinates.
        progress: Receives reports on that, and can stop it.

    Returns:
        The stops. Their ``columns`` and ``notices`` say what was guessed, and ``skipped`` lists
        each row that cannot be planned.

    Raises:
        InputError: The file is unreadable or ambiguous.
    """
    table = choosing_address(read_sheet(source, name, sheet, encoding), address)
    roles = {"id": id, "lat": lat, "lon": lon, "x": x, "y": y, "demand": demand}
    roles |= {"opens": opens, "closes": closes, "window": window}
    roles |= {"service": service, "pickup": pickup, "prize": prize}
    roles |= {"date": date, "customer": customer}
    options: dict[str, Any] = {"geographic": geographic, "swap": swap, "decimal": decimal, **roles}
    if addresses and address_columns(table) and (rows := Rows(table, options)).wanted:
        table, options = rows.placed(looked_up({}, rows.wanted, addresses, progress))
    stops, book = stops_from_sheet(table, **options), looked_up(table.located, (), addresses)
    return replace(stops, located=book, declined=tuple(r for r in roles if roles[r] == ""))


def as_stops(
    stops: Stops | Source, addresses: Addresses, roads: object, progress: Progress | None = None
) -> Stops:
    """Stops that have been read or not, which look up ``addresses`` or else in the ``roads``."""
    if not isinstance(stops, Stops):
        return read_stops(stops, addresses=addresses or extract_in(roads), progress=progress)
    return replace(stops, located=looked_up(stops.located, (), addresses)) if addresses else stops


def locate(
    source: Source,
    *,
    addresses: Addresses = None,
    address: str | Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    progress: Progress | None = None,
    **coordinates: Any,
) -> pd.DataFrame:
    """A table's rows, each with ``lat``, ``lon``, the address that was ``matched``, and ``match``.

    Args:
        source: Anything that `read_stops` reads.
        addresses: An OpenStreetMap extract, or your own Nominatim or Photon server.
        address: The column or the columns that make up the address. Default: guessed.
        sheet: The sheet of a workbook.
        encoding: The code page of a text file that is not Unicode.
        progress: Receives reports, and can stop the work.
        coordinates: ``lat``, ``lon``, ``swap`` and the like, as `read_stops` takes them, for rows
            that have a position of their own.

    Returns:
        Every row. The coordinates are numbers, and NaN where the address is in doubt or was not
        found. ``attrs["notices"]`` lists those rows with their candidates.
    """
    rows = Rows(choosing_address(read_sheet(source, None, sheet, encoding), address), coordinates)
    if not rows.geographic or not (rows.sheet.address or rows.columns.axes):
        raise InputError("The file has no addresses to look up. Name their columns. (--address)")
    if rows.wanted and not addresses:
        raise InputError(GET_AN_EXTRACT)
    return Rows(*rows.placed(looked_up({}, rows.wanted, addresses, progress))).as_frame()
