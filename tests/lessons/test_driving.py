"""What "Likely is not short" says, on every day that it offers."""

import numpy as np
import pytest

from roundsman.lessons import DAYS, STEPS, driving_lesson


@pytest.mark.parametrize("day", range(1, DAYS + 1))
def test_the_likeliest_territories_are_the_longest_to_drive(day):
    lesson = driving_lesson(day)
    assert lesson.log_likelihood("textbook") > lesson.log_likelihood("compact")
    assert lesson.log_likelihood("tours") is None
    assert min(lesson.saving("compact"), lesson.saving("tours")) > 0
    assert lesson.plans["compact"].overlap < lesson.plans["textbook"].overlap


def test_all_start_alike_and_each_territory_is_driven_as_it_is():
    plans = driving_lesson(1).plans
    starts = [plans[model].territories.history[0].mixture.means for model in STEPS]
    assert np.ptp(starts, axis=0).max() == 0
    for plan in plans.values():
        assert all((plan.territories.labels[t.stops] == t.territory).all() for t in plan.trips)
    rings = plans["tours"].territories.history[-1].mixture.paths
    assert np.allclose(rings[:, [0, -1]], plans["tours"].problem.depot_points)
