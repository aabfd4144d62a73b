"""Operations on whole columns of text, run by Arrow. Patterns are in RE2's syntax."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from roundsman._support.arrays import BoolArray, IntArray

Cells: TypeAlias = Any  # an Arrow array of strings, without nulls
TEXT = pa.large_string()
_BLANKS = " \t\r\n\x0b\x0c\u00a0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\u202a\u202c\ufeff"


def cells_of(column: "pd.Series[Any]") -> Cells:
    """A column's cells without the blanks around them."""
    cells = pa.array(column.astype("str"), TEXT)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    return trimmed(cells.fill_null(""))


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim(cells, _BLANKS)


def filled(cells: Cells) -> BoolArray:
    return np.asarray(pc.binary_length(cells)) > 0


def matching(cells: Cells, pattern: str) -> BoolArray:
    """Which cells match as a whole."""
    return np.array(pc.match_substring_regex(cells, f"^(?:{pattern})$"), dtype=bool)


def replaced(cells: Cells, pattern: str, replacement: str = "") -> Cells:
    return pc.replace_substring_regex(cells, pattern, replacement)


def groups(cells: Cells, pattern: str) -> tuple[IntArray, dict[str, Cells]]:
    """The cells that match as a whole, and the text of each named group in them."""
    rows = np.flatnonzero(matching(cells, pattern))
    found = pc.extract_regex(cells.take(rows), f"^(?:{pattern})$")
    return rows, {group.name: found.field(group.name) for group in found.type}


def overwritten(cells: Cells, rows: IntArray, others: Cells) -> Cells:
    """``cells`` with ``others`` in the place of ``rows``."""
    order = np.arange(len(cells))
    order[rows] = len(cells) + np.arange(len(rows))
    return pa.concat_arrays([cells, others]).take(order)


def sample_of(column: "pd.Series[Any]", size: int = 500) -> Cells:
    """Filled cells from all over a column: enough to tell what it holds."""
    spread = cells_of(column.iloc[:: max(1, len(column) // size)])
    if len(column) > size and filled(spread).sum() < size // 10:
        spread = cells_of(column)
    return spread.filter(filled(spread))[: 2 * size]


def quoted(cell: object, most: int = 40) -> str:
    """A cell as a message shows it."""
    text = " ".join(str(cell).split())
    text = "".join(letter if letter.isprintable() else "?" for letter in text[: most + 1])
    return f"'{text[:most]}…'" if len(text) > most else f"'{text}'"
