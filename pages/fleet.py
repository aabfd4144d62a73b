"""Fleet: vehicles that differ, each with its depot, hours, break and costs."""

import streamlit as st

from roundsman.dashboard import frame, state, widgets
from roundsman.dashboard.views import fleet
from roundsman.plots.stops import depot_figure
from roundsman.writing.table import table_as_csv

top = widgets.row()
with top:
    widgets.heading("Fleet", "For vehicles that differ. If all are alike, the sidebar is enough.")
with st.container(key="above-fleet"):
    stops = state.document().table.stops()  # its fleet has the vehicles of all the days
    cells = fleet.current_cells(stops)
with top:
    widgets.download_csv("This table", table_as_csv(cells), "fleet.csv")
    widgets.download_csv("Template", fleet.FLEET_TEMPLATE, "fleet-template.csv")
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
        widgets.chart(depot_figure(state.stops(), *prepared), "fleet-map")
        st.caption("To make a row of the stops a depot, tick it on the Stops page.")
