"""The stops' table: a file, the mends that were made to it, and the draft that they come to."""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from roundsman._support.arrays import IntArray
from roundsman.advice import add_orders, cancel_orders
from roundsman.errors import InputError
from roundsman.model.stops import AXES, Columns, Location, Stops
from roundsman.project.container import damage_reported, decode, encode
from roundsman.project.parts import stops_from_dict
from roundsman.reading import Sheet, read_sheet, stops_from_sheet
from roundsman.reading.address_columns import address_columns, is_located
from roundsman.reading.columns import guess_columns, holds_pairs
from roundsman.reading.editing import typed_over
from roundsman.reading.locating import Rows, choosing_address, forgetting
from roundsman.reading.plan_layout import DAMAGED, DEPOT_NOTE, ROLE_COLUMN
from roundsman.reading.sheet import distinct_names
from roundsman.samples import SAMPLES
from roundsman.writing.table import table_as_csv, unambiguous_table

T = TypeVar("T")


def new_token() -> str:
    """A name for something that is too large to compare or to hash at every change."""
    return secrets.token_hex(8)


@dataclass(frozen=True, eq=False)
class Source:
    """A file as it was uploaded, a sample's file, or the stops of a project."""

    name: str
    data: bytes = field(repr=False)
    sample: str | None = None
    project: bool = False  # the data is then `stops_to_dict`'s, as JSON
    token: str = field(default_factory=new_token)

    @classmethod
    def of_sample(cls, sample: str) -> "Source":
        path = SAMPLES[sample].path
        return cls(path.name, path.read_bytes(), sample, token=sample)


@dataclass(frozen=True, eq=False)
class Draft:
    """A sheet and how to read it. Every change gives a new draft, so undoing is going back."""

    sheet: Sheet
    options: Mapping[str, Any]  # those of `stops_from_sheet`
    mended: bool = False  # whether the sheet differs from the file
    known: Stops | None = None  # its stops, if they have been read already

    @classmethod
    def of_stops(cls, stops: Stops) -> "Draft":
        """For stops that have no file behind them: a project's, or those changed elsewhere."""
        sheet = Sheet(
            stops.table.reset_index(drop=True),
            stops.row_lines,
            stops.name,
            encoding=stops.dialect.encoding,
            separator=stops.dialect.separator,
            types=stops.types,
            depot_rows=tuple(depot.row for depot in stops.depots),
            limits=stops.limits,
            fleet=stops.fleet,
            matrix=stops.matrix,
            unhonoured=tuple(name for name in stops.limit_columns if name not in stops.table),
            address=stops.address or None,
            located=dict(stops.located),
        )
        draft = cls(sheet, {})._settled(stops)
        if len({draft.options[axis] for axis in AXES} - {None}) == 1:  # its order is not recorded
            again = draft.stops
            swap = again is None or stops.coordinates[0].tolist() not in again.coordinates.tolist()
            draft = draft.with_options(swap=swap)
        # A reason that reading the cells gives again goes when they are mended or read otherwise.
        found = draft.faults if stops.skipped else {}
        faults = {row: why for row, _, why in stops.skipped if found.get(row) != why}
        return cls(replace(draft.sheet, faults=faults), draft.options, mended=True, known=stops)

    def _settled(self, stops: Stops | None) -> "Draft":
        """With all that was guessed for ``stops`` made explicit, so that an edit changes none."""
        if stops is None:
            return self
        roles = vars(stops.columns)
        options = {role: name or (None if role in AXES else "") for role, name in roles.items()}
        in_one_cell = len({roles[axis] for axis in AXES} - {None}) == 1
        swap = in_one_cell and self.options.get("swap", False)
        options |= {"geographic": stops.geographic, "swap": swap}
        sheet = replace(self.sheet, decimal=stops.dialect.decimal, notations=stops.notations)
        return Draft(sheet, {**self.options, **options}, self.mended)

    @cached_property
    def outcome(self) -> Stops | InputError:
        try:
            return self.known or stops_from_sheet(self.sheet, **self.options)
        except InputError as error:
            return error

    @property
    def stops(self) -> Stops | None:
        return self.outcome if isinstance(self.outcome, Stops) else None

    @cached_property
    def columns(self) -> Columns:
        """The columns in use or, if the sheet cannot be read yet, the best guess at them."""
        if self.stops is not None:
            return self.stops.columns
        columns = Columns(**{role: self.options.get(role) for role in asdict(Columns())})
        with suppress(InputError):
            columns = guess_columns(self.sheet, columns)[0]
        if self.options.get("swap"):
            columns = replace(columns, lat=columns.lon, lon=columns.lat, x=columns.y, y=columns.x)
        return columns

    @property
    def geographic(self) -> bool:
        if self.stops is not None:
            return self.stops.geographic
        chosen = self.options.get("geographic")
        return self.columns.x is None if chosen is None else bool(chosen)

    @property
    def axes(self) -> dict[str, str | None]:
        """The column of each coordinate, in the order in which they are shown."""
        north, east = self.columns.lat or self.columns.y, self.columns.lon or self.columns.x
        return {"lat": north, "lon": east} if self.geographic else {"x": east, "y": north}

    def with_options(self, **changes: Any) -> "Draft":
        return Draft(self.sheet, {**self.options, **changes}, self.mended)

    def with_axis(self, axis: str, name: str) -> "Draft":
        """Choose one coordinate's column. Choosing the other's exchanges the two."""
        axes = self.axes
        other = next(role for role in axes if role != axis)
        if holds_pairs(self.sheet.table[name]):
            axes[other] = name
        elif axes[other] == name:
            axes[other] = axes[axis]
        elif axes[other] == axes[axis]:
            axes[other] = None
        chosen = dict.fromkeys(AXES) | axes | {axis: name}
        return self.with_options(**chosen, geographic=self.geographic, swap=False)

    @property
    def depot_rows(self) -> tuple[int, ...]:
        if self.stops is None:
            return self.sheet.depot_rows or ()
        return tuple(depot.row for depot in self.stops.depots)

    def with_depots(self, rows: Iterable[int]) -> "Draft":
        """Make just these rows the depots. One that cannot be is refused, and nothing changes."""
        rows = tuple(dict.fromkeys(map(int, rows)))
        draft = Draft(replace(self.sheet, depot_rows=rows), self.options, mended=True)
        for row in rows:
            if row in self.faults or row not in draft.depot_rows:
                faults = {**draft.faults, **self.faults}
                line, why = self.sheet.lines[row], faults.get(row, "it is not a place of its own")
                raise InputError(f"Line {line} cannot be a depot, as {why}. Mend it first.")
        return draft

    def with_cells(self, changes: Mapping[int, Mapping[str, str]]) -> "Draft":
        """Type over cells, given by row and column. A mended row is trusted again."""
        settled = self._settled(self.stops)
        sheet, address = settled.sheet, set(self.sheet.address or ())
        moved = [row for row, cells in changes.items() if address & cells.keys()]
        sheet = forgetting(sheet, self.columns, moved) if moved else sheet
        if is_located(sheet.table):  # coordinates that are typed are the row's own
            axes, own = set(self.columns.axes), {"matched": "", "match": "given"}
            changes = {r: {**c, **own} if axes & c.keys() else c for r, c in changes.items()}
        return Draft(typed_over(sheet, changes), settled.options, mended=True)

    @cached_property
    def rows(self) -> Rows | None:
        """Its rows with their addresses, if any may have been looked up or may need to be."""
        complete = self.stops and not (self.stops.skipped or is_located(self.sheet.table))
        with suppress(InputError):  # the page shows it
            if not complete and address_columns(self.sheet):
                return Rows(self.sheet, self.options)
        return None

    def with_locations(self, found: Mapping[str, Location]) -> "Draft":
        """With more in its book of addresses, and the rows at those addresses placed."""
        if self.rows is None or not (self.rows.wanted or is_located(self.sheet.table)):
            sheet = replace(self.sheet, located={**self.sheet.located, **found})
            return Draft(sheet, self.options, mended=True)
        return Draft(*self.rows.placed(found), mended=True)

    def unlocated(self, address: Iterable[str] | None = None) -> "Draft":
        """With only the rows' own positions, and perhaps with other columns for the address."""
        if not is_located(self.sheet.table) and address is None:
            return self
        sheet = forgetting(self.sheet, self.columns, range(len(self.sheet.table)))
        return Draft(choosing_address(sheet, address), self.options, self.mended)

    def without_rows(self, rows: Iterable[int]) -> "Draft":
        """Remove rows. Stops that were known by their row's number keep it, as a column."""
        settled = self._settled(self.stops)
        sheet, table, options = settled.sheet, self.sheet.table, dict(settled.options)
        kept = np.delete(np.arange(len(table)), list(rows))
        if self.stops is not None and self.stops.columns.id is None:
            options["id"] = name = distinct_names([*table.columns, "id"])[-1]
            numbers = pd.Series(np.arange(1, len(table) + 1), name=name).astype("str")
            table = pd.concat([numbers, table], axis=1)
        moved = {row: place for place, row in enumerate(kept.tolist())}
        sheet = replace(
            sheet,
            table=table.iloc[kept].reset_index(drop=True),
            lines=sheet.lines[kept],
            faults={moved[row]: why for row, why in sheet.faults.items() if row in moved},
            uneven=None if sheet.uneven is None else sheet.uneven[kept],
            cut_short=sheet.cut_short and len(table) - 1 in moved,
            types=None if sheet.types is None else sheet.types.iloc[kept].reset_index(drop=True),
            depot_rows=tuple(moved[row] for row in self.depot_rows if row in moved),
        )
        return Draft(sheet, options, mended=True)

    def as_csv(self) -> bytes:
        """The mended table, as a file that gives the same stops again."""
        table = self.sheet.table if self.stops is None else unambiguous_table(self.stops)
        roles = np.full(len(table), "", dtype=object)
        roles[list(self.sheet.faults)] = DAMAGED
        roles[list(self.depot_rows)] = DEPOT_NOTE
        return table_as_csv(table.assign(**{ROLE_COLUMN: roles}), self.sheet.separator)

    def rows_to_show(self, search: str, most: int) -> tuple[IntArray, int]:
        """Up to ``most`` of the rows that hold the text, skipped ones first, and their number."""
        table = self.sheet.table
        found = np.full(len(table), not search)
        for name in table.columns if search else ():
            found |= table[name].str.contains(search, case=False, regex=False).to_numpy(bool)
        skipped = np.isin(np.arange(len(table)), list(self.faults))
        rows = np.append(np.flatnonzero(found & skipped), np.flatnonzero(found & ~skipped))
        return rows[:most], len(rows)

    @cached_property
    def faults(self) -> Mapping[int, str]:
        if self.stops is None:
            return self.sheet.faults
        return {skipped.row: skipped.reason for skipped in self.stops.skipped}


def _or_raise(outcome: T | InputError) -> T:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _stops(draft: Draft) -> Stops:
    return _or_raise(draft.outcome)


def _for_options(draft: Draft, options: Mapping[str, Any]) -> Draft:
    """Swapping is for a file's own coordinates, and not for those that were looked up."""
    return draft.unlocated() if options.keys() & {"swap", "geographic"} else draft


def _locations(data: Any) -> dict[str, Location]:
    with damage_reported():
        return dict(decode(Mapping[str, Location], data))


# Each kind of mend takes plain JSON data, so that a table is saved as its file and a short list.
_MENDS: dict[str, Callable[[Draft, Any], Draft]] = {
    "options": lambda draft, options: _for_options(draft, options).with_options(**options),
    "axis": lambda draft, choice: draft.unlocated().with_axis(*choice),
    "address": lambda draft, names: draft.unlocated(names),
    "locate": lambda draft, found: draft.with_locations(_locations(found)),
    # These two only say what to look up in: an uploaded extract, and other files' corrections.
    "extract": lambda draft, _: draft,
    "remember": lambda draft, _: draft,
    "cells": lambda draft, cells_by_row: draft.with_cells(dict(cells_by_row)),
    "depots": lambda draft, rows: draft.with_depots(rows),
    "remove": lambda draft, rows: draft.without_rows(rows),
    "add": lambda draft, late: Draft.of_stops(add_orders(_stops(draft), stops_from_dict(late))),
    "cancel": lambda draft, stops: Draft.of_stops(cancel_orders(_stops(draft), stops)),
}


@dataclass(frozen=True, eq=False)
class Table:
    """A source, how it is read, and its mends. It is read when it is first looked at."""

    source: Source
    sheet: str | None = None
    encoding: str | None = None
    mends: tuple[tuple[str, Any], ...] = ()
    known: Draft | None = None  # what the mends come to, if that has been worked out

    def mended(self, kind: str, details: Any) -> "Table":
        """With one more of `_MENDS`. Raises `InputError` if it cannot be made."""
        draft = _MENDS[kind](_or_raise(self.outcome), details)
        return replace(self, mends=(*self.mends, (kind, details)), known=draft)

    @cached_property
    def outcome(self) -> Draft | InputError:
        """The table, or why the file has none."""
        if self.known is not None:
            return self.known
        source = self.source
        try:
            if source.project:
                draft = Draft.of_stops(stops_from_dict(json.loads(source.data)))
            else:
                draft = Draft(read_sheet(source.data, source.name, self.sheet, self.encoding), {})
            for kind, details in self.mends:
                draft = _MENDS[kind](draft, details)
        except InputError as error:
            return error
        return draft

    @cached_property
    def identity(self) -> str:
        """A hash of the file's token and of how it is read and mended. It reads nothing."""
        text = json.dumps(encode([self.source.token, self.sheet, self.encoding, self.mends]))
        return hashlib.sha256(text.encode()).hexdigest()

    @cached_property
    def corrections(self) -> dict[str, Location]:
        """The addresses that the user has placed by hand, in this file or in an earlier one."""
        own = self.draft.sheet.located if self.source.project and self.draft else {}
        books = [_locations(data) for kind, data in self.mends if kind in ("remember", "locate")]
        pairs = (pair for book in (own, *books) for pair in book.items())
        return {key: location for key, location in pairs if location.match == "given"}

    @property
    def extract(self) -> str | None:
        """The last one that was uploaded for its addresses, as saved work names it."""
        return next((str(path) for kind, path in self.mends[::-1] if kind == "extract"), None)

    @property
    def draft(self) -> Draft | None:
        return self.outcome if isinstance(self.outcome, Draft) else None

    @property
    def tab(self) -> str | None:
        """The workbook's sheet that is read, chosen or not."""
        return self.sheet or (self.draft.sheet.tab if self.draft else None)

    @property
    def options(self) -> Mapping[str, Any]:
        """The options of `stops_from_sheet` that have been chosen for the file."""
        return self.draft.options if self.draft else {}

    def stops(self) -> Stops:
        """Raises `InputError` if the file has no table, or the table no stops."""
        return _stops(_or_raise(self.outcome))
