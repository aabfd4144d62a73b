"""Plans read back, also after a spreadsheet has re-sorted them or a person has edited them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.model.trips import Route
from roundsman.reading.cells.coordinates import read_angles
from roundsman.reading.cells.numbers import parse_numbers
from roundsman.reading.cells.text import cells_of, filled, quoted
from roundsman.reading.columns.roles import guess_id
from roundsman.reading.decoding import named_or_utf8
from roundsman.reading.formats.sources import Source, read_bytes, read_sheet
from roundsman.reading.plan_layout import PLAN_COLUMNS, own_columns, renamed_for_plan
from roundsman.reading.rows.building import stops_from_sheet
from roundsman.reading.sheet import Sheet
from roundsman.settings import KeptPlan

_MAX_NUMBER = 10_000_000
_UNKNOWN = -1


def read_routes(source: Source, stops: Stops) -> tuple[Route, ...]:
    """The trips in a plan file, whether or not they are legal: that is the checker's to say.

    Only the order of ``trip`` and ``sequence`` counts, so 2.5 puts a stop between 2 and 3.
    Without a sequence a stop comes last, and without a trip it rides on the first.
    """
    sheet = _read_plan(source, stops)
    vehicles = _numbers(sheet, "vehicle", whole=True)
    origins = _source_rows(sheet, stops)
    stop_of = np.full(len(stops.table) + 1, _UNKNOWN)
    stop_of[stops.rows] = np.arange(len(stops))
    is_depot = np.isin(origins, [depot.row for depot in stops.depots])
    driven = np.flatnonzero(~np.isnan(vehicles) & ~is_depot)
    _refuse_unknown_stops(sheet, stops, origins, driven[stop_of[origins[driven]] == _UNKNOWN])
    trips = _trips(sheet, vehicles, driven)
    return tuple(Route(vehicle - 1, stop_of[origins[rows]]) for vehicle, rows in trips)


def read_kept(source: Source, stops: Stops | None = None) -> dict[str, int]:
    """Each id's vehicle, from 1, in an earlier plan; a `KeptPlan` if it has a sequence.

    Given today's ``stops``, only their ids are returned, and stops without one are known by
    their cells and position.
    """
    sheet = _read_plan(source, stops)
    vehicles = _numbers(sheet, "vehicle", whole=True)
    driven = np.flatnonzero(~np.isnan(vehicles))
    if stops is None:
        ids = _own_ids(sheet)
    else:
        by_row = np.full(len(stops.table) + 1, "", dtype=object)
        by_row[stops.rows] = stops.ids
        ids = by_row[_source_rows(sheet, stops)].tolist()
    kept: dict[str, int] = {}
    for row in driven:
        if ids[row] and kept.setdefault(ids[row], int(vehicles[row])) != vehicles[row]:
            raise InputError(
                f"The id {quoted(ids[row])} is on vehicles {kept[ids[row]]} and "
                f"{vehicles[row]:.0f} (line {sheet.lines[row]}) in the plan to keep. "
                "Give each stop an id of its own."
            )
    if _column(sheet, "sequence") is None:
        return kept
    trips = _trips(sheet, vehicles, driven[np.array(ids, dtype=object)[driven] != ""])
    return KeptPlan((vehicle, [ids[row] for row in rows]) for vehicle, rows in trips)


def _trips(sheet: Sheet, vehicles: FloatArray, rows: IntArray) -> Iterator[tuple[int, list[int]]]:
    """Each trip's vehicle, from 1, and its rows in driving order."""
    trips = np.nan_to_num(_numbers(sheet, "trip", whole=True), nan=1)
    sequence = np.nan_to_num(_numbers(sheet, "sequence", whole=False), nan=np.inf)
    order = rows[np.lexsort((sequence[rows], trips[rows], vehicles[rows]))]
    for (vehicle, _), trip in groupby(order, key=lambda row: (vehicles[row], trips[row])):
        yield int(vehicle), list(trip)


def _read_plan(source: Source, stops: Stops | None) -> Sheet:
    encoding = stops.dialect.encoding if stops else None
    if encoding and not isinstance(source, pd.DataFrame):
        encoding = named_or_utf8(read_bytes(source), encoding)
    sheet = read_sheet(source, encoding=encoding)
    if (column := _column(sheet, "vehicle")) is None:
        raise InputError(
            f"A plan needs a column 'vehicle', but {sheet.name} has "
            f"{listing(map(quoted, sheet.table.columns), most=15)}. Give an exported plan."
        )
    driven = filled(cells_of(sheet.table[column]))
    for row, fault in sheet.faults.items():
        if driven[row]:
            raise InputError(f"Line {sheet.lines[row]} of the plan cannot be read, as {fault}.")
    return sheet


def _column(sheet: Sheet, name: str) -> str | None:
    alike = [column for column in sheet.table.columns if column.casefold() == name]
    return name if name in alike else next(iter(alike), None)


def _numbers(sheet: Sheet, name: str, whole: bool) -> FloatArray:
    """One of the plan's own columns; NaN where it is blank."""
    column = _column(sheet, name)
    if column is None:
        return np.full(len(sheet.table), np.nan)
    cells, values = cells_of(sheet.table[column]), parse_numbers(sheet.table[column])
    valid = (
        (values >= 1) & (values <= _MAX_NUMBER) & (values % 1 == 0) if whole else ~np.isnan(values)
    )
    for row in np.flatnonzero(filled(cells) & ~valid)[:1]:
        wanted = f"a whole number from 1 to {_MAX_NUMBER:,}" if whole else "a number"
        raise InputError(
            f"On line {sheet.lines[row]} of the plan, the {name} {quoted(cells[row])} is not "
            f"{wanted}. Mend it."
        )
    return values


def _own_ids(sheet: Sheet) -> list[str]:
    """The ids that the plan's rows would have as stops."""
    column = guess_id(sheet.table, [n for n in own_columns(sheet.table) if n not in PLAN_COLUMNS])
    with suppress(InputError):  # a plan to keep needs no coordinates
        column = stops_from_sheet(sheet).columns.id
    if column is None:
        return [str(row + 1) for row in range(len(sheet.table))]
    return list(cells_of(sheet.table[column]).to_pylist())


def _source_rows(sheet: Sheet, stops: Stops) -> IntArray:
    """Each plan row's row in the stops' table. Ever looser keys are tried on what is left."""
    theirs, own = sheet.table, own_columns(sheet.table)
    ours = renamed_for_plan(stops.table, {*PLAN_COLUMNS, *theirs.columns.difference(own)})
    name_of = dict(zip(stops.table.columns, ours.columns, strict=True))
    columns = stops.columns
    place = [name_of[n] for n in (columns.lat, columns.lon, columns.x, columns.y) if n]
    shared = [name for name in ours.columns if name in theirs.columns]
    ids = [name_of[columns.id]] if columns.id else []
    if ids and ids[0] not in shared and "id" in theirs.columns:
        theirs, shared = theirs.rename(columns={"id": ids[0]}), [*shared, *ids]
    elif not ids and "id" in theirs.columns and "id" not in shared:  # the stops' own numbers
        ours, ids = ours.assign(id=[str(row + 1) for row in range(len(ours))]), ["id"]
        shared = [*shared, *ids]
    attempts = [(shared, False), (shared, True), (ids + place, True)]
    attempts += [(ids, False), (ids, True)] if ids else []
    attempts = [(names, loose) for names, loose in attempts if set(names) <= set(shared)]
    if not any(set(ids or place) <= set(names) for names, _ in attempts):
        raise InputError(
            f"The plan lacks {listing(map(quoted, ids or place))}, by which its rows are matched "
            "to the stops. Give a plan that was exported for these stops."
        )
    origins = np.full(len(theirs), _UNKNOWN)
    planned = np.zeros(len(ours), dtype=bool)
    planned[stops.rows] = True
    for names, loose in attempts:
        waiting = np.flatnonzero(origins == _UNKNOWN)
        if len(waiting):
            keys = _keys(ours, names, loose), _keys(theirs.iloc[waiting], names, loose)
            origins[waiting] = _pair_up(*keys, set(origins.tolist()), planned.tolist())
    return origins


def _keys(table: pd.DataFrame, names: list[str], loose: bool) -> Sequence[Hashable]:
    """Loose keys survive a spreadsheet, which turns 007 into 7 and 40.5 into 40,5."""
    parts = []
    for name in names:
        cells = cells_of(table[name])
        part = cells.to_numpy(zero_copy_only=False)
        if loose:
            values = read_angles(cells).values
            exact = np.abs(values) < 1e15
            part[exact] = values[exact].round(7)
        parts.append(part.tolist())
    return list(zip(*parts, strict=True))


def _pair_up(
    ours: Sequence[Hashable], theirs: Sequence[Hashable], taken: set[int], planned: list[bool]
) -> list[int]:
    """Equal keys pair up in order. A row given twice gets its stop twice, for the checker."""
    free: dict[Hashable, list[int]] = defaultdict(list)
    for row in sorted(range(len(ours)), key=lambda r: (r in taken, not planned[r], r))[::-1]:
        free[ours[row]].append(row)
    rows = []
    for key in theirs:
        options = free.get(key) or [_UNKNOWN]
        rows.append(options.pop() if len(options) > 1 else options[0])
    return rows


def _refuse_unknown_stops(sheet: Sheet, stops: Stops, origins: IntArray, rows: IntArray) -> None:
    if not len(rows):
        return
    for skipped in stops.skipped:
        if skipped.row == origins[rows[0]]:
            raise InputError(
                f"Line {sheet.lines[rows[0]]} of the plan gives a vehicle to a row that cannot be "
                f"planned, as {skipped.reason}. Mend line {skipped.line} of {stops.name}."
            )
    first = quoted(sheet.table.iloc[rows[0], 0])
    raise InputError(
        f"The plan has stops that {stops.name} does not, on "
        f"{'line' if len(rows) == 1 else 'lines'} {listing(sheet.lines[rows])} (the first starts "
        f"with {first}). Add them to the stops, or take them out of the plan."
    )
