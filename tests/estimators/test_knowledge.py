"""Labels, links and rules that name rows."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from roundsman import GaussianMixture, InputError, KMeans, NoPlanError, rule
from roundsman.mixture.knowledge import SoftLinks
from roundsman.model.constraints import Apart, Together

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
both = pytest.mark.parametrize("estimator", [GaussianMixture, KMeans])
IRIS, SPECIES = load_iris(return_X_y=True)
GROUPS = np.where(np.arange(150) % 50 < 8, np.arange(150) % 50, -1)  # one flower of each species


def five_of_each(classes, seed):
    random, labels = np.random.default_rng(seed), np.full(len(classes), -1)
    for each in np.unique(classes):
        labels[random.choice(np.flatnonzero(classes == each), 5, replace=False)] = each
    return labels


def digits():
    pixels, classes = load_digits(return_X_y=True)
    return PCA(15, random_state=0).fit_transform(pixels), classes


@pytest.mark.parametrize(
    ("estimator", "data", "least"),
    [
        (KMeans, lambda: (IRIS, SPECIES), 0.88),
        (GaussianMixture, lambda: (IRIS, SPECIES), 0.95),
        (GaussianMixture, digits, 0.8),
    ],
)
def test_five_labels_a_class_find_the_classes(estimator, data, least):
    points, classes = data()
    for seed in range(10):
        known = five_of_each(classes, seed)
        found = estimator(classes.max() + 1, random_state=seed).fit_predict(points, labels=known)
        assert np.array_equal(found[known >= 0], known[known >= 0])
        assert (found == classes).mean() >= least


@both
def test_pins_steer_the_start_as_labels_do(estimator):
    known = five_of_each(SPECIES, 0)
    pins = "\n".join(f"pin {row} to {label + 1}" for row, label in enumerate(known) if label >= 0)
    pinned = estimator(3, rules=pins, random_state=0).fit_predict(pd.DataFrame(IRIS))
    assert np.array_equal(pinned, estimator(3, random_state=0).fit_predict(IRIS, labels=known))


@both
def test_a_class_without_labels_still_gets_its_cluster(estimator):
    known = np.where(SPECIES == 0, -1, five_of_each(SPECIES, 1))
    found = estimator(3, n_init=3, random_state=0).fit_predict(IRIS, labels=known)
    assert np.array_equal(found == 0, SPECIES == 0)


@both
def test_hard_links_hold_as_pairs_and_as_groups(estimator):
    found = estimator(3, random_state=0).fit_predict(
        IRIS, together=[(0, 149), (149, 60)], apart=np.where(np.arange(150) // 3 == 1, 0, -1)
    )
    assert found[0] == found[149] == found[60]
    assert sorted(found[3:6]) == [0, 1, 2]


def assert_groups_hold(labels, groups):
    assert pd.Series(labels[groups >= 0]).groupby(groups[groups >= 0]).nunique().max() == 1


@both
def test_groups_follow_their_rows_through_a_pipeline_and_every_fold(estimator):
    pipeline = make_pipeline(StandardScaler(), estimator(3, random_state=0))
    given = {f"{estimator.__name__.lower()}__together": GROUPS}
    assert_groups_hold(pipeline.fit_predict(IRIS, **given), GROUPS)

    folds = KFold(3, shuffle=True, random_state=0)
    training = {tuple(IRIS[test].ravel()): train for train, test in folds.split(IRIS)}

    def score(fitted, held_out):
        assert_groups_hold(fitted[-1].labels_, GROUPS[training.pop(tuple(held_out.ravel()))])
        return 0.0

    grid = {f"{estimator.__name__.lower()}__n_init": [1]}
    search = GridSearchCV(pipeline, grid, cv=folds, scoring=score, error_score="raise")
    assert_groups_hold(search.fit(IRIS, **given).best_estimator_[-1].labels_, GROUPS)
    assert not training


def test_a_rule_binds_the_rows_that_it_names_or_is_refused():
    frame, model = pd.DataFrame(IRIS).sample(frac=1, random_state=0), KMeans(3, random_state=0)
    model.set_params(rules="together 0, 149")
    assert np.ptp(model.fit_predict(pd.DataFrame(IRIS))[[0, 149]]) == 0
    fold = frame.drop(range(1, 40))
    assert np.ptp(pd.Series(model.fit_predict(fold), fold.index)[[0, 149]]) == 0
    with pytest.raises(InputError, match="an array has no ids"):
        model.fit(IRIS[6:])
    pipeline = make_pipeline(StandardScaler(), model)
    with pytest.raises(InputError, match="an array has no ids"):
        pipeline.fit(frame)
    found = pd.Series(pipeline.fit_predict(frame, kmeans__table=frame), frame.index)
    assert found[0] == found[149]

    model.set_params(rules="together 0, 60")
    for data, words in ((IRIS, "has no ids"), (pd.DataFrame(IRIS), "No row has the id 0")):
        with pytest.raises(InputError, match=words):
            cross_validate(model, data, cv=3, error_score="raise")
    with pytest.raises(InputError, match="pairs of positions"):
        cross_validate(KMeans(3), frame, params={"apart": [(0, 1)]}, error_score="raise")


@both
def test_a_soft_link_gives_way_where_it_costs_too_much(estimator):
    plain = estimator(3, random_state=0).fit(IRIS)
    leaders = plain.history_.log_memberships(-1, 2)
    unsure = int(leaders[1][:, 1].argmax())
    partner = int(
        np.flatnonzero((plain.labels_ == leaders[0][unsure, 1]) & (leaders[1][:, 1] < -6))[0]
    )
    pairs = [(unsure, partner), (0, 117)]

    def fitted(price):
        return estimator(3, random_state=0, link_penalty=price).fit(IRIS, together=pairs)

    assert np.array_equal(fitted(0).labels_, plain.labels_)
    cheap, dear = fitted(3).labels_, pickle.loads(pickle.dumps(fitted(1e5))).labels_
    assert (cheap[unsure] == cheap[partner], cheap[0] == cheap[117]) == (True, False)
    assert (dear[unsure] == dear[partner], dear[0] == dear[117]) == (True, True)


@both
def test_soft_links_may_contradict_each_other_and_keep_a_capacity(estimator):
    links = {"together": [(0, 1)], "apart": [(0, 1), (2, 3)]}
    model = estimator(3, capacity=52, random_state=0, link_penalty=1e4).fit(IRIS, **links)
    assert model.labels_[2] != model.labels_[3]
    assert np.bincount(model.labels_).max() <= 52
    with pytest.raises(NoPlanError, match="must both share a cluster and not"):
        estimator(3).fit(IRIS, **links)


@pytest.mark.parametrize("seed", range(20))
def test_no_single_row_can_improve_on_the_soft_labels(seed):
    random = np.random.default_rng(seed)
    together, apart = (np.array([0, 1, 2]), np.array([3, 4])), (np.array([2, 3, 5]),)
    links = SoftLinks(tuple(Together("", rows) for rows in together), (Apart("", *apart),), 1.5)
    scores = 2 * random.normal(size=(6, 3))

    def worth(labels):
        def sharing(kind):
            return [a == b for rows in kind for a, b in itertools.combinations(labels[rows], 2)]

        broken = sharing(together).count(False) + sharing(apart).count(True)
        return scores[np.arange(6), labels].sum() - 1.5 * broken

    best = links.best_labels(scores, scores.argmax(axis=1))
    for row, label in itertools.product(range(6), range(3)):
        assert worth(np.where(np.arange(6) == row, label, best)) <= worth(best) + 1e-9


def test_a_group_moves_whole_where_no_row_would_go_first():
    links = SoftLinks((Together("", np.arange(3)),), (), 10.0)
    start = np.zeros(3, dtype=int)
    assert links.best_labels(np.array([[1.0, 0], [1, 0], [0, 3]]), start).tolist() == [1, 1, 1]
    assert links.best_labels(np.array([[1.0, 0], [1, 0], [0, 1]]), start).tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("fit", "words"),
    [
        ({"labels": [0, 1]}, "each of the 150 rows"),
        ({"labels": SPECIES + 1}, "Row 100 has the label 3"),
        ({"labels": SPECIES * np.nan}, "-1 and not NaN"),
        ({"together": [(0, 150)]}, "from 0 to 149"),
        ({"together": [0, 149]}, r"shape \(n, 2\)"),
        ({"apart": [(4, 4)]}, "apart from itself"),
    ],
)
def test_bad_knowledge_is_named(fit, words):
    with pytest.raises(InputError, match=words):
        KMeans(3).fit(IRIS, **fit)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (KMeans(0), "n_clusters"),
        (KMeans(2, random_state=-1), "random_state"),
        (KMeans(2, init=np.zeros((3, 4))), "^init must have shape"),
        (GaussianMixture(2, init_params="best"), "init_params"),
        (GaussianMixture(2, rules="pin 3 to 4"), "no cluster 4: there are only 2"),
        (GaussianMixture(2, rules="count() <= 70"), "rows come to 150.* clusters"),
        (GaussianMixture(2, rules="apart 1, 2, 3"), "3 separate clusters"),
        (GaussianMixture(2, rules="apart 1,"), "a row's id"),
        (GaussianMixture(2, rules="hold 3 at 1, 2, 3, 4"), "no cluster 3 to hold"),
        (GaussianMixture(2, means_init=np.zeros((3, 4))), "^means_init must have shape"),
        (GaussianMixture(2, rules=rule(lambda rows: None)), "a legal cluster"),
    ],
)
def test_errors_speak_of_rows_clusters_and_parameters(model, words):
    with pytest.raises((InputError, NoPlanError), match=words) as raised:
        model.fit(pd.DataFrame(IRIS))
    assert not {"vehicle", "trip", "stop"} & set(str(raised.value).replace("s ", " ").split())
