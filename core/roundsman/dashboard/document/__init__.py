"""One job as the user has made it.

Every change gives a new document, so undoing is going back to an earlier one.
"""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, Literal

import numpy as np

from roundsman._support.phrases import listing
from roundsman.dashboard.document.table import Draft, Source, Table, new_token
from roundsman.errors import InputError
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.preparation.fleets import default_objective, make_fleet
from roundsman.preparation.one_day import one_day, stops_on
from roundsman.preparation.preparing import describe
from roundsman.preparation.waivers import known_waivers
from roundsman.project import Project
from roundsman.project.parts import Found, results_from_dict, results_to_dict, stops_to_dict
from roundsman.roads.graphs import cache_folder
from roundsman.roads.travel import name_of
from roundsman.rules import RuleError, as_lines, rewriting
from roundsman.rules.rulebook import split_lines
from roundsman.samples import SAMPLES
from roundsman.settings import Settings
from roundsman.territories.result import Territories

# Who gave a setting its value. "stops" is the user, pointing at these very stops; "plan" is a hold
# on an earlier plan. Only what the "user" set goes on to another file.
Author = Literal["user", "stops", "sample", "plan"]

DEFAULTS = {each.name: each.default for each in fields(Settings) if each.name != "rules"}
RULES_VARIABLE, ROADS_VARIABLE = "ROUNDSMAN_RULES", "ROUNDSMAN_ROADS"
# Stands for `given_roads` in a document, so that no saved work names a server.
GIVEN_ROADS = "those given at the start"
_OF_THE_STOPS = (
    "means",
    "features",
    "on",
    "absent",
)  # mean nothing for other stops, whoever set them
# These go by the stops' ids, which another file's might match by chance. Notes call them this.
_BY_ID = {"matrix": "road distances", "times": "driving times", "keep": "plan to keep"}
_SIZING = ("vehicles", "territories", "trips", "fleet", "zones")  # starting means are for one K
_FOR_EVERY_SAMPLE = ("model", "threads")


def rule_files() -> tuple[Path, ...]:
    """The files given with ``roundsman app --rules``. They apply to every document."""
    paths = os.environ.get(RULES_VARIABLE, "").split(os.pathsep)
    return tuple(Path(path) for path in paths if path)


def given_roads() -> str | None:
    """The extract or the server given with ``roundsman app --roads``."""
    return os.environ.get(ROADS_VARIABLE) or None


def trusted_roads(roads: Any) -> Any:
    """Roads from saved work, which anyone may have written.

    It may name a sample's extract or an uploaded one. Of any other file or server just the name is
    taken, so that the roads are asked for again.
    """
    if not isinstance(roads, str) or roads == GIVEN_ROADS:
        return roads
    if Path(roads).resolve().is_relative_to((cache_folder() / "extracts").resolve()):
        return str(Path(roads).resolve())
    of_samples = (each.settings["roads"] for each in SAMPLES.values() if "roads" in each.settings)
    name = name_of(roads)
    return next((path for path in of_samples if name_of(path) == name), {"name": name})


def is_plain(value: object) -> bool:
    """Whether a value is small enough to compare and to hash as it is. A table is not."""
    if isinstance(value, tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, str | int | float | np.generic)


@dataclass(frozen=True, eq=False)
class Setting:
    value: Any
    by: Author = "user"
    file: str = ""  # the name of the file that it was read from
    token: str = field(default_factory=new_token)


class Result:
    """A document's plan: searched for, opened with a project, or changed by hand.

    It is held as objects or as saved bytes. Each is made from the other when it is first needed.
    """

    def __init__(self, key: str, contents: Found | bytes, moves: int = 0) -> None:
        self.key = key  # of the job that it belongs to
        self.moves = moves  # made by hand since the search
        self._saved = contents if isinstance(contents, bytes) else b""
        self._found = Found() if isinstance(contents, bytes) else contents

    def found(self, job: Callable[[], Job]) -> Found:
        """The territories and the plan. One that was saved is judged afresh, against ``job()``."""
        if self._found.plan is None and self._found.territories is None:
            try:
                self._found = results_from_dict(json.loads(self._saved), job)
            except InputError as error:
                return Found(obstacle=error)
        return self._found

    def to_bytes(self) -> bytes:
        territories, plan, _ = self._found
        if plan is not None and not self._saved:
            self._saved = json.dumps(results_to_dict(plan.problem, territories, plan)).encode()
        return self._saved


@dataclass(frozen=True, eq=False)
class Document:
    """The stops with their mends, the settings, the rules, and the plan that was made for them."""

    table: Table
    chosen: Mapping[str, Setting] = field(default_factory=dict)  # those not at their defaults
    mistakes: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # as typed, and why not
    rule_text: str = ""
    result: Result | None = None  # in force while its key is the document's

    @cached_property
    def values(self) -> Mapping[str, Any]:
        return DEFAULTS | {name: setting.value for name, setting in self.chosen.items()}

    @cached_property
    def values_in_force(self) -> Mapping[str, Any]:
        """`values`, with a day of the file's and the objective that a fleet's costs imply."""
        values = dict(self.values)
        with suppress(InputError):
            stops = self.table.stops()
            if values["on"] not in stops.days:
                values["on"] = stops.days[0] if len(stops.days) > 1 else None
            if "objective" not in self.chosen:
                values["objective"] = default_objective(stops, values["fleet"])
        return values

    @cached_property
    def day(self) -> Stops:
        """The stops of the day that is planned. Raises `InputError` if the table has none."""
        stops, day = self.table.stops(), self.values_in_force["on"]
        return stops if day is None else stops_on(stops, day)

    def set_by(self, author: Author) -> list[str]:
        return [name for name, setting in self.chosen.items() if setting.by == author]

    def with_settings(
        self, changes: Mapping[str, Any], by: Author = "user", file: str = ""
    ) -> "Document":
        """None sets one back to its default. ``file`` names the upload that they came from."""
        chosen = dict(self.chosen)
        for name, value in changes.items():
            chosen[name] = Setting(value, by, file)
            usual = is_plain(value) and value == DEFAULTS[name]
            if value is None or (usual and name != "objective"):  # whose default is not fixed
                del chosen[name]
        if "means" not in changes and _differ(self.chosen, chosen, *_SIZING):
            chosen.pop("means", None)
        mistakes = {name: each for name, each in self.mistakes.items() if name not in changes}
        changed = replace(self, chosen=chosen, mistakes=mistakes)
        if changes.keys() == {"waive"} and (result := self.result_in_force):
            plan = self.found().plan
            if plan is None or not plan.legal:  # the waiver may be all that it lacks
                again = Result(changed.key(), result.to_bytes(), result.moves)
                return replace(changed, result=again)
        return changed

    def with_mistake(self, name: str, typed: str, reason: str) -> "Document":
        return replace(self, mistakes={**self.mistakes, name: (typed, reason)})

    def with_rules(self, text: str) -> "Document":
        return replace(self, rule_text=text)

    def with_plan(
        self, plan: Plan, territories: Territories | None = None, moves: int = 0
    ) -> "Document":
        """With ``plan`` as the result for the job as it stands."""
        found = Found(territories or plan.territories, plan)
        return replace(self, result=Result(self.key(), found, moves))

    def mended(self, kind: str, details: Any) -> "Document":
        """See `Table.mended`."""
        return self.with_table(self.table.mended(kind, details))

    def with_table(self, table: Table) -> "Document":
        """Places that were picked on the map go when the stops are read to lie elsewhere."""
        changed = replace(self, table=table)
        if not _lie_elsewhere(self.table, table):
            return changed
        picked = ["means"] if "depot" in self.set_by("user") else ["means", "depot"]
        return changed.with_settings(dict.fromkeys(picked))

    def holding(self, settings: Mapping[str, Any]) -> "Document":
        """With settings that were taken from a plan. A depot that is known already is kept."""
        held = dict(settings)
        if "depot" in self.chosen or self.table.stops().depot is not None:
            held.pop("depot", None)
        return self.with_settings(held, by="plan")

    def let_go(self) -> "Document":
        """Without the settings that were taken from a plan."""
        held = self.set_by("plan")
        return replace(self, chosen={n: s for n, s in self.chosen.items() if n not in held})

    def carried_to(self, table: Table) -> tuple["Document", str]:
        """The document for another file, and a note on the rules and tables that stay behind."""
        own = {name: self.chosen[name] for name in self.set_by("user")}
        if table.source.sample is not None:
            given = dict(SAMPLES[table.source.sample].settings)
            lines = "\n".join(given.pop("rules", ()))
            chosen = {name: own[name] for name in _FOR_EVERY_SAMPLE if name in own}
            return Document(table, chosen, {}, lines).with_settings(given, by="sample"), ""
        # A table by id that was given while a sample showed was meant for the file that follows.
        bound = _OF_THE_STOPS if self.table.source.sample else (*_OF_THE_STOPS, *_BY_ID)
        chosen = {name: setting for name, setting in own.items() if name not in bound}
        if self.table.source.sample and given_roads() and not own.keys() & {"matrix", "times"}:
            chosen.setdefault("roads", Setting(GIVEN_ROADS))
        sample = SAMPLES.get(self.table.source.sample or "")  # its own lines stay with it
        lines = reduce(
            rewriting.remove_line,
            sample.settings.get("rules", ()) if sample else (),
            self.rule_text,
        )
        document = Document(table, chosen, self.mistakes, lines)
        document, note = document.without_rules_on(self)
        if left := listing(_BY_ID[name] for name in _BY_ID if name in own and name not in chosen):
            note += f" The {left} stayed with {self.table.source.name}."
        return document, note

    def without_rules_on(self, earlier: "Document") -> tuple["Document", str]:
        """With no rule left naming a stop that only ``earlier`` has; and a sentence on that."""
        with suppress(InputError):  # the page shows the fault, and the rules wait for its mending
            if self.rule_text.strip():
                gone = set(earlier.table.stops().ids) - set(self.table.stops().ids)
                rules = rewriting.without_stops(self.rule_text, gone)
                if rules.changed:
                    lines = listing((f"“{line:.60}”" for line in rules.changed), most=3)
                    return self.with_rules(rules.text), f"Stops that went were taken from {lines}."
        return self, ""

    def without_stale(self, earlier: "Document") -> tuple["Document", str]:
        """Without the locks and waivers that the change from ``earlier`` left with no meaning.

        The sentences returned say which went.
        """
        resized = _differ(earlier.chosen, self.chosen, *_SIZING, "capacity")
        if self.table is earlier.table and not resized:
            return self, ""
        values = self.values
        at_stake = (self.rule_lines or values["waive"]) and not self.result_in_force
        draft = self.table.draft if at_stake else None
        if draft is None or (stops := draft.stops) is None:
            return self, ""
        rules = rewriting.without_stale_holds(self.rule_text, stops, self._most_territories())
        document = self.with_rules(rules.text) if rules.changed else self
        notes = [f"The lock “{line}” went with its map or its territory." for line in rules.changed]
        waived = known_waivers(stops, values["fleet"], values["waive"])
        if gone := [f"“{name}”" for name in values["waive"] if name not in waived]:
            document = document.with_settings({"waive": waived})
            notes.append(f"No file now has {listing(gone, last='or')}, so it is no longer waived.")
        return document, " ".join(notes)

    def _most_territories(self) -> int | None:
        """None if there is no end to them, or if the fleet has a fault for the page to show."""
        try:
            fleet = make_fleet(*one_day(self.table.stops(), self.settings()))
        except InputError:
            return None
        most = self.values["territories"] or fleet.total_trips
        return int(most) if np.isfinite(most) else None

    def settings(self) -> Settings:
        """Raises `InputError` while a box holds text that cannot be read."""
        for _, reason in self.mistakes.values():
            raise InputError(reason)
        # Text from the browser is never taken for the path of a file to run.
        lines = (as_lines(self.rule_text),) if self.rule_text.strip() else ()
        values = dict(self.values_in_force)
        if values["roads"] == GIVEN_ROADS:
            values["roads"] = given_roads()
            if values["roads"] is None:
                raise InputError(
                    "This work was planned on roads that the dashboard was started with, and it "
                    "now has none. Start it with them again, upload an extract, or remove them."
                )
        return Settings(**values, rules=(*lines, *rule_files()))

    @cached_property
    def rule_lines(self) -> list[str]:
        """The rules that were typed, without comments and blank lines."""
        try:
            lines = [line.text[: line.tokens()[-1].end] for line in split_lines(self.rule_text)]
        except RuleError:
            lines = self.rule_text.splitlines()
        return [line.strip() for line in lines if line.strip()]

    def choices(self) -> dict[str, Any]:
        """What the user has said besides the stops, as plain data."""
        settings = _identities(self.chosen)
        return {"settings": settings, "mistakes": self.mistakes, "rule lines": self.rule_lines}

    def key(self) -> str:
        """A hash of everything that a result depends on."""
        job = self.choices() | {
            "stops": self.table.identity,
            "roads": given_roads() if self.values["roads"] == GIVEN_ROADS else None,
            "rule files": [path.stat().st_mtime_ns for path in rule_files() if path.exists()],
        }
        # JSON refuses a value that it cannot write in full, where `repr` would shorten it.
        text = json.dumps(job, default=np.generic.item, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def result_in_force(self) -> Result | None:
        """Its result, if that is for the job as it stands."""
        return self.result if self.result and self.result.key == self.key() else None

    def found(self) -> Found:
        """The territories and the plan of the result in force."""
        if (result := self.result_in_force) is None:
            return Found()
        return result.found(lambda: describe(self.table.stops(), self.settings()))

    @property
    def moves(self) -> int:
        """How many changes by hand its plan has."""
        return result.moves if (result := self.result_in_force) else 0

    @classmethod
    def of_project(cls, name: str, project: Project) -> "Document":
        """An opened project. Of its rules only the lines are taken, never a file or a function."""
        stops, settings = project.stops, project.settings
        lines = [rule.rstrip("\n") for rule in settings.rules if isinstance(rule, str)]
        values = {name: getattr(settings, name) for name in DEFAULTS}
        if settings.objective == default_objective(stops, settings.fleet):
            values["objective"] = None
        source = Source(name, json.dumps(stops_to_dict(stops)).encode(), project=True)
        table = Table(source, known=Draft.of_stops(stops))
        document = cls(table, rule_text="\n".join(lines)).with_settings(values)
        # A project's roads hold only its plan's legs, and it does not say who set its depot. So
        # neither goes on to another file.
        own = {"depot": settings.depot, "roads": settings.roads}
        document = document.with_settings(own, by="stops")
        document = document.with_settings({"keep": settings.keep}, by="plan")
        if project.plan is not None:
            return document.with_plan(project.plan, project.territories, project.moves)
        saved = project.unjudged
        if not saved and project.territories:
            saved = results_to_dict(describe(stops, settings), project.territories, None)
        result = Result(document.key(), json.dumps(saved).encode(), project.moves)
        return replace(document, result=result) if saved else document


def _identities(chosen: Mapping[str, Setting]) -> dict[str, Any]:
    """For each setting, something that is equal for values that are known to be equal."""
    return {
        name: each.value if is_plain(each.value) else {"token": each.token}
        for name, each in chosen.items()
    }


def _differ(first: Mapping[str, Setting], second: Mapping[str, Setting], *names: str) -> bool:
    before, after = _identities(first), _identities(second)
    return any(before.get(name) != after.get(name) for name in names)


def _lie_elsewhere(before: Table, after: Table) -> bool:
    """Whether no stop is where one was, as when the coordinates have been swapped."""
    try:
        old, new = (table.stops().coordinates @ (1, 1j) for table in (before, after))
    except InputError:
        return False
    return old[0] != new[0] and not np.isin(new, old).any()
