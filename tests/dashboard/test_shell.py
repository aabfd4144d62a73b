"""The sidebar, Watch and Routes, without a browser."""

from typing import get_args

import pytest

from roundsman.dashboard.document import DEFAULTS
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.settings import CovarianceType, Objective, Seeding
from tests.dashboard.apptest import open_app, press, session_of, switch_page
from tests.dashboard.days import friday

_ROWS = [f"{stop},{stop * 37 % 101},{stop * stop % 89}" for stop in range(80)]
SCATTERED = Source("scattered.csv", "\n".join(["id,x,y", *_ROWS]).encode())


def quick(source=None, **settings):
    session = Session()
    session.open(source or Source.of_sample("town"))
    session.update({"iterations": 100, "threads": 1, **settings})
    return session


def figures(app):
    assert not app.exception
    return {metric.label: metric.value for metric in app.metric}


def test_the_sidebar_sets_every_setting():
    app = open_app("stops", quick(roads="town.osm.pbf"))
    kinds = ("number_input", "text_input", "selectbox", "multiselect", "slider", "toggle")
    kinds += ("time_input",)
    keys = {widget.key for kind in (*kinds, "button_group") for widget in app.sidebar.get(kind)}
    by_upload = {"matrix", "times", "zones", "keep", "roads", "learnt"}
    elsewhere = {"fleet", "waive", "on"}  # the day shows only for a file of several
    assert {f"setting-{name}" for name in DEFAULTS.keys() - by_upload - elsewhere} <= keys
    assert all(f"upload-{name}-count" in app.session_state for name in by_upload)
    for name, kind in {
        "covariance_type": CovarianceType,
        "init": Seeding,
        "objective": Objective,
    }.items():
        assert len(app.selectbox(key=f"setting-{name}").options) == len(get_args(kind))


def test_only_the_box_that_holds_the_number_of_territories_is_called_k():
    def called_k():
        return [box.key for box in app.sidebar.number_input if "(K)" in box.label]

    app = open_app("stops", quick(SCATTERED, vehicles=2))
    assert called_k() == ["setting-vehicles"]
    app.text_input(key="setting-trips").set_value("Any").run()
    assert called_k() == ["setting-territories"]
    app.text_input(key="setting-trips").set_value("1.5").run()
    assert "whole number" in session_of(app).document.mistakes["trips"][1]


def test_a_second_upload_is_named_and_survives_a_look_at_a_sample():
    app = open_app("stops", quick(SCATTERED, vehicles=2))
    session_of(app).open(Source("monday.csv", SCATTERED.data))
    assert app.run().selectbox(key="source").value == "monday.csv"
    app.selectbox(key="source").select("Town and valley").run()
    assert len(session_of(app).document.table.stops()) == 600
    app.selectbox(key="source").select("monday.csv").run()
    assert len(session_of(app).document.table.stops()) == 80


def test_an_impossible_job_is_refused_with_a_way_out():
    app = open_app("routes", quick(vehicles=5))
    press(app, "Plan with 6 vehicles")
    assert not app.error
    assert figures(app)["Vehicles"] == "6"


def test_text_that_cannot_be_read_stays_and_stops_the_job():
    app = open_app("routes", friday())
    app.text_input(key="setting-capacity").set_value("lots").run()
    assert app.text_input(key="setting-capacity").value == "lots"
    assert "cannot be read" in app.error[0].value
    assert not figures(app)
    app.text_input(key="setting-capacity").set_value("1100").run()
    assert session_of(app).last_plan.problem.settings.capacity == 1100


@pytest.mark.parametrize("page", ["watch", "routes"])
def test_an_unreadable_file_is_one_message(page):
    app = open_app(page, quick(Source("notes.csv", b"name,street\nAda,High Street\n")))
    assert not app.exception
    assert len(app.main.error) == 1


def test_the_plan_survives_a_page_switch_and_follows_a_change():
    app = open_app("routes", quick())
    plan = session_of(app).last_plan
    switch_page(switch_page(app, "watch"), "routes")
    assert session_of(app).last_plan is plan
    app.number_input(key="setting-vehicles").set_value(8).run()
    assert figures(app)["Vehicles"] == "8"


def test_an_illegal_edit_cannot_be_downloaded_until_it_is_undone():
    app = open_app("routes", friday())
    session = session_of(app)
    plan = session.last_plan
    first, *rest = plan.routes
    short = judge(plan.problem, (Route(first.vehicle, first.stops[1:]), *rest), plan.territories)
    session.change("move", session.document.with_plan(short, moves=1))
    app.run()
    assert all(button.proto.disabled for button in app.main.get("download_button"))
    next(button for button in app.button if "Undo" in button.label).click().run()
    assert not any(button.proto.disabled for button in app.main.get("download_button"))


def test_the_shortest_plan_can_be_adopted():
    session = quick(SCATTERED, vehicles=5, capacity=17.0, iterations=2000)
    app = open_app("routes", session, {"routes-tab": "What tidiness costs"})
    assert any("in its territory costs" in text.value for text in app.markdown)
    offered = next(text.value for text in app.markdown if "Shortest plan" in text.value)
    app.button(key="adopt-0").click().run()
    assert app.slider(key="setting-tidiness").value == 0
    assert figures(app)["Distance"] in offered


def test_santa_brings_the_sleigh():
    app = open_app("routes", quick(Source.of_sample("santa")))
    shown = figures(app)
    assert session_of(app).last_plan.problem.depots[0].position == (90, 0)
    assert next(iter(shown)) == "Weight × distance"
    assert (shown["Vehicles"], shown["Stops"]) == ("1", "2,402")
