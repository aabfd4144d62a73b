"""A table of vehicles: a file of its own, or a sheet or a list beside the stops."""

import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.fleet import VehicleError
from roundsman.model.stops import (
    CAPACITY_UNIT,
    FLEET_AMOUNTS,
    FLEET_DURATIONS,
    FLEET_NUMBERS,
    FLEET_TEXTS,
    LAST_STOP,
    VEHICLES,
    Notation,
    Stops,
    vehicle_rows,
)
from roundsman.reading import limits
from roundsman.reading import vocabulary as words
from roundsman.reading.formats import Source, open_sheet
from roundsman.reading.hours import HourReader
from roundsman.reading.numbers import read_angles, split_pairs
from roundsman.reading.sheet import AmountReader, Sheet, distinct_names, holds_amounts
from roundsman.reading.text import cells_of, filled, matching, quoted, sample_of
from roundsman.reading.times import DAY, parse_time

_OPEN_END = r"(?i)last[ _-]?stop|open|none|anywhere"
_ANY_NUMBER = r"(?i)any|inf|unlimited"
_MILE = 1.609344
_MOST_ROWS = 100_000


def read_fleet(
    source: Source,
    *,
    name: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table of vehicles, for the setting ``fleet``.

    Args:
        source: A path, a file's bytes or a DataFrame, with a row for each kind of vehicle.
        name: What messages call the file.
        sheet: The sheet of a workbook.
        encoding: The code page of a text file that is not Unicode, such as ``"cp1252"``.

    Returns:
        The columns under their standard names, with times in minutes from midnight and NaN for a
        blank number. The user's own columns follow as text. The index is each row's line,
        ``attrs["notices"]`` has the guesses, and ``attrs["headers"]`` the names in the file.

    Raises:
        InputError: The file, or one of its rows, cannot be read.
    """
    try:
        found = open_sheet(source, name, sheet, encoding, of_vehicles=True)
    except InputError as error:
        raise InputError(f"The fleet cannot be read. {error}") from error
    if not (isinstance(source, pd.DataFrame) and set(FLEET_NUMBERS) <= set(source.columns)):
        return _fleet(found.vehicles or found)
    # The table was read before, so its numbers are minutes already.
    numbers = source.select_dtypes("number").columns.intersection(list(FLEET_NUMBERS))
    fleet = _fleet(replace(found, notations=dict.fromkeys(numbers, Notation(unit="minutes"))))
    fleet.attrs |= source.attrs
    return fleet


def with_vehicles(stops: Stops, vehicles: Sheet) -> Stops:
    """The stops with the fleet that is beside them. One that cannot be read raises a question."""
    try:
        fleet = _fleet(vehicles)
    except InputError as error:
        fault = f"The vehicles in {quoted(vehicles.name)} cannot be read. {error}"
        notices, unread = (*stops.notices, fault), (*stops.limit_columns, VEHICLES)
        return replace(stops, notices=notices, limit_columns=unread, fleet_fault=fault)
    for side in ("start", "end"):
        _name_depots(fleet, side, stops)
    notices = (f"The vehicles come from {quoted(vehicles.name)}.", *fleet.attrs["notices"])
    return replace(stops, fleet=fleet, notices=stops.notices + notices)


def _name_depots(fleet: pd.DataFrame, side: str, stops: Stops) -> None:
    """Put a depot's id in the place of its position.

    Any other position in brackets, as JSON has it, may have either coordinate first. It gets a
    column of its own, which raises a question.
    """
    cells = cells_of(fleet[side])
    pairs = split_pairs(cells)
    places = np.sort([read_angles(half).values for half in pairs[:2]], axis=0).T
    ids = {tuple(sorted(depot.position)): depot.id for depot in stops.depots}
    named = np.array([ids.get(tuple(place), "") for place in places.tolist()], dtype=object)
    unsure = pairs.found & (named == "") & matching(cells, r"\[.*")
    if unsure.any():
        fleet[f"{side} position"] = fleet[side].where(unsure, "")
    fleet[side] = fleet[side].mask(unsure | (pairs.found & (named != "")), named)


def _fleet(sheet: Sheet) -> pd.DataFrame:
    if not 0 < len(sheet.table) <= _MOST_ROWS:
        raise InputError(f"A fleet needs a header, and 1 to {_MOST_ROWS:,} rows of vehicles.")
    sheet = _without_totals(sheet)
    roles = _roles(sheet)
    if not roles and not sheet.has_header:
        raise InputError("The fleet has no header. Name its columns, as in name,count,capacity.")
    hours, amounts = HourReader(sheet, on_streets=True), AmountReader(sheet)
    cells: dict[str, object] = {}
    cells |= {role: sheet.table[roles[role]].str.strip() for role in FLEET_TEXTS if role in roles}
    if "end" in roles:
        ends = cells_of(sheet.table[roles["end"]])
        cells["end"] = np.where(matching(ends, _OPEN_END), LAST_STOP, ends.to_pylist())
    cells |= {role: _amounts(role, roles[role], amounts) for role in FLEET_AMOUNTS if role in roles}
    cells |= _times(roles, hours)
    cells |= {role: hours.durations(roles[role]) for role in FLEET_DURATIONS if role in roles}
    for row, fault in sorted({**hours.faults, **amounts.faults, **sheet.faults}.items()):
        raise VehicleError(row, int(sheet.lines[row]), f"{fault[0].upper()}{fault[1:]}. Mend it.")
    own = _own_columns(sheet, roles, amounts)
    if not roles and not any(holds_amounts(own[name]) for name in own):
        raise InputError(
            f"None of {listing(map(quoted, own.columns))} is a column of a fleet. "
            "Give one such as name, count or capacity."
        )
    fleet = pd.concat([vehicle_rows(len(own), **cells), own], axis=1).set_axis(sheet.lines)
    if (fleet["count"] == 0).all():
        raise InputError("Every count in the fleet is 0. Give at least one vehicle.")
    headers = {role: name for role, name in roles.items() if name.casefold() != role}
    shown = listing((f"{quoted(name)} as {role}" for role, name in headers.items()), most=20)
    guesses = [f"In the fleet, read {shown}."] if headers else []
    fleet.attrs = {"notices": (*guesses, *amounts.notices, *hours.notices), "headers": headers}
    return fleet


def _own_columns(sheet: Sheet, roles: dict[str, str], amounts: AmountReader) -> pd.DataFrame:
    """The columns without a role. Amounts to carry are rewritten so that they read only one way."""
    own = sheet.table.drop(columns=list(roles.values()))
    for name in own.columns:
        carried = words.measure_of(name) or words.says(name, words.CAPACITY)
        if carried and holds_amounts(own[name]):
            values = amounts.read(name, cells_of(own[name]))
            unit = None if words.unit_of(name) else amounts.notations[name].unit
            texts = [f"{value:.15g} {unit or ''}".strip() for value in values]
            own[name] = own[name].where(np.isnan(values), texts)
    if "capacity" in roles and CAPACITY_UNIT not in own:
        name = roles["capacity"]
        unit = amounts.notations[name].unit or words.measure_of(name)
        if unit := unit or ("weight" if words.says(name, words.PAYLOAD) else None):
            own[CAPACITY_UNIT] = pd.Series(unit, index=own.index, dtype="str")
    standard = [*FLEET_TEXTS, *FLEET_NUMBERS]
    return own.set_axis(distinct_names([*standard, *own.columns])[len(standard) :], axis=1)


def _without_totals(sheet: Sheet) -> Sheet:
    """Drop a last row of totals, which would otherwise be read as the largest vehicle."""
    last = len(sheet.table) - 1
    first = next(filter(None, sheet.table.iloc[last].str.strip()), "")
    if not last or not re.fullmatch(rf"{words.TOTAL}\W*", first):
        return sheet
    types = None if sheet.types is None else sheet.types.iloc[:last]
    faults = {row: why for row, why in sheet.faults.items() if row < last}
    return replace(
        sheet, table=sheet.table.iloc[:last], lines=sheet.lines[:last], types=types, faults=faults
    )


def _roles(sheet: Sheet) -> dict[str, str]:
    """Each role's column: that with its very name, or else the best fit. Weight beats volume."""
    ranked = []
    for position, name in enumerate(sheet.table.columns):
        standard = "_".join(name.casefold().split())
        role, rank = words.fleet_role(name) or (None, 0)
        if standard in (*FLEET_TEXTS, *FLEET_NUMBERS):
            role, rank = standard, -1
        times = [parse_time(cell) for cell in sample_of(sheet.table[name]).to_pylist()]
        if role in ("start", "end") and any(time and not time.bare for time in times):
            role = "earliest" if role == "start" else "latest"
        if role == "earliest" and words.names_vehicles(name) and not any(times):
            role = "name"  # "van" is Dutch for "from"
        if role and not words.axis_of(name) and name != CAPACITY_UNIT:
            ranked.append((rank, words.says(name, "m3|l|pallets"), position, role, name))
    best = {role: name for *_, role, name in sorted(ranked, reverse=True)}
    return dict(reversed(best.items()))


def _amounts(role: str, name: str, amounts: AmountReader) -> FloatArray:
    cells = cells_of(amounts.sheet.table[name])
    values, whole = amounts.read(name, cells), role in ("count", "trips")
    zero_too = role == "count" or role.endswith("cost")
    valid = ((values > 0) | ((values == 0) & zero_too)) & (values <= limits.MAX_NUMBER)
    valid &= (values % 1 == 0) | (not whole)
    endless = matching(cells, _ANY_NUMBER) & (not zero_too)
    for row in np.flatnonzero(filled(cells) & ~valid & ~endless).tolist():
        wanted = "a whole number" if whole else "a number"
        least = "zero or more" if zero_too else "above zero"
        fault = f"{quoted(cells[row])} in {quoted(name)} is not {wanted}, {least}"
        amounts.faults.setdefault(row, fault)
    if words.says(name, "miles?|mi"):  # plans on the globe are measured in kilometres
        values = values * {"max_distance": _MILE, "distance_cost": 1 / _MILE}.get(role, 1.0)
    return np.where(endless, math.inf, values)


def _times(roles: dict[str, str], hours: HourReader) -> dict[str, FloatArray]:
    """The shift and the break's window. A night shift's break may fall after midnight."""
    spans: dict[str, FloatArray] = {}
    for first, last, whole in (("earliest", "latest", "hours"), ("break_from", "break_until", "")):
        pair, lists = (roles.get(first), roles.get(last)), [roles[whole]] if whole in roles else []
        if any(pair) or lists:
            windows = hours.windows([pair], lists)
            for row in np.flatnonzero(windows[:, 0, 1] < windows[:, -1, 1]).tolist():
                hours.faults.setdefault(row, "it has several shifts, and a vehicle has one")
            spans[first], spans[last] = np.where(np.isinf(windows), np.nan, windows)[:, 0].T
    if len(spans) == 4:
        next_day = (spans["latest"] > DAY) & (spans["break_until"] < spans["earliest"])
        spans |= {role: spans[role] + DAY * next_day for role in ("break_from", "break_until")}
    return spans
