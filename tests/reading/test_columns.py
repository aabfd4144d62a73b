"""Which column is which, and the numbers and coordinates in their cells."""

import numpy as np
import pandas as pd
import pytest

from roundsman.errors import InputError
from roundsman.model.stops import Columns
from roundsman.reading import parse_numbers, read_stops

NAN = np.nan


def read(text, **options):
    return read_stops(text.encode(), **options)


@pytest.mark.parametrize(
    "names",
    [
        "Order No.;GPSLat;GPSLong;Gross weight (lbs)",
        "Nº pedido;Latitud;Longitud;Bultos",
        "Código;LATITUDE;LONGITUDE;Quantidade",
        "Référence;Latitude (°);Longitude (°);Poids",
        "Kundennummer;Geogr. Breite;Geogr. Länge;Liefermenge",
        "Codice;latitudine;longitudine;Colli",
        "Klantnr;Breedtegraad;Lengtegraad;Aantal",
        "stopId;shipToLatitude;shipToLongitude;qty",
        "#;ycoord;xcoord;demand",
    ],
)
def test_names_in_seven_languages(names):
    id_, lat, lon, demand = names.split(";")
    stops = read(f"{demand};{lon};{lat};{id_}\n3;-3.7025;40.4215;a\n4;-3.6881;40.4531;b\n")
    assert stops.columns == Columns(id=id_, lat=lat, lon=lon, demand=demand)


@pytest.mark.parametrize(
    ("names", "first", "second"),
    [
        ("pickup_lat,pickup_lon", "41.1111,-4.1111", "41.2222,-4.2222"),
        ("depot lat,depot lon", "41.1111,-4.1111", "41.1111,-4.1111"),
        ("Länge,Breite", "30,20", "40,25"),
        ("X,Y", "440123.5,4474123.1", "441123.5,4475123.1"),
        ("Plate,Long description", "12.345,x", "13.456,y"),
        ("Delivery charge,Load ID", "4.5,1001", "4.5,1002"),
        ("Net weight,Max weight", "1,100", "2,100"),
    ],
)
def test_decoys_are_passed_over(names, first, second):
    stops = read(f"{names},lat,lon,weight\n{first},40.4215,-3.7025,3\n{second},40.4531,-3.6881,4\n")
    assert (stops.columns.lat, stops.columns.lon, stops.columns.demand) == ("lat", "lon", "weight")


@pytest.mark.parametrize(
    ("lat", "lon"),
    [
        ("N 40° 25.29'", "W 003° 42.15'"),
        ("40 25 17.4 N", "3:42:09W"),
        ("40º25′17,4″", "-3º42′9″"),
        ("40.4215° N", "3.7025° O"),
        ("40d25m17.4s", "-3d42m9s"),
        ("'40.4215", '="-3.7025"'),
        ("+4.04215e1", "356.2975"),
    ],
)
def test_angles(lat, lon):
    stops = read_stops(pd.DataFrame({"lat": [lat], "lon": [lon]}))
    assert stops.coordinates[0] == pytest.approx([40.4215, -3.7025])


@pytest.mark.parametrize("cell", ["40°61'", "40.5 30", "N40S", "40 E", "40.4.2", "40-25-", "4O.4"])
def test_what_is_no_latitude_is_skipped(cell):
    stops = read_stops(pd.DataFrame({"lat": ["40.41", "40.42", cell], "lon": "-3.7"}))
    assert [row.line for row in stops.skipped] == [4]


def test_o_is_east_in_germany():
    assert read("lat;lon\n52°31'N;13°24'O\n").coordinates[0, 1] == pytest.approx(13.4)


def test_hemispheres_in_columns_of_their_own():
    assert read("lat,ns,lon,ew\n22.91,S,43.21,W\n").coordinates.tolist() == [[-22.91, -43.21]]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("where", "(40.4215, -3.7025)"),
        ("gps", "40,4215; -3,7025"),
        ("gps", "40.4215 -3.7025"),
        ("gps", "40°25'17.4\"N 3°42'09.0\"W"),
        ("gps", "3.7025 W, 40.4215 N"),
        ("lon/lat", "-3.7025,40.4215"),
        ("shape", "SRID=4326;POINT Z (-3.7025 40.4215 650)"),
        ("shape", '{"type": "Point", "coordinates": [-3.7025, 40.4215]}'),
        ("link", "https://maps.example/?q=40.4215,-3.7025&z=3"),
    ],
)
def test_a_position_in_one_cell(name, cell):
    stops = read_stops(pd.DataFrame({"id": ["a", "b"], name: [cell, "40.5"]}))
    assert stops.coordinates.tolist() == [pytest.approx([40.4215, -3.7025])]
    assert "not a pair" in stops.skipped[0].reason


def test_x_and_y_are_planar_unless_plainly_degrees():
    degrees, plane = (
        "x,y\n-3.7025,40.4215\n-3.6881,40.4531\n",
        "x,y\n1.23456,80.12345\n55.1234,3.1\n",
    )
    assert read(degrees).coordinates[0].tolist() == [40.4215, -3.7025]
    assert "--planar" in read(degrees).notices[0]
    assert read(degrees, geographic=False).coordinates[0].tolist() == [-3.7025, 40.4215]
    assert not read(plane).geographic
    assert "--geographic" in read(plane).notices[0]
    assert read(plane, geographic=True).coordinates[0].tolist() == [80.12345, 1.23456]


def test_the_user_overrules_every_guess():
    stops = read("id,a,b,kg,n\np,1,2,3,4\n", id="", x="B", y="a", demand="n")
    assert (stops.ids[0], stops.coordinates.tolist(), stops.demand[0]) == ("1", [[2, 1]], 4)
    assert read("x,y,kg\n1,2,3\n", demand="").demand[0] == 1
    with pytest.raises(InputError, match="Did you mean 'weight'"):
        read("x,y,weight\n1,2,3\n", demand="wieght")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lat1,lon1,lat2,lon2\n40.111,-3.111,41.222,-4.222\n", "two sets of coordinates"),
        ("id;Länge;Breite\nA;30;20\nB;40;25\n", "No coordinates"),
        ("id,name,postcode,phone\n1,a,28001,5551\n2,b,28002,5552\n", "No coordinates"),
        ("street,net,price\nA,1.234,12.345\nB,2.345,13.456\n", "No coordinates"),
        ("lat,lon\n40421500,-3702500\n", "do not hold degrees"),
        ("lat;lon\n404.215;-37.025\n40.453;-3.688\n403.905;-3.745\n", "into thousands"),
        ("lat,lon\n-88.1,41.2\n-89.5,41.5\n-90.2,41.1\n", "look swapped"),
        ("lat,lon\n3.7 W,40.4 N\n", "look swapped"),
        ("lat deg,lat min,lon deg,lon min\n40,25,3,42\n41,26,4,43\n", "columns of their own"),
        ("lat;lon;kg\n40.4215;-3.7025;1.250\n40.4531;-3.6881;30\n", "'1.250' .* line 2.*--decimal"),
    ],
)
def test_doubt_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "demand"),
    [
        ("lat;lon;kg\n40,42;-3,7;1.250\n", {}, 1250),
        ("lat;lon;kg\n40,42;-3,7;1,250\n", {}, 1.25),
        ('lat,lon,kg\n40.42,-3.7,"1,250"\n', {}, 1250),
        ("lat,lon,kg\n40.42,-3.7,1.250\n", {}, 1.25),
        ("lat;lon;kg\n40.42;-3.7;1.250\n40.43;-3.7;2,5\n", {}, 1250),
        ("lat;lon;kg\n40.42;-3.7;1.250\n40.43;-3.7;30\n", {"decimal": ","}, 1250),
        ("lat,lon,weight (t)\n40.42,-3.7,500 kg\n40.43,-3.7,3\n", {}, 0.5),
    ],
)
def test_the_rest_of_the_file_settles_a_number(text, options, demand):
    assert read(text, **options).demand[0] == demand


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (
            ["1 250,5", "1'250.5", "1.250.000", "1,25,000", "１２"],
            [1250.5, 1250.5, 1.25e6, 125e3, 12],
        ),
        (["500 g", "1.2 t", "12kg", "2", "3 pallets"], [0.5, 1200, 12, 2, NAN]),
        (["500 g", "12", "13"], [NAN, 12, 13]),
        (["2 crates", "1 crate", "3"], [2, 1, 3]),
        (["1e3", "+5", "5-", "€4.5", ".5"], [1000, 5, -5, 4.5, 0.5]),
        (["", "inf", "NaN", "1/2", "2-3", "12b", "1.2.3", "1,2,3", "1e999", None], [NAN] * 10),
    ],
)
def test_parse_numbers(cells, values):
    np.testing.assert_allclose(parse_numbers(pd.Series(cells, dtype="str")), values)
