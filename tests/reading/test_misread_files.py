"""Ordinary files that invite a wrong guess, and formats that maps and programs save."""

import datetime
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
import xlsxwriter
import xlwt

from roundsman.errors import InputError
from roundsman.reading import column_numbers, read_stops, read_table
from roundsman.reading.decoding import decode
from roundsman.reading.sheet import NO_VALUE
from roundsman.reading.zones import read_zones
from tests.reading.test_other_formats import workbook

FILES = Path(__file__).parent / "misread"
TABLE = pd.DataFrame({"id": ["a", "b"], "lat": [52.41, 52.42], "lon": 4.78, "kg": [1.125, 2]})


@pytest.mark.parametrize(
    ("name", "ids", "demand", "depot"),
    [
        ("error_cells.xlsx", "A D", 42, None),
        ("vehicles_and_customers.json", "A B C", 12, (48.1, 11.55)),
        ("drivers_sheet_first.xlsx", "A B C D E", 5, None),
        ("distribution_centre.csv", "North East West", 3, (48.1, 11.55)),
        ("depot_row_zero.csv", "1 2 3", 16, (10, 10)),
        ("pickup_section.vrp", "2 3", 9, (0, 0)),
    ],
)
def test_the_right_rows_are_the_stops(name, ids, demand, depot):
    stops = read_stops(FILES / name)
    assert (list(stops.ids), stops.demand.sum(), stops.depot) == (ids.split(), demand, depot)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("formulas_without_values.xlsx", "formulas in 'demand' have no stored values"),
        ("weights_not_degrees.csv", "No coordinates"),
        ("two_demands.vrp", "2 demands"),
        ("cordeau.txt", "Cordeau"),
    ],
)
def test_a_refusal_names_the_true_cause(name, message):
    with pytest.raises(InputError, match=message):
        read_stops(FILES / name)


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("geometry_collection.geojson", [52.3731, 4.8922]),
        ("multipoint.geojson", [52.3731, 4.8922]),
        ("epsg_3857.geojson", [52.3731, 4.8922]),
        ("epsg_7844.geojson", [-33.8688, 151.2093]),
    ],
)
def test_geojson_gives_degrees(name, first):
    stops = read_stops(FILES / name)
    assert (len(stops), stops.geographic) == (4, True)
    assert stops.coordinates[0] == pytest.approx(first, abs=1e-5)


def test_a_converted_system_goes_by_its_own_name():
    notices = read_stops(FILES / "epsg_7844.geojson").notices
    assert notices == ("The positions were converted from GDA2020 to degrees.",)


def test_a_lost_minus_sign_is_named():
    assert (
        "sign looks wrong for I (line 10)" in read_stops(FILES / "lost_minus_sign.csv").notices[0]
    )


def test_vehicles_beside_the_stops_are_the_fleet():
    stops = read_stops(FILES / "vehicles_and_customers.json")
    fleet = stops.fleet[["name", "capacity", "start"]].to_numpy().tolist()
    assert (fleet[2], stops.limit_columns) == (["V3", 9, "depot"], ())
    stops = read_stops(FILES / "drivers_sheet_first.xlsx")
    assert stops.fleet["capacity"].tolist() == [9, 9]
    assert {"lat", "lon"} <= set(stops.fleet)


def test_a_workbook_with_its_fleet_and_its_depots():
    sheets = {
        "Vehicles": [
            ["Name", "StartDepotName", "EarliestStartTime"],
            ["Van", "N", datetime.time(7)],
        ],
        "Depots": [["Name", "Latitude", "Longitude", "opens"], ["N", 52.5, 4.8, datetime.time(6)]],
        "Orders": [list(TABLE), *TABLE.to_numpy().tolist()],
    }
    stops = read_stops(workbook(**sheets))
    assert (list(stops.ids), stops.depots[0][:2]) == (["a", "b"], ("N", (52.5, 4.8)))
    assert stops.depots[0].hours == (360, np.inf)
    assert stops.fleet[["start", "earliest"]].to_numpy().tolist() == [["N", 420]]
    sheets["Vehicles"].append(["Lorry", "N", "soon"])
    stops = read_stops(workbook(**sheets))
    assert (stops.fleet, stops.limit_columns) == (None, ("vehicles",))
    assert "Line 3 of the fleet" in stops.notices[-1]


def test_a_stored_number_is_never_parsed_again():
    rows = [["x", "y", "kg", "m3"], [1, 1, 1.125, 2.375], [2, 2, "12,5", "0,5"]]
    for source in (workbook(Stops=rows), pd.DataFrame(rows[1:], columns=rows[0])):
        stops = read_stops(source, decimal=",")
        assert stops.demand.tolist() == [1.125, 12.5]
        assert column_numbers(stops, "m3").tolist() == [2.375, 0.5]


def test_a_chosen_decimal_mark_outranks_the_other_cells():
    assert read_stops(b"x;y;kg\n1;1;1.250\n2;2;12.5\n", decimal=",").demand.tolist() == [1250, 12.5]


def test_formulas_that_xlsxwriter_stores_as_zero():
    buffer = io.BytesIO()
    TABLE.assign(kg="=3*12").to_excel(buffer, engine="xlsxwriter", index=False)
    with pytest.raises(InputError, match="no stored values"):
        read_stops(buffer.getvalue())


def test_a_zero_counts_where_other_formulas_were_worked_out():
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["x", "y", "kg"], [1, 1, "=1-1"], [2, 2]]):
            sheet.write_row(row, 0, cells)
        sheet.write_formula(2, 2, "=1+1", value=2)
    assert read_stops(buffer.getvalue()).demand.tolist() == [0, 2]


def with_cell(xml):
    """A workbook whose first stop's demand is this cell."""
    plain = io.BytesIO(workbook(Stops=[["x", "y", "kg"], [1, 1, 77], [2, 2, 3]]))
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(changed := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'<c r="C2" t="n"><v>77</v></c>', xml))
    return changed.getvalue()


@pytest.mark.parametrize(
    ("xml", "shown"),
    [
        (b'<c r="C2"><f>1+1</f><v>2</v></c>', "2"),
        (b'<c r="C2" t="str"><f>""</f><v></v></c>', ""),
        (b'<c r="C2" t="e"><f>1/0</f><v>#DIV/0!</v></c>', "#DIV/0!"),
        (b'<c t="e" r="C2"><v>#N/A</v></c>', "#N/A"),
        (b'<c r="C2" t="inlineStr"><is><t>a t="e" b</t></is></c>', 'a t="e" b'),
        (b'<c r="C2"><f>1+1</f></c>', NO_VALUE),
        (b'<c r="C2" t="n"><f aca="false">1+1</f><v /></c>', NO_VALUE),
        (b'<c r="C2" s="0">\n <f t="shared" si="0"/>\n <v></v>\n</c>', NO_VALUE),
    ],
)
def test_what_a_formula_or_an_error_is_read_as(xml, shown):
    assert read_table(with_cell(xml))["kg"].tolist() == [shown, "3"]


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_workbooks_times_run_on_past_midnight(date_1904):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"date_1904": date_1904}) as book:
        sheet, clock = book.add_worksheet(), book.add_format({"num_format": "h:mm"})
        sheet.write_row(0, 0, ["x", "y", "opens", "closes"])
        for row, hours in enumerate([(18, 24), (25, 26), (8, 34)], start=1):
            sheet.write_row(row, 0, [row, 1])
            sheet.write_row(row, 2, [hour / 24 for hour in hours], clock)
    assert (read_stops(buffer.getvalue()).windows[:, 0] / 60).tolist() == [
        [18, 24],
        [25, 26],
        [8, 34],
    ]


def test_xls():
    book, buffer = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Stops")
    for row, cells in enumerate([list(TABLE), *TABLE.to_numpy().tolist(), ["c", 52.4, 4.7]]):
        for column, cell in enumerate(cells):
            sheet.write(row + 1, column, cell)
    sheet.row(4).set_cell_error(3, 0x2A)
    book.save(buffer)
    stops = read_stops(buffer.getvalue())
    assert stops.demand.tolist() == [1.125, 2]
    assert stops.skipped[0][1:] == (5, "its demand '#N/A' is not a number")


def test_ods():
    plain, failing = io.BytesIO(), io.BytesIO()
    TABLE.assign(opens=datetime.datetime(2024, 5, 6, 8)).to_excel(plain, engine="odf", index=False)
    stops = read_stops(plain.getvalue())
    assert (stops.demand.tolist(), stops.windows[0, 0, 0]) == ([1.125, 2], 480)
    error = (
        b'<table:table-cell office:value-type="string" office:string-value="" '
        b'xmlns:calcext="urn:calc" calcext:value-type="error">'
        b"<text:p>#N/A</text:p></table:table-cell>"
    )
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(failing, "w") as target:
        for name in source.namelist():
            part = source.read(name)
            if name == "content.xml":
                at = part.index(b'office:value="2')
                start, end = part.rindex(b"<table:table-cell", 0, at), part.index(b"-cell>", at)
                part = part[:start] + error + part[end + 6 :]
            target.writestr(name, part)
    assert "'#N/A'" in read_stops(failing.getvalue()).skipped[0].reason


KML = """<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Folder><name>Monday</name>{}</Folder>
</Document></kml>"""
PLACEMARK = """<Placemark><name>{}</name><ExtendedData><Data name="kg"><value>{}</value></Data>
</ExtendedData><Point><coordinates> 4.78,{},0 </coordinates></Point></Placemark>"""
GPX = """<?xml version="1.0"?><gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">
<wpt lat="52.41" lon="4.78"><name>a</name></wpt><wpt lat="52.42" lon="4.78"><name>b</name></wpt>
</gpx>"""


def kml():
    return KML.format(
        PLACEMARK.format("a", 1.125, 52.41) + PLACEMARK.format("b", 2, 52.42)
    ).encode()


def old_kml():
    return kml().replace(b"www.opengis.net/kml/2.2", b"earth.google.com/kml/2.1")


def link(href):
    return f"<NetworkLink><Link><href>{href}</href></Link></NetworkLink>"


def kmz(**maps):
    maps = maps or {
        "doc": PLACEMARK.format("a", 1.125, 52.41) + link("more%20places.kml"),
        "more places": PLACEMARK.format("b", 2, 52.42) + link("doc.kml"),
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in maps.items():
            archive.writestr(f"{name}.kml", KML.format(content))
    return buffer.getvalue()


def parquet(geometry, **about):
    table = pa.table({"id": [b"a", b"b"], "kg": TABLE["kg"], "geometry": geometry})
    geo = json.dumps({"primary_column": "geometry", "columns": {"geometry": about}})
    pq.write_table(table.replace_schema_metadata({"geo": geo}), buffer := io.BytesIO())
    return buffer.getvalue()


def native_points():
    return parquet([{"x": 4.78, "y": lat} for lat in TABLE["lat"]], encoding="point")


def mercator():
    x, y = pyproj.Proj(3857)(TABLE["lon"], TABLE["lat"])
    return parquet(shapely.to_wkb(shapely.points(x, y)), crs=pyproj.CRS(3857).to_json_dict())


def geoparquet():
    points = shapely.to_wkb(shapely.points(TABLE[["lon", "lat"]]))
    return TABLE[["id", "kg"]].assign(geometry=points).to_parquet()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "save", [kml, old_kml, kmz, GPX.encode, TABLE.to_parquet, geoparquet, native_points, mercator]
)
def test_maps_navigators_and_pandas(save):
    stops = read_stops(save())
    assert list(stops.ids) == ["a", "b"]
    assert stops.coordinates.tolist() == [[52.41, 4.78], [52.42, 4.78]]
    assert stops.demand.tolist() == ([1, 1] if save == GPX.encode else [1.125, 2])


def test_a_link_out_of_a_map_is_named():
    stops = read_stops(kmz(doc=PLACEMARK.format("a", 1, 52.41) + link("elsewhere.kml")))
    assert "links to 'elsewhere.kml'" in stops.notices[0]


def test_zones_from_kml_and_kmz():
    ring = "<{0}BoundaryIs><LinearRing><coordinates>{1}</coordinates></LinearRing></{0}BoundaryIs>"
    rings = ring.format("outer", "0,0,9 4,0,9 4, 4,9\n0,4,9") + ring.format("inner", "1,1 2,1 2,2")
    marks = f"<Placemark><name>West</name><Polygon>{rings}</Polygon></Placemark>"
    marks += PLACEMARK.format("a", 1, 52.41)
    for data in (KML.format(marks).encode(), kmz(doc=marks)):
        (zone,) = read_zones(data).zones
        assert (zone.label, zone.area.area) == ("West", 15.5)


def test_lines_among_the_zones_are_ignored():
    line = "<LineString><coordinates>0,0 1,1</coordinates></LineString>"
    ring = "<LinearRing><coordinates>0,0 2,0 2,2</coordinates></LinearRing>"
    polygon = f"<Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon>"
    mark = "<Placemark><MultiGeometry>{}</MultiGeometry></Placemark>"
    marks = mark.format(line + line) + mark.format(polygon + line)
    assert [zone.area.area for zone in read_zones(KML.format(marks).encode()).zones] == [2]


def test_whole_numbers_with_a_gap_stay_whole():
    table = pa.table({"id": [2**60 + 1, None], "code": [1234.0, None], "x": [1, 2], "y": [1, 2]})
    pq.write_table(table, buffer := io.BytesIO())
    assert read_stops(buffer.getvalue()).table.iloc[0].tolist()[:2] == [str(2**60 + 1), "1234"]


def test_czech_in_stops_and_in_rules():
    assert read_stops(FILES / "czech_cp1250.csv").table["obec"][0] == "Přerov"
    for text, encoding in (("pin Přerov to 2\n", "cp1250"), ("pin café to 2\n", "cp1252")):
        assert decode(text.encode(encoding))[0] == text
