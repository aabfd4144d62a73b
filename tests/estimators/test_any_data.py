"""Missing values, distributions other than the Gaussian, and columns and labels from pandas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from roundsman import GaussianMixture, InputError, KMeans, Mixture, penalty
from roundsman.components import Poisson, StudentT
from roundsman.player import Run, build_payload
from tests.mixture.cases import blobs, worst_fall

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
IRIS, SPECIES = load_iris(return_X_y=True)
GAPPED = np.where(np.random.default_rng(0).random(IRIS.shape) < 0.2, np.nan, IRIS)
GAPPED[7] = np.nan
ONE_START = {"init_params": "kmeans", "random_state": 0}


def row_by_row(mixture, row):
    """For each component: log φ p(what is known), the expected row, and the gaps' covariance."""
    known, found = ~np.isnan(row), []
    for weight, mean, sigma in zip(*vars(mixture).values(), strict=True):
        block = sigma[np.ix_(known, known)]
        score = (
            stats.multivariate_normal(mean[known], block).logpdf(row[known]) if known.any() else 0
        )
        slope = np.linalg.solve(block, sigma[known]).T
        expected = mean + slope @ (row - mean)[known]
        found.append((np.log(weight) + score, expected, sigma - slope @ sigma[known]))
    return map(np.array, zip(*found, strict=True))


def test_an_iteration_with_gaps_equals_the_textbooks():
    rows = GAPPED[::3]
    model = GaussianMixture(2, max_iter=3, **ONE_START).fit(GAPPED[::3])
    before, after = model.history_[-3].mixture, model.history_[-1].mixture
    scores, filled, doubts = map(np.array, zip(*(row_by_row(before, r) for r in rows), strict=True))
    shares = softmax(scores, axis=1)
    for k, own in enumerate(shares.T):
        np.testing.assert_allclose(after.means[k], np.average(filled[:, k], 0, own))
        spread = np.cov(filled[:, k].T, aweights=own, bias=True) + np.average(doubts[:, k], 0, own)
        np.testing.assert_allclose(after.covariances[k], spread, atol=1e-9)
    rows = GAPPED[:20]
    scores, filled, _ = map(np.array, zip(*(row_by_row(after, r) for r in rows), strict=True))
    np.testing.assert_allclose(model.score_samples(rows), logsumexp(scores, axis=1), atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(rows), softmax(scores, axis=1), atol=1e-9)
    assert np.array_equal(model.predict(rows), scores.argmax(axis=1))
    expected = np.einsum("nk,nkd->nd", softmax(scores, axis=1), filled)
    np.testing.assert_allclose(model.impute(rows), expected)


@pytest.mark.parametrize(
    "arguments", [{"covariance_type": "diag"}, {"covariance_type": "VVE"}, {"noise": True}]
)
def test_gaps_go_with_a_capacity_links_and_weights(arguments):
    model = GaussianMixture(3, capacity=51, max_iter=12, **ONE_START, **arguments)
    model.fit(GAPPED, sample_weight=1 + SPECIES, together=[(0, 149)])
    assert worst_fall(model.history_) < 1e-8
    assert model.loads_.max() <= 51
    assert model.labels_[0] == model.labels_[149]
    assert model.score(GAPPED, None, 1 + SPECIES) * 300 == pytest.approx(
        model.history_[-1].log_likelihood
    )
    assert np.isfinite(model.history_.points).all()


def test_imputing_a_frame_keeps_its_names_and_beats_the_column_means():
    frame = pd.DataFrame(GAPPED, columns=list("abcd")).rename(index="F{}".format)
    filled = GaussianMixture(3, random_state=0).fit(frame).impute(frame)
    pd.testing.assert_frame_equal(filled.mask(frame.isna()), frame)
    ours, plain = (
        np.square(f.to_numpy() - IRIS).sum() for f in (filled, frame.fillna(frame.mean()))
    )
    assert ours < plain / 3


def test_gaps_that_cannot_be_used_are_refused():
    with pytest.raises(InputError, match="Feature 4 is missing in every row"):
        GaussianMixture(2).fit(np.column_stack([IRIS, np.full(150, np.nan)]))
    with pytest.raises(ValueError, match="NaN"):
        KMeans(2).fit(GAPPED)


class Normal:
    def fit(self, X, weights):
        return np.average(X, 0, weights), np.cov(X.T, aweights=weights, bias=True)

    def log_density(self, X, parameters):
        return stats.multivariate_normal(*parameters).logpdf(X)


def test_a_gaussian_of_ones_own_fits_as_the_built_in_one_does_under_rules():
    points, demand = blobs(0, 200)
    dislike = penalty(lambda rows, k: np.outer(np.arange(200) % 2, np.arange(k)))
    arguments = {"capacity": demand.sum() / 2.95, "rules": dislike, "tol": 1e-9, **ONE_START}
    fit = {"demand": demand, "together": [(0, 1)], "apart": [(2, 3)]}
    ours = Mixture(Normal(), 3, max_iter=300, **arguments).fit(points, **fit)
    theirs = GaussianMixture(3, max_iter=300, **arguments).fit(points, **fit)
    assert np.array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose([mean for mean, _ in ours.parameters_], theirs.means_, atol=1e-3)
    np.testing.assert_allclose(ours.prices_, theirs.prices_, atol=1e-3)
    assert ours.lower_bound_ == pytest.approx(theirs.lower_bound_)
    assert b"argmax" in build_payload([Run(ours.history_)])
    with pytest.raises(InputError, match="n_parameters"):
        ours.bic(points)


@pytest.mark.parametrize("component", [StudentT(df=4), Poisson()], ids=["t", "Poisson"])
def test_scikit_learns_checks_pass(component):
    model = Mixture(component, 2, init_params="k-means++", max_iter=3)
    assert sum(each["status"] == "passed" for each in check_estimator(model, on_skip=None)) > 35


def test_one_t_is_the_maximum_of_scipys_likelihood():
    points = stats.t(3, 5, 2).rvs((300, 1), random_state=0)
    model = Mixture(StudentT(), tol=1e-10).fit(points)
    best = minimize(lambda p: -stats.t.logpdf(points, *p).sum(), [3, 5, 2], method="Nelder-Mead")
    mean, scale, df = model.parameters_[0]
    np.testing.assert_allclose([df, mean[0], np.sqrt(scale[0, 0])], best.x, rtol=5e-3)
    assert model.bic(points) == pytest.approx(2 * best.fun + 3 * np.log(300))
    assert worst_fall(model.history_) < 1e-9


def test_heavy_tails_do_not_hide_the_groups():
    truth = np.arange(3).repeat(100)
    tails = stats.multivariate_t(shape=np.eye(2), df=1.5).rvs(300, random_state=0)
    points = tails + 14 * np.eye(3, 2)[truth]
    model = Mixture(StudentT(), 3, random_state=0).fit(points)
    assert adjusted_rand_score(truth, model.labels_) > 0.85
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(points), model.labels_)


def test_poisson_finds_rates_of_which_some_are_zero():
    rates = np.array([[0, 6, 300], [5, 0, 300], [5, 6, 300]])
    counts = np.random.default_rng(0).poisson(rates.repeat(100, axis=0))
    model = Mixture(Poisson(), 3, random_state=0).fit(counts)
    found = sorted(model.parameters_, key=lambda own: own[0] - own[1])
    np.testing.assert_allclose(found, rates[[0, 2, 1]], rtol=0.15, atol=0.1)
    each = [stats.poisson(own).logpmf(counts).sum(axis=1) for own in model.parameters_]
    expected = logsumexp(each, axis=0, b=model.weights_[:, None])
    np.testing.assert_allclose(model.score_samples(counts), expected)


class Unsummed(Poisson):
    def log_density(self, X, parameters):
        return X


class Broken(Poisson):
    def log_density(self, X, parameters):
        return X[:, 0] * np.nan


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Mixture(3), "is a distribution"),
        (Mixture(Unsummed()), r"Unsummed\.log_density must return one number"),
        (Mixture(Broken()), "returned nan for row 0"),
        (Mixture(Poisson(), 2, rules="hold 1 at 1, 2, 3, 4"), "in the component's fit"),
        (Mixture(StudentT(df=0)), "Set df"),
    ],
)
def test_a_faulty_component_is_named(model, words):
    with pytest.raises(InputError, match=words):
        model.fit(IRIS)


def test_demand_may_name_a_column_of_x_which_is_then_no_feature():
    frame = pd.DataFrame(IRIS, columns=list("abcd")).assign(kg=1 + SPECIES)
    model = KMeans(3, capacity=110, random_state=0).fit(frame, demand="kg")
    apart = KMeans(3, capacity=110, random_state=0).fit(IRIS, demand=1 + SPECIES)
    assert np.array_equal(model.labels_, apart.labels_)
    assert np.array_equal(model.predict(frame), model.predict(frame.drop(columns="kg")))
    assert np.array_equal(
        model.predict(frame[:20], demand="kg"), apart.predict(IRIS[:20], demand=np.ones(20))
    )
    with pytest.raises(InputError, match="X has no column 'kilos'"):
        model.fit(frame, demand="kilos")


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_labels_and_groups_may_be_text(dtype):
    names = pd.Series(np.array(["setosa", "versicolor", "virginica"])[SPECIES[::-1]], dtype=dtype)
    some, model = names.where(np.arange(150) % 10 == 0), KMeans(3, random_state=0)
    model.fit(IRIS[::-1], labels=some)
    assert (model.classes_[model.labels_] == names).mean() > 0.85
    groups = pd.Series(["a", None, "", "b"] + [None] * 144 + ["a", "b"], dtype=dtype)
    labels = model.fit_predict(IRIS, together=groups)
    assert (labels[0], labels[3]) == (labels[148], labels[149])
    assert labels[1] == labels[2] == labels[10]
    with pytest.raises(InputError, match="3 different names"):
        KMeans(2).fit(IRIS, labels=some)
