"""Each driver's own page and GPX file."""

import html
import re
import zipfile
from html.parser import HTMLParser
from urllib.parse import parse_qs, urlsplit

import gpxpy
import numpy as np
import pandas as pd
import pytest

from roundsman import InputError, Stops, write_plan
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import prepare
from roundsman.reading import read_fleet, read_stops
from roundsman.settings import Settings
from roundsman.writing import plan_bytes
from roundsman.writing.handouts import file_names, handouts
from roundsman.writing.links import phone_numbers
from tests.writing.test_exports import RISKY, plan_for

STOPS = b"""id,name,address,phone,notes,lat,lon,kg,window,type
Pantry,,,,,60.1701,24.9401,,,depot
Annas house,,,,,60.1812,24.9512,,,depot
Bos flat,,,,,60.1523,24.9223,,,depot
K1,Aino Esimerkki,Kuusikuja 1,040 555 0101,Door code 7731,60.1734,24.9434,5,09:00-12:00,
K2,Eero Malli,Koivutie 22 B,+358 40 555 0102,Ring twice,60.1745,24.9545,6,,
K3,Ilona Koe,Tammikatu 3,040 555 0103,Mind the dog,60.1656,24.9356,7,,
K4,Otto Harjoitus,Leppatie 4,040 555 0104,Too heavy,60.1667,24.9267,99,,
K5,Ulla Paikaton,Haapatie 5,040 555 0105,Not on the map,,,1,,
"""
FLEET = b"""name,capacity,start,end,earliest
Anna,20,Pantry,Annas house,09:00
Bo,20,Pantry,Bos flat,09:00
Cy,20,Pantry,Pantry,09:00
"""


def food_bank():
    settings = Settings(fleet=read_fleet(FLEET), speed=30.0, leave_out=True)
    routes = [Route(0, np.array([1, 0])), Route(1, np.array([2]))]
    return judge(prepare(read_stops(STOPS), settings), routes)


def one_round(stops, **settings):
    return judge(
        prepare(stops, Settings(vehicles=1, **settings)), [Route(0, np.arange(len(stops)))]
    )


def addresses(page):
    return [html.unescape(address) for address in re.findall('href="(.*?)"', page)]


def test_a_driver_gets_all_of_their_own_and_nothing_of_anyone_elses(tmp_path):
    write_plan(food_bank(), tmp_path / "friday.zip")
    with zipfile.ZipFile(tmp_path / "friday.zip") as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert list(files) == ["Anna.html", "Anna.gpx", "Bo.html", "Bo.gpx"]
    own = {"Anna": {"Pantry", "Annas house", "K1", "K2"}, "Bo": {"Pantry", "Bos flat", "K3"}}
    for name, text in files.items():
        content = re.sub("<meta .*?>", "", text)  # its hash might spell an id
        for row in STOPS.decode().splitlines()[1:]:
            cells = row.split(",")[:7]
            found = {cell in content for cell in cells if cell}
            assert found == {cells[0] in own[name.split(".")[0]]}, (name, row)
    assert files["Bo.html"].count("<circle") == 1
    gpx = gpxpy.parse(files["Anna.gpx"])
    assert [point.name for point in gpx.routes[0].points] == ["Pantry", "K2", "K1", "Annas house"]
    assert len(gpx.waypoints) == 4


def test_a_page_is_the_sheet_of_the_file_for_all():
    plan = plan_for(read_stops(STOPS), waive=("hours",))
    files = handouts(plan)
    sheet = re.search("<section.*</section>", files["Vehicle 1.html"].decode(), re.DOTALL)[0]
    assert sheet in plan_bytes(plan, ".html").decode()
    assert "Trip 2" in sheet
    assert all(plan.caveats[0][:10] in content.decode() for content in files.values())


def test_an_illegal_plan_is_not_handed_out():
    plan = plan_for(Stops.from_arrays(np.eye(3, 2)))
    with pytest.raises(InputError, match="not legal"):
        handouts(judge(plan.problem, plan.routes[1:]))


@pytest.mark.parametrize("n_stops", [1, 3, 4, 5, 11])
def test_stretches_cover_the_route_in_order_within_googles_limits(n_stops):
    places = pd.DataFrame({"lat": -33.9 + np.arange(n_stops) / 100, "lon": -70.6})
    plan = one_round(read_stops(places), depot=(-34.0, -70.5))
    page = handouts(plan)["Vehicle 1.html"].decode()
    visited = []
    for address in addresses(re.search("<nav>.*</nav>", page)[0]):
        query = parse_qs(urlsplit(address).query)
        waypoints = [point for each in query.get("waypoints", []) for point in each.split("|")]
        assert len(waypoints) <= 3
        assert len(address) <= 2048
        visited += [*waypoints, *query["destination"]]
    stops = [f"{lat:.6f},{lon:.6f}" for lat, lon in places.to_numpy()]
    assert visited == [*stops, "-34.000000,-70.500000"]


@pytest.mark.parametrize(
    ("profile", "google", "apple"),
    [
        ("car", "driving", "&dirflg=d"),
        ("foot", "walking", "&dirflg=w"),
        ("bicycle", "bicycling", ""),
    ],
)
def test_each_stop_has_a_link_for_each_kind_of_phone(profile, google, apple):
    plan = one_round(read_stops(b"lat,lon\n60.1,24.9\n60.2,24.8\n"), profile=profile)
    row = handouts(plan)["Vehicle 1.html"].decode().split("<tr")[3]
    assert addresses(row) == [
        f"https://www.google.com/maps/dir/?api=1&destination=60.100000%2C24.900000&travelmode={google}",
        f"https://maps.apple.com/?daddr=60.100000,24.900000{apple}",
        "geo:60.100000,24.900000?q=60.100000,24.900000",
    ]


def test_planar_stops_get_a_page_without_maps_and_with_phones():
    stops = read_stops(b"x,y,Contact,order\n1,2,Jo 555 0100,5550199\n3,4,,\n")
    (page,) = handouts(one_round(stops)).values()
    assert addresses(page.decode()) == ["tel:5550100"]


@pytest.mark.parametrize(
    ("cell", "numbers"),
    [
        ("+358 40 555 0102", ["+358405550102"]),
        ("(212) 555-0100 ext. 112", ["2125550100"]),
        ("+44 (0)20 7946 0000", ["+442079460000"]),
        ("(+34) 600\u00a0555\u2011010", ["+34600555010"]),
        ("01.99.00.12.34", ["0199001234"]),
        ("030 / 23125 000", ["03023125000"]),
        ("+49 30/23125000", ["+493023125000"]),
        ("555-0100 / 555-0101", ["5550100", "5550101"]),
        ("040 555 0101 (2nd floor), son: 040 555 0102", ["0405550101", "0405550102"]),
        ("040 555 0101 10:00", ["0405550101"]),
        ("0405550101\n050555", ["0405550101", "050555"]),
        ("0405550101 0405550102", []),
        ("0201", ["0201"]),
        ("none, door 112", []),
    ],
)
def test_phone_numbers_dial_and_their_cell_stays_whole(cell, numbers):
    texts, links = zip(*phone_numbers(cell), strict=True)
    assert "".join(texts) == cell
    assert list(filter(None, links)) == [f"tel:{number}" for number in numbers]


def test_users_text_stays_text():
    name = '</title><b a="1">&'
    texts = [*RISKY, '555 0100" title="x']
    cells = {"id": texts, "phone": texts, "address": texts, "lat": 40 + np.arange(9) / 99, "lon": 3}
    job = prepare(
        read_stops(pd.DataFrame(cells), name=name),
        Settings(fleet=read_fleet(pd.DataFrame({"name": [name], "capacity": 9}))),
    )
    page, gpx = handouts(judge(job, [Route(0, np.arange(9))])).values()
    tags, shown, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), shown.append
    parser.feed(page.decode())
    assert [tag for tag, _ in tags if tag in ("script", "b", "r")] == ["script"]
    assert {name, *RISKY[:7]} <= set(shown)
    for link in (dict(attributes) for tag, attributes in tags if tag == "a"):
        assert list(link) == ["href"]
        assert re.fullmatch(
            r"tel:\+?\d+|(geo:|https://(www.google|maps.apple).com/).*", link["href"]
        )
    assert gpxpy.parse(gpx.decode()).name == name


def test_file_names_suit_every_system_and_differ():
    expected = {
        "Väinö": "Väinö",
        "va\u0308ino\u0308": "väinö (2)",
        "Väinö (2)": "Väinö 2",
        "../../north\\east:1?": "north east 1",
        "Con": "Con (2)",
        "-J. O'Neil.": "J O'Neil",
        "गाड़ी\u202e\t२": "गाड़ी २",
        "...": "Unnamed",
        "🚚": "Unnamed (2)",
        "車" * 300: "車" * 50,
        "車" * 301: "車" * 50 + " (2)",
    }
    assert list(file_names(expected)) == list(expected.values())
