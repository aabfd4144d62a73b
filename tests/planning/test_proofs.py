"""Nothing is proved against a job that has a legal plan."""

import pytest

from roundsman import NoPlanError
from roundsman.planning.flow import make_plan
from roundsman.preparation.reach import obstacles
from roundsman.preparation.refusals import refuse_impossible
from tests.planning.planted import Planted


def failure(job):
    try:
        refuse_impossible(job)
        make_plan(job)
    except NoPlanError as error:
        return error
    return None


@pytest.mark.parametrize("day", [False, True])
def test_nothing_is_proved_against_a_planted_plan(day):
    plans = [Planted(seed, day).plan for seed in range(30)]
    for plan in plans:
        assert not any(obstacles(plan.problem, trip.stops) for trip in plan.trips)
    errors = {seed: error for seed, plan in enumerate(plans) if (error := failure(plan.problem))}
    assert {seed: error.reason for seed, error in errors.items() if error.proved} == {}
    assert len(errors) <= 3
