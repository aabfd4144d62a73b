"""Going on from given routes."""

from dataclasses import replace

import numpy as np
import pytest

from roundsman.model.trips import Route
from tests.routing.days import random_day, rank
from tests.routing.jobs import scattered, sectors, solved


@pytest.fixture(scope="module")
def good():
    return solved(scattered(80, vehicles=4, capacity=110), iterations=10_000)


@pytest.mark.parametrize("tidiness", [0, 0.3, 1])
@pytest.mark.parametrize("iterations", [0, 300])
def test_the_result_is_never_worse_than_the_given_plan(tidiness, iterations, good):
    problem = good.problem
    start = replace(sectors(problem, 4), routes=good.routes)
    again = solved(problem.with_options(tidiness=tidiness), start, iterations)
    assert again.distance <= good.distance + 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_a_day_goes_on_with_its_trips_in_their_order(seed):
    problem = random_day(seed, 16, vehicles=3, leave_out=True)
    good = solved(problem, iterations=4000)
    unserved, objective = rank(good)
    again = solved(problem, replace(sectors(problem, 3), routes=good.routes), iterations=0)
    assert rank(again) <= (unserved, objective + 1e-6)


def test_given_routes_may_lack_stops_repeat_them_and_break_limits():
    problem = scattered(30, vehicles=4, capacity=50)
    routes = (Route(0, np.arange(20)), Route(7, np.arange(18, 25)))
    plan = solved(problem, replace(sectors(problem, 4), routes=routes))
    assert sorted(np.concatenate([trip.stops for trip in plan.trips])) == list(range(30))
