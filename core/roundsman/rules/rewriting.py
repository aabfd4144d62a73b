"""Rule lines written or changed by the program: for forms, the lasso and cancelled orders."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.stops import Stops
from roundsman.rules import parser
from roundsman.rules.parser import Cursor, HoldError, Line, RuleError, Token, quote, quote_text
from roundsman.rules.rulebook import read_rulebook, split_lines
from roundsman.rules.table import FleetTable

# For the first word of each line that may list stops, the words that such a list follows.
_BEFORE_IDS = {
    "pin": ("pin",),
    "only": ("take",),
    "together": ("together",),
    "apart": ("apart", "from"),
    "must": ("serve",),
}


def id_list(ids: Iterable[str]) -> str:
    return ", ".join(quote(str(name).strip()) for name in ids)


def condition(column: str, sign: str, values: Sequence[str | float]) -> str:
    """``kind == "frozen"``, or ``kind in ("frozen", "chilled")`` for several values."""
    written = [quote_text(v) if isinstance(v, str) else figure(v) for v in values]
    if len(written) == 1:
        return f"{quote(column)} {sign} {written[0]}"
    return f"{quote(column)} {'not in' if sign == '!=' else 'in'} ({', '.join(written)})"


def figure(value: float) -> str:
    """A number as a rule line takes it: no separators, and no trailing ``.0``."""
    return f"{value:.15g}"


def vehicle_word(fleet: Fleet, number: int) -> str:
    """What a line calls the vehicle ``number`` (from 1): its name, if that means no other."""
    name = fleet.name(number - 1)
    if not fleet.vehicle(number - 1).name or FleetTable(fleet).called(name) != [number - 1]:
        return str(number)
    plain = re.fullmatch(r"(?!vehicles?\b)([^\W\d]\w*)( [0-9]+)?", name, re.IGNORECASE)
    return name if plain and quote(plain[1]) == plain[1] else quote_text(name)


def access_line(stops: str, vehicles: Sequence[int], fleet: Fleet) -> str:
    """The line that ties ``stops`` to these vehicles (from 1), by name where ``fleet`` has one."""
    words = [vehicle_word(fleet, number) for number in sorted(vehicles)]
    if len(words) == 1:
        return f"pin {stops} to {words[0]}"
    return f"only {', '.join(words)} may take {stops}"


def with_hold(text: str, territory: int, position: Sequence[float] | None) -> str:
    """The lines with this territory's mean (from 1) held at ``position``, or no longer held."""
    held = re.compile(rf"\s*hold\s+(territory\s+)?{territory}\s", re.IGNORECASE)
    others = "\n".join(line for line in text.split("\n") if not held.match(line))
    if position is None:
        return others
    return append_line(others, f"hold {territory} at {', '.join(f'{x:.8g}' for x in position)}")


def bound_line(
    measure: str, column: str | None, where: str | None, least: float | None, most: float | None
) -> str:
    inside = " where ".join(filter(None, [quote(column) if column else None, where]))
    return _bounded(f"{measure}({inside})", least, most)


def effort_line(weight: float, term: str, column: str) -> str:
    return f"effort distance + {figure(weight)} * {term}({quote(column)})"


def with_bounds(line: Line, lower: float, upper: float) -> str:
    """A line that bounds a total, with these bounds in place of its own, and with its comment."""
    tokens = line.tokens()
    measure = next(token for token in tokens if token.means("sum", "count", "distinct"))
    closing = next(token for token in reversed(tokens) if token.means(")"))
    least, most = (bound if math.isfinite(bound) else None for bound in (lower, upper))
    total = line.text[measure.start : closing.end]
    return _bounded(total, least, most) + line.text[tokens[-1].end :]


def _bounded(total: str, least: float | None, most: float | None) -> str:
    if least is not None and most is not None:
        return f"{figure(least)} <= {total} <= {figure(most)}"
    return f"{total} >= {figure(least)}" if least is not None else f"{total} <= {figure(most or 0)}"


def append_line(text: str, line: str) -> str:
    return f"{text.rstrip()}\n{line}".lstrip("\n")


def remove_line(text: str, unwanted: str) -> str:
    return "\n".join(line for line in text.splitlines() if line.strip() != unwanted.strip())


class Rewritten(NamedTuple):
    text: str
    changed: tuple[str, ...]  # the lines as they were


def without_stale_holds(text: str, stops: Stops, n_territories: int | None) -> Rewritten:
    """Remove each ``hold`` line that is off these stops' map, or beyond the last territory."""
    stale = [line.text for line in split_lines(text) if _is_stale(line, stops, n_territories)]
    return Rewritten(reduce(remove_line, stale, text), tuple(line.strip() for line in stale))


def _is_stale(line: Line, stops: Stops, n_territories: int | None) -> bool:
    try:
        if line.tokens()[0].means("hold"):
            read_rulebook(f"{line.text}\n", stops, Fleet.of(Vehicle(), n_territories))
    except RuleError as error:  # any other mistake is the user's to see and correct
        return isinstance(error, HoldError)
    return False


def without_stops(text: str, ids: Collection[str]) -> Rewritten:
    """Take ``ids`` out of every list of stops. A line left with no meaning becomes a comment."""
    gone, lines = {name.strip() for name in ids}, text.split("\n")
    rewritten = [_line_without(line, gone) for line in lines]
    changed = tuple(old.strip() for old, new in zip(lines, rewritten, strict=True) if old != new)
    return Rewritten("\n".join(rewritten), changed)


def _id_lists(words: Cursor) -> Iterator[list[Token]]:
    """Each list of stops in a line. It takes no table, so it finds ids that have gone."""
    openings = _BEFORE_IDS.get(words.next.text.lower(), ())
    while words.next.kind != "end":
        if words.take().means(*openings) and not words.opens_condition():
            ids = words.ids()
            if words.next is words.tokens[-1] or words.next.means("to", "from"):
                yield ids


def _line_without(text: str, gone: set[str]) -> str:
    try:
        words = Cursor(Line(text))
        sides = list(_id_lists(words))
    except RuleError:
        return text
    shorter = text
    for side in reversed(sides):  # from the right, so that the positions on the left still hold
        if gone.isdisjoint(token.text.strip() for token in side):
            continue
        # A list that is all of the line after its first word links its stops to each other.
        fewest = 2 if (side[0], side[-1]) == (words.tokens[1], words.tokens[-2]) else 1
        left = [token for token in side if token.text.strip() not in gone]
        if len({token.text.strip() for token in left}) < fewest:
            return f"# {text}"[: parser.MAX_LINE_LENGTH]
        listed = ", ".join(text[token.start : token.end] for token in left)
        shorter = shorter[: side[0].start] + listed + shorter[side[-1].end :]
    return shorter
