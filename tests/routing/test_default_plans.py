"""The default plan is one that a dispatcher would send out."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.default_plans import KINDS, outcome
from roundsman import Stops, read_stops, solve
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.planning.arguments import make_settings
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import prepare
from roundsman.routing.annealer import Annealer
from roundsman.routing.budget import Budget
from roundsman.routing.dispatching import dispatch
from roundsman.routing.instance import Instance
from roundsman.routing.starts import starting_solutions
from roundsman.samples import SAMPLES
from tests.routing.jobs import make, scattered, sectors, solved

FOLDER = Path(__file__).parent / "sent_out"
COUNTED = {"iterations": 2000, "threads": 1}


def planned(name, prize=None, **settings):
    if (fleet := FOLDER / name / "fleet.csv").exists():
        settings["fleet"] = fleet
    return solve(read_stops(FOLDER / name / "stops.csv", prize=prize), **COUNTED, **settings)


def sizes(plan):
    return [sum(len(trip.stops) for trip in day) for day in plan.days.values()]


@pytest.mark.parametrize("seed", range(3 * len(KINDS)))
def test_a_random_job_has_no_token_van_and_no_needless_cost(seed):
    kind, found = KINDS[seed % len(KINDS)], outcome(seed, 1000)
    assert not found.has_token
    if kind in ("K", "K and capacity"):
        assert found.drivers == 1
    elif kind in ("costs", "prizes"):
        assert found.gap < 0.03
    else:
        assert found.gap < 0.25


def test_one_van_drives_where_a_second_costs_more():
    plan = planned("fixed_cost")
    assert (list(plan.days), plan.cost) == ([1], pytest.approx(729, abs=0.01))
    assert "Van 2 and Van 3" in plan.notices[-1]


@pytest.mark.parametrize("seed", range(3))
def test_no_van_is_hired_where_the_firms_own_can_drive_again(seed):
    plan = solve(SAMPLES["wholesaler"].read(), speed=25, seed=seed, iterations=5000, threads=1)
    assert "Hired stays at home." in plan.notices


def test_a_dear_van_drives_where_a_rule_needs_it():
    fleet = pd.DataFrame({"name": ["Own", "Hired"], "capacity": [99, 99], "fixed_cost": [1, 500]})
    stops = Stops.from_arrays(np.random.default_rng(0).random((20, 2)))
    plan = solve(stops, fleet=fleet, rules='pin 1 to "Hired"\n', tidiness=0, **COUNTED)
    assert list(plan.days) == [2]


def test_the_search_starts_on_small_vans_where_large_ones_cost_more_for_each_parcel():
    kinds = {"count": [40, 40], "capacity": [10, 50], "fixed_cost": [10, 500]}
    stops = Stops.from_arrays(np.random.default_rng(0).random((200, 2)))
    job = prepare(stops, make_settings(stops, fleet=pd.DataFrame(kinds)))
    instance = Instance.of(job, None)
    starts = starting_solutions(instance, None, Budget(math.inf, 100))
    assert any(len(start.stops) == 200 and start.vehicles.max() < 40 for start in starts)


def test_far_stops_that_do_not_pay_together_are_left_out():
    assert planned("cheap_far_prizes", "prize", vehicles=1).objective == pytest.approx(152)


def test_each_van_that_goes_out_has_a_real_share():
    plan = planned("token_trips", depot=(-30.0115, -51.1985), vehicles=8, capacity=1000)
    assert (plan.vehicles, min(sizes(plan)) >= 8) == (8, True)
    assert min(sizes(planned("no_limit"))) >= 5


def test_a_van_whose_territory_is_one_stop_by_the_depot_takes_on_far_ones():
    points = [(1, 0), *((100 + i % 6, i // 6) for i in range(30))]
    assert min(sizes(solve(Stops.from_arrays(points), depot=(0, 0), vehicles=2, **COUNTED))) >= 6


def test_the_vans_of_a_far_depot_stay_at_home():
    plan = planned("far_depot")
    assert (list(plan.days), plan.distance < 110) == ([1, 2], True)


@pytest.mark.parametrize(
    "fleet",
    [
        {"vehicles": 6, "capacity": 1000},
        {"vehicles": 8},
        {"fleet": pd.DataFrame({"name": ["Van"], "count": [8], "capacity": [9000]})},
    ],
)
def test_k_territories_are_k_drivers_where_there_is_work_for_them(fleet):
    plan = solve(SAMPLES["town"].read(), **fleet, **COUNTED)
    assert plan.vehicles == fleet.get("vehicles", 8)
    assert min(sizes(plan)) >= 0.4 * np.mean(sizes(plan))


@pytest.mark.parametrize("reloading", [False, True], ids=["plain", "working day"])
def test_trips_go_onto_the_first_few_vehicles(reloading):
    settings = {"capacity": 165, "trips": "any", "max_shift_minutes": 490, "service_minutes": 5}
    if reloading:
        settings["fleet"] = pd.DataFrame({"name": ["Van"], "count": [20], "reload_minutes": [1]})
    assert list(planned("trips_any", speed=30, **settings).days) == [1, 2]


@pytest.mark.parametrize("tidiness", [0, 0.3])
@pytest.mark.parametrize("seed", range(4))
def test_of_equal_rounds_the_one_with_less_waiting_is_driven(tidiness, seed):
    """On a line every order out and back is as long. The slow stop fits between the windows."""
    order = np.random.default_rng(seed).permutation(3)
    problem = make(np.array([(10, 0), (20, 0), (30, 0)])[order], speed=60, tidiness=tidiness)
    windows = np.array([[[480, 490]], [[0, 2000]], [[700, 710]]], dtype=float)[order]
    service = np.array([0.0, 100, 0])[order]
    problem = replace(problem, windows=windows, service=service, fleet=Fleet.of(Vehicle(), 1))
    plan = solved(problem, sectors(problem, 1))
    assert (plan.distance, plan.minutes) == pytest.approx((60, 250))


def test_a_break_is_taken_by_the_road_on_a_long_leg():
    schedule = planned("break_on_long_leg", speed=60).trips[0].schedule
    assert (schedule.break_start, schedule.break_leg, schedule.starts[1]) == (690, 0, 810)


def test_the_trips_that_tight_windows_need_are_opened_under_a_lower_limit():
    files = {
        "rules": FOLDER / "planted_239/rules.txt",
        "zones": FOLDER / "planted_239/zones.geojson",
    }
    plan = planned("planted_239", speed=60, balance="stops", **files)
    assert plan.distance < 292.8  # that of a plan which is known to be legal


def test_regions_keep_tidiness_within_its_leeway():
    problem = scattered(1500, vehicles=40, capacity=200, objective="cost")
    start = replace(sectors(problem, 40), staffed=False, leeway=0.05)
    free, tidy = (solved(problem.with_options(tidiness=t), start, 6000) for t in (0, 0.3))
    assert free.cost != tidy.cost <= free.cost * (1 + 0.05 * 0.3 / 0.7)


@pytest.mark.parametrize("reload_minutes", [0, 10])
def test_an_open_fleet_starts_with_as_many_vehicles_as_the_shifts_need(reload_minutes):
    day = {"trips": None, "max_shift_minutes": 600, "speed": 60, "service_minutes": 3}
    problem = scattered(1000, capacity=100, **day)
    vehicle = replace(problem.fleet.kinds[0], reload_minutes=reload_minutes)
    problem = replace(problem, fleet=Fleet.of(vehicle, None))
    start = replace(sectors(problem, 100), vehicles=np.zeros(100, dtype=np.int64))
    instance = Instance.of(problem, start, 0.5)
    first = next(starting_solutions(instance, start, Budget(math.inf, 100)))
    plan = judge(problem, dispatch(problem, instance, start, first))
    assert plan.faults == ()
    assert plan.vehicles <= 1.2 * (plan.distance + 3000 + 100 * reload_minutes) / 600


def test_a_large_start_with_overloads_is_repaired_in_fewer_iterations_than_it_has_stops():
    problem = scattered(6000, capacity=400)
    start = sectors(problem, 77)
    instance, budget = Instance.of(problem, start, 0.5), Budget(math.inf, 5000)
    first = next(starting_solutions(instance, start, budget))
    annealer = Annealer(instance, first, instance.neighbours(24))
    assert not annealer.legal
    annealer.repair(budget)
    assert judge(problem, dispatch(problem, instance, start, annealer.best().solution)).faults == ()
