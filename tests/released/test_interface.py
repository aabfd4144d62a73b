"""A program that follows the manual of the latest release keeps working."""

import inspect
import json
import re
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
PLAN_KEYS |= {"skipped", "cost", "minutes", "left_out", "left_zone", "overlap", "caveats"}
PLAN_KEYS |= {"split_territories"}


@pytest.mark.parametrize("path", RELEASED["python"])
def test_a_name_that_the_manual_showed_is_still_there(path):
    value = surface.public_objects()[path]
    old, new = RELEASED["python"][path], surface.names_of(value)
    assert set(old) <= set(new)
    if inspect.isfunction(value):
        parameters = inspect.signature(value).parameters.values()
        by_position = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        assert [n for n in old if n in by_position] == [n for n in by_position if n in old]


@pytest.mark.parametrize("path", surface.public_objects())
def test_a_public_name_explains_its_arguments(path):
    value = surface.public_objects()[path]
    explained = set(
        re.findall(r"\w+", inspect.getdoc(roundsman.solve if "Settings" in path else value))
    )
    assert {name for name in surface.names_of(value) if name[0] != "."} - {"settings"} <= explained


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags_and_their_choices(command):
    assert set(RELEASED["flags"][command]) <= set(surface.flags()[command])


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
