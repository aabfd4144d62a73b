"""`solve`, the one call from stops to a plan."""

from concurrent.futures import Executor
from typing import Any

from roundsman._support.executors import connect
from roundsman._support.progress import Progress
from roundsman.advice import explain_failure
from roundsman.errors import NoPlanError
from roundsman.model.stops import Stops
from roundsman.planning.arguments import make_settings
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import describe
from roundsman.preparation.refusals import refuse_impossible
from roundsman.reading import read_stops


def solve(
    stops: Stops,
    *,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Plan:
    """Territories and routes for these stops, passed by the checker.

    ``settings`` are the command line's options with underscores: ``vehicles=6, capacity=500,
    depot=(40.35, -3.69)``. Raises `InputError` for bad settings, and `NoPlanError` when there is
    no legal plan.
    """
    if not isinstance(stops, Stops):
        stops = read_stops(stops)
    problem = describe(stops, make_settings(stops, **settings), progress)
    try:
        refuse_impossible(problem)
        with connect(scheduler) as cluster:
            return make_plan(problem, progress=progress, executor=executor or cluster)
    except NoPlanError as error:
        if progress is not None and progress.stopping:
            raise
        raise explain_failure(problem, error, progress) from None
