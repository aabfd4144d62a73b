"""Balanced loads or stops, as limits on each trip for the solvers to aim at.

A trip's share depends on how many trips there are, on the sizes of their vehicles, and on which
stops are served. Where the job leaves any of that open, the limits are a guess: failing under them
proves nothing, and the checker judges a plan by its own trips (`faults.with_even_shares`).
"""

from dataclasses import replace

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.model.constraints import (
    BALANCE,
    BALANCE_BAND,
    Ban,
    Constraints,
    Labelling,
    Limit,
    Required,
)
from roundsman.model.problem import Job
from roundsman.preparation.trip_counts import comfortable_trips, share_out


def balanced(job: Job) -> Job:
    """The job with limits around the shares of as many trips as counting suggests."""
    if job.settings.balance == "minutes" and not job.travel.has_clock:
        raise InputError("Balancing minutes needs a clock. Set a speed, or give driving times.")
    open_ended = job.fleet.size is None and job.settings.territories is None
    if open_ended and likely_trips(job) == 1 and not (job.fleet.limits_driving or job.may_wait):
        raise InputError("Balancing shares the work among the vehicles. Say how many there are.")
    if job.settings.balance == "minutes":  # no sum over the stops, so no limit can state it
        return replace(job, even_minutes=True)
    return sharing(job, share_out(job, likely_trips(job)), np.ones(len(job.stops), dtype=bool))


def unbalanced(job: Job) -> Job:
    others = tuple(limit for limit in job.rules.limits if limit.name != BALANCE)
    return replace(job, rules=replace(job.rules, limits=others))


def trip_range(job: Job) -> range:
    """The numbers of trips among which the work may be shared. Every vehicle takes part."""
    most = int(min(job.settings.territories or job.fleet.total_trips, len(job.stops)))
    return range(min(job.settings.territories or job.fleet.present or 1, most), most + 1)


def likely_trips(job: Job) -> int:
    allowed = trip_range(job)
    return min(max(comfortable_trips(unbalanced(job)), allowed[0]), allowed[-1])


def is_guessed(job: Job) -> bool:
    """Whether the job has limits on balance that are not the only ones that it could have."""
    if not _limits(job):
        return False
    allowed = trip_range(job)
    which_matters = len(_sizes(job)) > 1 and allowed[0] < job.fleet.total_trips
    return len(allowed) > 1 or which_matters or bool(job.optional.any())


def sharing(job: Job, vehicles: IntArray, served: BoolArray) -> Job:
    """The job with the work of the ``served`` stops shared among trips on these vehicles."""
    work, sizes = _work(job), _sizes(job)
    shares = work[served].sum() * sizes / sizes.take(vehicles, mode="clip").sum()
    bands = np.maximum(BALANCE_BAND * shares, work.max())
    return _between(job, shares - bands, shares + bands)


def serving_only(job: Job, served: BoolArray) -> Job:
    """The job with no choice of stops left, so that no solver can change the work to be shared."""
    if not job.optional.any():
        return job
    required = Required(BALANCE, np.flatnonzero(served))
    banned = Ban(BALANCE, np.flatnonzero(~served), np.zeros(1, dtype=bool))
    fixed = Constraints(must_serve=(required,), bans=() if served.all() else (banned,))
    return replace(job, rules=job.rules + fixed)


def aims(job: Job) -> list[Job]:
    """What to aim at in turn: for a mixed fleet a narrower band first, and then the job's own.

    The allowance of one stop would leave a small vehicle far from its share, so the narrower band
    does without it if most stops are small enough. Kept stops and zones never move for that.
    """
    limits = _limits(job)
    if len(limits) < 2 or job.kept is not None or job.zoning is not None:
        return [job]
    ceiling, floor = limits
    work, shares = ceiling.values, (ceiling.upper - floor.upper) / 2
    if not np.median(work) <= BALANCE_BAND * shares.min() < work.max():
        return [job]
    return [_between(job, (1 - BALANCE_BAND) * shares, (1 + BALANCE_BAND) * shares), job]


def aim_that_holds(job: Job, trips: Labelling) -> Job:
    """The first of the `aims` if these trips are within it, or else the job itself."""
    aim = aims(job)[0]
    return job if any(limit.violations(trips).any() for limit in _limits(aim)) else aim


def _between(job: Job, lower: FloatArray, upper: FloatArray) -> Job:
    """The job with each trip's work between these bounds, which are over the vehicles."""
    job, work = unbalanced(job), _work(job)
    limits = [Limit(BALANCE, work, upper, float(lower.min()))]
    if len(lower) > 1:
        limits.append(Limit(BALANCE, -work, -lower, negated=True))
    return replace(job, rules=job.rules + Constraints(limits=tuple(limits)))


def _limits(job: Job) -> list[Limit]:
    return [limit for limit in job.rules.limits if limit.name == BALANCE]


def _work(job: Job) -> FloatArray:
    return job.stops.demand if job.settings.balance == "load" else np.ones(len(job.stops))


def _sizes(job: Job) -> FloatArray:
    """What each vehicle's share goes by; one entry if all are alike."""
    sizes = job.fleet.capacities
    return sizes / sizes.max() if np.isfinite(sizes).all() and np.ptp(sizes) else np.ones(1)
