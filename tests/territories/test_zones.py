import json

import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Transformer
from scipy.spatial.distance import cdist
from shapely.geometry import mapping, shape

import roundsman
from roundsman import InputError, plots, project
from roundsman.model.constraints import Ban, Constraints
from roundsman.model.stops import Stops
from roundsman.reading.zones import read_zones
from roundsman.territories.homes import home_then_nearest
from roundsman.writing import write_zones
from roundsman.writing.maps import zones_bytes

GRID = np.indices((12, 5)).reshape(2, -1).T + 0.5


def collection(*areas, **columns):
    properties = [{name: cells[i] for name, cells in columns.items()} for i in range(len(areas))]
    features = [
        {"type": "Feature", "properties": own, "geometry": mapping(area)}
        for area, own in zip(areas, properties, strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def strips(*cuts, **columns):
    return collection(*shapely.box(cuts[:-1], 0, cuts[1:], 5), **columns)


def solve(stops=None, **settings):
    stops = Stops.from_arrays(GRID) if stops is None else stops
    return roundsman.solve(stops, **{"iterations": 200, "tidiness": 1} | settings)


def vehicles(plan):
    return plan.visits()["vehicle"].to_numpy()


@pytest.mark.parametrize("corner", [(52.3, 4.8), (-17.0, 179.9)], ids=["town", "date line"])
@pytest.mark.parametrize("trips", [1, 2])
def test_a_plan_comes_back_from_its_zones(tmp_path, corner, trips):
    random = np.random.default_rng(1)
    places = corner + 0.2 * random.random((80, 2))
    places[:, 1] = (places[:, 1] + 180) % 360 - 180
    stops = Stops.from_arrays(places, random.integers(1, 9, 80), geographic=True)
    job = {"vehicles": 4 // trips, "trips": trips, "capacity": 100}
    plan = solve(stops, **job, tidiness=0.2)
    write_zones(plan, path := tmp_path / "zones.geojson")
    features = json.loads(path.read_text())["features"]
    assert [f["properties"]["vehicle"] for f in features] == [t.vehicle for t in plan.trips]
    assert sum(shape(feature["geometry"]).area for feature in features) < 0.05
    again = solve(stops, **job, zones=path)
    assert (vehicles(again) == vehicles(plan)).all()
    assert not again.left_zone
    assert not again.notices[1:]


def test_an_address_that_two_vehicles_share_is_in_both_zones():
    stops = Stops.from_arrays([(0, 0)] * 6 + [(5, 0), (-5, 0)])
    plan = solve(stops, vehicles=2, capacity=4)
    assert not solve(stops, vehicles=2, capacity=4, zones=zones_bytes(plan)).left_zone


def test_zones_go_to_the_vehicle_they_name_or_else_in_order():
    plan = solve(zones=strips(0, 4, 8, 12, vehicle=[None, 1, None]))
    assert vehicles(plan).tolist() == [2] * 20 + [1] * 20 + [3] * 20


def test_one_vehicle_may_have_several_zones():
    plan = solve(vehicles=2, zones=strips(0, 4, 8, 12, Vehicle=["Ann", "Bo", "ann"]))
    assert vehicles(plan).tolist() == [1] * 20 + [2] * 20 + [1] * 20


def test_a_stop_outside_every_zone_goes_to_the_nearest():
    plan = solve(zones=collection(shapely.box(0, 0, 1, 5), shapely.box(3, 0, 12, 5)))
    assert vehicles(plan).tolist() == [1] * 10 + [2] * 50
    assert any("10 stops lie outside every zone" in notice for notice in plan.notices)
    assert not plan.left_zone


def test_limits_hold_and_the_stops_on_the_border_give_way():
    plan = solve(vehicles=2, capacity=35, zones=strips(0, 8, 12, name=["West", "East"]))
    assert [leaver[1:4] for leaver in plan.left_zone] == [("zone “West”", 1, 2)] * 5
    assert {GRID[int(leaver.id) - 1, 0] for leaver in plan.left_zone} == {7.5}
    assert "Left its zone" in [trace.name for trace in plots.route_figure(plan).data]


def test_a_heavy_zone_gets_a_second_trip_before_any_stop_leaves():
    plan = solve(vehicles=2, capacity=35, trips=2, zones=strips(0, 8, 12))
    assert [trip.vehicle for trip in plan.trips] == [1, 1, 2]
    assert not plan.left_zone


def test_a_spare_vehicle_takes_what_the_zones_vehicles_cannot():
    plan = solve(vehicles=3, capacity=25, zones=strips(0, 6, 12))
    assert plan.vehicles == 3
    assert len(plan.left_zone) >= 10


@pytest.mark.parametrize("model", ["gmm", "kmeans", "tours"])
def test_a_pin_outranks_a_zone(model):
    plan = solve(vehicles=3, zones=strips(0, 6, 12), rules="pin 1 to 3\npin 2 to 2", model=model)
    assert [(leaver.id, leaver.now) for leaver in plan.left_zone] == [("1", 3), ("2", 2)]


def test_zones_in_a_named_system_are_brought_to_degrees():
    stops = Stops.from_arrays(GRID[:, ::-1] / 100 + (52, 4), geographic=True)
    to_metres = Transformer.from_crs(4326, 3857, always_xy=True).transform
    areas = shapely.box([4, 4.06], 52, [4.06, 4.12], 52.05)
    zones = collection(*shapely.transform(areas, to_metres, interleaved=False))
    with pytest.raises(InputError, match="off the globe"):
        solve(stops, zones=zones)
    zones["crs"] = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    assert vehicles(solve(stops, zones=zones)).tolist() == [1] * 30 + [2] * 30


@pytest.mark.parametrize("east", [-179.0, 181.0])
def test_a_zone_drawn_over_the_date_line(east):
    stops = Stops.from_arrays([(0, 179.5), (0, -179.5), (0, 178.5)], geographic=True)
    zones = collection(shapely.box(178, -1, 179, 1), shapely.box(179, -1, east, 1))
    plan = solve(stops, zones=zones, depot=(0, 179))
    assert vehicles(plan).tolist() == [2, 2, 1]
    assert not plan.notices


@pytest.mark.parametrize("more", [{}, {"contiguous": True}, {"leave_out": True, "capacity": 20}])
def test_a_plan_on_zones_opens_as_it_was_saved(tmp_path, more):
    plan = solve(**{"vehicles": 2, "capacity": 35, "zones": strips(0, 8, 12)} | more)
    project.save_project(plan, tmp_path / "day.roundsman")
    opened = project.open_project(tmp_path / "day.roundsman").plan
    assert opened.legal
    assert opened.left_zone == plan.left_zone
    assert (opened.territories.labels == plan.territories.labels).all()
    assert len(opened.left_out) == (20 if "leave_out" in more else 0)


BOW_TIE = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
NORTH, SOUTH = shapely.box(0, 2, 9, 5), shapely.box(0, 0, 9, 3)


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        (collection(NORTH, BOW_TIE), r"zone 2 \(self-intersection at 1, 1\)"),
        (collection(NORTH, SOUTH, name="NS"), r"zone “N” with zone “S” \(33.3%"),
        (collection(shapely.Point(0, 0)), "no polygon"),
        ({"type": "Polygon", "coordinates": [[[0, 0], [1, "x"], [1, 1]]]}, "zone 1 make no"),
        ({"type": "Polygon", "coordinates": [[[0, 0], [1, np.nan], [1, 1]]]}, "zone 1 make no"),
        (b"id,x,y\n", "stops being JSON at line 1"),
        (b"5", "no polygon"),
    ],
)
def test_bad_polygons_are_named(zones, message):
    with pytest.raises(InputError, match=message):
        read_zones(zones)


def test_the_fleet_must_be_able_to_drive_the_zones():
    with pytest.raises(InputError, match="3 zones, but the fleet drives at most 2 trips"):
        solve(vehicles=2, zones=strips(0, 4, 8, 12))
    with pytest.raises(InputError, match="zone 2 to vehicle 7, but the vehicles are 1 to 2"):
        solve(vehicles=2, zones=strips(0, 4, 12, vehicle=[1, 7]))


def named(*names):
    return pd.DataFrame({"name": names, "capacity": 60})


BY_NAME = strips(0, 4, 8, 12, vehicle=[1, 2, 3], vehicle_name=["Ann", "Bo", "Cy"])


def test_a_zone_follows_its_vehicles_name_when_the_fleet_is_sorted():
    plan = solve(zones=BY_NAME, fleet=named("Cy", "Bo", "ann"))
    assert vehicles(plan).tolist() == [3] * 20 + [2] * 20 + [1] * 20
    assert any(
        "zone 1 and zone 3" in notice and "name is used" in notice for notice in plan.notices
    )


@pytest.mark.parametrize(
    ("fleet", "expected"), [(("Di", "Bo", "Cy"), [1, 2, 3]), (("Cy", "Bo"), [2, 2, 1])]
)
def test_the_zone_of_a_vehicle_that_has_left_goes_to_a_free_one_or_next_door(fleet, expected):
    plan = solve(zones=BY_NAME, fleet=named(*fleet))
    assert vehicles(plan).tolist() == np.repeat(expected, 20).tolist()
    assert "The fleet has no Ann, so another vehicle serves zone 1." in plan.notices


def test_numbers_count_where_the_fleet_or_the_zones_have_no_names():
    in_order = [1] * 20 + [2] * 20 + [3] * 20
    assert vehicles(solve(zones=BY_NAME, vehicles=3)).tolist() == in_order
    numbered = strips(0, 4, 8, 12, vehicle=[1, 2, 3])
    assert vehicles(solve(zones=numbered, fleet=named("Cy", "Bo", "Ann"))).tolist() == in_order


def test_the_territories_near_a_home_are_those_of_a_search_through_all():
    random = np.random.default_rng(0)
    points, centres = random.random((300, 2)), random.random((40, 2))
    groups, owners = random.integers(0, 25, 300), np.arange(40) // 2
    ban = Ban("far", np.arange(30), centres[:, 0] > 0.7)
    found = home_then_nearest(
        points, centres, groups, lambda stop: owners == groups[stop], Constraints(bans=(ban,)), 6
    )
    ways = cdist(points, centres) + 9 * (owners != groups[:, None])
    ways[:30, ~ban.allowed] = np.inf
    assert (np.sort(found) == np.sort(ways.argsort()[:, :6])).all()
