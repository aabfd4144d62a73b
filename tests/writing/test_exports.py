"""Every export reads back to the same plan, or opens in its usual reader."""

import csv
import io
import json
from functools import cache
from html.parser import HTMLParser
from pathlib import Path

import gpxpy
import numpy as np
import openpyxl
import pandas as pd
import pytest

from roundsman.errors import InputError
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import prepare
from roundsman.reading import read_kept, read_routes, read_stops
from roundsman.settings import Settings
from roundsman.writing import FORMATS, plan_bytes, plan_table, write_plan

INPUTS = Path(__file__).parents[1] / "reading" / "inputs"
RISKY = ["=1+1", "@SUM(A1)", "-2+3", "+34 600", "'=x", "<script>a</script>", "<r>&</r>", "a\x0bb"]


def plan_for(stops, **settings):
    """Two vehicles, the first with two trips, each driving its stops backwards."""
    parts = np.array_split(np.arange(len(stops))[::-1], 3)
    routes = [Route(vehicle, part) for vehicle, part in zip((0, 0, 1), parts, strict=True)]
    plan = judge(prepare(stops, Settings(vehicles=2, trips=2, **settings)), routes)
    assert plan.legal
    return plan


@cache
def plan_of_file(name):
    return plan_for(read_stops(INPUTS / name))


def visits(routes):
    return [(route.vehicle, route.stops.tolist()) for route in routes]


def read_text(text):
    return read_stops(text.encode())


@pytest.fixture(scope="module")
def risky():
    cells = {"id": RISKY, "=name": RISKY, "lat": 40 + np.arange(8) / 100, "lon": -3.7, "note": "n"}
    return plan_for(read_stops(pd.DataFrame(cells), name="<b>.csv"), speed=30.0)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".geojson"])
@pytest.mark.parametrize(
    "name",
    [
        "bad_rows.csv",
        "depot_row.csv",
        "no_header.csv",
        "one_column_pair.csv",
        "semicolon_decimal_comma.csv",
        "title_and_total_rows.csv",
        "units_in_cells.csv",
    ],
)
def test_a_plan_reads_back_as_routes_and_as_stops(name, suffix):
    plan = plan_of_file(name)
    stops, data = plan.problem.stops, plan_bytes(plan, suffix)
    assert visits(read_routes(data, stops)) == visits(plan.routes)
    assert read_kept(data) == dict(zip(stops.ids, plan.visits()["vehicle"], strict=True))
    again = read_stops(data)
    assert list(again.ids) == list(stops.ids)
    assert again.coordinates == pytest.approx(stops.coordinates)
    assert again.demand.tolist() == stops.demand.tolist()
    assert len(again.skipped) == len(stops.skipped)
    assert again.depot == stops.depot or suffix == ".geojson"


def test_the_table_keeps_every_row_in_its_place():
    stops = read_text("id;x;y;trip\ndepot;0;0;a\n007;1,5;2;b\nB;;;c\nC;3;4;d\nD;-5,5;6;e\n")
    assert plan_bytes(plan_for(stops), ".csv").decode().splitlines() == [
        "id;x;y;trip_original;vehicle;trip;sequence;note",
        "depot;0;0;a;;;;depot",
        "007;1,5;2;b;2;1;1;",
        "B;;;c;;;;not planned: it has no coordinates",
        "C;3;4;d;1;2;1;",
        "D;-5,5;6;e;1;1;1;",
    ]


def test_no_formula_in_a_csv_file(risky):
    data = plan_bytes(risky, ".csv")
    rows = list(csv.reader(io.StringIO(data.decode("utf-8-sig"))))
    assert {cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))} == {"-3.7"}
    assert read_stops(data).table["=name"].tolist() == RISKY


def test_a_workbook_has_its_sheets_and_no_formula(risky):
    book = openpyxl.load_workbook(io.BytesIO(plan_bytes(risky, ".xlsx")))
    assert book.sheetnames == ["Summary", "Plan", "Vehicle 1", "Vehicle 2"]
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n", "d"}
    assert [cell.value for cell in book["Plan"]["A"][1:8]] == RISKY[:7]
    assert book["Plan"]["D2"].value == -3.7
    assert [cell.value for cell in book["Vehicle 2"]["C"][2:]] == [RISKY[1], RISKY[0], None]


def test_gpx_has_a_route_for_each_trip(risky):
    gpx = gpxpy.parse(plan_bytes(risky, ".gpx").decode())
    assert [route.name for route in gpx.routes] == [
        "Vehicle 1, trip 1",
        "Vehicle 1, trip 2",
        "Vehicle 2",
    ]
    assert [point.name for point in gpx.routes[2].points] == ["depot", RISKY[1], RISKY[0], "depot"]
    assert gpx.routes[2].points[1].latitude == 40.01
    assert len(gpx.waypoints) == 9


def test_driver_sheets_show_text_as_text(risky):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(plan_bytes(risky, ".html").decode())
    assert not {"script", "b", "r"} & set(tags)
    assert tags.count("section") == 3
    assert set(RISKY[:7]) <= set(texts)
    first, second = (trip.minutes for trip in risky.trips[:2])
    assert f"00:{round(first + second):02}" in texts


def test_geojson_is_cut_at_the_date_line():
    places = [(-16.8 - i % 3 * 0.2 - i // 3, (179.9, -179.9, 179.5)[i % 3]) for i in range(9)]
    stops = read_stops(pd.DataFrame(places, columns=["lat", "lon"]))
    features = json.loads(plan_bytes(plan_for(stops), ".geojson"))["features"]
    shapes = [feature["geometry"] for feature in features if "drawing" in feature]
    assert [shape["type"] for shape in shapes] == ["MultiLineString", "MultiPolygon"] * 3
    for part in (part for shape in shapes for part in shape["coordinates"]):
        longitudes = np.array(part)[..., 0]
        assert np.ptp(longitudes) < 1
        assert np.abs(longitudes).max() <= 180


def test_a_plan_edited_in_a_spreadsheet():
    stops = plan_of_file("clean.csv").problem.stops
    table = plan_table(plan_of_file("clean.csv")).astype(object)
    table.loc[0, ["id", "vehicle", "trip", "sequence"]] = ["7", 1, 1, 1.5]
    table["lat"] = table["lat"].str[:5]
    data = table.iloc[::-1].to_csv(index=False, sep=";").encode()
    assert visits(read_routes(data, stops)) == [(0, [4, 0, 3]), (0, [2, 1])]
    assert read_kept(data, stops)["007"] == 1


def test_repeated_or_missing_ids_are_told_apart_by_their_cells():
    for text in ("id,x,y\na,1,1\na,2,2\na,2,2\n", "x,y\n1,1\n2,2\n3,3\n"):
        plan = plan_for(stops := read_text(text))
        routes = read_routes(plan_table(plan).iloc[::-1], stops)
        assert judge(plan.problem, routes).legal
        assert visits(routes)[-1] == (1, [0])


def test_a_row_given_twice_or_left_out_is_the_checkers_to_report():
    plan = plan_of_file("clean.csv")
    for rows in ([0, 1, 2, 3], [0, 1, 2, 3, 4, 4]):
        routes = read_routes(plan_table(plan).iloc[rows], plan.problem.stops)
        assert [fault.rule for fault in judge(plan.problem, routes).faults] == ["visits"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,van\nA3,1\n", "needs a column 'vehicle'"),
        ("id,vehicle\nA3,1\nA4,two\n", "line 3 .* 'two'"),
        ("id,vehicle\nA3,1\nZ9,1\n", "line 3"),
        ("id,vehicle\nB2,1\n", "cannot be planned.*line 8"),
        ("name,vehicle\nDock 4,1\n", "lacks 'id'"),
    ],
)
def test_a_faulty_plan(text, message):
    with pytest.raises(InputError, match=message):
        read_routes(text.encode(), plan_of_file("bad_rows.csv").problem.stops)


def test_a_plan_to_keep():
    assert read_kept(b"id,vehicle\n007,2\nB,\n") == {"007": 2}
    with pytest.raises(InputError, match="vehicles 1 and 2"):
        read_kept(b"id,vehicle\nA,1\nA,2\n")
    today = read_text("x,y\n9,9\n1,1\n")
    assert read_kept(b"x,y,vehicle\n1,1,3\n5,5,1\n", today) == {"2": 3}


def test_a_refused_plan_leaves_the_old_file(tmp_path):
    plan = plan_for(read_text("x,y\n1,1\n2,2\n3,5\n"))
    illegal = judge(plan.problem, plan.routes[1:])
    for suffix in [*FORMATS, ".pdf"]:
        path = tmp_path / f"plan{suffix}"
        path.write_text("old")
        with pytest.raises(InputError):
            write_plan(plan if suffix in (".gpx", ".pdf") else illegal, path)
        assert path.read_text() == "old"
    with pytest.raises(InputError, match="no folder"):
        write_plan(plan, tmp_path / "none" / "plan.csv")
    write_plan(plan, tmp_path / "plan.geojson")
    assert not read_stops(tmp_path / "plan.geojson").geographic
    assert len(list(tmp_path.iterdir())) == len(FORMATS) + 1
