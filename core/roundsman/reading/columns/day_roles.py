"""Which columns hold windows, service times and pick-ups, and which limits have no role."""

from collections.abc import Callable

import pandas as pd

from roundsman.model.stops import Columns
from roundsman.reading import day_vocabulary as words
from roundsman.reading.cells.text import cells_of, matching, sample_of
from roundsman.reading.cells.times import is_any_time, parse_duration, parse_time, parse_windows
from roundsman.reading.columns.amounts import holds_amounts
from roundsman.reading.vocabulary import says, words_of

YES = r"(?i)true|yes|y|x|s[ií]|sim|oui|ja"


def guess_day(table: pd.DataFrame, free: list[str]) -> dict[str, str]:
    """The first column that each role's name and cells fit. A prize is never guessed."""
    found: dict[str, str] = {}
    for name in sorted(free, key=lambda name: not words.surely_clock(name)):
        if role := _role(table[name], name):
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


def limit_columns(table: pd.DataFrame, columns: Columns, free: list[str]) -> tuple[str, ...]:
    """The columns that look like a limit on the plan, and that nothing reads."""
    read = {*vars(columns).values()}
    for name in (columns.opens, columns.closes, columns.window):
        read.update(numbered_like(table, name))

    def limits(name: str) -> bool:
        cells = sample_of(table[name])
        digits = r".*\d.*" if words.clock_role(name) else r".*\d:\d\d.*"
        timed = words.surely_clock(name) and matching(cells, digits).any()
        return len(cells) > 0 and bool(words.names_limit(name) or timed or _role(table[name], name))

    return tuple(name for name in free if name not in read and limits(name))


def _role(column: "pd.Series[str]", name: str) -> str | None:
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


def _is_time(cell: str, bare_too: bool) -> bool:
    time = parse_time(cell)
    return time is not None and (bare_too or not time.bare)


def _mostly(column: "pd.Series[str]", reads: Callable[[str], object]) -> bool:
    return _share(column, reads) >= 1 / 3


def _share(column: "pd.Series[str]", reads: Callable[[str], object]) -> float:
    cells = [cell for cell in sample_of(column, 100).to_pylist() if not is_any_time(cell)]
    return sum(bool(reads(cell)) for cell in cells) / max(len(cells), 1)
