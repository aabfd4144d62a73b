"""Models whose densities the kernels cannot work out, and are given as an N×K table instead.

Prices, rules, rounding and the history act on that table as they do on Gaussians.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.sample import Memberships
from roundsman.mixture.models.base import Model, PriceSolver
from roundsman.mixture.parameters import Mixture


@dataclass(frozen=True, eq=False, kw_only=True)
class Shares(Memberships):
    """An E-step's outcome, with the memberships themselves."""

    shares: FloatArray  # (N, K) each times its sample weight


class TabulatedModel(Model):
    """A subclass gives `log_joint`. Its rows are ``sample.raw``."""

    @abstractmethod
    def log_joint(self, mixture: Mixture) -> FloatArray:
        """(N, K) log φ_k p(x_i | θ_k)."""

    def statistics(self, mixture: Mixture, shares: FloatArray, found: Statistics) -> Statistics:
        """What `refit` is given. By default, the sums that the E-step has ``found``."""
        return found

    def components(self, mixture: Mixture) -> Components:
        """The table is as large as the data, so only the latest is kept."""
        if (known := self._latest.get(mixture)) is None:
            self._latest.clear()
            known = self._latest[mixture] = Components.of_table(
                self.log_joint(mixture), mixture.means
            )
        return known

    def e_step(self, mixture: Mixture, solver: PriceSolver) -> Memberships:
        components = self.components(mixture)
        found = solver(components)
        ranking = self.sample.rank(components, found.prices, len(mixture.weights))
        shares = np.empty(ranking.scores.shape)
        np.put_along_axis(shares, ranking.territories, softmax(ranking.scores, axis=1), axis=1)
        shares *= self.sample.weights[:, None]
        highest = found.remainder + found.statistics.total_score(components)
        own: dict[str, Any] = {
            "remainder": highest - _total_score(shares, components),
            "statistics": self.statistics(mixture, shares, found.statistics),
        }
        return Shares(**vars(found) | own, shares=shares)

    def objective(self, mixture: Mixture, memberships: Memberships) -> float:
        assert isinstance(memberships, Shares)
        score = _total_score(memberships.shares, self.components(mixture))
        return score + memberships.remainder + self.log_prior(mixture)

    def _unpriced(self, mixture: Mixture) -> Components:
        return self.components(mixture)

    @cached_property
    def _latest(self) -> dict[Mixture, Components]:
        return {}


def _total_score(shares: FloatArray, components: Components) -> float:
    assert components.shortfalls is not None
    return float(np.einsum("nk,nk->", shares, components.peaks - components.shortfalls))
