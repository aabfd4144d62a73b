"""Each E-step is the best that the rules allow, and the objective never falls."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import Status
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Ban, Constraints, Limit
from tests.mixture.cases import (
    COVARIANCE_TYPES,
    MODELS,
    RULE_KINDS,
    blobs,
    capacity,
    dense,
    ruled_scores,
    rules_of_kind,
    worst_fall,
)


def assert_within_limits(step, shares):
    for limit, loads, prices in zip(step.constraints.limits, step.loads, step.prices, strict=True):
        slack = 1e-6 * np.abs(limit.values).sum() / len(loads)
        np.testing.assert_allclose(limit.values @ shares, loads, atol=slack)
        assert (loads <= limit.upper + slack).all()
        assert (loads >= limit.lower - slack).all()
        assert (loads >= limit.upper - slack)[prices > 0].all()
        assert (loads <= limit.lower + slack)[prices < 0].all()
    for ban in step.constraints.bans:
        assert not shares[np.ix_(ban.stops, ~ban.allowed)].any()
    for link in step.constraints.together:
        assert np.ptp(shares[link.stops], axis=0).max() < 1e-9


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", RULE_KINDS)
@pytest.mark.parametrize("model", MODELS)
def test_limits_hold_and_the_objective_never_falls(model, kind, seed):
    points, demand = blobs(seed, n_features=2 + seed % 2)
    weights = np.random.default_rng(seed).uniform(0.2, 3, len(points)) if seed > 1 else None
    options = FitOptions(4 + seed, model, COVARIANCE_TYPES[seed], max_iter=12, seed=seed)
    rules = rules_of_kind(kind, demand, 4 + seed, seed)
    history = fit_mixture(points, options, rules, sample_weight=weights)
    assert worst_fall(history) < 1e-9
    for index in (1, 2, len(history) // 2, -1):
        assert_within_limits(history[index], dense(history, index))


@pytest.mark.parametrize("kind", RULE_KINDS)
def test_the_objective_is_f_of_the_memberships(kind):
    points, demand = blobs(5)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(points))
    rules = rules_of_kind(kind, demand, 5)
    history = fit_mixture(points, FitOptions(5, max_iter=4), rules, sample_weight=weights)
    for index in range(1, len(history)):
        step, shares = history[index], dense(history, index)
        scores = ruled_scores(step.mixture.log_joint(points), rules, weights)
        terms = shares * np.where(shares > 0, scores, 0) - xlogy(shares, shares)
        assert step.objective == pytest.approx(weights @ terms.sum(axis=1), rel=1e-6)
        assert step.log_likelihood == pytest.approx(weights @ step.mixture.log_density(points))


def least_inertia(points, means, limits):
    """The whole linear programme, with all N×K variables."""
    n_stops, each = len(points), sparse.eye_array(len(means))
    loads = sparse.vstack([sparse.kron(limit.values[None], each) for limit in limits])
    upper = np.concatenate([limit.upper for limit in limits])
    lower = np.repeat([limit.lower for limit in limits], len(means))
    return linprog(
        cdist(points, means, "sqeuclidean").ravel(),
        A_ub=sparse.vstack([loads, -loads]),
        b_ub=np.minimum(np.append(upper, -lower), 1e7),
        A_eq=sparse.kron(sparse.eye_array(n_stops), np.ones((1, len(means)))),
        b_eq=np.ones(n_stops),
    ).fun


@pytest.mark.parametrize("n_stops", [120, 600])
@pytest.mark.parametrize("kind", ["capacity", "fleet", "both ways", "two limits", "signed"])
def test_kmeans_solves_its_linear_programme(kind, n_stops):
    points, demand = blobs(6, n_stops)
    rules = rules_of_kind(kind, demand, 12)
    history = fit_mixture(points, FitOptions(12, "kmeans", max_iter=3), rules)
    for index in (1, -1):
        step, shares = history[index], dense(history, index)
        assert step.inertia == pytest.approx(
            least_inertia(points, step.mixture.means, rules.limits)
        )
        assert step.objective == pytest.approx(-step.inertia)
        assert (shares.max(axis=1) < 1 - 1e-9).sum() <= 12 * len(rules.limits)


@pytest.mark.parametrize("model", MODELS)
def test_a_limit_with_room_to_spare_changes_nothing(model):
    points, demand = blobs(1)
    options = FitOptions(4, model, max_iter=20)
    free, limited = (
        fit_mixture(points, options, r) for r in (Constraints(), capacity(demand, 4, 0.25))
    )
    np.testing.assert_allclose(limited[-1].mixture.means, free[-1].mixture.means, atol=1e-9)
    assert not limited[-1].prices.any()


@pytest.mark.parametrize("model", MODELS)
def test_a_fleet_filled_to_the_brim(model):
    points, demand = blobs(2)
    history = fit_mixture(points, FitOptions(6, model, max_iter=20), capacity(demand, 6, fill=1))
    np.testing.assert_allclose(history[-1].loads, demand.sum() / 6, rtol=1e-6)
    assert worst_fall(history) < 1e-9


@pytest.mark.parametrize("model", MODELS)
def test_one_address_is_split_when_its_load_needs_two_vehicles(model):
    points = np.array([[2.0, 2]] * 4 + [[7.0, 1]] * 2)
    history = fit_mixture(points, FitOptions(3, model), capacity(np.ones(6), 3, fill=1))
    np.testing.assert_allclose(dense(history, -1).sum(axis=0), 2, rtol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_a_price_fills_a_territory_that_starts_far_from_every_stop(model):
    points, demand = blobs(3)
    means = np.vstack([points[:3], [[300.0, 300.0]]])
    options = FitOptions(4, model, means_init=means, max_iter=10)
    history = fit_mixture(points, options, capacity(demand, 4))
    assert_within_limits(history[1], dense(history, 1))
    assert np.abs(history[-1].mixture.means).max() < 20


@pytest.mark.parametrize("model", MODELS)
def test_too_little_room_shares_the_excess(model):
    points, demand = blobs(4)
    history = fit_mixture(points, FitOptions(4, model, max_iter=10), capacity(demand, 4, fill=1.5))
    np.testing.assert_allclose(history[-1].loads, demand.sum() / 4, rtol=1e-6)


@pytest.mark.parametrize("n_limits", [1, 2])
@pytest.mark.parametrize("model", MODELS)
def test_pins_that_overload_a_vehicle_end_the_fit(model, n_limits):
    points, demand = blobs(4)
    pins = Constraints(bans=(Ban("pin", np.arange(200), np.arange(4) == 0),))
    extra = Constraints(limits=(Limit("count", np.ones(300), np.full(4, 250.0)),)[: n_limits - 1])
    history = fit_mixture(points, FitOptions(4, model), capacity(demand, 4) + extra + pins)
    assert len(history) < 10
    assert not history.converged
    assert history[-1].status is Status.BEYOND_LIMITS
    assert dense(history, -1)[:200, 0] == pytest.approx(1)


@pytest.mark.parametrize("model", MODELS)
def test_very_light_stops_still_take_room(model):
    points, demand = blobs(7)
    weights = np.where(np.arange(len(points)) % 10, 1.0, 1e-5)
    options = FitOptions(4, model, max_iter=10)
    history = fit_mixture(points, options, capacity(demand, 4), sample_weight=weights)
    assert_within_limits(history[-1], dense(history, -1))


@pytest.mark.parametrize("model", MODELS)
def test_many_tight_territories_in_a_city_with_a_dense_centre(model):
    random = np.random.default_rng(0)
    points = random.normal(size=(4000, 2)) * random.choice([0.1, 1, 10], (4000, 1))
    demand = random.integers(1, 11, 4000).astype(float)
    history = fit_mixture(points, FitOptions(160, model, max_iter=5), capacity(demand, 160))
    assert np.percentile(history[0].loads, 95) < 2 * history[0].loads.mean()
    assert_within_limits(history[-1], dense(history, -1))
    assert worst_fall(history) < 1e-9
