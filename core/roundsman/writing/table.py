"""The plan as the user's own table, with the plan's columns added."""

import codecs
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import TextArray
from roundsman._support.phrases import hours_and_minutes
from roundsman.model.stops import CellType, Stops
from roundsman.planning.plan import Plan
from roundsman.reading import column_numbers
from roundsman.reading.cells.numbers import EITHER_MARK
from roundsman.reading.cells.text import cells_of, matching
from roundsman.reading.cells.typed import Moment, moment_of
from roundsman.reading.plan_layout import (
    CAVEAT_COLUMN,
    DAY_COLUMNS,
    DEPOT_NOTE,
    PLAN_COLUMNS,
    escaped,
    renamed_for_plan,
)
from roundsman.writing.itinerary import break_before, break_note

Value = str | float | int | Moment | None
_WHOLE = r"-?\d{1,15}"  # that a float holds exactly
_FRACTION = r"-?\d{1,15}(?:\.\d+)?(?:[eE][+-]?\d\d?)?"
_TIMES = DAY_COLUMNS[1:]


def plan_table(plan: Plan) -> pd.DataFrame:
    """Every source row as text, then ``vehicle``, ``trip``, ``sequence`` and ``note``.

    The three numbers count from 1. They are missing where a row is not visited, and its note says
    why. The note of a stop beside the break says when that is. With a clock or a fleet table,
    ``vehicle_name``, ``arrival``, ``start`` and ``departure`` follow. If some limit was waived, the
    first row says so in ``not_checked``.
    """
    return _with_plan(plan.problem.stops.table, plan)


def _with_plan(table: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    problem = plan.problem
    visits = np.zeros((len(table), 3), dtype=np.int64)
    visits[problem.stops.rows] = plan.visits().to_numpy()
    added: dict[str, Any] = {
        name: pd.arrays.IntegerArray(values.copy(), values == 0)
        for name, values in zip(PLAN_COLUMNS, visits.T, strict=False)
    }
    texts = {"note": _notes(plan)}
    if problem.travel.has_clock or problem.fleet.table is not None:
        texts |= _day(plan)
    if plan.caveats:
        texts[CAVEAT_COLUMN] = np.full(len(table), "", dtype=object)
        texts[CAVEAT_COLUMN][0] = " ".join(plan.caveats)
    added |= {name: pd.array(cells, dtype="str") for name, cells in texts.items()}
    return renamed_for_plan(table, added).assign(**added)


def _notes(plan: Plan) -> TextArray:
    stops = plan.problem.stops
    notes = np.full(len(stops.table), "not a stop", dtype=object)
    notes[stops.rows] = ""
    for stop, reason in plan.reasons.items():
        notes[stops.rows[stop]] = f"left out: {reason}"
    for trip in plan.trips:
        if (rank := break_before(trip)) is not None:
            side = "before" if rank <= len(trip.stops) else "after"
            row = stops.rows[trip.stops[min(rank, len(trip.stops)) - 1]]
            notes[row] = break_note(plan, trip, side)
    for own, used in zip(stops.depots, plan.problem.depots, strict=False):
        moved = "not used: the depot was at {:.9g},{:.9g}".format(*used.position)
        notes[own.row] = DEPOT_NOTE if own.position == used.position else moved
    for skipped in stops.skipped:
        notes[skipped.row] = f"not planned: {skipped.reason}"
    return notes


def _day(plan: Plan) -> dict[str, TextArray]:
    """Times run on past midnight, as 25:30, which sorts and which spreadsheets read."""
    stops = plan.problem.stops
    cells = np.full((len(DAY_COLUMNS), len(stops.table)), "", dtype=object)
    for trip in plan.trips:
        rows = stops.rows[trip.stops]
        cells[0, rows] = plan.problem.fleet.name(trip.vehicle - 1)
        for column, times in enumerate((trip.arrivals, trip.starts, trip.departures), start=1):
            if times is not None:
                cells[column, rows] = [hours_and_minutes(minutes) for minutes in times.tolist()]
    return dict(zip(DAY_COLUMNS, cells, strict=True))


def time_cell(minutes: float) -> Value:
    """A time as a workbook holds it."""
    return moment_of(f"{hours_and_minutes(minutes)}:00")


def csv_bytes(plan: Plan) -> bytes:
    stops = plan.problem.stops
    # A workbook's 1.125 stays a fraction, even beside a 12,5 that was typed as text.
    typed = [] if stops.types is None else list(stops.types.columns)
    mixed = [name for name in typed if stops.table[name].str.contains(",", regex=False).any()]
    table = _with_plan(unambiguous_table(stops, mixed), plan)
    return table_as_csv(table, stops.dialect.separator)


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
            table.loc[doubtful, name] = padded.where(
                small, cells.str.replace("[.,]", "", n=1, regex=True)
            )
    return table


def table_as_csv(table: pd.DataFrame, separator: str = ",") -> bytes:
    """UTF-8, with the byte-order mark that Excel needs only if there are accents to protect."""
    safe = table.astype("str").fillna("").apply(escaped)
    header = escaped(pd.Series(table.columns, dtype="str")).tolist()
    text = safe.to_csv(index=False, header=header, sep=separator, lineterminator="\r\n")
    return (b"" if text.isascii() else codecs.BOM_UTF8) + text.encode()


def typed_columns(plan: Plan, moments: bool = False) -> dict[str, list[Value]]:
    """`plan_table` for formats that tell numbers from text, and perhaps ``moments`` from both.

    A cell that came with a type keeps it. Among the others, ids and the like of 007 stay text.
    """
    stops, table = plan.problem.stops, plan_table(plan)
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
