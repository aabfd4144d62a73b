"""Five stops, saved in many ways."""

import json
from dataclasses import fields
from pathlib import Path

import pytest

from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.project.parts import stops_from_dict, stops_to_dict
from roundsman.reading import read_stops

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
READABLE = [name for name, reading in EXPECTED.items() if "stops" in reading]


@pytest.mark.parametrize("name", READABLE)
def test_each_gives_the_same_stops(name):
    stops, expected = read_stops(INPUTS / name), EXPECTED[name]
    assert len(stops) == expected["stops"]
    assert stops.geographic
    assert stops.coordinates.mean(axis=0) == pytest.approx(expected["mean"])
    assert stops.demand.sum() == pytest.approx(expected["total_demand"])
    assert [row.line for row in stops.skipped] == expected["skipped_lines"]
    assert list(stops.depot or []) == expected.get("depot", [])
    if name not in ("no_header.csv", "utf16_tabs.txt"):
        assert list(stops.ids) == ["007", "NA", "A3", "A4", "A5"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("addresses_only.csv", "No coordinates .* 'name', 'street' and 'city'"),
        ("dots_as_thousands.csv", "spreadsheet has turned the coordinates into thousands.*save it"),
        ("swapped_columns.csv", "look swapped.*--swap"),
        ("header_only.csv", "has no stops"),
    ],
)
def test_each_refusal_names_the_cause(name, message):
    with pytest.raises(InputError, match=message):
        read_stops(INPUTS / name)


def test_a_windows_file_shows_the_accents_that_were_guessed_and_can_be_told_better():
    guessed = read_stops(INPUTS / "windows_1252.csv")
    assert guessed.table["Cliente"][1] == "Müller, Nord"
    assert guessed.table["Cliente"][0][6] in guessed.notices[0].partition("characters")[2][:12]
    named = read_stops(INPUTS / "windows_1252.csv", encoding="cp1252")
    assert named.table["Cliente"][0] == "Café Añil"


def test_a_swap_mends_swapped_columns():
    stops = read_stops(INPUTS / "swapped_columns.csv", swap=True)
    assert stops.coordinates[0].tolist() == [47.61, -122.33]
    assert (stops.columns.lat, stops.columns.lon) == ("lon", "lat")


@pytest.mark.parametrize("name", ["bad_rows.csv", "depot_row.csv", "semicolon_decimal_comma.csv"])
def test_stops_survive_json(name):
    stops = read_stops(INPUTS / name)
    again = stops_from_dict(json.loads(json.dumps(stops_to_dict(stops))))
    assert again.fingerprint == stops.fingerprint
    assert stops_to_dict(again) == stops_to_dict(stops)


WRONG_MEMBERS = {"id": 1, "separator": 1, "capacity": "x"}


@pytest.fixture(scope="module")
def data():
    return stops_to_dict(read_stops(INPUTS / "bad_rows.csv"))


@pytest.mark.parametrize(
    "junk", [None, "x", -1, [99], [[1e400, 0]], WRONG_MEMBERS, [None]], ids=repr
)
def test_damaged_json_is_refused(data, junk):
    optional = {field.name for field in fields(Stops) if field.default is None}
    texts = {"name", "notices", "fleet_fault"}
    for key in data.keys() - (optional if junk is None else texts if junk == "x" else set()):
        with pytest.raises(InputError, match="damaged"):
            stops_from_dict(data | {key: junk})
