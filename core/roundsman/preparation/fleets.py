"""The fleet, from the settings and a table of vehicles."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.phrases import clock, count, listing
from roundsman.errors import InputError
from roundsman.model.depots import Depot
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.stops import FLEET_DURATIONS, FLEET_NUMBERS, FLEET_TIMES, LAST_STOP, Stops
from roundsman.settings import LIMITS, Objective, Settings

_COSTS = ["fixed_cost", "distance_cost", "hour_cost"]
_TIMED = [*FLEET_TIMES, *FLEET_DURATIONS, "hour_cost"]


def fleet_table(stops: Stops, given: pd.DataFrame | None) -> pd.DataFrame | None:
    """The table that was given, or else the one that came with the stops."""
    return stops.fleet if given is None else given


def default_objective(stops: Stops, given: pd.DataFrame | None) -> Objective:
    table = fleet_table(stops, given)
    return "cost" if table is not None and table[_COSTS].notna().any(axis=None) else "distance"


def timed_columns(table: pd.DataFrame | None) -> list[str]:
    """The filled columns that mean nothing without a clock."""
    return [] if table is None else [name for name in _TIMED if table[name].notna().any()]


def make_fleet(
    stops: Stops, settings: Settings, depots: tuple[Depot, ...], has_clock: bool
) -> Fleet:
    """A blank cell of the table takes the job's setting."""
    capacity = settings.capacity or stops.limits.capacity or math.inf
    sizes = np.atleast_1d(np.array(capacity, dtype=np.float64)).tolist()
    usual = Vehicle(
        capacity=sizes[0],
        trips=None if settings.trips == "any" else settings.trips,
        max_trip_distance=settings.max_distance or stops.limits.route_limit or math.inf,
        weight=settings.vehicle_weight,
        earliest=settings.start or 0.0,
        max_minutes=settings.max_shift_minutes or math.inf,
    )
    table = fleet_table(stops, settings.fleet)
    if table is None:
        return _of_sizes(usual, sizes, settings.vehicles)
    rows = (table if has_clock else table.drop(columns=_TIMED)).to_dict("records")
    kinds = [_kind(usual, row, line, depots) for line, row in zip(table.index, rows, strict=True)]
    counts = table["count"].fillna(1).astype(int).tolist()
    if len(kinds) == 1 and len(sizes) > 1:
        fleet = _of_sizes(kinds[0], sizes, settings.vehicles)
        return replace(fleet, table=table.iloc[[0] * len(sizes)])
    if len(sizes) > 1:
        raise InputError("With a fleet table, give each vehicle's capacity in that table.")
    if len(kinds) == 1:
        counts = [settings.vehicles or counts[0]]
    elif settings.vehicles not in (None, sum(counts)):
        raise InputError(
            f"The fleet table has {count(sum(counts), 'vehicle')}, but the number of vehicles is "
            f"set to {settings.vehicles}. Leave that number out, or change the table's counts."
        )
    if not 0 < sum(counts) <= LIMITS["vehicles"]:
        raise InputError(f"Give a fleet of 1 to {LIMITS['vehicles']:,.0f} vehicles.")
    used = np.flatnonzero(counts)
    return Fleet(tuple(kinds[i] for i in used), tuple(counts[i] for i in used), table.iloc[used])


def _of_sizes(vehicle: Vehicle, sizes: list[float], vehicles: int | None) -> Fleet:
    if len(sizes) == 1:
        return Fleet.of(vehicle, vehicles)
    if vehicles not in (None, len(sizes)):
        raise InputError(
            f"There are {len(sizes)} capacities for {count(vehicles or 0, 'vehicle')}. "
            "Give one capacity for all, or one for each."
        )
    return Fleet(tuple(replace(vehicle, capacity=size) for size in sizes), (1,) * len(sizes))


def _kind(
    usual: Vehicle, row: Mapping[Hashable, Any], line: int, depots: tuple[Depot, ...]
) -> Vehicle:
    names = (name for name in FLEET_NUMBERS if name != "count")
    given = {name: row[name] for name in names if not math.isnan(row.get(name, math.nan))}
    if "trips" in given:
        given["trips"] = None if given["trips"] == math.inf else int(given["trips"])
    start = _depot_named(row["start"], depots, line) if row["start"] else 0
    end = None if row["end"] == LAST_STOP else start
    if row["end"] not in ("", LAST_STOP):
        end = _depot_named(row["end"], depots, line)
    vehicle = replace(usual, name=row["name"], start=start, end=end, **given)
    for first, last in (("earliest", "latest"), ("break_from", "break_until")):
        if getattr(vehicle, last) < getattr(vehicle, first):
            raise InputError(
                f"On line {line} of the fleet, {last} is {clock(getattr(vehicle, last))}, before "
                f"{first}, {clock(getattr(vehicle, first))}. Change one of them."
            )
    return vehicle


def _depot_named(name: str, depots: tuple[Depot, ...], line: int) -> int:
    names = [depot.name.strip() for depot in depots]
    for spelling in (str, str.casefold):
        if spelling(name) in (known := list(map(spelling, names))):
            return known.index(spelling(name))
    if name.casefold() == "depot":
        return 0
    raise InputError(
        f"Line {line} of the fleet names the depot {name!r}, but the stops' depots are "
        f"{listing(map(repr, names))}. Name one of those, or give that row of the stops the type "
        "'depot'."
    )
