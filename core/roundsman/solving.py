"""`solve`, the one call from stops to a plan."""

import inspect
import textwrap
from concurrent.futures import Executor
from typing import Any

from roundsman._support.executors import connect
from roundsman._support.phrases import listing
from roundsman._support.progress import Progress
from roundsman.advice import explain_failure
from roundsman.errors import NoPlanError
from roundsman.model.stops import Stops
from roundsman.planning.arguments import make_settings
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import describe
from roundsman.preparation.refusals import refuse_impossible
from roundsman.reading import Addresses, as_stops
from roundsman.settings import OPTIONS, explanation
from roundsman.settings.kinds import Choice


def solve(
    stops: Stops,
    *,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    addresses: Addresses = None,
    **settings: Any,
) -> Plan:
    """Split the stops into territories and route them. The plan has passed the checker.

    Raises:
        InputError: A file or a setting cannot be used. A `QuestionError` asks about a column that
            looks like a limit.
        NoPlanError: There is no legal plan. It says why, and what would give one.

    Args:
        stops: What `read_stops` gives, or anything that it takes.
        executor: Runs restarts and the regions of a large search. Default: local threads.
        scheduler: The address of a Dask scheduler to run those on.
        progress: Receives reports, and can stop the run.
        addresses: An extract or a server to look addresses up in. Default: that of the stops, else
            the extract of ``roads``.
    """
    stops = as_stops(stops, addresses, settings.get("roads"), progress)
    problem = describe(stops, make_settings(stops, **settings), progress)
    try:
        refuse_impossible(problem)
        with connect(scheduler) as cluster:
            return make_plan(problem, progress=progress, executor=executor or cluster)
    except NoPlanError as error:
        if progress is not None and progress.stopping:
            raise
        raise explain_failure(problem, error, progress) from None


def _documented(name: str) -> str:
    option = OPTIONS[name]
    choices = listing(map(repr, option.choices), last="or") if isinstance(option, Choice) else ""
    text = f"{name}: {choices and choices + '. '}{explanation(name)}"
    return textwrap.fill(text, 92, initial_indent=" " * 4, subsequent_indent=" " * 8)


solve.__doc__ = "\n".join([inspect.getdoc(solve) or "", *map(_documented, OPTIONS)])
