"""Text tables: find the separator, then split the text into rows of cells."""

import csv
import io
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading.cells.text import TEXT
from roundsman.reading.formats.grid import Grid, commonest, numbers_in
from roundsman.reading.vocabulary import is_known, names_axes

_SEPARATORS = ("\t", ";", "|", ",", "~", "^")  # in a tie, the one that text is least likely to hold
ALIGNED = "  "  # columns lined up with runs of spaces
_END = "\0"  # a line added after the text: a quote that is never closed swallows it
_LINE_BREAK = re.compile(r"\r\n|[\r\n]")
_BATCH = 500  # rows; larger batches live long enough to keep the garbage collector busy
_FIELD_LIMIT_LOCK = threading.Lock()


class Style(NamedTuple):
    """How a text marks its cells."""

    separator: str
    quote: str = '"'
    escape: str | None = None
    padded: bool = False  # spaces stand between a separator and a quote

    def reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """A row for each line, empty ones too, unless a quoted cell holds line breaks."""
        if self.separator == ALIGNED:
            lines = (re.sub(r"\s{2,}", "\t", line.strip()) + "\n" for line in lines)
        elif self.separator == " ":
            lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter="\t" if self.separator == ALIGNED else self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=self.padded or self.separator == " ",
        )

    def unwrapped(self, row: list[str], width: int) -> list[str]:
        """A spreadsheet that did not know the separator saves each row as one quoted cell."""
        if len(row) == 1 and self.separator in row[0] and "\n" not in row[0]:
            inner = _batch(self.reader([row[0].replace("\r", " ")]))[0]
            return inner if len(inner) >= width else row
        return row


def read_grid(text: bytes) -> Grid:
    """Split UTF-8 text."""
    text, declared = _without_declaration(text)
    limits.check_rows(max(text.count(b"\n"), text.count(b"\r") // 2) // 3)  # some may be blank
    style, width = _find_style(text[: 4 * limits.MEGABYTE].decode(errors="ignore"), declared)
    limits.check_cells(text.count(style.separator.encode()) * (style.separator.strip(" ") != ""))
    if style.quote.encode() in text or not style.separator.strip(" "):
        grid = _split(text, style, width)
    else:
        grid = _split_unquoted(text, style.separator)
    return replace(grid, separator=style.separator, ends_cleanly=text.endswith((b"\n", b"\r")))


def _without_declaration(text: bytes) -> tuple[bytes, str | None]:
    """Excel's first line ``sep=;`` becomes an empty one, so that lines keep their numbers."""
    found = re.match(rb'(?i)"?sep=([\t -~])"?[;,\t ]*(?=[\r\n])', text)
    if found is None or found[1] == b'"':
        return text, None
    return text[found.end() :], found[1].decode()


def _find_style(text: str, declared: str | None) -> tuple[Style, int]:
    lines = list(islice(filter(str.strip, io.StringIO(text, newline="")), 150))
    trials = [_trial(lines, mark) for mark in ([declared] if declared else _SEPARATORS)]
    if not declared and not any(score[0] or score[1] >= 1 for score, _, _ in trials):
        spaced = [_trial(lines, mark) for mark in (ALIGNED, " ")]
        trials += [trial for trial in spaced if trial[0][1] >= 1.5]
    score, style, width = max(trials, key=lambda trial: trial[0])
    return (style, width) if any(score) or declared else (Style(","), 2)


def _trial(lines: list[str], separator: str) -> tuple[tuple[float, ...], Style, int]:
    """How much like a table the lines look with this separator, and their usual width."""
    style = _quoting("".join(lines), separator)
    rows = [style.unwrapped(row, 2) for row in _batch(style.reader(lines))]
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


def _quoting(text: str, separator: str) -> Style:
    mark = re.escape(separator)
    quote = "'" if len(re.findall(rf"(?m)^'[^'\n]*'{mark}", text)) > text.count('"') + 1 else '"'
    padded = bool(re.search(rf"{mark} +{quote}[^{quote}]", text))
    escaped = re.search(rf'\\"(?!{mark}|[\r\n]|$)', text) and not re.search(r'[^\\]""\w', text)
    return Style(separator, quote, "\\" if escaped else None, padded)


def _batch(reader: Iterator[list[str]]) -> list[list[str]]:
    """The next rows. The limit on a cell's length is the whole process's, so it is put back."""
    with _FIELD_LIMIT_LOCK:
        before = csv.field_size_limit(limits.MAX_FILE_BYTES)
        try:
            return list(islice(reader, _BATCH))
        finally:
            csv.field_size_limit(before)


def _split_unquoted(text: bytes, separator: str) -> Grid:
    """What `_split` gives where nothing is quoted, in a fraction of its time."""
    whole = pa.array([text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")], TEXT)
    lines = pc.split_pattern(whole, "\n").values
    grid = Grid.of(pc.split_pattern(lines, separator), np.arange(1, len(lines) + 1))
    limits.check_rows(len(grid))
    return grid


def _split(text: bytes, style: Style, width: int) -> Grid:
    source = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    reader: Any = style.reader(chain(source, ["\n", _END]))
    batches, spans, lines_read, rows_seen = [], [], 0, 0
    while batch := _batch(reader):
        span = [1] * len(batch)  # the lines that each row takes
        if reader.line_num - lines_read > len(batch):
            for index, row in enumerate(batch):
                span[index] += len(_LINE_BREAK.findall(",".join(row)))
                if span[index] > 1:
                    _check_quotes(row, lines_read + sum(span[:index]) + 1, style, width)
        if min(map(len, batch)) < 2:
            batch = [style.unwrapped(row, width) for row in batch]
        batches.append(pa.array(list(map("\0".join, batch)), TEXT))  # quicker than lists
        spans += span
        lines_read, rows_seen = reader.line_num, rows_seen + sum(map(any, batch))
        limits.check_rows(rows_seen)
    rows = pc.split_pattern(pa.concat_arrays(batches), "\0")
    return Grid.of(rows[:-1], np.cumsum([1, *spans])[:-2])  # without `_END`


def _check_quotes(row: list[str], line: int, style: Style, width: int) -> None:
    """Refuse a row of several lines whose quoted cell has swallowed other rows."""
    if _END in row[-1]:
        raise InputError(
            f"A quotation mark on line {line} is never closed, so the file is damaged or cut "
            "short. Close or remove the mark, or save the file again."
        )
    for cell in row:
        parts = _LINE_BREAK.split(cell)
        pieces = [piece.strip() for part in parts[:50] for piece in part.split(style.separator)]
        if len(parts) == 1 or sum(map(numbers_in, pieces)) < 2:
            continue
        # Put back on their own lines, swallowed rows are as wide as all the others.
        lines = re.split(r"[\r\n]+", style.separator.join(row))
        as_wide = sum(text.count(style.separator) == width - 1 for text in lines)
        precise = sum(bool(re.fullmatch(r"-?\d+[.,]\d{3,}", piece)) for piece in pieces)
        if as_wide > max(1, len(lines) / 2) or (precise >= 2 and len(pieces) > width):
            raise InputError(
                f"A stray quotation mark on line {line} joins lines {line} to "
                f"{line + len(parts) - 1} into one cell. Close or remove the mark."
            )
