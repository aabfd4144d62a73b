"""The exports of a working day."""

import datetime
import io
import json
import re
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import gpxpy
import numpy as np
import openpyxl
import pandas as pd
import pytest

from roundsman import Stops
from roundsman._support.phrases import clock
from roundsman.model.travel import Screening
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import prepare
from roundsman.reading import read_fleet, read_kept, read_routes, read_stops
from roundsman.settings import Settings
from roundsman.writing import FORMATS, plan_bytes, plan_table
from tests.reading.test_other_formats import workbook
from tests.writing.test_exports import plan_for, visits

STOPS = b"""id,name,street,city,phone,notes,lat,lon,kg,pickup,start,end,service,type
North,,,,,,52.40,4.80,,,06:00,20:00,,depot
South,,,,,,52.30,4.80,,,,,,depot
A,Bakery,1 Quay,Velsen,0201,Back door,52.41,4.80,5,2,09:00,10:00,10,
B,Cafe,2 Quay,Velsen,0202,,52.42,4.80,5,,12:00,13:00,10,
C,Inn,3 Dike,Weesp,0203,,52.31,4.80,5,,23:30,01:00,45,
D,Mill,4 Dike,Weesp,0204,,52.32,4.80,50,,,,,
"""
FLEET = b"""name,capacity,start,end,break_minutes,break_from,break_until,earliest
Van,20,North,South,30,11:00,11:30,
Hired,20,South,last stop,,,,08:00
"""
ROUTES = [Route(0, np.array([0, 1])), Route(1, np.array([2]))]


@pytest.fixture(scope="module")
def day():
    settings = Settings(fleet=read_fleet(FLEET), speed=30.0, leave_out=True)
    plan = judge(prepare(read_stops(STOPS), settings), ROUTES)
    assert plan.legal
    return plan


@pytest.fixture(scope="module")
def waived(day):
    return plan_for(day.problem.stops, waive=("hours",))


@cache
def sheets(plan):
    book = openpyxl.load_workbook(io.BytesIO(plan_bytes(plan, ".xlsx")))
    return {sheet.title: list(sheet.values) for sheet in book}


def test_the_days_columns(day):
    table = plan_table(day).set_index("id")
    assert list(table)[-5:] == ["note", "vehicle_name", "arrival", "start", "departure"]
    assert table.loc["C"].tolist()[-4:] == ["Hired", "23:30", "23:30", "24:15"]
    assert table.loc["C", "start_original"] == "23:30"
    assert table["note"].tolist()[:2] == ["depot", "depot"]
    assert table.loc["D", "note"] == f"left out: {day.reasons[3]}"


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".geojson"])
def test_a_day_reads_back(day, suffix):
    data, stops = plan_bytes(day, suffix), day.problem.stops
    assert visits(read_routes(data, stops)) == visits(ROUTES)
    assert read_kept(data) == {"A": 1, "B": 1, "C": 2}
    assert read_kept(data, stops).trips == [(1, ["A", "B"]), (2, ["C"])]
    again = read_stops(data)
    assert (again.depots, again.limit_columns) == (stops.depots, ())
    assert again.windows.tolist() == stops.windows.tolist()


@pytest.mark.parametrize("suffix", [suffix for suffix in FORMATS if suffix != ".zip"])
def test_every_export_names_what_is_left_out_and_what_is_waived(day, waived, suffix):
    def text(plan):
        return str(sheets(plan)) if suffix == ".xlsx" else plan_bytes(plan, suffix).decode()

    assert day.reasons[3][:25] in text(day)
    assert waived.caveats[0][:10] in text(waived)
    assert waived.caveats[0][:10] not in text(day)


def test_the_break_is_in_every_table(day):
    begins = clock(day.trips[0].schedule.break_start)
    assert plan_table(day).set_index("id").loc["B", "note"].startswith(f"break {begins}")
    assert sheets(day)["Van"][3][-1].startswith(f"break {begins}")


def test_sheets_carry_whatever_names_the_vehicles_have():
    names = ["Plan", "a/b: [c]?", "x" * 40 + "1", "x" * 40 + "2", "'"]
    fleet = read_fleet(pd.DataFrame({"name": names, "capacity": 1}))
    job = prepare(Stops.from_arrays(np.eye(5, 2)), Settings(fleet=fleet))
    plan = judge(job, [Route(v, np.array([v])) for v in range(5)])
    assert list(sheets(plan))[2:] == ["1 Plan", "a b   c", "x" * 31, "4 " + "x" * 29, "5"]


def test_a_vehicles_legs_add_up(day):
    for trip in day.trips:
        names, leaving, *rows = sheets(day)[day.problem.fleet.name(trip.vehicle - 1)]
        assert f"{leaving[names.index('departure')]:%H:%M}" == clock(trip.schedule.departures[0])
        legs = [row[names.index("leg (km)")] for row in rows]
        assert sum(legs) == pytest.approx(trip.distance, abs=0.02)
        assert len(legs) == len(trip.stops) + trip.schedule.returns
    assert rows[0][names.index("start")] == datetime.time(23, 30)


def test_routes_end_where_the_day_does(day):
    routes = gpxpy.parse(plan_bytes(day, ".gpx").decode()).routes
    names = {route.name: [point.name for point in route.points] for route in routes}
    assert names == {"Van": ["North", "A", "B", "South"], "Hired": ["South", "C"]}


def test_on_roads_lines_follow_the_streets(day):
    corner = [52.45, 4.85]
    roads = SimpleNamespace(
        screening=Screening({}, {}),
        course=lambda places: np.insert(places, 1, corner, axis=0),
        streets=lambda places: np.vstack([places, [np.nan, np.nan], places]),
    )
    plan = replace(
        day, problem=replace(day.problem, travel=replace(day.problem.travel, roads=roads))
    )
    features = json.loads(plan_bytes(plan, ".geojson"))["features"]
    line = next(f["geometry"] for f in features if f.get("drawing") == "route")
    track = gpxpy.parse(plan_bytes(plan, ".gpx").decode()).tracks[0].segments[0].points
    assert line["coordinates"][1][::-1] == [track[1].latitude, track[1].longitude] == corner
    assert all(b"OpenStreetMap" in plan_bytes(plan, each) for each in (".geojson", ".gpx", ".html"))


def test_a_drivers_sheet_has_each_thing_in_its_place(day):
    page = plan_bytes(day, ".html").decode().split('id="vehicle-1"')[1].split("</table>")[0]
    rows = [dict(re.findall(r"<div class=(\w+)>(.*?)</div>", row)) for row in page.split("<tr")[2:]]
    rows = [{k: " ".join(re.sub("<.*?>", " ", v).split()) for k, v in row.items()} for row in rows]
    assert [row["stop"].split()[0] for row in rows] == [
        "Leave",
        "Bakery",
        "Break",
        "Cafe",
        "Arrive",
    ]
    expected = {"time": "10:00 to 10:10", "window": "09:00–10:00", "address": "1 Quay, Velsen"}
    expected |= {"phone": "0201", "notes": "Back door", "deliver": "5", "collect": "2"}
    assert expected.items() <= rows[1].items()


def test_exports_name_the_depot_that_was_used():
    stops = read_stops(b"id,lat,lon\ndepot,52.39,4.83\na,52.4,4.8\nb,52.4,4.7\nc,52.3,4.7\n")
    plan = plan_for(stops, depot=(52.42, 4.93))
    assert plan_table(plan)["note"][0] == "not used: the depot was at 52.42,4.93"
    features = json.loads(plan_bytes(plan, ".geojson"))["features"]
    depots = [f["geometry"]["coordinates"] for f in features if f["properties"]["note"] == "depot"]
    assert depots == [[4.93, 52.42]]


def test_a_workbooks_cells_keep_their_types():
    cells = [datetime.datetime(2024, 5, 6, 7, 30), datetime.time(9, 15), 1234.56789012, "12"]
    rows = [[7 + row, row, 1, [1.125, "12,5", 3][row], *cells] for row in range(3)]
    plan = plan_for(
        read_stops(workbook(S=[["id", "x", "y", "kg", *"abcd"], *rows])), waive=("hours",)
    )
    assert list(sheets(plan)["Plan"][1][:8]) == rows[0]
    assert read_stops(plan_bytes(plan, ".csv")).demand.tolist() == [1.125, 12.5, 3]
