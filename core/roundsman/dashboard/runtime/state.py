"""The session's job and its results, as the pages see them.

Each setter is one step in the undo history. Call it from a widget's callback, or follow it with
``st.rerun()``.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, TypeVar

import streamlit as st

from roundsman._support.progress import Progress
from roundsman.advice import explain_failure
from roundsman.dashboard.document.document import Document, Result
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source
from roundsman.dashboard.runtime import tab, work
from roundsman.dashboard.runtime.fitting import fit_to_watch
from roundsman.errors import NoPlanError
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.planning.flow import make_plan
from roundsman.planning.options import budget_seconds
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import describe, prepare
from roundsman.settings import Settings
from roundsman.territories.result import Territories

T = TypeVar("T")
_SLOW_TO_READ_BYTES = 2_000_000
_LONGER = 4  # times the budget, or the time that the plan has had


def session() -> Session:
    return tab.current().session


def document() -> Document:
    return session().document


def revision() -> int:
    """Another after every change. A widget with it in its key starts afresh."""
    return tab.current().revision


def change(label: str, changed: Document, note: str = "") -> None:
    """``label`` follows "Undo:". ``note`` says what the change did besides the obvious."""
    with tab.changing() as current:
        current.change(label, changed, note)


def undo() -> None:
    with tab.changing() as current:
        current.undo()


def redo() -> None:
    with tab.changing() as current:
        current.redo()


def source() -> Source:
    return document().table.source


def set_source(new: Source, sheet: str | None = None) -> None:
    with tab.changing() as current:
        current.open(new, sheet)


def set_other_table(table: Source) -> None:
    """Give Compare a table to work on. It is saved with the session, and is no step to undo."""
    session().other_table = table
    tab.current().save()


def stops() -> Stops:
    slow = len(source().data) > _SLOW_TO_READ_BYTES and not document().table.is_read
    with st.spinner("Reading the file") if slow else nullcontext():
        return document().table.stops()


def settings(held: bool = True) -> Settings:
    """Without ``held``, nothing that was taken from an earlier plan is in them."""
    return (document() if held else document().let_go()).settings()


def update_settings(**changes: Any) -> None:
    """Set any fields of `Settings` but the rules. None is the default."""
    with tab.changing() as current:
        current.update(changes)


def let_go() -> None:
    """Plan afresh, holding to no earlier plan."""
    change("plan afresh", document().let_go().with_settings({"keep": None}))


def rule_text() -> str:
    return document().rule_text


def set_rule_text(text: str) -> None:
    change("edit the rules", document().with_rules(text))


def job_key(held: bool = True, **changes: Any) -> str:
    """Changes whenever the stops, a setting or a rule does. ``changes`` are to the settings."""
    return (document() if held else document().let_go()).with_settings(changes).key()


def problem() -> Job:
    job = stops(), settings()
    check = explained(lambda: describe(*job), lambda progress: prepare(*job, progress))
    # Messages quote the rules by line, so here even a comment counts.
    return work.run("problem", (job_key(), rule_text()), check, "Checking the job")


def territories() -> Territories:
    """The fitted territories, computed now if need be."""
    job = problem()
    if (ready := ready_territories()) is not None:
        return ready
    executor = work.executor()
    fit = explained(lambda: job, lambda progress: fit_to_watch(job, progress, executor))
    return work.run("territories", job_key(), fit, "Fitting territories")


def plan(watch: work.Watcher[Plan] | None = None) -> Plan:
    """The current plan, computed now if need be. One saved or changed by hand can be illegal."""
    _, found, obstacle = document().found()
    if found is None:
        found = _search(watch)  # raises what stands in a saved plan's way, such as a question
        session().record(Result.of(job_key(), found))
        tab.current().save()
        if obstacle is not None:
            news = (
                "The saved plan does not fit the stops as they are now read, so this is a new one."
            )
            tab.current().news.append(news)
            st.rerun()
    elif tab.current().improving is found:
        found = _search_on(found, watch)
        change("search for longer", replace(document(), result=Result.of(job_key(), found)))
    session().last_plan = found
    return found


def search_longer() -> None:
    """Have `plan` go on from the current plan."""
    tab.current().improving = document().found().plan


def ready_territories() -> Territories | None:
    """The current job's territories if they are at hand. Computes nothing."""
    fitted = document().found().territories or work.tasks().result("territories", job_key())
    routed = ready_plan()
    return fitted or (routed.territories if routed else None)


def ready_plan() -> Plan | None:
    """The current job's plan if it is at hand. Computes nothing."""
    return document().found().plan or work.tasks().result("plan", job_key())


def edit_plan(edited: Plan, label: str = "move by hand") -> None:
    """Make a plan that was changed by hand the current one."""
    result = Result.of(job_key(), edited, ready_territories(), edit_count() + 1)
    change(label, replace(document(), result=result))


def drop_moves() -> None:
    """Go back to the plan that the search found: from the history, or else by searching again."""
    earlier = (step.document.result for step in reversed(session().steps))
    found = next((r for r in earlier if r and r.key == job_key() and not r.moves), None)
    change("drop the moves by hand", replace(document(), result=found))


def edit_count() -> int:
    return document().moves


def explained(job: Callable[[], Job], function: Callable[[Progress], T]) -> Callable[[Progress], T]:
    """``function``, with advice added to the error when it finds no plan."""

    def explaining(progress: Progress) -> T:
        try:
            return function(progress)
        except NoPlanError as error:
            progress.report("No plan yet: looking for what would work", 1.0)
            raise explain_failure(job(), error, progress) from error

    return explaining


def _search(watch: work.Watcher[Plan] | None) -> Plan:
    job, executor = problem(), work.executor()
    fitted = _territories_to_route(job)
    search = explained(lambda: job, lambda progress: make_plan(job, fitted, progress, executor))
    return work.run("plan", job_key(), search, "Planning routes", watch)


def _search_on(start: Plan, watch: work.Watcher[Plan] | None) -> Plan:
    job, executor = start.problem, work.executor()
    longer = job.with_options(seconds=_LONGER * max(budget_seconds(job) or 0.0, start.seconds))

    def search(progress: Progress) -> Plan:
        found = make_plan(longer, progress=progress, executor=executor, start=start)
        return replace(found, problem=job)

    return work.run("longer", start, search, "Searching for longer", watch, kept=1)


def _territories_to_route(job: Job) -> Territories | None:
    """Those that the user has been watching. Without any, `make_plan` fits what it needs."""
    fit = document().found().territories or work.tasks().find("territories", job_key())
    if job.settings.tidiness == 0 or not fit:
        return None
    try:
        return territories()
    except NoPlanError as error:
        if error.proved:
            raise
        return None
