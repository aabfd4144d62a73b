"""From a sheet to stops. Every row becomes a stop, a depot, a remark or a skipped row."""

import re
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, FloatArray, IntArray, Point, TextArray
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.model.stops import ANY_TIME, VEHICLES, Columns, DepotRow, Dialect, Skipped, Stops
from roundsman.reading import limits
from roundsman.reading import vocabulary as words
from roundsman.reading.amounts import AmountReader
from roundsman.reading.cells.text import Cells, cells_of, filled, matching, quoted, sample_of
from roundsman.reading.cells.times import DAY
from roundsman.reading.day import read_day
from roundsman.reading.fleets import read_beside
from roundsman.reading.plan_layout import DEPOT_NOTE, is_plan
from roundsman.reading.positions import Positions, far_warning, find_outliers, read_positions
from roundsman.reading.roles import guess_columns
from roundsman.reading.sheet import Sheet, distinct_names
from roundsman.reading.vocabulary import KINDS

_UNIT = r"(?i)[(\[]?(?:-|°|deg(?:rees)?|wgs ?84|kg|t|lbs?|pcs|units?|km|m[3³]?|l|min|text)[)\]]?"
_MOST_DEPOTS = 10  # more warehouses than these are customers of that kind
_NUMBERED = r"[ _-]?\d{0,2}"


def stops_from_sheet(
    sheet: Sheet,
    *,
    geographic: bool | None = None,
    swap: bool = False,
    decimal: str | None = None,
    **roles: str | None,
) -> Stops:
    """The second half of `read_stops`, which describes the options. ``roles`` name `Columns`."""
    if decimal not in (None, ".", ","):
        raise InputError(f"Set the decimal mark to '.' or ',', not {quoted(decimal)}.")
    if not len(sheet.table):
        raise InputError("The file has no stops, only a header. Add one row per stop under it.")
    columns, guesses = guess_columns(sheet, Columns(**roles))
    amounts = AmountReader(sheet, decimal)
    positions = read_positions(sheet, columns, geographic, swap, amounts)
    columns, ids = positions.named_in(columns), _ids(sheet, columns)
    rows = _RowClassifier(sheet, columns, positions, amounts, ids)
    stops = rows.classify()
    depots = rows.depots()
    beside = read_beside(sheet, depots)
    notices = (*sheet.notices, *guesses, *positions.notices, *amounts.notices, *rows.notices)
    return Stops(
        table=sheet.table,
        rows=stops,
        ids=ids[stops],
        coordinates=positions.values[stops],
        geographic=positions.geographic,
        columns=columns,
        skipped=tuple(
            Skipped(r, int(sheet.lines[r]), why) for r, why in sorted(rows.faults.items())
        ),
        notices=(*notices, *beside.notices),
        dialect=Dialect(sheet.separator, amounts.decimal, sheet.encoding),
        limits=sheet.limits,
        name=sheet.name,
        matrix=sheet.matrix,
        depots=depots,
        fleet=beside.fleet,
        limit_columns=(*sheet.unhonoured, *[VEHICLES] * bool(beside.fault)),
        fleet_fault=beside.fault,
        lines=sheet.lines,
        types=sheet.types,
        notations={**sheet.notations, **amounts.notations},
        **{name: values[stops] for name, values in rows.arrays().items()},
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
        self,
        sheet: Sheet,
        columns: Columns,
        positions: Positions,
        amounts: AmountReader,
        ids: TextArray,
    ) -> None:
        self.sheet, self.columns, self.positions = sheet, columns, positions
        self.is_stop: BoolArray = np.ones(len(sheet.table), dtype=bool)
        self.faults: dict[int, str] = {}
        self.notices: list[str] = []
        self.ids = ids
        self.depot_rows: list[int] = []
        self.demand: FloatArray = np.ones(len(self.is_stop))
        self.demand_cells: Cells = None
        self.blank: BoolArray = ~self.is_stop
        if columns.demand:
            self.demand_cells = cells_of(sheet.table[columns.demand])
            self.blank = ~filled(self.demand_cells)
            self.demand = np.where(self.blank, 0, amounts.read(columns.demand, self.demand_cells))
        self.day = read_day(sheet, columns, amounts)
        if not columns.demand and "pickup" in self.day.arrays:  # a round that only collects
            self.demand[:] = 0

    def arrays(self) -> dict[str, Any]:
        """Over all rows, under their names in `Stops`."""
        arrays = {"demand": self.demand, **self.day.arrays}
        if (collected := self.day.collected) is not None:
            arrays |= {"demand": self.demand * ~collected, "pickup": self.demand * collected}
        return arrays

    def depots(self) -> tuple[DepotRow, ...]:
        windows = self.day.arrays.get("windows")
        return tuple(
            DepotRow(
                self.ids[row] if self.columns.id else "depot" + f" {rank + 1}" * (rank > 0),
                tuple(self.positions.values[row].tolist()),
                row,
                ANY_TIME if windows is None else tuple(windows[row, 0].tolist()),
            )
            for rank, row in enumerate(self.depot_rows)
        )

    def classify(self) -> IntArray:
        """The rows that are stops."""
        placed = self.positions.usable
        self._take_remarks(placed)
        for row, reason in self.sheet.faults.items():
            self._skip(row, reason)
        for row in np.flatnonzero(self.is_stop & ~placed).tolist():
            self._skip(row, self.positions.fault(row))
        for row, reason in self.day.hour_faults.items():
            self._skip(row, reason)
        self._take_depots()
        self._check_demand()
        self._check_day()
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

    def _take_depots(self) -> None:
        given = self.sheet.depot_rows
        if given is None:
            rows = find_depots(self.sheet, self.columns, self.demand)
        else:
            rows = np.array(given, dtype=np.int64)
        places: dict[object, Point] = {}
        for row in rows[self.is_stop[rows]].tolist():
            place = tuple(self.positions.values[row].tolist())
            key = self.ids[row] if self.columns.id else place
            if key not in places:
                places[key] = place
                self.depot_rows.append(row)
            elif places[key] != place:  # else the round is listed from the depot back to it
                self._skip(row, "it is a depot, and another depot has the same id")
            self.is_stop[row] = False
        if given:
            self._drop_former_depots()
        if given is None and self.depot_rows:
            lines = self._lines(np.array(self.depot_rows))
            self.notices.append(
                f"The row on {lines} is the file's depot, not a stop."
                if len(self.depot_rows) == 1
                else f"The rows on {lines} are the file's depots, not stops."
            )

    def _drop_former_depots(self) -> None:
        """A depot that another has replaced is no stop, unless it has something to be carried."""
        idle = ~(self.demand > 0) | (self.columns.demand is None)
        idle &= ~(self.day.arrays.get("pickup", np.zeros(len(idle))) > 0) & self.is_stop
        rows = find_depots(self.sheet, self.columns, self.demand)
        if self.sheet.limits.capacity is not None:
            rows = np.append(rows, 0)  # an instance's first node
        rows = np.unique(rows[idle[rows]])
        self.is_stop[rows] = False
        if len(rows):
            self.notices.append(
                f"The file's own depot, on {self._lines(rows)}, is no longer one. It has no "
                "demand, so it is not visited."
            )

    def _check_day(self) -> None:
        for row, reason in self.day.faults.items():
            self._skip(row, reason)
        self.notices += self.day.notices
        if (windows := self.day.arrays.get("windows")) is None:
            return
        split = [row for row in self.depot_rows if windows[row, 0, 1] < windows[row, -1, 1]]
        if split:
            self.notices.append(
                f"A depot has one stretch of hours, so only the first on "
                f"{self._lines(np.array(split))} is used."
            )
        overnight = (windows[..., 0] < DAY) & (windows[..., 1] > DAY) & np.isfinite(windows[..., 1])
        late = np.flatnonzero(overnight.any(axis=1) & self.is_stop)
        if len(late) and self.positions.geographic:
            self.notices.append(f"The window passes midnight on {self._lines(late)}.")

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
        if self.sheet.uneven is not None and self.sheet.uneven.any():
            far = find_outliers(self.positions.values[rows], self.positions.geographic)
            for row in rows[far.stops][self.sheet.uneven[rows[far.stops]]].tolist():
                self._skip(row, "its cells seem shifted: it lies far off, and has too few or many")
        rows = np.flatnonzero(self.is_stop)
        places, lines = self.positions.values[rows], self.sheet.lines[rows]
        self.notices += far_warning(places, self.positions.geographic, self.ids[rows], lines)


def find_depots(sheet: Sheet, columns: Columns, demand: FloatArray) -> IntArray:
    """The rows that are marked as a depot. A customer may well be called "Warehouse"."""
    table = sheet.table
    if is_plan(table) and (noted := matching(cells_of(table["note"]), DEPOT_NOTE)).any():
        return np.flatnonzero(noted)
    unloaded = ~(demand > 0) if columns.demand else np.zeros(len(table), dtype=bool)
    names = [name for name in table.columns if name not in _amount_columns(columns)]
    labels = [name for name in names if name == columns.id or words.says(name, KINDS)]
    for group in [labels, *([name] for name in names if name not in labels)]:
        marked = np.zeros(len(table), dtype=bool)
        for name in group:
            rows = _marked(table[name], name == columns.id, unloaded, columns.demand is not None)
            marked[rows] |= len(rows) < len(table)
        if marked.any():
            return np.flatnonzero(marked)
    return np.arange(int(_starts_at_depot(sheet, columns, demand)))


def _amount_columns(columns: Columns) -> set[str | None]:
    return {columns.lat, columns.lon, columns.x, columns.y, columns.demand}


def _starts_at_depot(sheet: Sheet, columns: Columns, demand: FloatArray) -> bool:
    """As benchmark listings do: node 0, or node 1 with hours, is the only one without a demand."""
    if not (columns.id and columns.demand) or len(demand) < 3:
        return False
    first = sheet.table[columns.id].iloc[0].strip()
    numbered = first == "0" or (first == "1" and columns.x and columns.closes)
    return bool(numbered and demand[0] == 0 and not (demand[1:] == 0).any())


def _flagged(column: "pd.Series[str]") -> IntArray:
    """The one row that says yes in a column such as ``is_depot``."""
    flags = matching(sample_of(column), r"(?i)[01ynx]|true|false|yes|no").all()
    rows = np.flatnonzero(matching(cells_of(column), "(?i)1|true|yes|y|x"))
    return rows if flags and len(rows) == 1 else rows[:0]


def _marked(column: "pd.Series[str]", is_id: bool, unloaded: BoolArray, weighed: bool) -> IntArray:
    """The rows that one column calls a depot."""
    cells, name = cells_of(column), str(column.name)
    if words.says(name, words.DEPOT):
        return _flagged(column)
    rows = np.flatnonzero(matching(cells, f"(?:{words.DEPOT}|{words.WAREHOUSE}){_NUMBERED}"))
    labels, alone = is_id or words.says(name, KINDS), len(rows) == 1
    sure = matching(cells.take(rows), words.DEPOT) & (labels or (alone and not weighed))
    likely = (unloaded[rows] & (alone or labels)) | (alone and labels and not weighed)
    likely &= len(rows) <= _MOST_DEPOTS
    if (sure | likely).any():
        return np.asarray(rows[sure | likely])
    # "Main depot", at the top and with nothing to deliver.
    mentions = matching(cells[:2], rf"(?:.* )?(?:{words.DEPOT})(?: .*)?")
    return np.flatnonzero(mentions[:1] & unloaded[0] & ~mentions[-1])


def find_remarks(sheet: Sheet, columns: Columns, placed: BoolArray, demand: FloatArray) -> IntArray:
    """Totals, comments and further headings. Every other row without a position is reported."""
    sums = _sums(demand, placed) & (columns.demand is not None)
    # A total may sum planar coordinates too, and so seem to have a position.
    rows = np.flatnonzero(~placed | (sums & (np.arange(len(sums)) == len(sums) - 1)))
    cells = {name: cells_of(sheet.table[name].iloc[rows]) for name in sheet.table.columns}

    def cells_like(pattern: str) -> BoolArray:
        return np.array([matching(column, pattern) for column in cells.values()])

    used, worded = cells_like(r"(?s).+"), cells_like(r"(?s).*\pL.*")
    leading = used & (np.cumsum(used, axis=0) == 1)

    def starts_with(pattern: str) -> BoolArray:
        return np.asarray((leading & cells_like(pattern)).any(axis=0))

    # Total is also a chain of filling stations: a stop of that name has an id or a stop's demand.
    amount = demand[rows] if columns.demand else np.zeros(len(rows))
    huge = amount > np.nanmax(np.append(demand[placed], 0))
    labelled = starts_with(rf"(?:.*\W)?{words.TOTAL}(?:\W.*)?")
    bare = starts_with(rf"\W*{words.TOTAL}(?:\W*| ?[:(].*| \d.*)") & (worded.sum(axis=0) <= 2)
    totals = bare & (sums[rows] | huge | ~(amount > 0))
    totals |= labelled & sums[rows] & ~placed[rows]
    totals |= (used.sum(axis=0) == 1) & sums[rows]
    comments = starts_with(r"(?s)(?:#|//)(?:\s.*)?|\(\d+ rows?(?: affected)?\)") & ~placed[rows]
    units = (rows == 0) & (cells_like(_UNIT) | ~used).all(axis=0) & sheet.has_header
    headers = np.zeros(len(rows), dtype=bool)
    axis = cells[str(columns.lat or columns.x)]
    for index in np.flatnonzero(worded.sum(axis=0) >= 2)[:20_000] if sheet.has_header else ():
        if words.is_known(axis[index].as_py()):
            headers[index] = _repeats_header(sheet, int(rows[index]))
    return np.asarray(np.sort(rows[totals | comments | units | headers | ~used.any(axis=0)]))


def _sums(demand: FloatArray, placed: BoolArray) -> BoolArray:
    """Which rows' demand is that of all the stops above, or of the block just above."""
    loads = np.where(
        placed & np.isfinite(demand), demand.clip(-limits.MAX_NUMBER, limits.MAX_NUMBER), 0
    )
    above = loads.cumsum() - loads
    breaks = np.maximum.accumulate(np.where(placed, 0, np.arange(len(placed))))
    block = above - np.append(0, above[breaks][:-1])
    several = placed.cumsum() - placed > 1
    return np.asarray(
        (np.isclose(demand, above) | np.isclose(demand, block)) & several & (demand > 0)
    )


def _repeats_header(sheet: Sheet, row: int) -> bool:
    cells = [re.sub(r"\s+", " ", cell).strip() for cell in sheet.table.iloc[row]]
    names = [name.casefold() for name in distinct_names(cells)]
    own = [name.casefold() for name in sheet.table.columns]
    if all(not cell or a == b for cell, a, b in zip(cells, names, own, strict=True)):
        return True
    has_numbers = any(re.fullmatch(r"-?[\d.,:]+", cell) for cell in cells)
    if words.names_axes(cells) and not has_numbers:
        raise InputError(
            f"A second table, with other columns, starts on line {sheet.lines[row]}. "
            "Put all stops under one header, or each table in a file of its own."
        )
    return False
