"""A job and its results as one file. ``docs/projects.md`` describes the format.

Opening a project runs no code and reads no other file: it holds rule lines, and of Python rules
only their names. Its plan is judged afresh, and never taken on trust.
"""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from roundsman._support.files import write_atomically
from roundsman._support.phrases import listing
from roundsman.errors import InputError, QuestionError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import describe
from roundsman.project import parts
from roundsman.project.container import damage_reported, decode, pack, require, unpack, whole
from roundsman.project.migrations import migrated
from roundsman.roads.record import record
from roundsman.roads.travel import name_of
from roundsman.rules import rulebook
from roundsman.settings import Settings
from roundsman.territories.result import Territories

__all__ = ["Project", "open_project", "project_bytes", "save_project"]


@dataclass(frozen=True, eq=False)
class Project:
    """A job, and what has been worked out for it.

    Args:
        stops: The stops, with the table that they were read from.
        settings: The limits, the rules and the solver's options.
        territories: The fitted territories. Where there is a plan, its own are the ones saved.
        plan: The routes, with the checker's verdict.
        notices: What whoever opens the project should know.
        moves: How many changes by hand the plan has.
        unjudged: Saved territories and routes that cannot be judged yet, as when the job has an
            open question. They are saved again as they are.
    """

    stops: Stops
    settings: Settings
    territories: Territories | None = None
    plan: Plan | None = None
    notices: tuple[str, ...] = ()
    moves: int = 0
    unjudged: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, plan: Plan) -> "Project":
        """The project that holds ``plan`` and its job."""
        return cls(plan.problem.stops, plan.problem.settings, plan.territories, plan)


def save_project(project: Project | Plan, path: str | Path) -> None:
    """Write the whole file or, if that fails, leave what was there.

    Args:
        project: What to save. A plan is saved with its job.
        path: Where. The file is JSON, and is compressed if the name ends in ``.zip``.
    """
    project = Project.of(project) if isinstance(project, Plan) else project
    write_atomically(Path(path), project_bytes(project, Path(path).suffix == ".zip"))


def project_bytes(project: Project, zipped: bool = False) -> bytes:
    """The contents of a project's file.

    Args:
        project: What to save.
        zipped: Whether to compress the JSON into a zip file.
    """
    stops, settings, plan = project.stops, project.settings, project.plan
    values = {name: value for name, value in vars(settings).items() if name != "rules"}
    if plan is not None and plan.problem.roads is not None:
        paths = (trip.schedule.places for trip in plan.trips)
        values["roads"] = record(plan.problem, paths, settings.pace)
    elif isinstance(settings.roads, str):  # a project names no path or address
        values["roads"] = {"name": name_of(settings.roads)}
    results = project.unjudged or {"territories": None, "plan": None}
    if plan is not None:
        results = parts.results_to_dict(plan.problem, plan.territories or project.territories, plan)
    elif project.territories is not None and not project.unjudged:
        results = parts.results_to_dict(describe(stops, settings), project.territories, None)
    rules = list(rulebook.texts_and_functions(settings.rules, stops.dialect.encoding))
    contents = {
        "stops": parts.stops_to_dict(stops),
        # Defaults are saved too, so that a later release's defaults change nothing.
        "settings": {name: parts.setting_to_data(value) for name, value in values.items()},
        "rules": {
            "lines": "\n".join(rule.rstrip("\n") for rule in rules if isinstance(rule, str)),
            "python": _function_names([rule for rule in rules if not isinstance(rule, str)]),
        },
        "territories": results["territories"],
        "plan": results["plan"] and results["plan"] | {"moves": project.moves},
    }
    return pack(contents, zipfile.ZIP_DEFLATED if zipped else None)


def open_project(
    source: str | Path | bytes, rules: Sequence[object] = (), waive: Sequence[str] = ()
) -> Project:
    """The project in a file. If its plan cannot be judged yet, it has none, and a notice says why.

    Args:
        source: The file's path, or its contents.
        rules: Rules to add to its lines. Give its Python rules here.
        waive: Columns to waive besides those that it waives, to settle an open question.
    """
    try:
        raw = source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the project {source!s}: {error.strerror}.") from None
    return project_from_dict(migrated(unpack(raw)), rules, waive)


def project_from_dict(data: Any, rules: Sequence[object], waive: Sequence[str] = ()) -> Project:
    """`open_project`, for a file that has been unpacked and migrated."""
    if "session" in data:
        raise InputError("This is the dashboard's saved work. Open it there, and save a project.")
    with damage_reported():
        stops = parts.stops_from_dict(data["stops"])
        saved = {name: each for name, each in data["settings"].items() if name != "rules"}
        settings = Settings(**{name: parts.setting_from_data(name, saved[name]) for name in saved})
        require(not isinstance(settings.roads, str), "it names a file")
        lines = decode(str, data["rules"]["lines"])
        functions = decode(tuple[str, ...], data["rules"]["python"])
        results = {part: data[part] for part in ("territories", "plan")}
        moves = whole(data["plan"].get("moves", 0)) if data["plan"] else 0
    notices = []
    if missing := [name for name in functions if name not in _function_names(rules)]:
        notices.append(
            f"This project was saved with Python rules that are not in force now: "
            f"{listing(missing)}. A project holds no code. Give their file with --rules, and open "
            "it again."
        )
    own = [rulebook.as_lines(lines)] if lines.strip() else []  # so it is not taken for a path
    waived = (*settings.waive, *([waive] if isinstance(waive, str) else waive))
    settings = replace(settings, rules=(*own, *rules), waive=waived)
    describe_job = partial(describe, stops, settings)
    territories, plan, obstacle = parts.results_from_dict(results, describe_job)
    if isinstance(obstacle, QuestionError):
        names = listing(f"“{name}”" for each in obstacle.questions for name in each.about)
        notices.append(
            f"The saved plan is kept. It has no verdict until you settle or waive {names}."
        )
    elif obstacle is not None:
        notices.append(f"The saved results are kept, but cannot be checked yet. {obstacle}")
    unjudged = None if obstacle is None else results
    return Project(stops, settings, territories, plan, tuple(notices), moves, unjudged)


def _function_names(rules: Sequence[object]) -> list[str]:
    functions = filter(callable, rulebook.split_sources(list(rules)))
    return [rulebook.function_name(function) for function in functions]
