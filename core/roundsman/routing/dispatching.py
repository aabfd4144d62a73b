"""From the search's trips to routes on the real vehicles."""

import heapq

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.problem import DEPOT, Problem
from roundsman.model.trips import Route
from roundsman.routing.instance import Instance
from roundsman.routing.solution import Solution
from roundsman.routing.start import Start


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
        if problem.vehicles is None and instance.objective != "longest":
            vehicles = _packed(instance, solution)
        _, first, which = np.unique(vehicles[order], return_index=True, return_inverse=True)
        vehicles = first.argsort().argsort()[which][order.argsort()]
    trips = solution.trips
    routes = [Route(int(vehicles[t]), trips[t], int(territories[t])) for t in order]
    return tuple(sorted(routes, key=lambda route: route.vehicle))


def trip_lengths(instance: Instance, solution: Solution) -> FloatArray:
    previous = np.roll(solution.stops, 1)
    previous[solution.starts] = DEPOT
    arriving = np.bincount(
        solution.trip_of_entry, instance.distances.legs(previous, solution.stops)
    )
    return arriving + instance.distances.legs(
        solution.stops[solution.starts + solution.sizes - 1], DEPOT
    )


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
    owners, most = instance.homes.owners, problem.trips or len(solution)
    if most == 1 and not len(owners):
        return order.argsort()
    vehicles = np.append(owners, -1)[
        solution.territories if len(owners) else np.full(len(solution), -1)
    ]
    fleet = problem.vehicles or max(-(-len(solution) // most), int(owners.max(initial=0)) + 1)
    fleet = min(fleet, len(solution) + int(owners.max(initial=0)))
    lengths, owned = trip_lengths(instance, solution), vehicles >= 0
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
    times = trip_lengths(instance, solution) + instance.service * solution.sizes
    left, trips = (
        np.full(len(solution), instance.max_shift),
        np.zeros(len(solution), dtype=np.int64),
    )
    vehicles = np.zeros(len(solution), dtype=np.int64)
    for trip in np.argsort(-times, kind="stable"):
        vehicles[trip] = (
            ((left >= times[trip]) & (trips < instance.pool.trips)) | (trips == 0)
        ).argmax()
        left[vehicles[trip]] -= times[trip]
        trips[vehicles[trip]] += 1
    return min(vehicles, solution.vehicles, key=lambda choice: len(np.unique(choice)))
