"""The constraints in the forms that the E-steps take.

Limits become `Bounds` on each territory's loads. Bans, penalties and stops kept together become a
`Table` of rows that are added to the scores.
"""

from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.blocks import CONFINED, Blocks
from roundsman.assignment.components import Components
from roundsman.assignment.scores import BANNED
from roundsman.model.constraints import Constraints, Limit

TOLERANCE = 1e-7  # of a typical load: how far a load may be from its target
_FEW = 0.05  # of the territories: a stop that may go to no more than these is confined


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
        return np.less(np.minimum(self.upper - loads, loads - self.lower), margin * self.typical)

    def less(self, loads: FloatArray) -> "Bounds":
        """The room that these loads leave."""
        return Bounds(self.lower - loads, self.upper - loads, self.typical)

    def worth(self, prices: FloatArray) -> float:
        """Σ price × bound."""
        return float(np.vdot(prices, self.targets(prices, prices)))

    def error(self, prices: FloatArray, loads: FloatArray) -> float:
        """The farthest that a load is from its target, as a share of a typical load."""
        return float((np.abs(loads - self.targets(prices, loads)) / self.typical).max(initial=0.0))


@dataclass(frozen=True, eq=False)
class Bundles:
    """The stops that ``together`` rules join. Those of one bundle share one membership."""

    stops: IntArray  # (S,) bundle after bundle
    bundle: IntArray  # (S,) from 0, rising
    starts: IntArray  # (bundles,) where each begins in ``stops``
    shares: FloatArray  # (S,) of the bundle's sample weight

    @classmethod
    def of(cls, constraints: Constraints, weights: FloatArray) -> "Bundles":
        stops = numbers = np.empty(0, dtype=np.int64)
        if constraints.together:
            numbers = constraints.bundles(len(weights))
            stops = np.flatnonzero(np.bincount(numbers)[numbers] > 1)
            stops = stops[np.argsort(numbers[stops], kind="stable")]
        _, starts, bundle = np.unique(numbers[stops], return_index=True, return_inverse=True)
        shares = weights[stops] / np.bincount(bundle, weights[stops])[bundle]
        return cls(stops, bundle, starts, shares)

    def __len__(self) -> int:
        return len(self.starts)

    def mean(self, rows: FloatArray) -> FloatArray:
        """(S, C) to (bundles, C), by sample weight."""
        return np.add.reduceat(rows * self.shares[:, None], self.starts)


@dataclass(frozen=True, eq=False)
class Table:
    """Stop i has row ``rows[i]``. The last rows are the bundles', and hold their whole score.

    The penalties are as large as the whole problem, so they are never copied or scaled.
    """

    rows: IntArray  # (N,)
    banned: BoolArray  # (rows, K)
    penalties: FloatArray  # (N, K) in log-probability; (0, K) if there are none
    bundles: Bundles
    tabulated: bool  # whether components may bring `Components.shortfalls`, which act as penalties
    _latest: dict[Components, FloatArray] = field(default_factory=dict)

    @classmethod
    def of(
        cls, constraints: Constraints, bundles: Bundles, shape: tuple[int, int], tabulated: bool
    ) -> "Table":
        n_stops, n_territories = shape
        rows, allowed = constraints.access(n_stops, n_territories)
        banned, penalties = ~allowed, np.empty((0, n_territories))
        if constraints.penalties:
            penalties = reduce(add, (each.values(n_territories) for each in constraints.penalties))
        if len(bundles):
            own = rows[bundles.stops]
            rows[bundles.stops] = len(banned) + bundles.bundle
            banned = np.vstack([banned, np.logical_or.reduceat(banned[own], bundles.starts)])
        # A stop that may go nowhere is rounding's to report. Here it must not spoil the sums.
        banned[banned.all(axis=1)] = False
        return cls(rows, banned, np.require(penalties, np.float64, ["C", "W"]), bundles, tabulated)

    def marked(self, blocks: Blocks) -> Blocks:
        """These blocks, with the fields that tell the kernels how the table bears on each lane."""
        stops, alone = blocks.stops, np.ones(len(self.rows), dtype=bool)
        alone[self.bundles.stops] = False
        ruled, headroom = self.banned.any(axis=1)[self.rows] | ~alone, np.zeros(len(self.rows))
        ruled |= self.tabulated
        if len(self.penalties):
            ruled |= self.penalties.any(axis=1)
            headroom = np.where(alone, -self.penalties.min(axis=1), 0.0)
        ruled_first = np.argsort(~ruled[stops], axis=1, kind="stable")
        confined = (~self.banned).sum(axis=1) <= self.banned.shape[1] * _FEW
        return blocks._replace(
            table_rows=self.rows[stops],
            ruled=np.column_stack([ruled[stops].sum(axis=1), ruled_first]),
            alone=alone[stops].astype(np.float64),
            confined=confined[self.rows[stops]] * CONFINED,
            headroom=headroom[stops].max(axis=1),
        )

    def charges(self, components: Components) -> FloatArray:
        """(N, K) what the kernels take off, in log-probability; (0, K) if there is nothing."""
        if (shortfalls := components.shortfalls) is None:
            return self.penalties
        return self.penalties + shortfalls if len(self.penalties) else shortfalls

    def offsets(self, components: Components, points: FloatArray) -> FloatArray:
        """(rows, K) what the kernels add. Each pass of an E-step asks for the same."""
        if (known := self._latest.get(components)) is not None:
            return known
        offsets, bundles = np.zeros(self.banned.shape), self.bundles
        if len(bundles):
            scores = components.scores(points[bundles.stops])
            if len(charges := self.charges(components)):
                scores -= components.unit * charges[bundles.stops]
            offsets[-len(bundles) :] = bundles.mean(scores)
        offsets[self.banned] = BANNED
        self._latest.clear()
        self._latest[components] = offsets
        return offsets
