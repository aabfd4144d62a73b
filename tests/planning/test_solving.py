"""The whole flow, on the kinds of input that similar tools get wrong."""

import numpy as np
import pytest

import roundsman
from roundsman import NoPlanError, Stops
from roundsman._support import clock
from roundsman._support.progress import Progress
from roundsman.errors import CancelledError
from roundsman.planning.arguments import make_settings
from roundsman.planning.flow import make_territories, make_unconstrained
from roundsman.preparation.preparing import prepare

both_models = pytest.mark.parametrize("model", ["gmm", "kmeans"])


def solve(stops, **settings):
    return roundsman.solve(stops, **{"iterations": 2000, **settings})


def scattered(n, seed=0):
    rng = np.random.default_rng(seed)
    return Stops.from_arrays(rng.normal(size=(n, 2)) * (10, 6), rng.integers(1, 10, n))


def groups(plan):
    return sorted(sorted(trip.stops.tolist()) for trip in plan.trips)


@both_models
@pytest.mark.parametrize("seed", range(3))
def test_a_fleet_at_99_percent_is_enough(model, seed):
    stops = scattered(200, seed)
    capacity = stops.demand.sum() / 8 / 0.99
    plan = solve(stops, vehicles=8, capacity=capacity, model=model, seed=seed)
    assert plan.vehicles == 8
    assert max(stops.demand[trip.stops].sum() for trip in plan.trips) <= capacity
    assert np.bincount(plan.territories.labels, stops.demand).max() <= capacity


@both_models
def test_each_vehicle_may_have_its_own_capacity(model):
    stops = scattered(120)
    sizes = stops.demand.sum() * np.array([0.12, 0.6, 0.31])
    plan = solve(stops, capacity=sizes, model=model, tidiness=1)
    assert all(trip.load <= sizes[trip.vehicle - 1] for trip in plan.trips)


@both_models
def test_more_vehicles_than_places_leaves_one_idle_and_says_so(model):
    stops = Stops.from_arrays([(2, 2)] * 4 + [(7, 1)] * 2)
    plan = solve(stops, vehicles=3, depot=(0, 0), model=model)
    assert groups(plan) == [[0, 1, 2, 3], [4, 5]]
    assert plan.notices[-1].endswith("stays at home.")
    assert solve(stops, vehicles=3, capacity=2, depot=(0, 0), model=model).vehicles == 3


@both_models
def test_more_vehicles_than_stops(model):
    plan = solve(scattered(3), vehicles=9, rules="pin 2 to 8", model=model)
    assert plan.visits()["vehicle"][1] == 8


@both_models
@pytest.mark.parametrize(
    ("demand", "vehicles", "capacity"),
    [([0.1, 0.1, 0.1], 1, 0.3), ([5, 5, 4, 3, 3], 2, 10), ([0, 0, 0], 2, 1), ([4], 1, 4)],
)
def test_tight_and_empty_loads_are_planned(model, demand, vehicles, capacity):
    stops = Stops.from_arrays([(i % 2 * 10, i) for i in range(len(demand))], demand)
    plan = solve(stops, vehicles=vehicles, capacity=capacity, model=model)
    assert (plan.visits()["sequence"] > 0).all()


def test_no_packing_is_proved_where_arithmetic_does_not_show_it():
    stops = Stops.from_arrays([(i, 0) for i in range(5)], [4] * 5)
    with pytest.raises(NoPlanError, match=r"no packing exists.*3 vehicles") as caught:
        solve(stops, vehicles=2, capacity=10)
    assert caught.value.proved
    assert solve(stops, capacity=10).vehicles == 3


@both_models
def test_territories_cross_the_date_line(model):
    places = [(-16.8, 179.9), (-16.8, -179.9), (-18.1, 178.4), (-18.2, 178.5)]
    plan = solve(Stops.from_arrays(places, geographic=True), vehicles=2, model=model, tidiness=1)
    assert groups(plan) == [[0, 1], [2, 3]]
    assert plan.distance < 600


@both_models
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, (450000, 5400000))])
def test_units_and_offsets_change_no_territory(model, scale, shift):
    stops = scattered(90)
    moved = Stops.from_arrays(stops.coordinates * scale + shift, stops.demand)
    settings = {"vehicles": 4, "capacity": stops.demand.sum() / 3.8, "model": model, "tidiness": 1}
    assert groups(solve(moved, **settings)) == groups(solve(stops, **settings))


@both_models
@pytest.mark.parametrize(
    "stops", [Stops.from_arrays([(0, 0), (0, 1), (1, 0), (1, 1)]), scattered(300)]
)
def test_threads_change_no_plan(model, stops):
    one, three = (solve(stops, vehicles=2, model=model, restarts=2, threads=n) for n in (1, 3))
    assert one.visits().equals(three.visits())


def test_restarts_leave_one_story():
    grid = Stops.from_arrays([(x, y) for x in range(5) for y in range(5)])
    plan = solve(grid, vehicles=4, restarts=5, tidiness=1)
    history = plan.territories.history
    assert [step.kind for step in history][-2:] == ["round", "route"]
    assert (history[-1].labels + 1 == plan.visits()["vehicle"]).all()
    assert (history[-1].labels == history[-1].mixture.log_joint(history.points).argmax(1)).all()


def test_the_fleet_is_found_when_left_out():
    stops = scattered(200)
    assert solve(stops, capacity=stops.demand.sum() / 9.5).vehicles == 10
    blobs = np.random.default_rng(0).normal(size=(3, 50, 2)) + 20 * np.eye(3)[:, None, :2]
    assert solve(Stops.from_arrays(blobs.reshape(-1, 2))).vehicles == 3


@both_models
def test_a_distance_limit_makes_territories_give_way(model):
    stops, settings = scattered(300, seed=2), {"vehicles": 6, "model": model, "iterations": 2000}
    longest = solve(stops, tidiness=1, **settings).longest
    plan = solve(stops, max_distance=0.9 * longest, tidiness=1, **settings)
    history = plan.territories.history
    assert "refresh" in [step.kind for step in history]
    assert max(step.prices.max(initial=0) for step in history) > 0
    assert plan.longest <= 0.9 * longest


def test_vehicles_are_added_until_the_distance_limit_holds():
    stops = scattered(200)
    limit = 2.3 * np.hypot(*stops.coordinates.T).max()
    plan = solve(stops, depot=(0, 0), max_distance=limit)
    assert plan.longest <= limit
    assert plan.vehicles < 12


def test_one_vehicle_makes_as_many_trips_as_it_takes():
    stops = scattered(100)
    plan = solve(stops, vehicles=1, trips="any", capacity=stops.demand.sum() / 4.75)
    assert (plan.vehicles, len(plan.trips)) == (1, 5)


@both_models
@pytest.mark.parametrize("by", ["load", "stops"])
def test_balance_evens_out_the_work(model, by):
    plan = solve(scattered(300), vehicles=5, balance=by, model=model)
    work = [trip.load if by == "load" else len(trip.stops) for trip in plan.trips]
    assert np.abs(np.array(work) / np.mean(work) - 1).max() <= 0.0501


@both_models
def test_repairs_become_bans_and_em_goes_on(model):
    stops = scattered(150)
    a, b = np.argsort(np.hypot(*(stops.coordinates - (8, 0)).T))[:2]
    plan = solve(stops, vehicles=3, rules=f"apart {a + 1}, {b + 1}", model=model, tidiness=1)
    assert "ban" in [step.kind for step in plan.territories.history]
    assert plan.territories.labels[a] != plan.territories.labels[b]


def test_an_overfull_kept_vehicle_sheds_few_stops():
    stops = Stops.from_arrays(scattered(60).coordinates)
    keep = {name: 1 if i < 33 else 2 for i, name in enumerate(stops.ids)}
    plan = solve(stops, vehicles=2, capacity=31, keep=keep)
    assert (plan.visits()["vehicle"] != list(keep.values())).sum() == 2


def test_a_run_without_limits_and_a_run_from_its_means_share_its_start():
    stops, settings = scattered(100), {"vehicles": 4, "capacity": 140, "iterations": 0}
    problem = prepare(stops, make_settings(**settings))
    fitted = make_territories(problem)
    free = make_unconstrained(problem, fitted)
    np.testing.assert_allclose(free.history[0].mixture.means, fitted.history[0].mixture.means)
    assert not free.history[-1].constraints
    again = make_settings(
        means=problem.projection.to_coordinates(fitted.history[0].mixture.means), **settings
    )
    assert (make_territories(prepare(stops, again)).labels == fitted.labels).all()


def test_stopping_keeps_a_legal_plan_and_cancelling_keeps_nothing():
    stops = scattered(200)
    stopper = Progress(lambda report: report.stage == "Searching for routes" and stopper.stop())
    plan = roundsman.solve(stops, capacity=200, seconds=3600, progress=stopper)
    assert sorted(np.concatenate(groups(plan))) == list(range(200))
    assert max(stops.demand[trip].sum() for trip in groups(plan)) <= 200
    canceller = Progress(lambda report: canceller.cancel())
    with pytest.raises(CancelledError):
        roundsman.solve(stops, capacity=200, seconds=3600, progress=canceller)


@pytest.mark.parametrize("seconds", [2, 20])
def test_an_unmeetable_python_rule_does_not_outlive_the_budget(monkeypatch, seconds):
    """On a made-up clock, which passes only as it is read and as the rule is asked."""
    now = [0.0]

    def tick(step):
        now[0] += step
        return now[0]

    @roundsman.rule
    def never(trip):
        return tick(0.01)

    monkeypatch.setattr(clock, "now", lambda: tick(0.002))
    with pytest.raises(NoPlanError, match="never"):
        roundsman.solve(scattered(40), capacity=[150, 160], rules=never, seconds=seconds)
    advice = 2.5
    assert seconds / 2 < now[0] < seconds + advice
