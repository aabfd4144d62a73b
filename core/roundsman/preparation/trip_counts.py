"""How many trips a job needs, and which vehicles drive them."""

import heapq
import math

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.constraints import BALANCE, TOLERANCE, Constraints, Limit
from roundsman.model.problem import Problem

# With the fleet left open, trips are planned this full: the rest is room for good borders.
COMFORTABLE_FILL = 0.95


def comfortable_trips(problem: Problem, constraints: Constraints | None = None) -> int:
    """The number of trips that fills the tightest limit nearest to `COMFORTABLE_FILL`."""
    constraints = problem.constraints if constraints is None else constraints
    needs = [fewest_trips(problem, constraints)]
    for limit in constraints.limits:
        if limit.name != BALANCE and limit.upper.max() > 0:
            needs.append(round(limit.values.sum() / limit.upper.mean() / COMFORTABLE_FILL))
    return min(max(needs), len(problem.stops))


def fewest_trips(problem: Problem, constraints: Constraints | None = None) -> int:
    """Fewer trips than this cannot serve every stop, under its own or other ``constraints``."""
    constraints = problem.constraints if constraints is None else constraints
    needs = [_trips_to_hold(problem, limit) for limit in constraints.limits]
    needs += [len(np.unique(link.stops)) for link in constraints.apart]
    for distinct in constraints.distinct:
        kinds = len(np.unique(distinct.codes[distinct.codes >= 0]))
        needs.append(math.ceil(kinds / max(distinct.upper, 1)))
    return min(max([1, *needs]), len(problem.stops))


def _trips_to_hold(problem: Problem, limit: Limit) -> int:
    total, largest = limit.values.sum() * (1 - TOLERANCE), limit.upper.max()
    if total <= 0 or not 0 < largest < np.inf:
        return 1
    needed = math.ceil(total / largest)
    if len(limit.upper) > 1 and problem.fleet.trips is not None and problem.fleet.size is not None:
        sizes = np.sort(limit.upper_for(np.arange(problem.fleet.size)).clip(0))[::-1]
        room = np.cumsum(np.repeat(sizes, min(problem.fleet.trips, len(limit.values))))
        needed = int(np.searchsorted(room, total)) + 1
    return max(needed, _trips_to_pack(limit.values, largest) if limit.values.min() >= 0 else 0)


def _trips_to_pack(values: FloatArray, room: float) -> int:
    """Martello and Toth's lower bound on the bins that hold ``values``, none of them negative.

    No two stops over half of the room share a trip. For each smaller size, the stops from that
    size up to half must fit beside those large ones that leave room for it, or on further trips.
    """
    if not len(values) or room == np.inf:
        return int(len(values) > 0)
    shares = np.sort(values) / (room * (1 + 2 * TOLERANCE))
    small, gaps = shares[shares <= 0.5], 1 - shares[shares > 0.5][::-1].clip(max=1)
    usable = np.append(gaps[::-1].cumsum()[::-1], 0.0)[np.searchsorted(gaps, small)]
    beyond = (small[::-1].cumsum()[::-1] - usable).max(initial=0.0)
    return len(gaps) + math.ceil(float(beyond) - 1e-9)


def most_trips_worth_driving(problem: Problem) -> int:
    """The most trips that could each get a stop and reach every lower limit."""
    most = len(problem.stops)
    for limit in problem.constraints.limits:
        if limit.lower > 0:
            most = min(most, int(limit.values.sum() * (1 + TOLERANCE) / limit.lower))
    return max(most, 1)


def named_vehicles(problem: Problem) -> int:
    """The highest vehicle, from 1, that a rule or an earlier plan asks for by its number."""
    asked = [np.flatnonzero(ban.allowed) for ban in problem.constraints.bans if not ban.allowed[-1]]
    if problem.kept is not None:
        asked.append(problem.kept)
    return max((int(vehicles.max(initial=-1)) + 1 for vehicles in asked), default=0)


def share_out(problem: Problem, n_trips: int) -> IntArray:
    """(K,) a vehicle for each of ``n_trips`` trips.

    A vehicle first gets the trips that the stops tied to it need. The rest go round the fleet,
    largest vehicle first, as far as the smaller ones can carry what is left for them.
    """
    fleet = problem.fleet
    one_trip_each = problem.objective == "longest" and fleet.limits_driving
    if_open = n_trips if one_trip_each else math.ceil(n_trips / (fleet.trips or n_trips))
    everyone = np.arange(fleet.size or max(if_open + len(fleet.absent), named_vehicles(problem)))
    most = np.array([kind.trips or n_trips for kind in fleet.kinds])[fleet.kind_of(everyone)]
    most[np.isin(everyone, list(fleet.absent))] = 0
    sizes = fleet.capacities.take(everyone, mode="clip")
    tied = tied_vehicles(problem, len(everyone))
    loads = np.bincount(tied[tied >= 0], problem.stops.demand[tied >= 0], len(everyone))
    owed = np.maximum(np.ceil(loads / sizes - TOLERANCE), np.isin(everyone, tied))
    queue = [(not owed[v], 0, -sizes[v], v) for v in everyone.tolist() if v not in fleet.absent]
    heapq.heapify(queue)
    trips = np.zeros(len(everyone), dtype=np.int64)
    for _ in range(n_trips):
        *_, size, vehicle = heapq.heappop(queue)
        trips[vehicle] = given = trips[vehicle] + 1
        if given < most[vehicle]:
            heapq.heappush(queue, (given >= owed[vehicle], given, size, vehicle))
    _move_to_larger_vehicles(problem.stops.demand[~problem.optional], sizes, trips, owed, most)
    return np.repeat(everyone, trips)


def _move_to_larger_vehicles(
    demand: FloatArray, sizes: FloatArray, trips: IntArray, owed: FloatArray, most: IntArray
) -> None:
    """Move ``trips`` to larger vehicles while counting shows that the stops would not fit."""
    if (trips == most).all() or len(set(sizes)) == 1:
        return
    for too_small in [*np.unique(sizes)[-2::-1], 0.0]:
        heavy, large = demand[demand > too_small * (1 + TOLERANCE)], sizes > too_small
        needed = _trips_to_pack(heavy, sizes.max())
        while np.repeat(sizes, trips * large).sum() < heavy.sum() or trips[large].sum() < needed:
            giver = np.where(trips > owed, sizes, np.inf).argmin()
            taker = np.where(trips < most, sizes, -np.inf).argmax()
            if trips[giver] <= owed[giver] or trips[taker] >= most[taker]:
                return
            if sizes[giver] >= sizes[taker]:
                break
            trips[giver] -= 1
            trips[taker] += 1


def tied_vehicles(problem: Problem, n_vehicles: int) -> IntArray:
    """(N,) the vehicle that each stop is pinned to or kept on, or −1."""
    pinned = problem.constraints.pinned(len(problem.stops), n_vehicles)
    return pinned if problem.kept is None else np.where(pinned >= 0, pinned, problem.kept)
