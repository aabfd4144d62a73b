"""Stops as plain JSON data, for project files."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from roundsman.errors import InputError
from roundsman.model.stops import Columns, Dialect, FileLimits, Skipped, Stops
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
    try:
        stops = _built(data)
        _validate(stops)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(f"The saved stops are damaged: {detail}. Open another copy.") from error
    return stops


def _built(data: Any) -> Stops:
    _require(isinstance(data["skipped"], list), "'skipped' is not a list")
    table = {column["name"]: _texts(column["cells"], "a cell") for column in data["table"]}
    _require(all(type(row) is int for row in data["rows"]), "a row is not a whole number")
    return Stops(
        table=pd.DataFrame(table, dtype="str"),
        rows=np.array(data["rows"], dtype=np.int64),
        ids=np.array(_texts(data["ids"], "an id"), dtype=object),
        coordinates=np.array(data["coordinates"], dtype=np.float64),
        demand=np.array(data["demand"], dtype=np.float64),
        geographic=data["geographic"],
        columns=Columns(**data["columns"]),
        depot=None if data["depot"] is None else _point(*data["depot"]),
        depot_row=data["depot_row"],
        skipped=tuple(Skipped(**row) for row in data["skipped"]),
        notices=tuple(_texts(data["notices"], "a notice")),
        dialect=Dialect(**data["dialect"]),
        limits=FileLimits(**data["limits"]),
        name=data["name"],
    )


def _point(first: float, second: float) -> tuple[float, float]:
    return float(first), float(second)


def _texts(values: Any, what: str) -> list[str]:
    _require(isinstance(values, list) and set(map(type, values)) <= {str}, f"{what} is not text")
    return list(values)


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _validate(stops: Stops) -> None:
    size = len(stops)
    _texts([stops.name, *stops.table.columns, *(row.reason for row in stops.skipped)], "a name")
    shapes = (stops.ids.shape, stops.demand.shape, stops.coordinates.shape)
    _require(size and shapes == ((size,), (size,), (size, 2)), "their lists differ in length")
    _require(isinstance(stops.geographic, bool), "'geographic' is not true or false")

    others = [row.row for row in stops.skipped] + [stops.depot_row] * (stops.depot_row is not None)
    numbers = others + [row.line for row in stops.skipped]
    _require(set(map(type, numbers)) <= {int}, "a row is not a whole number")
    rows = np.append(stops.rows, np.array(others, dtype=np.int64))
    _require(rows.min() >= 0 and rows.max() < len(stops.table), "a row lies outside the table")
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
