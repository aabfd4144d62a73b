"""A job and its results as one JSON file. ``docs/rules.md`` describes the format.

Opening a project runs no code and reads no other file: it holds rule lines, and of Python rules
only their names. Its plan is judged afresh, and never taken on trust.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import describe
from roundsman.project import saved_settings
from roundsman.project.saved_results import results_from_dict, results_to_dict
from roundsman.project.saved_stops import stops_from_dict, stops_to_dict
from roundsman.project.values import damage_reported, whole
from roundsman.roads.record import record
from roundsman.settings import Settings
from roundsman.territories.result import Territories
from roundsman.writing.atomic import write_atomically

__all__ = ["Project", "open_project", "project_bytes", "save_project"]

FORMAT = "roundsman-project"
VERSION = 2


@dataclass(frozen=True, eq=False)
class Project:
    stops: Stops
    settings: Settings
    territories: Territories | None = None  # where there is a plan, its own are the ones saved
    plan: Plan | None = None
    notices: tuple[str, ...] = ()  # what its opener should know

    @classmethod
    def of(cls, plan: Plan) -> "Project":
        return cls(plan.problem.stops, plan.problem.settings, plan.territories, plan)


def save_project(project: Project | Plan, path: str | Path) -> None:
    """Write the whole file or, if that fails, leave what was there."""
    project = Project.of(project) if isinstance(project, Plan) else project
    write_atomically(Path(path), project_bytes(project))


def project_bytes(project: Project) -> bytes:
    stops, settings, plan = project.stops, project.settings, project.plan
    territories = (plan.territories if plan else None) or project.territories
    data: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "stops": stops_to_dict(stops),
        "settings": saved_settings.settings_to_dict(settings),
        "rules": saved_settings.rules_to_dict(settings.rules, stops.dialect.encoding),
        "territories": None,
        "plan": None,
    }
    if plan is not None or territories is not None:
        problem = plan.problem if plan else describe(stops, settings)
        data |= results_to_dict(problem, territories, plan)
    if plan is not None and plan.problem.roads is not None:
        paths = (trip.schedule.places for trip in plan.trips)
        data["settings"]["roads"] = record(plan.problem, paths, settings.pace)
    return json.dumps(data, allow_nan=False, separators=(",", ":")).encode()


def open_project(source: str | Path | bytes, rules: Sequence[object] = ()) -> Project:
    """The project in a file. ``rules`` are added to its lines: give its Python rules here."""
    data = _document(source)
    with damage_reported():
        stops = stops_from_dict(data["stops"])
        settings = saved_settings.settings_from_dict(data["settings"])
        lines, python_names = saved_settings.rules_from_dict(data["rules"])
        has_results = data["territories"] is not None or data["plan"] is not None
    settings = replace(settings, rules=(*lines, *rules))
    notices = saved_settings.missing_python_rules(python_names, rules)
    if not has_results:
        return Project(stops, settings, notices=notices)
    return Project(stops, settings, *results_from_dict(data, describe(stops, settings)), notices)


def _document(source: str | Path | bytes) -> dict[str, Any]:
    try:
        raw = source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the project {source!s}: {error.strerror}.") from None
    try:
        data = json.loads(raw)
    except (ValueError, RecursionError):
        if FORMAT.encode() in raw[:200]:
            raise InputError("The project is damaged or cut short. Open another copy.") from None
        data = None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError("This is not a Roundsman project. Open a file made by Save project.")
    with damage_reported():
        version = whole(data["version"], least=1)
    if version > VERSION:
        raise InputError(
            f"This project has the format's version {version}, and this Roundsman reads up to "
            f"version {VERSION}. Update Roundsman to open it."
        )
    if version == 1 and isinstance(data.get("settings"), dict):
        data["settings"]["shape"] = "free"  # its mixtures were textbook EM's
    return data
