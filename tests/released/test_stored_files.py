"""Projects, autosaves, plans, zones and rules that a released version saved open whole.

Each ``expected`` file holds what that version read from them. Never write them again: add those of
a later format beside them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import roundsman
from roundsman.cli import main
from roundsman.dashboard.document import Document
from roundsman.dashboard.document.autosave import Autosave, flush
from roundsman.errors import QuestionError
from roundsman.project import Project, open_project, project_bytes
from roundsman.settings import Settings

FILES = Path(__file__).with_name("files")
PROJECTS = Path(__file__).with_name("projects")
EXPECTED = json.loads((PROJECTS / "expected.json").read_text())
EXPECTED |= json.loads((PROJECTS / "expected_2.json").read_text())
FRIDAY = EXPECTED.pop("friday")  # the plan in the files of that name
AUTOSAVES = Path(__file__).with_name("autosaves")
SESSIONS = json.loads((AUTOSAVES / "expected.json").read_text())
# Their plans were called legal although a limit was not in force. Each has what waives it.
UNCHECKED = {
    "clockless": ["hours"],
    "unread_hours": ["arrive_after", "arrive_before"],
    "boxes": ["Boxes"],
}


def assert_holds(project, expected):
    stops, plan = project.stops, project.plan
    assert stops.ids.tolist() == expected["ids"]
    assert stops.demand.tolist() == expected["demand"]
    assert [[row.line, row.reason] for row in stops.skipped] == expected["skipped"]
    assert list(stops.table.shape) == expected["table"]
    for name, value in expected["settings"].items():
        value = Settings.trips if (name, value) == ("trips", 1) else value  # it was the default
        assert np.array(getattr(project.settings, name)).tolist() == value, name
    assert (plan is None) == ("trips" not in expected)
    if plan is None:
        return
    assert plan.faults == ()
    assert [[t.vehicle, t.number, t.stops.tolist()] for t in plan.trips] == expected["trips"]
    assert [t.minutes for t in plan.trips] == pytest.approx(expected["minutes"])
    assert [plan.distance, plan.load_distance] == pytest.approx(expected["distances"])
    if "kinds" in expected:
        history = project.territories.history
        assert [step.kind for step in history] == expected["kinds"]
        assert history[3].log_likelihood == pytest.approx(expected["log_likelihood"])
        _, shares = history.memberships(3)
        np.testing.assert_allclose(shares, expected["memberships"], atol=1e-5)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_project_opens_whole_and_survives_another_save(name):
    project = open_project(PROJECTS / f"{name}.roundsman.json", waive=UNCHECKED.get(name, ()))
    assert project.moves == (name == "moved")
    assert_holds(project, EXPECTED[name])
    assert_holds(open_project(project_bytes(project)), EXPECTED[name])


@pytest.mark.parametrize("name", UNCHECKED)
def test_a_plan_with_an_unchecked_limit_is_kept_but_not_legal_until_that_is_waived(name):
    project = open_project(PROJECTS / f"{name}.roundsman.json")
    assert project.plan.faults if project.plan else "saved plan is kept" in project.notices[0]
    assert_holds(open_project(project_bytes(project), waive=UNCHECKED[name]), EXPECTED[name])
    document = Document.of_project(name, project).with_settings({"waive": tuple(UNCHECKED[name])})
    assert_holds(as_project(document), EXPECTED[name])


def test_the_tables_and_the_held_plan_of_a_released_project_are_whole():
    tables, held, day, zoned = (
        open_project(PROJECTS / f"{name}.roundsman.json").settings
        for name in ("tables", "held", "day", "zones")
    )
    assert (tables.keep, tables.matrix.loc["S1", "S2"]) == ({"S1": 2}, np.inf)
    assert tables.times.equals(2 * tables.matrix)
    ids = np.array(FRIDAY["ids"])
    assert held.keep.trips == [(v, ids[stops].tolist()) for v, _, stops in FRIDAY["trips"]]
    cells = day.fleet[["name", "trips", "break_from", "chilled"]].fillna(0)
    assert cells.to_numpy().tolist() == [["Van", np.inf, 660, "no"], ["Reefer", 1, 0, "yes"]]
    assert len(zoned.zones["features"]) == 3


def test_a_capacity_that_was_only_for_the_fleets_blank_cells_caps_no_other_vehicle():
    data = json.loads((PROJECTS / "day.roundsman.json").read_bytes())
    column = next(each for each in data["settings"]["fleet"]["table"] if each["name"] == "capacity")
    column["cells"][0], data["settings"]["capacity"] = "", 30
    project = open_project(json.dumps(data).encode())
    assert [kind.capacity for kind in project.plan.problem.fleet.kinds] == [30, 40]
    assert project.plan.faults == ()


def as_project(document):
    territories, plan, _ = document.found()
    return Project(document.table.stops(), document.settings(), territories, plan)


@pytest.mark.parametrize("name", SESSIONS)
def test_a_released_autosave_opens_by_its_address_and_survives_another_save(name, tmp_path):
    expected, waive = SESSIONS[name], tuple(UNCHECKED.get(name, ()))
    shutil.copytree(AUTOSAVES, tmp_path, dirs_exist_ok=True)
    saver = Autosave(tmp_path, "a browser")
    assert saver.earlier() == []
    released = saver.resume(expected["name"])
    saver.save(released)
    flush()
    for session in (released, Autosave(tmp_path, "a browser").resume(saver.address)):
        assert [step.label for step in session.steps] == expected["labels"]
        assert [bool(step.document.result_in_force) for step in session.steps] == expected[
            "planned"
        ]
        assert [each.table.source.name for each in session.shelf] == expected["shelf"]
        document = session.document
        assert (document.moves, document.rule_text) == (expected["moves"], expected["rules"])
        if waive:
            assert isinstance(document.found().obstacle, QuestionError)
            session.update({"waive": waive})
            saver.save(session)
            document = saver.resume(saver.address).document
        assert_holds(as_project(document), expected)


@pytest.mark.parametrize(
    "given",
    [{"keep": FILES / f"friday_plan.{kind}"} for kind in ("csv", "xlsx", "geojson")]
    + [{"zones": FILES / "friday_zones.geojson", "tidiness": 1}],
    ids=["csv", "xlsx", "geojson", "zones"],
)
def test_a_released_plan_or_its_zones_give_each_stop_the_same_vehicle(given):
    stops = roundsman.read_stops(FILES / "friday.csv")
    plan = roundsman.solve(stops, vehicles=3, capacity=35, iterations=20, threads=1, **given)
    for vehicle, _, own in FRIDAY["trips"]:
        assert set(plan.visits()["vehicle"][own]) == {vehicle}


def test_a_project_without_results_is_made_as_before():
    project = open_project(PROJECTS / "unplanned.roundsman.json")
    again = open_project(project_bytes(Project(project.stops, project.settings)))
    assert_holds(again, EXPECTED["unplanned"])


@pytest.mark.parametrize("plan", ["plan.csv", "plan.xlsx"])
def test_a_released_plan_passes_its_rules_file(plan, capsys):
    job = ["--vehicles", "3", "--capacity", "300", "--rules", str(FILES / "rules.txt")]
    with pytest.raises(SystemExit):
        main(["check", str(FILES / "stops.csv"), str(FILES / plan), *job, "--json"])
    verdict = json.loads(capsys.readouterr().out)
    assert verdict["faults"] == []
    assert verdict["distance"] == pytest.approx(EXPECTED["rules"]["distances"][0])


def test_a_released_plan_can_be_kept():
    stops = roundsman.read_stops(FILES / "stops.csv")
    plan = roundsman.solve(stops, vehicles=3, capacity=300, keep=FILES / "plan.csv", iterations=100)
    for vehicle, _, kept in EXPECTED["rules"]["trips"]:
        assert set(plan.visits()["vehicle"][kept]) == {vehicle}
