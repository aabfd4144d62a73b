"""Excel and OpenDocument workbooks."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, product
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading import vocabulary as words
from roundsman.reading.formats.tables import Grid, numbers_in, read_grid, sheet_from_grid
from roundsman.reading.plan_layout import PLAN_COLUMNS, is_plan
from roundsman.reading.sheet import NO_VALUE, TYPE_OF, Sheet
from roundsman.reading.text import TEXT, cell_text, find_name, quoted

SAVE_AS = "Save the stops as CSV, XLSX or GeoJSON."
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_NOT_STOPS = r"depots?|warehouses?|vehicles?|fleet|examples?|samples?|instructions|template|old"
_DAMAGED = "The workbook is damaged or cut short. Save or copy it again, or save it as CSV."
_ROWS = pa.large_list(TEXT)
_DAY_ZERO = {1900: datetime.datetime(1899, 12, 31), 1904: datetime.datetime(1904, 1, 1)}
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


# The row, column and text of a cell such as ``#N/A``. calamine reads such a cell as blank, which
# would mean no demand, or any time.
Error = tuple[int, int, str]


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def read_workbook(data: bytes, tab: str | None, of_vehicles: bool = False) -> Sheet:
    """The named sheet, or else the first that looks most like a list of stops, or of vehicles."""
    book = Book(data)
    shown = [s.name for s in book.cells.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    heads = {name: book.head(name) for name in book.tabs}
    filled = [name for name in shown if len(heads[name]) > 1]
    vehicles = [name for name in filled if words.names_vehicles(name)]
    vehicles += [name for name in filled if any(map(words.lists_vehicles, heads[name][:10]))]
    if tab is not None:
        chosen = find_name(book.tabs, tab)
    elif of_vehicles:
        chosen = (vehicles or filled or book.tabs)[0]
    else:
        chosen = max(book.tabs, key=lambda n: _merit(n, heads[n], n in shown, n in vehicles))
    if chosen is None:
        names = listing(map(quoted, book.tabs), most=12, last="or")
        raise InputError(f"The workbook has no sheet {quoted(tab)}. Pick {names}.")
    sheet = book.sheet(chosen)
    if of_vehicles or is_plan(sheet.table):
        return sheet
    if chosen in vehicles:  # stops may have a capacity too, and so may those of another day
        vehicles = [name for name in vehicles if words.names_vehicles(name)]
    depots = [name for name in filled if words.names_depots(name)]
    beside = [next((n for n in names if n != chosen), None) for names in (vehicles, depots)]
    notices = list(sheet.notices)
    others = [quoted(name) for name in book.tabs if name not in (chosen, *beside)]
    if others and tab is None:
        notices.append(
            f"The sheet {quoted(chosen)} was read, not {listing(others, last='or')}. "
            "To read another, pick it. (--sheet)"
        )
    if book.hidden_rows:
        notices.append("The workbook has hidden or filtered rows. They are read like the others.")
    fleet, places = (book.sheet(name) if name else None for name in beside)
    return replace(sheet, notices=tuple(notices), vehicles=fleet, depots=places)


def _merit(name: str, rows: list[list[str]], shown: bool, of_vehicles: bool) -> tuple[bool, ...]:
    """How likely a sheet is to hold the stops; compared in order."""
    plan = bool(rows) and set(PLAN_COLUMNS) <= set(rows[0])
    named = any(map(words.names_axes, rows))
    places = sum(sum(numbers_in(c) for c in row if "." in c or "," in c) >= 2 for row in rows)
    numeric = sum(sum(map(numbers_in, row)) >= 2 for row in rows) if named else places
    if not numeric and any(map(words.names_address, rows[:10])):
        numeric = len(rows) - 1
    may_be_stops = len(rows) > 1 and not (words.names_vehicles(name) or words.names_depots(name))
    wanted = not of_vehicles and not words.says(name, _NOT_STOPS)
    return plan, may_be_stops, numeric > 0, bool(rows), shown, wanted, numeric > 1, named


def sheet_names(data: bytes) -> tuple[str, ...]:
    """Empty unless the file is a sound workbook."""
    try:
        return Book(data).tabs if is_workbook(data) else ()
    except InputError:
        return ()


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


class Book:
    """An open workbook. One that is damaged, or that would exhaust the memory, is refused."""

    def __init__(self, data: bytes) -> None:
        self.errors: dict[str, list[Error]] = {}  # by sheet
        self.hidden_rows = False
        with _refusing_damage():
            if data.startswith(_ZIP):
                self._inspect_archive(zipfile.ZipFile(io.BytesIO(data)))
            self.cells = CalamineWorkbook.from_filelike(io.BytesIO(data))
            if data.startswith(_OLD_EXCEL):
                self.errors = _xls_errors(data)
        self.tabs = tuple(self.cells.sheet_names)
        if not self.tabs:
            raise InputError(_DAMAGED)

    def _inspect_archive(self, archive: zipfile.ZipFile) -> None:
        """Check the sizes, and find the errors and the hidden rows."""
        parts = {name.lower().replace("\\", "/").lstrip("/"): name for name in archive.namelist()}
        if not any(name.startswith(("xl/", "content.xml")) for name in parts):
            raise InputError(f"The file is an archive, not a workbook. Unpack it. {SAVE_AS}")
        limits.check_unpacked(sum(part.file_size for part in archive.infolist()), "workbook")
        if archive.testzip():  # reading each part to its end proves its stated size
            raise InputError(_DAMAGED)
        for xml in (archive.read(parts[name]) for name in parts if "worksheets" in name):
            _check_extent(xml)
            self.hidden_rows |= bool(re.search(rb'<row [^>]*hidden="(?:1|true)"', xml))
        if "content.xml" in parts:
            self.errors = _ods_errors(archive.read(parts["content.xml"]))
        if "xl/workbook.xml" not in parts:
            return
        book = ElementTree.fromstring(archive.read(parts["xl/workbook.xml"]))
        links = ElementTree.fromstring(archive.read(parts["xl/_rels/workbook.xml.rels"]))
        targets = {link.get("Id"): link.get("Target", "").lower() for link in links}
        stale = book.find("{*}calcPr[@fullCalcOnLoad]") is not None
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            target = next(targets[link] for key, link in sheet.items() if key.endswith("}id"))
            xml = archive.read(parts["xl/" + target.lstrip("/").removeprefix("xl/")])
            self.errors[sheet.attrib["name"]] = _xlsx_errors(xml, stale)

    def head(self, name: str) -> list[list[str]]:
        """A sheet's first rows, as text."""
        with _refusing_damage():
            rows = list(islice(self._rows(name), 120))
        return [[cell_text(value).strip() for value in row[:200]] for row in rows]

    def sheet(self, name: str) -> Sheet:
        grid = self.grid(name)
        if not len(grid):
            raise InputError(f"The sheet {quoted(name)} is empty. Pick another.")
        return replace(sheet_from_grid(grid), name=name, tab=name, tabs=self.tabs)

    def grid(self, name: str) -> Grid:
        batches, types = [pa.array([], _ROWS)], bytearray()
        with _refusing_damage():
            rows = self._rows(name)
            while batch := list(islice(rows, 500)):
                batches.append(pa.array([list(map(_text, row)) for row in batch], _ROWS))
                types.extend(TYPE_OF.get(type(value), 0) for row in batch for value in row)
        cells = pa.concat_arrays(batches)
        grid = Grid.of(cells, np.arange(1, len(cells) + 1))
        if len(grid) and grid.reach.max() == 1:  # a CSV file, opened with the wrong separator
            lines = [row[0].replace("\n", " ") if row else "" for row in cells.to_pylist()]
            return read_grid("\n".join([*lines, ""]).encode())
        return replace(grid, types=np.frombuffer(types, dtype=np.int8))

    def _rows(self, name: str) -> Iterator[list[object]]:
        """From the sheet's first row on, so that rows keep their numbers."""
        sheet = self.cells.get_sheet_by_name(name)
        if not self.errors.get(name):
            return iter(()) if sheet.start is None else map(list, sheet.iter_rows())
        rows: list[list[object]] = list(map(list, sheet.to_python(skip_empty_area=False)))
        for row, column, text in self.errors[name]:
            limits.check_cells(row * column)
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = text
        return iter(rows)


def _text(value: object) -> str:
    """Excel stores 25:00 as 01:00 on the first day of its calendar. It is given as 25:00."""
    if isinstance(value, datetime.date) and value.year in _DAY_ZERO and value.month == 1:
        value = datetime.datetime.fromisoformat(value.isoformat()) - _DAY_ZERO[value.year]
    return cell_text(value)


def _check_extent(xml: bytes) -> None:
    """Refuse a sheet that spans too many cells, as one with a single far-off cell may."""
    if last := re.match(rb'(?s).*c r="[A-Z]{1,3}(\d+)"[^>/]*>', xml):
        letters = set(re.findall(rb'c r="([A-Z]{1,3})\d+"[^>/]*>', xml))
        width = max(xl_cell_to_rowcol(f"{each.decode()}1")[1] + 1 for each in letters)
        limits.check_cells(int(last[1]) * width)


def _xls_errors(data: bytes) -> dict[str, list[Error]]:
    import xlrd  # type: ignore[import-untyped]

    options = {"logfile": io.StringIO(), "ignore_workbook_corruption": True}
    return {
        sheet.name: [
            (row, column, xlrd.error_text_from_code[cell.value])
            for row, cells in enumerate(sheet.get_rows())
            for column, cell in enumerate(cells)
            if cell.ctype == xlrd.XL_CELL_ERROR
        ]
        for sheet in xlrd.open_workbook(file_contents=data, **options).sheets()
    }


def _xlsx_errors(xml: bytes, stale: bool) -> list[Error]:
    """A sheet's errors, and its formulas that have no stored value.

    XlsxWriter stores 0 for every formula, and marks the workbook as ``stale``.
    """
    no_value = b"</f></c>", b"/></c>", b"<v></v>", b"<v/>", b"<v />"
    if not any(sign in xml for sign in (b't="e"', *no_value, *[b"</f><v>0<"] * stale)):
        return []
    row, errors, zeros, worked_out = -1, [], [], not stale
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if not element.tag.endswith("}row"):
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            column = xl_cell_to_rowcol(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
            kind, value = cell.get("t", "n"), cell.findtext("{*}v")
            formula = cell.find("{*}f") is not None
            if kind == "e" or (formula and kind == "n" and not value):
                errors.append((row, column, value or NO_VALUE))
            elif formula and kind == "n" and value == "0":
                zeros.append((row, column, NO_VALUE))
            elif formula:
                worked_out = True
        element.clear()
    return errors if worked_out else errors + zeros


def _ods_errors(xml: bytes) -> dict[str, list[Error]]:
    if b'value-type="error"' not in xml:
        return {}
    found: dict[str, list[Error]] = {}
    for sheet in ElementTree.fromstring(xml).iter(f"{_ODS}table"):
        top, errors = 0, found.setdefault(sheet.attrib[f"{_ODS}name"], [])
        for row in sheet.iter(f"{_ODS}table-row"):
            height, left = int(row.get(f"{_ODS}number-rows-repeated", 1)), 0
            for cell in row:
                width = int(cell.get(f"{_ODS}number-columns-repeated", 1))
                if any(key.endswith("value-type") and it == "error" for key, it in cell.items()):
                    limits.check_cells((top + height) * (left + width))
                    places = product(range(top, top + height), range(left, left + width))
                    errors += [(*place, "".join(cell.itertext())) for place in places]
                left += width
            top += height
    return found
