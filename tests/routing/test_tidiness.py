"""How the search treats the territories and the stops that are kept."""

from dataclasses import replace

import numpy as np
import pytest

from roundsman.routing import Start
from tests.routing.jobs import MEASURES, make, scattered, sectors, solved, territory_of_stops


def moved(plan, start):
    return int((territory_of_stops(plan) != start.labels).sum())


def test_tidiness_trades_distance_for_stops_at_home():
    problems = [scattered(150, capacity=160, vehicles=6, tidiness=t) for t in (0, 0.3, 1)]
    start = sectors(problems[0], 6)
    free, tidy, fixed = (solved(problem, start, 20_000) for problem in problems)
    assert free.distance < tidy.distance < fixed.distance
    assert moved(free, start) > moved(tidy, start) > moved(fixed, start) == 0


def test_a_split_membership_is_cheaper_to_leave():
    problem = scattered(150, capacity=160, vehicles=6, tidiness=0.8)
    sure, unsure = sectors(problem, 6, certainty=1.0), sectors(problem, 6, certainty=0.5)
    assert moved(solved(problem, unsure), unsure) > moved(solved(problem, sure), sure)


@pytest.mark.parametrize("objective", MEASURES)
@pytest.mark.parametrize("trips", [1, 2])
def test_no_vehicle_with_a_territory_is_idle(objective, trips):
    problem = scattered(
        40, vehicles=4, trips=trips, tidiness=0.01, objective=objective, depot=(300, 0)
    )
    assert solved(problem, sectors(problem, 4 * trips)).vehicles == 4


@pytest.mark.parametrize("objective", MEASURES)
def test_at_one_every_territory_stays_on_its_vehicle(objective):
    problem = scattered(60, vehicles=3, trips=2, tidiness=1, objective=objective)
    start = sectors(problem, 6)
    plan = solved(problem, start)
    assert list(plan.visits().vehicle - 1) == list(start.vehicles[start.labels])
    assert moved(plan, start) == 0


def test_at_one_only_as_many_stops_move_as_a_limit_demands():
    points = np.random.default_rng(0).uniform(-9, 9, (40, 2))
    problem = make(points, capacity=(8, 20), vehicles=4, tidiness=1)
    start = sectors(problem, 4)
    assert moved(solved(problem, start, 30_000), start) == 2


def test_an_empty_territory_leaves_its_vehicle_idle():
    problem = scattered(20, vehicles=3, tidiness=0.3)
    start = replace(sectors(problem, 2), vehicles=np.arange(3))
    assert set(solved(problem, start).visits().vehicle) == {1, 2}


@pytest.mark.parametrize("tidiness", [0, 0.3, 1])
def test_late_orders_go_where_there_is_room_and_the_rest_stay(tidiness):
    points = np.random.default_rng(0).uniform(-9, 9, (305, 2))
    problem = make(points, capacity=52, vehicles=6, tidiness=tidiness)
    start, kept = sectors(problem, 6), np.arange(305) < 300
    start = replace(start, labels=np.where(kept, start.labels, -1), locked=kept)
    assert list(solved(problem, start).visits().vehicle[kept] - 1) == list(start.labels[kept])


def test_a_kept_stop_gives_way_to_a_limit():
    none = np.zeros((5, 0))
    start = Start(np.zeros(5, int), np.arange(2), none.astype(int), none, np.ones(5, bool))
    plan = solved(make([(x, 1) for x in range(5)], capacity=4, vehicles=2), start)
    assert [len(trip.stops) for trip in plan.trips] == [4, 1]
