"""Workbooks, JSON, benchmark instances and distance matrices."""

import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pytest

from roundsman.errors import InputError
from roundsman.model.stops import FileLimits
from roundsman.preparation.preparing import describe
from roundsman.reading import limits, read_matrix, read_stops
from roundsman.settings import Settings

HEADER = ["id", "lat", "lon", "kg"]
VRP = b"""NAME : three
DIMENSION : 3
EDGE_WEIGHT_TYPE : EUC_2D
CAPACITY : 10
DISTANCE : 200.0
SERVICE_TIME : 5
NODE_COORD_SECTION
1 0 0
2 1.125 4
3 6 8
DEMAND_SECTION
3 7
1 2
2 0
DEPOT_SECTION
2
-1
EOF
"""
SOLOMON = b"""C101

VEHICLE
NUMBER     CAPACITY
  25         200

CUSTOMER
CUST NO.  XCOORD.   YCOORD.    DEMAND   READY TIME  DUE DATE   SERVICE   TIME

    0      40         50          0          0       1236          0
    1      45.5       68         10        912        967         90
"""


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def test_the_sheet_of_stops_is_found_and_another_can_be_picked():
    days = {day: [HEADER, [day, 40.41, -3.7, 1], [7, 40.42, -3.7, 2]] for day in ("Mon", "Tue")}
    data = workbook(Empty=[], Depot=[HEADER, ["d", 40.4, -3.7]], **days)
    stops = read_stops(data)
    assert list(stops.ids) == ["Mon", "7"]
    assert "'Tue'" in stops.notices[0]
    assert read_stops(data, sheet="tue").ids[0] == "Tue"
    with pytest.raises(InputError, match="no sheet 'Wed'"):
        read_stops(data, sheet="Wed")


def test_rows_keep_their_numbers_and_stored_numbers_their_value():
    rows = [[], [], [None, *HEADER], [None, "a", "40,41", "-3,7", 1.125], [None, "b", None, 1, 1]]
    stops = read_stops(workbook(Stops=rows))
    assert (stops.demand[0], stops.skipped[0].line) == (1.125, 5)


def test_a_csv_file_opened_into_one_column():
    stops = read_stops(workbook(Stops=[["id,lat,lon"], ["a,40.41,-3.7"]]))
    assert stops.coordinates.tolist() == [[40.41, -3.7]]


def test_workbooks_past_the_limits_or_damaged_are_refused(monkeypatch):
    data = workbook(Stops=[HEADER, ["a", 40.41, -3.7, 1]])
    with pytest.raises(InputError, match="damaged or cut short"):
        read_stops(data[:-100])
    book, sparse, archive = openpyxl.load_workbook(io.BytesIO(data)), io.BytesIO(), io.BytesIO()
    book.active["CV600000"] = "stray"
    book.save(sparse)
    with pytest.raises(InputError, match="cells"):
        read_stops(sparse.getvalue())
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("stops.csv", "x,y")
    with pytest.raises(InputError, match="archive"):
        read_stops(archive.getvalue())
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to"):
        read_stops(data)


def test_hidden_rows_are_read_with_a_notice():
    data = workbook(Stops=[HEADER, ["a", 40.41, -3.7, 1], ["b", 40.42, -3.7, 2]])
    book, saved = openpyxl.load_workbook(io.BytesIO(data)), io.BytesIO()
    book.active.row_dimensions[2].hidden = True
    book.save(saved)
    stops = read_stops(saved.getvalue())
    assert list(stops.ids) == ["a", "b"]
    assert "hidden or filtered rows" in stops.notices[0]


def collection(*geometries, **members):
    features = [
        {"type": "Feature", "id": index, "properties": {"lat": 1}, "geometry": geometry}
        for index, geometry in enumerate(geometries)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features, **members}).encode()


def test_features_that_are_no_points_are_reported():
    line = {"type": "LineString", "coordinates": [[0, 0], [1, 1]]}
    stops = read_stops(collection({"type": "Point", "coordinates": [-3.7, 40.4, 650]}, line, None))
    assert (list(stops.ids), stops.coordinates.tolist()) == (["0"], [[40.4, -3.7]])
    assert [row.line for row in stops.skipped] == [2, 3]
    assert "LineString" in stops.skipped[0].reason


@pytest.mark.parametrize("code", [25830, 999999])
def test_projected_geojson_is_converted_or_else_planar(code):
    system = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{code}"}}
    data = collection({"type": "Point", "coordinates": [440e3, 4474e3]}, crs=system)
    stops = read_stops(data)
    place = [40.4145, -3.7072] if code == 25830 else [440e3, 4474e3]
    assert stops.coordinates[0] == pytest.approx(place, abs=1e-4)
    assert stops.geographic == (code == 25830)
    assert read_stops(data, x="x", y="y").coordinates.tolist() == [[440e3, 4474e3]]


def test_json_records():
    stops = read_stops(
        b'{"id": 1.50, "at": {"lat": 40.42, "lng": -3.7}}\n{"id": "[[[", "at": null}'
    )
    assert (list(stops.ids), len(stops.skipped)) == (["1.50"], 1)


@pytest.mark.parametrize(
    ("start", "row"),
    [
        (b"[", b'{"x": 1},\n'),
        (b"", b'{"x":1}\n'),
        (b"[", b"[1, 2], "),
        (b"<kml>", b"<Placemark>"),
        (b"NODE_COORD_SECTION\n", b"1 2\n"),
    ],
)
def test_too_many_rows_are_refused_before_they_are_parsed(monkeypatch, start, row):
    monkeypatch.setattr(limits, "MAX_STOPS", 10)
    with pytest.raises(InputError, match="more rows than the limit"):
        read_stops(start + row * 3000 + b"damaged")


def test_a_vrplib_instance():
    stops = read_stops(VRP)
    assert (list(stops.ids), stops.demand.tolist(), stops.depot) == (["1", "3"], [2, 7], (1.125, 4))
    assert stops.limits == FileLimits(10, 200, 5)
    assert not stops.notices


def with_table(layout, numbers, text=VRP):
    table = f"EDGE_WEIGHT_FORMAT : {layout}\nEDGE_WEIGHT_SECTION\n{numbers}\nDEMAND_S".encode()
    return text.replace(b"EUC_2D", b"EXPLICIT").replace(b"DEMAND_S", table)


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        (VRP.replace(b"DEPOT_S", b"RELEASE_TIME_SECTION\n1 9\nDEPOT_S"), "RELEASE_TIME_SECTION"),
        (VRP.replace(b"EUC_2D", b"ATT"), "EDGE_WEIGHT_TYPE: ATT"),
        (b"TYPE : OVRP\n" + VRP, "TYPE: OVRP"),
        (b"TYPE : SOP\n" + VRP, "TYPE: SOP"),
        (b"MAX_STOPS : 1\n" + VRP, "MAX_STOPS"),
        (b"VEHICLES_MAX_DURATION : 1\n" + VRP, "VEHICLES_MAX_DURATION"),
        (b"VEHICLES : 2\nVEHICLES_MAX_RELOADS : 1\n" + VRP, "VEHICLES_MAX_RELOADS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_an_instance_holds_and_is_not_read_may_be_a_limit(text, asked):
    assert read_stops(text).limit_columns == (asked,)


def test_an_instances_vehicles_are_its_fleet():
    assert read_stops(b"VEHICLES : 2\n" + VRP).fleet["count"].tolist() == [2]
    stops = read_stops(b"TYPE : OVRP\nVEHICLES : 2\n" + VRP)
    assert (stops.fleet["end"].tolist(), stops.limit_columns) == (["last stop"], ())


def test_a_prize_of_zero_must_be_served():
    stops = read_stops(VRP.replace(b"DEPOT_S", b"PRIZE_SECTION\n1 0\n2 0\n3 4\nDEPOT_S"))
    assert stops.prize.tolist() == [np.inf, 4]


@pytest.mark.parametrize(
    ("layout", "numbers"),
    [
        ("FULL_MATRIX", "0 30 40 30\n0 50 40 50 0"),
        ("LOWER_ROW", "30\n40 50"),
        ("UPPER_ROW", "30 40\n50"),
        ("LOWER_DIAG_ROW", "0 30 0 40 50 0"),
        ("LOWER_DIAG_COL", "0 30 40 0 50 0"),
    ],
)
def test_an_instances_own_table_gives_its_distances(layout, numbers):
    table = [[0, 30, 40], [30, 0, 50], [40, 50, 0]]
    assert read_stops(with_table(layout, numbers)).matrix.to_numpy().tolist() == table
    bare = VRP[: VRP.index(b"NODE_C")] + VRP[VRP.index(b"DEMAND_S") :]
    stops = read_stops(with_table(layout, numbers, bare))
    assert np.hypot(*(stops.coordinates - stops.depot).T) == pytest.approx([30, 50])


def test_a_plan_is_measured_on_the_instances_table():
    stops = read_stops(with_table("FULL_MATRIX", "0 1 2\n4 0 8\n16 32 0"))
    travel = describe(stops, Settings()).travel  # node 2 is the depot, and so the last place
    assert travel.distances(np.array([2, 0, 1]), np.array([0, 1, 2])).tolist() == [4, 2, 32]


def test_geo_is_latitude_first_in_degrees_and_minutes():
    stops = read_stops(VRP.replace(b"EUC_2D", b"GEO").replace(b"1 0 0", b"1 38.24 -20.45"))
    assert (stops.geographic, stops.coordinates[0].tolist()) == (True, [38.4, -20.75])


def test_solomons_windows():
    stops = read_stops(SOLOMON)
    assert (stops.coordinates.tolist(), stops.depot) == ([[45.5, 68]], (40, 50))
    assert (stops.windows.tolist(), stops.service.tolist()) == ([[[912, 967]]], [90])
    assert (stops.depots[0].hours, stops.fleet["count"].tolist()) == ((0, 1236), [25])
    assert (stops.limits, stops.notices) == (FileLimits(200, speed=60), ())


def test_an_instances_day():
    sections = (
        b"TIME_WINDOW_SECTION\n1 0 20000\n2 0 30000\n3 5 9\nPRIZE_SECTION\n1 0\n2 0\n3 4\n"
        b"CAPACITY_SECTION\n1 5\n2 5\n3 9\nVEHICLES_DEPOT_SECTION\n1 2\n2 2\n3 1\n"
        b"DEPOT_SECTION\n1\n"
    )
    about = b"VEHICLES: 3\nVEHICLES_MAX_DURATION: 450\n"
    stops = read_stops(about + VRP.replace(b"DEPOT_SECTION\n", sections))
    assert [(d.id, d.hours) for d in stops.depots] == [("1", (0, 20000)), ("2", (0, 30000))]
    assert (stops.windows.tolist(), stops.service[0], stops.prize[0]) == ([[[5, 9]]], 5, 4)
    fleet = stops.fleet[["count", "capacity", "start", "max_minutes"]]
    assert fleet.to_numpy().tolist() == [[2, 5, "2", 450], [1, 9, "1", 450]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"[" * 100_000, "nested too deeply"),
        (collection(None)[:-9], "cut short at line 1"),
        (b'{"a": 1}', "no list of stops"),
        (VRP[: VRP.index(b"3 6 8")], "DIMENSION is 3, but 2"),
        (VRP[: VRP.index(b"DEMAND_S")], "cut short"),
        (VRP.replace(b"3 6 8", b"3 6"), "Line 10"),
        (VRP.replace(b": 10", b": ten"), "CAPACITY must be a number"),
        (VRP.replace(b"EUC_2D", b"EUC_3D"), "three coordinates"),
        (b"TYPE : VRPB\n" + VRP, "backhauls must follow"),
        (with_table("LOWER_ROW", "1 2"), "should hold 3 numbers"),
        (with_table("LOWER_ROW", "1 2 x"), "should hold 3 numbers"),
        (VRP.replace(b"EUC_2D", b"EXPLICIT"), "lacks .* its table"),
        (b"TYPE : PDPTW\n" + VRP, "Paired pick-up"),
        (b"25 200 1\n0 40 50 0 0 1236 0 0 0\n1 45 68 -10 912 967 90 11 0\n", "Paired pick-up"),
        (b'{"shipments": [{"pickup": {}, "delivery": {}}]}', "Paired pick-up"),
        (b"PAR1\x15 and no more", "Parquet file is damaged"),
        (b"<kml><Document>", "KML file is damaged"),
        (b"<gpx></gpx>", "marks no places"),
        (gzip.compress(VRP)[:-20], "gzipped file is damaged"),
        (SOLOMON[:-20], "Line 11"),
    ],
    ids=lambda value: repr(value)[-20:],
)
def test_refusals(data, message):
    with pytest.raises(InputError, match=message):
        read_stops(data)


@pytest.mark.parametrize(
    "data",
    [
        b",depot,007,NA\ndepot,0,1.5,2\n007,3,0,4\nNA,5,6,0\n",
        b"Road distances\nkm;NA;007;Depot\nDepot;2;1,5;\n007;4;-;3\nNA;;6;5\n",
        b"depot\t007\tNA\ndepot\t0\t1.5\t2\n007\t3\t0\t4\nNA\t5\t6\t0\n",
        workbook(
            Km=[
                [None, "depot", "007", "NA"],
                ["depot", 0, 1.5, 2],
                ["007", 3, 0, 4],
                ["NA", 5, 6, 0],
            ]
        ),
    ],
    ids=["commas", "shuffled", "no corner", "workbook"],
)
def test_a_matrix(data):
    matrix = read_matrix(data)
    assert list(matrix.index) == list(matrix.columns) == ["depot", "007", "NA"]
    assert matrix.to_numpy().tolist() == [[0, 1.5, 2], [3, 0, 4], [5, 6, 0]]


def test_blank_and_infinite_legs_are_closed():
    data = b",depot,a,b\ndepot,,inf,\na,1.797e308,0,9223372036854775807\nb,1,2\n"
    closed = float("inf")
    expected = [[0, closed, closed], [1.797e308, 0, 2.0**63], [1, 2, 0]]
    assert read_matrix(gzip.compress(data)).to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b",depot,a\ndepot,0\na,1,0\n", "Line 2 .* not 2"),
        (b",depot,a\ndepot,0,x\na,1,0\n", "line 2 .* from 'depot' to 'a' is 'x'"),
        (b",depot,a\ndepot,0,1\na,-1,0\n", "line 3"),
        (b",depot,a\ndepot,0,1\nb,1,0\n", "only one side has 'a' and 'b'"),
        (b",a,a\na,0,1\na,1,0\n", "Several rows"),
        (b";depot;a\ndepot;0;1.250\na;1.250;0\n", "thousands"),
        (b"", "fewer than two rows"),
    ],
)
def test_a_faulty_matrix(data, message):
    with pytest.raises(InputError, match=message):
        read_matrix(data)
