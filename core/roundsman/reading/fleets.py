"""A table of vehicles: a file of its own, or a sheet or a list beside the stops."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import (
    FLEET_AMOUNTS,
    FLEET_DURATIONS,
    FLEET_NUMBERS,
    FLEET_TEXTS,
    LAST_STOP,
    DepotRow,
    Notation,
    vehicle_rows,
)
from roundsman.reading import limits
from roundsman.reading.cells.coordinates import read_angles, split_pairs
from roundsman.reading.cells.text import cells_of, filled, matching, quoted, sample_of
from roundsman.reading.cells.times import DAY, parse_time
from roundsman.reading.columns.amounts import AmountReader
from roundsman.reading.columns.hours import HourReader
from roundsman.reading.day_vocabulary import fleet_role
from roundsman.reading.formats.sources import Source, read_sheet
from roundsman.reading.sheet import Sheet, distinct_names
from roundsman.reading.vocabulary import TOTAL, axis_of, says

_OPEN_END = r"(?i)last[ _-]?stop|open|none|anywhere"
_ANY_NUMBER = r"(?i)any|inf|unlimited"
_MOST_ROWS = 100_000


class Beside(NamedTuple):
    """What came of the vehicles in the stops' own file."""

    fleet: pd.DataFrame | None
    notices: tuple[str, ...] = ()
    unhonoured: tuple[str, ...] = ()


def read_fleet(
    source: Source,
    *,
    name: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A row for each kind of vehicle, from a path, a file's bytes or a DataFrame.

    The columns get their standard names, with times in minutes and NaN for a blank number, and the
    user's own follow as text. The index is the line, and ``attrs["notices"]`` has the guesses.
    A row that cannot be read raises `InputError`.
    """
    found = read_sheet(source, name=name, sheet=sheet, encoding=encoding, of_vehicles=True)
    if isinstance(source, pd.DataFrame) and set(FLEET_NUMBERS) <= set(source.columns):
        numbers = source.select_dtypes("number").columns.intersection(list(FLEET_NUMBERS))
        found = replace(found, notations=dict.fromkeys(numbers, Notation(unit="minutes")))
    return _fleet(found.vehicles or found)


def read_beside(sheet: Sheet, depots: tuple[DepotRow, ...]) -> Beside:
    """The stops can be planned without their vehicles, so a fault here is a warning."""
    if sheet.vehicles is None:
        return Beside(sheet.fleet)
    name = sheet.vehicles.name
    try:
        fleet = _fleet(sheet.vehicles)
    except InputError as error:
        return Beside(None, (f"The vehicles in {quoted(name)} are not used. {error}",), (name,))
    notices = (f"The vehicles come from {quoted(name)}.", *fleet.attrs["notices"])
    unplaced = [side for side in ("start", "end") if not _name_depots(fleet, side, depots)]
    unplaced += [column for column in fleet.columns if axis_of(column)]
    if unplaced:
        notices += (
            f"The vehicles' own positions ({listing(map(quoted, unplaced))}) are not used. Add "
            "them to the stops as depots, and give their ids in the columns 'start' and 'end'.",
        )
    return Beside(fleet, notices, tuple(f"{name}: {column}" for column in unplaced))


def _name_depots(fleet: pd.DataFrame, side: str, depots: tuple[DepotRow, ...]) -> bool:
    """Put a depot's id in the place of its position. Returns whether all positions were depots."""
    pairs = split_pairs(cells_of(fleet[side]))
    places = np.sort([read_angles(half).values for half in pairs[:2]], axis=0).T[pairs.found]
    ids = {tuple(sorted(depot.position)): depot.id for depot in depots}
    named = [ids.get(tuple(place), "") for place in places.tolist()]
    fleet.loc[pairs.found, side] = named
    return all(named)


def _fleet(sheet: Sheet) -> pd.DataFrame:
    if not 0 < len(sheet.table) <= _MOST_ROWS:
        raise InputError(f"A fleet needs a header, and 1 to {_MOST_ROWS:,} rows of vehicles.")
    sheet = _without_totals(sheet)
    roles = _roles(sheet)
    if not roles:
        raise InputError(
            f"None of {listing(map(quoted, sheet.table.columns))} is a column of a fleet. "
            "Give one such as name, count or capacity."
        )
    hours, amounts = HourReader(sheet, on_streets=True), AmountReader(sheet)
    faults = dict(sheet.faults)
    cells: dict[str, object] = {
        r: sheet.table[roles[r]].str.strip() for r in FLEET_TEXTS if r in roles
    }
    if "end" in roles:
        ends = cells_of(sheet.table[roles["end"]])
        cells["end"] = np.where(matching(ends, _OPEN_END), LAST_STOP, ends.to_pylist())
    cells |= {r: _amounts(r, roles[r], amounts, faults) for r in FLEET_AMOUNTS if r in roles}
    cells |= _times(roles, hours)
    cells |= {role: hours.durations(roles[role]) for role in FLEET_DURATIONS if role in roles}
    for row, fault in sorted((hours.faults | faults).items()):
        raise InputError(
            f"Line {sheet.lines[row]} of the fleet cannot be read, as {fault}. Mend it."
        )
    own = sheet.table.drop(columns=list(roles.values()))
    standard = [*FLEET_TEXTS, *FLEET_NUMBERS]
    own.columns = pd.Index(distinct_names([*standard, *own.columns])[len(standard) :])
    fleet = pd.concat([vehicle_rows(len(own), **cells), own], axis=1).set_axis(sheet.lines)
    fleet = fleet[fleet["count"] != 0]
    if fleet.empty:
        raise InputError("Every count in the fleet is 0. Give at least one vehicle.")
    fleet.attrs["notices"] = (*_guesses(roles, list(own.columns)), *amounts.notices, *hours.notices)
    return fleet


def _without_totals(sheet: Sheet) -> Sheet:
    """A last row of sums would be the largest vehicle of all."""
    last = len(sheet.table) - 1
    first = next(filter(None, sheet.table.iloc[last].str.strip()), "")
    if not last or not re.fullmatch(rf"{TOTAL}\W*", first):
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
        role, rank = fleet_role(name) or (None, 0)
        if standard in (*FLEET_TEXTS, *FLEET_NUMBERS):
            role, rank = standard, -1
        times = [parse_time(cell) for cell in sample_of(sheet.table[name]).to_pylist()]
        if role in ("start", "end") and any(time and not time.bare for time in times):
            role = "earliest" if role == "start" else "latest"
        if role and not axis_of(name):
            ranked.append((rank, says(name, "m3|l|pallets"), position, role, name))
    return {role: name for *_, role, name in sorted(ranked, reverse=True)}


def _amounts(role: str, name: str, amounts: AmountReader, faults: dict[int, str]) -> FloatArray:
    cells = cells_of(amounts.sheet.table[name])
    values, whole = amounts.read(name, cells), role in ("count", "trips")
    zero_too = role == "count" or role.endswith("cost")
    valid = ((values > 0) | ((values == 0) & zero_too)) & (values <= limits.MAX_NUMBER)
    valid &= (values % 1 == 0) | (not whole)
    endless = matching(cells, _ANY_NUMBER) & (not zero_too)
    for row in np.flatnonzero(filled(cells) & ~valid & ~endless).tolist():
        wanted = "a whole number" if whole else "a number"
        least = "zero or more" if zero_too else "above zero"
        faults.setdefault(row, f"{quoted(cells[row])} in {quoted(name)} is not {wanted}, {least}")
    return np.where(endless, math.inf, values)


def _times(roles: dict[str, str], hours: HourReader) -> dict[str, FloatArray]:
    """The shift and the break's window. A night shift's break may fall after midnight."""
    spans: dict[str, FloatArray] = {}
    for ends, whole in ((("earliest", "latest"), "hours"), (("break_from", "break_until"), "")):
        pair, lists = (
            (roles.get(ends[0]), roles.get(ends[1])),
            [roles[whole]] if whole in roles else [],
        )
        if any(pair) or lists:
            windows = hours.windows([pair], lists)
            for row in np.flatnonzero(windows[:, 0, 1] < windows[:, -1, 1]).tolist():
                hours.faults.setdefault(row, "it has several shifts, and a vehicle has one")
            spans |= dict(
                zip(ends, np.where(np.isinf(windows), np.nan, windows)[:, 0].T, strict=True)
            )
    if len(spans) == 4:
        next_day = (spans["latest"] > DAY) & (spans["break_until"] < spans["earliest"])
        spans |= {role: spans[role] + DAY * next_day for role in ("break_from", "break_until")}
    return spans


def _guesses(roles: dict[str, str], own: list[str]) -> list[str]:
    shown = [f"{quoted(name)} as {role}" for role, name in roles.items() if name.casefold() != role]
    notices = [f"In the fleet, read {listing(shown[::-1], most=20)}."] if shown else []
    if own:
        notices.append(f"Only rules read the fleet's {listing(map(quoted, own), most=20)}.")
    return notices
