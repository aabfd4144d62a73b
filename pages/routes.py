"""Routes: the plan on a map, each vehicle's trips, and the downloads."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.routes import view
from roundsman.dashboard.runtime import results, state

top = st.container(horizontal=True, vertical_alignment="center")
with top:
    widgets.heading("Routes", "Each territory becomes a trip, and a search shortens the whole.")
    corner = st.empty()  # so that an outdated plan cannot be downloaded during a new search

with st.container(key="above-plan"):
    plan = state.plan(watch=view.live_search)
    view.verdict(plan)
    widgets.notices(results.notices(plan.problem, plan.notices))
with corner.container(horizontal=True, width="content"):
    view.downloads(plan)
view.headline(plan)

tabs = ["Map", "By vehicle", "What tidiness costs"]
on_map, by_vehicle, tidiness = st.tabs(tabs, key="routes-tab", on_change="rerun")
if on_map.open:
    with on_map:
        view.map_and_trips(plan)
if by_vehicle.open:
    with by_vehicle:
        view.vehicles(plan)
if tidiness.open:
    with tidiness:
        view.tidiness(plan)
