"""Jobs on which a verdict is easily untrue."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import roundsman
from roundsman import NoPlanError, Stops
from roundsman._support import clock
from roundsman.errors import QuestionError
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.flow import make_plan
from roundsman.preparation.preparing import describe
from roundsman.samples import SAMPLES
from roundsman.settings import Settings

INPUTS = Path(__file__).parent / "inputs"
HOME = {"depot": (0, 0)}


def solve(name, **settings):
    files = {key: INPUTS / settings[key] for key in settings.keys() & {"matrix", "rules", "keep"}}
    return roundsman.solve(INPUTS / name, **{"iterations": 1000} | settings | files)


@pytest.mark.parametrize(
    ("settings", "trips"),
    [
        ({"trips": 3, "rules": "balance_trips.txt"}, 3),
        ({"trips": "any", "max_distance": 24}, 4),
    ],
)
def test_balance_finds_its_number_of_trips(settings, trips):
    plan = solve("balance_trips.csv", vehicles=2, balance="stops", **HOME, **settings)
    assert len(plan.trips) == trips
    assert all(abs(len(trip.stops) - 12 / trips) <= 1 for trip in plan.trips)
    assert judge(describe(plan.problem.stops, plan.problem.settings), plan.routes).legal


def test_a_balanced_plan_is_judged_by_its_own_trips_and_needs_every_vehicle():
    stops = roundsman.read_stops(INPUTS / "balance_trips.csv")
    job = describe(stops, Settings(vehicles=2, trips="any", balance="stops"))

    def legal(*sizes):
        trips = np.split(np.arange(12), np.cumsum(sizes)[:-1])
        return judge(job, [Route(number % 2, own) for number, own in enumerate(trips)]).legal

    assert [legal(6, 6), legal(4, 4, 4), legal(2, 2, 2, 2, 2, 2)] == [True] * 3
    assert [legal(12), legal(9, 3), legal(8, 2, 2)] == [False] * 3


def test_each_vehicle_of_a_mixed_fleet_gets_its_own_share():
    sizes, town = np.array([400] + [1000] * 7), SAMPLES["town"].read()
    plan = roundsman.solve(town, capacity=sizes, balance="load", iterations=2000)
    shares = town.demand.sum() * sizes / sizes.sum()
    assert np.abs([trip.load for trip in plan.trips] / shares - 1).max() <= 0.0501


def test_a_large_vehicle_under_its_share_is_a_fault():
    stops = Stops.from_arrays([(i, 1) for i in range(70)])
    job = describe(stops, Settings(capacity=(15, 30, 30, 30), balance="stops"))
    trips = np.split(np.arange(70), [11, 32, 53])  # shares of 10, 20, 20 and 20
    (fault,) = judge(job, [Route(*trip) for trip in enumerate(trips)]).faults
    assert "Vehicle 4, trip 1 breaks “balance”: 17 is 2 short of 19" in fault.message


def test_heavy_stops_get_the_trips_of_the_vehicle_that_can_carry_them():
    plan = solve("three_heavy.csv", capacity=(100, 50, 50), trips=3, territories=3, **HOME)
    assert [trip.vehicle for trip in plan.trips] == [1, 1, 1]
    assert plan.territories.vehicles.tolist() == [0, 0, 0]


def test_rounded_legs_can_be_shorter_than_the_direct_one():
    assert solve("rounded_legs.csv", vehicles=1, round=True, max_distance=5, **HOME).distance == 5


def test_a_huge_capacity_does_not_upset_a_proof():
    zones = pd.DataFrame({"x": np.arange(12) * 10.0, "y": 300, "zone": list("abc") * 4})
    stops = roundsman.read_stops(zones, geographic=False)
    settings = {"vehicles": 3, "capacity": 1e15, "rules": "distinct(zone) <= 1", "iterations": 100}
    assert roundsman.solve(stops, **settings).vehicles == 3


def test_the_shortest_longest_day_may_take_several_vehicles():
    day = {"speed": 30, "service_minutes": 3, "max_shift_minutes": 480, "trips": "any"}
    town = SAMPLES["town"].read()
    plan = roundsman.solve(town, capacity=1000, objective="longest", iterations=1000, **day)
    assert max(sum(trip.minutes for trip in own) for own in plan.days.values()) <= 480


def test_an_open_fleet_is_no_larger_than_the_packing_needs():
    assert solve("pallets.csv", capacity=600).vehicles == 10


def test_windows_are_held_with_a_clock_and_asked_about_without():
    with pytest.raises(NoPlanError, match="with 2 vehicles"):
        solve("windows.csv", vehicles=1, speed=30)
    with pytest.raises(QuestionError, match="'window_start' and 'window_end'"):
        solve("windows.csv", vehicles=1)


def test_counted_steps_do_not_depend_on_the_speed_of_the_machine(monkeypatch):
    sizes = (40.71, 26.21, 15.81, 82.41, 90.71, 49.11, 41)
    settings = {"depot": (-60, 10), "seed": 3, "balance": "load", "capacity": sizes}
    hours = itertools.count(step=3600.0)  # any deadline would be past when it is next looked at
    monkeypatch.setattr(clock, "now", lambda: next(hours))
    plan = solve("not_repeatable.csv", **settings)
    assert plan.territories is not None  # which takes the integer programme seconds


@pytest.mark.parametrize("placeholder", ["9999", "int64", "floatmax"])
def test_one_huge_cell_is_a_closed_leg(placeholder):
    settings = {"vehicles": 3, "capacity": 8, "tidiness": 0, "iterations": 10_000}
    plan = solve("closed_leg_stops.csv", matrix=f"closed_leg_matrix_{placeholder}.csv", **settings)
    assert plan.distance == pytest.approx(190.31)
    assert "counts as closed" in plan.notices[0]


def test_a_ring_of_open_legs_is_driven_by_one_vehicle():
    assert solve("ring_stops.csv", matrix="ring_matrix.csv", vehicles=2).distance == 30


def test_a_blank_cell_is_a_leg_that_is_not_driven():
    plan = solve("four_stops.csv", matrix="four_matrix_blank.csv", vehicles=1)
    assert np.isfinite(plan.trips[0].schedule.legs).all()
    through_it = judge(plan.problem, [Route(0, np.array([0, 2, 3, 1]))])
    assert "no way from s1 to s3" in through_it.faults[0].message


def test_an_island_is_unreachable_and_a_stop_of_zeros_is_suspect():
    with pytest.raises(NoPlanError, match="Stop s4 is unreachable"):
        solve("four_stops.csv", matrix="four_matrix_island.csv", vehicles=1)
    plan = solve("four_stops.csv", matrix="four_matrix_zeros.csv", vehicles=1)
    assert "suspect for s4:" in plan.notices[0]


def test_a_kept_plan_does_not_get_longer():
    plan = solve("keep_stops.csv", keep="keep_plan.csv", vehicles=2, iterations=3000)
    assert plan.distance <= 1119.495


def test_a_search_that_goes_on_from_a_plan_is_no_worse():
    plan = solve("keep_stops.csv", vehicles=3, capacity=70, iterations=5000)
    for iterations in (0, 300):
        further = make_plan(plan.problem.with_options(iterations=iterations, seed=9), start=plan)
        assert further.distance <= plan.distance
