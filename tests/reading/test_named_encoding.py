"""An encoding that is named for the stops holds for the files beside them."""

import pytest

import roundsman
from roundsman.reading import read_routes


def test_unicode_is_read_as_such_with_a_word():
    stops = roundsman.read_stops("id,x,y\ncafé,1,1\n".encode(), encoding="cp1252")
    assert (stops.ids[0], "not as cp1252" in stops.notices[0]) == ("café", True)


@pytest.mark.parametrize("beside", ["mac_roman", "utf-8", "utf-8-sig"])
def test_rules_plans_and_matrices_follow_the_named_encoding(tmp_path, beside):
    texts = {
        "rules.txt": "pin café to 2",
        "plan.csv": "id,vehicle\ncafé,2\nbar,1\n",
        "matrix.csv": ",depot,café,bar\ndepot,0,1,2\ncafé,1,0,4\nbar,2,4,0\n",
    }
    rules, plan, matrix = (tmp_path / name for name in texts)
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode(beside))
    data = "id,x,y\ncafé,1,1\nbar,2,5\n".encode("mac_roman")
    stops = roundsman.read_stops(data, encoding="mac_roman")
    found = roundsman.solve(stops, vehicles=2, rules=rules, matrix=matrix, keep=plan, iterations=10)
    assert (found.visits()["vehicle"].tolist(), found.distance) == ([2, 1], 6)
    assert [route.stops.tolist() for route in read_routes(plan, stops)] == [[1], [0]]
