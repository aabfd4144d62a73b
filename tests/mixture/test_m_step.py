"""The M-step's options are exact maximisers, alone and together."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from roundsman.errors import InputError
from roundsman.mixture.fitting import cluster, fit_mixture
from roundsman.mixture.m_step import Spread
from roundsman.mixture.options import PARAMETERS, FitOptions
from tests.mixture.cases import COVARIANCE_TYPES, MODELS, blobs, capacity, dense, worst_fall

HELD = {1: np.array([1.0, -2.0])}
CHOICES = [
    *({"fixed": (name,)} for name in PARAMETERS),
    {"equal_weights": True},
    {"max_elongation": 1.3},
    {"prior_strength": 20.0},
    {"held_means": HELD},
    {"noise": True},
]


def fit(seed=0, n_features=3, **options):
    points, demand = blobs(seed, 150, n_features)
    options = FitOptions(4, max_iter=5, tol=0, seed=seed, **options)
    return fit_mixture(points, options, capacity(demand, 4))


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize("choice", CHOICES, ids=lambda choice: next(iter(choice)))
def test_the_objective_rises_under_each_option_with_a_capacity(choice, covariance_type):
    for seed in range(2):
        history = fit(seed, 2 + seed, covariance_type=covariance_type, **choice)
        assert worst_fall(history) < 1e-8
        assert history[-1].objective > history[0].objective


@pytest.mark.parametrize(("seed", "model"), list(product(range(12), MODELS)))
def test_the_objective_rises_under_any_combination(seed, model):
    random = np.random.default_rng(seed)
    options = {k: v for choice in CHOICES if random.random() < 0.5 for k, v in choice.items()}
    history = fit(seed, model=model, covariance_type=COVARIANCE_TYPES[seed % 4], **options)
    assert worst_fall(history) < 1e-8


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_fixed_parameter_stays_and_the_others_move(name):
    history = fit(fixed=(name,))
    for other in PARAMETERS:
        first, last = (getattr(history[at].mixture, other) for at in (0, -1))
        assert np.array_equal(first, last) == (other == name)


def test_equal_weights_stay_equal_and_refuse_an_unequal_start():
    assert fit(equal_weights=True)[-1].mixture.weights.tolist() == [0.25] * 4
    with pytest.raises(InputError, match="weights_init is not equal"):
        fit(equal_weights=True, weights_init=np.array([0.1, 0.2, 0.3, 0.4]))


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag"])
def test_no_ellipse_passes_the_elongation(covariance_type):
    history = fit(covariance_type=covariance_type, max_elongation=1.05, prior_strength=2.0)
    values = np.linalg.eigvalsh([step.mixture.covariances for step in history])
    assert np.sqrt(values[..., -1] / values[..., 0]).max() == pytest.approx(1.05)


@pytest.mark.parametrize("elongation", [1.0, 2.0, 1e3])
@pytest.mark.parametrize("floor", [1e-9, 0.8])
def test_clipped_variances_are_as_likely_as_a_search_finds(elongation, floor):
    owns = np.random.default_rng(0).lognormal(0, 2, (20, 4))
    owns[0, :2], owns[1], owns[2] = 0.0, 1.0, 0.0
    clipped = Spread(np.full(4, floor), elongation).clip_variances(owns)
    for own, found in zip(owns, clipped, strict=True):

        def deviance(log_least, own=own):
            variances = np.clip(own, np.exp(log_least), np.exp(log_least) * elongation**2)
            return np.sum(np.log(variances) + own / variances)

        grid = np.linspace(np.log(floor), 6, 200)
        near = grid[np.argmin(list(map(deviance, grid)))]
        best = minimize_scalar(deviance, bounds=(max(near - 0.2, grid[0]), near + 0.2)).fun
        assert np.sum(np.log(found) + own / found) <= best + 1e-9
        assert floor <= found.min()
        assert found.max() <= found.min() * elongation**2 * (1 + 1e-12)


def test_the_prior_counts_as_so_many_rows():
    history = fit(prior_strength=20.0)
    points, shares = history.points, dense(history, 1)
    mode = np.diag(points.var(axis=0)) / 4 ** (2 / 3)
    for own, found in zip(shares.T, history[2].mixture.covariances, strict=True):
        scatter = own.sum() * np.cov(points.T, aweights=own, bias=True)
        np.testing.assert_allclose(found, (scatter + 20 * mode) / (own.sum() + 20), atol=1e-6)


@pytest.mark.parametrize("options", [{"model": "kmeans"}, {"init": "kmeans"}, {"shape": "compact"}])
def test_a_held_mean_stays_at_every_step_but_for_its_further_features(options):
    points, demand = blobs(0, 150, 3)
    history = cluster(points, FitOptions(4, held_means=HELD, **options), capacity(demand, 4))
    assert all(step.mixture.means[1, :2].tolist() == [1.0, -2.0] for step in history)
    assert history[0].mixture.means[1, 2] != history[-1].mixture.means[1, 2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fixed": ("mean",)}, "not 'mean'"),
        ({"max_elongation": 0.5}, "1 .a circle. or more"),
        ({"prior_strength": -1}, "prior_strength"),
    ],
)
def test_a_bad_option_is_refused_by_name(options, words):
    with pytest.raises(InputError, match=words):
        fit(**options)
