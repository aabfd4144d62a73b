"""A file's table, before anything is known about which column is which."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, IntArray
from roundsman.model.stops import CellType, Columns, FileLimits, Notation

NO_VALUE = "#formula with no stored value"  # stands in such a cell of a workbook
PAIRED = (
    "Paired pick-up and delivery is out of scope: a delivery is loaded at the depot, and a pick-up "
    "is carried back to it."
)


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
    types: pd.DataFrame | None = None  # `CellType`, for the columns that hold more than text

    tab: str | None = None  # its name in a workbook
    tabs: tuple[str, ...] = ()  # all the workbook's sheets
    vehicles: "Sheet | None" = None  # a sheet or a list beside the stops
    depots: "Sheet | None" = None

    # What a format or an earlier reading lays down, so that it need not be guessed.
    columns: Columns = field(default_factory=Columns)
    geographic: bool | None = None
    depot_rows: tuple[int, ...] | None = None
    limits: FileLimits = field(default_factory=FileLimits)
    fleet: pd.DataFrame | None = None
    matrix: pd.DataFrame | None = None  # distances from row to column, labelled by id
    unhonoured: tuple[str, ...] = ()  # limits outside the table, for `Stops.limit_columns`
    decimal: str | None = None  # for columns that show none of their own
    notations: Mapping[str, Notation] = field(default_factory=dict)

    def stored(self, name: str) -> BoolArray:
        """(R,) the cells of a column that the file holds as numbers."""
        if self.types is None or name not in self.types:
            return np.zeros(len(self.table), dtype=bool)
        return np.asarray(self.types[name].to_numpy() == CellType.NUMBER)


def typed_only(types: Mapping[str, Any]) -> pd.DataFrame | None:
    """`Sheet.types` from each column's array of `CellType`."""
    kept = {name: codes for name, codes in types.items() if np.any(codes)}
    return pd.DataFrame(kept, dtype=np.int8) if kept else None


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
