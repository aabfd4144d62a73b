"""The plan as the user's own table, with the plan's columns added: as CSV, or as a workbook."""

import codecs
import datetime
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from roundsman._support.arrays import TextArray
from roundsman._support.phrases import hours_and_minutes
from roundsman.errors import InputError
from roundsman.model.stops import CellType, Stops
from roundsman.model.trips import Trip
from roundsman.planning.days import Days
from roundsman.planning.plan import Plan
from roundsman.reading import column_numbers
from roundsman.reading import plan_layout as layout
from roundsman.reading.numbers import EITHER_MARK
from roundsman.reading.text import Moment, cells_of, matching, moment_of
from roundsman.writing.itinerary import break_on, left_out, printable

Value = str | float | int | Moment | None
Row = Sequence[Value]
_WHOLE = r"-?\d{1,15}"  # that a float holds exactly
_FRACTION = r"-?\d{1,15}(?:\.\d+)?(?:[eE][+-]?\d\d?)?"
_TIMES = layout.DAY_COLUMNS[1:]
_MAX_ROWS = 1_048_575  # under the header
_MAX_TEXT = 32_767
_MAX_SHEET_NAME = 31
_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm",
    datetime.timedelta: "[hh]:mm",
}


def plan_table(plan: Plan | Days, table: pd.DataFrame | None = None) -> pd.DataFrame:
    """Every source row as text, then ``vehicle``, ``trip``, ``sequence`` and ``note``.

    The three numbers count from 1. They are missing where a row is not visited, and its note says
    why. The note of a stop beside the break says when that is. With a clock or a fleet table,
    ``vehicle_name``, ``arrival``, ``start`` and ``departure`` follow. If some limit was waived, the
    first row says so in ``not_checked``. ``table`` stands in for the source's rows.
    """
    days = Days.of(plan)
    table, stops = days.stops.table if table is None else table, days.stops
    visits = np.zeros((len(table), 3), dtype=np.int64)
    texts = defaultdict[str, TextArray](lambda: np.full(len(table), "", dtype=object))
    for day, own in days.items():
        visits[stops.rows[days.stops_of(day)]] = own.visits().to_numpy()
        timed = own.problem.travel.has_clock or own.problem.fleet.table is not None
        for name, cells in ({"note": _notes(own)} | (_day(own) if timed else {})).items():
            texts[name][days.rows_of(day)] = cells
        if own.caveats:
            texts[layout.CAVEAT_COLUMN][0] = " ".join(own.caveats)
    for day, error in days.failures.items():
        texts["note"][stops.rows[days.stops_of(day)]] = f"not planned: its day has no plan. {error}"
    added: dict[str, Any] = {
        name: pd.arrays.IntegerArray(values.copy(), values == 0)
        for name, values in zip(layout.PLAN_COLUMNS, visits.T, strict=False)
    }
    added |= {name: pd.array(cells, dtype="str") for name, cells in texts.items()}
    return layout.renamed_for_plan(table, added).assign(**added)


def _notes(plan: Plan) -> TextArray:
    stops = plan.problem.stops
    notes = np.full(len(stops.table), "not a stop", dtype=object)
    notes[stops.rows] = ""
    for stop, reason in plan.reasons.items():
        notes[stops.rows[stop]] = f"left out: {reason}"
    for trip in plan.trips:
        if rest := break_on(plan, trip):
            row = stops.rows[trip.stops[min(rest.rank, len(trip.stops)) - 1]]
            notes[row] = rest.note("before" if rest.rank <= len(trip.stops) else "after")
    for leaver in (each for each in plan.left_zone if each.reason):
        row, away = stops.rows[leaver.stop], f"away from its usual vehicle: {leaver.reason}"
        notes[row] = "; ".join(filter(None, [notes[row], away]))
    for own, used in zip(stops.depots, plan.problem.depots, strict=False):
        moved = "not used: the depot was at {:.9g},{:.9g}".format(*used.position)
        notes[own.row] = layout.DEPOT_NOTE if own.position == used.position else moved
    for skipped in stops.skipped:
        notes[skipped.row] = f"not planned: {skipped.reason}"
    return notes


def _day(plan: Plan) -> dict[str, TextArray]:
    """Times run on past midnight, as 25:30, which sorts and which spreadsheets read."""
    stops = plan.problem.stops
    cells = np.full((len(layout.DAY_COLUMNS), len(stops.table)), "", dtype=object)
    for trip in plan.trips:
        rows = stops.rows[trip.stops]
        cells[0, rows] = plan.problem.fleet.name(trip.vehicle - 1)
        for column, times in enumerate((trip.arrivals, trip.starts, trip.departures), start=1):
            if times is not None:
                cells[column, rows] = [hours_and_minutes(minutes) for minutes in times.tolist()]
    return dict(zip(layout.DAY_COLUMNS, cells, strict=True))


def csv_bytes(plan: Plan | Days) -> bytes:
    stops = Days.of(plan).stops
    # A workbook's 1.125 stays a fraction, even beside a 12,5 that was typed as text.
    typed = [] if stops.types is None else list(stops.types.columns)
    mixed = [name for name in typed if stops.table[name].str.contains(",", regex=False).any()]
    return table_as_csv(plan_table(plan, unambiguous_table(stops, mixed)), stops.dialect.separator)


def unambiguous_table(stops: Stops, names: Iterable[str] | None = None) -> pd.DataFrame:
    """The stops' table with each amount like ``1.250`` written as ``1250`` or as ``1.2500``."""
    table = stops.table.copy()
    typed = [] if stops.types is None else list(stops.types.columns)
    timed = (stops.columns.opens, stops.columns.closes, stops.columns.service)
    for name in {*stops.notations, *typed} - {stops.columns.id, *timed} if names is None else names:
        doubtful = matching(cells_of(table[name]), EITHER_MARK + r"(?:\D.*)?")
        if doubtful.any():
            cells = table.loc[doubtful, name].str.strip()
            small = np.abs(column_numbers(stops, name)[doubtful]) < 1000
            padded = cells.str.replace(r"^(\D?\d+[.,]\d{3})", r"\g<1>0", regex=True)
            ungrouped = cells.str.replace("[.,]", "", n=1, regex=True)
            table.loc[doubtful, name] = padded.where(small, ungrouped)
    return table


def table_as_csv(table: pd.DataFrame, separator: str = ",") -> bytes:
    """UTF-8, with the byte-order mark that Excel needs only if there are accents to protect."""
    safe = table.astype("str").fillna("").apply(layout.escaped)
    header = layout.escaped(pd.Series(table.columns, dtype="str")).tolist()
    text = safe.to_csv(index=False, header=header, sep=separator, lineterminator="\r\n")
    return (b"" if text.isascii() else codecs.BOM_UTF8) + text.encode()


def typed_columns(plan: Plan | Days, moments: bool = False) -> dict[str, list[Value]]:
    """`plan_table` for formats that tell numbers from text, and perhaps ``moments`` from both.

    A cell that came with a type keeps it. Among the others, ids and the like of 007 stay text.
    """
    stops, table = Days.of(plan).stops, plan_table(plan)
    columns: dict[str, list[Value]] = {
        name: _with_own_types(_typed(stops, source), stops, source, moments)
        for source, name in zip(stops.table.columns, table.columns, strict=False)
    }
    for name in table.columns[len(columns) :]:
        cells = table[name].astype(object).where(table[name].notna(), None).tolist()
        timed = moments and name in _TIMES
        columns[name] = [cell and moment_of(f"{cell}:00") for cell in cells] if timed else cells
    return columns


def _with_own_types(values: list[Value], stops: Stops, name: str, moments: bool) -> list[Value]:
    if stops.types is None or name not in stops.types:
        return values
    is_id, texts = name == stops.columns.id, stops.table[name].tolist()
    exact = matching(cells_of(stops.table[name]), _WHOLE if is_id else _FRACTION)
    for row, kind in enumerate(stops.types[name].tolist()):
        if kind == CellType.MOMENT and moments:
            values[row] = moment_of(texts[row])
        elif kind == CellType.NUMBER and exact[row] and (moments or not is_id):
            value = float(texts[row])
            values[row] = int(value) if value.is_integer() and abs(value) < 1e15 else value
    return values


def _typed(stops: Stops, name: str) -> list[Value]:
    column, roles = stops.table[name], stops.columns
    values = column.to_numpy(object, copy=True)
    if name == roles.id:
        return list(values)
    cells = cells_of(column)
    read = {
        roles.lat or roles.x: stops.coordinates[:, 0],
        roles.lon or roles.y: stops.coordinates[:, 1],
        roles.demand: stops.demand,
    }
    if name in read and (name == roles.demand or len(read) == 3):
        # What was read, so that 1.250 is never again open to doubt.
        bare = matching(cells, r"[+-]?[\d.,]+")
        if name == roles.demand:
            bare |= matching(cells, r".*\d[.,]\d{3}\D+")
        values[stops.rows[bare[stops.rows]]] = read[name][bare[stops.rows]].tolist()
        return list(values)
    if stops.types is not None:  # the file said which cells are numbers
        return list(values)
    mark = stops.dialect.decimal
    plain = matching(cells, rf"-?(?:0|[1-9]\d{{0,8}})(?:\{mark}\d{{0,5}}[1-9])?")
    if (plain | matching(cells, "")).all():
        values[plain] = [float(cell.replace(",", ".")) for cell in cells.filter(plain).to_pylist()]
    return [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]


def check_fits_workbook(stops: Stops) -> None:
    if len(stops.table) > _MAX_ROWS:
        raise InputError(
            f"A workbook holds {_MAX_ROWS:,} rows, and the plan has {len(stops.table):,}. "
            "Write it as .csv."
        )
    for name, cells in stops.table.items():
        if cells.str.len().max() > _MAX_TEXT:
            raise InputError(
                f"A workbook's cell holds {_MAX_TEXT:,} characters, and one in '{name}' has more. "
                "Write the plan as .csv."
            )


def workbook_bytes(plan: Plan | Days) -> bytes:
    """A summary, the whole table, and a sheet for each vehicle or else for each day."""
    buffer, columns = io.BytesIO(), typed_columns(plan, moments=True)
    if isinstance(plan, Plan):
        summary = list(_summary(plan))
        names = {vehicle: plan.problem.fleet.name(vehicle - 1) for vehicle in plan.days}
        sheets = (list(_vehicle(plan, day, columns)) for day in plan.days.values())
    else:
        summary, names = list(_summary_of_days(plan)), dict(enumerate(plan, start=1))
        sheets = (list(_all_vehicles(own)) for own in plan.values())
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        _add_sheet(book, "Summary", summary, is_table=False)
        _add_sheet(book, "Plan", [list(columns), *zip(*columns.values(), strict=True)])
        for name, rows in zip(_sheet_names(names), sheets, strict=True):
            _add_sheet(book, name, rows, is_table=isinstance(plan, Plan))
    return buffer.getvalue()


def _sheet_names(wanted: Mapping[int, str]) -> Iterator[str]:
    """These names as far as Excel allows. Their numbers tell apart those that then collide."""
    taken = {"", "summary", "plan", "history"}
    for number, typed in wanted.items():
        name = re.sub(r"[][:*?/\\]", " ", printable(typed))[:_MAX_SHEET_NAME].strip(" '")
        while name.casefold() in taken:
            name = f"{number} {name}"[:_MAX_SHEET_NAME].strip(" '")
        taken.add(name.casefold())
        yield name


def _add_sheet(book: Any, name: str, rows: Sequence[Row], is_table: bool = True) -> None:
    """Text is never taken for a formula or a link. A heading comes first, or after an empty row."""
    sheet = book.add_worksheet(name)
    bold = book.add_format({"bold": True, "bottom": 1, "bg_color": "#E8EEF2"})
    moments = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}
    for row, values in enumerate(rows):
        style = None if row and rows[row - 1] else bold
        for column, value in enumerate(values):
            if isinstance(value, str) and value.startswith("<r>"):  # XlsxWriter's own markup
                sheet.write_rich_string(row, column, value[:1], book.add_format(), value[1:])
            elif isinstance(value, str) and value:
                sheet.write_string(row, column, value, style)
            else:
                sheet.write(row, column, value, moments.get(type(value)))
    for column, cells in enumerate(zip_longest(*rows[:200])):
        sheet.set_column(column, column, np.clip(max(len(str(each)) for each in cells) + 3, 9, 45))
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.set_footer("&C&A, page &P of &N")
    if is_table:
        sheet.freeze_panes(1, 0)
        sheet.repeat_rows(0)
        sheet.autofilter(0, 0, len(rows) - 1, len(rows[0]) - 1)


def _time_cell(minutes: float) -> Value:
    """A time as a workbook holds it."""
    return moment_of(f"{hours_and_minutes(minutes)}:00")


def _measure(name: str, plan: Plan) -> str:
    unit = plan.problem.travel.unit
    return f"{name} ({unit})" if unit else name


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 2 if abs(value) >= 1 else 6)


def _summary(plan: Plan) -> Iterator[Row]:
    stops, timed = plan.problem.stops, plan.problem.travel.has_clock
    yield ["Plan for", stops.name]
    for caveat in plan.caveats:
        yield ["Note", caveat]
    yield ["Stops", len(stops)]
    if plan.problem.optional.any():
        yield ["Stops left out", len(plan.left_out)]
    yield ["Rows not planned", len(stops.skipped)]
    yield ["Vehicles", plan.vehicles]
    yield ["Trips", len(plan.trips)]
    yield [_measure("Total distance", plan), _rounded(plan.distance)]
    yield [_measure("Busiest vehicle", plan), _rounded(plan.longest)]
    if plan.problem.objective == "cost":
        yield ["Cost", _rounded(plan.cost)]
    for depot in plan.problem.depots:
        yield ["Depot", *(round(value, 7) for value in depot.position), depot.name]
    yield []
    names = ["Vehicle", "Trip", "Stops", "Load", _measure("Distance", plan), "Minutes" * timed]
    yield [*names, "Name", *["Leaves", "Ends"] * timed]
    for trip in plan.trips:
        name, times = plan.problem.fleet.name(trip.vehicle - 1), trip.schedule.departures
        amounts = map(_rounded, (trip.load, trip.distance, trip.minutes))
        hours = [] if times is None else [_time_cell(times[0]), _time_cell(times[-1])]
        yield [trip.vehicle, trip.number, len(trip.stops), *amounts, name, *hours]
    skipped = [(row.line, row.reason) for row in stops.skipped[: _MAX_ROWS - len(plan.trips) - 20]]
    for heading, rows in ("Stop left out", left_out(plan)), ("Line not planned", skipped):
        if rows:
            yield from [[], [heading, "Reason"], *rows]


def _summary_of_days(days: Days) -> Iterator[Row]:
    first = next(iter(days.values()))
    yield ["Plans for", days.stops.name]
    yield from (["Note", caveat] for caveat in first.caveats)
    yield [_measure("Total distance", first), _rounded(days.distance)]
    yield ["Same driver", _rounded(days.same_driver)]
    yield ["Rows not planned", len(days.stops.skipped)]
    yield []
    table = days.table().rename(columns={"Distance": _measure("Distance", first)})
    yield from [list(table.columns), *table.itertuples(index=False)]
    if days.failures:
        yield from [[], ["Day without a plan", "Reason"]]
        yield from ([day, str(error)] for day, error in days.failures.items())


def _all_vehicles(plan: Plan) -> Iterator[Row]:
    """Each vehicle's day under a header of its own, which begins with its name."""
    columns = typed_columns(plan, moments=True)
    for vehicle, day in plan.days.items():
        header, *rows = _vehicle(plan, day, columns)
        yield [plan.problem.fleet.name(vehicle - 1), *header]
        yield from [*([None, *row] for row in rows), []]


def _vehicle(plan: Plan, day: list[Trip], columns: dict[str, list[Value]]) -> Iterator[Row]:
    """The day in driving order, from each departure to each drive back, so that legs add up."""
    problem, stops = plan.problem, plan.problem.stops
    own = dict(list(columns.items())[: stops.table.shape[1]])
    clock_names = ["arrival (minutes)", *_TIMES] * problem.travel.has_clock
    yield ["trip", "sequence", *own, _measure("leg", plan), *clock_names, "note"]
    for trip in day:
        schedule, rest = trip.schedule, break_on(plan, trip)
        if schedule.departures is not None:
            leaving = f"leave {problem.place_name(schedule.places[0])}"
            blanks = [None] * (len(own) + 5)  # up to the column "departure"
            yield [trip.number, *blanks, _time_cell(schedule.departures[0]), leaving]
        for rank, place in enumerate(trip.places[1:], start=1):
            is_stop = place < len(stops)
            row = stops.rows[place] if is_stop else problem.depots[place - len(stops)].row
            cells = [None if row is None else values[row] for values in own.values()]
            remarks = [f"drive to {problem.place_name(place)}"] * (not is_stop)
            remarks += [rest.note()] if rest and rest.rank == rank else []
            times = (schedule.arrivals, schedule.starts, schedule.departures)
            minutes = [each[rank] for each in times if each is not None]
            clocks = [*(round(first) for first in minutes[:1]), *map(_time_cell, minutes)]
            leg, sequence = _rounded(schedule.legs[rank - 1]), rank if is_stop else None
            yield [trip.number, sequence, *cells, leg, *clocks, "; ".join(remarks)]
