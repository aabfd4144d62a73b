"""Jobs that arithmetic alone shows to be impossible, refused with the numbers and a remedy."""

import math

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import at_least, count, listing, number
from roundsman.errors import NoPlanError
from roundsman.model.constraints import CAPACITY, TOLERANCE, Limit
from roundsman.model.problem import Problem
from roundsman.model.travel import Measure
from roundsman.preparation.trip_counts import fewest_trips, trips_that_suffice


def refuse_impossible(problem: Problem) -> None:
    """Raise a proved `NoPlanError` for a job that no search could solve."""
    for limit in problem.constraints.limits:
        _refuse_oversized_stops(problem, limit)
        _refuse_too_little_room(problem, limit)
    rules = problem.rules
    only_capacity = problem.capacity and not (rules.limits or rules.apart or rules.distinct)
    if only_capacity and fewest_trips(problem) > problem.fleet.total_trips:
        raise no_packing(problem, proved=True)
    _refuse_out_of_reach(problem)
    _refuse_short_shifts(problem)


def no_packing(problem: Problem, proved: bool) -> NoPlanError:
    """The error for a fleet with room enough in sum, into which the stops still do not go."""
    assert problem.capacity is not None
    largest = problem.capacity.upper.max()
    trips = trips_that_suffice(problem.stops.demand, largest)
    vehicles = math.ceil(trips / (problem.fleet.trips or trips))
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
    trips = f" on {problem.fleet.trips} trips each" if problem.fleet.trips != 1 else ""
    return f"{count(problem.fleet.size or 0, 'vehicle')} of {size}{trips}"


def _refuse_oversized_stops(problem: Problem, limit: Limit) -> None:
    largest = limit.upper.max()
    heavy = np.flatnonzero(limit.values > largest + TOLERANCE * abs(largest))
    if not len(heavy) or limit.values.min() < 0:
        return
    named = listing(f"{problem.stops.ids[stop]} ({number(limit.values[stop])})" for stop in heavy)
    what = "the capacity" if limit.name == CAPACITY else f"“{limit.name}”"
    raise NoPlanError(
        f"No vehicle can take stop {named}: {what} allows {number(largest)}. "
        f"Raise it to at least {at_least(limit.values.max())}, "
        "or split the delivery over several rows.",
        proved=True,
    )


def _refuse_too_little_room(problem: Problem, limit: Limit) -> None:
    if problem.fleet.size is None or problem.fleet.trips is None:
        return
    total = limit.values.sum()
    room = np.maximum(limit.upper_for(np.arange(problem.fleet.size)), 0).sum() * problem.fleet.trips
    if total <= room * (1 + TOLERANCE) or limit.upper.max() <= 0:
        return
    more = math.ceil((total - room) / (limit.upper.max() * problem.fleet.trips) - TOLERANCE)
    each = at_least(total / problem.fleet.total_trips)
    if limit.name == CAPACITY:
        carry = "carries" if problem.fleet.size == 1 else "carry"
        said = f"The stops weigh {number(total)}, but {_fleet(problem)} {carry} {number(room)}"
    else:
        trips = count(problem.fleet.size * problem.fleet.trips, "trip")
        said = f"“{limit.name}” allows {number(room)} over {trips}; the stops need {number(total)}"
    raise NoPlanError(
        f"{said}. Use {problem.fleet.size + max(more, 1):,} vehicles, raise the "
        f"{CAPACITY if limit.name == CAPACITY else 'limit'} to at least {each}, or allow "
        f"{'a second trip' if problem.fleet.trips == 1 and total <= 2 * room else 'more trips'}.",
        proved=True,
    )


def _round_trips(problem: Problem, measure: Measure) -> FloatArray:
    """(N,) the least that a trip through each stop measures."""
    travel, depot = problem.travel, len(problem.stops)
    return (travel.least_from(depot, measure) + travel.least_to(depot, measure))[:depot]


def _refuse_out_of_reach(problem: Problem) -> None:
    most, travel = problem.fleet.max_trip_distance, problem.travel
    if most < math.inf:
        needs = _round_trips(problem, travel.distances) + problem.stop_allowance
        _refuse_beyond(problem, needs, most, "maximum distance", f" {travel.unit}".rstrip())


def _refuse_short_shifts(problem: Problem) -> None:
    shift, vehicles = problem.fleet.max_minutes, problem.fleet.size
    if shift == math.inf:
        return
    needs = _round_trips(problem, problem.travel.minutes) + problem.service
    _refuse_beyond(problem, needs, shift, "maximum shift", " minutes")
    service = problem.service.sum()
    if vehicles is not None and service > vehicles * shift * (1 + TOLERANCE):
        raise NoPlanError(
            f"Serving the stops takes {number(service)} minutes before any driving, but "
            f"{count(vehicles, 'shift')} of {number(shift)} give "
            f"{number(vehicles * shift)}. Use more than {int(service / shift):,} vehicles, "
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
