"""Saving and opening a project, and the command that repeats the current run."""

from collections.abc import Callable
from pathlib import PureWindowsPath

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state, work
from roundsman.errors import InputError
from roundsman.model.stops import Stops

_OUTCOME, _ROUND = "project-outcome", "project-round"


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
    key = f"project-file-{st.session_state.get(_ROUND, 0)}"
    st.file_uploader("Open a project", type="json", key=key, on_change=_open, args=(key,))
    fingerprint, outcome = st.session_state.get(_OUTCOME, (None, ()))
    if isinstance(outcome, InputError):
        widgets.error(outcome)
        del st.session_state[_OUTCOME]
    elif outcome and getattr(state.session().edited, "fingerprint", None) == fingerprint:
        st.warning(widgets.plain("\n".join(outcome)), icon=":material/warning:")


def _saver() -> Callable[[], bytes]:
    """A function for the download's thread, which cannot see the session.

    The sidebar is drawn before the page computes, so results are looked up only when it is called.
    """
    stops, settings, key = state.stops(), state.settings(), state.job_key()
    session, jobs = state.session(), work.tasks()

    def contents() -> bytes:
        from roundsman.project import Project, project_bytes

        found = {name: jobs.find(name, key) for name in ("territories", "plan")}
        done = {
            n: j.outcome() for n, j in found.items() if j and j.finished.is_set() and not j.error
        }
        territories, plan = done.get("territories"), done.get("plan")
        if (given := session.given).key == key:
            territories = given.territories or territories
            plan = given.edits[-1] if given.edits else given.plan or plan
        return project_bytes(Project(stops, settings, territories, plan))

    return contents


def _open(key: str) -> None:
    from roundsman.project import open_project

    if (upload := st.session_state[key]) is None:
        return
    st.session_state[_ROUND] = st.session_state.get(_ROUND, 0) + 1
    try:
        project = open_project(upload.getvalue(), state.rule_files())
    except InputError as error:
        st.session_state[_OUTCOME] = (None, error)
        return
    state.restore(project.stops, project.settings, project.territories, project.plan)
    st.session_state[_OUTCOME] = (project.stops.fingerprint, project.notices)
    st.toast(f"Opened {widgets.plain(upload.name)}.", icon=":material/folder_open:")


def show_recipe(stops: Stops) -> None:
    from roundsman.project.repeating import recipe

    try:
        settings = state.settings()
    except InputError:
        st.caption("The command appears once the settings are in order.")
        return
    source = None if state.stops_edited() else state.source()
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
