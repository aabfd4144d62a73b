"""Watch: EM on the user's stops, one half-step at a time."""

import streamlit as st

from roundsman.arrays import FloatArray
from roundsman.dashboard import player, results, state, widgets

top = st.container(horizontal=True, vertical_alignment="center", key="page-top")
with top:
    widgets.heading("Watch", "EM splits the stops into territories. Play it, or drag a mean.")
notes = st.container()

problem = state.problem()
territories = state.territories()
limited = bool(problem.constraints) or problem.max_distance < float("inf")


def start_from(means: FloatArray) -> None:
    places = problem.projection.to_coordinates(means)
    state.update_settings(means=tuple((float(a), float(b)) for a, b in places))


with top:
    if problem.settings.means is not None:
        st.button(
            "Undo my means",
            icon=":material/undo:",
            type="tertiary",
            on_click=lambda: state.update_settings(means=None),
        )
    unlimited = st.toggle(
        "Without the capacity" if results.only_capacity(problem) else "Without the limits",
        key="without-limits",
        disabled=not limited,
        help="The same start with no capacity, limit or rule, to see what they change.",
        persist_state="session",
    )

with notes:
    widgets.notices(results.notices(problem, territories.notices))

player.show(
    [results.run_without_limits() if unlimited and limited else results.run_so_far()],
    key="watch",
    problem=problem,
    feature_names=territories.feature_names,
    on_drag=start_from,
)

st.page_link("pages/routes.py", label="Turn the territories into routes", icon=":material/route:")
