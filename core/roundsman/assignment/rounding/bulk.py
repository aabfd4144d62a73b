"""Moving most of the excess at once, where territories are too large to mend stop by stop.

The bundles on each border are lined up by what crossing costs them, and cut into batches of
doubling size. A linear programme, whose size depends on K and hardly on N, says how much of each
batch crosses. About one stop's excess per territory is left for the chains.
"""

import numpy as np
from scipy import sparse

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.highs import LinearProgramme, solve_linear
from roundsman.assignment.rounding.packing import Choices, ScaledLimits

_ROUNDS = 12  # a bundle can cross one border in each
_MOST_COST = 50.0  # of one crossing, in log-membership
_BIG_M = 1e3  # the cost of one stop's excess
_MARGIN = 0.5  # stops of room that each territory is left, so that the chains end nearby
_ROOM = 2.0  # stops: a territory with less is full
_FAR = 4.0  # stops of excess per territory, which chains would take too long over


def shift_in_bulk(limits: ScaledLimits, choices: Choices, labels: IntArray) -> IntArray:
    """Labels whose loads are nearly within the limits. Each label is and stays a choice."""
    labels, before, least_room = labels.copy(), np.inf, -np.inf
    for _ in range(_ROUNDS):
        loads = _loads(limits, labels)
        excess = _excess(limits, loads)
        if excess <= len(loads) or (excess > 0.95 * before and least_room > 0):
            break
        # What the first round leaves is stuck among overfull neighbours, and must look past them.
        # When that no longer helps, it must look past the full ones too.
        if before < np.inf:
            least_room = max(least_room, _ROOM if excess > 0.8 * before else 0.0)
        passed_over, before = np.asarray((limits.upper - loads < least_room).any(axis=1)), excess
        bundles, targets, costs = _crossings(limits, choices, labels, passed_over)
        if not len(bundles):
            break
        crossing = _who_crosses(limits, loads, bundles, labels[bundles], targets, costs)
        labels[bundles[crossing]] = targets[crossing]
    return labels


def is_far_from_legal(limits: ScaledLimits, labels: IntArray) -> bool:
    return _excess(limits, _loads(limits, labels)) > _FAR * len(limits.upper)


def _loads(limits: ScaledLimits, labels: IntArray) -> FloatArray:
    sums = [np.bincount(labels, column, len(limits.upper)) for column in limits.values.T[:-1]]
    return np.column_stack(sums).astype(np.float64)


def _excess(limits: ScaledLimits, loads: FloatArray) -> float:
    return float(np.maximum(np.maximum(loads - limits.upper, limits.lower - loads), 0).sum())


def _crossings(
    limits: ScaledLimits, choices: Choices, labels: IntArray, passed_over: BoolArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Bundles, each one's best other territory and its cost: by border, the best value first."""
    held = choices.territories == labels[:, None]
    others = np.where(held | passed_over[choices.territories], np.inf, choices.regrets)
    costs = others.min(axis=1) - choices.regrets[held]
    targets = choices.territories[np.arange(len(labels)), others.argmin(axis=1)]
    sizes = np.abs(limits.values[:, :-1]).sum(axis=1)
    able = np.flatnonzero(np.isfinite(costs) & (sizes > 0))
    borders = labels[able] * len(limits.upper) + targets[able]
    bundles = able[np.lexsort((costs[able] / sizes[able], borders))]
    return bundles, targets[bundles], np.clip(costs[bundles], -_MOST_COST, _MOST_COST)


def _who_crosses(
    limits: ScaledLimits,
    loads: FloatArray,
    bundles: IntArray,
    sources: IntArray,
    targets: IntArray,
    costs: FloatArray,
) -> IntArray:
    """Positions, among the crossings, of those to make."""
    n_territories = len(loads)
    borders = sources * n_territories + targets
    place = np.arange(len(bundles)) - np.searchsorted(borders, borders)
    firsts = np.flatnonzero((place == 0) | ((place >= 4) & (place & (place - 1) == 0)))
    sizes = np.diff(firsts, append=len(bundles))
    batches, shape = np.arange(len(firsts)), (n_territories, len(firsts))

    rows, room = [], []
    for limit in range(loads.shape[1]):
        carried = np.add.reduceat(limits.values[bundles, limit], firsts)
        arriving = sparse.csr_array((carried, (targets[firsts], batches)), shape)
        leaving = sparse.csr_array((carried, (sources[firsts], batches)), shape)
        rows += [arriving - leaving, leaving - arriving]
        room += [limits.upper[:, limit] - loads[:, limit], loads[:, limit] - limits.lower[limit]]
    spare = np.concatenate(room) - _MARGIN
    bounded = np.flatnonzero(np.isfinite(spare))
    matrix = sparse.vstack(rows, format="csr")[bounded]
    programme = LinearProgramme(
        costs=np.append(np.add.reduceat(costs, firsts), np.full(len(bounded), _BIG_M)),
        most=np.append(np.ones(len(firsts)), np.full(len(bounded), np.inf)),
        matrix=sparse.hstack([matrix, -sparse.eye_array(len(bounded))], format="csc"),
        lower=np.full(len(bounded), -np.inf),
        upper=spare[bounded],
    )
    shares = solve_linear(programme)[0][: len(firsts)]
    ends = firsts + np.round(shares * sizes)
    return np.flatnonzero(np.arange(len(bundles)) < np.repeat(ends, sizes))
