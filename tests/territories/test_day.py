"""What EM sees of the fleet and the day."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from roundsman import NoPlanError, routing
from roundsman._support import clock
from roundsman.model.fleet import Depot, Fleet, Vehicle
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.flow import make_plan, make_territories
from roundsman.preparation.preparing import prepare
from roundsman.settings import Settings

N = 120
POINTS = np.random.default_rng(0).random((N, 2)) * (20, 10)
WEST = POINTS[:, 0] < 7


def job(demand=None, points=POINTS, **settings):
    settings = {"depot": (10, 5), "iterations": 10} | settings
    return prepare(Stops.from_arrays(points, demand), Settings(**settings))


def with_table(problem, *rows, **changes):
    kinds, counts = zip(*rows, strict=True)
    return replace(problem, fleet=Fleet(kinds, counts, pd.DataFrame()), **changes)


def driven(problem, territories):
    own = (np.flatnonzero(territories.labels == k) for k in range(len(territories)))
    pairs = zip(territories.vehicles, own, strict=True)
    return judge(problem, [Route(v, routing.tour(problem, s, v)) for v, s in pairs if len(s)])


def priced(territories):
    step = territories.history[-1]
    return [
        each.name
        for each, row in zip(step.constraints.limits, step.prices, strict=True)
        if row.any()
    ]


def test_pick_ups_are_a_second_load():
    problem = replace(job(capacity=50), pickup=np.where(WEST, 6.0, 0.0))
    territories = make_territories(problem)
    assert np.bincount(territories.labels, problem.pickup).max() <= 50
    assert "Pick-ups" in priced(territories)


def test_each_territory_starts_near_its_own_depot():
    depots = (Depot("east", (20, 5)), Depot("west", (0, 5)))
    travel = StraightTravel(np.vstack([POINTS, (20, 5), (0, 5)]), False)
    rows = (Vehicle(35, start=1, end=1), 9), (Vehicle(35), 9)
    territories = make_territories(with_table(job(), *rows, depots=depots, travel=travel))
    means = territories.history[-1].mixture.means
    assert (means[:, 0] < 10).tolist() == (territories.vehicles < 9).tolist() == [1, 1, 0, 0]


def test_a_fleet_table_gives_the_cheapest_vehicles_that_the_stops_need():
    demand = np.where(np.arange(N) == 0, 60.0, 1.0)
    rows = (Vehicle(80, fixed_cost=900), 5), (Vehicle(40, fixed_cost=10), 9)
    territories = make_territories(with_table(job(demand), *rows, objective="cost"))
    assert territories.vehicles.tolist() == [0, 5, 6, 7]


def test_the_vehicles_hours_set_the_number_of_territories():
    problem = job(speed=30, service_minutes=10)
    problem = with_table(problem, (Vehicle(earliest=480, latest=780), 40))
    territories = make_territories(problem)
    assert 5 <= len(territories) <= 7
    assert max(trip.minutes for trip in driven(problem, territories).trips) < 330


def test_stops_due_in_one_band_are_spread_over_territories():
    windows = np.where(WEST[:, None, None], (480.0, 660.0), (-np.inf, np.inf))
    problem = replace(job(vehicles=4, speed=60, service_minutes=10), windows=windows)
    territories = make_territories(problem)
    assert "Minutes due from 08:00 to 11:00" in priced(territories)
    assert np.bincount(territories.labels[WEST]).max() <= 18


def test_a_stop_whose_prize_is_not_worth_the_drive_gets_no_territory():
    prizes = np.where(WEST, 0.01, np.where(np.arange(N) % 2, 100.0, np.inf))
    territories = make_territories(replace(job(capacity=30), prizes=prizes))
    assert ((territories.labels < 0) == WEST).all()
    assert len(territories) == 3


def test_when_not_all_fit_the_heaviest_get_no_territory():
    demand = np.where(np.arange(N) < 20, 9.0, 1.0)
    problem = replace(job(demand), fleet=Fleet.of(Vehicle(60), 2), leave_out=True)
    labels = make_territories(problem).labels
    assert (labels[20:] >= 0).all()
    assert np.bincount(labels + 1, demand)[1:].max() <= 60


@pytest.mark.parametrize("settings", [{"vehicles": 4}, {"vehicles": 2, "trips": 2, "capacity": 50}])
def test_working_minutes_are_evened_by_a_price(settings):
    points = np.vstack([POINTS[:80] / 5 + (8, 4), POINTS[80:]])
    job_of = {"points": points, "speed": 20, "service_minutes": 2, "iterations": 500, **settings}
    problem = job(**job_of, balance="minutes")
    territories = make_territories(problem)
    assert "Even working minutes" in priced(territories)
    days = make_plan(problem, territories).days.values()
    minutes = np.array([sum(trip.minutes for trip in day) for day in days])
    assert len(minutes) == settings["vehicles"]
    assert np.abs(minutes / minutes.mean() - 1).max() < 0.1
    assert driven(problem, territories).legal or "trips" in settings  # there the search finishes it
    assert not driven(problem, make_territories(job(**job_of))).legal


def test_failing_on_one_choice_of_vehicles_proves_nothing():
    """Two trips of the large vehicle would do."""
    problem = job([40, 40, 40], POINTS[:3], capacity=(80, 41, 41), trips=2, territories=2)
    problem = replace(problem, pickup=np.array([60.0, 60.0, 0.0]))
    with pytest.raises(NoPlanError) as raised:
        make_territories(problem)
    assert not raised.value.proved


def test_given_means_are_used_or_a_notice_says_not():
    means = ((2.0, 2.0), (18.0, 8.0), (10.0, 5.0))
    more = make_territories(job(vehicles=4, means=means))
    assert more.history[0].mixture.means[:3] == pytest.approx(np.array(means))
    assert "the others were placed for you" in more.notices[0]
    assert "none is used" in make_territories(job(vehicles=2, means=means)).notices[0]


def test_counted_iterations_do_not_depend_on_the_clock(monkeypatch):
    demand = np.random.default_rng(1).integers(5, 30, N)
    problem = job(demand, capacity=demand.sum() / 8 / 0.98, max_distance=60, contiguous=True)
    first, ticks = make_territories(problem).labels, iter(range(0, 10**12, 1000))
    monkeypatch.setattr(clock, "now", lambda: float(next(ticks)))
    assert (make_territories(problem).labels == first).all()


def test_a_kept_vehicle_that_is_too_full_gives_up_no_more_stops_than_it_must():
    kept = np.digitize(POINTS[:, 0], [7.5, 13]) + 1
    problem = job(vehicles=3, capacity=42, keep={str(i + 1): int(v) for i, v in enumerate(kept)})
    territories = make_territories(problem)
    moved = territories.vehicles[territories.labels] + 1 != kept
    assert moved.sum() == (np.bincount(kept) - 42).clip(0).sum() > 0
