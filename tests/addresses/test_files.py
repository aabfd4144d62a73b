"""From a file of addresses to stops, depots, plans and projects."""

import io
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

import roundsman
from roundsman.cli import main
from roundsman.errors import InputError, QuestionError
from roundsman.planning.arguments import make_settings
from roundsman.preparation.preparing import describe
from roundsman.project import open_project, save_project
from tests.addresses.world import position

SEVEN, NINE = position("Oberdorf", "Hauptstraße", 7), position("Oberdorf", "Mühlweg", 9)
LIST = """name,address,phone,kg
Depot,"Bergstr. 1, Oberdorf",,
Ann,"Hauptstr. 7, Oberdorf",+49 1,2
Bo,Mühlweg 9,+49 2,3
Cy,Hauptstraße 7,+49 3,1
Di,Feldweg 3,+49 4,1
Ed,Mühlweg 14,+49 5,1
Flo,Nirgendwo 1,+49 6,1
Gus,,+49 7,1
""".encode()
MATCHES = ["house", "house", "house", "ambiguous", "street", "interpolated", "none", "none"]


def run(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    return ending.value.code


@pytest.mark.parametrize(
    "text",
    [
        "address\nHauptstr. 7, 91001 Oberdorf\nMühlweg 9, 91001 Oberdorf\n",
        'Adresse\n"Hauptstr. 7, 91001"\n"Mühlweg 9, 91001"\n',
        "Kunde;Lieferanschrift\nA;Hauptstr. 7, 2, 91001\nB;Mühlweg 9, 1, 91001\n",
        "Montag\n\nNr;Straße;Hausnummer;PLZ;Ort\n1;Hauptstr.;7;91001;Oberdorf\n2;Mühlweg;9;;\n",
        "cliente,localidad,calle,nº\nA,Oberdorf,Hauptstr.,7\nB,Oberdorf,Mühlweg,9\n",
        "nom,n°,rue,code postal\nA,7,Hauptstr.,91001\nB,9,Mühlweg,91001\n",
        "straat,huisnummer,toevoeging,woonplaats\nHauptstr.,7,hs,Oberdorf\nMühlweg,9,,Oberdorf\n",
        "endereço;número;cidade\nHauptstr.;7;Oberdorf\nMühlweg;9;Oberdorf\n",
        "indirizzo,civico,CAP\nHauptstr.,7,91001\nMühlweg,9,91001\n",
        "Email Address,Billing Street,Billing City,Shipping Address1,Shipping Address2,"
        "Shipping City\na@b.cd,Bergstr. 1,Unterdorf,Flat 2,7 Hauptstr.,Oberdorf\n"
        "e@f.gh,Am Rain 1,X,Mühlweg 9,,\n",
        "name,street,city\nA,7 Hauptstr.,Oberdorf\nB,9 Mühlweg,Oberdorf\n",
        "Addresses\nname;address\nA;Hauptstr. 7, 2, 91001\nB;Mühlweg 9, 1, 91001\n",
        'id,address,latitude,longitude\nA,"Hauptstr. 7, 91001",,\nB,Mühlweg 9,0,0\n',
    ],
)
def test_the_columns_of_an_address_are_guessed(world, text):
    stops = roundsman.read_stops(text.encode(), addresses=world)
    np.testing.assert_allclose(stops.coordinates, [SEVEN, NINE])
    assert (stops.demand.tolist(), stops.skipped) == ([1, 1], ())
    assert describe(stops, make_settings(stops, capacity=5)).questions == ()
    with pytest.raises(InputError, match=r"OpenStreetMap extract.*geofabrik"):
        roundsman.read_stops(text.encode())


def test_the_columns_can_be_named(world):
    table = pd.DataFrame({"wo": ["Hauptstr."], "a": ["7"], "b": ["Oberdorf"], "match": ["mine"]})
    found = roundsman.locate(table, addresses=world, address="Wo,a,b")
    assert list(found) == ["wo", "a", "b", "match_original", "lat", "lon", "matched", "match"]
    assert found["matched"].tolist() == ["Hauptstraße 7, 91001 Oberdorf"]
    with pytest.raises(InputError, match="no addresses to look up"):
        roundsman.locate(table, addresses=world)


@pytest.mark.parametrize(
    ("header", "own", "blank", "options"),
    [
        ("lat;lon", "-1.25;-20.5", ";", {}),
        ("Breite;Länge", "-1,25000;-20,50000", ";", {}),
        ("lat;lon", "-20.5;-1.25", ";", {"swap": True}),
        ("position", "POINT (-20.5 -1.25)", "", {}),
        ("Lat (°S);Lon (°W)", "1.25;20.5", "n/a;n/a", {}),
    ],
)
def test_rows_with_coordinates_keep_them(world, header, own, blank, options):
    text = f"id;address;{header}\nA;Bergstr. 1;{own}\nB;Mühlweg 9;{blank}\n".encode()
    stops = roundsman.read_stops(text, addresses=world, **options)
    np.testing.assert_allclose(stops.coordinates, [(-1.25, -20.5), NINE])
    found = roundsman.locate(text, addresses=world, **options)
    assert found["match"].tolist() == ["given", "house"]
    np.testing.assert_allclose(found[["lat", "lon"]], stops.coordinates)
    without = roundsman.read_stops(text, **options)
    assert len(without.skipped) == 1
    assert "geofabrik" in " ".join(without.notices)


def test_a_column_of_addresses_may_hold_coordinates(world):
    table = pd.DataFrame({"address": ["Mühlweg 9"] * 9 + ["1.2345, 20.5"]})
    found = roundsman.locate(table, addresses=world)
    assert found.loc[9, ["lat", "lon", "match"]].tolist() == [1.2345, 20.5, "given"]


def test_a_total_is_no_address_and_found_positions_settle_no_decimal_mark(world):
    text = "address;kg\nMühlweg 9;1,5\nBergstr. 1;1.250\nTotal;1251,5\n".encode()
    stops = roundsman.read_stops(text, addresses=world)
    assert (stops.demand.tolist(), stops.skipped, stops.dialect.decimal) == ([1.5, 1250], (), ",")


def test_locate_writes_every_row_and_its_file_is_read_without_the_extract(world, tmp_path, capsys):
    (path := tmp_path / "list.csv").write_bytes(LIST)
    out = tmp_path / "out.csv"
    assert run("locate", path, "--addresses", world, "--out", out) == 0
    written, said = pd.read_csv(out), capsys.readouterr().err
    assert written["match"].tolist() == MATCHES
    assert written["lat"].isna().tolist() == [match in ("ambiguous", "none") for match in MATCHES]
    assert "Line 5 is not placed" in said
    assert "'Hauptstraße 7, 91002 Unterdorf'" in said
    first, again = roundsman.read_stops(path, addresses=world), roundsman.read_stops(out)
    assert [row.line for row in first.skipped] == [row.line for row in again.skipped] == [5, 8, 9]
    assert again.table["phone"].tolist() == first.table["phone"].tolist()
    np.testing.assert_array_equal(first.coordinates, again.coordinates)
    for stops in (first, again):
        assert any("Only the street" in text and "Di" in text for text in stops.notices)
    assert roundsman.locate(out, addresses=world)["match"].tolist() == MATCHES
    assert run("locate", path, "--addresses", world, "--out", path) == 2
    assert run("locate", path, "--out", out) == 2


def test_a_plan_is_checked_kept_and_handed_out(world, tmp_path, capsys):
    (path := tmp_path / "list.csv").write_bytes(LIST)
    (fleet := tmp_path / "fleet.csv").write_text(
        'name,capacity,end\nJo,4,Am Rain 3\nKim,4,"1.003,20.001"\n'
    )
    job = ["--addresses", world, "--fleet", fleet, "--depot", "Birkenstr. 2, Oberdorf", "--json"]
    outs = [tmp_path / f"plan.{suffix}" for suffix in ("csv", "xlsx", "geojson", "gpx", "zip")]
    assert run("plan", path, *job, "--iterations", 50, *(f"--out={out}" for out in outs)) == 0
    planned = json.loads(capsys.readouterr().out)
    for out in outs[:3]:
        assert run("check", path, out, *job) == 0
        assert json.loads(capsys.readouterr().out)["distance"] == pytest.approx(planned["distance"])
    assert run("plan", path, *job, "--iterations", 50, "--keep", outs[0]) == 0
    assert "0 stops of the kept plan moved" in capsys.readouterr().err
    assert pd.read_csv(outs[0])["match"].tolist() == MATCHES
    with zipfile.ZipFile(outs[-1]) as pages:
        jo, kim = (pages.read(f"{name}.html").decode() for name in ("Jo", "Kim"))
    assert ("Am Rain 3" in jo, "Am Rain 3" in kim) == (True, False)
    assert "street" in jo + kim
    assert "91001" not in (jo + kim).replace("Mühlweg 14, 91001", "")


def test_a_project_opens_without_the_extract(world, tmp_path, monkeypatch):
    extract = shutil.copy(world, tmp_path / "private.osm")
    fleet = b"name,start address,end address\nJo,Am Rain 3,Am Rain 5\n"
    stops = roundsman.read_stops(LIST, addresses=extract)
    plan = roundsman.solve(stops, fleet=fleet, depot="Birkenstr. 2", iterations=10)
    ends = [position("Oberdorf", "Am Rain", number) for number in (3, 5)]
    np.testing.assert_allclose(plan.problem.places[plan.trips[0].places[[0, -1]]], ends)
    save_project(plan, path := tmp_path / "a.roundsman.json")
    extract.unlink()
    monkeypatch.setenv("ROUNDSMAN_CACHE", str(tmp_path / "empty"))
    assert "private" not in path.read_text()
    assert open_project(path).plan.distance == plan.distance


def test_a_workbook_with_addresses_and_drivers_who_start_at_home(world):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        pd.DataFrame({"note": ["Read me", "first"]}).to_excel(
            writer, sheet_name="About", index=False
        )
        pd.DataFrame({"address": ["Mühlweg 9", "Bergstr. 1"]}).to_excel(
            writer, sheet_name="A", index=False
        )
        pd.DataFrame({"name": ["Jo"], "home": "Feldweg 1"}).to_excel(
            writer, sheet_name="Drivers", index=False
        )
    stops = roundsman.read_stops(book.getvalue(), addresses=world)
    job = describe(stops, make_settings(stops))
    assert [depot.name for depot in job.depots] == ["Feldweg 1"]
    assert job.notices == ("Only the street is known for 'Feldweg 1'.",)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"depot": "Hauptstr. 7"},
            "depot cannot be placed.*'Hauptstr. 7' .* may be .*Oberdorf.*Unterdorf",
        ),
        ({"fleet": b"name,end\nJo,Nirgendwo 1\n"}, "Line 2 of the fleet.*was not found"),
        ({"fleet": b"name,end\nJo,Shed\n"}, "names the depot 'Shed'"),
        ({"fleet": b'name,end\nJo,"120.5,20.5"\n'}, "off the globe"),
    ],
)
def test_a_depot_or_a_home_in_doubt_stops_the_job(world, settings, message):
    with pytest.raises(InputError, match=message):
        roundsman.solve(LIST, addresses=world, **settings)


def test_a_fleets_plain_address_is_asked_about(world):
    with pytest.raises(QuestionError, match="Do days start or end there") as caught:
        roundsman.solve(LIST, addresses=world, fleet=b"name,address\nJo,Am Rain 3\n")
    assert caught.value.questions[0].answers[1].settings["fleet"]["end"].tolist() == ["Am Rain 3"]


def test_homes_go_with_waived_hours_and_with_a_plane():
    stops = roundsman.read_stops(b"id,x,y,window\ndepot,0,0,8:00-18:00\nA,1,1,9:00-10:00\n")
    settings = make_settings(stops, fleet=b'name,end\nJo,"3,-4"\n', waive="window", speed=9)
    assert [depot.position for depot in describe(stops, settings).depots] == [(0, 0), (3, -4)]
