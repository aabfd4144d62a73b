"""What a plan file adds to a table: four columns, and apostrophes that disarm formulas."""

import numpy as np
import pandas as pd

PLAN_COLUMNS = ("vehicle", "trip", "sequence", "note")
DEPOT_NOTE = "depot"
# Text that already starts with apostrophes gains one too, so that taking one off is always right.
_RISKY = r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_NEGATIVE_NUMBER = r"\s*-[0-9.,]*[0-9](?:[eE][+-]?[0-9]+)?\s*"


def is_plan(table: pd.DataFrame) -> bool:
    return set(PLAN_COLUMNS) <= set(table.columns)


def escaped(texts: "pd.Series[str]") -> "pd.Series[str]":
    risky = np.array(texts.str.match(_RISKY))
    risky[risky] = ~texts[risky].str.fullmatch(_NEGATIVE_NUMBER)
    return texts.mask(risky, "'" + texts) if risky.any() else texts


def unescaped(texts: "pd.Series[str]") -> "pd.Series[str]":
    guarded = texts.str.match("'" + _RISKY)
    return texts.mask(guarded, texts.str[1:]) if guarded.any() else texts


def renamed_for_plan(table: pd.DataFrame) -> pd.DataFrame:
    """A user's column that has one of a plan's four names gains the suffix ``_original``."""
    names = {}
    for name in PLAN_COLUMNS:
        names[name] = f"{name}_original"
        while names[name] in table.columns:
            names[name] += "_original"
    return table.rename(columns=names)
