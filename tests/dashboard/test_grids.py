"""Tables that are typed or pasted, and those that the pages make of a plan."""

import pandas as pd
import pytest

from roundsman import InputError, read_stops, solve
from roundsman.advice import add_orders
from roundsman.dashboard.views import editing, tables
from roundsman.dashboard.views import fleet as grids
from roundsman.reading import read_fleet

SHOPS = b"""id,name,address,latitude,longitude,kg
depot,,,52.39,4.83,
7,Bakery,"12 Market St, rear",52.37,4.89,40
8,Florist,3 Church Lane,52.35,4.88,12.5
"""


def test_the_editors_changes_are_applied_and_its_empty_rows_ignored():
    edits = {
        "edited_rows": {1: {"name": "Van", "count": None}},
        "deleted_rows": [0],
        "added_rows": [{}, {"name": "Bike", "count": "0"}],
    }
    cells = grids.edited(grids.fleet_cells(None, 2, (500.0, 800.0)), edits)
    again = grids.fleet_cells(grids.read_fleet_cells(cells), None, None)
    rows = again[["name", "count", "capacity"]].to_numpy().tolist()
    assert rows == [["Van", "", "800"], ["Bike", "0", ""]]
    cells.loc[2, "earliest"] = "soon"
    with pytest.raises(InputError, match=r"Row 3 of the fleet \(Bike\).*soon"):
        grids.read_fleet_cells(cells)


def test_the_sidebars_vehicles_show_in_a_table_of_one_row():
    van = read_fleet(b"name,count,max_distance\nVan,1,90\n")
    assert grids.fleet_cells(van, 2, 50.0)["count"].tolist() == ["2"]
    rows = grids.fleet_cells(van, None, (5.0, 8.0))[["count", "capacity", "max_distance"]]
    assert rows.to_numpy().tolist() == [["1", "5", "90"], ["1", "8", "90"]]


@pytest.mark.parametrize(
    "text",
    [
        "9\tMill\t1 Quay, east\t52.36\t4.9\t2.5\r\n",
        "\n\tMill\t1 Quay, east\t52,36\t4,9\t2,5\t\t\n\t\t\t\n",
        '9, Mill, "1 Quay, east", 52.36, 4.9, 2.5',
        "kg\tlongitude\tlatitude\tname\taddress\n2.5\t4.9\t52.36\tMill\t1 Quay, east",
    ],
    ids=["copied", "decimal commas and no id", "typed", "with a header"],
)
def test_pasted_rows_are_read_like_the_file(text):
    stops = read_stops(SHOPS)
    more = add_orders(stops, editing.read_pasted(text, stops, {}))
    assert more.table.iloc[-1].tolist() == ["9", "Mill", "1 Quay, east", "52.36", "4.9", "2.5"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" \n", "at least one"),
        ("9, Mill, 1 Quay, east, 52.36, 4.9, 2.5", "Line 1 has 7 cells"),
        ("9\tA\t\t52.36\t4.9\t2\n10\tB\t\tnorth\t4.9\t2", "Line 2 .*north"),
    ],
)
def test_a_pasted_row_that_cannot_be_read_is_named(text, words):
    stops = read_stops(SHOPS)
    with pytest.raises(InputError, match=words):
        add_orders(stops, editing.read_pasted(text, stops, {}))


def test_a_vehicles_legs_add_up_to_its_distance():
    plan = solve(read_stops(SHOPS), vehicles=1, trips=2, capacity=45, iterations=10)
    assert tables.visits(plan, 1)["Leg"].sum() == pytest.approx(plan.distance)
    assert tables.vehicles(plan)[["Vehicle", "Trips"]].to_numpy().tolist() == [["Vehicle 1", 2]]


@pytest.mark.parametrize(("at", "where"), [("09:00", "at A"), ("08:20", "by the road to A")])
def test_the_break_has_a_row_in_the_order_of_the_clock(at, where):
    stops = read_stops(b"id,x,y,opens,closes\ndepot,0,0,,\nA,60,0,09:30,09:30\n", geographic=False)
    hours = {"earliest": "08:00", "break_minutes": "30", "break_from": at, "break_until": at}
    fleet = read_fleet(pd.DataFrame([{"name": "Reefer", **hours}]))
    plan = solve(stops, fleet=fleet, speed=60, iterations=10)
    rows = tables.visits(plan, 1)[["Order", "To", "Start"]].to_numpy().tolist()
    assert rows[:2] == [["Break", where, at], ["1", "A", "09:30"]]
    assert tables.trips(plan)["Vehicle"].tolist() == ["Reefer"]
