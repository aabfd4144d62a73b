"""Variations of a job with some of its rules lifted, and quick attempts at them.

The limits on distance and time count as rules here.
"""

import logging
import math
from collections.abc import Collection
from dataclasses import replace

from roundsman._support import clock
from roundsman._support.progress import Progress
from roundsman.errors import InputError, NoPlanError
from roundsman.model.constraints import BALANCE, CAPACITY
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Job
from roundsman.planning.checker import judge
from roundsman.planning.flow import as_routes, make_plan, make_territories
from roundsman.planning.plan import Plan
from roundsman.preparation.reach import BREAK, DAYS_DISTANCE, HOURS, MAX_DISTANCE, SHIFT, WINDOWS
from roundsman.preparation.refusals import refuse_impossible
from roundsman.rules.conflicts import hard_names, only

CONTIGUOUS = "contiguous"
# The field of `Vehicle` that holds each. Its default is no limit.
VEHICLE_LIMITS = {
    CAPACITY: "capacity",
    MAX_DISTANCE: "max_trip_distance",
    DAYS_DISTANCE: "max_distance",
    SHIFT: "max_minutes",
    HOURS: "latest",
    BREAK: "break_minutes",
}


def rule_names(problem: Job) -> list[str]:
    """Everything that can make a plan illegal, the fleet's size and closed legs apart."""
    names = hard_names(problem.constraints)
    for name, field in VEHICLE_LIMITS.items():
        if any(getattr(kind, field) != getattr(Vehicle(), field) for kind in problem.fleet.kinds):
            names.append(name)
    others = {
        HOURS: problem.travel.has_clock and any(d.closes < math.inf for d in problem.depots),
        WINDOWS: problem.windows is not None,
        BALANCE: problem.even_minutes,
        CONTIGUOUS: problem.contiguous,
    }
    return list(dict.fromkeys([*names, *(name for name, held in others.items() if held)]))


def obeying_only(problem: Job, names: Collection[str]) -> Job:
    """The job under these rules alone. What only steers EM stays, unless it is a preference."""
    lifted = [field for name, field in VEHICLE_LIMITS.items() if name not in names]
    always_open = tuple(depot._replace(closes=math.inf) for depot in problem.depots)
    rules = problem.rules
    return replace(
        problem.with_vehicles(**{field: getattr(Vehicle(), field) for field in lifted}),
        rules=replace(only(rules, names), holds=rules.holds, updates=rules.updates),
        depots=problem.depots if HOURS in names else always_open,
        windows=problem.windows if WINDOWS in names else None,
        even_minutes=problem.even_minutes and BALANCE in names,
        contiguous=problem.contiguous and CONTIGUOUS in names,
    )


Outcome = Plan | NoPlanError | None  # None if it could not be tried

_STAGE = "No plan yet: looking for what would work"
_COUNTED_ITERATIONS = 2_000
_SUCCESS_SHARE = 0.15  # of a trial's time: what one that finds a plan is charged, when counting

log = logging.getLogger(__name__)


class Trials:
    """A job that counts iterations is charged by its size, so that its advice is repeatable."""

    def __init__(self, seconds: float, progress: Progress | None = None) -> None:
        self._seconds_left = seconds
        self._progress = progress or Progress()

    def are_over(self, problem: Job) -> bool:
        return self._seconds_left < _seconds(problem) or self._progress.stopping

    def attempt(self, problem: Job) -> Outcome:
        """Any legal plan, or why there was none."""
        if self.are_over(problem):
            return None
        seconds, counted = _seconds(problem), problem.settings.iterations is not None
        budget = {"iterations": _COUNTED_ITERATIONS} if counted else {"seconds": seconds}
        quick = problem.with_options(**{"seconds": None, "restarts": 1, **budget})
        started, share = clock.now(), 0.02
        try:
            refuse_impossible(quick)
            share = 1.0
            plan = _any_plan(quick, self._progress.aside(_STAGE))
            share = _SUCCESS_SHARE
        except NoPlanError as error:
            return error
        except InputError as error:  # say, a Python rule that was written for one K only
            log.info("A variation of the job could not be tried. %s", error)
            return None
        finally:
            used = share * seconds if counted else clock.now() - started
            self._seconds_left -= used
        return plan


def _seconds(problem: Job) -> float:
    return 0.25 + len(problem.stops) / 5000


def is_refused(problem: Job) -> bool:
    """Whether counting shows it to be impossible, which takes next to no time."""
    try:
        refuse_impossible(problem)
    except NoPlanError:
        return True
    return False


def _any_plan(problem: Job, hurry: Progress) -> Plan:
    """Where no order of the stops is illegal, legal territories are a legal plan."""
    ordered = problem.fleet.limits_driving or problem.may_wait or problem.travel.has_closed_legs
    if ordered or problem.pickup is not None or problem.even_minutes or problem.optional.any():
        return make_plan(problem, progress=hurry)
    try:
        territories = make_territories(problem, hurry)
    except NoPlanError as error:
        if error.proved or problem.rules.trip_rules:
            raise
        return make_plan(problem, progress=hurry)
    plan = judge(problem, as_routes(territories), territories)
    if not plan.legal:
        raise NoPlanError(plan.faults[0].message, proved=False)
    return plan
