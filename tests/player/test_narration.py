"""Each sentence about a run, tested by changing what it blames."""

import re

import numpy as np
import pytest

from roundsman import Stops
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.planning.flow import make_territories, make_unconstrained
from roundsman.player import Run, build_payload, payload
from roundsman.player.narration import compare_ends
from roundsman.preparation.preparing import prepare
from roundsman.settings import Settings
from tests.player.reading import unpack

# A town of 40 stops, and a village of 20.
POINTS = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0, 0], [5, 0]], [40, 20], 0)
STOPS = Stops.from_arrays(POINTS)


def sentences(history, kind):
    steps = unpack(build_payload([Run(history)]))["runs"][0]["steps"]
    return {step["index"]: step["sentence"] for step in steps if step["kind"] == kind}


def fitted(**settings):
    usual = {"vehicles": 2, "means": ((0, 0), (5, 0)), "iterations": 50, "threads": 1}
    return make_territories(prepare(STOPS, Settings(**usual | settings)))


def last(territories, kind):
    return list(sentences(territories.history, kind).values())[-1]


@pytest.mark.parametrize(
    ("binding", "loose", "words"),
    [
        ({"capacity": 32}, {"capacity": 50}, "a price turns stops away from full territory 1"),
        (
            {"rules": ("count() >= 28",)},
            {"rules": ("count() >= 5",)},
            "a price draws stops to short territory 2",
        ),
    ],
)
def test_a_price_is_blamed_only_while_its_limit_binds(binding, loose, words):
    assert words in last(fitted(**binding), "E")
    assert "price" not in last(fitted(**loose), "E")


def test_among_several_limits_only_those_that_charge_are_named():
    sentence = last(fitted(capacity=50, rules=("count() <= 32",)), "E")
    assert "count() <= 32" in sentence
    assert "capacity" not in sentence


def test_a_pinned_stop_is_not_said_to_join_its_nearest_mean():
    pinned, free = (fitted(model="kmeans", rules=rules) for rules in (("pin 1 to 2",), ()))
    assert "nearest mean, as far as the rules allow" in sentences(pinned.history, "E")[1]
    assert "rules" not in sentences(free.history, "E")[1]


@pytest.mark.parametrize("model", ["gmm", "kmeans", "tours"])
def test_a_run_without_limits_blames_none(model):
    job = prepare(STOPS, Settings(vehicles=14, capacity=5, model=model, iterations=50, threads=1))
    history = make_unconstrained(job, make_territories(job)).history
    said = [text for kind in ("E", "stage", "round") for text in sentences(history, kind).values()]
    assert not [text for text in said if re.search("limit|price|rule", text)]


def test_the_mean_that_moves_farthest_does_and_locked_ones_do_not_move():
    start = np.array([[0.0, 0], [9, 3]])
    for means, words in (start, "mean 2 moves"), (start[::-1], "mean 1 moves"):
        history = fit_mixture(POINTS, FitOptions(2, model="kmeans", means_init=means))
        assert words in sentences(history, "M")[2]
    locked = fit_mixture(POINTS, FitOptions(2, held_means=dict(enumerate(start))))
    assert "no mean moves" in sentences(locked, "M")[2]


def test_stops_that_change_sides_are_counted_from_the_step_shown_before(monkeypatch):
    history = fit_mixture(POINTS, FitOptions(6, tol=0.0, max_iter=40))
    monkeypatch.setattr(payload, "_MOST_MEMBERSHIPS", 1)
    shown = sentences(history, "E")
    assert len(shown) < 40
    for before, index in zip(shown, list(shown)[1:], strict=False):
        old, new = (history.memberships(each, 1)[0][:, 0] for each in (before, index))
        assert f"{(old != new).sum() or 'no'} stop" in shown[index]
        assert ("since the last step shown" in shown[index]) == (index - before > 2)


def test_runs_with_other_numbers_of_territories_are_not_ranked():
    two, three = (fit_mixture(POINTS, FitOptions(size)) for size in (2, 3))
    assert "do not compare" in compare_ends(two, three, "the run before")
