"""The hilly sample and its effort, from page to page."""

from roundsman.dashboard import widgets
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source
from tests.dashboard.apptest import find, open_app, said, session_of
from tests.dashboard.days import FRIDAY, friday

LINE = "effort distance + 0.05 * rise(elevation)"


def hills():
    session = friday()
    Session.open(session, Source.of_sample("hills"))
    session.change("count the steps", session.document.with_settings({"iterations": 100}))
    return session


def test_watch_replays_on_the_map_alone_only_where_the_cost_is_more(monkeypatch):
    played = []
    monkeypatch.setattr(widgets, "player", lambda _, runs, *a, **k: played.append(runs[0].history))
    assert [toggle.label for toggle in open_app("watch", friday()).main.toggle] == [
        "Without the capacity"
    ]
    app = open_app("watch", hills())
    find(app.toggle, "On the map alone").set_value(True).run()
    find(app.toggle, "Without the capacity").set_value(True).run()
    real, flat, free = played[-3:]
    assert real.points.shape[1] > flat.points.shape[1] == free.points.shape[1] == 2
    assert (real[0].mixture.means[:, :2] == flat[0].mixture.means).all()
    assert flat[-1].loads.max() <= 200
    assert not free[-1].constraints


def test_the_samples_line_shows_with_its_figure_and_stays_with_the_sample():
    app = open_app("rules", hills())
    session = session_of(app)
    assert session.document.rule_text == LINE
    assert "effort is" in said(app)
    session.change("add a rule", session.document.with_rules(f"{LINE}\ncount() <= 90"))
    session.open(Source("saturday.csv", FRIDAY))
    assert session.document.rule_text == "count() <= 90"
