"""A parsed rule line applied to the stops."""

import operator
import re
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count, listing, number
from roundsman.model import constraints as kinds
from roundsman.model.constraints import Constraints, Distinct, Limit
from roundsman.model.geometry import distances
from roundsman.rules import parser
from roundsman.rules.parser import HoldError, Line, Token, did_you_mean, quote, quote_text
from roundsman.rules.table import FleetTable, StopTable, fold

MAX_VEHICLE = 100_000
# A held mean is off the map if every stop is farther from it than both of these.
_OFF_MAP_WIDTHS, _OFF_MAP_KM = 3.0, 100.0
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass
class LineCompiler:
    """Turns one line's statement into constraints that carry ``name``."""

    line: Line
    name: str
    table: StopTable
    vehicles: FleetTable
    notices: list[str] = field(default_factory=list)
    numbered: set[int] = field(default_factory=set)  # the vehicles that it gave by number, from 0
    columns: set[str] = field(default_factory=set)  # those that it read, the fleet's included

    def compile(self, statement: parser.Statement) -> Constraints:
        if isinstance(statement, parser.Bound):
            return self._bound(statement)
        if isinstance(statement, parser.HoldMean):
            return Constraints(holds=(self._hold(statement),))
        verb, named, others = statement
        stops = self.select(named)
        if verb == "serve":
            return Constraints(must_serve=(kinds.Required(self.name, stops),) if len(stops) else ())
        if others is not None and verb == "only":
            ban = kinds.Ban(self.name, stops, self._allowed(others))
            return Constraints(bans=(ban,) if len(stops) else ())
        if others is not None:
            return self._two_sides(stops, self.select(others))
        if isinstance(named, list) and len(stops) < 2:
            problem = f"Name at least two different {self.table.nouns.stop}s, with commas between."
            raise self.line.error(named[-1], problem)
        link = kinds.Together if verb == "together" else kinds.Apart
        return Constraints.of(link(self.name, stops)) if len(stops) > 1 else Constraints()

    def _allowed(self, vehicles: parser.Selection) -> BoolArray:
        """The entry after the last allowed vehicle is False, and stands for all the rest."""
        if isinstance(vehicles, list):
            numbers = np.concatenate([self._vehicles(token) for token in vehicles])
        else:
            numbers = self._on_fleet(self.line.tokens()[1]).select(vehicles)
        return np.isin(np.arange(numbers.max(initial=-1) + 2), numbers)

    def _vehicles(self, token: Token) -> IntArray:
        """Digits are a number, unless they are a name and are quoted or beyond the fleet."""
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", token.text)
        numbers = span and range(int(span[1]), int(span[2] or span[1]) + 1)  # from 1
        size, vehicle = self.vehicles.fleet.size, self.table.nouns.vehicle
        in_fleet = numbers and numbers[0] >= 1 and numbers[-1] <= (size or MAX_VEHICLE)
        called = self.vehicles.called(token.text) if token.kind == "quoted" or not in_fleet else []
        if numbers and in_fleet and not called:
            self.numbered.update(each - 1 for each in numbers)
            return np.arange(numbers.start - 1, numbers.stop - 1)
        # The parser drops a leading "vehicle", which may be part of the name.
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
        raise self.line.error(token, problem)

    def _on_fleet(self, token: Token) -> "LineCompiler":
        if self.vehicles.fleet.table is None:
            raise self.line.error(token, "A vehicle's columns come from a fleet table. Add one.")
        return replace(self, table=self.vehicles.rows)

    def _hold(self, hold: parser.HoldMean) -> kinds.Hold:
        territory, most = int(hold.territory.text), self.vehicles.fleet.total_trips
        name = f"{self.table.nouns.territory} {territory}"
        if territory > most:
            problem = (
                f"There is no {name} to hold: there are at most {most:,.0f}. "
                "Remove this line, or ask for more."
            )
            raise HoldError(problem, self.line, hold.territory.start + 1)
        position = tuple(float(token.text) for token in hold.position)
        bounds = self.table.position_bounds
        if len(position) != len(bounds) or (np.abs(position) > bounds).any():
            on_globe = bounds == (90, 180)
            wanted = "latitude and longitude" if on_globe else count(len(bounds), "coordinate")
            problem = f"Give the mean's {wanted}, with decimal points."
            raise HoldError(problem, self.line, hold.position[0].start + 1)
        if (stops := self.table.source) is not None:
            gaps = distances(stops.coordinates, np.array(position), stops.geographic)
            width = distances(stops.coordinates, stops.coordinates[gaps.argmin()], stops.geographic)
            if gaps.min() > max(_OFF_MAP_WIDTHS * width.max(), _OFF_MAP_KM * stops.geographic) > 0:
                problem = (
                    f"This holds {name} off the map, {number(gaps.min())}"
                    f"{' km' * stops.geographic} from the nearest stop. "
                    "Remove this line, or correct its position."
                )
                raise HoldError(problem, self.line, hold.position[0].start + 1)
        return kinds.Hold(self.name, territory - 1, position)

    def _two_sides(self, ours: IntArray, theirs: IntArray) -> Constraints:
        """Each side is a code, and a trip may hold one code."""
        codes = np.full(len(self.table), -1, dtype=np.int64)
        codes[ours] = 0
        both = theirs[codes[theirs] == 0]
        if len(both):
            problem = f"Both sides hold {listing(self.table.ids[both])}. Keep each to one side."
            raise self.line.error(self.line.tokens()[0], problem)
        codes[theirs] = 1
        return Constraints(distinct=(Distinct(self.name, codes, upper=1),))

    def _bound(self, bound: parser.Bound) -> Constraints:
        counted = np.ones(len(self.table), dtype=bool)
        if bound.condition is not None:
            counted = self._test(bound.condition)
        if bound.column is not None and bound.measure.means("distinct"):
            codes = self._codes(bound.column, counted)
            distinct = Distinct(self.name, codes, bound.upper, max(bound.lower, 0.0))
            return Constraints(distinct=(distinct,))
        values = counted * 1.0 if bound.column is None else self._amounts(bound.column, counted)
        upper, floors = np.array([bound.upper]), np.array([-np.inf])
        for sign, column in bound.by_vehicle:
            cells = self._on_fleet(column)._numbers(column)  # a blank one is NaN, and sets no bound
            upper = upper if sign.means(">=") else np.fmin(upper, cells)
            floors = floors if sign.means("<=") else np.fmax(floors, cells)
        limits = [Limit(self.name, values, upper, bound.lower)]
        if np.isfinite(floors).any():
            limits.append(Limit(f"{self.name} (least)", -values, -floors, negated=True))
        return Constraints(limits=tuple(limits))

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

    def select(self, selection: parser.Selection) -> IntArray:
        if isinstance(selection, list):
            return np.unique([self._stop(token) for token in selection]).astype(np.int64)
        return np.flatnonzero(self._test(selection))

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
        raise self.line.error(token, problem)

    def _test(self, condition: parser.Condition) -> BoolArray:
        if isinstance(condition, parser.Junction):
            parts = map(self._test, condition.conditions)
            met = reduce(np.logical_or if condition.word == "or" else np.logical_and, parts)
            return ~met if condition.word == "not" else met
        column, sign, values = condition
        if sign not in _ORDERINGS:
            equal = self._equal(self._column(column), values)
            return equal if sign == "==" else ~equal
        numbers = self._numbers(column)
        if values[0].number is None:
            problem = f"{sign} needs a number, without quotes. For text use == or 'in'."
            raise self.line.error(values[0], problem)
        return np.asarray(_ORDERINGS[sign](numbers, values[0].number))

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
            raise self.line.error(token, self.table.without_columns or problem)
        if column == "id":
            self._check_ids(token)
        self.columns.add(column)
        return column

    def _check_ids(self, token: Token) -> None:
        if self.table.without_ids:
            raise self.line.error(token, self.table.without_ids)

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
            raise self.line.error(token, problem)
        return self.table.numbers(column)

    def _notice(self, text: str) -> None:
        self.notices.append(f"{self.line.source}, line {self.line.number}: {text}")
