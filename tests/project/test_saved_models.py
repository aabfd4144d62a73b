"""Each model's own parameters in a project file."""

import json
from itertools import pairwise

import numpy as np
import pytest

import roundsman
from roundsman import InputError
from roundsman.project import Project, open_project, parts, project_bytes
from tests.project.test_project import JOB, assert_same_replay, reopened
from tests.rules.jobs import town


@pytest.fixture(scope="module")
def ringed():
    return roundsman.solve(town(40), model="tours", features=["floor"], **JOB)


@pytest.fixture(scope="module")
def saved(ringed):
    return project_bytes(Project.of(ringed))


def test_rings_replay_as_they_ran(ringed, saved):
    project = open_project(saved)
    before, after = ringed.territories.history, project.territories.history
    assert_same_replay(before, after)
    for old, new in zip(before, after, strict=True):
        np.testing.assert_array_equal(new.mixture.paths, old.mixture.paths)
        assert (new.kind, new.status, new.mixture.sigma) == (
            old.kind,
            old.status,
            old.mixture.sigma,
        )
    assert project_bytes(project) == saved


def test_a_thinned_run_keeps_its_end_and_labels_each_fall_of_sigma(ringed, monkeypatch):
    monkeypatch.setattr(parts, "_MOST_COMPONENTS", 3000)
    before, after = ringed.territories.history, reopened(Project.of(ringed)).territories.history
    assert len(after) < len(before) / 4
    assert after.stopped_by == before.stopped_by
    np.testing.assert_array_equal(after[-1].mixture.beads, before[-1].mixture.beads)
    for old, new in pairwise(after):
        assert new.kind != "E" or new.mixture.sigma == old.mixture.sigma


@pytest.mark.parametrize(
    "damage", [{"sigma": 0}, {"sigma": None}, {"beads": [[[0, 0]]]}, {"shares": 1}, {"depots": "x"}]
)
def test_damaged_rings_are_reported(saved, damage):
    data = json.loads(saved)
    data["territories"]["steps"][0]["further"] |= damage
    with pytest.raises(InputError, match="damaged"):
        open_project(json.dumps(data).encode())


@pytest.mark.parametrize(
    "settings",
    [{"shape": "compact"}, {"contiguous": True}, {"leave_out": True, "capacity": 60}],
    ids=["temperatures", "sample weights", "stops left out"],
)
def test_other_runs_replay_as_they_ran(settings):
    plan = roundsman.solve(town(60), **JOB | {"rules": ""} | settings)
    project = reopened(Project.of(plan))
    np.testing.assert_array_equal(project.territories.labels, plan.territories.labels)
    assert_same_replay(plan.territories.history, project.territories.history)
