"""Sessions that save themselves."""

import os
import time
import zipfile

import numpy as np
import pandas as pd
import pytest

from roundsman.advice import move_stops
from roundsman.dashboard.document import GIVEN_ROADS, autosave
from roundsman.dashboard.document.autosave import Autosave
from roundsman.dashboard.document.table import Source
from roundsman.errors import InputError
from roundsman.planning.flow import make_plan
from roundsman.preparation.preparing import prepare
from roundsman.project.parts import stops_to_dict
from roundsman.reading import read_stops
from roundsman.samples import SAMPLES
from tests.dashboard.days import LATE, OTHER_CITY, friday, mend

SQUARE = [[[-1, 51], [1, 51], [1, 52], [-1, 52], [-1, 51]]]


def saved(folder, session, browser="mine"):
    saver = Autosave(folder, browser)
    saver.save(session)
    autosave.flush()
    assert not saver.trouble
    return saver


def resumed(folder, address=None):
    saver = Autosave(folder, "mine")
    return saver.resume(address or saver.earlier()[0].name)


def test_every_document_comes_back_with_the_history(tmp_path):
    session = friday(capacity=(50.0, 60.0, 70.0), means=((51.5, -0.1),) * 3)
    mend(session, "cells", [[1, {"weight": "oops"}]])
    mend(session, "remove", [3])
    mend(session, "add", stops_to_dict(read_stops(LATE)))
    session.change("type", session.document.with_mistake("depot", "here", "No.").with_rules("# a"))
    session.open(Source("other_city.csv", OTHER_CITY))
    session.open(Source.of_sample("town"))
    session.undo()
    session.other_table = Source("iris.csv", b"a,b\n1,2\n")
    again = resumed(tmp_path, saved(tmp_path, session).address)

    def told(each):
        documents = [*(step.document for step in each.steps), *each.shelf]
        contents = [(d.key(), d.rule_text, d.values, d.set_by("user")) for d in documents]
        return each.position, [step.label for step in each.steps], contents, vars(each.other_table)

    assert told(again) == told(session)


def test_settings_from_files_come_back(tmp_path):
    labels = ["depot", "007", "é"]
    matrix = pd.DataFrame([[0, 1, np.inf], [2, 0, 3], [4, 5.5, 0]], labels, labels, dtype=float)
    polygon = {"type": "Polygon", "coordinates": SQUARE}
    zones = {"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": polygon}]}
    large = pd.DataFrame(np.arange(3003.0).reshape(1001, 3), columns=labels)
    session = friday(matrix=matrix, times=large, keep={"S1": 2}, zones=zones)
    saved(tmp_path, session)
    document = resumed(tmp_path).document
    pd.testing.assert_frame_equal(document.values["matrix"], matrix)
    pd.testing.assert_frame_equal(document.values["times"], large)
    assert document.values["keep"] == {"S1": 2}
    assert document.values["zones"]["features"][0]["geometry"]["type"] == "Polygon"
    assert document.key() == session.document.key()


def test_a_plan_comes_back_with_its_moves_by_hand(tmp_path):
    session = friday()
    document = session.document
    plan = move_stops(make_plan(prepare(document.table.stops(), document.settings())), [0, 1], 2)
    session.change("move", document.with_plan(plan, moves=1))
    saved(tmp_path, session)
    saved(tmp_path, resumed(tmp_path))  # also when it was never looked at in between
    document = resumed(tmp_path).document
    assert document.moves == 1
    assert document.found().plan.visits().equals(plan.visits())


def test_two_tabs_on_one_saved_session_leave_each_other_alone(tmp_path):
    first = saved(tmp_path, friday())
    second = Autosave(tmp_path, "mine")
    session = second.resume(first.address)
    assert resumed(tmp_path, second.address).document.values["vehicles"] == 3
    session.update({"vehicles": 9})
    second.save(session)
    assert resumed(tmp_path, first.address).document.values["vehicles"] == 3
    assert resumed(tmp_path, second.address).document.values["vehicles"] == 9
    assert [each.title for each in first.earlier()] == ["friday.csv, 9 vehicles, capacity 50"]


@pytest.mark.parametrize("address", ["", "../elsewhere", "0123456789abcdef"])
def test_an_unknown_address_is_named_and_opens_no_other_work(tmp_path, address):
    saved(tmp_path, friday())
    with pytest.raises(InputError, match="not found"):
        Autosave(tmp_path, "mine").resume(address)


def test_a_tab_without_changes_comes_back_to_the_sample(tmp_path):
    saved(tmp_path, friday())
    assert resumed(tmp_path, Autosave(tmp_path, "mine").address).document.table.source.sample


@pytest.mark.parametrize("browser", ["another", ""])
def test_another_browser_neither_lists_nor_opens_the_work(tmp_path, browser):
    address, other = saved(tmp_path, friday()).address, Autosave(tmp_path, browser)
    saved(tmp_path, friday(), browser="")
    assert other.earlier() == []
    with pytest.raises(InputError, match="another browser"):
        other.resume(address)


@pytest.mark.parametrize(
    ("roads", "taken"),
    [
        ("http://127.0.0.1:9/osrm", False),
        ("/somewhere/else.osm.pbf", False),
        (SAMPLES["helsinki"].settings["roads"], True),
        (GIVEN_ROADS, True),
    ],
    ids=["server", "file", "sample", "given"],
)
def test_saved_work_cannot_name_a_server_or_a_file(tmp_path, roads, taken):
    saved(tmp_path, friday(roads=roads))
    again = resumed(tmp_path).document.values["roads"]
    assert again == roads if taken else again.keys() == {"name"}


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
def test_a_damaged_session_is_set_aside(tmp_path, damage):
    address = saved(tmp_path, friday()).address
    damage(path := next(tmp_path.iterdir()))
    with pytest.raises(InputError, match=path.with_suffix(".damaged").name):
        resumed(tmp_path, address)
    assert list(tmp_path.iterdir()) == [path.with_suffix(".damaged")]


def test_old_sessions_go_and_no_other_file_does(tmp_path):
    saved(tmp_path, friday())
    (tmp_path / "roundsman-run.zip").write_bytes(b"the user's own")
    for path in tmp_path.iterdir():
        os.utime(path, (0, time.time() - (autosave.KEPT_DAYS + 1) * 86_400))
    name = saved(tmp_path, friday()).name
    assert {path.stem.split("-")[-1] for path in tmp_path.iterdir()} == {"run", name}


def test_a_folder_that_cannot_be_written_is_reported(tmp_path):
    (tmp_path / "file").touch()
    saver = Autosave(tmp_path / "file" / "folder")
    saver.save(friday())
    autosave.flush()
    assert "not being saved" in saver.trouble


def test_saving_can_be_moved_or_turned_off(monkeypatch, tmp_path):
    for word in ("off", "false", "0", "no", " False", "OFF"):
        monkeypatch.setenv(autosave.VARIABLE, word)
        assert autosave.folder() is None
    for word in ("on", "true", "1", ""):
        monkeypatch.setenv(autosave.VARIABLE, word)
        assert autosave.folder().name == "autosave"
    monkeypatch.setenv(autosave.VARIABLE, str(tmp_path))
    assert autosave.folder() == tmp_path
