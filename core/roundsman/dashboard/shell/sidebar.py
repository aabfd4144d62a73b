"""The sidebar of every page: the file, every setting, and the project."""

from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st

from roundsman import reading
from roundsman._support.phrases import count, number
from roundsman.dashboard import widgets
from roundsman.dashboard.document.document import GIVEN_ROADS, given_roads
from roundsman.dashboard.runtime import state
from roundsman.dashboard.shell import fields, file_widget, project_widget, typed
from roundsman.model.stops import Stops
from roundsman.preparation.fleets import fleet_table
from roundsman.preparation.roads import is_address, name_of
from roundsman.reading.zones import read_zones
from roundsman.roads.graphs import keep_upload


def show() -> None:
    with st.sidebar:
        stops = file_widget.show()
        _essentials(stops)
        _model()
        with st.expander("Limits and hours", icon=":material/schedule:"):
            _limits(stops)
        with st.expander("Roads and zones", icon=":material/map:"):
            _streets()
            _tables(stops)
        with st.expander("Advanced", icon=":material/tune:"):
            _routing()
            _fitting(stops)
        with st.expander("Project", icon=":material/folder_open:"):
            project_widget.show()


def _essentials(stops: Stops | None) -> None:
    values = state.document().values
    fleet = fleet_table(stops, values["fleet"]) if stops else None
    fields.whole(
        "vehicles",
        "At most this many. Left empty: the fewest that fit, or BIC's choice without limits.",
        "Automatic" if fleet is None else f"The fleet's: {fleet['count'].fillna(1).sum():,.0f}",
    )
    otherwise = "No limit"
    if fleet is not None and fleet["capacity"].notna().all():
        otherwise = "The fleet's"
    elif stops and stops.limits.capacity:
        otherwise = f"The file's: {number(stops.limits.capacity)}"
    hint = "The most demand on one trip. One value, or one per vehicle: 500, 500, 800."
    fields.text("capacity", hint, otherwise, typed.parse_capacity)
    if isinstance(values["capacity"], tuple):
        st.caption(f"One each for {count(len(values['capacity']), 'vehicle')}.")
    elif values["capacity"] and fleet is not None and fleet["capacity"].notna().any():
        st.caption("Only for vehicles that have none in the fleet table.")
    fields.text(
        "depot",
        "Latitude, longitude, or x, y. You can also pick it on the Stops page.",
        "The file's" if stops and stops.depot else "The stops' centre",
        typed.parse_point,
    )


def _model() -> None:
    fields.segments(
        "model",
        help="A Gaussian mixture fits ellipses, K-means circles of one size, and a mixture of "
        "tours rings through the depot. The compact Gaussian mixture has a prior that favours "
        "territories which are short to drive; the textbook one has none.",
    )
    if state.document().values["model"] == "gmm":
        fields.segments("shape", label_visibility="collapsed")


def _limits(stops: Stops | None) -> None:
    by_table = state.document().values["matrix"] is not None
    unit = "km" if stops and stops.geographic and not by_table else "units"
    fields.amount("max_distance", "Return included.", "No limit", unit)
    fields.text("trips", "A whole number, or “any”.", "1", typed.parse_trips)
    fields.choice("balance", "Give all about the same load, number of stops or working time.")
    fields.switch("contiguous", "Every territory is one piece, and no stop leaves its own.")
    fields.switch("leave_out", "When not all stops fit, serve as many as can be.")
    hint = "Turns distance into time. Opening hours need it, or streets, or driving times."
    fields.amount("speed", hint, "Not set", f"{unit} per hour")
    fields.time_of_day("start", "When vehicles may leave, unless the fleet table says.")
    fields.amount("service_minutes", "At each stop that has no time of its own in the file.")
    fields.amount("max_shift_minutes", "A vehicle's working time over all its trips.", "No limit")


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
    fields.file("roads", hint, lambda name, data: str(keep_upload(name, data)))
    if roads is not None:
        fields.segments("profile")
        fields.amount("pace", "Multiplies the driving times, for traffic.", "1", step=0.1)


def _read_matrix(_: str, data: bytes) -> pd.DataFrame:
    return reading.read_matrix(data)


def _tables(stops: Stops | None) -> None:
    square = "A square CSV labelled by id, with a depot row and column. A blank is a closed leg."
    fields.file("matrix", square, _read_matrix)
    fields.file("times", "In minutes, laid out like the road distances.", _read_matrix)
    fields.file(
        "zones",
        "GeoJSON polygons to take the territories from: from Routes, or drawn elsewhere.",
        lambda _, data: read_zones(data, geographic=stops is None or stops.geographic).to_geojson(),
    )
    fields.file(
        "keep",
        "Stops found in this plan stay on their vehicle wherever the limits allow.",
        lambda _, data: reading.read_kept(data, stops),
    )


def _routing() -> None:
    fields.choice("objective", "What the route search makes as small as it can.")
    fields.amount("vehicle_weight", "Counts in weight × distance.")
    st.slider(
        fields.LABELS["tidiness"],
        0.0,
        1.0,
        step=0.05,
        help="At 1 every stop stays in its territory. At 0 only the objective counts.",
        disabled=state.document().values["contiguous"],
        **fields.bound("tidiness", float),
    )
    fields.amount("seconds", "For fitting and routing together.", "Grows with the stops")
    fields.whole("iterations", "Count search steps instead: repeatable.", "By time", least=0)
    fields.switch("round", "To an integer, as CVRPLIB does.")
    fields.switch("dimacs", "As the time-window benchmarks do.")


def _fitting(stops: Stops | None) -> None:
    fields.whole("territories", "EM's K: one per trip.", "One per trip")
    fields.choice("covariance_type", "The shapes that a Gaussian mixture's territories may take.")
    chosen = state.document().values["features"]
    st.multiselect(
        fields.LABELS["features"],
        list(dict.fromkeys([*(_feature_columns(stops) if stops else ()), *chosen])),
        placeholder="Position only",
        help="Numeric columns, such as a delivery hour. They are scaled to match the map.",
        **fields.bound("features", list, tuple),
    )
    fields.choice("init", "How the starting means are drawn.")
    fields.text(
        "means",
        "One place per territory, with semicolons between. Or drag them on the Watch page.",
        "By seeding",
        typed.parse_points,
    )
    fields.whole("restarts", "Fit from this many starts and keep the best.")
    fields.whole("seed", "The same seed gives the same start.", least=0)
    fields.whole("threads", "How many to compute on.", "All cores")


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
