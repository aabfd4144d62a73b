"""Territories that are rings of small round Gaussians, called beads, as the E-step sees them."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from roundsman._support.arrays import FloatArray
from roundsman.assignment.blocks import Layout
from roundsman.assignment.rings.densities import Beads

# Rings whose densities a block keeps from one pass to the next. Any more are worked out again.
KEPT_RINGS = 40


@dataclass(frozen=True, eq=False)
class Rings:
    """Ring k adds ``log Σ_m share_km exp(−|x − bead_km|² / 2σ²)`` to the score of a stop at x.

    The search for prices makes several passes, so densities are kept once they are worked out.
    Two passes must not use one object at the same time.
    """

    beads: FloatArray  # (K, M, 2) in the first two features
    shares: FloatArray  # (K, M) above zero; each ring's sum to 1
    sigma: float
    _views: dict[Layout, Beads] = field(default_factory=dict, repr=False)

    def scores(self, points: FloatArray) -> FloatArray:
        """(N, K), in plain NumPy."""
        scores = np.empty((len(points), len(self.beads)))
        for ring, (beads, shares) in enumerate(zip(self.beads, self.shares, strict=True)):
            squares = cdist(points[:, :2], beads, "sqeuclidean")
            scores[:, ring] = logsumexp(squares / (-2 * self.sigma**2), axis=1, b=shares)
        return scores

    def view(self, layout: Layout) -> Beads:
        if layout not in self._views:
            (n_blocks, width), n_rings = layout.stops.shape, len(self.beads)
            self._views[layout] = Beads(
                positions=np.array(self.beads, np.float64, order="C"),
                across=np.array(self.beads.T, np.float64, order="C"),
                shares=np.array(self.shares, np.float64, order="C"),
                least_share=float(self.shares.min()),
                sharpness=float(0.5 / self.sigma**2),
                ceilings=np.empty((n_blocks, n_rings), dtype=np.float32),
                n_kept=np.full(n_blocks, -1),
                kept=np.empty((n_blocks, min(n_rings, KEPT_RINGS)), dtype=np.int64),
                densities=np.empty((n_blocks, min(n_rings, KEPT_RINGS), width)),
            )
        return self._views[layout]
