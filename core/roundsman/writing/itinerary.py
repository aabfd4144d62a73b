"""What a driver needs to know of each trip, stop by stop."""

import re

from roundsman.model.stops import Stops
from roundsman.reading.plan_layout import PLAN_COLUMNS, is_plan

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def details(stops: Stops) -> list[list[tuple[str, str]]]:
    """Each stop's filled cells, by column, besides its id, position and demand."""
    roles = set(vars(stops.columns).values())
    if is_plan(stops.table):  # an earlier plan's vehicles would mislead the driver
        roles |= set(PLAN_COLUMNS)
    names = [name for name in stops.table.columns if name not in roles]
    rows = stops.table[names].iloc[stops.rows].to_numpy(object).tolist()
    return [[pair for pair in zip(names, row, strict=True) if pair[1].strip()] for row in rows]


def printable(text: str) -> str:
    """Text without the control characters that XML and HTML forbid."""
    return _NOT_IN_XML.sub(" ", text)
