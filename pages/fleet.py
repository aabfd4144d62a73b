"""Fleet: vehicles that differ, each with its depot, hours, break and costs."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.dashboard.shell import frame
from roundsman.dashboard.views import fleet

top = st.container(horizontal=True, vertical_alignment="center")
with top:
    widgets.heading("Fleet", "For vehicles that differ. If all are alike, the sidebar is enough.")
with st.container(key="above-fleet"):
    stops = state.stops()
    cells = fleet.current_cells(stops)
with top:
    fleet.downloads(cells)
fleet.editor(stops, cells)
# Under the grid, so that a message does not move the cell that is being typed in.
with st.container(key="above-additions"):
    if prepared := fleet.prepared(stops):
        frame.ask(frame.open_questions())
left, right = st.columns([2, 3], gap="medium")
with left:
    fleet.additions(cells)
if prepared:
    with right:
        fleet.depot_map(stops, *prepared)
