"""The outcome of EM on a problem."""

from dataclasses import dataclass

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.mixture.history import History

_SOFTENING = 0.2  # the power to which memberships on cost axes are raised


@dataclass(frozen=True, eq=False)
class Territories:
    """K territories, each to be driven as one trip.

    ``history.points`` holds the stops' x and y on the problem's flat map, then any axes for
    the cost, then any further features, scaled. The history ends on the step that gave ``labels``.
    An optional stop may have no territory: its label is −1, and in the history its weight is 0.
    """

    labels: IntArray  # (N,) each stop's territory, legal under every rule on who shares a trip
    vehicles: IntArray  # (K,) each territory's vehicle, from 0
    history: History
    feature_names: tuple[str, ...]  # (D,)
    notices: tuple[str, ...] = ()
    seconds: float = 0.0
    axes: FloatArray | None = None  # what `cost_axes` gave, if that is more than the map

    def __len__(self) -> int:
        return len(self.vehicles)

    def leanings(self, top: int) -> tuple[IntArray, FloatArray]:
        """(N, top) each stop's likeliest territories, and how firmly tidiness ties it to each.

        Each further axis makes memberships surer, until even a stop on a border seems dear to move.
        """
        territories, shares = self.history.soft_memberships(len(self.history) - 1, top)
        if self.axes is None:
            return territories, shares
        softer = shares**_SOFTENING
        return territories, softer / softer.sum(axis=1, keepdims=True)
