"""Stops as plain JSON data, for project files."""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray
from roundsman.model.stops import (
    ANY_TIME,
    BLANKS,
    FLEET_NUMBERS,
    FLEET_TEXTS,
    CellType,
    Columns,
    DepotRow,
    Dialect,
    FileLimits,
    Notation,
    Skipped,
    Stops,
)
from roundsman.project.values import (
    damage_reported,
    floats,
    indices,
    text,
    texts,
    whole,
    with_nulls,
)
from roundsman.reading import limits


def stops_to_dict(stops: Stops) -> dict[str, Any]:
    """Everything in ``stops``, so that opening it again needs no guess."""
    return {
        "name": stops.name,
        "table": [{"name": name, "cells": cells.tolist()} for name, cells in stops.table.items()],
        "rows": stops.rows.tolist(),
        "ids": stops.ids.tolist(),
        "coordinates": stops.coordinates.tolist(),
        "demand": stops.demand.tolist(),
        "geographic": stops.geographic,
        "columns": asdict(stops.columns),
        "depots": [d._asdict() | {"hours": with_nulls(np.array(d.hours))} for d in stops.depots],
        "skipped": [row._asdict() for row in stops.skipped],
        "notices": list(stops.notices),
        "dialect": asdict(stops.dialect),
        "limits": asdict(stops.limits),
        "limit_columns": list(stops.limit_columns),
        "notations": {name: list(notation) for name, notation in stops.notations.items()},
        **{
            name: write(value)
            for name, write in _OPTIONAL.items()
            if (value := getattr(stops, name)) is not None
        },
    }


def fleet_to_dict(fleet: pd.DataFrame) -> dict[str, Any]:
    """A table from `read_fleet`. Numbers are written as text, which can spell infinity."""
    cells = fleet.astype("str").fillna("")
    columns = [{"name": name, "cells": column.tolist()} for name, column in cells.items()]
    return {"lines": fleet.index.tolist(), "table": columns}


def fleet_from_dict(data: Any) -> pd.DataFrame:
    """The inverse of `fleet_to_dict`."""
    fleet = _table(data["table"]).set_axis(indices(data["lines"], below=_MAX_LINE))
    for name in FLEET_NUMBERS:
        fleet[name] = [float(cell or "nan") for cell in fleet[name]]
    _require(len(fleet) and set(FLEET_TEXTS) <= set(fleet), "the fleet is incomplete")
    _require(not (fleet[list(FLEET_NUMBERS)] < 0).any(axis=None), "the fleet has a negative number")
    return fleet


_MAX_LINE = 2**40
# What stops may lack, and how each is written.
_OPTIONAL: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("windows", *BLANKS), with_nulls),
    "fleet": fleet_to_dict,
    "lines": np.ndarray.tolist,
    "types": lambda types: types.to_dict("list"),
}


def stops_from_dict(data: Any) -> Stops:
    """The inverse of `stops_to_dict`. Damaged data raises `InputError`."""
    with damage_reported():
        return _validated(_built(data))


def _built(data: Any) -> Stops:
    _require(isinstance(data["skipped"], list), "'skipped' is not a list")
    table = _table(data["table"])
    rows, columns = indices(data["rows"], below=len(table)), Columns(**data["columns"])
    return Stops(
        table=table,
        rows=rows,
        ids=np.array(texts(data["ids"]), dtype=object),
        coordinates=np.array(data["coordinates"], dtype=np.float64),
        demand=np.array(data["demand"], dtype=np.float64),
        geographic=data["geographic"],
        columns=columns,
        depots=_depots(data, table, columns),
        skipped=tuple(Skipped(**row) for row in data["skipped"]),
        notices=texts(data["notices"]),
        dialect=Dialect(**data["dialect"]),
        limits=FileLimits(**data["limits"]),
        name=data["name"],
        limit_columns=texts(data.get("limit_columns", [])),
        notations={n: Notation(*each) for n, each in data.get("notations", {}).items()},
        **_optional(data, len(rows), len(table)),
    )


def _table(columns: Any) -> pd.DataFrame:
    _require(isinstance(columns, list) and columns, "a table has no columns")
    return pd.DataFrame({text(each["name"]): texts(each["cells"]) for each in columns}, dtype="str")


def _depots(data: Any, table: pd.DataFrame, columns: Columns) -> tuple[DepotRow, ...]:
    if "depots" in data:
        entries = data["depots"]
        _require(isinstance(entries, list), "'depots' is not a list")
    elif (row := data["depot_row"]) is None:  # version 1 has one depot at most, and no hours
        entries = []
    else:
        name = table[columns.id].iloc[row].strip() if columns.id else ""
        entries = [{"id": name or "depot", "position": data["depot"], "row": row}]
    return tuple(
        DepotRow(
            text(entry["id"]),
            tuple(floats(entry["position"], (2,)).tolist()),
            whole(entry["row"]),
            tuple(_spans(entry.get("hours", [None, None]), (2,)).tolist()),
        )
        for entry in entries
    )


def _spans(values: Any, shape: tuple[int, ...]) -> FloatArray:
    """Pairs of an opening and a closing time, either of which may be null."""
    spans = floats(values, shape, null=math.nan)
    spans = np.where(np.isnan(spans), ANY_TIME, spans)
    _require((spans[..., 0] <= spans[..., 1]).all(), "a window closes before it opens")
    return spans


def _optional(data: Any, n_stops: int, n_rows: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in BLANKS.keys() & data.keys():
        found[name] = floats(data[name], (n_stops,), null=BLANKS[name])
        _require(not (found[name] < 0).any(), f"a {name} is negative")
    if "windows" in data:
        found["windows"] = _spans(data["windows"], (n_stops, len(data["windows"][0]), 2))
    if "fleet" in data:
        found["fleet"] = fleet_from_dict(data["fleet"])
    if "lines" in data:
        found["lines"] = indices(data["lines"], below=_MAX_LINE, length=n_rows)
    if "types" in data:
        codes = {n: indices(each, len(CellType), n_rows) for n, each in data["types"].items()}
        found["types"] = pd.DataFrame(codes, index=range(n_rows), dtype=np.int8)
    return found


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _validated(stops: Stops) -> Stops:
    size = len(stops)
    texts([stops.name, *stops.table.columns, *(row.reason for row in stops.skipped)])
    shapes = (stops.ids.shape, stops.demand.shape, stops.coordinates.shape)
    _require(size and shapes == ((size,), (size,), (size, 2)), "their lists differ in length")
    _require(isinstance(stops.geographic, bool), "'geographic' is not true or false")

    others = [row.row for row in stops.skipped] + [depot.row for depot in stops.depots]
    _require(all(type(row.line) is int for row in stops.skipped), "a line is not a whole number")
    rows = np.append(stops.rows, indices(others, below=len(stops.table)))
    _require(len(np.unique(rows)) == len(rows), "a row is used twice")

    places = np.vstack([stops.coordinates, *(depot.position for depot in stops.depots)])
    bounds = (90, 180) if stops.geographic else (limits.MAX_NUMBER, limits.MAX_NUMBER)
    _require((np.abs(places) <= bounds).all(), "a coordinate is out of range")
    _require((np.isfinite(stops.demand) & (stops.demand >= 0)).all(), "a demand is out of range")
    named = {name for name in asdict(stops.columns).values() if name is not None}
    _require(named <= set(stops.table.columns), "a column is not in the table")
    separator = stops.dialect.separator
    known = isinstance(separator, str) and len(separator) == 1 and separator not in '"\r\n'
    _require(known and stops.dialect.decimal in (".", ","), "the dialect is unknown")
    for mark, unit in stops.notations.values():
        _require(mark in (".", ",") and isinstance(unit, str | None), "a notation is unknown")
    given = [value for value in asdict(stops.limits).values() if value is not None]
    amounts = [*given, stops.limits.service_time]
    _require(all(0 <= value < math.inf for value in amounts), "a limit is out of range")
    return stops
