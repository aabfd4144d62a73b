"""A table of road distances or of driving times."""

import os
from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import CellType, Stops
from roundsman.reading.formats import as_utf8, read_bytes
from roundsman.reading.formats.tables import read_grid
from roundsman.reading.formats.workbooks import Book, is_workbook
from roundsman.reading.numbers import read_numbers
from roundsman.reading.text import Cells, matching, quoted, trimmed

_LAYOUT = "Give a square table with the ids and 'depot' along the top and down the first column."


def read_matrix(source: os.PathLike[str] | bytes, *, encoding: str | None = None) -> pd.DataFrame:
    """Distances from row to column, labelled by id, with the columns in the order of the rows.

    A blank or ``inf`` is a closed leg, and is given as infinity.

    Args:
        source: A text table or a workbook, as a path or bytes.
        encoding: That of a text file that is not Unicode, such as ``"cp1252"``.
    """
    data = read_bytes(source)
    book = Book(data) if is_workbook(data) else None
    grid = book.grid(book.tabs[0]) if book else read_grid(as_utf8(data, encoding)[0])
    # Titles are shorter than the header, which may lack its corner cell.
    header = int(np.argmax(grid.reach >= grid.reach.max(initial=0) - 1)) if len(grid) else 0
    rows = np.arange(header + 1, len(grid))
    if len(rows) < 2:
        raise InputError(f"The matrix has fewer than two rows of distances. {_LAYOUT}")
    origins = _labels(trimmed(grid.column(0, rows)).to_pylist(), "rows")
    top = [cell.strip() for cell in grid.row(header)]
    targets = _labels(top if set(top) == set(origins) else top[1:], "columns")
    if odd := sorted(set(origins) ^ set(targets)):
        raise InputError(
            f"The matrix has {len(origins):,} rows and {len(targets):,} columns, and only one "
            f"side has {listing(map(quoted, odd))}. {_LAYOUT}"
        )
    size = len(origins)
    # A row that lacks a cell would seem to close its last leg. The last may lack its diagonal.
    short = grid.lengths[rows] < size + 1 - (np.array(origins) == targets[-1])
    for row in rows[(grid.reach[rows] > size + 1) | short][:1]:
        raise InputError(
            f"Line {grid.lines[row]} of the matrix has {grid.reach[row] - 1:,} distances, "
            f"not {size:,}. Mend that line."
        )
    cells = trimmed(grid.column(np.arange(1, size + 1), rows[:, None]))
    stored = grid.types_in(np.arange(1, size + 1), rows[:, None]) == CellType.NUMBER
    values = _distances(cells, stored, grid.separator).reshape(size, size)
    diagonal = (np.arange(size), pd.Index(targets).get_indexer(pd.Index(origins)))
    values[diagonal] = np.nan_to_num(values[diagonal], posinf=0)  # often blank, or a dash
    for row, column in np.argwhere(~(values >= 0))[:1]:
        raise InputError(
            f"On line {grid.lines[rows[row]]} of the matrix, the distance from "
            f"{quoted(origins[row])} to {quoted(targets[column])} is "
            f"{quoted(cells[row * size + column])}. Give a number, zero or more, "
            "or leave it blank if the leg is closed."
        )
    return pd.DataFrame(values, index=origins, columns=targets)[origins]


def labelled_matrix(name: str, cells: ArrayLike, stops: Stops) -> pd.DataFrame:
    """An array in the order of the file's rows, as `read_matrix` gives a table.

    Args:
        name: The setting that it was given as.
        cells: From row to column, with or without the rows that were skipped.
        stops: What was read of the file.
    """
    try:
        legs = np.array(cells, dtype=np.float64)
    except (TypeError, ValueError):
        forms = "a file, a DataFrame labelled by id and 'depot', or a square array of numbers"
        raise InputError(f"Give {name} as {forms}.") from None
    depots = {depot.row: depot.id or "depot" for depot in stops.depots}
    ids = dict(zip(stops.rows.tolist(), stops.ids, strict=True)) | depots
    rows = sorted(ids)
    if legs.shape == (len(stops.table),) * 2:
        legs = legs[np.ix_(rows, rows)]
    if legs.shape != (len(rows),) * 2:
        raise InputError(
            f"The array for {name} has the shape {legs.shape}, but the file has {len(rows):,} "
            "rows. Give it a row and a column for each, in their order. The depot needs a row in "
            "the file too."
        )
    labels = [ids[row] for row in rows]
    return pd.DataFrame(legs, index=labels, columns=labels)


def _labels(cells: list[str], side: str) -> list[str]:
    has_depot = "depot" in cells
    labels = ["depot" if cell.casefold() == "depot" and not has_depot else cell for cell in cells]
    if repeated := [label for label, uses in Counter(labels).items() if uses > 1]:
        raise InputError(f"Several {side} of the matrix are {quoted(repeated[0])}. {_LAYOUT}")
    return labels


def _distances(cells: Cells, stored: BoolArray, separator: str | None) -> FloatArray:
    numbers = read_numbers(cells)
    numbers.values[stored] = read_numbers(cells.filter(stored), firm=True).values
    unread = np.flatnonzero(np.isnan(numbers.values))
    numbers.values[unread[matching(cells.take(unread), r"(?i)|\+?inf(?:inity)?|∞")]] = np.inf
    doubtful = cells.filter(numbers.doubtful & (separator not in (",", None)))
    if len(doubtful) and (separator == ";" or matching(doubtful, ".*,.*").any()):
        raise InputError(
            f"{quoted(doubtful[0])} in the matrix may have a decimal mark or a thousands mark. "
            "Save it with two or four decimals, and without thousands marks."
        )
    return numbers.values
