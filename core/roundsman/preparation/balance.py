"""The limits on balance that the solvers are given. `model.shares` says what a share is."""

from dataclasses import replace

import numpy as np

from roundsman.errors import InputError
from roundsman.model.constraints import BALANCE
from roundsman.model.problem import Job
from roundsman.model.shares import BALANCE_BAND, limited, sharing, trip_range, unbalanced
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
    return sharing(job, share_out(job, likely_trips(job)))


def likely_trips(job: Job) -> int:
    allowed = trip_range(job)
    return min(max(comfortable_trips(unbalanced(job)), allowed[0]), allowed[-1])


def tightened(job: Job) -> Job | None:
    """The job without the allowance of one stop, where that would leave a small vehicle far off.

    The solvers try this first. It is None if most stops are too large for so narrow a band.
    """
    limits = [limit for limit in job.rules.limits if limit.name == BALANCE]
    if len(limits) < 2:
        return None
    shares, work = (limits[0].upper - limits[1].upper) / 2, limits[0].values
    if not np.median(work) <= BALANCE_BAND * shares.min() < work.max():
        return None
    return limited(job, shares, BALANCE_BAND * shares)
