"""The parts of the Fleet page."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from roundsman._support.phrases import count
from roundsman.dashboard import widgets
from roundsman.dashboard.fleet import cells as fleet_cells
from roundsman.dashboard.runtime import state
from roundsman.errors import InputError
from roundsman.model.depots import Depot
from roundsman.model.fleet import Fleet
from roundsman.model.geometry import Projection
from roundsman.model.stops import LAST_STOP, Stops
from roundsman.plots import maps, style
from roundsman.plots.timeline import hours
from roundsman.preparation.depots import make_depots
from roundsman.preparation.fleets import fleet_table, make_fleet, timed_columns
from roundsman.reading import read_fleet
from roundsman.writing.table import table_as_csv

_REFUSAL = "fleet-refusal"


def current_cells(stops: Stops) -> pd.DataFrame:
    values = state.document().values
    table = fleet_table(stops, values["fleet"])
    if table is None:
        return fleet_cells.first_cells(values["vehicles"], values["capacity"])
    return fleet_cells.as_cells(table)


def downloads(cells: pd.DataFrame) -> None:
    for label, data, name in (
        ("This table", table_as_csv(cells), "fleet.csv"),
        ("Template", fleet_cells.TEMPLATE, "fleet-template.csv"),
    ):
        looks: dict[str, Any] = {"icon": ":material/download:", "on_click": "ignore"}
        st.download_button(label, data, name, "text/csv", **looks)


def editor(stops: Stops, cells: pd.DataFrame) -> None:
    key = f"fleet-table-{state.revision()}"  # so that an undone edit is not remembered

    def take() -> None:
        try:
            _use(fleet_cells.edited(cells, st.session_state[key]))
        except InputError as refusal:
            st.session_state[_REFUSAL] = key, refusal
        else:
            st.session_state.pop(_REFUSAL, None)

    st.data_editor(
        cells,
        key=key,
        num_rows="dynamic",
        hide_index=True,
        placeholder="",
        column_config=_columns(stops, cells),
        on_change=take,
    )
    refused, refusal = st.session_state.get(_REFUSAL, (None, None))
    if refused == key:
        widgets.error(f"{refusal} Until then, plans use the table as it was.")
    st.caption(
        "A row for each kind of vehicle. Double-click a cell to change it; a blank takes the "
        "sidebar's setting. Scroll sideways for breaks and costs."
    )


def _columns(stops: Stops, cells: pd.DataFrame) -> dict[str, Any]:
    config = {
        name: st.column_config.TextColumn(heading, help=meaning, pinned=name == "name")
        for name, (heading, meaning) in fleet_cells.COLUMNS.items()
    }
    depots = [depot.id or "depot" for depot in stops.depots] or ["depot"]
    for name, more in (("start", []), ("end", [LAST_STOP])):
        heading, meaning = fleet_cells.COLUMNS[name]
        options = list(dict.fromkeys(["", *depots, *more, *cells[name]]))
        config[name] = st.column_config.SelectboxColumn(heading, help=meaning, options=options)
    return config


def _use(cells: pd.DataFrame, label: str = "edit the fleet") -> None:
    if not cells.equals(current_cells(state.stops())):
        _set(None if cells.empty else read_fleet(cells), label)


def _set(fleet: pd.DataFrame | None, label: str, file: str = "") -> None:
    """The table says how many vehicles there are, so the sidebar no longer does."""
    document = state.document().with_settings({"fleet": fleet}, file=file)
    if fleet is not None:
        sizes = {"capacity": None} if isinstance(document.values["capacity"], tuple) else {}
        document = document.with_settings({"vehicles": None} | sizes)
    state.change(label, document)


def additions(cells: pd.DataFrame) -> None:
    """An upload in place of the table, and a further column."""

    def take(name: str, data: bytes) -> None:
        _set(read_fleet(data), f"use {name}", name)

    def add_column() -> None:
        name, st.session_state["fleet-column"] = st.session_state["fleet-column"].strip(), ""
        try:
            if name and name not in cells:
                _use(cells.assign(**{name: ""}), f"add the column {name}")
        except InputError as refusal:
            st.toast(widgets.message(refusal), icon=":material/error:")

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
        widgets.error(error)
        return None
    if settings.fleet is not None:
        widgets.notices(settings.fleet.attrs.get("notices", ()))
    clocks = (settings.speed, stops.limits.speed, settings.times, settings.roads)
    if all(clock is None for clock in clocks) and timed_columns(fleet.table):
        widgets.warnings(["Hours and breaks need a clock. Set a speed under Limits and hours."])
    return fleet, depots


def depot_map(stops: Stops, fleet: Fleet, depots: tuple[Depot, ...]) -> None:
    places, rows = np.array([depot.position for depot in depots]), maps.drawn_rows(len(stops), 5000)
    projection = Projection.around(stops.coordinates, stops.geographic, depots[0].position)
    points, sites = projection.to_plane(stops.coordinates[rows]), projection.to_plane(places)
    figure = maps.base_map(projection, points, sites, height=380)
    marker = {"color": style.MUTED, "size": 0.7 * maps.marker_size(len(rows)), "opacity": 0.6}
    figure.add_trace(maps.markers(points, marker, hoverinfo="skip"))
    starting = Counter[int]()
    for kind, size in zip(fleet.kinds, fleet.counts or (), strict=False):
        starting[kind.start] += size
    for index, (depot, site) in enumerate(zip(depots, sites, strict=True)):
        vehicles = f": {count(starting[index], 'vehicle')}" if fleet.counts else ""
        words = [style.text(depot.name) + vehicles, hours(depot.opens, depot.closes)]
        maps.tag(figure, site, ", ".join(filter(None, words)), style.ACCENT)
    figure.update_annotations(yshift=20)
    widgets.chart(figure, "fleet-map")
    st.caption("Depots are rows of the stops. Tick them on the Stops page.")
