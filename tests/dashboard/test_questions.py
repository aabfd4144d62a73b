"""An open question on each page that would show a plan."""

import pytest

from tests.dashboard.apptest import chips, find, open_app, press, said, session_of
from tests.dashboard.days import FRIDAY, friday


def with_column(name, cell):
    header, depot, *rows = FRIDAY.decode().splitlines()
    return "\n".join([f"{header},{name}", f"{depot},", *(f"{r},{cell}" for r in rows)]).encode()


def asking(app):
    assert not app.exception
    assert not app.error
    return any(button.label == "Plan without it" for button in app.main.button)


@pytest.mark.parametrize("page", ["watch", "fleet", "routes", "rules", "compare"])
def test_a_question_stands_in_the_place_of_the_plan(page):
    app = open_app(page, friday(with_column("skills", "crane")))
    assert asking(app)
    assert "skills" in said(app)
    assert "Legal" not in said(app)
    assert not app.metric


def test_a_waiver_is_shown_and_can_be_undone_or_taken_back():
    app = open_app("routes", friday(with_column("skills", "crane")))
    for take_back in "Undo", "Waived: skills":
        press(app, "Plan without it")
        assert find(app.metric, "Checked").value == ":green[Legal]"
        assert "Waived: skills" in chips(app)
        press(app, take_back)
        assert asking(app)


def test_hours_ask_for_a_speed_on_the_spot():
    app = open_app("routes", friday(with_column("opens", "08:00")))
    find(app.main.number_input, "Speed in km per hour").set_value(30).run()
    assert not asking(app)
    assert min(trip.starts.min() for trip in session_of(app).last_plan.trips) >= 8 * 60
