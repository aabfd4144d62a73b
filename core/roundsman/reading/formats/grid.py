"""Rows of cells as a file has them, and the table that lies under their header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from roundsman._support.arrays import BoolArray, IntArray
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading.cells.text import TEXT, Cells, filled, matching, overwritten, quoted, trimmed
from roundsman.reading.sheet import Sheet, distinct_names, typed_only
from roundsman.reading.vocabulary import axis_of, demand_rank, id_rank, is_known, names_axes

_NUMERIC = re.compile(r"""['=" ]*[+−-]?[$€£]?[\d.,]*\d(?:[eE][+-]?\d+)?"?(?: ?[a-z]{1,3})?""")
_ANGLE = re.compile(r"""[NSEW-]? ?\d+(?:[.,]\d+)? ?(?:[°º][\d.,'"′″’ ]*[A-Z]?|[NSEW])""")
_PRECISE = re.compile(r"\d[.,]\d{3}|\d[°º]")
_PAIR = re.compile(r"""(?:SRID=\d+;)?(?:POINT ?Z? ?)?[(\[]?[-\d.,°º'"NSEWO/ ]+[)\]]?|http\S+""")
_NO_VALUE = r"(?i)\W*|#.*|n/?a|nan|none|null|unknown|tbd|missing"
_RULE = r"[-=+:_ ]*(?:---|===)[-=+:_ ]*"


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
        starts, lengths = offsets[:-1], np.diff(offsets)
        reach, shrinking = lengths.copy(), np.flatnonzero(lengths)
        while len(shrinking):
            last = rows.values.take(starts[shrinking] + reach[shrinking] - 1)
            shrinking = shrinking[~filled(trimmed(last))]
            reach[shrinking] -= 1
            shrinking = shrinking[reach[shrinking] > 0]
        keep = reach > 0
        return cls(rows.values, starts[keep], lengths[keep], reach[keep], lines[keep])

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


def sheet_from_grid(grid: Grid) -> Sheet:
    if not len(grid):
        raise InputError("The file is empty. Give a table with a header and at least one row.")
    header = _find_header(grid.head)
    rows, titles = _body(grid, header)
    names = [] if header is None else _aligned(grid, header, rows, _names(grid, header, titles))
    width = max(len(names), _usual_reach(grid, rows, header))
    limits.check_shape(len(rows), width)
    names += [""] * (width - len(names))
    columns = [grid.column(position, rows) for position in range(width)]

    overlong = np.flatnonzero(grid.reach[rows] > width)
    tails = [(grid.separator or " ").join(grid.row(rows[r])[width - 1 :]) for r in overlong]
    if tails:
        columns[-1] = overwritten(columns[-1], overlong, pa.array(tails, TEXT))
    table = {
        name: pd.array(cells, dtype="str")
        for name, typed, cells in zip(distinct_names(names), names, columns, strict=True)
        if typed or filled(trimmed(cells)).any()
    }
    types = {name: grid.types_in(at, rows) for at, name in enumerate(distinct_names(names))}
    usual = commonest(grid.lengths[rows])
    uneven: BoolArray = grid.lengths[rows] != usual
    spaced = grid.separator in (" ", "  ")  # an empty cell leaves no trace between spaces
    untrusted = np.flatnonzero(uneven) if spaced else overlong
    short = grid.lengths[rows] < min(usual, width)
    return Sheet(
        pd.DataFrame(table),
        grid.lines[rows],
        notices=_title_notice(grid, titles),
        faults={int(r): _miscount(int(grid.reach[rows[r]]), width) for r in untrusted},
        separator="\t" if spaced else grid.separator or ",",
        has_header=header is not None,
        uneven=uneven,
        types=typed_only(types),
        cut_short=not grid.ends_cleanly and np.flatnonzero(short).tolist() == [len(rows) - 1],
    )


def _find_header(rows: list[list[str]]) -> int | None:
    """The row that names the columns, or None if the rows start without one."""
    for index, row in enumerate(rows):
        if names_axes(row) and not any(map(_is_fraction, row)):
            return index
    numeric = _numeric_columns(rows)
    if not numeric:  # a table of words alone: its header is its first full row
        width = commonest([len(row) for row in rows])
        return next(index for index, row in enumerate(rows) if len(row) >= width)
    if len(rows[0]) > 1 and rows[0] == [str(position) for position in range(len(rows[0]))]:
        return 0  # as pandas names columns
    first = next((index for index, row in enumerate(rows) if _is_data(row, numeric)), len(rows))
    headings = [index for index in range(first) if _is_heading(rows[index], numeric)]
    return max(headings, key=lambda i: (sum(map(is_known, rows[i])), i), default=None)


def _is_fraction(cell: str) -> bool:
    return bool(numbers_in(cell) and re.search(r"\d[.,]\d", cell))


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    """The positions at which most rows have a number."""
    counted = [[numbers_in(cell) for cell in row[:200]] for row in rows]
    counted = [row for row in counted if any(row)]
    columns = zip_longest(*counted, fillvalue=0)
    return [i for i, column in enumerate(columns) if 2 * sum(map(bool, column)) > len(counted)]


def _is_data(row: list[str], numeric: list[int]) -> bool:
    found = sum(numbers_in(row[position]) for position in numeric if position < len(row))
    return found >= min(2, len(numeric))


def _is_heading(row: list[str], numeric: list[int]) -> bool:
    """Whether the numeric columns hold names. A first stop without numbers does not qualify."""
    cells = [row[position] for position in numeric if position < len(row) and row[position]]
    named = {cell for cell in cells if not numbers_in(cell) and not re.fullmatch(_RULE, cell)}
    named = {cell for cell in named if not re.fullmatch(_NO_VALUE, cell)}
    return len(named) == len(cells) >= max(1, len(numeric) - 1)


def _body(grid: Grid, header: int | None) -> tuple[IntArray, list[int]]:
    """The table's rows and the titles above it. Stops sorted above their header stay in."""
    rows = np.arange(len(grid))
    numeric = _numeric_columns(grid.head[0 if header is None else header + 1 :] or grid.head)
    titles = []
    if header is not None:
        for index, row in enumerate(grid.head[:header]):
            cells = [row[position] for position in numeric if position < len(row)]
            complete = len(cells) == len(numeric) and _is_data(row, numeric)
            if not (complete and any(map(_is_fraction, cells))):
                titles.append(index)
        rows = np.delete(rows, [*titles, header])
    # Lines drawn with dashes, as databases and Markdown print them.
    drawn = matching(grid.cells.take(grid.starts[rows] + grid.reach[rows] - 1), _RULE)
    for position in np.flatnonzero(drawn):
        drawn[position] = bool(re.fullmatch(_RULE, "".join(grid.row(rows[position]))))
    return rows[~drawn], titles


def _usual_reach(grid: Grid, rows: IntArray, header: int | None) -> int:
    """How many columns the rows need. In text, a row that is longer than the rest is a fault."""
    if not len(rows):
        return 0
    if grid.separator is None:
        return int(grid.reach[rows].max())
    room = max(commonest(grid.lengths[rows]), 0 if header is None else int(grid.lengths[header]))
    reach = grid.reach[rows][grid.lengths[rows] <= room]
    return int(reach.max(initial=0))


def _names(grid: Grid, header: int, titles: list[int]) -> list[str]:
    """The header's cells. In a header of two rows, the upper one fills the lower one's gaps."""
    lower, upper = grid.head[header], grid.head[header - 1]
    stacked = header - 1 in titles and grid.lines[header - 1] == grid.lines[header] - 1
    if stacked and sum(map(bool, upper)) > 1 and not any(map(numbers_in, upper)):
        names = [low or high for low, high in zip_longest(lower, upper, fillvalue="")]
        if names != lower:
            titles.remove(header - 1)
            return names
    return list(lower)


def _aligned(grid: Grid, header: int, rows: IntArray, names: list[str]) -> list[str]:
    """The names, once it is clear which cells they stand over."""
    spare = commonest(grid.reach[rows]) - max(int(grid.lengths[header]), len(names))
    axes = [position for position, name in enumerate(names) if axis_of(name)]
    if spare <= 0 or grid.separator is None or not axes:
        return names

    def mostly(position: int, pattern: str) -> bool:
        return bool(matching(trimmed(grid.column(position, rows[:100])), pattern).mean() > 0.5)

    def fits(shift: int) -> bool:
        return all(mostly(position + shift, r".*\d[.,]\d.*") for position in axes)

    split_demand = demand_rank(names[-1]) is not None and mostly(len(names), r"\d{1,3}(?:\.\d+)?")
    if fits(0) and not (split_demand and grid.separator == ","):
        return names
    if fits(1) and spare == 1 and mostly(0, r"\d+") and id_rank(names[0]) not in (0, 1):
        return ["", *names]  # R gives no name to its column of row numbers
    raise InputError(
        f"The header names {count(len(names), 'column')}, but most rows have "
        f"{len(names) + spare} cells, as on line {grid.lines[rows[0]]}. If decimal commas or "
        "commas in text have split them, save the file with semicolons or with quotes. "
        "Otherwise name every column."
    )


def _miscount(cells: int, width: int) -> str:
    cause = "a separator may stand inside a cell" if cells > width else "a cell may be missing"
    return f"it has {count(cells, 'cell')} where the table has {width}: {cause}"


def _title_notice(grid: Grid, titles: list[int]) -> tuple[str, ...]:
    firsts = [next(filter(None, grid.head[index]), "") for index in titles]
    shown = [quoted(first) for first in firsts if not re.fullmatch(_RULE, first)]
    return (f"Left out above the header: {listing(shown, most=3)}.",) if shown else ()
