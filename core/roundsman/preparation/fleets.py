"""The fleet and its depots, from the settings and the user's tables.

A fleet may have capacities for several measures, such as weight, volume and pallets. `Measures`
finds the column of the stops that each of them limits.
"""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray, Point
from roundsman._support.phrases import clock, count, listing, number
from roundsman.errors import InputError
from roundsman.model.constraints import Constraints, Limit
from roundsman.model.fleet import Depot, Fleet, Vehicle, VehicleError
from roundsman.model.geometry import centre, distances
from roundsman.model.stops import (
    CAPACITY_UNIT,
    FLEET_BLANKS,
    FLEET_NUMBERS,
    FLEET_TIMED,
    LAST_STOP,
    Stops,
)
from roundsman.preparation.waivers import Waivers, read_waivers
from roundsman.reading import vocabulary as words
from roundsman.reading.numbers import MASSES, VOLUMES, read_numbers
from roundsman.reading.plan_layout import own_columns
from roundsman.reading.sheet import AmountReader, holds_amounts, sheet_of
from roundsman.reading.text import cells_of, matching, quoted, sample_of
from roundsman.reading.times import DAY
from roundsman.reading.vocabulary import is_partial, measure_of, says, unit_of, words_of
from roundsman.settings import MOST_VEHICLES, Objective, Settings

# A depot is far off beyond this many times the distance that holds nine in ten stops.
_FAR_OFF = 20
_COSTS = ["fixed_cost", "distance_cost", "hour_cost"]
_NO_AMOUNT = r"(?i)-*|any|inf|unlimited"
# These words in a fleet's column speak of the vehicle itself, or of a floor, not of what it holds.
_NOT_HELD = (
    r"tare|tara|empty|kerb|curb|leer\w*|unladen|gross|gvw\w*|gesamt\w*|own|min\w*|axle|engine"
)
# The other unit in which a bare amount may be, beside one in this unit.
_OTHER_USUAL = {"t": "kg", "g": "kg", "kg": "t", "l": "m3", "m3": "l"}


def make_depots(stops: Stops, settings: Settings) -> tuple[tuple[Depot, ...], tuple[str, ...]]:
    """The depots, and notices about them. A typed one takes the place of the file's first."""
    own = [Depot(row.id or "depot", row.position, *row.hours, row.row) for row in stops.depots]
    typed = settings.depot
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
) -> tuple[Fleet, "Measures"]:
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
            kinds.append(_vehicle(usual, cells, depots, settings))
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
    usual: Vehicle, row: Mapping[Hashable, Any], depots: tuple[Depot, ...], settings: Settings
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
    start = _depot_named(row["start"], depots, 0)
    end = None if row["end"] == LAST_STOP else _depot_named(row["end"], depots, start)
    vehicle = replace(usual, name=row["name"], start=start, end=end, **given)
    for first, last in (("earliest", "latest"), ("break_from", "break_until")):
        begins, ends = getattr(vehicle, first), getattr(vehicle, last)
        if ends < begins:
            other = "the start time" if first == "earliest" and begins == settings.start else first
            raise InputError(
                f"Its {last} is {clock(ends)}, before {other}, {clock(begins)}. Change one of them."
            )
    return vehicle


def _depot_named(name: str, depots: tuple[Depot, ...], if_blank: int) -> int:
    if not name:
        return if_blank
    names = [depot.name.strip() for depot in depots]
    for spelling in (str, str.casefold):
        if spelling(name) in (known := list(map(spelling, names))):
            return known.index(spelling(name))
    if name.casefold() == "depot":
        return 0
    raise InputError(
        f"It names the depot {name!r}, but the stops' depots are {listing(map(repr, names))}. "
        "Name one of those, or give that row of the stops the type 'depot'."
    )


class Amounts(NamedTuple):
    """A column of the stops or of the fleet, as numbers."""

    name: str
    measure: str | None
    unit: str | None
    values: FloatArray  # NaN for a blank
    unreadable: str = ""  # the first cell that is no amount, with its line


class Measures:
    """Pairs each capacity with the stops' column of the same measure, or else with the demand.

    Attributes:
        capacities: For each row of the fleet, in the demand's unit; NaN for none.
        further: The limits on other columns, with a bound for each row of the fleet.
        matched: The fleet's columns that are in force.
        unmatched: Those with nothing to limit.
        spoilt: Each column that is a limit but has an unreadable cell, and that cell.
    """

    def __init__(self, stops: Stops, table: pd.DataFrame | None, waived: Collection[str]) -> None:
        self.capacities = np.full(0 if table is None else len(table), np.nan)
        self.further: list[Limit] = []
        self.matched: set[str] = set()
        self.unmatched: list[Amounts] = []
        self.spoilt: list[tuple[str, str]] = []
        self.notices: list[str] = []
        if table is None:
            return
        holds = list(_capacities(table, waived))
        demand = _load(stops, stops.columns.demand)
        others = {hold.measure for hold in holds} - {demand.measure, None}
        loads = [demand, *_further_loads(stops, others)]
        pairs = [
            (hold, next((load for load in loads if _limits(hold, load)), None)) for hold in holds
        ]
        self.unmatched = [hold for hold, load in pairs if load is None]
        if any(load is demand for _, load in pairs):
            self.notices += [
                f"No column of the stops is named for {hold.measure}, which the fleet's "
                f"{quoted(hold.name)} measures."
                for hold in self.unmatched
            ]
        elif len(self.unmatched) == 1 and demand.name and demand.measure is None:
            pairs, self.unmatched = [(hold, load or demand) for hold, load in pairs], []
        for hold, load in pairs:
            if load is not None:
                self.matched.add(hold.name)
                if load.name not in waived:
                    self._enforce(hold, load, load is demand)

    def constraints(self, fleet: Fleet, rules: Constraints) -> Constraints:
        """The rules, and the further limits that no rule states already."""
        rows = fleet.kind_of(np.arange(fleet.size or 0))
        limits = [replace(limit, upper=limit.upper_for(rows)) for limit in self.further]
        new = [limit for limit in limits if not any(_same(limit, own) for own in rules.limits)]
        return Constraints(limits=tuple(new)) + rules

    def _enforce(self, hold: Amounts, load: Amounts, is_demand: bool) -> None:
        self.spoilt += [(each.name, each.unreadable) for each in (hold, load) if each.unreadable]
        factor = _factor(hold, load)
        sizes = hold.values.clip(min=0)
        if factor != 1:  # to twelve digits, so that 1.1 t is 1,100 kg and not a hair more
            sizes = np.array([float(f"{size * factor:.12g}") for size in sizes])
        if is_demand:
            self.capacities = np.fmin(self.capacities, sizes)
        else:
            upper = np.where(np.isnan(sizes), np.inf, sizes)
            name = f"capacity for {load.name}"
            name += f" ({hold.name})" * any(limit.name == name for limit in self.further)
            self.further.append(Limit(name, np.nan_to_num(load.values).clip(min=0), upper))
        if hold.name != "capacity" or factor != 1 or not is_demand:
            scaled = f", times {number(factor)} for the unit," if factor != 1 else ""
            self.notices.append(
                f"The fleet's {quoted(hold.name)}{scaled} limits {quoted(load.name)} on each trip."
            )


def own_fleet_columns(table: pd.DataFrame) -> list[str]:
    """The user's further columns."""
    return [n for n in table.columns if n not in (*FLEET_BLANKS, CAPACITY_UNIT)]


def _capacities(table: pd.DataFrame, waived: Collection[str]) -> Iterator[Amounts]:
    """The column ``capacity``, and each further one that is named for a measure."""
    if table["capacity"].notna().any():
        stated = CAPACITY_UNIT in table and CAPACITY_UNIT not in waived
        units = table[CAPACITY_UNIT].tolist() if stated else []
        unit, sizes = next(filter(None, units), ""), table["capacity"].to_numpy(np.float64)
        yield Amounts("capacity", _measure("", unit), unit_of(unit), sizes)
    for name in own_fleet_columns(table):
        if name in waived or words.names_record(name) or says(name, _NOT_HELD):
            continue
        cells = cells_of(table[name])
        numbers = read_numbers(cells, unit=unit_of(name))
        if (measure := _measure(name, numbers.unit)) and holds_amounts(table[name]):
            wrong = ~(numbers.values >= 0) & ~matching(cells, _NO_AMOUNT)
            cell = _first_cell(table[name][wrong], table.index[wrong], " of the fleet")
            yield Amounts(name, measure, numbers.unit, numbers.values, cell)


def _measure(name: str, unit: str | None) -> str | None:
    """Cells such as ``12 kg`` say more than a name does. ``box`` and ``pcs`` are units too."""
    return measure_of(unit or "") or measure_of(f"{unit}s") or measure_of(name)


def _measure_in_cells(column: "pd.Series[str]") -> str | None:
    cells = sample_of(column, 20)
    with_units = len(cells) and matching(cells, r"[\d.,]+ ?[a-zA-Z]+[3³]?").all()
    return _measure("", read_numbers(cells).unit) if with_units else None


def _load(stops: Stops, name: str | None) -> Amounts:
    """A column of the stops. Without one, the demand is 1 for each stop."""
    if name is None or name == stops.columns.demand:
        name = name or ""
        unit = stops.notations[name].unit if name in stops.notations else unit_of(name)
        return Amounts(name, _measure(name, unit), unit, stops.demand)
    reader, cells = AmountReader(sheet_of(stops)), cells_of(stops.table[name])
    values, unit = reader.read(name, cells)[stops.rows], reader.notations[name].unit
    wrong = stops.rows[~(values >= 0) & ~matching(cells, "-*")[stops.rows]]
    cell = _first_cell(stops.table[name].iloc[wrong], stops.row_lines[wrong])
    return Amounts(name, _measure(name, unit), unit, values, cell)


def _first_cell(cells: "pd.Series[str]", lines: "IntArray | pd.Index", file: str = "") -> str:
    return f"{quoted(cells.iloc[0])} on line {lines[0]}{file}" if len(cells) else ""


def _further_loads(stops: Stops, measures: set[str | None]) -> Iterator[Amounts]:
    """The stops' columns of these measures that have no role. Gross ones come before net ones."""
    taken = set(vars(stops.columns).values())
    for name in sorted(own_columns(stops.table), key=is_partial):
        if name in taken or not measures:
            continue
        if (measure_of(name) or _measure_in_cells(stops.table[name])) not in measures:
            continue
        other = words.names_record(name) or words.names_limit(name) or words.names_pickup(name)
        is_label = says(name, "id|ref|code|type|class")
        if not (other or is_label) and holds_amounts(stops.table[name]):
            yield _load(stops, name)


def _limits(hold: Amounts, load: Amounts) -> bool:
    """A capacity that names no measure limits the demand, which is the first load."""
    return hold.measure in (None, load.measure) or words_of(hold.name) == words_of(load.name)


def _factor(hold: Amounts, load: Amounts) -> float:
    """What a capacity is multiplied by, to be in the unit of its load.

    If only one of them names a unit, the other is in that unit or in the other usual one, as
    kilograms are to tonnes. The stricter reading counts, unless it leaves no room for a usual stop.
    """
    sizes = MASSES | VOLUMES
    if hold.measure is None or hold.measure != load.measure:
        return 1.0
    if hold.unit in sizes and load.unit in sizes:
        return sizes[hold.unit] / sizes[load.unit]
    if (known := hold.unit or load.unit) not in _OTHER_USUAL:
        return 1.0
    ratio = sizes[known] / sizes[_OTHER_USUAL[known]]
    strict, lax = sorted((1.0, ratio if hold.unit else 1 / ratio))
    carried = load.values[load.values > 0]
    usual, largest = np.median(carried) if len(carried) else 0.0, np.fmax.reduce(hold.values)
    # In the same unit, a stop of twice the vehicle is an overload. Ten times shows another unit.
    room = largest * (10 if strict == 1 else strict)
    return strict if room >= usual else lax


def _same(one: Limit, other: Limit) -> bool:
    return np.array_equal(one.values, other.values) and np.array_equal(one.upper, other.upper)
