"""The rivals that climb side by side, the rule that stops a slow climb, and escapes."""

import numpy as np
import pytest

from roundsman.assignment.sample import make_sample
from roundsman.mixture.fitting import cluster, fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import round_mixture
from roundsman.mixture.rivals import Rivals, Scout
from roundsman.player.narration import escape_verdict
from tests.mixture.cases import blobs

CORNERS = np.array([[0, 0], [20, 0], [0, 20], [20, 20.0]])
VILLAGES = np.random.default_rng(0).normal(CORNERS.repeat(40, axis=0))
STUCK = np.array([[-0.5, 0], [0.5, 0], [0, 20], [20, 10.0]])  # two in one village, one for two


@pytest.mark.parametrize(("n_features", "kind"), [(2, "full"), (4, "VEV"), (4, "diag")])
def test_each_rival_climbs_as_it_would_alone(n_features, kind):
    points, weights = blobs(0, 200, n_features)
    starts = [round_mixture(points[first : 2 * first], 4.0) for first in (1, 3, 4)]
    scout = Scout(make_sample(points, 4, weights), FitOptions(4, covariance_type=kind, tol=0))
    climbed = scout.climb(Rivals.of(starts), 5)
    for place, start in enumerate(starts):
        options = FitOptions(len(start.means), covariance_type=kind, tol=0, max_iter=5, start=start)
        alone = fit_mixture(points, options, sample_weight=weights)
        for name in ("weights", "means", "covariances"):
            ours, theirs = (getattr(m, name) for m in (climbed.member(place), alone[-1].mixture))
            np.testing.assert_allclose(ours, theirs, atol=1e-8)
        assert climbed.scores[place] == pytest.approx(alone[-3].objective)


def test_looking_ahead_is_not_fooled_by_a_slow_climb():
    points = np.random.default_rng(0).normal(np.repeat([-1.3, 1.3], 500))[:, None]
    start = {"means_init": [[-2.0], [-1.2]], "max_iter": 5000, "tol": 1e-5}
    hasty, patient = (fit_mixture(points, FitOptions(2, horizon=h, **start)) for h in (1, 20))
    top = fit_mixture(points, FitOptions(2, means_init=[[-1.3], [1.3]], tol=1e-9))[-1].objective
    assert top - patient[-1].objective < 1e-4 * len(points) < top - hasty[-1].objective


@pytest.mark.parametrize("options", [{}, {"model": "kmeans"}, {"shape": "compact"}])
def test_an_escape_mends_a_stuck_fit_and_a_needless_one_is_undone(options):
    stuck, once, twice = (
        cluster(VILLAGES, FitOptions(4, means_init=STUCK, escapes=n, **options)) for n in range(3)
    )
    assert sorted(stuck[-1].counts) != [40] * 4
    assert once[-1].counts.tolist() == [40] * 4
    assert [step.objective for step in once[: len(stuck) - 1]] == [s.objective for s in stuck[:-1]]
    assert once[len(stuck) - 1].note.startswith("Territories 1 and 2 are merged, and territory 4")
    assert "a better local" in escape_verdict(once)
    assert [step.kind for step in twice[-3:]] == ["undo", "E", "round"]
    assert np.array_equal(twice[-1].labels, once[-1].labels)
    assert "undone" in escape_verdict(twice)


def test_an_escape_leaves_held_means_and_says_when_it_has_no_move():
    held = {k: STUCK[k] for k in range(3)}
    history = cluster(VILLAGES, FitOptions(4, means_init=STUCK, held_means=held, escapes=1))
    assert np.array_equal(history[-1].mixture.means[:3], STUCK[:3])
    assert escape_verdict(history).startswith("No further")
