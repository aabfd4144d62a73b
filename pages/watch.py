"""Watch: EM on the user's stops, one half-step at a time."""

from contextlib import suppress

import streamlit as st

from roundsman._support.arrays import FloatArray
from roundsman.dashboard import player, widgets
from roundsman.dashboard.runtime import results, state
from roundsman.errors import NoPlanError, RoundsmanError
from roundsman.territories import feature_points

top = st.container(horizontal=True, vertical_alignment="center")
with top:
    widgets.heading("Watch", "EM splits the stops into territories. Play it, or drag a mean.")
# Whatever comes and goes is drawn in here. The player then keeps its place, and so its zoom.
above = st.container(key="above-player")

with above:
    problem = state.problem()
limited = bool(problem.constraints) or problem.fleet.limits_driving
unlimited = top.toggle(
    "Without the capacity" if results.only_capacity(problem) else "Without the limits",
    key="without-limits",
    disabled=not limited,
    help="The same start with no capacity, limit or rule, to see what they change.",
    persist_state="session",
)
with above:
    opening = None if unlimited and limited else results.opening()
if opening is not None:
    with above:
        widgets.notices(results.notices(problem, ()))
    player.show(
        [opening],
        key="watch",
        problem=problem,
        feature_names=feature_points(problem, problem.settings.features)[1],
        unfinished=True,
    )
    with suppress(RoundsmanError):  # the next run shows it, in place of the player
        state.territories()
    st.rerun()

with above:
    territories = state.territories()
    run = results.run_without_limits() if unlimited and limited else results.run_so_far()
    widgets.notices(results.notices(problem, territories.notices))


def start_from(means: FloatArray) -> None:
    places = problem.projection.to_coordinates(means)
    state.update_settings(means=tuple((float(a), float(b)) for a, b in places))


player.show(
    [run],
    key="watch",
    problem=problem,
    feature_names=territories.feature_names,
    on_drag=start_from,
)

with st.container(horizontal=True, vertical_alignment="center"):
    st.page_link("pages/routes.py", label="Plan the routes", icon=":material/arrow_forward:")
    if problem.settings.means is not None:
        st.button(
            "Reset the means",
            icon=":material/undo:",
            type="tertiary",
            on_click=lambda: state.update_settings(means=None),
        )
        with suppress(NoPlanError):
            st.markdown(results.against_seeding())
