"""The parts of the Watch page."""

import itertools
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress, Report
from roundsman.dashboard import state, widgets, work
from roundsman.dashboard.document import Document
from roundsman.errors import InputError, NoPlanError, RoundsmanError
from roundsman.mixture.history import History
from roundsman.model.problem import Job
from roundsman.planning.flow import make_territories, make_unconstrained
from roundsman.player import Run
from roundsman.player.narration import compare_ends
from roundsman.plots import style
from roundsman.preparation.preparing import describe
from roundsman.rules import rewriting
from roundsman.territories import feature_points
from roundsman.territories.result import Territories

_STOPS_FOR_AN_OPENING = range(1_000, 5_001)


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


def opening(problem: Job) -> Run | None:
    """The first steps of a fit that is still to be made, if it is one that takes a while."""
    task = work.tasks().get(("territories", state.job_key()))
    fitted = (task and task.done()) or state.ready_territories()
    if fitted or not has_slow_fit(problem):
        return None
    fit = partial(fit_opening, problem)
    history = work.run("opening", state.job_key(), fit, "Fitting territories", kept=1)
    return None if history is None else Run(history)


def has_slow_fit(problem: Job) -> bool:
    """Whether `fit_opening` is worth its time: it comes at once, and the whole fit does not.

    On a few thousand stops the player then starts in a half to a tenth of the time.
    """
    settings = problem.settings
    one_start = settings.restarts == 1 and bool(settings.vehicles or settings.territories)
    return one_start and settings.model != "kmeans" and len(problem.stops) in _STOPS_FOR_AN_OPENING


def fit_opening(problem: Job, progress: Progress) -> History | None:
    """The fit's first iterations, to play while the rest are worked out."""
    reports = itertools.count()

    def stop_early(report: Report) -> None:
        progress.report(*report)
        if next(reports) > style.COLOURING_ITERATION + 2:
            hurried.stop()

    hurried = Progress(stop_early)
    try:
        history = make_territories(state.with_time_to_converge(problem), hurried).history
    except NoPlanError:
        return None
    of_em = ("start", "E", "M", "stage")
    steps = tuple(itertools.takewhile(lambda step: step.kind in of_em, history))
    last = max((place for place, step in enumerate(steps[:-1]) if step.kind == "M"), default=0)
    return replace(history, steps=steps[: last + 1]) if last > 1 else None


def play_opening(problem: Job, run: Run) -> None:
    """Play a slow fit's first steps, and draw the page again once the fit is done."""
    _, names = feature_points(problem, problem.settings.features)
    widgets.player("watch", [run], problem, names, unfinished=True)
    with suppress(RoundsmanError):  # the next run shows it, in place of the player
        state.territories()
    st.rerun()


def current_run(territories: Territories, unlimited: bool) -> Run:
    """The fit, which ends on its routes once they are planned; or the same start without limits."""
    if unlimited:
        free = _unconstrained(territories)
        return Run(free.history, vehicles=free.vehicles, colours_of=territories.history)
    plan = state.ready_plan()
    if plan is not None and plan.territories is not None and not state.document().moves:
        return Run(plan.territories.history, vehicles=plan.territories.vehicles, plan=plan)
    return Run(territories.history, vehicles=territories.vehicles)


def _unconstrained(territories: Territories) -> Territories:
    fit = partial(make_unconstrained, state.with_time_to_converge(state.problem()), territories)
    return work.run("unconstrained", territories, fit, "Fitting without the limits")


def play(problem: Job, run: Run, names: tuple[str, ...]) -> None:
    """The player, in which a mean can be dragged or locked."""

    def start_from(means: list[list[float]]) -> None:
        places = problem.projection.to_coordinates(np.array(means, dtype=np.float64))
        state.update_settings(means=tuple((float(a), float(b)) for a, b in places))

    def hold(lock: dict[str, Any]) -> None:
        if (place := lock["place"]) is not None:
            mean = np.array([place[:2]], dtype=np.float64)
            place = problem.projection.to_coordinates(mean)[0].tolist()
        text = rewriting.with_hold(state.document().rule_text, int(lock["territory"]) + 1, place)
        state.set_rules("unlock a mean" if place is None else "lock a mean", text)

    widgets.player("watch", [run], problem, names, on_event={"means": start_from, "lock": hold})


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
    if unlimited:
        own, theirs = _unconstrained(own), _unconstrained(theirs)
    return compare_ends(own.history, theirs.history, name)


def show_comparison(sentence: str) -> None:
    st.container(key="means-verdict").markdown(sentence)
    if "means" in state.document().set_by("user"):
        reset = partial(state.update_settings, means=None)
        st.button("Reset the means", type="tertiary", on_click=reset)
