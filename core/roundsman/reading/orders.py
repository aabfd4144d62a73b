"""From a sheet to stops. Every row becomes a stop, a depot, a remark or a skipped row."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, FloatArray, IntArray, Point, TextArray
from roundsman._support.phrases import count
from roundsman.errors import InputError
from roundsman.model.stops import ANY_TIME, BLANKS, Columns, DepotRow, Dialect, Skipped, Stops
from roundsman.reading import dates, limits
from roundsman.reading import vocabulary as words
from roundsman.reading.address_columns import GET_AN_EXTRACT, address_columns, is_located
from roundsman.reading.columns import guess_columns
from roundsman.reading.fleets import with_vehicles
from roundsman.reading.hours import YES, HourReader, read_windows, window_columns
from roundsman.reading.locating import account
from roundsman.reading.plan_layout import DEPOT_NOTE, is_plan
from roundsman.reading.positions import Positions, far_warning, find_outliers, read_positions
from roundsman.reading.sheet import PAIRED, AmountReader, Sheet, distinct_names, holds_amounts
from roundsman.reading.text import cells_of, filled, matching, quoted, sample_of
from roundsman.reading.times import DAY

_UNIT = r"(?i)[(\[]?(?:-|°|deg(?:rees)?|wgs ?84|kg|t|lbs?|pcs|units?|km|m[3³]?|l|min|text)[)\]]?"
_MOST_DEPOTS = 10  # more warehouses than these are customers of that kind
_MOST_IN_SHIPMENT = 3  # more rows that share a key are a group, such as a town or a day
_NUMBERED = r"[ _-]?\d{0,2}"
_MEANINGS = {
    "opens": "when service may start",
    "closes": "when it must have started",
    "window": "the time windows",
    "service": "the time at the stop",
    "pickup": "the pick-ups",
}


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
    amounts = AmountReader(sheet, decimal, notices=[*sheet.notices, *guesses])
    positions = read_positions(amounts, columns, geographic, swap)
    declined = {role for role, name in roles.items() if name == ""}
    stops = _OrderReader(amounts, positions, declined).stops()
    return stops if sheet.vehicles is None else with_vehicles(stops, sheet.vehicles)


def _ids(sheet: Sheet, columns: Columns) -> TextArray:
    """Without an id column, rows are numbered from 1. A blank id becomes ``row 7``."""
    if columns.id is None:
        return np.array(list(map(str, range(1, len(sheet.table) + 1))), dtype=object)
    ids: TextArray = cells_of(sheet.table[columns.id]).to_numpy(zero_copy_only=False)
    for row in np.flatnonzero(ids == ""):
        ids[row] = f"row {row + 1}"
    return ids


class _OrderReader:
    """Every row counts as a stop until one of the checks in `stops` rules it out."""

    def __init__(self, amounts: AmountReader, positions: Positions, declined: set[str]) -> None:
        self.declined = declined  # the roles for which no column is to be guessed
        self.amounts, self.sheet, self.notices = amounts, amounts.sheet, amounts.notices
        self.positions, self.columns = positions, positions.columns
        self.hours = HourReader(self.sheet, on_streets=positions.geographic)
        self.ids = _ids(self.sheet, self.columns)
        self.is_stop: BoolArray = np.ones(len(self.ids), dtype=bool)
        self.faults: dict[int, str] = {}  # the skipped rows
        self.depots: list[DepotRow] = []
        self.arrays: dict[str, Any] = {}  # over all rows, under their names in `Stops`

    def stops(self) -> Stops:
        sheet, columns, positions = self.sheet, self.columns, self.positions
        collected = self._read_amounts()
        self._take_remarks()
        self._skip(sheet.faults)
        unplaced = {row: why for row, why in positions.faults.items() if self.is_stop[row]}
        self.notices += account(sheet, unplaced, self.ids) if positions.geographic else []
        self._skip(unplaced)
        if (windows := read_windows(self.hours, columns)) is not None:
            self.arrays["windows"] = windows
        self._skip(self.hours.faults)  # as the faults above, these hold for a depot too
        self._take_depots()
        if columns.service:
            self.arrays["service"] = self.hours.durations(columns.service)
        self._skip(self.hours.faults | self.amounts.faults)
        days = self._read_dates()
        blank = self._note_blank_demands()
        self._note_hours(len(days))
        self._check_ending(blank)
        self._check_count()
        self._check_outliers()
        if collected is not None:
            demand = self.arrays["demand"]
            self.arrays |= {"demand": demand * ~collected, "pickup": demand * collected}
        rows = np.flatnonzero(self.is_stop)
        skipped = (Skipped(r, int(sheet.lines[r]), why) for r, why in sorted(self.faults.items()))
        arrays = {name: values[rows] for name, values in self.arrays.items()}
        if len(days) > 1 and not (columns.customer or "customer" in self.declined):
            customer = dates.guess_customer(sheet.table.iloc[rows], positions.values[rows])
            self.columns = replace(self.columns, customer=customer)
        return Stops(
            table=sheet.table,
            rows=rows,
            ids=self.ids[rows],
            coordinates=positions.values[rows],
            geographic=positions.geographic,
            columns=self.columns,
            days=days,
            skipped=tuple(skipped),
            notices=tuple(self.notices),
            dialect=Dialect(sheet.separator, self.amounts.decimal, sheet.encoding),
            limits=sheet.limits,
            name=sheet.name,
            matrix=sheet.matrix,
            depots=tuple(self.depots),
            fleet=sheet.fleet,
            limit_columns=sheet.unhonoured,
            lines=sheet.lines,
            types=sheet.types,
            notations={**sheet.notations, **self.amounts.notations, **self.hours.notations},
            address=address_columns(sheet) if is_located(sheet.table) else (),
            located=sheet.located,
            **arrays,
        )

    def _skip(self, faults: Mapping[int, str]) -> None:
        for row, reason in faults.items():
            if self.is_stop[row]:
                self.is_stop[row], self.faults[row] = False, reason

    def _read_amounts(self) -> BoolArray | None:
        """Read the demands, pick-ups and prizes. Returns the rows marked as pick-ups, if any."""
        table, marks, collected = self.sheet.table, self.columns.pickup, None
        names = {role: getattr(self.columns, role) for role in ("demand", "pickup", "prize")}
        if marks and not holds_amounts(table[marks]):
            collected = matching(cells_of(table[names.pop("pickup")]), f"{words.PICKUP_MARK}|{YES}")
            _refuse_pairs(table, self.columns, collected)
        self.arrays = {role: self._amounts(role, name) for role, name in names.items() if name}
        # Without a column each stop counts 1, unless the round only collects.
        self.arrays.setdefault("demand", np.full(len(table), float("pickup" not in self.arrays)))
        return collected

    def _amounts(self, role: str, name: str) -> FloatArray:
        cells = cells_of(self.sheet.table[name])
        values, given = self.amounts.read(name, cells), filled(cells)
        valid = (values >= 0) & (values <= limits.MAX_NUMBER)
        for row in np.flatnonzero(given & ~valid).tolist():
            value, cell = values[row], cells[row].as_py()
            fault = "negative" if value < 0 else "too large" if value > 0 else "not a number"
            if np.isnan(value) and re.fullmatch(r"[\d.,]+ ?[^\W\d]+", cell):
                fault = "not in the unit of the other rows"
            self.amounts.faults.setdefault(row, f"its {role} {quoted(cell)} is {fault}")
        return np.where(given, values, BLANKS.get(role, 0.0))

    def _take_remarks(self) -> None:
        rows = _find_remarks(self.sheet, self.columns, self.positions.placed, self.arrays["demand"])
        self.is_stop[rows] = False
        if len(rows):
            lines = self.sheet.lines_of(rows)
            self.notices.append(f"Not a stop but a total, a comment or a heading: {lines}.")

    def _take_depots(self) -> None:
        """The rows that the user or the format gives as depots, or else those marked as such."""
        given, windows = self.sheet.depot_rows, self.arrays.get("windows")
        marked = _find_depots(self.sheet.table, self.columns, self.arrays["demand"])
        rows = marked.tolist() if given is None else given
        places: dict[object, Point] = {}
        for row in (row for row in rows if self.is_stop[row]):
            place = tuple(self.positions.values[row].tolist())
            key = self.ids[row] if self.columns.id else place
            if key not in places:
                name = self.ids[row] if self.columns.id else depot_name(len(places))
                hours = ANY_TIME if windows is None else tuple(windows[row, 0].tolist())
                self.depots.append(DepotRow(name, places.setdefault(key, place), row, hours))
            elif places[key] != place:  # else the round is listed from the depot back to it
                self._skip({row: "it is a depot, and another depot has the same id"})
            self.is_stop[row] = False
        if given:
            self._drop_former_depots(marked)
        if given is None and self.depots:
            lines = self.sheet.lines_of([depot.row for depot in self.depots])
            self.notices.append(
                f"The row on {lines} is the file's depot, not a stop."
                if len(self.depots) == 1
                else f"The rows on {lines} are the file's depots, not stops."
            )

    def _drop_former_depots(self, rows: IntArray) -> None:
        """A depot that another has replaced is no stop, unless it has something to be carried."""
        idle = ~(self.arrays["demand"] > 0) | (self.columns.demand is None)
        idle &= ~(self.arrays.get("pickup", np.zeros(len(idle))) > 0) & self.is_stop
        if self.sheet.limits.capacity is not None:
            rows = np.append(rows, 0)  # an instance's first node
        rows = np.unique(rows[idle[rows]])
        self.is_stop[rows] = False
        if len(rows):
            self.notices.append(
                f"The file's own depot, on {self.sheet.lines_of(rows)}, is no longer one. It has "
                "no demand, so it is not visited."
            )

    def _read_dates(self) -> tuple[str, ...]:
        """Give each stop its day, and count its windows from that day's midnight."""
        table, name = self.sheet.table, self.columns.date
        timed = window_columns(table, self.columns) if self.hours.days else []
        guessing = name is None and "date" not in self.declined
        if timed and (guessing or name in timed):
            of_stops = np.where(self.is_stop[:, None, None], self.arrays["windows"], ANY_TIME)
            cells = dates.dates_of_windows(of_stops, self.hours.days)
            name = timed[0] if name or len(set(cells) - {""}) > 1 else None
        elif name:
            cells = cells_of(table[name]).to_numpy(zero_copy_only=False)
        labels = dates.labels_of(cells[self.is_stop]) if name else {}
        if not (days := tuple(dict.fromkeys(labels.values()))):
            self.columns = replace(self.columns, date=None)
            self.notices += dates.other_dates(table) if guessing else []
            return ()
        self.columns, blank = replace(self.columns, date=name), days[0] * (len(days) == 1)
        own = self.arrays["dates"] = np.array([labels.get(c, blank) for c in cells], dtype=object)
        undated = np.flatnonzero(own == "").tolist()
        self._skip(dict.fromkeys(undated, f"it has no date in {quoted(name)}"))
        if timed and len(days) > 1:
            own = np.where(self.is_stop, own, np.arange(len(own)).astype(str))
            windows = self.arrays["windows"] = dates.from_own_midnight(self.arrays["windows"], own)
            self.depots = [d._replace(hours=tuple(windows[d.row, 0].tolist())) for d in self.depots]
        return days

    def _note_blank_demands(self) -> BoolArray:
        """Returns the rows whose demand is blank."""
        if (name := self.columns.demand) is None:
            return np.zeros_like(self.is_stop)
        blank = ~filled(cells_of(self.sheet.table[name]))
        if len(rows := np.flatnonzero(self.is_stop & blank)):
            self.notices.append(
                f"{quoted(name)} is blank for {count(len(rows), 'stop')} "
                f"({self.sheet.lines_of(rows)}). Such a stop is visited, with a demand of 0."
            )
        return blank

    def _note_hours(self, n_days: int) -> None:
        self.notices += _roles_notice(self.columns, self.hours) + self.hours.notices
        if n_days < 2 and (first := self.hours.first_of_several):
            self.notices.append(
                f"The times fall on several dates, and count from midnight on {first}."
            )
        if (windows := self.arrays.get("windows")) is None:
            return
        if split := [d.row for d in self.depots if d.hours[1] < windows[d.row, -1, 1]]:
            lines = self.sheet.lines_of(split)
            self.notices.append(
                f"A depot has one stretch of hours, so only the first on {lines} is used."
            )
        overnight = (windows[..., 0] < DAY) & (windows[..., 1] > DAY) & np.isfinite(windows[..., 1])
        late = np.flatnonzero(overnight.any(axis=1) & self.is_stop)
        if len(late) and self.positions.geographic:
            self.notices.append(f"The window passes midnight on {self.sheet.lines_of(late)}.")

    def _check_ending(self, blank: BoolArray) -> None:
        """A file that stops in the middle of a row has lost all the rows after it, too."""
        last = len(self.is_stop) - 1
        if not self.sheet.cut_short or not (self.is_stop[last] or last in self.faults):
            return
        where = f"in the middle of line {self.sheet.lines[last]}"
        begun = np.isfinite(self.positions.values[last]).any()
        if last > 0 and begun and (last in self.positions.faults or blank[last]):
            raise InputError(
                f"The file is cut short {where}, so stops may be missing. Copy or export it "
                "again or, if nothing is missing, complete that line."
            )
        self.notices.append(f"The file ends {where}. Check that it was not cut short.")

    def _check_count(self) -> None:
        limits.check_rows(int(self.is_stop.sum()), spare=0)
        if self.is_stop.any():
            return
        if not self.faults:
            raise InputError("The file has no stops, only a depot or totals. Add a row per stop.")
        first = sorted(self.faults.items())[:3]
        examples = (f"On line {self.sheet.lines[row]}, {why}." for row, why in first)
        remedy = (
            "Mend the rows, or choose other columns on the Stops page. (--lat, --lon, --demand)"
        )
        if not self.positions.placed.any() and address_columns(self.sheet):
            remedy = "Does the map cover them?" if self.sheet.located else GET_AN_EXTRACT
        raise InputError(
            f"The file has no stops that can be planned. {' '.join(examples)} {remedy}"
        )

    def _check_outliers(self) -> None:
        places, geographic = self.positions.values, self.positions.geographic
        if (uneven := self.sheet.uneven) is not None and uneven.any():
            rows = np.flatnonzero(self.is_stop)
            far = rows[find_outliers(places[rows], geographic).stops]
            why = "its cells seem shifted: it lies far off, and has too few or many"
            self._skip(dict.fromkeys(far[uneven[far]].tolist(), why))
        ids, lines = self.ids[self.is_stop], self.sheet.lines[self.is_stop]
        self.notices += far_warning(places[self.is_stop], geographic, ids, lines)


def _roles_notice(columns: Columns, hours: HourReader) -> list[str]:
    """The guesses: all but the columns that carry their role's own name."""
    units = {"service": f", in {hours.notations[columns.service].unit}"} if columns.service else {}
    shown = [
        f"{quoted(name)} as {meaning}{units.get(role, '')}"
        for role, meaning in _MEANINGS.items()
        if (name := getattr(columns, role)) and name.casefold() != role
    ]
    advice = "If that is wrong, choose other columns. (--opens, --closes, --service, --pickup)"
    return [f"Read {'; '.join(shown)}. {advice}"] if shown else []


def tied_rows(keys: "pd.Series[str]", collected: BoolArray, places: pd.DataFrame) -> BoolArray:
    """The pick-ups whose key only a few rows have, among them a delivery at another place."""
    few = keys.map(keys.value_counts()).le(_MOST_IN_SHIPMENT) & keys.str.strip().ne("")
    together = pd.concat([places, keys], axis=1).duplicated(keep=False)
    return np.asarray(few & keys.isin(keys[~collected]) & ~together & collected)


def _refuse_pairs(table: pd.DataFrame, columns: Columns, collected: BoolArray) -> None:
    """Refuse pick-ups that name their delivery, or that share an id with one somewhere else."""
    places = table[list(set(columns.axes))]

    def ties(name: str) -> bool:
        if words.names_pair(name):
            return name not in places and bool(filled(cells_of(table[name]))[collected].any())
        if words.id_rank(name) not in (0, 1) and not words.says(name, words.SHIPMENT):
            return False
        return bool(collected.any() and tied_rows(table[name], collected, places)[collected].all())

    for name in filter(ties, table.columns):
        raise InputError(
            f"{quoted(columns.pickup)} marks pick-ups, and {quoted(name)} ties them to deliveries. "
            f"{PAIRED} To plan every row as a delivery, choose no pick-up column. (--pickup '')"
        )


def depot_name(rank: int) -> str:
    """For depots without ids: ``depot``, ``depot 2`` and so on."""
    return f"depot {rank + 1}" if rank else "depot"


def _find_depots(table: pd.DataFrame, columns: Columns, demand: FloatArray) -> IntArray:
    """The rows that are marked as a depot. A customer may well be called "Warehouse"."""
    if is_plan(table) and (noted := matching(cells_of(table["note"]), DEPOT_NOTE)).any():
        return np.flatnonzero(noted)
    unloaded = ~(demand > 0) if columns.demand else np.zeros(len(table), dtype=bool)
    names = [n for n in table.columns if n not in (*columns.axes, columns.demand)]
    labels = [name for name in names if name == columns.id or words.says(name, words.KINDS)]
    for group in [labels, *([name] for name in names if name not in labels)]:
        marked = np.zeros(len(table), dtype=bool)
        for name in group:
            rows = _marked(table[name], name in labels, unloaded, columns.demand is not None)
            marked[rows] |= len(rows) < len(table)
        if marked.any():
            return np.flatnonzero(marked)
    # In benchmark listings node 0, or node 1 with hours, is the only one without a demand.
    first = table[columns.id].iloc[0].strip() if columns.id and columns.demand else ""
    numbered = first == "0" or (first == "1" and columns.x and columns.closes)
    zeros = np.flatnonzero(demand == 0)
    return zeros if numbered and len(demand) > 2 and zeros.tolist() == [0] else zeros[:0]


def _marked(column: "pd.Series[str]", labels: bool, unloaded: BoolArray, weighed: bool) -> IntArray:
    """The rows that one column calls a depot. ``labels`` says that it holds their ids or kinds."""
    cells = cells_of(column)
    if words.says(str(column.name), words.DEPOT):  # such as ``is_depot``, where one row says yes
        flags = matching(sample_of(column), r"(?i)[01ynx]|true|false|yes|no").all()
        rows = np.flatnonzero(matching(cells, "(?i)1|true|yes|y|x"))
        return rows if flags and len(rows) == 1 else rows[:0]
    rows = np.flatnonzero(matching(cells, f"(?:{words.DEPOT}|{words.WAREHOUSE}){_NUMBERED}"))
    alone = len(rows) == 1
    sure = matching(cells.take(rows), words.DEPOT) & (labels or (alone and not weighed))
    likely = (unloaded[rows] & (alone or labels)) | (alone and labels and not weighed)
    likely &= len(rows) <= _MOST_DEPOTS
    if (sure | likely).any():
        return np.asarray(rows[sure | likely])
    # "Main depot", at the top and with nothing to deliver.
    mentions = matching(cells[:2], rf"(?:.* )?(?:{words.DEPOT})(?: .*)?")
    return np.flatnonzero(mentions[:1] & unloaded[0] & ~mentions[-1])


def _find_remarks(
    sheet: Sheet, columns: Columns, placed: BoolArray, demand: FloatArray
) -> IntArray:
    """Totals, comments and further headings. Every other row without a position is reported."""
    sums = _sums(demand, placed) & (columns.demand is not None)
    # A total may sum planar coordinates too, and so seem to have a position.
    rows = np.flatnonzero(~placed | (sums & (np.arange(len(sums)) == len(sums) - 1)))
    if not len(rows):
        return rows
    cells = {name: cells_of(column) for name, column in sheet.table.iloc[rows].items()}
    if is_located(sheet.table):
        del cells["match"]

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
    remarks = totals | comments | units | ~used.any(axis=0)
    for index in np.flatnonzero(worded.sum(axis=0) >= 2)[:20_000] if sheet.has_header else ():
        if words.is_known(cells[columns.axes[0]][index].as_py()):
            remarks[index] |= _repeats_header(sheet, int(rows[index]))
    return np.asarray(rows[remarks])


def _sums(demand: FloatArray, placed: BoolArray) -> BoolArray:
    """Which rows' demand is that of all the stops above, or of the block just above."""
    bounded = demand.clip(-limits.MAX_NUMBER, limits.MAX_NUMBER)
    loads = np.where(placed & np.isfinite(demand), bounded, 0)
    above = loads.cumsum() - loads
    breaks = np.maximum.accumulate(np.where(placed, 0, np.arange(len(placed))))
    block = above - np.append(0, above[breaks][:-1])
    several = placed.cumsum() - placed > 1
    equal = np.isclose(demand, above) | np.isclose(demand, block)
    return np.asarray(equal & several & (demand > 0))


def _repeats_header(sheet: Sheet, row: int) -> bool:
    cells = [cell.strip() for cell in sheet.table.iloc[row]]
    names = zip(cells, distinct_names(cells), sheet.table.columns, strict=True)
    if all(name.casefold() == own.casefold() for cell, name, own in names if cell):
        return True
    has_numbers = any(re.fullmatch(r"-?[\d.,:]+", cell) for cell in cells)
    if words.names_axes(cells) and not has_numbers:
        raise InputError(
            f"A second table, with other columns, starts on line {sheet.lines[row]}. "
            "Put all stops under one header, or each table in a file of its own."
        )
    return False
