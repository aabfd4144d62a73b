import numpy as np
import pandas as pd
import pytest

from roundsman import InputError, NoPlanError, Stops
from roundsman.planning.arguments import make_settings
from roundsman.preparation.preparing import prepare
from roundsman.preparation.trip_counts import share_out

PARIS = Stops.from_arrays([(48.85, 2.35), (48.86, 2.30), (48.88, 2.37)], geographic=True)


def prepared(stops, **settings):
    return prepare(stops, make_settings(**settings))


def refusal(stops, **settings):
    with pytest.raises(NoPlanError) as caught:
        prepared(stops, **settings)
    assert caught.value.proved
    return str(caught.value)


def on_a_line(demand):
    return Stops.from_arrays([(i + 1, 0) for i in range(len(demand))], demand)


def test_too_little_room_gives_the_numbers_and_calls_its_bounds_bounds():
    message = refusal(on_a_line([90] * 36), vehicles=6, capacity=500)
    assert "weigh 3,240, but 6 vehicles of 500 carry 3,000" in message
    assert "lower bound of 7 on the vehicles, or of 540 on the capacity" in message


def test_the_bound_on_the_capacity_is_rounded_up():
    assert "333.34" in refusal(on_a_line([10] * 100), vehicles=3, capacity=300)


@pytest.mark.parametrize(("demand", "vehicles"), [([6, 6, 6], 2), ([7, 7, 7, 4, 4], 3)])
def test_room_without_a_packing_is_refused(demand, vehicles):
    assert "no packing exists" in refusal(on_a_line(demand), vehicles=vehicles, capacity=10)


def test_a_stop_heavier_than_any_vehicle_is_named():
    assert "Stop 2 has a load of 12" in refusal(on_a_line([1, 12]), capacity=10)


@pytest.mark.parametrize("rules", [(), "pin 1 to 1"])
def test_a_stop_out_of_reach_is_named_with_what_it_needs(rules):
    far = Stops.from_arrays([(6, 0)])
    assert "1 needs 12" in refusal(far, depot=(0, 0), vehicles=1, max_distance=10, rules=rules)


def test_a_detour_in_a_matrix_can_bring_a_stop_within_reach():
    labels = ["depot", "1", "2"]
    matrix = pd.DataFrame([[0, 1, 99], [1, 0, 1], [1, 99, 0]], labels, labels)
    assert prepared(on_a_line([1, 1]), matrix=matrix, max_distance=3).fleet.max_trip_distance == 3
    assert "needs 3" in refusal(on_a_line([1, 1]), matrix=matrix, max_distance=2.5)


def test_shifts_too_short_for_the_service_alone():
    shift = {"speed": 600, "service_minutes": 30, "max_shift_minutes": 60, "trips": "any"}
    assert "300 minutes" in refusal(on_a_line([1] * 10), vehicles=2, **shift)


def test_a_swapped_depot_gets_a_warning_and_a_near_one_none():
    assert "Try 48.85,2.35" in prepared(PARIS, depot=(2.35, 48.85)).notices[0]
    assert prepared(PARIS, depot=(48.6, 2.4)).notices == ()
    assert "centre" in prepared(PARIS).notices[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"vehicles": 0}, "whole number"),
        ({"vehicles": 2.5}, "whole number"),
        ({"capacity": float("nan")}, "above zero"),
        ({"capacity": [5, -1]}, "above zero"),
        ({"capacity": [5, 5], "vehicles": 3}, "2 capacities for 3 vehicles"),
        ({"tidiness": 2}, "at most 1"),
        ({"trips": "many"}, "'any'"),
        ({"model": "dbscan"}, "'gmm', 'kmeans' or 'tours'"),
        ({"max_shift_minutes": 60}, "speed"),
        ({"depot": (120, 30)}, "30,120"),
        ({"depot": (1, 2, 3)}, "two numbers"),
        ({"vehicles": 2, "territories": 3}, "at most 2"),
        ({"balance": "load"}, "how many"),
        ({"capcity": 5}, "'capacity'"),
        ({"matrix": pd.DataFrame([[0]], ["1"], ["1"])}, "no row for 2, 3 and depot"),
    ],
)
def test_bad_settings_name_the_remedy(settings, words):
    with pytest.raises(InputError, match=words):
        prepared(PARIS, **settings)


def test_trips_go_first_to_the_vehicle_whose_pins_need_them():
    rules = "\n".join(f"pin {stop} to 2" for stop in (1, 2, 3))
    problem = prepared(on_a_line([9, 9, 9, 1]), vehicles=2, capacity=10, trips=3, rules=rules)
    assert np.bincount(share_out(problem, 4)).tolist() == [1, 3]
