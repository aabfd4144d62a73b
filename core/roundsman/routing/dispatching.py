"""From the search's trips to routes on the real vehicles."""

from dataclasses import replace

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.problem import Problem
from roundsman.model.trips import Route
from roundsman.routing.instance import Instance
from roundsman.routing.solution import Solution, Start


def dispatch(
    problem: Problem, instance: Instance, start: Start | None, solution: Solution
) -> tuple[Route, ...]:
    """The routes in the order of their vehicles. Of vehicles that are alike, the first drive.

    Trips go onto as few vehicles as they can, unless the user has said how many are to drive.
    """
    homes, fleet, territories = instance.homes, problem.fleet, solution.territories
    if start is not None and not len(homes.owners):
        territories = solution.nearest_territories(start.labels, len(start.vehicles))
    last = territories.max(initial=0) + 1
    order = np.where(territories < 0, last, territories).argsort(kind="stable")
    # Zones and earlier plans say which vehicle drives where.
    assigned = homes.fixed or bool((homes.locks >= 0).any())
    assigned |= start is not None and bool(start.drawn or (homes.bind and start.routes))
    shared = homes.staffed.any() or instance.objective == "longest"
    shared |= not len(homes.owners) and fleet.size is not None and fleet.table is None
    vehicles = solution.vehicles
    if not instance.coupled:
        keeps_owners = assigned or (homes.staffed.any() and fleet.trips != 1)
        owners = start.vehicles if start and keeps_owners else homes.owners[:0]
        size, most = fleet.size if shared or assigned else None, fleet.trips or len(solution)
        vehicles, solution = order.argsort(), replace(solution, territories=territories)
        if most > 1 or len(owners):
            vehicles = _dealt(instance, solution, owners, size, most)
    elif not assigned:
        if not (shared or instance.has_day):
            vehicles = packed(instance, solution)
        vehicles = _renumbered(instance, vehicles, order)
    trips, driving_order = solution.trips, range(len(solution)) if instance.has_day else order
    routes = [Route(int(vehicles[t]), trips[t], int(territories[t])) for t in driving_order]
    return tuple(sorted(routes, key=lambda route: route.vehicle))


def _renumbered(instance: Instance, vehicles: IntArray, order: IntArray) -> IntArray:
    """Among vehicles that are alike, the first ones drive, in the ``order`` of their trips."""
    numbers = instance.vehicles
    twins = instance.twins(numbers)
    driven = vehicles[order][np.sort(np.unique(vehicles[order], return_index=True)[1])]
    ranked = np.concatenate([driven, np.setdiff1d(numbers, driven)])
    renumbered = np.empty_like(numbers)
    renumbered[ranked[twins[ranked].argsort(kind="stable")]] = twins.argsort(kind="stable")
    return renumbered[vehicles]


def _dealt(
    instance: Instance, solution: Solution, owners: IntArray, size: int | None, most: int
) -> IntArray:
    """Vehicles for trips that any could drive: a territory's own, else the least busy one.

    There are ``size`` of them, or else as few as it takes with at ``most`` so many trips each.
    """
    last_owner = int(owners.max(initial=0))
    vehicles = np.append(owners, -1)[np.where(len(owners), solution.territories, -1)]
    fleet = size or max(-(-len(solution) // most), last_owner + 1)
    fleet = min(fleet, len(solution) + last_owner)
    lengths, owned = solution.lengths(instance.distances), vehicles >= 0
    trips = np.bincount(vehicles[owned], minlength=fleet)
    driven = np.where(trips < most, np.bincount(vehicles[owned], lengths[owned], fleet), np.inf)
    for trip in sorted(np.flatnonzero(~owned), key=lambda trip: -lengths[trip]):
        vehicles[trip] = vehicle = driven.argmin()
        trips[vehicle] += 1
        driven[vehicle] += lengths[trip] if trips[vehicle] < most else np.inf
    return vehicles


def packed(instance: Instance, solution: Solution) -> IntArray:
    """Few vehicles within their shifts: each trip, the longest first, on the first with time.

    A trip stays among the vehicles that are like its own.
    """
    numbers = np.unique(solution.vehicles)
    if instance.most_trips == 1 or len(numbers) == 1:
        return solution.vehicles
    times = shares_of_shift(instance, solution).clip(max=1)
    twins, left = instance.twins(numbers), np.ones(len(numbers))
    trips_left = np.full(len(numbers), instance.most_trips)
    vehicles = numbers.searchsorted(solution.vehicles)
    for trip in np.argsort(-times, kind="stable"):
        free = (left >= times[trip]) & (trips_left > 0) & (twins == twins[vehicles[trip]])
        if not free.any():  # the search had packed them more tightly
            return solution.vehicles
        vehicles[trip] = vehicle = free.argmax()
        left[vehicle] -= times[trip]
        trips_left[vehicle] -= 1
    return numbers[vehicles]


def shares_of_shift(instance: Instance, solution: Solution) -> FloatArray:
    """(trips,) of one vehicle's day. In a working day these are estimates, for the first kind."""
    lengths, kind = solution.lengths(instance.distances), instance.kinds[0]
    minutes = np.bincount(solution.trip_of_entry, instance.service[solution.stops])
    minutes += instance.distances.pace * lengths + kind.reload_minutes
    available = max(kind.longest_day - kind.break_minutes + kind.reload_minutes, 1e-9)
    distances = instance.distances.stretch * lengths + kind.service * solution.sizes
    return np.asarray(np.maximum(distances / kind.max_shift, instance.timed * minutes / available))
