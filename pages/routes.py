"""Routes: the plan on a map, each vehicle's trips, and the downloads."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.routes import view
from roundsman.dashboard.runtime import results, state

with st.container(horizontal=True, vertical_alignment="center"):
    widgets.heading("Routes", "Each territory becomes a trip, and a search shortens the whole.")
    corner = st.empty()  # so that an outdated plan cannot be downloaded during a new search

with st.container(key="above-plan"):
    plan = state.plan(watch=view.live_search)
    view.verdict(plan)
    view.exceptions(plan)
    widgets.notices(results.notices(plan.problem, plan.notices))
with corner.container(horizontal=True, width="content"):
    view.downloads(plan)
view.headline(plan)

widgets.tabs(view.views(plan), plan, key="routes-tab")
