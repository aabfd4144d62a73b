"""Lesson 2: EM climbs a lower bound that the E-step makes touch the log-likelihood.

The stops lie along one road and there are two territories. Only the first one's mean is free,
so that the log-likelihood and the bound can be drawn as curves.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import entr, log_softmax, logsumexp

from roundsman._support.arrays import FloatArray
from roundsman.lessons.common import all_memberships, one_iteration
from roundsman.mixture.parameters import Mixture

ROAD = (-4.0, 7.0)
_WEIGHTS = np.array([0.5, 0.5])
_VARIANCES = np.array([1.0, 1.0])
_TRUE_MEANS = np.array([0.0, 3.0])
_STOPS_EACH = 60


class Split(NamedTuple):
    """Three sums, each from its own definition. The first is the other two added."""

    log_likelihood: float  # Σ_i log Σ_k p_ik
    bound: float  # F = Σ_ik q_ik (log p_ik − log q_ik)
    gap: float  # Σ_i KL(q_i ‖ posterior_i)


class HalfStep(NamedTuple):
    kind: str  # "E" or "M"
    mean: float  # the free mean after it
    memberships: FloatArray  # (N, 2)
    split: Split


@dataclass(frozen=True, eq=False)
class BoundLesson:
    points: FloatArray  # (N, 1)
    steps: tuple[HalfStep, ...]  # up to the one on show
    means: FloatArray  # (M,) the values along which the curves are drawn
    log_likelihoods: FloatArray  # (M,)
    bounds: FloatArray  # (M,) under the memberships of the last step
    earlier_bounds: FloatArray | None  # (M,) the bound that an E-step has just replaced


def road_mixture(mean: float) -> Mixture:
    """The two territories, with the free mean at ``mean``."""
    return Mixture(_WEIGHTS, np.array([[mean], [_TRUE_MEANS[1]]]), _VARIANCES[:, None, None])


def split_log_likelihood(points: FloatArray, mixture: Mixture, memberships: FloatArray) -> Split:
    """The log-likelihood, Jensen's bound under it, and the KL gap between the two.

    Args:
        points: (N, D) the data.
        mixture: The parameters of K components.
        memberships: (N, K) any shares that sum to 1 in each row.
    """
    log_joint = mixture.log_joint(points)
    entropy = entr(memberships).sum()
    return Split(
        log_likelihood=float(np.sum(logsumexp(log_joint, axis=1))),
        bound=float((memberships * log_joint).sum() + entropy),
        gap=float(-(memberships * log_softmax(log_joint, axis=1)).sum() - entropy),
    )


def bound_lesson(start: float = 3.2, half_steps: int = 2) -> BoundLesson:
    """EM on stops along a road, with the curves that it climbs.

    Args:
        start: Where the free mean begins.
        half_steps: How many to take, 1 or more. Odd ones are E-steps and even ones M-steps.
    """
    noise = np.random.default_rng(4).standard_normal((2, _STOPS_EACH))
    points = (_TRUE_MEANS[:, None] + np.sqrt(_VARIANCES)[:, None] * noise).reshape(-1, 1)
    steps: list[HalfStep] = []
    mean = start
    while len(steps) < half_steps:
        history = one_iteration(points, road_mixture(mean))
        memberships = all_memberships(history, 1)
        # The M-step's formula for one mean does not involve the parameters that are held.
        for kind, after in ("E", mean), ("M", float(history[2].mixture.means[0, 0])):
            split = split_log_likelihood(points, road_mixture(after), memberships)
            steps.append(HalfStep(kind, after, memberships, split))
        mean = steps[-1].mean
    del steps[half_steps:]
    means = np.linspace(*ROAD, 111)

    def curves(step: HalfStep) -> FloatArray:
        splits = [split_log_likelihood(points, road_mixture(m), step.memberships) for m in means]
        return np.array(splits).T

    log_likelihoods, bounds, _ = curves(steps[-1])
    earlier = curves(steps[-2])[1] if steps[-1].kind == "E" and len(steps) > 1 else None
    return BoundLesson(points, tuple(steps), means, log_likelihoods, bounds, earlier)
