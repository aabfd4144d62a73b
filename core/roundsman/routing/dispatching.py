"""From the search's trips to routes on the real vehicles."""

import heapq

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman.model.problem import Problem
from roundsman.model.trips import Route
from roundsman.routing.instance import Instance
from roundsman.routing.options import Start
from roundsman.routing.solution import Solution


def dispatch(
    problem: Problem, instance: Instance, start: Start | None, solution: Solution
) -> tuple[Route, ...]:
    territories = solution.territories
    if start is not None and not len(instance.homes.owners):
        territories = _nearest_territories(solution, start.labels, len(start.vehicles))
    order = np.where(territories < 0, territories.max() + 1, territories).argsort(kind="stable")
    vehicles = solution.vehicles
    if not instance.pool.coupled:
        vehicles = _dealt(problem, instance, solution, order)
    elif not (problem.constraints.names_vehicles or instance.homes.bind):
        if problem.fleet.size is None and instance.objective != "longest":
            vehicles = _packed(instance, solution)
        _, first, which = np.unique(vehicles[order], return_index=True, return_inverse=True)
        vehicles = first.argsort().argsort()[which][order.argsort()]
    trips = solution.trips
    routes = [Route(int(vehicles[t]), trips[t], int(territories[t])) for t in order]
    return tuple(sorted(routes, key=lambda route: route.vehicle))


def _nearest_territories(solution: Solution, labels: IntArray, count: int) -> IntArray:
    """Pair trips with territories, those that share the most stops first; −1 for the rest."""
    labels = labels[solution.stops]
    pairs, shared = np.unique(
        (solution.trip_of_entry * count + labels)[labels >= 0], return_counts=True
    )
    territories, taken = np.full(len(solution), -1), set()
    for pair in pairs[np.argsort(-shared, kind="stable")].tolist():
        trip, territory = divmod(pair, count)
        if territories[trip] < 0 and territory not in taken:
            territories[trip] = territory
            taken.add(territory)
    return territories


def _dealt(problem: Problem, instance: Instance, solution: Solution, order: IntArray) -> IntArray:
    """Vehicles for trips that any could drive: a territory's own, else the least busy one."""
    owners, most = instance.homes.owners, problem.fleet.trips or len(solution)
    if most == 1 and not len(owners):
        return order.argsort()
    last_owner = int(owners.max(initial=0))
    vehicles = np.append(owners, -1)[np.where(len(owners), solution.territories, -1)]
    fleet = problem.fleet.size or max(-(-len(solution) // most), last_owner + 1)
    fleet = min(fleet, len(solution) + last_owner)
    lengths, owned = solution.lengths(instance.distances), vehicles >= 0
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


def _packed(instance: Instance, solution: Solution) -> IntArray:
    """Few vehicles within their shifts: each trip, the longest first, on the first with time."""
    if instance.pool.trips == 1:
        return solution.vehicles
    times = solution.lengths(instance.distances) + instance.service * solution.sizes
    left = np.full(len(solution), instance.max_shift)
    trips, vehicles = np.zeros((2, len(solution)), dtype=np.int64)
    for trip in np.argsort(-times, kind="stable"):
        free = ((left >= times[trip]) & (trips < instance.pool.trips)) | (trips == 0)
        vehicles[trip] = vehicle = free.argmax()
        left[vehicle] -= times[trip]
        trips[vehicle] += 1
    return min(vehicles, solution.vehicles, key=lambda choice: len(np.unique(choice)))
