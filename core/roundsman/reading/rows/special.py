"""Rows that are not stops: the depot, totals, comments and repeated headers."""

import re

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.model.stops import Columns
from roundsman.reading import limits
from roundsman.reading import vocabulary as words
from roundsman.reading.cells.text import cells_of, matching, sample_of
from roundsman.reading.day_vocabulary import KINDS
from roundsman.reading.plan_layout import DEPOT_NOTE, is_plan
from roundsman.reading.sheet import Sheet, distinct_names

_UNIT = r"(?i)[(\[]?(?:-|°|deg(?:rees)?|wgs ?84|kg|t|lbs?|pcs|units?|km|m[3³]?|l|min|text)[)\]]?"
_MOST_DEPOTS = 10  # more warehouses than these are customers of that kind
_NUMBERED = r"[ _-]?\d{0,2}"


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
    if words.names_axes(cells):
        raise InputError(
            f"A second table, with other columns, starts on line {sheet.lines[row]}. "
            "Put all stops under one header, or each table in a file of its own."
        )
    return False
