"""The search under an effort: that is what it lowers, and the limits keep their own units."""

from dataclasses import replace

import numpy as np
import pytest

from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.insertion import Draft
from roundsman.routing import distances, improving, tour
from roundsman.routing.annealer import Annealer
from roundsman.routing.budget import Budget
from roundsman.routing.instance import Instance
from roundsman.routing.solution import Solution
from tests.routing.days import assert_optimal, random_day
from tests.routing.jobs import scattered, solved


def with_effort(problem, effort):
    return replace(problem, travel=replace(problem.travel, effort=effort))


def with_any_effort(problem, unit=1.0):
    """One that is one-way, and has nothing to do with distance."""
    table = unit * np.random.default_rng(0).uniform(5, 90, (len(problem.places),) * 2)
    np.fill_diagonal(table, 0.0)
    return with_effort(problem, lambda start, end: table[start, end])


@pytest.mark.parametrize("objective", ["distance", "longest", "load-distance"])
@pytest.mark.parametrize(
    "limit", [{}, {"max_distance": 170.0}, {"speed": 60, "max_shift_minutes": 170}]
)
def test_the_least_effort_within_a_limit(objective, limit):
    problem = scattered(4, vehicles=2, objective=objective, vehicle_weight=3, **limit)
    assert_optimal(with_any_effort(problem))


@pytest.mark.parametrize("seed", range(60, 66))
def test_small_days_under_an_effort(seed):
    problem = random_day(seed, 4).with_vehicles(max_distance=130.0)
    assert_optimal(with_any_effort(problem, unit=(0.01, 1, 100)[seed % 3]))


@pytest.mark.parametrize("seed", [1, 2, 3, 5])
def test_the_meter_agrees_with_the_checker(seed):
    problem = random_day(seed, 16, vehicles=4, leave_out=True)
    problem = with_any_effort(problem.with_vehicles(max_trip_distance=150.0, max_distance=220.0))
    instance = Instance.of(problem, None)
    annealer = Annealer(instance, Solution.of([]), instance.neighbours())
    annealer.set_penalties()
    for _ in range(8):
        annealer.cool(Budget(np.inf, 200), instance.unit, instance.unit)
        plan = judge(problem, map(Route, annealer.current().vehicles, annealer.current().trips))
        assert annealer.legal == plan.legal
        if plan.legal:
            assert annealer.state.length == pytest.approx(plan.effort)
            assert annealer.search.vehicles["distance"].sum() == pytest.approx(plan.distance)


def test_a_tour_and_an_insertion_follow_the_effort():
    problem = with_effort(scattered(6, vehicles=1), lambda start, end: (end - start) % 7 * 1.0)
    assert list(tour(problem, np.arange(6))) == list(range(6))
    draft = Draft.of(problem, [Route(0, np.array([0, 1, 2, 4, 5]))], 0)
    assert list(draft.inserting(3).route.stops) == list(range(6))


@pytest.mark.parametrize("limit", [{}, {"max_distance": 190.0}])
def test_a_large_job_asks_only_for_the_efforts_of_regions(limit, monkeypatch):
    plain, asked = scattered(200, capacity=70, **limit), []
    heights = 10 * np.sin(plain.places[:, 0] / 8)

    def climbing(start, end):
        asked.append(np.broadcast(start, end).size)
        return 5 * plain.travel.distances(start, end) + 20 * (heights[end] - heights[start]).clip(0)

    problem = with_effort(plain, climbing)
    whole = solved(problem, iterations=20_000)
    for module in (distances, improving):
        monkeypatch.setattr(module, "LARGEST_LOOKUP", 70)
    monkeypatch.setattr(distances, "_SAMPLE", 30)
    monkeypatch.setattr(improving, "_ROUND_EFFORT", 12)
    asked.clear()
    plan = solved(problem, iterations=20_000)
    assert max(asked) < 100**2
    assert plan.effort < 1.04 * whole.effort
    assert plan.effort < judge(problem, solved(plain, iterations=20_000).routes).effort
