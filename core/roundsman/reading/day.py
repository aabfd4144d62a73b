"""Each row's windows, service time, pick-up and prize.

`HourReader` settles what no cell can alone: whether ``8``, ``480`` or ``28800`` is meant as a time
of day, which date is the first, and which time zone the plan is in.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product, zip_longest
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import clock, hours_and_minutes, listing, number
from roundsman.errors import InputError
from roundsman.model.stops import ANY_TIME, AXES, BLANKS, Columns, Notation
from roundsman.reading import limits
from roundsman.reading import vocabulary as words
from roundsman.reading.amounts import AmountReader, holds_amounts
from roundsman.reading.cells.text import cells_of, filled, matching, quoted
from roundsman.reading.cells.times import (
    DAY,
    HHMM,
    Time,
    Window,
    day_numbers,
    in_minutes,
    is_any_time,
    parse_duration,
    parse_moment,
    parse_windows,
)
from roundsman.reading.roles import YES, numbered_like
from roundsman.reading.sheet import PAIRED, Sheet
from roundsman.reading.vocabulary import id_rank, says, unit_in

_MOST_IN_SHIPMENT = 3  # more rows that share a key are a group, such as a town or a day
_MEANINGS = {
    "opens": "when service may start",
    "closes": "when it must have started",
    "window": "the time windows",
    "service": "the time at the stop",
    "pickup": "the pick-ups",
}

Span = tuple[float, float]
Parsed = TypeVar("Parsed")
_LONGEST = 366 * DAY
_DAWN = 6 * 60  # on a 12-hour clock, an earlier hour is one of the afternoon
_MOST_WINDOWS = 24  # for one stop


class _UnreadableError(Exception):
    """Why a row's times cannot be used."""


@dataclass(frozen=True)
class _Column(Generic[Parsed]):
    """A column by its distinct cells."""

    name: str
    codes: IntArray  # (R,) into the two lists
    texts: list[str]
    parsed: list[Parsed | None]


@dataclass
class HourReader:
    """Reads a sheet's times. A cell that cannot be read is a fault of its row, never a blank."""

    sheet: Sheet
    on_streets: bool  # a day has 24 hours, which in a puzzle on a plane it need not
    notices: list[str] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    notations: dict[str, Notation] = field(default_factory=dict)
    _unit: str = "minutes"  # of the bare numbers in the clock's columns
    _days: dict[str, int] = field(default_factory=dict)  # each date's number, from the first day
    _offset: int = 0  # of the one clock on which all times are read, in minutes ahead of UTC
    _twelve_hours: bool = False  # some window, such as 9-5, shows that the file uses that clock

    def windows(
        self, pairs: Sequence[tuple[str | None, str | None]], lists: Sequence[str] = ()
    ) -> FloatArray:
        """(R, W, 2) from pairs of an opening and a closing column, and columns of whole windows.

        A row that has both kinds must keep both.
        """
        ends = {name: self._parse(name, parse_moment) for pair in pairs for name in pair if name}
        whole = {name: self._parse(name, parse_windows) for name in lists}
        times = [time for column in ends.values() for time in column.parsed]
        times += [t for c in whole.values() for cell in c.parsed for w in cell or () for t in w]
        paired = [(ends.get(a or ""), ends.get(b or "")) for a, b in pairs]
        listed = [window for c in whole.values() for cell in c.parsed for window in cell or ()]
        for a, b in paired:
            if a and b:
                met = set(zip(a.codes.tolist(), b.codes.tolist(), strict=True))
                listed += [(a.parsed[i], b.parsed[j]) for i, j in met]
        self._twelve_hours = any(map(_passes_noon, listed))
        self._settle([*ends, *whole], [time for time in times if time])

        def spans_of(row: int) -> list[Span]:
            apart = [(self._cell(a, row), self._cell(b, row)) for a, b in paired]
            joined = [window for c in whole.values() for window in self._cell(c, row) or ()]
            return self._common(self._spans(apart), self._spans(joined))

        codes = pd.DataFrame({name: column.codes for name, column in (ends | whole).items()})
        kinds = np.asarray(codes.groupby(list(codes), sort=False).ngroup(), dtype=np.int64)
        found, reasons = [], {}
        for kind, row in enumerate(np.unique(kinds, return_index=True)[1]):
            try:
                found.append(spans_of(row))
            except _UnreadableError as error:
                found.append([ANY_TIME])
                reasons[kind] = str(error)
        self._blame(kinds, reasons)
        most = max(map(len, found))
        return np.array([spans + spans[-1:] * (most - len(spans)) for spans in found])[kinds]

    def durations(self, name: str) -> FloatArray:
        """(R,) minutes; NaN for a blank. Bare numbers follow the clock's seconds."""
        column = self._parse(name, parse_duration)
        bare = [time for time in column.parsed if time and time.bare]
        follows = self._unit == "seconds" or (
            self._unit == "days" and all(time.value < 1 for time in bare)
        )
        unit = self._known_unit([name]) or (self._unit if follows else "minutes")
        self.notations[name] = Notation(unit=unit)
        values, reasons = np.full(len(column.texts), np.nan), {}
        for code, (text, time) in enumerate(zip(column.texts, column.parsed, strict=True)):
            minutes = in_minutes(time, unit) if time else None
            if minutes is not None and minutes <= _LONGEST:
                values[code] = minutes
            elif text.strip("-"):
                reasons[code] = f"{quoted(text)} in {quoted(name)} is not a duration"
        self._blame(column.codes, reasons)
        for code in np.flatnonzero(values > 0)[:1]:
            if column.texts[code] != number(values[code]):
                self._show(column.texts[code], [name], f"{number(values[code])} minutes")
        return np.asarray(values[column.codes])

    def _parse(self, name: str, parser: Callable[[str], Parsed | None]) -> _Column[Parsed]:
        encoded = cells_of(self.sheet.table[name]).dictionary_encode()
        texts = encoded.dictionary.to_pylist()
        parsed = [None if is_any_time(text) else parser(text) for text in texts]
        return _Column(name, np.asarray(encoded.indices, dtype=np.int64), texts, parsed)

    def _cell(self, column: _Column[Parsed] | None, row: int) -> Parsed | None:
        if column is None:
            return None
        code = int(column.codes[row])
        text, parsed = column.texts[code], column.parsed[code]
        if parsed is None and not is_any_time(text):
            raise _UnreadableError(
                f"{quoted(text)} in {quoted(column.name)} is not a time like 08:30, "
                "or a window like 08:00-12:00"
            )
        return parsed

    def _blame(self, kinds: IntArray, reasons: dict[int, str]) -> None:
        for row in np.flatnonzero(np.isin(kinds, list(reasons))).tolist():
            self.faults.setdefault(row, reasons[kinds[row]])

    def _known_unit(self, names: Iterable[str]) -> str | None:
        settled = (self.sheet.notations.get(name, Notation()).unit for name in names)
        return next(filter(None, [*settled, *map(unit_in, names)]), None)

    def _settle(self, names: list[str], times: list[Time]) -> None:
        """What the bare numbers count, and which date is the first day."""
        bare = [time for time in times if time.bare]
        on_clock = self.on_streets or len(bare) < len(times) or self._twelve_hours
        stamped = "seconds" if any(time.stamp for time in times) else None
        self._unit = self._known_unit(names) or stamped or _guess_unit(bare, on_clock)
        self._twelve_hours &= not bare or self._unit in ("hours", HHMM)
        if self._twelve_hours:
            self.notices.append(
                f"The times in {listing(map(quoted, names))} were read on a 12-hour clock, on "
                "which 9-5 is 09:00-17:00. For an hour of the night, write 05:00 or 5 am."
            )
        self.notations |= dict.fromkeys(names, Notation(unit=self._unit))
        example = next((time for time in bare if time.value), None)
        if example and (minutes := in_minutes(example, self._unit)):
            counted = self._unit + " from midnight" * (self._unit != HHMM)
            self._show(example.bare, names, f"{clock(minutes)}, counting {counted}")
        self._settle_zone(times)
        self._settle_days(times)

    def _settle_zone(self, times: list[Time]) -> None:
        """The commonest offset is the clock of the plan. UTC is seldom the local one."""
        offsets = Counter(time.offset for time in times if time.offset is not None)
        self._offset = max(offsets, key=lambda ahead: (ahead != 0, offsets[ahead]), default=0)
        zone = f"UTC{'-' if self._offset < 0 else '+'}{hours_and_minutes(abs(self._offset))}"
        if any(time.stamp for time in times):
            cause = "The times are Unix timestamps"
        elif len(offsets) > 1:
            cause = "The times have different offsets"
        elif list(offsets) == [0]:
            cause = "The times have no local offset"
        else:
            return
        self.notices.append(
            f"{cause}, and were read on the clock of {zone.removesuffix('+00:00')}. The plan's "
            "times are on that clock too, as a start time and the fleet's hours must be."
        )

    def _settle_days(self, times: list[Time]) -> None:
        """Day 0 is that of the first time, on the clock of the plan."""
        days = day_numbers({time.date for time in times if time.date})
        reached = {
            days[time.date] + int((time.value % DAY + self._shift(time)) // DAY): time.date
            for time in times
            if time.date in days
        }
        self._days = {date: day - min(reached) for date, day in days.items()}
        if len(reached) > 1:
            first = reached[min(reached)]
            self.notices.append(
                f"The times fall on several dates, and count from midnight on {first}."
            )

    def _shift(self, time: Time) -> int:
        return 0 if time.offset is None else self._offset - time.offset

    def _show(self, cell: str, names: list[str], meaning: str) -> None:
        if not all(name in vars(self.sheet.columns).values() for name in names):
            self.notices.append(
                f"{quoted(cell)} in {listing(map(quoted, names), last='or')} was read as "
                f"{meaning}. If that is wrong, end the column's name with its unit: (s), (min) "
                "or (h)."
            )

    def _minutes(self, time: Time | None, unbounded: float) -> float:
        if time is None:
            return unbounded
        minutes = in_minutes(time, self._unit)
        if time.date and time.date not in self._days:
            raise _UnreadableError(f"{quoted(time.date)} is not a date")
        if minutes is None or minutes > _LONGEST * 10:
            raise _UnreadableError(f"{quoted(time.bare)} is not a time in {self._unit}")
        return round(minutes, 6) + self._shift(time) + DAY * self._days.get(time.date, 0)

    def _spans(self, windows: Iterable[Window]) -> list[Span]:
        """In order, with those that touch joined."""
        spans: list[Span] = []
        for opens, closes in sorted(self._span(*window) for window in windows if any(window)):
            if spans and opens <= spans[-1][1]:
                spans[-1] = spans[-1][0], max(closes, spans[-1][1])
            else:
                spans.append((opens, closes))
        if len(spans) > _MOST_WINDOWS:
            raise _UnreadableError(f"it has more than {_MOST_WINDOWS} windows")
        return spans or [ANY_TIME]

    def _span(self, start: Time | None, end: Time | None) -> Span:
        opens, closes = self._minutes(start, -math.inf), self._minutes(end, math.inf)
        if start and end and not end.date:
            closes += self._shift(start) + DAY * self._days.get(start.date, 0)
        if self._twelve_hours and end and end.either_half:
            if start and start.either_half and opens < min(closes, _DAWN):  # 1-5, beside 9-5
                opens, closes = opens + DAY / 2, closes + DAY / 2
            elif closes < opens < min(closes + DAY / 2, 13 * 60) or (not start and closes < _DAWN):
                closes += DAY / 2
        if end and not end.date and (self.on_streets or not end.bare):
            closes += DAY * (closes == 0 or opens - DAY < closes < opens)
        elif end and end.date and end.value == 0 and (opens - DAY < closes <= opens or not closes):
            closes += DAY  # a date alone, or its 00:00, as the end of that day
        if closes < opens:
            raise _UnreadableError(
                f"it closes at {clock(closes)}, before it opens at {clock(opens)}"
            )
        return opens, closes

    @staticmethod
    def _common(ours: list[Span], theirs: list[Span]) -> list[Span]:
        shared = [(max(a[0], b[0]), min(a[1], b[1])) for a, b in product(ours, theirs)]
        if spans := [span for span in shared if span[0] <= span[1]]:
            return spans
        raise _UnreadableError("its window lies outside its own opening hours")


def _passes_noon(window: Window) -> bool:
    """Whether a window makes sense only as 9-5 does: from the morning to the afternoon."""
    start, end = window
    if not (start and end and end.either_half):
        return False
    opens, closes = (time.value * (60 if time.bare else 1) for time in (start, end))
    return closes < opens < 13 * 60


def _guess_unit(bare: list[Time], on_clock: bool) -> str:
    """Minutes, unless the numbers make no sense as those."""
    values = np.array([time.value for time in bare if time.value])
    if not len(values):
        return "minutes"
    if np.quantile(values, 0.75) >= 10_000:
        return "seconds"
    typed = [time.bare for time in bare]
    if on_clock and values.max() <= 1:
        return "days"
    if on_clock and values.max() <= 24:
        clocklike = all(re.fullmatch(r"\d+(?:[.,](?:0|[0-5]\d|3))?", cell) for cell in typed)
        quarters = any(re.search("[.,]25", cell) for cell in typed)
        return HHMM if clocklike and not quarters and (values % 1).any() else "hours"
    padded = any(re.fullmatch(r"0\d{3}", cell) for cell in typed)
    fits = values.max() <= 2400 and (values % 100 < 60).all()
    return HHMM if padded or (on_clock and fits and values.max() > DAY) else "minutes"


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
    if columns.closes and columns.closes in opens:  # ``time1`` and ``time2`` are one window
        opens, closes = opens[:1], closes[:1]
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
    return np.asarray(few & keys.isin(keys[~collected]) & ~together & collected)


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
