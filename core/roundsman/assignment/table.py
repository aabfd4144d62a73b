"""Bans, penalties and stops kept together, as rows that are added to the scores."""

from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.components import Components
from roundsman.assignment.scores import BANNED
from roundsman.model.constraints import Constraints

_FEW = 0.05  # of the territories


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
    _latest: dict[Components, FloatArray] = field(default_factory=dict)

    @classmethod
    def of(cls, constraints: Constraints, bundles: Bundles, shape: tuple[int, int]) -> "Table":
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
        return cls(rows, banned, np.require(penalties, np.float64, ["C", "W"]), bundles)

    def headroom(self) -> FloatArray:
        """(N,) the most that penalties can add to a lone stop's score, in log-probability."""
        headroom = -self.penalties.min(axis=1) if len(self.penalties) else np.zeros(len(self.rows))
        headroom[self.bundles.stops] = 0.0
        return np.asarray(headroom)

    def confined(self) -> BoolArray:
        """(N,) the stops that may go to only a few of many territories."""
        choices = (~self.banned).sum(axis=1)
        return np.asarray(choices <= self.banned.shape[1] * _FEW)[self.rows]

    def idle(self) -> BoolArray:
        """(N,) the stops for which nothing changes."""
        idle = ~self.banned.any(axis=1).take(self.rows)
        if len(self.penalties):
            idle &= ~self.penalties.any(axis=1)
        idle[self.bundles.stops] = False
        return np.asarray(idle)

    def offsets(self, components: Components, points: FloatArray) -> FloatArray:
        """(rows, K) what the kernels add. Each pass of an E-step asks for the same."""
        if (known := self._latest.get(components)) is not None:
            return known
        offsets, bundles = np.zeros(self.banned.shape), self.bundles
        if len(bundles):
            scores = components.scores(points[bundles.stops])
            if len(self.penalties):
                scores -= components.unit * self.penalties[bundles.stops]
            offsets[-len(bundles) :] = bundles.mean(scores)
        offsets[self.banned] = BANNED
        self._latest.clear()
        self._latest[components] = offsets
        return offsets
