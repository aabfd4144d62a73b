"""A job with some of its rules lifted. The distance and shift limits count as rules here."""

import math
from collections.abc import Collection
from dataclasses import replace

from roundsman.advice.dials import with_shift
from roundsman.model.problem import Problem
from roundsman.rules.subsets import hard_names, only


def rule_names(problem: Problem) -> list[str]:
    """Everything that can make a plan illegal, the fleet's size apart."""
    lengths = {
        "max distance": math.isfinite(problem.max_distance),
        "shift": problem.settings.max_shift_minutes is not None,
    }
    return hard_names(problem.constraints) + [name for name, set_ in lengths.items() if set_]


def obeying_only(problem: Problem, names: Collection[str]) -> Problem:
    if "shift" not in names:
        problem = with_shift(problem, math.inf)
    max_distance = problem.max_distance if "max distance" in names else math.inf
    return replace(problem, constraints=only(problem.constraints, names), max_distance=max_distance)
