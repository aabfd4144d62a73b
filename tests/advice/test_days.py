"""Advice on jobs with windows, a fleet, pick-ups and stops that are left out."""

import numpy as np
import pandas as pd
import pytest

import roundsman
from roundsman import NoPlanError, advice
from roundsman.model.trips import Route
from roundsman.planning.arguments import make_settings
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import describe, prepare
from roundsman.reading import read_fleet
from tests.advice.test_remedies import labels, remedies_that_work

# A unit of distance takes a minute. The cheap place for B, between A and C, is too early for it.
DAY = b"""id,x,y,demand,pickup,opens,closes,service,type
depot,0,0,,,,,,depot
A,10,0,2,0,08:00,08:30,5,
B,20,0,2,0,11:00,12:00,5,
C,20,10,2,0,08:00,09:00,5,
D,0,40,1,5,,,5,
"""
CLOCK = {"speed": 60, "start": 480}
A, B, C, D = range(4)


def day(old=b"", new=b""):
    return roundsman.read_stops(DAY.replace(old, new), geographic=False)


def driven(trips, stops=None, **settings):
    stops = stops or day()
    job = describe(stops, make_settings(stops, **CLOCK | settings))
    return judge(job, [Route(vehicle, np.array(own)) for vehicle, own in enumerate(trips)])


def refusal(stops, **settings):
    with pytest.raises(NoPlanError) as caught:
        prepare(stops, make_settings(stops, **CLOCK | settings))
    assert caught.value.proved
    return caught.value.reason


def fleet(**columns):
    return read_fleet(pd.DataFrame(columns))


def test_a_stop_that_closes_too_soon_is_named_with_the_earliest_arrival():
    soon = day(b"08:00,09:00", b"08:00,08:15")
    assert "Stop C closes at 08:15, and the earliest arrival is 08:23" in refusal(soon)
    two_starts = fleet(name=["late", "early"], earliest=["09:00", "07:55"])
    assert "earliest arrival is 08:18" in refusal(soon, fleet=two_starts, start=None)
    assert "Stop A closes" in refusal(day(), fleet=two_starts, rules="pin A to late")


def test_hours_and_pick_ups_are_refused_with_their_numbers():
    assert "Stop B needs a day until 11:25, which must end by 11:00" in refusal(
        day(), fleet=fleet(name=["van"], latest=["11:00"])
    )
    assert "Stop D has a load of 5, over the capacity of 4" in refusal(day(), capacity=4)
    heavy = day(b"2,0,11", b"2,4,11")
    assert "pick-ups weigh 9, but 1 vehicle of 8" in refusal(heavy, capacity=8, vehicles=1)


def test_a_stop_that_may_be_left_out_proves_nothing_and_has_its_reason():
    soon = day(b"08:00,09:00", b"08:00,08:15")
    prepare(soon, make_settings(soon, leave_out=True, capacity=4, vehicles=1, **CLOCK))
    assert "Stop C" in refusal(soon, leave_out=True, rules="must serve C")
    assert "Stop C" in refusal(soon, leave_out=True, rules="must serve A\ntogether A, C")
    reasons = driven([[A]], soon, leave_out=True, capacity=4).reasons
    assert "earliest arrival is 08:23" in reasons[C]
    assert "load of 5" in reasons[D]
    assert reasons[B] == "the search found no place for it"


def test_a_day_that_cannot_be_driven_gets_remedies_that_work():
    error = remedies_that_work(day(b"08:00,09:00", b"08:00,08:15"), **CLOCK)
    assert labels(error) == ["a start from 07:52", "the stops that do not fit left out"]
    short = fleet(name=["van", "bike"], capacity=[9, 1], latest=["11:00", "10:00"])
    error = remedies_that_work(day(), fleet=short, **CLOCK)
    assert any(label.startswith("every day open until 11:") for label in labels(error))
    small = fleet(name=["van", "bike"], capacity=[5, 1])
    assert "a count of 2 for “van”" in labels(remedies_that_work(day(), fleet=small, **CLOCK))


def test_a_move_by_hand_takes_the_place_that_keeps_the_windows():
    moved = advice.move_stops(driven([[A, C], [B], [D]]), [B], vehicle=1)
    assert moved.legal
    assert moved.trips[0].stops.tolist() == [A, C, B]


def test_a_pick_up_is_moved_to_where_there_is_room_for_it():
    stops = roundsman.read_stops(b"id,x,y,demand,pickup\nP,1,1,0,5\nQ,9,0,5,0", geographic=False)
    moved = advice.move_stops(driven([[1], [0]], stops, capacity=5, depot=(0, 0)), [0], vehicle=1)
    assert moved.legal
    assert moved.trips[0].stops.tolist() == [1, 0]


def test_a_stop_that_is_left_out_is_explained_and_can_be_moved_in():
    plan = driven([[A, C], [D]], leave_out=True, capacity=5)
    why = advice.explain_stop(plan, B)
    assert why.current is None
    assert [[fault.rule for fault in o.obstacles] for o in why.choices] == [[], ["capacity"]]
    assert why.sentence.startswith("B is left out: ")
    moved = advice.move_stops(plan, [B], vehicle=2)
    assert moved.legal
    assert not len(moved.left_out)
    assert moved.distance - plan.distance == pytest.approx(why.others[0].extra_distance)


def test_a_stop_is_explained_by_the_window_in_its_way():
    stops = day(b"11:00,12:00,5", b"08:20,08:21,5")
    why = advice.explain_stop(driven([[A, C], [B], [D]], stops), B)
    assert "vehicle 1, would save" in why.sentence
    assert "but would break the windows" in why.sentence
    assert why.sentence.endswith("It opens at 08:20 and closes at 08:21, and is served at 08:20.")


def test_the_way_back_is_not_counted_for_a_day_that_ends_at_its_last_stop():
    vans = fleet(name=["van"], count=[2], end=["last stop"])
    plan = driven([[A, C, B], [D]], fleet=vans)
    (option,) = advice.explain_stop(plan, D).others
    moved = advice.move_stops(plan, [D], vehicle=1)
    assert moved.legal
    assert option.extra_distance == pytest.approx(moved.distance - plan.distance)


def test_the_limits_of_a_day_have_a_status():
    vans = fleet(name=["van"], count=[2], latest=["20:00"], max_distance=[81], capacity=[6])
    plan = driven([[A, C, B], [D]], fleet=vans, leave_out=True, rules="must serve A")
    assert {status.rule: status.state for status in advice.rule_status(plan)} == {
        "capacity": "binding",
        "day's distance": "binding",
        "hours": "slack",
        "windows": "binding",
        "must serve A": "slack",
    }
    nothing = driven([], leave_out=True, rules="pin A to 1")
    assert {status.state for status in advice.rule_status(nothing)} == {"slack"}


def test_windows_cost_what_lifting_them_saves():
    job = {"vehicles": 1, "tidiness": 0, "iterations": 500}
    plan = roundsman.solve(day(), **job, **CLOCK)
    saved = plan.distance - roundsman.solve(day(), **job, waive="hours").distance
    assert saved > 1
    assert advice.rule_costs(plan) == pytest.approx({"windows": saved})


def test_late_orders_bring_their_day_and_cancelled_ones_take_it_along():
    stops = advice.cancel_orders(day(), [A])
    late = roundsman.read_stops(b"x,y,demand,pickup,opens,service\n5,5,1,3,13:00,9")
    stops = advice.add_orders(stops, late)
    assert stops.windows[:, 0].tolist() == [
        [660, 720],
        [480, 540],
        [-np.inf, np.inf],
        [780, np.inf],
    ]
    assert (stops.pickup.tolist(), stops.service.tolist()) == ([0, 0, 5, 3], [5, 5, 5, 9])
    again = roundsman.read_stops(stops.table, geographic=False)
    np.testing.assert_array_equal(again.windows, stops.windows)
