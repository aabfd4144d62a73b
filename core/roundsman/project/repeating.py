"""The command and the Python that repeat a run, and the files that they name."""

import io
import shlex
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from roundsman.model.stops import Stops
from roundsman.rules.files import as_path
from roundsman.settings import Settings

_RULES, _MATRIX, _KEEP, _STOPS = "rules.txt", "matrix.csv", "keep.csv", "stops.csv"
_OWN_NAMES = (_RULES, _MATRIX, _KEEP, "plan.csv", "repeat.py", "repeat.sh")
_WIDTH = 40


@dataclass(frozen=True)
class Recipe:
    command: str
    python: str
    files: Mapping[str, Callable[[], bytes]]  # made on demand

    def archive(self) -> bytes:
        """A zip file with the command, the script and all that they read."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("repeat.sh", self.command + "\n")
            archive.writestr("repeat.py", self.python + "\n")
            for name, contents in self.files.items():
                archive.writestr(name, contents())
        return buffer.getvalue()


def recipe(
    stops: Stops,
    settings: Settings,
    source: bytes | None = None,
    reading: Mapping[str, Any] | None = None,
) -> Recipe:
    """How to repeat this run outside the dashboard.

    ``source`` is the file that gave the stops when read with the options ``reading``. Without it,
    the stops are written out afresh.
    """
    files: dict[str, Callable[[], bytes]]
    if source is None:
        name, options = _STOPS, _role_columns(stops) | {"geographic": stops.geographic}
        files = {name: lambda: _stops_csv(stops)}
        settings = _with_file_limits(settings, stops)
    else:
        name = PureWindowsPath(stops.name).name.lstrip("-") or _STOPS
        name = f"stops-{name}" if name.lower() in _OWN_NAMES else name
        options = {
            k: v for k, v in (reading or {}).items() if v is not None and (k, v) != ("swap", False)
        }
        files = {name: lambda: source}
    arguments = _arguments(settings, files)
    return Recipe(_command(name, options | arguments), _python(name, options, arguments), files)


def _arguments(settings: Settings, files: dict[str, Callable[[], bytes]]) -> dict[str, Any]:
    """The settings that are not at their defaults. What needs a file is added to ``files``."""
    arguments: dict[str, Any] = {}
    for field in fields(Settings):
        value = getattr(settings, field.name)
        if field.name not in ("rules", "matrix", "keep") and value != field.default:
            arguments[field.name] = np.array(value).tolist() if field.name != "capacity" else value
    paths = [str(path) for rule in settings.rules if (path := as_path(rule))]
    lines = [rule for rule in settings.rules if isinstance(rule, str) and not as_path(rule)]
    if lines:
        files[_RULES] = "\n".join(lines).encode
    if lines or paths:
        arguments["rules"] = [_RULES] * bool(lines) + paths
    if (matrix := settings.matrix) is not None:
        arguments["matrix"], files[_MATRIX] = _MATRIX, lambda: matrix.to_csv().encode()
    if (keep := settings.keep) is not None:
        table = pd.DataFrame({"id": list(keep), "vehicle": list(keep.values())})
        arguments["keep"], files[_KEEP] = _KEEP, lambda: table.to_csv(index=False).encode()
    return arguments


def _command(name: str, options: Mapping[str, Any]) -> str:
    lines = [f"roundsman plan {shlex.quote(name)}"]
    for words in (*_flags(options), "--out plan.csv"):
        if len(lines[-1]) + len(words) > _WIDTH:
            lines.append(" ")
        lines[-1] += f" {words}"
    return " \\\n".join(lines)


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool):
            yield flag if value else "--planar"
            continue
        for each in value if name == "rules" else [value]:
            text = _option_text(each)
            yield f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def _option_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        nested = isinstance(value[0], list | tuple)
        return (";" if nested else ",").join(map(_option_text, value))
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def _python(name: str, options: Mapping[str, Any], arguments: Mapping[str, Any]) -> str:
    read = ", ".join([repr(name), *(f"{key}={value!r}" for key, value in options.items())])
    solve = "".join(f"    {key}={value!r},\n" for key, value in arguments.items())
    return (
        f"import roundsman\n\nstops = roundsman.read_stops({read})\n"
        f"plan = roundsman.solve(\n    stops,\n{solve})\nroundsman.write_plan(plan, 'plan.csv')"
    )


def _role_columns(stops: Stops) -> dict[str, Any]:
    """The columns of the written file: the user's own, where they hold one plain value each."""
    columns = stops.columns
    axes = ("lat", "lon") if stops.geographic else ("x", "y")
    names = {"id": columns.id, **{axis: getattr(columns, axis) for axis in axes}}
    if names[axes[0]] == names[axes[1]]:
        names |= dict.fromkeys(axes)
    fresh = {role: f"stop_{role}" if role in stops.table else role for role in names}
    return {role: names[role] or fresh[role] for role in names} | {"demand": columns.demand or ""}


def _stops_csv(stops: Stops) -> bytes:
    table = stops.table.iloc[stops.rows].copy()
    values = (stops.ids, *stops.coordinates.T, stops.demand)
    for column, cells in zip(_role_columns(stops).values(), values, strict=True):
        if column:
            table[column] = cells
    dialect = stops.dialect
    return table.to_csv(index=False, sep=dialect.separator, decimal=dialect.decimal).encode()


def _with_file_limits(settings: Settings, stops: Stops) -> Settings:
    """What the source file said besides its stops, which a plain table cannot."""
    limits = stops.limits
    return replace(
        settings,
        depot=settings.depot or stops.depot,
        capacity=settings.capacity or limits.capacity,
        max_distance=settings.max_distance or limits.route_limit,
    )
