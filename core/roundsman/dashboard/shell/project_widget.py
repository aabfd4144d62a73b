"""Saving and opening a project, and the command that repeats the current run."""

from collections.abc import Callable
from pathlib import PureWindowsPath

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import serving, state, work
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.project import Project, open_project, project_bytes
from roundsman.project.repeating import recipe

_NOTICES = "project-notices"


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
            help="One file with the stops, settings, rules, territories and plan.",
        )
    widgets.uploader("Open a project", "project-file", _open, type="json")
    fingerprint, notices = st.session_state.get(_NOTICES, (None, ()))
    if notices and getattr(state.session().edited, "fingerprint", None) == fingerprint:
        st.warning(widgets.plain("\n".join(notices)), icon=":material/warning:")


def _saver() -> Callable[[], bytes]:
    """A function for the download's thread, which cannot see the session.

    The sidebar is drawn before the page computes, so results are looked up only when it is called.
    """
    stops, settings, key = state.stops(), state.settings(), state.job_key()
    session, tasks = state.session(), work.tasks()

    def contents() -> bytes:
        given = session.given_for(key)
        territories = given.territories or tasks.result("territories", key)
        plan = given.latest_plan or tasks.result("plan", key)
        return project_bytes(Project(stops, settings, territories, plan))

    return contents


def _open(name: str, data: bytes) -> None:
    project = open_project(data, serving.rule_files())
    state.restore(project.stops, project.settings, project.territories, project.plan)
    st.session_state[_NOTICES] = (project.stops.fingerprint, project.notices)
    st.toast(f"Opened {widgets.plain(name)}.", icon=":material/folder_open:")


def show_recipe(stops: Stops) -> None:
    try:
        settings = state.settings()
    except InputError:
        st.caption("The command appears once the settings are in order.")
        return
    source = state.source() if state.session().edited is None else None
    steps = recipe(stops, settings, source.data if source else None, state.reading())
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
