"""EM on the cost that the plan is judged by."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import roundsman
from roundsman import lessons
from roundsman.planning.arguments import make_settings
from roundsman.planning.flow import make_on_the_map, make_plan, make_territories
from roundsman.preparation.preparing import prepare
from roundsman.territories.axes import cost_axes

CLIMB = "effort distance + rise(elevation)"


def town(size=80):
    """Two levels that lie among each other on the map. The depot comes last, as among places."""
    points = np.random.default_rng(3).uniform((0, 0), (20, 4), (size + 1, 2))
    table = pd.DataFrame(points, columns=["x", "y"]).assign(elevation=np.arange(size + 1) % 2 * 50)
    return table.assign(id=[*(f"A{n}" for n in range(size)), "depot"])


UPPER = town()["elevation"].to_numpy() > 0
STRAIGHT = cdist(town()[["x", "y"]], town()[["x", "y"]])
WALLED = STRAIGHT + 25 * (UPPER[:, None] != UPPER)


def job(table=None, **settings):
    stops = roundsman.read_stops(town() if table is None else table, geographic=False)
    usual = {"vehicles": 4, "capacity": 22, "iterations": 300, "threads": 1, "tidiness": 1}
    return prepare(stops, make_settings(stops, **usual | settings))


def mixed(labels):
    """How many stops are on the rarer level of their territory."""
    counts = pd.crosstab(labels[labels >= 0], UPPER[:-1][labels >= 0])
    return int(counts.min(axis=1).sum())


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"round": True, "speed": 30, "objective": "waiting"},
        {"matrix": 3 * STRAIGHT},
        {"times": WALLED},
        {"rules": CLIMB, "objective": "cost"},
        {"rules": "effort 0"},
    ],
)
def test_where_straight_lines_are_the_cost_the_axes_are_the_map(settings):
    problem = job(**settings)
    np.testing.assert_array_equal(cost_axes(problem), problem.plane)


def test_the_axes_recover_a_hidden_coordinate():
    points = town()[["x", "y"]].assign(z=10.0 * UPPER)
    axes = cost_axes(job(matrix=7 * cdist(points, points)))
    np.testing.assert_allclose(cdist(axes, axes), cdist(points, points), atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {"times": WALLED, "objective": "waiting"},
        {"times": WALLED, "fleet": pd.DataFrame({"count": [4], "hour_cost": [600]})},
    ],
)
def test_minutes_count_where_the_objective_counts_them(settings):
    assert mixed(make_territories(job(**settings)).labels) == 0


def test_scattered_closed_legs_and_a_cut_off_stop_do_not_bend_the_axes():
    closed = np.random.default_rng(0).random(WALLED.shape) < 0.2
    closed[5] = closed[:, 5] = True
    problem = job(matrix=np.where(closed, np.inf, WALLED), leave_out=True)
    axes = cost_axes(replace(problem, travel=problem.travel.passable()))
    ours, theirs = (np.delete(each, 5, axis=0) for each in (axes, cost_axes(job(matrix=WALLED))))
    assert np.corrcoef(cdist(ours, ours).ravel(), cdist(theirs, theirs).ravel())[0, 1] > 0.99


def test_a_large_job_is_asked_for_few_legs():
    problem, asked = job(town(20_000), rules=CLIMB, capacity=6000), []

    def effort(start, end):
        asked.append(np.broadcast(start, end).size)
        return problem.travel.efforts(start, end)

    axes = cost_axes(replace(problem, travel=replace(problem.travel, effort=effort)))
    assert sum(asked) < 0.01 * 20_000**2
    assert abs(np.corrcoef(axes[:-1, 2], np.arange(20_000) % 2)[0, 1]) > 0.99


@pytest.mark.parametrize("model", ["gmm", "kmeans", "tours"])
@pytest.mark.parametrize("cost", [{"rules": CLIMB}, {"matrix": WALLED}])
def test_every_model_keeps_the_levels_apart_and_on_the_map_alone_does_not(model, cost):
    problem = job(model=model, **cost)
    fitted = make_territories(problem)
    replay = make_on_the_map(problem, fitted)
    first_rounding = next(step for step in fitted.history if step.kind == "round")
    assert mixed(first_rounding.labels) == 0
    assert len(set(fitted.labels[UPPER[:-1]])) == 2  # a driven trip may serve the lower town too
    assert mixed(replay.labels) > 20
    np.testing.assert_array_equal(fitted.history.points[:, :2], replay.history.points)
    assert np.bincount(replay.labels).max() <= 22


@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_driving_shortens_the_territories_and_keeps_every_rule(shape):
    rules = [CLIMB, "apart A0, A2", "together A1, A40", "pin A7 to 2"]
    problem = job(rules=rules, covariance_type=shape, vehicles=7, capacity=(15, *[12] * 6))
    fitted = make_territories(problem)
    plan = make_plan(problem, fitted)
    np.testing.assert_array_equal(plan.territories.history[-1].labels, fitted.labels)
    kinds = [step.kind for step in fitted.history]
    before = replace(fitted.history, steps=fitted.history.steps[: kinds.index("refresh")])
    undriven = replace(fitted, history=before, labels=before[-1].labels)
    assert plan.effort < make_plan(problem, undriven).effort


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_starting_and_held_means_are_places_on_the_map(model):
    means = [(2.0, 1.0), (8.0, 2.0), (12.0, 3.0), (18.0, 2.0)]
    history = make_territories(
        job(model=model, rules=[CLIMB, "hold 2 at 8, 2"], means=means)
    ).history
    np.testing.assert_allclose(history[0].mixture.means[:, :2], means)
    np.testing.assert_allclose(history[-1].mixture.means[1, :2], (8, 2))


@pytest.mark.filterwarnings("ignore:The update")
@pytest.mark.parametrize("shape", ["full", "spherical"])
def test_an_update_sees_the_map_and_the_users_features_alone(shape):
    @roundsman.update
    def level(mixture):
        mixture.means[0] = 5.0, 2.0, 0.0
        mixture.covariances[:] = 9 * np.eye(3)
        return mixture

    table = town().assign(hour=np.arange(81) % 5)
    fitted = make_territories(
        job(table, rules=[CLIMB, level], features="hour", covariance_type=shape)
    )
    mixture, seen = fitted.history[-1].mixture, [0, 1, -1]
    assert fitted.feature_names[-1] == "hour"
    np.testing.assert_allclose(mixture.means[0, seen], (5, 2, 0))
    np.testing.assert_allclose(mixture.covariances[2][np.ix_(seen, seen)], 9 * np.eye(3))
    assert mixed(fitted.labels) == 0


def test_the_search_is_given_softer_memberships_on_cost_axes_and_only_there():
    for settings, softer in (({}, False), ({"rules": CLIMB}, True)):
        fitted = make_territories(job(**settings))
        (likeliest, sure), (same, given) = (
            fitted.history.soft_memberships(-1, 4),
            fitted.leanings(4),
        )
        np.testing.assert_array_equal(likeliest, same)
        np.testing.assert_allclose(given.sum(axis=1), 1, atol=1e-6)
        assert (given[:, 0].mean() < sure[:, 0].mean()) == softer


def test_a_penalty_still_steers():
    @roundsman.penalty
    def first_takes_the_west(stops, size):
        return 1e3 * np.outer(stops["x"] < 3, np.arange(size) > 0)

    labels = make_territories(job(rules=[CLIMB, first_takes_the_west])).labels
    assert not labels[town()["x"][:-1] < 3].any()


def test_territories_in_one_piece_zones_and_a_kept_plan_go_by_the_map(tmp_path):
    whole = make_plan(job(rules=CLIMB, contiguous=True))
    assert whole.split_territories == 0
    roundsman.write_zones(whole, tmp_path / "zones.geojson")
    for home in ({"zones": tmp_path / "zones.geojson"}, {"keep": whole}):
        again = make_plan(job(rules=CLIMB, **home))
        assert again.visits()["vehicle"].equals(whole.visits()["vehicle"])


def test_each_depot_serves_its_own_level():
    table = town().assign(type=["stop"] * 80 + ["depot"])
    top = {"id": "top", "x": 10.0, "y": 2.0, "elevation": 50, "type": "depot"}
    fleet = pd.DataFrame({"count": [2, 2], "start": ["depot", "top"]})
    plan = make_plan(
        job(pd.concat([table, pd.DataFrame([top])]), rules=CLIMB, fleet=fleet, vehicles=None)
    )
    assert plan.effort == pytest.approx(plan.distance)


def test_the_lessons_claims_hold():
    flat, steep = lessons.effort_lesson(0), lessons.effort_lesson(20)
    assert flat.on_the_map.effort == pytest.approx(flat.on_the_effort.effort)
    assert (steep.climbs(steep.on_the_map), steep.climbs(steep.on_the_effort)) == (4, 2)
    assert steep.on_the_effort.effort < 0.9 * steep.on_the_map.effort


@pytest.mark.parametrize(("cost", "kept"), [("cliff", True), ("noise", False)])
def test_a_large_job_keeps_only_axes_that_foretell_short_legs(monkeypatch, cost, kept):
    random = np.random.default_rng(0)
    points = random.uniform(0, 100, (601, 2))
    straight, level = cdist(points, points), np.arange(601) % 2
    table = {
        "cliff": straight + 50 * (level[:, None] != level),
        "noise": straight * (1 + random.random(straight.shape) * (straight > 40)),
    }[cost]
    places = pd.DataFrame({"id": [*range(600), "depot"], "x": points[:, 0], "y": points[:, 1]})
    large = job(places, capacity=200, matrix=table)
    assert cost_axes(large).shape[1] > 2
    monkeypatch.setattr("roundsman.territories.refining.MOST_STOPS", 500)
    assert (cost_axes(large).shape[1] > 2) == kept
