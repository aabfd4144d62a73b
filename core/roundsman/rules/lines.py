"""The grammar of rule lines, read by recursive descent into constraints. No line is ever run.

statement  = "pin" stops "to" vehicle
           | "only" (vehicle {"," vehicle} | condition) "may" "take" stops
           | "together" stops
           | "apart" stops ["from" stops]
           | "must" "serve" stops
           | "hold" number "at" number {"," number}
           | "effort" formula, which `legs` reads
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
import operator
import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count, listing, number
from roundsman.model import constraints as kinds
from roundsman.model.constraints import Constraints, Distinct, Limit
from roundsman.model.geometry import distances
from roundsman.rules.legs import Formula, read_formula
from roundsman.rules.parser import SIGNS, Cursor, HoldError, Token, did_you_mean, quote, quote_text
from roundsman.rules.table import FleetTable, StopTable, fold

MAX_NESTING = 20
MAX_VEHICLE = 100_000
# A held mean is off the map if every stop is farther from it than both of these.
_OFF_MAP_WIDTHS, _OFF_MAP_KM = 3.0, 100.0
_MEASURES = ("sum", "count", "distinct")
_OPENINGS = ("pin", "together", "apart", "only", "must", "hold", "effort", *_MEASURES)
_MIRRORED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<", "==": "=="}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass
class LineCompiler:
    """Turns one line into constraints that carry ``name``. Each method reads one part of it."""

    words: Cursor
    name: str
    table: StopTable
    vehicles: FleetTable
    notices: list[str] = field(default_factory=list)
    numbered: set[int] = field(default_factory=set)  # the vehicles that it gave by number, from 0
    columns: set[str] = field(default_factory=set)  # those that it read, the fleet's included

    def statement(self) -> Constraints:
        words = self.words
        if words.accept("pin"):
            stops = self.stops()
            words.expect("to", "pin A17, A18 to 2")
            vehicles, noun = self._vehicles(), self.table.nouns.vehicle
            words.end(f"A pin names one {noun}. For a choice: only 1, 2 may take A17")
            return self._ban(stops, vehicles)
        if words.accept("only"):
            return self._only()
        if words.next.means("together", "apart"):
            return self._link(words.take())
        if words.accept("must"):
            words.expect("serve", 'must serve priority == "high"')
            stops = self.stops()
            words.end()
            return Constraints(must_serve=(kinds.Required(self.name, stops),) if len(stops) else ())
        if words.accept("hold"):
            return Constraints(holds=(self._hold(),))
        if words.next.means(*_MEASURES) or words.opens_amount():
            return self._bound()
        openings = f"A rule starts with {listing(_OPENINGS, most=10, last='or')}."
        raise words.error(words.next, openings + did_you_mean(words.next.text, _OPENINGS))

    def formula(self) -> Formula:
        """An ``effort`` line. Its columns count as unread, since no plan can break it."""
        reader = replace(self, columns=set())

        def column(token: Token, numbers: bool) -> str:
            if numbers:
                reader._numbers(token)
            return reader._column(token)

        self.words.take()
        return read_formula(self.words, column)

    def _only(self) -> Constraints:
        words = self.words
        if words.opens_condition():
            vehicles = np.flatnonzero(self._on_fleet(words.next)._condition())
        else:
            vehicles = np.concatenate(words.several(self._vehicles, ",", "and", "or"))
        for word in ("may", "take"):
            words.expect(word, 'only 1, 2 may take kind == "frozen"')
        stops = self.stops()
        words.end()
        return self._ban(stops, vehicles)

    def _ban(self, stops: IntArray, vehicles: IntArray) -> Constraints:
        """The entry after the last allowed vehicle is False, and stands for all the rest."""
        allowed = np.isin(np.arange(vehicles.max(initial=-1) + 2), vehicles)
        return Constraints(bans=(kinds.Ban(self.name, stops, allowed),) if len(stops) else ())

    def _vehicles(self) -> IntArray:
        """Digits are a number, unless they are a name and are quoted or beyond the fleet."""
        size, vehicle = self.vehicles.fleet.size, self.table.nouns.vehicle
        token = self.words.vehicle(vehicle)
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", token.text)
        numbers = span and range(int(span[1]), int(span[2] or span[1]) + 1)  # from 1
        in_fleet = numbers and numbers[0] >= 1 and numbers[-1] <= (size or MAX_VEHICLE)
        called = self.vehicles.called(token.text) if token.kind == "quoted" or not in_fleet else []
        if numbers and in_fleet and not called:
            self.numbered.update(each - 1 for each in numbers)
            return np.arange(numbers.start - 1, numbers.stop - 1)
        # The cursor drops a leading "vehicle", which may be part of the name.
        if called := called or self.vehicles.called(f"vehicle {token.text}"):
            return np.array(called)
        if numbers and size is not None and numbers[-1] > size:
            problem = (
                f"There is no {vehicle} {numbers[-1]}: there are only {size}. "
                f"Name another, or use more {vehicle}s."
            )
        elif numbers is not None:
            problem = f"{vehicle.capitalize()}s count up from 1, to {MAX_VEHICLE:,}."
        elif not self.vehicles.fleet.has_names:
            problem = f"Expected a number, since no {vehicle} has a name. Example: pin A17 to 2"
        else:
            names = self.vehicles.rows.ids
            others = did_you_mean(token.text, names) or f" There are {listing(names)}."
            problem = f"No vehicle is called {quote(token.text[:60])}.{others}"
        raise self.words.error(token, problem)

    def _on_fleet(self, token: Token) -> "LineCompiler":
        if self.vehicles.fleet.table is None:
            raise self.words.error(token, "A vehicle's columns come from a fleet table. Add one.")
        return replace(self, table=self.vehicles.rows)

    def _hold(self) -> kinds.Hold:
        words, example = self.words, "hold 2 at 52.37, 4.89"
        words.accept("territory")
        if not re.fullmatch("[1-9][0-9]{0,8}", words.next.text):
            raise words.missing(f"a {self.table.nouns.territory}'s number", example)
        which = words.take()
        words.expect("at", example)
        place = words.several(lambda: words.number(example), ",")
        words.end()
        territory, most = int(which.text), self.vehicles.fleet.total_trips
        name = f"{self.table.nouns.territory} {territory}"
        if territory > most:
            problem = (
                f"There is no {name} to hold: there are at most {most:,.0f}. "
                "Remove this line, or ask for more."
            )
            raise HoldError(problem, words.line, which.start + 1)
        position = tuple(float(token.text) for token in place)
        bounds = self.table.position_bounds
        if len(position) != len(bounds) or (np.abs(position) > bounds).any():
            on_globe = bounds == (90, 180)
            wanted = "latitude and longitude" if on_globe else count(len(bounds), "coordinate")
            problem = f"Give the mean's {wanted}, with decimal points."
            raise HoldError(problem, words.line, place[0].start + 1)
        if (stops := self.table.source) is not None:
            gaps = distances(stops.coordinates, np.array(position), stops.geographic)
            width = distances(stops.coordinates, stops.coordinates[gaps.argmin()], stops.geographic)
            if gaps.min() > max(_OFF_MAP_WIDTHS * width.max(), _OFF_MAP_KM * stops.geographic) > 0:
                problem = (
                    f"This holds {name} off the map, {number(gaps.min())}"
                    f"{' km' * stops.geographic} from the nearest stop. "
                    "Remove this line, or correct its position."
                )
                raise HoldError(problem, words.line, place[0].start + 1)
        return kinds.Hold(self.name, territory - 1, position)

    def _link(self, verb: Token) -> Constraints:
        words, listed = self.words, not self.words.opens_condition()
        stops = self.stops()
        others = self.stops() if verb.means("apart") and words.accept("from") else None
        words.end()
        if others is not None:
            return self._two_sides(stops, others)
        if listed and len(stops) < 2:
            problem = f"Name at least two different {self.table.nouns.stop}s, with commas between."
            raise words.error(words.tokens[-2], problem)
        link = kinds.Together if verb.means("together") else kinds.Apart
        return Constraints.of(link(self.name, stops)) if len(stops) > 1 else Constraints()

    def _two_sides(self, ours: IntArray, theirs: IntArray) -> Constraints:
        """Each side is a code, and a trip may hold one code."""
        codes = np.full(len(self.table), -1, dtype=np.int64)
        codes[ours] = 0
        both = theirs[codes[theirs] == 0]
        if len(both):
            problem = f"Both sides hold {listing(self.table.ids[both])}. Keep each to one side."
            raise self.words.error(self.words.tokens[0], problem)
        codes[theirs] = 1
        return Constraints(distinct=(Distinct(self.name, codes, upper=1),))

    def _bound(self) -> Constraints:
        words, sides = self.words, []
        if words.opens_amount():
            amount, sign = self._amount(), self._sign()
            sides.append((sign._replace(text=_MIRRORED[sign.text]), amount))
        measure, column, counted = self._measure()
        if not sides or words.next.means(*SIGNS):
            sides.append((self._sign(), self._amount()))
        words.end("Write one rule a line, and numbers like 1200.5, with no commas or units.")
        lower, most = -math.inf, math.inf
        floors, ceilings = np.array([-np.inf]), np.array([np.inf])  # over vehicles
        for sign, amount in sides:
            if amount.number is not None:
                low, high = self._span(measure, sign, amount.number)
                lower, most = max(lower, low), min(most, high)
            elif measure.means("distinct") or sign.means("<", ">"):
                problem = "A vehicle's column bounds a sum or a count, with <=, >= or ==."
                raise words.error(amount, problem)
            else:
                cells = self._on_fleet(amount)._numbers(amount)  # a blank is NaN, and sets no bound
                ceilings = ceilings if sign.means(">=") else np.fmin(ceilings, cells)
                floors = floors if sign.means("<=") else np.fmax(floors, cells)
        if lower > most:
            problem = f"No {self.table.nouns.trip} can meet this: nothing lies in its range."
            raise words.error(sides[-1][0], problem)
        if column is not None and measure.means("distinct"):
            codes = self._codes(column, counted)
            return Constraints.of(Distinct(self.name, codes, most, max(lower, 0.0)))
        values = counted.astype(np.float64) if column is None else self._amounts(column, counted)
        limits = [Limit(self.name, values, np.minimum(ceilings, most), lower)]
        if np.isfinite(floors).any():
            limits.append(Limit(f"{self.name} (least)", -values, -floors, negated=True))
        return Constraints.of(*limits)

    def _measure(self) -> tuple[Token, Token | None, BoolArray]:
        """The word sum, count or distinct, its column if it takes one, and the stops that count."""
        words, column = self.words, None
        if not words.next.means(*_MEASURES):
            raise words.missing("sum, count or distinct", "10 <= count() <= 40")
        measure = words.take()
        example = "count() <= 40" if measure.means("count") else f"{measure.text}(volume) <= 12"
        words.expect("(", example)
        if measure.means("count"):
            words.accept("where", "if")
            only_some = not words.next.means(")")
        else:
            column = words.name("a column's name", example)
            only_some = words.accept("where", "if", ",")
            example = f'{measure.text}("box size" where kind == "frozen") <= 12'
        counted = self._condition() if only_some else np.ones(len(self.table), dtype=bool)
        words.expect(")", example)
        return measure, column, counted

    def _sign(self) -> Token:
        if not self.words.next.means(*_MIRRORED):
            raise self.words.missing("<=, >= or ==", "count() <= 40")
        return self.words.take()

    def _amount(self) -> Token:
        of_vehicle = self.words.opens_amount() and self.words.next.number is None
        return self.words.take() if of_vehicle else self.words.number("sum(volume) <= 12.5")

    def _span(self, measure: Token, sign: Token, amount: float) -> tuple[float, float]:
        """The least and the most that ``measure sign amount`` allows."""
        least = most = amount
        if not measure.means("sum"):
            least = math.floor(amount) + 1 if sign.means(">") else math.ceil(amount)
            most = math.ceil(amount) - 1 if sign.means("<") else math.floor(amount)
        elif sign.means("<", ">"):
            problem = f"A sum may reach its limit exactly. Write {sign.text}= instead."
            raise self.words.error(sign, problem)
        return (
            -math.inf if sign.means("<", "<=") else float(least),
            math.inf if sign.means(">", ">=") else float(most),
        )

    def _codes(self, token: Token, counted: BoolArray) -> IntArray:
        column = self._column(token)
        texts = self.table.texts(column)
        numeric = self.table.holds_numbers(column)
        values = pd.Series(self.table.numbers(column)) if numeric else texts
        return pd.factorize(values.where(counted & (texts != "")))[0].astype(np.int64)

    def _amounts(self, token: Token, counted: BoolArray) -> FloatArray:
        values = np.where(counted, self._numbers(token, counted), 0.0)
        if blanks := int(np.isnan(values).sum()):
            blank = f"{quote(token.text)} is blank for {count(blanks, self.table.nouns.stop)}"
            self._notice(f"{blank}, which counts as 0.")
        return np.nan_to_num(values)

    def stops(self) -> IntArray:
        if self.words.opens_condition():
            return np.flatnonzero(self._condition())
        return np.unique([self._stop(token) for token in self.words.ids(self.table.nouns.stop)])

    def _stop(self, token: Token) -> int:
        self._check_ids(token)
        name, noun = token.text.strip(), self.table.nouns.stop
        stops = self.table.stops_by_id.get(name, [])
        if len(stops) == 1:
            return stops[0]
        if stops:
            problem = (
                f"{len(stops)} {noun}s have the id {quote(name)}. Give each an id of its own, "
                f"or write id == {quote_text(name)} for all of them."
            )
        elif name in self.table.unplanned:
            problem = f"{quote(name)} is not a stop: {self.table.unplanned[name]}."
        else:
            nearest = did_you_mean(name, self.table.stops_by_id)
            examples = f" Ids look like {listing(map(quote, self.table.ids[:2]))}."
            problem = f"No {noun} has the id {quote(name[:60])}.{nearest or examples}"
        raise self.words.error(token, problem)

    def _condition(self, depth: int = 0) -> BoolArray:
        def all_hold() -> BoolArray:
            return np.all(self.words.several(lambda: self._test(depth), "and"), axis=0)

        return np.any(self.words.several(all_hold, "or"), axis=0)

    def _test(self, depth: int) -> BoolArray:
        words = self.words
        if not words.next.means("not", "("):
            return self._comparison()
        if depth == MAX_NESTING:
            problem = f"Conditions may nest {MAX_NESTING} deep. Use fewer brackets."
            raise words.error(words.next, problem)
        if words.take().means("not"):
            return ~self._test(depth + 1)
        met = self._condition(depth + 1)
        words.expect(")", "(floor > 3 or demand > 20)")
        return met

    def _comparison(self) -> BoolArray:
        words, example = self.words, 'kind == "frozen"'
        column = words.name("a column's name", example)
        if words.next.means(*_ORDERINGS):
            sign, value = words.take().text, words.name("a value", example)
            numbers = self._numbers(column)
            if value.number is None:
                problem = f"{sign} needs a number, without quotes. For text use == or 'in'."
                raise words.error(value, problem)
            return np.asarray(_ORDERINGS[sign](numbers, value.number))
        if words.next.means("==", "!="):
            negated, values = words.take().means("!="), [words.name("a value", example)]
        else:
            negated = words.accept("not")
            if not words.accept("in"):
                raise words.missing("==, !=, <, <=, >, >= or 'in'", example)
            example = 'kind in ("frozen", "chilled")'
            words.expect("(", example)
            values = words.several(lambda: words.name("a value", example), ",")
            words.expect(")", example)
        return self._equal(self._column(column), values) ^ negated

    def _equal(self, column: str, values: list[Token]) -> BoolArray:
        """Cells equal to any value as text or, in a column of numbers, as a number."""
        texts = self.table.texts(column)
        equal = texts.isin([fold(value.text) for value in values]).to_numpy()
        numbers = [value.number for value in values if value.number is not None]
        if numbers and self.table.holds_numbers(column):
            equal = equal | np.isin(self.table.numbers(column), numbers)
        present = set(texts[equal])
        absent = [v.text for v in values if v.number is None and fold(v.text) not in present]
        if absent or not present:
            value = absent[0] if absent else values[0].text
            nearest = did_you_mean(value, texts.unique()[:1000], cutoff=0.7)
            self._notice(
                f"no {self.table.nouns.stop} has {quote(column)} == {quote_text(value)}.{nearest}"
            )
        return np.asarray(equal)

    def _column(self, token: Token) -> str:
        column = self.table.find_column(token.text)
        if column is None:
            columns = self.table.columns
            nearest = did_you_mean(token.text, columns)
            others = f" There are {listing(map(quote, columns), most=12)}."
            problem = f"There is no column {quote(token.text[:60])}.{nearest or others}"
            raise self.words.error(token, self.table.without_columns or problem)
        if column == "id":
            self._check_ids(token)
        self.columns.add(column)
        return column

    def _check_ids(self, token: Token) -> None:
        if self.table.without_ids:
            raise self.words.error(token, self.table.without_ids)

    def _numbers(self, token: Token, needed: BoolArray | bool = True) -> FloatArray:
        """The column, in which the ``needed`` cells must be numbers or blank."""
        column = self._column(token)
        wrong = needed & self.table.non_numbers(column)
        if wrong.any():
            stop = int(wrong.argmax())
            cell = quote_text(str(self.table.cells[column].iloc[stop])[:60])
            problem = (
                f"This needs numbers, but {self.table.nouns.stop} {self.table.ids[stop]} has "
                f"{cell} in {quote(column)}. Correct that cell, or use another column."
            )
            raise self.words.error(token, problem)
        return self.table.numbers(column)

    def _notice(self, text: str) -> None:
        self.notices.append(f"{self.words.line.place}: {text}")
