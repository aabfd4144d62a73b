import re

import numpy as np
import pytest

import roundsman
from roundsman import InputError, NoPlanError, Stops, advice
from roundsman.advice.editing import carrying_over
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import describe
from roundsman.settings import Settings
from roundsman.writing import plan_table
from tests.rules.jobs import shop, shop_plan, town

BY_SIDE = [[0, 1, 2], [3, 4, 5]]
CROSSED = [[1, 2], [0, 3, 4, 5]]  # A1 rides with the far side


def states(plan):
    return {status.rule: status.state for status in advice.rule_status(plan)}


def test_each_rule_is_slack_binding_or_broken():
    expected = {
        "pin A1 to 2": "binding",
        "pin B5 to 2": "slack",
        "pin A2 to 2": "broken",
        "together A1, B5": "binding",
        "together B5, 007": "slack",
        "apart A1, A2": "binding",
        "apart A3, B5": "slack",
        "count() <= 4": "binding",
        "count() <= 6": "slack",
        "sum(kg) <= 13": "binding",
        "sum(kg) >= 10": "broken",
        "distinct(postcode) <= 3": "binding",
        "distinct(postcode) <= 4": "slack",
    }
    assert states(shop_plan(CROSSED, "\n".join(expected))) == expected


def test_python_rules_and_lengths_have_a_status():
    @roundsman.rule
    def not_three_in_the_west(trip):
        return (trip["x"] < 0).sum() - 2

    assert states(shop_plan(CROSSED, not_three_in_the_west)) == {"not_three_in_the_west": "binding"}
    limits = {"max_distance": 24, "speed": 60, "max_shift_minutes": 100}
    assert states(shop_plan(BY_SIDE, **limits)) == {"max distance": "binding", "shift": "slack"}


def test_a_rule_costs_what_lifting_it_saves():
    job = {"vehicles": 2, "depot": (0, 0), "capacity": 15, "tidiness": 0, "iterations": 500}
    free = roundsman.solve(shop(), **job)
    plan = roundsman.solve(shop(), rules="apart A1, A2\ncount() <= 6", **job)
    costs = advice.rule_costs(plan, ["apart A1, A2", "count() <= 6"])
    assert plan.distance > free.distance + 10
    assert costs == pytest.approx(
        {"apart A1, A2": plan.distance - free.distance, "count() <= 6": 0}
    )


def test_a_stop_is_explained_by_the_rule_in_its_way():
    plan = shop_plan(CROSSED, "pin A1 to 2\ncount() <= 5")
    why = advice.explain_stop(plan, 0)
    (second,) = why.others
    assert [fault.rule for fault in second.obstacles] == ["pin A1 to 2"]
    assert second.extra_distance == pytest.approx(shop_plan(BY_SIDE).distance - plan.distance)
    assert "vehicle 1, would save 20, but would break “pin A1 to 2”" in why.sentence
    assert "the only trip" in advice.explain_stop(shop_plan([range(6)]), 0).sentence


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_borderline_stops_are_the_most_evenly_split(model):
    plan = roundsman.solve(town(150), vehicles=4, model=model, tidiness=1, iterations=0)
    joint = np.exp(plan.territories.history[-1].mixture.log_joint(plan.problem.stop_points))
    shares = np.sort(joint / joint.sum(axis=1, keepdims=True), axis=1)
    closest = int((shares[:, -1] - shares[:, -2]).argmin())
    table = advice.borderline_stops(plan)
    assert table.index[0] == closest
    why = advice.explain_stop(plan, closest)
    assert why.current.membership == pytest.approx(shares[closest, -1])
    assert why.others[0].trip.vehicle == table["second"].iloc[0]


def test_a_move_is_toured_and_checked_and_leaves_the_old_plan_alone():
    plan = shop_plan(CROSSED, "pin A1 to 2", vehicles=3)
    moved = advice.move_stops(plan, [0], vehicle=1)
    assert moved.distance == pytest.approx(shop_plan(BY_SIDE).distance)
    assert [fault.rule for fault in moved.faults] == ["pin A1 to 2"]
    assert plan.trips[1].stops.tolist() == CROSSED[1]
    emptied = advice.move_stops(plan, [1, 2], vehicle=3)
    assert emptied.legal
    assert emptied.visits()["vehicle"].tolist() == [2, 3, 3, 2, 2, 2]
    with pytest.raises(InputError, match="no vehicle 4"):
        advice.move_stops(plan, [0], vehicle=4)


def test_a_move_picks_the_nearest_trip_or_opens_one():
    problem = describe(shop(), Settings(depot=(0, 0), trips=2))
    plan = judge(problem, [Route(0, np.array([0, 1])), Route(0, [3, 4]), Route(1, [2, 5])])
    assert advice.move_stops(plan, [5], vehicle=1).visits()["trip"][5] == 2
    assert [fault.rule for fault in advice.move_stops(plan, [5], 1, trip=3).faults] == ["trips"]


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
@pytest.mark.parametrize("tidiness", [0, 0.3, 1])
def test_five_late_orders_move_none_of_three_hundred(model, tidiness):
    job = {"vehicles": 6, "capacity": 300, "model": model, "tidiness": tidiness, "iterations": 3000}
    everyone = town(305)
    plan = roundsman.solve(advice.cancel_orders(everyone, range(300, 305)), **job)
    stops = advice.add_orders(plan.problem.stops, advice.cancel_orders(everyone, range(300)))
    later = roundsman.solve(stops, **job, **advice.keeping(plan))
    assert np.bincount(later.visits()["vehicle"], stops.demand).max() <= 300
    assert later.visits()["vehicle"][:300].tolist() == plan.visits()["vehicle"].tolist()
    assert advice.moved_stops(later).empty


def test_stops_that_had_to_move_are_reported():
    keep = {"A1": 1, "A2": 1, "B5": 2}
    plan = roundsman.solve(shop(), vehicles=2, keep=keep, rules="pin A2 to 2", iterations=100)
    assert advice.moved_stops(plan).to_dict("records") == [{"id": "A2", "was": 1, "now": 2}]


def test_orders_come_and_go_with_their_rows():
    text = (
        "Ref;Lat;Lon;kg;kind\nA;48,1;2,1;3;dry\nB;;2,2;4;dry\nC;48,3;2,3;5;cold\nD;48,4;2,4;1;dry"
    )
    stops = roundsman.read_stops(text.encode(), id="Ref")
    late = roundsman.read_stops(b"lat,lon,kg,kind\n48.5,2.5,1.5,cold", id="")
    stops = advice.add_orders(advice.cancel_orders(stops, [0]), late)
    table = plan_table(roundsman.solve(stops, rules="pin kind == cold to 2", iterations=20))
    assert table["Ref"].tolist() == ["B", "C", "D", "1"]
    assert table.iloc[3, :5].tolist() == ["1", "48,5", "2,5", "1,5", "cold"]
    assert table["note"][0]
    assert [int(table["vehicle"][row]) for row in (1, 3)] == [2, 2]


@pytest.mark.parametrize(
    ("late", "words"),
    [
        (b"id,x,y,kg\nA1,100,200,1", "already stops called A1"),
        (b"id,x,y\nN1,100,200", "need a demand"),
        (b"id,lat,lon,kg\nN1,48.1,2.5,1", "plain x and y"),
        (b"id,x,y,kg\nN1,100,200,1\nN2,,200,1", "Line 3"),
    ],
)
def test_late_orders_that_do_not_fit_the_file_are_refused(late, words):
    with pytest.raises(InputError, match=words):
        advice.add_orders(shop(), roundsman.read_stops(late))


def failure(stops, **settings):
    with pytest.raises(NoPlanError) as caught:
        roundsman.solve(stops, depot=(0, 0), iterations=200, **settings)
    return caught.value


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        ("sum(demand) <= 10", "raised to 12"),
        ("sum(demand) <= 8", "raised to 12"),  # counting alone would offer 9, which fails too
        ("7 <= sum(demand) <= 12", "lowered to 6"),
    ],
)
def test_an_impossible_limit_gets_the_nearest_value_that_works(rule, remedy):
    error = failure(Stops.from_arrays([[1, 0], [0, 1], [1, 1]], [6, 6, 6]), vehicles=2, rules=rule)
    assert error.proved
    assert f"“{rule}” {remedy}" in str(error)


def test_a_conflict_that_takes_a_search_is_narrowed_to_its_rules():
    triangle = ["apart A1, A2", "apart A2, A3", "apart A1, A3"]
    error = failure(shop(), vehicles=2, rules=["count() <= 5", *triangle, "together B5, 007"])
    assert error.proved
    assert list(error.names) == triangle
    assert "with 3 vehicles" in str(error)


def test_the_offered_distance_limit_works():
    stops = Stops.from_arrays([[10, 0], [-10, 0], [0, 10]])
    offered = re.search(
        r"max distance of ([\d.]+\d)", str(failure(stops, vehicles=2, max_distance=25))
    )
    assert float(offered[1]) == pytest.approx(20 + 200**0.5, abs=1e-3)
    plan = roundsman.solve(
        stops, vehicles=2, depot=(0, 0), max_distance=float(offered[1]), iterations=200
    )
    assert sorted(trip.distance for trip in plan.trips) == pytest.approx([20, 20 + 200**0.5])


@pytest.mark.parametrize(
    ("limit", "remedy"),
    [
        ({"capacity": 10}, "a capacity of 12.37"),
        ({"rules": "sum(demand) <= 10"}, "raised to 12.37"),
        ({"rules": "7 <= sum(demand) <= 13"}, "lowered to 6.45"),
    ],
)
def test_a_fractional_remedy_is_just_what_its_plan_needs(limit, remedy):
    stops = Stops.from_arrays([[1, 0], [0, 1], [1, 1]], [6.12, 6.25, 6.45])
    assert any(each.label.endswith(remedy) for each in failure(stops, vehicles=2, **limit).remedies)


def test_tomorrows_stops_start_from_todays_territories():
    today = roundsman.solve(shop(), vehicles=2, rules="pin A1 to 2", iterations=20)
    tomorrow = roundsman.read_stops(b"x,y\n12,2\n-12,2\n9,-1\n-9,-1", geographic=False)
    plan = roundsman.solve(tomorrow, vehicles=2, iterations=20, **carrying_over(today, tomorrow))
    assert plan.visits()["vehicle"].tolist() == [1, 2, 1, 2]
