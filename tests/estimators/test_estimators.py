"""The estimators beside scikit-learn's, and with what scikit-learn's cannot take."""

import numpy as np
import pandas as pd
import pytest
from sklearn import cluster, mixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from roundsman import GaussianMixture, InputError, KMeans, NoPlanError, penalty, rule
from tests.mixture.cases import COVARIANCE_TYPES, blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
both = pytest.mark.parametrize("estimator", [GaussianMixture, KMeans])


@both
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator(3), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 35


@pytest.mark.parametrize(("n_features", "reg_covar"), [(1, 0), (2, 0), (5, 0), (3, 0.01)])
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_the_mixture_equals_scikit_learns(covariance_type, n_features, reg_covar):
    points, _ = blobs(n_features, 600, n_features)
    precisions = {
        "full": np.tile(np.eye(n_features), (4, 1, 1)),
        "tied": np.eye(n_features),
        "diag": np.ones((4, n_features)),
        "spherical": np.ones(4),
    }
    arguments = {
        "covariance_type": covariance_type,
        "reg_covar": reg_covar,
        "means_init": points[:4],
        "weights_init": [0.1, 0.2, 0.3, 0.4],
        "precisions_init": precisions[covariance_type] / 4,
    }
    ours = GaussianMixture(4, **arguments).fit(points)
    theirs = mixture.GaussianMixture(4, **arguments).fit(points)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, theirs.converged_)
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-8)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        found, expected = getattr(ours, name)(points), getattr(theirs, name)(points)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("n_features", [2, 6])
def test_kmeans_equals_scikit_learns(n_features, tol):
    points, weights = blobs(0, 1500, n_features)
    ours = KMeans(9, init=points[:9], tol=tol).fit(points, sample_weight=weights + 1)
    theirs = cluster.KMeans(9, init=points[:9], tol=tol).fit(points, sample_weight=weights + 1)
    assert ours.n_iter_ == theirs.n_iter_
    assert np.array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    np.testing.assert_allclose(ours.transform(points), theirs.transform(points), atol=1e-6)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(points) == pytest.approx(theirs.score(points))


def test_samples_follow_the_mixture():
    points, _ = blobs(1)
    model = GaussianMixture(3, random_state=0).fit(points)
    drawn, labels = model.sample(30_000)
    np.testing.assert_allclose(np.bincount(labels) / 30_000, model.weights_, atol=0.02)
    np.testing.assert_allclose(
        np.cov(drawn[labels == 0].T), model.covariances_[0], rtol=0.1, atol=0.1
    )


@pytest.mark.parametrize("shares", [0.25, [0.1, 0.2, 0.3, 0.4]])
@both
def test_labels_fit_at_99_percent_in_a_pipeline(estimator, shares):
    points, demand = blobs(2)
    capacity = np.multiply(shares, demand.sum() / 0.99)
    model = estimator(4, capacity=capacity, random_state=0)
    arguments = {f"{estimator.__name__.lower()}__demand": demand}
    labels = make_pipeline(StandardScaler(), model).fit_predict(points, **arguments)
    assert (np.bincount(labels, demand) <= capacity).all()
    assert np.array_equal(model.loads_, np.bincount(labels, demand))
    assert model.prices_.max() > 0
    assert {step.kind for step in model.history_} - {"split"} == {"start", "E", "M", "round"}


def test_a_search_over_arguments_works():
    search = GridSearchCV(GaussianMixture(random_state=0), {"n_components": [1, 5]}, cv=2)
    assert search.fit(blobs(3)[0]).best_params_ == {"n_components": 5}


@both
def test_rules_read_the_table(estimator):
    points, demand = blobs(4, 90)
    table = pd.DataFrame({"id": [f"A{n}" for n in range(90)], "cold": np.arange(90) % 9 == 0})

    @rule
    def few_cold(trip):
        return trip["cold"].sum() - 4

    rules = ["pin A3 to 2\ntogether A4, A5\napart A6, A7\ncount() <= 32", few_cold]
    labels = estimator(3, rules=rules, random_state=0).fit_predict(
        points, demand=demand, table=table
    )
    assert (labels[3], labels[4]) == (1, labels[5])
    assert labels[6] != labels[7]
    assert np.bincount(labels).max() <= 32
    assert np.bincount(labels, table["cold"]).max() <= 4


@both
def test_a_penalty_reads_the_table_and_never_x(estimator):
    frame = pd.DataFrame(blobs(5)[0], columns=["x", "y"])

    @penalty
    def west_first(stops, n_territories):
        return 1e3 * np.outer(stops["x"] < 0, np.arange(n_territories) > 0)

    labels = estimator(3, rules=west_first, random_state=0).fit_predict(frame, table=frame)
    assert not labels[frame["x"] < 0].any()
    with pytest.raises(InputError, match="Pass table="):
        estimator(3, rules=west_first).fit(frame)


@pytest.mark.parametrize(
    ("demand", "capacity", "message"),
    [
        ([6, 6, 6, 6], 10, "sums to 24, but 2 clusters of 10 can hold 20. Use at least 3 .* 12"),
        ([6, 6, 6, 6], [8, 12], "by at least 4 in all"),
        ([1, 11, 1, 1], 10, "Row 1 has demand 11"),
        ([6, 6, 6, 0], 10, "Proved impossible. The rows do not go into 2 clusters"),
    ],
)
@both
def test_an_impossible_capacity_is_refused_with_the_numbers(estimator, demand, capacity, message):
    with pytest.raises(NoPlanError, match=message):
        estimator(2, capacity=capacity).fit(np.eye(4), demand=demand)


@both
def test_tenths_that_sum_to_the_capacity_fit(estimator):
    assert not estimator(1, capacity=0.3).fit_predict(np.eye(3), demand=[0.1] * 3).any()


@pytest.mark.parametrize(
    ("arguments", "fit", "message"),
    [
        ({"capacity": [1, 2, 3]}, {}, "one for each of the 2"),
        ({"capacity": 0}, {}, "above zero"),
        ({"capacity": "large"}, {}, "as numbers"),
        ({"capacity": 5}, {"demand": [1, -1, 1]}, "Row 1"),
        ({"capacity": 5}, {"demand": [1, 1]}, "each of the 3 rows"),
        ({"rules": "count() <= 2"}, {"table": pd.DataFrame({"a": [1]})}, "same 3 rows"),
        ({"max_iter": 1.5}, {}, "Set max_iter"),
    ],
)
@both
def test_bad_arguments_are_named(estimator, arguments, fit, message):
    with pytest.raises(InputError, match=message):
        estimator(2, **arguments).fit(np.eye(3), **fit)
