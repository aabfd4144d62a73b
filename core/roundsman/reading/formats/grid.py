"""Rows of cells as a file has them: of any length, and with no header yet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from roundsman._support.arrays import IntArray
from roundsman.reading.cells.text import TEXT, Cells, filled, trimmed

ROWS = pa.large_list(TEXT)
_NUMERIC = re.compile(r"""['=" ]*[+−-]?[$€£]?[\d.,]*\d(?:[eE][+-]?\d+)?"?(?: ?[a-z]{1,3})?""")
_ANGLE = re.compile(r"""[NSEW-]? ?\d+(?:[.,]\d+)? ?(?:[°º][\d.,'"′″’ ]*[A-Z]?|[NSEW])""")
_PRECISE = re.compile(r"\d[.,]\d{3}|\d[°º]")
_PAIR = re.compile(r"""(?:SRID=\d+;)?(?:POINT ?Z? ?)?[(\[]?[-\d.,°º'"NSEWO/ ]+[)\]]?|http\S+""")


@dataclass(frozen=True, eq=False)
class Grid:
    """R rows, none of them empty. Row ``r`` is ``lengths[r]`` cells from ``starts[r]`` on."""

    cells: Cells
    starts: IntArray
    lengths: IntArray
    reach: IntArray  # (R,) the length without empty cells at the end
    lines: IntArray
    separator: str | None = None  # None when the cells come from a workbook
    ends_cleanly: bool = True  # with a line break
    types: NDArray[np.int8] | None = None  # a `CellType` for each of `cells`

    @classmethod
    def of(cls, rows: Cells, lines: IntArray) -> "Grid":
        """From an Arrow array of lists of text."""
        offsets = np.asarray(rows.offsets, dtype=np.int64)
        starts, cells = offsets[:-1], rows.values[: offsets[-1]]
        used = np.flatnonzero(np.append(True, filled(trimmed(cells))))  # each position, plus one
        reach = used[np.searchsorted(used, offsets[1:], side="right") - 1] - starts
        keep = reach > 0
        return cls(cells, starts[keep], np.diff(offsets)[keep], reach[keep], lines[keep])

    def __len__(self) -> int:
        return len(self.starts)

    def row(self, index: int) -> list[str]:
        """The cells of one row, up to its last filled one."""
        cells: list[str] = self.cells.slice(self.starts[index], self.reach[index]).to_pylist()
        return cells

    def column(self, position: int | IntArray, rows: IntArray) -> Cells:
        """One cell of each of ``rows``, empty where a row is too short. Arrays broadcast."""
        absent = (self.lengths[rows] <= position).ravel()
        places = pa.array((self.starts[rows] + position).ravel(), mask=absent)
        return self.cells.take(places).fill_null("")

    def types_in(self, position: int | IntArray, rows: IntArray) -> NDArray[np.int8]:
        """The `CellType` of each cell of `column`."""
        present = (self.lengths[rows] > position).ravel()
        if self.types is None:
            return np.zeros(len(present), dtype=np.int8)
        return self.types.take((self.starts[rows] + position).ravel(), mode="clip") * present

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows, trimmed: where any title and header must be."""
        return [[cell.strip() for cell in self.row(r)] for r in range(min(len(self), 120))]


def numbers_in(cell: str) -> int:
    """Roughly, for telling data from headings: 1 for a number or angle, and 2 for a position."""
    if len(cell) > 300:
        return 0
    if _NUMERIC.fullmatch(cell) or _ANGLE.fullmatch(cell):
        return 1
    is_pair = _PAIR.fullmatch(cell) and (len(_PRECISE.findall(cell)) >= 2 or "POINT" in cell)
    return 2 if is_pair else 0


def commonest(amounts: Sequence[int] | IntArray) -> int:
    """The most frequent amount; the largest of them in a tie."""
    values, counts = np.unique(amounts, return_counts=True)
    return int(values[::-1][counts[::-1].argmax()]) if len(values) else 0
