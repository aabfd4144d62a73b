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

views = {"Map": routes.trip_map}  # and the tabs that this plan has something to show in
if plan.trips:
    views |= {"Timeline": routes.timeline} if plan.minutes is not None else {}
    views |= {"By vehicle": routes.vehicles, "What tidiness costs": routes.tidiness}
widgets.tabs(views, plan, key="routes-tab")
