"""What the player draws and says for each model, and for what a job adds to a run."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from roundsman.drawing import style
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.model.fleet import Depot
from roundsman.model.stops import Stops
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.flow import make_territories
from roundsman.player import Run, build_payload, payload, steps
from roundsman.player.narration import compare_ends
from roundsman.player.steps import LOAD, LOWER, UPPER
from roundsman.preparation.preparing import describe
from roundsman.settings import Settings
from tests.player.reading import unpack
from tests.rules.jobs import town as town_of

POINTS = np.random.default_rng(0).normal(size=(90, 2)) + 5000
DEPOT = np.array([4997.0, 5000.0])


@pytest.fixture(scope="module")
def tours():
    return fit_mixture(POINTS, FitOptions(3, model="tours", depots=DEPOT))


def played(history, problem=None, **more):
    return unpack(build_payload([Run(history, **more)], problem))["runs"][0]


def paths(run):
    """(steps, K, points, 2), as the browser works them out."""
    packed, size = run["rings"], len(run["colours"])
    return np.reshape(packed["paths"], (-1, size, packed["points"], 2)) + POINTS.mean(axis=0)


def test_every_step_draws_the_models_own_rings(tours):
    run = played(tours)
    for step, drawn, sigma in zip(run["steps"], paths(run), run["rings"]["sigmas"], strict=True):
        mixture = tours[step["index"]].mixture
        np.testing.assert_allclose(drawn, mixture.paths, atol=2e-4)
        assert sigma == mixture.sigma
    assert run["curves"]["length"][-1] == pytest.approx(tours[-1].mixture.lengths.sum())
    assert run["curves"].keys() == {"length", "sigma"}
    assert not any("ellipse" in step["sentence"] for step in run["steps"])


def test_large_rings_are_sent_at_fewer_steps_and_beads_but_keep_their_depot(tours, monkeypatch):
    monkeypatch.setattr(steps, "MOST_RING_POINTS", 36)
    monkeypatch.setattr(payload, "_MOST_RING_POINTS", 36 * 40)
    run = played(tours)
    assert run["rings"]["thinned"]
    assert np.size(run["rings"]["paths"]) <= 2 * 36 * 45
    assert np.abs(paths(run)[:, :, [0, -1]] - DEPOT).max() < 2e-4
    shown = [step["index"] for step in run["steps"]]
    assert shown[-1] == len(tours) - 1
    assert np.diff(shown).max() < len(tours) / 5


def test_the_compact_mixture_shows_its_temperature_and_its_stages():
    history = fit_mixture(POINTS, FitOptions(3, shape="compact"))
    run = played(history)
    assert [len(card) for card in run["cards"]] == [1, 1]  # F is no bound on the likelihood
    for shown, step in zip(run["steps"], history, strict=True):
        if step.kind == "E":
            assert shown["formula"].endswith(f"T = {step.mixture.temperature:g}")
        elif step.kind == "M":
            assert ("circle" in shown["sentence"]) == step.mixture.round
            assert "rises" in shown["sentence"]
        elif step.kind == "stage":
            assert shown["sentence"] == step.note


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "EM has converged"),
        ({"deadline": 0.0}, "stopped by the budget"),
        ({"max_iter": 2}, "all its iterations"),
    ],
)
def test_the_last_sentence_says_why_em_ended(options, words):
    history = fit_mixture(POINTS, FitOptions(2, tol=1e-4, **options))
    assert words in played(history)["steps"][-1]["sentence"]


def test_runs_with_priors_of_their_own_are_not_ranked_by_their_objectives():
    first, second = (fit_mixture(POINTS, FitOptions(5, shape="compact", seed=s)) for s in (0, 1))
    assert "territories differ" in compare_ends(first, second, "before")
    assert "same territories" in compare_ends(first, first, "before")


def test_locked_means_and_the_noise_are_marked():
    run = played(fit_mixture(POINTS, FitOptions(2, held_means={1: POINTS[0]}, noise=True)))
    assert (run["held"], run["noise"], run["colours"][2]) == ([1], 2, style.MUTED)
    assert run["steps"][-1]["empty"].tolist() == [0, 0, 1]
    assert "2 starting means" in run["steps"][0]["sentence"]


def test_without_a_capacity_the_bars_show_the_load():
    problem = describe(town_of(40), Settings(vehicles=6, iterations=50))
    territories = make_territories(problem)
    bars = played(territories.history, problem)["gauges"][0]
    loads = np.bincount(territories.labels, problem.stops.demand)
    assert bars["name"] == "Load"
    assert bars["figures"].reshape(-1, 4, 6)[-1, LOAD] == pytest.approx(loads)


def test_a_floor_for_each_vehicle_is_shown_the_right_way_up(fit):
    problem, territories = fit(POINTS, capacity=(9, 20, 20, 20, 20, 20), balance="load")
    gauges = played(territories.history, problem)["gauges"]
    (bars,) = (
        each["figures"].reshape(-1, 4, 6)[-1] for each in gauges if each["name"] == "balance"
    )
    assert ((bars[LOWER] > 0) & (bars[LOWER] <= bars[LOAD]) & (bars[LOAD] <= bars[UPPER])).all()


def test_stops_that_are_left_out_come_with_their_reasons():
    stops = Stops.from_arrays(POINTS[:20], np.ones(20), geographic=False)
    job = describe(stops, Settings(vehicles=2, capacity=8, leave_out=True, iterations=50))
    territories = make_territories(job)
    routes = [Route(vehicle, np.arange(8) + 8 * vehicle) for vehicle in (0, 1)]
    plan = judge(job, routes)
    run = played(territories.history, job, plan=plan)
    assert run["leftOut"] == {str(stop): plan.reasons[stop] for stop in range(16, 20)}
    aside = np.flatnonzero(territories.labels < 0)
    assert len(aside) >= 4
    assert list(run["setAside"]) == list(map(str, aside))


def test_streets_lie_under_the_stops_with_their_credit(town):
    problem, territories = town
    street = np.vstack([problem.places[:3], [np.nan, np.nan]])
    roads = SimpleNamespace(streets=lambda places: street)
    on_roads = replace(problem, travel=replace(problem.travel, roads=roads))
    scene = unpack(build_payload([Run(territories.history)], on_roads))["scene"]
    np.testing.assert_allclose(scene["streets"], [*scene["points"][:6], np.nan, np.nan], atol=1e-5)
    assert "OpenStreetMap" in scene["credit"]["text"]


def test_several_depots_have_their_names(town):
    problem, territories = town
    depots = (Depot("North", problem.depots[0].position), Depot("<b>", problem.places[0]))
    content = unpack(build_payload([Run(territories.history)], replace(problem, depots=depots)))
    assert [depot["name"] for depot in content["scene"]["depots"]] == ["North", "<b>"]
    assert content["scene"]["depots"][1]["place"] == pytest.approx(content["scene"]["points"][:2])
