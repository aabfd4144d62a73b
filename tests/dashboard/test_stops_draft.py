"""Mending a table, as the Stops page does."""

from pathlib import Path

import pytest

from roundsman.dashboard.document.draft import Draft
from roundsman.reading import read_sheet, read_stops

INPUTS = Path(__file__).parents[1] / "reading" / "inputs"


def draft_of(text):
    return Draft(read_sheet(text.encode()), {})


def test_a_mended_row_is_planned_and_the_earlier_draft_is_untouched():
    before = draft_of("id,x,y\na,1,1\nb,2,2,2\nc,3,3\n")
    after = before.with_cells({1: {"y": "2.2"}})
    assert list(after.stops.ids) == ["a", "b", "c"]
    assert list(before.stops.ids) == ["a", "c"]
    assert before.rows_to_show("", 2)[0].tolist() == [1, 0]
    assert after.rows_to_show("C", 5)[0].tolist() == [2]


def test_removing_rows_keeps_ids_lines_and_the_depot():
    stops = draft_of("x,y\n1,1\n2,2\n3,\n4,4\n").with_depot(1).without_rows([0]).stops
    assert (list(stops.ids), stops.depot, stops.skipped[0].line) == (["4"], (2, 2), 4)


def test_choosing_the_other_coordinates_column_exchanges_them():
    draft = draft_of("lat,lon\n-3.7,40.4\n").with_axis("lat", "lon")
    assert draft.stops.coordinates.tolist() == [[40.4, -3.7]]


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize(
    "name", ["bad_rows.csv", "depot_row.csv", "one_column_pair.csv", "wkt_points.csv"]
)
def test_stops_without_a_file_are_read_the_same_way_again(name, swap):
    stops = read_stops(INPUTS / name, swap=swap)
    assert Draft.of_stops(stops).with_cells({}).stops.fingerprint == stops.fingerprint
