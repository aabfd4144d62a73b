"""The parameters of a mixture of tours, and the density that they give."""

from dataclasses import dataclass

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components
from roundsman.assignment.rings import Rings
from roundsman.mixture.parameters import Mixture


@dataclass(frozen=True, eq=False)
class Tours(Mixture):
    """K rings of M beads. Each bead is a round Gaussian on the map, the first two features.

    The weights, means and covariances describe each ring's stops. Of them, only the means of
    further features are part of the density.
    """

    beads: FloatArray  # (K, M, 2) in driving order
    depots: FloatArray  # (K, 2)
    shares: FloatArray  # (K, M) the beads' weights, which sum to 1 over all the rings
    sigma: float  # a bead's standard deviation on the map
    feature_sigma: float  # a ring's, in each further feature
    progress: float = 0.0  # of the annealing, from 0 to 1
    counts: FloatArray | None = None  # (K, M) the stops that the last M-step found on each bead
    began: float = 0.0  # by `clock.now`

    @property
    def paths(self) -> FloatArray:
        """(K, M + 2, 2) from the depot through the beads and back."""
        return np.concatenate([self.depots[:, None], self.beads, self.depots[:, None]], axis=1)

    @property
    def lengths(self) -> FloatArray:
        """(K,) on the map."""
        return np.asarray(legs(self.paths).sum(axis=1))

    def further(self) -> dict[str, FloatArray]:
        names = ("beads", "depots", "shares", "sigma", "feature_sigma", "progress")
        return {name: np.asarray(getattr(self, name)) for name in names}

    def components(self, diagonal: bool = False) -> Components:
        """A stop scores log Σ_m φ_km N(x | y_km, σ²I), plus a Gaussian in further features."""
        n_rings, n_features = self.means.shape
        totals = self.shares.sum(axis=1)
        peaks = np.log(totals / (2 * np.pi * self.sigma**2))
        peaks -= (n_features - 2) * np.log(np.sqrt(2 * np.pi) * self.feature_sigma)
        whitening = np.zeros((n_rings, n_features, n_features))
        further = np.arange(2, n_features)
        whitening[:, further, further] = np.sqrt(0.5) / self.feature_sigma
        rings = Rings(self.beads, self.shares / totals[:, None], self.sigma)
        return Components(peaks, self.means, whitening, rings=rings)


def legs(paths: FloatArray, slack: float = 0.0) -> FloatArray:
    """(K, M + 1) the lengths between a path's points, rounded off by ``slack`` near zero."""
    steps = np.diff(paths, axis=1)
    return np.asarray(np.sqrt(np.square(steps[..., 0]) + np.square(steps[..., 1]) + slack**2))
