"""What is offered when a job has no plan works when it is typed back."""

import re
from pathlib import Path

import numpy as np
import pytest

import roundsman
from roundsman import NoPlanError
from roundsman._support import clock
from roundsman.samples import SAMPLES
from tests.rules.jobs import shop, town

PALLETS = Path(__file__).parents[1] / "planning" / "inputs" / "pallets.csv"


def remedies_that_work(stops, rules="", **settings):
    """The error of a job that has no plan, once each of its remedies has given one."""
    settings |= {"iterations": 500}
    with pytest.raises(NoPlanError) as caught:
        roundsman.solve(stops, rules=rules, **settings)
    for remedy in caught.value.remedies:
        assert f"with {remedy.label}" in str(caught.value)
        changed = settings | remedy.settings
        roundsman.solve(stops, rules=remedy.rewritten(rules), **changed)  # raises without a plan
    return caught.value


def labels(error):
    return [remedy.label for remedy in error.remedies]


@pytest.fixture(scope="module")
def too_many_pallets():
    return remedies_that_work(PALLETS, vehicles=5, capacity=700)


def test_remedies_go_past_the_bounds_of_counting(too_many_pallets):
    error = too_many_pallets
    assert "lower bound of 6 on the vehicles, or of 840 on the capacity" in error.reason
    assert labels(error)[:3] == ["7 vehicles", "2 trips for each vehicle", "a capacity of 900"]


@pytest.mark.parametrize("vehicles", [None, 6])
def test_more_vehicles_come_with_their_capacities(vehicles):
    sizes = (500, 500, 800, 800, 800, 800)
    error = remedies_that_work(SAMPLES["town"].read(), capacity=sizes, vehicles=vehicles)
    assert "8 vehicles, of the capacities 500,500,800,800,800,800,800,800" in labels(error)


def test_a_capacity_is_printed_without_separators():
    error = remedies_that_work(SAMPLES["town"].read(), capacity=700, vehicles=5)
    assert re.search(r"with a capacity of 1[01]\d\d(\.\d+)?\b", str(error))


def test_rules_that_contradict_are_blamed_with_their_lines_before_the_capacity():
    rules = "count() >= 25\n\ncount() <= 20  # small vans"
    error = remedies_that_work(town(100), rules, vehicles=2, capacity=200)
    assert "“count() >= 25” and “count() <= 20”" in error.reason
    assert error.reason.endswith("See line 1 and line 3.")
    assert "capacity" not in error.reason


def test_a_rule_is_rewritten_with_its_comment_or_dropped():
    rules = "pin A1 to 1\r\n1 <= count(x < 0) < 2  # west\r\n"
    error = remedies_that_work(shop(), rules, vehicles=1)
    looser = next(remedy for remedy in error.remedies if remedy.lines)
    assert looser.rewritten(rules) == "pin A1 to 1\r\n1 <= count(x < 0) <= 3  # west\r\n"
    error = remedies_that_work(shop(), "together A1, A2\napart A1, A2")
    assert {"“together A1, A2” dropped", "“apart A1, A2” dropped"} <= set(labels(error))


def test_a_remedy_reaches_the_lines_of_a_file_and_leaves_the_file_alone(tmp_path):
    """A line that ends like the name of a file is still a line."""
    text = "count() <= 2\npin A1 to 1  # as in monday.txt\n"
    (path := tmp_path / "rules.txt").write_text(text)
    with pytest.raises(NoPlanError, match=r"See line 1 of rules\.txt") as caught:
        roundsman.solve(shop(), rules=path, vehicles=2, iterations=500)
    assert {"count() <= 2": "count() <= 3"} in [remedy.lines for remedy in caught.value.remedies]
    assert path.read_text() == text


def test_too_few_territories_can_be_left_open():
    error = remedies_that_work(shop(), capacity=8, territories=2)
    assert "the number of territories left open" in labels(error)


def test_counted_advice_is_the_same_on_a_slow_machine(too_many_pallets, monkeypatch):
    real = clock.now
    monkeypatch.setattr(clock, "now", lambda: 1000 * real())
    with pytest.raises(NoPlanError) as caught:
        roundsman.solve(PALLETS, vehicles=5, capacity=700, iterations=500)
    assert str(caught.value) == str(too_many_pallets)


@pytest.mark.parametrize(
    ("rules", "conflicts"),
    [
        ("count() >= 50\ncount() <= 30", 1),
        ("together 1, 2\napart 1, 2\npin 3 to 1\npin 3 to 2", 2),
        ("together 1, 2\napart 1, 2\ncount() >= 50\ncount() <= 30", 2),
    ],
)
@pytest.mark.parametrize("size", [40, 120])
def test_every_contradiction_is_named_and_has_a_way_out(rules, conflicts, size):
    stops = roundsman.Stops.from_arrays(np.random.default_rng(0).random((size, 2)))
    error = remedies_that_work(stops, rules, vehicles=3)
    assert len(error.conflicts) == conflicts
    assert any(remedy.lines for remedy in error.remedies)
