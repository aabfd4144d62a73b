"""The day on which each row is delivered, and the column that says who the customer is.

A day is known by its label: the date as in ISO 8601, or else the cell as it was typed. That is so
for a run number, and for dates like ``03/04/2026`` while no cell says which part is the month.
"""

import datetime
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, TextArray
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.reading import vocabulary as words
from roundsman.reading.hours import LOGGED
from roundsman.reading.text import cells_of, matching, quoted, sample_of
from roundsman.reading.times import DAY

_NUMERIC = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|20\d{6}"
_IN_ENGLISH = r"\d\d?[ -][A-Za-z]{3,9}\.?[ -]\d\d(?:\d\d)?|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
# Besides those: a month in another language, a date without a year, a weekday, Excel's serial.
_LIKE_A_DAY = r"(?i).*\d[-/.]\d.*|.*\d\D*\pL{3}.*|\pL{3,}\.? \d.*|[\pL-]{2,13}\.?|\d{1,8}"
_AT_ONE_PLACE = 0.9  # of the rows, for a column to be taken for the customer


def as_date(cell: str, dayfirst: bool) -> datetime.date | None:
    """The date in a cell, whatever weekday or time of day stands beside it."""
    plain = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", cell[:100])
    found = re.search(rf"(?<!\d)(?:{_NUMERIC}|{_IN_ENGLISH})(?!\d)", plain)
    return _parsed(found[0], dayfirst) if found else None


@lru_cache(maxsize=4096)
def _parsed(text: str, dayfirst: bool) -> datetime.date | None:
    if re.match(r"\d{4}", text):
        layouts = ["%Y %m %d", "%Y%m%d"]
    elif re.search("[A-Za-z]", text):
        layouts = ["%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y"]
    else:
        order = "%d %m" if dayfirst or "." in text else "%m %d"
        layouts = [f"{order} %Y", f"{order} %y"]
    spaced = re.sub(r"\W+", " ", text)
    moments = (pd.to_datetime(spaced, format=layout, errors="coerce") for layout in layouts)
    return next((moment.date() for moment in moments if not pd.isna(moment)), None)


def labels_of(cells: Iterable[str]) -> dict[str, str]:
    """Each different filled cell's label, in the order of the days.

    Raises `InputError` if it depends on the order of day and month which cells are one day.
    """
    typed = [cell for cell in dict.fromkeys(cells) if cell]
    readings = [{c: d for c in typed if (d := as_date(c, first))} for first in (True, False)]
    readings.sort(key=lambda dates: (-len(dates), _days_spanned(dates.values())))
    dates, other = readings
    labels = {cell: date.isoformat() for cell, date in dates.items()}
    if dates.keys() == other.keys() and dates != other:
        doubtful = next(cell for cell in dates if dates[cell] != other[cell])
        pairs = {(dates[cell], other[cell]) for cell in dates}
        if not len(pairs) == len(set(dates.values())) == len(set(other.values())):
            raise InputError(
                f"Is {quoted(doubtful)} {dates[doubtful]:%d %B} or {other[doubtful]:%d %B}? Other "
                "dates are written in another way, so it matters. Write them all alike, or as "
                f"{dates[doubtful]}."
            )
        spelt = {dates[cell]: cell.split()[0] for cell in reversed(dates) if cell[0].isdigit()}
        labels = {cell: spelt.get(date, cell) for cell, date in dates.items()}
    others = [cell for cell in typed if cell not in dates]
    if all(cell.isdecimal() and len(cell) < 20 for cell in others):
        others.sort(key=int)
    first_spelling = {cell.casefold(): cell for cell in reversed(others)}
    in_order = {cell: labels[cell] for cell in sorted(dates, key=dates.__getitem__)}
    return in_order | {cell: first_spelling[cell.casefold()] for cell in others}


def _days_spanned(dates: Iterable[datetime.date]) -> int:
    days = [date.toordinal() for date in dates]
    return max(days, default=0) - min(days, default=0)


def match_days(cells: Iterable[str], stops: Stops) -> list[str]:
    """For each cell, however it is written, the label of its day among the stops', or else ""."""
    cells = [cell.strip() for cell in cells]
    typed = sample_of(stops.table[str(stops.columns.date)]).to_pylist()  # they show the order
    labels = labels_of([*stops.days, *typed, *cells])
    own = {labels[label]: label for label in stops.days}
    return [own.get(labels.get(cell, ""), "") for cell in cells]


def dates_of_windows(windows: FloatArray, numbers: Mapping[str, int]) -> TextArray:
    """(R,) the date on which each row's window lies, or "" if it has none.

    Days part at the time of day that is farthest from any window, so that a night stays one.

    Args:
        windows: (R, W, 2) in minutes from the first day's midnight.
        numbers: The dates that were typed, each with its distance from the first day.
    """
    times = _beginnings(windows)
    dated, cells = ~np.isnan(times), np.full(len(times), "", dtype=object)
    if not len(marks := np.unique(times[dated] % DAY)):
        return cells
    gaps = np.diff(marks, append=marks[0] + DAY)
    turn = marks[gaps.argmax()] + gaps.max() / 2 if gaps.max() > gaps[-1] else 0.0
    days = (times[dated] - turn) // DAY
    typed = {number: date for date, number in numbers.items()}
    for day in set(days.tolist()) - typed.keys():  # a night whose stops all come after midnight
        near = min(numbers, key=lambda date: abs(numbers[date] - day))
        known = as_date(near, True) or as_date(near, False)
        assert known is not None
        typed[day] = str(known + datetime.timedelta(day - numbers[near]))
    cells[dated] = [typed[day] for day in days.tolist()]
    return cells


def from_own_midnight(windows: FloatArray, dates: TextArray) -> FloatArray:
    """(R, W, 2) dated windows, counted from the midnight before the first of their own day."""
    first = pd.Series(_beginnings(windows)).groupby(dates).transform("min")
    return np.asarray(windows - (first.fillna(0).to_numpy() // DAY * DAY)[:, None, None])


def _beginnings(windows: FloatArray) -> FloatArray:
    """(R,) when each row opens or, if it only closes, a moment before that; NaN for any time."""
    times = np.where(np.isfinite(windows[:, 0, 0]), windows[:, 0, 0], windows[:, 0, 1] - 1)
    return np.where(np.isfinite(times), times, np.nan)


def guess_date(table: pd.DataFrame, free: list[str]) -> str | None:
    """The column that is best named for the day of delivery, and whose cells are like days."""
    ranks = {name: rank for name in free if (rank := words.date_rank(name)) is not None}
    for name in sorted(ranks, key=ranks.__getitem__):
        cells = sample_of(table[name], 50)
        if words.says(name, "data") and not _holds_dates(table[name]):  # a date in Italian
            continue
        if ranks[name] and matching(cells, LOGGED).sum() > len(cells) / 2:  # when it was ordered
            continue
        if len(cells) and matching(cells, _LIKE_A_DAY).mean() > 0.8:
            return name
    return None


def other_dates(table: pd.DataFrame) -> list[str]:
    """A notice if a column has several dates, but is not named for the delivery."""
    for name in filter(words.may_name_date, table.columns):
        dates = {as_date(cell, True) for cell in sample_of(table[name], 25).to_pylist()}
        if len(dates - {None}) > 1:
            return [
                f"All rows are planned as one day, since {quoted(name)} is no date of delivery. "
                "To plan each of its dates by itself, choose it as the date. (--date)"
            ]
    return []


def _holds_dates(column: "pd.Series[str]") -> bool:
    cells = sample_of(column, 10).to_pylist()
    return 2 * sum(bool(as_date(c, True) or as_date(c, False)) for c in cells) > len(cells)


def guess_customer(table: pd.DataFrame, places: FloatArray) -> str | None:
    """The first column that is named for the customer, and whose values each keep to one place."""
    for name in filter(words.names_customer, table.columns):
        values: TextArray = cells_of(table[name]).to_numpy(zero_copy_only=False)
        codes, distinct = pd.factorize(values)
        firsts = np.unique(codes, return_index=True)[1]
        near = np.abs(places - places[firsts[codes]]) <= 0.002 * np.ptp(places, axis=0).max()
        if len(distinct) < len(values) and near.all(axis=1).mean() >= _AT_ONE_PLACE:
            return name
    return None
