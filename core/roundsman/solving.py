"""`solve`, the one call from stops to a plan, and `solve_days` for a plan on each day."""

import inspect
import textwrap
import warnings
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from roundsman._support.executors import connect, run_jobs, thread_count
from roundsman._support.phrases import listing
from roundsman._support.progress import Progress
from roundsman.advice import explain_failure
from roundsman.errors import InputError, NoPlanError, QuestionError, RoundsmanError
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.planning.arguments import make_settings
from roundsman.planning.days import Days
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan
from roundsman.preparation.fleets import with_places
from roundsman.preparation.one_day import one_day
from roundsman.preparation.preparing import describe
from roundsman.preparation.refusals import refuse_impossible
from roundsman.reading import Addresses, as_stops
from roundsman.settings import OPTIONS, Settings, explanation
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
    with connect(scheduler) as cluster:
        return _solved(problem, progress, executor or cluster)


def solve_days(
    stops: Stops,
    *,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    addresses: Addresses = None,
    **settings: Any,
) -> Days:
    """Plan each day of the stops by itself, several days at a time.

    A day without a plan is in the result's ``failures``, and gives a warning.

    Raises:
        InputError, NoPlanError: As `solve` does, if that holds for every day.

    Args:
        stops: What `read_stops` gives, or anything that it takes.
        executor: Plans the days. Default: local threads.
        scheduler: The address of a Dask scheduler to plan them on.
        progress: Receives reports, and can stop the run.
        addresses: As for `solve`.
        settings: Those of `solve`. ``seconds`` are for each day.
    """
    stops = as_stops(stops, addresses, settings.get("roads"), progress)
    with connect(scheduler) as cluster:
        days = plan_days(stops, make_settings(stops, **settings), progress, executor or cluster)
    for day, error in days.failures.items():
        warnings.warn(f"{day} has no plan. {error}", stacklevel=2)
    return days


def plan_days(
    stops: Stops, settings: Settings, progress: Progress | None, executor: Executor | None
) -> Days:
    """What `solve_days` does, without its warnings. Stops without dates are the one day ""."""
    stops, progress = with_places(stops, settings, progress), progress or Progress()
    if settings.on is not None:
        stops, settings = one_day(stops, settings)
    labels = stops.days
    threads = max(thread_count(settings.threads) // max(len(labels), 1), 1)
    listener = None if executor else progress  # another machine cannot be told to stop
    each_day = (replace(settings, on=day, threads=threads) for day in labels or [None])
    tasks = [(stops, own, listener) for own in each_day]
    outcomes = run_jobs(_day, tasks, executor, settings.threads, progress, "Planning the days")
    if not any(isinstance(outcome, Plan) for outcome in outcomes):
        raise next(outcome for outcome in outcomes if not isinstance(outcome, Plan))
    return Days(stops, dict(zip(labels or [""], outcomes, strict=True)))


def _day(stops: Stops, settings: Settings, whole: Progress | None) -> Plan | RoundsmanError:
    own = Progress() if whole is None else whole.silenced()
    try:
        return _solved(describe(stops, settings, own), own, None)
    except QuestionError:  # it is about the file, and its answer holds for every day
        raise
    except (InputError, NoPlanError) as error:
        return error


def _solved(problem: Job, progress: Progress | None, executor: Executor | None) -> Plan:
    try:
        refuse_impossible(problem)
        return make_plan(problem, progress=progress, executor=executor)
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
