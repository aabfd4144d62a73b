"""The chance that a territory overflows, and territories that keep that within a bound.

A territory's *fill* on a day is what its orders take of its tightest limit: above 1, it overflows.
The fill has a gamma distribution, whose spread comes from how busy the day is, which moves all
territories together, and from chance, which counts for less the more stops a territory has.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import gammaincc

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.rounding import round_memberships
from roundsman.errors import NoPlanError
from roundsman.learning.past import Day, Past
from roundsman.mixture.fitting import cluster
from roundsman.model.constraints import BALANCE, Constraints, Limit
from roundsman.territories import inputs, serving
from roundsman.territories.tours import survey

_PRIOR_DAYS = 20  # what the spread of all territories counts for, beside that of one itself
_MOST_MOVES = 8  # times that the bound is made linear anew
_MARGIN = 0.998  # of the bound, for each of those
_WORK = "the stated risk"


@dataclass(frozen=True)
class Fills:
    """How the past days' orders fill some territories."""

    mean: FloatArray  # (K,)
    variation: FloatArray  # (K,) the variance over the squared mean
    stops: FloatArray  # (K,) on a mean day
    by_the_day: float  # the part of the variation that all territories share
    by_chance: float  # the rest of it, times a territory's stops
    loads: FloatArray  # (days, K) the demand
    work: FloatArray  # (P,) about what each place adds to a territory's mean fill

    @classmethod
    def of(cls, past: Past, labels: IntArray, size: int) -> "Fills":
        """For territories that give each place one of so many ``labels``."""
        days, work = past.surveyed, np.zeros(len(past.places))
        fills, stops, loads = np.zeros((3, len(days), size))
        for row, day in enumerate(days):
            own, drivers = labels[day.places], past.drivers(day, size)
            stops[row] = np.bincount(own, minlength=size)
            loads[row] = np.bincount(own, day.job.stops.demand, size)
            shares = np.zeros(len(own))
            for values, totals, most in _uses(day, own, drivers.clip(0)):
                fills[row] = np.maximum(fills[row], totals / np.maximum(most, 1e-300))
                shares = np.maximum(shares, values / max(np.median(most), 1e-300))
            fills[row, drivers < 0] = np.nan
            work += np.bincount(day.places, shares, len(work)) / len(days)
        known = np.ma.masked_invalid(fills.clip(max=1e6))
        mean, sizes = known.mean(axis=0).filled(0.0), stops.mean(axis=0)
        relative = known / np.ma.masked_equal(mean, 0.0)
        busy = np.ma.average(relative, axis=1, weights=sizes)
        residual = (relative - busy[:, None]).var(axis=0, ddof=1).filled(0.0)
        used = np.count_nonzero(mean)
        by_chance = float(residual @ sizes / max(used - 1, 1))
        by_the_day = max(float(np.ma.filled(busy.var(ddof=1), 0.0)) - by_chance / sizes.sum(), 0.0)
        pooled, seen = by_the_day + by_chance / np.maximum(sizes, 1e-9), known.count(axis=0)
        own_spread = seen * relative.var(axis=0, ddof=1).filled(0.0)
        variation = (own_spread + _PRIOR_DAYS * pooled) / (seen + _PRIOR_DAYS)
        unsure = 1 + 1 / len(days)  # since the mean is itself an estimate
        return cls(
            mean, unsure * variation, sizes, unsure * by_the_day, unsure * by_chance, loads, work
        )

    @property
    def risks(self) -> FloatArray:
        """(K,) the chance that each territory overflows on a day."""
        return _risk(self.mean, self.variation)

    def territories_needed(self, risk: float) -> int | None:
        """The fewest even shares of the work for which none has more risk; None without limits."""
        sizes = np.arange(1, 2 * self.stops.sum() + 2)
        variation = self.by_the_day + self.by_chance * sizes / self.stops.sum()
        enough = np.flatnonzero(_risk(self.mean.sum() / sizes, variation) <= risk)
        return int(enough[0]) + 1 if self.mean.any() and len(enough) else None


def _uses(
    day: Day, labels: IntArray, vehicles: IntArray
) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
    """For each limit: what each stop takes of it, each territory's total, and the most allowed."""
    job = day.job
    trips = np.array([job.fleet.vehicle(vehicle).trips or np.inf for vehicle in vehicles])
    for limit in serving.trip_constraints(job).limits:
        if limit.name != BALANCE and limit.upper.min() > 0 and np.isfinite(limit.upper).any():
            totals = np.bincount(labels, limit.values, len(vehicles))
            yield limit.values, totals, trips * limit.upper_for(vehicles)
    for usage in survey(job, labels, vehicles).limits.usages:
        yield usage.shares, usage.totals, usage.most


def _risk(mean: FloatArray | float, variation: FloatArray | float) -> FloatArray:
    shape = 1 / np.maximum(variation, 1e-9)
    return np.asarray(gammaincc(shape, shape / np.maximum(mean, 1e-12)))


def within_risk(past: Past, risk: float, mass: FloatArray) -> FloatArray | None:
    """``mass`` with the places moved that must be for no territory to pass the risk; or None.

    The bound is made linear about the present territories, and rounding then meets it as it would
    a capacity. A place that moves becomes a border.
    """
    size, labels = mass.shape[1], mass.argmax(axis=1)
    centres = (mass.T @ past.points) / np.maximum(mass.sum(axis=0), 1e-300)[:, None]
    ways = cdist(past.points, centres)
    around = past.kernel(100) @ mass
    logs = np.log(mass + 1e-3 * around + 1e-9) - ways / (ways.mean() or 1.0)
    order = np.argsort(-logs, axis=1, kind="stable")

    def scores(top: int) -> tuple[IntArray, FloatArray]:
        return order[:, :top], np.take_along_axis(logs, order[:, :top], axis=1)

    for attempt in range(1, _MOST_MOVES + 1):
        fills = Fills.of(past, labels, size)
        if fills.risks.max() <= risk:
            moved, mass = np.flatnonzero(labels != mass.argmax(axis=1)), mass.copy()
            mass[moved, labels[moved]] = 1.2 * mass[moved].max(axis=1) + 1e-9
            return mass
        work, used = np.bincount(labels, fills.work, size), fills.mean > 0
        variation = np.where(used, fills.variation, np.median(fills.variation[used]))
        most = [brentq(lambda m, v: float(_risk(m, v)) - risk, 1e-9, 1e9, (v,)) for v in variation]
        per_fill = np.divide(work, fills.mean, out=np.ones(size), where=used)
        limit = Limit(_WORK, fills.work, _MARGIN**attempt * per_fill * most)
        try:
            labels = round_memberships(scores, len(labels), size, Constraints((limit,)))
        except NoPlanError:
            break
    return None


def even_territories(past: Past, work: FloatArray, size: int, seed: int) -> FloatArray:
    """(P, K) a start: 1 where EM on the pooled orders puts a place, with the work shared evenly."""
    job, vehicles = past.job, np.arange(size)
    options = inputs.fit_options_for(job, inputs.job_options(job, None), vehicles)
    options = replace(options, model="gmm", shape="compact", seed=seed, max_iter=40, n_init=1)
    room = np.full(size, 1.01 * work.sum() / size + work.max())
    even, visits = Constraints((Limit(_WORK, work, room),)), past.visits(past.surveyed)
    labels = cluster(past.points, options, even, sample_weight=visits)[-1].labels
    return np.eye(size)[labels]
