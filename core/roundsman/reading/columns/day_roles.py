"""Which columns hold windows, service times and pick-ups."""

from collections.abc import Callable

import pandas as pd

from roundsman.reading import day_vocabulary as words
from roundsman.reading.cells.text import cells_of, matching, sample_of
from roundsman.reading.cells.times import (
    DATE,
    is_any_time,
    parse_duration,
    parse_time,
    parse_windows,
)
from roundsman.reading.columns.amounts import holds_amounts
from roundsman.reading.vocabulary import says, words_of

YES = r"(?i)true|yes|y|x|s[ií]|sim|oui|ja"
NO = r"(?i)false|no|n|non|nein|nee|n[aã]o|none|n/a|any|0|-+"
_DAY_PARTS = (
    r"(?i)[ap]\.?m\.?|(?:morning|afternoon|evening|night)s?|ma[nñ]ana|tarde|manh[aã]|matin"
    r"|apr[eè]s-midi|(?:vor|nach)mittags?|mattina|pomeriggio|ochtend|middag"
)


def guess_day(table: pd.DataFrame, free: list[str]) -> dict[str, str]:
    """The first column that each role's name and cells fit. A prize is never guessed."""
    found: dict[str, str] = {}
    for name in sorted(free, key=lambda name: not words.surely_clock(name)):
        if role := day_role(table[name], name):
            found.setdefault(role, name)
    ends = [found[role] for role in ("opens", "closes") if role in found]
    if len(ends) == 1 and not words.surely_clock(ends[0]):  # a lone "start" may be of anything
        found = {role: name for role, name in found.items() if name != ends[0]}
    for name in (name for name in free if says(name, words.KINDS)):
        if matching(cells_of(table[name]), words.PICKUP_MARK).any():
            found.setdefault("pickup", name)
    return found


def numbered_like(table: pd.DataFrame, name: str | None) -> list[str | None]:
    """``TimeWindowStart1``, then ``TimeWindowStart2`` and so on."""

    def stem(other: str) -> list[str]:
        return [word for word in words_of(other) if not word.isdecimal()]

    return [name, *(n for n in table.columns if name and n != name and stem(n) == stem(name))]


def day_role(column: "pd.Series[str]", name: str) -> str | None:
    """The role that both the name and the cells fit."""
    if role := words.clock_role(name):
        sure = words.surely_clock(name)
        if role != "window" and _mostly(column, lambda cell: _is_time(cell, sure)):
            return None if matching(sample_of(column), "[01]").all() else role
        if _mostly(column, parse_windows) and (sure or _share(column, lambda c: ":" in c)):
            return "window"
    if words.names_service(name) and _mostly(column, parse_duration):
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
    if matching(cells, r"(?i)[\d.,]+ ?(?:mins?|minu\w+)\.?").mean() > 0.5 or (
        words.names_minutes(name) and holds_amounts(column)
    ):
        return "service"
    if matching(cells, rf"(?:{DATE})(?:[T ]00:00.*)?|{YES}|{NO}|1").all() or says(name, "code|id"):
        return None
    if matching(cells, r"(?i).*\d(?:[:.hu]\d\d| ?(?:[ap]\.?m|uhr|uur)|h ?-).*").any():
        if _mostly(column, _is_window):
            return "window"
        if _mostly(column, lambda cell: _is_time(cell, bare_too=False)):
            logged = matching(cells, r".*:\d\d:(?:[1-5]\d|0[1-9]).*").mean() > 0.5
            logged &= not matching(cells, r".*:59:59.*").any()
            return None if logged and not named else "time"
    hours = named and matching(cells, r".*\d.*").any()
    return "words" if hours or matching(cells, _DAY_PARTS).mean() > 0.5 else None


def _is_window(cell: str) -> bool:
    """Whether a cell is a window whatever its column's name. ``10-12`` may be anything."""
    return any(time and not time.bare for window in parse_windows(cell) or () for time in window)


def _is_time(cell: str, bare_too: bool) -> bool:
    time = parse_time(cell)
    return time is not None and (bare_too or not time.bare)


def _mostly(column: "pd.Series[str]", reads: Callable[[str], object]) -> bool:
    return _share(column, reads) >= 1 / 3


def _share(column: "pd.Series[str]", reads: Callable[[str], object]) -> float:
    cells = [cell for cell in sample_of(column, 100).to_pylist() if not is_any_time(cell)]
    return sum(bool(reads(cell)) for cell in cells) / max(len(cells), 1)
