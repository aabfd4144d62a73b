"""K-means' programme under several limits. Strong duality shows that an answer is optimal."""

from dataclasses import replace

import numpy as np
import pytest

from roundsman.assignment import hard
from roundsman.assignment.components import Components
from roundsman.assignment.hard import HardAssignment
from roundsman.assignment.programme import Programme, solve_by_simplex
from roundsman.assignment.rules import Bounds
from roundsman.assignment.sample import make_sample
from roundsman.assignment.scores import BANNED
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Ban, Constraints, Limit
from tests.mixture.cases import blobs, dense, rules_of_kind, worst_fall


def random_programme(seed):
    """With ties, bans, signed values, lower bounds, limits that cannot be met and stale prices."""
    random = np.random.default_rng(seed)
    n_stops, n_territories = random.choice([5, 40, 900]), random.integers(2, 12)
    points, means = random.normal(size=(n_stops, 2)), random.normal(size=(n_territories, 2))
    if seed % 3 == 0:
        points, means = points.round(), means.round()
    scores = -np.square(points[:, None] - means).sum(axis=2)
    territories = np.argsort(-scores, axis=1)[:, :4]
    scores = np.take_along_axis(scores, territories, axis=1)
    scores[:, 1:][random.random(scores[:, 1:].shape) < 0.1] = BANNED
    columns = [
        np.ones(n_stops),
        random.integers(0, 20, n_stops) * 1.0,
        random.lognormal(size=n_stops) * 1e4,
        random.normal(size=n_stops) + 0.3,
        1.0 * (random.random(n_stops) < 0.1),
    ]
    limits = []
    for values in random.choice(columns, random.integers(1, 5)):
        even = values.sum() / n_territories
        upper = even + (abs(even) or 1) * random.choice([0, 0.05, 0.5, np.inf])
        lower = even - (abs(even) or 1) * random.choice([0, 0.2, np.inf, np.inf])
        limits.append(Limit("limit", values, np.full(n_territories, upper), lower))
    bounds = Bounds.of(tuple(limits), n_territories)
    weights = random.uniform(0.2, 3, n_stops) if seed % 2 else np.ones(n_stops)
    rates = np.array([limit.values / weights for limit in limits]).T
    unit = bounds.typical * n_territories / n_stops
    big_m = random.choice([1, 30, 1e4]) / unit
    stale = random.normal(size=bounds.upper.shape) * random.integers(0, 2, bounds.upper.shape)
    programme = Programme(territories, scores, weights, rates, bounds, big_m, unit)
    return programme, bounds.admissible(stale / unit * random.choice([0, 0.1, 2]))


def assert_optimal(programme, shares, prices):
    bounds, weights = programme.bounds, programme.weights
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-8)
    assert (np.abs(prices) <= programme.big_m * (1 + 1e-9)).all()
    chosen = np.eye(prices.shape[1])[programme.territories]
    loads = np.einsum("n,nl,nt,ntk->lk", weights, programme.rates, shares, chosen, optimize=True)
    overshoot = np.abs(loads - loads.clip(bounds.lower, bounds.upper))
    primal = weights @ (shares * programme.scores).sum(axis=1) - (programme.big_m * overshoot).sum()
    dual = weights @ programme.priced_scores(prices).max(axis=1) + bounds.worth(prices)
    assert primal == pytest.approx(dual, rel=1e-7, abs=1e-5)


def test_shares_and_prices_prove_each_other_optimal():
    for seed in range(120):
        programme, prices = random_programme(seed)
        assert_optimal(programme, *solve_by_simplex(programme, prices))


def e_step(seed, *limits, bans=()):
    points = np.random.default_rng(seed).normal(size=(120, 2))
    sample = replace(make_sample(points, 6), constraints=Constraints(limits=limits, bans=bans))
    components = Components(np.zeros(6), points[:6], np.tile(np.eye(2), (6, 1, 1)), diagonal=True)
    return HardAssignment(sample, np.zeros((len(limits), 6)))(components)


@pytest.mark.parametrize("huge", [1e15, 1e30])
def test_a_huge_bound_acts_as_none(huge):
    demand, count = np.arange(120.0), Limit("count", np.ones(120), np.full(6, 21.0))
    found, expected = (
        e_step(0, count, Limit("demand", demand, np.full(6, upper), 0.99 * demand.sum() / 6))
        for upper in (huge, np.inf)
    )
    assert found.within_limits
    np.testing.assert_array_equal(found.loads, expected.loads)


@pytest.mark.parametrize("seed", range(10))
def test_limits_that_cannot_be_met_do_not_make_the_solver_fail(seed):
    """The penalty on excess then rises to a billion times a move's cost."""
    columns = np.ones(120), *np.random.default_rng(seed).lognormal(size=(2, 120))
    limits = (Limit("limit", values, np.full(6, values.sum() / 6)) for values in columns)
    half_in_one = Ban("pin", np.arange(60), np.arange(6) == 0)
    assert e_step(seed, *limits, bans=(half_in_one,)).infeasible


def test_e_steps_from_guessed_prices_are_optimal_hold_the_limits_and_never_lose(monkeypatch):
    points, demand = blobs(0, 1500)
    rules = rules_of_kind("two limits", demand, 30)
    unguessed = fit_mixture(points, FitOptions(30, "kmeans", max_iter=1), rules)
    monkeypatch.setattr(hard, "LARGE", 0)
    history = fit_mixture(points, FitOptions(30, "kmeans"), rules)
    assert history[1].objective == pytest.approx(unguessed[1].objective, rel=1e-7)
    assert history.converged
    assert worst_fall(history) < 1e-9
    values = np.array([limit.values for limit in rules.limits])
    for index in range(1, len(history), 2):
        loads = values @ dense(history, index)
        np.testing.assert_allclose(loads, history[index].loads, atol=1e-6)
        assert all(
            (own <= limit.upper * (1 + 1e-6)).all()
            for own, limit in zip(loads, rules.limits, strict=True)
        )
