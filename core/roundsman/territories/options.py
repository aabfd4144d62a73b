"""How to fit a problem's territories."""

import time
from dataclasses import dataclass, replace

from roundsman._support.arrays import Point
from roundsman.mixture.options import FitOptions


@dataclass(frozen=True, eq=False)
class TerritoryOptions:
    fit: FitOptions  # its number of components and its deadline are set for each attempt
    count: int | None = None  # K; None for as many as the fleet needs
    means: tuple[Point, ...] | None = None  # to start from, in the stops' coordinates
    features: tuple[str, ...] = ()  # columns to cluster on besides the position
    seconds: float | None = None
    patience: float = 0.0  # further seconds that the last rounding may take

    def starting_now(self) -> FitOptions:
        deadline = None if self.seconds is None else time.monotonic() + self.seconds
        return replace(self.fit, deadline=deadline)
