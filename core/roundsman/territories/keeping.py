"""An earlier plan as constraints, so that its stops stay on their vehicles."""

from functools import partial

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.constraints import TOLERANCE, Ban, Constraints, Penalty
from roundsman.model.problem import Problem

KEEP = "the plan to keep"
_LEAVING = 1e3  # in log-probability: more than any ordinary distance can outweigh


def firm_hold(problem: Problem, vehicles: IntArray) -> Constraints:
    """Bans, over territories, under which no kept stop moves."""
    kept = problem.kept
    if kept is None:
        return Constraints()
    present = np.intersect1d(kept, vehicles)
    return Constraints(
        bans=tuple(Ban(KEEP, np.flatnonzero(kept == v), vehicles == v) for v in present)
    )


def loose_hold(problem: Problem, vehicles: IntArray) -> Constraints:
    """A penalty under which a kept stop moves only when a limit makes it."""
    assert problem.kept is not None
    return Constraints(penalties=(Penalty(KEEP, partial(_leaving, problem.kept, vehicles)),))


def _leaving(kept: IntArray, vehicles: IntArray, n_territories: int) -> FloatArray:
    leaves = (kept[:, None] >= 0) & (kept[:, None] != vehicles[:n_territories])
    return np.where(leaves, _LEAVING, 0.0)


def overfull(problem: Problem) -> bool:
    """Whether the kept stops alone pass some vehicle's upper limit, so that some must move."""
    kept = problem.kept
    if kept is None or problem.fleet.trips is None:
        return False
    for limit in problem.constraints.limits:
        loads = np.bincount(kept[kept >= 0], limit.values[kept >= 0])
        room = limit.upper_for(np.arange(len(loads))) * problem.fleet.trips
        if (loads > room * (1 + TOLERANCE)).any():
            return True
    return False
