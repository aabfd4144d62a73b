"""Looking up and reviewing in the dashboard."""

import pytest

from roundsman.dashboard.document import Document
from roundsman.dashboard.document.autosave import session_from_dict, session_to_dict
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source
from roundsman.project import Project, container, open_project, project_bytes
from roundsman.reading import read_stops
from tests.addresses.test_files import LIST, MATCHES
from tests.addresses.world import position
from tests.dashboard.apptest import find, open_app, press, said, session_of, switch_page, upload

NEXT_WEEK = "id,address\nX,hauptstraße 7\nY,Bergstr. 2\n".encode()


def session_with(data):
    session = Session()
    session.open(Source("list.csv", data))
    return session


def stops_of(app):
    assert not app.exception
    return session_of(app).document.table.stops()


def matches(app):
    return stops_of(app).table["match"].tolist()


@pytest.fixture
def app(world, monkeypatch):
    monkeypatch.setenv("ROUNDSMAN_ADDRESSES", str(world))
    return open_app("stops", session_with(LIST))


def test_an_extract_is_asked_for_and_serves_the_next_file_too(world):
    app = open_app("fleet", session_with(LIST))
    assert "geofabrik" in said(app)
    upload(app, "OpenStreetMap extract", "world.osm", world.read_bytes())
    assert matches(app) == MATCHES
    upload(app, "Upload stops", "next.csv", NEXT_WEEK)
    assert matches(app) == ["ambiguous", "house"]


def test_corrections_are_undone_saved_and_remembered(app, monkeypatch):
    titles = find(app.selectbox, "Address to review").options
    assert [title.split(":")[1] for title in titles] == [
        *(" Hauptstraße 7", " Nirgendwo 1", " Feldweg 3", " Mühlweg 14")
    ]
    press(app, "2. Hauptstraße 7, 91002 Unterdorf")
    app.text_input("review-text").set_value("Am Rain 99").run()  # only changes the candidates
    assert len(stops_of(app).skipped) == 2
    app.text_input("review-text").set_value("am rain 3").run()
    assert matches(app)[3::3] == ["given", "given"]
    press(app, "Undo")
    assert matches(app)[3::3] == ["given", "none"]
    app.text_input("review-text").set_value("1.0011, 20.0022").run()
    stops, picked = stops_of(app), position("Unterdorf", "Hauptstraße", 7)
    assert stops.coordinates[[2, 5]].ravel() == pytest.approx([*picked, 1.0011, 20.0022])
    assert read_stops(session_of(app).document.table.draft.as_csv()).ids.tolist() == [*stops.ids]

    project = open_project(project_bytes(Project(stops, session_of(app).document.settings())))
    opened = Session()
    opened.change("open", Document.of_project("a.json", project))
    saved = container.unpack(container.pack(session_to_dict(session_of(app)), 0))
    monkeypatch.delenv("ROUNDSMAN_ADDRESSES")
    for session in (opened, session_from_dict(saved)):
        again = open_app("stops", session)
        assert stops_of(again).coordinates.tolist() == stops.coordinates.tolist()
        assert len(find(again.selectbox, "Address to review").options) == 4
        upload(again, "Upload stops", "next.csv", NEXT_WEEK)
        assert stops_of(again).coordinates.ravel() == pytest.approx(picked)


def test_a_retyped_cell_is_looked_up_again_and_typed_coordinates_stay(app):
    session = session_of(app)
    cells = [[1, {"address": "Am Rain 3"}], [2, {"lat": "1.0015"}], [4, {"address": "Mühlweg 14"}]]
    session.change("mend", session.document.mended("cells", cells))
    stops = stops_of(app.run())
    assert matches(app)[1:5] == ["house", "given", "ambiguous", "interpolated"]
    assert stops.coordinates[:2, 0] == pytest.approx([1.004, 1.0015])
    app.multiselect("stops-address").set_value(["name"]).run()
    assert stops_of(app).ids.tolist() == ["Bo"]


def test_swapping_turns_only_the_files_own_coordinates(app):
    upload(app, "Upload stops", "a.csv", b"id,address,lat,lon\nA,,20.001,1.001\nB,Am Rain 3,,\n")
    press(app, "Swap latitude and longitude")
    assert stops_of(app).coordinates[:, 0] == pytest.approx([1.001, 1.004])


def test_a_depots_address_is_reviewed_as_a_stops_is(app):
    find(app.sidebar.text_input, "Depot").set_value("Hauptstr. 3").run()
    assert "cannot be placed" in said(switch_page(app, "fleet"))
    press(switch_page(app, "stops"), "1. Hauptstraße 3, 91001 Oberdorf")
    assert not switch_page(app, "fleet").error


def test_late_orders_and_tomorrows_stops_may_be_addresses(app):
    session_of(app).update({"iterations": 10})
    switch_page(app, "rules").main.text_area[-1].set_value("Hal,Bergstr. 5,,1")
    press(app, "Add these orders")
    stops = stops_of(app)
    assert (stops.ids[-1], matches(app)[-1]) == ("Hal", "house")
    assert stops.coordinates[-1] == pytest.approx(position("Oberdorf", "Bergstraße", 5))
    upload(app, "Orders file", "late.csv", b"name,street,kg\nIda,Bergstr. 6,1\n")
    assert stops_of(app).ids[-1] == "Ida"


def test_saved_work_cannot_name_a_file_to_read(world):
    session = session_with(LIST)
    session.change("use", session.document.mended("extract", str(world)))
    assert "No coordinates" in said(open_app("stops", session))
