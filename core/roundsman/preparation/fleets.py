"""The fleet and its depots, from the settings and the user's tables."""

import math
import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, Point
from roundsman._support.phrases import clock, count, listing, number
from roundsman._support.progress import Progress
from roundsman.errors import InputError
from roundsman.model.fleet import Depot, Fleet, Vehicle, VehicleError
from roundsman.model.geometry import centre, distances
from roundsman.model.stops import (
    FLEET_NUMBERS,
    FLEET_TIMED,
    LAST_STOP,
    Location,
    Stops,
    address_key,
)
from roundsman.preparation.measures import Measures
from roundsman.preparation.waivers import Waivers, read_waivers
from roundsman.reading.address_columns import GET_AN_EXTRACT
from roundsman.reading.locating import extract_in, looked_up, position_in, why_unplaced
from roundsman.reading.text import quoted
from roundsman.reading.times import DAY
from roundsman.settings import MOST_VEHICLES, Objective, Settings

# A depot is far off beyond this many times the distance that holds nine in ten stops.
_FAR_OFF = 20
_COSTS = ["fixed_cost", "distance_cost", "hour_cost"]


def typed_places(stops: Stops, depot: Point | str | None, fleet: pd.DataFrame | None) -> list[str]:
    """The depot and the vehicles' starts and ends, where those are addresses or coordinates."""
    table, named = fleet_table(stops, fleet), {row.id.strip().casefold() for row in stops.depots}
    cells = (
        () if table is None else table.loc[table["count"] != 0, ["start", "end"]].to_numpy().flat
    )
    homes = (cell for cell in cells if cell.casefold() not in {"", "depot", LAST_STOP, *named})
    return list(dict.fromkeys([depot, *homes] if isinstance(depot, str) else homes))


def with_places(stops: Stops, settings: Settings, progress: Progress | None = None) -> Stops:
    """The stops with the `typed_places` in their book, so that a project holds those too."""
    typed = [t for t in typed_places(stops, settings.depot, settings.fleet) if not position_in(t)]
    source = stops.address_source or extract_in(settings.roads)
    if not (typed and source and stops.geographic):
        return stops
    return replace(stops, located=looked_up(stops.located, typed, source, progress))


def position_of(stops: Stops, typed: str) -> Point | None:
    """Where one of the `typed_places` is, if that is known."""
    place = stops.located.get(address_key(typed), Location()).place
    return position_in(typed) or (place.position if place and stops.geographic else None)


def _why_nowhere(stops: Stops, typed: str) -> str:
    if location := stops.located.get(address_key(typed)):
        return f"The address {why_unplaced(typed, location)}. Correct it, or give coordinates."
    remedy = GET_AN_EXTRACT if stops.geographic else "On a plane, give x,y."
    return f"The address {quoted(typed)} has no position. {remedy}"


def make_depots(stops: Stops, settings: Settings) -> tuple[tuple[Depot, ...], tuple[str, ...]]:
    """The depots, then the other places where a day starts or ends; and notices about them."""
    typed = typed_places(stops, settings.depot, settings.fleet)
    places = {text: position for text in typed if (position := position_of(stops, text))}
    first = settings.depot
    if isinstance(first, str) and first not in places:
        raise InputError(f"The depot cannot be placed. {_why_nowhere(stops, first)}")
    depots, notices = _own_depots(stops, places[first] if isinstance(first, str) else first)
    homes = [text for text in typed_places(stops, None, settings.fleet) if text in places]
    table = fleet_table(stops, settings.fleet)
    if table is not None and not (first or stops.depots):
        driven = table[table["count"] != 0]
        if (
            driven["start"].isin(homes).all()
            and not (driven["end"].str.casefold() == "depot").any()
        ):
            depots, notices = (), ()  # nobody needs one at the stops' centre
    notices += tuple(notice for text in homes for notice in _check_depot(stops, places[text]))
    rough = [t for t in places if stops.located.get(address_key(t), Location()).match == "street"]
    if rough:
        notices += (f"Only the street is known for {listing(map(quoted, rough), most=50)}.",)
    return (*depots, *(Depot(text, places[text]) for text in homes)), notices


def _own_depots(stops: Stops, typed: Point | None) -> tuple[tuple[Depot, ...], tuple[str, ...]]:
    """A typed depot takes the place of the file's first."""
    own = [Depot(row.id or "depot", row.position, *row.hours, row.row) for row in stops.depots]
    if own and typed in (None, own[0].position):
        return tuple(own), _check_depot(stops, own[0].position)
    if typed is None:
        middle = centre(stops.coordinates, stops.geographic)
        where = f"{middle[0]:.7g},{middle[1]:.7g}"
        notice = f"No depot was given, so trips start at the stops' centre, {where}."
        return (Depot("depot", middle),), (notice,)
    notices = _check_depot(stops, typed)
    if not own:
        return (Depot("depot", typed),), notices
    moved = f"The depot is at {typed[0]:.9g},{typed[1]:.9g} as given, not where the file has it."
    return (own[0]._replace(position=typed, row=None), *own[1:]), (moved, *notices)


def unused_depots(depots: tuple[Depot, ...], fleet: Fleet) -> tuple[str, ...]:
    used = {place for kind in fleet.kinds for place in (kind.start, kind.end)}
    idle = listing(depot.name for place, depot in enumerate(depots) if place not in used)
    advice = "Name it as a start or an end in a fleet table."
    return (f"No vehicle uses the depot {idle}, and none visits it. {advice}",) if idle else ()


def _check_depot(stops: Stops, depot: Point) -> tuple[str, ...]:
    """Refuse a depot that is off the globe, and give a notice for one far from the stops."""
    middle = centre(stops.coordinates, stops.geographic)
    typed, swapped = f"{depot[0]:.9g},{depot[1]:.9g}", f"{depot[1]:.9g},{depot[0]:.9g}"
    if stops.geographic and (abs(depot[0]) > 90 or abs(depot[1]) > 180):
        raise InputError(
            f"The depot {typed} is off the globe. Give latitude (±90), then longitude (±180)"
            + (f": {swapped}?" if abs(depot[1]) <= 90 and abs(depot[0]) <= 180 else ".")
        )
    spread = np.quantile(distances(stops.coordinates, np.array(middle), stops.geographic), 0.9)
    away, if_swapped = distances(np.array([depot, depot[::-1]]), np.array(middle), stops.geographic)
    if away <= max(_FAR_OFF * spread, 200 if stops.geographic else 0) or len(stops) == 1:
        return ()
    unit = " km" if stops.geographic else ""
    advice = f"Are its numbers swapped? Try {swapped}." if if_swapped < away / 4 else "Check it."
    return (f"The depot {typed} is {number(away)}{unit} from the stops. {advice}",)


def fleet_table(stops: Stops, given: pd.DataFrame | None) -> pd.DataFrame | None:
    """The table that was given, or else the one that came with the stops."""
    return stops.fleet if given is None else given


def default_objective(stops: Stops, given: pd.DataFrame | None) -> Objective:
    table = fleet_table(stops, given)
    priced = table is not None and table.loc[table["count"] != 0, _COSTS].notna().any(axis=None)
    return "cost" if priced else "distance"


def make_fleet(stops: Stops, settings: Settings) -> Fleet:
    """The fleet alone, with all its hours, also when the rest of the job is at fault."""
    depots, waived = make_depots(stops, settings)[0], read_waivers(stops, settings)
    return fleet_in_force(stops, settings, depots, waived, has_clock=True)[0]


def fleet_in_force(
    stops: Stops, settings: Settings, depots: tuple[Depot, ...], waived: Waivers, has_clock: bool
) -> tuple[Fleet, Measures]:
    """A blank cell of the table takes the job's setting. Of two limits, the stricter holds."""
    capacity = settings.capacity or stops.limits.capacity or math.inf
    if stops.columns.demand in waived.of_stops:
        capacity = math.inf
    sizes = np.atleast_1d(np.array(capacity, dtype=np.float64)).tolist()
    usual = Vehicle(
        capacity=sizes[0],
        trips=None if settings.trips == "any" else settings.trips or 1,
        max_trip_distance=settings.max_distance or stops.limits.route_limit or math.inf,
        weight=settings.vehicle_weight,
        earliest=settings.start or 0.0,
        max_minutes=settings.max_shift_minutes or math.inf,
    )
    whole = fleet_table(stops, settings.fleet)
    if whole is None:
        return _of_sizes(usual, sizes, settings.vehicles), Measures(stops, None, ())
    used = np.flatnonzero(whole["count"] != 0)
    table = waived.blanked(whole.iloc[used])
    counts = table["count"].fillna(1).astype(int).tolist()
    measures = Measures(stops, table, waived.of_stops | waived.of_fleet)
    limits = table.assign(capacity=measures.capacities)
    rows = (limits if has_clock else limits.drop(columns=list(FLEET_TIMED))).to_dict("records")
    kinds = []
    for row, cells in zip(used.tolist(), rows, strict=True):
        try:
            kinds.append(_vehicle(usual, cells, stops, depots, settings))
        except InputError as error:
            raise VehicleError(row, int(whole.index[row]), str(error)) from error
    if len(kinds) == 1 and len(sizes) > 1:
        sizes = np.fmin(sizes, rows[0]["capacity"]).tolist()
        fleet = _of_sizes(kinds[0], sizes, settings.vehicles)
        return replace(fleet, table=table.iloc[[0] * len(sizes)]), measures
    if len(sizes) > 1:
        raise InputError("With a fleet table, give each vehicle's capacity in that table.")
    if len(kinds) == 1:
        counts = [settings.vehicles or counts[0]]
    elif settings.vehicles not in (None, sum(counts)):
        raise InputError(
            f"The fleet table has {count(sum(counts), 'vehicle')}, but the number of vehicles is "
            f"set to {settings.vehicles}. Leave that number out, or change the table's counts."
        )
    if not 0 < sum(counts) <= MOST_VEHICLES:
        raise InputError(f"Give a fleet of 1 to {MOST_VEHICLES:,} vehicles.")
    return Fleet(tuple(kinds), tuple(counts), table), measures


def disagreements(settings: Settings, fleet: Fleet, capacities: FloatArray) -> Iterator[str]:
    """A notice for each option that differs from the fleet's cells. ``capacities`` are its own."""
    if (table := fleet.table) is None:
        return
    for label, column, typed in _typed_limits(settings):
        cells = capacities if column == "capacity" else table[column].to_numpy(np.float64)
        if (~np.isnan(cells) & (cells != typed)).any():
            shown = clock(typed) if column == "earliest" else number(typed)
            yield (
                f"The {label} is set to {'any' if typed == math.inf else shown}, and "
                f"the fleet's {column} differs. For each vehicle, the stricter of the two holds."
            )
    if len(table) == 1 and (own := table["count"].fillna(fleet.size or 0).iloc[0]) != fleet.size:
        yield f"The number of vehicles is set to {fleet.size}, in place of the fleet's {own:.0f}."


def _typed_limits(settings: Settings) -> list[tuple[str, str, float]]:
    """The options that the user gave: what each is called, its column in a fleet, and its value."""
    trips = math.inf if settings.trips == "any" else settings.trips
    capacity = None if isinstance(settings.capacity, tuple) else settings.capacity
    typed = [
        ("capacity", "capacity", capacity),
        ("number of trips", "trips", trips),
        ("longest shift", "max_minutes", settings.max_shift_minutes),
        ("start time", "earliest", settings.start),
    ]
    return [(label, column, value) for label, column, value in typed if value is not None]


def _of_sizes(vehicle: Vehicle, sizes: list[float], vehicles: int | None) -> Fleet:
    if len(sizes) == 1:
        return Fleet.of(vehicle, vehicles)
    if vehicles not in (None, len(sizes)):
        raise InputError(
            f"There are {len(sizes)} capacities for {count(vehicles or 0, 'vehicle')}. "
            "Give one capacity for all, or one for each."
        )
    return Fleet(tuple(replace(vehicle, capacity=size) for size in sizes), (1,) * len(sizes))


def _vehicle(
    usual: Vehicle,
    row: Mapping[Hashable, Any],
    stops: Stops,
    depots: tuple[Depot, ...],
    settings: Settings,
) -> Vehicle:
    names = (name for name in FLEET_NUMBERS if name != "count")
    given = {name: row[name] for name in names if not math.isnan(row.get(name, math.nan))}
    for _, name, typed in _typed_limits(settings):
        if name == "earliest" and name in given:
            after_midnight = typed < given[name] and typed + DAY < given.get("latest", 0)
            given[name] = max(given[name], typed + DAY * after_midnight)
        elif name in given:
            given[name] = min(given[name], typed)
    if "trips" in given:
        given["trips"] = None if given["trips"] == math.inf else int(given["trips"])
    start = _depot_named(row["start"], stops, depots, 0)
    end = None if row["end"] == LAST_STOP else _depot_named(row["end"], stops, depots, start)
    vehicle = replace(usual, name=row["name"], start=start, end=end, **given)
    for first, last in (("earliest", "latest"), ("break_from", "break_until")):
        begins, ends = getattr(vehicle, first), getattr(vehicle, last)
        if ends < begins:
            other = "the start time" if first == "earliest" and begins == settings.start else first
            raise InputError(
                f"Its {last} is {clock(ends)}, before {other}, {clock(begins)}. Change one of them."
            )
    return vehicle


def _depot_named(name: str, stops: Stops, depots: tuple[Depot, ...], if_blank: int) -> int:
    if not name:
        return if_blank
    names = [depot.name.strip() for depot in depots]
    for spelling in (str, str.casefold):
        if spelling(name) in (known := list(map(spelling, names))):
            return known.index(spelling(name))
    if name.casefold() == "depot":
        return 0
    if stops.geographic and re.search(r"\w\w\w.*[ ,]\d|\d.*[ ,]\w\w\w", name):  # like an address
        raise InputError(_why_nowhere(stops, name))
    raise InputError(
        f"It names the depot {name!r}, but the stops' depots are {listing(map(repr, names))}. "
        "Name one of those, give that row of the stops the type 'depot', or give an address."
    )
