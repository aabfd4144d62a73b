"""The objective "waiting", against enumeration and against the checker's recount."""

from dataclasses import replace

import numpy as np
import pytest

from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.routing import tour
from roundsman.routing.budget import Budget
from tests.routing.days import assert_optimal, random_day
from tests.routing.jobs import make, scattered, sectors, solved, territory_of_stops
from tests.routing.test_days import annealer_for


@pytest.mark.parametrize(
    "fields",
    [
        {"vehicles": 1},
        {"vehicles": 2, "capacity": 10, "trips": 2, "service_minutes": 9},
        {"vehicles": 2, "max_distance": 170.0},
        {"vehicles": 2, "capacity": 10, "trips": 2, "service_minutes": 9, "speed": 30},
    ],
)
def test_the_least_waiting_with_and_without_a_clock(fields):
    assert_optimal(scattered(4, objective="waiting", **fields))


@pytest.mark.parametrize("seed", range(8))
def test_the_least_waiting_of_small_days(seed):
    assert_optimal(random_day(seed, 4, objective="waiting"))


@pytest.mark.parametrize("seed", range(10))
def test_the_search_and_the_checker_count_the_same_waiting(seed):
    problem = random_day(seed, 12, vehicles=4, objective="waiting", leave_out=True, prizes=None)
    annealer, compared = annealer_for(problem), 0
    for _ in range(8):
        annealer.cool(Budget(np.inf, 100), annealer.instance.unit, annealer.instance.unit)
        plan = judge(problem, map(Route, annealer.current().vehicles, annealer.current().trips))
        assert annealer.legal == plan.legal
        if plan.legal:
            assert annealer.search.vehicles["waiting"].sum() == pytest.approx(plan.waiting)
            compared += 1
    assert compared


def along_a_road(windows, **limits):
    """The one trip to stops that lie 10, 20 and 30 minutes from the depot."""
    problem = make([(10, 0), (20, 0), (30, 0)], vehicles=1, speed=60, objective="waiting")
    problem = replace(problem, windows=np.array(windows, dtype=float)[:, None])
    plan = judge(problem.with_vehicles(earliest=0.0, **limits), [Route(0, np.arange(3))])
    assert plan.legal
    return plan.trips[0]


def test_stops_are_served_early_though_the_day_is_then_longer():
    trip = along_a_road([(30, 500), (0, 500), (200, 500)])
    assert list(trip.starts) == [30, 40, 200]
    assert (trip.waiting, trip.minutes) == (270, 210)


def test_the_start_is_put_off_as_little_as_the_longest_day_demands():
    trip = along_a_road([(30, 500), (0, 500), (200, 500)], max_minutes=150.0)
    assert list(trip.starts) == [90, 100, 200]


def test_the_break_comes_after_the_stops_that_it_would_hold_up():
    rest = {"break_minutes": 30.0, "break_from": 5.0, "break_until": 25.0}
    assert list(along_a_road([(0, 500)] * 3, **rest).starts) == [10, 20, 60]


def test_a_tour_serves_the_crowd_before_the_nearer_lone_stop():
    problem = make([(-4, 0), (5, 0), (6, 0), (7, 0)], vehicles=1, objective="waiting")
    assert list(tour(problem, np.arange(4))) == [1, 2, 3, 0]


def test_tidiness_holds_stops_in_their_territories():
    problem = scattered(60, vehicles=4, objective="waiting")
    start = sectors(problem, 4)
    free, tidy = (solved(problem.with_options(tidiness=t), start) for t in (0, 1))
    assert list(territory_of_stops(tidy)) == list(start.labels)
    assert free.waiting < tidy.waiting < solved(replace(problem, objective="distance")).waiting


def test_an_open_fleet_sends_the_vehicles_that_the_work_needs():
    problem = scattered(30, capacity=40, objective="waiting")
    assert solved(problem).vehicles == np.ceil(problem.stops.demand.sum() / 40)
    assert solved(problem, sectors(problem, 6)).vehicles == 6
    assert solved(problem, sectors(problem, 2)).vehicles < 6
