"""K-means' programme under several limits. Strong duality shows that an answer is optimal."""

import numpy as np
import pytest

from roundsman.assignment import simplex
from roundsman.assignment.bounds import Bounds
from roundsman.assignment.highs import solve_by_highs
from roundsman.assignment.pivots import solve_by_pivots
from roundsman.assignment.programme import Programme
from roundsman.assignment.scores import BANNED
from roundsman.model.constraints import Limit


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
    fines = random.choice([1, 30, 1e4]) / unit
    stale = random.normal(size=bounds.upper.shape) * random.integers(0, 2, bounds.upper.shape)
    programme = Programme(territories, scores, weights, rates, bounds, fines, unit)
    return programme, bounds.admissible(stale / unit * random.choice([0, 0.1, 2]))


def assert_optimal(programme, shares, prices):
    bounds, weights = programme.bounds, programme.weights
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-8)
    assert (np.abs(prices) <= programme.fines * (1 + 1e-9)).all()
    chosen = np.eye(prices.shape[1])[programme.territories]
    loads = np.einsum("n,nl,nt,ntk->lk", weights, programme.rates, shares, chosen, optimize=True)
    overshoot = np.abs(loads - loads.clip(bounds.lower, bounds.upper))
    primal = weights @ (shares * programme.scores).sum(axis=1) - (programme.fines * overshoot).sum()
    dual = weights @ programme.priced_scores(prices).max(axis=1) + bounds.worth(prices)
    assert primal == pytest.approx(dual, rel=1e-7, abs=1e-5)


@pytest.mark.parametrize("solve", [solve_by_pivots, solve_by_highs, simplex.solve_by_simplex])
def test_shares_and_prices_prove_each_other_optimal(solve):
    for seed in range(60):
        programme, prices = random_programme(seed)
        assert_optimal(programme, *solve(programme, prices))


def test_highs_takes_over_when_pivoting_gives_up(monkeypatch):
    monkeypatch.setattr("roundsman.assignment.pivots.PIVOTS_PER_LOAD", 0)
    programme, prices = random_programme(1)
    assert solve_by_pivots(programme, prices) is None
    assert_optimal(programme, *simplex.solve_by_simplex(programme, prices))
