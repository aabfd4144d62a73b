"""The record of a fit."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from roundsman.mixture import history as history_module
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from tests.mixture.cases import MODELS, blobs, capacity, dense, rules_of_kind


def limited_fit(model, **options):
    points, demand = blobs(0)
    options = FitOptions(5, model, **{"max_iter": 4, "tol": 0, **options})
    return fit_mixture(points.round(), options, capacity(demand, 5))


@pytest.mark.parametrize("model", MODELS)
def test_half_steps_alternate_and_an_m_step_keeps_the_memberships(model):
    history = limited_fit(model, max_iter=2)
    assert [step.kind for step in history] == ["start", "E", "M", "E", "M", "E"]
    assert [step.iteration for step in history] == [0, 0, 1, 1, 2, 2]
    assert np.array_equal(dense(history, 1), dense(history, 2))
    shares = dense(history, 2)
    centres = shares.T @ history.points / shares.sum(axis=0)[:, None]
    np.testing.assert_allclose(history[2].mixture.means, centres, atol=1e-8)
    assert history[3].mixture is history[2].mixture


@pytest.mark.parametrize("model", MODELS)
def test_the_start_shows_the_loads_before_any_price(model):
    history = limited_fit(model)
    limit = history[0].constraints.limits[0]
    assert not history[0].prices.any()
    assert history[0].loads.max() > limit.upper[0]
    np.testing.assert_allclose(limit.values @ dense(history, 0), history[0].loads[0])


@pytest.mark.parametrize("kind", ["capacity", "all kinds"])
@pytest.mark.parametrize("model", MODELS)
def test_some_rows_have_the_memberships_that_they_have_among_all(model, kind):
    points, demand = blobs(1)
    history = fit_mixture(
        points.round(), FitOptions(5, model, max_iter=3), rules_of_kind(kind, demand, 5)
    )
    territories, shares = history.memberships(-1, top=2)
    for rows in (np.arange(299, 0, -3), np.array([5, 5, 60]), np.array([], dtype=int)):
        some = history.memberships(-1, top=2, rows=rows)
        assert np.array_equal(some[0][some[1] > 1e-9], territories[rows][some[1] > 1e-9])
        np.testing.assert_allclose(some[1], shares[rows], atol=1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_log_memberships_are_the_priced_posterior(model):
    history = limited_fit(model)
    step = history[-1]
    temperature = 2 * step.mixture.covariances[0, 0, 0] if model == "kmeans" else 1
    charges = np.outer(step.constraints.limits[0].values, step.prices[0]) / temperature
    expected = log_softmax(step.mixture.log_joint(history.points) - charges, axis=1)
    territories, found = history.log_memberships(-1, top=99)
    np.testing.assert_allclose(found, np.take_along_axis(expected, territories, 1), atol=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_only_a_ban_gives_minus_infinity(model):
    points, demand = blobs(1)
    history = fit_mixture(
        points, FitOptions(5, model, max_iter=3), rules_of_kind("all kinds", demand, 5)
    )
    banned = np.isinf(history.log_memberships(-1, top=5)[1]).sum(axis=1)
    assert (banned[[0, 1, 5, 9]] == 4).all()
    assert (banned[20:50] == 3).all()
    assert banned.sum() == 4 * 4 + 30 * 3


@pytest.mark.parametrize("model", MODELS)
def test_labels_come_first(model):
    history, labels = limited_fit(model), np.arange(300) % 5
    history = history.extended([replace(history[-1], kind="round", labels=labels)])
    territories, shares = history.memberships(-1, top=3)
    assert np.array_equal(territories[:, 0], labels)
    assert (shares == [1, 0, 0]).all()
    assert all(len(set(row)) == 3 for row in territories.tolist())


def test_a_long_history_is_thinned_to_its_bound(monkeypatch):
    whole = limited_fit("gmm", max_iter=60)
    monkeypatch.setattr(history_module, "MEMORY_BOUND", 30 * whole[-1].nbytes)
    thin = limited_fit("gmm", max_iter=60)
    labelled = replace(thin[-1], kind="round", labels=np.zeros(300, dtype=int))
    for history in (thin, thin.extended([labelled] * 40)):
        assert sum(step.nbytes for step in history) <= history_module.MEMORY_BOUND
        assert history[0].kind == "start"
        assert history[-1].objective == whole[-1].objective
    assert 10 < len(thin) <= 30


def test_without_history_the_start_and_the_end_are_kept():
    whole, brief = limited_fit("gmm"), limited_fit("gmm", keep_history=False)
    assert [step.objective for step in brief] == [whole[0].objective, whole[-1].objective]


@pytest.mark.parametrize("model", MODELS)
def test_a_history_survives_pickling(model):
    history = limited_fit(model)
    copy = pickle.loads(pickle.dumps(history))
    assert np.array_equal(dense(copy, 3), dense(history, 3))
    assert copy[3].log_likelihood == history[3].log_likelihood


@pytest.mark.parametrize("model", MODELS)
def test_no_array_of_stops_by_territories_is_made(model):
    points, _ = blobs(2, 20_000)
    limited_fit(model).memberships(-1)
    tracemalloc.start()
    fit_mixture(points, FitOptions(400, model, init="random", max_iter=2)).memberships(-1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 400
