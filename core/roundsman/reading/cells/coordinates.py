"""Coordinates as they stand in cells: decimals, degrees and minutes, pairs and WKT."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman.reading.cells.numbers import floats, normalised, plain_floats
from roundsman.reading.cells.text import Cells, filled, groups, matching, overwritten, replaced

_DECIMAL = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"
_AMOUNT = r"\d+(?:[.,]\d+)?"
# Z is Dutch for south and L Portuguese for east. O is east or west, by the language.
_SIDE = "[NSZEWOLnsew]"
_ANGLE = (
    rf"(?P<before>{_SIDE})? ?(?P<sign>[+-])? ?(?P<degrees>{_AMOUNT})"
    rf"(?: ?(?:°|deg)| ?(?:°|deg|[d:* -]) ?(?P<minutes>{_AMOUNT})"
    rf"(?: ?['m]| ?[':m -] ?(?P<seconds>{_AMOUNT}) ?(?:\"|'')?)?)? ?(?P<after>{_SIDE})?"
)

_NUMBER = r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"
_POINTED = r"[+-]?\d+\.\d+"
_COMMAED = r"[+-]?\d+,\d+"
_MARKED = r"""[+-]?\d[\d.,°:'" ]*"""
_X_FIRST = (
    rf"(?i)(?:SRID=\d+;)?POINT ?Z?M? ?\( ?(?P<a>{_NUMBER}),? +(?P<b>{_NUMBER})(?: +{_NUMBER})* ?\)",
    rf"\{{.*Point.*\[ ?(?P<a>{_NUMBER}), ?(?P<b>{_NUMBER})(?:, ?{_NUMBER})? ?\].*",
)
_PAIRS = (
    rf"(?:geo:)?[(\[{{]? ?(?P<a>{_POINTED})°?(?: ?[,;/|] ?| +)(?P<b>{_POINTED})°?"
    rf"(?:, ?{_NUMBER})? ?[)\]}}]?",
    rf"[(\[]? ?(?P<a>{_NUMBER})(?: ?[;|] ?|, )(?P<b>{_NUMBER}) ?[)\]]?",
    rf"[(\[] ?(?P<a>{_NUMBER})[, ](?P<b>{_NUMBER}) ?[)\]]",
    rf"[(\[]? ?(?P<a>{_COMMAED})(?: ?[,;/|] ?| +)(?P<b>{_COMMAED}) ?[)\]]?",
    rf"\(?(?P<a>{_MARKED}{_SIDE})[,;/ ]*(?P<b>{_MARKED}{_SIDE})\)?",
    rf"\(?(?P<a>{_SIDE} ?{_MARKED}?)[,;/ ]+(?P<b>{_SIDE} ?{_MARKED})\)?",
    r"""\(?(?P<a>[+-]?\d+°[\d.,' ]*['"])[,;/ ]+(?P<b>[+-]?\d+°[\d.,' ]*['"])\)?""",
    rf"""(?i)\{{?["']?lat\w*["']?[:= ]+(?P<a>{_NUMBER})[,; ]+"""
    rf"""["']?l[on]\w+["']?[:= ]+(?P<b>{_NUMBER})\}}?""",
    # In a link to a place, !3d and !4d give the place and @ only the middle of the view.
    rf"https?://.*!3d(?P<a>{_POINTED})!4d(?P<b>{_POINTED}).*",
    rf"https?://.*?[@=](?P<a>{_POINTED})(?:,|%2C)\+?(?P<b>{_POINTED}).*",
)


class Angles(NamedTuple):
    values: FloatArray  # NaN where a cell is no angle; O counts as east
    latitude: BoolArray  # cells marked north or south
    longitude: BoolArray  # cells marked east or west
    marked_o: BoolArray


class Pairs(NamedTuple):
    first: Cells  # the whole cell where it is no pair
    second: Cells
    found: BoolArray
    x_first: bool  # as in WKT


def read_angles(cells: Cells) -> Angles:
    """Degrees. They are never in the thousands, so a comma or a point is the decimal mark."""
    latitude, longitude, marked_o = np.zeros((3, len(cells)), dtype=bool)
    values = plain_floats(cells)
    if values is None:
        values = floats(cells, _DECIMAL)
        odd = np.flatnonzero(np.isnan(values) & filled(cells))
        rest = _tidied(cells.take(odd))
        values[odd] = floats(rest, _DECIMAL)
        rows, parts = groups(rest, _ANGLE)
        rows = odd[rows]
        before, after = pc.utf8_upper(parts["before"]), pc.utf8_upper(parts["after"])
        side = pc.if_else(filled(before), before, after)
        negative = matching(parts["sign"], "-") | matching(side, "[SZW]")
        values[rows] = np.where(negative, -1, 1) * _sexagesimal(parts)
        values[rows[filled(before) & filled(after)]] = np.nan
        latitude[rows], longitude[rows] = matching(side, "[NSZ]"), matching(side, "[EWOL]")
        marked_o[rows] = matching(side, "O")
    return Angles(values, latitude, longitude, marked_o)


def split_pairs(cells: Cells) -> Pairs:
    """The two halves of cells that hold a whole position."""
    first = second = cells
    found = np.zeros(len(cells), dtype=bool)
    tidy, x_first = _tidied(cells), 0
    for pattern in (*_X_FIRST, *_PAIRS):
        waiting = np.flatnonzero(~found)
        rows, parts = groups(tidy.take(waiting), pattern)
        if not len(rows):
            continue
        a, b = parts["a"], parts["b"]
        if pattern in _X_FIRST:
            x_first += len(rows)
        elif x_first:  # a bare pair among WKT still has its latitude first
            a, b = b, a
        first, second = overwritten(first, waiting[rows], a), overwritten(second, waiting[rows], b)
        found[waiting[rows]] = True
    return Pairs(first, second, found, x_first > 0)


def decimal_places(cells: Cells) -> float:
    """How many digits follow the decimal mark, in the more precise of the first cells."""
    _, parts = groups(cells[:1000], r"[^.,]*(?:[.,](?P<digits>\d*))?.*")
    lengths = np.asarray(pc.utf8_length(parts["digits"]))
    return float(np.quantile(lengths, 0.75, method="higher")) if len(lengths) else 0.0


def _tidied(cells: Cells) -> Cells:
    """Cells with one spelling of each of the signs for degrees, minutes and seconds."""
    odd = np.flatnonzero(~matching(cells, r"|-?[\d.]+,? ?-?[\d.]+"))
    text = replaced(replaced(cells.take(odd), "Â?[º°˚]", "°"), "[′’‘´`]", "'")
    text = replaced(normalised(replaced(text, "[″”“]", '"')), r"\s\s+", " ")
    return overwritten(cells, odd, replaced(text, r"(m ?[\d.,]+)s", r'\1"'))


def _sexagesimal(parts: dict[str, Cells]) -> FloatArray:
    degrees, minutes, seconds = (
        np.nan_to_num(floats(parts[part], _DECIMAL)) for part in ("degrees", "minutes", "seconds")
    )
    # Only the last part may have a fraction: "40.4 3.7" is a pair, not one angle.
    valid = ~(filled(parts["minutes"]) & (degrees % 1 > 0))
    valid &= ~(filled(parts["seconds"]) & (minutes % 1 > 0)) & (minutes < 60) & (seconds <= 60)
    return np.where(valid, degrees + minutes / 60 + seconds / 3600, np.nan)
