"""Each row's windows and service time, and which columns hold them.

`HourReader` settles what no cell can alone: whether ``8``, ``480`` or ``28800`` is meant as a time
of day, which date is the first, and which time zone the plan is in.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, product, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import clock, hours_and_minutes, listing, number
from roundsman.model.stops import ANY_TIME, Columns, Notation
from roundsman.reading import times
from roundsman.reading import vocabulary as words
from roundsman.reading.sheet import Sheet, holds_amounts
from roundsman.reading.text import cells_of, matching, quoted, sample_of
from roundsman.reading.times import DATE, DAY, HHMM, Time, Window, in_minutes, is_any_time

YES = r"(?i)true|yes|y|x|s[ií]|sim|oui|ja"
NO = r"(?i)false|no|n|non|nein|nee|n[aã]o|none|n/a|any|0|-+"
# A time to the second, or a date with a time that is no multiple of five minutes.
LOGGED = rf".*:\d\d:(?:[1-5]\d|0[1-9]).*|(?:{DATE})[T, ]+\d\d?:\d[1-46-9].*"
_BARE_WINDOWS = r"(?:(?:0?[5-9]|1[0-8]) ?- ?(?:1?\d|2[0-3])(?:$|[,;/] ?))+"  # 8-12, 14-18
_BARE_TIMES = r"(?:0?[5-9]|1\d|2[0-3])\.(?:00|15|30|45)|1\d{7}00(?:000)?"  # 10.30, or Unix time
_DAY_PARTS = (
    r"(?i)[ap]\.?m\.?|(?:morning|afternoon|evening|night)s?|ma[nñ]ana|tarde|manh[aã]|matin"
    r"|apr[eè]s-midi|(?:vor|nach)mittags?|mattina|pomeriggio|ochtend|middag"
)

Span = tuple[float, float]
Row = dict[Any, Any]  # some cells of one row, by column
_LONGEST = 366 * DAY
_DAWN = 6 * 60  # on a 12-hour clock, an earlier hour is one of the afternoon
_MOST_WINDOWS = 24  # for one stop


class _UnreadableError(Exception):
    """Why a row's times cannot be used."""


@dataclass
class HourReader:
    """Reads a sheet's times. A cell that cannot be read is a fault of its row, never a blank."""

    sheet: Sheet
    on_streets: bool  # whether a day has 24 hours; the clock of a problem on a plane may run on
    notices: list[str] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    notations: dict[str, Notation] = field(default_factory=dict)
    days: dict[str, int] = field(default_factory=dict)  # each date's number, from the first day
    first_of_several: str = ""  # day 0 as it was typed, if the times fall on several dates
    _unit: str = "minutes"  # of the bare numbers in the clock's columns
    _offset: int = 0  # of the one clock on which all times are read, in minutes ahead of UTC
    _twelve_hours: bool = False  # whether a window such as 9-5 shows a 12-hour clock

    def windows(
        self, pairs: Sequence[tuple[str | None, str | None]], lists: Sequence[str] = ()
    ) -> FloatArray:
        """(R, W, 2) from pairs of an opening and a closing column, and columns of whole windows.

        A row that has both kinds must keep both.
        """
        ends = [name for pair in pairs for name in pair if name]
        rows, kinds = self._distinct_rows([*ends, *lists])
        moments = {name: _parsed(rows, name, times.parse_moment) for name in ends}
        ranges = {name: _parsed(rows, name, times.parse_windows) for name in lists}

        def moment(row: Row, name: str | None) -> Time | None:
            return moments[name][row[name]] if name else None

        def paired(row: Row) -> list[Window]:
            return [(moment(row, opens), moment(row, closes)) for opens, closes in pairs]

        def spans_of(row: Row) -> list[Span]:
            for name, parsed in (*moments.items(), *ranges.items()):
                if parsed[row[name]] is None and not is_any_time(row[name]):
                    raise _UnreadableError(
                        f"{quoted(row[name])} in {quoted(name)} is not a time like 08:30, "
                        "or a window like 08:00-12:00"
                    )
            joined = [window for name in lists for window in ranges[name][row[name]] or ()]
            return _overlaps(self._spans(paired(row)), self._spans(joined))

        listed = [w for parsed in ranges.values() for cell in parsed.values() for w in cell or ()]
        self._twelve_hours = any(map(_passes_noon, chain(listed, *map(paired, rows))))
        typed = chain(*(parsed.values() for parsed in moments.values()), *listed)
        self._settle([*moments, *ranges], [time for time in typed if time])
        found = self._read_each(rows, kinds, spans_of, [ANY_TIME])
        most = max(map(len, found))
        return np.array([spans + spans[-1:] * (most - len(spans)) for spans in found])[kinds]

    def durations(self, name: str) -> FloatArray:
        """(R,) minutes; NaN for a blank. Bare numbers are seconds if the windows' are."""
        rows, kinds = self._distinct_rows([name])
        parsed = _parsed(rows, name, times.parse_duration)
        fractions = all(time.value < 1 for time in parsed.values() if time and time.bare)
        follows = self._unit == "seconds" or (self._unit == "days" and fractions)
        unit = self._known_unit([name]) or (self._unit if follows else "minutes")
        self.notations[name] = Notation(unit=unit)

        def minutes_of(row: Row) -> float:
            time = parsed[row[name]]
            minutes = in_minutes(time, unit) if time else None
            if minutes is not None and minutes <= _LONGEST:
                return minutes
            if row[name].strip("-"):
                raise _UnreadableError(f"{quoted(row[name])} in {quoted(name)} is not a duration")
            return math.nan

        values = np.array(self._read_each(rows, kinds, minutes_of, math.nan), dtype=np.float64)
        for first in np.flatnonzero(values > 0)[:1]:
            if rows[first][name] != number(values[first]):
                self._explain(rows[first][name], [name], f"{number(values[first])} minutes")
        return values[kinds]

    def _distinct_rows(self, names: list[str]) -> tuple[list[Row], IntArray]:
        """The different rows that some columns have, and (R,) which of them each row is."""
        cells = {name: pd.array(cells_of(self.sheet.table[name]), dtype="str") for name in names}
        table = pd.DataFrame(cells)
        kinds = np.asarray(table.groupby(list(cells), sort=False).ngroup(), dtype=np.int64)
        return table.iloc[np.unique(kinds, return_index=True)[1]].to_dict("records"), kinds

    def _read_each(
        self, rows: list[Row], kinds: IntArray, read: Callable[[Row], Any], blank: Any
    ) -> list[Any]:
        """What each distinct row reads as. An unreadable one is ``blank``, and gives a fault."""
        found, reasons = [], {}
        for kind, row in enumerate(rows):
            try:
                found.append(read(row))
            except _UnreadableError as error:
                found.append(blank)
                reasons[kind] = str(error)
        for index in np.flatnonzero(np.isin(kinds, list(reasons))).tolist():
            self.faults.setdefault(index, reasons[kinds[index]])
        return found

    def _known_unit(self, names: Iterable[str]) -> str | None:
        settled = (self.sheet.notations.get(name, Notation()).unit for name in names)
        return next(filter(None, [*settled, *map(words.unit_in, names)]), None)

    def _settle(self, names: list[str], found: list[Time]) -> None:
        """What the bare numbers count, and which date is the first day."""
        bare = [time for time in found if time.bare]
        on_clock = self.on_streets or len(bare) < len(found) or self._twelve_hours
        stamped = "seconds" if any(time.stamp for time in found) else None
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
            self._explain(example.bare, names, f"{clock(minutes)}, counting {counted}")
        self._settle_zone(found)
        self._settle_days(found)

    def _settle_zone(self, found: list[Time]) -> None:
        """Put the plan on the commonest offset, other than UTC, which is seldom the local time."""
        offsets = Counter(time.offset for time in found if time.offset is not None)
        self._offset = max(offsets, key=lambda ahead: (ahead != 0, offsets[ahead]), default=0)
        zone = f"UTC{'-' if self._offset < 0 else '+'}{hours_and_minutes(abs(self._offset))}"
        if any(time.stamp for time in found):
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

    def _settle_days(self, found: list[Time]) -> None:
        """Day 0 is that of the first time, on the clock of the plan."""
        days = times.day_numbers({time.date for time in found if time.date})
        reached = {
            days[time.date] + int((time.value % DAY + self._shift(time)) // DAY): time.date
            for time in found
            if time.date in days
        }
        self.days = {date: day - min(reached) for date, day in days.items()}
        self.first_of_several = reached[min(reached)] if len(reached) > 1 else ""

    def _shift(self, time: Time) -> int:
        return 0 if time.offset is None else self._offset - time.offset

    def _explain(self, cell: str, names: list[str], meaning: str) -> None:
        """Say how a bare number was read, unless the file's format lays that down."""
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
        if time.date and time.date not in self.days:
            raise _UnreadableError(f"{quoted(time.date)} is not a date")
        if minutes is None or minutes > _LONGEST * 10:
            raise _UnreadableError(f"{quoted(time.bare)} is not a time in {self._unit}")
        return round(minutes, 6) + self._shift(time) + DAY * self.days.get(time.date, 0)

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
        """A window in minutes. One that seems to close before it opens passes noon or midnight."""
        opens, closes = self._minutes(start, -math.inf), self._minutes(end, math.inf)
        if start and end and not end.date:
            closes += self._shift(start) + DAY * self.days.get(start.date, 0)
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


def _parsed(rows: list[Row], name: str, parser: Callable[[str], Any]) -> dict[str, Any]:
    """Each different cell of a column, parsed. None if it is any time, or unreadable."""
    texts = dict.fromkeys(row[name] for row in rows)
    return {text: None if is_any_time(text) else parser(text) for text in texts}


def _overlaps(ours: list[Span], theirs: list[Span]) -> list[Span]:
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


def window_columns(table: pd.DataFrame, columns: Columns) -> list[str]:
    """All the columns that the windows are read from."""
    firsts = (columns.opens, columns.closes, columns.window)
    return [name for first in firsts for name in numbered_like(table, first) if name]


def numbered_like(table: pd.DataFrame, name: str | None) -> list[str | None]:
    """``TimeWindowStart1``, then ``TimeWindowStart2`` and so on."""

    def stem(other: str) -> list[str]:
        return [word for word in words.words_of(other) if not word.isdecimal()]

    if name is None or words.clock_role(name) is None:  # "column 5" has nothing of "column 6"
        return [name]
    return [name, *(n for n in table.columns if n != name and stem(n) == stem(name))]


def day_role(column: "pd.Series[str]", name: str) -> str | None:
    """The role that both the name and the cells fit."""
    if role := words.clock_role(name):
        sure = words.surely_clock(name)
        if role != "window" and _mostly(column, lambda cell: _is_time(cell, sure)):
            return None if matching(sample_of(column), "[01]").all() else role
        clocked = sure or matching(sample_of(column, 100), "(?s).*:.*").any()
        if clocked and _mostly(column, times.parse_windows):
            return "window"
    if words.names_service(name) and _mostly(column, times.parse_duration):
        return "service"
    if words.names_pickup(name) and len(cells := sample_of(column)):
        return "pickup" if holds_amounts(column) or matching(cells, YES).any() else None
    return None


def kind_of_times(column: "pd.Series[str]", name: str) -> str | None:
    """What a column holds, under any name: ``time``, ``window``, ``service``, or ``words``.

    The last are times that cannot be read, such as ``mornings``. Times to the second are a log.
    """
    cells, role = sample_of(column, 100), day_role(column, name)
    if role and role != "pickup":
        return "time" if role in ("opens", "closes") else role
    named = words.clock_role(name) is not None and words.surely_clock(name)
    in_cells = matching(cells, r"(?i)[\d.,]+ ?(?:mins?|minu\w+)\.?").mean() > 0.5
    if in_cells or (words.names_minutes(name) and holds_amounts(column)):
        return "service"
    dates_or_flags = matching(cells, rf"(?:{DATE})(?:[T ]00:00.*)?|{YES}|{NO}|1").all()
    if dates_or_flags or words.says(name, "code|id"):
        return None
    if matching(cells, r"(?i).*\d(?:[:.hu]\d\d| ?(?:[ap]\.?m|uhr|uur)|h ?-).*").any():
        if _mostly(column, _is_window):
            return "window"
        if _mostly(column, lambda cell: _is_time(cell, bare_too=False)):
            logged = matching(cells, LOGGED).mean() > 0.5 and not matching(cells, ".*:59.*").all()
            return None if logged and not named else "time"
    if not words.names_label(name):
        if matching(cells, _BARE_WINDOWS).all():
            return "window"
        if matching(cells, _BARE_TIMES).all() and not matching(cells, r"\d\d?\.00").all():
            return "time"
    hours = named and matching(cells, r".*\d.*").any()
    return "words" if hours or matching(cells, _DAY_PARTS).mean() > 0.5 else None


def _is_window(cell: str) -> bool:
    """Whether a cell is a window whatever its column's name. ``10-12`` may be anything."""
    return any(time and not time.bare for time in chain(*times.parse_windows(cell) or ()))


def _is_time(cell: str, bare_too: bool) -> bool:
    time = times.parse_time(cell)
    return time is not None and (bare_too or not time.bare)


def _mostly(column: "pd.Series[str]", reads: Callable[[str], object]) -> bool:
    """Whether a third or more of the cells that set a limit can be read."""
    cells = [cell for cell in sample_of(column, 100).to_pylist() if not is_any_time(cell)]
    return sum(bool(reads(cell)) for cell in cells) / max(len(cells), 1) >= 1 / 3
