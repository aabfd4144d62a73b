"""The sidebar's files: the stops, projects and earlier work; and the command that repeats a run."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import PureWindowsPath

import pandas as pd
import streamlit as st

from roundsman._support.phrases import count, number
from roundsman.dashboard import widgets
from roundsman.dashboard.document.autosave import KEPT_DAYS, Autosave, session_from_dict
from roundsman.dashboard.document.document import Document, rule_files
from roundsman.dashboard.document.table import Source
from roundsman.dashboard.runtime import state, tab, work
from roundsman.dashboard.shell import fields
from roundsman.errors import InputError, RoundsmanError
from roundsman.model.stops import Columns, Stops
from roundsman.project import Project, container, project_bytes, project_from_dict
from roundsman.project.migrations import migrated
from roundsman.project.repeating import recipe
from roundsman.reading.sheet import distinct_names
from roundsman.samples import SAMPLES

_MOST_CELLS_UNZIPPED = 1_000_000


def show_stops() -> Stops | None:
    """The top of the sidebar: which stops, the upload, and how they were read."""
    _choice()
    widgets.uploader("Upload stops", "upload-stops", _open, label_visibility="collapsed")
    try:
        stops = state.stops()
    except InputError:
        st.caption(":red[This file cannot be read yet.]")
        st.page_link("pages/stops.py", label="Choose the columns", icon=":material/view_column:")
        return None
    facts = f"{count(len(stops), 'stop')}, demand {number(float(stops.demand.sum()))}."
    if stops.skipped:
        facts += f" :orange[{count(len(stops.skipped), 'row')} skipped.]"
    if (sample := state.source().sample) is not None:
        st.caption(f"{facts} {SAMPLES[sample].credit}")
    else:
        st.caption(f"{facts} {_columns_read(stops.columns)}")
        st.page_link("pages/stops.py", label="Check the columns", icon=":material/view_column:")
    return stops


def _choice() -> None:
    """The samples, and each file of this session. Going back to one finds it as it was left."""
    sources = {each.table.source.token: each.table.source for each in state.session().documents()}
    # The latest file of a name is the one that bears it plainly.
    own = [source for source in reversed(sources.values()) if source.sample is None]
    titles = [*(sample.title for sample in SAMPLES.values()), *(source.name for source in own)]
    tokens = [*SAMPLES, *(source.token for source in own)]
    by_title = dict(zip(distinct_names(titles), tokens, strict=True))

    def choose() -> None:
        if token := by_title.get(st.session_state["source"]):
            state.set_source(sources.get(token) or Source.of_sample(token))

    fields.offer("source", list(by_title)[tokens.index(state.source().token)])
    st.selectbox("Stops", list(by_title), key="source", on_change=choose)


def _open(name: str, data: bytes) -> None:
    if container.is_container(data):
        _open_project(name, data)
    else:
        state.set_source(Source(name, data))


def _columns_read(columns: Columns) -> str:
    names = dict.fromkeys(filter(None, [columns.lat, columns.lon, columns.x, columns.y]))
    position = " and ".join(f"**{widgets.plain(name)}**" for name in names)
    if not columns.demand:
        return f"Position from {position}; each stop counts 1."
    return f"Position from {position}, demand from **{widgets.plain(columns.demand)}**."


def show_project() -> None:
    """Saving and opening. It computes nothing until a button is pressed."""
    try:
        stops, settings = state.stops(), state.settings()
    except InputError as error:
        st.caption(f"Nothing can be saved yet. {widgets.plain(error)}")
    else:
        tables = [stops.table, *vars(settings).values()]
        zipped = sum(t.size for t in tables if isinstance(t, pd.DataFrame)) > _MOST_CELLS_UNZIPPED
        st.download_button(
            "Save project",
            _saver(zipped),
            f"{PureWindowsPath(stops.name).stem}.roundsman.{'zip' if zipped else 'json'}",
            on_click="ignore",
            icon=":material/save:",
            width="stretch",
            help="One file with the stops, settings, rules, territories and plan. A search that "
            "is running ends with its best plan so far.",
        )
    limits = {"type": ["json", "zip"], "max_upload_size": container.MOST_MEGABYTES}
    widgets.uploader("Open a project", "project-file", _open_project, **limits)
    if (saver := tab.current().autosave).folder is not None:
        _earlier_work(saver)


def _open_project(name: str, raw: bytes) -> None:
    """Open a project, or a file from the folder of saved work."""
    data = migrated(container.unpack(raw))
    if "session" in data:
        with tab.changing() as session:
            session.take_in(session_from_dict(data))
    else:
        project = project_from_dict(data, rule_files())
        state.change(f"open {name}", Document.of_project(name, project))
        tab.current().news = list(project.notices)
    st.toast(f"Opened {widgets.plain(name)}.", icon=":material/folder_open:")


def _saver(zipped: bool = False) -> Callable[[], bytes]:
    """A function for the download's thread, which cannot see the session.

    The sidebar is drawn before the page computes, so results are looked up only when it is called.
    """
    stops, settings, key = state.stops(), state.settings(), state.job_key()
    session, tasks = state.session(), work.tasks()

    def contents() -> bytes:
        document = session.document
        territories, plan, obstacle = document.found()
        unjudged = json.loads(document.result.to_bytes()) if document.result and obstacle else None
        if search := tasks.find("longer", plan) if plan else tasks.find("plan", key):
            search.progress.stop()
            with suppress(RoundsmanError):  # the page shows it, and the job is saved without a plan
                plan = search.outcome()
        territories = territories or tasks.result("territories", key)
        project = Project(stops, settings, territories, plan, (), document.moves, unjudged)
        return project_bytes(project, zipped)

    return contents


def _earlier_work(saver: Autosave) -> None:
    saved = saver.earlier()
    titles = [f"{time.strftime('%d %b %H:%M', time.localtime(s.time))}, {s.title}" for s in saved]
    names = dict(zip(distinct_names(titles), (each.name for each in saved), strict=True))

    def reopen() -> None:
        title, st.session_state["earlier-work"] = st.session_state["earlier-work"], None
        if title not in names:
            return
        try:
            earlier = saver.open(names[title])
        except InputError as error:
            tab.current().news = [str(error)]
        else:
            with tab.changing() as session:
                session.take_in(earlier)

    st.selectbox(
        "Earlier work",
        list(names),
        index=None,
        key="earlier-work",
        on_change=reopen,
        placeholder="Choose to reopen" if titles else "None yet",
        disabled=not titles,
        help=widgets.plain(
            f"This browser's changes are saved in {saver.folder}, for {KEPT_DAYS} days."
        ),
    )
    if saver.has_ownerless_files():
        st.caption(
            "Work that an earlier release saved is not listed. Its files are in "
            f"{widgets.plain(saver.folder)}, and **Open a project** takes them."
        )


def show_recipe(stops: Stops) -> None:
    try:
        settings = state.settings()
    except InputError:
        st.caption("The command appears once the settings are in order.")
        return
    table = state.document().table
    as_uploaded = table.draft is not None and not table.draft.mended
    steps = recipe(stops, settings, table.source.data if as_uploaded else None, table.reading())
    st.code(steps.command, language="bash", wrap_lines=True)
    st.code(steps.python, language="python", wrap_lines=True)
    st.download_button(
        "Download with its files",
        steps.archive,
        "roundsman-run.zip",
        "application/zip",
        on_click="ignore",
        icon=":material/folder_zip:",
    )
    if settings.iterations is None:
        st.caption("A run against the clock differs a little each time. Set iterations to fix it.")
    if state.edit_count():
        st.caption("Moves made by hand are not repeated. A saved project keeps them.")
