"""Outliers, far-apart groups, rows without weight, and pandas objects that mislead."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from roundsman import GaussianMixture, InputError, KMeans, penalty, rule, update
from tests.mixture.cases import COVARIANCE_TYPES, blobs, worst_fall

both = pytest.mark.parametrize("estimator", [GaussianMixture, KMeans])
IRIS, SPECIES = load_iris(return_X_y=True)
PARCELS = pd.DataFrame(blobs(2)[0], columns=["x", "y"]).assign(kg=blobs(2)[1] + 1)
PLACES, MOST = PARCELS[["x", "y"]], PARCELS.kg.sum() / 3.9


def agreement(model, points, truth=SPECIES, **fit):
    labels = model.set_params(random_state=0).fit_predict(points, **fit)
    return adjusted_rand_score(truth, labels[: len(truth)])


@pytest.mark.parametrize(
    "outliers",
    [
        [[99999] * 4],
        [[5, 3, -1e9, 1]],
        np.random.default_rng(0).normal(1e6, 0.3, (30, 4)),
    ],
    ids=["one", "in one feature", "thirty"],
)
def test_outliers_leave_the_groups_as_they_were(outliers):
    points = np.vstack([IRIS, outliers])
    model = GaussianMixture(4)
    assert agreement(model, points) > 0.9
    assert worst_fall(model.history_) < 1e-6
    if len(outliers) < 3:
        assert agreement(GaussianMixture(3, noise=True), points) > 0.85
        assert agreement(GaussianMixture(4, prior_strength=1), points) > 0.85


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize("n_cities", [2, 6])
def test_districts_of_far_apart_cities_are_told_apart(covariance_type, n_cities):
    random = np.random.default_rng(0)
    cities = random.uniform(-80, 80, (n_cities, 2)).repeat(2, axis=0)
    truth = np.arange(2 * n_cities).repeat(60)
    centres = cities + np.resize([[0, 0], [0.06, 0.05]], cities.shape)
    model = GaussianMixture(2 * n_cities, covariance_type=covariance_type)
    assert agreement(model, random.normal(centres[truth], 0.008), truth) > 0.99


def test_a_component_on_two_far_rows_stays_positive_definite():
    points = np.vstack([IRIS, [[1e7] * 4, [1.1e7] * 4]])
    model = GaussianMixture(4, means_init=points[[0, 60, 120, 150]])
    assert model.fit_predict(points)[150:].tolist() == [3, 3]


def test_the_floor_follows_each_features_unit():
    points, units = np.vstack([IRIS, [99999] * 4]), np.array([1e-6, 1, 1e3, 7])
    plain, scaled = (GaussianMixture(1).fit(each) for each in (points, points * units + 5 * units))
    floors = [model.history_[-1].model.floor for model in (plain, scaled)]
    np.testing.assert_allclose(floors[0] * units**2, floors[1], rtol=1e-6)
    assert floors[0].max() < 1e-5


@both
@pytest.mark.parametrize("weight", [0, 1e-20])
@pytest.mark.parametrize(
    "labels", [None, np.append(np.where(np.arange(150) % 10, -1, SPECIES), -1)]
)
def test_a_limit_that_does_not_bind_changes_nothing(estimator, weight, labels):
    points, weights = np.vstack([IRIS, [99999] * 4]), np.append(np.ones(150), weight)
    if labels is not None:
        weights[-1] = 0
    free, limited = (
        estimator(3, capacity=capacity, random_state=0).fit(points, None, weights, labels=labels)
        for capacity in (None, 1e6)
    )
    assert np.array_equal(free.labels_, limited.labels_)
    np.testing.assert_allclose(*(each.history_[-1].mixture.means for each in (free, limited)))
    assert adjusted_rand_score(SPECIES, free.labels_[:150]) > 0.7


@both
@pytest.mark.parametrize("limits", [{"capacity": 67}, {"rules": "66 <= count() <= 68"}])
def test_rows_without_weight_take_room_and_move_no_mean(estimator, limits):
    points = np.vstack([IRIS, np.random.default_rng(0).normal(0, 1e4, (50, 4))])
    model = estimator(3, **limits)
    weights = np.arange(200) < 150
    assert agreement(model, points, sample_weight=weights, together=[(0, 199), (197, 198)]) > 0.5
    assert 66 <= model.loads_.min() <= model.loads_.max() <= 68
    assert np.abs(model.history_[-1].mixture.means).max() < 8


@both
def test_rules_never_sum_scaled_columns(estimator):
    model = estimator(4, rules=f"sum(kg) <= {MOST}", random_state=0)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    with pytest.raises(InputError, match="Pass table="):
        pipeline.fit(PARCELS)
    labels = pipeline.fit_predict(PARCELS, **{f"{estimator.__name__.lower()}__table": PARCELS})
    assert np.bincount(labels, PARCELS.kg).max() <= MOST


@pytest.mark.parametrize("name", ["demand", "Demand "])
def test_a_column_called_demand_is_summed(name):
    table, model = PARCELS.rename(columns={"kg": name}), KMeans(4, rules=f"sum(demand) <= {MOST}")
    assert np.bincount(model.fit_predict(PLACES, table=table), PARCELS.kg).max() <= MOST
    with pytest.raises(InputError, match="Pass table="):
        model.fit(table)


def test_demand_may_name_a_column_of_the_table():
    model = KMeans(4, capacity=MOST, random_state=0).fit(PLACES, demand="kg", table=PARCELS)
    assert np.array_equal(model.loads_, np.bincount(model.labels_, PARCELS.kg))
    with pytest.raises(InputError, match="no column 'kilos'"):
        model.fit(PLACES, demand="kilos", table=PARCELS)


@pytest.mark.parametrize("name", ["demand", "sample_weight", "labels", "together", "table"])
def test_indexes_that_disagree_are_refused(name):
    given = PARCELS.sort_values("kg") if name == "table" else (PARCELS.kg // 8).sort_values()
    with pytest.raises(InputError, match=f"indexes of X and {name} disagree"):
        KMeans(4).fit(PLACES, **{name: given})


def test_an_index_of_names_goes_with_a_default_one():
    named = PARCELS.rename(index="A{}".format)
    labels = KMeans(4, rules="apart A0, A1, A2, A3").fit_predict(PLACES, table=named)
    assert sorted(labels[:4]) == [0, 1, 2, 3]
    with pytest.raises(InputError, match="table and demand disagree"):
        KMeans(4).fit(PLACES.to_numpy(), table=named, demand=named.kg.sort_values())


@both
@pytest.mark.parametrize("rules", [None, "pin 5 to 1"])
def test_soft_links_go_with_noise_and_limits(estimator, rules):
    points = pd.DataFrame(np.vstack([IRIS, [[40] * 4, [-40] * 4]]))
    model = estimator(3, capacity=60, rules=rules, noise=True, link_penalty=500, random_state=0)
    labels = model.fit_predict(points, apart=[(0, 1), (150, 151)])
    assert labels[0] != labels[1]
    assert labels[150:].tolist() == [-1, -1]
    assert model.loads_.max() <= 60


@pytest.mark.parametrize(
    ("arguments", "free"),
    [
        ({}, 44),
        ({"covariance_type": "spherical"}, 17),
        ({"max_elongation": 1}, 17),
        ({"max_elongation": 1, "covariance_type": "tied"}, 15),
        ({"rules": "hold 1 at 5, 3.4, 1.5, 0.2"}, 40),
        ({"rules": "hold 1 at 5, 3.4, 1.5, 0.2", "fixed": "means"}, 32),
        ({"noise": True}, 45),
        ({"noise": True, "fixed": "weights"}, 42),
    ],
)
def test_the_criteria_count_the_free_parameters(arguments, free):
    model = GaussianMixture(3, random_state=0, **arguments).fit(IRIS)
    assert model.bic(IRIS) - model.aic(IRIS) == pytest.approx(free * (np.log(150) - 2))


def test_the_density_with_noise_integrates_to_one():
    points = np.append(np.random.default_rng(0).normal(size=200), [-20, 9, 30])[:, None]
    model = GaussianMixture(1, noise=True).fit(points)
    grid = np.linspace(-1000, 1000, 40_001)
    assert np.exp(model.score_samples(grid[:, None])).sum() * 0.05 == pytest.approx(1, abs=1e-3)
    assert model.score_samples(points).sum() == pytest.approx(model.history_[-1].log_likelihood)
    assert model.predict([[500]]) == -1


@pytest.mark.filterwarnings("ignore:(?s).*(fits failed|non-finite)")
def test_a_search_under_a_share_picks_a_k_that_can_be_refitted():
    points = np.random.default_rng(0).normal(np.eye(3).repeat(100, axis=0) * 9)
    model = GaussianMixture(capacity_share=80 / 300, random_state=0)
    search = GridSearchCV(
        model, {"n_components": [3, 4]}, cv=KFold(2, shuffle=True, random_state=0)
    )
    best = search.fit(points).best_estimator_
    assert (best.n_components, best.loads_.max()) == (4, 80)


def test_a_penalty_may_use_its_array_again():
    shared = np.zeros((150, 3))
    model = GaussianMixture(3, rules=penalty(lambda rows, k: shared), random_state=0).fit(IRIS)
    before = model.history_.memberships(2)
    shared[:, 0] = 100
    np.testing.assert_array_equal(model.history_.memberships(2), before)


@pytest.mark.parametrize("mark", [rule, update])
def test_the_users_words_reach_the_user(mark):
    def permit(rows):
        raise ValueError("no vehicle permit for bus stop 7")

    with pytest.raises(InputError, match=r"permit failed .* no vehicle permit for bus stop 7"):
        KMeans(3, rules=mark(permit)).fit(IRIS)


@rule
def any_cluster(rows):
    return 0


@both
def test_a_pickle_holds_only_what_predicting_needs(estimator):
    table = pd.DataFrame({"phone": [f"+44 7700 900{n:03}" for n in range(150)]})
    model = estimator(3, capacity=55, rules=any_cluster, random_state=0).fit(IRIS, table=table)
    data = pickle.dumps(model)
    assert b"7700" not in data
    assert IRIS[0].tobytes() not in data
    loaded, new = pickle.loads(data), IRIS[::30]
    assert np.array_equal(*(m.predict(new, demand=np.ones(5)) for m in (model, loaded)))
    assert loaded.score(IRIS) == model.score(IRIS)
    assert len(copy.deepcopy(model).history_) == len(model.history_)
