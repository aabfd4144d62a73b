"""What an ``@update`` may do, and what it is told when it does wrong."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

from roundsman.errors import InputError
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from tests.mixture.cases import blobs, capacity, worst_fall

MODELS = [{}, {"model": "kmeans"}, {"shape": "compact"}, {"noise": True}]


def fit(*functions, **options):
    points, demand = blobs(0, 150)
    updates = tuple((function.__name__, function) for function in functions)
    options = FitOptions(3, max_iter=10, updates=updates, **options)
    return fit_mixture(points, options, capacity(demand, 3))


def unchanged(mixture):
    return mixture


def on_the_axis(mixture):
    mixture.means[:, 1] = 0.0
    return mixture


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_an_update_that_changes_nothing_gives_the_same_fit(options):
    with warnings.catch_warnings(action="error"):
        found = fit(unchanged, **options)
    np.testing.assert_allclose(found[-1].mixture.means, fit(**options)[-1].mixture.means)


def test_an_exact_maximiser_of_the_users_own_equals_the_built_in_one():
    def even(mixture):
        mixture.weights = np.full(3, 1 / 3)
        return mixture

    with warnings.catch_warnings(action="error"):
        history = fit(even)
    assert worst_fall(history) < 1e-8
    assert history[-1].objective == pytest.approx(fit(equal_weights=True)[-1].objective)


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_an_update_that_lowers_the_objective_acts_and_is_named_once(options):
    with pytest.warns(UserWarning, match="The update on_the_axis lowered") as caught:
        history = fit(unchanged, on_the_axis, **options)
    assert history.notices == tuple(str(warning.message) for warning in caught)
    assert len(caught) == 1
    assert not history[-1].mixture.means[:3, 1].any()
    assert history[0].mixture.means[:3, 1].all()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda m: None, "returned None"),
        (lambda m: m.means, "returned a ndarray"),
        (lambda m: replace(m, means=m.means[:2]), r"must have shape \(3, 2\), not \(2, 2\)"),
        (lambda m: replace(m, means="north"), "as numbers"),
        (lambda m: replace(m, means=m.means * np.nan), "NaN"),
        (lambda m: replace(m, weights=2 * m.weights), "sum to 2"),
        (lambda m: replace(m, covariances=-m.covariances), "not positive definite"),
        (lambda m: replace(m, covariances=m.covariances + np.eye(2, k=1)), "symmetric"),
    ],
)
@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_a_wrong_answer_is_refused_with_the_name(model, function, words):
    with pytest.raises(InputError, match=f"update <lambda> .*{words}"):
        fit(function, model=model)


def test_covariances_must_keep_their_type():
    with pytest.raises(InputError, match="must be diagonal"):
        fit(lambda m: replace(m, covariances=m.covariances + 1), covariance_type="diag")
