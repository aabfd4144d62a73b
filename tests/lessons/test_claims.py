"""What each lesson tells its reader, checked in numbers."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from roundsman import lessons
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import posterior

failure_lesson = cache(lessons.failure_lesson)


@pytest.mark.parametrize("position", [0, 28, 71, 100])
def test_the_worked_e_step_is_bayes_rule(position):
    lesson = lessons.membership_lesson(position)
    mixture, worked = lesson.mixture, lesson.worked
    densities = [
        multivariate_normal(mean, covariance).pdf(lesson.walk[position])
        for mean, covariance in zip(mixture.means, mixture.covariances, strict=True)
    ]
    products = mixture.weights * densities
    np.testing.assert_allclose(worked["density"], densities, rtol=1e-9)
    np.testing.assert_allclose(worked["soft"], products / products.sum(), rtol=1e-9)
    assert list(worked["hard"]) == list(np.eye(3)[products.argmax()])


def test_the_core_gives_real_stops_the_same_memberships():
    lesson = lessons.membership_lesson()
    expected = posterior(lesson.mixture, lesson.points)
    np.testing.assert_allclose(lesson.memberships, expected, atol=1e-9)


def test_a_nudge_flips_a_hard_membership_but_hardly_moves_a_soft_one():
    shares = lessons.membership_lesson().walk_memberships
    assert np.count_nonzero(np.diff(shares.argmax(axis=1))) == 2
    assert np.abs(np.diff(shares, axis=0)).max() < 0.12


@pytest.mark.parametrize("start", [-3.0, 1.0, 3.2, 6.0])
def test_log_likelihood_is_bound_plus_gap_and_never_falls(start):
    lesson = lessons.bound_lesson(start, half_steps=14)
    road = lesson.points[:, 0]
    for step in lesson.steps:
        log_likelihood, lower, gap = step.split
        direct = np.log(norm(step.mean).pdf(road) / 2 + norm(3.0).pdf(road) / 2).sum()
        assert log_likelihood == pytest.approx(direct, abs=1e-9)
        assert log_likelihood == pytest.approx(lower + gap, abs=1e-9)
        assert gap == pytest.approx(0, abs=1e-9) if step.kind == "E" else gap >= -1e-9
    for before, after in pairwise(step.split for step in lesson.steps):
        assert after.bound >= before.bound - 1e-9
        assert after.log_likelihood >= before.log_likelihood - 1e-9


def test_the_split_holds_for_any_memberships():
    points = lessons.bound_lesson().points
    memberships = np.random.default_rng(0).dirichlet([0.3, 0.3], len(points))
    split = lessons.split_log_likelihood(points, lessons.road_mixture(1.5), memberships)
    assert split.gap > 1
    assert split.log_likelihood == pytest.approx(split.bound + split.gap, abs=1e-9)


def test_the_bound_is_the_objective_that_the_core_reports():
    lesson = lessons.bound_lesson(3.2, half_steps=1)
    start, memberships = lessons.road_mixture(3.2), lesson.steps[0].memberships
    options = FitOptions(2, max_iter=1, means_init=start.means, covariances_init=start.covariances)
    _, expectation, maximisation, _ = fit_mixture(lesson.points, options)
    for step in expectation, maximisation:
        split = lessons.split_log_likelihood(lesson.points, step.mixture, memberships)
        assert step.objective == pytest.approx(split.bound, abs=1e-9)


def test_the_m_step_lands_on_top_of_a_bound_that_lies_under_the_likelihood():
    lesson = lessons.bound_lesson(3.2, half_steps=2)
    assert (lesson.bounds <= lesson.log_likelihoods + 1e-9).all()
    assert lesson.steps[-1].split.bound >= lesson.bounds.max()


@pytest.mark.parametrize("start", [-3.0, 3.2, 6.0])
def test_em_nears_the_peak_from_any_start(start):
    lesson = lessons.bound_lesson(start, half_steps=14)
    assert lesson.steps[-1].split.log_likelihood > lesson.log_likelihoods.max() - 0.1


def test_memberships_harden_into_k_means_as_sigma_shrinks():
    lesson = lessons.limit_lesson(min(lessons.SIGMAS))
    certainties = [fit.certainty for fit in lesson.curve]
    assert certainties == sorted(certainties)
    assert certainties[-1] > 0.999
    assert lesson.chosen.distance < 1e-3
    nearest = np.linalg.norm(lesson.points[:, None] - lesson.kmeans_means, axis=2).argmin(axis=1)
    assert (lesson.chosen.memberships.argmax(axis=1) == nearest).all()


def test_the_means_merge_when_sigma_is_wide():
    widest = lessons.limit_lesson(max(lessons.SIGMAS)).chosen
    assert np.ptp(widest.mixture.means, axis=0).max() < 0.05
    assert widest.certainty == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", ["skewed", "spreads", "counts"])
def test_the_mixture_beats_k_means_on_each_failure(case, seed):
    attempts = failure_lesson(case, seed=seed).attempts
    assert attempts["gmm"].rand_index >= attempts["kmeans"].rand_index + 0.2


@pytest.mark.parametrize("seed", range(3))
def test_the_models_tie_on_round_equal_groups(seed):
    attempts = failure_lesson("round", seed=seed).attempts
    assert attempts["gmm"].rand_index == pytest.approx(attempts["kmeans"].rand_index, abs=0.02)
    assert attempts["kmeans"].rand_index > 0.9
    assert set(attempts) == {"gmm", "kmeans"}


@pytest.mark.parametrize("case", ["spreads", "counts"])
def test_only_k_means_puts_the_border_midway(case):
    attempts = failure_lesson(case, seed=0).attempts
    mixtures = {m: attempt.mixture for m, attempt in attempts.items()}
    shares = {m: posterior(mixtures[m], mixtures[m].means.mean(axis=0)[None]) for m in mixtures}
    np.testing.assert_allclose(shares["kmeans"], 0.5)
    assert shares["gmm"].max() > 0.8


def test_starts_end_on_different_peaks_and_k_means_plus_plus_on_the_top_more_often():
    lesson = lessons.maxima_lesson(lessons.MOST_STARTS)
    assert lesson.best - lesson.finals["random"].min() > 20
    assert 0 < lesson.successes("random") < lesson.successes("k-means++") < lessons.MOST_STARTS


def test_a_replay_is_the_run_that_was_plotted():
    lesson = lessons.maxima_lesson(8)
    for seeding in lessons.SEEDINGS:
        worst = lesson.ranked(seeding)[-1]
        assert lessons.replay(seeding, worst)[-1].log_likelihood == lesson.finals[seeding].min()


def test_a_tighter_capacity_raises_the_price_and_opens_the_gap():
    lesson = lessons.price_lesson()
    slack = [fit for fit in lesson.curve if fit.capacity > lesson.free.loads[0]]
    binding = lesson.curve[len(slack) :]
    assert min(len(slack), len(binding)) > 2
    for fit in slack:
        assert fit.prices == pytest.approx([0, 0])
        assert fit.step.objective == pytest.approx(fit.step.log_likelihood, abs=1e-9)
    for looser, tighter in pairwise(binding):
        assert tighter.loads[0] == pytest.approx(tighter.capacity, abs=1e-3)
        assert tighter.prices[0] > looser.prices[0] > 0
        assert tighter.gap > looser.gap > 0
        assert (tighter.memberships[:, 0] > 0.5).sum() < (looser.memberships[:, 0] > 0.5).sum()


def test_m_steps_raise_the_objective_and_ease_the_price():
    fits = [lessons.fit_under(230, refits) for refits in range(11)]
    for before, after in pairwise(fits):
        assert after.step.objective >= before.step.objective
        assert after.prices[0] <= before.prices[0]
        assert after.loads[0] == pytest.approx(230, abs=1e-3)
    assert fits[-1].prices[0] < fits[0].prices[0] / 2


def test_priced_memberships_are_the_discounted_posterior():
    lesson = lessons.price_lesson(230)
    fit = lesson.chosen
    discounted = posterior(fit.step.mixture, lesson.points) * np.exp(-fit.prices)
    expected = discounted / discounted.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(fit.memberships, expected, atol=1e-9)
    split = lessons.split_log_likelihood(lesson.points, fit.step.mixture, fit.memberships)
    assert fit.gap == pytest.approx(split.gap, abs=1e-4)


def test_the_price_is_what_one_more_parcel_of_capacity_adds():
    gain = lessons.fit_under(230.5).step.objective - lessons.fit_under(229.5).step.objective
    assert gain == pytest.approx(lessons.fit_under(230).prices[0], rel=0.02)
