"""Times of day, windows and durations as they stand in a cell.

Columns of these repeat a few spellings many times, so each distinct cell is parsed once, in Python.
"""

import datetime
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from roundsman.errors import InputError
from roundsman.reading.text import quoted

DAY = 24 * 60
MINUTES_IN = {"seconds": 1 / 60, "minutes": 1.0, "hours": 60.0, "days": float(DAY)}
HHMM = "hours and minutes"  # 830 or 8.30 for half past eight
_UNIT_WORDS = {
    "seconds": r"s|secs?|seg|sek|se[cgk][ou]nd\w*",
    "minutes": r"m|mn|mins?|minu\w+|'",
    "hours": r"h|hrs?|hs|hours?|horas?|heures?|std|stunden?|or[ae]|u|uur|uren",
}

DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
# An offset from UTC starts with "+", or with "<" once its minus has been told from a range's dash.
_TIME = re.compile(
    rf"(?:(?P<date>{DATE})[t, ]+)?"
    r"(?:(?P<hour>\d\d?)(?:[:hu]| h |\.(?=\d\d ?(?:uhr|uur|h|[ap]\.? ?m)))(?P<minute>\d\d)(?!\d)"
    r"(?::(?P<second>\d\d(?:\.\d+)?))?|(?P<number>\d+(?:[.,]\d\d?(?![\d:])|\.\d+)?))"
    r"(?: ?(?P<half>[ap])\.? ?m\b\.?| ?(?P<clock>uhr|uur|horas?|heures?|hr?s?|u)\b\.?)?"
    r"(?(date)(?P<zone>z|(?: ?utc| )?[+<]\d\d(?::?\d\d)?(?![\d:])| ?utc)?)(?: \+(?P<later>\d)\b)?"
)
_TO = r"-+|~|/|,|to|till|until|and|a|as|ate|hasta|y|e|au|et|bis|und|alle|tot|en"
_FROM = r"from|between|de|desde|das|entre|von|zwischen|dalle|tra|van|tussen"
_AND = r"[,;|/&+]|and|or|y|e|o|ou|et|und|oder|en|of"
_AFTER = r">=?|after|from|desde|despues de|a partir d\w+|apos|apres|ab|nach|dalle|dopo|vanaf|na"
_BEFORE = r"<=?|-|before|by|until|antes d\w+|hasta|ate|avant|bis|vor|entro|prima d\w+|tot|voor"
# Matched against a cell in which each time has become "@", without its spaces.
_RANGES = re.compile(rf"(?:(?:{_FROM})?@(?:{_TO})?@(?:{_AND})?)+")
_ANY_TIME = re.compile(
    r"-*|any ?(?:time)?|all day|24 ?h|24/7|todo el dia|dia todo|toute la journee|ganztagig"
    r"|tutto il giorno|hele dag"
)
_NAMED = {"noon": "12:00", "midday": "12:00", "midi": "12:00", "midnight": "0:00", "minuit": "0:00"}
_WEST = r"(:\d\d(?:\.\d+)?(?: ?utc| )?)-((?:0\d|1[0-2])(?::?[03]0)?)(?![\d:])"  # maybe an offset
_FIRST_STAMP = 10**9  # Unix time passed this in 2001, and no count of a day's seconds comes near
_NO_DATE = 1905  # spreadsheets put a time without a date in 1899, 1900 or 1904


class Time(NamedTuple):
    value: float  # minutes from midnight, or the number that is `bare`
    bare: str = ""  # as typed, if nothing in the cell says what it counts
    date: str = ""
    offset: int | None = None  # minutes ahead of UTC, if the cell says so
    either_half: bool = False  # ``5`` or ``5:30``, which may be on a 12-hour clock
    stamp: bool = False  # it was written as Unix time


Window = tuple[Time | None, Time | None]  # None where it has no bound


def parse_clock(text: str) -> float:
    """``8:30 PM`` as minutes from midnight. A bare number is minutes already."""
    time = parse_time(text)
    if time is None or time.date:
        raise InputError(f"{quoted(text)} is not a time of day. Write it like 08:30.")
    return time.value


def is_any_time(text: str) -> bool:
    return bool(_ANY_TIME.fullmatch(_plain(text)))


@lru_cache(maxsize=4096)
def parse_time(text: str) -> Time | None:
    found = _TIME.fullmatch(re.sub(_WEST, r"\1<\2", _plain(text)))
    return _time(found) if found else None


def parse_moment(text: str) -> Time | None:
    """A time, or a date alone, which is how a workbook gives that date's midnight."""
    return Time(0.0, date=text) if re.fullmatch(DATE, text) else parse_time(text)


def parse_windows(text: str) -> list[Window] | None:
    """``08:00-12:00, 14:00-18:00``, ``before 10:00`` and the like."""
    text = _with_offsets(" ".join(re.sub(r"""[()\[\]"']""", " ", _plain(text)).split()))
    text = re.sub(r"(?<=:\d\d),(?=\d)|(?<=\d),(?=\d{3})|(?<=-\d\d),(?=\d\d?-)", ", ", text)
    found, shape = list(_TIME.finditer(text)), _TIME.sub("@", text)
    times = [time for time in map(_time, found) if time]
    if len(times) < len(found):
        return None
    if re.fullmatch(rf"(?:{_AFTER}) ?@|@ ?-", shape):
        return [(times[0], None)]
    if re.fullmatch(rf"(?:{_BEFORE}) ?@", shape):
        return [(None, times[0])]
    if not _RANGES.fullmatch(shape.replace(" ", "")):
        return None
    ends = zip(found[::2], times[::2], found[1::2], times[1::2], strict=True)
    return [(_in_half_of(a, start, b, end), end) for a, start, b, end in ends]


def parse_duration(text: str) -> Time | None:
    """``0:10``, ``10 min``, ``1h30`` or ``PT10M`` as minutes; ``10`` stays bare."""
    text = _plain(text).removeprefix("pt")
    amount = r"(\d+(?:[.,]\d+)?) ?([a-z']+)\.? ?"
    if re.fullmatch(f"(?:{amount})+", text):
        parts = [(_float(number), time_unit(word)) for number, word in re.findall(amount, text)]
        known = [number * MINUTES_IN[unit] for number, unit in parts if unit]
        return Time(sum(known)) if len(known) == len(parts) else None
    time = parse_time(text)
    return None if time is None or time.date else time


def time_unit(word: str) -> str | None:
    return next((unit for unit, words in _UNIT_WORDS.items() if re.fullmatch(words, word)), None)


def in_minutes(time: Time, unit: str) -> float | None:
    """The time, with a bare number counted in ``unit``."""
    if not time.bare:
        return time.value
    if unit != HHMM:
        return time.value * MINUTES_IN[unit]
    hours, minutes = divmod(round(time.value * (100 if time.value <= 24 else 1)), 100)
    return 60 * hours + minutes if minutes < 60 else None


def day_numbers(dates: set[str]) -> dict[str, int]:
    """The days since the first, with day and month in the order that keeps them closest."""
    readings = []
    for order in ("%d %m", "%m %d"):
        found = {}
        for date in dates:
            for layout in ("%Y %m %d", f"{order} %Y", f"{order} %y"):
                with suppress(ValueError):
                    moment = datetime.datetime.strptime(re.sub(r"\D", " ", date), layout)
                    found[date] = moment.toordinal()
        first = min(found.values(), default=0)
        readings.append({date: day - first for date, day in found.items()})
    return min(readings, key=lambda days: (-len(days), max(days.values(), default=0)))


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text[:500].lower())
    text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    text = " ".join(re.sub("[−–—‐‑]", "-", text).split()).removeprefix("'")
    return re.sub(r"[a-z]{4,}", lambda word: _NAMED.get(word[0], word[0]), text)


def _with_offsets(text: str) -> str:
    """The text with "<" for the minus of each offset. ``09:00-11:00`` after a date is a range.

    It is an offset if every date has the same one, or if it follows an ISO time that is later.
    """
    endings = [found[2] for found in re.finditer(_WEST, text)]
    repeated = len(endings) == len(re.findall(DATE, text)) > 1 and len(set(endings)) == 1
    alone = re.fullmatch(rf"(?:{DATE})t(\d\d:\d\d)(:[\d.]+)?-(\d\d:\d\d)", text)
    if repeated or (alone and (alone[2] or alone[3] <= alone[1])):
        return re.sub(_WEST, r"\1<\2", text)
    return text


def _float(number: str) -> float:
    return float(number.replace(",", "."))


def _time(found: re.Match[str]) -> Time | None:
    number, half, date = found["number"], found["half"], found["date"] or ""
    if number and not (half or found["clock"]):
        return None if date else _bare(number)
    hour, minute = _float(number or found["hour"]), int(found["minute"] or 0)
    second = float(found["second"] or 0)
    if minute >= 60 or second >= 60 or hour > (12 if half else 72):
        return None
    hour = hour % 12 + 12 * (half == "p") if half else hour
    year = re.search(r"\d{4}", date)
    minutes = DAY * int(found["later"] or 0) + 60 * hour + minute + second / 60
    if year and int(year[0]) < _NO_DATE:
        return Time(minutes)
    either_half = not (half or date or found["clock"]) and _on_a_dial(number or found["hour"])
    if not (zone := found["zone"]):
        return Time(minutes, date=date, either_half=either_half)
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    ahead = 60 * int(digits[:2]) + int(digits[2:])
    return Time(minutes, date=date, offset=-ahead if "<" in zone else ahead)


def _on_a_dial(hour: str) -> bool:
    """Whether an hour is written as a 12-hour clock shows it: from 1 to 12, with no leading 0."""
    return not hour.startswith("0") and _float(hour) < 13


def _bare(number: str) -> Time:
    """A number with no unit. Unix time, in seconds or milliseconds, is a date and time in UTC."""
    value = _float(number)
    seconds = value / 1000 if value >= 1000 * _FIRST_STAMP else value
    if not _FIRST_STAMP <= seconds < 4 * _FIRST_STAMP:
        return Time(value, number, either_half=_on_a_dial(number))
    day = datetime.datetime.fromtimestamp(seconds, datetime.UTC).date()
    return Time(seconds % (60 * DAY) / 60, date=day.isoformat(), offset=0, stamp=True)


def _in_half_of(a: re.Match[str], start: Time, b: re.Match[str], end: Time) -> Time:
    """The start of ``1-5 pm`` or ``9-12 Uhr``, which leaves the clock to its end."""
    if start.bare and not end.bare and start.value <= 24:
        start = start._replace(value=in_minutes(start, HHMM) or 60 * start.value, bare="")
    if b["half"] == "p" and not a["half"] and start.value + DAY / 2 <= end.value:
        return start._replace(value=start.value + DAY / 2, either_half=False)
    return start
