"""The limits as arrays of bounds on each territory's loads."""

from dataclasses import dataclass

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman.model.constraints import Limit


@dataclass(frozen=True, eq=False)
class Bounds:
    """``lower ≤ loads ≤ upper``. A positive price holds a load down; a negative one holds it up."""

    lower: FloatArray  # (L, K)
    upper: FloatArray  # (L, K)
    typical: FloatArray  # (L, 1) the size of one territory's load

    @classmethod
    def of(cls, limits: tuple[Limit, ...], n_territories: int, noise: bool = False) -> "Bounds":
        """Bounds that the totals alone rule out are eased until they can just be met.

        EM then shares the excess evenly, and leaves the verdict to rounding. Bounds that no load
        can reach are dropped, since a huge one would upset HiGHS. With ``noise``, the last
        territory has no lower bounds.
        """
        lower, upper = np.empty((2, len(limits), n_territories))
        typical = np.empty((len(limits), 1))
        for row, limit in enumerate(limits):
            total, size = limit.values.sum(), np.abs(limit.values).sum()
            upper[row] = limit.upper_for(np.arange(n_territories))
            upper[row] += max(total - upper[row].sum(), 0.0) / n_territories
            lower[row] = np.minimum(min(limit.lower, total / n_territories), upper[row])
            upper[row, upper[row] > 2 * size] = np.inf
            lower[row, lower[row] < -2 * size] = -np.inf
            typical[row] = size / n_territories or 1.0
        if noise:
            lower[:, -1] = -np.inf
        return cls(lower, upper, typical)

    def admissible(self, prices: FloatArray) -> FloatArray:
        """These prices, but zero where their sign belongs to a bound that does not exist."""
        return np.where(np.isfinite(np.where(prices > 0, self.upper, self.lower)), prices, 0.0)

    def targets(self, prices: FloatArray, loads: FloatArray) -> FloatArray:
        """Where the loads must be for these prices to be right: on the bound that is priced."""
        unpriced = np.minimum(np.maximum(loads, self.lower), self.upper)
        return np.where(prices > 0, self.upper, np.where(prices < 0, self.lower, unpriced))

    def near(self, loads: FloatArray, margin: float) -> BoolArray:
        """(L, K) the loads past a bound, or within this share of a typical load of one."""
        return np.asarray(
            np.minimum(self.upper - loads, loads - self.lower) < margin * self.typical
        )

    def less(self, loads: FloatArray) -> "Bounds":
        """The room that these loads leave."""
        return Bounds(self.lower - loads, self.upper - loads, self.typical)

    def only(self, watched: BoolArray) -> "Bounds":
        """With no bound on the other loads."""
        lower, upper = np.where(watched, self.lower, -np.inf), np.where(watched, self.upper, np.inf)
        return Bounds(lower, upper, self.typical)

    def worth(self, prices: FloatArray) -> float:
        """Σ price × bound."""
        return float(np.vdot(prices, self.targets(prices, prices)))

    def error(self, prices: FloatArray, loads: FloatArray) -> float:
        """The farthest that a load is from its target, as a share of a typical load."""
        return float((np.abs(loads - self.targets(prices, loads)) / self.typical).max(initial=0.0))
