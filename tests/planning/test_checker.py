from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from roundsman.model.constraints import Constraints, TripRule
from roundsman.model.fleet import Depot, Fleet, Vehicle
from roundsman.model.stops import FileLimits, Stops
from roundsman.model.travel import StraightTravel
from roundsman.model.trips import Route
from roundsman.planning.arguments import make_settings
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import describe

SQUARE = Stops.from_arrays([(3, 0), (3, 4), (0, 4), (-3, 0)], [1, 2, 3, 4])
TWO_TRIPS = [(0, [0, 1, 2]), (1, [3])]


def judged(routes, stops=SQUARE, **settings):
    problem = describe(stops, make_settings(**{"depot": (0, 0), **settings}))
    return judge(problem, [Route(vehicle, np.array(own, int)) for vehicle, own in routes])


def broken(routes=TWO_TRIPS, **settings):
    return [fault.rule for fault in judged(routes, **settings).faults]


def test_figures_match_a_count_on_paper():
    plan = judged(TWO_TRIPS, vehicle_weight=10, speed=30, service_minutes=5)
    assert (plan.legal, plan.vehicles, plan.distance, plan.longest) == (True, 2, 20, 14)
    assert plan.load_distance == (3 * 6 + 4 * 5 + 3 * 3) + 3 * 4 + 10 * 20
    assert [trip.minutes for trip in plan.trips] == [28 + 15, 12 + 5]


def test_the_schedule_runs_on_through_a_vehicles_trips():
    plan = judged([(0, [0, 1, 2]), (0, [3])], trips=2, speed=30, service_minutes=5)
    first, second = (trip.schedule for trip in plan.trips)
    assert first.places.tolist() == [4, 0, 1, 2, 4]
    assert (first.legs.tolist(), first.aboard.tolist()) == ([3, 4, 3, 4], [6, 5, 3, 0])
    assert first.arrivals.tolist() == [0, 6, 19, 30, 43]
    assert first.departures.tolist() == [0, 11, 24, 35, 43]
    assert second.arrivals.tolist() == [43, 49, 60]
    assert judged(TWO_TRIPS).trips[0].schedule.arrivals is None


def test_each_vehicle_is_judged_by_its_own_depots_and_limits():
    problem = judged(TWO_TRIPS).problem
    problem = replace(
        problem,
        depots=(*problem.depots, Depot("yard", (-3, 4))),
        fleet=Fleet((Vehicle(), Vehicle(start=1, end=0, max_trip_distance=6)), (1, 1)),
        travel=StraightTravel(np.vstack([problem.places, (-3, 4)]), geographic=False),
    )
    plan = judge(problem, judged(TWO_TRIPS).routes)
    assert [trip.distance for trip in plan.trips] == [14, 4 + 3]
    assert [fault.rule for fault in plan.faults] == ["max distance"]


def test_the_longest_counts_all_of_a_vehicles_trips():
    assert judged([(0, [0, 1, 2]), (0, [3])], trips=2).longest == 20


@pytest.mark.parametrize(
    ("at_the_limit", "past_it", "fault"),
    [
        ({"capacity": 6}, {"capacity": 5.999999}, "capacity"),
        ({"capacity": [6, 4]}, {"capacity": [6, 3.9]}, "capacity"),
        ({"max_distance": 14}, {"max_distance": 13.99999}, "max distance"),
        ({"vehicles": 2}, {"vehicles": 1}, "vehicles"),
        ({"speed": 60, "max_shift_minutes": 14}, {"speed": 59, "max_shift_minutes": 14}, "shift"),
    ],
)
def test_each_limit_is_exact(at_the_limit, past_it, fault):
    assert broken(**at_the_limit) == []
    assert broken(**past_it) == [fault]


@pytest.mark.parametrize(
    ("held", "breached"),
    [
        ("pin 4 to 2", "pin 4 to 1"),
        ("together 1, 3", "together 1, 4"),
        ("apart 1, 4", "apart 1, 2, 4"),
        ("only 2 may take demand > 3", "only 2 may take demand > 2"),
        ("sum(demand) >= 4", "sum(demand) >= 5"),
        ("count() <= 3", "count() <= 2"),
        ("distinct(y) <= 2", "distinct(y) <= 1"),
    ],
)
def test_each_rule_is_judged(held, breached):
    assert broken(rules=held, vehicles=2) == []
    assert broken(rules=breached, vehicles=2) == [breached]


def test_missed_and_repeated_stops_and_extra_trips_are_faults():
    assert broken([(0, [0, 1, 2])]) == ["visits"]
    assert broken([(0, [0, 1, 2, 3, 0])]) == ["visits"]
    assert broken([]) == ["visits"]
    assert broken([(0, [0, 1]), (0, [2, 3])]) == ["trips"]


def test_together_means_one_trip_not_just_one_vehicle():
    assert broken([(0, [0, 1]), (0, [2, 3])], trips=2, rules="together 1, 4") == ["together 1, 4"]


def test_a_rule_that_answers_nan_is_not_passed():
    plan = judged(TWO_TRIPS)
    odd = Constraints(trip_rules=(TripRule("odd", lambda stops: np.nan),))
    assert not judge(replace(plan.problem, rules=odd), plan.routes).legal


def test_a_files_route_limit_counts_service_time_and_the_option_does_not():
    stops = replace(SQUARE, limits=FileLimits(route_limit=16, service_time=1))
    assert broken(stops=stops) == ["max distance"]
    assert broken(stops=stops, max_distance=16) == []


def test_a_matrix_is_read_by_label_from_row_to_column():
    labels = ["2", "Depot", "1"]
    matrix = pd.DataFrame([[0, 1, 20], [300, 0, 4], [50, 600, 0]], labels, labels)
    pair = Stops.from_arrays([(1, 0), (2, 0)])
    assert judged([(0, [0, 1])], pair, matrix=matrix).distance == 4 + 50 + 1
    assert judged([(0, [1, 0])], pair, matrix=matrix).distance == 300 + 20 + 600


def test_legs_are_rounded_one_by_one():
    assert judged([(0, [0])], Stops.from_arrays([(2.5, 0)]), round=True).distance == 6


def test_great_circles_are_finite_at_poles_and_antipodes():
    stops = Stops.from_arrays([(-90, 0), (-90, 0), (0, 180)], geographic=True)
    plan = judged([(0, [0, 1, 2])], stops, depot=(90, 0))
    assert plan.distance == pytest.approx(2 * np.pi * 6371)
    assert np.isfinite(plan.problem.plane).all()
