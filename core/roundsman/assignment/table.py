"""Bans, penalties and stops kept together, as rows that are added to the scores."""

from dataclasses import dataclass, field

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.components import Components
from roundsman.assignment.scores import BANNED
from roundsman.model.constraints import Constraints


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
    """Stop i has row ``rows[i]``. The last rows are the bundles', and hold their whole score."""

    rows: IntArray  # (N,)
    penalties: FloatArray  # (rows, K) in log-probability
    banned: BoolArray  # (rows, K)
    bundles: Bundles
    _latest: dict[Components, FloatArray] = field(default_factory=dict)

    @classmethod
    def of(cls, constraints: Constraints, bundles: Bundles, shape: tuple[int, int]) -> "Table":
        n_stops, n_territories = shape
        rows, allowed = constraints.access(n_stops, n_territories)
        banned, penalties = ~allowed, np.zeros(allowed.shape)
        if constraints.penalties:
            penalties = np.zeros(shape)
            for penalty in constraints.penalties:
                penalties += penalty.values(n_territories)
            rows, banned = np.arange(n_stops), banned[rows] | np.isposinf(penalties)
            penalties[np.isposinf(penalties)] = 0.0
        if len(bundles):
            own = rows[bundles.stops]
            rows[bundles.stops] = len(banned) + bundles.bundle
            banned = np.vstack([banned, np.logical_or.reduceat(banned[own], bundles.starts)])
            penalties = np.vstack([penalties, bundles.mean(penalties[own])])
        # A stop that may go nowhere is rounding's to report. Here it must not spoil the sums.
        banned[banned.all(axis=1)] = False
        return cls(rows, penalties, banned, bundles)

    def headroom(self) -> FloatArray:
        """(N,) the most that its row can add to a lone stop's score, in log-probability."""
        headroom = -self.penalties.min(axis=1)[self.rows]
        headroom[self.bundles.stops] = 0.0
        return np.asarray(headroom)

    def idle(self) -> BoolArray:
        """(N,) the stops whose row changes nothing."""
        idle = ~np.any(self.banned | (self.penalties != 0), axis=1).take(self.rows)
        idle[self.bundles.stops] = False
        return np.asarray(idle)

    def offsets(self, components: Components, points: FloatArray) -> FloatArray:
        """(rows, K) what the kernels add. Each pass of an E-step asks for the same."""
        if (known := self._latest.get(components)) is not None:
            return known
        offsets = self.penalties * -components.unit
        if len(self.bundles):
            scores = components.scores(points[self.bundles.stops])
            offsets[-len(self.bundles) :] += self.bundles.mean(scores)
        offsets[self.banned] = BANNED
        self._latest.clear()
        self._latest[components] = offsets
        return offsets
