"""Even working time, as the checker holds it. Work is driving and service; waiting is not."""

from collections.abc import Iterator, Sequence

import numpy as np

from roundsman._support.phrases import number
from roundsman.model.problem import Problem
from roundsman.model.trips import Fault, Trip

# A day lies within this share of the mean, or within what one stop takes if that is more.
EVEN_BAND = 0.05


def working_minutes(problem: Problem, trips: Sequence[Trip]) -> dict[int, float]:
    """By vehicle, from 1, for those that are driven."""
    work: dict[int, float] = {}
    for trip in trips:
        places = trip.schedule.places
        minutes = problem.travel.minutes(places[:-1], places[1:]).sum()
        minutes += problem.service[trip.stops].sum()
        work[trip.vehicle] = work.get(trip.vehicle, 0.0) + float(minutes)
    return work


def evenness_faults(problem: Problem, trips: Sequence[Trip]) -> Iterator[Fault]:
    if not (problem.even_minutes and trips):
        return
    work = working_minutes(problem, trips)
    mean = sum(work.values()) / len(work)
    band = max(EVEN_BAND * mean, *(_dearest_stop(problem, trip) for trip in trips))
    for vehicle, minutes in work.items():
        if abs(minutes - mean) > band * (1 + 1e-9):
            yield Fault(
                "balance",
                f"Vehicle {vehicle} works {number(minutes)} minutes, but even working time is "
                f"{number(max(mean - band, 0))} to {number(mean + band)}.",
            )


def _dearest_stop(problem: Problem, trip: Trip) -> float:
    """The most minutes that skipping one stop would save."""
    places, minutes = trip.schedule.places, problem.travel.minutes
    legs = minutes(places[:-1], places[1:])
    with np.errstate(invalid="ignore"):  # a closed leg takes for ever
        detours = np.fmax(legs[:-1] + legs[1:] - minutes(places[:-2], places[2:]), 0.0)
    return float((detours + problem.service[trip.stops]).max())
