"""The parts of the Watch page."""

from contextlib import suppress

import streamlit as st

from roundsman._support.arrays import FloatArray
from roundsman.dashboard import player
from roundsman.dashboard.runtime import results, state
from roundsman.errors import NoPlanError, RoundsmanError
from roundsman.model.problem import Job
from roundsman.player import Options, Run
from roundsman.territories import feature_points


def without_limits(problem: Job) -> bool:
    limited = bool(problem.constraints) or problem.fleet.limits_driving
    only_capacity = not (problem.rules or problem.fleet.limits_driving)
    chosen = st.toggle(
        "Without the capacity" if only_capacity else "Without the limits",
        key="without-limits",
        disabled=not limited,
        help="The same start with no capacity, limit or rule, to see what they change.",
        persist_state="session",
    )
    return chosen and limited


def play_opening(problem: Job, opening: Run) -> None:
    """Play a slow fit's first steps, and draw the page again once the fit is done."""
    _, names = feature_points(problem, problem.settings.features)
    player.show("watch", [opening], problem, names, options=Options(unfinished=True))
    with suppress(RoundsmanError):  # the next run shows it, in place of the player
        state.territories()
    st.rerun()


def play(problem: Job, run: Run, names: tuple[str, ...]) -> None:
    def start_from(means: FloatArray) -> None:
        places = problem.projection.to_coordinates(means)
        state.update_settings(means=tuple((float(a), float(b)) for a, b in places))

    player.show("watch", [run], problem, names, on_drag=start_from)


def next_steps(problem: Job) -> None:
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
