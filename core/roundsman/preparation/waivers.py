"""The columns whose limits the user has chosen to plan without, by the setting ``waive``."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import FLEET_BLANKS, FLEET_TIMES, Stops
from roundsman.reading.sheet import holds_amounts
from roundsman.reading.text import quoted
from roundsman.rules.table import fold
from roundsman.settings import Settings

HOURS = "hours"  # waives every time of day at once
_FLEET_HOURS = (*FLEET_TIMES, "max_minutes", "break_minutes")
BREAK_COLUMNS = ("break_minutes", "break_from", "break_until")


@dataclass(frozen=True)
class Waivers:
    """The columns that the setting ``waive`` names. A name that both files have waives both."""

    of_stops: frozenset[str] = frozenset()  # with the limits outside the table
    of_fleet: frozenset[str] = frozenset()
    hours: bool = False

    def blanked(self, table: pd.DataFrame) -> pd.DataFrame:
        """A fleet without the waived cells. A break goes as a whole. Rules may read the rest."""
        gone = {*self.of_fleet, *(_FLEET_HOURS if self.hours else ())}
        if gone & {"break_minutes", "break_until"}:
            gone.update(BREAK_COLUMNS)
        return table.assign(**{name: FLEET_BLANKS[name] for name in gone & FLEET_BLANKS.keys()})


def read_waivers(stops: Stops, settings: Settings) -> Waivers:
    """The columns that the user means, whatever their case and spacing. Others are refused."""
    if not settings.waive:
        return Waivers()
    of_stops, of_fleet = _waivable(stops, settings.fleet)
    wanted = {fold(str(name)): name for name in settings.waive}
    known = {**of_fleet, **of_stops, HOURS: HOURS}
    for key in (key for key in wanted if key not in known):
        near = [quoted(name) for name in difflib.get_close_matches(key, known, n=3)]
        columns = listing(map(quoted, stops.table.columns), most=15)
        hint = f"Did you mean {listing(near, last='or')}?" if near else f"The stops have {columns}."
        raise InputError(f"There is no column {quoted(wanted[key])} to waive. {hint}")
    waived = Waivers(
        frozenset(n for n in (*stops.table.columns, *stops.limit_columns) if fold(n) in wanted),
        frozenset(of_fleet[key] for key in wanted if key in of_fleet),
        HOURS in wanted,
    )
    if stops.columns.demand in waived.of_stops and settings.capacity is not None:
        raise InputError(
            f"The capacity limits {quoted(stops.columns.demand)}, which is waived. Leave out one "
            "of the two, or choose another demand. (--demand)"
        )
    if (marks := stops.columns.pickup) in waived.of_stops and marks_pickups(stops):
        raise InputError(
            f"{quoted(marks)} says which rows are pick-ups. To plan every row as a delivery, "
            "choose no pick-up column. (--pickup '')"
        )
    return waived


def known_waivers(
    stops: Stops, fleet: pd.DataFrame | None, waive: Iterable[str]
) -> tuple[str, ...]:
    """Those of the names that still mean something, after a file has been replaced."""
    of_stops, of_fleet = _waivable(stops, fleet)
    table = stops.fleet if fleet is None else fleet
    timed = stops.windows is not None or (table is not None and columns_of_hours(table))
    known = {*of_stops, *of_fleet, *[HOURS] * bool(timed)}
    return tuple(name for name in waive if fold(name) in known)


def columns_of_hours(fleet: pd.DataFrame) -> list[str]:
    """A fleet's filled columns of hours."""
    return [name for name in _FLEET_HOURS if name in fleet and fleet[name].any()]


def _waivable(stops: Stops, fleet: pd.DataFrame | None) -> tuple[dict[str, str], dict[str, str]]:
    """The stops' and the fleet's columns, each by the names that it answers to."""
    of_stops = {fold(name): name for name in (*stops.table.columns, *stops.limit_columns)}
    table = stops.fleet if fleet is None else fleet
    if table is None:
        return of_stops, {}
    headers = {fold(header): role for role, header in table.attrs.get("headers", {}).items()}
    return of_stops, headers | {fold(name): name for name in table.columns}


def marks_pickups(stops: Stops) -> bool:
    """Whether the pick-up column says which rows are collected, and not how much."""
    name = stops.columns.pickup
    return name is not None and not holds_amounts(stops.table[name])
