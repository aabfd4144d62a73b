"""Tight fleets, trips and shifts, odd inputs, and the user's own rules."""

import itertools

import numpy as np
import pytest

from roundsman._support import clock
from roundsman.errors import InputError, NoPlanError
from roundsman.model.constraints import Apart, Ban, Constraints, Limit, TripRule
from tests.routing.jobs import MEASURES, RULE_KINDS, make, scattered, sectors, solved, with_rule

RING = [(np.cos(angle), np.sin(angle)) for angle in range(6)]


@pytest.mark.parametrize(("count", "vehicles"), [(60, 12), (300, 10), (3000, 150)])
def test_the_fleet_is_a_hard_limit_at_99_percent_fill(count, vehicles):
    random = np.random.default_rng(count)
    demand = random.uniform(1, 30, count)
    capacity = demand.sum() / vehicles / 0.99
    problem = make(
        random.normal(size=(count, 2)), demand, capacity, vehicles=vehicles, depot=(3, 0)
    )
    assert solved(problem).vehicles == vehicles


def test_many_small_vehicles_are_packed_to_99_percent():
    random = np.random.default_rng(0)
    demand = random.integers(5, 11, 800)
    vehicles = int(demand.sum() / 33 / 0.99)
    problem = make(random.uniform(0, 99, (800, 2)), demand, 33, vehicles=vehicles)
    assert solved(problem).vehicles <= vehicles


def test_a_perfect_packing_is_found():
    assert solved(make(RING[:5], [5, 5, 4, 3, 3], 10, vehicles=2)).vehicles == 2


def test_tenths_add_up():
    assert solved(make(RING[:3], [0.1] * 3, 0.3, vehicles=1)).vehicles == 1


def test_a_failure_is_not_called_a_proof_and_names_the_limit():
    with pytest.raises(NoPlanError, match=r"still breaks the capacity") as error:
        solved(make(RING[:3], [6, 6, 6], 10, vehicles=2))
    assert not error.value.proved


def test_a_limit_that_is_met_exactly_holds():
    assert solved(make([(6, 0), (3, 0), (0, 6)], max_distance=12.0)).vehicles == 2


def test_a_bound_of_zero_is_not_upset_by_crumbs():
    values = np.where(np.arange(40) % 3, 0.0, np.arange(40) / 7)
    rules = Constraints(limits=(Limit("chilled", values, np.array([np.inf, 0.0])),))
    assert solved(scattered(40, capacity=110, rules=rules, vehicles=3)).vehicles > 1


@pytest.mark.parametrize("objective", MEASURES)
@pytest.mark.parametrize(
    "points", [[(0, 0)], [(3, 4)], [(0, 0)] * 30, [(2, 2)] * 40 + [(7, 1)] * 2], ids=len
)
def test_stops_at_one_spot_and_without_demand(objective, points):
    for demand in (0, 1):
        plan = solved(
            make(points, [demand] * len(points), 25, objective=objective, vehicles=3), None, 300
        )
        assert np.isfinite(plan.load_distance)


def test_the_date_line_is_no_border():
    points = [(-16.8, 179.9), (-18.1, 178.4), (-16.8, -179.9), (-18.2, 178.5)]
    plan = solved(make(points, capacity=2, geographic=True, depot=(-17.5, 179)))
    assert sorted(sorted(trip.stops) for trip in plan.trips) == [[0, 2], [1, 3]]


def test_links_are_not_followed_greedily():
    apart = (Apart("one", np.array([0, 2])), Apart("other", np.array([1, 2])))
    plan = solved(make([(0, 0), (10, 0), (5, 0)], rules=Constraints(apart=apart), vehicles=2))
    assert sorted(sorted(trip.stops) for trip in plan.trips) == [[0, 1], [2]]


def test_trips_are_shared_evenly_among_the_vehicles():
    plan = solved(scattered(120, capacity=30, vehicles=3, trips=None))
    assert plan.vehicles == 3
    assert plan.longest < 1.15 * plan.distance / 3


@pytest.mark.parametrize("shift", [{}, {"speed": 60, "max_shift_minutes": 500}])
def test_a_free_fleet_is_no_larger_than_the_trips_need(shift):
    plan = solved(scattered(120, capacity=30, trips=None, **shift))
    assert plan.vehicles <= (plan.distance / 500 + 2 if shift else 1)


def test_a_free_fleet_still_has_its_named_vehicles():
    rules = Constraints(bans=(Ban("pin", np.array([3]), np.arange(42) == 40),))
    assert solved(scattered(20, capacity=30, rules=rules)).visits().vehicle[3] == 41


@pytest.mark.parametrize("tidiness", [0, 0.3, 1])
def test_all_kinds_of_rule_at_once_from_a_start_that_breaks_them(tidiness):
    own = Constraints(trip_rules=(TripRule("first", lambda stops: (stops < 9).sum() - 3.0),))
    problem = scattered(50, vehicles=3, capacity=150, tidiness=tidiness, rules=own)
    for kind in RULE_KINDS[:-1]:
        problem = with_rule(problem, kind, np.random.default_rng(len(kind)))
    assert solved(problem, sectors(problem, 3)).vehicles == 3


def test_a_python_rule_that_gives_no_hint_of_the_way_out():
    one_kind = TripRule("one kind", lambda stops: len(set(stops % 3)) - 1.0)
    problem = scattered(90, vehicles=6, capacity=100, rules=Constraints(trip_rules=(one_kind,)))
    assert solved(problem, iterations=300).vehicles == 6


def test_a_slow_python_rule_does_not_outlive_the_budget(monkeypatch):
    """Each call takes a second of a clock that only the rule moves, besides the real one."""
    calls, real = itertools.count(1), clock.now
    lost = [0]

    def slow(stops):
        lost[0] = next(calls)
        return len(stops) - 8.0

    problem = scattered(30, rules=Constraints(trip_rules=(TripRule("slow", slow),)), tidiness=0.1)
    monkeypatch.setattr(clock, "now", lambda: real() + lost[0])
    plan = solved(problem, sectors(problem, 5), iterations=None, seconds=60)
    assert 30 < lost[0] - len(plan.trips) <= 61


def test_an_error_in_a_python_rule_comes_through():
    def broken(stops):
        raise InputError("The rule broke.")

    with pytest.raises(InputError, match="The rule broke"):
        solved(scattered(9, rules=Constraints(trip_rules=(TripRule("broken", broken),))))
