"""A job with some of its rules lifted. The limits on distance and time count as rules here."""

import math
from collections.abc import Collection
from dataclasses import replace

from roundsman.model.constraints import BALANCE, CAPACITY
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Job
from roundsman.preparation.reach import BREAK, DAYS_DISTANCE, HOURS, MAX_DISTANCE, SHIFT, WINDOWS
from roundsman.rules.subsets import hard_names, only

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
