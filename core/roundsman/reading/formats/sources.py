"""From a path, bytes or a DataFrame to a sheet. A file's content decides its kind, not its name."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading.cells.text import quoted
from roundsman.reading.decoding import decode
from roundsman.reading.formats.delimited import read_grid
from roundsman.reading.formats.headers import sheet_from_grid
from roundsman.reading.formats.instances import is_instance, read_instance
from roundsman.reading.formats.json_files import is_json, read_json
from roundsman.reading.formats.workbooks import SAVE_AS, is_workbook, read_workbook
from roundsman.reading.plan_layout import is_plan, unescaped
from roundsman.reading.sheet import Sheet, distinct_names

Source = str | os.PathLike[str] | bytes | pd.DataFrame


def read_sheet(
    source: Source,
    *,
    name: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Sheet:
    """The table in ``source``. `read_stops` describes the options."""
    if isinstance(source, pd.DataFrame):
        return replace(_from_frame(source), name=name or "stops")
    data = read_bytes(source)
    if name is None:
        name = "stops" if isinstance(source, bytes) else Path(source).name
    if is_workbook(data):
        return replace(read_workbook(data, sheet), name=name)
    if sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave the sheet out.")
    text, guess = as_utf8(data, encoding)
    found = _from_text(text)
    found = replace(found, encoding=encoding, encoding_guessed=bool(guess))
    return replace(found, name=name, notices=guess + found.notices)


def read_table(
    source: Source, *, name: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Any table, as text. It need not hold coordinates."""
    found = read_sheet(source, name=name, sheet=sheet)
    for row, fault in found.faults.items():
        raise InputError(f"Line {found.lines[row]} cannot be read, as {fault}. Mend that line.")
    return found.table


def read_bytes(source: str | os.PathLike[str] | bytes) -> bytes:
    if not isinstance(source, str | os.PathLike | bytes):
        raise InputError(f"Give a path, bytes or a DataFrame, not {type(source).__name__}.")
    if not isinstance(source, bytes):
        try:
            with Path(source).open("rb") as file:
                source = file.read(limits.MAX_FILE_BYTES + 1)
        except OSError as error:
            raise InputError(
                f"Cannot read {source!s}: {error.strerror}. Check the path."
            ) from error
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
        raise InputError(
            f"The file is binary or damaged, not a table of text. {SAVE_AS} "
            "If it is UTF-16 text, name its encoding (--encoding utf-16-le)."
        )
    if encoding or used.startswith("utf") or text.isascii():
        return data, ()
    accents = " ".join(sorted(letter for letter in set(text) if not letter.isascii()))
    return data, (
        f"The encoding was guessed to be {used}, which gives the characters {quoted(accents)}. "
        "If they are wrong, choose the encoding on the Stops page or with --encoding.",
    )


def _from_text(text: bytes) -> Sheet:
    text = _without_wrapping(text)
    if is_json(text):
        return read_json(text)
    if re.match(rb"(?i)\s*<(?:\?xml|!doctype|html|table|kml|gpx|meta|head|style|div)", text):
        raise InputError(
            "The file is a web page or XML (such as KML or GPX), whatever its name says. "
            f"Open it in a spreadsheet or map program. {SAVE_AS}"
        )
    if is_instance(text):
        return read_instance(text)
    sheet = sheet_from_grid(read_grid(text))
    if is_plan(sheet.table):
        names = distinct_names(unescaped(pd.Series(sheet.table.columns)))
        return replace(sheet, table=sheet.table.apply(unescaped).set_axis(names, axis=1))
    return sheet


def _without_wrapping(text: bytes) -> bytes:
    """Drop a code fence around pasted text, and comments above JSON, but not their lines."""
    if text.startswith(b"```"):
        return re.sub(rb"(?m)^```[^\r\n]*", b"", text)
    comments = re.match(rb"(?://[^\n]*\n){1,100}(?=\s*[\[{])", text[:65536])
    return b"\n" * comments[0].count(b"\n") + text[comments.end() :] if comments else text


def _from_frame(frame: pd.DataFrame) -> Sheet:
    """Rows get the lines that they would have in a CSV file."""
    limits.check_shape(*frame.shape)
    named_index = all(name is not None and name not in frame for name in frame.index.names)
    frame = frame.reset_index(drop=not named_index)
    has_header = not all(isinstance(name, int) for name in frame.columns)
    frame = frame.set_axis(distinct_names(map(str, frame.columns)), axis=1)
    stored = frozenset(frame.select_dtypes("number").columns)
    table = frame.astype("str").fillna("")
    return Sheet(table, np.arange(2, len(table) + 2), has_header=has_header, stored_numbers=stored)
