"""Territories that are one piece each, and that can be driven without any stop leaving its own."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from roundsman import routing
from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.assignment.rounding.contiguous import SplitError, make_contiguous
from roundsman.assignment.rounding.packing import seconds_left
from roundsman.errors import NoPlanError
from roundsman.mixture.clustering import labelled_step
from roundsman.model.constraints import TOLERANCE, Ban, Constraints, Limit
from roundsman.model.problem import Problem
from roundsman.model.shapes import cut_off
from roundsman.territories import reach
from roundsman.territories.result import Fit

_REFRESHES = 8
_LEAST_DRIVES, _MOST_DRIVES = 6, 16  # the least are made even after the deadline
_ITERATIONS = 1000  # of the route search, in each drive


def in_one_piece(
    problem: Problem, fit: Fit, tours: reach.Survey, deadline: float | None, progress: Progress
) -> tuple[Fit, reach.Survey]:
    """The fit with a further step, after which no territory is split; or `NoPlanError`."""
    joiner = _Joiner(problem, fit, deadline, progress)
    labels, tours = joiner.within_reach(tours)
    if problem.may_wait or problem.pickup is not None:
        labels = joiner.drivable(labels, tours.aims)
    moved = int((labels != fit.labels)[fit.served].sum())
    note = f"So that each territory is one piece, {count(moved, 'stop')} changed territory."
    note = note if moved else "Each territory is one piece."
    step = labelled_step(fit.history[-1], "round", labels, note)
    return fit._replace(history=fit.history.extended([step])), tours


class _Joiner:
    def __init__(
        self, problem: Problem, fit: Fit, deadline: float | None, progress: Progress
    ) -> None:
        self.problem, self.fit, self.deadline, self.progress = problem, fit, deadline, progress
        # A stop without a territory is taken to be at the nearest address that has one.
        points, served = problem.stop_points, np.flatnonzero(fit.served)
        self.stand_in = np.arange(len(points))
        if len(served) < len(points):
            self.stand_in[~fit.served] = served[
                KDTree(points[served]).query(points[~fit.served])[1]
            ]

    def within_reach(self, tours: reach.Survey) -> tuple[IntArray, reach.Survey]:
        """Move borders under the tours' estimates, and refresh those, until the tours fit."""
        labels, attempts = self.fit.labels, list[tuple[IntArray, reach.Survey]]()
        for _ in range(_REFRESHES):
            try:
                labels = self._joined(labels, tours.aims, Constraints(), self.deadline)
            except SplitError as error:
                if attempts:
                    break
                ids = self.problem.stops.ids[error.stops]
                named = f"{'stop' if len(ids) == 1 else 'stops'} {listing(ids)}"
                raise NoPlanError(error.message.replace("{stops}", named), proved=False) from None
            tours = reach.survey(self.problem, self._served(labels), self.fit.vehicles)
            attempts.append((labels, tours))
            if tours.strain <= 1 + TOLERANCE or self.progress.stopping:
                break
        return min(attempts, key=lambda attempt: attempt[1].strain)

    def drivable(self, labels: IntArray, aims: tuple[Limit, ...]) -> IntArray:
        """No estimate sees a single window. A stop that a short search moves may not go back."""
        territories, bans = np.arange(len(self.fit.vehicles)), list[Ban]()
        for drives in range(_MOST_DRIVES):
            late = drives >= _LEAST_DRIVES and seconds_left(self.deadline) <= 0
            if late or self.progress.stopping:
                break
            try:
                driven = self._driven(labels)
                left = np.flatnonzero((driven != labels) & self.fit.served)
                split = cut_off(self.problem.stop_points, self._served(driven))
                if (driven[left] >= 0).all() and not split.any():
                    return np.where(self.fit.served, driven, labels)
                for territory in np.unique(labels[left]):
                    stops = left[labels[left] == territory]
                    bans.append(Ban("the day", stops, territories != territory))
                driven = np.where(driven >= 0, driven, (labels + 1) % len(territories))
                labels = self._joined(driven, aims, Constraints(bans=tuple(bans)), None)
            except (NoPlanError, SplitError):
                break
        return labels

    def _driven(self, labels: IntArray) -> IntArray:
        """Each stop's territory in legal routes that keep to these labels where they can."""
        none = np.zeros((len(labels), 0))
        start = routing.Start(self._served(labels), self.fit.vehicles, none.astype(np.int64), none)
        options = routing.SearchOptions(tidiness=1.0, iterations=_ITERATIONS, threads=1)
        driven = np.where(self.problem.optional, labels, -1)
        for route in routing.find_routes(self.problem, start, options):
            driven[route.stops] = route.territory
        return driven

    def _joined(
        self, labels: IntArray, aims: tuple[Limit, ...], more: Constraints, deadline: float | None
    ) -> IntArray:
        history = self.fit.history
        return make_contiguous(
            partial(history.log_memberships, len(history) - 1),
            self.problem.stop_points[self.stand_in],
            labels[self.stand_in],
            len(self.fit.vehicles),
            self.fit.constraints + more,
            aims=aims,
            deadline=deadline,
            progress=self.progress,
        )

    def _served(self, labels: IntArray) -> IntArray:
        return np.where(self.fit.served, labels, -1)
