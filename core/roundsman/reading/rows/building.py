"""From a sheet to stops. Every row becomes a stop, the depot, a remark or a skipped row."""

import re

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray, TextArray
from roundsman._support.phrases import count, listing, number
from roundsman.errors import InputError
from roundsman.model.stops import Columns, DepotRow, Dialect, Skipped, Stops
from roundsman.reading import limits
from roundsman.reading.cells.text import Cells, cells_of, filled, quoted
from roundsman.reading.columns.amounts import AmountReader
from roundsman.reading.columns.positions import Positions, read_positions
from roundsman.reading.columns.roles import guess_columns
from roundsman.reading.rows.outliers import find_outliers
from roundsman.reading.rows.special import find_depots, find_remarks
from roundsman.reading.sheet import Sheet

NO_DEPOT_ROW = -1  # as `Sheet.depot_row`: do not look for one


def stops_from_sheet(
    sheet: Sheet,
    *,
    id: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    x: str | None = None,
    y: str | None = None,
    demand: str | None = None,
    geographic: bool | None = None,
    swap: bool = False,
    decimal: str | None = None,
) -> Stops:
    """The second half of `read_stops`, which describes the options."""
    if decimal not in (None, ".", ","):
        raise InputError(f"Set the decimal mark to '.' or ',', not {quoted(decimal)}.")
    if not len(sheet.table):
        raise InputError("The file has no stops, only a header. Add one row per stop under it.")
    columns, guesses = guess_columns(sheet, Columns(id, lat, lon, x, y, demand))
    amounts = AmountReader(sheet, decimal)
    positions = read_positions(sheet, columns, geographic, swap, amounts)
    rows = _RowClassifier(sheet, positions.named_in(columns), positions, amounts)
    stops = rows.classify()
    ids = _ids(sheet, columns)
    depots = [] if rows.depot is None else [rows.depot]
    return Stops(
        table=sheet.table,
        rows=stops,
        ids=ids[stops],
        coordinates=positions.values[stops],
        demand=rows.demand[stops],
        geographic=positions.geographic,
        columns=rows.columns,
        depot=None if rows.depot is None else tuple(positions.values[rows.depot].tolist()),
        depot_row=rows.depot,
        depots=tuple(DepotRow(ids[r], tuple(positions.values[r].tolist()), r) for r in depots),
        skipped=tuple(
            Skipped(r, int(sheet.lines[r]), why) for r, why in sorted(rows.faults.items())
        ),
        notices=(*sheet.notices, *guesses, *positions.notices, *amounts.notices, *rows.notices),
        dialect=Dialect(sheet.separator, amounts.decimal, sheet.encoding),
        limits=sheet.limits,
        name=sheet.name,
    )


def _ids(sheet: Sheet, columns: Columns) -> TextArray:
    """Without an id column, rows are numbered from 1. A blank id becomes ``row 7``."""
    if columns.id is None:
        return np.array(list(map(str, range(1, len(sheet.table) + 1))), dtype=object)
    cells = cells_of(sheet.table[columns.id])
    ids: TextArray = cells.to_numpy(zero_copy_only=False)
    for row in np.flatnonzero(~filled(cells)):
        ids[row] = f"row {row + 1}"
    return ids


class _RowClassifier:
    """Every row counts as a stop until one of the checks in `classify` rules it out."""

    def __init__(
        self, sheet: Sheet, columns: Columns, positions: Positions, amounts: AmountReader
    ) -> None:
        self.sheet, self.columns, self.positions = sheet, columns, positions
        self.is_stop: BoolArray = np.ones(len(sheet.table), dtype=bool)
        self.faults: dict[int, str] = {}
        self.notices: list[str] = []
        self.depot: int | None = None
        self.demand: FloatArray = np.ones(len(self.is_stop))
        self.demand_cells: Cells = None
        self.blank: BoolArray = ~self.is_stop
        if columns.demand:
            self.demand_cells = cells_of(sheet.table[columns.demand])
            self.blank = ~filled(self.demand_cells)
            self.demand = np.where(self.blank, 0, amounts.read(columns.demand, self.demand_cells))

    def classify(self) -> IntArray:
        """The rows that are stops."""
        placed = self.positions.usable
        self._take_remarks(placed)
        for row, reason in self.sheet.faults.items():
            self._skip(row, reason)
        for row in np.flatnonzero(self.is_stop & ~placed).tolist():
            self._skip(row, self.positions.fault(row))
        self._take_depot()
        self._check_demand()
        self._check_ending(placed)
        self._require_stops()
        limits.check_stops(int(self.is_stop.sum()))
        self._check_outliers()
        return np.flatnonzero(self.is_stop)

    def _skip(self, row: int, reason: str) -> None:
        if self.is_stop[row]:
            self.is_stop[row], self.faults[row] = False, reason

    def _lines(self, rows: IntArray) -> str:
        return f"{'line' if len(rows) == 1 else 'lines'} {listing(self.sheet.lines[rows])}"

    def _take_remarks(self, placed: BoolArray) -> None:
        remarks = find_remarks(self.sheet, self.columns, placed, self.demand)
        self.is_stop[remarks] = False
        if len(remarks):
            self.notices.append(
                f"Not a stop but a total, a comment or a heading: {self._lines(remarks)}."
            )

    def _take_depot(self) -> None:
        given = self.sheet.depot_row
        if given is None:
            rows = find_depots(self.sheet, self.columns, self.demand)
        else:
            rows = np.array([] if given == NO_DEPOT_ROW else [given], dtype=np.int64)
        rows = rows[self.is_stop[rows]]
        if not len(rows):
            return
        self.depot = int(rows[0])
        for row in rows[1:].tolist():  # a round that is listed from the depot back to it
            if (self.positions.values[row] != self.positions.values[self.depot]).any():
                self._skip(row, "it is a further depot, and only one is used")
        self.is_stop[rows] = False
        if given is None:
            self.notices.append(f"The row on {self._lines(rows[:1])} is the depot, not a stop.")

    def _check_demand(self) -> None:
        valid = (self.demand >= 0) & (self.demand <= limits.MAX_NUMBER)
        for row in np.flatnonzero(self.is_stop & ~valid).tolist():
            value = self.demand[row]
            fault = "negative" if value < 0 else "too large" if value > 0 else "not a number"
            cell = self.demand_cells[row].as_py()
            if np.isnan(value) and re.fullmatch(r"[\d.,]+ ?[^\W\d]+", cell):
                fault = "not in the unit of the other rows"
            self._skip(row, f"its demand {quoted(cell)} is {fault}")
        blank = np.flatnonzero(self.is_stop & self.blank)
        if len(blank):
            self.notices.append(
                f"{quoted(self.columns.demand)} is blank for {count(len(blank), 'stop')} "
                f"({self._lines(blank)}). Such a stop is visited, with a demand of 0."
            )

    def _check_ending(self, placed: BoolArray) -> None:
        """A file that stops in the middle of a row has lost all the rows after it, too."""
        last = len(self.is_stop) - 1
        if not self.sheet.cut_short or not (self.is_stop[last] or last in self.faults):
            return
        where = f"in the middle of line {self.sheet.lines[last]}"
        begun = np.isfinite(self.positions.values[last]).any()
        if last > 0 and begun and (not placed[last] or self.blank[last]):
            raise InputError(
                f"The file is cut short {where}, so stops may be missing. Copy or export it "
                "again or, if nothing is missing, complete that line."
            )
        self.notices.append(f"The file ends {where}. Check that it was not cut short.")

    def _require_stops(self) -> None:
        if self.is_stop.any():
            return
        if not self.faults:
            raise InputError("The file has no stops, only a depot or totals. Add a row per stop.")
        examples = [
            f"On line {self.sheet.lines[r]}, {self.faults[r]}." for r in sorted(self.faults)[:3]
        ]
        raise InputError(
            f"The file has no stops that can be planned. {' '.join(examples)} "
            "Mend the rows, or choose other columns on the Stops page (--lat, --lon, --demand)."
        )

    def _check_outliers(self) -> None:
        rows = np.flatnonzero(self.is_stop)
        far = find_outliers(self.positions.values[rows], self.positions.geographic)
        if self.sheet.uneven is not None:
            for row in rows[far.stops][self.sheet.uneven[rows[far.stops]]].tolist():
                self._skip(row, "its cells seem shifted: it lies far off, and has too few or many")
        kept = self.is_stop[rows[far.stops]]
        if not kept.any():
            return
        lying, swapped = rows[far.stops[kept]], rows[far.stops[kept & far.swapped]]
        farthest = number(float(f"{far.distances[kept][0]:.3g}"))
        unit = " km" if self.positions.geographic else ""
        subject = "A stop lies" if len(lying) == 1 else f"{len(lying):,} stops lie"
        self.notices.append(
            f"{subject} far from the others, {farthest}{unit} at most: "
            f"{self._lines(np.sort(lying))}. Check the coordinates."
            + (f" They look swapped on {self._lines(np.sort(swapped))}." if len(swapped) else "")
        )
