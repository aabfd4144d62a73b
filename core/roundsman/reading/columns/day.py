"""Each row's windows, service time, pick-up and prize."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman.errors import InputError
from roundsman.model.stops import AXES, BLANKS, Columns
from roundsman.reading import day_vocabulary as words
from roundsman.reading import limits
from roundsman.reading.cells.text import cells_of, filled, matching, quoted
from roundsman.reading.columns.amounts import AmountReader, holds_amounts
from roundsman.reading.columns.day_roles import YES, numbered_like
from roundsman.reading.columns.hours import HourReader
from roundsman.reading.sheet import PAIRED, Sheet
from roundsman.reading.vocabulary import id_rank, says

_MOST_IN_SHIPMENT = 3  # more rows that share a key are a group, such as a town or a day
_MEANINGS = {
    "opens": "when service may start",
    "closes": "when it must have started",
    "window": "the time windows",
    "service": "the time at the stop",
    "pickup": "the pick-ups",
}


@dataclass
class Day:
    """Arrays over all R rows, under their names in `Stops`."""

    arrays: dict[str, FloatArray] = field(default_factory=dict)
    collected: BoolArray | None = None  # rows whose demand is picked up, not delivered
    hour_faults: dict[int, str] = field(default_factory=dict)  # these hold for a depot too
    faults: dict[int, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def read_day(sheet: Sheet, columns: Columns, amounts: AmountReader) -> Day:
    day, hours, table = Day(), HourReader(sheet, on_streets=columns.lat is not None), sheet.table
    if (windows := read_windows(hours, columns)) is not None:
        day.arrays["windows"] = windows
        day.hour_faults = dict(hours.faults)
    if columns.service:
        day.arrays["service"] = hours.durations(columns.service)
    day.faults, day.notices = hours.faults, [*_roles_notice(columns, hours), *hours.notices]
    amounts.notations |= hours.notations
    if columns.pickup and not holds_amounts(table[columns.pickup]):
        day.collected = matching(cells_of(table[columns.pickup]), f"{words.PICKUP_MARK}|{YES}")
        _refuse_pairs(sheet, columns, day.collected)
    elif columns.pickup:
        day.arrays["pickup"] = _amounts(day, "pickup", columns.pickup, amounts)
    if columns.prize:
        day.arrays["prize"] = _amounts(day, "prize", columns.prize, amounts)
    return day


def window_columns(table: pd.DataFrame, columns: Columns) -> list[str]:
    """All the columns that the windows are read from."""
    firsts = (columns.opens, columns.closes, columns.window)
    return [name for first in firsts for name in numbered_like(table, first) if name]


def read_windows(
    hours: HourReader, columns: Columns, without: Collection[str] = ()
) -> FloatArray | None:
    """(R, W, 2) from the columns that have those roles, but for some; None if there are none."""
    opens, closes, lists = (
        [None if name in without else name for name in numbered_like(hours.sheet.table, first)]
        for first in (columns.opens, columns.closes, columns.window)
    )
    if not any([*opens, *closes, *lists]):
        return None
    return hours.windows(list(zip_longest(opens, closes)), list(filter(None, lists)))


def _amounts(day: Day, role: str, name: str, amounts: AmountReader) -> FloatArray:
    cells = cells_of(amounts.sheet.table[name])
    values, given = amounts.read(name, cells), filled(cells)
    for row in np.flatnonzero(given & ~((values >= 0) & (values <= limits.MAX_NUMBER))).tolist():
        day.faults.setdefault(row, f"its {role} {quoted(cells[row])} is not a number, zero or more")
    return np.where(given, values, BLANKS[role])


def _roles_notice(columns: Columns, hours: HourReader) -> list[str]:
    """The guesses: all but the columns that carry their role's own name."""
    units = {"service": f", in {hours.notations[columns.service].unit}"} if columns.service else {}
    shown = [
        f"{quoted(name)} as {meaning}{units.get(role, '')}"
        for role, meaning in _MEANINGS.items()
        if (name := getattr(columns, role)) and name.casefold() != role
    ]
    advice = "If that is wrong, choose other columns (--opens, --closes, --service, --pickup)."
    return [f"Read {'; '.join(shown)}. {advice}"] if shown else []


def tied_rows(keys: "pd.Series[str]", collected: BoolArray, places: pd.DataFrame) -> BoolArray:
    """The pick-ups whose key only a few rows have, among them a delivery at another place."""
    few = keys.map(keys.value_counts()).le(_MOST_IN_SHIPMENT) & keys.str.strip().ne("")
    together = pd.concat([places, keys], axis=1).duplicated(keep=False)
    return np.asarray(few & keys.isin(keys[~collected]) & ~together) & collected


def _refuse_pairs(sheet: Sheet, columns: Columns, collected: BoolArray) -> None:
    """Refuse pick-ups that name their delivery, or that share an id with one somewhere else."""
    table = sheet.table
    places = table[list({name for axis in AXES if (name := getattr(columns, axis))})]

    def ties(name: str) -> bool:
        if words.names_pair(name):
            return name not in places and bool(filled(cells_of(table[name]))[collected].any())
        if id_rank(name) not in (0, 1) and not says(name, words.SHIPMENT):
            return False
        return bool(collected.any() and tied_rows(table[name], collected, places)[collected].all())

    for name in filter(ties, table.columns):
        raise InputError(
            f"{quoted(columns.pickup)} marks pick-ups, and {quoted(name)} ties them to deliveries. "
            f"{PAIRED} To plan every row as a delivery, choose no pick-up column (--pickup)."
        )
