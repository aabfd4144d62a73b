"""Tables as a file has them, in two steps.

`read_grid` finds a text's separator, and splits it into rows of cells. `sheet_from_grid` finds the
header among such rows, which may also come from a workbook, and the table that lies under it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading.sheet import Sheet, distinct_names, typed_only
from roundsman.reading.text import TEXT, Cells, filled, matching, overwritten, quoted, trimmed
from roundsman.reading.vocabulary import (
    axis_of,
    demand_rank,
    id_rank,
    is_known,
    names_address,
    names_axes,
)

_SEPARATORS = ("\t", ";", "|", ",", "~", "^")  # in a tie, the one that text is least likely to hold
_ALIGNED = "  "  # columns lined up with runs of spaces
_JOINT = "\0"  # stands between the cells of a split row, since no text holds it
_LINE_BREAK = r"\r\n|[\r\n]"
_SAMPLE_LINES, _SAMPLE_WIDTH = 150, 5000  # what the separator is judged by
_WIDEST = 20_000  # cells in a row, with the empty ones that spreadsheets add

_NUMERIC = re.compile(r"""['=" ]*[+−-]?[$€£]?[\d.,]*\d(?:[eE][+-]?\d+)?"?(?: ?[a-z]{1,3})?""")
_ANGLE = re.compile(r"""[NSEW-]? ?\d+(?:[.,]\d+)? ?(?:[°º][\d.,'"′″’ ]*[A-Z]?|[NSEW])""")
_PRECISE = re.compile(r"\d[.,]\d{3}|\d[°º]")
_PAIR = re.compile(r"""(?:SRID=\d+;)?(?:POINT ?Z? ?)?[(\[]?[-\d.,°º'"NSEWO/ ]+[)\]]?|http\S+""")
_RULE = r"[-=+:_ ]*(?:---|===)[-=+:_ ]*"
_NO_NAME = rf"(?i)\W*|#.*|n/?a|nan|none|null|unknown|tbd|missing|{_RULE}"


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
        return list(self.cells.slice(self.starts[index], self.reach[index]).to_pylist())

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


def _commonest(amounts: Sequence[int] | IntArray) -> int:
    """The most frequent amount; the largest of them in a tie."""
    values, counts = np.unique(amounts, return_counts=True)
    return int(values[::-1][counts[::-1].argmax()]) if len(values) else 0


class _Style(NamedTuple):
    """How a text marks its cells."""

    separator: str
    quote: str = '"'
    escape: str | None = None
    padded: bool = False  # spaces stand between a separator and a quote


def read_grid(text: bytes) -> Grid:
    """Split UTF-8 text."""
    # Excel's first line ``sep=;`` becomes an empty one, so that lines keep their numbers.
    declared = re.match(rb'(?i)"?sep=((?!")[\t -~])"?[;,\t ]*(?=[\r\n])', text)
    text = text[declared.end() :] if declared else text
    n_lines = max(text.count(b"\n"), text.count(b"\r") // 2)
    limits.check_rows(n_lines // 3)  # some may be blank
    style, width = _find_style(
        text[: 4 * limits.MEGABYTE], declared[1].decode() if declared else ""
    )
    limits.check_cells(n_lines * width)
    rows = _split(text, style, width)
    breaks = np.zeros(len(rows), dtype=np.int64)
    if style.quote.encode() in text:
        breaks += np.asarray(pc.count_substring_regex(rows, _LINE_BREAK))
    lines = np.cumsum(1 + breaks) - breaks
    for row in np.flatnonzero(breaks[:-1]):
        _refuse_stray_quote(rows[row].as_py().split(_JOINT), lines[row], style.separator, width)
    if breaks[-1]:
        raise InputError(
            f"A quotation mark on line {lines[-1]} is never closed, so the file is damaged or cut "
            "short. Close or remove the mark, or save the file again."
        )
    grid = Grid.of(_cells(rows[:-1], style, width), lines[:-1])
    limits.check_rows(len(grid))
    return replace(grid, separator=style.separator, ends_cleanly=text.endswith((b"\n", b"\r")))


def _find_style(text: bytes, declared: str) -> tuple[_Style, int]:
    filled = [line[:_SAMPLE_WIDTH] for line in text.splitlines() if line.strip()]
    lines = b"\n".join(filled[:_SAMPLE_LINES]).decode(errors="ignore")
    marks = [declared] if declared else [mark for mark in _SEPARATORS if mark in lines]
    header, _, body = lines.partition("\n")
    alone = not any(mark in header for mark in marks) and names_address([header.strip('"')])
    if alone and re.match(r".*\d", body) and not _PRECISE.search(body):
        return _Style("\t"), 1  # one column of addresses, whose commas part no cells
    trials = [_trial(lines, mark) for mark in marks or [","]]
    if not declared and not any(score[0] or score[1] >= 1 for score, _, _ in trials):
        spaced = [_trial(lines, mark) for mark in (_ALIGNED, " ")]
        trials += [trial for trial in spaced if trial[0][1] >= 1.5]
    score, style, width = max(trials, key=lambda trial: trial[0])
    return (style, width) if any(score) or declared else (_Style(","), 2)


def _trial(lines: str, separator: str) -> tuple[tuple[float, ...], _Style, int]:
    """How much like a table the lines look with this separator, and their usual width."""
    style = _quoting(lines, separator)
    rows = _cells(_split(lines.encode(), style, 2)[:-1], style, 2).to_pylist()
    rows = [[cell.strip() for cell in row] for row in rows if any(row)]
    split = [row for row in rows if len(row) > 1]
    if not split:
        return (0, 0, 0, 0), style, 2
    width = _commonest([len(row) for row in split])
    steady = sum(len(row) == width for row in rows) / len(rows)
    headings = (row[:200] for row in split if not any(map(numbers_in, row[:200])))
    named = any(names_axes(row) or names_address(row) for row in headings)
    numbers = sum(numbers_in(cell) for row in split for cell in row[:60]) / len(rows)
    known = sum(map(is_known, split[0][:60])) if len(split[0]) == width else 0
    # Two numbers a row are enough: decimal commas must not win by making four of them.
    return (named and 3 * len(split) > len(rows), min(numbers, 1.5), known, steady), style, width


def _quoting(text: str, separator: str) -> _Style:
    mark = re.escape(separator)
    quote = "'" if len(re.findall(rf"(?m)^'[^'\n]*'{mark}", text)) > text.count('"') + 1 else '"'
    padded = bool(re.search(rf"{mark} +{quote}[^{quote}]", text))
    escaped = re.search(rf'\\"(?!{mark}|[\r\n]|$)', text) and not re.search(r'[^\\]""\w', text)
    return _Style(separator, quote, "\\" if escaped else None, padded)


def _split(text: bytes, style: _Style, width: int) -> Cells:
    """Each row's cells, joined by `_JOINT`. ``width`` is the number that most rows have.

    One row is added at the end. It holds a line break if an unclosed quote has swallowed it.
    """
    quote, mark = style.quote.encode(), re.escape(style.separator).encode()
    quoted_or = rb"(%b[^%b\r\n]*%b)|" % (quote, quote, quote)
    if style.separator.strip(" ") == "":
        gap = rb"[ \t]{2,}" if style.separator == _ALIGNED else rb"[ \t]+"
        text = re.sub(quoted_or + gap, lambda m: m[1] or b"\t", text)
        text = re.sub(rb"(?<![^\r\n])\t|\t(?![^\r\n])", b"", text)
        style = style._replace(separator="\t")
    elif style.padded:
        text = re.sub(quoted_or + b"(?<=%b) +(?=%b)" % (mark, quote), rb"\1", text)
    rows, others = _rows_of_width(text + b"\n\nend" + quote, style, width)
    if not others:
        return rows
    # Arrow reads rows of one width, so the others are padded to the widest of them and read again.
    widest = max(row.actual_columns for row in others)
    limits.check_cells(widest * len(others))
    pads = [widest - row.actual_columns for row in others]
    padded = (row.text + style.separator * pad for row, pad in zip(others, pads, strict=True))
    again = _rows_of_width("\n".join([*padded, ""]).encode(), style, widest)[0].to_pylist()
    again = [row[: len(row) - pad] for row, pad in zip(again, pads, strict=True)]
    before = np.array([row.number for row in others]) - np.arange(1, len(others) + 1)
    order = np.insert(np.arange(len(rows)), before, len(rows) + np.arange(len(others)))
    return pa.concat_arrays([rows, pa.array(again, TEXT)]).take(order)


def _rows_of_width(text: bytes, style: _Style, width: int) -> tuple[Cells, list[Any]]:
    """The rows that are empty or have ``width`` cells, joined, and Arrow's record of the others."""
    if width > _WIDEST:
        limits.check_shape(1, width)
    others, names = [], list(map(str, range(width)))

    def set_aside(row: Any) -> str:
        others.append(row)
        return "skip"

    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
        csv.ParseOptions(
            delimiter=style.separator,
            quote_char=style.quote,
            escape_char=style.escape or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    )
    rows = pc.binary_join_element_wise(*table.columns, pa.scalar(_JOINT, TEXT))
    return rows.combine_chunks(), others


def _cells(rows: Cells, style: _Style, width: int) -> Cells:
    """Lists of cells. A spreadsheet that did not know the separator saves a row as one cell."""
    cells = pc.split_pattern(rows, _JOINT)
    lone = np.flatnonzero(np.diff(cells.offsets) == 1)
    lone = lone[np.asarray(pc.match_substring(rows.take(lone), style.separator))]
    lone = lone[~np.asarray(pc.match_substring_regex(rows.take(lone), _LINE_BREAK))]
    if not len(lone):
        return cells
    inner = _split("\n".join(rows.take(lone).to_pylist()).encode(), style, width)
    if len(inner) != len(lone) + 2:  # a quote in one of them is never closed
        return cells
    wide = np.flatnonzero(np.asarray(pc.count_substring(inner[:-2], _JOINT)) >= width - 1)
    return pc.split_pattern(overwritten(rows, lone[wide], inner.take(wide)), _JOINT)


def _refuse_stray_quote(row: list[str], line: int, separator: str, width: int) -> None:
    """Refuse a row of several lines whose quoted cell has swallowed other rows."""
    for cell in row:
        parts = re.split(_LINE_BREAK, cell)
        pieces = [piece.strip() for part in parts[:50] for piece in part.split(separator)]
        if len(parts) == 1 or sum(map(numbers_in, pieces)) < 2:
            continue
        # Put back on their own lines, swallowed rows are as wide as all the others.
        lines = re.split(r"[\r\n]+", separator.join(row))
        as_wide = sum(text.count(separator) == width - 1 for text in lines)
        precise = sum(bool(re.fullmatch(r"-?\d+[.,]\d{3,}", piece)) for piece in pieces)
        if as_wide > max(1, len(lines) / 2) or (precise >= 2 and len(pieces) > width):
            raise InputError(
                f"A stray quotation mark on line {line} joins lines {line} to "
                f"{line + len(parts) - 1} into one cell. Close or remove the mark."
            )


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
    usual = _commonest(grid.lengths[rows])
    uneven = grid.lengths[rows] != usual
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
    width = _commonest([len(row) for row in rows])
    for index, row in enumerate(rows[:10]):
        if len(row) >= width and names_address(row) and not any(map(numbers_in, row)):
            return index
    numeric = _numeric_columns(rows)
    if not numeric:  # a table of words alone: its header is its first full row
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
    named = {cell for cell in cells if not (numbers_in(cell) or re.fullmatch(_NO_NAME, cell))}
    return len(named) == len(cells) >= max(1, len(numeric) - 1)


def _body(grid: Grid, header: int | None) -> tuple[IntArray, list[int]]:
    """The table's rows and the titles above it. Stops sorted above their header stay in."""
    rows, titles = np.arange(len(grid)), []
    if header is not None:
        numeric = _numeric_columns(grid.head[header + 1 :] or grid.head)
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
    if grid.separator is None:
        return int(grid.reach[rows].max(initial=0))
    room = max(_commonest(grid.lengths[rows]), 0 if header is None else int(grid.lengths[header]))
    return int(grid.reach[rows].max(initial=0, where=grid.lengths[rows] <= room))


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
    spare = _commonest(grid.reach[rows]) - max(int(grid.lengths[header]), len(names))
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
