"""Vehicles go by their names, and stops by id and place."""

from functools import cache

import numpy as np
import pytest

from roundsman import InputError, read_fleet, read_stops, solve
from roundsman.advice import keeping, moved_stops
from roundsman.preparation.preparing import describe
from roundsman.reading import read_routes
from roundsman.settings import Settings
from roundsman.writing import plan_bytes

STOPS = b"id,x,y\ndepot,0,0\nW1,-10,0\nW2,-11,1\nN1,0,10\nN2,1,11\nE1,10,0\nE2,11,1\n"
PLAN = b"""id,x,y,vehicle,trip,sequence,vehicle_name
W1,-10,0,1,1,1,Ann
W2,-11,1,1,1,2,Ann
N1,0,10,2,1,1,Bob
N2,1,11,2,1,2,Bob
E1,10,0,3,1,1,Cy
E2,11,1,3,1,2,Cy
"""
DRIVERS = ["Ann", "Ann", "Bob", "Bob", "Cy", "Cy"]


read = cache(read_stops)


@cache
def fleet(*names):
    return read_fleet("\n".join(["name,capacity", *(f"{name},4" for name in names)]).encode())


def planned(*names, stops=STOPS, **settings):
    return solve(read(stops), fleet=fleet(*names), iterations=50, **settings)


def drivers(plan):
    return [plan.problem.fleet.name(vehicle - 1) for vehicle in plan.visits()["vehicle"]]


def checked(plan, *names):
    job = describe(read(STOPS), Settings(fleet=fleet(*names)))
    routes = read_routes(plan, job.stops, job.fleet)
    return {job.fleet.name(route.vehicle): job.stops.ids[route.stops].tolist() for route in routes}


@pytest.fixture(scope="module")
def before():
    return planned("Ann", "Bob", "Cy", keep=PLAN)


@pytest.mark.parametrize("form", [".csv", ".xlsx", ".geojson", "plan", "settings"])
def test_a_kept_plan_follows_its_drivers_through_a_sorted_fleet(before, form):
    assert drivers(before) == DRIVERS
    forms = {"plan": before, "settings": keeping(before)["keep"]}
    after = planned("Cy", "ann", "Bob", keep=forms.get(form) or plan_bytes(before, form))
    assert [name.title() for name in drivers(after)] == DRIVERS
    assert moved_stops(after).empty


def test_a_driver_who_has_left_is_named_and_nobody_inherits_by_number():
    plan = planned("Bob", "Cy", keep=PLAN)
    assert plan.problem.kept.tolist() == [-1, -1, 0, 0, 1, 1]
    assert any("no longer has Ann: 2 stops" in notice for notice in plan.notices)


def test_an_id_at_another_place_is_another_stop():
    tomorrow = STOPS.replace(b"W2,-11,1", b"W2,12,0").replace(b"N2,1,11", b"N2,1.001,11")
    plan = planned("Ann", "Bob", "Cy", stops=tomorrow, keep=PLAN)
    assert plan.problem.kept.tolist() == [0, -1, 1, 1, 2, 2]
    assert drivers(plan)[1] == "Cy"
    assert any("another place" in notice and "W2" in notice for notice in plan.notices)


def test_places_are_compared_as_the_user_had_them_read():
    stops = read_stops(b'id,position\nA,"4.9012, 52.3711"\nB,"4.9112, 52.3811"\n', swap=True)
    plan = solve(stops, vehicles=2, iterations=10)
    again = solve(stops, vehicles=2, iterations=10, keep=plan_bytes(plan, ".csv"))
    np.testing.assert_array_equal(again.problem.kept + 1, plan.visits()["vehicle"])


def test_check_goes_by_name_and_says_so(caplog):
    assert checked(PLAN, "Cy", "Ann", "Bob")["Ann"] == ["W1", "W2"]
    assert "The names count" in caplog.text
    with pytest.raises(InputError, match="named 'Cy', and the fleet has no such"):
        checked(PLAN, "Ann", "Bob", "Dan")


@pytest.mark.parametrize(
    ("old", "new"), [(b"Ann", b"Bob"), (b"1,1,2,Ann", b"1,1,2,Cy"), (b"1,1,2,Ann", b"3,1,2,Ann")]
)
def test_a_number_and_a_name_that_disagree_are_named(old, new):
    with pytest.raises(InputError, match=r"Line \d of the plan has the vehicle \d, named.*agree"):
        checked(PLAN.replace(old, new), "Ann", "Bob", "Cy")


def test_a_cleared_name_leaves_the_number_to_count():
    moved = checked(PLAN.replace(b"1,1,2,Ann", b"3,1,9,"), "Ann", "Bob", "Cy")
    assert moved["Cy"] == ["E1", "E2", "W2"]
