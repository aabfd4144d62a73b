"""Stops, plans and matrices from the files that people really save.

A file flows one way, and no stage imports a later one:

1. `decoding` turns bytes into text.
2. `formats` turns text, a workbook or a DataFrame into a `Sheet`: a table of text as typed.
3. `columns` gives the sheet's columns their roles, and reads them as positions and amounts.
4. `rows` sorts the rows into stops, the depot, remarks and skipped rows, and returns `Stops`.

All stages share `cells` (parsing a column of text), `vocabulary` (what names mean) and `limits`.
`plans`, `fleets` and `matrices` read other files with the same parts.
"""

from dataclasses import replace

from roundsman.model.stops import Stops
from roundsman.reading.cells.numbers import parse_numbers
from roundsman.reading.cells.times import parse_clock
from roundsman.reading.columns.amounts import column_numbers
from roundsman.reading.fleets import read_fleet
from roundsman.reading.formats.sources import Source, read_table
from roundsman.reading.joining import read_sheet, written_like
from roundsman.reading.matrices import read_matrix
from roundsman.reading.plans import read_kept, read_routes
from roundsman.reading.rows.building import stops_from_sheet
from roundsman.reading.sheet import Sheet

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
) -> Stops:
    """Read stops from a path, from a file's bytes or from a DataFrame.

    Whatever is left out is guessed. The result's ``columns`` and ``notices`` say how, and its
    ``skipped`` lists each row that cannot be planned. A file that is unreadable or ambiguous
    raises `InputError`.

    Args:
        source: A text table, a workbook, JSON, KML, GPX, Parquet or a benchmark instance.
        name: What messages call the file.
        id, demand: Column names; ``""`` for none. Without a demand each stop counts 1.
        lat, lon, x, y: Column names. One column may hold both coordinates.
        geographic: Whether the coordinates are degrees or plain distances.
        swap: Exchange the two coordinates.
        decimal: ``"."`` or ``","``, for columns in which ``1.250`` could be read either way.
        sheet: The sheet of a workbook.
        encoding: That of a text file, such as ``"cp1252"``.
        opens, closes, window, service, pickup, prize: The columns of a working day; ``""`` for
            none. A prize is never guessed.
    """
    table = read_sheet(source, name=name, sheet=sheet, encoding=encoding)
    roles = {"id": id, "lat": lat, "lon": lon, "x": x, "y": y, "demand": demand}
    roles |= {"opens": opens, "closes": closes, "window": window}
    roles |= {"service": service, "pickup": pickup, "prize": prize}
    stops = stops_from_sheet(table, geographic=geographic, swap=swap, decimal=decimal, **roles)
    return replace(stops, declined=tuple(role for role in roles if roles[role] == ""))
