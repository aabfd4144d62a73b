"""A program written against the latest release keeps working: the interface may only grow."""

import json
from pathlib import Path

import numpy as np
import pytest

import roundsman
from roundsman.cli import main
from tests.released import surface

RELEASED = json.loads(Path(__file__).with_name("interface.json").read_text())
STOPS = str(Path(__file__).with_name("files") / "stops.csv")
PLAN = str(Path(__file__).with_name("files") / "plan.csv")
JOB = ["--vehicles", "3", "--capacity", "300"]
PLAN_KEYS = {"legal", "vehicles", "trips", "distance", "longest", "load_distance", "seconds"}
PLAN_KEYS |= {"skipped"}


def assert_takes_the_old_calls(old, new):
    by_position = [each for each in old if each[1].startswith("POSITIONAL")]
    assert new[: len(by_position)] == by_position
    defaults = {name: default for name, _, default in new}
    assert {name: default for name, _, default in old}.items() <= defaults.items()
    known = {name for name, _, _ in old}
    assert all(name in known or default or "VAR" in kind for name, kind, default in new)


@pytest.mark.parametrize("name", RELEASED["python"])
def test_a_public_name_takes_its_old_calls(name):
    old, new = RELEASED["python"][name], surface.python_interface()[name]
    if old["parameters"] is not None:
        assert_takes_the_old_calls(old["parameters"], new["parameters"])
    assert old["members"].keys() <= new["members"].keys()
    for member, parameters in old["members"].items():
        if parameters is None:
            assert new["members"][member] is None
        else:
            assert_takes_the_old_calls(parameters, new["members"][member])


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags_and_their_choices(command):
    flags = surface.flags()[command]
    for flag, choices in RELEASED["flags"][command].items():
        assert set(choices) <= set(flags[flag])


def printed(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main([*arguments, "--json"])
    assert ending.value.code == 0
    return json.loads(capsys.readouterr().out)


def test_the_json_keeps_its_keys(capsys):
    read = printed(capsys, "inspect", STOPS)
    assert read.keys() >= {"stops", "geographic", "columns", "mean", "depot", "total_demand"}
    assert read["columns"].keys() >= {"id", "lat", "lon", "demand"}
    assert read["skipped"][0].keys() >= {"line", "reason"}
    assert printed(capsys, "plan", STOPS, *JOB, "--iterations", "100").keys() >= PLAN_KEYS
    assert printed(capsys, "check", STOPS, PLAN, *JOB).keys() >= PLAN_KEYS | {"faults"}
    compared = printed(capsys, "compare", STOPS, *JOB, "--iterations", "100")
    for model in ("gmm", "kmeans"):
        assert compared[model].keys() >= PLAN_KEYS | {"log_likelihood", "overlap"}


def test_results_keep_their_documented_attributes():
    stops = roundsman.read_stops(STOPS)
    plan = roundsman.solve(stops, vehicles=3, capacity=300, speed=30, iterations=100)
    trip = plan.trips[0]
    assert (trip.vehicle, trip.number) == (1, 1)
    assert trip.load == pytest.approx(stops.demand[trip.stops].sum())
    assert trip.minutes == pytest.approx(2 * trip.distance)
    assert plan.problem.stops is stops
    assert plan.problem.settings.vehicles == 3
    history = plan.territories.history
    assert {step.kind for step in history} >= {"E", "M"}
    assert np.isfinite([history[-1].objective, history[-1].log_likelihood]).all()
