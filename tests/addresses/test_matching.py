"""Addresses as people type them, in a made-up world and in Helsinki."""

import random

import numpy as np
import osmium
import pytest

from roundsman._support.progress import Progress
from roundsman.addresses import extracts, look_up, words
from roundsman.errors import CancelledError, InputError
from roundsman.model.geometry import distances
from roundsman.samples import SAMPLES
from tests.addresses.world import STREETS, TOWNS, Extract, position

# By town and street, ways to type the number 7.
TYPED = {
    ("Oberdorf", "Hauptstraße"): "Hauptstr.7, 91001|7 HAUPTSTRASSE, OBERDORF|Haupt Str. 7 oberdorf"
    "|91001 Oberdorf, Haupstraße 7|Hauptstraße 7, 2. OG links, Oberdorf|Hauptstrase 7, Oberdorff"
    "|c/o Meier, Hauptstraße Nr. 7, D-91001 Oberdorf, Deutschland|Hauptstraße 7/2/14, 91001",
    ("Unterdorf", "Hauptstraße"): "Hauptstraße 7, Unterdorf|91002 Hauptstraße 7",
    ("Oberdorf", "Mühlweg"): "Muehlweg 7|muhlweg 7|Mühlw. 7|Mühlweg 7 EG|Mülhweg 7",
    ("Oberdorf", "St.-Georgen-Straße"): "Sankt Georgen Str 7|St. Georgenstraße 7",
    ("Unterdorf", "Straße des 17. Juni"): "Str. des 17. Juni 7",
    ("Northport", "Quay Road"): "7 Quay Rd|Flat 2, 7 Quay Road, Northport NP1 4AB|7, quay rd."
    "|7 Quay Road Apt 3|2/7 Quay Road|7 Quay Road #4|7 Quay Road np14ab|Unit 5 7 Quay Road"
    "|7 Quay Road, 3rd floor",
    ("Northport", "St John's Street"): "7 Saint Johns St|7 St. John’s St., Northport",
    ("Northport", "North Mill Lane"): "7 N Mill Ln|7 N. Mill Lane",
    ("Northport", "5th Avenue"): "7 5th Ave|7 5th Avenue, Suite 200",
    ("Belleville", "Rue de l'Église"): "7 r de l'eglise 45100 BELLEVILLE|7, rue de l’Église"
    "|7 rue de l Eglise 3ème étage|Appt 12, 7 rue de l'église|7 rue Eglise",
    ("Belleville", "Avenue du Général Leclerc"): "7 av. du Gal Leclerc|7 AV GENERAL LECLERC",
    ("Belleville", "Boulevard Saint-Michel"): "7 bd St Michel, Bât. B",
    ("Villanueva", "Calle Mayor"): "C/ Mayor, 7, 3º B, 28500 Villanueva|Mayor 7|c/mayor nº7 2ºizq"
    "|Calle Mayor, n.º 7, bajo|CL MAYOR 7 PISO 2",
    ("Villanueva", "Avenida de la Constitución"): "Avda. Constitucion 7|Av de la Constitucón, 7",
    ("Villanueva", "Plaza de España"): "Pza. España 7|Pl. de Espana, 7",
    (
        "Montalto",
        "Via Giuseppe Garibaldi",
    ): "V. G. Garibaldi, 7|via garibaldi 7, 00187 Montalto (RM)"
    "|Via Garibaldi n. 7 int. 4|Via Garibaldi 7, 187",
    ("Montalto", "Corso Italia"): "C.so Italia 7",
    ("Montalto", "Piazza San Marco"): "P.zza S. Marco 7|P.za San Marco, 7",
    ("Montalto", "Via della Scala"): "Via della Scala 7|Via della Scala 7, scala B",
    (
        "Oudewater",
        "Kerkstraat",
    ): "Kerkstr. 7-2, 3421AB Oudewater|Kerkstraat 7 hs|kerkstraat 7 bus 3",
    ("Oudewater", "Burgemeester de Withlaan"): "Burg. de Withln 7",
    ("Oudewater", "Van Goghplein"): "v. Goghplein 7|Van Goghpl. 7",
    ("Oudewater", "Oude Gracht"): "Oudegracht 7",
    ("Vila Nova", "Rua 24 de Outubro"): "R. 24 de Outubro, 7 - apto 302, Vila Nova - RS, 90010-220",
    ("Vila Nova", "Avenida Doutor Paulo Franco"): "Av. Dr. Paulo Franco, 7/302|Av Dr P Franco 7",
    ("Vila Nova", "Rua São João"): "R S. Joao, nº 7, fundos|rua sao joao 7 90010220",
    ("Vila Nova", "Beco 5"): "Beco 5, 7",
    ("Järvelä", "Annankatu"): "Annank. 7 B 34, 00120 Järvelä|annankatu 7 as 3 jarvela|Annegatan 7",
    ("Järvelä", "Pohjoinen Rautatie"): "Pohj. Rautat. 7",
}
NOT_TO_BE_PLACED = [
    *("Hauptstraße 7", "Mühlweg 7, Unterdorf", "Mühlweg 7, 91002", "Mühlweg 7, 10115 Berlin"),
    *("Mühlweg 7, Berlin", "Mühlweg 7, 10115", "Hauptstraße 7, 91002 Oberdorf"),
    *("Neue Hauptstraße 7, Oberdorf", "Burgstraße 7, Oberdorf", "Birnenstraße 7, Oberdorf"),
    *("Mühlgasse 7", "Mühlweg 99", "Mühlweg", "Hauptstraße 32, Unterdorf", "Oberdorf", "7"),
    *("7 South Mill Lane", "7 S Mill Ln", "7 Mill Lane", "7 6th Avenue", "7 Church Street"),
    *("7 Old Church Road", "Flat 7, Quay Road", "7 Quay Road 9", "7 Quay Road, ZZ9 9ZZ"),
    *("Rua 25 de Outubro 7", "Beco 6, 7", "Rua João 7", "Avenida Doutor Paula Franco 7"),
    *("Annankuja 7", "Kauppakatu 7", "Calle Menor 7", "Mühlweg, 2. OG", "Feldweg 3, 10115"),
    *(",,,", "#", "東京都", "1 " * 500, "a" * 5000, "Mühlweg " + "9" * 400),
]


def find(extract, text):
    return next(iter(look_up([text], str(extract), Progress()).values()))


def metres(location, place):
    return 1000 * distances(np.array(location.place.position), np.array(place), True)


def test_an_address_is_found_however_it_is_typed(world):
    typed = [(text, *street) for street, texts in TYPED.items() for text in texts.split("|")]
    typed += [(f"{street} 7, {TOWNS[town][0]} {town}", town, street) for town, street in STREETS]
    found = {text: (find(world, text), position(*street, 7)) for text, *street in typed}
    missed = {t: f for t, (f, true) in found.items() if f.match != "house" or metres(f, true) > 1}
    assert missed == {}


def test_what_is_in_doubt_is_not_placed(world):
    placed = {text[:50]: place for text in NOT_TO_BE_PLACED if (place := find(world, text).place)}
    assert placed == {}


@pytest.mark.parametrize(
    ("text", "match", "candidates"),
    [
        ("Hauptstr. 7", "ambiguous", ["Hauptstraße 7, 91001", "Hauptstraße 7, 91002"]),
        ("Burgstraße 7", "none", ["Bergstraße 7, 91001"]),
        ("7 Church Street", "none", ["7 Church Road, NP1"]),
        ("Annankatu 98", "ambiguous", ["Annankatu 16, 00120", "Annankatu"]),
    ],
)
def test_a_doubtful_address_has_its_candidates(world, text, match, candidates):
    found = find(world, text)
    offered = sorted(each.address for each in found.candidates)
    assert (found.match, len(offered)) == (match, len(candidates))
    assert all(map(str.startswith, offered, sorted(candidates)))


@pytest.mark.parametrize(
    ("number", "match", "at"),
    [
        *[("12 B", "house", 13.5), ("12", "house", 12), ("32", "house", 32)],
        *[("30-34", "house", 32), ("14", "interpolated", 14), ("7c", "interpolated", 7)],
    ],
)
def test_numbers_letters_and_ranges(world, number, match, at):
    found = find(world, f"Mühlweg {number}")
    assert found.match == match
    assert metres(found, position("Oberdorf", "Mühlweg", at)) < 1


def test_a_street_without_numbers_gives_its_middle(world):
    found = find(world, "Feldweg 3, 91001 Oberdorf")
    assert found.match == "street"
    assert metres(found, (1.0, 20.025)) < 30


def test_each_way_to_map_an_address_is_read(tmp_path):
    town = Extract()

    def square(lat, **tags):
        first = town.node((lat, 5.0))
        return town.way(
            first, (lat, 5.0002), (lat + 2e-4, 5.0002), (lat + 2e-4, 5.0), first, **tags
        )

    square(1.0, addr_street="A, B = 100% Road", addr_housenumber="1")
    house = {"addr_street": "Yard Road", "addr_housenumber": "2", "type": "multipolygon"}
    town.relation("way", square(1.01), "outer", **house)
    member = town.node((1.02, 5.0), addr_housenumber="3")
    town.relation("node", member, "house", type="associatedStreet", name="Rue Liée")
    town.node((1.03, 5.0), addr_place="Einöd", addr_housenumber="4;6")
    ends = [
        town.node(place, addr_street="Long Road", addr_housenumber=number)
        for place, number in (((1.04, 5.0), 1), ((1.044, 5.004), 81))
    ]
    town.way(ends[0], (1.04, 5.004), ends[1], addr_interpolation="odd")
    town.way((1.05, 5.0), 9999, highway="service", name="Clipped Road")
    path = town.save(tmp_path / "TOWN.OSM")
    for text, match, place in [
        ("1 B = 100% Road", "house", (1.0001, 5.0001)),
        ("2 Yard Road", "house", (1.0101, 5.0001)),
        ("3 rue Liee", "house", (1.02, 5.0)),
        ("Einöd 6", "house", (1.03, 5.0)),
        ("41 Long Road", "interpolated", (1.04, 5.004)),
    ]:
        found = find(path, text)
        assert (found.match, metres(found, place) < 5) == (match, True), text
    assert find(path, "42 Long Road").place is None


def test_villages_settle_equal_names_where_houses_name_no_town(tmp_path):
    land = Extract()
    for village, lat, numbers in (("Aach", 1.0, (1, 3, 9)), ("Bach", 1.012, (1, 3, 5, 20))):
        land.node((lat, 5.0), place="village", name=village)
        land.way((lat, 5.0), (lat, 5.006), highway="residential", name="Dorfstraße")
        for number in numbers:
            spot = (lat, 5 + number * 2e-4)
            land.node(spot, addr_street="Dorfstraße", addr_housenumber=number)
    land.node((1.2, 5.0), place="village", name="Dach")
    path = land.save(tmp_path / "land.osm")
    assert metres(find(path, "Dorfstr. 3, Bach"), (1.012, 5.0006)) < 1
    assert metres(find(path, "Dorfstr. 3, Aach"), (1.0, 5.0006)) < 1
    for text in ("Dorfstr. 20, Aach", "Dorfstr. 20", "Dorfstr. 3, Dach"):
        assert find(path, text).match == "ambiguous", text


def test_a_street_is_not_taken_for_one_under_the_next_postcode(tmp_path):
    land = Extract()
    for street, lat, code in (("Aweg", 1.0, 11111), ("Bweg", 1.005, 22222), ("Cweg", 1.02, 33333)):
        land.way((lat, 5.0), (lat, 5.006), highway="residential", name=street)
        land.node((lat, 5.0), addr_street=street, addr_housenumber=1, addr_postcode=code)
    land.way((1.021, 5.0), (1.021, 5.006), highway="residential", name="Dweg")
    path = land.save(tmp_path / "land.osm")
    assert find(path, "Dweg 1, 33333").match == "street"
    for text in ("Aweg 1, 22222", "Aweg 1, 33333", "Dweg 1, 11111"):
        assert find(path, text).match == "ambiguous", text


def test_helsinkis_addresses_are_where_a_plain_loop_finds_them():
    extract, known = SAMPLES["helsinki"].settings["roads"], {}
    for node in osmium.FileProcessor(extract, osmium.osm.NODE):
        street, number = node.tags.get("addr:street", ","), node.tags.get("addr:housenumber", "")
        if number.isdecimal() and "," not in street:
            known.setdefault(f"{street} {number}", []).append((node.lat, node.lon))
    found = {text: find(extract, f"{text.upper()} as. 3, Helsinki") for text in known}
    off = np.array([metres(f, known[text]).min() for text, f in found.items() if f.place])
    assert len(known) > 300
    assert (off <= 50).sum() >= 0.97 * len(known)
    assert off.max() < 150


def test_near_spellings_are_those_one_edit_away():
    def one_edit(a, b):
        while a and b and a[0] == b[0]:
            a, b = a[1:], b[1:]
        return a[1:] == b or a == b[1:] or a[1:] == b[1:] or a[1::-1] + a[2:] == b

    chance = random.Random(0)
    known = {"".join(chance.choices("abc", k=chance.randint(2, 5))) for _ in range(200)}
    for typed in sorted(known)[::5]:
        assert words.near(typed, known) == sorted(each for each in known if one_edit(typed, each))


def test_the_index_is_built_once_and_again_if_it_is_cut_short(world, tmp_path, monkeypatch):
    monkeypatch.setenv("ROUNDSMAN_CACHE", str(tmp_path))
    stopped, reports = Progress(), []
    stopped.stop()
    with pytest.raises(CancelledError):
        extracts.cached_table(world, stopped)
    assert not [*tmp_path.glob("addresses/*")]
    whole = (path := extracts.cached_table(world, Progress())).read_bytes()
    extracts.cached_table(world, Progress(reports.append))
    assert not reports
    path.write_bytes(whole[:100])
    assert extracts.cached_table(world, Progress(reports.append)).read_bytes() == whole
    assert reports[-1].fraction == 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.osm.pbf", "not a map", "is damaged"),
        ("a.osm", '<osm version="0.6"><node id="1"', "is damaged"),
        ("a.osm", '<osm version="0.6"></osm>', "holds no addresses"),
        ("a.csv", "", "not named like"),
    ],
)
def test_a_file_that_is_no_extract_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        find(tmp_path / name, "Mühlweg 7")
