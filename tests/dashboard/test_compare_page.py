"""The Compare page under Streamlit's test runner."""

import pytest

from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source
from roundsman.dashboard.views import compare
from roundsman.reading import read_fleet
from tests.dashboard.apptest import chips, open_app, said, session_of, switch_page
from tests.dashboard.days import friday

ROWS = [f"{i * 7 % 23},{i * i % 19},{8 + i % 9},box,1,1" for i in range(30)]
FILE = "\n".join(["x,y,hour,kind,floor,demand", *ROWS]).encode()


@pytest.fixture(autouse=True)
def two_models(monkeypatch):
    """Each model on the scorecard takes a plan and five folds."""
    monkeypatch.setattr(compare, "MODELS", ("compact", "kmeans"))


def open_compare(view, data="The stops", rules="", ks=(2, 3), **settings):
    session = Session()
    session.open(Source("day.csv", FILE))
    session.update({"vehicles": 3, "capacity": 12.0, "iterations": 50, "threads": 1, **settings})
    session.change("write", session.document.with_rules(rules))
    widgets = {"compare-seeds": 3, "compare-families-True-6": ["tied"]}
    widgets["compare-families-True-5"] = ["tied"]  # of a table
    for usual in range(1, 14):  # the range of K to try, under whichever defaults
        widgets[f"compare-first-{usual}"], widgets[f"compare-last-{usual}"] = ks
    app = open_app("compare", session, widgets, view=view, data=data)
    assert not app.exception
    return app


def show(app, view):
    app.query_params["view"] = app.session_state["view"] = view
    app.run()
    assert not app.exception
    return app


def complaint(app):
    (error,) = app.main.error
    return error.value.replace("\\", "")


@pytest.mark.parametrize(
    ("view", "words"),
    [("Side by side", "unseen points"), ("Several seeds", "3 seeds"), ("Density", "kernel")],
)
def test_each_view_gives_a_verdict_with_a_third_feature(view, words):
    app = open_compare(view, features=("hour",))
    assert not app.error
    assert words in app.main.info[0].value


def test_one_click_adopts_a_k_and_mends_too_small_a_fleet():
    app = open_compare("Choose K", vehicles=2)
    button = app.button(key="compare-adopt-distance").click()
    show(app, "Choose K")
    values = session_of(app).document.values
    assert values["vehicles"] >= 3
    assert button.label.startswith(f"Adopt K = {values['vehicles']}, {values['covariance_type']}")
    assert "Distance" in show(app, "Side by side").main.table[0].value["Measure"].tolist()


def test_with_a_fleet_table_the_adopted_k_is_the_number_of_territories():
    fleet = read_fleet(b"name,count,capacity\nVan,3,12\nLorry,3,20\n")
    app = open_compare("Choose K", vehicles=None, capacity=None, fleet=fleet, ks=(3, 4))
    button = app.button(key="compare-adopt-bic").click()
    show(app, "Choose K")
    switch_page(app, "routes")
    assert button.label.startswith(f"Adopt K = {len(session_of(app).last_plan.territories)},")


def test_a_k_is_not_recommended_for_the_stops_that_it_drops():
    app = open_compare("Choose K", leave_out=True)
    assert "6 with K = 2" in said(app)
    assert int(app.button(key="compare-adopt-distance").label.split()[3].rstrip(",")) >= 3


def test_an_impossible_job_gets_its_remedy():
    assert "with 3 vehicles" in complaint(open_compare("Side by side", vehicles=2))


def test_a_large_job_waits_for_a_click(monkeypatch):
    monkeypatch.setattr(compare, "SMALL_JOB", 10)
    app = open_compare("Several seeds", capacity=None)
    assert not app.main.table
    next(button for button in app.main.button if "seeds" in button.label).click()
    assert show(app, "Several seeds").main.table
    assert show(app, "Several seeds").main.table


def test_a_range_of_k_that_is_too_large_is_refused():
    assert "Use a K from 1 to 24" in complaint(open_compare("Choose K", ks=(1, 99), capacity=None))


@pytest.mark.parametrize(("column", "words"), [("kind", "no number"), ("floor", "constant")])
def test_a_text_or_constant_feature_is_refused(column, words):
    assert words in complaint(open_compare("Side by side", features=(column,)))


def test_iris_needs_no_coordinates_and_its_text_column_is_not_offered():
    app = open_compare("Side by side", "Iris flowers")
    assert "Rand index" in app.main.info[0].value
    offered = app.main.multiselect[0].options
    assert offered == ["sepal length", "sepal width", "petal length", "petal width"]


def test_a_table_has_its_own_seeds_and_adopts_its_own_k():
    app = open_compare("Several seeds", "Iris flowers", ks=(4, 4))
    assert "3 seeds" in app.main.info[0].value
    button = show(app, "Choose K").button(key="compare-adopt-bic").click()
    assert button.label.startswith("Adopt K = 4, tied")
    assert show(app, "Choose K").number_input(key="compare-table-k").value == 4
    assert app.selectbox(key="compare-table-covariance").value == "tied"
    assert session_of(app).document.values["covariance_type"] == "full"


def test_any_two_models_are_played_and_all_are_on_the_scorecard(monkeypatch):
    monkeypatch.undo()
    app = open_compare("Side by side", shape="compact")
    titles = ["Textbook mixture", "Compact mixture", "K-means", "Mixture of tours"]
    assert list(app.main.table[0].value.columns[1:5]) == titles
    assert [box.value for box in app.main.selectbox] == ["compact", "kmeans"]
    app.main.selectbox[1].set_value("tours")
    assert "unseen points" not in show(app, "Side by side").main.info[0].value
    app.main.selectbox[0].set_value("tours")
    assert "two different models" in complaint(show(app, "Side by side"))


def test_a_held_plan_has_no_say():
    scattered = {str(stop + 1): stop % 3 + 1 for stop in range(30)}
    cards = [
        open_compare("Side by side", keep=keep).main.table[0].value for keep in (None, scattered)
    ]
    assert cards[0].iloc[0].tolist() == cards[1].iloc[0].tolist()


def test_what_is_held_is_named_but_ignored(monkeypatch):
    seen = []
    monkeypatch.setattr(compare, "side_by_side", lambda job: seen.append(job.settings.keep))
    session = friday()
    session.change("hold", session.document.holding({"keep": {"S1": 1}}))
    assert "Holding 1 stop as last planned" in chips(open_app("compare", session))
    assert seen == [None]


def test_choose_k_offers_only_what_the_rules_allow():
    app = open_compare("Choose K", rules="pin 1 to 6", ks=(5, 6), vehicles=6)
    buttons = [button for button in app.main.button if "Adopt" in button.label]
    assert len(buttons) == 4
    assert all(int(button.label.split()[3].rstrip(",")) >= 6 for button in buttons)
