"""A start for a nearly full fleet: trips that waste no more room than the fleet can spare."""

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.routing.budget import Budget
from roundsman.routing.instance import Instance

_NEARLY_FULL = 0.95
_LAST_STOPS = 4  # about this many of a trip's stops are chosen for their demand
_CHOICES = 12  # from among this many, by trying every subset


def packed_trips(instance: Instance, budget: Budget) -> list[IntArray]:
    """Fill one trip at a time around the farthest stop left. Empty unless the fleet is tight.

    Stops that find no room, or for which there is no time, are left out.
    """
    pool, total = instance.pool, instance.demand.sum()
    sizes = instance.rules.capacity[instance.rules.column(pool.numbers)]
    if total < _NEARLY_FULL * sizes.clip(max=2 * total + 1).sum() * pool.trips:
        return []
    capacities = np.sort(np.repeat(sizes, pool.trips))[::-1]
    spare = capacities.sum() - total
    left = np.argsort(-instance.distances.outward, kind="stable")
    trips: list[IntArray] = []
    for done, capacity in enumerate(capacities):
        if not len(left) or budget.is_over():
            break
        apart = instance.distances.legs(left[0], left)
        order = apart.argsort(kind="stable")
        waste = spare / (len(capacities) - done)
        taken = order[_filling(instance.demand[left[order]], apart[order], capacity, waste)]
        trips.append(left[taken])
        spare -= capacity - instance.demand[trips[-1]].sum()
        left = np.delete(left, taken)
    return trips


def _filling(demand: FloatArray, apart: FloatArray, capacity: float, waste: float) -> IntArray:
    """The first stops, then the nearest few that leave at most ``waste``, or else the least."""
    fitting = int(demand.cumsum().searchsorted(capacity, "right"))
    if fitting == len(demand):
        return np.arange(fitting)
    head = max(fitting - _LAST_STOPS, min(fitting, 1))
    choices = np.arange(head, min(head + _CHOICES, len(demand)))
    rooms, lengths = np.array([capacity - demand[:head].sum()]), np.zeros(1)
    for stop in choices:  # subset s holds choices[b] if bit b of s is set
        rooms = np.append(rooms, rooms - demand[stop])
        lengths = np.append(lengths, lengths + apart[stop])
    wasted = np.where(rooms < 0, np.inf, np.maximum(rooms, waste))
    subset = np.where(wasted == wasted.min(), lengths, np.inf).argmin()
    return np.append(np.arange(head), choices[subset >> np.arange(len(choices)) & 1 == 1])
