"""Fleet: vehicles that differ, each with its depot, hours, break and costs."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.fleet import view
from roundsman.dashboard.runtime import state

top = st.container(horizontal=True, vertical_alignment="center")
with top:
    widgets.heading("Fleet", "For vehicles that differ. If all are alike, the sidebar is enough.")
stops = state.stops()
cells = view.current_cells(stops)
with top:
    view.downloads(cells)
with st.container(key="above-fleet"):
    prepared = view.prepared(stops)
with st.container():
    view.editor(stops, cells)
left, right = st.columns([2, 3], gap="medium")
with left:
    view.additions(cells)
if prepared is not None:
    with right:
        view.depot_map(stops, *prepared)
