"""An even share of the work, as a limit on each trip.

A trip's share depends on how many trips there are, and on the sizes of their vehicles. Where the
job leaves that open, the limit that the solvers get is a guess: failing under it proves nothing,
and a plan is judged by the trips that it has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.constraints import BALANCE, TOLERANCE, Constraints, Limit
from roundsman.model.problem import Job
from roundsman.model.trips import Route

# Balanced trips lie within this part of their own share, or within one stop if that is more.
BALANCE_BAND = 0.05


def trip_range(job: Job) -> range:
    """The numbers of trips among which the work may be shared. Every vehicle takes part."""
    most = int(min(job.settings.territories or job.fleet.total_trips, len(job.stops)))
    return range(min(job.settings.territories or job.fleet.size or 1, most), most + 1)


def is_guessed(job: Job) -> bool:
    """Whether the job has limits on balance that are not the only ones that it could have."""
    if not any(limit.name == BALANCE for limit in job.rules.limits):
        return False
    allowed = trip_range(job)
    which_matters = len(_sizes(job)) > 1 and allowed[0] < job.fleet.total_trips
    return len(allowed) > 1 or which_matters or bool(job.optional.any())


def unbalanced(job: Job) -> Job:
    others = tuple(limit for limit in job.rules.limits if limit.name != BALANCE)
    return replace(job, rules=replace(job.rules, limits=others))


def sharing(job: Job, vehicles: IntArray, served: IntArray | None = None) -> Job:
    """The job with the work of the ``served`` stops shared among trips on these vehicles."""
    work, sizes = _work(job), _sizes(job)
    total = work.sum() if served is None else work[served].sum()
    shares = total * sizes / sizes.take(vehicles, mode="clip").sum()
    return limited(job, shares, np.maximum(BALANCE_BAND * shares, work.max()))


def as_driven(job: Job, routes: Sequence[Route]) -> Job:
    """The job with the shares by which these routes are to be judged."""
    if not routes or not is_guessed(job):
        return job
    served = np.concatenate([route.stops for route in routes]).astype(np.int64)
    served = np.union1d(served, np.flatnonzero(~job.optional))
    drivers = np.array([route.vehicle for route in routes], dtype=np.int64)
    jobs = (sharing(job, vehicles, served) for vehicles in _readings(job, drivers))
    first = next(jobs)
    return next((each for each in chain([first], jobs) if holds(each, routes)), first)


def holds(job: Job, routes: Sequence[Route]) -> bool:
    """Whether these routes are within the job's limits on balance."""
    drivers = np.array([route.vehicle for route in routes], dtype=np.int64)
    for limit in (each for each in job.rules.limits if each.name == BALANCE):
        totals = np.array([limit.values[route.stops].sum() for route in routes])
        margin = TOLERANCE * np.abs(totals)
        if ((totals < limit.lower - margin) | (totals > limit.upper_for(drivers) + margin)).any():
            return False
    return True


def _readings(job: Job, drivers: IntArray) -> Iterator[IntArray]:
    """The trips that a plan may have been shared among: its own, or also a few that fell empty."""
    allowed, sizes = trip_range(job), _sizes(job)
    largest_first = np.argsort(-sizes, kind="stable")
    idle = largest_first[~np.isin(largest_first, drivers)]
    first = min(max(len(drivers), allowed[0]), allowed[-1])
    for trips in range(first, min(first + first // 16 + 1, allowed.stop)):
        yield np.concatenate([drivers, idle, np.full(trips, largest_first[0])])[:trips]


def limited(job: Job, shares: FloatArray, bands: FloatArray) -> Job:
    """The job with each trip within a band around its vehicle's share."""
    job, work, floors = unbalanced(job), _work(job), shares - bands
    limits = [Limit(BALANCE, work, shares + bands, float(floors.min()))]
    if len(shares) > 1:
        limits.append(Limit(BALANCE, -work, -floors, negated=True))
    return replace(job, rules=job.rules + Constraints(limits=tuple(limits)))


def _work(job: Job) -> FloatArray:
    return job.stops.demand if job.settings.balance == "load" else np.ones(len(job.stops))


def _sizes(job: Job) -> FloatArray:
    """What each vehicle's share goes by; one entry if all are alike."""
    sizes = job.fleet.capacities
    return sizes / sizes.max() if np.isfinite(sizes).all() and np.ptp(sizes) else np.ones(1)
