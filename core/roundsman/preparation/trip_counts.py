"""How many trips a job needs, and which vehicles drive them."""

import heapq
import math

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.constraints import BALANCE, TOLERANCE, Limit
from roundsman.model.problem import Problem

# With the fleet left open, trips are planned this full: the rest is room for good borders.
COMFORTABLE_FILL = 0.95


def comfortable_trips(problem: Problem) -> int:
    """The number of trips that fills the tightest limit nearest to `COMFORTABLE_FILL`."""
    fewest = fewest_trips(problem)
    needs = [fewest]
    for limit in problem.constraints.limits:
        if limit.name != BALANCE and limit.upper.max() > 0:
            needs.append(round(limit.values.sum() / limit.upper.mean() / COMFORTABLE_FILL))
    return min(max(needs), len(problem.stops))


def fewest_trips(problem: Problem) -> int:
    """A number of trips below which no plan is legal."""
    constraints = problem.constraints
    needs = [_trips_to_hold(problem, limit) for limit in constraints.limits]
    needs += [len(np.unique(link.stops)) for link in constraints.apart]
    for distinct in constraints.distinct:
        kinds = len(np.unique(distinct.codes[distinct.codes >= 0]))
        needs.append(math.ceil(kinds / max(distinct.upper, 1)))
    return min(max([1, *needs]), len(problem.stops))


def _trips_to_hold(problem: Problem, limit: Limit) -> int:
    total, largest = limit.values.sum(), limit.upper.max()
    if total <= 0 or not 0 < largest < np.inf:
        return 1
    total *= 1 - TOLERANCE
    needed = math.ceil(total / largest)
    if len(limit.upper) > 1 and problem.fleet.trips is not None:
        room = np.cumsum(np.repeat(np.sort(limit.upper)[::-1], min(problem.fleet.trips, needed)))
        needed = int(np.searchsorted(room, total)) + 1
    # No two stops that each take more than half of the room can share a trip.
    halves = (limit.values > largest / 2 * (1 + TOLERANCE)).sum() if limit.values.min() >= 0 else 0
    return max(needed, int(halves))


def most_trips_worth_driving(problem: Problem) -> int:
    """The most trips that could each get a stop and reach every lower limit."""
    most = len(problem.stops)
    for limit in problem.constraints.limits:
        if limit.lower > 0:
            most = min(most, int(limit.values.sum() * (1 + TOLERANCE) / limit.lower))
    return max(most, 1)


def trips_that_suffice(demand: FloatArray, capacity: float) -> int:
    """A number of trips that certainly carries the stops: heaviest first, first fit."""
    room = np.full(len(demand), capacity * (1 + TOLERANCE))
    opened = 0
    for load in np.sort(demand)[::-1]:
        trip = int(np.argmax(room[: opened + 1] >= load))
        room[trip] -= load
        opened = max(opened, trip + 1)
    return opened


def named_vehicles(problem: Problem) -> int:
    """The highest vehicle, from 1, that a rule or an earlier plan asks for by its number."""
    asked = [np.flatnonzero(ban.allowed) for ban in problem.constraints.bans if not ban.allowed[-1]]
    if problem.kept is not None:
        asked.append(problem.kept)
    return max((int(vehicles.max(initial=-1)) + 1 for vehicles in asked), default=0)


def share_out(problem: Problem, n_trips: int) -> IntArray:
    """(K,) a vehicle for each of ``n_trips`` trips.

    A vehicle first gets the trips that the stops tied to it need. The rest go round the fleet,
    largest vehicle first.
    """
    most_each = problem.fleet.trips or n_trips
    n_vehicles = problem.fleet.size or max(math.ceil(n_trips / most_each), named_vehicles(problem))
    capacity = problem.capacity
    sizes = capacity.upper_for(np.arange(n_vehicles)) if capacity else np.full(n_vehicles, np.inf)
    tied = tied_vehicles(problem, n_vehicles)
    loads = np.bincount(tied[tied >= 0], problem.stops.demand[tied >= 0], n_vehicles)
    owed = np.maximum(np.ceil(loads / sizes - TOLERANCE), np.isin(np.arange(n_vehicles), tied))
    queue = [(not owed[v], 0, -sizes[v], v) for v in range(n_vehicles)]
    heapq.heapify(queue)
    vehicles: list[int] = []
    while len(vehicles) < n_trips:
        _, given, size, vehicle = heapq.heappop(queue)
        vehicles.append(vehicle)
        if given + 1 < most_each:
            heapq.heappush(queue, (given + 1 >= owed[vehicle], given + 1, size, vehicle))
    return np.sort(np.array(vehicles, dtype=np.int64))


def tied_vehicles(problem: Problem, n_vehicles: int) -> IntArray:
    """(N,) the vehicle that each stop is pinned to or kept on, or −1."""
    kinds, allowed = problem.constraints.access(len(problem.stops), n_vehicles)
    pinned = np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), -1)
    pinned[0] = -1
    if problem.kept is None:
        return pinned[kinds]
    return np.where(pinned[kinds] >= 0, pinned[kinds], problem.kept)
