"""Numbers and coordinates as people type them.

A number may be ``1.250,5``, ``1,250.5``, ``1 250`` or ``12 kg``. A coordinate may be in decimals or
in degrees and minutes, and one cell may hold both coordinates, as a pair or as WKT.
"""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.reading.text import Cells, cells_of, filled, matching, overwritten, trimmed

_EXPONENT = r"(?:[eE][+-]?\d+)?"
_WITH_MARK = {
    ".": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}})(?:\.\d*)?|\.\d+){_EXPONENT}",
    ",": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){_EXPONENT}",
}
_THOUSANDS = {".": ",", ",": "."}  # the mark that goes with each decimal mark
EITHER_MARK = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_SPACED = r"[+-]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?"
_WITH_UNIT = r"(?P<number>[+-]?[\d.,][\d.,'’ ]*?) ?(?P<unit>\pL+|[a-z]?m[23]|[€$£%])\.?"

# Units that convert into each other, with their sizes.
MASSES = {"kg": 1.0, "g": 0.001, "t": 1000.0, "lb": 0.45359237, "oz": 0.028349523125}
VOLUMES = {
    "l": 1.0,
    "ml": 0.001,
    "hl": 100.0,
    "m3": 1000.0,
    "ft3": 28.316846592,
    "gal": 3.785411784,
}
_SPELLINGS = {
    "kg": "kgs kilo kilos kilogram kilograms kilogramm кг",
    "g": "gr gram grams gramm",
    "t": "tonne tonnes ton tons tonnen toneladas",
    "lb": "lbs pound pounds",
    "l": "lt ltr litre litres liter liters litro litros litri",
    "m3": "cbm м3",
    "ft3": "cuft cft",
    "gal": "gallon gallons",
    "pcs": "pc piece pieces ea unit units ud uds un stk st stück stuks pz x",
    "box": "boxes",
    "pallet": "pallets pal plt",
    "parcel": "parcels",
    "min": "mins minute minutes",
}
_UNIT_OF = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
_OTHER_UNITS = ("m", "km", "cm", "mm", "h", "€", "$", "£", "%", "eur", "usd")
_KNOWN_UNITS = {*MASSES, *VOLUMES, *_SPELLINGS, *_OTHER_UNITS}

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


class Numbers(NamedTuple):
    values: FloatArray  # NaN where a cell is no number
    decimal: str | None  # the mark that the column itself proves, if it proves just one
    doubtful: BoolArray  # cells like 1.250 that nothing else in the column settles
    unit: str | None = None  # that of the values, if a cell or the caller names one
    converted: bool = False  # whether some cell had another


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


def parse_numbers(texts: "pd.Series[Any]", decimal: str | None = None) -> FloatArray:
    """A column of text as numbers, NaN where a cell is not one.

    A cell like ``1.250`` follows the decimal mark that the column's other cells use. If they
    show none, it follows ``decimal``, which defaults to a point.
    """
    return read_numbers(cells_of(texts), decimal or ".").values


def read_numbers(
    cells: Cells, decimal: str = ".", unit: str | None = None, firm: bool = False
) -> Numbers:
    """Trimmed cells as numbers. ``unit`` is that of the cells that name none, if it is known.

    A cell like ``1.250`` follows the other cells or, if they show no mark or ``firm`` is set,
    ``decimal``.
    """
    values = _plain_floats(cells)
    if values is not None:
        either = matching(cells, EITHER_MARK)
        proven = not firm and bool((np.array(pc.match_substring(cells, ".")) & ~either).any())
        if proven or decimal == ".":
            return Numbers(values, "." if proven else None, either & (not proven), unit)
    cells, factors, unit = _without_decoration(cells, unit)
    readings = {mark: _floats(cells, _WITH_MARK[mark], other) for mark, other in _THOUSANDS.items()}
    by_any = np.fmax(*readings.values())  # NaN only where neither mark fits
    fitting = [mark for mark in readings if (np.isnan(readings[mark]) == np.isnan(by_any)).all()]
    mark = fitting[0] if len(fitting) == 1 and not firm else None
    values = np.where(np.isnan(readings[mark or decimal]), by_any, readings[mark or decimal])
    doubtful = matching(cells, EITHER_MARK) & (mark is None)
    converted = bool((np.isfinite(factors) & (factors != 1)).any())
    return Numbers(values * factors, mark, doubtful, unit, converted)


def unit_named(word: str) -> str | None:
    """The unit of mass or volume that a word stands for."""
    unit = _UNIT_OF.get(word, word)
    return unit if unit in MASSES or unit in VOLUMES else None


def read_angles(cells: Cells) -> Angles:
    """Degrees. They are never in the thousands, so a comma or a point is the decimal mark."""
    latitude, longitude, marked_o = np.zeros((3, len(cells)), dtype=bool)
    values = _plain_floats(cells)
    if values is None:
        values = _floats(cells, _DECIMAL)
    if len(odd := np.flatnonzero(np.isnan(values) & filled(cells))):
        rest = _tidied(cells.take(odd))
        values[odd] = _floats(rest, _DECIMAL)
        rows, parts = _groups(rest, _ANGLE)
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
        rows, parts = _groups(tidy.take(waiting), pattern)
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
    lengths = np.asarray(pc.utf8_length(_replaced(cells[:1000], r"(?s)^[^.,]*.?(\d*).*", r"\1")))
    return float(np.quantile(lengths, 0.75, method="higher")) if len(lengths) else 0.0


def _plain_floats(cells: Cells) -> FloatArray | None:
    """The quick way, which works when every cell is written as a program would write it."""
    try:
        pc.cast(cells[:50], pa.float64())  # failing is slow, so fail on few
        values = np.asarray(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None
    return np.where(np.isfinite(values), values, np.nan)


def _floats(cells: Cells, pattern: str, thousands: str = " ") -> FloatArray:
    """The cells that match ``pattern`` as numbers, with either decimal mark; NaN for the rest."""
    values = np.full(len(cells), np.nan)
    valid = matching(cells, pattern)
    digits = pc.replace_substring(cells.filter(valid), thousands, "")
    values[valid] = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64())
    return np.where(np.isfinite(values), values, np.nan)


def _normalised(cells: Cells) -> Cells:
    """Cells with ordinary digits, spaces and minus signs, and no spreadsheet's text guard."""
    cells = _replaced(pc.utf8_normalize(cells, "NFKC"), "[−–—‐‑]", "-")
    cells = trimmed(_replaced(cells, r"""^="(.*)"$|^'([^']*)'?$""", r"\1\2"))
    return _replaced(cells, r"^\(([\d.,]+)\)$|^([\d.,]+) ?-$|^- ([\d.,]+)$", r"-\1\2\3")


def _without_decoration(cells: Cells, unit: str | None) -> tuple[Cells, FloatArray, str | None]:
    """Bare numbers, the factor that brings each to one unit, and that unit."""
    factors = np.ones(len(cells))
    odd = np.flatnonzero(~matching(cells, r"-?[\d.,]*"))
    if not len(odd):
        return cells, factors, unit
    bare = _replaced(_normalised(cells.take(odd)), r"^([+-]?)[€$£] ?", r"\1")
    rows, parts = _groups(bare, _WITH_UNIT)
    bare = overwritten(bare, rows, parts["number"])
    spaced = np.flatnonzero(matching(bare, _SPACED))
    bare = overwritten(bare, spaced, _replaced(bare.take(spaced), "[ '’]"))
    factors[odd[rows]], unit = _unit_factors(parts["unit"], int(filled(cells).sum()), unit)
    return overwritten(cells, odd, bare), factors, unit


def _unit_factors(words: Cells, n_cells: int, unit: str | None) -> tuple[FloatArray, str | None]:
    """Each word's size in the column's main unit; NaN for one that does not convert."""
    units = [_UNIT_OF.get(word, word.removesuffix("s")) for word in pc.utf8_lower(words).tolist()]
    uses = Counter(units)
    # An unknown word is a unit only if most cells carry it: "12b" is a house number.
    real = [name for name, n in uses.most_common() if name in _KNOWN_UNITS or 2 * n > n_cells]
    if unit is None and "kg" in real:
        unit = "kg"
    # Among bare numbers of no stated unit, "500 g" cannot be put on their scale.
    unit = unit or next((n for n in real if 2 * len(units) >= n_cells or not unit_named(n)), None)
    sizes = next((sizes for sizes in (MASSES, VOLUMES) if unit in sizes), {unit or "": 1.0})
    return np.array([sizes.get(name, np.nan) for name in units]) / sizes[unit or ""], unit


def _tidied(cells: Cells) -> Cells:
    """Cells with one spelling of each of the signs for degrees, minutes and seconds."""
    odd = np.flatnonzero(~matching(cells, r"|-?[\d.]+,? ?-?[\d.]+"))
    text = _replaced(_replaced(cells.take(odd), "Â?[º°˚]", "°"), "[′’‘´`]", "'")
    text = _replaced(_normalised(_replaced(text, "[″”“]", '"')), r"\s\s+", " ")
    return overwritten(cells, odd, _replaced(text, r"(m ?[\d.,]+)s", r'\1"'))


def _sexagesimal(parts: dict[str, Cells]) -> FloatArray:
    degrees, minutes, seconds = (
        np.nan_to_num(_floats(parts[part], _DECIMAL)) for part in ("degrees", "minutes", "seconds")
    )
    # Only the last part may have a fraction: "40.4 3.7" is a pair, not one angle.
    valid = ~(filled(parts["minutes"]) & (degrees % 1 > 0))
    valid &= ~(filled(parts["seconds"]) & (minutes % 1 > 0)) & (minutes < 60) & (seconds <= 60)
    return np.where(valid, degrees + minutes / 60 + seconds / 3600, np.nan)


def _replaced(cells: Cells, pattern: str, replacement: str = "") -> Cells:
    return pc.replace_substring_regex(cells, pattern, replacement)


def _groups(cells: Cells, pattern: str) -> tuple[IntArray, dict[str, Cells]]:
    """The cells that match as a whole, and the text of each named group in them."""
    rows = np.flatnonzero(matching(cells, pattern))
    if not len(rows):  # Arrow would compile the pattern all the same
        return rows, defaultdict(lambda: cells[:0])
    found = pc.extract_regex(cells.take(rows), f"^(?:{pattern})$")
    return rows, {group.name: found.field(group.name) for group in found.type}
