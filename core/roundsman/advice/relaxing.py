"""A job with some of its rules lifted. The distance and shift limits count as rules here."""

import math
from collections.abc import Collection
from dataclasses import replace

from roundsman.model.constraints import CAPACITY
from roundsman.model.problem import Job
from roundsman.rules.subsets import hard_names, only

_VEHICLE_LIMITS = {
    CAPACITY: "capacity",
    "max distance": "max_trip_distance",
    "shift": "max_minutes",
}


def rule_names(problem: Job) -> list[str]:
    """Everything that can make a plan illegal, the fleet's size apart."""
    lengths = {"max distance": problem.fleet.max_trip_distance, "shift": problem.fleet.max_minutes}
    return hard_names(problem.constraints) + [n for n, most in lengths.items() if most < math.inf]


def obeying_only(problem: Job, names: Collection[str]) -> Job:
    lifted = {field: math.inf for name, field in _VEHICLE_LIMITS.items() if name not in names}
    return replace(problem.with_vehicles(**lifted), rules=only(problem.rules, names))
