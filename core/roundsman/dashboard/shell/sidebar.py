"""The sidebar of every page: the file, every setting, and the project."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from roundsman import reading
from roundsman._support.phrases import count, number
from roundsman.comparison.scorecard import TITLES
from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.dashboard.runtime.session import Source
from roundsman.dashboard.shell import fields, project_widget
from roundsman.errors import InputError
from roundsman.model.stops import Columns, Stops
from roundsman.samples import SAMPLES

_UPLOAD, _PROJECT = "upload", "project"


def show() -> None:
    with st.sidebar:
        stops = _file()
        _essentials(stops)
        with st.expander("Limits", icon=":material/speed:"):
            _limits(stops)
        with st.expander("Fitting", icon=":material/bubble_chart:"):
            _fitting(stops)
        with st.expander("Routing", icon=":material/route:"):
            _routing(stops)
        with st.expander("Project", icon=":material/folder_open:"):
            project_widget.show()


def _file() -> Stops | None:
    session = state.session()
    titles = {name: sample.title for name, sample in SAMPLES.items()}
    if session.upload is not None:
        titles[_UPLOAD] = session.upload.name
    if session.source is None:
        titles[_PROJECT] = f"Project: {state.stops().name}"
    chosen = _PROJECT if session.source is None else session.source.sample or _UPLOAD
    fields.offer("source", titles[chosen])
    st.selectbox("Stops", list(titles.values()), key="source", on_change=_choose, args=(titles,))
    widgets.uploader("Upload stops", "upload-stops", _open_upload, label_visibility="collapsed")
    try:
        stops = state.stops()
    except InputError:
        st.caption(":red[This file cannot be read yet.]")
        st.page_link("pages/stops.py", label="Choose the columns", icon=":material/view_column:")
        return None
    facts = f"{count(len(stops), 'stop')}, demand {number(float(stops.demand.sum()))}."
    if stops.skipped:
        facts += f" :orange[{count(len(stops.skipped), 'row')} skipped.]"
    if chosen in SAMPLES:
        st.caption(f"{facts} {SAMPLES[chosen].credit}")
    else:
        st.caption(f"{facts} {_columns_read(stops.columns)}")
        st.page_link("pages/stops.py", label="Check the columns", icon=":material/view_column:")
    return stops


def _open_upload(name: str, data: bytes) -> None:
    state.set_source(Source(name, data))


def _columns_read(columns: Columns) -> str:
    names = dict.fromkeys(filter(None, [columns.lat, columns.lon, columns.x, columns.y]))
    position = " and ".join(f"**{widgets.plain(name)}**" for name in names)
    if not columns.demand:
        return f"Position from {position}; each stop counts 1."
    return f"Position from {position}, demand from **{widgets.plain(columns.demand)}**."


def _choose(titles: dict[str, str]) -> None:
    chosen = {title: name for name, title in titles.items()}.get(st.session_state["source"])
    upload = state.session().upload
    if chosen is not None and chosen in SAMPLES:
        state.set_source(Source.of_sample(chosen))
    elif chosen == _UPLOAD and upload is not None:
        state.set_source(upload)


def _essentials(stops: Stops | None) -> None:
    fields.whole(
        "vehicles",
        "Vehicles (K)",
        "At most this many. Left empty: the fewest that fit, or BIC's choice without limits.",
        empty="Automatic",
    )
    own_capacity = stops.limits.capacity if stops else None
    fields.text(
        "capacity",
        "Capacity",
        "The most demand on one trip. One value, or one per vehicle: 500, 500, 800.",
        f"The file's: {number(own_capacity)}" if own_capacity else "No limit",
        fields.parse_capacity,
    )
    if isinstance(capacities := state.session().values["capacity"], tuple):
        st.caption(f"One each for {count(len(capacities), 'vehicle')}.")
    fields.text(
        "depot",
        "Depot",
        "Latitude, longitude, or x, y. You can also pick it on the Stops page.",
        "The file's" if stops and stops.depot else "The stops' centre",
        fields.parse_point,
    )
    st.segmented_control(
        "Model",
        list(TITLES),
        format_func=TITLES.__getitem__,
        required=True,
        width="stretch",
        **fields.bound("model"),
    )


def _limits(stops: Stops | None) -> None:
    unit = "km" if stops and stops.geographic else "units"
    if state.session().values["matrix"] is not None:
        unit = "units"
    fields.amount("max_distance", f"Longest trip ({unit})", "Return included.", "No limit")
    fields.text("trips", "Trips per vehicle", "A whole number, or “any”.", "1", fields.parse_trips)
    fields.amount("speed", f"Speed ({unit} per hour)", "Turns distance into time.", "Not set")
    fields.amount("service_minutes", "Minutes per stop", "Time spent at each stop.")
    fields.amount(
        "max_shift_minutes",
        "Longest shift (minutes)",
        "A vehicle's working time over all its trips. Needs a speed.",
        "No limit",
    )
    fields.choice(
        "balance",
        "Balance the work",
        "Give every trip about the same load, or the same number of stops.",
        {None: "No", "load": "By load", "stops": "By stops"},
    )


def _fitting(stops: Stops | None) -> None:
    fields.whole("territories", "Territories", "EM's K: one per trip.", "One per trip")
    fields.choice(
        "covariance_type",
        "Covariance",
        "The shapes that the Gaussian mixture's territories may take.",
        {
            "full": "Full: any ellipse",
            "tied": "Tied: one ellipse for all",
            "diag": "Diagonal: upright ellipses",
            "spherical": "Spherical: circles",
        },
    )
    chosen = state.session().values["features"]
    used = vars(stops.columns) | {"demand": None} if stops else {}
    columns = [name for name in stops.table if name not in used.values()] if stops else []
    st.multiselect(
        "Also cluster on",
        list(dict.fromkeys([*columns, *chosen])),
        placeholder="Position only",
        help="Numeric columns, such as a delivery hour. They are scaled to match the map.",
        **fields.bound("features", list),
    )
    seedings = {"k-means++": "k-means++", "kmeans": "A K-means fit", "random": "Random stops"}
    fields.choice("init", "Seeding", "How the starting means are drawn.", seedings)
    fields.text(
        "means",
        "Starting means",
        "One place per territory, with semicolons between. Or drag them on the Watch page.",
        "By seeding",
        fields.parse_points,
    )
    fields.whole("restarts", "Restarts", "Fit from this many starts and keep the best.")
    fields.whole("seed", "Seed", "The same seed gives the same start.", least=0)


def _routing(stops: Stops | None) -> None:
    fields.choice(
        "objective",
        "Objective",
        "What the route search makes as small as it can.",
        {
            "distance": "Total distance",
            "longest": "Busiest vehicle's distance",
            "load-distance": "Weight aboard × distance",
        },
    )
    fields.amount("vehicle_weight", "Empty vehicle's weight", "Counts in weight × distance.")
    st.slider(
        "Tidiness",
        0.0,
        1.0,
        step=0.05,
        help="At 1 every stop stays in its territory. At 0 only the objective counts.",
        **fields.bound("tidiness", float),
    )
    fields.amount("seconds", "Seconds", "For fitting and routing together.", "Grows with the stops")
    fields.whole(
        "iterations", "Iterations", "Count search steps instead: repeatable.", "By time", least=0
    )
    fields.whole("threads", "Threads", "How many to compute on.", "All cores")
    st.toggle("Round each leg", help="To an integer, as CVRPLIB does.", **fields.bound("round"))
    _setting_file(
        "matrix",
        "Road distances",
        "A square CSV labelled by id, with a depot row and column.",
        reading.read_matrix,
    )
    _setting_file(
        "keep",
        "Plan to keep",
        "Stops found in this plan stay on their vehicle wherever the limits allow.",
        lambda data: reading.read_kept(data, stops),
    )


def _setting_file(name: str, label: str, hint: str, read: Callable[[bytes], Any]) -> None:
    def take(_: str, data: bytes) -> None:
        state.update_settings(**{name: read(data)})

    widgets.uploader(label, f"upload-{name}", take, help=hint)
    if (value := state.session().values[name]) is not None:
        st.button(
            f"Remove ({count(len(value), 'row')} in use)",
            key=f"remove-{name}",
            icon=":material/close:",
            on_click=lambda: state.update_settings(**{name: None}),
        )
