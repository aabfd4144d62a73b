"""Territories as the E-step sees them, and the sums that it hands to the M-step."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.rings import Rings

_SLAB = 500_000  # offsets held at once
IMPOSSIBLE = -1e8  # stands for the log of a density of zero, so that sums stay finite


@cache
def _entries(size: int, diagonal: bool) -> tuple[IntArray, IntArray]:
    rows, columns = np.nonzero(np.eye(size) if diagonal and size > 2 else np.tri(size))
    return rows, columns


@dataclass(frozen=True, eq=False)
class Components:
    """Before rules and prices, a stop at x scores ``peak − |whitening (x − mean)|²``."""

    peaks: FloatArray  # (K,)
    means: FloatArray  # (K, D)
    whitening: FloatArray  # (K, D, D) lower triangular
    diagonal: bool = False  # whether the whitening is, and only the scatter's diagonal is wanted
    unit: float = 1.0  # what one unit of log-probability counts for in a score
    rings: Rings | None = None  # their log-densities are added, times ``unit``
    # (N, K) for densities that are given as a table: how far each stop's is below the peak
    shortfalls: FloatArray | None = None

    @classmethod
    def of_table(cls, scores: FloatArray, means: FloatArray) -> "Components":
        """From (N, K) scores of a sample's stops. Moments are taken about ``means``."""
        scores = np.maximum(scores, IMPOSSIBLE)
        peaks, flat = scores.max(axis=0), np.zeros((*means.shape, means.shape[1]))
        return cls(peaks, means, flat, shortfalls=np.ascontiguousarray(peaks - scores))

    @property
    def entries(self) -> tuple[IntArray, IntArray]:
        """The rows and columns of a D×D matrix that the kernels keep.

        In the plane that is always the whole triangle, for which the kernels are compiled apart.
        """
        return _entries(self.means.shape[1], self.diagonal)

    @property
    def n_moments(self) -> int:
        return 1 + len(self.means.T) + len(self.entries[0])

    def tempered(self, temperature: float) -> "Components":
        """With every score divided by ``temperature``."""
        whitening, unit = self.whitening / np.sqrt(temperature), self.unit / temperature
        return replace(self, peaks=self.peaks / temperature, whitening=whitening, unit=unit)

    def scores(self, points: FloatArray) -> FloatArray:
        """(N, K), in plain NumPy."""
        scores = np.tile(self.peaks, (len(points), 1))
        slab = _SLAB // self.means.size + 1
        for first in range(0, len(points), slab):
            offsets = points[first : first + slab].T - self.means[:, :, None]
            scores[first : first + slab] -= np.square(self.whitening @ offsets).sum(axis=1).T
        return scores if self.rings is None else scores + self.unit * self.rings.scores(points)

    def scores_at(self, points: FloatArray, territories: IntArray) -> FloatArray:
        """(N,) the score of each point in one territory, less any ring's part."""
        offsets = points - self.means[territories]
        if self.diagonal:
            whitened = offsets * np.einsum("kdd->kd", self.whitening)[territories]
        else:
            whitened = np.einsum("nde,ne->nd", self.whitening[territories], offsets)
        return np.asarray(self.peaks[territories] - np.square(whitened).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Statistics:
    """All that the M-step needs of the memberships q. Each q is times its sample weight."""

    counts: FloatArray  # (K,) Σ q
    centres: FloatArray  # (K, D) Σ q x / Σ q; the former mean for an empty territory
    scatter: FloatArray  # (K, D, D) Σ q (x − centre)(x − centre)ᵀ

    @classmethod
    def from_moments(cls, moments: FloatArray, components: Components) -> "Statistics":
        """From the kernels' (K, 1 + D + M) moments about the components' means."""
        n_territories, n_features = components.means.shape
        rows, columns = components.entries
        counts, first = moments[:, 0], moments[:, 1 : 1 + n_features]
        shifts = first / np.where(counts > 0, counts, 1.0)[:, None]
        second = moments[:, 1 + n_features :] - first[:, rows] * shifts[:, columns]
        scatter = np.zeros((n_territories, n_features, n_features))
        scatter[:, rows, columns] = scatter[:, columns, rows] = second
        return cls(counts.copy(), components.means + shifts, scatter)

    def total_score(self, components: Components) -> float:
        """Σ_ik q_ik score_ik, before rings, rules and prices: what the M-step raises of F."""
        whitening = components.whitening
        if components.diagonal:
            spread = np.einsum("kdd,kdd,kdd->", whitening, whitening, self.scatter)
        else:
            spread = np.sum((whitening @ self.scatter) * whitening)
        at_centres = components.scores_at(self.centres, np.arange(len(self.counts)))
        return float(self.counts @ at_centres - spread)
