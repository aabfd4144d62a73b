import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from roundsman import comparison, solve
from roundsman._support.progress import Progress
from roundsman.cli import main
from roundsman.cli.commands import plan
from roundsman.settings import OPTIONS

LIMITS = ["--depot", "-22.9,-43.2", "--vehicles", "3", "--capacity", "110"]
QUICK = [*LIMITS, "--iterations", "50"]


@pytest.fixture
def stops(tmp_path):
    rng = np.random.default_rng(0)
    places = (rng.normal(size=(60, 2)) * 0.05 + (-22.9, -43.2)).round(5)
    table = pd.DataFrame(
        {"id": [f"{i:03}" for i in range(60)], "lat": places[:, 0], "lon": places[:, 1], "kg": 5}
    )
    path = tmp_path / "stops.csv"
    path.write_text(table.to_csv(index=False) + "bad,,,5\n")
    return path


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return exit.value.code, *capsys.readouterr()

    return run


def test_every_trip_has_its_times_when_a_vehicle_makes_several(run, stops):
    day = ["--vehicles", 1, "--trips", "any", "--speed", 30]
    status, out, _ = run("plan", stops, *QUICK, *day)
    header, _, *rows = (line.split() for line in out.split("Legal")[0].strip().splitlines())
    assert (status, header[-2:], rows[0][-2]) == (0, ["Leaves", "Ends"], "00:00")
    assert [row[-1] for row in rows[:-1]] == [row[-2] for row in rows[1:]]


def test_inspect_reports_the_reading_and_warns_of_skipped_rows(run, stops):
    status, out, err = run("inspect", stops, "--json")
    reading = json.loads(out)
    assert (status, reading["stops"], reading["total_demand"]) == (0, 60, 300)
    assert reading["mean"] == pytest.approx([-22.9, -43.2], abs=0.02)
    assert [row["line"] for row in reading["skipped"]] == [62]
    assert "Line 62" in err


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_a_written_plan_passes_check_until_it_is_spoilt(run, stops, tmp_path, model):
    path = tmp_path / "plan.csv"
    status, out, _ = run("plan", stops, "--out", path, "--json", "--model", model, *QUICK)
    summary = json.loads(out)
    assert (status, summary["legal"], summary["vehicles"]) == (0, True, 3)

    status, out, _ = run("check", stops, path, "--json", *LIMITS)
    assert (status, json.loads(out)["distance"]) == (0, pytest.approx(summary["distance"]))

    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table.loc[table["vehicle"] == "2", "sequence"] += "00"
    table.replace({"vehicle": {"2": "1"}}).to_csv(path, index=False)
    status, out, err = run("check", stops, path, *LIMITS)
    assert status == 3
    assert "NOT LEGAL" in out
    assert "capacity" in err


def test_compare_gives_both_models_the_same_measures(run, stops, monkeypatch):
    compare, results = comparison.compare, []

    def compare_once(*arguments, **options):
        results[:] = results or [compare(*arguments, **options)]
        return results[0]

    monkeypatch.setattr(comparison, "compare", compare_once)
    status, out, _ = run("compare", stops, "--json", *QUICK)
    result = json.loads(out)
    assert status == 0
    for model in ("gmm", "kmeans"):
        assert {"legal", "distance", "log_likelihood", "overlap"} <= result[model].keys()
    assert "K-means" in run("compare", stops, *QUICK)[1]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--vehicles", "2", "--capacity", "110"], 3, "Proved impossible"),
        (["--capacity", "lots"], 2, "should be numbers"),
        (["--capacity", "1 500"], 2, "should be numbers"),
        (["--vehicles", "-1"], 2, "whole number"),
        (["--lat", "nowhere"], 2, "nowhere"),
        (["--out", "plan.docx"], 2, ".csv"),
        (["--out", "no/such/folder/plan.csv"], 2, "no folder"),
    ],
)
def test_a_refusal_leaves_the_old_plan_alone(run, stops, tmp_path, options, status, words):
    old = tmp_path / "plan.csv"
    old.write_text("yesterday")
    code, out, err = run("plan", stops, "--out", old, *options)
    assert (code, out, old.read_text()) == (status, "", "yesterday")
    assert words in err


def test_the_stops_file_is_never_overwritten(run, stops):
    before = stops.read_bytes()
    assert run("plan", stops, "--out", stops)[0] == 2
    assert stops.read_bytes() == before


def test_help_imports_nothing_heavy():
    code = "import sys, roundsman.cli; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", OPTIONS)
def test_a_setting_is_an_option_and_is_explained(name):
    (option,) = (each for each in plan.params if each.name == name)
    assert OPTIONS[name].help in option.help
    assert f"\n    {name}: " in solve.__doc__
    assert f"`{option.opts[0]}" in (Path(__file__).parents[2] / "docs/reference.md").read_text()


def test_ctrl_c_writes_the_best_plan_so_far(run, stops, tmp_path, monkeypatch):
    report = Progress.report

    def interrupt_once_routing(self, stage, fraction, best=None):
        if best is not None and not self.stopping:
            signal.raise_signal(signal.SIGINT)
        report(self, stage, fraction, best)

    monkeypatch.setattr(Progress, "report", interrupt_once_routing)
    assert run("plan", stops, "--out", tmp_path / "plan.csv", "--seconds", 3600, *LIMITS)[0] == 0
    assert run("check", stops, tmp_path / "plan.csv", *LIMITS)[0] == 0


@pytest.mark.parametrize("option", ["--fleet", "--matrix", "--times", "--rules"])
def test_no_output_replaces_an_input(run, stops, tmp_path, option):
    given, link = tmp_path / "given.csv", tmp_path / "link.csv"
    given.write_text("mine")
    link.symlink_to(given)
    status, _, err = run("plan", stops, option, given, "--out", link)
    assert (status, given.read_text()) == (2, "mine")
    assert "would replace" in err


def test_keep_reports_who_moved_and_only_the_kept_plan_may_be_replaced(run, stops, tmp_path):
    plan, zones = tmp_path / "plan.geojson", tmp_path / "zones.geojson"
    assert run("plan", stops, "--out", plan, "--zones-out", zones, *QUICK)[0] == 0
    status, _, err = run("plan", stops, "--keep", plan, "--out", plan, "--seed", 7, *QUICK)
    assert status == 0
    assert "0 stops of the kept plan moved" in err
    for options in (
        ["--zones", zones, "--zones-out", zones],
        ["--keep", plan, "--zones-out", plan],
        ["--out", tmp_path / "new.geojson", "--zones-out", tmp_path / "new.geojson"],
    ):
        assert "would replace" in run("plan", stops, *options)[2]


@pytest.mark.parametrize("locked", ["out", "out/plan.csv"])
def test_a_read_only_place_is_refused_before_the_search(run, stops, tmp_path, monkeypatch, locked):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/plan.csv").write_text("yesterday")
    (tmp_path / locked).chmod(0o555)
    monkeypatch.delattr("roundsman.solving.solve")
    status, _, err = run("plan", stops, "--out", tmp_path / "out/plan.csv")
    assert (status, (tmp_path / "out/plan.csv").read_text()) == (2, "yesterday")
    assert "read-only" in err
