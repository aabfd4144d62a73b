"""The table on the Stops page, as it is mended and read again. Knows no Streamlit."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import IntArray
from roundsman.errors import InputError
from roundsman.model.stops import Columns, Stops
from roundsman.reading import Sheet, stops_from_sheet
from roundsman.reading.columns.position_roles import holds_pairs
from roundsman.reading.columns.roles import guess_columns
from roundsman.reading.rows.building import NO_DEPOT_ROW
from roundsman.reading.sheet import distinct_names

_AXES = ("lat", "lon", "x", "y")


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
        lines = np.arange(2, len(stops.table) + 2)
        for skipped in stops.skipped:
            lines[skipped.row] = skipped.line
        sheet = Sheet(
            stops.table.reset_index(drop=True),
            lines,
            stops.name,
            faults={skipped.row: skipped.reason for skipped in stops.skipped},
            separator=stops.dialect.separator,
            depot_row=NO_DEPOT_ROW if stops.depot_row is None else stops.depot_row,
            limits=stops.limits,
        )
        options = {axis: getattr(stops.columns, axis) for axis in _AXES} | {
            "id": stops.columns.id or "",
            "demand": stops.columns.demand or "",
            "geographic": stops.geographic,
            "decimal": stops.dialect.decimal,
        }
        if len({options[axis] for axis in _AXES} - {None}) == 1:  # a pair's order is not recorded
            again = cls(sheet, options).stops
            options["swap"] = again is None or (again.coordinates[0] != stops.coordinates[0]).any()
        return cls(sheet, options, mended=True, known=stops)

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
        chosen = dict.fromkeys(_AXES) | axes | {axis: name}
        return self.with_options(**chosen, geographic=self.geographic, swap=False)

    def with_depot(self, row: int | None) -> "Draft":
        return self._with_sheet(depot_row=NO_DEPOT_ROW if row is None else row)

    def with_cells(self, changes: Mapping[int, Mapping[str, str]]) -> "Draft":
        """Type over cells, given by row and column. A mended row is trusted again."""
        table = self.sheet.table.copy()
        for row, cells in changes.items():
            for name, text in cells.items():
                table.loc[row, name] = text
        faults = {row: why for row, why in self.sheet.faults.items() if row not in changes}
        uneven = self.sheet.uneven
        if uneven is not None:
            uneven = uneven & ~np.isin(np.arange(len(table)), list(changes))
        cut_short = self.sheet.cut_short and len(table) - 1 not in changes
        return self._with_sheet(table=table, faults=faults, uneven=uneven, cut_short=cut_short)

    def without_rows(self, rows: Iterable[int]) -> "Draft":
        """Remove rows. Stops that were known by their row's number keep it, as a column."""
        sheet, table, options = self.sheet, self.sheet.table, dict(self.options)
        kept = np.delete(np.arange(len(table)), list(rows))
        if self.stops is not None and self.stops.columns.id is None:
            options["id"] = name = distinct_names([*table.columns, "id"])[-1]
            numbers = pd.Series(np.arange(1, len(table) + 1), name=name).astype("str")
            table = pd.concat([numbers, table], axis=1)

        def moved(row: int) -> int:
            place = int(np.searchsorted(kept, row))
            return place if place < len(kept) and kept[place] == row else NO_DEPOT_ROW

        return Draft(sheet, options)._with_sheet(
            table=table.iloc[kept].reset_index(drop=True),
            lines=sheet.lines[kept],
            faults={moved(row): why for row, why in sheet.faults.items() if moved(row) >= 0},
            uneven=None if sheet.uneven is None else sheet.uneven[kept],
            cut_short=sheet.cut_short and moved(len(table) - 1) >= 0,
            depot_row=None if sheet.depot_row is None else moved(sheet.depot_row),
        )

    def _with_sheet(self, **changes: Any) -> "Draft":
        return Draft(replace(self.sheet, **changes), self.options, mended=True)

    def rows_to_show(self, search: str, most: int) -> tuple[IntArray, int]:
        """Up to ``most`` of the rows that hold the text, skipped ones first, and their number."""
        table = self.sheet.table
        found = np.full(len(table), not search)
        for name in table.columns if search else ():
            found |= table[name].str.contains(search, case=False, regex=False).to_numpy(bool)
        skipped = np.zeros(len(table), dtype=bool)
        skipped[list(self.faults)] = True
        rows = np.append(np.flatnonzero(found & skipped), np.flatnonzero(found & ~skipped))
        return rows[:most], len(rows)

    @cached_property
    def faults(self) -> Mapping[int, str]:
        if self.stops is None:
            return self.sheet.faults
        return {skipped.row: skipped.reason for skipped in self.stops.skipped}
