"""Excel and OpenDocument workbooks."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetVisibleEnum

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading.cells.text import quoted
from roundsman.reading.formats import delimited
from roundsman.reading.formats.grid import ROWS, Grid, numbers_in
from roundsman.reading.formats.headers import sheet_from_grid
from roundsman.reading.plan_layout import PLAN_COLUMNS, is_plan
from roundsman.reading.sheet import Sheet
from roundsman.reading.vocabulary import names_axes, says

SAVE_AS = "Save the stops as CSV, XLSX or GeoJSON."
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d+)"[^>/]*>')
_NOT_STOPS = r"depots?|warehouses?|vehicles?|fleet|examples?|samples?|instructions|template|old"
_DAMAGED = "The workbook is damaged or cut short. Save or copy it again, or save it as CSV."


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def read_workbook(data: bytes, tab: str | None) -> Sheet:
    """The named sheet, or else the first that looks most like a list of stops."""
    book, hidden_rows = _open(data)
    chosen = _likeliest_tab(book) if tab is None else _named_tab(book, tab)
    grid, fractions = _grid(book, chosen)
    if not len(grid):
        raise InputError(f"The sheet {quoted(chosen)} is empty: it has no stops. Pick another.")
    sheet = sheet_from_grid(grid)
    notices = list(sheet.notices)
    others = [quoted(name) for name in book.sheet_names if name != chosen]
    if others and tab is None and not is_plan(sheet.table):
        notices.append(
            f"The sheet {quoted(chosen)} was read, not {listing(others, last='or')}. "
            "To read another, pick it (--sheet)."
        )
    if hidden_rows:
        notices.append("The workbook has hidden or filtered rows. They are read like the others.")
    stored = frozenset(
        str(name) for name, cells in sheet.table.items() if cells.isin(fractions).any()
    )
    tabs = tuple(book.sheet_names)
    return replace(sheet, notices=tuple(notices), stored_numbers=stored, tab=chosen, tabs=tabs)


def sheet_names(data: bytes) -> tuple[str, ...]:
    """Empty unless the file is a sound workbook."""
    try:
        return tuple(_open(data)[0].sheet_names) if is_workbook(data) else ()
    except InputError:
        return ()


def workbook_grid(data: bytes) -> Grid:
    """The cells of the first sheet."""
    book, _ = _open(data)
    return _grid(book, book.sheet_names[0])[0]


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except PasswordError as error:
        raise InputError("The workbook has a password. Save a copy without one.") from error
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # the Rust reader's panics are not Exceptions
        raise InputError(_DAMAGED) from error


def _open(data: bytes) -> tuple[CalamineWorkbook, bool]:
    hidden_rows = data.startswith(_ZIP) and _inspect_archive(data)
    with _refusing_damage():
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if not book.sheet_names:
        raise InputError(_DAMAGED)
    return book, hidden_rows


def _inspect_archive(data: bytes) -> bool:
    """Refuse what would exhaust the memory. Returns whether any sheet has hidden rows."""
    with _refusing_damage(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        if not any(re.match(r"(?i)/?xl[/\\]|content\.xml", part.filename) for part in parts):
            raise InputError(f"The file is an archive, not a workbook. Unpack it. {SAVE_AS}")
        size = sum(part.file_size for part in parts)
        if size > limits.MAX_UNPACKED_BYTES:
            raise InputError(
                f"The workbook unpacks to {size // limits.MEGABYTE:,} MB, and the limit is "
                f"{limits.MAX_UNPACKED_BYTES // limits.MEGABYTE} MB. Save the sheet as CSV."
            )
        return sum(_inspect_part(archive, part) for part in parts) > 0


def _inspect_part(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> bool:
    """Reading to the end also proves the stated size. One far-off cell makes a sheet huge."""
    columns, rows, hidden, tail = 0, 0, False, b""
    with archive.open(part) as stream:
        while chunk := stream.read(4 * limits.MEGABYTE):
            text, tail = tail + chunk, chunk[-200:]
            cells = _FILLED_CELL.findall(text) if "worksheets" in part.filename else []
            if cells:
                columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                rows = max(rows, int(cells[-1][1]))
                limits.check_cells(rows * columns)
                hidden |= bool(re.search(rb'<row [^>]*hidden="(?:1|true)"', text))
    return hidden


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def _named_tab(book: CalamineWorkbook, tab: str) -> str:
    for name in (tab, *book.sheet_names):
        if name in book.sheet_names and name.strip().casefold() == tab.strip().casefold():
            return name
    names = listing(map(quoted, book.sheet_names), most=12, last="or")
    raise InputError(f"The workbook has no sheet {quoted(tab)}. Pick {names}.")


def _likeliest_tab(book: CalamineWorkbook) -> str:
    best, best_score = book.sheet_names[0], (False,) * 6
    for about in book.sheets_metadata:
        with _refusing_damage():
            head = list(islice(_rows(book.get_sheet_by_name(about.name)), 120))
        rows = [[_text(value).strip() for value in row[:200]] for row in head]
        if rows and set(PLAN_COLUMNS) <= set(rows[0]):
            return about.name
        named = any(map(names_axes, rows))
        places = sum(sum(numbers_in(c) for c in row if "." in c or "," in c) >= 2 for row in rows)
        numeric = sum(sum(map(numbers_in, row)) >= 2 for row in rows) if named else places
        shown = about.visible == SheetVisibleEnum.Visible
        wanted = not says(about.name, _NOT_STOPS)
        score = (numeric > 0, shown and bool(rows), wanted, numeric > 1, named, bool(rows))
        if score > best_score:
            best, best_score = about.name, score
        if all(score):
            break
    return best


def _rows(sheet: CalamineSheet) -> Iterator[list[object]]:
    """From the sheet's first row on, so that rows keep their numbers."""
    return iter(()) if sheet.start is None else map(list, sheet.iter_rows())


def _grid(book: CalamineWorkbook, name: str) -> tuple[Grid, set[str]]:
    """A sheet's cells, and the text of stored numbers like 1.125, which is not a thousand."""
    batches, fractions = [pa.array([], ROWS)], set()
    with _refusing_damage():
        rows = _rows(book.get_sheet_by_name(name))
        while batch := list(islice(rows, 500)):
            batches.append(pa.array([list(map(_text, row)) for row in batch], ROWS))
            numbers = (value for row in batch for value in row if type(value) is float)
            fractions |= {repr(value) for value in numbers if round(value, 3) == value}
    cells = pa.concat_arrays(batches)
    grid = Grid.of(cells, np.arange(1, len(cells) + 1))
    if len(grid) and grid.reach.max() == 1:  # a CSV file, opened with the wrong separator
        lines = [row[0].replace("\n", " ") if row else "" for row in cells.to_pylist()]
        return delimited.read_grid("\n".join([*lines, ""]).encode()), set()
    return grid, fractions


def _text(value: object) -> str:
    """A cell as a spreadsheet shows it by default."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)
