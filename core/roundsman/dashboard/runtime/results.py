"""Variations on the session's job, for the Watch and Routes pages."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from roundsman._support.phrases import count
from roundsman.dashboard.document.result import Result
from roundsman.dashboard.runtime import fitting, state, work
from roundsman.model.problem import Job
from roundsman.planning.flow import make_plan, make_unconstrained
from roundsman.planning.plan import Plan
from roundsman.player import Run
from roundsman.player.narration import compare_ends
from roundsman.territories.result import Territories


def notices(problem: Job, more: Iterable[str]) -> list[str]:
    """What the user should know of the job. How a sample was read is of no concern."""
    source, stops = state.source(), problem.stops
    of_file = () if source.sample else stops.notices
    skipped = f"{count(len(stops.skipped), 'row')} cannot be planned. The Stops page says why."
    own = [text for text in (*problem.notices, *more) if text not in stops.notices]
    return [*([skipped] if stops.skipped else []), *own, *of_file]


def opening() -> Run | None:
    """The first steps of a fit that is still to be made, if it is one that takes a while."""
    problem, key = state.problem(), state.job_key()
    task = work.tasks().find("territories", key)
    fitted = (task and task.finished.is_set()) or state.ready_territories()
    if fitted or not fitting.has_slow_fit(problem):
        return None
    fit = partial(fitting.fit_opening, problem)
    history = work.run("opening", key, fit, "Fitting territories", kept=1)
    return None if history is None else Run(history)


def run_so_far() -> Run:
    """The current fit, ending on its routes once they have been searched for."""
    plan = state.ready_plan()
    if plan is not None and plan.territories is not None and not state.edit_count():
        return Run(plan.territories.history, vehicles=plan.territories.vehicles, plan=plan)
    territories = state.territories()
    return Run(territories.history, vehicles=territories.vehicles)


def run_without_limits() -> Run:
    """The current fit again from the same start, with no limits."""
    territories = state.territories()
    free = _without_limits(territories)
    return Run(free.history, vehicles=free.vehicles, colours_of=territories.history)


def _without_limits(territories: Territories, name: str = "unconstrained") -> Territories:
    fit = partial(make_unconstrained, fitting.with_time_to_converge(state.problem()), territories)
    return work.run(name, territories, fit, "Fitting without the limits")


def against_seeding(unlimited: bool) -> str:
    """How the fit from the user's own means ends, beside the one from the seeded start.

    If ``unlimited``, both are the runs without limits.
    """
    problem, own = state.problem(), state.territories()
    given = len(problem.settings.means or ())
    if given != len(own):
        return f"Your {count(given, 'mean')} are not used: this job takes {len(own):,} territories."
    seeded = problem.with_options(means=None, territories=len(own))
    key, fit = (state.job_key(means=None), len(own)), partial(fitting.fit_to_watch, seeded)
    other = work.run("seeded", key, fit, "Fitting from the seeded start, to compare")
    if unlimited:
        own, other = _without_limits(own), _without_limits(other, "seeded-unconstrained")
    return compare_ends(own.history, other.history)


def plan_at(tidiness: float, watch: work.Watcher[Plan] | None = None) -> Plan:
    """The plan from the current territories at another tidiness."""
    problem, executor = state.problem(), work.executor()
    if tidiness == problem.settings.tidiness and not state.edit_count():
        return state.plan(watch)
    varied = problem.with_options(tidiness=tidiness)
    search = partial(make_plan, varied, state.territories(), executor=executor)
    return work.run(f"plan-at-{tidiness:g}", state.job_key(), search, "Planning routes", watch)


def adopt(plan: Plan, key: str) -> None:
    """Make a plan from `plan_at` the current one, with the tidiness that it was made at."""
    if key != state.job_key():  # a setting changed as the button was pressed
        return
    tidiness = plan.problem.settings.tidiness
    document = state.document().with_settings({"tidiness": tidiness})
    result = Result.of(document.key(), plan, state.ready_territories())
    state.change(f"use the plan at tidiness {tidiness:g}", replace(document, result=result))
