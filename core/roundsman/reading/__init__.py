"""Stops, plans and matrices from the files that people really save.

A file flows one way, and no stage imports a later one:

1. The table: `decoding` and `formats` turn a file into a `Sheet`, a table of text as typed, and
   `columns` says which column plays which part.
2. The positions: `positions` reads each row's place, in degrees or on a plane.
3. The orders: `orders` reads the amounts and, through `hours` and `dates`, the times. It sorts
   the rows into stops, depots, remarks and skipped rows, and returns `Stops`.

All stages share `text`, `numbers` and `times` (parsing cells), `vocabulary` (what names mean) and
`limits`. `editing` changes a table that has been read. `fleets`, `plans`, `matrices` and `zones`
read other files with the same parts.
"""

from dataclasses import replace

from roundsman.model.stops import Stops
from roundsman.reading.editing import read_sheet, written_like
from roundsman.reading.fleets import read_fleet
from roundsman.reading.formats import Source, read_table
from roundsman.reading.matrices import read_matrix
from roundsman.reading.numbers import parse_numbers
from roundsman.reading.orders import stops_from_sheet
from roundsman.reading.plans import read_kept, read_routes
from roundsman.reading.sheet import Sheet, column_numbers
from roundsman.reading.times import parse_clock

__all__ = [
    "Sheet",
    "column_numbers",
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

    Returns:
        The stops. Their ``columns`` and ``notices`` say what was guessed, and ``skipped`` lists
        each row that cannot be planned.

    Raises:
        InputError: The file is unreadable or ambiguous.
    """
    table = read_sheet(source, name=name, sheet=sheet, encoding=encoding)
    roles = {"id": id, "lat": lat, "lon": lon, "x": x, "y": y, "demand": demand}
    roles |= {"opens": opens, "closes": closes, "window": window}
    roles |= {"service": service, "pickup": pickup, "prize": prize}
    roles |= {"date": date, "customer": customer}
    stops = stops_from_sheet(table, geographic=geographic, swap=swap, decimal=decimal, **roles)
    return replace(stops, declined=tuple(role for role in roles if roles[role] == ""))
