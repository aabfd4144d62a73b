"""The Days page, and the other pages on a file of several days."""

import io

import pandas as pd
import pytest

from roundsman.dashboard.document.autosave import session_from_dict, session_to_dict
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source
from roundsman.project import container
from roundsman.project.migrations import migrated
from tests.dashboard.apptest import (
    chips,
    find,
    open_app,
    press,
    said,
    session_of,
    switch_page,
    upload,
)
from tests.learning.history import orders


def session_on(table):
    session = Session()
    session.open(Source("orders.csv", table.to_csv(index=False).encode()))
    session.update({"vehicles": 4, "capacity": 60.0, "depot": (0.0, 0.0), "iterations": 500})
    return session


def metrics(app):
    return {each.label: each.value for each in app.metric}


def test_territories_are_learnt_and_stay_in_force_for_the_next_morning():
    app = open_app("days", session_on(orders(6)))
    assert metrics(app)["Days"] == "6"
    for tab in ("The learning", "Loads", "Distance or driver", "Plan every day"):
        app.session_state["days-tab"] = tab
        assert not app.run().exception
        assert not app.error
    assert len(app.dataframe[0].value) == 6
    press(app, "Plan on these")
    assert "Each day is planned on the learnt territories" in said(app)

    upload(app, "Upload stops", "morning.csv", orders(1, seed=9).to_csv(index=False).encode())
    assert "These stops are one day" in said(app)
    assert "Day" not in [box.label for box in app.sidebar.selectbox]
    find(app.sidebar.text_input, "Absent").set_value("2").run()
    switch_page(app, "routes")
    assert {"Learnt territories", "Absent: 2"} <= set(chips(app))
    plan = session_of(app).document.found().plan
    assert (2 in plan.days, plan.problem.usual is None) == (False, False)

    saved = container.pack(session_to_dict(session_of(app)), 0)
    again = session_from_dict(migrated(container.unpack(saved))).document.found().plan
    assert again.summary()["away"] == plan.summary()["away"]


def test_too_few_days_are_named_and_still_planned():
    app = open_app("days", session_on(orders(3)))
    assert "3 days are too few to learn from" in said(app)
    assert len(app.dataframe[0].value) == 3


@pytest.mark.parametrize("page", ["watch", "stops", "fleet", "compare", "rules"])
def test_every_page_shows_the_chosen_day(page):
    table = orders(3)
    app = open_app(page, session_on(table))
    find(app.sidebar.selectbox, "Day").set_value("2026-03-04").run()
    assert (list(app.exception), list(app.error)) == ([], [])
    assert f"{(table['date'] == '2026-03-04').sum()} stops" in app.sidebar.caption[0].value


def test_a_late_order_joins_the_day_on_show_and_the_others_stay():
    session = session_on(table := orders(3))
    session.update({"on": "2026-03-03"})
    app = open_app("rules", session)
    find(app.text_area, "**Paste or type late orders**").set_value("x,y,kg,id\n5,5,2,late")
    press(app, "Add these orders")
    stops = session_of(app).document.table.stops()
    assert (len(stops), stops.dates[-1], stops.table["date"].iloc[-1]) == (
        len(table) + 1,
        *["2026-03-03"] * 2,
    )
    assert "late" in session_of(app).document.found().plan.problem.stops.ids


def test_the_fleet_page_has_the_vehicles_of_every_day():
    fleet = {"date": ["2026-03-03", "2026-03-02"], "name": ["A", "B"], "capacity": 300}
    book = io.BytesIO()
    with pd.ExcelWriter(book, engine="xlsxwriter") as writer:
        orders(2).to_excel(writer, sheet_name="Stops", index=False)
        table = pd.DataFrame(fleet | {"start": ["", "Nowhere"]})
        table.to_excel(writer, sheet_name="Fleet", index=False)
    session = Session()
    session.open(Source("orders.xlsx", book.getvalue()))
    session.update({"on": "2026-03-02"})
    app = open_app("fleet", session)
    assert app.dataframe[0].value["name"].tolist() == ["A", "B"]
    assert "Row 2 of the fleet" in app.error[0].value
