"""From a path, bytes or a DataFrame to a `Sheet`. A file's content decides its kind, not its name.

Text tables and workbooks first give a `Grid` of cells, in which the header is then found. The
other formats name their own columns.
"""

import gzip
import io
import os
import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading.address_columns import is_located
from roundsman.reading.decoding import decode
from roundsman.reading.formats import instances, maps, records, tables, workbooks
from roundsman.reading.formats.workbooks import SAVE_AS
from roundsman.reading.plan_layout import DAMAGED, DEPOT_NOTE, ROLE_COLUMN, is_plan, unescaped
from roundsman.reading.sheet import Sheet, distinct_names
from roundsman.reading.text import quoted

Source = str | os.PathLike[str] | bytes | pd.DataFrame
_GZIP = b"\x1f\x8b\x08"


def open_sheet(
    source: Source,
    name: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    of_vehicles: bool = False,
) -> Sheet:
    """The table in ``source``. `read_stops` describes the options."""
    name = name or (Path(source).name if isinstance(source, str | os.PathLike) else "stops")
    if isinstance(source, pd.DataFrame):
        return replace(records.from_frame(source), name=name)
    data = read_bytes(source)
    kmz = maps.is_kmz(data)
    if workbooks.is_workbook(data) and not kmz:
        return replace(workbooks.read_workbook(data, sheet, of_vehicles), name=name)
    if sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave the sheet out.")
    if records.PARQUET.match(data):
        return replace(records.read_parquet(data), name=name)
    if kmz:
        return replace(maps.read_map(data), name=name)
    text, guess = as_utf8(data, encoding)
    found = _from_text(text)
    found = replace(found, encoding=encoding, encoding_guessed=bool(guess) and not encoding)
    return replace(found, name=name, notices=guess + found.notices)


def read_table(source: Source, *, name: str | None = None) -> pd.DataFrame:
    """Any table, as text. It need not hold coordinates.

    Args:
        source: A path, a file's bytes or a DataFrame, in any format that `read_stops` reads.
        name: What messages call the file.
    """
    found = open_sheet(source, name)
    for row, fault in found.faults.items():
        raise InputError(f"Line {found.lines[row]} cannot be read, as {fault}. Mend that line.")
    return found.table


def read_bytes(source: str | os.PathLike[str] | bytes) -> bytes:
    """A file's content, gunzipped if need be. No more than the limit is ever read."""
    if not isinstance(source, str | os.PathLike | bytes):
        raise InputError(f"Give a path, bytes or a DataFrame, not {type(source).__name__}.")
    if not isinstance(source, bytes):
        try:
            with Path(source).open("rb") as file:
                source = file.read(limits.MAX_FILE_BYTES + 1)
        except OSError as error:
            reason = f"Cannot read {source!s}: {error.strerror}. Check the path."
            raise InputError(reason) from error
    if source.startswith(_GZIP):
        try:
            source = gzip.GzipFile(fileobj=io.BytesIO(source)).read(limits.MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError("The gzipped file is damaged or cut short. Copy it again.") from error
    if len(source) > limits.MAX_FILE_BYTES:
        raise InputError(
            f"The file is larger than the limit of {limits.MAX_FILE_BYTES // limits.MEGABYTE} MB. "
            "Remove the columns that you don't need, or split it by region."
        )
    return source


def as_utf8(data: bytes, encoding: str | None = None) -> tuple[bytes, tuple[str, ...]]:
    """The text as the formats take it, and a notice if its encoding is open to doubt."""
    text, used = decode(data, encoding)
    data = text.encode(errors="replace").rstrip(b"\x1a")  # DOS ends a file with Ctrl-Z
    if b"\0" in data:  # fixed-width exports pad their cells with it
        data = re.sub(rb'(?<!\0)\0{1,255}(?=[,;|"\t\r\n])', b"", data)
    if b"\0" in data:
        raise InputError(f"The file is binary or damaged, not a table of text. {SAVE_AS}")
    if encoding and used.startswith("utf") and not encoding.lower().startswith("utf"):
        return data, (f"The file is in {used}, so it was read as that and not as {encoding}.",)
    if encoding or used.startswith("utf") or text.isascii():
        return data, ()
    accents = " ".join(sorted(letter for letter in set(text) if not letter.isascii()))
    return data, (
        f"The encoding was guessed to be {used}, which gives the characters {quoted(accents)}. "
        "If they are wrong, choose the encoding on the Stops page. (--encoding)",
    )


def _from_text(text: bytes) -> Sheet:
    text = _without_wrapping(text)
    if records.JSON.match(text[:4096]):
        return records.read_json(text)
    if maps.MAP.match(text[:4096]):
        return maps.read_map(text)
    if re.match(rb"(?i)\s*<(?:\?xml|!doctype|html|table|meta|head|style|div)", text):
        raise InputError(
            "The file is a web page or XML other than KML and GPX, whatever its name says. "
            f"Open it in a spreadsheet. {SAVE_AS}"
        )
    if instances.is_instance(text):
        return instances.read_instance(text)
    sheet = tables.sheet_from_grid(tables.read_grid(text))
    if is_plan(sheet.table) or is_located(sheet.table) or ROLE_COLUMN in sheet.table:
        names = distinct_names(unescaped(pd.Series(sheet.table.columns)))
        sheet = replace(sheet, table=sheet.table.apply(unescaped).set_axis(names, axis=1))
    return _as_mended(sheet) if ROLE_COLUMN in sheet.table else sheet


def _as_mended(sheet: Sheet) -> Sheet:
    """A table from the Stops page says what its rows are."""
    roles = sheet.table[ROLE_COLUMN].str.strip()
    why = f"its cells did not fit the table: mend them, and clear {DAMAGED!r} from {ROLE_COLUMN}"
    return replace(
        sheet,
        table=sheet.table.drop(columns=ROLE_COLUMN),
        faults={**dict.fromkeys(np.flatnonzero(roles == DAMAGED).tolist(), why), **sheet.faults},
        depot_rows=tuple(np.flatnonzero(roles == DEPOT_NOTE).tolist()),
    )


def _without_wrapping(text: bytes) -> bytes:
    """Drop a code fence around pasted text, and comments above JSON, but not their lines."""
    if text.startswith(b"```"):
        return re.sub(rb"(?m)^```[^\r\n]*", b"", text)
    comments = re.match(rb"(?://[^\n]*\n){1,100}(?=\s*[\[{])", text[:65536])
    return b"\n" * comments[0].count(b"\n") + text[comments.end() :] if comments else text
