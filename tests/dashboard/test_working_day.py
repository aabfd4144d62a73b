"""The Fleet page, and what the other pages make of a day, of zones and of streets."""

import json

import pandas as pd
import pytest

from roundsman.dashboard import state
from roundsman.dashboard.document import autosave
from roundsman.dashboard.document.autosave import Autosave
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source
from roundsman.dashboard.views import fleet as grids
from roundsman.dashboard.views import stops
from roundsman.errors import InputError
from roundsman.reading import read_fleet
from tests.dashboard.apptest import chips, find, open_app, press, said, session_of, upload
from tests.dashboard.days import FRIDAY, OTHER_CITY, friday, mend


def test_a_fleet_reads_the_same_from_its_cells_and_from_saved_work(tmp_path):
    fleet = read_fleet(
        grids.FLEET_TEMPLATE + b"Night,1,1.125,,,22:00,01:15 +1,,,any,,,,,,0.125,,no\r\n"
    )
    pd.testing.assert_frame_equal(read_fleet(grids.fleet_cells(fleet, None, None)), fleet)
    saver = Autosave(tmp_path)
    saver.save(friday(fleet=fleet))
    autosave.flush()
    pd.testing.assert_frame_equal(saver.resume(saver.address).document.values["fleet"], fleet)


def test_an_uploaded_fleet_counts_the_vehicles_and_a_bad_one_changes_nothing():
    app = open_app("fleet", friday())
    upload(app, "Upload a fleet table", "vans.csv", grids.FLEET_TEMPLATE)
    settings = session_of(app).document.settings()
    assert (settings.vehicles, settings.capacity, settings.objective) == (None, None, "cost")
    assert find(app.main.number_input, "Speed in km per hour").value is None
    upload(app, "Upload a fleet table", "bad.csv", b"name,earliest\nVan,soon\n")
    assert "line 2" in said(app).lower()
    assert "Fleet table: vans.csv" in chips(app)
    app.selectbox(key="setting-objective").select("Total distance").run()
    assert session_of(app).document.settings().objective == "distance"


def test_a_fleets_weights_stand_where_its_blank_capacity_would():
    fleet = read_fleet(b"name,count,weight,volume,colour\nVan,3,50,12,red\n")
    app = open_app("fleet", friday(vehicles=None, capacity=None, fleet=fleet))
    grid = app.main.dataframe[0].proto
    assert grid.column_order[:4] == ["name", "count", "weight", "volume"]
    assert grid.column_order[-2:] == ["colour", "capacity"]
    assert json.loads(grid.columns)["weight"]["label"] == "Capacity: weight"


def test_zones_from_the_map_are_in_force_for_the_next_file():
    app = open_app("routes", friday())
    find(app.toggle, "Zones").set_value(True).run()
    press(app, "Plan on these zones from now on")
    upload(app, "Upload stops", "monday.csv", FRIDAY.replace(b"S", b"M"))
    assert "Zones" in chips(app)
    assert session_of(app).last_plan.problem.zoning is not None


def test_the_old_depot_is_not_visited_once_another_stop_is_the_depot():
    session = friday()
    mend(session, "depots", [3])
    plan = session_of(open_app("routes", session)).last_plan
    visited = {name for trip in plan.trips for name in plan.problem.stops.ids[trip.stops]}
    assert visited == {f"S{number}" for number in range(1, 25)} - {"S3"}


def test_a_skipped_row_is_refused_as_the_depot(monkeypatch):
    session, remembered = friday(FRIDAY + b"bad,north,0,5,1,k0\n"), {}
    monkeypatch.setattr(state, "session", lambda: session)
    monkeypatch.setattr(stops.st, "session_state", remembered)
    stops.mend("tick", depots=[25])
    assert "cannot be a depot" in str(*remembered.values())
    assert session.document.table.stops().depot == (51.5, -0.1)


def test_saved_work_never_names_the_server_of_its_roads(monkeypatch, tmp_path):
    monkeypatch.setenv("ROUNDSMAN_ROADS", "http://roads.invalid")
    session = Session()
    assert session.document.settings().roads is None
    session.open(Source("other_city.csv", OTHER_CITY))
    assert session.document.settings().roads == "http://roads.invalid"
    saver = Autosave(tmp_path)
    saver.save(session)
    autosave.flush()
    assert b"roads.invalid" not in next(tmp_path.iterdir()).read_bytes()
    monkeypatch.delenv("ROUNDSMAN_ROADS")
    with pytest.raises(InputError, match="now has none"):
        saver.resume(saver.address).document.settings()
