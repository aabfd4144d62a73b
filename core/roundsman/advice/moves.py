"""The distance that moving one stop to another trip would add or save."""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.problem import Problem
from roundsman.planning.plan import Plan

_NEIGHBOURS = 12


class Places(NamedTuple):
    """For each stop, its trip's position in the plan and the places on either side of it."""

    trip: IntArray  # −1 for a stop that a faulty plan leaves out
    before: IntArray
    after: IntArray

    @classmethod
    def of(cls, plan: Plan) -> "Places":
        trip, before, after = np.full((3, len(plan.problem.stops)), -1, dtype=np.int64)
        for index, each in enumerate(plan.trips):
            trip[each.stops] = index
            before[each.stops] = each.schedule.places[:-2]
            after[each.stops] = each.schedule.places[2:]
        return cls(trip, before, after)


class Relocations(NamedTuple):
    """Stops that could go from the trips ``source`` to the trips ``target``."""

    stops: IntArray
    source: IntArray
    target: IntArray


def detours(problem: Problem, before: IntArray, stops: IntArray, after: IntArray) -> FloatArray:
    """What calling at each of ``stops`` adds to the leg from ``before`` to ``after``."""
    legs = problem.travel.distances
    return legs(before, stops) + legs(stops, after) - legs(before, after)


def cheapest_insertion(problem: Problem, path: IntArray, stop: int) -> tuple[int, float]:
    """The leg of ``path`` on which ``stop`` adds the least distance, and that distance."""
    before, after = path[:-1], path[1:]
    added = detours(problem, before, np.full(len(before), stop), after)
    return int(added.argmin()), float(added.min())


def shortening_moves(plan: Plan, places: Places) -> Relocations:
    """Moves to just before or after a near stop that would shorten the plan, the best first."""
    problem, n_stops = plan.problem, len(places.trip)
    nearest = problem.travel.neighbours(np.arange(n_stops), _NEIGHBOURS)
    stops, hosts = np.repeat(np.arange(n_stops), np.shape(nearest)[1]), np.ravel(nearest)
    source, target = places.trip[stops], places.trip[hosts]
    across = (source != target) & (source >= 0) & (target >= 0)
    stops, hosts = stops[across], hosts[across]
    saved = detours(problem, places.before[stops], stops, places.after[stops]) - np.minimum(
        detours(problem, places.before[hosts], stops, hosts),
        detours(problem, hosts, stops, places.after[hosts]),
    )
    best = np.argsort(-saved, kind="stable")[: np.count_nonzero(saved > 1e-9 * plan.distance)]
    stops, target = stops[best], places.trip[hosts[best]]
    once = np.sort(np.unique(stops * len(plan.trips) + target, return_index=True)[1])
    return Relocations(stops[once], places.trip[stops[once]], target[once])
