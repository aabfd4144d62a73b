"""What ``plan`` and ``check`` work out: a plan for one day, or one for each."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from roundsman._support.executors import connect
from roundsman._support.progress import Progress
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.planning.arguments import make_settings
from roundsman.planning.checker import judge
from roundsman.planning.days import Days
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import describe
from roundsman.reading.plans import read_routes, sheets_by_day
from roundsman.solving import plan_days, solve


def planned(stops: Stops, progress: Progress, given: dict[str, Any]) -> Plan | Days:
    """One plan or, if the stops have several days and none is chosen, one for each."""
    if len(stops.days) < 2 or given["on"] is not None:
        return solve(stops, progress=progress, **given)
    with connect(given.pop("scheduler")) as executor:
        return plan_days(stops, make_settings(stops, **given), progress, executor)


def judged(stops: Stops, plan_file: Path, given: dict[str, Any]) -> Plan | Days:
    """The checker's verdict on the plan in a file, or on each of its days."""
    settings = make_settings(stops, **given)
    sheets = sheets_by_day(plan_file, stops) if len(stops.days) > 1 else {}

    def verdict(job: Job) -> Plan:
        source = sheets[job.stops.days[0]] if sheets else plan_file
        return judge(job, read_routes(source, job.stops, job.fleet))

    if not sheets or settings.on is not None:
        return verdict(describe(stops, settings))
    return Days(stops, {d: verdict(describe(stops, replace(settings, on=d))) for d in sheets})
