"""A history, with what the player says about it."""

from dataclasses import dataclass

from roundsman._support.arrays import IntArray
from roundsman.mixture.history import History
from roundsman.planning.plan import Plan


@dataclass(frozen=True, eq=False)
class Run:
    history: History
    title: str = ""
    vehicles: IntArray | None = None  # (K,) each territory's vehicle, from 0
    plan: Plan | None = None  # whose trips are drawn on the history's "route" step
    colours_of: History | None = None  # a run from the same start, whose colours this one takes

    @property
    def n_territories(self) -> int:
        return len(self.history[0].mixture.weights)

    @property
    def held(self) -> list[int]:
        """The territories whose means are locked."""
        return sorted(map(int, self.history[0].model.options.held_means))

    @property
    def noise(self) -> int | None:
        """The territory that takes the outliers, if there is one."""
        return self.n_territories - 1 if self.history[0].model.options.noise else None
