"""Cells as text: operations on whole columns, and the text that stands for a typed value.

Arrow runs the operations, so their patterns are in RE2's syntax.
"""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from roundsman._support.arrays import BoolArray, IntArray

Moment = datetime.date | datetime.time | datetime.timedelta
Cells: TypeAlias = Any  # an Arrow array of strings, without nulls
TEXT = pa.large_string()
_SHOWN = 40  # characters of a cell in a message
_BLANKS = " \t\r\n\x0b\x0c\u00a0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\u202a\u202c\ufeff"


def cells_of(column: "pd.Series[Any]") -> Cells:
    """A column's cells without the blanks around them."""
    texts = column if isinstance(column.dtype, pd.StringDtype) else column.astype("str")
    cells = pa.array(texts.array, TEXT)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    return trimmed(cells.fill_null("") if cells.null_count else cells)


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim(cells, _BLANKS)


def filled(cells: Cells) -> BoolArray:
    return np.asarray(pc.binary_length(cells)) > 0


def matching(cells: Cells, pattern: str) -> BoolArray:
    """Which cells match as a whole."""
    if not len(cells):  # Arrow would compile the pattern all the same
        return np.zeros(0, dtype=bool)
    return np.array(pc.match_substring_regex(cells, f"^(?:{pattern})$"), dtype=bool)


def overwritten(cells: Cells, rows: IntArray, others: Cells) -> Cells:
    """``cells`` with ``others`` in the place of ``rows``."""
    order = np.arange(len(cells))
    order[rows] = len(cells) + np.arange(len(rows))
    return pa.concat_arrays([cells, others]).take(order)


def sample_of(column: "pd.Series[Any]", size: int = 500) -> Cells:
    """Filled cells from all over a column: enough to tell what it holds."""
    step = len(column) // size
    spread = cells_of(column.iloc[::step] if step > 1 else column)
    if len(column) > size and filled(spread).sum() < size // 10:
        spread = cells_of(column)
    return spread.filter(filled(spread))[: 2 * size]


def quoted(cell: object) -> str:
    """A cell as a message shows it."""
    text = " ".join(str(cell).split())
    text = "".join(letter if letter.isprintable() else "?" for letter in text[: _SHOWN + 1])
    return f"'{text[:_SHOWN]}…'" if len(text) > _SHOWN else f"'{text}'"


def find_name(names: Iterable[str], wanted: str) -> str | None:
    """The name that a user means: that very one, or else the first in another case or spacing."""
    alike = [name for name in names if name.casefold().split() == wanted.casefold().split()]
    return wanted if wanted in alike else next(iter(alike), None)


def cell_text(value: object) -> str:
    """A cell as a spreadsheet shows it by default."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return "{:02}:{:02}:{:02}".format(*divmod(minutes, 60), seconds)
    return str(value)


def moment_of(text: str) -> Moment | str:
    """The inverse of `cell_text` for a date or a time; the text itself if it is neither."""
    for kind in (datetime.date, datetime.time, datetime.datetime):
        with suppress(ValueError):
            moment = kind.fromisoformat(text)
            return text if getattr(moment, "tzinfo", None) else moment  # a workbook has no zones
    if found := re.fullmatch(r"(\d{1,9}):(\d\d):(\d\d)", text):
        hours, minutes, seconds = map(int, found.groups())
        return datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return text
