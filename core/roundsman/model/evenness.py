"""Even working time, as the checker holds it. Work is driving and service; waiting is not."""

from collections.abc import Sequence

from roundsman.model.problem import Problem
from roundsman.model.trips import Trip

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
