"""The top of the sidebar: which stops, the upload, and how they were read."""

import streamlit as st

from roundsman._support.phrases import count, number
from roundsman.dashboard import widgets
from roundsman.dashboard.document.table import Source
from roundsman.dashboard.runtime import state
from roundsman.dashboard.shell import fields, project_widget
from roundsman.errors import InputError
from roundsman.model.stops import Columns, Stops
from roundsman.project import FORMAT
from roundsman.reading.sheet import distinct_names
from roundsman.samples import SAMPLES


def show() -> Stops | None:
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
    if f'"{FORMAT}"'.encode() in data[:200]:
        project_widget.open_file(name, data)
    else:
        state.set_source(Source(name, data))


def _columns_read(columns: Columns) -> str:
    names = dict.fromkeys(filter(None, [columns.lat, columns.lon, columns.x, columns.y]))
    position = " and ".join(f"**{widgets.plain(name)}**" for name in names)
    if not columns.demand:
        return f"Position from {position}; each stop counts 1."
    return f"Position from {position}, demand from **{widgets.plain(columns.demand)}**."
