"""The Rules page under Streamlit's test runner. tests/browser has the lasso and the downloads."""

from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source
from roundsman.reading import read_fleet
from tests.dashboard.apptest import find, open_app, press, said, session_of
from tests.dashboard.days import friday
from tests.rules.jobs import town

EVERYONE = town(43).table


def csv(rows):
    return EVERYONE.iloc[rows].to_csv(index=False).encode()


def open_rules(text=""):
    session = Session()
    session.open(Source("town.csv", csv(slice(40))))
    reading = {"geographic": False, "demand": "demand"}
    session.change("read", session.document.mended("options", reading).with_rules(text))
    session.update({"vehicles": 3, "capacity": 120.0, "iterations": 100, "threads": 1})
    return open_app("rules", session)


def write(app, text):
    app.text_area(key="rules-text").set_value(text).run()


def pick(app, text):
    app.text_input(key="editing-typed").set_value(text).run()


def vehicles(app):
    plan = session_of(app).last_plan
    return dict(zip(plan.problem.stops.ids, plan.visits()["vehicle"], strict=True))


def test_a_form_adds_a_rule_that_is_costed_and_removed():
    app = open_rules("pin S1 to 2")
    find(app.selectbox, "Of the column").select("volume").run()
    find(app.number_input, "At most, per trip").set_value(50.5).run()
    press(app, "Add this rule")
    assert session_of(app).document.rule_text == "pin S1 to 2\nsum(volume) <= 50.5"
    press(app, "What does each rule cost?")
    assert "No cost found" in said(app)
    app.button(key="rules-remove-1").click().run()
    assert session_of(app).document.rule_text == "sum(volume) <= 50.5"


def test_a_contradiction_is_explained_and_the_rules_stay_editable():
    app = open_rules("together S1, S2\ncount() <= 30\napart S1, S2")
    words = ("cannot all hold", "“together S1, S2”", "“apart S1, S2”", "line 1", "line 3")
    assert all(each in app.error[0].value.replace("\\", "") for each in words)
    write(app, "together S1, S2")
    assert not app.error
    assert vehicles(app)["S1"] == vehicles(app)["S2"]


def test_a_path_in_the_box_is_not_run(tmp_path):
    app = open_rules()
    (tmp_path / "rules.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    write(app, str(tmp_path / "rules.py"))
    assert "A rule starts with" in said(app)
    assert not (tmp_path / "ran").exists()


def test_pinning_on_the_map_does_not_renumber_the_vehicles():
    app = open_rules()
    before = vehicles(app)
    other = before["S1"] % 3 + 1
    pick(app, "S1")
    app.selectbox(key="editing-vehicle").select(other)
    press(app, "Pin")
    after = vehicles(app)
    assert after["S1"] == other
    assert sum(before[name] == after[name] for name in before) > 25


def test_a_cancelled_order_leaves_the_rules_and_can_be_taken_back():
    app = open_rules("together S1, S2, S3")
    before = vehicles(app)
    pick(app, "S2")
    press(app, "Cancel order")
    assert session_of(app).document.rule_text == "together S1, S3"
    assert vehicles(app) == {name: vehicle for name, vehicle in before.items() if name != "S2"}
    assert "Of 39 kept stops, **none moved**" in said(app)
    press(app, "Undo")
    assert (vehicles(app), session_of(app).document.rule_text) == (before, "together S1, S2, S3")


def test_late_orders_are_added_once():
    app = open_rules()
    before = vehicles(app)
    for _ in range(2):
        upload = find(app.file_uploader, "Orders file")
        upload.set_value(("late.csv", csv(slice(40, 43)), "text/csv")).run()
    assert "already stops called S41" in said(app)
    assert vehicles(app).items() > before.items()
    assert len(vehicles(app)) == 43


def test_a_pasted_order_stays_in_its_box_until_it_is_read_and_a_swapped_one_is_named():
    app = open_app("rules", friday())
    app.text_area(key="orders-typed").set_value("L1\t51.5\t-0.1\t5\nL2\t51.5\t-0.1\tlots")
    press(app, "Add these orders")
    assert "Line 2" in app.error[0].value
    assert app.text_area(key="orders-typed").value.startswith("L1")
    app.text_area(key="orders-typed").set_value("L1\t-0.11\t51.52\t5")
    press(app, "Add these orders")
    assert not app.text_area(key="orders-typed").value
    assert "L1" in said(app)
    assert "swapped" in said(app)


def test_a_pin_names_its_vehicle_even_while_there_is_no_plan():
    fleet = read_fleet(b"name,count\nVan,2\nReefer,1\n")
    app = open_app("rules", friday(vehicles=None, fleet=fleet))
    write(app, "count() <=")
    pick(app, "S1")
    app.selectbox(key="editing-vehicle").select(3)
    press(app, "Pin")
    assert session_of(app).document.rule_text.endswith("pin S1 to Reefer")


def test_the_picking_box_keeps_its_place_once_the_plan_is_at_hand():
    """Drawn at another place, it would show twice while the page is run again."""
    app = open_rules()

    def place():
        column = next(each for each in app.main.columns if each.get("plotly_chart"))
        return [bool(getattr(child, "text_input", ())) for child in column.children.values()]

    searched = place()
    app.run()
    assert place() == searched


def test_a_bad_project_loses_nothing():
    app = open_rules("pin S1 to 2")
    find(app.file_uploader, "Open a project").set_value(("a.json", b"{}", "text/plain")).run()
    assert "not a Roundsman project" in said(app)
    assert session_of(app).document.rule_text == "pin S1 to 2"
