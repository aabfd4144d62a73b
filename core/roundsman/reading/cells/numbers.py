"""Numbers as people type them: ``1.250,5``, ``1,250.5``, ``1 250``, ``12 kg``."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.reading.cells.text import (
    Cells,
    cells_of,
    filled,
    groups,
    matching,
    overwritten,
    replaced,
    trimmed,
)

_EXPONENT = r"(?:[eE][+-]?\d+)?"
_WITH_MARK = {
    ".": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}})(?:\.\d*)?|\.\d+){_EXPONENT}",
    ",": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){_EXPONENT}",
}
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


class Numbers(NamedTuple):
    values: FloatArray  # NaN where a cell is no number
    decimal: str | None  # the mark that the column itself proves, if it proves just one
    doubtful: BoolArray  # cells like 1.250 that nothing else in the column settles
    unit: str | None = None  # that of the values, if a cell or the caller names one
    converted: bool = False  # whether some cell had another


def parse_numbers(texts: "pd.Series[Any]", decimal: str | None = None) -> FloatArray:
    """A column of text as numbers, NaN where a cell is not one.

    A cell like ``1.250`` follows the decimal mark that the column's other cells use. If they
    show none, it follows ``decimal``, which defaults to a point.
    """
    if pd.api.types.is_numeric_dtype(texts):
        return texts.to_numpy(np.float64, na_value=np.nan, copy=True)
    return read_numbers(cells_of(texts), decimal or ".").values


def read_numbers(
    cells: Cells, decimal: str = ".", unit: str | None = None, firm: bool = False
) -> Numbers:
    """Trimmed cells as numbers. ``unit`` is that of the cells that name none, if it is known.

    A cell like ``1.250`` follows the other cells or, if they show no mark or ``firm`` is set,
    ``decimal``.
    """
    values = plain_floats(cells)
    if values is not None:
        either = matching(cells, EITHER_MARK)
        proven = not firm and bool((np.array(pc.match_substring(cells, ".")) & ~either).any())
        if proven or decimal == ".":
            return Numbers(values, "." if proven else None, either & (not proven), unit)
    cells, factors, unit = _without_decoration(cells, unit)
    by_point, by_comma = floats(cells, _WITH_MARK["."], ","), floats(cells, _WITH_MARK[","], ".")
    only = {
        ".": np.isnan(by_comma) > np.isnan(by_point),
        ",": np.isnan(by_point) > np.isnan(by_comma),
    }
    marks = [mark for mark, proof in only.items() if proof.any()]
    mark = marks[0] if len(marks) == 1 and not firm else None
    values = by_point if (mark or decimal) == "." else by_comma
    values = np.where(only["."], by_point, np.where(only[","], by_comma, values))
    doubtful = matching(cells, EITHER_MARK) & (mark is None)
    converted = bool((np.isfinite(factors) & (factors != 1)).any())
    return Numbers(values * factors, mark, doubtful, unit, converted)


def plain_floats(cells: Cells) -> FloatArray | None:
    """The quick way, which works when every cell is written as a program would write it."""
    try:
        pc.cast(cells[:50], pa.float64())  # failing is slow, so fail on few
        values = np.asarray(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None
    return np.where(np.isfinite(values), values, np.nan)


def normalised(cells: Cells) -> Cells:
    """Cells with ordinary digits, spaces and minus signs, and no spreadsheet's text guard."""
    cells = replaced(pc.utf8_normalize(cells, "NFKC"), "[−–—‐‑]", "-")
    cells = trimmed(replaced(cells, r"""^="(.*)"$|^'([^']*)'?$""", r"\1\2"))
    return replaced(cells, r"^\(([\d.,]+)\)$|^([\d.,]+) ?-$|^- ([\d.,]+)$", r"-\1\2\3")


def unit_named(word: str) -> str | None:
    """The unit of mass or volume that a word stands for."""
    unit = _UNIT_OF.get(word, word)
    return unit if unit in MASSES or unit in VOLUMES else None


def floats(cells: Cells, pattern: str, thousands: str = " ") -> FloatArray:
    """The cells that match ``pattern`` as numbers, with either decimal mark; NaN for the rest."""
    values = np.full(len(cells), np.nan)
    valid = matching(cells, pattern)
    digits = pc.replace_substring(cells.filter(valid), thousands, "")
    values[valid] = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64())
    return np.where(np.isfinite(values), values, np.nan)


def _without_decoration(cells: Cells, unit: str | None) -> tuple[Cells, FloatArray, str | None]:
    """Bare numbers, the factor that brings each to one unit, and that unit."""
    factors = np.ones(len(cells))
    odd = np.flatnonzero(~matching(cells, r"-?[\d.,]*"))
    if not len(odd):
        return cells, factors, unit
    bare = replaced(normalised(cells.take(odd)), r"^([+-]?)[€$£] ?", r"\1")
    rows, parts = groups(bare, _WITH_UNIT)
    bare = overwritten(bare, rows, parts["number"])
    spaced = np.flatnonzero(matching(bare, _SPACED))
    bare = overwritten(bare, spaced, replaced(bare.take(spaced), "[ '’]"))
    factors[odd[rows]], unit = _unit_factors(parts["unit"], int(filled(cells).sum()), unit)
    return overwritten(cells, odd, bare), factors, unit


def _unit_factors(words: Cells, n_cells: int, unit: str | None) -> tuple[FloatArray, str | None]:
    """Each word's size in the column's main unit; NaN for one that does not convert."""
    encoded = pc.utf8_lower(words).dictionary_encode()
    codes: IntArray = np.asarray(encoded.indices)
    units = [_UNIT_OF.get(word, word.removesuffix("s")) for word in encoded.dictionary.to_pylist()]
    uses: Counter[str] = Counter()
    for name, amount in zip(units, np.bincount(codes), strict=True):
        uses[name] += int(amount)
    # An unknown word is a unit only if most cells carry it: "12b" is a house number.
    real = [name for name, n in uses.most_common() if name in _KNOWN_UNITS or 2 * n > n_cells]
    if unit is None and "kg" in real:
        unit = "kg"
    # Among bare numbers of no stated unit, "500 g" cannot be put on their scale.
    unit = unit or next((n for n in real if 2 * len(codes) >= n_cells or not unit_named(n)), None)
    sizes = next((sizes for sizes in (MASSES, VOLUMES) if unit in sizes), {unit or "": 1.0})
    factors = np.array([sizes.get(name, np.nan) / sizes[unit or ""] for name in units])
    return factors[codes], unit
