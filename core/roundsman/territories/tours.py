"""The day's limits on driving and time, as prices inside EM.

A tour's length is not linear in the memberships, so it is estimated. Each stop carries half of
the two legs beside it in its territory's real tour. Each territory may hold as much of that as
the limit leaves after the way out from the depot and back. EM prices this like a load; then new
tours refresh the estimate. Only the final routes prove the limit.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from roundsman import routing
from roundsman._support import phrases
from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import number
from roundsman.model.constraints import BALANCE_BAND, TOLERANCE, Limit
from roundsman.model.problem import Problem
from roundsman.model.travel import Measure
from roundsman.routing.touring import members
from roundsman.territories import serving

_AIM = 0.96  # of the limit, since the estimate errs both ways
_PLANNED_USE = 0.92  # of the limit, when counting how many trips it takes
_LEEWAY = 1.04  # the room that the estimate is given over the stops' total share
_EVEN_LEEWAY = 1.005
_EVEN_ENOUGH = 0.6 * BALANCE_BAND
_MOST_BANDS = 3
_MARKS = 13  # times of day at which a band may start or end
_LEAST_SHARE = 0.1  # of the work that has a window

Band = tuple[float, float]


class Usage(NamedTuple):
    """How real tours use one limit, in its own unit."""

    name: str
    most: FloatArray  # (K,)
    shares: FloatArray  # (N,) what a stop takes itself, and half the legs to its neighbours
    stems: FloatArray  # (K,) the legs from and to the depot
    totals: FloatArray  # (K,)
    even: bool = False  # ``most`` is an even share, to be neither passed nor missed

    @property
    def strain(self) -> float:
        """The fullest tour as a multiple of its limit. Above 1, something has to give."""
        ratios = (self.totals / np.maximum(self.most, 1e-300))[self.totals > 0]
        if self.even:
            return 1 + float(np.abs(ratios - 1).max(initial=0.0)) - _EVEN_ENOUGH
        return float(ratios.max(initial=0.0))

    @property
    def trips_needed(self) -> int:
        """About how many trips would keep within the limit."""
        most = np.maximum(self.most, np.median(self.most) / 4) + 1e-300
        room = np.maximum(_PLANNED_USE * most - self.stems, 0.15 * most)
        return math.ceil(min(((self.totals - self.stems) / room).sum(), len(self.shares)))

    @property
    def estimate(self) -> Limit:
        aim, leeway = (1.0, _EVEN_LEEWAY) if self.even else (_AIM, _LEEWAY)
        most = np.minimum(self.most, 2 * self.totals.sum())
        room = np.maximum(aim * most - self.stems, np.median(self.shares))
        # Where the limit cannot be met, the shortfall is spread evenly, which evens out the tours.
        shortfall = max(leeway * self.shares.sum() - room.sum(), 0.0)
        return Limit(self.name, self.shares, room + shortfall / len(room))

    @property
    def note(self) -> str:
        """Why this gets a price."""
        if self.even:
            return "The real tours make uneven days, so each stop's working minutes get a price."
        fullest = (self.totals / np.maximum(self.most, 1e-300)).argmax()
        return (
            f"The real tour of territory {fullest + 1} needs {number(self.totals[fullest])} of the "
            f"{number(self.most[fullest])} that it has for “{self.name}”, so each stop's share of "
            "that gets a price."
        )


class Survey(NamedTuple):
    usages: list[Usage]

    @property
    def strain(self) -> float:
        return max((usage.strain for usage in self.usages), default=0.0)

    @property
    def limits(self) -> "Survey":
        """Without evenness, which more territories do not help."""
        return Survey([usage for usage in self.usages if not usage.even])

    @property
    def trips_needed(self) -> int:
        """About how many trips would keep within the limits; 0 if these tours do."""
        limits = self.limits
        return 0 if limits.within_reach else max(usage.trips_needed for usage in limits.usages)

    @property
    def within_reach(self) -> bool:
        return self.strain <= 1 + TOLERANCE

    @property
    def note(self) -> str:
        return max(self.usages, key=lambda usage: usage.strain).note

    @property
    def aims(self) -> tuple[Limit, ...]:
        return tuple(usage.estimate for usage in self.usages if usage.shares.any())


def survey(problem: Problem, labels: IntArray, vehicles: IntArray) -> Survey:
    """Drive each territory, if the length of its tour can count against it."""
    matters = problem.fleet.limits_driving or problem.may_wait or problem.even_minutes
    return Survey(list(_usages(problem, labels, vehicles)) if matters else [])


def _usages(problem: Problem, labels: IntArray, vehicles: IntArray) -> Iterator[Usage]:
    travel, drivers = problem.travel, list(map(problem.fleet.vehicle, vehicles))
    paths = _paths(problem, labels, vehicles, timed=problem.windows is not None)
    each_trip = np.array([driver.max_trip_distance for driver in drivers])
    each_day = np.array([driver.max_distance for driver in drivers])
    if np.isfinite([each_trip, each_day]).any():
        shares, stems, totals = _measured(paths, labels, travel.distances, problem.stop_allowance)
        most = np.minimum(each_trip, _part_of_day(problem, each_day, vehicles, totals))
        yield Usage("Distance between stops", most, shares, stems, totals)
    if not travel.has_clock:
        return
    shares, stems, totals = _measured(paths, labels, travel.minutes, problem.service)
    reloads = (np.bincount(vehicles) - 1)[vehicles] * [driver.reload_minutes for driver in drivers]
    days = np.array([serving.day_minutes(problem, driver) for driver in drivers])
    if np.isfinite(days).any():
        most = _part_of_day(problem, np.maximum(days - reloads, days / 4), vehicles, totals)
        yield Usage("Working minutes", most, shares, stems, totals)
    if problem.even_minutes and totals.any():
        mean = totals.sum() / len(np.unique(vehicles[totals > 0]))
        most = mean * _shares_of_vehicle(vehicles, totals)
        # If just the way out and back passes an even share, the mean must rise: no price does that.
        if (stems <= most).all():
            yield Usage("Even working minutes", most, shares, stems, totals, even=True)
    for band in _busiest_bands(problem, shares):
        yield _usage_of_band(problem, labels, vehicles, band)


def _due_within(problem: Problem, band: Band) -> BoolArray:
    """(N,) the stops whose windows all lie within the band."""
    assert problem.windows is not None
    return (problem.windows[:, 0, 0] >= band[0]) & (problem.windows[:, -1, 1] <= band[1])


def _busiest_bands(problem: Problem, minutes: FloatArray) -> list[Band]:
    """The bands of the day in which most of the ``minutes`` are due. They share few stops."""
    if problem.windows is None:
        return []
    # A window that is open at its start begins with the day.
    dawn = min(kind.earliest for kind in problem.fleet.kinds)
    opens, closes = problem.windows[:, 0, 0], problem.windows[:, -1, 1]
    timed = np.isfinite(closes) & (minutes > 0)
    if not timed.any():
        return []
    ends = np.append(opens[timed], closes[timed])
    marks = np.unique(np.quantile(ends, np.linspace(0, 1, _MARKS), method="nearest"))
    bands = [band for band in combinations(marks.tolist(), 2) if band[1] > dawn]
    work = {band: minutes[_due_within(problem, band)].sum() for band in bands}
    bands = [band for band in bands if work[band] >= _LEAST_SHARE * minutes[timed].sum()]
    chosen, counted = list[Band](), np.zeros(len(minutes), dtype=bool)
    for band in sorted(bands, key=lambda band: -work[band] / (band[1] - max(band[0], dawn))):
        due = _due_within(problem, band)
        if len(chosen) < _MOST_BANDS and minutes[due & counted].sum() <= work[band] / 2:
            chosen.append(band)
            counted |= due
    return sorted(chosen)


def _usage_of_band(problem: Problem, labels: IntArray, vehicles: IntArray, band: Band) -> Usage:
    """The stops that are due within a band of the day must be toured within it."""
    due = np.where(_due_within(problem, band), labels, -1)
    paths = _paths(problem, due, vehicles, timed=False)
    shares, stems, totals = _measured(paths, due, problem.travel.minutes, problem.service)
    first, last = np.transpose([serving.hours(problem, problem.fleet.vehicle(v)) for v in vehicles])
    minutes = np.maximum(np.minimum(last, band[1]) - np.maximum(first, band[0]), 0.0)
    minutes += max(problem.service[due >= 0].max(), 1.0)  # the last need only have begun
    most = _part_of_day(problem, minutes, vehicles, totals - stems)
    since = f"from {phrases.clock(band[0])} to" if math.isfinite(band[0]) else "by"
    name = f"Minutes due {since} {phrases.clock(band[1])}"
    return Usage(name, most, shares, 0 * stems, totals - stems)


def _paths(problem: Problem, labels: IntArray, vehicles: IntArray, timed: bool) -> list[IntArray]:
    last = np.append(vehicles[1:] != vehicles[:-1], True)
    territories = zip(vehicles, members(labels, len(vehicles)), last, strict=True)
    tour = partial(routing.tour, problem, timed=timed)
    return [
        problem.path(vehicle, tour(stops, vehicle), ends) if len(stops) else stops
        for vehicle, stops, ends in territories
    ]


def _measured(
    paths: list[IntArray], labels: IntArray, measure: Measure, own: FloatArray | float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """A `Usage`'s shares, stems and totals."""
    shares, stems = np.where(labels >= 0, own, 0.0), np.zeros(len(paths))
    for territory, path in enumerate(paths):
        if len(path):
            legs = measure(path[:-1], path[1:])
            stems[territory] = legs[0] + legs[-1]
            legs[[0, -1]] = 0.0
            shares[path[1:-1]] += (legs[:-1] + legs[1:]) / 2
    return shares, stems, stems + np.bincount(labels + 1, shares, len(paths) + 1)[1:]


def _part_of_day(
    problem: Problem, days: FloatArray, vehicles: IntArray, totals: FloatArray
) -> FloatArray:
    """(K,) what each trip has of its vehicle's day. In an open fleet each can have a day."""
    return days if problem.fleet.size is None else days * _shares_of_vehicle(vehicles, totals)


def _shares_of_vehicle(vehicles: IntArray, totals: FloatArray) -> FloatArray:
    weights = totals + 1e-6 * totals.mean() + 1e-300
    return np.asarray(weights / np.bincount(vehicles, weights)[vehicles])
