"""Which columns make up a row's address, and that address as one line of text."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from roundsman._support.arrays import BoolArray, TextArray
from roundsman.reading import vocabulary as words
from roundsman.reading.sheet import Sheet
from roundsman.reading.text import TEXT, cells_of, filled, matching, sample_of

GET_AN_EXTRACT = (
    "To look addresses up on this machine, give an OpenStreetMap extract of your area, which you "
    "can download from download.geofabrik.de or extract.bbbike.org. (--addresses)"
)


def is_located(table: pd.DataFrame) -> bool:
    """Whether it has been looked up. ``matched`` is blank where the position is the row's own."""
    return {"matched", "match"} <= set(table.columns)


def looked_up_rows(table: pd.DataFrame) -> BoolArray:
    """(R,) the rows whose position comes from their address."""
    return filled(cells_of(table["matched"])) if is_located(table) else np.zeros(len(table), bool)


def address_columns(sheet: Sheet) -> tuple[str, ...]:
    """Those that were chosen, or else the best named: a delivery's before those of a bill."""
    if sheet.address is not None:
        return sheet.address
    table, names = sheet.table, list(sheet.table.columns)
    parts = {name: part for name in names if (part := words.address_part(name))}
    ranked = sorted(parts, key=lambda name: -_relevance(name))
    best = {parts[name]: name for name in reversed(ranked) if _fits(table[name], parts[name])}
    lines = [best[part] for part in ("street", "address", "place") if part in best]
    if not lines:
        return ()
    numbered = {name: _numbered(table[name]) for name in lines}
    line = max(lines, key=lambda name: (_relevance(name), "number" in best or numbered[name]))
    if not numbered[line]:  # a plain "No." is the house's only beside such a street
        at = names.index(line)
        beside = names[at + 1 : at + 2] + names[max(at - 1, 1) : at]
        for name in (name for name in beside if parts.get(name) == "plain number"):
            best.setdefault("number", name)
    others = [best[p] for p in ("number", "addition", "line 2", "postcode", "town") if p in best]
    return line, *(name for name in others if _relevance(name) or not _relevance(line))


def _relevance(name: str) -> int:
    """A city's position is no stop's, but its name is part of a stop's address."""
    return words.relevance(re.sub("(?i)city", "", name))


def _fits(column: "pd.Series[str]", part: str) -> bool:
    cells = sample_of(column)
    if not len(cells) or part not in ("street", "address", "place"):
        return bool(len(cells))
    worded = matching(cells, r"(?s)[^@]*\pL\pL[^@]*").mean() > 0.2
    return bool(worded and (part != "place" or _numbered(column)))


def _numbered(column: "pd.Series[str]") -> bool:
    return bool(matching(sample_of(column), r"(?s).*\d.*").mean() > 0.5)


def address_texts(table: pd.DataFrame, names: tuple[str, ...]) -> TextArray:
    """(R,) each row's filled cells in these columns, with commas between."""
    if not names:
        return np.full(len(table), "", dtype=object)
    joined = pc.binary_join_element_wise(
        *(cells_of(table[n]) for n in names), pa.scalar(", ", TEXT)
    )
    joined = pc.utf8_trim(pc.replace_substring_regex(joined, "(, )+", ", "), ", ")
    return np.asarray(joined.to_numpy(zero_copy_only=False))
