"""Projects, plans and rules saved by a released version open whole.

The files were written by commit 151a05f, and ``expected.json`` is what that version read from them.
Never write them again: add those of a later format beside them.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import roundsman
from roundsman.cli import main
from roundsman.project import Project, open_project, project_bytes

FILES = Path(__file__).with_name("files")
PROJECTS = Path(__file__).with_name("projects")
EXPECTED = json.loads((PROJECTS / "expected.json").read_text())


def assert_holds(project, expected):
    stops, plan = project.stops, project.plan
    assert stops.ids.tolist() == expected["ids"]
    assert stops.demand.tolist() == expected["demand"]
    assert [[row.line, row.reason] for row in stops.skipped] == expected["skipped"]
    assert list(stops.table.shape) == expected["table"]
    for name, value in expected["settings"].items():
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
    project = open_project(PROJECTS / f"{name}.roundsman.json")
    assert_holds(project, EXPECTED[name])
    assert_holds(open_project(project_bytes(project)), EXPECTED[name])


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
