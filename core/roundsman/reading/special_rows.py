"""Rows that are not stops: the depot, totals, comments and repeated headers."""

import re

import numpy as np
import pandas as pd

from roundsman.arrays import BoolArray, FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.reading import vocabulary as words
from roundsman.reading.cells import cells_of, filled, matching, sample_of
from roundsman.reading.plan_layout import DEPOT_NOTE, is_plan
from roundsman.reading.sheet import Sheet, distinct_names
from roundsman.stops import Columns

_KINDS = r"type|kind|role|category|tipo|typ|art|soort|categor\w+"
_NUMBERED = r"[ _-]?\d{0,2}"


def find_depots(sheet: Sheet, columns: Columns, demand: FloatArray) -> IntArray:
    """The rows that are marked as a depot. A customer may well be called "Warehouse"."""
    table = sheet.table
    if is_plan(table):
        return np.flatnonzero(matching(cells_of(table["note"]), DEPOT_NOTE))
    unloaded = ~(demand > 0) if columns.demand else np.zeros(len(table), dtype=bool)
    for name in sorted(table.columns, key=lambda name: name != columns.id):
        if name in (columns.lat, columns.lon, columns.x, columns.y, columns.demand):
            continue
        rows = _marked(table[name], name == columns.id, unloaded, columns.demand is not None)
        if 0 < len(rows) < len(table):
            return rows
    return np.zeros(0, dtype=np.int64)


def _marked(column: "pd.Series[str]", is_id: bool, unloaded: BoolArray, weighed: bool) -> IntArray:
    cells, name = cells_of(column), str(column.name)
    if (
        words.says(name, words.DEPOT)
        and matching(sample_of(column), r"(?i)[01ynx]|true|false|yes|no").all()
    ):
        rows = np.flatnonzero(matching(cells, "(?i)1|true|yes|y|x"))
        return rows if len(rows) == 1 else rows[:0]
    rows = np.flatnonzero(matching(cells, f"(?:{words.DEPOT}|{words.WAREHOUSE}){_NUMBERED}"))
    plain = matching(cells.take(rows), words.DEPOT)
    labels = is_id or words.says(name, _KINDS)
    alone = len(rows) == 1
    sure = plain & (labels or (alone and not weighed))
    likely = (unloaded[rows] & (alone or labels)) | (alone and labels and not weighed)
    return rows[sure | likely] if len(rows) <= 10 else rows[:0]


def find_remarks(sheet: Sheet, columns: Columns, placed: BoolArray, demand: FloatArray) -> IntArray:
    """Totals, comments and repeated headers. Every other row without a position is reported."""
    rows = np.flatnonzero(~placed)
    if placed.sum() > 2 and columns.demand:  # a total that sums the coordinates too
        last = np.flatnonzero(placed)[-1]
        if demand[last] > 0 and np.isclose(2 * demand[last], np.nansum(demand[placed])):
            rows = np.append(rows, last)
    part = sheet.table.iloc[rows]
    cells = [cells_of(part[name]) for name in part.columns]
    used = np.array([filled(column) for column in cells])
    worded = np.array([matching(column, r"(?s).*[\pL#].*") for column in cells])
    leading = worded & (np.cumsum(used, axis=0) == 1)  # the first filled cell, if it is text

    def starts_with(pattern: str) -> BoolArray:
        return np.asarray((leading & [matching(column, pattern) for column in cells]).any(axis=0))

    # Total is also a chain of filling stations: a stop of that name has an id or an address.
    totals = starts_with(words.TOTAL) & ((worded.sum(axis=0) == 1) | _sums(demand, rows, placed))
    comments = starts_with(r"(?s)(?:#|//)(?:\s.*)?") & ~placed[rows]
    bare_sums = (used.sum(axis=0) == 1) & _sums(demand, rows, placed)
    axis = cells[list(part.columns).index(columns.lat or columns.x)]
    headers = np.zeros(len(rows), dtype=bool)
    for index in np.flatnonzero(worded.sum(axis=0) >= 2)[:20_000] if sheet.has_header else ():
        if len(cell := axis[index].as_py()) < 80 and words.is_known(cell):
            headers[index] = _repeats_header(sheet, int(rows[index]))
    return np.sort(rows[totals | comments | bare_sums | headers | ~used.any(axis=0)])


def _sums(demand: FloatArray, rows: IntArray, placed: BoolArray) -> BoolArray:
    """Which rows' demand is that of all the others together."""
    total = np.nansum(demand[placed]) - np.where(placed[rows], demand[rows], 0)
    return np.asarray(np.isclose(demand[rows], total) & (placed.sum() > 1))


def _repeats_header(sheet: Sheet, row: int) -> bool:
    cells = [re.sub(r"\s+", " ", cell).strip() for cell in sheet.table.iloc[row]]
    names = [name.casefold() for name in distinct_names(cells)]
    own = [name.casefold() for name in sheet.table.columns]
    if all(not cell or a == b for cell, a, b in zip(cells, names, own, strict=True)):
        return True
    if words.names_axes(cells):
        raise InputError(
            f"A second table, with other columns, starts on line {sheet.lines[row]}. "
            "Put all stops under one header, or each table in a file of its own."
        )
    return False
