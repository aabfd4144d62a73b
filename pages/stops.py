"""Stops: how the file was read, and the place to put it right."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.stops import column_choices, editing, map_view, table_view

HEIGHT = 480

desk = editing.desk()
draft = desk.drafts[-1] if desk.drafts else None
with st.container(horizontal=True, vertical_alignment="bottom"):
    widgets.heading("Stops", "Check the columns, mend rows and pick the depot.")
    table_view.downloads(draft)
if desk.refusal is not None:
    widgets.error(desk.refusal)
column_choices.show(desk)

if draft is not None:
    with st.container():
        table_view.report(draft)
    if draft.stops is None:
        table_view.show(draft, HEIGHT)
    else:
        table, picture = st.columns([11, 9], gap="medium")
        with table:
            table_view.show(draft, HEIGHT)
        with picture:
            map_view.show(draft, draft.stops, HEIGHT)
