"""Plans read back, also after a spreadsheet has re-sorted them or a person has edited them."""

import logging
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray, TextArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.fleet import Fleet
from roundsman.model.stops import AXES, Stops
from roundsman.model.trips import Route
from roundsman.reading.columns import column_list, guess_id
from roundsman.reading.formats import Source, open_sheet
from roundsman.reading.numbers import parse_numbers, read_angles
from roundsman.reading.orders import stops_from_sheet
from roundsman.reading.plan_layout import PLAN_COLUMNS, own_columns, renamed_for_plan
from roundsman.reading.sheet import Sheet
from roundsman.reading.text import cells_of, filled, find_name, quoted
from roundsman.settings import KeptPlan

_MAX_NUMBER = 10_000_000
_UNKNOWN = -1
_AGREE = "Make 'vehicle' and 'vehicle_name' agree, or clear the name."

log = logging.getLogger(__name__)


def sheets_by_day(source: Source, stops: Stops) -> dict[str, Sheet]:
    """A plan file of several days, cut into one for each. Rows that are no stops are in all."""
    sheet = _read_plan(source, stops)
    own = _stops_at(stops, _source_rows(sheet, stops))
    dates = np.append(stops.dates if stops.dates is not None else [], "")[own]
    rows_of = {day: np.flatnonzero((dates == day) | (dates == "")) for day in stops.days}
    return {
        day: Sheet(sheet.table.iloc[rows].reset_index(drop=True), sheet.lines[rows], sheet.name)
        for day, rows in rows_of.items()
    }


def read_routes(
    source: Source | Sheet, stops: Stops, fleet: Fleet | None = None
) -> tuple[Route, ...]:
    """The trips in a plan file, whether or not they are legal: that is the checker's to say.

    Only the order of ``trip`` and ``sequence`` counts, so 2.5 puts a stop between 2 and 3.
    Without a sequence a stop comes last, and without a trip it rides on the first. A vehicle that
    has a name in both the plan and the ``fleet`` goes by that name.
    """
    sheet = source if isinstance(source, Sheet) else _read_plan(source, stops)
    vehicles, names = _vehicles(sheet)
    numbers = _in_fleet(names, fleet) if fleet is not None and fleet.has_names else {}
    origins = _source_rows(sheet, stops)
    is_depot = np.isin(origins, [depot.row for depot in stops.depots])
    driven, stop_of = np.flatnonzero(~np.isnan(vehicles) & ~is_depot), _stops_at(stops, origins)
    if len(unknown := driven[stop_of[driven] == _UNKNOWN]):
        raise _unknown_stops(sheet, stops, origins, unknown)
    trips = _trips(sheet, vehicles, driven)
    return tuple(Route(numbers.get(vehicle, vehicle) - 1, stop_of[rows]) for vehicle, rows in trips)


def read_kept(source: Source, stops: Stops | None = None) -> KeptPlan:
    """An earlier plan, to be kept. Without a column ``sequence`` it has no `KeptPlan.trips`.

    Given today's ``stops``, only their ids are returned, and stops without one are known by
    their cells and position.
    """
    sheet = _read_plan(source, stops)
    vehicles, names = _vehicles(sheet)
    earlier = _as_stops(sheet, stops)
    places = np.full((len(sheet.table), 2), np.nan)
    if earlier is not None:
        places[earlier.rows] = earlier.coordinates
    ids = _own_ids(sheet, earlier) if stops is None else _todays_ids(sheet, stops, places)
    driven = np.flatnonzero(~np.isnan(vehicles) & (ids != ""))
    trips = _trips(sheet, vehicles, driven) if find_name(sheet.table.columns, "sequence") else ()
    placed = driven[~np.isnan(places[driven, 0])]
    located = {ids[row]: tuple(places[row].tolist()) for row in placed}
    kept = KeptPlan(((vehicle, ids[rows]) for vehicle, rows in trips), names, located)
    for row in driven:
        if kept.setdefault(ids[row], int(vehicles[row])) != vehicles[row]:
            first, second = sorted((kept[ids[row]], int(vehicles[row])))
            raise InputError(
                f"The id {quoted(ids[row])} is on vehicles {first} and {second} (line "
                f"{sheet.lines[row]}) in the plan to keep. Give each stop an id of its own."
            )
    return kept


def _read_plan(source: Source, stops: Stops | None) -> Sheet:
    sheet = open_sheet(source, encoding=stops.dialect.encoding if stops else None)
    if (column := find_name(sheet.table.columns, "vehicle")) is None:
        raise InputError(
            f"A plan needs a column 'vehicle', but {sheet.name} has {column_list(sheet.table)}. "
            "Give an exported plan."
        )
    for row, fault in sheet.faults.items():
        if sheet.table[column].iloc[row].strip():
            raise InputError(f"Line {sheet.lines[row]} of the plan cannot be read, as {fault}.")
    return sheet


def _numbers(sheet: Sheet, name: str, whole: bool) -> FloatArray:
    """One of the plan's own columns; NaN where it is blank."""
    if (column := find_name(sheet.table.columns, name)) is None:
        return np.full(len(sheet.table), np.nan)
    cells, values = cells_of(sheet.table[column]), parse_numbers(sheet.table[column])
    counting = (values >= 1) & (values <= _MAX_NUMBER) & (values % 1 == 0)
    for row in np.flatnonzero(filled(cells) & (~counting if whole else np.isnan(values)))[:1]:
        wanted = f"a whole number from 1 to {_MAX_NUMBER:,}" if whole else "a number"
        raise InputError(
            f"On line {sheet.lines[row]} of the plan, the {name} {quoted(cells[row])} is not "
            f"{wanted}. Mend it."
        )
    return values


def _vehicles(sheet: Sheet) -> tuple[FloatArray, dict[int, str]]:
    """Each row's vehicle, from 1 or NaN, and the names of those vehicles that have one."""
    vehicles = _numbers(sheet, "vehicle", whole=True)
    if (column := find_name(sheet.table.columns, "vehicle_name")) is None:
        return vehicles, {}
    rows_of = defaultdict(list)
    for row, name in enumerate(sheet.table[column].str.strip()):
        if name and not np.isnan(vehicles[row]):
            rows_of[int(vehicles[row]), name].append(row)
    names: dict[int, str] = {}
    numbers: dict[str, int] = {}
    # The commonest pairs go first, so that the row which is blamed is the one that was edited.
    for number, name in sorted(rows_of, key=lambda pair: (-len(rows_of[pair]), pair)):
        line = sheet.lines[rows_of[number, name][0]]
        said = f"Line {line} of the plan has the vehicle {number}, named {quoted(name)}"
        if re.fullmatch(r"Vehicle \d+", name):  # as a vehicle without a name is written
            if name != f"Vehicle {number}":
                log.warning(f"{said}. The number counts.")
        elif numbers.setdefault(name.casefold(), number) != number:
            raise InputError(f"{said}, who is {numbers[name.casefold()]} elsewhere. {_AGREE}")
        elif names.setdefault(number, name).casefold() != name.casefold():
            raise InputError(f"{said}, but {quoted(names[number])} elsewhere. {_AGREE}")
    return vehicles, names


def _in_fleet(names: dict[int, str], fleet: Fleet) -> dict[int, int]:
    """For each vehicle of a plan that has a name, its number in the fleet. Both count from 1."""
    numbers = {}
    for number, name in names.items():
        if (own := fleet.number_of(name)) is None:
            raise InputError(
                f"The plan's vehicle {number} is named {quoted(name)}, and the fleet has no such "
                "vehicle. Mend the name, or give the fleet that the plan was made for."
            )
        numbers[number] = own + 1
    if moved := [names[number] for number in sorted(names) if numbers[number] != number]:
        log.warning(f"The plan and the fleet number {listing(moved)} differently. The names count.")
    return numbers


def _as_stops(sheet: Sheet, today: Stops | None) -> Stops | None:
    """The plan's own rows as stops, if they have positions. A plan to keep needs none."""
    axes = {axis: name for axis in AXES if today and (name := getattr(today.columns, axis))}
    try:
        if today is not None and set(axes.values()) <= set(sheet.table.columns):
            return stops_from_sheet(sheet, geographic=today.geographic, demand="", **axes)
        return stops_from_sheet(sheet, demand="")
    except InputError as error:
        log.info("The kept plan's stops are known by their ids alone. %s", error)
        return None


def _own_ids(sheet: Sheet, earlier: Stops | None) -> TextArray:
    """The ids that the plan's rows have as stops."""
    own = [name for name in own_columns(sheet.table) if name not in PLAN_COLUMNS]
    column = guess_id(sheet.table, own) if earlier is None else earlier.columns.id
    if column is None:
        return np.arange(1, len(sheet.table) + 1).astype(str).astype(object)
    return np.array(cells_of(sheet.table[column]).to_pylist(), dtype=object)


def _todays_ids(sheet: Sheet, stops: Stops, places: FloatArray) -> TextArray:
    """Each plan row's id among the stops, or "". Sets the ``places`` that are typed as today's."""
    own = _stops_at(stops, _source_rows(sheet, stops))
    axes = stops.columns.axes
    if set(axes) <= set(sheet.table.columns):  # the user may have told us how to read these cells
        same = sheet.table[axes].to_numpy() == stops.table[axes].to_numpy()[stops.rows[own]]
        places[same.all(axis=1)] = stops.coordinates[own[same.all(axis=1)]]
    return np.where(own == _UNKNOWN, "", stops.ids[own])


def _trips(sheet: Sheet, vehicles: FloatArray, rows: IntArray) -> Iterator[tuple[int, list[int]]]:
    """Each trip's vehicle, from 1, and its rows in driving order."""
    trips = np.nan_to_num(_numbers(sheet, "trip", whole=True), nan=1)
    sequence = np.nan_to_num(_numbers(sheet, "sequence", whole=False), nan=np.inf)
    order = rows[np.lexsort((sequence[rows], trips[rows], vehicles[rows]))]
    for (vehicle, _), trip in groupby(order, key=lambda row: (vehicles[row], trips[row])):
        yield int(vehicle), list(trip)


def _stops_at(stops: Stops, rows: IntArray) -> IntArray:
    """The stop in each of these rows of the stops' table, or `_UNKNOWN`."""
    return np.asarray(pd.Index(stops.rows).get_indexer(pd.Index(rows)))


def _source_rows(sheet: Sheet, stops: Stops) -> IntArray:
    """Each plan row's row in the stops' table. Ever looser keys are tried on what is left."""
    theirs, own = sheet.table, own_columns(sheet.table)
    ours = renamed_for_plan(stops.table, {*PLAN_COLUMNS, *theirs.columns.difference(own)})
    name_of = dict(zip(stops.table.columns, ours.columns, strict=True))
    place = [name_of[name] for name in stops.columns.axes]
    shared = [name for name in ours.columns if name in theirs.columns]
    ids = [name_of[stops.columns.id]] if stops.columns.id else []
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
    origins, rows = np.full(len(theirs), _UNKNOWN), np.arange(len(ours))
    for names, loose in attempts:
        if len(waiting := np.flatnonzero(origins == _UNKNOWN)):
            # Rows that are not taken yet come first, and among them the stops.
            order = np.lexsort((~np.isin(rows, stops.rows), np.isin(rows, origins)))
            keys = _keys(ours, names, loose), _keys(theirs.iloc[waiting], names, loose)
            origins[waiting] = _pair_up(*keys, order)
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


def _pair_up(ours: Sequence[Hashable], theirs: Sequence[Hashable], order: IntArray) -> list[int]:
    """Equal keys pair up in order. A row given twice gets its stop twice, for the checker."""
    free: dict[Hashable, list[int]] = defaultdict(list)
    for row in order[::-1].tolist():
        free[ours[row]].append(row)
    options = (free.get(key, [_UNKNOWN]) for key in theirs)
    return [rows.pop() if len(rows) > 1 else rows[0] for rows in options]


def _unknown_stops(sheet: Sheet, stops: Stops, origins: IntArray, rows: IntArray) -> InputError:
    """The refusal of a plan in which these rows have a vehicle, but are no stops."""
    for skipped in stops.skipped:
        if skipped.row == origins[rows[0]]:
            return InputError(
                f"Line {sheet.lines[rows[0]]} of the plan gives a vehicle to a row that cannot be "
                f"planned, as {skipped.reason}. Mend line {skipped.line} of {stops.name}."
            )
    first = quoted(sheet.table.iloc[rows[0], 0])
    return InputError(
        f"The plan has stops that {stops.name} does not, on {sheet.lines_of(rows)} (the first "
        f"starts with {first}). Add them to the stops, or take them out of the plan."
    )
