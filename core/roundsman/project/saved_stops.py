"""Stops and settings as JSON data. What is saved follows from their fields."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.arrays import Point
from roundsman.model.stops import BLANKS, FLEET_NUMBERS, FLEET_TEXTS, Stops
from roundsman.project.container import (
    damage_reported,
    decode,
    encode,
    field_types,
    indices,
    require,
)
from roundsman.reading import limits
from roundsman.roads.record import RecordedRoads
from roundsman.settings import KeptPlan, Settings


class _Kept(NamedTuple):
    """A `KeptPlan`, whose ids are in ``vehicles`` if their order is not known."""

    trips: tuple[tuple[int, tuple[str, ...]], ...]
    names: Mapping[int, str] | None = None
    places: Mapping[str, Point] | None = None
    vehicles: Mapping[str, int] | None = None


def setting_to_data(value: Any, attach: bool = False) -> Any:
    if isinstance(value, KeptPlan):
        value = vars(value) | {"vehicles": None if value.trips else dict(value)}
    return encode(value, attach)


def setting_from_data(name: str, data: Any) -> Any:
    """The value of a field of `Settings`. Only the roads can be a path or an address."""
    value: Any
    if name == "keep" and isinstance(data, dict) and isinstance(data.get("trips"), list):
        kept = decode(_Kept, data)
        value = KeptPlan(kept.trips, kept.names, kept.places)
        value.update(kept.vehicles or {})
    else:
        value = decode(field_types(Settings)[name], data)
    if name == "keep" and value:
        indices(list(value.values()), below=10**6 + 1)
    elif name == "fleet":
        _check_fleet(value)
    elif name == "roads" and isinstance(value, Mapping):
        RecordedRoads.of(value)
    return value


def stops_to_dict(stops: Stops) -> dict[str, Any]:
    """Everything in ``stops``, so that opening it again needs no guess."""
    return dict(encode(stops))


def stops_from_dict(data: Any) -> Stops:
    """The inverse of `stops_to_dict`. Damaged data raises `InputError`."""
    with damage_reported():
        stops: Stops = decode(Stops, data)
        _check_table(stops)
        _check_numbers(stops)
        _check_fleet(stops.fleet)
    return stops


def _check_table(stops: Stops) -> None:
    table, separator = stops.table, stops.dialect.separator
    require((table.dtypes == "str").all() and table.notna().all(axis=None), "a cell is not text")
    others = [each.row for each in stops.skipped] + [depot.row for depot in stops.depots]
    rows = indices([*stops.rows.tolist(), *others], below=len(table))
    require(len(np.unique(rows)) == len(rows), "a row is used twice")
    require(stops.row_lines.shape == (len(table),), "a row has no line")
    require(stops.types is None or len(stops.types) == len(table), "a cell has no type")
    named = {name for name in vars(stops.columns).values() if isinstance(name, str)}
    require(named <= set(table.columns), "a column is not in the table")
    marks = {stops.dialect.decimal, *(each.decimal for each in stops.notations.values())}
    known = len(separator) == 1 and separator not in '"\r\n' and marks <= {".", ","}
    require(known, "the dialect is unknown")


def _check_numbers(stops: Stops) -> None:
    size = len(stops)
    amounts = [each for name in ("demand", *BLANKS) if (each := getattr(stops, name)) is not None]
    shapes = {stops.ids.shape, stops.coordinates.shape[:-1], *(each.shape for each in amounts)}
    require(size and shapes == {(size,)}, "their lists differ in length")
    sound = np.isfinite(stops.demand).all() and not (np.array(amounts) < 0).any()
    require(sound, "an amount is out of range")
    places = np.vstack([stops.coordinates, *(depot.position for depot in stops.depots)])
    bounds = (90, 180) if stops.geographic else (limits.MAX_NUMBER, limits.MAX_NUMBER)
    require(places.shape[1] == 2 and (np.abs(places) <= bounds).all(), "a place is out of range")
    windows = np.zeros((size, 1, 2)) if stops.windows is None else stops.windows
    require(windows.shape[::2] == (size, 2) and windows.size, "a stop has no window")
    spans = np.vstack([windows.reshape(-1, 2), *(depot.hours for depot in stops.depots)])
    require((spans[:, 0] <= spans[:, 1]).all(), "a window closes before it opens")
    given = [value for value in asdict(stops.limits).values() if value is not None]
    require(all(0 <= value < math.inf for value in given), "a limit is out of range")


def _check_fleet(fleet: pd.DataFrame | None) -> None:
    if fleet is not None:
        require(len(fleet) and set(FLEET_TEXTS) <= set(fleet), "the fleet is incomplete")
        require(not (fleet[list(FLEET_NUMBERS)] < 0).any(axis=None), "a fleet's number is negative")
