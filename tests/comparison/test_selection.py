from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from roundsman import InputError, Stops
from roundsman.comparison import choose_features, compare_densities, iris, sweep_stops, sweep_table
from roundsman.comparison.choosing import KernelDensity, choice_fields, fit_kernel_density
from roundsman.mixture.options import FitOptions
from roundsman.mixture.selection import choose_by_bic, largest_k, split
from roundsman.planning.flow import make_territories
from roundsman.preparation.preparing import prepare
from roundsman.samples import SAMPLES
from roundsman.settings import Settings


def villages(k, each, seed=0):
    angles = 2 * np.pi * np.arange(k) / k
    centres = 4 * k * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.repeat(centres, each, axis=0) + np.random.default_rng(seed).normal(size=(k * each, 2))


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.usefixtures("one_fold")
def test_bic_picks_two_components_for_iris(scale):
    points = choose_features(iris(), scale=scale).points
    assert sweep_table(points, range(1, 6), ["full"]).best("bic").k == 2
    assert choose_by_bic(points, FitOptions(1)) == 2


@pytest.mark.usefixtures("one_fold")
def test_bic_on_iris_is_what_mclust_publishes():
    table = sweep_table(choose_features(iris(), scale=False).points, [1, 2, 3], ["full"]).table
    np.testing.assert_allclose(table["bic"], [829.978, 574.018, 580.840], atol=0.01)
    parameters = np.array([14, 29, 44])
    np.testing.assert_allclose(table["bic"] - table["aic"], parameters * (np.log(150) - 2))


@pytest.mark.parametrize(("k", "each"), [(1, 200), (3, 60), (9, 40), (4, 5000)])
def test_bic_counts_well_separated_villages(k, each):
    assert choose_by_bic(villages(k, each), FitOptions(1)) == k


@pytest.mark.parametrize("points", [np.zeros((1, 2)), np.ones((50, 2)), np.eye(3, 2)])
def test_bic_gives_one_territory_to_a_few_places(points):
    assert choose_by_bic(points, FitOptions(1)) == 1


def test_a_busy_address_does_not_buy_components():
    points = villages(2, 80)
    assert choose_by_bic(np.vstack([points, np.repeat(points[:3], 40, axis=0)]), FitOptions(1)) == 2


def test_a_far_off_stop_does_not_hide_the_villages():
    assert choose_by_bic(np.vstack([villages(3, 60), [[300.0, 0.0]]]), FitOptions(1)) == 4


@pytest.mark.usefixtures("one_fold")
def test_a_collapsed_fit_has_no_bic():
    points = np.vstack([villages(1, 80), np.full((40, 2), 9.0)])
    sweep = sweep_table(points, [1, 2], ["full"])
    assert sweep.best("bic").k == 1
    assert "collapsed" in sweep.notices[0]


def test_folds_hold_every_point_out_once_and_keep_an_address_together():
    points = np.repeat(villages(2, 20), 3, axis=0)
    folds = split(points)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(120))
    for training, held_out in folds:
        assert len(training) + len(held_out) == 120
        assert not set(map(tuple, points[training])) & set(map(tuple, points[held_out]))


@pytest.mark.parametrize("n_places", range(3, 12))
def test_the_largest_k_is_what_the_smallest_fold_can_train(n_places):
    sizes = [len(fold.training) for fold in split(villages(1, n_places))]
    assert largest_k(n_places) == min(sizes, default=0)


def test_held_out_likelihood_sees_through_overfitting():
    sweep = sweep_table(villages(2, 30), [1, 2, 12], ["full"])
    assert sweep.best("held_out_log_likelihood").k == 2


@pytest.mark.parametrize(
    ("points", "ks", "families", "message"),
    [
        (villages(1, 20), range(1, 19), ["full"], "20 different points.*from 1 to 16"),
        (np.repeat(np.eye(3, 2), 9, axis=0), [1], ["full"], "takes 5 different"),
        (villages(1, 20), [0, 1], ["full"], "each 1 or more"),
        (villages(1, 20), [], ["full"], "values of K"),
        (villages(1, 20), [2], [], "Choose one or more"),
    ],
)
def test_a_sweep_that_cannot_be_run_says_why(points, ks, families, message):
    with pytest.raises(InputError, match=message):
        sweep_table(points, ks, families)


def test_the_kernel_estimate_is_a_gaussian_on_every_point():
    centres, points = villages(2, 15), np.array([[0.0, 0.0], [8.0, 1.0], [500.0, 0.0]])
    each = [multivariate_normal(centre, 0.3**2).logpdf(points) for centre in centres]
    expected = logsumexp(each, axis=0) - np.log(len(centres))
    np.testing.assert_allclose(KernelDensity(centres, 0.3).log_density(points), expected)


def test_the_bandwidth_suits_fresh_points_whatever_the_units_or_repeats():
    points, fresh = villages(3, 100), villages(3, 500, seed=1)
    chosen = fit_kernel_density(points).bandwidth
    scores = [KernelDensity(points, chosen * f).log_density(fresh).mean() for f in (0.5, 1, 2)]
    assert np.argmax(scores) == 1
    assert fit_kernel_density(points * 1e6).bandwidth == pytest.approx(chosen * 1e6)
    assert fit_kernel_density(np.repeat(points, 3, axis=0)).bandwidth == pytest.approx(
        chosen, rel=0.3
    )


def test_held_out_scores_match_those_of_fresh_points():
    densities, fresh = compare_densities(villages(3, 150), 3), villages(3, 1000, seed=1)
    by_mixture, by_kernels = densities.mixture_score, densities.kernel_score
    assert by_mixture == pytest.approx(densities.mixture.log_density(fresh).mean(), abs=0.12)
    assert by_kernels == pytest.approx(densities.kernels.log_density(fresh).mean(), abs=0.12)
    assert densities.verdict.startswith(
        "The mixture of 3 components predicts held-out points better"
    )


def test_kernels_win_on_a_ring_road():
    random = np.random.default_rng(0)
    angles = random.uniform(0, 2 * np.pi, 300)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(0, 0.03, (300, 2))
    assert compare_densities(ring, 2).verdict.startswith("The kernel estimate predicts")


@pytest.mark.parametrize(("each", "k", "message"), [(6, 1, "10 different"), (20, 19, "1 to 16")])
def test_too_few_points_for_a_density(each, k, message):
    with pytest.raises(InputError, match=message):
        compare_densities(villages(1, each), k)


@pytest.mark.usefixtures("one_fold")
def test_k_is_the_number_of_territories_with_a_fleet_table_too():
    stops, settings = SAMPLES["wholesaler"].read(), Settings(speed=25, iterations=100)
    shown = len(make_territories(prepare(stops, settings)))
    sweep = sweep_stops(stops, settings, [5, shown, shown + 1], ["full"])
    assert sweep.legal.has(shown, "full")
    for k in sweep.legal.table["k"]:
        adopted = replace(settings, **choice_fields(settings, k, "full", stops))
        assert len(make_territories(prepare(stops, adopted))) == k


def test_a_k_is_not_recommended_for_dropping_stops():
    stops = Stops.from_arrays(villages(4, 10))
    settings = Settings(capacity=10, leave_out=True, iterations=200)
    sweep = sweep_stops(stops, settings, [2, 3, 4], ["full"])
    assert sweep.table["left_out"].tolist() == [20, 10, 0]
    assert sweep.table["distance"].idxmin() == 0
    assert (sweep.best("distance").k, sweep.serving.best("bic").k) == (4, 4)
    assert "20 with K = 2" in sweep.notices[-1]
