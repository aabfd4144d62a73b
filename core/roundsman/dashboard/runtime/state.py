"""The session's job and its results, as the pages see them.

Call a setter from a widget's callback, or follow it with ``st.rerun()``. It cancels running work.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

import streamlit as st

from roundsman._support.progress import Progress
from roundsman.advice import explain_failure
from roundsman.dashboard.runtime import work
from roundsman.dashboard.runtime.fitting import fit_to_watch
from roundsman.dashboard.runtime.session import DEFAULTS, Given, Session, Source
from roundsman.errors import InputError, NoPlanError
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import describe, prepare
from roundsman.samples import FIRST_SAMPLE
from roundsman.settings import Settings
from roundsman.territories.result import Territories

T = TypeVar("T")
_SLOW_TO_READ_BYTES = 2_000_000


def session() -> Session:
    if "roundsman.session" not in st.session_state:
        fresh = Session()
        fresh.open(Source.of_sample(FIRST_SAMPLE))
        st.session_state["roundsman.session"] = fresh
    current: Session = st.session_state["roundsman.session"]
    return current


def _changing() -> Session:
    work.tasks().cancel()
    return session()


def source() -> Source | None:
    """The file behind the stops. An opened project has none."""
    return session().source


def set_source(new: Source) -> None:
    _changing().open(new)


def reading() -> dict[str, Any]:
    """The options given to `roundsman.read_stops`."""
    return dict(session().reading)


def set_reading(**options: Any) -> None:
    current = _changing()
    current.reading, current.read = options, None
    current.values["means"] = None
    if current.source is not None:
        current.edited = None


def stops() -> Stops:
    current = session()
    size = len(current.source.data) if current.source and current.read is None else 0
    with st.spinner("Reading the file") if size > _SLOW_TO_READ_BYTES else nullcontext():
        return current.stops()


def set_stops(edited: Stops | None) -> None:
    """Plan these stops in place of the file's. None goes back to the file."""
    current = _changing()
    if edited is not None or current.source is not None:
        current.edited = edited


def settings() -> Settings:
    return session().settings()


def update_settings(**changes: Any) -> None:
    """Set any fields of `Settings` but the rules."""
    _changing().update(changes)


def rule_text() -> str:
    return session().rule_text


def set_rule_text(text: str) -> None:
    _changing().rule_text = text


def job_key() -> str:
    """Changes whenever the stops, a setting or a rule does."""
    stops()
    return session().key()


def problem() -> Job:
    job = stops(), settings()
    check = explained(lambda: describe(*job), lambda _: prepare(*job))
    return work.run("problem", job_key(), check, "Checking the job")


def territories() -> Territories:
    """The fitted territories, computed now if need be."""
    job, executor = problem(), work.executor()
    if (ready := ready_territories()) is not None:
        return ready
    fit = explained(lambda: job, lambda progress: fit_to_watch(job, progress, executor))
    return work.run("territories", job_key(), fit, "Fitting territories")


def plan(watch: work.Watcher[Plan] | None = None) -> Plan:
    """The current plan, computed now if need be. Only one changed by hand can be illegal."""
    found = _given().latest_plan
    if found is None:
        job, executor = problem(), work.executor()
        fitted = _territories_to_route(job)
        search = explained(lambda: job, lambda progress: make_plan(job, fitted, progress, executor))
        found = work.run("plan", job_key(), search, "Planning routes", watch)
    session().last_plan = found
    return found


def ready_territories() -> Territories | None:
    """The current job's territories if they are at hand. Computes nothing."""
    try:
        fitted = _given().territories or work.tasks().result("territories", job_key())
    except InputError:
        return None
    routed = ready_plan()
    return fitted or (routed.territories if routed else None)


def ready_plan() -> Plan | None:
    """The current job's plan if it is at hand. Computes nothing."""
    try:
        return _given().latest_plan or work.tasks().result("plan", job_key())
    except InputError:
        return None


def edit_plan(edited: Plan) -> None:
    """Make a plan that was changed by hand the current one."""
    session().given = _given()
    session().given.edits.append(edited)
    session().last_plan = edited


def undo_edit() -> None:
    del _given().edits[-1:]
    session().last_plan = ready_plan()


def edit_count() -> int:
    return len(_given().edits)


def restore(
    stops: Stops,
    settings: Settings,
    territories: Territories | None = None,
    plan: Plan | None = None,
) -> None:
    """Open a project. Of its rules only the lines are taken, never a file or a function."""
    current = _changing()
    current.source, current.reading, current.read, current.edited = None, {}, None, stops
    current.values = {name: getattr(settings, name) for name in DEFAULTS}
    current.mistakes = {}
    lines = [rule.rstrip("\n") for rule in settings.rules if isinstance(rule, str)]
    current.rule_text = "\n".join(lines)
    current.given = Given(job_key(), territories, plan)
    current.last_plan = plan


def explained(job: Callable[[], Job], function: Callable[[Progress], T]) -> Callable[[Progress], T]:
    """``function``, with advice added to the error when it finds no plan."""

    def explaining(progress: Progress) -> T:
        try:
            return function(progress)
        except NoPlanError as error:
            progress.report("No plan yet: looking for what would work", 1.0)
            raise explain_failure(job(), error) from error

    return explaining


def _territories_to_route(job: Job) -> Territories | None:
    """Those that the user has been watching. Without any, `make_plan` fits what it needs."""
    fit = _given().territories or work.tasks().find("territories", job_key())
    if job.settings.tidiness == 0 or not fit:
        return None
    try:
        return territories()
    except NoPlanError as error:
        if error.proved:
            raise
        return None


def _given() -> Given:
    return session().given_for(job_key())
