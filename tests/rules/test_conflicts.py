import pickle

import pytest

from roundsman.preparation.preparing import describe
from roundsman.rules.conflicts import ConflictError, refuse_conflicts, smallest_conflict
from roundsman.settings import Settings
from tests.rules.exact import random_job
from tests.rules.jobs import shop

BYSTANDERS = ["count() <= 6", "apart 007, B5", "distinct(kind) <= 3"]


def arguments(stops, rules, **settings):
    problem = describe(stops, Settings(rules=tuple(rules), **settings))
    return problem.constraints, stops.ids, problem.fleet.size, problem.fleet.trips


def find_contradiction(*arguments):
    try:
        refuse_conflicts(*arguments)
    except ConflictError as error:
        return error.reason
    return None


@pytest.mark.parametrize(
    ("culprits", "words"),
    [
        (["together A1, A2", "together A2, A3", "apart A1, A3"], "A1 and A3 must both share"),
        (["pin A1 to 1", "pin A1 to 2"], "No vehicle is left that may take A1"),
        (["pin A1 to 1", "together A1, A2", "only 2 may take kind == dry"], "take A1 and A2"),
        (["pin A1, A2 to 2", "apart A1, A2"], "need 2 separate trips"),
        (["apart A1, A2, A3"], "need 3 separate trips"),
        (["together A1, A2, A3", "sum(kg) <= 12"], "at least 14"),
        (["pin x < 0 to 1", "sum(kg) <= 12"], "tied to vehicle 1 come to 14"),
        (["together A1, A2", "apart kind == dry from kind == frozen"], "2 different values"),
        (["count() <= 2"], "at least 3"),
        (["distinct(postcode) <= 1"], "at least 2"),
        (["sum(kg) >= 21"], "20 or less"),
    ],
)
def test_a_contradiction_names_its_rules_and_no_others(culprits, words):
    with pytest.raises(ConflictError) as caught:
        refuse_conflicts(*arguments(shop(), [*BYSTANDERS, *culprits], vehicles=2))
    assert set(caught.value.names) == set(culprits)
    assert words in str(caught.value)
    assert all(line in str(caught.value) for line in culprits)


@pytest.mark.parametrize(
    "conflicts",
    [
        [{"together A1, A2", "apart A1, A2"}, {"pin B5 to 1", "pin B5 to 2"}],
        [{"count() >= 3", "count() <= 2"}, {"sum(kg) >= 21"}],
        [{"together A1, A2", "sum(kg) <= 6"}, {"together A3, B5", "sum(kg) <= 6"}],
    ],
)
def test_each_separate_contradiction_is_named(conflicts):
    rules = sorted(set().union(*conflicts))
    with pytest.raises(ConflictError) as caught:
        refuse_conflicts(*arguments(shop(), [*BYSTANDERS, *rules], vehicles=6))
    error = pickle.loads(pickle.dumps(caught.value))
    assert sorted(map(sorted, error.conflicts)) == sorted(map(sorted, conflicts))
    assert sorted(error.names) == rules
    assert all(line in str(error) for line in rules)


def test_a_second_trip_resolves_a_conflict_of_pins():
    rules = ["pin A1, A2 to 2", "apart A1, A2"]
    assert find_contradiction(*arguments(shop(), rules, vehicles=2, trips=2)) is None


def test_a_smaller_conflict_is_preferred_to_the_first_one_found():
    def conflicts(names):
        return set("abc") <= set(names) or set("de") <= set(names)

    assert smallest_conflict(list("abcde"), conflicts, tries=0) == list("abc")
    assert smallest_conflict(list("abcde"), conflicts, tries=100) == list("de")


def test_counting_never_refuses_a_job_that_has_a_plan():
    refused = 0
    for seed in range(80):
        job = random_job(seed)
        if reason := find_contradiction(*arguments(job.stops, **job.settings)):
            refused += 1
            assert not job.has_plan, (seed, reason)
    assert refused > 8
