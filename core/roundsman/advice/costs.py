"""What each rule costs: the job planned with it and without it, from the same start."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

from roundsman._support.progress import Progress
from roundsman.advice.orders import fitted_means
from roundsman.advice.trials import obeying_only, rule_names
from roundsman.errors import NoPlanError
from roundsman.model.problem import Job, Problem
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan


def rule_costs(
    plan: Plan,
    names: Sequence[str] | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> dict[str, float | None]:
    """The distance that lifting each rule alone would save, or see `counts_money`.

    It is None where no plan was found, or the two plans leave out different numbers of stops.

    These are estimates: both plans come from a search, with one seed and one budget. A rule never
    costs less than nothing, since the plan that obeys it stays legal without it.

    Args:
        plan: A legal plan.
        names: The rules to try, as `rule_status` names them. Default: all.
        progress, executor: As for `solve`.
    """
    everything = rule_names(plan.problem) + [p.name for p in plan.problem.constraints.penalties]
    wanted = everything if names is None else [name for name in names if name in everything]
    problem = _repeatable(plan)

    def planned(job: Job, done: int) -> Plan | None:
        if progress is not None:
            progress.report("Planning without each rule in turn", done / (len(wanted) + 1))
        try:
            return make_plan(job, executor=executor)
        except NoPlanError:
            return None

    obeying = planned(problem, 0) or plan
    return {
        name: _saving(obeying, planned(obeying_only(problem, set(everything) - {name}), done))
        for done, name in enumerate(wanted, 1)
    }


def counts_money(problem: Problem) -> bool:
    """Whether `rule_costs` gives the objective, with costs and prizes, in place of the distance."""
    return problem.objective == "cost" or problem.prizes is not None


def _saving(obeying: Plan, lifted: Plan | None) -> float | None:
    if lifted is None or lifted.unserved != obeying.unserved:
        return None
    if counts_money(obeying.problem):
        return max(obeying.objective - lifted.objective, 0.0)
    return max(obeying.distance - lifted.distance, 0.0)


def _repeatable(plan: Plan) -> Job:
    """The job from the plan's own territories, with steps counted so that no clock adds noise.

    A plan that is being kept is let go: it would hold the stops in place with or without a rule.
    """
    problem = replace(plan.problem, kept=None).with_options(means=fitted_means(plan), keep=None)
    if problem.settings.iterations is not None or problem.rules.trip_rules:
        return problem
    return problem.with_options(iterations=40_000 + 40 * len(problem.stops), seconds=None)
