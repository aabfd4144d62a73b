"""The noise component takes the outliers, and no rule binds it."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from roundsman.mixture.fitting import cluster
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Apart, Ban, Constraints, Limit, Penalty, Together
from tests.mixture.cases import MODELS

NOISE = 3


def groups_and_outliers(seed, reach=100):
    """Three round groups of 100 rows, and then 9 wild rows."""
    random = np.random.default_rng(seed)
    groups = random.normal(np.repeat([[0, 0], [8, 0], [4, 7]], 100, axis=0))
    points = np.vstack([groups, random.uniform(-reach, reach, (9, 2))])
    return points, np.repeat(np.arange(4), [100, 100, 100, 9])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("reach", [40, 1e4])
@pytest.mark.parametrize("init", ["k-means++", "kmeans"])
def test_outliers_leave_the_groups_whole(model, reach, init):
    for seed in range(10):
        points, truth = groups_and_outliers(seed, reach)
        options = FitOptions(3, model, init=init, noise=True, seed=seed, tol=1e-4)
        labels = cluster(points, options)[-1].labels
        assert adjusted_rand_score(truth, labels) > 0.95
        assert (labels[300:] == NOISE).sum() >= 7


def test_the_density_is_the_gaussians_plus_a_uniform_on_the_box():
    points, _ = groups_and_outliers(0)
    mixture = cluster(points, FitOptions(3, noise=True))[-1].mixture
    uniform = mixture.weights[NOISE] / np.ptp(points, axis=0).prod()
    np.testing.assert_allclose(mixture.log_density(points[300:301]), np.log(uniform))
    assert mixture.weights[NOISE] == pytest.approx(9 / 309, abs=0.005)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("lower", "upper"), [(-np.inf, 90.0), (95.0, 102.0)])
def test_limits_bind_the_clusters_and_not_the_noise(model, lower, upper):
    points, _ = groups_and_outliers(1)
    limit = Limit("size", np.ones(309), np.full(3, upper), lower)
    labels = cluster(points, FitOptions(3, model, noise=True), Constraints((limit,)))[-1].labels
    sizes = np.bincount(labels)
    assert lower <= sizes[:3].min()
    assert sizes[:3].max() <= upper
    assert sizes[NOISE] == pytest.approx(max(309 - 3 * upper, 9), abs=3)


@pytest.mark.parametrize("model", MODELS)
def test_a_pinned_row_is_never_noise_and_rows_kept_apart_may_both_be(model):
    points, _ = groups_and_outliers(1)
    points[0] += 5
    rules = Constraints(
        bans=(Ban("pin", np.array([0]), np.arange(3) == 1),),
        apart=(Apart("wild", np.array([300, 301])), Apart("tame", np.array([150, 151]))),
        together=(Together("pair", np.array([250, 251])),),
        penalties=(Penalty("none", lambda k: np.zeros((309, k))),),
    )
    labels = cluster(points, FitOptions(3, model, noise=True), rules)[-1].labels
    assert labels[[0, 300, 301]].tolist() == [1, NOISE, NOISE]
    assert labels[150] != labels[151]
    assert labels[250] == labels[251]
