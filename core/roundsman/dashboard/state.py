"""This browser tab's session, the changes that pages make to it, and the results that they ask for.

Each change is one step in the undo history, and is saved. Make it in a widget's callback, or follow
it with ``st.rerun()``.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from roundsman._support.progress import Progress
from roundsman.advice import explain_failure
from roundsman.dashboard import serving, widgets, work
from roundsman.dashboard.document import Document, autosave
from roundsman.dashboard.document.autosave import Autosave
from roundsman.dashboard.document.session import Session
from roundsman.errors import InputError, NoPlanError
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.planning.flow import FITTING_SHARE, budget_seconds, make_plan, make_territories
from roundsman.planning.plan import Plan
from roundsman.preparation.one_day import one_day
from roundsman.preparation.preparing import describe, prepare
from roundsman.settings import Settings
from roundsman.territories.result import Territories

PARAMETER = "work"  # in the tab's address, so that a reload finds the tab's own session
_TAB, _ADDRESS = "roundsman.tab", "work-address"
T = TypeVar("T")
_LONGER = 4  # times the budget, or the time that the plan has had
_LEAST_FITTING_SECONDS = 4.0
_PLAN_REPLACED = "The saved plan does not fit the stops as they are now read, so this is a new one."


@dataclass
class Tab:
    """A session, its saving, and what the pages remember of it between runs."""

    session: Session
    autosave: Autosave = field(default_factory=Autosave)
    news: list[str] = field(default_factory=list)  # of saved work, shown until the next change
    revision: int = 0  # counts the changes, undoing included
    improving: Plan | None = None  # the plan that a longer search goes on from

    def save(self) -> None:
        """Save the session, unless it is still the sample as it opened."""
        if len(self.session.steps) > 1 or self.session.other_table:
            self.autosave.save(self.session)


def tab() -> Tab:
    current: Tab = st.session_state[_TAB]
    return current


def connect() -> None:
    """Give the run its tab. It must be called before anything else is drawn.

    When the server has lost a tab's session, the tab comes back with the values of its widgets but
    with an outdated query string. So a hidden widget holds the address of its work as well.
    """
    st.html("<style>.st-key-connection { display: none; }</style>")
    with st.container(key="connection"):
        if _TAB in st.session_state:
            st.session_state[_ADDRESS] = tab().autosave.address
            st.text_input("Address", key=_ADDRESS)
        else:
            st.session_state[_TAB] = _opened()
        _rerun_on_reconnecting()


@st.fragment(run_every=86_400)
def _rerun_on_reconnecting() -> None:
    """A tab with a timed fragment asks for a run as soon as it is connected again.

    Otherwise the user's next click would start the new session, which has no callbacks yet.
    """


def _opened() -> Tab:
    saver = Autosave(autosave.folder(), serving.browser_secret(st.context.cookies.to_dict()))
    autosave.flush()
    asked = st.query_params.get(PARAMETER)
    origin = asked or next((each.name for each in saver.earlier()), autosave.NEW)
    address = st.text_input("Address", f"{saver.name}.{origin}", key=_ADDRESS)
    try:
        session = saver.resume(address)
    except InputError as error:
        where = " This browser's earlier work is in the sidebar, under Project."
        news = f"{error} The sample is showing.{where if saver.earlier() else ''}"
        return Tab(Session(), saver, [news])
    if not asked and saver.origin != autosave.NEW:
        name = widgets.plain(session.document.table.source.name)
        st.toast(f"Your work on {name} is as you left it.", icon=":material/history:")
    return Tab(session, saver)


def session() -> Session:
    return tab().session


def document() -> Document:
    return session().document


def values() -> Mapping[str, Any]:
    return document().values


def stops() -> Stops:
    """Those of the day that is planned."""
    return document().day


def day() -> tuple[Stops, Settings]:
    """The stops and the settings of the day that is planned."""
    return one_day(document().table.stops(), document().settings())


def job_key() -> str:
    """Changes whenever the stops, a setting or a rule does."""
    return document().key()


def apply(method: Callable[..., None], *arguments: object) -> None:
    """Call a method of `Session` that changes it. Work that the change outdates is called off."""
    current, before = tab(), job_key()
    method(current.session, *arguments)
    current.news, current.improving = [], None
    current.revision += 1
    work.tasks().forget_failures()
    if job_key() != before:
        work.tasks().cancel()
    current.save()


def change(label: str, changed: Document, note: str = "") -> None:
    """``label`` follows "Undo:". ``note`` says what the change did besides the obvious."""
    apply(Session.change, label, changed, note)


def update_settings(**changes: Any) -> None:
    """Set any fields of `Settings` but the rules. None is the default."""
    apply(Session.update, changes)


def set_rules(label: str, text: str) -> None:
    change(label, document().with_rules(text))


def problem() -> Job:
    """The current job, checked. Raises the reason if it is faulty or plainly impossible."""
    job = document().table.stops(), document().settings()
    check = explained(partial(describe, *job), partial(prepare, *job))
    # Messages quote the rules by line, so here even a comment counts.
    return work.run("problem", (job_key(), document().rule_text), check, "Checking the job")


def territories() -> Territories:
    """The fitted territories, computed now if need be."""
    job = problem()
    if (ready := ready_territories()) is not None:
        return ready
    fit = explained(lambda: job, partial(fit_to_watch, job, executor=work.executor()))
    return work.run("territories", job_key(), fit, "Fitting territories")


def plan(watch: work.Watcher[Plan] | None = None) -> Plan:
    """The current plan, computed now if need be. One saved or changed by hand can be illegal."""
    _, found, obstacle = document().found()
    if found is None:
        job = problem()  # raises what stands in a saved plan's way, such as a question
        search = partial(make_plan, job, _territories_to_route(job), executor=work.executor())
        explaining = explained(lambda: job, search)
        found = work.run("plan", job_key(), explaining, "Planning routes", watch)
        session().record(document().with_plan(found))
        tab().save()
        if obstacle is not None:
            tab().news.append(_PLAN_REPLACED)
            st.rerun()
    elif tab().improving is found:
        found = _search_on(found, watch)
        change("search for longer", document().with_plan(found))
    session().last_plan = found
    return found


def search_longer() -> None:
    """Have `plan` go on from the current plan."""
    tab().improving = document().found().plan


def ready_territories() -> Territories | None:
    """The current job's territories if they are at hand. Computes nothing."""
    fitted = document().found().territories or work.tasks().result("territories", job_key())
    routed = ready_plan()
    return fitted or (routed.territories if routed else None)


def ready_plan() -> Plan | None:
    """The current job's plan if it is at hand. Computes nothing."""
    return document().found().plan or work.tasks().result("plan", job_key())


def explained(job: Callable[[], Job], function: Callable[[Progress], T]) -> Callable[[Progress], T]:
    """``function``, with advice added to the error when it finds no plan."""

    def explaining(progress: Progress) -> T:
        try:
            return function(progress)
        except NoPlanError as error:
            progress.report("No plan yet: looking for what would work", 1.0)
            raise explain_failure(job(), error, progress) from error

    return explaining


def _search_on(start: Plan, watch: work.Watcher[Plan] | None) -> Plan:
    """Go on from a plan, with a larger budget."""
    job, executor = start.problem, work.executor()
    longer = job.with_options(seconds=_LONGER * max(budget_seconds(job) or 0.0, start.seconds))

    def search(progress: Progress) -> Plan:
        found = make_plan(longer, progress=progress, executor=executor, start=start)
        return replace(found, problem=job)

    return work.run("longer", start, search, "Searching for longer", watch, kept=1)


def _territories_to_route(job: Job) -> Territories | None:
    """Those that the user has been watching. Without any, `make_plan` fits what it needs."""
    fit = document().found().territories or ("territories", job_key()) in work.tasks()
    if job.settings.tidiness == 0 or not fit:
        return None
    try:
        return territories()
    except NoPlanError as error:
        if error.proved:
            raise
        return None


def with_time_to_converge(problem: Job) -> Job:
    """The problem, with a budget whose share for fitting lets most runs converge.

    By default EM gets a share of a budget that is sized for routing, and a busy server would cut it
    short. So unless the user has set a budget, a fit that is watched gets time of its own.
    """
    budget = budget_seconds(problem)
    if budget is None or problem.settings.seconds is not None:
        return problem
    return problem.with_options(seconds=max(budget, _LEAST_FITTING_SECONDS / FITTING_SHARE))


def fit_to_watch(problem: Job, progress: Progress, executor: Executor | None = None) -> Territories:
    """Territories whose fit is not charged to the routing, unless the user has set a budget."""
    fitted = make_territories(with_time_to_converge(problem), progress, executor)
    return fitted if problem.settings.seconds is not None else replace(fitted, seconds=0.0)
