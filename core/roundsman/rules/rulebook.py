"""All of a job's rules, from wherever they came, each under a name of its own.

A rules file has lines if it is a ``.txt``, and marked functions if it is a ``.py``.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.constraints import CAPACITY, Constraints
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.stops import Stops
from roundsman.rules.hooks import MARKS, compile_hook, depends_on, effort_hook, load_functions
from roundsman.rules.legs import Effort, reads
from roundsman.rules.lines import LineCompiler
from roundsman.rules.parser import OF_VEHICLE, Cursor, Line, RuleError
from roundsman.rules.table import FleetTable, StopTable

MAX_FILE_BYTES = 4_000_000
MAX_RULES = 10_000
MAX_TOTALS = 200  # lines with sum, count, distinct or from: each holds a number for every stop
_NAME_LENGTH = 72
_BUILT_IN_NAMES = (
    *(CAPACITY, "balance", "contiguous", "visits", "vehicles", "trips", "max distance", "shift"),
    *("windows", "hours", "break"),
)

Source = Line | Callable[..., Any]


class Entry(NamedTuple):
    """One rule. A line is named by its own text, shortened; a function by its name."""

    name: str
    source: Source
    constraints: Constraints  # empty when its condition fits no stop
    columns: frozenset[str] = frozenset()  # those that a line names; the fleet's after "vehicle."
    effort: Effort | None = None  # if it says what a leg costs, and so has no constraints


class Rulebook(NamedTuple):
    entries: tuple[Entry, ...]
    notices: tuple[str, ...]  # what looks like a slip but may be meant
    table: StopTable | None = None  # what the rules were applied to

    @property
    def constraints(self) -> Constraints:
        return sum((entry.constraints for entry in self.entries), Constraints())

    @property
    def effort(self) -> Entry | None:
        """The entry that says what a leg costs, if there is one."""
        return next((entry for entry in self.entries if entry.effort), None)

    def reads_stop_column(self, column: str) -> bool:
        """Whether a rule that a plan can break depends on this column of the stops.

        Python rules are called with and without the column to find out.
        """
        functions = [entry.source for entry in self.entries if callable(entry.source)]
        return any(column in entry.columns for entry in self.entries) or (
            self.table is not None
            and any(depends_on(function, self.table, column) for function in functions)
        )

    def is_for_effort(self, column: str) -> bool:
        """Whether the effort depends on this column of the stops. That enforces no limit."""
        table, efforts = self.table, (entry.effort for entry in self.entries if entry.effort)
        return table is not None and any(reads(effort, table, column) for effort in efforts)

    def reads_fleet_column(self, column: str) -> bool:
        """Whether a line names this column of `Fleet.table`."""
        return any(OF_VEHICLE + column in entry.columns for entry in self.entries)


def read_rulebook(rules: object, stops: Stops, fleet: Fleet) -> Rulebook:
    """Compile ``rules``: lines as text, files as paths, marked functions, or a list of those."""
    sources = list(split_sources(rules, stops.dialect.encoding))
    return _compile(sources, StopTable.of_stops(stops), fleet) if sources else Rulebook((), ())


def compile_table_rules(rules: object, table: StopTable, n_territories: int) -> Constraints:
    """Rules over any table, for territories that are each one vehicle's only trip."""
    fleet = Fleet.of(Vehicle(), n_territories)
    return _compile(list(split_sources(rules)), table, fleet).constraints


def select_stops(text: str, stops: Stops) -> IntArray:
    """The stops that a list of ids or a condition names."""
    words = Cursor(Line(text, source="Stops"))
    selected = LineCompiler(words, text, StopTable.of_stops(stops), FleetTable(Fleet())).stops()
    words.end()
    return selected


def split_sources(rules: object, encoding: str | None = None) -> Iterator[Source]:
    """Each line and each function in ``rules``, with its files read."""
    path = as_path(rules)
    if path and is_python(path):
        yield from load_functions(read_text(path), path)
    elif path:
        yield from split_lines(read_text(path, encoding), path.name)
    elif isinstance(rules, str):
        yield from split_lines(rules)
    elif isinstance(rules, list | tuple):
        for item in rules:
            yield from split_sources(item, encoding)
    elif callable(rules):
        yield rules
    elif rules is not None:
        raise InputError(
            "Rules are lines of text, paths of .txt or .py files, or functions marked "
            f"{MARKS}, not {type(rules).__name__}."
        )


def texts_and_functions(rules: Sequence[object], encoding: str | None) -> Iterator[object]:
    """Rule lines as text, those of ``.txt`` files included, and Python rules as they were given."""
    for rule in rules:
        if isinstance(rule, list | tuple):
            yield from texts_and_functions(rule, encoding)
        elif (path := as_path(rule)) is None:
            yield rule
        else:
            yield path if is_python(path) else read_text(path, encoding)


def split_lines(text: str, source: str = "Rules") -> list[Line]:
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    return [Line(line, number, source) for number, line in enumerate(lines, 1) if line.strip()]


def as_path(source: object) -> Path | None:
    """The file that an entry of ``Settings.rules`` names, if it names one.

    Text is a path when it is a single line that ends in ``.txt`` or ``.py``. So text from anyone
    but the person who started the program goes through `as_lines` first.
    """
    if isinstance(source, str) and "\n" not in source and source.lower().endswith((".txt", ".py")):
        return Path(source)
    return source if isinstance(source, Path) else None


def as_lines(text: str) -> str:
    """The text in a form that is never taken for a path."""
    return text if text.endswith("\n") else text + "\n"


def is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py"


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """The text of the rules file called ``name``."""
    from roundsman.reading import decoding  # slow to import, and needed only for files

    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} is over {MAX_FILE_BYTES:,} bytes. Is it a rules file?")
    return decoding.decode(data, encoding, name)[0]


def read_text(path: Path, encoding: str | None = None) -> str:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read the rules file {path}: {reason}.") from None
    return decode(data, path.name, encoding)


def function_name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _compile(sources: list[Source], table: StopTable, fleet: Fleet) -> Rulebook:
    entries: list[Entry] = []
    notices: list[str] = []
    numbered: set[int] = set()
    names, seen, totals, vehicles = set(_BUILT_IN_NAMES), set[str](), 0, FleetTable(fleet)
    for source in sources:
        if not isinstance(source, Line):
            name = _claim(function_name(source), names)
            effort = effort_hook(source, name, table)
            constraints = Constraints() if effort else compile_hook(source, name, table)
            entries.append(Entry(name, source, constraints, effort=effort))
            continue
        words = Cursor(source)
        text = source.text[: words.tokens[-1].end].strip()  # without its comment
        if not text or text in seen:
            continue
        seen.add(text)
        short = text if len(text) <= _NAME_LENGTH else f"{text[:48]} … {text[-16:]}"
        compiler = LineCompiler(words, _claim(short, names), table, vehicles, notices, numbered)
        effort = compiler.formula() if words.next.means("effort") else None
        constraints = Constraints() if effort else compiler.statement()
        totals += bool(constraints.limits or constraints.distinct)
        if len(seen) > MAX_RULES or totals > MAX_TOTALS:
            limits = f"{MAX_RULES:,} rule lines, {MAX_TOTALS} of them with a total or 'from'"
            raise RuleError(f"A job may have {limits}. Merge or drop some.", source, 1)
        entries.append(
            Entry(compiler.name, source, constraints, frozenset(compiler.columns), effort)
        )
    _refuse_spare_efforts([entry for entry in entries if entry.effort], table)
    _refuse_double_holds(entries, table.nouns.territory)
    named = [vehicle for vehicle in sorted(numbered) if fleet.vehicle(vehicle).name]
    if meanings := listing((f"vehicle {v + 1} is {fleet.name(v)}" for v in named), most=12):
        notices.append(
            f"In the rules, {meanings}. Numbers follow the order of the fleet's rows. "
            "A name, in quotes if it is all digits, stays with its vehicle."
        )
    return Rulebook(tuple(entries), tuple(dict.fromkeys(notices)), table)


def _refuse_spare_efforts(efforts: list[Entry], table: StopTable) -> None:
    if efforts and table.source is None:
        spare, problem = efforts[0], "Clusters have no legs, so no effort. Give it to `solve`."
    elif len(efforts) > 1:
        spare = efforts[1]
        problem = f"A job has one effort, and “{efforts[0].name}” is that. Add them up in one."
    else:
        return
    if isinstance(spare.source, Line):
        raise RuleError(problem, spare.source, 1)
    raise InputError(f"{spare.name} cannot be used. {problem}")


def _refuse_double_holds(entries: list[Entry], territory: str) -> None:
    held: dict[int, Entry] = {}
    for entry in entries:
        for hold in entry.constraints.holds:
            if (first := held.setdefault(hold.territory, entry)) is not entry:
                assert isinstance(entry.source, Line)
                problem = f"“{first.name}” holds this {territory} already. Keep one of the two."
                raise RuleError(problem, entry.source, 1)


def _claim(wanted: str, taken: set[str]) -> str:
    name, copy = wanted, 1
    while name in taken:
        copy += 1
        name = f"{wanted} ({copy})"
    taken.add(name)
    return name
