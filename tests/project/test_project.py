import json
import random
import shlex
import zipfile
from dataclasses import fields, replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import roundsman
from roundsman import InputError, advice
from roundsman.cli.commands import plan as plan_command
from roundsman.project import Project, open_project, project_bytes, save_project
from roundsman.project.container import unpack
from roundsman.project.repeating import recipe
from roundsman.settings import KeptPlan, Settings
from tests.mixture.cases import dense
from tests.rules.jobs import shop, town

VERSION_1 = Path(__file__).with_name("version_1.roundsman.json")
RULES = "pin S1 to 2  # the baker\napart S2, S3\ndistinct(postcode) <= 7\nsum(volume) <= 9"
JOB = {"vehicles": 3, "capacity": 140, "depot": (-5, 50), "iterations": 50, "rules": RULES}


def tours(plan):
    return [(trip.vehicle, trip.territory, trip.stops.tolist()) for trip in plan.trips]


def assert_same_replay(before, after):
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        assert new.log_likelihood == pytest.approx(old.log_likelihood)
        np.testing.assert_allclose(dense(after, index), dense(before, index), atol=1e-9)


def reopened(project, **options):
    return open_project(project_bytes(project), **options)


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_a_project_comes_back_whole(tmp_path, model):
    plan = roundsman.solve(town(60), model=model, max_distance=330, features=["floor"], **JOB)
    save_project(plan, tmp_path / "friday.json")
    project = open_project(tmp_path / "friday.json")
    assert project.stops.fingerprint == plan.problem.stops.fingerprint
    assert vars(project.settings) == vars(plan.problem.settings) | {"rules": (RULES + "\n",)}
    assert (tours(project.plan), project.plan.distance) == (tours(plan), plan.distance)
    before, after = plan.territories.history, project.territories.history
    assert [step.kind for step in after] == [step.kind for step in before]
    assert_same_replay(before, after)
    assert project_bytes(project) == (tmp_path / "friday.json").read_bytes()


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_a_run_that_had_to_move_kept_stops_replays_as_it_ran(model):
    stops = town(60)
    keep = dict.fromkeys(stops.ids[:40], 1)
    plan = roundsman.solve(stops, vehicles=3, capacity=140, keep=keep, model=model, iterations=50)
    assert (plan.visits()["vehicle"][:40] != 1).any()
    assert_same_replay(plan.territories.history, reopened(Project.of(plan)).territories.history)


def test_a_matrix_kept_stops_and_a_plan_broken_by_hand_are_saved():
    labels = [*shop().ids, "depot"]
    matrix = pd.DataFrame(np.arange(49.0).reshape(7, 7), labels, labels)
    job = {"capacity": (10, 12), "iterations": 50, "matrix": matrix, "keep": {"A1": 2}}
    broken = advice.move_stops(roundsman.solve(shop(), **job), range(6), vehicle=1)
    project = reopened(Project.of(broken))
    assert project.plan.faults == broken.faults != ()
    assert project.settings.keep == {"A1": 2}
    assert project.settings.matrix.to_numpy().tolist() == matrix.to_numpy().tolist()


@pytest.mark.parametrize("zipped", [False, True])
def test_every_setting_is_saved(zipped):
    keep = KeptPlan([(2, ["A2", "A1"])], names={2: "Anna"}, places={"A1": (-10.0, 0.0)})
    if zipped:
        keep = KeptPlan(names=keep.names)
        keep["A1"] = 2
    fleet = roundsman.reading.read_fleet(b"name,capacity,trips,colour\nAnna,12,any,red\nBen,,,\n")
    settings = Settings(waive=("kind", "box size"), keep=keep, fleet=fleet, seed=np.int64(3))
    data = project_bytes(Project(shop(), settings), zipped)
    assert unpack(data)["settings"].keys() | {"rules"} == {each.name for each in fields(Settings)}
    again = open_project(data).settings
    assert (again.waive, again.seed, vars(again.keep)) == (settings.waive, 3, vars(keep))
    assert again.keep == keep
    pd.testing.assert_frame_equal(again.fleet, fleet, check_index_type=False)


def test_a_zipped_project_is_about_as_large_as_its_csv_file(tmp_path):
    rows = np.random.default_rng(0).random((3000, 3)).round(6) * (1, 1, 99) + (51, 4, 0)
    pd.DataFrame(rows, columns=["lat", "lon", "kg"]).round(6).to_csv(csv := tmp_path / "stops.csv")
    stops = roundsman.read_stops(csv)
    save_project(Project(stops, Settings()), path := tmp_path / "stops.roundsman.zip")
    assert path.stat().st_size < 1.2 * csv.stat().st_size
    assert open_project(path).stops.fingerprint == stops.fingerprint
    with pytest.raises(InputError, match="damaged or cut short"):
        open_project(path.read_bytes()[:-40])


def test_unfinished_work_can_be_saved():
    project = reopened(Project(shop(), Settings(rules=("pin A1 to",))))
    assert (project.settings.rules, project.plan) == (("pin A1 to\n",), None)


def test_version_1_opens():
    project = open_project(VERSION_1)
    assert project.plan.legal
    assert project.plan.visits()["vehicle"].tolist() == [2, 2, 2, 1, 1, 1]
    assert project.plan.distance == pytest.approx(2 * (11 + 2**0.5 + 101**0.5))
    assert project.settings.rules == ("pin A1 to 2\nsum(kg) >= 4\n",)
    assert advice.explain_stop(project.plan, 0).current.membership == pytest.approx(1)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "not a Roundsman project"),
        (b"\xff\x00id,x,y", "not a Roundsman project"),
        (b"[" * 100_000, "not a Roundsman project"),
        (b'{"type": "FeatureCollection"}', "not a Roundsman project"),
        (b'{"format": "roundsman-project", "version": 1, "st', "damaged or cut short"),
        (b'{"format": "roundsman-project", "version": 1}', "damaged: 'stops' is missing"),
        (b'{"format": "roundsman-project", "version": 4}', "version 4.*Update Roundsman"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_files_are_refused_clearly(data, words):
    with pytest.raises(InputError, match=words):
        open_project(data)


@pytest.mark.parametrize("migrated", [False, True])
def test_damage_anywhere_is_refused_or_harmless(migrated):
    raw = project_bytes(open_project(VERSION_1)) if migrated else VERSION_1.read_bytes()
    chance, refused = random.Random(0), 0
    for _ in range(150):
        data = parent = json.loads(raw)
        key = chance.choice(["stops", "settings", "rules", "territories", "territories", "plan"])
        while isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.85:
            parent = parent[key]
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = chance.choice([None, -1, 99, 0.5, "x", [], {}, [[1]], True, float("nan")])
        try:
            project = open_project(json.dumps(data).encode())
        except InputError:
            refused += 1
        else:
            if (plan := project.plan) is not None:
                visited = sorted(stop for trip in plan.trips for stop in trip.stops)
                assert visited == list(range(len(project.stops)))
                broken = {each.rule for each in advice.rule_status(plan) if each.state == "broken"}
                assert broken == {fault.rule for fault in plan.faults}
    assert refused > 90


def test_a_project_cannot_make_roundsman_read_or_run_a_file(tmp_path):
    script, table = tmp_path / "rules.py", tmp_path / "keep.csv"
    script.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    table.write_text("id,vehicle\nA1,1\n")
    whole = json.loads(VERSION_1.read_bytes())

    def opened(part, **changes):
        return open_project(json.dumps(whole | {part: whole[part] | changes}).encode())

    assert "A rule starts with" in opened("rules", lines=str(script)).notices[0]
    for name in ("keep", "matrix", "fleet", "zones", "roads"):
        with pytest.raises(InputError, match="damaged"):
            opened("settings", **{name: str(table)})
    assert opened("rules", python=[str(script)]).notices
    assert str(script) not in opened("settings", rules=[str(script)]).settings.rules
    assert not (tmp_path / "ran").exists()


def test_python_rules_are_saved_by_name_and_missed_aloud(tmp_path):
    @roundsman.rule
    def short(trip):
        return len(trip) - 3

    (tmp_path / "lines.txt").write_text("apart A1, B5\n")
    plan = roundsman.solve(shop(), vehicles=2, rules=[short, tmp_path / "lines.txt"], iterations=9)
    alone = reopened(Project.of(plan))
    assert alone.settings.rules == ("apart A1, B5\n",)
    assert "not in force now: short" in alone.notices[0]
    together = reopened(Project.of(plan), rules=[short])
    assert not together.notices
    assert not advice.move_stops(together.plan, [1, 5], vehicle=1).legal


def test_every_setting_is_an_option_of_the_command():
    options = {flag for parameter in plan_command.params for flag in parameter.opts}
    assert {"--" + field.name.replace("_", "-") for field in fields(Settings)} <= options


@pytest.mark.parametrize("edited", [False, True])
def test_the_command_and_the_python_repeat_the_run(tmp_path, monkeypatch, edited):
    source = town(40).table.to_csv(index=False, sep=";").replace(".", ",").encode()
    reading = {"demand": "floor", "geographic": False}
    stops = roundsman.read_stops(source, name="Sam's round.csv", **reading)
    stops = advice.cancel_orders(stops, [7]) if edited else stops
    more = {"capacity": (60, 50.5, 40), "means": [(-1, 2), (50, 50), (90, 9)], "keep": {"S9": 3}}
    plan = roundsman.solve(stops, round=True, model="kmeans", **JOB | more)
    steps = recipe(stops, plan.problem.settings, None if edited else source, reading)
    zipfile.ZipFile(BytesIO(steps.archive())).extractall(tmp_path)
    monkeypatch.chdir(tmp_path)

    def written():
        table = pd.read_csv("plan.csv", sep=";", encoding="utf-8-sig")
        Path("plan.csv").unlink()
        return table[["vehicle", "trip", "sequence"]].to_numpy().tolist()

    words = shlex.split(steps.command.replace("\\\n", " "))
    assert CliRunner().invoke(plan_command, words[2:]).exit_code == 0
    assert written() == plan.visits().to_numpy().tolist()
    exec(Path("repeat.py").read_text(), {})
    assert written() == plan.visits().to_numpy().tolist()


@pytest.mark.parametrize("ordered", [False, True])
def test_a_recipe_keeps_a_plan_by_its_names_and_places(ordered):
    fleet = roundsman.reading.read_fleet(b"name,capacity\nAnna,20\nBen,20\n")
    keep = KeptPlan([(1, ["A2", "B5", "A1"])] * ordered, {1: "Ben"}, {"B5": (500.0, 0.0)})
    keep.update(A1=1, A2=1, B5=1)
    steps = recipe(shop(), Settings(fleet=fleet, keep=keep, waive=("kind", "postcode")))
    again = roundsman.reading.read_kept(steps.files["keep.csv"](), shop())
    assert (again, again.trips) == ({"A1": 2, "A2": 2}, [(2, ["A2", "A1"])] * ordered)
    assert "--waive kind --waive postcode" in " ".join(steps.command.replace("\\", "").split())


def test_a_recipe_names_only_what_was_set():
    steps = recipe(replace(shop(), name="a.csv"), Settings(vehicles=2, depot=(-1.5, 2.0)), b"")
    expected = "roundsman plan a.csv \\\n  --vehicles 2 \\\n  --depot=-1.5,2 \\\n  --out plan.csv"
    assert steps.command == expected
