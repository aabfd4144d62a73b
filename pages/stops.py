"""Stops: how the file was read, and the place to put it right."""

from pathlib import Path

import streamlit as st

from roundsman.dashboard import state, widgets
from roundsman.dashboard.views import addresses, review, stops
from roundsman.errors import InputError

HEIGHT = 480

table = state.document().table
draft = table.draft
with widgets.row("bottom"):
    widgets.heading("Stops", "Check the columns, mend rows and pick the depot.")
    if draft is not None and draft.mended:
        label, word = (
            ("Located list", "located") if draft.sheet.address else ("Mended table", "mended")
        )
        widgets.download_csv(label, draft.as_csv, f"{Path(draft.sheet.name).stem}-{word}.csv")
    widgets.download_csv("Template", stops.TEMPLATE, "stops-template.csv")
if isinstance(table.outcome, InputError):
    widgets.error(table.outcome)
with st.container(key="above-columns"):
    review.show(state.document())
    addresses.offer_extract()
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
