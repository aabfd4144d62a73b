from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import roundsman
from roundsman import NoPlanError
from roundsman.assignment.rounding import search
from roundsman.model.shapes import split, trip_labels
from roundsman.model.stops import Stops
from roundsman.model.tiling import tile
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.flow import make_plan, make_territories
from roundsman.preparation.preparing import prepare
from roundsman.settings import Settings


def town(seed=0, n=240):
    """Clumps of stops, light and heavy, some at one address."""
    random = np.random.default_rng(seed)
    points = random.random((6, 2))[random.integers(6, size=n)] + random.normal(0, 0.08, (n, 2))
    points[::12] = points[1::12]
    return Stops.from_arrays(10 * points, random.choice([1, 1, 2, 12], n))


def solve(stops, **settings):
    return roundsman.solve(stops, contiguous=True, iterations=200, **settings)


@pytest.mark.parametrize(("seed", "model"), list(enumerate(["gmm", "kmeans", "tours"])))
def test_a_tight_fleet_gets_one_polygon_each_and_no_stop_leaves(seed, model):
    stops = town(seed)
    plan = solve(stops, vehicles=9, capacity=stops.demand.sum() / 9 / 0.98, model=model)
    labels = trip_labels(len(stops), plan.trips)
    assert plan.split_territories == 0
    assert (labels == plan.territories.labels).all()
    assert {area.geom_type for area in tile(stops.coordinates, labels).values()} == {"Polygon"}


def test_light_and_heavy_stops_at_one_address_see_one_border():
    stops = town()
    assert (stops.demand[::12] != stops.demand[1::12]).any()
    capacity = stops.demand.sum() / 5 / 0.98
    settings = Settings(vehicles=5, capacity=capacity, contiguous=True, iterations=1)
    history = make_territories(prepare(stops, settings)).history
    assert history[-1].prices.any()
    _, logs = history.log_memberships(len(history) - 1, 5)
    assert logs[::12] == pytest.approx(logs[1::12])


def test_a_grid_is_one_piece_without_its_diagonals():
    grid = np.indices((12, 12)).reshape(2, -1).T
    plan = solve(Stops.from_arrays(grid), vehicles=8, capacity=18)
    areas = tile(grid.astype(float), trip_labels(144, plan.trips))
    assert {area.geom_type for area in areas.values()} == {"Polygon"}


def test_rules_hold_by_a_corridor():
    stops = town()
    west, east = np.argsort(stops.coordinates[:, 0])[[5, -5]] + 1
    plan = solve(stops, vehicles=5, balance="stops", rules=f"together {west}, {east}")
    assert plan.split_territories == 0


def test_an_address_too_heavy_for_one_vehicle_is_shared():
    stops = Stops.from_arrays([(0, 0)] * 9 + [(1, 0), (-1, 0), (0, 1)])
    assert solve(stops, vehicles=3, capacity=4).split_territories == 0


def test_the_shift_holds_without_any_stop_leaving():
    plan = solve(town(), speed=30, service_minutes=3, max_shift_minutes=200)
    assert plan.split_territories == 0


def test_neighbours_whose_windows_clash_are_parted_without_a_split():
    """Now and then the territories cannot be joined again, and the search does without them."""
    stops, from_territories = town(n=80), 0
    for seed in range(5):
        settings = Settings(vehicles=4, speed=60, contiguous=True, iterations=200, seed=seed)
        first = make_territories(problem := prepare(stops, settings))
        centre = first.history[-1].mixture.means[0]
        clashing = np.argsort(np.hypot(*(stops.coordinates - centre).T))[:3]
        windows = np.tile([0.0, 1440.0], (len(stops), 1, 1))
        windows[clashing] = 600.0, 605.0
        plan = make_plan(replace(problem, windows=windows, service=np.full(len(stops), 10.0)))
        assert len(set(first.labels[clashing])) == 1
        assert len(set(plan.labelling.labels[clashing])) == 3
        assert plan.split_territories == 0
        from_territories += plan.territories is not None
    assert from_territories >= 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"capacity": 4}, "breaks “capacity” in 1 territory: territory . has [56] against 4"),
        ({"rules": "pin 1 to 1\npin 2 to 2\npin 3 to 1\npin 4 to 2"}, "from stops .* under “pin"),
    ],
)
def test_the_message_says_what_is_in_the_way(settings, message):
    stops = Stops.from_arrays([(0, 0), (1, 0), (2, 0), (3, 0)], [3, 3, 1, 1])
    problem = prepare(stops, Settings(vehicles=2, contiguous=True, iterations=50, **settings))
    with pytest.raises(NoPlanError, match=message) as raised:
        make_plan(problem)
    assert not raised.value.proved


def test_the_checker_names_the_stops_that_are_cut_off():
    stops = Stops.from_arrays([(0, 0), (1, 0), (2, 0), (3, 0)])
    problem = prepare(stops, Settings(contiguous=True))
    (fault,) = judge(problem, [Route(0, np.array([0, 1, 3])), Route(1, np.array([2]))]).faults
    assert "vehicle 1, trip 1 is not one piece: other territories cut off stop 4" in fault.message


def test_many_full_territories_are_joined_with_the_same_vehicles_in_few_rounds(monkeypatch):
    rounds, bid_round = count(), search._bid_round
    monkeypatch.setattr(search, "_bid_round", lambda state: (next(rounds), bid_round(state))[1])
    random = np.random.default_rng(0)
    stops = Stops.from_arrays(random.random((3000, 2)), random.integers(1, 21, 3000))
    settings = Settings(capacity=550, contiguous=True, iterations=1, threads=1)
    territories = make_territories(prepare(stops, settings))
    assert len(territories) <= stops.demand.sum() / 550 / 0.93
    assert not len(split(stops.coordinates, territories.labels))
    assert next(rounds) < 300
