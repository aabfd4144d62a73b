"""Stops from the files that people really save."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from vrplib.parse import parse_vrplib

from roundsman.arrays import FloatArray
from roundsman.stops import Columns, FileLimits, Stops


def parse_numbers(texts: "pd.Series[str]", decimal: str | None = None) -> FloatArray:
    """Cells as numbers, NaN where there is none."""
    plain = texts.str.replace(",", ".") if decimal == "," else texts
    return pd.to_numeric(plain, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def read_table(source: Any, *, name: str | None = None, sheet: str | None = None) -> pd.DataFrame:
    """A table as text."""
    if isinstance(source, pd.DataFrame):
        return source.astype(str).reset_index(drop=True)
    data = source if isinstance(source, bytes) else Path(source).read_bytes()
    return pd.read_csv(io.BytesIO(data), dtype=str, keep_default_na=False)


def read_stops(source: Any, *, name: str | None = None, **chosen: Any) -> Stops:
    """Stops from a clean CSV or a VRPLIB instance."""
    name = name or (Path(source).name if isinstance(source, str | Path) else "stops")
    limits, first = FileLimits(), 0
    if name.endswith((".vrp", ".tsp")):
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        found = parse_vrplib(data.decode(), compute_edge_weights=False)
        x, y = found["node_coord"].T
        cells = {"id": np.arange(len(x)) + 1, "x": x, "y": y, "demand": found.get("demand", 1)}
        table, first = pd.DataFrame(cells).astype(str), 1
        limits = FileLimits(
            found.get("capacity"), found.get("distance"), found.get("service_time", 0.0)
        )
    else:
        table = read_table(source)
    words = {
        "id": ("id", "giftid"),
        "lat": ("lat", "latitude"),
        "lon": ("lon", "lng", "longitude"),
        "x": ("x",),
        "y": ("y",),
        "demand": ("demand", "weight", "size", "kg", "weight_kg"),
    }
    names = {
        role: chosen.get(role) or next((c for c in table if str(c).lower() in known), None)
        for role, known in words.items()
    }
    geographic = names["lat"] is not None
    pair = ("lat", "lon") if geographic else ("x", "y")
    places = np.column_stack([parse_numbers(table[names[role]]) for role in pair])
    rows = np.arange(first, len(table))
    demand = parse_numbers(table[names["demand"]]) if names["demand"] else np.ones(len(table))
    ids = table[names["id"]].to_numpy(object)[rows] if names["id"] else (rows + 1).astype(str)
    depot = (float(places[0, 0]), float(places[0, 1])) if first else None
    return Stops(
        table, rows, ids.astype(object), places[rows], demand[rows], geographic, Columns(**names),
        depot, 0 if first else None, limits=limits, name=name,
    )  # fmt: skip
