"""A file's table, before anything is known about which column is which."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from roundsman._support.arrays import BoolArray, IntArray
from roundsman.model.stops import Columns, FileLimits


@dataclass(frozen=True, eq=False)
class Sheet:
    """R rows of text under distinct column names, with what the file says about them."""

    table: pd.DataFrame
    lines: IntArray  # (R,) where each row starts, as an editor counts
    name: str = "stops"
    notices: tuple[str, ...] = ()
    faults: Mapping[int, str] = field(default_factory=dict)  # rows that cannot be trusted, and why

    encoding: str | None = None  # if the user named one
    encoding_guessed: bool = False  # it is a legacy code page, which only statistics can tell
    separator: str = ","
    has_header: bool = True
    uneven: BoolArray | None = None  # (R,) rows with more or fewer cells than is usual
    cut_short: bool = False  # the text ends part of the way through its last row
    stored_numbers: frozenset[str] = frozenset()  # columns in which a point is the decimal mark

    tab: str | None = None  # its name in a workbook
    tabs: tuple[str, ...] = ()  # all the workbook's sheets

    # What a format lays down, so that it need not be guessed.
    columns: Columns = field(default_factory=Columns)
    geographic: bool | None = None
    depot_row: int | None = None
    limits: FileLimits = field(default_factory=FileLimits)


def distinct_names(names: Iterable[str]) -> list[str]:
    """Column names, trimmed. A blank one becomes ``column 3`` and a repeated one ``name (2)``."""
    found: dict[str, None] = {}
    for position, typed in enumerate(names, start=1):
        name = stem = " ".join(typed.replace("\ufeff", "").split()) or f"column {position}"
        copies = 1
        while name in found:
            copies += 1
            name = f"{stem} ({copies})"
        found[name] = None
    return list(found)
