"""The memberships of the stops that are drawn, at the steps that are shown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from roundsman._support.arrays import IntArray
from roundsman._support.progress import Progress
from roundsman.mixture.history import History

TOP = 3
NO_FRAME = -1  # at the start no stop has a territory
_SAME_MEMBERSHIPS = {("E", "M"), ("stage", "E")}


@dataclass(frozen=True, eq=False)
class Frames:
    """F frames of n stops. Steps that have the same memberships share a frame."""

    of_step: dict[int, int]
    territories: NDArray[np.uint16]  # (F, n, top), the likeliest first
    shares: NDArray[np.uint8]  # (F, n, top) in 255ths

    def likeliest(self, step: int) -> IntArray | None:
        frame = self.of_step[step]
        return None if frame == NO_FRAME else self.territories[frame, :, 0].astype(np.int64)

    def torn(self, step: int) -> int:
        """How many stops have under 90% in their likeliest territory."""
        return int((self.shares[self.of_step[step], :, 0] < 0.9 * 255).sum())


def collect(history: History, steps: list[int], rows: IntArray, progress: Progress) -> Frames:
    of_step: dict[int, int] = {}
    territories: list[NDArray[np.uint16]] = []
    shares: list[NDArray[np.uint8]] = []
    for done, step in enumerate(steps):
        progress.report("Preparing the player", done / len(steps))
        kind = history[step].kind
        if kind == "start":
            of_step[step] = NO_FRAME
        elif step - 1 in of_step and (history[step - 1].kind, kind) in _SAME_MEMBERSHIPS:
            of_step[step] = of_step[step - 1]
        else:
            of_step[step] = len(territories)
            best, share = history.memberships(step, TOP, rows)
            territories.append(best.astype(np.uint16))
            shares.append(np.rint(share * 255).astype(np.uint8))
    return Frames(of_step, np.array(territories, np.uint16), np.array(shares, np.uint8))


def match(first: IntArray | None, second: IntArray | None, n_territories: int) -> IntArray:
    """For each territory of ``second``, its counterpart in ``first``, so that most stops agree."""
    if first is None or second is None:
        return np.arange(n_territories)
    shared = np.bincount(second * n_territories + first, minlength=n_territories**2)
    keep_numbers = 0.5 / n_territories * np.eye(n_territories)
    scores = shared.reshape(n_territories, n_territories) + keep_numbers
    return np.asarray(linear_sum_assignment(scores, maximize=True)[1], dtype=np.int64)
