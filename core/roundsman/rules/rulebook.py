"""All of a job's rules, from wherever they came, each under a name of its own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.constraints import CAPACITY, Constraints
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.stops import Stops
from roundsman.rules import files, syntax
from roundsman.rules.hooks import compile_hook, depends_on, mark_of
from roundsman.rules.lines import LineCompiler
from roundsman.rules.parser import parse, parse_stops
from roundsman.rules.table import FleetTable, StopTable
from roundsman.rules.tokens import OF_VEHICLE, Line, RuleError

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


@dataclass(frozen=True, eq=False)
class Rulebook:
    entries: tuple[Entry, ...]
    notices: tuple[str, ...]  # what looks like a slip but may be meant
    table: StopTable | None = None  # what the rules were applied to

    @property
    def constraints(self) -> Constraints:
        return sum((entry.constraints for entry in self.entries), Constraints())

    def reads_stop_column(self, column: str) -> bool:
        """Whether a rule that a plan can break depends on this column of the stops.

        Python rules are called with and without the column to find out.
        """
        functions = [entry.source for entry in self.entries if callable(entry.source)]
        return any(column in entry.columns for entry in self.entries) or (
            self.table is not None
            and any(depends_on(function, self.table, column) for function in functions)
        )

    def reads_fleet_column(self, column: str) -> bool:
        """Whether a line names this column of `Fleet.table`."""
        return any(OF_VEHICLE + column in entry.columns for entry in self.entries)


def read_rulebook(rules: object, stops: Stops, fleet: Fleet | int | None) -> Rulebook:
    """Compile ``rules``: lines as text, files as paths, marked functions, or a list of those.

    A number stands for a fleet of that many nameless vehicles, and None for one without an end.
    """
    sources = list(split_sources(rules, stops.dialect.encoding))
    fleet = fleet if isinstance(fleet, Fleet) else Fleet.of(Vehicle(trips=None), fleet)
    return _compile(sources, StopTable.of_stops(stops), fleet) if sources else Rulebook((), ())


def compile_table_rules(rules: object, table: StopTable, n_territories: int) -> Constraints:
    """Rules over any table, for territories that are each one vehicle's only trip."""
    fleet = Fleet.of(Vehicle(), n_territories)
    return _compile(list(split_sources(rules)), table, fleet).constraints


def select_stops(text: str, stops: Stops) -> IntArray:
    """The stops that a list of ids or a condition names."""
    line = Line(text, source="Stops")
    compiler = LineCompiler(line, text, StopTable.of_stops(stops), FleetTable(Fleet()))
    return compiler.select(parse_stops(line))


def split_sources(rules: object, encoding: str | None = None) -> Iterator[Source]:
    """Each line and each function in ``rules``, with its files read."""
    if path := files.as_path(rules):
        if files.is_python(path):
            yield from files.load_functions(path)
        else:
            yield from split_lines(files.read_text(path, encoding), path.name)
    elif isinstance(rules, str):
        yield from split_lines(rules)
    elif isinstance(rules, list | tuple):
        for item in rules:
            yield from split_sources(item, encoding)
    elif callable(rules):
        yield rules
    elif rules is not None:
        raise InputError(
            "Rules are lines of text, paths of .txt or .py files, or functions marked @rule, "
            f"@penalty, @update or @limit(…), not {type(rules).__name__}."
        )


def split_lines(text: str, source: str = "Rules") -> list[Line]:
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    return [Line(line, number, source) for number, line in enumerate(lines, 1) if line.strip()]


def _compile(sources: list[Source], table: StopTable, fleet: Fleet) -> Rulebook:
    entries: list[Entry] = []
    notices: list[str] = []
    names = set(_BUILT_IN_NAMES)
    seen: set[object] = set()
    totals = 0
    vehicles = FleetTable(fleet)
    numbered: set[int] = set()
    for source in sources:
        if not isinstance(source, Line):
            entries.append(_function_entry(source, table, names))
            continue
        statement, text = parse(source, table.nouns), _without_comment(source)
        if statement is None or text in seen:
            continue
        seen.add(text)
        totals += isinstance(statement, syntax.Bound) or bool(getattr(statement, "others", None))
        if len(seen) > MAX_RULES or totals > MAX_TOTALS:
            limits = f"{MAX_RULES:,} rule lines, {MAX_TOTALS} of them with a total or 'from'"
            raise RuleError(f"A job may have {limits}. Merge or drop some.", source, 1)
        short = text if len(text) <= _NAME_LENGTH else f"{text[:48]} … {text[-16:]}"
        compiler = LineCompiler(source, _claim(short, names), table, vehicles, notices)
        constraints = compiler.compile(statement)
        entries.append(Entry(compiler.name, source, constraints, frozenset(compiler.columns)))
        numbered |= compiler.numbered
    _refuse_double_holds(entries, table.nouns.territory)
    notices += _name_numbered_vehicles(sorted(numbered), fleet)
    return Rulebook(tuple(entries), tuple(dict.fromkeys(notices)), table)


def _name_numbered_vehicles(numbered: list[int], fleet: Fleet) -> list[str]:
    named = [f"vehicle {v + 1} is {fleet.name(v)}" for v in numbered if fleet.vehicle(v).name]
    notice = (
        f"In the rules, {listing(named, most=12)}. Numbers follow the order of the fleet's rows. "
        "A name, in quotes if it is all digits, stays with its vehicle."
    )
    return [notice] if named else []


def _refuse_double_holds(entries: list[Entry], territory: str) -> None:
    held: dict[int, Entry] = {}
    for entry in entries:
        for hold in entry.constraints.holds:
            if (first := held.setdefault(hold.territory, entry)) is not entry:
                assert isinstance(entry.source, Line)
                problem = f"“{first.name}” holds this {territory} already. Keep one of the two."
                raise RuleError(problem, entry.source, 1)


def function_name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _function_entry(function: Callable[..., Any], table: StopTable, names: set[str]) -> Entry:
    name = _claim(function_name(function), names)
    mark = mark_of(function)
    if mark is None:
        raise InputError(f"Say what {name} is: mark it @rule, @penalty, @update or @limit(…).")
    return Entry(name, function, compile_hook(function, mark, name, table))


def _without_comment(line: Line) -> str:
    return line.text[: line.tokens()[-1].end].strip()


def _claim(wanted: str, taken: set[str]) -> str:
    name, copy = wanted, 1
    while name in taken:
        copy += 1
        name = f"{wanted} ({copy})"
    taken.add(name)
    return name
