"""New rows, put into clusters that no longer move."""

from dataclasses import replace
from functools import partial

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import number
from roundsman.assignment.components import Components
from roundsman.assignment.hard import HardAssignment
from roundsman.assignment.rounding import round_memberships
from roundsman.assignment.sample import make_sample
from roundsman.errors import NoPlanError
from roundsman.model.constraints import CAPACITY, TOLERANCE, Constraints, Limit


def best_clusters(points: FloatArray, components: Components, threads: int | None) -> IntArray:
    n_clusters = len(components.peaks)
    sample = make_sample(points, n_clusters, threads=threads)
    return sample.rank(components, np.empty((0, n_clusters)), top=1).territories[:, 0]


def within_room(
    points: FloatArray,
    components: Components,
    demand: FloatArray,
    room: FloatArray,
    threads: int | None,
) -> IntArray:
    """One priced E-step and a rounding. A component after those of ``room`` has no limit."""
    n_clusters = len(components.peaks)
    room = np.pad(room, (0, n_clusters - len(room)), constant_values=np.inf)
    free = best_clusters(points, components, threads)
    if (np.bincount(free, demand, n_clusters) <= room * (1 + TOLERANCE)).all():
        return free
    shortage = (
        f"The new rows' demand sums to {number(demand.sum())}, with up to {number(demand.max())} "
        f"in one. The clusters have room for {number(room.sum())}, and at most "
        f"{number(room.max())} in one. Fit again with a larger capacity, or with these rows."
    )
    if demand.sum() > room.sum() * (1 + TOLERANCE) or demand.max() > room.max() * (1 + TOLERANCE):
        raise NoPlanError(shortage, proved=True)
    limit = Constraints(limits=(Limit(CAPACITY, demand, room),))
    sample = replace(make_sample(points, n_clusters, threads=threads), constraints=limit)
    prices = HardAssignment(sample, np.zeros((1, n_clusters)))(components).prices
    try:
        scores = partial(sample.rank, components, prices)
        return round_memberships(scores, len(points), n_clusters, limit)
    except NoPlanError as error:
        raise NoPlanError(shortage, error.proved) from None
