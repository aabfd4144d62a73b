"""The measures and the words, on figures whose right answer is known."""

import numpy as np
import pytest
from scipy.stats import ttest_rel

from roundsman.comparison import scorecard
from roundsman.comparison.scorecard import HELD_OUT, USUAL_PAIR, Scorecard, SeedStudy


def card(scores):
    return Scorecard(scores, "distance", "km", USUAL_PAIR)


def test_disagreement_ignores_how_territories_are_numbered():
    differing = scorecard.disagreement(np.array([0, 0, 0, 1, 1, 2]), np.array([2, 2, 0, 0, 0, 1]))
    assert np.flatnonzero(differing).tolist() == [2]


def test_loads():
    labels, demand = np.array([0, 0, 1]), np.array([6.0, 6.0, 4.0])
    assert scorecard.overload(labels, demand, np.array([10.0, 10.0])) == pytest.approx(0.2)
    assert scorecard.overload(labels, demand, np.array([12.0, 5.0, 1.0])) == 0
    assert scorecard.spread(np.array([12.0, 4.0])) == 0.5
    assert scorecard.spread(np.zeros(2)) == 0


@pytest.mark.parametrize(
    ("gmm", "kmeans", "words", "better"),
    [
        (
            90,
            100,
            "The Gaussian mixture drives 10.0% less: 90 km against 100 km.",
            "Gaussian mixture",
        ),
        (
            100,
            80,
            "K-means drives 20.0% less: 80 km against 100 km.",
            "K-means",
        ),
        (100, 100.01, "The two models are level on distance.", "Level"),
    ],
)
def test_the_verdict_names_whoever_wins(gmm, kmeans, words, better):
    scores = {"gmm": {"distance": gmm}, "kmeans": {"distance": kmeans}}
    assert card(scores).sentences(["distance"]) == words
    assert card(scores).scorecard().loc["Distance", "Better"] == better


@pytest.mark.parametrize(("score", "start"), [(-1, "It also"), (-3, "But K-means")])
def test_a_second_measure_may_favour_the_other_model(score, start):
    scores = {"gmm": {"distance": 9, HELD_OUT: score}, "kmeans": {"distance": 10, HELD_OUT: -2}}
    assert f". {start} predicts unseen points better" in card(scores).sentences(scores["gmm"])


def test_among_three_the_best_is_named_even_if_it_is_not_of_the_pair():
    scores = {"gmm": {"distance": 100, HELD_OUT: -2}, "kmeans": {"distance": 110, HELD_OUT: -1}}
    scores["tours"] = {"distance": 90}
    assert card(scores).scorecard()["Better"].tolist() == ["Mixture of tours", "K-means"]
    said = card(scores).outsider()
    assert said == "The mixture of tours beats both on distance: 90 km."
    scores["tours"] = {"distance": 99.99}
    assert (
        card(scores).scorecard().loc["Distance", "Better"] == "Gaussian mixture, Mixture of tours"
    )
    assert not card(scores).outsider()


def study_of(gmm, kmeans):
    scores = [
        {"gmm": {"distance": a}, "kmeans": {"distance": b}}
        for a, b in zip(gmm, kmeans, strict=True)
    ]
    return SeedStudy.of(dict(enumerate(map(card, scores))))


def test_the_interval_is_the_paired_t_interval():
    gmm, kmeans = np.random.default_rng(0).normal(100, 5, (2, 9))
    expected = ttest_rel(gmm, kmeans).confidence_interval()
    assert study_of(gmm, kmeans).interval("distance") == pytest.approx(tuple(expected))


def test_a_steady_lead_is_more_than_luck_and_an_unsteady_one_is_not():
    steady = study_of([103, 112, 93, 104], [100, 110, 90, 100])
    assert steady.verdict.startswith("K-means drives 2.9% less")
    assert "more than luck: it wins on 4 of 4 seeds" in steady.verdict
    assert steady.scorecard().loc["Distance", "Seeds won"] == "0 to 4"
    assert "Neither model is better" in study_of([90, 108, 92, 104], [100] * 4).verdict


def test_seeds_without_a_plan_are_counted_not_hidden():
    study = study_of([90, 91, 92], [100, 100, 100])
    study = SeedStudy.of({**study.seeds, 3: card({"gmm": {}, "kmeans": {"distance": 1.0}})})
    assert study.scores["kmeans"]["distance"] == 100
    assert "Gaussian mixture gave no result on 1 of 4 seeds" in study.verdict
