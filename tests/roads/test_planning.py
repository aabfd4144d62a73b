"""Plans on streets, from an extract and from a server."""

import gzip
import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest

import roundsman
from roundsman import InputError
from roundsman.drawing.geography import trip_legs
from roundsman.model.geometry import distances
from roundsman.planning.arguments import make_settings
from roundsman.planning.flow import make_plan
from roundsman.preparation.preparing import describe
from roundsman.project import Project, open_project, project_bytes
from roundsman.roads.travel import WHOLE_TABLE
from roundsman.samples import SAMPLES
from tests.roads.town import ONE_WAY_ROW, position, scattered, stops_at, streets

pytestmark = pytest.mark.xdist_group("roads")
JOB = {"vehicles": 2, "capacity": 8, "iterations": 500}


def described(stops, **settings):
    return describe(stops, make_settings(stops, **settings))


def table(problem):
    places = np.arange(len(problem.places))
    return np.array(
        [f(places[:, None], places) for f in (problem.travel.distances, problem.travel.minutes)]
    )


def length(course):
    return distances(course[:-1], course[1:], True).sum()


def test_distances_follow_the_grid_and_its_one_way_street(extract):
    stops = stops_at(far=(12.5, 14), west=(8.5, ONE_WAY_ROW), east=(9.5, ONE_WAY_ROW))
    travel = described(stops, roads=extract).travel
    assert (travel.unit, travel.has_clock) == ("km", True)
    assert travel.distances(3, 0) == pytest.approx(1.0 + 1.2, rel=0.01)
    assert travel.distances(np.array([1, 2]), np.array([2, 1])) == pytest.approx(
        [0.1, 0.5], rel=0.02
    )
    slow, walking = (
        described(stops, roads=extract, **s).travel for s in ({"pace": 2}, {"profile": "foot"})
    )
    assert slow.minutes(3, 0) == pytest.approx(2 * travel.minutes(3, 0))
    assert walking.distances(2, 1) == pytest.approx(0.1, rel=0.02)
    assert walking.minutes(3, 0) > 3 * travel.minutes(3, 0)


def test_a_plan_drives_the_distance_that_it_states(extract):
    plan = roundsman.solve(scattered(), roads=extract, max_shift_minutes=60, **JOB)
    for trip in plan.trips:
        assert length(plan.problem.course(trip.schedule.places)) == pytest.approx(
            trip.distance, rel=0.01
        )
    assert plan.distance > 1.15 * roundsman.solve(scattered(), **JOB).distance
    streets = plan.problem.roads.streets(plan.problem.places)
    assert np.nansum(distances(streets[:-1], streets[1:], True)) > 55  # of the grid's 67 km
    assert table(pickle.loads(pickle.dumps(plan.problem))).tolist() == table(plan.problem).tolist()


def test_a_server_with_low_limits_gives_what_the_extract_gives(extract, server):
    local, remote = (described(scattered(), roads=source) for source in (extract, server))
    np.testing.assert_allclose(table(remote), table(local))
    path = local.path(0, np.arange(14))
    assert length(remote.course(path)) == pytest.approx(length(local.course(path)), rel=0.01)
    assert "positions are sent to the OSRM server at 127.0.0.1" in remote.notices[0]


def test_legs_on_demand_equal_the_whole_table(extract, monkeypatch):
    whole = described(scattered(), roads=extract, pace=1.5, **JOB)
    monkeypatch.setitem(WHOLE_TABLE, True, 5)
    lazy = described(scattered(), roads=extract, pace=1.5, **JOB)
    assert lazy.travel.on_demand
    np.testing.assert_allclose(table(lazy), table(whole))
    start, end = np.random.default_rng(0).integers(15, size=(2, 40))
    np.testing.assert_allclose(lazy.travel.minutes(start, end), whole.travel.minutes(start, end))
    assert make_plan(lazy).distance == pytest.approx(make_plan(whole).distance, rel=0.1)


def test_a_gzipped_extract_is_the_same(odd_streets, tmp_path):
    packed = tmp_path / "Odd.OSM.GZ"
    packed.write_bytes(gzip.compress(odd_streets.read_bytes(), mtime=0))
    stops = stops_at(shop=(5, 2), lane=(14, 2), isle=(21, 2))
    np.testing.assert_allclose(*(table(described(stops, roads=s)) for s in (odd_streets, packed)))


@pytest.mark.parametrize(
    ("place", "words"),
    [
        ((10, 2000), r"stop lost lies outside the extract, 19\d.\d km from"),
        ((32, 15), r"stop lost is [89]\d\d m from the nearest street"),
        ((40, 4), r"stop lost is on a piece of road that is cut off, 1,7\d\d m"),
    ],
)
def test_a_stop_that_no_street_serves_is_named(extract, place, words):
    stops = stops_at(near=(4.5, 4), lost=place)
    with pytest.raises(InputError, match=words):
        roundsman.solve(stops, roads=extract)
    plan = roundsman.solve(stops, roads=extract, leave_out=True, iterations=100)
    assert plan.summary()["left_out"] == ["lost"]
    assert any("stop lost" in notice for notice in plan.notices)
    assert re.match(words.replace("stop lost", "it"), plan.reasons[1])
    reopened = open_project(project_bytes(Project.of(plan))).plan
    assert (reopened.reasons, reopened.notices) == (plan.reasons, plan.notices)


def test_a_depot_off_the_roads_is_not_told_to_leave_stops_out(extract):
    with pytest.raises(InputError, match=r"the depot lies outside.*or remove the roads\.$"):
        roundsman.solve(scattered(), roads=extract, depot=(0, 0), leave_out=True)


def test_a_stop_that_is_moved_to_a_street_is_named(extract):
    (notice,) = described(stops_at(isle=(25, 4), field=(24.5, 15)), roads=extract).notices
    assert re.search(r"stop isle \(20\d m; its own is cut off\)", notice)
    assert re.search(r"stop field \(15\d m\)", notice)


@pytest.fixture(scope="module")
def odd_streets(extract, tmp_path_factory):
    """A street from west to east, with one oddity after another."""
    street = "highway=residential"
    return streets(
        tmp_path_factory.mktemp("odd") / "odd.osm",
        (street, (0, 2), (4, 2), (6, 2), (8, 2), (10, 2), (12, 2)),
        ("highway=primary tunnel=yes", (0, 2), (0, 9), (4, 2.3), (4, 2.2)),
        ("highway=motorway oneway=no", (0, 2), (1, 9), (6, 2.3), (6, 2.2)),
        ("highway=primary bridge=viaduct", (0, 2), (2, 9), (8, 2.3), (8, 2.2)),
        (f"{street} oneway=yes", (10, 2), (10, 2.4), (11, 2.4)),
        (f"{street} motor_vehicle=delivery", (12, 2), (13, 2)),
        (street, (12, 2), (12, -20), (13, -20), (13, 2), (15, 2)),
        ("route=ferry motorcar=yes name=Swan", (15, 2), (20, 2)),
        (street, (20, 2), (22, 2)),
        (street, (0, 40), (4, 40)),
    )


@pytest.mark.parametrize(
    ("place", "kilometres"),
    [((4, 2.25), 0.15), ((6, 2.25), 0.35), ((8, 2.25), 0.55), ((11, 2.4), 0.85), ((14, 2), 1.15)],
    ids=["over a tunnel", "by a motorway", "under a bridge", "no way back", "past a delivery lane"],
)
def test_a_stop_is_served_as_a_van_would_serve_it(odd_streets, place, kilometres):
    job = described(stops_at(shop=place), roads=odd_streets)
    there_and_back = job.travel.distances(np.array([1, 0]), np.array([0, 1]))
    assert there_and_back == pytest.approx([kilometres] * 2, rel=0.02)
    assert length(job.course(np.array([1, 0]))) == pytest.approx(kilometres, abs=0.05)


@pytest.mark.usefixtures("extract")
@pytest.mark.parametrize("role", ["stop", "depot"])
@pytest.mark.parametrize("place", ["60.1655454,24.9441443", "60.1689679,24.9448399"])
def test_a_place_on_a_street_that_leads_nowhere_is_served_from_the_next(role, place):
    rows = f"yard,60.172111,24.944784,depot\nodd,{place},{role}\nshop,60.1656751,24.9445023,stop"
    stops = roundsman.read_stops(f"id,lat,lon,type\n{rows}".encode())
    job = described(stops, roads=SAMPLES["helsinki"].settings["roads"])
    assert np.isfinite(table(job)).all()
    assert any(re.search(rf"{role} odd \(\d\d m; its own is cut", each) for each in job.notices)


@pytest.mark.parametrize("leave_out", [False, True])
def test_a_home_that_is_cut_off_is_named(odd_streets, leave_out):
    places = pd.DataFrame([position(2, 2), position(2, 40), position(5, 2)], columns=["lat", "lon"])
    stops = places.assign(id=["yard", "home", "shop"], type=["depot", "depot", "stop"])
    fleet = pd.DataFrame({"name": ["Ann"], "start": "yard", "end": "home"})
    with pytest.raises(InputError, match="1 place: the depot home is"):
        described(roundsman.read_stops(stops), roads=odd_streets, fleet=fleet, leave_out=leave_out)


def test_a_plan_names_the_ferry_that_it_takes(odd_streets):
    near, over = (
        roundsman.solve(stops_at(shop=place), roads=odd_streets, iterations=10)
        for place in ((5, 2), (21, 2))
    )
    assert ["ferry “Swan”" in " ".join(plan.notices) for plan in (near, over)] == [False, True]
    assert open_project(project_bytes(Project.of(over))).plan.notices == over.notices


@pytest.mark.parametrize("by", ["extract", "server"])
def test_a_project_shows_its_plan_without_the_roads_and_asks_for_them(by, request, extract):
    source = str(request.getfixturevalue(by))
    plan = roundsman.solve(scattered(), roads=source, pace=2, **JOB)
    saved = project_bytes(Project.of(plan))
    assert str(extract.parent).encode() not in saved
    assert b"127.0.0.1" not in saved
    project = open_project(project_bytes(open_project(saved)))
    again, path = project.plan, plan.trips[0].schedule.places
    assert (again.faults, again.distance, again.minutes) == ((), plan.distance, plan.minutes)
    driven = length(plan.problem.course(path))
    assert length(again.problem.course(path)) == pytest.approx(driven, abs=0.001)
    for drawn in zip(*(trip_legs(p.problem, list(p.trips)) for p in (again, plan)), strict=True):
        np.testing.assert_allclose(*drawn, atol=1e-6)
    with pytest.raises(InputError, match="give those roads again"):
        make_plan(describe(project.stops, project.settings))
    forged = json.loads(saved)
    for trip in forged["settings"]["roads"]["trips"]:
        trip["course"] = [point for piece in trip.pop("courses") for point in piece]
    whole = open_project(json.dumps(forged).encode()).plan
    assert whole.problem.course(path).tolist() == again.problem.course(path).tolist()
    forged["settings"]["roads"] = source
    with pytest.raises(InputError, match="damaged"):
        open_project(json.dumps(forged).encode())


@pytest.mark.usefixtures("extract")
def test_the_helsinki_sample_is_served_whole():
    sample = SAMPLES["helsinki"]
    plan = roundsman.solve(sample.read(), **sample.settings, iterations=500)
    assert (plan.notices, plan.vehicles) == ((), 4)
