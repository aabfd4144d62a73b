"""The command and the Python that repeat a run, and the files that they name."""

import io
import json
import shlex
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.phrases import hours_and_minutes
from roundsman.model.problem import Job
from roundsman.model.stops import FLEET_TIMES, Stops
from roundsman.preparation.fleets import default_objective
from roundsman.preparation.preparing import describe
from roundsman.project import Project, project_bytes
from roundsman.roads.travel import is_address, name_of
from roundsman.rules.rulebook import as_path
from roundsman.settings import Settings

_RULES, _STOPS = "rules.txt", "stops.roundsman.json"
_FILES = {name: f"{name}.csv" for name in ("matrix", "times", "keep", "fleet")}
_FILES |= {"zones": "zones.geojson", "learnt": "territories.learnt.json"}
_OWN_NAMES = (_RULES, *_FILES.values(), "plan.csv", "repeat.py", "repeat.sh")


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
    the stops go into a project file, which keeps all that was read of them.
    """
    options: dict[str, Any] = {}
    if source is None:
        name = _STOPS
        files = {name: partial(project_bytes, Project(stops, Settings()))}
        read = f"from roundsman.project import open_project\n\nstops = open_project({name!r}).stops"
    else:
        name = PureWindowsPath(stops.name).name.lstrip("-") or "stops"
        name = f"stops-{name}" if name.lower() in _OWN_NAMES else name
        options = dict(pair for pair in (reading or {}).items() if pair != ("swap", False))
        files = {name: partial(bytes, source)}
        given = [repr(name), *(f"{key}={value!r}" for key, value in options.items())]
        read = f"\nstops = roundsman.read_stops({', '.join(given)})"
    arguments = _arguments(stops, settings, files)
    words = [f"roundsman plan {shlex.quote(name)}", *_flags(options | arguments), "--out plan.csv"]
    lines = ["import roundsman", read, "plan = roundsman.solve(", "    stops,"]
    lines += [f"    {key}={value!r}," for key, value in arguments.items()]
    lines += [")", "roundsman.write_plan(plan, 'plan.csv')"]
    return Recipe(" \\\n  ".join(words), "\n".join(lines), files)


def _arguments(stops: Stops, settings: Settings, files: dict[str, Any]) -> dict[str, Any]:
    """The settings that are not at their defaults. What needs a file is added to ``files``."""
    defaults = Settings(objective=default_objective(stops, settings.fleet))
    arguments = {
        name: np.array(value).tolist()
        for name, value in vars(settings).items()
        if name not in (*_FILES, "rules", "roads") and value != getattr(defaults, name)
    }
    paths = [str(path) for rule in settings.rules if (path := as_path(rule))]
    lines = [rule for rule in settings.rules if isinstance(rule, str) and not as_path(rule)]
    if lines:
        files[_RULES] = "\n".join(lines).encode
    if lines or paths:
        arguments["rules"] = [_RULES] * bool(lines) + paths
    for name, file in _FILES.items():
        if getattr(settings, name) is not None:
            arguments[name], files[file] = file, partial(_contents, name, stops, settings)
    if (roads := settings.roads) is not None:  # an extract is not copied: it may be large
        arguments["roads"] = roads if is_address(roads) else name_of(roads)
    return arguments


def _contents(name: str, stops: Stops, settings: Settings) -> bytes:
    value = getattr(settings, name)
    if name in ("zones", "learnt"):
        return json.dumps(value).encode()
    if name == "keep":
        value = _kept_table(describe(stops, replace(settings, rules=())))
    elif name == "fleet":
        value = _fleet_as_typed(value)
    return str(value.to_csv(index=name in ("matrix", "times"))).encode()


def _kept_table(job: Job) -> pd.DataFrame:
    """The kept plan as it applies to this job, whose vehicles and stops it has been matched to."""
    table = pd.DataFrame({"id": job.stops.ids, "vehicle": np.nan})
    if job.kept is not None:
        table.loc[job.kept >= 0, "vehicle"] = job.kept[job.kept >= 0] + 1
    for trip, route in enumerate(job.kept_routes, start=1):
        rows = route.stops.tolist()
        table.loc[rows, "trip"], table.loc[rows, "sequence"] = trip, np.arange(1, len(rows) + 1)
    return table.convert_dtypes()


def _fleet_as_typed(fleet: pd.DataFrame) -> pd.DataFrame:
    """With times and trips as people write them, so that no unit is left to a guess."""

    def on_the_clock(minutes: float) -> str:
        hours, seconds = divmod(round(60 * minutes), 3600)
        return f"{hours:02}:{seconds // 60:02}:{seconds % 60:02}"

    times = {name: fleet[name].map(on_the_clock, na_action="ignore") for name in FLEET_TIMES}
    return fleet.assign(trips=fleet["trips"].astype(object).replace(np.inf, "any"), **times)


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool):
            yield flag if value else "--planar"
            continue
        if name == "start":
            value = hours_and_minutes(value)
        for each in value if name in ("rules", "waive") else [value]:
            text = _option_text(each)
            yield f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def _option_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        nested = isinstance(value[0], list | tuple)
        return (";" if nested else ",").join(map(_option_text, value))
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)
