"""What adding one stop to a trip would add to the distance, and break in the day."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.problem import Problem
from roundsman.model.trips import Route, Trip
from roundsman.planning.driving import drive
from roundsman.planning.faults import day_faults

NOWHERE = -1  # what follows the last stop of a day that ends there
_CLOSED = 1e12  # as a leg's length, so that differences stay numbers
MOST_POSITIONS = 60  # on one trip, that are driven to see whether the day still holds


def detours(problem: Problem, before: IntArray, stops: IntArray, after: IntArray) -> FloatArray:
    """What calling at each of ``stops`` adds to the leg from ``before`` to ``after``."""

    def legs(start: IntArray, end: IntArray) -> FloatArray:
        return np.minimum(problem.travel.distances(start, end), _CLOSED)

    onward = np.where(after == NOWHERE, 0.0, legs(stops, after) - legs(before, after))
    return legs(before, stops) + onward


def insertion_costs(problem: Problem, day: Sequence[Route], trip: int, stop: int) -> FloatArray:
    """The distance that ``stop`` adds at each position of one trip of a vehicle's ``day``."""
    route, last = day[trip], trip == len(day) - 1
    path = problem.path(route.vehicle, route.stops, last)
    if last and problem.fleet.vehicle(route.vehicle).end is None:
        path[-1] = NOWHERE
    return detours(problem, path[:-1], np.full(len(path) - 1, stop), path[1:])


def inserted(
    problem: Problem, day: Sequence[Route], trip: int, stop: int, tries: int = MOST_POSITIONS
) -> list[Route]:
    """The day with ``stop`` at the cheapest position on that trip that strains it least."""

    def at(position: int) -> list[Route]:
        longer = day[trip]._replace(stops=np.insert(day[trip].stops, position, stop))
        return [*day[:trip], longer, *day[trip + 1 :]]

    cheapest = np.argsort(insertion_costs(problem, day, trip, stop), kind="stable").tolist()
    if not (problem.may_wait or problem.pickup is not None or problem.travel.times is not None):
        return at(cheapest[0])
    strains: dict[int, Strain] = {}
    for position in cheapest[:tries]:
        strains[position] = strain(problem, at(position))
        if not strains[position].rules:
            break
    return at(min(strains, key=lambda position: strains[position].rank))


class Strain(NamedTuple):
    """How a vehicle's day fares with the checker."""

    rules: frozenset[str]  # those that it breaks
    minutes_late: float
    trips: list[Trip]

    @property
    def rank(self) -> tuple[int, float]:
        return len(self.rules), round(self.minutes_late, 6)


def strain(problem: Problem, day: Sequence[Route]) -> Strain:
    trips = list(drive(problem, [route for route in day if len(route.stops)]))
    broken = {fault.rule for fault in day_faults(problem, trips)}
    late = 0.0
    if (windows := problem.windows) is not None:
        late = sum((trip.starts - windows[trip.stops, -1, 1]).clip(0).sum() for trip in trips)
    return Strain(frozenset(broken), late, trips)


def day_of(routes: Sequence[Route], index: int) -> tuple[list[Route], int]:
    """The routes of the vehicle that drives ``routes[index]``, and which of them that is."""
    own = [i for i, route in enumerate(routes) if route.vehicle == routes[index].vehicle]
    return [routes[i] for i in own], own.index(index)


def nearest_trips(problem: Problem, labels: IntArray, stop: int) -> list[int]:
    """The trips among the stops' (N,) ``labels``, in the order of their nearest stops."""
    order = np.argsort(problem.travel.distances(stop, np.arange(len(labels))))
    trips: list[int] = pd.unique(labels[order][labels[order] >= 0]).tolist()
    return trips
