"""Watch: EM on the user's stops, one half-step at a time."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import results, state
from roundsman.dashboard.watch import view

top = st.container(horizontal=True, vertical_alignment="center")
with top:
    hint = "EM splits the stops into territories. Play it, or drag a mean."
    heading = widgets.heading("Watch", "" if view.has_own_means() else hint)
# Whatever comes and goes is drawn in here. The player then keeps its place, and so its zoom.
above = st.container(key="above-player")

with above:
    problem = state.problem()
with top:
    unlimited = view.without_limits(problem)
with above:
    opening = None if unlimited else results.opening()
if opening is not None:
    with above:
        widgets.notices(results.notices(problem, ()))
    view.play_opening(problem, opening)

with above:
    territories = state.territories()
    run = results.run_without_limits() if unlimited else results.run_so_far()
    widgets.notices(results.notices(problem, territories.notices))
view.play(problem, run, territories.feature_names)
st.page_link("pages/routes.py", label="Plan the routes", icon=":material/arrow_forward:")
if view.has_own_means():
    view.verdict_on_means(heading, unlimited)
