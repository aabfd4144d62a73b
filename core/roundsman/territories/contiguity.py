"""Territories that are one piece each."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.assignment.rounding.contiguous import SplitError, make_contiguous
from roundsman.errors import NoPlanError
from roundsman.mixture.clustering import labelled_step
from roundsman.model.constraints import TOLERANCE
from roundsman.model.problem import Problem
from roundsman.territories import reach
from roundsman.territories.result import Fit

_REFRESHES = 8


def in_one_piece(
    problem: Problem, fit: Fit, tours: reach.Survey, deadline: float | None, progress: Progress
) -> tuple[Fit, reach.Survey]:
    """The fit with a further step, after which no territory is split; or `NoPlanError`.

    No stop may leave its territory afterwards, so borders move on until the tours are in reach too.
    """
    history, before = fit.history, fit.labels
    scores = partial(history.log_memberships, len(history) - 1)
    # A stop without a territory is taken to be at the nearest address that has one.
    served = np.flatnonzero(fit.served)
    stand_in = np.arange(len(before))
    if len(served) < len(before):
        nearest = KDTree(problem.stop_points[served]).query(problem.stop_points[~fit.served])[1]
        stand_in[~fit.served] = served[nearest]
    labels, attempts = before[stand_in], list[tuple[IntArray, reach.Survey]]()
    for _ in range(_REFRESHES):
        try:
            labels = make_contiguous(
                *(scores, problem.stop_points[stand_in], labels, len(fit.vehicles)),
                fit.constraints,
                aims=tours.aims,
                deadline=deadline,
                progress=progress,
            )
        except SplitError as error:
            if attempts:
                break
            named = f"stop{'s' * (len(error.stops) != 1)} {listing(problem.stops.ids[error.stops])}"
            raise NoPlanError(error.message.replace("{stops}", named), proved=False) from None
        tours = reach.survey(problem, np.where(fit.served, labels, -1), fit.vehicles)
        attempts.append((labels, tours))
        if tours.strain <= 1 + TOLERANCE or progress.stopping:
            break
    labels, tours = min(attempts, key=lambda attempt: attempt[1].strain)
    moved = int((labels != before)[served].sum())
    note = f"So that each territory is one piece, {count(moved, 'stop')} changed territory."
    step = labelled_step(
        history[-1], "round", labels, note if moved else "Each territory is one piece."
    )
    return fit._replace(history=history.extended([step])), tours
