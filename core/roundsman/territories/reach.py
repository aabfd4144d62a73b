"""How far a driver can go, as a price inside EM.

A tour's length is not linear in the memberships, so it is estimated. Each stop carries half of
the two legs beside it in its territory's real tour. Each territory may hold as much of that as
the limit leaves after the way out from the depot and back. EM prices this like a load; then new
tours refresh the estimate. Only the final routes prove the limit.
"""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from roundsman import routing
from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import number
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError
from roundsman.mixture.clustering import resume
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import TOLERANCE, Constraints, Limit
from roundsman.model.problem import Problem

_REFRESHES = 6
_AIM = 0.96  # of the limit, since the estimate errs both ways
_PLANNED_USE = 0.92  # of the limit, when counting how many trips it takes
_LEEWAY = 1.04  # the room that the estimate is given over the stops' total share

Measure = Callable[[IntArray, IntArray], FloatArray]


class Usage(NamedTuple):
    """How real tours use one limit on driving, in its own unit."""

    name: str
    most: FloatArray  # (K,)
    shares: FloatArray  # (N,) what a stop takes itself, and half the legs to its neighbours
    stems: FloatArray  # (K,) the legs from and to the depot
    totals: FloatArray  # (K,)

    @property
    def strain(self) -> float:
        """The fullest tour as a multiple of its limit."""
        return float((self.totals / self.most).max())

    @property
    def trips_needed(self) -> int:
        """About how many trips would keep within the limit."""
        room = np.maximum(_PLANNED_USE * self.most - self.stems, 0.15 * self.most)
        return math.ceil(float(((self.totals - self.stems) / room).sum()))


class Survey(NamedTuple):
    vehicles: IntArray  # (K,)
    usages: list[Usage]

    @property
    def strain(self) -> float:
        return max(usage.strain for usage in self.usages)

    @property
    def trips_needed(self) -> int:
        return max(usage.trips_needed for usage in self.usages)


def survey(problem: Problem, history: History, vehicles: IntArray) -> Survey:
    """Drive each territory of the history's last step."""
    labels, travel = history[-1].labels, problem.travel
    assert labels is not None
    paths = list(map(problem.path, vehicles, routing.tours(problem, labels, len(vehicles))))

    def usage(name: str, most: list[float], measure: Measure, own: FloatArray | float) -> Usage:
        shares, stems = np.zeros(len(labels)) + own, np.zeros(len(paths))
        for territory, path in enumerate(paths):
            legs = measure(path[:-1], path[1:])
            stems[territory] = legs[0] + legs[-1]
            legs[[0, -1]] = 0.0
            shares[path[1:-1]] += (legs[:-1] + legs[1:]) / 2
        totals = stems + np.bincount(labels, shares, len(paths))
        return Usage(name, np.array(most), shares, stems, totals)

    drivers, usages = list(map(problem.fleet.vehicle, vehicles)), []
    if min(most := [driver.max_trip_distance for driver in drivers]) < math.inf:
        allowance = problem.stop_allowance
        usages.append(usage("distance between stops", most, travel.distances, allowance))
    if min(most := [driver.max_minutes for driver in drivers]) < math.inf:
        usages.append(usage("minutes at and between stops", most, travel.minutes, problem.service))
    return Survey(vehicles, usages)


def shorten(
    problem: Problem,
    history: History,
    tours: Survey,
    options: FitOptions,
    constraints: Constraints,
    progress: Progress,
) -> tuple[History, Survey]:
    """Let territories give way until their tours are within reach. Returns the nearest attempt."""
    best = history, tours
    for _ in range(_REFRESHES):
        late = options.deadline is not None and time.monotonic() > options.deadline
        if tours.strain <= 1 + TOLERANCE or progress.stopping or late:
            break
        worst = max(tours.usages, key=lambda usage: usage.strain)
        fullest = (worst.totals / worst.most).argmax()
        note = (
            f"The longest real tour needs {number(worst.totals[fullest])} of the "
            f"{number(worst.most[fullest])} allowed, so each stop's share of its tour gets a price."
        )
        aims = tuple(map(_estimate, tours.usages))
        try:
            history = resume(
                history, options, constraints, "refresh", note, aims=aims, progress=progress
            )
        except NoPlanError:
            break
        tours = survey(problem, history, tours.vehicles)
        if tours.strain < best[1].strain:
            best = history, tours
    return best


def _estimate(usage: Usage) -> Limit:
    room = np.maximum(_AIM * usage.most - usage.stems, np.median(usage.shares))
    # Where the limit cannot be met, the shortfall is spread evenly, which evens out the tours.
    shortfall = max(_LEEWAY * usage.shares.sum() - room.sum(), 0.0)
    return Limit(usage.name, usage.shares, room + shortfall / len(room))
