"""Changes to a table that leave its other cells read as before.

Rows of a second table, such as depots or late orders, are written in the columns and the notation
of the first. So is a cell that the user types over.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import clock
from roundsman.errors import InputError
from roundsman.model.stops import ANY_TIME, BLANKS, DAY_ROLES, CellType, Columns, Notation, Stops
from roundsman.reading.columns import NoCoordinatesError
from roundsman.reading.formats import Source, open_sheet
from roundsman.reading.hours import window_columns
from roundsman.reading.numbers import EITHER_MARK, read_angles, split_pairs
from roundsman.reading.orders import depot_name, stops_from_sheet
from roundsman.reading.sheet import (
    AmountReader,
    Sheet,
    column_numbers,
    distinct_names,
    holds_amounts,
)
from roundsman.reading.text import cells_of, moment_of, quoted
from roundsman.reading.times import MINUTES_IN
from roundsman.reading.vocabulary import words_of

_AS_ROWS = "Give them and the stops coordinates, or list them among the stops with the type depot."


def read_sheet(
    source: Source, name: str | None = None, sheet: str | None = None, encoding: str | None = None
) -> Sheet:
    """The table in ``source``, followed by the depots beside it. `read_stops` has the options."""
    found = open_sheet(source, name, sheet, encoding)
    if found.depots is None:
        return found
    try:
        return _with_depots(found, found.depots)
    except InputError as error:
        why = _AS_ROWS if isinstance(error, NoCoordinatesError) else error
        notice = f"The depots in {quoted(found.depots.name)} are not used. {why}"
        unread = (*found.unhonoured, found.depots.name)
        return replace(found, notices=(*found.notices, notice), depots=None, unhonoured=unread)


def _with_depots(sheet: Sheet, beside: Sheet) -> Sheet:
    stops = stops_from_sheet(replace(sheet, vehicles=None))
    depots = stops_from_sheet(replace(beside, depot_rows=()), demand="", pickup="", service="")
    for _, line, reason in depots.skipped:
        raise InputError(f"On line {line}, {reason}.")
    if stops.depots or stops.geographic != depots.geographic:
        raise InputError("The stops have a depot of their own, or another kind of coordinates.")
    ids = depots.ids.tolist() if depots.columns.id else list(map(depot_name, range(len(depots))))
    both = stops.appended(written_like(stops, depots, ids))
    if stops.columns.demand:
        both.table.loc[len(stops.table) :, stops.columns.demand] = ""
    return replace(
        sheet,
        table=both.table,
        lines=both.row_lines,
        types=both.types,
        uneven=None,
        depots=None,
        depot_rows=tuple(both.rows[len(stops) :].tolist()),
        notices=(*sheet.notices, f"The depots come from {quoted(beside.name)}."),
    )


def written_like(stops: Stops, other: Stops, ids: Sequence[str]) -> Stops:
    """``other`` under new ``ids``, with its table rewritten for `Stops.appended`.

    A column with a role takes the name and the notation that the role has in ``stops``. The others
    are matched whatever their case, accents and spacing.
    """
    read = {*other.columns.read_whole, *window_columns(other.table, other.columns)}
    ours = {words_of(name) or name: name for name in stops.table.columns}
    cells: dict[str | None, Sequence[str]] = {}
    for name in (name for name in other.table.columns if name not in read):
        target = name if name in stops.table else ours.get(words_of(name) or name, name)
        cells[target] = _recast(stops, target, other, name)
    roles = _with_needed_columns(stops, other)
    cells |= {roles.id: list(ids), **_positions(stops, other), **_amounts(stops, roles, other)}
    if other.windows is not None:
        cells |= _windows(roles, other.windows)
    table = pd.DataFrame({name: texts for name, texts in cells.items() if name}, dtype="str")
    named, rows = np.array(ids, dtype=object), np.arange(len(other))
    return replace(other, table=table, rows=rows, ids=named, columns=roles)


def _with_needed_columns(stops: Stops, other: Stops) -> Columns:
    """The columns of ``stops``, and new ones for the roles that only ``other`` needs."""
    ours, windows = stops.columns, other.windows
    needed = [role for role in BLANKS if getattr(other, role) is not None]
    if windows is not None and not (ours.opens and ours.closes and windows.shape[1] < 2):
        needed.append("window")
    missing = [role for role in DAY_ROLES if role in needed and not getattr(ours, role)]
    names = distinct_names([*stops.table.columns, *missing])[len(stops.table.columns) :]
    return replace(ours, **dict(zip(missing, names, strict=True)))


def _written(stops: Stops, name: str | None, values: FloatArray) -> list[str]:
    mark = stops.notations.get(name or "", Notation(stops.dialect.decimal)).decimal
    texts = (np.format_float_positional(v, trim="-") if math.isfinite(v) else "" for v in values)
    return [text.replace(".", mark) for text in texts]


def _recast(stops: Stops, target: str, other: Stops, name: str) -> list[str]:
    """A column's cells, with the decimal mark of ``stops`` if the two files differ in it."""
    cells: list[str] = other.table[name].iloc[other.rows].tolist()
    if stops.dialect.decimal == other.dialect.decimal or not holds_amounts(other.table[name]):
        return cells
    numbers = _written(stops, target, column_numbers(other, name)[other.rows])
    pairs = zip(numbers, cells, strict=True)
    return [number if number and not cell.isdecimal() else cell for number, cell in pairs]


def _positions(stops: Stops, other: Stops) -> dict[str | None, Sequence[str]]:
    names = stops.columns.axes
    first, second = (_written(stops, names[axis], other.coordinates[:, axis]) for axis in (0, 1))
    if names[0] != names[1]:
        return {names[0]: first, names[1]: second}
    # A pair goes in the order of those that are there already.
    pair = split_pairs(cells_of(stops.table[names[0]].iloc[stops.rows[:1]]))
    if not pair.x_first and read_angles(pair.first).values[0] != stops.coordinates[0, 0]:
        first, second = second, first
    return {names[0]: [f"{a}; {b}" for a, b in zip(first, second, strict=True)]}


def _amounts(stops: Stops, roles: Columns, other: Stops) -> dict[str | None, Sequence[str]]:
    values = {role: getattr(other, role) for role in ("demand", *BLANKS)}
    cells: dict[str | None, Sequence[str]] = {}
    if other.service is not None:
        unit = stops.notations.get(roles.service or "", Notation()).unit
        values["service"] = other.service / MINUTES_IN[unit or "minutes"]
    marks = stops.columns.pickup
    if marks and other.pickup is not None and not holds_amounts(stops.table[marks]):
        if (other.demand * other.pickup).any():
            raise InputError("Give a pick-up and a delivery a row each, as the other stops have.")
        cells[marks] = np.where(values.pop("pickup") > 0, "pickup", "").tolist()
        values["demand"] = other.demand + other.pickup
    for role, amounts in values.items():
        if amounts is not None:
            cells[getattr(roles, role)] = _written(stops, getattr(roles, role), amounts)
    return cells


def _windows(roles: Columns, windows: FloatArray) -> dict[str | None, Sequence[str]]:
    def time(minutes: float) -> str:
        return clock(minutes) if math.isfinite(minutes) else ""

    if not roles.window:
        opens, closes = (list(map(time, ends)) for ends in windows[:, 0].T)
        return {roles.opens: opens, roles.closes: closes}
    rows = (dict.fromkeys(map(tuple, spans)) for spans in windows.tolist())
    texts = [", ".join(f"{time(s[0])}-{time(s[1])}" for s in row if s != ANY_TIME) for row in rows]
    return {roles.window: texts}


def typed_over(sheet: Sheet, changes: Mapping[int, Mapping[str, str]]) -> Sheet:
    """The sheet with new cells, by row and column. A mended row is trusted again."""
    reader = AmountReader(sheet)
    for name in {name for cells in changes.values() for name in cells}:
        # Rules may read any column of numbers. A sheet that is unread has no notations yet.
        if sheet.decimal and holds_amounts(sheet.table[name]):
            reader.read(name, cells_of(sheet.table[name]))
    notations = {**reader.notations, **sheet.notations}
    table, types = sheet.table.copy(), None if sheet.types is None else sheet.types.copy()
    for row, cells in changes.items():
        for name, text in cells.items():
            # 12,5 and 12.5 are the same number, so it is kept with its column's mark.
            if name in notations and re.fullmatch(rf"(?!{EITHER_MARK}$)-?\d+[.,]\d+", text.strip()):
                text = re.sub("[.,]", notations[name].decimal, text)
            table.loc[row, name] = text
            if types is not None and name in types:
                types.loc[row, name] = _type_of(text, notations.get(name))
    mended = np.isin(np.arange(len(table)), list(changes))
    return replace(
        sheet,
        table=table,
        types=types,
        notations=notations,
        faults={row: why for row, why in sheet.faults.items() if row not in changes},
        uneven=None if sheet.uneven is None else sheet.uneven & ~mended,
        cut_short=sheet.cut_short and not mended[-1],
    )


def _type_of(text: str, notation: Notation | None) -> int:
    number = re.fullmatch(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?", text)
    if number and notation and notation.decimal == ".":
        return CellType.NUMBER.value
    is_moment = re.search("[-:]", text) and not isinstance(moment_of(text), str)
    return (CellType.MOMENT if is_moment else CellType.TEXT).value
