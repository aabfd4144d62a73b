"""Lesson 1: a stop belongs to every territory in part, by Bayes' rule."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray
from roundsman.lessons.common import Group, all_memberships, posterior, scatter
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture

_GROUPS = [
    Group(150, (-2.7, -0.5), (1.3, 0.9), 30),
    Group(90, (0.1, 1.2), (1.2, 0.85)),
    Group(60, (2.7, -0.6), (1.3, 0.8), -50),
]
_WALK_STEPS = 101


@dataclass(frozen=True, eq=False)
class MembershipLesson:
    points: FloatArray  # (N, 2)
    mixture: Mixture  # fitted to them
    memberships: FloatArray  # (N, K)
    walk: FloatArray  # (101, 2) a path from the first mean to the last
    walk_memberships: FloatArray  # (101, K)
    position: int  # of the worked stop on the walk

    @property
    def worked(self) -> pd.DataFrame:
        """The E-step for the stop at ``position``, with a row for each territory."""
        joint = np.exp(self.mixture.log_joint(self.walk[[self.position]])[0])
        soft = joint / joint.sum()
        return pd.DataFrame(
            {
                "weight": self.mixture.weights,
                "density": joint / self.mixture.weights,
                "product": joint,
                "soft": soft,
                "hard": (soft == soft.max()).astype(float),
            }
        )


def membership_lesson(position: int = 28) -> MembershipLesson:
    """Three overlapping territories, and the E-step for one more stop that walks across them.

    Args:
        position: How far that stop has come, from 0 to 100.
    """
    points, _ = scatter(_GROUPS, seed=1)
    centres = np.array([group.centre for group in _GROUPS])
    history = fit_mixture(points, FitOptions(len(centres), means_init=centres, threads=1))
    mixture = history[-1].mixture
    first, middle, last = mixture.means
    along = np.linspace(0, 1, _WALK_STEPS)[:, None]
    bend = 1.6 * middle - 0.3 * (first + last)  # pulls the path close to the middle mean
    walk = (1 - along) ** 2 * first + 2 * along * (1 - along) * bend + along**2 * last
    return MembershipLesson(
        points, mixture, all_memberships(history, -1), walk, posterior(mixture, walk), position
    )
