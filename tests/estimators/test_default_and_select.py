"""The default fit, and `select`."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn import mixture
from sklearn.datasets import load_iris, load_wine

from benchmarks.hard_mixtures import make_case
from roundsman import GaussianMixture, InputError, NoPlanError, plots, select
from tests.mixture.cases import blobs

IRIS, SPECIES = load_iris(return_X_y=True)
# mclust 6.1.3's BIC for iris with one and two components, in scikit-learn's sign.
MCLUST = {
    "EII": (1804.085, 1123.412),
    "VII": (1804.085, 1012.235),
    "EEI": (1522.12, 1042.968),
    "VEI": (1522.12, 956.282),
    "EVI": (1522.12, 1007.308),
    "VVI": (1522.12, 857.551),
    "EEE": (829.978, 688.097),
    "VEE": (829.978, 656.327),
    "EVE": (829.978, 657.226),
    "VVE": (829.978, 605.184),
    "EEV": (829.978, 644.6),
    "VEV": (829.978, 561.728),
    "EVV": (829.978, 658.331),
    "VVV": (829.978, 574.018),
}


def shortfall(model, case, points=None, **fit):
    """How far below EM from the true groups a default fit ends, per row."""
    points = case.points if points is None else points
    told = GaussianMixture(**model.get_params() | case.true_start() | {"tol": 1e-5})
    return told.fit(points, **fit).lower_bound_ - model.fit(points, **fit).lower_bound_


@pytest.mark.parametrize("name", ["rails", "star", "spikes", "scales"])
def test_the_default_finds_the_maximum_that_one_start_misses(name):
    case = make_case(name, 100)
    assert shortfall(GaussianMixture(case.size, random_state=0), case) < 0.005
    assert shortfall(GaussianMixture(case.size, random_state=0, init_params="kmeans"), case) > 0.02


@pytest.mark.parametrize("under", ["capacities", "links", "weights", "noise", "gaps"])
def test_the_search_works_under(under):
    case, random = make_case("rails", 101), np.random.default_rng(0)
    model, points, fit = GaussianMixture(6, random_state=0), case.points, {}
    if under == "capacities":
        model.capacity = 150
    elif under == "links":
        fit["together"] = np.where(np.arange(900) < 30, case.truth, -1)
    elif under == "weights":
        fit["sample_weight"] = random.integers(0, 4, 900)
    elif under == "noise":
        model.noise, points = True, np.vstack([points, random.uniform(-100, 200, (25, 2))])
    else:
        points = np.where(random.random(points.shape) < 0.1, np.nan, points)
    assert shortfall(model, case, points, **fit) < 0.005


def test_unequal_capacities_go_to_the_groups_that_need_them():
    points = np.random.default_rng(0).normal(np.repeat([[0, 0], [9, 0], [0, 9]], [20, 90, 50], 0))
    model = GaussianMixture(3, capacity=[55, 25, 95], random_state=0).fit(points)
    assert model.loads_.tolist() == [50, 20, 90]


def test_each_move_is_a_labelled_step_after_which_em_ends_higher():
    model = GaussianMixture(6, random_state=0).fit(make_case("rails", 100).points)
    history = model.history_
    moves = [index for index, step in enumerate(history) if step.kind == "split"]
    assert moves
    assert all("merged" in history[index].note for index in moves)
    assert (np.diff([history[index - 1].objective for index in [*moves, 0]]) > 0).all()
    assert all(b.objective >= a.objective - 1e-8 for a, b in pairwise(history) if b.kind != "split")
    assert model.n_iter_ == sum(step.kind == "M" for step in history)


def test_threads_and_the_order_of_the_rows_change_nothing():
    points = make_case("jumble in 8", 0).points
    one, three = (GaussianMixture(9, random_state=0, threads=n).fit(points) for n in (1, 3))
    assert np.array_equal(one.covariances_, three.covariances_)
    reverse = GaussianMixture(9, random_state=0).fit(points[::-1])
    assert np.array_equal(reverse.labels_[::-1], one.labels_)


def test_many_rows_are_searched_on_a_sample_and_fitted_whole():
    case = make_case("rails", 102)
    points = np.random.default_rng(0).normal(case.points.repeat(20, axis=0), 0.05)
    model = GaussianMixture(6, random_state=0)
    assert shortfall(model, case, points) < 0.005
    assert model.history_[-1].counts.sum() == pytest.approx(18_000)


@pytest.mark.parametrize("seed", range(2))
def test_a_collapsed_component_never_wins(seed):
    assert GaussianMixture(3, random_state=seed).fit(IRIS).bic(IRIS) == pytest.approx(580.84, 1e-5)
    rounded = GaussianMixture(4, random_state=seed).fit(np.round(blobs(seed)[0]))
    assert np.linalg.eigvalsh(rounded.covariances_).min() > 1e-3


def test_wine_is_likelier_than_mclusts():
    wine = load_wine().data
    scores = [GaussianMixture(3, random_state=seed).fit(wine).score(wine) for seed in range(5)]
    assert np.median(scores) * len(wine) >= -2788.4


def test_a_warm_start_goes_on_as_scikit_learns_does():
    start = {"means_init": IRIS[[0, 60, 120]], "weights_init": [0.3, 0.3, 0.4], "reg_covar": 0}
    start |= {"precisions_init": np.tile(np.eye(4), (3, 1, 1)), "warm_start": True, "max_iter": 2}
    ours, theirs = (each(3, tol=0, **start) for each in (GaussianMixture, mixture.GaussianMixture))
    for model in (ours, theirs) * 3:
        with pytest.warns(UserWarning, match="converge"):
            model.fit(IRIS)
    np.testing.assert_allclose(ours.covariances_, theirs.covariances_, rtol=1e-6)
    with pytest.raises(InputError, match="warm_start"):
        ours.fit(IRIS[:, :2])


def test_select_agrees_with_mclust_on_iris():
    found = select(IRIS, range(1, 4), random_state=0)
    table = found.table.pivot(index="covariance_type", columns="n_components", values="bic")
    for name, recorded in MCLUST.items():
        if name == "VVE":  # mclust stops short of the maximum
            assert table.loc[name, 2] < recorded[1]
        else:
            np.testing.assert_allclose(table.loc[name, [1, 2]], recorded, atol=0.02)
    assert (found.best.covariance_type, found.best.n_components) == ("VEV", 2)
    assert found.best.bic(IRIS) == pytest.approx(found.table["bic"][0]) == pytest.approx(561.7285)
    assert found.best.covariances_.shape == (2, 4, 4)
    curves = [trace for trace in plots.selection_figure(found).data if trace.name]
    assert {trace.name: list(trace.y) for trace in curves} == table.T.to_dict("list")


def test_icl_charges_for_rows_between_clusters():
    points = np.random.default_rng(0).normal(np.repeat([0, 2.6], 300))[:, None]
    by_bic, by_icl = (
        select(points, [1, 2], "EII", each, random_state=0) for each in ("bic", "icl")
    )
    assert (by_bic.best.n_components, by_icl.best.n_components) == (2, 1)
    doubt = -2 * np.log(by_bic.best.predict_proba(points).max(axis=1)).sum()
    assert by_bic.table["icl"][0] == pytest.approx(by_bic.table["bic"][0] + doubt)


def test_select_finds_the_true_k_where_a_few_starts_miss_it():
    case = make_case("star", 0)
    assert select(case.points, range(3, 8), ["EEV"], random_state=0).best.n_components == 4


def test_select_gives_no_component_to_an_ordinary_row():
    case = make_case("sheets", 1)
    assert select(case.points, range(5, 9), "VEE", random_state=0).best.n_components == 5


def test_select_is_the_same_on_an_executor():
    with ThreadPoolExecutor(2) as pool:
        tables = [select(IRIS, 1, random_state=0, **on).table for on in ({}, {"executor": pool})]
    pd.testing.assert_frame_equal(*tables)


def test_select_passes_over_a_k_that_cannot_hold_the_demand():
    found = select(IRIS, [1, 2], "EII", capacity=200, demand=np.full(150, 2), random_state=0)
    assert found.best.loads_.max() <= 200
    assert "can hold 200" in found.table["note"].iloc[-1]
    with pytest.raises(NoPlanError, match="No K"):
        select(IRIS, [1, 2], "EII", capacity=10)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"criterion": "aic"}, "'bic' or 'icl'"),
        ({"covariance_type": "XYZ"}, "covariance_type"),
        ({"n_components": []}, "at least one"),
        ({"n_components": [0, 1]}, "n_components"),
        ({"n_components": 200}, "too few"),
    ],
)
def test_select_names_a_bad_argument(arguments, words):
    with pytest.raises(InputError, match=words):
        select(IRIS, **arguments)
