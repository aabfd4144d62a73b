"""The parts of the Watch page."""

from contextlib import suppress
from functools import partial

import streamlit as st

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import count, listing
from roundsman.dashboard import widgets
from roundsman.dashboard.document.document import Document
from roundsman.dashboard.runtime import fitting, state, work
from roundsman.errors import InputError, NoPlanError, RoundsmanError
from roundsman.model.problem import Job
from roundsman.planning.flow import make_unconstrained
from roundsman.player import Options, Run
from roundsman.player.narration import compare_ends
from roundsman.preparation.preparing import describe
from roundsman.rules import rewriting
from roundsman.territories import feature_points
from roundsman.territories.result import Territories


def without_limits(problem: Job) -> bool:
    """The switch names all that it lifts, and is off again for another file."""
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
        key=f"without-limits-{state.source().token}",
        disabled=not lifted,
        help=f"Plays the same start without {listing(lifted, last='or') or 'any limit'}, to show "
        "what that changes. The plan on the other pages still obeys every limit.",
        persist_state="session",
    )
    return chosen and bool(lifted)


def opening(problem: Job) -> Run | None:
    """The first steps of a fit that is still to be made, if it is one that takes a while."""
    task = work.tasks().find("territories", state.job_key())
    fitted = (task and task.finished.is_set()) or state.ready_territories()
    if fitted or not fitting.has_slow_fit(problem):
        return None
    fit = partial(fitting.fit_opening, problem)
    history = work.run("opening", state.job_key(), fit, "Fitting territories", kept=1)
    return None if history is None else Run(history)


def play_opening(problem: Job, run: Run) -> None:
    """Play a slow fit's first steps, and draw the page again once the fit is done."""
    _, names = feature_points(problem, problem.settings.features)
    widgets.player("watch", [run], problem, names, options=Options(unfinished=True))
    with suppress(RoundsmanError):  # the next run shows it, in place of the player
        state.territories()
    st.rerun()


def current_run(territories: Territories, unlimited: bool) -> Run:
    """The fit, which ends on its routes once they are planned; or the same start without limits."""
    if unlimited:
        free = _unconstrained(territories)
        return Run(free.history, vehicles=free.vehicles, colours_of=territories.history)
    plan = state.ready_plan()
    if plan is not None and plan.territories is not None and not state.edit_count():
        return Run(plan.territories.history, vehicles=plan.territories.vehicles, plan=plan)
    return Run(territories.history, vehicles=territories.vehicles)


def _unconstrained(territories: Territories) -> Territories:
    fit = partial(make_unconstrained, fitting.with_time_to_converge(state.problem()), territories)
    return work.run("unconstrained", territories, fit, "Fitting without the limits")


def play(problem: Job, run: Run, names: tuple[str, ...]) -> None:
    """The player, in which a mean can be dragged or locked."""

    def start_from(means: FloatArray) -> None:
        places = problem.projection.to_coordinates(means)
        state.update_settings(means=tuple((float(a), float(b)) for a, b in places))

    def hold(territory: int, mean: FloatArray | None) -> None:
        on_map = problem.projection.to_coordinates
        place = None if mean is None else on_map(mean[None, :2])[0].tolist()
        text = rewriting.with_hold(state.rule_text(), territory + 1, place)
        label = "unlock a mean" if mean is None else "lock a mean"
        state.change(label, state.document().with_rules(text))

    widgets.player("watch", [run], problem, names, on_drag=start_from, on_hold=hold)


def baseline() -> tuple[Document, str] | None:
    """What to compare this run with, and its name, if the user has moved or locked a mean.

    That is the run before, if nothing else has changed since. Otherwise it is EM left to itself.
    """
    session, now = state.session(), state.document()
    before, seeded = session.steps[max(session.position - 1, 0)].document, _unguided(now)
    same_job = before.table is now.table and _unguided(before).choices() == seeded.choices()
    if same_job and before.choices() != now.choices():
        return before, "the run before"
    guided = "means" in now.set_by("user") or seeded.rule_lines != now.rule_lines
    return (seeded, "the seeded start") if guided else None


def _unguided(document: Document) -> Document:
    text = "\n".join(line for line in document.rule_lines if not line.lower().startswith("hold"))
    return document.with_settings({"means": None}).with_rules(text)


def comparison(other: Document, name: str, unlimited: bool) -> str:
    """A sentence on how the run on screen ends, beside that of the document ``other``."""
    own, given = state.territories(), len(state.document().values["means"] or ())
    if given not in (0, len(own)):
        return f"Your {count(given, 'mean')} are not used: this job takes {len(own):,} territories."
    try:
        theirs = other.found().territories or work.run(
            "territories",
            other.key(),
            lambda progress: fitting.fit_to_watch(
                describe(other.table.stops(), other.settings()), progress
            ),
            f"Fitting {name}, to compare",
        )
    except (InputError, NoPlanError):
        return f"There are no territories from {name} to compare with."
    if unlimited:
        own, theirs = _unconstrained(own), _unconstrained(theirs)
    return compare_ends(own.history, theirs.history, name)


def show_comparison(sentence: str) -> None:
    st.container(key="means-verdict").markdown(sentence)
    if "means" in state.document().set_by("user"):
        reset = partial(state.update_settings, means=None)
        st.button("Reset the means", type="tertiary", on_click=reset)
