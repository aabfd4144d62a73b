"""Lesson 5: EM climbs to the nearest peak, so where it starts decides where it ends."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.lessons.common import Group, scatter
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions
from roundsman.settings import Seeding

SEEDINGS: tuple[Seeding, ...] = ("random", "k-means++")
MOST_STARTS = 30
SAME_PEAK = 1.0  # final log-likelihoods closer than this count as one maximum
_GROUPS = [
    Group(70, (-6.0, 2.5), (0.9, 0.6), 20),
    Group(50, (-5.0, -3.0), (0.6, 0.6)),
    Group(60, (-0.5, 0.0), (1.0, 0.5), 70),
    Group(30, (4.0, 4.0), (0.6, 0.5)),
    Group(50, (3.5, -3.5), (0.9, 0.5), -20),
    Group(25, (8.0, 0.5), (0.5, 0.5)),
]


@dataclass(frozen=True, eq=False)
class MaximaLesson:
    finals: Mapping[Seeding, FloatArray]  # the last log-likelihood of each start, by its seed

    @property
    def best(self) -> float:
        return max(float(finals.max()) for finals in self.finals.values())

    def successes(self, seeding: Seeding) -> int:
        """How many of its starts reach the highest maximum that any start found."""
        return int((self.finals[seeding] > self.best - SAME_PEAK).sum())

    def ranked(self, seeding: Seeding) -> list[int]:
        """Its seeds, from the best ending to the worst."""
        return [int(seed) for seed in np.argsort(-self.finals[seeding], kind="stable")]


def _fit(seeding: Seeding, seed: int, keep_history: bool) -> History:
    options = FitOptions(len(_GROUPS), init=seeding, seed=seed, tol=1e-5, threads=1)
    return fit_mixture(scatter(_GROUPS, seed=3)[0], replace(options, keep_history=keep_history))


@cache
def _final(seeding: Seeding, seed: int) -> float:
    return _fit(seeding, seed, keep_history=False)[-1].log_likelihood


@cache
def replay(seeding: Seeding, seed: int) -> History:
    """Every half-step of one of the lesson's starts."""
    return _fit(seeding, seed, keep_history=True)


def maxima_lesson(starts: int = MOST_STARTS) -> MaximaLesson:
    """Six villages, fitted from random starts and from starts by k-means++.

    Args:
        starts: How many of each kind.
    """
    finals = {init: np.array([_final(init, seed) for seed in range(starts)]) for init in SEEDINGS}
    return MaximaLesson(finals)
