"""Territories that are rings of small round Gaussians, called beads, as the E-step sees them."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.blocks import Layout
from roundsman.assignment.rings.densities import Beads

# Rings whose densities a block keeps from one pass to the next. Any more are worked out again.
KEPT_RINGS = 40


@dataclass(frozen=True, eq=False)
class Rings:
    """Ring k adds ``log Σ_m share_km exp(−|x_i − bead_km|² / 2σ_i²)`` to stop i's score.

    The search for prices makes several passes, so densities are kept once they are worked out.
    Two passes must not use one object at the same time.
    """

    beads: FloatArray  # (K, M, 2) in the first two features
    shares: FloatArray  # (K, M)
    sigmas: FloatArray  # (N,)
    _views: dict[Layout, Beads] = field(default_factory=dict, repr=False)

    def scores(self, points: FloatArray, stops: IntArray) -> FloatArray:
        """(stops, K), in plain NumPy."""
        places, rates = points[stops, :2], -0.5 / np.square(self.sigmas[stops, None])
        each = (rates * cdist(places, ring, "sqeuclidean") for ring in self.beads)
        return np.column_stack(
            [logsumexp(e, axis=1, b=s) for e, s in zip(each, self.shares, strict=True)]
        )

    def view(self, layout: Layout, rows: IntArray | None) -> Beads:
        """For the kernels, on a layout of these ``rows`` or of all."""
        if layout not in self._views:
            stops = layout.stops if rows is None else rows[layout.stops]
            (n_blocks, width), n_rings = stops.shape, len(self.beads)
            self._views[layout] = Beads(
                positions=np.array(self.beads, np.float64, order="C"),
                across=np.array(self.beads.T, np.float64, order="C"),
                shares=np.array(self.shares, np.float64, order="C"),
                sharpness=0.5 / np.square(self.sigmas[stops]),
                ceilings=np.empty((n_blocks, n_rings)),
                n_kept=np.full(n_blocks, -1),
                kept=np.empty((n_blocks, min(n_rings, KEPT_RINGS)), dtype=np.int64),
                densities=np.empty((n_blocks, min(n_rings, KEPT_RINGS), width)),
            )
        return self._views[layout]
