"""Gaussians for rows with gaps, which are taken to be missing at random.

The E-step scores a row by the density of what is known of it. The M-step takes, for each
component, the expected moments of the whole row. With the precision P = Σ⁻¹, the gaps m of a row
given its known values o are Gaussian:

    covariance  C = (P_mm)⁻¹,        mean  μ_m − C P_mo (x_o − μ_o)
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.components import Statistics
from roundsman.mixture.models.gaussian import GaussianModel
from roundsman.mixture.models.noise import NoiseModel, NoisyMixture
from roundsman.mixture.models.tabulated import TabulatedModel
from roundsman.mixture.parameters import Mixture

_SLAB = 500_000  # values held at once, for each of a few arrays
_WHOLE_ROWS = 5  # for each component and feature
_DONORS = 500  # rows that lend their values to a first guess


class _Slab(NamedTuple):
    """Some rows that all have the same number of gaps, M."""

    rows: IntArray  # (n,)
    patterns: IntArray  # (P, M) each different set of missing features
    pattern_of: IntArray  # (n,)


class Gaps:
    """(N, D) rows with NaN in them, made ready for a mixture of ``size`` components."""

    def __init__(self, points: FloatArray, size: int) -> None:
        self._points, self._slabs, missing = points, list[_Slab](), np.isnan(points)
        numbers = missing.sum(axis=1)
        for number in np.unique(numbers).tolist():
            alike = np.flatnonzero(numbers == number)
            values = len(alike) * size * max(points.shape[1], number**2)
            for rows in np.array_split(alike, min(values // _SLAB + 1, len(alike))):
                kinds, pattern_of = np.unique(missing[rows], axis=0, return_inverse=True)
                patterns = np.nonzero(kinds)[1].reshape(len(kinds), number)
                self._slabs.append(_Slab(rows, patterns, pattern_of))

    def log_joint(self, mixture: Mixture) -> FloatArray:
        """(N, K) log φ_k + the log-density of each row's known values."""
        components = Mixture.components(mixture)
        table = np.empty((len(self._points), len(mixture.weights)))
        for slab, offsets, doubts in self._completed(mixture):
            # The density of the completed row, over that of its gaps given the rest.
            whitened = offsets @ components.whitening.mT
            peaks = components.peaks[:, None] + np.linalg.slogdet(2 * np.pi * doubts)[1] / 2
            squares = np.einsum("knd,knd->nk", whitened, whitened)
            table[slab.rows] = peaks.T[slab.pattern_of] - squares
        if isinstance(mixture, NoisyMixture):
            log_widths = np.log(12 * mixture.covariances[-1].diagonal()) / 2
            table[:, -1] = mixture.components().peaks[-1] + np.isnan(self._points) @ log_widths
        return table

    def statistics(self, mixture: Mixture, shares: FloatArray) -> Statistics:
        """The expected sums of the whole rows, for (N, K) memberships."""
        counts, first = shares.sum(axis=0), np.zeros(mixture.means.shape)
        second = np.zeros(mixture.covariances.shape)
        for slab, offsets, doubts in self._completed(mixture):
            pulls = shares[slab.rows].T[:, :, None] * offsets
            first += pulls.sum(axis=1)
            second += pulls.mT @ offsets
            amounts = [np.bincount(slab.pattern_of, own) for own in shares[slab.rows].T]
            cells: Any = slice(None), slab.patterns[:, :, None], slab.patterns[:, None]
            np.add.at(second, cells, np.array(amounts)[:, :, None, None] * doubts)
        shifts = first / np.where(counts > 0, counts, 1.0)[:, None]
        return Statistics(
            counts, mixture.means + shifts, second - first[:, :, None] * shifts[:, None]
        )

    def imputed(self, mixture: Mixture) -> FloatArray:
        """(N, D) the rows, with each gap's expected value under the mixture."""
        shares, expected = softmax(self.log_joint(mixture), axis=1), np.empty(self._points.shape)
        for slab, offsets, _ in self._completed(mixture):
            own = offsets + mixture.means[:, None]
            expected[slab.rows] = np.einsum("nk,knd->nd", shares[slab.rows], own)
        return np.where(np.isnan(self._points), expected, self._points)

    def _completed(self, mixture: Mixture) -> Iterator[tuple[_Slab, FloatArray, FloatArray]]:
        """Each slab, its (K, n, D) expected offsets from the means, and its (K, P, M, M) C."""
        whitening = Mixture.components(mixture).whitening
        precisions = 2 * whitening.mT @ whitening
        for slab in self._slabs:
            offsets = self._points[slab.rows] - mixture.means[:, None]
            gaps = slice(None), np.arange(len(slab.rows))[:, None], slab.patterns[slab.pattern_of]
            offsets[gaps] = 0.0
            doubts = np.linalg.inv(precisions[:, slab.patterns[:, :, None], slab.patterns[:, None]])
            pulls = (offsets @ precisions)[gaps]
            offsets[gaps] = -np.einsum("knij,knj->kni", doubts[:, slab.pattern_of], pulls)
            yield slab, offsets, doubts


def roughly_filled(points: FloatArray) -> FloatArray:
    """The rows, with each gap filled from a row that is like it. Only the starts rest on this."""
    # Plans have no gaps, and need not wait for this import.
    from sklearn.impute import KNNImputer

    known = ~np.isnan(points)
    spaced = np.arange(0, len(points), len(points) // _DONORS + 1)
    donors = np.union1d(spaced, known.argmax(axis=0))  # so that every feature has one
    centre, spreads = np.nanmean(points, axis=0), np.nanstd(points, axis=0)
    scaled = (points - centre) / np.where(spreads > 0, spreads, 1.0)
    guesses = KNNImputer(n_neighbors=1).fit(scaled[donors]).transform(scaled)
    return np.where(known, points, guesses * spreads + centre)


class WithGaps(TabulatedModel):
    """The E-step for rows with gaps. A subclass adds the M-step."""

    @cached_property
    def gaps(self) -> Gaps:
        assert self.sample.raw is not None
        return Gaps(self.sample.raw, self.sample.n_territories)

    def log_joint(self, mixture: Mixture) -> FloatArray:
        return self.gaps.log_joint(mixture)

    def statistics(self, mixture: Mixture, shares: FloatArray, found: Statistics) -> Statistics:
        return self.gaps.statistics(mixture, shares)

    def scouted_weights(self) -> FloatArray:
        """The whole rows alone, if they are enough. A rough filling blurs thin clusters."""
        assert self.sample.raw is not None
        weights = super().scouted_weights()
        whole = weights * ~np.isnan(self.sample.raw).any(axis=1)
        needed = _WHOLE_ROWS * self.options.n_components * (len(self.floor) + 1)
        return whole if np.count_nonzero(whole) >= needed else weights


class MissingModel(WithGaps, GaussianModel):
    """The Gaussian mixture, for rows with gaps."""


class MissingNoiseModel(WithGaps, NoiseModel):
    """The same with noise, which is uniform over the features that a row has."""
