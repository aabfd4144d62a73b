"""Why stops were left out."""

import math

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import number
from roundsman.model.problem import Problem


def reasons(problem: Problem, stops: IntArray) -> dict[int, str]:
    return {stop: _reason(problem, stop) for stop in stops.tolist()}


def _reason(problem: Problem, stop: int) -> str:
    load = max(problem.stops.demand[stop], 0 if problem.pickup is None else problem.pickup[stop])
    if load > (most := problem.fleet.capacities.max()):
        return f"its load of {number(load)} is over the largest capacity, {number(most)}"
    if problem.prizes is not None and math.isfinite(prize := problem.prizes[stop]):
        return f"no way was found to serve it for less than its prize of {number(prize)}"
    return "no vehicle was found with the room and the time for it"
