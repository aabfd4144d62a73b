"""The outcome of EM on a problem."""

from dataclasses import dataclass

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count
from roundsman.mixture.history import History, Status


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

    @property
    def budget_notices(self) -> tuple[str, ...]:
        """A sentence, if EM ran out of time."""
        if self.history.stopped_by is not Status.OUT_OF_TIME:
            return ()
        iterations = count(self.history[-1].iteration, "iteration")
        return (
            f"The budget stopped EM after {iterations}, before it converged. "
            "More seconds (--seconds) may give better territories.",
        )
