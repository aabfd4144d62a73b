"""The sidebar of every page: the file, every setting, and the project."""

from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st

from roundsman import reading
from roundsman._support.phrases import count, number
from roundsman.comparison.choosing import k_setting
from roundsman.dashboard import widgets
from roundsman.dashboard.document.document import GIVEN_ROADS, given_roads
from roundsman.dashboard.runtime import state
from roundsman.dashboard.shell import fields, project_widget
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.preparation.fleets import fleet_table
from roundsman.preparation.roads import is_address, name_of
from roundsman.reading.vocabulary import measure_of
from roundsman.reading.zones import read_zones
from roundsman.roads.graphs import keep_upload
from roundsman.settings import OPTIONS, Settings


def show() -> None:
    with st.sidebar:
        stops = project_widget.show_stops()
        k_is_vehicles = _k_is_vehicles(stops)
        _essentials(stops, k_is_vehicles)
        fields.segments("model")
        if state.document().values["model"] == "gmm":
            fields.segments("shape", label_visibility="collapsed")
        with st.expander("Limits and hours", icon=":material/schedule:"):
            _limits(stops)
        with st.expander("Roads and zones", icon=":material/map:"):
            _streets()
            _tables(stops)
        with st.expander("Advanced", icon=":material/tune:"):
            _advanced(stops, k_is_vehicles)
        with st.expander("Project", icon=":material/folder_open:"):
            project_widget.show_project()


def _k_is_vehicles(stops: Stops | None) -> bool:
    """K is the number of territories, which for simple fleets is that of the vehicles."""
    values = state.document().values
    try:
        fleet = Settings(**{name: values[name] for name in ("fleet", "trips", "capacity")})
    except InputError:  # the page shows it
        return values["territories"] is None
    return values["territories"] is None and k_setting(fleet, stops) == "vehicles"


def _essentials(stops: Stops | None, k_is_vehicles: bool) -> None:
    values = state.document().values
    fleet = fleet_table(stops, values["fleet"]) if stops else None
    size = "Automatic" if fleet is None else f"The fleet's: {fleet['count'].fillna(1).sum():,.0f}"
    fields.show(
        "vehicles",
        label="Vehicles (K)" if k_is_vehicles else "Vehicles",
        help="At most this many. Left empty: the fewest that fit, or BIC's choice without limits.",
        placeholder=size,
    )
    if not k_is_vehicles:
        fields.show("territories", label="Territories (K)")
    otherwise = "No limit"
    if fleet is not None and (
        fleet["capacity"].notna().all() or any(map(measure_of, fleet.columns))
    ):
        otherwise = "The fleet's"
    elif stops and stops.limits.capacity:
        otherwise = f"The file's: {number(stops.limits.capacity)}"
    hint = "The most demand on one trip. One value, or one per vehicle: 500, 500, 800."
    fields.show("capacity", help=hint, placeholder=otherwise)
    if isinstance(values["capacity"], tuple):
        st.caption(f"One each for {count(len(values['capacity']), 'vehicle')}.")
    elif values["capacity"] and fleet is not None and fleet["capacity"].notna().any():
        st.caption("Where the fleet table has a capacity too, the smaller holds.")
    fields.show(
        "depot",
        help="Latitude, longitude, or x, y. You can also pick it on the Stops page.",
        placeholder="The file's" if stops and stops.depot else "The stops' centre",
    )


def _limits(stops: Stops | None) -> None:
    by_table = state.document().values["matrix"] is not None
    unit = "km" if stops and stops.geographic and not by_table else "units"
    fields.show("max_distance", label=f"{OPTIONS['max_distance'].label} ({unit})")
    for name in ("trips", "balance", "contiguous", "leave_out"):
        fields.show(name)
    fields.show("speed", label=f"{OPTIONS['speed'].label} ({unit} per hour)")
    for name in ("start", "service_minutes", "max_shift_minutes"):
        fields.show(name)


def _streets() -> None:
    roads = state.document().values["roads"]
    if (given := given_roads()) is not None:
        key = "given-roads"
        fields.offer(key, roads == GIVEN_ROADS)
        st.toggle(
            widgets.plain(f"Use {name_of(given)}"),
            key=key,
            help="Given when the dashboard was started."
            + " The stops' positions are sent to that server." * is_address(given),
            on_change=lambda: state.update_settings(
                roads=GIVEN_ROADS if st.session_state[key] else None
            ),
        )
    hint = "An OpenStreetMap extract (.osm.pbf). Distances and times then follow its streets."
    fields.file("roads", lambda name, data: str(keep_upload(name, data)), hint)
    if roads is not None:
        fields.segments("profile")
        fields.show("pace", step=0.1)


def _tables(stops: Stops | None) -> None:
    geographic = stops is None or stops.geographic
    for name in ("matrix", "times"):
        fields.file(name, lambda _, data: reading.read_matrix(data))
    fields.file("zones", lambda _, data: read_zones(data, geographic=geographic).to_geojson())
    fields.file("keep", lambda _, data: reading.read_kept(data, stops))


def _advanced(stops: Stops | None, k_is_vehicles: bool) -> None:
    values = state.document().values
    fields.show("objective")
    fields.show("vehicle_weight")
    option, binding = OPTIONS["tidiness"], fields.bound("tidiness", float)
    st.slider(
        option.label,
        0.0,
        1.0,
        step=0.05,
        help=option.help,
        disabled=values["contiguous"],
        **binding,
    )
    for name in ("seconds", "iterations", "round", "dimacs"):
        fields.show(name)
    if k_is_vehicles:
        fields.show("territories")
    fields.show("covariance_type")
    st.multiselect(
        OPTIONS["features"].label,
        list(dict.fromkeys([*(_feature_columns(stops) if stops else ()), *values["features"]])),
        placeholder="Position only",
        help="Numeric columns, such as a delivery hour. They are scaled to match the map.",
        **fields.bound("features", list, tuple),
    )
    for name in ("init", "means", "restarts", "seed", "threads"):
        fields.show(name)


@lru_cache(maxsize=4)
def _feature_columns(stops: Stops) -> list[str]:
    """Those that hold a number for every stop, and not always the same."""

    def varies(cells: pd.Series) -> bool:
        numbers = reading.parse_numbers(cells, stops.dialect.decimal)
        return bool(np.isfinite(numbers).all() and np.ptp(numbers) > 0)

    columns = stops.columns
    used = (columns.id, columns.lat, columns.lon, columns.x, columns.y)
    table = stops.table.iloc[stops.rows]
    return [name for name in table.columns if name not in used and varies(table[name])]
