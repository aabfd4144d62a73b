"""The Watch page under Streamlit's test runner."""

import re
from dataclasses import replace

import numpy as np
import pytest

from roundsman.dashboard import state, widgets
from roundsman.preparation.preparing import prepare
from tests.dashboard.apptest import open_app, press, said, session_of
from tests.dashboard.days import FRIDAY, friday

MEANS = ((51.5, -0.1), (51.52, -0.12), (51.48, -0.08))
FAR_LOCK = "hold 1 at 51.54, -0.16"


def inertia(document):
    job = prepare(document.table.stops(), document.settings())
    return state.fit_to_watch(job, None).history[-1].inertia


def lock(app, line=FAR_LOCK):
    session = session_of(app)
    session.change("lock a mean", session.document.with_rules(line))
    return app.run()


@pytest.mark.parametrize("means", [MEANS, None], ids=["dragged, then locked", "only locked"])
def test_a_lock_is_compared_with_the_run_before_it(means):
    app = open_app("watch", friday(model="kmeans", capacity=None, means=means))
    before = inertia(session_of(app).document)
    after = inertia(session_of(lock(app)).document)
    figures = re.search(r"worse .* the run before: inertia (\S+) against (\S+)\.", said(app))
    assert list(map(float, figures.groups())) == pytest.approx([after, before], rel=1e-4)
    assert "a better local minimum than the run before" in said(lock(app, ""))


def test_after_any_other_change_a_lock_is_compared_with_the_seeded_start():
    app = lock(open_app("watch", friday(model="kmeans", capacity=None)))
    app.number_input(key="setting-vehicles").set_value(2).run()
    assert "than the seeded start" in said(app)
    press(app, "Undo")
    press(app, "Undo")
    assert "EM reaches" not in said(app)


def test_the_comparison_is_of_the_runs_on_screen(monkeypatch):
    judged = []
    monkeypatch.setattr(
        "roundsman.dashboard.views.watch.compare_ends",
        lambda own, other, _: judged.append([bool(r[-1].constraints) for r in (own, other)]) or "",
    )
    app = open_app("watch", friday(means=MEANS))
    app.main.toggle[0].set_value(True).run()
    assert judged == [[True, True], [False, False]]


def test_means_for_too_few_territories_are_not_judged():
    app = open_app("watch", friday(vehicles=None, capacity=35.0, means=MEANS[1:]))
    assert "Your 2 means are not used" in said(app)
    assert "local" not in said(app)


@pytest.mark.parametrize(
    ("settings", "label"),
    [
        ({}, "Without the capacity"),
        ({"balance": "stops"}, "Without the limits"),
        ({"balance": "stops", "capacity": None}, "Without the balance"),
    ],
)
def test_the_switch_names_all_that_it_lifts(settings, label):
    assert open_app("watch", friday(**settings)).main.toggle[0].label == label


@pytest.mark.parametrize("page", ["watch", "rules"])
def test_rows_that_are_not_served_are_counted_and_named(page):
    data = FRIDAY.replace(b"kind", b"name") + b"S25,north,0,5,1,Mill\nS26,51.5,-0.2,99,1,Quarry\n"
    app = open_app(page, friday(data, leave_out=True))
    labels = " ".join(popover.proto.popover.label for popover in app.main.get("popover"))
    assert "1 stop left out" in labels
    assert "1 row not read" in labels
    left_out, unread = (table.value for table in app.main.table)
    assert left_out[["Stop", "Name"]].to_numpy().tolist() == [["S26", "Quarry"]]
    assert unread["Begins"].tolist() == ["S25, north, 0"]


@pytest.mark.parametrize(
    ("event", "rules"), [("drag", FAR_LOCK), ("lock", "hold 1 at 51.52, -0.12"), ("unlock", "")]
)
def test_what_the_player_reports_reaches_the_document_as_places(monkeypatch, event, rules):
    def player(key, runs, problem, names, on_event):
        means = problem.projection.to_plane(np.array(MEANS)).tolist()
        if event == "drag":
            on_event["means"](means)
        else:
            on_event["lock"]({"territory": 0, "place": means[1] if event == "lock" else None})

    monkeypatch.setattr(widgets, "player", player)
    session = friday(model="kmeans", capacity=None)
    session.change("lock a mean", session.document.with_rules(FAR_LOCK))
    assert not open_app("watch", session).exception
    assert session.document.rule_text.strip() == rules
    if event == "drag":
        np.testing.assert_allclose(session.document.values["means"], MEANS)


@pytest.mark.parametrize("page", ["watch", "stops"])
def test_many_notices_fold_behind_the_first_and_none_is_lost(monkeypatch, page):
    session, notices = friday(), ("First.", "Second.", "Third.")
    stops = replace(session.document.table.stops(), notices=notices)
    monkeypatch.setitem(vars(session.document.table.draft), "outcome", stops)
    app = open_app(page, session)
    (folded,) = (each for each in app.main.get("expander") + app.main.get("status") if each.info)
    assert folded.label.replace("\\", "") == "First. **And 2 more notices.**"
    assert not folded.proto.expanded
    assert [box.value.replace("\\", "") for box in app.main.info] == ["Second.  \nThird."]


def test_the_button_tries_to_leave_the_local_maximum_and_can_be_undone():
    crowded = ((51.5, -0.1), (51.5001, -0.1), (51.5, -0.1001))
    app = open_app("watch", friday(model="kmeans", capacity=None, means=crowded))
    before = inertia(session_of(app).document)
    press(app, "Merge and split")
    document = session_of(app).document
    assert document.values["escapes"] == 1
    assert inertia(document) <= before
    assert ("led to a better" in said(app)) == (inertia(document) < before)
    assert "erge and split led to" in said(app)
    press(app, "Undo")
    assert "erge and split led to" not in said(app)
