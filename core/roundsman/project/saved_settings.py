"""Settings and rules in a project file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.phrases import listing
from roundsman.planning.arguments import make_settings
from roundsman.preparation.roads import name_of
from roundsman.project.saved_stops import fleet_from_dict, fleet_to_dict
from roundsman.project.values import floats, text, texts, whole, with_nulls
from roundsman.roads.record import RecordedRoads
from roundsman.rules import as_lines, files
from roundsman.rules.rulebook import function_name, split_sources
from roundsman.settings import KeptPlan, Settings

# Numbers, words and lists of them. A new setting is saved only once it is named in this module.
PLAIN_SETTINGS = (
    *("vehicles", "territories", "capacity", "depot", "max_distance", "trips", "balance"),
    *("speed", "service_minutes", "max_shift_minutes"),
    *("contiguous", "start", "leave_out", "waive", "dimacs", "profile", "pace"),
    *("model", "shape", "covariance_type", "init", "restarts", "features", "means"),
    *("objective", "vehicle_weight", "tidiness", "round"),
    *("seconds", "iterations", "threads", "seed"),
)
_TABLES = ("matrix", "times")
_SWITCHES = ("round", "contiguous", "leave_out", "dimacs")


def settings_to_dict(settings: Settings) -> dict[str, Any]:
    """Every setting, defaults too, so that a later release's defaults change nothing."""
    data = {name: np.array(getattr(settings, name)).tolist() for name in PLAIN_SETTINGS}
    if (keep := settings.keep) is not None:
        data["keep"] = {str(name): int(vehicle) for name, vehicle in keep.items()}
    if isinstance(keep, KeptPlan):
        data["keep"] = [[vehicle, ids] for vehicle, ids in keep.trips]
    for name in _TABLES:
        if (table := getattr(settings, name)) is not None:
            data[name] = _matrix_to_dict(table)
    if settings.fleet is not None:
        data["fleet"] = fleet_to_dict(settings.fleet)
    if settings.roads is not None:  # never a path or an address
        recorded = isinstance(settings.roads, Mapping)
        data["roads"] = settings.roads if recorded else {"name": name_of(settings.roads)}
    if settings.zones is not None:
        data["zones"] = dict(settings.zones)
    return data


def settings_from_dict(data: Any) -> Settings:
    """The settings that `make_settings` would take for file names are built here instead."""
    given = {**data, "rules": None, "features": texts(data.get("features", []))}
    if isinstance(data.get("keep"), list):
        given["keep"] = KeptPlan((whole(v, 1, 10**6), texts(ids)) for v, ids in data["keep"])
    elif data.get("keep") is not None:
        given["keep"] = {name: whole(number, most=10**6) for name, number in data["keep"].items()}
    for name in _TABLES:
        if data.get(name) is not None:
            given[name] = _matrix_from_dict(data[name])
    fleet = None if data.get("fleet") is None else fleet_from_dict(data["fleet"])
    if data.get("roads") is not None:
        RecordedRoads.of({**data["roads"]})
    for name in _SWITCHES:
        if not isinstance(data.get(name, False), bool):
            raise ValueError(f"{name!r} is not true or false")
    zones = None if data.get("zones") is None else {**data["zones"]}  # never a file's name
    return replace(
        make_settings(**given | {"zones": None, "fleet": None}), zones=zones, fleet=fleet
    )


def _matrix_to_dict(matrix: pd.DataFrame) -> dict[str, Any]:
    """A closed leg is null."""
    distances = matrix.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64)
    return {
        "from": list(map(str, matrix.index)),
        "to": list(map(str, matrix.columns)),
        "distances": with_nulls(distances),
    }


def _matrix_from_dict(data: Any) -> pd.DataFrame:
    rows, columns = list(texts(data["from"])), list(texts(data["to"]))
    distances = floats(data["distances"], (len(rows), len(columns)), null=np.inf)
    return pd.DataFrame(distances, rows, columns)


def rules_to_dict(rules: Sequence[object], encoding: str | None) -> dict[str, Any]:
    """The lines, those of ``.txt`` files included, and the names of the Python rules."""
    lines, functions = [], []
    for rule in rules:
        path = files.as_path(rule)
        if path is not None and not files.is_python(path):
            lines.append(files.read_text(path, encoding))
        elif path is None and isinstance(rule, str):
            lines.append(rule)
        elif isinstance(rule, list | tuple):
            inner = rules_to_dict(rule, encoding)
            lines.append(inner["lines"])
            functions += inner["python"]
        else:
            functions += _function_names([rule])
    return {"lines": "\n".join(line.rstrip("\n") for line in lines), "python": functions}


def rules_from_dict(data: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The entries for ``Settings.rules``, none of which can name a file; and the Python names."""
    lines = text(data["lines"])
    return (as_lines(lines),) if lines.strip() else (), texts(data["python"])


def missing_python_rules(saved: Sequence[str], given: Sequence[object]) -> tuple[str, ...]:
    missing = [name for name in saved if name not in _function_names(given)]
    if not missing:
        return ()
    return (
        f"This project was saved with Python rules that are not in force now: {listing(missing)}. "
        "A project holds no code. Give their file with --rules, and open it again.",
    )


def _function_names(rules: Sequence[object]) -> list[str]:
    return [function_name(source) for source in split_sources(list(rules)) if callable(source)]
