"""Excel and OpenDocument workbooks."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading.cells.text import TEXT, quoted
from roundsman.reading.cells.typed import TYPE_OF, cell_text
from roundsman.reading.formats import delimited
from roundsman.reading.formats.grid import Grid, numbers_in, sheet_from_grid
from roundsman.reading.plan_layout import PLAN_COLUMNS, is_plan
from roundsman.reading.sheet import NO_VALUE, Sheet
from roundsman.reading.vocabulary import (
    lists_vehicles,
    names_axes,
    names_depots,
    names_vehicles,
    says,
)

SAVE_AS = "Save the stops as CSV, XLSX or GeoJSON."
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d+)"[^>/]*>')
_NOT_STOPS = r"depots?|warehouses?|vehicles?|fleet|examples?|samples?|instructions|template|old"
_DAMAGED = "The workbook is damaged or cut short. Save or copy it again, or save it as CSV."
_ROWS = pa.large_list(TEXT)
_DAY_ZERO = {1900: datetime.datetime(1899, 12, 31), 1904: datetime.datetime(1904, 1, 1)}
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class _Error(NamedTuple):
    """A cell such as ``#N/A``. calamine reads it as blank, which means no demand, or any time."""

    sheet: str
    row: int
    column: int
    text: str


class _Book(NamedTuple):
    cells: CalamineWorkbook
    hidden_rows: bool
    errors: list[_Error]


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def read_workbook(data: bytes, tab: str | None, of_vehicles: bool = False) -> Sheet:
    """The named sheet, or else the first that looks most like a list of stops, or of vehicles."""
    book = _open(data)
    tabs = tuple(book.cells.sheet_names)
    shown = [s.name for s in book.cells.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    heads = {name: _head(book, name) for name in tabs}
    filled = [name for name in shown if len(heads[name]) > 1]
    vehicles = [name for name in filled if names_vehicles(name)]
    vehicles += [name for name in filled if any(map(lists_vehicles, heads[name][:10]))]
    if tab is not None:
        chosen = _named_tab(tabs, tab)
    elif of_vehicles:
        chosen = (vehicles or filled or tabs)[0]
    else:
        chosen = max(tabs, key=lambda n: _merit(n, heads[n], n in shown, n in vehicles))
    sheet = replace(_sheet(book, chosen), tabs=tabs)
    if of_vehicles or is_plan(sheet.table):
        return sheet
    if chosen in vehicles:  # stops may have a capacity too, and so may those of another day
        vehicles = [name for name in vehicles if names_vehicles(name)]
    depots = [name for name in filled if names_depots(name)]
    beside = [next((n for n in names if n != chosen), None) for names in (vehicles, depots)]
    notices = list(sheet.notices)
    others = [quoted(name) for name in tabs if name not in (chosen, *beside)]
    if others and tab is None:
        notices.append(
            f"The sheet {quoted(chosen)} was read, not {listing(others, last='or')}. "
            "To read another, pick it (--sheet)."
        )
    if book.hidden_rows:
        notices.append("The workbook has hidden or filtered rows. They are read like the others.")
    fleet, places = (_sheet(book, name) if name else None for name in beside)
    return replace(sheet, notices=tuple(notices), vehicles=fleet, depots=places)


def sheet_names(data: bytes) -> tuple[str, ...]:
    """Empty unless the file is a sound workbook."""
    try:
        return tuple(_open(data).cells.sheet_names) if is_workbook(data) else ()
    except InputError:
        return ()


def workbook_grid(data: bytes) -> Grid:
    """The cells of the first sheet."""
    book = _open(data)
    return _grid(book, book.cells.sheet_names[0])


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


def _open(data: bytes) -> _Book:
    zipped = data.startswith(_ZIP)
    hidden_rows = zipped and _inspect_archive(data)
    with _refusing_damage():
        cells = CalamineWorkbook.from_filelike(io.BytesIO(data))
        errors = list(_zipped_errors(data) if zipped else _xls_errors(data))
    if not cells.sheet_names:
        raise InputError(_DAMAGED)
    return _Book(cells, hidden_rows, errors)


def _inspect_archive(data: bytes) -> bool:
    """Refuse what would exhaust the memory. Returns whether any sheet has hidden rows."""
    with _refusing_damage(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        if not any(re.match(r"(?i)/?xl[/\\]|content\.xml", part.filename) for part in parts):
            raise InputError(f"The file is an archive, not a workbook. Unpack it. {SAVE_AS}")
        limits.check_unpacked(sum(part.file_size for part in parts), "workbook")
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


def _named_tab(tabs: tuple[str, ...], tab: str) -> str:
    for name in (tab, *tabs):
        if name in tabs and name.strip().casefold() == tab.strip().casefold():
            return name
    names = listing(map(quoted, tabs), most=12, last="or")
    raise InputError(f"The workbook has no sheet {quoted(tab)}. Pick {names}.")


def _head(book: _Book, name: str) -> list[list[str]]:
    with _refusing_damage():
        head = list(islice(_rows(book, name), 120))
    return [[cell_text(value).strip() for value in row[:200]] for row in head]


def _merit(name: str, rows: list[list[str]], shown: bool, of_vehicles: bool) -> tuple[bool, ...]:
    """How likely a sheet is to hold the stops; compared in order."""
    plan = bool(rows) and set(PLAN_COLUMNS) <= set(rows[0])
    named = any(map(names_axes, rows))
    places = sum(sum(numbers_in(c) for c in row if "." in c or "," in c) >= 2 for row in rows)
    numeric = sum(sum(map(numbers_in, row)) >= 2 for row in rows) if named else places
    other = names_vehicles(name) or names_depots(name)
    wanted = not of_vehicles and not says(name, _NOT_STOPS)
    return (
        plan,
        len(rows) > 1 and not other,
        numeric > 0,
        bool(rows),
        shown,
        wanted,
        numeric > 1,
        named,
    )


def _rows(book: _Book, name: str) -> Iterator[list[object]]:
    """From the sheet's first row on, so that rows keep their numbers."""
    sheet = book.cells.get_sheet_by_name(name)
    errors = [error for error in book.errors if error.sheet == name]
    if not errors:
        return iter(()) if sheet.start is None else map(list, sheet.iter_rows())
    rows: list[list[object]] = list(map(list, sheet.to_python(skip_empty_area=False)))
    for _, row, column, text in errors:
        limits.check_cells(row * column)
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = text
    return iter(rows)


def _sheet(book: _Book, name: str) -> Sheet:
    grid = _grid(book, name)
    if not len(grid):
        raise InputError(f"The sheet {quoted(name)} is empty. Pick another.")
    return replace(sheet_from_grid(grid), name=name, tab=name)


def _grid(book: _Book, name: str) -> Grid:
    batches, types = [pa.array([], _ROWS)], bytearray()
    with _refusing_damage():
        rows = _rows(book, name)
        while batch := list(islice(rows, 500)):
            batches.append(pa.array([list(map(_text, row)) for row in batch], _ROWS))
            types.extend(TYPE_OF.get(type(value), 0) for row in batch for value in row)
    cells = pa.concat_arrays(batches)
    grid = Grid.of(cells, np.arange(1, len(cells) + 1))
    if len(grid) and grid.reach.max() == 1:  # a CSV file, opened with the wrong separator
        lines = [row[0].replace("\n", " ") if row else "" for row in cells.to_pylist()]
        return delimited.read_grid("\n".join([*lines, ""]).encode())
    return replace(grid, types=np.frombuffer(types, dtype=np.int8))


def _text(value: object) -> str:
    """Excel stores 25:00 as 01:00 on the first day of its calendar. It is given as 25:00."""
    if isinstance(value, datetime.date) and value.year in _DAY_ZERO and value.month == 1:
        value = datetime.datetime.fromisoformat(value.isoformat()) - _DAY_ZERO[value.year]
    return cell_text(value)


def _xls_errors(data: bytes) -> Iterator[_Error]:
    import xlrd  # type: ignore[import-untyped]

    options = {"logfile": io.StringIO(), "ignore_workbook_corruption": True}
    for sheet in xlrd.open_workbook(file_contents=data, **options).sheets():
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    yield _Error(sheet.name, row, column, xlrd.error_text_from_code[cell.value])


def _zipped_errors(data: bytes) -> Iterator[_Error]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name.lower().replace("\\", "/").lstrip("/"): name for name in archive.namelist()}
        if "content.xml" in parts:
            yield from _ods_errors(archive.read(parts["content.xml"]))
        if "xl/workbook.xml" not in parts:
            return
        book = ElementTree.fromstring(archive.read(parts["xl/workbook.xml"]))
        links = ElementTree.fromstring(archive.read(parts["xl/_rels/workbook.xml.rels"]))
        targets = {link.get("Id"): link.get("Target", "").lower() for link in links}
        stale = book.find("{*}calcPr[@fullCalcOnLoad]") is not None
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            target = next(targets[link] for key, link in sheet.items() if key.endswith("}id"))
            part = parts["xl/" + target.lstrip("/").removeprefix("xl/")]
            yield from _xlsx_errors(sheet.attrib["name"], archive.read(part), stale)


def _xlsx_errors(sheet: str, xml: bytes, stale: bool) -> Iterator[_Error]:
    """A sheet's errors, and its formulas that have no stored value.

    XlsxWriter stores 0 for every formula, and marks the workbook as ``stale``.
    """
    no_value = b"</f></c>", b"/></c>", b"<v></v>", b"<v/>", b"<v />"
    if not any(sign in xml for sign in (b't="e"', *no_value, *[b"</f><v>0<"] * stale)):
        return
    row, zeros, worked_out = -1, [], not stale
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if not element.tag.endswith("}row"):
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            column = xl_cell_to_rowcol(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
            kind, value = cell.get("t", "n"), cell.findtext("{*}v")
            if kind == "e":
                yield _Error(sheet, row, column, value or NO_VALUE)
            elif cell.find("{*}f") is None:
                continue
            elif kind == "n" and not value:
                yield _Error(sheet, row, column, NO_VALUE)
            elif kind == "n" and value == "0":
                zeros.append(_Error(sheet, row, column, NO_VALUE))
            else:
                worked_out = True
        element.clear()
    yield from () if worked_out else zeros


def _ods_errors(xml: bytes) -> Iterator[_Error]:
    if b'value-type="error"' not in xml:
        return
    for sheet in ElementTree.fromstring(xml).iter(f"{_ODS}table"):
        top = 0
        for row in sheet.iter(f"{_ODS}table-row"):
            height, left = int(row.get(f"{_ODS}number-rows-repeated", 1)), 0
            for cell in row:
                width = int(cell.get(f"{_ODS}number-columns-repeated", 1))
                if any(key.endswith("value-type") and it == "error" for key, it in cell.items()):
                    limits.check_cells((top + height) * (left + width))
                    name, text = sheet.attrib[f"{_ODS}name"], "".join(cell.itertext())
                    for at in product(range(top, top + height), range(left, left + width)):
                        yield _Error(name, *at, text)
                left += width
            top += height
