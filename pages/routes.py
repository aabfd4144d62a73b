"""Routes: the plan on a map, each vehicle's trips, and the downloads."""

import streamlit as st

from roundsman.dashboard import results, routes_view, state, widgets

top = st.container(horizontal=True, vertical_alignment="center")
with top:
    widgets.heading("Routes", "Each territory becomes a trip, and a search shortens the whole.")
    corner = st.empty()  # so that an outdated plan cannot be downloaded during a new search

with st.container(key="above-plan"):
    plan = state.plan(watch=routes_view.live_search)
    routes_view.verdict(plan)
    widgets.notices(results.notices(plan.problem, plan.notices))
with corner.container(horizontal=True, width="content"):
    routes_view.downloads(plan)
routes_view.headline(plan)

tabs = ["Map", "By vehicle", "What tidiness costs"]
on_map, by_vehicle, tidiness = st.tabs(tabs, key="routes-tab", on_change="rerun")
if on_map.open:
    with on_map:
        routes_view.map_and_trips(plan)
if by_vehicle.open:
    with by_vehicle:
        routes_view.vehicles(plan)
if tidiness.open:
    with tidiness:
        routes_view.tidiness(plan)
