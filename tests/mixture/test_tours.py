"""The mixture of tours: its objective, its springs, its schedule and its rules."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import logsumexp, xlogy
from scipy.stats import norm

from roundsman._support import clock
from roundsman.errors import InputError
from roundsman.mixture.fitting import cluster, fit_mixture
from roundsman.mixture.models import tours as model
from roundsman.mixture.models.tours import ToursModel, at_rest, legs
from roundsman.mixture.options import FitOptions
from tests.mixture.cases import RULE_KINDS, blobs, capacity, dense, rules_of_kind

K, DEPOT = 4, np.array([1.0, -2.0])
OPTIONS = FitOptions(K, "tours", depots=DEPOT, max_iter=24)


def assert_rises_between_labelled_steps(history):
    for before, after in pairwise(history):
        if after.kind in ("E", "M"):
            assert after.objective >= before.objective - 1e-7 * abs(before.objective)


@pytest.mark.parametrize("kind", RULE_KINDS)
def test_the_objective_rises_and_the_limits_hold(kind):
    points, demand = blobs(0, 120)
    rules = rules_of_kind(kind, demand, K)
    history = fit_mixture(points, OPTIONS, rules)
    assert_rises_between_labelled_steps(history)
    assert history[-1].mixture.progress == 1
    shares = dense(history, -1)
    for limit in rules.limits:
        loads, error = limit.values @ shares, 2e-3 * np.abs(limit.values).sum() / K
        assert (limit.lower - error <= loads).all()
        assert (loads <= limit.upper + error).all()
    for ban in rules.bans:
        assert not shares[np.ix_(ban.stops, ~ban.allowed)].any()


@pytest.mark.parametrize("held", [{}, {1: np.array([3.0, 3.0])}])
def test_the_objective_keeps_rising_at_one_sigma(monkeypatch, held):
    monkeypatch.setattr(ToursModel, "next_stage", lambda *_: None)
    points, demand = blobs(1, 120, n_features=3)
    weights = np.random.default_rng(0).integers(0, 4, 120).astype(float)
    options = replace(OPTIONS, held_means=held)
    history = fit_mixture(points, options, capacity(demand, K), sample_weight=weights)
    assert {step.kind for step in history} == {"start", "E", "M"}
    assert_rises_between_labelled_steps(history)
    assert history[-1].objective > history[0].objective + 1


def test_the_objective_is_the_bound_plus_the_prior():
    points, demand = blobs(2, 90, n_features=3)
    history = fit_mixture(points, OPTIONS, capacity(demand, K, fill=0.99))
    index = next(i for i, step in enumerate(history) if (step.kind, step.iteration) == ("E", 9))

    def log_joint(tours):
        on_map = norm.logpdf(points[:, None, None, :2], tours.beads, tours.sigma).sum(axis=3)
        further = norm.logpdf(points[:, 2:], tours.means[:, 2], tours.feature_sigma)
        return np.log(tours.shares) + on_map + further[:, :, None]

    step, tours = history[index], history[index].mixture
    joint = log_joint(tours)
    by_ring = logsumexp(joint, axis=2)
    np.testing.assert_allclose(tours.log_joint(points), by_ring)
    np.testing.assert_allclose(tours.log_density(points), logsumexp(by_ring, axis=1), atol=1e-6)
    assert step.log_likelihood == pytest.approx(logsumexp(by_ring, axis=1).sum())

    shares = dense(history, index)[:, :, None] * np.exp(joint - by_ring[:, :, None])
    for each in history[index : index + 2]:
        tours = each.mixture
        prior = -model.TENSION / tours.sigma * legs(tours.paths, model.SLACK * tours.sigma).sum()
        bound = (shares * log_joint(tours) - xlogy(shares, shares)).sum()
        assert each.objective == pytest.approx(bound + prior, rel=1e-4)


def test_the_springs_rest_where_a_dense_solver_puts_them():
    random = np.random.default_rng(0)
    paths, targets = random.normal(size=(3, 9, 2)), random.normal(size=(3, 7, 2))
    grips = random.integers(0, 3, (3, 7)).astype(float)
    expected = paths.copy()
    for ring, springs in enumerate(0.7 / legs(paths, 0.1)):
        matrix = np.diag(grips[ring] + springs[:-1] + springs[1:])
        matrix -= np.diag(springs[1:-1], 1) + np.diag(springs[1:-1], -1)
        pulls = grips[ring, :, None] * targets[ring]
        pulls[[0, -1]] += springs[[0, -1], None] * paths[ring, [0, -1]]
        expected[ring, 1:-1] = np.linalg.solve(matrix, pulls)
    found = at_rest(paths, 0.7 / legs(paths, 0.1), grips, targets)
    np.testing.assert_allclose(found, expected[:, 1:-1])


def test_threads_change_nothing():
    points, demand = blobs(3, 1600)
    one, three = (
        fit_mixture(points, replace(OPTIONS, max_iter=4, threads=n), capacity(demand, K))[-1]
        for n in (1, 3)
    )
    assert one.objective == three.objective
    np.testing.assert_array_equal(one.mixture.beads, three.mixture.beads)


def test_the_units_of_the_map_and_of_the_weights_change_nothing():
    points, demand = blobs(4, 100)
    plain = cluster(points, OPTIONS, capacity(demand, K))
    options, weights = replace(OPTIONS, depots=DEPOT * 1024), np.full(100, 8.0)
    scaled = cluster(points * 1024, options, capacity(demand, K), sample_weight=weights)
    np.testing.assert_array_equal(scaled[-1].labels, plain[-1].labels)


@pytest.mark.parametrize("budget", [{"max_iter": 1}, {"max_iter": 7}, {"deadline": 0.0}])
def test_a_short_budget_still_reaches_the_last_sigma(budget):
    history = fit_mixture(blobs(5, 100)[0], replace(OPTIONS, n_init=2, **budget))
    fall = history[-1].mixture.sigma / history[0].mixture.sigma
    assert fall == pytest.approx(model.LAST_SIGMA / model.FIRST_SIGMA)
    assert history[-1].iteration <= 7


def test_the_schedule_ends_before_the_deadline(monkeypatch):
    tours = replace(fit_mixture(blobs(5, 50)[0], OPTIONS)[0].mixture, began=0.0)
    options, iteration = FitOptions(K, "tours", deadline=20.0), 0
    monkeypatch.setattr(clock, "now", lambda: float(iteration))
    while tours.progress < 1:
        iteration += 1
        progress = model.next_progress(tours, iteration, 50, options)
        assert progress - tours.progress == pytest.approx(1 / (20 - model.SETTLING))
        tours = replace(tours, progress=progress)


def test_each_ring_serves_the_town_of_its_own_depot():
    towns = np.array([[0.0, 0.0], [30.0, 0.0]])
    points = np.random.default_rng(0).normal(np.repeat(towns, 30, axis=0))
    last = cluster(points, FitOptions(2, "tours", depots=towns, means_init=towns + 3))[-1]
    np.testing.assert_array_equal(last.labels, np.repeat([0, 1], 30))
    np.testing.assert_array_equal(last.mixture.paths[:, -1], towns)
    assert last.mixture.lengths.max() < 30


def test_a_held_ring_passes_through_its_place():
    place = np.array([9.0, 9.0])
    for step in fit_mixture(blobs(6, 80)[0], replace(OPTIONS, held_means={2: place})):
        assert np.abs(step.mixture.beads[2] - place).sum(axis=1).min() < 1e-9
        np.testing.assert_array_equal(step.mixture.means[2], place)


def test_an_update_that_moves_a_mean_moves_its_ring():
    def north(mixture):
        mixture.means[0, 1] += 50
        return mixture

    points, once = blobs(6, 80)[0], replace(OPTIONS, max_iter=1)
    with pytest.warns(UserWarning, match="lowered the objective"):
        moved = fit_mixture(points, replace(once, updates=(("north", north),)))[2].mixture
    shifts = moved.beads - fit_mixture(points, once)[2].mixture.beads
    np.testing.assert_allclose(shifts[0], np.broadcast_to([0, 50], shifts[0].shape))
    assert not shifts[1:].any()


def test_a_further_feature_separates_stops_that_the_map_mixes():
    random = np.random.default_rng(0)
    cold = np.arange(80) % 2
    points = np.column_stack([random.normal(size=(80, 2)), 6.0 * cold])
    labels = cluster(points, replace(OPTIONS, n_components=2))[-1].labels
    assert len(set(zip(labels, cold, strict=True))) == 2


@pytest.mark.parametrize(
    "points",
    [[[1.0, -2.0]] * 6, [[5.0, 5.0]] * 3 + [[6.0, 5.0]] * 3, [[x, 0.0] for x in range(6)]],
    ids=["at the depot", "two addresses", "in a line"],
)
def test_degenerate_stops_get_legal_territories(points):
    last = cluster(np.array(points), OPTIONS, capacity(np.ones(6), K, fill=0.75))[-1]
    assert np.isfinite(last.objective)
    assert np.bincount(last.labels).max() <= 2


def test_one_column_is_no_map():
    with pytest.raises(InputError, match="two columns"):
        fit_mixture(np.arange(9.0)[:, None], OPTIONS)


def test_a_large_job_has_no_beads_on_the_way_out(monkeypatch):
    monkeypatch.setattr(model, "LARGE", 0)
    points, demand = blobs(7, 120)
    history = fit_mixture(points, replace(OPTIONS, depots=DEPOT + 500), capacity(demand, K))
    assert_rises_between_labelled_steps(history)
    assert np.abs(history[-1].mixture.beads).max() < 30
