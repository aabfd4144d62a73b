import json
import pickle
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from roundsman import InputError, NoPlanError, Stops, read_stops
from roundsman.comparison import compare, compare_seeds, pairs, sweep_stops
from roundsman.comparison.choosing import choice_fields
from roundsman.mixture.options import FitOptions
from roundsman.mixture.selection import restrict, score_fold, split
from roundsman.model.constraints import Ban, Constraints, Limit, Penalty, Together
from roundsman.settings import Settings

pytestmark = pytest.mark.usefixtures("one_fold")
SETTINGS = Settings(vehicles=4, capacity=95, depot=(0, 0), tidiness=1, iterations=50, threads=1)


@pytest.fixture(scope="module")
def stops():
    random = np.random.default_rng(0)
    places = np.vstack([random.normal(0, 1, (80, 2)), random.normal((6, 2), (3, 0.4), (40, 2))])
    columns = {"kg": 1 + np.arange(120) % 5, "hour": random.uniform(8, 18, 120).round(1)}
    table = pd.DataFrame(places, columns=["x", "y"]).assign(**columns, depot_no=7, kind="box")
    return read_stops(table, x="x", y="y", demand="kg", geographic=False)


@pytest.fixture(scope="module")
def result(stops):
    return compare(stops, SETTINGS)


class PicklingExecutor(Executor):
    """Sends every job and result through pickle, as a cluster does."""

    jobs = 0

    def submit(self, function, /, *args):
        self.jobs += 1
        function, args = pickle.loads(pickle.dumps((function, args)))
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(function(*args))))
        return future


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"restarts": 4, "init": "random"},
        {"vehicles": None, "capacity": None},
        {"vehicles": 30, "capacity": 13, "init": "kmeans"},
        {"vehicles": 30, "capacity": 13},
        {"features": ("hour",)},
        {"capacity": (60, 100, 100, 120), "rules": ("pin 1 to 2\ntogether 2, 90\napart 3, 4",)},
        {"means": ((0, 0), (1, 1), (5, 2), (-1, 0))},
        {"max_distance": 40.0},
    ],
)
def test_both_models_share_a_start_and_end_legal(stops, result, changes):
    result = compare(stops, replace(SETTINGS, **changes)) if changes else result
    gmm, kmeans = result.outcomes.values()
    assert (gmm.history.model, kmeans.history.model) == ("gmm", "kmeans")
    np.testing.assert_array_equal(gmm.history[0].mixture.means, kmeans.history[0].mixture.means)
    capacities = np.resize(changes.get("capacity", SETTINGS.capacity) or np.inf, 30)
    for trip in gmm.plan.trips + kmeans.plan.trips:
        assert stops.demand[trip.stops].sum() <= capacities[trip.vehicle - 1]
        assert trip.distance <= changes.get("max_distance", np.inf)


def test_the_summary_is_plain_json_with_the_promised_keys(result):
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    for model, outcome in result.outcomes.items():
        assert summary[model].items() >= outcome.plan.summary().items()
        assert summary[model]["log_likelihood"] < 0
        assert 0 <= summary[model]["overlap"] <= 1
    assert summary["disagreements"] == result.disagreement.sum() > 0


def test_the_scorecard_has_every_measure_and_no_inertia(result):
    assert list(result.scorecard().index) == [
        "Distance",
        "Longest route",
        "Spread of loads",
        "Overload before the limits act",
        "Overlap of territories",
        "Split territories",
        "Held-out log-likelihood",
        "Iterations",
        "Time to fit",
    ]
    assert all(scores["overload"] > 0 for scores in result.scores.values())


def test_any_two_models_get_the_verdict_and_tours_no_likelihood_to_compare(stops):
    result = compare(stops, SETTINGS, models=("compact", "tours", "textbook", "kmeans"))
    fitted = {model: outcome.history[0] for model, outcome in result.outcomes.items()}
    assert [fitted[m].model.options.shape for m in ("compact", "textbook")] == ["compact", "free"]
    for step in fitted.values():
        np.testing.assert_array_equal(step.mixture.means, fitted["kmeans"].mixture.means)
    assert result.scorecard().loc["Held-out log-likelihood", "Mixture of tours"] == "–"
    predicted = [result.scores[m]["held_out_log_likelihood"] for m in ("compact", "textbook")]
    assert predicted[0] != predicted[1]
    assert "unseen" not in result.verdict
    assert not any("too few" in notice for notice in result.notices)
    assert "unseen" in result.between("textbook", "kmeans").verdict
    assert json.loads(json.dumps(result.summary(), allow_nan=False))["tours"]["legal"]


@pytest.mark.parametrize("models", [["gmm"], ["gmm", "gmm"], ["gmm", "dbscan"]])
def test_a_comparison_takes_two_known_models(stops, models):
    with pytest.raises(InputError, match="two or more"):
        compare(stops, SETTINGS, models=models)


def test_the_verdict_follows_the_objective(stops):
    result = compare(stops, replace(SETTINGS, objective="longest"))
    assert "longest route" in result.verdict


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_a_held_out_stop_has_no_say_in_its_fit(stops, model):
    points, options = stops.coordinates, FitOptions(4, model=model)
    limits = Constraints(limits=(Limit("capacity", stops.demand, np.full(4, 95.0)),))
    fold = split(points)[0]
    moved = points.copy()
    moved[fold.held_out[1:]] += 50
    narrowed = restrict(limits, fold.training, len(points))
    before, after = (score_fold(p, options, fold, narrowed) for p in (points, moved))
    assert after[0] == before[0]
    assert (after[1:] < before[1:]).all()


def test_rules_are_narrowed_to_the_training_stops():
    rules = Constraints(
        limits=(Limit("capacity", np.array([1.0, 2.0, 3.0, 4.0]), np.array([6.0, 8.0]), 2.0),),
        bans=(Ban("pin", np.array([1, 3]), np.array([True, False])),),
        together=(Together("kept", np.array([0, 1, 3])), Together("gone", np.array([1, 2]))),
        penalties=(Penalty("far", lambda k: np.arange(4.0)[:, None] * np.ones(k)),),
    )
    narrowed = restrict(rules, np.array([0, 3]), 4)
    assert (narrowed.limits[0].upper.tolist(), narrowed.limits[0].lower) == ([3, 4], 1)
    assert narrowed.bans[0].stops.tolist() == [1]
    assert [link.stops.tolist() for link in narrowed.together] == [[0, 1]]
    assert narrowed.penalties[0].values(2).tolist() == [[0, 0], [3, 3]]


@pytest.mark.parametrize("places", [[(1, 1)], [(2, 2)] * 4 + [(7, 1)] * 2])
def test_a_few_places_are_compared_without_a_held_out_score(places):
    result = compare(Stops.from_arrays(places), replace(SETTINGS, vehicles=3))
    json.dumps(result.summary(), allow_nan=False)
    assert "level on distance" in result.verdict
    assert any("too few" in notice for notice in result.notices)


def test_one_model_failing_is_a_result_too(stops, monkeypatch):
    make_plan = pairs.make_plan

    def fail_the_mixture(problem, *rest):
        if problem.settings.model == "gmm":
            raise NoPlanError("Allow more time.", proved=False)
        return make_plan(problem, *rest)

    monkeypatch.setattr(pairs, "make_plan", fail_the_mixture)
    result = compare(stops, SETTINGS)
    assert result.verdict.startswith("Only K-means gave a legal plan")
    assert result.summary()["gmm"]["legal"] is False
    assert result.scorecard().loc["Distance", "Gaussian mixture"] == "–"


@pytest.mark.parametrize("function", [compare, compare_seeds])
def test_an_impossible_job_is_refused(stops, function):
    with pytest.raises(NoPlanError, match="Proved impossible"):
        function(stops, replace(SETTINGS, vehicles=2))


@pytest.mark.parametrize("column", ["depot_no", "kind"])
def test_a_constant_or_text_feature_is_named(stops, column):
    with pytest.raises(InputError, match=column):
        compare(stops, replace(SETTINGS, features=(column,)))


def test_seeds_differ_and_give_the_same_on_any_executor(stops, result):
    executor = PicklingExecutor()
    here, there = (compare_seeds(stops, SETTINGS, 2, executor=e) for e in (None, executor))
    distances = here.pairs("distance")
    assert executor.jobs == 2
    assert distances.equals(there.pairs("distance"))
    assert distances.loc[0, "gmm"] == result.scores["gmm"]["distance"]
    assert here.pairs("held_out_log_likelihood")["gmm"].nunique() > 1
    json.dumps(here.summary(), allow_nan=False)


def test_a_sweep_routes_every_k_that_fits_even_if_the_fleet_is_too_small(stops):
    executor, too_few = PicklingExecutor(), replace(SETTINGS, vehicles=2)
    sweep = sweep_stops(stops, too_few, range(3, 6), ["tied", "kmeans"], executor=executor)
    table = sweep.table
    assert (sweep.fewest, executor.jobs) == (4, 5 + 6)  # to score, and to route
    assert (table["distance"].notna() == (table["k"] >= 4)).all()
    assert (table["bic"].notna() == (table["family"] == "tied")).all()
    assert sweep.serving.best("bic").k >= 4


def test_a_sweep_offers_no_k_that_a_rule_forbids(stops):
    pinned = replace(SETTINGS, vehicles=6, rules=("pin 1 to 6\n",))
    sweep = sweep_stops(stops, pinned, range(5, 7), ["tied", "tours"])
    assert sweep.fewest == 6
    assert {sweep.legal.best(criterion).k for criterion in sweep.criteria} == {6}
    assert sweep.legal.has(6, "tours")
    assert not sweep.legal.has(5, "tied")


def test_k_is_the_fleet_unless_vehicles_make_several_trips():
    one_trip = replace(SETTINGS, **choice_fields(SETTINGS, 7, "diag"))
    assert (one_trip.vehicles, one_trip.covariance_type) == (7, "diag")
    several = replace(SETTINGS, trips="any")
    several = replace(several, **choice_fields(several, 7, "kmeans"))
    assert (several.vehicles, several.territories, several.model) == (4, 7, "kmeans")
