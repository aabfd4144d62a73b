"""Routes: the plan on a map, each vehicle's trips, and the downloads."""

import streamlit as st

from roundsman.dashboard import frame, state, widgets
from roundsman.dashboard.views import routes

with widgets.row():
    widgets.heading("Routes", "Each territory becomes a trip, and a search shortens the whole.")
    corner = st.empty()  # so that an outdated plan cannot be downloaded during a new search

with st.container(key="above-plan"):
    plan = state.plan(watch=routes.live_search)
    routes.exceptions(plan)
    frame.notices(plan.problem, plan.notices)
with corner.container(horizontal=True, width="content"):
    routes.downloads(plan)
routes.headline(plan)

widgets.tabs(routes.views(plan), plan, key="routes-tab")
