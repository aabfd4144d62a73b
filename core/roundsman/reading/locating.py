"""Positions for the rows that have only an address, and for places that are typed as text.

What is found is written into the table, with how it was matched. Everything after this step, a
plan's exports and a project included, then deals with ordinary coordinates.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, Point, TextArray
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.model.stops import AXES, AddressBook, Candidate, Columns, Location, address_key
from roundsman.reading.address_columns import (
    GET_AN_EXTRACT,
    address_columns,
    address_texts,
    is_located,
    looked_up_rows,
)
from roundsman.reading.columns import NoCoordinatesError, column_named, guess_columns
from roundsman.reading.numbers import read_angles, split_pairs
from roundsman.reading.plan_layout import renamed_for_plan
from roundsman.reading.positions import read_positions
from roundsman.reading.sheet import AmountReader, Sheet
from roundsman.reading.text import cells_of, quoted

_ADDED = ["matched", "match"]
OF_ADDRESS = "its address"  # starts the reason of a row that was looked up in vain
Addresses = str | os.PathLike[str] | None  # an extract, or a server's address


def extract_in(roads: object) -> str | None:
    """The setting ``roads``, if it is an extract. An OSRM server knows no addresses."""
    is_file = isinstance(roads, str | os.PathLike) and "://" not in str(roads)
    return str(roads) if is_file else None


def looked_up(
    book: Mapping[str, Location],
    texts: Sequence[str],
    source: Addresses,
    progress: Progress | None = None,
) -> AddressBook:
    """The book, with those of the addresses added that it lacks, if there is a ``source``."""
    known = AddressBook(book, None if source is None else os.fspath(source))
    for text in texts:  # a column of addresses may hold some coordinates
        if re.search(r"\d\.\d{3}", text) and (position := position_in(text)):
            known.setdefault(address_key(text), Location("given", (Candidate(text, position),)))
    if known.source and (wanted := [text for text in texts if address_key(text) not in known]):
        from roundsman.addresses import look_up  # only a file with addresses waits for this import

        known.update(look_up(wanted, known.source, progress or Progress()))
    return known


@lru_cache(maxsize=4096)
def position_in(text: str) -> Point | None:
    """The two coordinates that a text consists of, in any way that a file may write them."""
    spaced = re.sub(r"^(-?[\d.]+),(-?[\d.]+)$", r"\1, \2", text)  # in a file, 3,4 is one number
    pair = split_pairs(cells_of(pd.Series([spaced], dtype="str")))
    a, b = (float(read_angles(half).values[0]) for half in pair[:2])
    return ((b, a) if pair.x_first else (a, b)) if pair.found[0] and np.isfinite(a + b) else None


class Rows:
    """A sheet's rows, each with its address and the position that it has so far.

    Args:
        sheet: The table.
        options: Those of `stops_from_sheet`.
    """

    def __init__(self, sheet: Sheet, options: Mapping[str, Any]) -> None:
        self.sheet, self.options = replace(sheet, address=address_columns(sheet)), options
        self.values: FloatArray = np.full((len(sheet.table), 2), np.nan)
        self.columns, self.geographic = Columns(), True
        try:
            columns = guess_columns(sheet, Columns(**{axis: options.get(axis) for axis in AXES}))[0]
        except NoCoordinatesError:
            return
        how = options.get("geographic"), options.get("swap", False)
        own = read_positions(AmountReader(sheet, options.get("decimal")), columns, *how)
        self.values[own.placed], self.columns = own.values[own.placed], own.columns
        self.geographic = own.geographic or not own.placed.any()

    @cached_property
    def texts(self) -> TextArray:
        """(R,) each row's address; blank for a row whose cells cannot be trusted."""
        texts = address_texts(self.sheet.table, self.sheet.address or ()).copy()
        texts[list(self.sheet.faults)] = ""
        return texts

    @cached_property
    def wanted(self) -> list[str]:
        """The addresses of the rows that have no position. None is looked up on a plane."""
        wanted = np.isnan(self.values[:, 0]) & (self.texts != "") & self.geographic
        return list(dict.fromkeys(self.texts[wanted]))

    @property
    def is_stale(self) -> bool:
        """Whether some row has lost what it was matched to."""
        return is_located(self.sheet.table) and bool((self.sheet.table["match"] == "").any())

    @cached_property
    def doubtful(self) -> list[str]:
        """The addresses of the rows that have no place, a rough one, or one picked by hand."""
        if not is_located(table := self.sheet.table):
            return []
        own = (table["match"] == "given") & (table["matched"] == "")
        return list(dict.fromkeys(self.texts[~own & (table["match"] != "house")]))

    def placed(self, found: Mapping[str, Location]) -> tuple[Sheet, dict[str, Any]]:
        """The sheet with what its book and ``found`` say, and the options that read it.

        A position that was looked up earlier gives way to one in ``found``. A row's own never does.
        """
        sheet, values, book = self.sheet, self.values.copy(), {**self.sheet.located, **found}
        has_position, earlier = ~np.isnan(values[:, 0]), looked_up_rows(sheet.table)
        matched, match = np.full((2, len(values)), [[""], ["given"]], dtype=object)
        if earlier.any():
            matched[earlier], match[earlier] = sheet.table.loc[earlier, _ADDED].to_numpy().T
        for row in np.flatnonzero(~has_position | earlier).tolist():
            if (key := address_key(self.texts[row])) in found or not has_position[row]:
                location = book.get(key, Location())
                match[row] = location.match
                matched[row], values[row] = location.place or ("", np.nan)
        cells = self._coordinates(values)
        added = [name for name in (*cells, *_ADDED) if name not in self.columns.axes]
        clashing = [] if is_located(sheet.table) else added
        types = None if sheet.types is None else renamed_for_plan(sheet.types, clashing)
        table = renamed_for_plan(sheet.table, clashing).assign(**cells)
        table = table.assign(matched=matched, match=match).astype("str")
        axes = dict(zip(AXES, [*cells, None, None], strict=True))
        options = {**self.options, **axes, "geographic": True, "swap": False}
        return replace(sheet, table=table, types=types, located=book), options

    def as_frame(self) -> pd.DataFrame:
        """What `locate` returns, for rows that have been placed."""
        sheet, lines = self.sheet, self.sheet.lines
        unplaced = np.flatnonzero(np.isnan(self.values[:, 0])).tolist()
        faults = {row: "it has no address" for row in unplaced if row not in sheet.faults}
        notices = account(sheet, faults, np.char.add("line ", lines.astype(str)))
        faults |= sheet.faults
        notices += [f"Line {lines[row]} is not placed: {faults[row]}." for row in unplaced]
        frame = sheet.table.assign(lat=self.values[:, 0], lon=self.values[:, 1])
        frame.attrs = {"notices": (*sheet.notices, *notices), "separator": sheet.separator}
        return frame

    def _coordinates(self, values: FloatArray) -> dict[str, TextArray]:
        """The columns of latitude and longitude: the file's own, if they hold plain degrees."""
        table, own = self.sheet.table, ~np.isnan(self.values[:, 0])
        names, cells = self.columns.axes if self.columns.lat != self.columns.lon else [], {}
        plain = [read_angles(cells_of(table[name])).values[own] for name in names]
        if not (names and np.array_equal(np.transpose(plain), self.values[own])):
            names, own = [], np.zeros_like(own)
        for axis, name in enumerate(names or ("lat", "lon")):
            cells[name] = np.array(table[name] if names else [""] * len(table), dtype=object)
            mark = "," if "," in "".join(cells[name][own][:100]) else "."
            new = ~np.isnan(values[:, axis]) & ~(own & (values == self.values).all(axis=1))
            cells[name][new] = [f"{value:.7f}".replace(".", mark) for value in values[new, axis]]
        return cells


def why_unplaced(text: str, location: Location) -> str:
    """To follow "its address" or "The depot"."""
    others = listing((f"'{each.address}'" for each in location.candidates), last="or")
    if location.match == "ambiguous":
        return f"{quoted(text)} is in doubt, and may be {others}"
    return f"{quoted(text)} was not found" + f", but is like {others}" * bool(others)


def account(sheet: Sheet, faults: dict[int, str], ids: TextArray) -> list[str]:
    """Notices of how the rows were placed. Those that were not get their reason in ``faults``."""
    table, names, notices = sheet.table, address_columns(sheet) if faults else (), []
    texts = zip(faults, address_texts(table.iloc[list(faults)], names), strict=True)
    unplaced = {row: text for row, text in texts if text}
    for row, text in unplaced.items():
        if location := sheet.located.get(address_key(text)):
            faults[row] = f"{OF_ADDRESS} {why_unplaced(text, location)}"
        else:
            notices = [f"Some rows have an address, but no coordinates. {GET_AN_EXTRACT}"]
    if (found := looked_up_rows(table)).any():
        kinds = table["match"][found]
        tally = listing(f"{size:,} as {quoted(m)}" for m, size in kinds.value_counts().items())
        columns = listing(map(quoted, address_columns(sheet)))
        notices.append(f"The addresses in {columns} were matched: {tally}. (--address)")
        if len(rough := ids[found][kinds == "street"]):
            notices.append(
                f"Only the street is known for {count(len(rough), 'row')}, so the house may be "
                f"anywhere along it: {listing(rough, most=50)}."
            )
    return notices


def forgetting(sheet: Sheet, columns: Columns, rows: Sequence[int]) -> Sheet:
    """The sheet without the positions that were looked up for these rows."""
    if not is_located(table := sheet.table.copy()):
        return sheet
    chosen = np.isin(np.arange(len(table)), rows)
    table.loc[chosen & looked_up_rows(table), [*dict.fromkeys(columns.axes), "matched"]] = ""
    table.loc[chosen, "match"] = ""
    return replace(sheet, table=table)


def choosing_address(sheet: Sheet, address: str | Iterable[str] | None) -> Sheet:
    """The sheet with the user's columns of the address: in a list, or with commas between them."""
    if address is None:
        return sheet
    if isinstance(address, str):
        address = [address] if address in sheet.table else filter(str.strip, address.split(","))
    return replace(sheet, address=tuple(column_named(sheet.table, name) for name in address))
