"""Mending a table, as the Stops page does."""

from pathlib import Path

import pytest

from roundsman.dashboard.document.table import Draft
from roundsman.errors import InputError
from roundsman.project.parts import stops_from_dict, stops_to_dict
from roundsman.reading import read_sheet, read_stops

INPUTS = Path(__file__).parents[1] / "reading" / "inputs"
MISREAD = INPUTS.with_name("misread")


def reopened(stops):
    return Draft.of_stops(stops_from_dict(stops_to_dict(stops)))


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
    stops = draft_of("x,y\n1,1\n2,2\n3,\n4,4\n").with_depots([1]).without_rows([0]).stops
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


@pytest.mark.parametrize(
    ("name", "typed", "demand"),
    [("stored_numbers.xlsx", "12,5", 64.875), ("thousands.csv", "12.5", 3622.5)],
)
def test_typing_over_a_cell_changes_no_other(name, typed, demand):
    for draft in (Draft(read_sheet(MISREAD / name), {}), reopened(read_stops(MISREAD / name))):
        mended = draft.with_cells({1: {"kg": typed}})
        assert mended.stops.demand.sum() == read_stops(mended.as_csv()).demand.sum() == demand


def test_guesses_outlast_the_cell_that_they_rested_on():
    draft = draft_of("lat;lon;kg;closes\n52.41;4.78;1,250;9\n52.42;4.7;2,5;17\n52.4;4.7;1;12\n")
    for changed in (draft.with_cells({1: {"kg": "3", "closes": "600"}}), draft.without_rows([1])):
        assert (changed.stops.demand[0], changed.stops.windows[0, 0, 1]) == (1.25, 540)


def test_the_mended_table_gives_the_same_stops():
    draft = draft_of("id,x,y,phone\ndepot,0,0,\na,1,1,+3120\nb,2,2,=1\nc,3,3,4,5\n").with_depots(
        [1]
    )
    again = read_stops(draft.as_csv())
    assert b"'+3120" in draft.as_csv()
    assert again.fingerprint == draft.stops.fingerprint
    assert (again.depot, [row.line for row in again.skipped]) == ((1, 1), [5])


def test_a_skipped_row_is_refused_as_the_depot():
    with pytest.raises(InputError, match="Line 4 cannot be a depot, as its y is blank"):
        draft_of("id,x,y\ndepot,0,0\na,1,1\nb,2,\n").with_depots([2])


def test_a_project_keeps_its_lines_and_can_be_read_another_way():
    stops = reopened(read_stops(MISREAD / "two_demand_columns.csv")).with_options(demand="boxes")
    assert stops.sheet.lines[stops.stops.rows].tolist() == [5, 6, 7, 8]
    overlong = reopened(read_stops(b"x,y,kg\n1,1,1\n2,2,2,5\n3,3,3\n")).with_options(demand="")
    assert list(overlong.faults) == [1]
