"""Lesson 7: the territories that explain the stops best are not the shortest to drive."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from roundsman.comparison.models import Contender, settings_for
from roundsman.lessons.common import Group, scatter
from roundsman.model.stops import Stops
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import prepare
from roundsman.settings import Settings

STEPS: tuple[Contender, ...] = ("textbook", "compact", "tours")
DAYS = 6
# Two long streets that cross, in a town with a suburb.
_GROUPS = [
    Group(45, (0.0, 0.0), (3.2, 0.15), 12),
    Group(45, (0.5, 0.3), (2.6, 0.15), 105),
    Group(70, (0.0, 0.0), (2.6, 1.9)),
    Group(20, (5.0, 3.0), (0.7, 0.7)),
]
_JOB = Settings(vehicles=6, capacity=32, depot=(-1.5, -1.5), tidiness=1, iterations=200, threads=1)


@dataclass(frozen=True, eq=False)
class DrivingLesson:
    plans: dict[Contender, Plan]  # for each of `STEPS`; every territory is driven as it is

    def log_likelihood(self, model: Contender) -> float | None:
        """None for tours: the width of their beads is not fitted, so theirs does not compare."""
        territories = self.plans[model].territories
        if model == "tours" or territories is None:
            return None
        return territories.history[-1].log_likelihood

    def saving(self, model: Contender) -> float:
        """The share of the textbook mixture's distance that this model does without."""
        return 1 - self.plans[model].distance / self.plans["textbook"].distance


@cache
def driving_lesson(day: int = 1) -> DrivingLesson:
    """Three models on one day's 180 parcels, from the same means, for six vehicles of 32.

    Args:
        day: Which day's stops. It seeds the draw.
    """
    points, _ = scatter(_GROUPS, seed=day)
    stops = Stops.from_arrays(points, np.ones(len(points)), geographic=False)
    jobs = {model: prepare(stops, settings_for(model, _JOB)) for model in STEPS}
    return DrivingLesson({model: make_plan(job) for model, job in jobs.items()})
