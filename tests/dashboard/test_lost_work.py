"""Work is neither lost nor hidden when features are used together."""

import ast
import json
import re
import threading
from dataclasses import replace
from pathlib import Path

import roundsman
from roundsman.dashboard import serving, sidebar, state, widgets, work
from roundsman.dashboard.document import Result, autosave
from roundsman.project import Project, open_project, project_bytes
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
from tests.dashboard.days import FRIDAY, LATE, OTHER_CITY, friday
from tests.released.test_stored_files import AUTOSAVES, EXPECTED, PROJECTS, SESSIONS


def write(app, text):
    app.text_area(key="rules-text").set_value(text).run()


def move(app, stop):
    """To another vehicle, which is returned."""
    vehicle = vehicle_of(app, stop) % 3 + 1
    app.text_input(key="editing-typed").set_value(f"S{stop + 1}").run()
    app.selectbox(key="editing-vehicle").select(vehicle)
    press(app, "Move")
    return vehicle


def vehicle_of(app, stop):
    return int(session_of(app).last_plan.visits()["vehicle"][stop])


def n_stops(app):
    return len(session_of(app).document.table.stops())


def test_undo_takes_back_one_change_at_a_time_whatever_its_kind():
    app = open_app("rules", friday())
    upload(app, "Orders file", "late.csv", LATE)
    write(app, "count() <= 20")
    press(app, "Undo")
    assert (n_stops(app), app.text_area(key="rules-text").value) == (25, "")
    press(app, "Redo")
    assert (n_stops(app), app.text_area(key="rules-text").value) == (25, "count() <= 20")


def test_a_move_outlasts_a_comment_and_a_change_that_replans_says_so():
    app = open_app("rules", friday())
    vehicle = move(app, 0)
    write(app, "# for Monday")
    assert vehicle_of(app, 0) == vehicle
    assert "1 move by hand" in chips(app)
    write(app, "count() <= 20")
    assert "without your 1 move by hand" in said(app)
    assert "1 move by hand" not in chips(app)
    press(app, "Undo")
    assert vehicle_of(app, 0) == vehicle
    press(app, "1 move by hand")
    assert vehicle_of(app, 0) != vehicle


def test_what_is_held_shows_on_every_page_and_stays_with_its_file():
    app = open_app("rules", friday(FRIDAY.replace(b"depot,51.5,-0.1,,,\n", b"")))
    upload(app, "Orders file", "late.csv", LATE)
    held = "Holding 24 stops as last planned"
    for page in ("watch", "stops", "routes"):
        assert held in chips(switch_page(app, page))
    upload(app, "Upload stops", "other_city.csv", OTHER_CITY)
    problem = session_of(app).last_plan.problem
    assert (problem.kept, problem.depots[0].position) == (None, (53.8, -1.55))
    press(app, "Undo")
    press(app, held)
    assert session_of(app).last_plan.problem.kept is None


def test_trouble_with_a_late_order_shows_outside_the_rules_tab():
    app = open_app("rules", friday())
    upload(app, "Orders file", "late.csv", LATE.replace(b",5,1,", b",500,1,"))
    assert "L1" in app.main.error[0].value
    assert not app.tabs[0].error


def test_every_setting_out_of_sight_is_named_above_the_page():
    app = open_app("stops", friday(max_distance=80.0, contiguous=True, start=450.0))
    assert {"Longest trip: 80", "Territories in one piece", "Earliest start: 07:30"} < {*chips(app)}
    press(app, "Longest trip: 80")
    assert session_of(app).document.values["max_distance"] is None


def test_a_project_opens_from_the_main_upload_and_stays_in_the_list():
    document = friday().document
    plan = state.make_plan(state.prepare(document.table.stops(), document.settings()))
    app = open_app("stops")
    upload(app, "Upload stops", "friday.roundsman.json", project_bytes(Project.of(plan)))
    for title in ("US airports", "friday.roundsman.json"):
        app.selectbox(key="source").select(title).run()
    assert session_of(app).document.found().plan.visits().equals(plan.visits())


def test_a_longer_search_goes_on_from_the_plan_on_screen(monkeypatch):
    app = open_app("routes", friday(iterations=None, seconds=0.05))
    before, starts, make_plan = session_of(app).last_plan, [], state.make_plan

    def watched(job, **options):
        starts.append(options["start"])
        options["progress"].stop()
        return make_plan(job, **options)

    monkeypatch.setattr(state, "make_plan", watched)
    press(app, "Search for longer")
    assert starts == [before]
    assert session_of(app).last_plan.distance <= before.distance
    assert session_of(app).document.values["seconds"] == 0.05


def test_a_project_saved_during_a_search_has_the_best_plan_so_far():
    session, tasks = friday(iterations=None, seconds=600.0), work.Tasks()
    job = state.prepare(session.document.table.stops(), session.document.settings())
    searching = threading.Event()

    def search(progress):
        searching.set()
        return state.make_plan(job, progress=progress)

    task = tasks.start("plan", session.document.key(), search)
    searching.wait()
    saved = open_project(sidebar.project_file(session, tasks)).plan
    assert saved.visits().equals(task.result().visits())


def test_the_switch_names_what_it_lifts_and_is_off_for_another_file():
    app = open_app("watch", friday(capacity=None, speed=30.0, max_shift_minutes=90.0))
    assert app.main.toggle[0].label == "Without the limits on driving"
    app.main.toggle[0].set_value(True).run()
    upload(app, "Upload stops", "other_city.csv", OTHER_CITY)
    assert not app.main.toggle[0].value


def test_only_numbers_are_offered_to_cluster_on():
    app = open_app("stops", friday(FRIDAY.replace(b",5,1,k0", b",5,2,k0")))
    assert app.multiselect(key="setting-features").options == ["volume"]


def test_the_rule_form_is_empty_after_adding():
    app = open_app("rules", friday())
    find(app.selectbox, "Of the column").select("volume").run()
    find(app.number_input, "At most, per trip").set_value(12).run()
    press(app, "Add this rule")
    assert find(app.number_input, "At most, per trip").value is None


def test_python_rules_given_at_the_start_are_named_and_obeyed(monkeypatch, tmp_path):
    (tmp_path / "own.py").write_text(
        "import roundsman\n\n@roundsman.rule\ndef few(trip):\n    return len(trip) - 8\n"
    )
    monkeypatch.setenv("ROUNDSMAN_RULES", str(tmp_path / "own.py"))
    app = open_app("rules", friday(capacity=None))
    assert [len(trip.stops) for trip in session_of(app).last_plan.trips] == [8, 8, 8]
    assert "few" in [text.value for text in app.main.text]


def test_earlier_work_is_reopened_as_a_step(monkeypatch, tmp_path):
    monkeypatch.setenv(autosave.VARIABLE, str(tmp_path))
    monkeypatch.setattr(serving, "browser_secret", lambda cookies: "one browser")
    app = open_app("stops")
    assert not list(tmp_path.iterdir())
    upload(app, "Upload stops", "friday.csv", FRIDAY)
    app = open_app("stops")
    assert n_stops(app) == 24
    assert "is as you left it" in app.toast[0].value
    upload(app, "Upload stops", "other_city.csv", OTHER_CITY)
    app.selectbox(key="earlier-work").select_index(0).run()
    assert n_stops(app) == 24
    press(app, "Undo")
    assert n_stops(app) == 12


def test_moves_by_hand_in_a_reopened_project_go_only_with_a_word():
    app = open_app("rules", friday())
    move(app, 0)
    data = sidebar.project_file(session_of(app), work.Tasks())
    upload(app, "Open a project", "friday.roundsman.json", data)
    assert "1 move by hand" in chips(app)
    write(app, "count() <= 20")
    assert "without your 1 move by hand" in said(app)


def test_a_saved_plan_waits_for_its_question_and_comes_back_when_that_is_waived():
    app, path = open_app("routes", friday()), PROJECTS / "clockless.roundsman.json"
    upload(app, "Open a project", path.name, path.read_bytes())
    assert "The saved plan is kept" in said(app)
    assert not app.metric
    press(app, "Plan without it")
    trips = session_of(app).last_plan.trips
    assert [[t.vehicle, t.number, t.stops.tolist()] for t in trips] == EXPECTED["clockless"][
        "trips"
    ]


def test_a_saved_plan_that_no_longer_fits_the_stops_is_replaced_with_a_word():
    session = friday()
    trip = {"vehicle": 1, "territory": -1, "stops": list(range(23))}
    saved = {"territories": None, "plan": {"trips": [trip], "seconds": 0}}
    result = Result(session.document.key(), json.dumps(saved).encode())
    session.record(replace(session.document, result=result))
    assert "The saved plan does not fit" in said(open_app("routes", session))


def test_a_file_of_saved_work_opens_as_a_project_does():
    app, path = open_app("stops"), next(AUTOSAVES.glob(f"*{SESSIONS['mended']['name']}*"))
    upload(app, "Open a project", path.name, path.read_bytes())
    assert "1 move by hand" in chips(app)
    assert "day.csv" in app.selectbox(key="source").options


def test_no_message_shows_an_option_of_the_command_line():
    package = Path(roundsman.__file__).parent
    elsewhere = {"cli", "dashboard", "project", "_app"}
    left = []
    for path in package.glob("*/**/*.py"):
        source = path.read_text(encoding="utf-8")
        if path.relative_to(package).parts[0] not in elsewhere and "--" in source:
            nodes = list(ast.walk(ast.parse(source)))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
            shown = (widgets.message(text).replace("\\", "") for text in texts)
            left += [text for text in shown if re.search(r"[ (]--[a-z]", text)]
    assert not left


def test_a_late_orders_columns_match_whatever_their_case():
    app = open_app("rules", friday())
    upload(app, "Orders file", "late.csv", b"ID,Lat,Lon,Weight,Volume\nL1,51.52,-0.11,5,3.5\n")
    assert session_of(app).document.table.stops().table["volume"].iloc[-1] == "3.5"
