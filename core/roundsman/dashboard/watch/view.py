"""The parts of the Watch page."""

from contextlib import suppress

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.dashboard import player
from roundsman.dashboard.runtime import results, state
from roundsman.errors import NoPlanError, RoundsmanError
from roundsman.model.problem import Job
from roundsman.player import Options, Run
from roundsman.rules import rewriting
from roundsman.territories import feature_points


def without_limits(problem: Job) -> bool:
    """The switch names all that it lifts, and is off again for another file."""
    driving = problem.fleet.limits_driving or problem.windows is not None
    limits = {
        "the capacity": problem.capacity,
        "the rules": problem.rules,
        "the limits on driving": driving,
    }
    lifted = [name for name, there in limits.items() if there]
    chosen = st.toggle(
        f"Without {lifted[0] if len(lifted) == 1 else 'the limits'}",
        key=f"without-limits-{state.source().token}",
        disabled=not lifted,
        help=f"Plays the same start without {listing(lifted, last='or') or 'any limit'}, to show "
        "what that changes. The plan on the other pages still obeys every limit.",
        persist_state="session",
    )
    return chosen and bool(lifted)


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

    def hold(territory: int, mean: FloatArray | None) -> None:
        on_map = problem.projection.to_coordinates
        place = None if mean is None else on_map(mean[None, :2])[0].tolist()
        text = rewriting.with_hold(state.rule_text(), territory + 1, place)
        label = "unlock a mean" if mean is None else "lock a mean"
        state.change(label, state.document().with_rules(text))

    player.show("watch", [run], problem, names, on_drag=start_from, on_hold=hold)


def has_own_means() -> bool:
    return "means" in state.document().set_by("user")


def verdict_on_means(heading: DeltaGenerator, unlimited: bool) -> None:
    """How the user's starting means fare. In the heading it is seen, and does not move the map."""
    verdict = "EM starts from your means."
    with suppress(NoPlanError):
        verdict = results.against_seeding(unlimited)
    with heading:
        st.container(key="means-verdict").markdown(verdict)
        st.button(
            "Reset the means", type="tertiary", on_click=lambda: state.update_settings(means=None)
        )
