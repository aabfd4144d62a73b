"""Stops: how the file was read, and the place to put it right."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.dashboard.views import stops
from roundsman.errors import InputError

HEIGHT = 480

table = state.document().table
draft = table.draft
with st.container(horizontal=True, vertical_alignment="bottom"):
    widgets.heading("Stops", "Check the columns, mend rows and pick the depot.")
    stops.downloads(draft)
if isinstance(table.outcome, InputError):
    widgets.error(table.outcome)
stops.column_choices(table)

if draft is not None:
    with st.container(key="above-table"):
        stops.report(draft)
    if draft.stops is None:
        stops.grid(draft, HEIGHT)
    else:
        cells, picture = st.columns([11, 9], gap="medium")
        with cells:
            stops.grid(draft, HEIGHT)
        with picture:
            stops.picture(draft.stops, HEIGHT)
