"""Lesson 6: a capacity acts on the E-step as a price for joining the full territory."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.lessons.common import Group, all_memberships, scatter
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import History, Step
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import CAPACITY, Constraints, Limit

CAPACITIES = tuple(range(300, 204, -5))
_GROUPS = [Group(280, (-2.0, 0.0), (1.3, 1.3)), Group(120, (2.6, 0.0), (1.3, 1.3))]
_PARCELS = sum(group.size for group in _GROUPS)


class Priced(NamedTuple):
    """The fit under one capacity. Territory 0 is the town, and 1 the village."""

    capacity: float
    step: Step  # an E-step
    memberships: FloatArray  # (N, 2)

    @property
    def prices(self) -> FloatArray:
        return np.asarray(self.step.prices[0])

    @property
    def loads(self) -> FloatArray:
        return np.asarray(self.step.loads[0])

    @property
    def gap(self) -> float:
        """The KL divergence of the memberships from the posterior."""
        return self.step.log_likelihood - self.step.objective


@dataclass(frozen=True, eq=False)
class PriceLesson:
    points: FloatArray  # (N, 2), each with one parcel
    free: Priced  # under a capacity that never binds
    chosen: Priced
    curve: tuple[Priced, ...]  # at each of `CAPACITIES`
    curve_before: tuple[Priced, ...]  # the same before any M-step


def _fit(capacity: float, start: Step | None) -> History:
    points, _ = scatter(_GROUPS, seed=5)
    limit = Limit(CAPACITY, np.ones(len(points)), np.full(2, float(capacity)))
    centres = np.array([group.centre for group in _GROUPS])
    options = FitOptions(2, covariance_type="tied", means_init=centres, threads=1)
    return fit_mixture(points, options, Constraints(limits=(limit,)), start=start)


@cache
def _history(capacity: float) -> History:
    """EM under this capacity, going on from where it converged with room for every parcel."""
    return _fit(capacity, None if capacity == _PARCELS else _history(_PARCELS)[-1])


@cache
def fit_under(capacity: float, refits: int = 0) -> Priced:
    """The E-step that comes ``refits`` M-steps after the capacity is set, or else the last."""
    history = _history(capacity)
    e_steps = [index for index, step in enumerate(history) if step.kind == "E"]
    index = e_steps[min(refits, len(e_steps) - 1)]
    return Priced(capacity, history[index], all_memberships(history, index))


def price_lesson(capacity: float = 230, refits: int = 0) -> PriceLesson:
    """A town of 280 parcels and a village of 120, shared by two vehicles.

    Args:
        capacity: How many parcels each vehicle carries, 200 or more.
        refits: M-steps to take. With none only the price acts; M-steps then redraw the territories
            around it.
    """
    free = _history(_PARCELS)
    return PriceLesson(
        free.points,
        free=fit_under(_PARCELS, len(free)),
        chosen=fit_under(capacity, refits),
        curve=tuple(fit_under(each, refits) for each in CAPACITIES),
        curve_before=tuple(fit_under(each, 0) for each in CAPACITIES),
    )
