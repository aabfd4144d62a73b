"""Tables that are typed or pasted: the vehicles, and late orders. This knows no Streamlit."""

import csv
import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.phrases import clock
from roundsman.errors import InputError
from roundsman.model.fleet import VehicleError
from roundsman.model.stops import AXES, FLEET_NUMBERS, FLEET_TIMES, Stops, vehicle_rows
from roundsman.reading import Sheet, read_fleet, stops_from_sheet
from roundsman.reading.sheet import distinct_names

# Each column's heading and meaning, in the order shown.
FLEET_COLUMNS = {
    "name": ("Name", "Reefer, with a count of 2, gives Reefer 1 and Reefer 2."),
    "count": ("Count", "How many of this kind."),
    "capacity": ("Capacity", "The most aboard at any point of a trip."),
    "start": ("Start", "The depot where its day starts, and where it reloads."),
    "end": ("End", "Where its day ends. Blank: where it started."),
    "earliest": ("Earliest", "It leaves no sooner: 07:00."),
    "latest": ("Latest", "Its day is over by then: 17:30."),
    "max_minutes": ("Most minutes", "From start to end, waiting and the break included."),
    "max_distance": ("Most distance", "Over the whole day."),
    "trips": ("Trips", "At most this many, or “any”."),
    "reload_minutes": ("Reload minutes", "Between two trips."),
    "break_minutes": ("Break minutes", "One break, at a place or by the road."),
    "break_from": ("Break from", "The break starts no sooner."),
    "break_until": ("Break until", "The break starts by then, unless the day is over."),
    "fixed_cost": ("Fixed cost", "For driving it at all."),
    "distance_cost": ("Distance cost", "For each unit of distance."),
    "hour_cost": ("Hour cost", "For each hour of its day."),
}
FLEET_TEMPLATE = (
    b"name,count,capacity,start,end,earliest,latest,max_minutes,max_distance,trips,reload_minutes,"
    b"break_minutes,break_from,break_until,fixed_cost,distance_cost,hour_cost,chilled\r\n"
    b"Van,3,800,depot,,07:00,17:00,510,,2,20,30,11:00,13:30,40,0.3,25,no\r\n"
    b"Reefer,1,1200,depot,last stop,06:00,15:00,,250,1,,30,10:30,12:30,70,0.45,28,yes\r\n"
)


def fleet_cells(
    table: pd.DataFrame | None, vehicles: int | None, capacity: float | tuple[float, ...] | None
) -> pd.DataFrame:
    """The vehicles that a fleet table and the sidebar come to, as text that reads the same again.

    Args:
        table: What `read_fleet` gives, if there is one.
        vehicles: The sidebar's K, which counts the vehicles if they are all of one kind.
        capacity: The sidebar's capacity, or its capacity for each vehicle.
    """
    if table is None:
        table = vehicle_rows(1, capacity=None if isinstance(capacity, tuple) else capacity)
    if len(table) == 1 and isinstance(capacity, tuple):
        table = table.iloc[[0] * len(capacity)].assign(count=1, capacity=capacity)
    elif (driven := table["count"] != 0).sum() == 1 and vehicles:
        table = table.assign(count=vehicles * driven)
    texts = {name: [_cell(name, value) for value in table[name]] for name in FLEET_NUMBERS}
    cells = table.reset_index(drop=True).assign(**texts)
    return cells[list(dict.fromkeys([*FLEET_COLUMNS, *cells.columns]))].astype("str")


def _cell(name: str, value: float) -> str:
    if math.isnan(value):
        return ""
    if name in FLEET_TIMES:
        return clock(value)
    return "any" if value == math.inf else f"{value:.15g}"


def edited(cells: pd.DataFrame, edits: Mapping[str, Any]) -> pd.DataFrame:
    """The cells with the edits that ``st.data_editor`` remembers."""
    rows = cells.to_dict("records")
    for row, typed in edits["edited_rows"].items():
        rows[int(row)] |= typed
    rows = [row for place, row in enumerate(rows) if place not in edits["deleted_rows"]]
    table = pd.DataFrame([*rows, *edits["added_rows"]], columns=cells.columns, dtype=object)
    return table.fillna("").astype("str")


def read_fleet_cells(cells: pd.DataFrame) -> pd.DataFrame | None:
    """The fleet in a grid, without its empty rows; None if all are empty.

    Its index, and any error, count the rows from the top of the grid.
    """
    filled = cells[(cells != "").any(axis=1)]
    if filled.empty:
        return None
    try:
        fleet = read_fleet(filled)
    except VehicleError as error:
        raise in_grid(error, filled) from error
    return fleet.set_axis(filled.index[fleet.index - 2] + 1)  # it came with a CSV file's lines


def in_grid(error: InputError, cells: pd.DataFrame) -> InputError:
    """An error about a vehicle as one that names its row of ``cells``, counted from the top."""
    if not isinstance(error, VehicleError):
        return error
    row = cells.iloc[error.row]
    name = f" ({row['name']})" if row["name"] else ""
    return InputError(f"Row {cells.index[error.row] + 1} of the fleet{name}: {error.fault}")


def read_pasted(text: str, stops: Stops, options: Mapping[str, Any]) -> Stops:
    """Rows that were pasted or typed, read as if they stood in the file of ``stops``.

    Args:
        text: Rows with tabs between the cells, as a spreadsheet copies them, or with the file's
            own separator. A first row of column names says which columns they have.
        stops: The stops that they are for.
        options: Those of `stops_from_sheet` that the user has chosen for the file.
    """
    separator = "\t" if "\t" in text else ";" if stops.dialect.separator == ";" else ","
    found = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = {line: row for line, row in enumerate(found, 1) if "".join(row).strip()}
    names = list(stops.table.columns)
    if rows and set(rows[min(rows)]) <= set(names):
        names = rows.pop(min(rows))
    if not rows:
        raise InputError("Paste or type at least one order.")
    for line, row in rows.items():
        if "".join(row[len(names) :]).strip():
            raise InputError(
                f"Line {line} has {len(row)} cells, but there are {len(names)} columns: "
                f"{', '.join(names)}. Take out what is too much."
            )
    cells = [(row + [""] * len(names))[: len(names)] for row in rows.values()]
    table = pd.DataFrame(cells, columns=distinct_names(names), dtype="str")
    roles = {role: name for role, name in vars(stops.columns).items() if name in table}
    if "id" not in roles or not "".join(table[roles["id"]]).strip():
        roles["id"] = ""  # they get the next free numbers
    sheet = Sheet(table, np.array(list(rows)), "late orders", depot_rows=())
    swap = options.get("swap", False) and len({*map(roles.get, AXES)} - {None}) == 1
    decimal = options.get("decimal")
    return stops_from_sheet(sheet, geographic=stops.geographic, swap=swap, decimal=decimal, **roles)
