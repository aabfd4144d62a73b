"""The session's plan at another tidiness, for the Routes page."""

from dataclasses import replace
from functools import partial

from roundsman.dashboard.document.document import Result
from roundsman.dashboard.runtime import state, work
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan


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
