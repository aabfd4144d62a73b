"""One kind of constraint: its methods agree, a new kind is kept, and the checker stands apart."""

import ast
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import roundsman
from roundsman.mixture.fitting import cluster
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import (
    Apart,
    Ban,
    Constraint,
    Constraints,
    Description,
    Distinct,
    Labelling,
    Limit,
    Together,
    TripRule,
)


@dataclass(frozen=True, eq=False)
class SafeLoad(Constraint):
    """A trip's load, with its heaviest stop counted twice, fits the vehicle."""

    name: str
    weights: np.ndarray
    room: np.ndarray  # of each vehicle

    def violation(self, stops, vehicle):
        return max(self.weights[stops].sum() + self.weights[stops].max() - self.room[vehicle], 0)

    def linear(self):
        return (Limit(self.name, self.weights, self.room),)

    def describe(self, plan):
        return Description(f"The heaviest trip has {plan.totals(self.weights).max():g}.")


def test_em_and_rounding_keep_a_new_kind_of_constraint():
    random = np.random.default_rng(0)
    points = np.vstack([random.normal(0, 1, (90, 2)), random.normal(4, 1, (30, 2))])
    weights, vehicles = random.integers(1, 10, 120).astype(float), np.array([2, 0, 1])
    safe = SafeLoad("safe load", weights, weights.sum() * np.array([0.3, 0.35, 0.41]))
    options = FitOptions(3, threads=1)

    free = cluster(points, options)
    history = cluster(points, options, Constraints.of(safe).for_territories(vehicles))

    assert safe.violations(Labelling(free[-1].labels, vehicles)).any()
    soft = next(step for step in reversed(history) if step.labels is None)
    assert soft.prices.max() > 0
    assert (soft.loads[0] <= 1.01 * safe.room[vehicles]).all()
    for territory, vehicle in enumerate(vehicles):
        own = weights[history[-1].labels == territory]
        assert own.sum() + own.max() <= safe.room[vehicle]


def one_of_each(random, n):
    values, codes = random.integers(-2, 9, n).astype(float), random.integers(-1, 5, n)
    return [
        Limit("limit", values, np.array([12.0, 20.0]), lower=5.0),
        Ban("ban", random.choice(n, 4), np.array([True, False, True])),
        Together("together", random.choice(n, 2, replace=False)),
        Apart("apart", random.choice(n, 3)),
        Distinct("distinct", codes, upper=3),
        TripRule("python", lambda stops: np.ptp(values[stops]) - 8),
        SafeLoad("safe load", np.abs(values), np.arange(20.0, 45.0, 5)),
    ]


@pytest.mark.parametrize("kind", range(7))
def test_the_quick_forms_agree_with_asking_about_each_trip(kind):
    random, broken, forbidden = np.random.default_rng(kind), 0, 0
    for _ in range(60):
        rule = one_of_each(random, 14)[kind]
        plan = Labelling(random.integers(-1, 4, 14), random.permutation(5))
        slowly = Constraint.violations(rule, plan)
        assert rule.violations(plan) == pytest.approx(slowly)
        broken += slowly.any()
        if not slowly.any():
            stops = np.flatnonzero(plan.labels >= 0)
            targets = (plan.labels[stops] + random.integers(1, 5, len(stops))) % 5
            expected = Constraint.forbids(rule, plan, stops, targets)
            assert (rule.forbids(plan, stops, targets) == expected).all()
            forbidden += expected.any()
    assert broken
    assert forbidden


def test_among_some_stops_the_others_count_for_nothing():
    random, rows = np.random.default_rng(0), np.array([9, -1, 3, 0, 7, -1, 5, 2])
    for _ in range(20):
        rules = [rule for rule in one_of_each(random, 10) if rule.name != "together"]
        narrowed = {rule.name: rule for rule in Constraints.of(*rules).among(rows, 10).on_trips}
        trip = random.choice(len(rows), 5, replace=False)
        for rule in rules:
            found = narrowed[rule.name].violation(trip, 1) if rule.name in narrowed else 0
            assert found == rule.violation(rows[trip][rows[trip] >= 0], 1)


def test_the_checker_and_the_route_search_never_ask_a_constraint_to_judge_itself():
    package = Path(roundsman.__file__).parent
    methods = {name for name in vars(Constraint) if not name.startswith("_")} - {"kind"}
    checker = [package / "planning/checker.py", *package.glob("planning/*faults.py")]
    for file in [*checker, *package.glob("routing/**/*.py")]:
        calls = (n.func for n in ast.walk(ast.parse(file.read_text())) if isinstance(n, ast.Call))
        assert not methods & {call.attr for call in calls if isinstance(call, ast.Attribute)}, file


def test_a_description_calls_the_vehicles_by_name():
    plan = Labelling(np.array([0, 1, -1]), np.array([1, 0]), ["Ann", "Bo"].__getitem__)
    assert Apart("", np.arange(3)).describe(plan).sentence == "2 stops on vehicles Ann and Bo."
