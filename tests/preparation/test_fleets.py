"""A fleet table as vehicles, rules that speak of them, and what is not in force."""

import json
import shlex
import zipfile
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

import roundsman
from roundsman import InputError
from roundsman.advice import add_orders
from roundsman.cli import main
from roundsman.model.fleet import VehicleError
from roundsman.planning.arguments import make_settings
from roundsman.preparation.preparing import describe
from roundsman.project import Project, open_project, project_bytes
from roundsman.project.repeating import recipe
from roundsman.rules.rewriting import with_hold
from roundsman.samples import SAMPLES

STOPS = b"""id,x,y,demand,volume,kind,window,service,type
Hall,0,0,,,,06:00-20:00,,depot
Yard,9,9,,,,,,depot
A,1,2,5,2,frozen,08:00-09:00,4,stop
B,8,7,5,3,dry,,,stop
C,3,1,5,1,dry,01:00-03:00,,stop
"""
FLEET = b"""name,count,capacity,start,end,earliest,latest,fixed_cost,chilled,volume
Reefer,2,,Yard,,07:00,18:00,10,yes,2
Van,1,30,,last stop,,,,no,
"""
stops_of = cache(roundsman.read_stops)


def job(fleet=FLEET, stops=STOPS, **settings):
    stops = stops_of(stops)
    return describe(stops, make_settings(stops, **{"fleet": fleet, "speed": 60, **settings}))


def test_a_blank_cell_takes_the_jobs_setting():
    problem = job(capacity=40, start="5:30", service_minutes=2)
    fleet = problem.fleet
    assert [fleet.name(v) for v in range(3)] == ["Reefer 1", "Reefer 2", "Van"]
    assert fleet.capacities.tolist() == [40, 40, 30]
    assert [(k.start, k.end, k.earliest) for k in fleet.kinds] == [(1, 1, 420), (0, None, 330)]
    assert (problem.service.tolist(), problem.objective) == ([4, 2, 2], "cost")
    assert job(objective="distance").objective == "distance"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"vehicles": 5}, "has 3 vehicles, but"),
        ({"capacity": [1, 2, 3]}, "in that table"),
        ({"fleet": FLEET.replace(b"Yard", b"Shed")}, "Line 2 of the fleet .* the depot 'Shed'"),
        ({"vehicles": 10**9}, "at most 1,000,000"),
        ({"threads": 5000}, "at most 1,000"),
        ({"vehicle_weight": 1e308}, "vehicle weight to at most"),
        ({"depot": (1e200, 0)}, "depot to at most"),
    ],
)
def test_what_cannot_be_a_fleet_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        job(**changes)


def test_of_an_option_and_a_cell_the_stricter_holds():
    fleet = b"capacity,trips,earliest,latest,max_minutes\n30,3,07:00,,500\n8,1,22:00,06:00,300\n"
    problem = job(fleet, capacity=12, trips=2, start="11:00", max_shift_minutes=400)
    limits = [(k.capacity, k.trips, k.earliest, k.max_minutes) for k in problem.fleet.kinds]
    assert limits == [(12, 2, 660, 400), (8, 1, 1320, 300)]
    assert sum("the stricter of the two holds" in notice for notice in problem.notices) == 4
    assert [kind.earliest for kind in job(fleet, start="01:00").fleet.kinds] == [420, 1500]


def test_a_count_of_0_keeps_its_row_and_plays_no_part():
    fleet = b"name,count,fixed_cost,break_minutes,start\nSpare,0,9,30,Shed\nVan,2,,,\n"
    problem = job(fleet, vehicles=3)
    assert problem.settings.fleet["name"].tolist() == ["Spare", "Van"]
    assert (problem.fleet.counts, problem.objective, problem.questions) == ((3,), "distance", ())


@pytest.mark.parametrize("cells", ["Van,many,", "Van,5,Shed"])
def test_a_fault_in_the_fleet_carries_its_row(cells):
    with pytest.raises(VehicleError) as caught:
        job(f"name,capacity,start\n\nAnn,5,\n{cells}\n".encode())
    assert (caught.value.row, caught.value.line) == (1, 4)


def test_vehicles_are_found_by_name():
    names = ["reefer", " Reefer 2", "VAN 1", "Van 2", "Vehicle 3"]
    assert list(map(job().fleet.number_of, names)) == [0, 1, 2, None, None]


@pytest.mark.parametrize(
    ("window", "settings", "open_at", "shut_at"),
    [
        ("20:00-04:00", {"fleet": b"earliest,latest\n02:00,09:00\n"}, 130, 250),
        ("20:00-04:00", {}, 130, 250),
        ("03:00-05:00", {"start": "22:00", "max_shift_minutes": 480}, 1620, 1400),
        ("03:00-05:00", {"start": "22:00"}, 1620, 1400),
        ("before 04:00", {"start": "22:00"}, 1620, 1700),
        ("06:00-07:00", {"start": "08:00"}, 400, 1840),
        ("2025-06-03 20:00 - 2025-06-04 04:00", {"start": "02:00"}, 1500, 130),
    ],
)
def test_hours_come_round_at_midnight(window, settings, open_at, shut_at):
    stops = f"id,x,y,window\ndepot,0,0,\nA,1,1,{window}\n".encode()
    opens, closes = job(stops=stops, **{"fleet": None, **settings}).windows[0].T
    assert [((opens <= t) & (t <= closes)).any() for t in (open_at, shut_at)] == [True, False]


def test_a_swapped_late_order_is_named():
    stops = roundsman.read_stops(b"id,lat,lon\nA,52.1,4.8\nB,52.2,4.9\nC,52.3,4.7\n")
    both = add_orders(stops, roundsman.read_stops(b"id,lat,lon\nLate,4.8,52.2\n"))
    assert "They look swapped for Late" in " ".join(describe(both, make_settings(both)).notices)


def test_a_night_shift_reaches_the_next_mornings_windows():
    windows = job(b"name,earliest,latest\nOwl,22:00,06:00\n").windows
    assert np.unique(windows[2], axis=0).tolist() == [[60, 180], [1500, 1620]]
    assert np.unique(windows[0], axis=0).tolist() == [[480, 540]]


@pytest.mark.parametrize(
    "stops",
    [
        b"DIMENSION : 3\nNODE_COORD_SECTION\n1 0 0\n2 1 0\n3 2 0\n"
        b"TIME_WINDOW_SECTION\n1 0 1900\n2 10 20\n3 30 40\nDEPOT_SECTION\n1\n",
        b"id,x,y,opens (min),closes (min)\ndepot,0,0,0,1900\nA,1,0,10,20\nB,2,0,1500,1600\n",
    ],
    ids=["benchmark", "two days in minutes"],
)
def test_a_long_horizon_gains_no_windows(stops):
    assert np.unique(job(None, stops).windows[0], axis=0).tolist() == [[10, 20]]


def test_a_depot_that_no_vehicle_uses_is_named():
    assert "No vehicle uses the depot Yard" in job(None).notices[0]


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ("pin A to Van", [2]),
        ("pin A to reefer 2", [1]),
        ('only "Reefer 1", 3 may take A', [0, 2]),
        ("only Reefer may take A", [0, 1]),
        ('only vehicle.chilled == "yes" may take kind == "frozen"', [0, 1]),
        ("only vehicle.capacity < 35 may take A", [2]),
    ],
)
def test_rules_take_vehicles_by_name_and_by_column(line, allowed):
    (ban,) = job(rules=line, capacity=40).rules.bans
    assert (ban.stops.tolist(), np.flatnonzero(ban.allows(np.arange(3))).tolist()) == ([0], allowed)


def test_a_bound_may_come_from_each_vehicles_column():
    (limit,) = job(rules="sum(volume) <= vehicle.volume").rules.limits
    assert limit.upper.tolist() == [2, 2, np.inf]
    *_, floor = job(rules="vehicle.volume <= count() <= 9").rules.limits
    assert (floor.negated, floor.upper.tolist()) == (True, [-2, -2, np.inf])


@pytest.mark.parametrize(
    ("line", "fleet", "words"),
    [
        ("pin A to Vann", FLEET, "Did you mean Van"),
        ("sum(volume) <= vehicle.volme", FLEET, "Did you mean vehicle.volume"),
        ("sum(volume) <= vehicle.chilled", FLEET, "vehicle Reefer 1 has"),
        ("sum(volume) <= vehicle.volume", None, "come from a fleet table"),
        ("hold 4 at 1, 2", FLEET, "no territory 4"),
        ("hold 1 at 1", FLEET, "2 coordinates"),
        ("hold 1 at 1, 2\nhold 1 at 2, 2", FLEET, "holds this territory already"),
    ],
)
def test_mistakes_about_vehicles_are_placed(line, fleet, words):
    with pytest.raises(InputError, match=words):
        job(fleet, rules=line)


def test_locking_a_mean_again_replaces_its_line():
    text = with_hold(with_hold("hold 12 at 0, 0", 1, (5, 6)), 1, (1.5, -2))
    assert text == "hold 12 at 0, 0\nhold 1 at 1.5, -2"
    assert with_hold(text, 1, None) == "hold 12 at 0, 0"


def test_a_day_survives_a_project():
    problem = job(start="05:30", leave_out=True)
    project = open_project(project_bytes(Project(problem.stops, problem.settings)))
    again = describe(project.stops, project.settings)
    assert (again.fleet, again.depots, again.leave_out) == (problem.fleet, problem.depots, True)
    assert np.array_equal(again.windows, problem.windows)


INSTANCE = b"""NAME : few
DIMENSION : 5
CAPACITY : 9
DISTANCE : 40
SERVICE_TIME : 10
NODE_COORD_SECTION
1 0 0
2 1 0
3 2 0
4 3 0
5 4 0
DEMAND_SECTION
1 0
2 1
3 1
4 1
5 1
DEPOT_SECTION
1
"""


@pytest.mark.parametrize(
    ("stops", "settings"),
    [
        (INSTANCE, {"fleet": None, "speed": None}),
        (STOPS, {"start": "00:30", "objective": "distance", "leave_out": True, "capacity": 5}),
    ],
    ids=["service time", "day"],
)
def test_a_recipe_repeats_all_that_edited_stops_hold(
    stops, settings, tmp_path, monkeypatch, capsys
):
    problem = job(stops=stops, iterations=200, **settings)
    plan = roundsman.solve(problem.stops, **vars(problem.settings))
    steps = recipe(problem.stops, problem.settings)
    zipfile.ZipFile(BytesIO(steps.archive())).extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main([*shlex.split(steps.command.replace("\\\n", " "))[1:], "--json"])
    names = {}
    exec(Path("repeat.py").read_text(), names)
    for again in (json.loads(capsys.readouterr().out), names["plan"].summary()):
        assert again | {"seconds": 0} == plan.summary() | {"seconds": 0}
    assert len(plan.trips) > 1


def test_the_sample_day_is_planned_within_its_windows():
    sample = SAMPLES["wholesaler"]
    stops = sample.read()
    plan = roundsman.solve(stops, **sample.settings, iterations=3000)
    assert (plan.caveats, len(plan.left_out)) == ((), 0)
    for trip in plan.trips:
        opens, closes = np.moveaxis(stops.windows[trip.stops], 2, 0)
        starts = trip.starts[:, None]
        assert ((opens - 1e-6 <= starts) & (starts <= closes + 1e-6)).any(axis=1).all()


def test_an_overlong_output_name_is_refused_at_once(capsys):
    with pytest.raises(SystemExit) as ending:
        main(["plan", str(SAMPLES["town"].path), "--out", "x" * 300 + ".csv"])
    assert (ending.value.code, "200 bytes" in capsys.readouterr().err) == (2, True)
