"""A workbook's errors, such as ``#N/A``, and its formulas without a stored value.

calamine reads both as blank cells, and a blank means something else: no demand, or any time.
"""

import io
import re
import zipfile
from contextlib import suppress

from roundsman.reading.sheet import NO_VALUE

ErrorCells = dict[str, list[tuple[int, int, str]]]  # by sheet: row, column and text
_FORMULA = rb'<c( r="\w+")(?: s="\d+")?(?: t="n")?><f\b[^>]*(?:/>|>[^<]*</f>)%b</c>'
_UNSTORED = rb'<c\1 t="str"><v>%b</v></c>' % NO_VALUE.encode()
# How each is written in XLSX or ODS, and how the same cell would be written as text.
_AS_TEXT = (
    (rb' t="e"(?=[^<>]*>(?:<f|<v>#))', b' t="str"'),
    (_FORMULA % rb"(?:<v ?/>|<v></v>)?", _UNSTORED),
    (rb' office:string-value=""([^<>]*) calcext:value-type="error"', rb"\1"),
)
_ZERO = _FORMULA % b"<v>0</v>"


def errors_as_text(data: bytes) -> bytes:
    """A zipped workbook with such cells turned into text."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = archive.namelist()
        stale = "xl/workbook.xml" in names and b"fullCalcOnLoad" in archive.read("xl/workbook.xml")
        changed = {}
        for name in (name for name in names if re.search(r"worksheets.*\.xml$|content\.xml", name)):
            part = archive.read(name)
            if (mended := _mended(part, stale)) != part:
                changed[name] = mended
        if not changed:
            return data
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as packed:
            for name in names:
                packed.writestr(name, changed.get(name) or archive.read(name))
    return copy.getvalue()


def _mended(part: bytes, stale: bool) -> bytes:
    if not re.search(rb'<f[ >]| t="e"|"error"', part):
        return part
    # XlsxWriter stores 0 for every formula, and asks for the sheet to be worked out on opening.
    if stale and len(re.findall(_ZERO, part)) == len(re.findall(rb"<f[ >]", part)):
        part = re.sub(_ZERO, _UNSTORED, part)
    for pattern, replacement in _AS_TEXT:
        part = re.sub(pattern, replacement, part)
    return part


def old_errors(data: bytes) -> ErrorCells:
    """Those of an XLS workbook, which is not text that could be mended."""
    import xlrd  # type: ignore[import-untyped]

    found: ErrorCells = {}
    with suppress(Exception):  # calamine has read it, and forgives more
        for sheet in xlrd.open_workbook(file_contents=data, logfile=io.StringIO()).sheets():
            for row in range(sheet.nrows):
                for column, cell in enumerate(sheet.row(row)):
                    if cell.ctype == xlrd.XL_CELL_ERROR:
                        text = xlrd.error_text_from_code[cell.value]
                        found.setdefault(sheet.name, []).append((row, column, text))
    return found
