"""Stops: how the file was read, and the place to put it right."""

import streamlit as st

from roundsman.dashboard import stops_columns, stops_editing, stops_map, stops_table, widgets

HEIGHT = 480

desk = stops_editing.desk()
draft = desk.drafts[-1] if desk.drafts else None
with st.container(horizontal=True, vertical_alignment="bottom"):
    widgets.heading("Stops", "Check the columns, mend rows and pick the depot.")
    stops_table.downloads(draft)
if desk.refusal is not None:
    widgets.error(desk.refusal)
stops_columns.show(desk)

if draft is not None:
    with st.container():
        stops_table.report(draft)
    if draft.stops is None:
        stops_table.show(draft, HEIGHT)
    else:
        table, picture = st.columns([11, 9], gap="medium")
        with table:
            stops_table.show(draft, HEIGHT)
        with picture:
            stops_map.show(draft, draft.stops, HEIGHT)
