"""An even share of the work, as a limit."""

from dataclasses import replace

import numpy as np

from roundsman.errors import InputError
from roundsman.model.constraints import BALANCE, Constraints, Limit
from roundsman.model.problem import Job
from roundsman.preparation.trip_counts import comfortable_trips

# Balanced trips lie within this share of an even split, or within one stop if that is more.
BALANCE_BAND = 0.05


def balanced(problem: Job) -> Job:
    """The problem with a lower and an upper limit around an even share of the work."""
    settings, stops = problem.settings, problem.stops
    needed = comfortable_trips(problem)
    if problem.fleet.size is None and settings.territories is None and needed == 1:
        raise InputError("Balancing shares the work among the vehicles. Say how many there are.")
    trips = settings.territories or min(
        max(needed, problem.fleet.size or 1), problem.fleet.total_trips
    )
    work = stops.demand if settings.balance == "load" else np.ones(len(stops))
    share = np.full(1, work.sum() / min(trips, len(stops)))
    band = max(BALANCE_BAND * share[0], work.max())
    # A small vehicle is not asked for more than it can carry.
    lower = share[0] - band
    if problem.capacity is not None and len(set(problem.capacity.upper)) > 1:
        sizes = problem.capacity.upper
        share = share * sizes / sizes.mean()
        lower = share.min() - band
    limit = Limit(BALANCE, work, share + band, lower)
    return replace(problem, rules=problem.rules + Constraints(limits=(limit,)))
