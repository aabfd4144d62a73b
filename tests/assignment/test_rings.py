"""The passes over rings of beads, against dense NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from roundsman.assignment import rings as ring_module
from roundsman.assignment.components import Components
from roundsman.assignment.rings import Rings
from roundsman.assignment.sample import make_sample
from tests.mixture.cases import blobs, ruled_scores, rules_of_kind

K, M = 7, 9


def setting(kind, sigma, n_features=2, n_stops=300, threads=1):
    random = np.random.default_rng(1)
    points, demand = blobs(0, n_stops, n_features)
    means = points[:K]
    beads = means[:, None, :2] + random.normal(size=(K, M, 2)).cumsum(axis=1)
    rings = Rings(beads, random.dirichlet(np.ones(M), K), sigma)
    whitening = np.tile(np.diag([0, 0, 0.4][:n_features]), (K, 1, 1)).astype(float)
    components = Components(random.normal(size=K), means, whitening, rings=rings)
    sample = make_sample(points, K, random.uniform(0.5, 2, n_stops), threads)
    sample = replace(sample, constraints=rules_of_kind(kind, demand, K))
    prices = random.uniform(0, 3, (len(sample.constraints.limits), K))
    return sample, components, prices


def by_bead(sample, rings):
    offsets = sample.points[:, None, None, :2] - rings.beads
    return offsets, np.log(rings.shares) - np.square(offsets).sum(axis=3) / (2 * rings.sigma**2)


def slow_scores(sample, components, prices):
    further = np.square(0.4 * (sample.points[:, None, 2:] - components.means[:, 2:])).sum(axis=2)
    own = logsumexp(by_bead(sample, components.rings)[1], axis=2) + components.peaks - further
    return ruled_scores(own, sample.constraints, sample.weights) - sample.rates @ prices


@pytest.mark.parametrize("kind", ["none", "two limits", "all kinds"])
@pytest.mark.parametrize(("sigma", "n_features"), [(3.0, 2), (0.4, 3), (0.02, 2)])
def test_every_pass_agrees_with_dense_numpy(kind, sigma, n_features):
    sample, components, prices = setting(kind, sigma, n_features)
    scores = slow_scores(sample, components, prices)
    shares = softmax(scores, axis=1) * sample.weights[:, None]

    totals = sample.sweep(components, prices)
    assert totals.value == pytest.approx(sample.weights @ logsumexp(scores, axis=1), rel=1e-7)
    np.testing.assert_allclose(totals.loads, sample.rates.T @ shares, rtol=1e-6, atol=1e-6)
    ranking = sample.rank(components, prices, 2)
    best_two = -np.sort(-scores, axis=1)[:, :2]
    np.testing.assert_allclose(
        np.where(ranking.scores < -1e100, -np.inf, ranking.scores), best_two, atol=1e-5
    )
    np.testing.assert_array_equal(ranking.territories[:, 0], scores.argmax(axis=1))

    offsets, exponents = by_bead(sample, components.rings)
    held = shares[:, :, None] * softmax(exponents, axis=2)
    pulls = sample.pulls(components, prices)
    np.testing.assert_allclose(pulls[..., 0], held.sum(axis=0), atol=1e-5)
    np.testing.assert_allclose(pulls[..., 1:], np.einsum("nkm,nkmd->kmd", held, offsets), atol=1e-4)


def test_tempering_divides_the_rings_part_too():
    sample, components, prices = setting("capacity", 0.5)
    expected = logsumexp(slow_scores(sample, components, prices) / 8, axis=1)
    found = sample.log_totals(components.tempered(8), prices / 8)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_block_that_meets_more_rings_than_it_keeps_gives_the_same_sums(monkeypatch):
    sample, components, prices = setting("capacity", 2.0)
    expected = sample.pulls(components, prices)
    monkeypatch.setattr(ring_module, "KEPT_RINGS", 2)
    sample, components, prices = setting("capacity", 2.0)
    np.testing.assert_array_equal(sample.pulls(components, prices), expected)
