"""Why stops were left out."""

import math

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import number
from roundsman.model.problem import Problem
from roundsman.preparation.reach import obstacles


def reasons(problem: Problem, stops: IntArray) -> dict[int, str]:
    """A clause for each stop. It claims that none could serve it only where that is proved."""
    unit = problem.travel.unit
    hopeless = {stop: obstacle.said(unit) for stop, obstacle in obstacles(problem, stops).items()}
    hopeless |= problem.off_road.unserved if problem.off_road else {}
    return {
        stop: f"it {hopeless[stop]}" if stop in hopeless else _by_choice(problem, stop)
        for stop in stops.tolist()
    }


def _by_choice(problem: Problem, stop: int) -> str:
    if problem.prizes is not None and math.isfinite(prize := problem.prizes[stop]):
        return f"no way was found to serve it for less than its prize of {number(prize)}"
    needs = ["the room"] * bool(problem.capacity) + ["the time"] * problem.travel.has_clock
    rules = " within the rules" if problem.rules.hard or not needs else ""
    return f"no vehicle was found with {' and '.join(needs or ['a place'])} for it{rules}"
