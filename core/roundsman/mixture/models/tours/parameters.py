"""The parameters of a mixture of tours."""

from dataclasses import dataclass

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.mixture.parameters import Mixture


@dataclass(frozen=True, eq=False)
class Tours(Mixture):
    """K rings of M beads on the map. Weights, means and covariances describe each ring's stops."""

    beads: FloatArray  # (K, M, 2) in driving order
    depots: FloatArray  # (K, 2)
    sigma: float  # a bead's standard deviation
    progress: float = 0.0  # of the annealing, from 0 to 1

    @property
    def paths(self) -> FloatArray:
        """(K, M + 2, 2) from the depot through the beads and back."""
        return np.concatenate([self.depots[:, None], self.beads, self.depots[:, None]], axis=1)

    @property
    def gaps(self) -> FloatArray:
        """(K, M + 1) the length of each leg of `paths`."""
        legs = np.diff(self.paths, axis=1)
        return np.asarray(np.sqrt(np.square(legs[..., 0]) + np.square(legs[..., 1])))

    @property
    def lengths(self) -> FloatArray:
        """(K,)"""
        return np.asarray(self.gaps.sum(axis=1))
