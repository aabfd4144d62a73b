"""What must not change a fit, awkward stops, and how a fit starts and ends."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.datasets import load_iris

from roundsman._support import clock
from roundsman._support.progress import Progress
from roundsman.errors import CancelledError, InputError
from roundsman.mixture.fitting import fit_mixture, resume
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints
from tests.mixture.cases import COVARIANCE_TYPES, MODELS, blobs, capacity, dense, worst_fall

GRID = np.array([(x, y) for x in range(5) for y in range(5)], dtype=float)
VARIANTS = [("kmeans", "full")] + [("gmm", name) for name in COVARIANCE_TYPES]


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize(("model", "covariance_type"), VARIANTS)
def test_units_and_offsets_change_nothing(model, covariance_type, limited):
    points, demand = blobs(0, 200)
    points = np.round(points * 4)
    shifted = points + np.array([450_000, 5_400_000])
    rules = capacity(demand, 5) if limited else Constraints()
    options = FitOptions(5, model, covariance_type, max_iter=8, n_init=2)
    expected = dense(fit_mixture(points, options, rules), -1)
    for same in (points * 1e-6, points * 1e6, shifted, shifted.astype(np.float32)):
        np.testing.assert_allclose(
            dense(fit_mixture(same, options, rules), -1), expected, atol=1e-4
        )


@pytest.mark.parametrize("seed", range(5))
def test_units_do_not_decide_ties_on_a_grid(seed):
    options = FitOptions(4, "kmeans", seed=seed)
    fits = [dense(fit_mixture(GRID * unit, options), -1) for unit in (1, 1e-6, 0.1, 1e6)]
    assert all(np.array_equal(fit, fits[0]) for fit in fits)


@pytest.mark.parametrize("model", MODELS)
def test_the_unit_of_demand_changes_nothing(model):
    points, demand = blobs(1)
    options = FitOptions(5, model, max_iter=15)
    kilos, grams = (fit_mixture(points, options, capacity(demand * unit, 5)) for unit in (1, 1e3))
    np.testing.assert_allclose(dense(grams, -1), dense(kilos, -1), atol=1e-5)


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_threads_change_not_a_bit(model, limited):
    points, demand = blobs(2, 12_000)
    rules = capacity(demand, 8) if limited else Constraints()
    one, *others = (
        fit_mixture(points, FitOptions(8, model, max_iter=4, threads=threads), rules)
        for threads in (1, 2, 5)
    )
    for other in others:
        assert [step.objective for step in other] == [step.objective for step in one]
        assert np.array_equal(other[-1].mixture.means, one[-1].mixture.means)


def test_fits_at_the_same_time_do_not_mix():
    def fit(seed):
        points, demand = blobs(seed, 4500)
        options = FitOptions(6, MODELS[seed % 2], max_iter=3, threads=2)
        return fit_mixture(points, options, capacity(demand, 6))[-1].objective

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fit, range(8))) == list(map(fit, range(8)))


AWKWARD = {
    "a line": (np.arange(8.0)[:, None] * [1e5, 2e5], 2),
    "one stop": (np.array([[3.0, 4.0]]), 1),
    "a territory for each stop": (blobs(0, 7)[0], 7),
    "more territories than stops": (blobs(0, 3)[0], 5),
    "more territories than places": (np.array([[2.0, 2]] * 4 + [[7.0, 1]] * 2), 3),
    "one place": (np.full((9, 2), 0.1), 2),
    "a constant feature": (np.column_stack([np.arange(12.0), np.full(12, 5.0)]), 3),
    "a thousandth apart": (np.arange(6)[:, None] * [0.001, 0.001] + 40, 2),
    "an outlier": (np.vstack([blobs(0, 50)[0], [[1e7, -1e7]]]), 3),
}


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize(("model", "covariance_type"), VARIANTS)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_stops_give_a_finite_fit_that_never_falls(name, model, covariance_type, limited):
    points, n_territories = AWKWARD[name]
    rules = capacity(np.ones(len(points)), n_territories, 0.9) if limited else Constraints()
    options = FitOptions(n_territories, model, covariance_type, tol=1e-9, max_iter=30)
    history = fit_mixture(points, options, rules)
    assert np.isfinite([history[-1].objective, history[-1].log_likelihood]).all()
    assert np.linalg.eigvalsh(history[-1].mixture.covariances).min() > 0
    np.testing.assert_allclose(dense(history, -1).sum(axis=1), 1, rtol=1e-6)
    assert worst_fall(history) < 1e-9


@pytest.mark.parametrize("model", MODELS)
def test_restarts_keep_the_whole_of_the_best_run(model):
    options = FitOptions(4, model, init="random", max_iter=5)
    seeds = [replace(options, seed=seed) for seed in range(8)]
    options = min(seeds, key=lambda seeded: fit_mixture(GRID, seeded)[-1].objective)
    runs = [fit_mixture(GRID, replace(options, n_init=n_init)) for n_init in range(1, 6)]
    objectives = [run[-1].objective for run in runs]
    assert objectives == sorted(objectives)
    assert objectives[-1] > objectives[0]
    again = fit_mixture(GRID, replace(options, means_init=runs[-1][0].mixture.means))
    assert [step.objective for step in again] == [step.objective for step in runs[-1]]
    with ThreadPoolExecutor(2) as pool:
        spread = fit_mixture(GRID, replace(options, n_init=5), executor=pool)
    assert spread[-1].objective == objectives[-1]


@pytest.mark.parametrize("model", ["gmm", "kmeans", "tours"])
@pytest.mark.parametrize("n_territories", [1, 3])
def test_workers_warm_up_only_before_a_deadline_and_it_changes_nothing(model, n_territories):
    points, demand = blobs(3, 60)
    options = FitOptions(n_territories, model, n_init=2, max_iter=3, depots=points[0])
    jobs, objectives = [], []
    for deadline in (None, clock.now() + 3600):
        with ThreadPoolExecutor(2) as pool:
            pool.submit = Mock(wraps=pool.submit)
            timed, limits = replace(options, deadline=deadline), capacity(demand, n_territories)
            objectives.append(fit_mixture(points, timed, limits, executor=pool)[-1].objective)
        jobs.append(pool.submit.call_count)
    assert jobs == [2, 4]
    assert objectives[0] == objectives[1]


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_a_seed_gives_both_models_one_start(init):
    points, demand = blobs(3)

    def start(model, seed):
        options = FitOptions(6, model, init=init, seed=seed, max_iter=0)
        return fit_mixture(points, options, capacity(demand, 6))[0].mixture.means

    assert np.array_equal(start("gmm", 1), start("kmeans", 1))
    assert not np.array_equal(start("gmm", 1), start("gmm", 2))


@pytest.mark.parametrize("model", MODELS)
def test_a_sample_weight_is_a_repeated_row(model):
    points, _ = blobs(4)
    repeats = np.random.default_rng(0).integers(0, 4, len(points))
    options = FitOptions(4, model, max_iter=15)
    weighted = fit_mixture(points, options, sample_weight=repeats)[-1]
    repeated = fit_mixture(points.repeat(repeats, axis=0), options)[-1]
    np.testing.assert_allclose(weighted.mixture.means, repeated.mixture.means, atol=1e-8)
    assert weighted.objective == pytest.approx(repeated.objective)


def test_kmeans_gives_an_empty_territory_the_worst_served_stop():
    points, _ = blobs(5)
    means = np.vstack([points[:3], [[900.0, 900.0]]])
    history = fit_mixture(points, FitOptions(4, "kmeans", means_init=means))
    assert history[1].counts[3] == 0
    assert history[-1].counts.min() > 0
    assert worst_fall(history) < 1e-9


@pytest.mark.parametrize(("n_territories", "bic"), [(1, 829.978), (2, 574.018), (3, 580.840)])
def test_the_default_tolerance_reaches_the_bic_of_mclust_on_iris(n_territories, bic):
    points = load_iris().data
    history = fit_mixture(points, FitOptions(n_territories))
    penalty = FitOptions(n_territories).n_parameters(4) * np.log(150)
    assert history.converged
    assert penalty - 2 * history[-1].log_likelihood == pytest.approx(bic, abs=2e-3)


@pytest.mark.parametrize("model", MODELS)
def test_a_resumed_fit_goes_on_as_if_it_had_not_stopped(model):
    points, demand = blobs(6)
    rules, options = capacity(demand, 6), FitOptions(6, model, max_iter=2, tol=0)
    longer = replace(options, max_iter=8)  # of which a resumed fit gets a quarter
    resumed = resume(fit_mixture(points, options, rules), longer, rules, "stage", "")
    whole = fit_mixture(points, replace(options, max_iter=4), rules)
    assert [step.kind for step in resumed[6:]] == ["stage", "E", "M", "E", "M", "E", "round"]
    assert resumed[-2].iteration == 4
    assert resumed[-2].objective == pytest.approx(whole[-1].objective, rel=1e-7)
    limited = resume(fit_mixture(points, options), longer, rules, "stage", "")
    assert (limited[-2].loads <= rules.limits[0].upper * (1 + 1e-6)).all()


def test_a_deadline_or_a_request_to_stop_ends_on_the_next_e_step():
    points, _ = blobs(7)
    late = fit_mixture(points, FitOptions(4, n_init=50, deadline=clock.now()))
    progress = Progress()
    progress.stop()
    for history in (late, fit_mixture(points, FitOptions(4), progress=progress)):
        assert [step.kind for step in history] == ["start", "E"]
        assert not history.converged
    progress.cancel()
    with pytest.raises(CancelledError):
        fit_mixture(points, FitOptions(4), progress=progress)


@pytest.mark.parametrize(
    ("points", "options", "weights", "message"),
    [
        ([[0, 1], [np.nan, 2]], {}, None, "Row 1"),
        ([1, 2], {}, None, "N rows of D"),
        ([[0, 1], [1, 2]], {}, [1, -1], "zero or more"),
        ([[0, 1], [1, 2]], {}, [1], r"shape \(2,\)"),
        ([[0, 1], [1, 2]], {"means_init": np.zeros((1, 2))}, None, r"shape \(2, 2\)"),
        ([[0, 1], [1, 2]], {"weights_init": np.ones(2)}, None, "sum to 1"),
        ([[0, 1], [1, 2]], {"tol": -1}, None, "Set tol"),
        ([[0, 1], [1, 2]], {"init": "best"}, None, "'random'"),
    ],
)
def test_bad_input_is_named(points, options, weights, message):
    with pytest.raises(InputError, match=message):
        fit_mixture(points, FitOptions(2, **options), sample_weight=weights)
