"""A rule line cut into words, quoted text and signs, each knowing where it stands."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, NamedTuple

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
        self.problem = problem
        self.line = line
        self.column = column

    @property
    def place(self) -> str:
        return f"{self.line.source}, line {self.line.number}, column {self.column}"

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
        return f"{self.line.source}, line {self.line.number}: {self.problem}"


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

    def error(self, token: Token, problem: str) -> RuleError:
        return RuleError(problem, self, token.start + 1)

    def tokens(self) -> list[Token]:
        """The line without its comment, closed by an ``end`` token."""
        if len(self.text) > MAX_LINE_LENGTH:
            problem = f"A line may have {MAX_LINE_LENGTH:,} characters. Split it in two."
            raise RuleError(problem, self, MAX_LINE_LENGTH + 1)
        found = list(self._scan())
        end = found[-1].end if found else 0
        return [*found, Token("end", "", end, end)]

    def _scan(self) -> Iterator[Token]:
        for match in _TOKEN.finditer(self.text):
            text = match.group()
            if match.lastgroup == "word":
                yield Token("word", text, *match.span())
            elif match.lastgroup == "sign":
                yield Token("sign", _SPELLINGS.get(text, text), *match.span())
            elif match.lastgroup == "quoted":
                inside = text[1:-1].replace('""', '"') if text[0] == '"' else text[1:-1]
                yield Token("quoted", inside, *match.span())
            elif match.lastgroup == "stray":
                problem = "Write != for 'is not'." if text == "!" else "This quote is not closed."
                raise RuleError(problem, self, match.start() + 1)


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
