"""Stops as plain JSON data, for project files."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from roundsman.model.stops import Columns, Dialect, FileLimits, Skipped, Stops
from roundsman.project.values import damage_reported, floats, indices, texts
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
        "depot": None if stops.depot is None else list(stops.depot),
        "depot_row": stops.depot_row,
        "skipped": [row._asdict() for row in stops.skipped],
        "notices": list(stops.notices),
        "dialect": asdict(stops.dialect),
        "limits": asdict(stops.limits),
    }


def stops_from_dict(data: Any) -> Stops:
    """The inverse of `stops_to_dict`. Damaged data raises `InputError`."""
    with damage_reported():
        return _validated(_built(data))


def _built(data: Any) -> Stops:
    _require(isinstance(data["skipped"], list), "'skipped' is not a list")
    table = {column["name"]: texts(column["cells"]) for column in data["table"]}
    return Stops(
        table=pd.DataFrame(table, dtype="str"),
        rows=indices(data["rows"], below=len(data["table"][0]["cells"])),
        ids=np.array(texts(data["ids"]), dtype=object),
        coordinates=np.array(data["coordinates"], dtype=np.float64),
        demand=np.array(data["demand"], dtype=np.float64),
        geographic=data["geographic"],
        columns=Columns(**data["columns"]),
        depot=None if data["depot"] is None else tuple(floats(data["depot"], (2,)).tolist()),
        depot_row=data["depot_row"],
        skipped=tuple(Skipped(**row) for row in data["skipped"]),
        notices=texts(data["notices"]),
        dialect=Dialect(**data["dialect"]),
        limits=FileLimits(**data["limits"]),
        name=data["name"],
    )


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _validated(stops: Stops) -> Stops:
    size = len(stops)
    texts([stops.name, *stops.table.columns, *(row.reason for row in stops.skipped)])
    shapes = (stops.ids.shape, stops.demand.shape, stops.coordinates.shape)
    _require(size and shapes == ((size,), (size,), (size, 2)), "their lists differ in length")
    _require(isinstance(stops.geographic, bool), "'geographic' is not true or false")

    others = [row.row for row in stops.skipped] + [stops.depot_row] * (stops.depot_row is not None)
    _require(all(type(row.line) is int for row in stops.skipped), "a line is not a whole number")
    rows = np.append(stops.rows, indices(others, below=len(stops.table)))
    _require(len(np.unique(rows)) == len(rows), "a row is used twice")

    places = np.vstack([stops.coordinates, *([stops.depot] if stops.depot else [])])
    bounds = (90, 180) if stops.geographic else (limits.MAX_NUMBER, limits.MAX_NUMBER)
    _require((np.abs(places) <= bounds).all(), "a coordinate is out of range")
    _require((np.isfinite(stops.demand) & (stops.demand >= 0)).all(), "a demand is out of range")
    named = {name for name in asdict(stops.columns).values() if name is not None}
    _require(named <= set(stops.table.columns), "a column is not in the table")
    separator = stops.dialect.separator
    known = isinstance(separator, str) and len(separator) == 1 and separator not in '"\r\n'
    _require(known and stops.dialect.decimal in (".", ","), "the dialect is unknown")
    given = [value for value in asdict(stops.limits).values() if value is not None]
    amounts = [*given, stops.limits.service_time]
    _require(all(0 <= value < math.inf for value in amounts), "a limit is out of range")
    return stops
