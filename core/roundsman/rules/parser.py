"""A rule line cut into tokens, and parsed by recursive descent. Nothing that it reads is ever run.

statement  = "pin" stops "to" vehicle
           | "only" (vehicle {"," vehicle} | condition) "may" "take" stops
           | "together" stops
           | "apart" stops ["from" stops]
           | "must" "serve" stops
           | "hold" number "at" number {"," number}
           | [amount sign] measure [sign amount]
vehicle    = number | number "-" number | name {word}
amount     = number | "vehicle." column
measure    = "count" "(" [condition] ")"
           | ("sum" | "distinct") "(" column ["where" condition] ")"
stops      = id {"," id} | condition
condition  = all {"or" all}
all        = test {"and" test}
test       = "not" test | "(" condition ")" | column sign value
           | column ["not"] "in" "(" value {"," value} ")"
"""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, NamedTuple, TypeVar

from roundsman._support.phrases import listing
from roundsman.errors import InputError

MAX_NESTING = 20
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
_MEASURES = ("sum", "count", "distinct")
_OPENINGS = ("pin", "together", "apart", "only", "must", "hold", *_MEASURES)
_SIGNS = ("<=", ">=", "==", "!=", "<", ">")
_MIRRORED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<", "==": "=="}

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


class ColumnTest(NamedTuple):
    """``kind == "frozen"``. With several values, ``==`` asks for any of them."""

    column: Token
    sign: str
    values: list[Token]


class Junction(NamedTuple):
    word: str  # "and" or "or" of the conditions, or "not" of the only one
    conditions: list["Condition"]


Condition = ColumnTest | Junction
Selection = list[Token] | Condition  # stops by their ids, vehicles by their numbers or names


class OnStops(NamedTuple):
    """A rule on the stops that it selects."""

    verb: str  # "only", which stands for ``pin`` too; "together", "apart" or "serve"
    stops: Selection
    others: Selection | None = None  # the vehicles of ``only``, or the stops after ``from``


class Bound(NamedTuple):
    """``lower <= measure(column where condition) <= upper`` on every trip."""

    measure: Token  # sum, count or distinct
    column: Token | None
    condition: Condition | None
    lower: float
    upper: float
    by_vehicle: list[tuple[Token, Token]]  # further bounds: a sign, and a column of the fleet


class HoldMean(NamedTuple):
    territory: Token
    position: list[Token]


Statement = OnStops | Bound | HoldMean


def parse(line: Line, nouns: Nouns = OF_PLANS) -> Statement | None:
    """The line's statement, or None for a blank line or a comment. Raises `RuleError`."""
    parser = _Parser(line, nouns)
    return None if parser.next.kind == "end" else parser.whole(parser.statement)


def parse_stops(line: Line) -> Selection:
    """A line that holds only ids or a condition."""
    parser = _Parser(line, OF_PLANS)
    return parser.whole(parser.stops)


class _Parser:
    def __init__(self, line: Line, nouns: Nouns) -> None:
        self.line, self.nouns, self.tokens = line, nouns, line.tokens()
        self.position = 0
        self.depth = 0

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

    def missing(self, wanted: str, example: str) -> RuleError:
        found = "the line ends" if self.next.kind == "end" else f"found '{self.next.text[:40]}'"
        return self.line.error(self.next, f"Expected {wanted}, but {found}. Example: {example}")

    def name(self, wanted: str, example: str) -> Token:
        if self.next.kind not in ("word", "quoted"):
            raise self.missing(wanted, example)
        return self.take()

    def several(self, item: Callable[[], Item], *separators: str) -> list[Item]:
        items = [item()]
        while self.accept(*separators):
            items.append(item())
        return items

    def whole(self, item: Callable[[], Item]) -> Item:
        """The item, which nothing may follow."""
        found = item()
        if self.next.kind == "end":
            return found
        if isinstance(found, Bound):
            advice = "Write one rule a line, and numbers like 1200.5, with no commas or units."
        elif self.tokens[0].means("pin"):
            advice = f"A pin names one {self.nouns.vehicle}. For a choice: only 1, 2 may take A17"
        else:
            advice = "Put commas between ids, and quotes around anything with a space in it."
        raise self.line.error(self.next, f"The rule should end here. {advice}")

    def statement(self) -> Statement:
        if self.accept("pin"):
            stops = self.stops()
            self.expect("to", "pin A17, A18 to 2")
            return OnStops("only", stops, [self.vehicle()])
        if self.accept("only"):
            vehicles = self.selection(self.vehicle, "or")
            for word in ("may", "take"):
                self.expect(word, 'only 1, 2 may take kind == "frozen"')
            return OnStops("only", self.stops(), vehicles)
        if self.accept("together"):
            return OnStops("together", self.stops())
        if self.accept("apart"):
            return OnStops("apart", self.stops(), self.stops() if self.accept("from") else None)
        if self.accept("must"):
            self.expect("serve", 'must serve priority == "high"')
            return OnStops("serve", self.stops())
        if self.accept("hold"):
            return self.hold()
        if self.next.means(*_MEASURES) or self.opens_amount():
            return self.bound()
        openings = f"A rule starts with {listing(_OPENINGS, most=9, last='or')}."
        raise self.line.error(self.next, openings + did_you_mean(self.next.text, _OPENINGS))

    def hold(self) -> HoldMean:
        example = "hold 2 at 52.37, 4.89"
        self.accept("territory")
        if not re.fullmatch("[1-9][0-9]{0,8}", self.next.text):
            raise self.missing(f"a {self.nouns.territory}'s number", example)
        territory = self.take()
        self.expect("at", example)
        return HoldMean(territory, self.several(lambda: self.number(example), ","))

    def vehicle(self) -> Token:
        wanted, example = f"a {self.nouns.vehicle}'s number or name", "pin A17 to 2"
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

    def ends_vehicle(self) -> bool:
        """May is a name too, so ``may`` ends one only before ``take``."""
        return self.next.means("and", "or", "take") or (
            self.next.means("may") and self.after.means("take")
        )

    def opens_amount(self) -> bool:
        return self.next.number is not None or self.next.text.lower().startswith(OF_VEHICLE)

    def stops(self) -> Selection:
        return self.selection(lambda: self.name(f"a {self.nouns.stop}'s id", "together A4, A9"))

    def selection(self, name: Callable[[], Token], *separators: str) -> Selection:
        """A condition, or else names with commas, "and" or these separators between them."""
        if self.next.means("(", "not") or self.after.means(*_SIGNS, "in", "not"):
            return self.condition()
        return self.several(name, ",", "and", *separators)

    def condition(self) -> Condition:
        return self.junction("or", lambda: self.junction("and", self.test))

    def junction(self, word: str, part: Callable[[], Condition]) -> Condition:
        parts = self.several(part, word)
        return parts[0] if len(parts) == 1 else Junction(word, parts)

    def test(self) -> Condition:
        if not self.next.means("not", "("):
            return self.comparison()
        if self.depth == MAX_NESTING:
            problem = f"Conditions may nest {MAX_NESTING} deep. Use fewer brackets."
            raise self.line.error(self.next, problem)
        self.depth += 1
        inner: Condition
        if self.take().means("not"):
            inner = Junction("not", [self.test()])
        else:
            inner = self.condition()
            self.expect(")", "(floor > 3 or demand > 20)")
        self.depth -= 1
        return inner

    def comparison(self) -> Condition:
        example = 'kind == "frozen"'
        column = self.name("a column's name", example)
        if self.next.means(*_SIGNS):
            return ColumnTest(column, self.take().text, [self.name("a value", example)])
        negated = self.accept("not")
        if not self.accept("in"):
            raise self.missing("==, !=, <, <=, >, >= or 'in'", example)
        example = 'kind in ("frozen", "chilled")'
        self.expect("(", example)
        values = self.several(lambda: self.name("a value", example), ",")
        self.expect(")", example)
        return ColumnTest(column, "!=" if negated else "==", values)

    def bound(self) -> Bound:
        sides = []
        if self.opens_amount():
            amount, sign = self.amount(), self.sign()
            sides.append((sign._replace(text=_MIRRORED[sign.text]), amount))
        measure, column, condition = self.measure()
        if not sides or self.next.means(*_SIGNS):
            sides.append((self.sign(), self.amount()))
        spans, by_vehicle = [(-math.inf, math.inf)], []
        for sign, amount in sides:
            if amount.number is not None:
                spans.append(self.span(measure, sign, amount.number))
            elif measure.means("distinct") or sign.means("<", ">"):
                problem = "A vehicle's column bounds a sum or a count, with <=, >= or ==."
                raise self.line.error(amount, problem)
            else:
                by_vehicle.append((sign, amount))
        lower, upper = max(low for low, _ in spans), min(high for _, high in spans)
        if lower > upper:
            problem = f"No {self.nouns.trip} can meet this: nothing lies in its range."
            raise self.line.error(sides[-1][0], problem)
        return Bound(measure, column, condition, lower, upper, by_vehicle)

    def measure(self) -> tuple[Token, Token | None, Condition | None]:
        if not self.next.means(*_MEASURES):
            raise self.missing("sum, count or distinct", "10 <= count() <= 40")
        measure, column, condition = self.take(), None, None
        example = "count() <= 40" if measure.means("count") else f"{measure.text}(volume) <= 12"
        self.expect("(", example)
        if measure.means("count"):
            self.accept("where", "if")
            condition = None if self.next.means(")") else self.condition()
        else:
            column = self.name("a column's name", example)
            condition = self.condition() if self.accept("where", "if", ",") else None
            example = f'{measure.text}("box size" where kind == "frozen") <= 12'
        self.expect(")", example)
        return measure, column, condition

    def sign(self) -> Token:
        if not self.next.means(*_MIRRORED):
            raise self.missing("<=, >= or ==", "count() <= 40")
        return self.take()

    def amount(self) -> Token:
        of_vehicle = self.opens_amount() and self.next.number is None
        return self.take() if of_vehicle else self.number("sum(volume) <= 12.5")

    def number(self, example: str) -> Token:
        if self.next.number is None or not math.isfinite(self.next.number):
            raise self.missing("a number", example)
        return self.take()

    def span(self, measure: Token, sign: Token, amount: float) -> tuple[float, float]:
        """The least and the most that ``measure sign amount`` allows."""
        if measure.means("sum"):
            if sign.means("<", ">"):
                problem = f"A sum may reach its limit exactly. Write {sign.text}= instead."
                raise self.line.error(sign, problem)
            least = most = amount
        else:
            least = math.floor(amount) + 1 if sign.means(">") else math.ceil(amount)
            most = math.ceil(amount) - 1 if sign.means("<") else math.floor(amount)
        return (
            -math.inf if sign.means("<", "<=") else float(least),
            math.inf if sign.means(">", ">=") else float(most),
        )
