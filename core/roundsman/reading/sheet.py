"""A file's table of text, and its columns as numbers.

`AmountReader` holds the rule for cells like ``1.250``, which can be read two ways.
"""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import CellType, Columns, FileLimits, Location, Notation, Stops
from roundsman.reading.numbers import Numbers, read_numbers
from roundsman.reading.text import TEXT, Cells, cells_of, matching, quoted, sample_of
from roundsman.reading.vocabulary import unit_of

_MOMENTS = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta)
TYPE_OF = dict.fromkeys((int, float), CellType.NUMBER) | dict.fromkeys(_MOMENTS, CellType.MOMENT)
NO_VALUE = "#formula with no stored value"  # stands in such a cell of a workbook
PAIRED = (
    "Paired pick-up and delivery is out of scope: a delivery is loaded at the depot, and a pick-up "
    "is carried back to it."
)


@dataclass(frozen=True, eq=False)
class Sheet:
    """R rows of text under distinct column names, with what the file says about them."""

    table: pd.DataFrame
    lines: IntArray  # (R,) where each row starts, as an editor counts
    name: str = "stops"
    notices: tuple[str, ...] = ()
    faults: Mapping[int, str] = field(default_factory=dict)  # rows that cannot be trusted, and why

    encoding: str | None = None  # if the user named one
    encoding_guessed: bool = False  # it is a legacy code page, which only statistics can tell
    separator: str = ","
    has_header: bool = True
    uneven: BoolArray | None = None  # (R,) rows with more or fewer cells than is usual
    cut_short: bool = False  # the text ends part of the way through its last row
    types: pd.DataFrame | None = None  # `CellType`, for the columns that hold more than text

    tab: str | None = None  # its name in a workbook
    tabs: tuple[str, ...] = ()  # all the workbook's sheets
    vehicles: "Sheet | None" = None  # a sheet or a list beside the stops
    depots: "Sheet | None" = None

    # What a format or an earlier reading lays down, so that it need not be guessed.
    columns: Columns = field(default_factory=Columns)
    geographic: bool | None = None
    depot_rows: tuple[int, ...] | None = None
    limits: FileLimits = field(default_factory=FileLimits)
    fleet: pd.DataFrame | None = None
    matrix: pd.DataFrame | None = None  # distances from row to column, labelled by id
    unhonoured: tuple[str, ...] = ()  # limits outside the table, for `Stops.limit_columns`
    decimal: str | None = None  # for columns that show none of their own
    notations: Mapping[str, Notation] = field(default_factory=dict)
    address: tuple[str, ...] | None = None  # the columns that make it up
    located: Mapping[str, Location] = field(default_factory=dict)  # as in `Stops`

    def stored(self, name: str) -> BoolArray:
        """(R,) the cells of a column that the file holds as numbers."""
        if self.types is None or name not in self.types:
            return np.zeros(len(self.table), dtype=bool)
        return np.asarray(self.types[name].to_numpy() == CellType.NUMBER)

    def lines_of(self, rows: IntArray | Sequence[int]) -> str:
        """``line 3``, or ``lines 3, 4 and 9``."""
        return f"{'line' if len(rows) == 1 else 'lines'} {listing(self.lines.take(rows))}"


def sheet_of(stops: Stops) -> Sheet:
    """The stops' table, to be read again in the way that it was."""
    sheet = Sheet(stops.table, stops.row_lines, types=stops.types, notations=stops.notations)
    return replace(sheet, decimal=stops.dialect.decimal)


def typed_only(types: Mapping[str, Any]) -> pd.DataFrame | None:
    """`Sheet.types` from each column's array of `CellType`."""
    kept = {name: codes for name, codes in types.items() if np.any(codes)}
    return pd.DataFrame(kept, dtype=np.int8) if kept else None


def distinct_names(names: Iterable[str]) -> list[str]:
    """Column names, trimmed. A blank one becomes ``column 3`` and a repeated one ``name (2)``."""
    found: dict[str, None] = {}
    for position, typed in enumerate(names, start=1):
        name = stem = " ".join(typed.replace("\ufeff", "").split()) or f"column {position}"
        copies = 1
        while name in found:
            copies += 1
            name = f"{stem} ({copies})"
        found[name] = None
    return list(found)


def holds_amounts(column: "pd.Series[str]") -> bool:
    """Whether a column is of numbers, or of a spreadsheet's failures to compute them."""
    cells = sample_of(column)
    if 3 * matching(cells, r"[^A-Za-z].*").sum() <= len(cells):  # words, which are slow to try
        return False
    meant = np.isfinite(read_numbers(cells).values) | matching(cells, r"#[A-Z/0]+[!?]?|" + NO_VALUE)
    return bool(3 * meant.sum() > len(cells))


def column_numbers(stops: Stops, name: str) -> FloatArray:
    """(R,) any column of the stops' table, read as their demand was; NaN where it has no number."""
    return AmountReader(sheet_of(stops)).read(name, cells_of(stops.table[name]))


@dataclass
class AmountReader:
    """Reads columns in turn, and learns the file's decimal mark from the first that shows it."""

    sheet: Sheet
    chosen: str | None = None  # the decimal mark that the user gave
    seen: str | None = None  # the one that the file has shown so far
    notices: list[str] = field(default_factory=list)
    notations: dict[str, Notation] = field(default_factory=dict)  # of the columns read so far
    faults: dict[int, str] = field(default_factory=dict)  # by row, of amounts that cannot be used

    @property
    def decimal(self) -> str:
        return self.chosen or self.sheet.decimal or self.seen or "."

    def observe(self, cells: Cells) -> None:
        """Learn from cells that have no thousands, such as degrees."""
        points, commas = (matching(cells[:1000], rf".*\d{m}\d.*").sum() for m in (r"\.", ","))
        if points != commas:
            self.seen = self.seen or ("." if points > commas else ",")

    def preview(self, name: str) -> None:
        """Learn from a column before it is read."""
        self.seen = self.seen or read_numbers(cells_of(self.sheet.table[name][:1000])).decimal

    def read(self, name: str, cells: Cells) -> FloatArray:
        """(R,) the cells of a column as numbers; NaN where a cell is none.

        A number that the file stores as such keeps its value. Text follows the decimal mark that
        the user chose, or else that of an earlier reading, or else the one that the file shows.
        """
        stored, settled = self.sheet.stored(name), self.sheet.notations.get(name)
        mark = self.chosen or (settled.decimal if settled else None)
        typed = pc.if_else(stored, "0", cells).cast(TEXT) if stored.any() else cells
        unit = unit_of(name) or (settled.unit if settled else None)
        numbers = read_numbers(typed, mark or self.decimal, unit, firm=mark is not None)
        numbers.values[stored] = read_numbers(cells.filter(stored), firm=True).values
        numbers.doubtful[list(self.sheet.faults)] = False
        if numbers.doubtful.any() and not (mark or self.sheet.decimal):
            self._explain_doubt(name, cells, numbers)
        if numbers.converted:
            self.notices.append(f"The units in {quoted(name)} were converted to {numbers.unit}.")
        self.notations[name] = Notation(mark or numbers.decimal or self.decimal, numbers.unit)
        self.seen = self.seen or numbers.decimal
        return numbers.values

    def _explain_doubt(self, name: str, cells: Cells, numbers: Numbers) -> None:
        """Say how a cell like 1.250 was read, or refuse it if nothing in the file decides."""
        rows = np.flatnonzero(numbers.doubtful)
        cell = quoted(cells[rows[0]])
        place = f"{cell} in {quoted(name)} on line {self.sheet.lines[rows[0]]}"
        doubtful = cells.take(rows)
        grouped = not matching(doubtful, rf".*\{self.decimal}.*").all()
        # No program writes 30 and 1.250 in one column if the point is a decimal mark.
        padded = matching(doubtful, ".*0").any() and matching(cells, r"\d+").any()
        separator = self.sheet.separator
        if separator != "," and self.seen != ",":
            european = separator == ";"  # where points in coordinates may just be pasted in
            if (grouped and (european or not self.seen)) or (padded and european):
                raise InputError(
                    f"{place} may have a decimal mark or a thousands mark, and nothing in the "
                    "file settles it. Set the decimal mark on the Stops page, "
                    "or save the numbers without thousands marks. (--decimal)"
                )
        if grouped or padded or not self.seen or self.sheet.stored(name).any():
            self.notices.append(
                f"{place} was read as {numbers.values[rows[0]]:g}. "
                "If that is wrong, set the decimal mark. (--decimal)"
            )
