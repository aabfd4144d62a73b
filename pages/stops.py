"""Stops: how the file was read, and the place to put it right."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.dashboard.stops import column_choices, editing, map_view, table_view
from roundsman.errors import InputError

HEIGHT = 480

table = state.document().table
draft = table.draft
with st.container(horizontal=True, vertical_alignment="bottom"):
    widgets.heading("Stops", "Check the columns, mend rows and pick the depot.")
    table_view.downloads(draft)
if isinstance(table.outcome, InputError):
    widgets.error(table.outcome)
column_choices.show(table)

if draft is not None:
    with st.container(key="above-table"):
        editing.show_refusal()
        table_view.report(draft)
    if draft.stops is None:
        table_view.show(draft, HEIGHT)
    else:
        cells, picture = st.columns([11, 9], gap="medium")
        with cells:
            table_view.show(draft, HEIGHT)
        with picture:
            map_view.show(draft.stops, HEIGHT)
