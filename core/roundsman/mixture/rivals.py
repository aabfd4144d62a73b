"""Many mixtures that climb side by side, in one run of the EM loop.

On a few thousand rows an iteration costs far more in Python than in arithmetic. So the search lays
the components of all its candidates end to end, and pays that cost once for them all. The E-step
shares each row within each candidate, and the M-step is the usual one.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import cast

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.compiled import kernel
from roundsman.assignment.components import Statistics
from roundsman.assignment.sample import Memberships, Sample
from roundsman.mixture.em import em_steps
from roundsman.mixture.m_step import CONDITION, Spread
from roundsman.mixture.models.base import PriceSolver
from roundsman.mixture.models.gaussian import GaussianModel
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Groups, Mixture

Leg = tuple[int, int]  # of a race: its iterations, and how many of each size go on after it
_SAME = 1e-6  # per row: rivals whose log-likelihoods are this close are taken for one
_EVERY_BLOCK = 0, np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Rivals(Mixture):
    """R mixtures end to end. Their counts and scores are those of the last E-step."""

    counts: FloatArray  # for each component
    sizes: IntArray  # (R,) how many components each has
    spans: IntArray  # (R, 2) the first block of the rows that it is fitted to, and the end
    tags: IntArray  # (R,) its place among those that set out
    scores: FloatArray  # (R,) log-likelihoods
    rises: FloatArray  # (R,) what the last iteration added to them

    @classmethod
    def of(cls, mixtures: Sequence[Mixture]) -> "Rivals":
        """These mixtures, before any E-step."""
        parts = ((each.weights, each.means, each.covariances) for each in mixtures)
        weights, means, covariances = map(np.concatenate, zip(*parts, strict=True))
        sizes = np.array([len(each.weights) for each in mixtures])
        spans, unknown = np.tile(_EVERY_BLOCK, (len(sizes), 1)), np.empty(len(sizes))
        return cls(
            weights, means, covariances, weights, sizes, spans, sizes, unknown, unknown
        ).afresh()

    def afresh(self) -> "Rivals":
        """The same mixtures, tagged anew and with no scores."""
        unknown = np.full(len(self.sizes), np.inf)
        return replace(self, tags=np.arange(len(self.sizes)), scores=-unknown, rises=unknown)

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.sizes)

    def member(self, place: int) -> Mixture:
        own = slice(first := self.groups.firsts[place], first + self.sizes[place])
        return Mixture(self.weights[own], self.means[own], self.covariances[own])

    def take(self, places: IntArray | BoolArray) -> "Rivals":
        """Those at these places, in this order."""
        chosen = Groups(self.sizes[places])
        own = chosen.each(self.groups.firsts[places]) + chosen.places
        return Rivals(
            *(each[own] for each in (self.weights, self.means, self.covariances, self.counts)),
            *(
                each[places]
                for each in (self.sizes, self.spans, self.tags, self.scores, self.rises)
            ),
        )

    def joined(self, others: "Rivals") -> "Rivals":
        names = self.__dataclass_fields__
        return Rivals(*(np.concatenate([vars(self)[name], vars(others)[name]]) for name in names))

    def _whitening(self) -> FloatArray:
        return _inverse_factors(self.covariances)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Scored(Memberships):
    scores: FloatArray  # (R,)


class _ScreenedSpread(Spread):
    """The same bounds. A quick test spares most matrices the search for their eigenvalues."""

    def clip_matrices(self, matrices: FloatArray) -> FloatArray:
        if self.elongation is not None:
            return super().clip_matrices(matrices)
        floor = np.maximum(self.floor, matrices.diagonal(axis1=1, axis2=2) / CONDITION)
        whitening = _inverse_factors(matrices)
        thin = ~(np.einsum("kde,kde,ke->k", whitening, whitening, floor) < 1)  # tr Σ⁻¹ floor
        if thin.any():
            matrices = matrices.copy()
            matrices[thin] = super().clip_matrices(matrices[thin])
        return matrices


class Scout(GaussianModel):
    """A Gaussian mixture under no rule, whose parameters are `Rivals`."""

    def __init__(self, sample: Sample, options: FitOptions) -> None:
        super().__init__(sample, options)
        self.spread = _ScreenedSpread(*self.spread)

    def alone(self) -> GaussianModel:
        """The model of one mixture on the same rows."""
        return GaussianModel(self.sample, self.options)

    def sweep(self, rivals: Rivals, hard: bool) -> tuple[FloatArray, Statistics]:
        """Each rival's log-likelihood, and the sums over its memberships."""
        components = self.components(rivals)
        groups = np.column_stack([rivals.groups.firsts, rivals.sizes, rivals.spans])
        scores, moments = self.sample.sweep_rivals(components, groups, hard)
        return scores, Statistics.from_moments(moments, components)

    def adopted(self, mixture: Mixture) -> Rivals:
        return cast(Rivals, super().adopted(mixture))

    def e_step(self, mixture: Mixture, solver: PriceSolver) -> Memberships:
        scores, statistics = self.sweep(cast(Rivals, mixture), self.hard)
        return _Scored(0.0, statistics, self.no_prices, self.no_prices, scores=scores)

    def m_step(self, mixture: Mixture, memberships: Memberships) -> Mixture:
        fitted = cast(Rivals, self.refit(mixture, memberships.statistics))
        scores, counts = cast(_Scored, memberships).scores, memberships.statistics.counts
        return replace(fitted, counts=counts, scores=scores, rises=scores - fitted.scores)

    def objective(self, mixture: Mixture, memberships: Memberships) -> float:
        """Each rival has its own, in `Rivals.scores`."""
        return 0.0

    def converged(self, rise: float, before: Mixture, after: Mixture) -> bool:
        return not self._rising(cast(Rivals, after)).any()

    def climb(self, rivals: Rivals, iterations: int) -> Rivals:
        """After so many iterations, or fewer if all have converged."""
        steps = islice(em_steps(self, rivals, self.no_prices), 2 * iterations)
        return cast(Rivals, deque(steps, maxlen=1)[0].mixture)

    def race(self, rivals: Rivals, legs: Sequence[Leg]) -> Rivals:
        """Successive halving. The survivors come in order of size, and the best of a size first."""
        for iterations, kept in legs:
            if (rising := self._rising(rivals)).any():
                climbed = self.climb(rivals.take(rising), iterations)
                rivals = climbed.joined(rivals.take(~rising))
            collapsed, merits = self.judged(rivals)
            order = np.lexsort((rivals.tags, -merits, collapsed, rivals.sizes))
            gaps = np.abs(np.diff(rivals.scores[order], prepend=np.inf))
            new_size = np.diff(rivals.sizes[order], prepend=0) > 0
            order = order[new_size | (gaps > _SAME * self.total_weight)]
            sizes = rivals.sizes[order]
            rivals = rivals.take(
                order[np.arange(len(order)) - np.searchsorted(sizes, sizes) < kept]
            )
        return rivals

    def judged(self, rivals: Rivals) -> tuple[BoolArray, FloatArray]:
        """(R,) whether each has a collapsed component, and its score less what chance has added."""
        collapsed, charges = self.flaws(rivals.covariances, rivals.counts)
        firsts = rivals.groups.firsts
        merits = rivals.scores - np.add.reduceat(charges, firsts)
        return np.logical_or.reduceat(collapsed, firsts), merits

    def _rising(self, rivals: Rivals) -> BoolArray:
        return np.abs(rivals.rises) > self.options.tol * self.total_weight


def _inverse_factors(matrices: FloatArray) -> FloatArray:
    """(K, D, D) the inverse of each Cholesky factor. It is huge for a singular matrix."""
    factors = np.zeros(matrices.shape)
    _fill_inverse_factors(np.require(matrices, requirements=["C", "W"]), factors)
    return factors


@kernel
def _fill_inverse_factors(matrices: FloatArray, factors: FloatArray) -> None:
    """Gram-Schmidt, row by row. For such small matrices, each call to LAPACK would cost more."""
    for place in range(len(matrices)):
        matrix, factor = matrices[place], factors[place]
        for row in range(len(matrix)):
            pivot = matrix[row, row]
            factor[row, row] = 1.0
            for earlier in range(row):
                overlap = 0.0
                for column in range(earlier + 1):
                    overlap += factor[earlier, column] * matrix[row, column]
                pivot -= overlap * overlap
                for column in range(earlier + 1):
                    factor[row, column] -= overlap * factor[earlier, column]
            scale = 1 / np.sqrt(max(pivot, 1e-15 * matrix[row, row], 1e-300))
            for column in range(row + 1):
                factor[row, column] *= scale
