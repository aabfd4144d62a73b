"""A sheet's columns as numbers, with the rule for cells like ``1.250`` that read two ways."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from roundsman._support.arrays import FloatArray
from roundsman.errors import InputError
from roundsman.model.stops import Notation, Stops
from roundsman.reading.cells.numbers import Numbers, read_numbers
from roundsman.reading.cells.text import TEXT, Cells, cells_of, matching, quoted, sample_of
from roundsman.reading.sheet import NO_VALUE, Sheet
from roundsman.reading.vocabulary import unit_of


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


def sheet_of(stops: Stops) -> Sheet:
    """The stops' table, to be read again in the way that it was."""
    sheet = Sheet(stops.table, stops.row_lines, types=stops.types, notations=stops.notations)
    return replace(sheet, decimal=stops.dialect.decimal)


@dataclass
class AmountReader:
    """Reads columns in turn, and learns the file's decimal mark from the first that shows it."""

    sheet: Sheet
    chosen: str | None = None  # the decimal mark that the user gave
    seen: str | None = None  # the one that the file has shown so far
    notices: list[str] = field(default_factory=list)
    notations: dict[str, Notation] = field(default_factory=dict)  # of the columns read so far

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
        """A stored number is what it is. Then the user's mark counts, then an earlier reading's."""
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
                    "file settles it. Set the decimal mark on the Stops page or with --decimal, "
                    "or save the numbers without thousands marks."
                )
        if grouped or padded or not self.seen or self.sheet.stored(name).any():
            self.notices.append(
                f"{place} was read as {numbers.values[rows[0]]:g}. "
                "If that is wrong, set the decimal mark (--decimal)."
            )
