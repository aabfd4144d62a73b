"""The parts of the Watch page."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.dashboard import state, widgets, work
from roundsman.dashboard.document import Document
from roundsman.errors import InputError, NoPlanError
from roundsman.model.problem import Job
from roundsman.planning.flow import make_on_the_map, make_unconstrained
from roundsman.player import Run
from roundsman.player.narration import compare_ends
from roundsman.preparation.preparing import describe
from roundsman.rules import rewriting
from roundsman.settings import MOST_ESCAPES
from roundsman.territories.result import Territories


def without_limits(problem: Job) -> bool:
    """Draw the switch that lifts the limits. It names them, and is off again for another file."""
    limits = {
        "the capacity": problem.capacity,
        "the rules": problem.settings.rules and problem.rules,
        "the limits on driving": problem.fleet.limits_driving or problem.windows is not None,
        "the balance": problem.settings.balance,
        "the zones": problem.zoning,
        "the kept plan": problem.kept is not None,
    }
    lifted = [name for name, there in limits.items() if there]
    chosen = st.toggle(
        f"Without {lifted[0] if len(lifted) == 1 else 'the limits'}",
        disabled=not lifted,
        help=f"Plays the same start without {listing(lifted, last='or') or 'any limit'}, to show "
        "what that changes. The plan on the other pages still obeys every limit.",
        **widgets.kept(f"without-limits-{state.document().table.source.token}"),
    )
    return chosen and bool(lifted)


def on_the_map_alone(territories: Territories) -> bool:
    """Draw the switch that hides the legs' cost from EM, if that is more than the map shows."""
    return territories.axes is not None and st.toggle(
        "On the map alone",
        help="Plays the same start as if every leg were a straight line, to show what the real "
        "cost changes. The plan on the other pages still follows that cost.",
        **widgets.kept(f"map-alone-{state.document().table.source.token}"),
    )


def shown(territories: Territories, unlimited: bool, map_alone: bool) -> Territories:
    """These territories, or the same start played again as the two switches say."""
    for wanted, replay, label in (
        (map_alone, make_on_the_map, "Fitting on the map alone"),
        (unlimited, make_unconstrained, "Fitting without the limits"),
    ):
        if wanted:
            fit = partial(replay, state.with_time_to_converge(state.problem()), territories)
            territories = work.run(label, territories, fit, label)
    return territories


def current_run(territories: Territories, free: Territories) -> Run:
    """The fit, which ends on its routes once they are planned; or else ``free``, its replay."""
    if free is not territories:
        return Run(free.history, vehicles=free.vehicles, colours_of=territories.history)
    plan = state.ready_plan()
    if plan is not None and plan.territories is not None and not state.document().moves:
        return Run(plan.territories.history, vehicles=plan.territories.vehicles, plan=plan)
    return Run(territories.history, vehicles=territories.vehicles)


def play(problem: Job, run: Run, names: tuple[str, ...]) -> None:
    """The player, in which a mean can be dragged or locked."""

    def start_from(means: list[list[float]]) -> None:
        places = problem.projection.to_coordinates(np.array(means, dtype=np.float64))
        afresh = {"escapes": None} if state.values()["escapes"] else {}  # they were from elsewhere
        state.update_settings(means=tuple((float(a), float(b)) for a, b in places), **afresh)

    def hold(lock: dict[str, Any]) -> None:
        if (place := lock["place"]) is not None:
            mean = np.array([place[:2]], dtype=np.float64)
            place = problem.projection.to_coordinates(mean)[0].tolist()
        text = rewriting.with_hold(state.document().rule_text, int(lock["territory"]) + 1, place)
        state.set_rules("unlock a mean" if place is None else "lock a mean", text)

    looks: dict[str, Any] = {"at_move": True} if problem.settings.escapes else {}
    events: dict[str, Callable[[Any], None]] = {"means": start_from, "lock": hold}
    widgets.player("watch", [run], problem, names, on_event=events, **looks)


def escape(problem: Job, run: Run) -> None:
    """Draw the button that tries to leave the run's local maximum."""
    tries = problem.settings.escapes

    def try_again() -> None:
        changed = state.document().with_settings({"escapes": tries + 1}, by="stops")
        state.change("merge and split", changed)

    settled = problem.zoning is not None or problem.kept is not None or run.n_territories < 2
    st.button(
        "Merge and split",
        icon=":material/call_split:",
        type="tertiary",
        help="Tries to get out of this local maximum: two territories are merged, one is split, "
        "and EM goes on. The result is kept if EM ends better.",
        disabled=settled or tries >= MOST_ESCAPES,
        on_click=try_again,
    )


def baseline() -> tuple[Document, str] | None:
    """What to compare this run with, and its name, if the user has moved or locked a mean.

    That is the run before, if nothing else has changed since. Otherwise it is EM left to itself.
    """
    session, now = state.session(), state.document()
    before, seeded = session.steps[max(session.position - 1, 0)].document, _unguided(now)
    if now.values["escapes"] and before.values["escapes"] != now.values["escapes"]:
        return None  # the page says how the move ended instead
    same_job = before.table is now.table and _unguided(before).choices() == seeded.choices()
    if same_job and before.choices() != now.choices():
        return before, "the run before"
    guided = "means" in now.set_by("user") or seeded.rule_lines != now.rule_lines
    return (seeded, "the seeded start") if guided else None


def _unguided(document: Document) -> Document:
    text = "\n".join(line for line in document.rule_lines if not line.lower().startswith("hold"))
    return document.with_settings({"means": None}).with_rules(text)


def comparison(other: Document, name: str, unlimited: bool, map_alone: bool) -> str:
    """A sentence on how the run on screen ends, beside that of the document ``other``."""
    own, given = state.territories(), len(state.values()["means"] or ())
    if given not in (0, len(own)):
        return f"Your {count(given, 'mean')} are not used: this job takes {len(own):,} territories."

    def fit(progress: Progress) -> Territories:
        return state.fit_to_watch(describe(other.table.stops(), other.settings()), progress)

    label = f"Fitting {name}, to compare"
    try:
        theirs = other.found().territories or work.run("territories", other.key(), fit, label)
    except (InputError, NoPlanError):
        return f"There are no territories from {name} to compare with."
    own, theirs = (shown(each, unlimited, map_alone) for each in (own, theirs))
    return compare_ends(own.history, theirs.history, name)


def show_comparison(sentence: str) -> None:
    st.container(key="means-verdict").markdown(sentence)
    if "means" in state.document().set_by("user"):
        reset = partial(state.update_settings, means=None)
        st.button("Reset the means", type="tertiary", on_click=reset)
