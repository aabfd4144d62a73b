"""The sidebar of every page: the stops' file, every setting, projects and earlier work."""

import json
import time
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd
import streamlit as st

from roundsman import reading
from roundsman._support.phrases import count, number
from roundsman.comparison.choosing import k_setting
from roundsman.dashboard import fields, state, widgets, work
from roundsman.dashboard.document import GIVEN_ROADS, Document, given_roads, rule_files
from roundsman.dashboard.document.autosave import KEPT_DAYS, Autosave, session_from_dict
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source
from roundsman.errors import InputError, RoundsmanError
from roundsman.model.stops import Columns, Stops
from roundsman.preparation.fleets import fleet_table
from roundsman.project import Project, container, project_bytes, project_from_dict
from roundsman.project.migrations import migrated
from roundsman.reading.sheet import distinct_names
from roundsman.reading.vocabulary import measure_of
from roundsman.reading.zones import read_learnt, read_zones
from roundsman.roads.graphs import keep_upload
from roundsman.roads.travel import is_address, name_of
from roundsman.samples import SAMPLES
from roundsman.settings import OPTIONS, Settings

_MOST_CELLS_UNZIPPED = 1_000_000


def show() -> None:
    with st.sidebar:
        stops = _stops_file()
        k_is_vehicles = _k_is_vehicles(stops)
        _essentials(stops, k_is_vehicles)
        fields.segments("model")
        if state.values()["model"] == "gmm":
            fields.segments("shape", label_visibility="collapsed")
        with st.expander("Limits and hours", icon=":material/schedule:"):
            _limits(stops)
        with st.expander("Roads and zones", icon=":material/map:"):
            _roads_and_zones(stops)
        with st.expander("Advanced", icon=":material/tune:"):
            _advanced(stops, k_is_vehicles)
        with st.expander("Project", icon=":material/folder_open:"):
            _project()


def _k_is_vehicles(stops: Stops | None) -> bool:
    """K is the number of territories, which for simple fleets is that of the vehicles."""
    values = state.values()
    try:
        fleet = Settings(**{name: values[name] for name in ("fleet", "trips", "capacity")})
    except InputError:  # the page shows it
        return values["territories"] is None
    return values["territories"] is None and k_setting(fleet, stops) == "vehicles"


def _essentials(stops: Stops | None, k_is_vehicles: bool) -> None:
    values = state.values()
    fleet = fleet_table(stops, values["fleet"]) if stops else None
    size = "Automatic" if fleet is None else f"The fleet's: {fleet['count'].fillna(1).sum():,.0f}"
    learnt = values["learnt"]["settings"] if values["learnt"] and fleet is None else {}
    size = f"As learnt: {learnt['vehicles']}" if "vehicles" in learnt else size
    size = "The fleet's" if fleet is not None and stops and stops.columns.date in fleet else size
    fields.show(
        "vehicles",
        label="Vehicles (K)" if k_is_vehicles else "Vehicles",
        help="At most this many. Left empty: the fewest that fit, or BIC's choice without limits.",
        placeholder=size,
    )
    if not k_is_vehicles:
        fields.show("territories", label="Territories (K)")
    otherwise = "No limit"
    if fleet is not None and (fleet["capacity"].notna().all() or any(map(measure_of, [*fleet]))):
        otherwise = "The fleet's"
    elif "capacity" in learnt:
        otherwise = f"As learnt: {fields.as_text(OPTIONS['capacity'].convert(learnt['capacity']))}"
    elif stops and stops.limits.capacity:
        otherwise = f"The file's: {number(stops.limits.capacity)}"
    hint = "The most demand on one trip. One value, or one per vehicle: 500, 500, 800."
    fields.show("capacity", help=hint, placeholder=otherwise)
    if isinstance(values["capacity"], tuple):
        st.caption(f"One each for {count(len(values['capacity']), 'vehicle')}.")
    elif values["capacity"] and fleet is not None and fleet["capacity"].notna().any():
        st.caption("Where the fleet table has a capacity too, the smaller holds.")
    unplaced = "As learnt" if values["learnt"] else "The stops' centre"
    fields.show(
        "depot",
        help="Latitude, longitude, or x, y, or an address. You can also pick it on the Stops page.",
        placeholder="The file's" if stops and stops.depot else unplaced,
    )


def _limits(stops: Stops | None) -> None:
    unit = fields.distance_unit(stops)
    fields.show("max_distance", label=f"{OPTIONS['max_distance'].label} ({unit})")
    for name in ("trips", "absent", "balance", "contiguous", "leave_out"):
        fields.show(name)
    fields.show("speed", label=f"{OPTIONS['speed'].label} ({unit} per hour)")
    for name in ("start", "service_minutes", "max_shift_minutes"):
        fields.show(name)


def _roads_and_zones(stops: Stops | None) -> None:
    def use_given(chosen: bool) -> None:
        state.update_settings(roads=GIVEN_ROADS if chosen else None)

    roads = state.values()["roads"]
    if (given := given_roads()) is not None:
        hint = "Given when the dashboard was started."
        hint += " The stops' positions are sent to that server." * is_address(given)
        binding = widgets.bound("given-roads", roads == GIVEN_ROADS, use_given)
        st.toggle(widgets.plain(f"Use {name_of(given)}"), help=hint, **binding)
    hint = "An OpenStreetMap extract (.osm.pbf). Distances and times then follow its streets."
    fields.file("roads", lambda name, data: str(keep_upload(name, data)), hint)
    if roads is not None:
        fields.segments("profile")
        fields.show("pace", step=0.1)
    geographic = stops is None or stops.geographic
    for name in ("matrix", "times"):
        fields.file(name, lambda _, data: reading.read_matrix(data))
    fields.file("zones", lambda _, data: read_zones(data, geographic=geographic).to_geojson())
    fields.file("learnt", lambda _, data: read_learnt(data))
    fields.file("keep", lambda _, data: reading.read_kept(data, stops))


def _advanced(stops: Stops | None, k_is_vehicles: bool) -> None:
    values = state.values()
    fields.show("objective")
    fields.show("vehicle_weight")
    option, binding = OPTIONS["tidiness"], fields.bound("tidiness", float)
    fixed = values["contiguous"]
    st.slider(option.label, 0.0, 1.0, step=0.05, help=option.help, disabled=fixed, **binding)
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
    for name in ("init", "means", "restarts", "escapes", "seed", "threads"):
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


def _stops_file() -> Stops | None:
    """The top of the sidebar: which stops, the upload, and how they were read."""
    _source_choice()
    widgets.uploader("Upload stops", "upload-stops", _open, label_visibility="collapsed")
    try:
        with st.spinner("Reading the file"):
            stops = state.stops()
    except InputError:
        st.caption(":red[This file cannot be read yet.]")
        st.page_link("pages/stops.py", label="Choose the columns", icon=":material/view_column:")
        return None
    facts = f"{count(len(stops), 'stop')}, demand {number(float(stops.demand.sum()))}."
    if stops.skipped:
        facts += f" :orange[{count(len(stops.skipped), 'row')} skipped.]"
    if len(days := state.document().table.stops().days) > 1:
        hint = (
            f"The file has {len(days):,} days. The Days page learns from them, and plans them all."
        )
        st.selectbox(OPTIONS["on"].label, days, help=hint, **fields.bound("on"))
    if (sample := state.document().table.source.sample) is not None:
        st.caption(f"{facts} {SAMPLES[sample].credit}")
    else:
        st.caption(f"{facts} {_columns_read(stops.columns)}")
        st.page_link("pages/stops.py", label="Check the columns", icon=":material/view_column:")
    return stops


def _source_choice() -> None:
    """The samples, and each file of this session. Going back to one finds it as it was left."""
    sources = {each.table.source.token: each.table.source for each in state.session().documents()}
    # The latest file of a name is the one that bears it plainly.
    own = [source for source in reversed(sources.values()) if source.sample is None]
    titles = [*(sample.title for sample in SAMPLES.values()), *(source.name for source in own)]
    tokens = [*SAMPLES, *(source.token for source in own)]
    by_title = dict(zip(distinct_names(titles), tokens, strict=True))

    def choose(title: str) -> None:
        if token := by_title.get(title):
            state.apply(Session.open, sources.get(token) or Source.of_sample(token))

    current = list(by_title)[tokens.index(state.document().table.source.token)]
    st.selectbox("Stops", list(by_title), **widgets.bound("source", current, choose))


def _open(name: str, data: bytes) -> None:
    if container.is_container(data):
        _open_project(name, data)
    else:
        state.apply(Session.open, Source(name, data))


def _columns_read(columns: Columns) -> str:
    names = dict.fromkeys(filter(None, [columns.lat, columns.lon, columns.x, columns.y]))
    position = " and ".join(f"**{widgets.plain(name)}**" for name in names)
    demand = columns.demand and f", demand from **{widgets.plain(columns.demand)}**"
    return f"Position from {position}{demand or '; each stop counts 1'}."


def _project() -> None:
    """Saving and opening. It computes nothing until a button is pressed."""
    try:
        stops, settings = state.document().table.stops(), state.document().settings()
    except InputError as error:
        st.caption(f"Nothing can be saved yet. {widgets.plain(error)}")
    else:
        tables = [stops.table, *vars(settings).values()]
        zipped = sum(t.size for t in tables if isinstance(t, pd.DataFrame)) > _MOST_CELLS_UNZIPPED
        widgets.download(
            "Save project",
            partial(project_file, state.session(), work.tasks(), zipped),
            f"{PureWindowsPath(stops.name).stem}.roundsman.{'zip' if zipped else 'json'}",
            icon=":material/save:",
            width="stretch",
            help="One file with the stops, settings, rules, territories and plan. A search that "
            "is running ends with its best plan so far.",
        )
    limits = {"type": ["json", "zip"], "max_upload_size": container.MOST_MEGABYTES}
    widgets.uploader("Open a project", "project-file", _open_project, **limits)
    if (saver := state.tab().autosave).folder is not None:
        _earlier_work(saver)


def _open_project(name: str, raw: bytes) -> None:
    """Open a project, or a file from the folder of saved work."""
    data = migrated(container.unpack(raw))
    if "session" in data:
        state.apply(Session.take_in, session_from_dict(data))
    else:
        project = project_from_dict(data, rule_files())
        state.change(f"open {name}", Document.of_project(name, project))
        state.tab().news = list(project.notices)
    st.toast(f"Opened {widgets.plain(name)}.", icon=":material/folder_open:")


def project_file(session: Session, tasks: work.Tasks, zipped: bool = False) -> bytes:
    """What Save project downloads. It runs on a thread that cannot see ``st.session_state``.

    The sidebar is drawn before the page computes, so results are looked up only on the click.
    """
    document, key = session.document, session.document.key()
    territories, plan, obstacle = document.found()
    unjudged = json.loads(document.result.to_bytes()) if document.result and obstacle else None
    if search := tasks.get(("longer", plan) if plan else ("plan", key)):
        search.progress.stop()
        with suppress(RoundsmanError):  # the page shows it, and the job is saved without a plan
            plan = search.result()
    territories = territories or tasks.result("territories", key)
    job = document.table.stops(), document.settings()
    return project_bytes(Project(*job, territories, plan, (), document.moves, unjudged), zipped)


def _earlier_work(saver: Autosave) -> None:
    saved = saver.earlier()
    titles = [f"{time.strftime('%d %b %H:%M', time.localtime(s.time))}, {s.title}" for s in saved]
    names = dict(zip(distinct_names(titles), (each.name for each in saved), strict=True))

    def reopen(title: str | None) -> None:
        try:
            if title in names:
                state.apply(Session.take_in, saver.open(names[title]))
        except InputError as error:
            state.tab().news = [str(error)]

    hint = f"This browser's changes are saved in {saver.folder}, for {KEPT_DAYS} days."
    st.selectbox(
        "Earlier work",
        list(names),
        index=None,
        placeholder="Choose to reopen" if titles else "None yet",
        disabled=not titles,
        help=widgets.plain(hint),
        **widgets.bound("earlier-work", None, reopen),
    )
    if saver.has_ownerless_files():
        st.caption(
            "Work that an earlier release saved is not listed. Its files are in "
            f"{widgets.plain(saver.folder)}, and **Open a project** takes them."
        )
