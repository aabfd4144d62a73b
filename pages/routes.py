"""Routes: the plan on a map, each vehicle's trips, and the downloads."""

import streamlit as st

from roundsman.dashboard import results, routes_view, state, widgets

top = st.container(horizontal=True, vertical_alignment="center", key="page-top")
with top:
    widgets.heading("Routes", "Each territory becomes a trip, and a search shortens the whole.")

plan = state.plan(watch=routes_view.live_search)
with top:
    routes_view.downloads(plan)
with st.container():
    routes_view.verdict(plan)
    widgets.notices(results.notices(plan.problem, plan.notices))
routes_view.headline(plan)

tabs = ["Map", "Vehicles", "What tidiness costs"]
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
