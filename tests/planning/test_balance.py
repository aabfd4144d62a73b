"""The checker's definition of balance, and that the solvers aim at the same."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import roundsman
from roundsman import Stops
from roundsman.model.constraints import Labelling
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.flow import make_plan, make_territories
from roundsman.preparation import balance
from roundsman.preparation.preparing import describe
from roundsman.settings import Settings

INPUTS = Path(__file__).parent / "inputs"
QUICK = {"iterations": 300, "threads": 1}


def is_even(work, sizes, trips, at_home):
    """The definition as the docs give it. ``trips`` are pairs of a vehicle and its stops."""
    total = sum(work[stop] for _, stops in trips for stop in stops)
    room = sum(sizes[vehicle] for vehicle, _ in trips) + sum(sizes[vehicle] for vehicle in at_home)
    for vehicle, stops in trips:
        share = total * sizes[vehicle] / room
        if abs(sum(work[stops]) - share) > max(0.05 * share, max(work)) + 1e-9:
            return False
    return True


def plan_is_even(plan, sizes):
    stops, counted = plan.problem.stops, plan.problem.settings.balance == "stops"
    trips = [(trip.vehicle - 1, trip.stops) for trip in plan.trips]
    at_home = [vehicle for vehicle in range(len(sizes)) if vehicle + 1 not in plan.days]
    return is_even(np.ones(len(stops)) if counted else stops.demand, sizes, trips, at_home)


def with_prizes(seed):
    random = np.random.default_rng(seed)
    n = random.integers(10, 30)
    stops = Stops.from_arrays(random.integers(0, 30, (n, 2)), random.integers(1, 10, n))
    prizes = np.where(random.random(n) < 0.7, random.integers(1, 12, n), np.inf)
    sizes = random.choice([200.0, 400.0 if seed % 5 == 0 else 200.0], random.integers(2, 5))
    settings = {"capacity": tuple(sizes), "balance": ("stops", "load")[seed % 2], "depot": (15, 15)}
    return describe(replace(stops, prize=prizes), Settings(**settings, **QUICK)), sizes


def test_the_checker_and_the_solvers_limits_follow_the_definition():
    verdicts = []
    for seed in range(60):
        (job, sizes), random = with_prizes(seed), np.random.default_rng(seed)
        served = ~job.optional | (random.random(len(job.stops)) < 0.5)
        driven = len(sizes) - (seed % 4 == 0)
        labels = np.where(served, np.cumsum(served) % driven, -1)
        labels[np.flatnonzero(served)[: seed % 3]] = 0
        plan = judge(job, [Route(v, np.flatnonzero(labels == v)) for v in range(driven)])
        trips = Labelling(labels, np.arange(len(sizes)))
        limits = balance.sharing(job, trips.vehicles, served).rules.limits
        assert plan.legal == plan_is_even(plan, sizes)
        assert plan.legal == (not any(limit.violations(trips).any() for limit in limits))
        verdicts.append(plan.legal)
    assert 10 < sum(verdicts) < 50


def test_stops_with_prizes_are_balanced_over_those_that_are_served():
    path = INPUTS / "balance_prize.csv"
    plan = roundsman.solve(
        roundsman.read_stops(path, prize="prize"), vehicles=3, balance="stops", **QUICK
    )
    assert plan_is_even(plan, [1, 1, 1])
    assert len(plan.left_out)


@pytest.mark.parametrize("seed", range(30))
def test_every_job_with_prizes_gets_a_balanced_plan(seed):
    job, sizes = with_prizes(seed)
    plan = make_plan(job, make_territories(job) if seed % 3 == 0 else None)
    assert plan_is_even(plan, sizes)
    if seed % 10 == 0:
        assert make_plan(job, start=plan).objective <= plan.objective


@pytest.mark.parametrize("work", ["load", "stops"])
def test_an_open_fleet_stays_balanced_however_many_trips_the_search_ends_on(work):
    random = np.random.default_rng(0)
    stops = Stops.from_arrays(random.random((600, 2)), random.integers(1, 4, 600))
    plan = roundsman.solve(stops, capacity=42, balance=work, depot=(3, 3), tidiness=0, **QUICK)
    assert plan_is_even(plan, [1] * plan.vehicles)


def test_balance_drops_no_stop_that_a_balanced_plan_can_serve():
    folder = INPUTS / "planted_180"
    limits = {"fleet": folder / "fleet.csv", "max_distance": 83, "speed": 60, "leave_out": True}
    plan = roundsman.solve(folder / "stops.csv", balance="stops", **limits, **QUICK)
    assert not len(plan.left_out)


def test_balance_moves_no_kept_stop_without_need():
    folder = INPUTS / "planted_23"
    files = {name: next(folder.glob(f"{name}.*")) for name in ("fleet", "zones", "keep")}
    plan = roundsman.solve(folder / "stops.csv", balance="stops", speed=60, **files, **QUICK)
    kept = plan.problem.kept
    assert (plan.visits()["vehicle"] - 1 == kept)[kept >= 0].all()


def test_a_trial_without_balance_that_fails_gives_its_own_reason():
    """Each of four stops needs a trip of its own, and there are at most three."""
    stops = Stops.from_arrays([(10, 0), (-10, 0), (0, 10), (0, -10)])
    limits = {"vehicles": 1, "trips": 3, "max_distance": 21.0, "depot": (0.0, 0.0)}
    job = describe(stops, Settings(balance="stops", iterations=50, **limits))
    with pytest.raises(roundsman.NoPlanError, match="still breaks the limit on distance"):
        make_plan(job)
