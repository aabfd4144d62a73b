"""A rule line cut into tokens, and a cursor over them. `lines` holds the grammar."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, NamedTuple, TypeVar

from roundsman.errors import InputError

MAX_LINE_LENGTH = 100_000
OF_VEHICLE = "vehicle."  # begins the name of a column of the fleet
_EXCERPT = 60  # characters shown on each side of a mistake

_TOKEN = re.compile(
    r"""
      (?P<comment> \#.* )
    | (?P<quoted>  "(?:[^"]|"")*" | '[^']*' | `[^`]*` | [“„][^“”]*[“”] | ‘[^’]*’ )
    | (?P<sign>    <= | >= | == | != | <> | [<>=≤≥≠(),\[\]] )
    | (?P<word>    [^\s"'`“”„‘\#<>=!≤≥≠(),\[\]] [^\s"\#<>=!≤≥≠(),\[\]]* )
    | (?P<stray>   \S )
    """,
    re.VERBOSE,
)
_SPELLINGS = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "[": "(", "]": ")"}
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_KEYWORDS = frozenset({"to", "from", "in", "not", "and", "or", "where", "if", "may", "take"})
SIGNS = ("<=", ">=", "==", "!=", "<", ">")
_ON_COMMAS = "Put commas between ids, and quotes around anything with a space in it."

Item = TypeVar("Item")


class Nouns(NamedTuple):
    """What messages call things. Someone who clusters a table has rows and clusters instead."""

    stop: str = "stop"
    trip: str = "trip"
    vehicle: str = "vehicle"
    territory: str = "territory"


OF_PLANS = Nouns()


class RuleError(InputError):
    """A mistake in a rule line, with its place. Lines and columns count from 1."""

    def __init__(self, problem: str, line: "Line", column: int) -> None:
        super().__init__(problem, line, column)
        self.problem, self.line, self.column = problem, line, column

    @property
    def place(self) -> str:
        return f"{self.line.place}, column {self.column}"

    @property
    def excerpt(self) -> str:
        """The line around the mistake, over a caret that points at it."""
        start = max(self.column - 1 - _EXCERPT, 0)
        shown = self.line.text[start : self.column + _EXCERPT].replace("\t", " ")
        return f"    {shown}\n    {' ' * (self.column - 1 - start)}^"

    def __str__(self) -> str:
        return f"{self.place}: {self.problem}\n{self.excerpt}"


class HoldError(RuleError):
    """A well-written ``hold`` line whose territory or map is gone. It can simply be removed."""

    def __str__(self) -> str:
        return f"{self.line.place}: {self.problem}"


class Token(NamedTuple):
    kind: Literal["word", "quoted", "sign", "end"]
    text: str  # without its quotes
    start: int  # positions in the line, from 0
    end: int

    def means(self, *spellings: str) -> bool:
        """Whether this is one of those keywords or signs. Quoted text never is."""
        return self.kind != "quoted" and self.text.lower() in spellings

    @property
    def number(self) -> float | None:
        return float(self.text) if self.kind == "word" and _NUMBER.fullmatch(self.text) else None


@dataclass(frozen=True)
class Line:
    text: str
    number: int = 1
    source: str = "Rules"

    @property
    def place(self) -> str:
        return f"{self.source}, line {self.number}"

    def tokens(self) -> list[Token]:
        """The line without its comment, closed by an ``end`` token."""
        if len(self.text) > MAX_LINE_LENGTH:
            problem = f"A line may have {MAX_LINE_LENGTH:,} characters. Split it in two."
            raise RuleError(problem, self, MAX_LINE_LENGTH + 1)
        found = []
        for match in _TOKEN.finditer(self.text):
            text = match.group()
            if match.lastgroup == "word":
                found.append(Token("word", text, *match.span()))
            elif match.lastgroup == "sign":
                found.append(Token("sign", _SPELLINGS.get(text, text), *match.span()))
            elif match.lastgroup == "quoted":
                inside = text[1:-1].replace('""', '"') if text[0] == '"' else text[1:-1]
                found.append(Token("quoted", inside, *match.span()))
            elif match.lastgroup == "stray":
                problem = "Write != for 'is not'." if text == "!" else "This quote is not closed."
                raise RuleError(problem, self, match.start() + 1)
        end = found[-1].end if found else 0
        return [*found, Token("end", "", end, end)]


def quote(name: str) -> str:
    """An id or a column's name as a rule line needs it: in quotes unless it is a plain word."""
    plain = re.fullmatch(r"[\w./-]+", name) and name.lower() not in _KEYWORDS
    return name if plain else quote_text(name)


def quote_text(text: str) -> str:
    return '"' + " ".join(text.splitlines()).replace('"', '""') + '"'


def did_you_mean(typed: str, choices: Iterable[str], cutoff: float = 0.5) -> str:
    """A question that offers the nearest of ``choices``, after a space; or nothing."""
    spelling = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(typed[:200].casefold(), spelling, n=1, cutoff=cutoff)
    return f" Did you mean {quote(spelling[nearest[0]])}?" if nearest else ""


class Cursor:
    """A place among a line's tokens, which moves on as they are taken."""

    def __init__(self, line: Line) -> None:
        self.line, self.tokens, self.position = line, line.tokens(), 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    @property
    def after(self) -> Token:
        """The token after the next."""
        return self.tokens[min(self.position + 1, len(self.tokens) - 1)]

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, *spellings: str) -> bool:
        found = self.next.means(*spellings)
        self.position += found
        return found

    def expect(self, spelling: str, example: str) -> None:
        if not self.accept(spelling):
            raise self.missing(f"'{spelling}'", example)

    def error(self, token: Token, problem: str) -> RuleError:
        return RuleError(problem, self.line, token.start + 1)

    def missing(self, wanted: str, example: str) -> RuleError:
        found = "the line ends" if self.next.kind == "end" else f"found '{self.next.text[:40]}'"
        return self.error(self.next, f"Expected {wanted}, but {found}. Example: {example}")

    def name(self, wanted: str, example: str) -> Token:
        if self.next.kind not in ("word", "quoted"):
            raise self.missing(wanted, example)
        return self.take()

    def number(self, example: str) -> Token:
        if self.next.number is None or not math.isfinite(self.next.number):
            raise self.missing("a number", example)
        return self.take()

    def several(self, item: Callable[[], Item], *separators: str) -> list[Item]:
        items = [item()]
        while self.accept(*separators):
            items.append(item())
        return items

    def ids(self, noun: str = "stop") -> list[Token]:
        return self.several(lambda: self.name(f"a {noun}'s id", "together A4, A9"), ",", "and")

    def end(self, advice: str = _ON_COMMAS) -> None:
        if self.next.kind != "end":
            raise self.error(self.next, f"The rule should end here. {advice}")

    def opens_condition(self) -> bool:
        return self.next.means("(", "not") or self.after.means(*SIGNS, "in", "not")

    def opens_amount(self) -> bool:
        return self.next.number is not None or self.next.text.lower().startswith(OF_VEHICLE)

    def ends_vehicle(self) -> bool:
        """May is a name too, so ``may`` ends one only before ``take``."""
        may_take = self.next.means("may") and self.after.means("take")
        return may_take or self.next.means("and", "or", "take")

    def vehicle(self, noun: str) -> Token:
        """A vehicle's number, or all the words of its name, as one token."""
        wanted, example = f"a {noun}'s number or name", "pin A17 to 2"
        self.accept("vehicle", "vehicles")
        if self.ends_vehicle():
            raise self.missing(wanted, example)
        first = self.name(wanted, example)
        words = [first]
        while first.kind == self.next.kind == "word" and not self.ends_vehicle():
            if first.number is not None and self.next.number is not None:
                break  # two numbers that lack a comma, not a name
            words.append(self.take())
        return first._replace(text=" ".join(word.text for word in words), end=words[-1].end)
