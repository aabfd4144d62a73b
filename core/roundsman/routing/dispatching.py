"""From the search's trips to routes on the real vehicles."""

import heapq

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.problem import DEPOT, Problem
from roundsman.model.trips import Route
from roundsman.routing.draft import Draft
from roundsman.routing.job import Job
from roundsman.routing.start import Start


def dispatch(problem: Problem, job: Job, start: Start | None, draft: Draft) -> tuple[Route, ...]:
    territories = draft.territories
    if start is not None and not len(job.homes.owners):
        territories = _nearest_territories(draft, start.labels, len(start.vehicles))
    order = np.where(territories < 0, territories.max() + 1, territories).argsort(kind="stable")
    vehicles = draft.vehicles
    if not job.fleet.coupled:
        vehicles = _dealt(problem, job, draft, order)
    elif not (problem.constraints.names_vehicles or job.homes.bind):
        if problem.vehicles is None and job.objective != "longest":
            vehicles = _packed(job, draft)
        _, first, which = np.unique(vehicles[order], return_index=True, return_inverse=True)
        vehicles = first.argsort().argsort()[which][order.argsort()]
    trips = draft.trips
    routes = [Route(int(vehicles[t]), trips[t], int(territories[t])) for t in order]
    return tuple(sorted(routes, key=lambda route: route.vehicle))


def trip_lengths(job: Job, draft: Draft) -> FloatArray:
    previous = np.roll(draft.stops, 1)
    previous[draft.starts] = DEPOT
    arriving = np.bincount(draft.trip_of_entry, job.ground.legs(previous, draft.stops))
    return arriving + job.ground.legs(draft.stops[draft.starts + draft.sizes - 1], DEPOT)


def _nearest_territories(draft: Draft, labels: IntArray, count: int) -> IntArray:
    """Pair trips with territories, those that share the most stops first; −1 for the rest."""
    labels = labels[draft.stops]
    pairs, shared = np.unique(
        (draft.trip_of_entry * count + labels)[labels >= 0], return_counts=True
    )
    territories, taken = np.full(len(draft), -1), set()
    for pair in pairs[np.argsort(-shared, kind="stable")].tolist():
        trip, territory = divmod(pair, count)
        if territories[trip] < 0 and territory not in taken:
            territories[trip] = territory
            taken.add(territory)
    return territories


def _dealt(problem: Problem, job: Job, draft: Draft, order: IntArray) -> IntArray:
    """Vehicles for trips that any could drive: a territory's own, else the least busy one."""
    owners, most = job.homes.owners, problem.trips or len(draft)
    if most == 1 and not len(owners):
        return order.argsort()
    vehicles = np.append(owners, -1)[draft.territories if len(owners) else np.full(len(draft), -1)]
    fleet = problem.vehicles or max(-(-len(draft) // most), int(owners.max(initial=0)) + 1)
    fleet = min(fleet, len(draft) + int(owners.max(initial=0)))
    lengths, owned = trip_lengths(job, draft), vehicles >= 0
    driven = np.bincount(vehicles[owned], lengths[owned], fleet)
    trips = np.bincount(vehicles[owned], minlength=fleet)
    free = sorted((driven[vehicle], vehicle) for vehicle in np.flatnonzero(trips < most))
    for trip in sorted(np.flatnonzero(~owned), key=lambda trip: -lengths[trip]):
        distance, vehicle = heapq.heappop(free)
        vehicles[trip] = vehicle
        trips[vehicle] += 1
        if trips[vehicle] < most:
            heapq.heappush(free, (distance + lengths[trip], vehicle))
    return vehicles


def _packed(job: Job, draft: Draft) -> IntArray:
    """Few vehicles within their shifts: each trip, the longest first, on the first with time."""
    if job.fleet.trips == 1:
        return draft.vehicles
    times = trip_lengths(job, draft) + job.service * draft.sizes
    left, trips = np.full(len(draft), job.max_shift), np.zeros(len(draft), dtype=np.int64)
    vehicles = np.zeros(len(draft), dtype=np.int64)
    for trip in np.argsort(-times, kind="stable"):
        vehicles[trip] = (
            ((left >= times[trip]) & (trips < job.fleet.trips)) | (trips == 0)
        ).argmax()
        left[vehicles[trip]] -= times[trip]
        trips[vehicles[trip]] += 1
    return min(vehicles, draft.vehicles, key=lambda choice: len(np.unique(choice)))
