"""The plan as the user's own table, with four columns added."""

import codecs
from collections.abc import Iterable

import numpy as np
import pandas as pd

from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.reading import column_numbers
from roundsman.reading.cells.numbers import EITHER_MARK
from roundsman.reading.cells.text import cells_of, matching
from roundsman.reading.plan_layout import DEPOT_NOTE, PLAN_COLUMNS, escaped, renamed_for_plan

Value = str | float | int | None


def plan_table(plan: Plan) -> pd.DataFrame:
    """Every source row as text, then ``vehicle``, ``trip``, ``sequence`` and ``note``.

    The three numbers count from 1. They are missing where a row is not a stop, and its note
    says why.
    """
    stops = plan.problem.stops
    visits = np.zeros((len(stops.table), 3), dtype=np.int64)
    visits[stops.rows] = plan.visits().to_numpy()
    notes = np.full(len(visits), "not a stop", dtype=object)
    notes[stops.rows] = ""
    if stops.depot_row is not None:
        notes[stops.depot_row] = DEPOT_NOTE
    for skipped in stops.skipped:
        notes[skipped.row] = f"not planned: {skipped.reason}"
    table = renamed_for_plan(stops.table)
    for name, values in zip(PLAN_COLUMNS, visits.T, strict=False):
        table[name] = pd.arrays.IntegerArray(values.copy(), values == 0)
    table["note"] = pd.array(notes, dtype="str")
    return table


def csv_bytes(plan: Plan) -> bytes:
    return table_as_csv(plan_table(plan), plan.problem.stops.dialect.separator)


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


def typed_columns(plan: Plan) -> dict[str, list[Value]]:
    """`plan_table` for formats that tell numbers from text. Ids, and the like of 007, stay text."""
    stops, table = plan.problem.stops, plan_table(plan)
    columns: dict[str, list[Value]] = {
        name: _typed(stops, source)
        for source, name in zip(stops.table.columns, table.columns, strict=False)
    }
    for name in PLAN_COLUMNS:
        columns[name] = table[name].astype(object).where(table[name].notna(), None).tolist()
    return columns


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
    mark = stops.dialect.decimal
    plain = matching(cells, rf"-?(?:0|[1-9]\d{{0,8}})(?:\{mark}\d{{0,5}}[1-9])?")
    if (plain | matching(cells, "")).all():
        values[plain] = [float(cell.replace(",", ".")) for cell in cells.filter(plain).to_pylist()]
    return [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
