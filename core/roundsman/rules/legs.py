"""What a leg costs by the user's own definition: an ``effort`` line, or a function.

formula = ["-"] term {("+" | "-") term}
term    = factor {"*" factor | "/" number}
factor  = number | "distance" | "minutes" | ("rise" | "fall" | "change") "(" column ")"
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray, TextArray
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.model.fleet import Depot
from roundsman.model.geometry import distances
from roundsman.model.travel import Measure, Places, TableTravel, Travel
from roundsman.rules.parser import Cursor, Line, RuleError, Token, did_you_mean, quote
from roundsman.rules.table import StopTable, fold

MOST_STOPS = 4000  # for an effort in Python, which is asked about every leg
EXAMPLE = "effort distance + 8 * rise(elevation) + 2 * change(district)"
_OF_A_LEG, _OF_A_COLUMN = ("distance", "minutes"), ("rise", "fall", "change")
_PIECE = re.compile(r"[0-9.]+(?:[eE][+-]?[0-9]+)?|\w+|\S")
_LEGS_AT_ONCE = 250_000
_DEAREST = 1e15  # so that sums of squares stay finite


class Factor(NamedTuple):
    word: Token
    column: str = ""


class Term(NamedTuple):
    weight: float
    factors: tuple[Factor, ...]


class Formula(NamedTuple):
    """An effort as a line gives it: the sum of these terms."""

    line: Line
    terms: tuple[Term, ...]


# A formula, or a function of the legs' starts, ends and distances.
Effort = Formula | Callable[[pd.DataFrame, pd.DataFrame, "pd.Series[float]"], object]


def read_formula(words: Cursor, column: Callable[[Token, bool], str]) -> Formula:
    """The rest of the line. ``column`` finds one by name, and is told if it must hold numbers."""
    words.tokens[words.position :] = _pieces(words.tokens[words.position :])
    words.accept("==")
    terms: list[Term] = []
    while not terms or words.next.means("+", "-", "−"):
        sign = -1.0 if words.accept("-", "−") else 1.0
        words.accept("+")
        terms.append(_term(words, sign, column))
    words.end(f"Join terms with +, and write numbers like 2.5. Example: {EXAMPLE}")
    return Formula(words.line, tuple(terms))


def _pieces(tokens: list[Token]) -> list[Token]:
    """Ids may hold + and *, so words such as ``8*rise`` are cut up here. A column is left whole."""
    pieces: list[Token] = []
    for token in tokens:
        is_column = len(pieces) > 1 and pieces[-2].means(*_OF_A_COLUMN)
        if token.kind != "word" or is_column:
            pieces.append(token)
            continue
        for piece in _PIECE.finditer(token.text):
            start, end = (token.start + at for at in piece.span())
            pieces.append(Token("word", piece.group(), start, end))
    return pieces


def _term(words: Cursor, weight: float, column: Callable[[Token, bool], str]) -> Term:
    factors = []
    while True:
        if words.next.number is not None:
            weight *= float(words.number(EXAMPLE).text)
        elif words.next.means(*_OF_A_LEG):
            factors.append(Factor(words.take()))
        elif words.next.means(*_OF_A_COLUMN):
            word = words.take()
            words.expect("(", EXAMPLE)
            name = column(words.name("a column's name", EXAMPLE), not word.means("change"))
            words.expect(")", EXAMPLE)
            factors.append(Factor(word, name))
        else:
            known = (*_OF_A_LEG, *_OF_A_COLUMN)
            error = words.missing(listing(("a number", *known), most=6, last="or"), EXAMPLE)
            guess = did_you_mean(words.next.text, known, cutoff=0.7)
            raise words.error(words.next, guess.strip() or error.problem)
        while words.accept("/"):
            if not (divisor := words.number(EXAMPLE)).number:
                raise words.error(divisor, "This divides by zero. Give another number.")
            weight /= float(divisor.text)
        if not words.accept("*", "×"):
            return Term(weight, tuple(factors))


def reads(effort: Effort, table: StopTable, column: str) -> bool:
    """Whether a line names this column, or a function fails without it."""
    if isinstance(effort, Formula):
        return any(each.column == column for term in effort.terms for each in term.factors)
    places = table.frame.iloc[:1].drop(columns=column)
    try:
        effort(places, places.copy(), pd.Series([1.0]))
    except InputError:
        return True
    return False


def measure_of(
    name: str, effort: Effort, table: StopTable, depots: tuple[Depot, ...], travel: Travel
) -> tuple[Measure, list[str]]:
    """The effort between a job's places, and notices about it.

    One that may be at fault on any leg is worked out for all of them now, if there is a table.
    """
    travel, notices = travel.passable(), list[str]()
    names = np.append(table.ids.astype(object), [depot.name for depot in depots])
    if isinstance(effort, Formula):
        legs = partial(_sum_of_terms, _measured(effort, table, depots, travel, notices))
        safe = len(table) > MOST_STOPS or all(term.weight >= 0 for term in effort.terms)
    else:
        legs, safe = partial(_ask, name, effort, table.with_depots(depots), names, travel), False
    checked = _Checked(name, legs, names)
    if safe or travel.on_demand:
        return checked, notices
    places = np.arange(len(names))
    blocks = np.array_split(places, len(places) ** 2 // _LEGS_AT_ONCE + 1)
    whole = np.vstack([checked(block[:, None], places) for block in blocks])
    return TableTravel(whole).distances, notices


@dataclass(frozen=True, eq=False)
class _Checked:
    """An effort that names the first leg for which it gives no usable value."""

    name: str
    legs: Measure
    places: TextArray  # their names

    def __call__(self, start: Places, end: Places) -> FloatArray:
        efforts = np.where(np.equal(start, end), 0.0, self.legs(start, end))
        if (wrong := ~((efforts >= 0) & (efforts <= _DEAREST))).any():
            first, last = (
                self.places[np.broadcast_to(p, wrong.shape)[wrong][0]] for p in (start, end)
            )
            value = float(efforts[wrong][0])
            raise InputError(
                f"“{self.name}” gives {'no number' if math.isnan(value) else f'{value:g}'} for the "
                f"leg from {first} to {last}. An effort is a number from 0 to {_DEAREST:g}: "
                + ("fill the blank cells of those two." if math.isnan(value) else "keep it there.")
            )
        return efforts


def _measured(
    formula: Formula,
    table: StopTable,
    depots: tuple[Depot, ...],
    travel: Travel,
    notices: list[str],
) -> list[tuple[float, list[Measure]]]:
    """Each term's weight, and its factors as measures of legs."""
    stops = table.source
    assert stops is not None

    def measure(factor: Factor) -> Measure:
        kind, column = factor.word.text.lower(), factor.column
        if kind == "minutes" and not travel.has_clock:
            problem = "Minutes need a speed, driving times or streets. Give one, or use distance."
            raise RuleError(problem, formula.line, factor.word.start + 1)
        if kind in _OF_A_LEG:
            return travel.minutes if kind == "minutes" else travel.distances
        if len(blank := np.flatnonzero(table.texts(column) == "")):
            problem = (
                f"The leg from {depots[0].name} to {table.ids[blank[0]]} has no effort: "
                f"{quote(column)} is blank for {listing(table.ids[blank])}. Fill in those cells."
            )
            raise RuleError(problem, formula.line, factor.word.start + 1)
        if kind == "change":
            cells = table.column_with_depots(column, depots, table.holds_numbers(column))
            cells = cells if cells.dtype == float else cells.map(lambda cell: fold(str(cell)))
            return partial(_differ, pd.factorize(cells)[0])
        heights = table.column_with_depots(column, depots, True).to_numpy(copy=True)
        for place in np.flatnonzero(np.isnan(heights)).tolist():
            depot = depots[place - len(table)]
            nearest = distances(
                stops.coordinates, np.array(depot.position), stops.geographic
            ).argmin()
            heights[place] = heights[nearest]
            notices.append(
                f"{depot.name!r} has no {quote(column)}, so the effort takes that of the nearest "
                f"stop, {table.ids[nearest]}: {heights[place]:g}."
            )
        return partial(_climb, heights if kind == "rise" else -heights)

    return [(term.weight, list(map(measure, term.factors))) for term in formula.terms]


def _sum_of_terms(
    terms: list[tuple[float, list[Measure]]], start: Places, end: Places
) -> FloatArray:
    products = (weight * math.prod(each(start, end) for each in own) for weight, own in terms)
    return np.asarray(sum(products))


def _climb(heights: FloatArray, start: Places, end: Places) -> FloatArray:
    return np.asarray(np.maximum(heights[end] - heights[start], 0.0))


def _differ(codes: IntArray, start: Places, end: Places) -> FloatArray:
    return np.asarray(codes[start] != codes[end], dtype=np.float64)


def _ask(
    name: str,
    function: Callable[..., Any],
    places: pd.DataFrame,
    names: TextArray,
    travel: Travel,
    start: Places,
    end: Places,
) -> FloatArray:
    """The function's answer for these legs. It is not asked about one from a place to itself."""
    lengths = travel.distances(start, end)
    efforts, moves = np.zeros(lengths.shape), np.not_equal(start, end)
    if not moves.any():
        return efforts
    ends = [np.broadcast_to(each, moves.shape)[moves] for each in (start, end)]
    first, last = (places.take(each).reset_index(drop=True) for each in ends)
    answer = function(first, last, pd.Series(lengths[moves]))
    if np.shape(answer) != (len(first),):
        shown = "None" if answer is None else f"the shape {np.shape(answer)}"
        raise InputError(
            f"“{name}” returned {shown} for {count(len(first), 'leg')}, the first from "
            f"{names[ends[0][0]]} to {names[ends[1][0]]}. Return one number for each leg."
        )
    if isinstance(answer, pd.Series) and answer.index.dtype.kind == "i":
        answer = answer.sort_index()  # the legs may have been sorted another way
    efforts[moves] = pd.to_numeric(pd.Series(answer), errors="coerce").astype(float)
    return efforts
