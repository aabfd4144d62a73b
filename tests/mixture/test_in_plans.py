"""The mixture's options, as they reach it from `roundsman.solve`."""

import numpy as np
import pytest

import roundsman
from roundsman.mixture.models.compact import CompactMixture
from tests.mixture.cases import blobs

POINTS, DEMAND = blobs(0, 80)


def plan(**settings):
    stops = roundsman.Stops.from_arrays(POINTS, DEMAND)
    settings |= {"vehicles": 4, "capacity": DEMAND.sum() / 3.6, "depot": (30.0, 0.0)}
    return roundsman.solve(stops, tidiness=1, iterations=10, **settings)


def test_plans_are_compact_unless_told_otherwise():
    history = plan().territories.history
    assert isinstance(history[-1].mixture, CompactMixture)
    assert "leans each towards its depot" in " ".join(step.note for step in history)
    assert not isinstance(plan(shape="free").territories.history[-1].mixture, CompactMixture)


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_a_hold_line_keeps_a_territory_on_its_place(model):
    found = plan(model=model, rules=["hold 2 at 1.5, -2"])
    place = found.problem.projection.to_plane(np.array([[1.5, -2.0]]))[0]
    for step in found.territories.history:
        np.testing.assert_allclose(step.mixture.means[1], place)


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_an_update_acts_in_a_plan_and_its_warning_is_a_notice(model):
    @roundsman.update
    def on_the_axis(mixture):
        mixture.means[0, 1] = 0.0
        return mixture

    with pytest.warns(UserWarning, match="on_the_axis"):
        territories = plan(model=model, rules=[on_the_axis]).territories
    assert territories.history[-1].mixture.means[0, 1] == 0
    assert any("on_the_axis lowered the objective" in notice for notice in territories.notices)
