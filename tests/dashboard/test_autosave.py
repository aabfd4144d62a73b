"""Sessions that save themselves."""

import os
import time
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from roundsman.advice import move_stops
from roundsman.dashboard.document import autosave
from roundsman.dashboard.document.autosave import Autosave
from roundsman.dashboard.document.result import Result
from roundsman.dashboard.document.table import Source
from roundsman.planning.flow import make_plan
from roundsman.preparation.preparing import prepare
from roundsman.project.saved_stops import stops_to_dict
from roundsman.reading import read_stops
from tests.dashboard.days import LATE, OTHER_CITY, friday, mend

SQUARE = [[[-1, 51], [1, 51], [1, 52], [-1, 52], [-1, 51]]]


def saved(folder, session):
    saver = Autosave(folder)
    saver.save(session)
    autosave.flush()
    assert not saver.trouble
    return saver


def resumed(folder, address=None):
    return Autosave(folder).resume(address)[0]


def test_every_document_comes_back_with_the_history(tmp_path):
    session = friday(capacity=(50.0, 60.0, 70.0), means=((51.5, -0.1),) * 3)
    mend(session, "cells", [[1, {"weight": "oops"}]])
    mend(session, "remove", [3])
    mend(session, "add", stops_to_dict(read_stops(LATE)))
    session.change("type", session.document.with_mistake("depot", "here", "No.").with_rules("# a"))
    session.open(Source("other_city.csv", OTHER_CITY))
    session.open(Source.of_sample("town"))
    session.undo()
    again = resumed(tmp_path, saved(tmp_path, session).address)

    def told(each):
        documents = [*(step.document for step in each.steps), *each.shelf]
        contents = [(d.key(), d.rule_text, d.values, d.set_by("user")) for d in documents]
        return each.position, [step.label for step in each.steps], contents

    assert told(again) == told(session)


def test_settings_from_files_come_back(tmp_path):
    labels = ["depot", "007", "é"]
    matrix = pd.DataFrame([[0, 1, np.inf], [2, 0, 3], [4, 5.5, 0]], labels, labels, dtype=float)
    polygon = {"type": "Polygon", "coordinates": SQUARE}
    zones = {"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": polygon}]}
    session = friday(matrix=matrix, times=2 * matrix, keep={"S1": 2}, zones=zones)
    saved(tmp_path, session)
    document = resumed(tmp_path).document
    pd.testing.assert_frame_equal(document.values["matrix"], matrix)
    pd.testing.assert_frame_equal(document.values["times"], 2 * matrix)
    assert document.values["keep"] == {"S1": 2}
    assert document.values["zones"]["features"][0]["geometry"]["type"] == "Polygon"
    assert document.key() == session.document.key()


def test_a_plan_comes_back_with_its_moves_by_hand(tmp_path):
    session = friday()
    document = session.document
    plan = move_stops(make_plan(prepare(document.table.stops(), document.settings())), [0, 1], 2)
    session.change("move", replace(document, result=Result.of(document.key(), plan, moves=1)))
    saved(tmp_path, session)
    saved(tmp_path, resumed(tmp_path))  # also when it was never looked at in between
    document = resumed(tmp_path).document
    assert document.moves == 1
    assert document.found().plan.visits().equals(plan.visits())


def test_two_tabs_on_one_saved_session_leave_each_other_alone(tmp_path):
    first = saved(tmp_path, friday())
    second = Autosave(tmp_path)
    session, _ = second.resume(first.address)
    assert resumed(tmp_path, second.address).values["vehicles"] == 3
    session.update({"vehicles": 9})
    second.save(session)
    assert resumed(tmp_path, first.address).values["vehicles"] == 3
    assert resumed(tmp_path, second.address).values["vehicles"] == 9
    assert [each.title for each in first.earlier()] == ["friday.csv, 9 vehicles, capacity 50"]


@pytest.mark.parametrize("address", ["", "../elsewhere", "0123456789abcdef"])
def test_an_unknown_address_starts_afresh(tmp_path, address):
    saved(tmp_path, friday())
    assert Autosave(tmp_path).resume(address) == (None, [])


def rewrite_index(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("session.json", '{"version": 1, "steps": 3}')


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-40]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"S17,51", b"S17,52")),
        rewrite_index,
    ],
)
def test_a_damaged_session_is_set_aside_and_the_one_before_it_opens(tmp_path, damage):
    earlier = tmp_path / f"roundsman-{saved(tmp_path, friday(vehicles=4)).name}.zip"
    os.utime(earlier, (0, time.time() - 60))
    path = tmp_path / f"roundsman-{saved(tmp_path, friday()).name}.zip"
    damage(path)
    session, news = Autosave(tmp_path).resume(None)
    assert session.values["vehicles"] == 4
    assert str(path.with_suffix(".damaged")) in news[0]
    assert path.with_suffix(".damaged").exists()
    assert Autosave(tmp_path).resume(None)[1] == []


def test_old_sessions_go_and_no_other_file_does(tmp_path):
    saved(tmp_path, friday())
    (tmp_path / "roundsman-run.zip").write_bytes(b"the user's own")
    for path in tmp_path.iterdir():
        os.utime(path, (0, time.time() - (autosave.KEPT_DAYS + 1) * 86_400))
    name = saved(tmp_path, friday()).name
    left = {path.name for path in tmp_path.iterdir()}
    assert left == {"roundsman-run.zip", f"roundsman-{name}.zip"}


def test_a_folder_that_cannot_be_written_is_reported(tmp_path):
    (tmp_path / "file").touch()
    saver = Autosave(tmp_path / "file" / "folder")
    saver.save(friday())
    autosave.flush()
    assert "not being saved" in saver.trouble


def test_saving_can_be_moved_or_turned_off(monkeypatch, tmp_path):
    assert autosave.folder() is None
    monkeypatch.setenv(autosave.VARIABLE, str(tmp_path))
    assert autosave.folder() == tmp_path
