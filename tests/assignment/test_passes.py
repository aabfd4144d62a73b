"""The compiled passes against plain NumPy and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from roundsman.assignment import soft
from roundsman.assignment.blocks import Layout
from roundsman.assignment.components import Statistics
from roundsman.assignment.sample import make_sample
from roundsman.mixture.parameters import Mixture
from roundsman.model.constraints import Ban, Constraints, Penalty
from tests.mixture.cases import RULE_KINDS, blobs, ruled_scores, rules_of_kind


def random_mixture(points, n_territories, diagonal=False):
    """Narrow enough that most territories are negligible for most blocks."""
    random = np.random.default_rng(1)
    n_features = points.shape[1]
    factors = random.normal(scale=0.3, size=(n_territories, n_features, n_features))
    covariances = factors @ factors.mT + 0.01 * np.eye(n_features)
    if diagonal:
        covariances *= np.eye(n_features)
    return Mixture(random.dirichlet(np.ones(n_territories)), points[:n_territories], covariances)


def log_joint(mixture, points):
    parts = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    return np.column_stack(
        [np.log(w) + multivariate_normal(m, c).logpdf(points) for w, m, c in parts]
    )


def case(kind, n_features=2, diagonal=False):
    points, demand = blobs(0, 2500, n_features)
    random = np.random.default_rng(2)
    weights = random.uniform(0.5, 2, len(points))
    rules, mixture = rules_of_kind(kind, demand, 40), random_mixture(points, 40, diagonal)
    prices = 5 + random.normal(size=(len(rules.limits), 40))
    values = np.reshape([limit.values for limit in rules.limits], (-1, len(points)))
    rates = values / weights
    for link in rules.together:
        rates[:, link.stops] = (
            values[:, link.stops].sum(1, keepdims=True) / weights[link.stops].sum()
        )
    scores = ruled_scores(log_joint(mixture, points), rules, weights) - rates.T @ prices
    sample = replace(make_sample(points, 40, weights), constraints=rules)
    return sample, mixture.components(diagonal), prices, scores, values


@pytest.mark.parametrize("size", [1, 63, 64, 65, 1000])
def test_every_stop_gets_one_lane(size):
    points = np.random.default_rng(0).integers(0, 4, (size, 3)).astype(float)
    layout = Layout.of(points, 3)
    assert sorted(layout.stops.ravel()[:size]) == list(range(size))
    assert np.array_equal(layout.coordinates[:, 2], points[layout.stops, 2])


def test_blocks_hold_neighbours():
    layout = Layout.of(np.random.default_rng(0).random((6400, 2)), 50)
    assert np.prod(np.ptp(layout.box, axis=2), axis=1).sum() < 1


@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize(
    ("kind", "n_features", "diagonal"),
    [
        ("none", 1, False),
        ("none", 2, True),
        ("capacity", 5, True),
        ("two limits", 4, False),
        ("signed", 2, False),
        ("all kinds", 2, False),
    ],
)
def test_a_sweep_gives_the_sums_of_the_full_table(kind, n_features, diagonal, hard):
    sample, components, prices, scores, values = case(kind, n_features, diagonal)
    shares = np.eye(40)[scores.argmax(axis=1)] if hard else softmax(scores, axis=1)
    totals = sample.sweep(components, prices, hard)
    expected = scores.max(axis=1) if hard else logsumexp(scores, axis=1)
    assert totals.value == pytest.approx(sample.weights @ expected, rel=1e-11)
    np.testing.assert_allclose(totals.loads, values @ shares, atol=1e-7)

    statistics = Statistics.from_moments(totals.moments, components)
    shares *= sample.weights[:, None]
    np.testing.assert_allclose(statistics.counts, shares.sum(axis=0), atol=1e-7)
    for territory in np.flatnonzero(statistics.counts > 1):
        own = shares[:, territory]
        scatter = own.sum() * np.atleast_2d(np.cov(sample.points.T, aweights=own, bias=True))
        entries = components.entries
        np.testing.assert_allclose(
            statistics.scatter[territory][entries], scatter[entries], atol=1e-5
        )


@pytest.mark.parametrize("dense_up_to", [0, 100])
@pytest.mark.parametrize("share_watched", [0.4, 1.0])
def test_the_hessian_of_the_watched_prices_also_when_room_is_short(
    share_watched, dense_up_to, monkeypatch
):
    monkeypatch.setattr(soft, "DENSE_UP_TO", dense_up_to)
    sample, components, prices, scores, values = case("two limits")
    shares, prices = softmax(scores / 50, axis=1), prices / 50
    random = np.random.default_rng(0)
    watched, damping = random.random(prices.shape) < share_watched, random.random(prices.shape)
    totals = sample.sweep(components.tempered(50), prices, watched=watched, room=1)
    hessian = soft.Hessian.of(totals, damping)

    spread = np.einsum("na,ab->nab", shares, np.eye(40)) - np.einsum("na,nb->nab", shares, shares)
    expected = np.einsum("ln,mn,nab->lamb", values / sample.weights, values, spread, optimize=True)
    expected = expected[watched][:, watched] + np.diag(damping[watched])
    found = np.array([hessian.times(unit) for unit in np.eye(len(expected))])
    np.testing.assert_allclose(found, expected, atol=1e-4 * expected.max())

    binding = random.random(len(found)) < 0.7
    excess = random.normal(size=binding.sum())
    np.testing.assert_allclose(found[binding][:, binding] @ hessian.solve(binding, excess), excess)


@pytest.mark.parametrize("top", [1, 3, 40])
@pytest.mark.parametrize("kind", RULE_KINDS)
def test_ranking_finds_the_best_however_unlikely_they_are(kind, top):
    sample, components, prices, scores, _ = case(kind)
    territories, found = sample.rank(components, prices, top)
    found[found < -1e100] = -np.inf
    np.testing.assert_allclose(found, -np.sort(-scores)[:, :top], rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(
        found, np.take_along_axis(scores, territories, 1), rtol=1e-9, atol=1e-9
    )
    assert all(len(set(row)) == top for row in territories.tolist())


def test_densities_match_scipy_also_far_from_every_mean():
    points, _ = blobs(3, 500, 3)
    mixture = random_mixture(points, 7)
    points[:5] *= 1e4
    expected = log_joint(mixture, points)
    np.testing.assert_allclose(mixture.log_joint(points), expected, rtol=1e-9)
    np.testing.assert_allclose(mixture.log_density(points), logsumexp(expected, axis=1), rtol=1e-9)


@pytest.mark.parametrize("share_pinned", [0.02, 1.0])
def test_stops_that_are_pinned_far_away_change_no_other_stops_scores(share_pinned):
    sample, components, _, scores, _ = case("none")
    random, prices = np.random.default_rng(3), np.zeros((0, 40))
    homes = np.where(random.random(2500) < share_pinned, random.integers(0, 40, 2500), -1)
    pins = tuple(Ban("pin", np.flatnonzero(homes == k), np.arange(40) == k) for k in range(40))
    sample = replace(sample, constraints=Constraints(bans=pins))
    scores = ruled_scores(scores, sample.constraints, sample.weights)
    np.testing.assert_allclose(sample.log_totals(components, prices), logsumexp(scores, axis=1))
    territories, found = sample.rank(components, prices, 3)
    np.testing.assert_allclose(np.where(found < -1e100, -np.inf, found), -np.sort(-scores)[:, :3])
    assert all(len(set(row)) == 3 for row in territories.tolist())


def test_a_penalty_is_not_copied():
    sample, components, prices, _, _ = case("none")
    values = np.random.default_rng(0).random((2500, 40))
    sample = replace(sample, constraints=Constraints(penalties=(Penalty("p", lambda _: values),)))
    sample.sweep(components, prices)
    assert np.shares_memory(sample.table.penalties, values)
    assert sample.table.offsets(components, sample.points).shape == (1, 40)
