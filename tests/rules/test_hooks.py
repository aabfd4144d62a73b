import pickle

import numpy as np
import pytest

from roundsman import InputError
from roundsman.rules import hooks, limit, penalty, rule
from tests.rules.jobs import rulebook, shop

STOPS = shop()
FILE = """
from roundsman import rule

def helper(trip):
    return trip["kg"].sum()

@rule
def light(trip):
    return helper(trip) - 6

@rule
def faulty(trip):
    return trip["bank"].nunique()
"""


def test_a_rule_sees_one_trips_rows_with_numbers_as_numbers():
    seen = []
    (compiled,) = rulebook(
        rule(lambda trip: seen.append(trip) or 2), STOPS, 2
    ).constraints.trip_rules
    assert compiled.excess(np.array([5, 0])) == compiled.excess(np.array([0, 5])) == 2
    (trip,) = seen
    assert trip["id"].tolist() == ["A1", "007"]
    assert trip["postcode"].tolist() == ["01", "03"]
    assert trip["box size"].tolist() == [1.5, 1.0]
    assert trip["demand"].tolist() == trip["kg"].tolist() == [5, 0]


@pytest.mark.parametrize("answer", [None, True, np.False_, float("nan"), "0", [0]])
def test_a_rule_must_return_a_number(answer):
    @rule
    def vague(trip):
        return answer

    with pytest.raises(InputError, match=r"The rule vague returned .* zero or less"):
        rulebook(vague, STOPS, 2).constraints.trip_rules[0].excess(np.array([0]))


def test_a_function_that_changes_its_table_spoils_nothing():
    @limit(at_most=3)
    def meddling(stops):
        stops["kg"] = 0.0
        return stops["kg"]

    constraints = rulebook([meddling, limit(at_most=3)(lambda s: s["kg"])], STOPS, 2).constraints
    assert constraints.limits[1].values.sum() == 20


def test_a_limit_gives_values_and_bounds():
    @limit(at_most=[8, 12], at_least=1)
    def capacity(stops):
        return (1 + stops["kg"]).sort_values()

    (compiled,) = rulebook(capacity, STOPS, 3).constraints.limits
    assert compiled.name == "capacity (2)"  # the built-in name is not taken over
    assert compiled.values.tolist() == [6, 6, 5, 4, 4, 1]
    assert (compiled.lower, *compiled.upper_for(np.arange(3))) == (1, 8, 12, 12)


@pytest.mark.parametrize("bounds", [{}, {"at_most": "x"}, {"at_most": 1, "at_least": 2}])
def test_a_limit_needs_sound_bounds(bounds):
    with pytest.raises(InputError):
        limit(**bounds)


def test_arrays_are_checked():
    with pytest.raises(InputError, match="NaN or infinity for stop A3"):
        rulebook(limit(at_most=3)(lambda stops: stops["box size"]), STOPS, 2)
    (compiled,) = rulebook(
        penalty(lambda stops, k: np.ones((6, 2))), STOPS, 2
    ).constraints.penalties
    assert compiled.values(2).sum() == 12
    with pytest.raises(InputError, match=r"the shape \(6, 3\), not \(6, 2\)"):
        compiled.values(3)


def test_an_unmarked_function_is_refused():
    with pytest.raises(InputError, match="Say what len is"):
        rulebook(len, STOPS, 2)


def test_a_files_rules_travel_without_the_file_and_fail_by_name(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(FILE)
    sent = pickle.dumps(rulebook(path, STOPS, 2).constraints)
    path.unlink()
    hooks._run.cache_clear()
    light, faulty = pickle.loads(sent).trip_rules
    assert light.excess(np.array([0, 1])) == 4
    with pytest.raises(InputError, match=r"faulty failed with KeyError: 'bank' \(mine.py, line 13"):
        faulty.excess(np.array([0]))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1", "has no rules"),
        ("\ndef broken(:", r"SyntaxError.*line 2"),
        ("\n\n1 / 0", r"ZeroDivisionError.*line 3"),
        ("raise SystemExit", "SystemExit"),
    ],
)
def test_a_bad_python_file_is_reported(tmp_path, source, words):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=words):
        rulebook(tmp_path / "mine.py", STOPS, 2)
