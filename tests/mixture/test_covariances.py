"""The M-step of each of the fourteen covariance models, beside a numerical maximiser."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import minimize

from roundsman.mixture.covariances import COVARIANCES, FOURTEEN
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.m_step import Spread
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Groups
from tests.mixture.cases import blobs, capacity, worst_fall

K, D = 2, 3
NO_BOUNDS = Spread(np.full(D, 1e-12))
each_model = pytest.mark.parametrize("name", FOURTEEN)


def own_covariances(seed):
    factors = np.random.default_rng(seed).normal(size=(K, D, 8)) * [[[1], [2], [0.6]]]
    return factors @ factors.mT / 8 * [[[1]], [[3]]], np.array([0.3, 0.7])


def misfit(covariances, own, weights):
    traces = np.trace(np.linalg.solve(covariances, own), axis1=1, axis2=2)
    return weights @ (np.linalg.slogdet(covariances)[1] + traces)


def built(name, numbers):
    """λ D A Dᵀ from as many free numbers as the model has, by its definition."""
    parts = []
    for letter, size in zip(name, (1, D - 1, 3), strict=True):
        copies = {"I": 0, "E": 1, "V": K}[letter]
        taken, numbers = numbers[: copies * size], numbers[copies * size :]
        parts.append(np.resize(taken, (K, size)))
    assert not len(numbers)
    volumes, shapes, angles = parts
    lengths = np.exp(volumes + np.column_stack([shapes, -shapes.sum(axis=1)]))
    axes = expm(np.cross(np.eye(3), angles[:, None]))
    return (axes * lengths[:, None]) @ axes.mT


@each_model
def test_the_m_step_ends_where_a_numerical_maximiser_does(name):
    model, (own, weights) = COVARIANCES[name], own_covariances(0)
    fitted = model.estimate(own, weights, NO_BOUNDS)
    for _ in range(40):
        last, fitted = fitted, model.estimate(own, weights, NO_BOUNDS, previous=fitted)
        assert misfit(fitted, own, weights) <= misfit(last, own, weights) + 1e-10
    start = np.random.default_rng(0).normal(0, 0.1, model.count(K, D))
    best = minimize(lambda numbers: misfit(built(name, numbers), own, weights), start)
    assert misfit(fitted, own, weights) == pytest.approx(best.fun, abs=1e-6)
    np.testing.assert_allclose(fitted, built(name, best.x), atol=2e-3)


@each_model
def test_mixtures_end_to_end_share_nothing(name):
    model, cases = COVARIANCES[name], [own_covariances(seed) for seed in range(3)]
    own, weights = map(np.concatenate, zip(*cases, strict=True))
    together = model.estimate(own, weights, NO_BOUNDS, Groups(np.full(3, K)))
    apart = np.concatenate([model.estimate(*case, NO_BOUNDS) for case in cases])
    np.testing.assert_allclose(together, apart, atol=1e-9)


@each_model
def test_the_objective_never_falls_under_limits_bounds_and_a_prior(name):
    points, demand = blobs(1, 120, 3)
    flat = points * (np.arange(120)[:, None] % 2 + [1, 1, 0])  # so that the floor acts
    for rows, more in (flat, {"variance_floor": 0.05}), (points, {"max_elongation": 1.5}):
        options = FitOptions(3, covariance_type=name, max_iter=6, prior_strength=1.0, **more)
        history = fit_mixture(rows, options, capacity(demand, 3))
        assert worst_fall(history) < 1e-8
    lengths = np.linalg.eigvalsh(history[-1].mixture.covariances)
    assert (lengths[:, -1] <= 1.5**2 * lengths[:, 0] * (1 + 1e-9)).all()
