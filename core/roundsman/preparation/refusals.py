"""Jobs that arithmetic alone shows to be impossible, refused with the numbers and a remedy."""

import math

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import at_least, count, listing, number
from roundsman.errors import NoPlanError
from roundsman.model.constraints import CAPACITY, TOLERANCE, Limit
from roundsman.model.problem import DEPOT, Problem
from roundsman.preparation.trip_counts import fewest_trips, most_trips, trips_that_suffice


def refuse_impossible(problem: Problem) -> None:
    """Raise a proved `NoPlanError` for a job that no search could solve."""
    for limit in problem.constraints.limits:
        _refuse_oversized_stops(problem, limit)
        _refuse_too_little_room(problem, limit)
    if problem.capacity and fewest_trips(problem) > most_trips(problem):
        only_capacity = len(problem.constraints.limits) == 1
        if only_capacity and not (problem.constraints.apart or problem.constraints.distinct):
            raise no_packing(problem, proved=True)
    if problem.max_distance < np.inf or problem.settings.max_shift_minutes is not None:
        round_trips = _shortest_round_trips(problem)
        _refuse_out_of_reach(problem, round_trips)
        _refuse_short_shifts(problem, round_trips)


def no_packing(problem: Problem, proved: bool) -> NoPlanError:
    """The error for a fleet with room enough in sum, into which the stops still do not go."""
    assert problem.capacity is not None
    largest = problem.capacity.upper.max()
    trips = trips_that_suffice(problem.stops.demand, largest)
    vehicles = math.ceil(trips / (problem.trips or trips))
    return NoPlanError(
        f"The stops weigh {number(problem.stops.demand.sum())} and {_fleet(problem)} would have "
        f"the room, but {'no packing exists' if proved else 'no packing was found'} that keeps "
        f"every stop whole. {count(vehicles, 'vehicle')} of {number(largest)} would do; "
        "or raise the capacity, or allow more trips.",
        proved,
    )


def _fleet(problem: Problem) -> str:
    assert problem.capacity is not None
    sizes = problem.capacity.upper
    size = number(sizes[0]) if len(set(sizes)) == 1 else listing(map(number, sizes))
    trips = f" on {problem.trips} trips each" if problem.trips != 1 else ""
    return f"{count(problem.vehicles or 0, 'vehicle')} of {size}{trips}"


def _refuse_oversized_stops(problem: Problem, limit: Limit) -> None:
    largest = limit.upper.max()
    heavy = np.flatnonzero(limit.values > largest + TOLERANCE * abs(largest))
    if not len(heavy) or limit.values.min() < 0:
        return
    named = listing(f"{problem.stops.ids[stop]} ({number(limit.values[stop])})" for stop in heavy)
    what = "the capacity" if limit.name == CAPACITY else f"“{limit.name}”"
    needed = at_least(limit.values.max()) if limit.values.max() > 0 else "0"
    raise NoPlanError(
        f"No vehicle can take stop {named}: {what} allows {number(largest)}. "
        f"Raise it to at least {needed}, or split the delivery over several rows.",
        proved=True,
    )


def _refuse_too_little_room(problem: Problem, limit: Limit) -> None:
    if problem.vehicles is None or problem.trips is None:
        return
    total = limit.values.sum()
    room = np.maximum(limit.upper_for(np.arange(problem.vehicles)), 0).sum() * problem.trips
    if total <= room * (1 + TOLERANCE) or limit.upper.max() <= 0:
        return
    more = math.ceil((total - room) / (limit.upper.max() * problem.trips) - TOLERANCE)
    each = at_least(total / most_trips(problem))
    if limit.name == CAPACITY:
        carry = "carries" if problem.vehicles == 1 else "carry"
        said = f"The stops weigh {number(total)}, but {_fleet(problem)} {carry} {number(room)}"
    else:
        trips = count(problem.vehicles * problem.trips, "trip")
        said = f"“{limit.name}” allows {number(room)} over {trips}; the stops need {number(total)}"
    raise NoPlanError(
        f"{said}. Use {problem.vehicles + max(more, 1):,} vehicles, raise the "
        f"{CAPACITY if limit.name == CAPACITY else 'limit'} to at least {each}, or allow "
        f"{'a second trip' if problem.trips == 1 and total <= 2 * room else 'more trips'}.",
        proved=True,
    )


def _shortest_round_trips(problem: Problem) -> FloatArray:
    """(N,) a length that no trip through each stop can beat."""
    stops = np.arange(len(problem.stops))
    depot = np.full(len(stops), DEPOT)
    if problem.matrix is None:
        return problem.legs(depot, stops) + problem.legs(stops, depot)
    # A user's distances may make a detour shorter than the direct way.
    matrix = np.floor(problem.matrix + 0.5) if problem.settings.round else problem.matrix
    return (_from_depot(matrix) + _from_depot(matrix.T))[:DEPOT]


def _from_depot(matrix: FloatArray) -> FloatArray:
    reach: FloatArray = matrix[DEPOT].copy()
    while ((shorter := (reach[:, None] + matrix).min(axis=0)) < reach).any():
        reach = np.minimum(reach, shorter)
    return reach


def _refuse_out_of_reach(problem: Problem, round_trips: FloatArray) -> None:
    needs = round_trips + problem.stop_allowance
    unit = f" {problem.distance_unit}".rstrip()
    _refuse_beyond(problem, needs, problem.max_distance, "maximum distance", unit)


def _refuse_short_shifts(problem: Problem, round_trips: FloatArray) -> None:
    settings = problem.settings
    shift = settings.max_shift_minutes
    if shift is None or settings.speed is None:
        return
    needs = 60 * round_trips / settings.speed + settings.service_minutes
    _refuse_beyond(problem, needs, shift, "maximum shift", " minutes")
    service = settings.service_minutes * len(problem.stops)
    if problem.vehicles is not None and service > problem.vehicles * shift * (1 + TOLERANCE):
        raise NoPlanError(
            f"Serving the stops takes {number(service)} minutes before any driving, but "
            f"{count(problem.vehicles, 'shift')} of {number(shift)} give "
            f"{number(problem.vehicles * shift)}. Use more than {int(service / shift):,} vehicles, "
            "or lengthen the shift.",
            proved=True,
        )


def _refuse_beyond(problem: Problem, needs: FloatArray, most: float, name: str, unit: str) -> None:
    beyond = np.flatnonzero(needs > most * (1 + TOLERANCE))
    if len(beyond):
        beyond = beyond[np.argsort(-needs[beyond])]
        named = listing(f"{problem.stops.ids[i]} needs {at_least(needs[i])}{unit}" for i in beyond)
        raise NoPlanError(
            f"The {name} is {number(most)}{unit}, but there and back stop {named}. Raise it to "
            f"at least {at_least(needs.max())}, move the depot, or remove what is out of reach.",
            proved=True,
        )
