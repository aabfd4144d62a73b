"""From the search's trips to routes on the real vehicles."""

import heapq
from dataclasses import replace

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
    territories, owners = solution.territories, instance.homes.owners
    if start is not None and not len(owners):
        territories = solution.nearest_territories(start.labels, len(start.vehicles))
        owners = owners if problem.zoning is None else start.vehicles
    order = np.where(territories < 0, territories.max(initial=0) + 1, territories).argsort(
        kind="stable"
    )
    vehicles = solution.vehicles
    if not instance.pool.coupled:
        vehicles = _dealt(
            problem, instance, replace(solution, territories=territories), owners, order
        )
    elif not instance.homes.bind:
        alike = not (instance.day or problem.constraints.names_vehicles)
        if alike and problem.fleet.size is None and instance.objective != "longest":
            vehicles = _packed(instance, solution)
        vehicles = _renumbered(instance, vehicles, order)
    trips, driving_order = solution.trips, range(len(solution)) if instance.day else order
    routes = [Route(int(vehicles[t]), trips[t], int(territories[t])) for t in driving_order]
    return tuple(sorted(routes, key=lambda route: route.vehicle))


def _renumbered(instance: Instance, vehicles: IntArray, order: IntArray) -> IntArray:
    """Among vehicles that are alike, the first ones drive, in the ``order`` of their trips."""
    numbers = instance.pool.numbers
    twins = instance.twins(numbers)
    driven = vehicles[order][np.sort(np.unique(vehicles[order], return_index=True)[1])]
    ranked = np.concatenate([driven, np.setdiff1d(numbers, driven)])
    renumbered = np.empty_like(numbers)
    renumbered[ranked[twins[ranked].argsort(kind="stable")]] = twins.argsort(kind="stable")
    return renumbered[vehicles]


def _dealt(
    problem: Problem, instance: Instance, solution: Solution, owners: IntArray, order: IntArray
) -> IntArray:
    """Vehicles for trips that any could drive: a territory's own, else the least busy one."""
    most = problem.fleet.trips or len(solution)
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
