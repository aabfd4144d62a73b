"""Each row's windows, service time, pick-up and prize."""

from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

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
from roundsman.reading.vocabulary import id_rank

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
    if columns.opens or columns.closes or columns.window:
        pairs = zip_longest(
            numbered_like(table, columns.opens), numbered_like(table, columns.closes)
        )
        lists = filter(None, numbered_like(table, columns.window))
        day.arrays["windows"] = hours.windows(list(pairs), list(lists))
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


def _refuse_pairs(sheet: Sheet, columns: Columns, collected: BoolArray) -> None:
    """Refuse pick-ups that name their delivery, or that share an id with one somewhere else."""
    table = sheet.table
    places = table[list({name for axis in AXES if (name := getattr(columns, axis))})]

    def ties(name: str) -> bool:
        if words.names_pair(name):
            return name not in places and bool(filled(cells_of(table[name]))[collected].any())
        if id_rank(name) not in (0, 1) or not collected.any():
            return False
        keys = table[name]
        twice = keys.map(keys.value_counts()).eq(2) & keys.isin(keys[~collected]) & keys.ne("")
        together = places.assign(**{name: keys}).duplicated(keep=False)
        return bool((twice & ~together)[collected].all())

    for name in filter(ties, table.columns):
        raise InputError(
            f"{quoted(columns.pickup)} marks pick-ups, and {quoted(name)} ties them to deliveries. "
            f"{PAIRED} To plan every row as a delivery, choose no pick-up column (--pickup)."
        )
