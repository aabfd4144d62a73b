"""A recursive-descent parser for one rule line. Nothing that it reads is ever run.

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
from collections.abc import Callable
from typing import Literal, TypeVar

from roundsman._support.phrases import listing
from roundsman.rules import syntax
from roundsman.rules.tokens import OF_PLANS, OF_VEHICLE, Line, Nouns, RuleError, Token, did_you_mean

MAX_NESTING = 20

_MEASURES = ("sum", "count", "distinct")
_OPENINGS = ("pin", "together", "apart", "only", "must", "hold", *_MEASURES)
_SIGNS = ("<=", ">=", "==", "!=", "<", ">")
_MIRRORED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<", "==": "=="}

Item = TypeVar("Item")


def parse(line: Line, nouns: Nouns = OF_PLANS) -> syntax.Statement | None:
    """The line's statement, or None for a blank line or a comment. Raises `RuleError`."""
    parser = _Parser(line, nouns)
    if parser.next.kind == "end":
        return None
    statement = parser.statement()
    parser.finish(statement)
    return statement


def parse_stops(line: Line) -> syntax.Selection:
    """A line that holds only ids or a condition."""
    parser = _Parser(line, OF_PLANS)
    stops = parser.stops()
    parser.finish(stops)
    return stops


class _Parser:
    def __init__(self, line: Line, nouns: Nouns) -> None:
        self.line = line
        self.nouns = nouns
        self.tokens = line.tokens()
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

    def several(self, item: Callable[[], Item], *separators: str) -> tuple[Item, ...]:
        items = [item()]
        while self.accept(*separators):
            items.append(item())
        return tuple(items)

    def finish(self, statement: syntax.Statement | syntax.Selection) -> None:
        if self.next.kind == "end":
            return
        if isinstance(statement, syntax.Bound):
            advice = "Write one rule a line, and numbers like 1200.5, with no commas or units."
        elif self.tokens[0].means("pin"):
            advice = f"A pin names one {self.nouns.vehicle}. For a choice: only 1, 2 may take A17"
        else:
            advice = "Put commas between ids, and quotes around anything with a space in it."
        raise self.line.error(self.next, f"The rule should end here. {advice}")

    def statement(self) -> syntax.Statement:
        if self.accept("pin"):
            stops = self.stops()
            self.expect("to", "pin A17, A18 to 2")
            return syntax.Access(stops, (self.vehicle(),))
        if self.accept("only"):
            by_column = self.opens_condition()
            vehicles = (
                self.condition() if by_column else self.several(self.vehicle, ",", "and", "or")
            )
            for word in ("may", "take"):
                self.expect(word, 'only 1, 2 may take kind == "frozen"')
            return syntax.Access(self.stops(), vehicles)
        if self.accept("together"):
            return syntax.Together(self.stops())
        if self.accept("apart"):
            return syntax.Apart(self.stops(), self.stops() if self.accept("from") else None)
        if self.accept("must"):
            self.expect("serve", 'must serve priority == "high"')
            return syntax.MustServe(self.stops())
        if self.accept("hold"):
            return self.hold()
        if self.next.means(*_MEASURES) or self.opens_amount():
            return self.bound()
        openings = f"A rule starts with {listing(_OPENINGS, most=9, last='or')}."
        raise self.line.error(self.next, openings + did_you_mean(self.next.text, _OPENINGS))

    def hold(self) -> syntax.Hold:
        example = "hold 2 at 52.37, 4.89"
        self.accept("territory")
        if not re.fullmatch("[1-9][0-9]{0,8}", self.next.text):
            raise self.missing(f"a {self.nouns.territory}'s number", example)
        territory = self.take()
        self.expect("at", example)
        return syntax.Hold(territory, self.several(lambda: self.number(example), ","))

    def vehicle(self) -> syntax.Named:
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
        token = first._replace(text=" ".join(word.text for word in words), end=words[-1].end)
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", token.text)
        return syntax.Named(token, span and range(int(span[1]), int(span[2] or span[1]) + 1))

    def ends_vehicle(self) -> bool:
        """May is a name too, so ``may`` ends one only before ``take``."""
        return self.next.means("and", "or", "take") or (
            self.next.means("may") and self.after.means("take")
        )

    def opens_condition(self) -> bool:
        return self.next.means("(", "not") or self.after.means(*_SIGNS, "in", "not")

    def opens_amount(self) -> bool:
        return self.next.number is not None or self.next.text.lower().startswith(OF_VEHICLE)

    def stops(self) -> syntax.Selection:
        if self.opens_condition():
            return self.condition()
        wanted = f"a {self.nouns.stop}'s id"
        ids = self.several(lambda: self.name(wanted, "together A4, A9"), ",", "and")
        return syntax.Ids(ids)

    def condition(self) -> syntax.Condition:
        return self.junction("or", lambda: self.junction("and", self.test))

    def junction(
        self, word: Literal["and", "or"], part: Callable[[], syntax.Condition]
    ) -> syntax.Condition:
        parts = self.several(part, word)
        return parts[0] if len(parts) == 1 else syntax.Junction(word, parts)

    def test(self) -> syntax.Condition:
        if not self.next.means("not", "("):
            return self.comparison()
        if self.depth == MAX_NESTING:
            problem = f"Conditions may nest {MAX_NESTING} deep. Use fewer brackets."
            raise self.line.error(self.next, problem)
        self.depth += 1
        inner: syntax.Condition
        if self.take().means("not"):
            inner = syntax.Not(self.test())
        else:
            inner = self.condition()
            self.expect(")", "(floor > 3 or demand > 20)")
        self.depth -= 1
        return inner

    def comparison(self) -> syntax.Condition:
        example = 'kind == "frozen"'
        column = self.name("a column's name", example)
        if self.next.means(*_SIGNS):
            return syntax.ColumnTest(column, self.take().text, (self.name("a value", example),))
        negated = self.accept("not")
        if not self.accept("in"):
            raise self.missing("==, !=, <, <=, >, >= or 'in'", example)
        example = 'kind in ("frozen", "chilled")'
        self.expect("(", example)
        values = self.several(lambda: self.name("a value", example), ",")
        self.expect(")", example)
        return syntax.ColumnTest(column, "!=" if negated else "==", values)

    def bound(self) -> syntax.Bound:
        sides = []
        if self.opens_amount():
            amount, sign = self.amount(), self.sign()
            sides.append((sign._replace(text=_MIRRORED[sign.text]), amount))
        measure, column, condition = self.measure()
        if not sides or self.next.means(*_SIGNS):
            sides.append((self.sign(), self.amount()))
        spans = [(-math.inf, math.inf)]
        columns: dict[str, Token] = {}
        for sign, amount in sides:
            if amount.number is not None:
                spans.append(self.span(measure, sign, amount.number))
            elif measure.means("distinct") or sign.means("<", ">"):
                problem = "A vehicle's column bounds a sum or a count, with <=, >= or ==."
                raise self.line.error(amount, problem)
            else:
                columns |= {side: amount for side in ("<=", ">=") if sign.means(side, "==")}
        lower, upper = max(low for low, _ in spans), min(high for _, high in spans)
        if lower > upper:
            problem = f"No {self.nouns.trip} can meet this: nothing lies in its range."
            raise self.line.error(sides[-1][0], problem)
        return syntax.Bound(
            measure, column, condition, lower, upper, columns.get(">="), columns.get("<=")
        )

    def measure(self) -> tuple[Token, Token | None, syntax.Condition | None]:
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
