"""The outcome of EM on a problem."""

from dataclasses import dataclass

from roundsman._support.arrays import IntArray
from roundsman.mixture.history import History


@dataclass(frozen=True, eq=False)
class Territories:
    """K territories, each to be driven as one trip.

    ``history.points`` holds the stops' x and y on the problem's flat map, then any further
    features, scaled. The history ends on the step that gave ``labels``. An optional stop may have
    no territory: its label is −1, and in the history its sample weight is 0.
    """

    labels: IntArray  # (N,) each stop's territory, legal under every rule on who shares a trip
    vehicles: IntArray  # (K,) each territory's vehicle, from 0
    history: History
    feature_names: tuple[str, ...]  # (D,)
    notices: tuple[str, ...] = ()
    seconds: float = 0.0

    def __len__(self) -> int:
        return len(self.vehicles)
