"""The one judge of a plan. It drives the routes itself, and applies the tests in `faults`."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from roundsman.errors import QuestionError
from roundsman.model.problem import Job
from roundsman.model.trips import Route
from roundsman.planning.driving import drive
from roundsman.planning.faults import day_faults, plan_faults, visit_faults, with_even_shares
from roundsman.planning.plan import Plan
from roundsman.territories.result import Territories


def judge(
    problem: Job,
    routes: Iterable[Route],
    territories: Territories | None = None,
    seconds: float = 0.0,
) -> Plan:
    """Measure the routes and list every fault in them. There is no verdict on an open question.

    Args:
        problem: The job that the routes are for.
        routes: The trips. Each vehicle drives its own in the order given.
        territories: What the routes grew from, to be kept with the plan.
        seconds: How long they took to find, likewise.
    """
    if problem.questions:
        raise QuestionError(problem.questions)
    vehicle = attrgetter("vehicle")
    driven = sorted((route for route in routes if len(route.stops)), key=vehicle)
    days = [list(drive(problem, list(day))) for _, day in groupby(driven, key=vehicle)]
    trips = tuple(trip for day in days for trip in day)
    faults = (
        *visit_faults(problem, trips),
        *(fault for day in days for fault in day_faults(problem, day)),
        *plan_faults(problem, trips),
    )
    return Plan(with_even_shares(problem, trips), trips, faults, territories, seconds)
