"""Lesson 4: each thing that K-means assumes, broken in turn on stops whose groups are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.lessons.common import Group, scatter
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.settings import ModelName

Case = Literal["skewed", "spreads", "counts", "round"]
_MODELS: tuple[ModelName, ...] = ("gmm", "kmeans")
_STOPS = 600
_RESTARTS = 6  # so that what goes wrong is the model, and not its start


class Attempt(NamedTuple):
    mixture: Mixture
    wrong: BoolArray  # (N,) stops put with the other group
    rand_index: float


@dataclass(frozen=True, eq=False)
class FailureLesson:
    points: FloatArray  # (N, 2)
    truth: IntArray  # (N,)
    attempts: Mapping[ModelName, Attempt]


def _groups(case: Case, strength: float) -> list[Group]:
    """Two round, equal groups at a strength of 0, and the case in full at 1."""
    half = _STOPS // 2
    if case == "skewed":
        spreads, turn = (1 + 2.2 * strength, 1 - 0.55 * strength), 90 - 50 * strength
        return [Group(half, (x, 0), spreads, turn) for x in (-2.5, 2.5)]
    if case == "spreads":
        tight, wide = 1 - 0.7 * strength, 1 + 1.4 * strength
        return [Group(half, (-2.5, 0), (tight, tight)), Group(half, (2.5, 0), (wide, wide))]
    if case == "counts":
        few = round(half * 0.05**strength)
        return [Group(_STOPS - few, (-2.5, 0), (1, 1)), Group(few, (2.5 - strength, 0), (1, 1))]
    return [Group(half, (x, 0), (1, 1)) for x in (-2.5, 2.5)]


def failure_lesson(case: Case = "skewed", strength: float = 1.0, seed: int = 0) -> FailureLesson:
    """Both models on two known groups, each keeping the best of the same six starts.

    Args:
        case: How the groups depart from what K-means assumes: ``"skewed"``, unequal ``"spreads"``
            or ``"counts"``, or not at all, ``"round"``.
        strength: How far they do, from 0 to 1.
        seed: For the stops and the starts.
    """
    from sklearn.metrics import adjusted_rand_score  # takes a second to import

    points, truth = scatter(_groups(case, strength), seed)
    attempts = {}
    for model in _MODELS:
        options = FitOptions(2, model=model, n_init=_RESTARTS, max_iter=80, seed=seed, threads=1)
        history = fit_mixture(points, options)
        labels = history.memberships(-1, top=1)[0][:, 0]
        rand_index = float(adjusted_rand_score(truth, labels))
        wrong = min(labels != truth, labels == truth, key=np.sum)  # either numbering may be right
        attempts[model] = Attempt(history[-1].mixture, wrong, rand_index)
    return FailureLesson(points, np.asarray(truth), attempts)
