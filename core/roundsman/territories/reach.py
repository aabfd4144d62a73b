"""How far a driver can go, as a price inside EM.

A tour's length is not linear in the memberships, so it is estimated. Each stop carries half of
the two legs beside it in its territory's real tour. Each territory may hold as much of that as
the limit leaves after the way out from the depot and back. EM prices this like a load; then new
tours refresh the estimate. Only the final routes prove the limit.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from roundsman import routing
from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import number
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError
from roundsman.mixture.clustering import resume
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import TOLERANCE, Constraints, Limit
from roundsman.model.problem import DEPOT, Problem

_REFRESHES = 6
_AIM = 0.96  # of the limit, since the estimate errs both ways
_PLANNED_USE = 0.92  # of the limit, when counting how many trips it takes
_LEEWAY = 1.04  # the room that the estimate is given over the stops' total share


class Reach(NamedTuple):
    """A trip's distance plus ``per_stop`` for each stop may be at most ``most``."""

    name: str
    most: float
    per_stop: float


class Survey(NamedTuple):
    """Real tours, taken apart."""

    shares: FloatArray  # (N,) each stop's half of the legs to its neighbours on the tour
    stems: FloatArray  # (K,) the legs from and to the depot
    lengths: FloatArray  # (K,)
    counts: FloatArray  # (K,)

    def longest(self, reach: Reach) -> float:
        return float((self.lengths + reach.per_stop * self.counts).max())

    def strain(self, reaches: list[Reach]) -> float:
        """The longest tour as a multiple of its limit."""
        return max(self.longest(reach) / reach.most for reach in reaches)

    def trips_needed(self, reach: Reach) -> int:
        """About how many trips would keep within this reach."""
        inner = self.lengths - self.stems + reach.per_stop * self.counts
        room = np.maximum(_PLANNED_USE * reach.most - self.stems, 0.15 * reach.most)
        return math.ceil(float((inner / room).sum()))


def reaches(problem: Problem) -> list[Reach]:
    """The limits on one trip's length, in units of distance."""
    settings, found = problem.settings, []
    if problem.max_distance < np.inf:
        found.append(Reach("distance between stops", problem.max_distance, problem.stop_allowance))
    if settings.max_shift_minutes is not None and settings.speed is not None:
        pace = settings.speed / 60
        shift, service = settings.max_shift_minutes * pace, settings.service_minutes * pace
        found.append(Reach("shift, as distance between stops", shift, service))
    return found


def survey(problem: Problem, history: History) -> Survey:
    """Drive each territory of the history's last step."""
    last = history[-1]
    assert last.labels is not None
    n_territories = len(last.counts)
    shares, stems = np.zeros(len(last.labels)), np.zeros(n_territories)
    for territory, tour in enumerate(routing.tours(problem, last.labels, n_territories)):
        path = np.concatenate([[DEPOT], tour, [DEPOT]]).astype(np.int64)
        legs = problem.legs(path[:-1], path[1:])
        stems[territory] = legs[0] + legs[-1]
        legs[[0, -1]] = 0.0
        shares[tour] = (legs[:-1] + legs[1:]) / 2
    return Survey(
        shares, stems, stems + np.bincount(last.labels, shares, n_territories), last.counts
    )


def shorten(
    problem: Problem,
    history: History,
    tours: Survey,
    options: FitOptions,
    constraints: Constraints,
    progress: Progress,
) -> tuple[History, Survey]:
    """Let territories give way until their tours are within reach. Returns the nearest attempt."""
    limits = reaches(problem)
    best = history, tours
    for _ in range(_REFRESHES):
        late = options.deadline is not None and time.monotonic() > options.deadline
        if tours.strain(limits) <= 1 + TOLERANCE or progress.stopping or late:
            break
        worst = max(limits, key=lambda reach: tours.longest(reach) / reach.most)
        note = (
            f"The longest real tour needs {number(tours.longest(worst))} of the "
            f"{number(worst.most)} allowed, so each stop's share of its tour gets a price."
        )
        aims = tuple(_estimate(tours, reach) for reach in limits)
        try:
            history = resume(
                history, options, constraints, "refresh", note, aims=aims, progress=progress
            )
        except NoPlanError:
            break
        tours = survey(problem, history)
        if tours.strain(limits) < best[1].strain(limits):
            best = history, tours
    return best


def _estimate(tours: Survey, reach: Reach) -> Limit:
    values = tours.shares + reach.per_stop
    room = np.maximum(_AIM * reach.most - tours.stems, np.median(values))
    # Where the limit cannot be met, the shortfall is spread evenly, which evens out the tours.
    shortfall = max(_LEEWAY * values.sum() - room.sum(), 0.0)
    return Limit(reach.name, values, room + shortfall / len(room))
