"""A sheet's columns as numbers, with the rule for cells like ``1.250`` that read two ways."""

from dataclasses import dataclass, field

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.errors import InputError
from roundsman.reading.cells.numbers import Numbers, read_numbers, unit_named
from roundsman.reading.cells.text import Cells, cells_of, matching, quoted
from roundsman.reading.sheet import Sheet
from roundsman.reading.vocabulary import words_of


@dataclass
class AmountReader:
    """Reads columns in turn, and learns the file's decimal mark from the first that shows it."""

    sheet: Sheet
    chosen: str | None = None  # the decimal mark that the user gave
    seen: str | None = None  # the one that the file has shown so far
    notices: list[str] = field(default_factory=list)

    @property
    def decimal(self) -> str:
        return self.chosen or self.seen or "."

    def observe(self, cells: Cells) -> None:
        """Learn from cells that have no thousands, such as degrees."""
        points, commas = (matching(cells[:1000], rf".*\d{m}\d.*").sum() for m in (r"\.", ","))
        if points != commas:
            self.seen = self.seen or ("." if points > commas else ",")

    def preview(self, name: str) -> None:
        """Learn from a column before it is read."""
        self.seen = self.seen or read_numbers(cells_of(self.sheet.table[name][:1000])).decimal

    def read(self, name: str, cells: Cells) -> FloatArray:
        stored = name in self.sheet.stored_numbers
        unit = next(filter(None, (unit_named(word) for word in words_of(name))), None)
        numbers = read_numbers(cells, "." if stored else self.decimal, unit)
        numbers.doubtful[list(self.sheet.faults)] = False
        if numbers.doubtful.any() and not stored and not self.chosen:
            self._explain_doubt(name, cells, numbers)
        if numbers.unit:
            self.notices.append(f"The units in {quoted(name)} were converted to {numbers.unit}.")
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
        if grouped or padded or not self.seen:
            self.notices.append(
                f"{place} was read as {numbers.values[rows[0]]:g}. "
                "If that is wrong, set the decimal mark (--decimal)."
            )
