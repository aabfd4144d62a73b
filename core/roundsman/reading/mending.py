"""Typing over a sheet's cells, such that no other cell is read differently afterwards."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from roundsman.model.stops import CellType, Notation
from roundsman.reading.cells.numbers import EITHER_MARK
from roundsman.reading.cells.text import cells_of
from roundsman.reading.cells.typed import moment_of
from roundsman.reading.columns.amounts import AmountReader, holds_amounts
from roundsman.reading.sheet import Sheet


def typed_over(sheet: Sheet, changes: Mapping[int, Mapping[str, str]]) -> Sheet:
    """The sheet with new cells, by row and column. A mended row is trusted again."""
    notations = {
        **_notations(sheet, {n for row in changes.values() for n in row}),
        **sheet.notations,
    }
    table, types = sheet.table.copy(), None if sheet.types is None else sheet.types.copy()
    for row, cells in changes.items():
        for name, text in cells.items():
            table.loc[row, name] = text = _in_notation(text, notations.get(name))
            if types is not None and name in types:
                types.loc[row, name] = _type_of(text, notations.get(name))
    mended = np.isin(np.arange(len(table)), list(changes))
    return replace(
        sheet,
        table=table,
        types=types,
        notations=notations,
        faults={row: why for row, why in sheet.faults.items() if row not in changes},
        uneven=None if sheet.uneven is None else sheet.uneven & ~mended,
        cut_short=sheet.cut_short and not mended[-1],
    )


def _notations(sheet: Sheet, names: set[str]) -> dict[str, Notation]:
    """Those of any columns of numbers, which rules may read. An unread sheet has none yet."""
    reader = AmountReader(sheet)
    for name in names:
        if sheet.decimal and holds_amounts(sheet.table[name]):
            reader.read(name, cells_of(sheet.table[name]))
    return reader.notations


def _in_notation(text: str, notation: Notation | None) -> str:
    """12,5 and 12.5 are the same number, so it is kept with its column's mark."""
    plain = re.fullmatch(r"-?\d+[.,]\d+", text.strip()) and not re.fullmatch(
        EITHER_MARK, text.strip()
    )
    return re.sub("[.,]", notation.decimal, text) if plain and notation else text


def _type_of(text: str, notation: Notation | None) -> int:
    number = re.fullmatch(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?", text)
    if number and notation and notation.decimal == ".":
        return CellType.NUMBER.value
    is_moment = re.search("[-:]", text) and not isinstance(moment_of(text), str)
    return (CellType.MOMENT if is_moment else CellType.TEXT).value
