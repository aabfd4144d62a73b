"""The parts of the Fleet page."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.dashboard.views import grids
from roundsman.errors import InputError, NoPlanError
from roundsman.model.fleet import Depot, Fleet
from roundsman.model.stops import LAST_STOP, Stops
from roundsman.plots.stops import depot_figure
from roundsman.preparation.fleets import disagreements, fleet_table, make_depots, make_fleet
from roundsman.reading import read_fleet
from roundsman.writing.table import table_as_csv

_GRID = "fleet-grid"


@dataclass
class _Grid:
    """What the editor was given. Other cells would rebuild it, and lose what is being typed.

    So it keeps these, and remembers its own edits, until the document changes some other way.
    """

    cells: pd.DataFrame
    edited: pd.DataFrame  # what the cells and the edits come to
    key: str
    revision: int  # of the document that holds them


def current_cells(stops: Stops) -> pd.DataFrame:
    """The vehicles that plans use, as text; or the grid as it was left, if it has a mistake."""
    document = state.document()
    if "fleet" in document.mistakes:
        return pd.DataFrame(json.loads(document.mistakes["fleet"][0]), dtype="str")
    table, vehicles = fleet_table(stops, document.values["fleet"]), document.values["vehicles"]
    if table is None and vehicles is None:
        vehicles = _vehicles_in_use()
    return grids.fleet_cells(table, vehicles, document.values["capacity"])


def _vehicles_in_use() -> int | None:
    """What an automatic K has come to. None if the job has no territories."""
    if (plan := state.ready_plan()) is not None:
        return plan.vehicles or None
    try:
        return len(np.unique(state.territories().vehicles))
    except (InputError, NoPlanError):
        return None


def downloads(cells: pd.DataFrame) -> None:
    widgets.download("This table", table_as_csv(cells), "fleet.csv")
    widgets.download("Template", grids.FLEET_TEMPLATE, "fleet-template.csv")


def editor(stops: Stops, cells: pd.DataFrame) -> None:
    grid: _Grid | None = st.session_state.get(_GRID)
    if grid is None or grid.revision != state.revision() or grid.key not in st.session_state:
        key = f"fleet-table-{state.revision()}"
        grid = st.session_state[_GRID] = _Grid(cells, cells, key, state.revision())

    def take() -> None:
        edited = grids.edited(grid.cells, st.session_state[grid.key])
        if not edited.equals(grid.edited):
            _use(edited, "edit the fleet")
        grid.edited, grid.revision = edited, state.revision()

    st.data_editor(
        grid.cells,
        key=grid.key,
        num_rows="dynamic",
        hide_index=True,
        placeholder="",
        column_config=_columns(stops, grid.cells),
        on_change=take,
    )
    st.caption(
        "A row for each kind of vehicle. Click a cell and type; a blank takes the sidebar's "
        "setting. Scroll sideways for breaks and costs."
    )


def _columns(stops: Stops, cells: pd.DataFrame) -> dict[str, Any]:
    config = {
        name: st.column_config.TextColumn(heading, help=meaning, pinned=name == "name")
        for name, (heading, meaning) in grids.FLEET_COLUMNS.items()
    }
    depots = [depot.id or "depot" for depot in stops.depots] or ["depot"]
    for name, more in (("start", []), ("end", [LAST_STOP])):
        heading, meaning = grids.FLEET_COLUMNS[name]
        options = list(dict.fromkeys(["", *depots, *more, *cells[name]]))
        config[name] = st.column_config.SelectboxColumn(heading, help=meaning, options=options)
    return config


def _use(cells: pd.DataFrame, label: str) -> None:
    """Cells that cannot be read are kept as they were typed, and stop the job until mended."""
    try:
        _set(grids.read_fleet_cells(cells), label)
    except InputError as error:
        typed, reason = json.dumps(cells.to_dict("list")), f"{error} Mend it on the Fleet page."
        state.change(label, state.document().with_mistake("fleet", typed, reason))


def _set(fleet: pd.DataFrame | None, label: str, file: str = "") -> None:
    """The sidebar gives up what the table says: how many vehicles, and what each one carries."""
    document = state.document().with_settings({"fleet": fleet}, file=file)
    if fleet is not None:
        sized = (fleet["capacity"].notna() | (fleet["count"] == 0)).all()
        sized |= isinstance(document.values["capacity"], tuple)
        document = document.with_settings(
            {"vehicles": None} | ({"capacity": None} if sized else {})
        )
    state.change(label, document)


def additions(cells: pd.DataFrame) -> None:
    """An upload in place of the table, and a further column."""

    def take(name: str, data: bytes) -> None:
        _set(read_fleet(data), f"use {name}", name)

    def add_column() -> None:
        name, st.session_state["fleet-column"] = st.session_state["fleet-column"].strip(), ""
        if name and name not in cells:
            _use(cells.assign(**{name: ""}), f"add the column {name}")

    widgets.uploader("Upload a fleet table", "upload-fleet", take)
    st.text_input(
        "Add a column of your own",
        key="fleet-column",
        placeholder="chilled",
        help='For rules such as `only vehicle.chilled == "yes" may take kind == "frozen"`.',
        on_change=add_column,
    )


def prepared(stops: Stops) -> tuple[Fleet, tuple[Depot, ...]] | None:
    """The fleet as plans will see it; or None, after saying what is wrong with it."""
    try:
        settings = state.settings()
        depots, _ = make_depots(stops, settings)
        fleet = make_fleet(stops, settings, depots, has_clock=True)
    except InputError as error:
        widgets.error(grids.in_grid(error, current_cells(stops)))
        return None
    if fleet.table is not None:
        guesses = fleet.table.attrs.get("notices", ())
        widgets.notices(
            [*guesses, *disagreements(settings, fleet, fleet.table["capacity"].to_numpy())]
        )
    return fleet, depots


def depot_map(stops: Stops, fleet: Fleet, depots: tuple[Depot, ...]) -> None:
    widgets.chart(depot_figure(stops, fleet, depots), "fleet-map")
    st.caption("Depots are rows of the stops. Tick them on the Stops page.")
