"""Saving and opening a project, earlier work, and the command that repeats the current run."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import PureWindowsPath

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.document.autosave import KEPT_DAYS, Autosave
from roundsman.dashboard.document.document import Document, rule_files
from roundsman.dashboard.runtime import state, tab, work
from roundsman.errors import InputError, RoundsmanError
from roundsman.model.stops import Stops
from roundsman.project import Project, open_project, project_bytes
from roundsman.project.repeating import recipe
from roundsman.reading.sheet import distinct_names


def show() -> None:
    """The sidebar's part. It computes nothing until a button is pressed."""
    try:
        name, contents = PureWindowsPath(state.stops().name).stem, _saver()
    except InputError as error:
        st.caption(f"Nothing can be saved yet. {widgets.plain(error)}")
    else:
        st.download_button(
            "Save project",
            contents,
            f"{name}.roundsman.json",
            "application/json",
            on_click="ignore",
            icon=":material/save:",
            width="stretch",
            help="One file with the stops, settings, rules, territories and plan. A search that "
            "is running ends with its best plan so far.",
        )
    widgets.uploader("Open a project", "project-file", open_file, type="json")
    if (saver := tab.current().autosave) is not None:
        _earlier_work(saver)


def open_file(name: str, data: bytes) -> None:
    project = open_project(data, rule_files())
    state.change(f"open {name}", Document.of_project(name, project))
    tab.current().news = list(project.notices)
    st.toast(f"Opened {widgets.plain(name)}.", icon=":material/folder_open:")


def _saver() -> Callable[[], bytes]:
    """A function for the download's thread, which cannot see the session.

    The sidebar is drawn before the page computes, so results are looked up only when it is called.
    """
    stops, settings, key = state.stops(), state.settings(), state.job_key()
    session, tasks = state.session(), work.tasks()

    def contents() -> bytes:
        territories, plan = session.document.found()
        if search := tasks.find("longer", plan) if plan else tasks.find("plan", key):
            search.progress.stop()
            with suppress(RoundsmanError):
                plan = search.outcome()
        territories = territories or tasks.result("territories", key)
        return project_bytes(Project(stops, settings, territories, plan))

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
        help=widgets.plain(f"Every change is saved in {saver.folder}, for {KEPT_DAYS} days."),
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
