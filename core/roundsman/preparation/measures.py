"""A fleet's capacities by weight, volume or pallets, and the stops' column that each limits."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import number
from roundsman.model.constraints import Constraints, Limit
from roundsman.model.fleet import Fleet
from roundsman.model.stops import CAPACITY_UNIT, FLEET_BLANKS, Stops
from roundsman.reading import vocabulary as words
from roundsman.reading.numbers import MASSES, VOLUMES, read_numbers
from roundsman.reading.plan_layout import own_columns
from roundsman.reading.sheet import AmountReader, holds_amounts, sheet_of
from roundsman.reading.text import cells_of, matching, quoted, sample_of
from roundsman.reading.vocabulary import is_partial, measure_of, says, unit_of, words_of

_NO_AMOUNT = r"(?i)-*|any|inf|unlimited"
# These words in a fleet's column speak of the vehicle itself, or of a floor, not of what it holds.
_NOT_HELD = (
    r"tare|tara|empty|kerb|curb|leer\w*|unladen|gross|gvw\w*|gesamt\w*|own|min\w*|axle|engine"
)
# The other unit in which a bare amount may be, beside one in this unit.
_OTHER_USUAL = {"t": "kg", "g": "kg", "kg": "t", "l": "m3", "m3": "l"}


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
