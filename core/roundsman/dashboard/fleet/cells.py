"""The table of vehicles as text to type over. Knows no Streamlit."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from roundsman._support.phrases import clock
from roundsman.model.stops import FLEET_NUMBERS, FLEET_TIMES

# Each column's heading and meaning, in the order shown.
COLUMNS = {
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
    "break_minutes": ("Break minutes", "One break, on arriving at a place or on leaving it."),
    "break_from": ("Break from", "The break starts no sooner."),
    "break_until": ("Break until", "The break starts by then, unless the day is over."),
    "fixed_cost": ("Fixed cost", "For driving it at all."),
    "distance_cost": ("Distance cost", "For each unit of distance."),
    "hour_cost": ("Hour cost", "For each hour of its day."),
}
TEMPLATE = (
    b"name,count,capacity,start,end,earliest,latest,max_minutes,max_distance,trips,reload_minutes,"
    b"break_minutes,break_from,break_until,fixed_cost,distance_cost,hour_cost,chilled\r\n"
    b"Van,3,800,depot,,07:00,17:00,510,,2,20,30,11:00,13:30,40,0.3,25,no\r\n"
    b"Reefer,1,1200,depot,last stop,06:00,15:00,,250,1,,30,10:30,12:30,70,0.45,28,yes\r\n"
)


def as_cells(fleet: pd.DataFrame) -> pd.DataFrame:
    """What `read_fleet` gives, as text that it reads the same again."""
    cells = fleet.reset_index(drop=True)
    for name in FLEET_NUMBERS:
        cells[name] = [_cell(name, value) for value in fleet[name]]
    return cells[[*COLUMNS, *(name for name in cells.columns if name not in COLUMNS)]].astype("str")


def first_cells(vehicles: int | None, capacity: float | tuple[float, ...] | None) -> pd.DataFrame:
    """A table that says what the sidebar says, to start from."""
    if isinstance(capacity, tuple):
        rows = [{"count": "1", "capacity": _cell("capacity", size)} for size in capacity]
    else:
        rows = [{"count": str(vehicles or ""), "capacity": _cell("capacity", capacity or math.nan)}]
    return pd.DataFrame(rows, columns=list(COLUMNS), dtype=object).fillna("").astype("str")


def edited(cells: pd.DataFrame, edits: Mapping[str, Any]) -> pd.DataFrame:
    """With what ``st.data_editor`` remembers. Rows that are still empty are left out."""
    rows = cells.to_dict("records")
    for row, typed in edits["edited_rows"].items():
        rows[int(row)] |= typed
    rows = [row for place, row in enumerate(rows) if place not in edits["deleted_rows"]]
    table = pd.DataFrame([*rows, *edits["added_rows"]], columns=cells.columns, dtype=object)
    table = table.fillna("").astype("str")
    return table[(table != "").any(axis=1)].reset_index(drop=True)


def _cell(name: str, value: float) -> str:
    if math.isnan(value):
        return ""
    if name in FLEET_TIMES:
        return clock(value)
    return "any" if value == math.inf else f"{value:.15g}"
