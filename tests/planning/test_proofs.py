"""A job that was built around a legal plan gets one, and nothing is proved against it."""

import numpy as np
import pytest

from roundsman.planning.flow import make_plan
from roundsman.preparation.refusals import obstacles, refuse_impossible
from tests.planning.planted import Planted


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("day", [False, True])
def test_a_job_with_a_planted_plan_is_not_refused_and_gets_a_plan(day, seed):
    planted = Planted(seed, day).plan
    assert not obstacles(planted.problem, np.flatnonzero(planted.served))
    refuse_impossible(planted.problem)
    assert make_plan(planted.problem).served[~planted.problem.optional].all()
