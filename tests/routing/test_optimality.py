"""On small jobs the search finds what enumeration finds."""

import itertools

import numpy as np
import pytest

from roundsman.errors import NoPlanError
from roundsman.routing import tour
from roundsman.routing.touring import members
from tests.routing.jobs import MEASURES, RULE_KINDS, make, optimum, scattered, solved, with_rule

ONE_WAY = np.random.default_rng(0).uniform(10, 100, (7, 7))
VARIANTS = {
    "capacity": {"vehicles": 3, "capacity": 15},
    "one vehicle": {"vehicles": 1},
    "vehicle sizes": {"vehicles": 3, "capacity": (8, 22, 12)},
    "route limit": {"vehicles": 3, "max_distance": 190.0, "stop_allowance": 10.0},
    "rounded": {"vehicles": 2, "capacity": 22, "round": True},
    "sphere": {"vehicles": 2, "capacity": 22, "geographic": True, "depot": (90, 0)},
    "one-way": {"vehicles": 2, "capacity": 22, "matrix": ONE_WAY},
    "trips": {"vehicles": 2, "trips": 2, "capacity": 12},
    "shifts": {"vehicles": 2, "trips": 2, "capacity": 14, "speed": 60, "service_minutes": 5}
    | {"max_shift_minutes": 240},
}


def assert_optimal(problem):
    best = optimum(problem)
    if best == np.inf:
        with pytest.raises(NoPlanError) as error:
            solved(problem, iterations=None, seconds=0.1)
        assert not error.value.proved
    else:
        found = getattr(solved(problem, iterations=8000), MEASURES[problem.settings.objective])
        assert found == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("objective", MEASURES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_each_objective_under_each_limit(objective, variant):
    for seed in range(2):
        assert_optimal(
            scattered(6, seed, objective=objective, vehicle_weight=3, **VARIANTS[variant])
        )


@pytest.mark.parametrize("seed", range(24))
def test_random_rules(seed):
    random = np.random.default_rng(seed)
    problem = scattered(6, seed, vehicles=3, capacity=24, objective=list(MEASURES)[seed % 3])
    for kind in (RULE_KINDS[seed % 8], *random.choice(RULE_KINDS, 2)):
        problem = with_rule(problem, kind, random)
    assert_optimal(problem)


def length(problem, order):
    path = problem.path(0, order)
    return problem.travel.distances(path[:-1], path[1:]).sum()


@pytest.mark.parametrize("count", range(1, 7))
@pytest.mark.parametrize("geographic", [False, True])
def test_a_short_tour_is_the_shortest(count, geographic):
    problem = scattered(count, count, geographic=geographic)
    shortest = min(length(problem, order) for order in itertools.permutations(range(count)))
    assert length(problem, tour(problem, np.arange(count))) == pytest.approx(shortest)


def test_a_tour_takes_the_cheaper_direction():
    points = [(np.cos(a), np.sin(a)) for a in np.linspace(0, 5, 8)]
    matrix = np.full((9, 9), 10.0)
    matrix[np.arange(9), np.arange(9) - 1] = 1.0
    assert list(tour(make(points, matrix=matrix), np.arange(8))) == list(range(7, -1, -1))


def test_a_grid_is_toured_almost_perfectly():
    grid = list(itertools.product(range(20), range(20)))
    problem = make(grid[1:], vehicles=1)
    assert length(problem, tour(problem, np.arange(399))) < 400 * 1.03
    assert solved(problem, iterations=30_000).distance < 400 * 1.005


def test_tours_cover_their_territories_whatever_the_order_given():
    problem = scattered(60)
    labels = np.arange(60) % 4 - 1
    found = [tour(problem, stops) for stops in members(labels, 4)]
    assert [sorted(stops) for stops in found] == [
        list(np.flatnonzero(labels == k)) for k in range(4)
    ]
    assert list(tour(problem, found[0][::-1])) == list(found[0])


def test_the_units_change_nothing():
    problem = scattered(40, capacity=40)
    plan = solved(problem)
    for factor in (2.0**-20, 2.0**20):
        scaled = make(problem.stops.coordinates * factor, problem.stops.demand, 40)
        assert solved(scaled).distance == pytest.approx(plan.distance * factor)
