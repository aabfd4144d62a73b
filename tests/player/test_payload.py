import re
from collections import Counter

import numpy as np
import pytest

from roundsman.drawing import geography
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.planning.flow import make_unconstrained
from roundsman.player import Run, assets, build_payload, payload, steps
from roundsman.player.narration import compare_ends
from roundsman.player.steps import LOAD, PRICE, UPPER
from tests.player.reading import unpack


def play(problem, territories, **more):
    return unpack(build_payload([Run(territories.history, **more)], problem))


def figures(run, gauge=0):
    return run["gauges"][gauge]["figures"].reshape(len(run["steps"]), 4, -1)


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_every_step_carries_the_historys_own_numbers(fit, town, model):
    problem, territories = town if model == "gmm" else fit(model=model)
    history, content = territories.history, play(problem, territories)
    run = content["runs"][0]
    assert [step["kind"] for step in run["steps"]] == [step.kind for step in history]
    for index, (step, shown) in list(enumerate(zip(history, run["steps"], strict=True)))[1:]:
        expected, expected_shares = history.memberships(index)
        assert (shown["territories"] == expected.ravel()).all()
        assert np.abs(shown["shares"] / 255 - expected_shares.ravel()).max() <= 0.5 / 255 + 1e-9
        means = shown["means"].reshape(6, 2) + content["scene"]["origin"]
        assert means == pytest.approx(step.mixture.means, abs=1e-5)
        assert figures(run)[index, LOAD] == pytest.approx(step.loads[0], rel=1e-6)
        assert figures(run)[index, PRICE] == pytest.approx(step.prices[0], rel=1e-6)
        climbed = "inertia" if model == "kmeans" else "objective"
        assert run["curves"][climbed][index] == getattr(step, climbed)


def test_the_stops_that_changed_are_counted_and_marked(town):
    history, content = town[1].history, play(*town)
    changed = np.flatnonzero(history.memberships(1)[0][:, 0] != history.memberships(3)[0][:, 0])
    step = content["runs"][0]["steps"][3]
    assert step["name"] == "E-step 2"
    assert f": {len(changed)} stops changed sides" in step["sentence"]
    assert [each.tolist() for each in content["marked"][:5]] == [[], [], [], changed.tolist(), []]


def test_steps_with_the_same_memberships_send_them_once(town):
    history = town[1].history
    sent = len(build_payload([Run(history)]))
    assert sent < 600 * 3 * 2 * len(history)  # each stop's three territories and shares, as bytes


def test_without_the_capacity_the_bars_still_show_it(town):
    problem, territories = town
    free = make_unconstrained(problem, territories)
    run = play(problem, free)["runs"][0]
    assert not run["gauges"][0]["enforced"]
    last = figures(run)[-1]
    assert last[LOAD] == pytest.approx(np.bincount(free.labels, problem.stops.demand), rel=1e-6)
    assert (last[LOAD] > last[UPPER]).any()


def test_each_limit_gets_bars(fit):
    run = play(*fit(rules=("count() <= 110\n",), max_distance=30))["runs"][0]
    assert "refresh" in run["kinds"]
    assert sum(gauge["enforced"] for gauge in run["gauges"]) == 3
    assert (figures(run, 1)[-1, UPPER] == 110).all()
    assert any("count() <= 110" in step["sentence"] for step in run["steps"])


def test_the_route_step_shows_the_plans_loads(town_plan):
    run = play(town_plan.problem, town_plan.territories, plan=town_plan)["runs"][0]
    assert run["steps"][-1]["kind"] == "route"
    assert len(run["trips"]) == len(town_plan.trips)
    loads = sorted(trip.load for trip in town_plan.trips)
    assert sorted(figures(run)[-1, LOAD]) == pytest.approx(loads)


def test_a_large_job_draws_a_fixed_sample_but_counts_every_stop(town, monkeypatch):
    drawn_rows = geography.drawn_rows
    monkeypatch.setattr(geography, "drawn_rows", lambda n_stops: drawn_rows(n_stops, 100))
    content = play(*town)
    assert (len(content["scene"]["ids"]), content["scene"]["total"]) == (100, 600)
    assert content["scene"]["ids"] == play(*town)["scene"]["ids"]
    run = content["runs"][0]
    assert figures(run)[-1, LOAD].sum() == pytest.approx(town[0].stops.demand.sum())
    assert not any("changed sides" in step["sentence"] for step in run["steps"])


def test_a_long_run_keeps_its_opening_and_its_end(town, monkeypatch):
    monkeypatch.setattr(payload, "_MOST_MEMBERSHIPS", 1)
    content = play(*town)
    shown = [step["index"] for step in content["runs"][0]["steps"]]
    assert len(shown) < 40 < content["stepsInAll"] == len(town[1].history)
    assert shown[:10] == list(range(10))
    assert shown[-2:] == [content["stepsInAll"] - 2, content["stepsInAll"] - 1]


def test_far_from_the_origin_nothing_is_lost_to_rounding(fit):
    places = np.random.default_rng(0).normal(size=(50, 2)) * 0.01 + (450_000, 5_400_000)
    scene = play(*fit(places, vehicles=2))["scene"]
    assert scene["points"].reshape(-1, 2) + scene["origin"] == pytest.approx(places, abs=1e-6)


@pytest.mark.parametrize("places", [[(1, 1)], [(2, 2)] * 4 + [(7, 1)] * 2])
def test_degenerate_jobs_play(fit, places):
    run = play(*fit(places, vehicles=3))["runs"][0]
    assert np.isfinite([step["covariances"] for step in run["steps"]]).all()
    assert figures(run, -1)[-1, LOAD].sum() == len(places)


def test_two_runs_are_matched_whatever_their_numbering():
    centres = np.array([[0.0, 0, 0], [9, 0, 0], [0, 9, 9]])
    points = np.random.default_rng(0).normal(size=(90, 3)) + np.repeat(centres, 30, axis=0)
    runs = [
        Run(fit_mixture(points, FitOptions(3, model=model, means_init=means)))
        for model, means in (("gmm", centres), ("kmeans", centres[[1, 2, 0]]))
    ]
    content = unpack(build_payload(runs, feature_names=["a", "b", "c"]))
    assert not content["scene"]["isMap"]
    assert not len(content["marked"][-1])
    first, second = (run["colours"] for run in content["runs"])
    assert second == [first[1], first[2], first[0]]


def test_a_run_that_converges_first_waits_to_be_rounded():
    kinds = [["start", "E", "M", "E", "round"], ["start", "E", "round", "route"]]
    assert steps.align(kinds).tolist() == [[0, 0], [1, 1], [2, 1], [3, 1], [4, 2], [4, 3]]


def test_another_local_maximum_is_named():
    """Of three groups in a row, two components do better to join the two that are closer."""
    centres = np.repeat([[0.0, 0], [20, 0], [60, 0]], 30, axis=0)
    points = centres + np.random.default_rng(0).normal(size=centres.shape)
    better, worse = (
        fit_mixture(points, FitOptions(2, means_init=np.array([[left, 0.0], [right, 0.0]])))
        for left, right in ((10, 60), (-5, 25))
    )
    assert "a better local maximum" in compare_ends(better, worse, "before")
    assert "a worse local maximum" in compare_ends(worse, better, "before")
    assert "as good" in compare_ends(better, better, "before")


def test_the_joined_script_declares_each_name_once():
    script = assets.component()["js"]
    names = Counter(re.findall(r"^(?:const|let|class|function) (\w+)", script, re.MULTILINE))
    assert names["Player"] == max(names.values()) == 1
    assert not re.search(r"^import ", script, re.MULTILINE)
    assert "</script" not in script
