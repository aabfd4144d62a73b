"""Settings from arguments as people pass them: lists, arrays, file names and earlier plans."""

import difflib
from collections.abc import Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.preparation.fleets import default_objective
from roundsman.preparation.preassignment import kept_plan
from roundsman.reading import parse_clock, read_fleet, read_kept, read_matrix
from roundsman.reading.matrices import labelled_matrix
from roundsman.reading.zones import read_learnt, read_zones
from roundsman.settings import OPTIONS, KeptPlan, Settings


def make_settings(stops: Stops | None = None, /, **given: Any) -> Settings:
    """`Settings` from keyword arguments. One that is None keeps its default.

    ``stops`` help to read the files that go with them.
    """
    for name in given.keys() - OPTIONS:
        nearest = difflib.get_close_matches(name, OPTIONS, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"There are: {', '.join(OPTIONS)}."
        raise InputError(f"There is no setting {name!r}. {hint}")
    values = {name: _read(name, value, stops) for name, value in given.items() if value is not None}
    if stops is not None:
        values.setdefault("objective", default_objective(stops, values.get("fleet")))
    return Settings(**values)


def _read(name: str, value: Any, stops: Stops | None) -> Any:
    """An argument as `Settings` holds it, with its file read if it names one."""
    encoding = stops.dialect.encoding if stops else None
    match name:
        case "fleet":
            return read_fleet(value, encoding=encoding)
        case "matrix" | "times" if isinstance(value, str | PathLike):
            return read_matrix(Path(value), encoding=encoding)
        case "matrix" | "times" if hasattr(value, "columns"):
            return value
        case "matrix" | "times" if stops is not None:
            return labelled_matrix(name, value, stops)
        case "matrix" | "times":
            hint = "Give the matrix as a file, or a DataFrame labelled by id and 'depot'."
            raise InputError(hint)
        case "zones":
            return read_zones(value, geographic=stops is None or stops.geographic).to_geojson()
        case "learnt":
            return read_learnt(value)
        case "absent" if isinstance(value, str):
            return OPTIONS[name].parse(value)
        case "keep":
            return _kept(value, stops)
        case "start":  # a time of day in any usual form, or minutes from midnight
            return value if isinstance(value, Real) else parse_clock(str(value))
        case "roads":
            return value if isinstance(value, Mapping) else str(value)
    return OPTIONS[name].convert(value)


def _kept(value: Any, stops: Stops | None) -> KeptPlan | Mapping[str, int]:
    if isinstance(value, Plan):
        return kept_plan(value.problem, value.routes)
    if isinstance(value, KeptPlan):
        return value
    if isinstance(value, Mapping):
        return {str(stop): int(vehicle) for stop, vehicle in value.items()}
    return read_kept(value, stops)
