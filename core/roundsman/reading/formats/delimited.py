"""Text tables: find the separator, then split the text into rows of cells."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading.cells.text import TEXT, Cells, overwritten
from roundsman.reading.formats.grid import Grid, commonest, numbers_in
from roundsman.reading.vocabulary import is_known, names_axes

_SEPARATORS = ("\t", ";", "|", ",", "~", "^")  # in a tie, the one that text is least likely to hold
_ALIGNED = "  "  # columns lined up with runs of spaces
_JOINT = "\0"  # stands between the cells of a split row, since no text holds it
_LINE_BREAK = r"\r\n|[\r\n]"
_SAMPLE_LINES, _SAMPLE_WIDTH = 150, 5000  # what the separator is judged by
_WIDEST = 20_000  # cells in a row, with the empty ones that spreadsheets add


class _Style(NamedTuple):
    """How a text marks its cells."""

    separator: str
    quote: str = '"'
    escape: str | None = None
    padded: bool = False  # spaces stand between a separator and a quote


def read_grid(text: bytes) -> Grid:
    """Split UTF-8 text."""
    text, declared = _without_declaration(text)
    n_lines = max(text.count(b"\n"), text.count(b"\r") // 2)
    limits.check_rows(n_lines // 3)  # some may be blank
    style, width = _find_style(text[: 4 * limits.MEGABYTE], declared)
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


def _without_declaration(text: bytes) -> tuple[bytes, str | None]:
    """Excel's first line ``sep=;`` becomes an empty one, so that lines keep their numbers."""
    found = re.match(rb'(?i)"?sep=([\t -~])"?[;,\t ]*(?=[\r\n])', text)
    if found is None or found[1] == b'"':
        return text, None
    return text[found.end() :], found[1].decode()


def _find_style(text: bytes, declared: str | None) -> tuple[_Style, int]:
    filled = [line[:_SAMPLE_WIDTH] for line in text.splitlines() if line.strip()]
    lines = b"\n".join(filled[:_SAMPLE_LINES]).decode(errors="ignore")
    trials = [_trial(lines, mark) for mark in ([declared] if declared else _SEPARATORS)]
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
    width = commonest([len(row) for row in split])
    steady = sum(len(row) == width for row in rows) / len(rows)
    named = any(names_axes(row[:200]) for row in split if not any(map(numbers_in, row[:200])))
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
