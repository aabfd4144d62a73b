"""Settings from arguments as people pass them: lists, arrays, file names and earlier plans."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import Point
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.preparation.fleets import default_objective
from roundsman.reading import parse_clock, read_fleet, read_kept, read_matrix
from roundsman.reading.decoding import named_or_utf8
from roundsman.reading.formats.sources import read_bytes
from roundsman.reading.zones import read_zones
from roundsman.settings import KeptPlan, Settings


def make_settings(stops: Stops | None = None, /, **given: Any) -> Settings:
    """`Settings` from keyword arguments. One that is None keeps its default.

    ``stops`` help to read the files that go with them.
    """
    known = [field.name for field in fields(Settings)]
    for name in given.keys() - known:
        nearest = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"There are: {', '.join(known)}."
        raise InputError(f"There is no setting {name!r}. {hint}")
    values = {name: value for name, value in given.items() if value is not None}
    for name in values.keys() & _CONVERTERS:
        values[name] = _CONVERTERS[name](values[name])
    for name in values.keys() & _READERS:
        values[name] = _READERS[name](values[name], stops)
    if stops is not None:
        values.setdefault("objective", default_objective(stops, values.get("fleet")))
    return Settings(**values)


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _capacity(value: Any) -> Any:
    sizes = _several(value)
    if not sizes:
        raise InputError("Give one capacity for all vehicles, or one for each.")
    return sizes if len(sizes) > 1 else sizes[0]


def _point(value: Any) -> Point:
    try:
        a, b = (float(part) for part in _several(value))
    except (TypeError, ValueError):
        a = b = np.nan
    if not np.isfinite([a, b]).all():
        raise InputError(
            f"A place is two numbers, latitude and longitude or x and y, not {value!r}."
        )
    return a, b


def _matrix(value: Any, stops: Stops | None) -> Any:
    if isinstance(value, str | PathLike):
        return read_matrix(Path(value), encoding=stops.dialect.encoding if stops else None)
    if not hasattr(value, "columns"):
        raise InputError("Give the matrix as a file, or a DataFrame labelled by id and 'depot'.")
    return value


def _keep(value: Any, stops: Stops | None) -> Mapping[str, int]:
    if isinstance(value, Plan):
        return KeptPlan((t.vehicle, value.problem.stops.ids[t.stops].tolist()) for t in value.trips)
    if isinstance(value, KeptPlan):
        return value
    if isinstance(value, Mapping):
        return {str(name): int(vehicle) for name, vehicle in value.items()}
    return read_kept(value, stops)


def _zones(value: Any, stops: Stops | None) -> Mapping[str, Any]:
    return read_zones(value, geographic=stops is None or stops.geographic).to_geojson()


def _fleet(value: Any, stops: Stops | None) -> pd.DataFrame:
    encoding = stops.dialect.encoding if stops else None
    if encoding and not isinstance(value, pd.DataFrame):
        return read_fleet(value, encoding=named_or_utf8(read_bytes(value), encoding))
    return read_fleet(value)


def _start(value: Any) -> Any:
    """A time of day in any usual form, or minutes from midnight."""
    return value if isinstance(value, Real) else parse_clock(str(value))


_READERS = {"fleet": _fleet, "keep": _keep, "matrix": _matrix, "times": _matrix, "zones": _zones}
_CONVERTERS = {
    "capacity": _capacity,
    "depot": _point,
    "features": _several,
    "means": lambda means: tuple(map(_point, _several(means))),
    "roads": lambda source: source if isinstance(source, Mapping) else str(source),
    "rules": _several,
    "start": _start,
    "waive": _several,
}
