"""The Fleet page: the vehicles as a grid of text, which is read again after every edit."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from roundsman._support.phrases import clock, listing
from roundsman.dashboard import state, widgets
from roundsman.errors import InputError, NoPlanError
from roundsman.model.fleet import Depot, Fleet, VehicleError
from roundsman.model.stops import FLEET_NUMBERS, FLEET_TIMES, Stops, vehicle_rows
from roundsman.preparation import fleets
from roundsman.preparation.measures import Measures
from roundsman.reading import read_fleet

_GRID = "fleet-grid"
# Each column's heading and meaning, in the order shown.
FLEET_COLUMNS = {
    "name": ("Name", "Reefer, with a count of 2, gives Reefer 1 and Reefer 2."),
    "count": ("Count", "How many of this kind."),
    "capacity": ("Capacity", "The most aboard at any point of a trip."),
    "start": ("Start", "Where its day starts and it reloads: a depot, an address or coordinates."),
    "end": ("End", "The same for its end, or “last stop”. Blank: where it started."),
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


@dataclass
class _Grid:
    """What the editor was given. Other cells would rebuild it, and lose what is being typed.

    So it keeps these cells and remembers its own edits, until the document changes some other way.
    """

    cells: pd.DataFrame
    edited: pd.DataFrame  # what the cells and the edits come to
    key: str
    measures: list[str]  # the user's own columns that are capacities, such as a weight
    revision: int  # of the document that holds them


def current_cells(stops: Stops) -> pd.DataFrame:
    """The vehicles that plans use, as text; or the grid as it was left, if it has a mistake."""
    document = state.document()
    if "fleet" in document.mistakes:
        return pd.DataFrame(json.loads(document.mistakes["fleet"][0]), dtype="str")
    table = fleets.fleet_table(stops, document.values["fleet"])
    vehicles = document.values["vehicles"] or (_vehicles_in_use() if table is None else None)
    return fleet_cells(table, vehicles, document.values["capacity"])


def _vehicles_in_use() -> int | None:
    """What an automatic K has come to. None if the job has no territories."""
    if (plan := state.ready_plan()) is not None:
        return plan.vehicles or None
    try:
        return len(np.unique(state.territories().vehicles))
    except (InputError, NoPlanError):
        return None


def editor(stops: Stops, cells: pd.DataFrame) -> None:
    grid: _Grid | None = st.session_state.get(_GRID)
    revision, values = state.tab().revision, state.values()
    if grid is None or grid.revision != revision or grid.key not in st.session_state:
        found = Measures(stops, fleets.fleet_table(stops, values["fleet"]), values["waive"])
        measures = [name for name in cells.columns if name in found.matched - {"capacity"}]
        grid = _Grid(cells, cells, f"fleet-table-{revision}", measures, revision)
        st.session_state[_GRID] = grid

    def take() -> None:
        typed = edited(grid.cells, st.session_state[grid.key])
        if not typed.equals(grid.edited):
            _use(typed, "edit the fleet")
        grid.edited, grid.revision = typed, state.tab().revision

    st.data_editor(
        grid.cells,
        key=grid.key,
        num_rows="dynamic",
        hide_index=True,
        placeholder="",
        column_order=_column_order(grid),
        column_config=_columns(grid),
        on_change=take,
    )
    depots = widgets.plain(listing([depot.id for depot in stops.depots] or ["depot"], last="or"))
    st.caption(
        "A row for each kind of vehicle. Click a cell and type; a blank takes the sidebar's "
        f"setting. Start and End take an address, latitude,longitude or a depot ({depots}), and "
        "End also “last stop”. Scroll sideways for breaks and costs."
    )


def _column_order(grid: _Grid) -> list[str]:
    """Capacities by measure follow the count. A blank Capacity makes way for them."""
    order = list(dict.fromkeys(["name", "count", *grid.measures, *grid.cells.columns]))
    if grid.measures and not "".join(grid.cells["capacity"]):
        order.sort(key=lambda name: name == "capacity")
    return order


def _columns(grid: _Grid) -> dict[str, Any]:
    measures = {name: (f"Capacity: {name}", FLEET_COLUMNS["capacity"][1]) for name in grid.measures}
    return {
        name: st.column_config.TextColumn(heading, help=meaning, pinned=name == "name")
        for name, (heading, meaning) in (FLEET_COLUMNS | measures).items()
    }


def _use(cells: pd.DataFrame, label: str) -> None:
    """Cells that cannot be read are kept as they were typed, and stop the job until mended."""
    try:
        _set(read_fleet_cells(cells), label)
    except InputError as error:
        typed, reason = json.dumps(cells.to_dict("list")), f"{error} Mend it on the Fleet page."
        state.change(label, state.document().with_mistake("fleet", typed, reason))


def _set(fleet: pd.DataFrame | None, label: str, file: str = "") -> None:
    """Use a fleet. The sidebar's vehicles and capacity are cleared if the table gives them."""
    document = state.document().with_settings({"fleet": fleet}, file=file)
    if fleet is not None:
        sized = (fleet["capacity"].notna() | (fleet["count"] == 0)).all()
        sized |= isinstance(document.values["capacity"], tuple)
        given_up = ["vehicles", "capacity"] if sized else ["vehicles"]
        document = document.with_settings(dict.fromkeys(given_up))
    state.change(label, document)


def additions(cells: pd.DataFrame) -> None:
    """An upload in place of the table, and a further column."""

    def take(name: str, data: bytes) -> None:
        _set(read_fleet(data), f"use {name}", name)

    def add_column(typed: str) -> None:
        if (name := typed.strip()) and name not in cells:
            _use(cells.assign(**{name: ""}), f"add the column {name}")

    widgets.uploader("Upload a fleet table", "upload-fleet", take)
    st.text_input(
        "Add a column of your own",
        placeholder="chilled",
        help='For rules such as `only vehicle.chilled == "yes" may take kind == "frozen"`.',
        **widgets.bound("fleet-column", "", add_column),
    )


def prepared(stops: Stops) -> tuple[Fleet, tuple[Depot, ...]] | None:
    """The fleet as plans will see it; or None, after saying what is wrong with it."""
    try:
        own, settings = state.day()
        fleet, depots = fleets.make_fleet(own, settings), fleets.make_depots(own, settings)[0]
    except InputError as error:
        whole = fleets.fleet_table(stops, state.values()["fleet"])
        if isinstance(error, VehicleError) and whole is not None and error.line in whole.index:
            error.row = whole.index.tolist().index(error.line)  # it was among the day's rows
        widgets.error(in_grid(error, current_cells(stops)))
        return None
    if fleet.table is not None:
        guesses, sizes = fleet.table.attrs.get("notices", ()), fleet.table["capacity"].to_numpy()
        widgets.notices([*guesses, *fleets.disagreements(settings, fleet, sizes)])
    return fleet, depots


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
