"""What a plan file adds to a table: its own columns, and apostrophes that disarm formulas."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

PLAN_COLUMNS = ("vehicle", "trip", "sequence", "note")
DAY_COLUMNS = ("vehicle_name", "arrival", "start", "departure")  # with a clock or a fleet
CAVEAT_COLUMN = "not_checked"
# The last column of a mended table: "depot", "stop", or DAMAGED for a row that cannot be trusted.
ROLE_COLUMN, DAMAGED = "roundsman_role", "damaged"
DEPOT_NOTE = "depot"
# Members that the GeoJSON of a plan adds: on lines and outlines, and on a planar collection.
DRAWING, PLANAR = "drawing", "planar"
# Text that already starts with apostrophes gains one too, so that taking one off is always right.
_RISKY = r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_NEGATIVE_NUMBER = r"\s*-[0-9.,]*[0-9](?:[eE][+-]?[0-9]+)?\s*"


def is_plan(table: pd.DataFrame) -> bool:
    return set(PLAN_COLUMNS) <= set(table.columns)


def own_columns(table: pd.DataFrame) -> list[str]:
    """The user's columns: not what an earlier plan added."""
    added: tuple[str, ...] = (*PLAN_COLUMNS, CAVEAT_COLUMN) if is_plan(table) else ()
    if added and set(DAY_COLUMNS) <= set(table.columns):
        added += DAY_COLUMNS
    return [name for name in table.columns if name not in added]


def escaped(texts: "pd.Series[str]") -> "pd.Series[str]":
    risky = np.array(texts.str.match(_RISKY))
    risky[risky] = ~texts[risky].str.fullmatch(_NEGATIVE_NUMBER)
    return texts.mask(risky, "'" + texts) if risky.any() else texts


def unescaped(texts: "pd.Series[str]") -> "pd.Series[str]":
    guarded = texts.str.match("'" + _RISKY)
    return texts.mask(guarded, texts.str[1:]) if guarded.any() else texts


def renamed_for_plan(table: pd.DataFrame, added: Iterable[str] = PLAN_COLUMNS) -> pd.DataFrame:
    """A user's column that has the name of an added one gains the suffix ``_original``."""
    names = {}
    for name in added:
        names[name] = f"{name}_original"
        while names[name] in table.columns:
            names[name] += "_original"
    return table.rename(columns=names)
