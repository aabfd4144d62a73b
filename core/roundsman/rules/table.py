"""The stops' and the fleet's columns as rules read them: as text, numbers, or typed for Python."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, FloatArray, TextArray
from roundsman.model.fleet import Depot, Fleet
from roundsman.model.stops import Stops
from roundsman.rules.parser import OF_PLANS, OF_VEHICLE, Nouns


class StopTable:
    """One row per stop. ``id``, ``demand`` and the coordinates answer to those names too."""

    nouns = OF_PLANS
    without_ids = ""  # if the rows have no ids, the message for a rule that names one
    without_columns = ""  # if no table was given, the message for a rule that needs a column
    position_bounds: tuple[float, ...] = (1e15, 1e15)  # for each coordinate of a mean

    def __init__(
        self,
        cells: pd.DataFrame,
        ids: TextArray,
        known: Mapping[str, FloatArray],
        source: Stops | None = None,
    ) -> None:
        """``known`` holds columns already read as numbers; ``source``, the stops if any."""
        cells = cells.rename(columns=str).reset_index(drop=True)
        cells = cells.loc[:, ~cells.columns.duplicated()]
        extra = {name: values for name, values in {"id": ids, **known}.items() if name not in cells}
        self.cells = pd.concat([cells, pd.DataFrame(extra)], axis=1) if extra else cells
        self.ids = ids
        self.unplanned = {} if source is None else _unplanned(source)  # why an id is no stop
        self.source = source
        self._known = set(known)
        self._numbers = dict(known)
        self._texts: dict[str, pd.Series[str]] = {}
        self._labels: set[str | None] = {"id"}  # columns that stay text, whatever they hold
        self._roles: dict[str, int] = {}  # columns that hold the demand, 0, or a coordinate, 1 or 2

    @classmethod
    def of_stops(cls, stops: Stops) -> "StopTable":
        axes = ("lat", "lon") if stops.geographic else ("x", "y")
        roles = {"demand": stops.demand, **dict(zip(axes, stops.coordinates.T, strict=True))}
        places = {role: place for place, role in enumerate(roles) if role not in stops.table}
        sources = [getattr(stops.columns, role) for role in roles]
        for place, source in enumerate(sources):
            if source in stops.table and sources.count(source) == 1:
                places[source] = place
        known = {column: list(roles.values())[place] for column, place in places.items()}
        table = cls(stops.table.iloc[stops.rows], stops.ids, known, stops)
        table._roles = places
        table._labels.add(stops.columns.id)
        if stops.geographic:
            table.position_bounds = (90, 180)
        return table

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def find_column(self, name: str) -> str | None:
        """The column of that name, or the only one that differs from it in case and spacing."""
        if name in self.cells:
            return name
        alike = [column for column in self.columns if fold(column) == fold(name)]
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def stops_by_id(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for stop, name in enumerate(self.ids):
            found.setdefault(str(name).strip(), []).append(stop)
        return found

    def texts(self, column: str) -> "pd.Series[str]":
        """The cells in the form in which they are compared: see `fold`. Blank is ``""``."""
        if column not in self._texts:
            codes, values = pd.factorize(self.cells[column].astype(str).fillna(""))
            folded = np.array([fold(value) for value in values], dtype=object)
            self._texts[column] = pd.Series(folded[codes], dtype=str)
        return self._texts[column]

    def numbers(self, column: str) -> FloatArray:
        """NaN where a cell is blank or no number."""
        if column not in self._numbers:
            cells = self.cells[column]
            if pd.api.types.is_numeric_dtype(cells):
                values = cells.to_numpy(np.float64, na_value=np.nan)
            else:
                from roundsman import reading  # slow to import, and seldom needed

                if (source := self.source) is not None and column in source.table:
                    values = reading.column_numbers(source, column)[source.rows]
                else:
                    values = reading.parse_numbers(cells.astype(str).fillna(""), None)
            self._numbers[column] = np.where(np.isfinite(values), values, np.nan)
        return self._numbers[column]

    def non_numbers(self, column: str) -> BoolArray:
        """The stops whose cell is neither blank nor a number."""
        return np.asarray(np.isnan(self.numbers(column)) & (self.texts(column) != "").to_numpy())

    def holds_numbers(self, column: str) -> bool:
        """Whether all that the column holds are numbers, and not codes such as 01234 or 12B."""
        if column in self._labels or np.isnan(self.numbers(column)).all():
            return False
        values = self.texts(column).drop_duplicates()
        if values.str.contains(r"^0\d|^[^\d\s.+-]+\d|^\d+[a-f]$").any():
            return False
        return not self.non_numbers(column).any()

    @cached_property
    def frame(self) -> pd.DataFrame:
        """What Python rules are given: columns of numbers as floats, the others as they came."""
        return pd.DataFrame({column: self._typed(column) for column in self.columns})

    def _typed(self, column: str) -> "pd.Series":
        cells = self.cells[column]
        if not pd.api.types.is_string_dtype(cells):
            return cells
        if column in self._known or self.holds_numbers(column):
            return pd.Series(self.numbers(column))
        return cells.astype(object)  # a trip's rows are taken from these several times faster

    def with_depots(self, depots: tuple[Depot, ...]) -> pd.DataFrame:
        """`frame` with a row for every place: the stops, then these depots."""
        kinds = self.frame.dtypes.items()
        columns = {
            str(c): self.column_with_depots(str(c), depots, k == np.float64) for c, k in kinds
        }
        return pd.DataFrame(columns)

    def column_with_depots(
        self, column: str, depots: tuple[Depot, ...], numbers: bool
    ) -> "pd.Series":
        """As ``numbers`` or as text. A depot that has no row has only a name and a position."""
        from roundsman import reading  # slow to import, and seldom needed

        stops = self.source
        assert stops is not None
        own = np.full(len(depots), np.nan) if numbers else np.full(len(depots), "", dtype=object)
        if column in stops.table and (rows := [d.row for d in depots if d.row is not None]):
            cells = reading.column_numbers(stops, column) if numbers else stops.table[column]
            own[[depot.row is not None for depot in depots]] = np.asarray(cells)[rows]
        if column in self._labels and not numbers:
            own[:] = [depot.name for depot in depots]
        elif column in self._roles and numbers:
            own[:] = [(0.0, *depot.position)[self._roles[column]] for depot in depots]
        values = np.append(self.numbers(column) if numbers else self.cells[column], own)
        return pd.Series(values, dtype=float if numbers else object)


class FleetTable:
    """The vehicles as rule lines speak of them: by name, and by the fleet table's columns."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet

    @cached_property
    def rows(self) -> StopTable:
        """One row per vehicle, under its name. Each column's name begins with ``vehicle.``."""
        fleet = self.fleet
        assert fleet.table is not None
        vehicles = np.arange(fleet.size or 0)
        cells = fleet.table.assign(capacity=[kind.capacity for kind in fleet.kinds])
        names = np.array([fleet.name(vehicle) for vehicle in vehicles.tolist()], dtype=object)
        table = StopTable(cells.iloc[fleet.kind_of(vehicles)].add_prefix(OF_VEHICLE), names, {})
        table.nouns = Nouns(stop="vehicle")
        return table

    def called(self, name: str) -> list[int]:
        """The vehicles of that name, from 0. ``Reefer 2`` is one, and ``Reefer`` all of them."""
        if not (name.strip() and self.fleet.has_names):
            return []
        alike = np.flatnonzero([fold(kind.name) == fold(name) for kind in self.fleet.kinds])
        if len(alike):
            kinds = self.fleet.kind_of(np.arange(self.fleet.size or 0))
            return list(np.flatnonzero(np.isin(kinds, alike)))
        number = self.fleet.number_of(name)
        return [] if number is None else [number]


def fold(text: str) -> str:
    """Text without its case and its spare spaces: ``" Frozen"`` is ``"frozen"``."""
    return " ".join(text.split()).casefold()


def _unplanned(stops: Stops) -> dict[str, str]:
    if stops.columns.id not in stops.table:
        return {}
    ids = stops.table[stops.columns.id]
    reasons = {row: f"its line, {line}, was skipped ({why})" for row, line, why in stops.skipped}
    reasons |= {depot.row: "it is the depot" for depot in stops.depots}
    return {str(ids.iloc[row]).strip(): reason for row, reason in reasons.items()}
