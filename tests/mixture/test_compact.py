"""The compact mixture is EM on its stated objective."""

from dataclasses import replace
from itertools import chain, count, pairwise, repeat

import numpy as np
import pytest
from scipy.special import softmax, xlogy

from roundsman._support import clock
from roundsman._support.progress import Progress
from roundsman.mixture import plain
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import Status
from roundsman.mixture.models.compact import MOST_ELONGATION, STRENGTH, TEMPERATURES
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from tests.mixture.cases import (
    COVARIANCE_TYPES,
    RULE_KINDS,
    blobs,
    capacity,
    dense,
    rules_of_kind,
    worst_fall,
)

DEPOT = np.array([20.0, 5.0])
OPTIONS = FitOptions(5, shape="compact", depots=DEPOT, max_iter=20)


def stage_starts(history):
    return [index for index, step in enumerate(history) if step.kind == "stage"]


def elongations(mixture):
    values = np.linalg.eigvalsh(mixture.covariances)
    return np.sqrt(values[:, -1] / values[:, 0])


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize(("seed", "kind"), list(enumerate(RULE_KINDS)))
def test_the_objective_never_falls_between_labelled_steps(seed, kind, covariance_type):
    points, demand = blobs(seed, 150, 2 + seed % 2)
    options = replace(OPTIONS, covariance_type=covariance_type, seed=seed, max_iter=13)
    history = fit_mixture(points, options, rules_of_kind(kind, demand, 5))
    stages = stage_starts(history)
    assert len(stages) == len(TEMPERATURES) - 1
    for first, end in pairwise([0, *stages, len(history)]):
        assert worst_fall(history[first:end]) < 1e-8


def test_memberships_and_objective_are_the_stated_ones():
    points, demand = blobs(0, 150)
    history = fit_mixture(points, OPTIONS, capacity(demand, 5))
    step, mixture = history[-1], history[-1].mixture
    log_p = plain.log_joint(points, mixture)
    shares = softmax(log_p / mixture.temperature - np.outer(demand, step.prices[0]), axis=1)
    np.testing.assert_allclose(dense(history, -1), shares, atol=1e-7)
    ratios = mixture.modes @ np.linalg.inv(mixture.covariances)
    misfit = np.trace(ratios, axis1=1, axis2=2) - np.log(np.linalg.det(ratios)) - 2
    expected = np.sum(shares * log_p - mixture.temperature * xlogy(shares, shares))
    assert step.objective == pytest.approx(expected - STRENGTH * 30 / 2 * misfit.sum(), rel=1e-6)


def test_it_opens_round_on_seeds_and_then_leans_towards_the_depot():
    points = np.random.default_rng(0).uniform(-5, 5, (300, 2))
    history = fit_mixture(points, replace(OPTIONS, max_iter=300))
    freed = stage_starts(history)[0]
    assert all(mean in points for mean in history[0].mixture.means)
    np.testing.assert_allclose([elongations(step.mixture) for step in history[:freed]], 1)
    assert "shapes are freed" in history[freed].note
    last = history[-1].mixture
    assert history.converged
    assert last.temperature == TEMPERATURES[-1]
    assert elongations(last).min() > 1.3
    assert elongations(last).max() < 1.1 * MOST_ELONGATION
    axes, outward = np.linalg.eigh(last.covariances)[1][:, :, -1], last.means - DEPOT
    assert (np.abs((axes * outward).sum(axis=1)) / np.hypot(*outward.T) > 0.95).all()


@pytest.mark.parametrize(("fill", "favoured"), [(0.5, False), (0.95, True)])
def test_only_a_tight_fleet_favours_far_territories(fill, favoured):
    points, demand = blobs(0, 150)
    mixture = fit_mixture(points, OPTIONS, capacity(demand, 5, fill))[-1].mixture
    order = np.argsort(np.hypot(*(mixture.means - DEPOT).T))
    assert (mixture.weights[order[-1]] > mixture.weights[order[0]]) == favoured


@pytest.mark.parametrize("scale", [1e-4, 1e5])
def test_units_and_bearing_make_no_difference(scale):
    points, demand = blobs(0, 150)
    turn = scale * np.array([[0.6, 0.8], [-0.8, 0.6]])
    options = replace(OPTIONS, means_init=points[:5])
    moved = replace(OPTIONS, means_init=points[:5] @ turn, depots=DEPOT @ turn)
    one = fit_mixture(points, options, capacity(demand, 5))
    other = fit_mixture(points @ turn, moved, capacity(demand * 7, 5))
    np.testing.assert_allclose(dense(other, -1), dense(one, -1), atol=1e-4)


@pytest.mark.parametrize(
    "points", [np.tile(DEPOT, (12, 1)), np.outer(np.arange(12.0), [1, 0]), np.eye(2).repeat(6, 0)]
)
def test_stops_at_one_place_or_on_a_line_are_fitted(points):
    history = fit_mixture(points, OPTIONS, capacity(np.ones(12), 5, 0.8))
    assert np.isfinite([step.objective for step in history]).all()
    assert history[-1].status is not Status.BEYOND_LIMITS


def test_a_stored_step_gives_the_same_scores():
    step = fit_mixture(blobs(0, 150)[0], OPTIONS)[-1]
    ran, model = step.mixture, step.model
    restored = model.restored(Mixture(ran.weights, ran.means, ran.covariances), ran.further())
    assert np.array_equal(model.components(restored).peaks, model.components(ran).peaks)


def test_late_in_the_budget_each_stage_takes_one_iteration(monkeypatch):
    ticks = chain([0.0], repeat(70.0))
    monkeypatch.setattr(clock, "now", lambda: next(ticks))
    history = fit_mixture(blobs(0, 150)[0], replace(OPTIONS, deadline=100.0, threads=1))
    assert [history[at].iteration for at in stage_starts(history)] == [1, 2, 3, 4, 5]


def test_a_restart_that_was_stopped_while_warm_does_not_win():
    points, reports = blobs(0, 150)[0], []
    progress = Progress(reports.append)
    whole = fit_mixture(points, OPTIONS, progress=progress)
    calls = count(-len(reports) - 2)
    progress = Progress(lambda _: next(calls) or progress.stop())
    best = fit_mixture(points, replace(OPTIONS, n_init=2), progress=progress)
    assert progress.stopping
    assert best[-1].objective == whole[-1].objective


def test_soft_memberships_are_the_posterior_whatever_the_temperature():
    points = blobs(0, 150)[0]
    history = fit_mixture(points, OPTIONS)
    territories, shares = history.soft_memberships(-1, top=5)
    posterior = softmax(plain.log_joint(points, history[-1].mixture), axis=1)
    np.testing.assert_allclose(shares, np.take_along_axis(posterior, territories, 1), atol=1e-9)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_the_ellipses_are_as_large_as_their_stops(covariance_type):
    points = np.random.default_rng(0).uniform(-10, 10, (1200, 2))
    options = FitOptions(12, shape="compact", covariance_type=covariance_type, depots=np.zeros(2))
    history = fit_mixture(points, options, capacity(np.ones(1200), 12))
    mixture, labels = history[-1].mixture, history.memberships(-1, top=1)[0][:, 0]
    offsets = points - mixture.means[labels]
    squares = np.einsum(
        "nd,nde,ne->n", offsets, np.linalg.inv(mixture.covariances)[labels], offsets
    )
    assert (squares < 1).mean() == pytest.approx(0.39, abs=0.12)
    assert (squares < 4).mean() == pytest.approx(0.86, abs=0.12)


def test_a_far_stop_leaves_the_other_territories_their_shapes():
    points, _ = blobs(1)
    options = FitOptions(5, shape="compact", depots=np.zeros(2))
    alone = fit_mixture(points, options)
    means = np.vstack([alone[0].mixture.means, [1e6, 1e6]])
    found = fit_mixture(
        np.vstack([points, means[-1]]), replace(options, n_components=6, means_init=means)
    )
    widths = [np.linalg.eigvalsh(each[-1].mixture.covariances[:5]).max() for each in (alone, found)]
    assert widths[1] < 2 * widths[0]
