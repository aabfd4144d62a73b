import inspect
import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial import KDTree

from roundsman import Stops, lessons, plots, solve
from roundsman.drawing import geography, style
from roundsman.errors import InputError
from roundsman.model.geometry import Projection, distances
from roundsman.planning.flow import make_plan
from roundsman.plots import plans
from roundsman.preparation.preparing import prepare
from roundsman.samples import SAMPLES
from roundsman.settings import Settings

SCATTERED = np.random.default_rng(0).random((100, 2))


def stop_traces(figure):
    return [trace for trace in figure.data if trace.customdata is not None]


def test_an_ellipse_has_its_covariances_axes():
    ring = style.ellipse(np.zeros(2), np.array([[5.0, 4], [4, 5]]), sigmas=2)
    radii = np.hypot(*ring.T)
    assert (radii.max(), radii.min()) == pytest.approx((6, 2))
    assert np.divide(*ring[radii.argmax()]) == pytest.approx(1)


def test_territories_are_drawn_on_equal_scales_with_their_coverage(town):
    figure = plots.territory_figure(*town, step=3)
    assert figure.layout.yaxis.scaleanchor == "x"
    assert [trace.name for trace in figure.data if trace.showlegend] == [
        "1σ holds 39%",
        "2σ holds 86%",
    ]
    with pytest.raises(InputError, match="has the steps 0 to"):
        plots.territory_figure(*town, step=10_000)


def test_an_idle_territory_has_no_ellipse(fit):
    problem, territories = fit([(2, 2)] * 4 + [(7, 1)] * 2, vehicles=3)
    figure = plots.territory_figure(problem, territories)
    rings = [trace for trace in figure.data if (trace.name or "").startswith("2σ")]
    assert len(rings) == len(set(territories.labels))


def test_the_first_colours_differ_for_colour_blind_eyes():
    pairs = combinations(range(style.ALWAYS_DISTINCT), 2)
    assert min(style.differences()[pair] for pair in pairs) > 0.1


def test_neighbours_seldom_look_alike_among_many_territories():
    random = np.random.default_rng(0)
    _, choices = KDTree(random.random((150, 2))).query(random.random((20_000, 2)), 3)
    colours = style.colour_neighbours_apart(choices, 150)
    chosen = np.array([style.PALETTE.index(colour) for colour in colours])
    across_borders = style.differences()[chosen[choices[:, 0]], chosen[choices[:, 1]]]
    assert (across_borders == 0).mean() < 0.001
    assert (across_borders < 0.1).mean() < 0.02


def test_a_territory_keeps_its_colour_on_the_route_map(fit):
    problem, territories = fit(SCATTERED, vehicles=14, capacity=8)
    colours = style.territory_colours(territories.history)
    plan = make_plan(problem, territories)
    assert plans.trip_colours(plan) == [colours[trip.territory] for trip in plan.trips]


def test_inertia_never_shares_an_axis_with_likelihood(fit, town):
    axes = {
        trace.name: trace.yaxis
        for trace in plots.history_figure(
            fit(SCATTERED, vehicles=3, model="kmeans")[1].history
        ).data
    }
    assert (axes["Inertia"], axes["Log-likelihood"]) == (None, "y2")
    objective = plots.history_figure(town[1].history).data[0]
    assert list(objective.y) == [step.objective for step in town[1].history[1:]]


@pytest.mark.parametrize("street_tiles", [False, True])
def test_the_route_map_shows_each_stop_once(town_plan, street_tiles):
    figure = plots.route_figure(town_plan, street_tiles=street_tiles)
    assert sorted(np.concatenate([t.customdata for t in stop_traces(figure)])) == list(range(600))
    assert ("https://" in figure.to_json().replace("\\u002f", "/")) == street_tiles


def test_the_tiles_can_come_from_elsewhere_and_end_at_zoom_19(monkeypatch, town_plan):
    monkeypatch.setenv("ROUNDSMAN_TILES", "https://tiles.invalid/{z}/{x}/{y}.png")
    source = plots.route_figure(town_plan, street_tiles=True).layout.map.style["sources"]["tiles"]
    assert (source["tiles"], source["maxzoom"]) == (["https://tiles.invalid/{z}/{x}/{y}.png"], 19)


def test_picking_a_trip_fades_the_rest(town_plan):
    figure = plots.route_figure(town_plan, highlight=[2])
    (bright,) = [trace for trace in stop_traces(figure) if trace.opacity == 1]
    assert list(bright.customdata) == list(town_plan.trips[2].stops)


def test_ids_are_not_markup(town_plan):
    stops = replace(town_plan.problem.stops, ids=np.full(600, "<a href='x'>%{y}</a>", object))
    figure = plots.route_figure(replace(town_plan, problem=replace(town_plan.problem, stops=stops)))
    label = stop_traces(figure)[0].text[0]
    assert "<a" not in label
    assert "%{" not in label


@pytest.mark.parametrize("street_tiles", [False, True])
def test_a_trip_over_the_date_line_is_short(fit, street_tiles):
    places = [(-16.8, 179.9), (-16.8, -179.9), (-18.1, 178.4), (-18.2, 178.5)]
    plan = make_plan(*fit(places, geographic=True, vehicles=2))
    figure = plots.route_figure(plan, street_tiles=street_tiles)
    east = np.concatenate([trace.lon if street_tiles else trace.x for trace in figure.data])
    assert np.nanmax(east) - np.nanmin(east) < (2 if street_tiles else 200)


def test_great_circles_add_no_length():
    places = np.array([[90.0, 0], [-33.9, 151.2], [51.5, -0.1], [51.5, -0.1], [40.7, -74.0]])
    path = geography.great_circles(places)
    legs = distances(path[:-1], path[1:], True)
    assert legs.max() <= 150.001
    assert legs.sum() == pytest.approx(distances(places[:-1], places[1:], True).sum())


@pytest.mark.parametrize("origin", [(90.0, 0.0), (39.0, -98.0), (-34.0, -64.0)])
def test_land_lies_under_cities_and_not_under_oceans(origin):
    projection = Projection(origin, True)
    path = geography.land(projection, np.array([[0.0, 0], [5000, 5000]]))

    def covers(place):
        start, end = (
            ends - projection.to_plane(np.array([place])) for ends in (path[:-1], path[1:])
        )
        turns = np.angle((end @ (1, 1j)) * np.conj(start @ (1, 1j)))
        return abs(np.nansum(turns)) > np.pi

    assert all(map(covers, [(39.7, -105.0), (-15.8, -47.9), (40.4, -3.7), (-80.0, 60.0)]))
    assert not any(map(covers, [(30.0, -40.0), (0.0, -140.0)]))


def test_a_town_gets_no_outline(town):
    assert not len(geography.land(town[0].projection, town[0].plane))


@pytest.mark.parametrize(("name", "size"), [("town", 600), ("airports", 3069), ("santa", 2402)])
def test_each_sample_is_a_possible_job(name, size):
    problem = prepare(SAMPLES[name].read(), Settings(**SAMPLES[name].settings))
    assert len(problem.stops) == len(set(problem.stops.ids)) == size
    assert problem.stops.geographic
    assert not problem.stops.skipped


def test_the_map_fits_the_routes_and_not_a_far_stop_that_is_left_out():
    stops = Stops.from_arrays([(0, 0), (10, 0), (10, 10), (11, 11), (900, 900)], [1, 1, 1, 9, 9])
    plan = solve(stops, vehicles=1, capacity=3, depot=(0, 5), leave_out=True, iterations=10)
    assert plan.left_out.tolist() == [3, 4]
    low, high = plots.route_figure(plan).layout.xaxis.range
    assert low < plan.problem.plane[0, 0] < plan.problem.plane[3, 0] < high < low + 15


@pytest.mark.parametrize("module", [plots, lessons])
def test_every_public_function_explains_its_arguments(module):
    for function in map(vars(module).get, module.__all__):
        explained = re.findall(r"^    (\w+): ", inspect.getdoc(function), re.MULTILINE)
        assert explained == list(inspect.signature(function).parameters), function
