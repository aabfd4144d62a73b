"""The M-step's options, noise and prediction, as the estimators offer them."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn import cluster, mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from roundsman import GaussianMixture, InputError, KMeans, NoPlanError, update
from tests.mixture.cases import blobs

both = pytest.mark.parametrize("estimator", [GaussianMixture, KMeans])
POINTS, DEMAND = blobs(2)


def centres(model):
    return model.cluster_centers_ if isinstance(model, KMeans) else model.means_


def round_groups_with_outliers(seed):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(3), 200)
    points = random.normal(size=(600, 2)) + np.array([(0, 0), (8, 0), (4, 7)])[groups]
    return np.vstack([points, random.uniform(-100, 100, (18, 2))]), groups


@both
@pytest.mark.parametrize("seed", range(10))
def test_noise_takes_the_outliers(estimator, seed):
    points, groups = round_groups_with_outliers(seed)
    model = estimator(3, noise=True, random_state=seed).fit(points)
    assert adjusted_rand_score(groups, model.labels_[:600]) > 0.95
    assert (model.labels_[600:] == -1).sum() >= 16
    assert centres(model).shape == (3, 2)
    assert model.predict([(0, 0), (90, -90)]).tolist() == [model.labels_[0], -1]


def test_noise_is_what_the_probabilities_lack_and_what_sampling_adds():
    points, _ = round_groups_with_outliers(0)
    model = GaussianMixture(3, noise=True, capacity=205, random_state=0).fit(points)
    assert model.weights_.sum() == pytest.approx(600 / 618, abs=0.01)
    assert model.predict_proba([(0, 0), (90, -90)]).sum(axis=1) == pytest.approx([1, 0], abs=0.01)
    drawn, labels = model.sample(20_000)
    assert (labels == -1).mean() == pytest.approx(1 - model.weights_.sum(), abs=0.005)
    assert np.ptp(drawn[labels == -1], axis=0) == pytest.approx(np.ptp(points, axis=0), rel=0.02)


def test_the_m_steps_options_reach_the_fit():
    start = POINTS[:4]
    model = GaussianMixture(
        4, means_init=start, fixed="means", equal_weights=True, max_elongation=1.5, prior_strength=5
    ).fit(POINTS)
    variances = np.linalg.eigvalsh(model.covariances_)
    assert np.array_equal(model.means_, start)
    assert model.weights_ == pytest.approx([0.25] * 4)
    assert (variances[:, 1] <= 1.5**2 * variances[:, 0] * (1 + 1e-9)).all()
    assert model.aic(POINTS) == pytest.approx(-2 * model.score_samples(POINTS).sum() + 2 * 4 * 3)


@both
def test_a_hold_line_fixes_a_mean(estimator):
    model = estimator(3, rules="hold 2 at 1.5, -2", random_state=0).fit(POINTS)
    assert centres(model)[1].tolist() == [1.5, -2]
    with pytest.raises(InputError, match="2 coordinates"):
        estimator(3, rules="hold 2 at 1, 2, 3").fit(POINTS)


@both
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_update_acts_and_is_named_when_it_does_harm(estimator):
    @update
    def on_the_axis(mixture):
        mixture.means[:, 1] = 0
        return mixture

    @update
    def forgetful(mixture):
        mixture.means[:] = 0

    with pytest.warns(UserWarning, match="on_the_axis"):
        assert not centres(estimator(3, rules=on_the_axis, random_state=0).fit(POINTS))[:, 1].any()
    with pytest.raises(InputError, match="forgetful"):
        estimator(3, rules=forgetful).fit(POINTS)


@both
def test_new_rows_stay_within_the_room_that_is_left(estimator):
    capacity = DEMAND.sum() / 4 / 0.9
    model = estimator(4, capacity=capacity, random_state=0).fit(POINTS, demand=DEMAND)
    loads, room = model.loads_.copy(), capacity - model.loads_
    new = centres(model)[room.argmin()] + np.random.default_rng(0).normal(size=(60, 2))
    demand = np.full(60, 0.8 * room.sum() / 60)
    assert (np.bincount(model.predict(new), demand, 4) > room).any()
    assert (np.bincount(model.predict(new, demand=demand), demand, 4) <= room).all()
    assert np.array_equal(model.predict(new, demand=0 * demand), model.predict(new))
    assert np.array_equal(model.loads_, loads)
    with pytest.raises(NoPlanError, match="have room for"):
        model.predict(new, demand=2 * demand)


@both
def test_a_lower_limit_that_empties_a_cluster_warns(estimator):
    with pytest.warns(ConvergenceWarning, match="Only [12] of the 3 clusters"):
        estimator(3, rules="count() >= 40", random_state=0).fit(POINTS[:100])


def test_the_lower_bounds_equal_scikit_learns():
    start = {"means_init": POINTS[:3], "weights_init": [0.2, 0.3, 0.5], "reg_covar": 0}
    start["precisions_init"] = np.tile(np.eye(2) / 4, (3, 1, 1))
    ours, theirs = (
        each(3, **start).fit(POINTS) for each in (GaussianMixture, mixture.GaussianMixture)
    )
    assert ours.lower_bounds_ == pytest.approx(theirs.lower_bounds_)


def test_a_callable_init_works_as_in_scikit_learn():
    def drawn(X, n_clusters, random_state):
        return X[random_state.choice(len(X), n_clusters, replace=False)]

    ours, theirs = (
        each(6, init=drawn, random_state=3).fit(POINTS) for each in (KMeans, cluster.KMeans)
    )
    assert ours.inertia_ == pytest.approx(theirs.inertia_)


def test_the_manuals_examples_run():
    page = (Path(__file__).parents[2] / "docs" / "estimators.md").read_text()
    names = {}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, names)
    assert (names["seeded"].labels_ == names["species"]).mean() > 0.95
    assert np.bincount(names["linked"].labels_).max() <= 52
    assert names["linked"].labels_[70] == names["linked"].labels_[50]
    sizes = np.linalg.det(names["alike"].covariances_)
    assert sizes == pytest.approx([sizes[0]] * 3)
    flat = GaussianMixture(3, rules=names["equal_volumes"], random_state=0).fit(POINTS)
    assert np.ptp(np.linalg.slogdet(flat.covariances_)[1]) < 1e-9
    assert (names["chosen"].best.covariance_type, names["chosen"].best.n_components) == ("VEV", 2)
    assert np.abs(names["filled"] - names["flowers"]).mean() < 0.05
    assert np.sort(names["queues"].parameters_, axis=0)[1] == pytest.approx([1, 1], rel=0.3)
    assert names["search"].best_estimator_.loads_.max() <= 500
