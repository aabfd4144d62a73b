"""The parameters of a mixture of tours, the density that they give, and how beads are laid."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components
from roundsman.assignment.rings import Rings
from roundsman.mixture.models.tours.springs import untangle
from roundsman.mixture.parameters import Mixture

BY_LENGTH = 0.6  # this share of a ring's beads is spread by length, and the rest by its stops
# In σ: the least and the most of its ring that a bead stands for. Gaussians that are √2π apart
# just add up to their own height.
SHORTEST, LONGEST = 0.05, float(np.sqrt(2 * np.pi))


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


def loops(centres: FloatArray, depots: FloatArray, radius: float, n_beads: int) -> FloatArray:
    """(K, M, 2) a circle round each centre, open towards its depot."""
    east, north = (depots - centres).T
    angles = np.arctan2(north, east)[:, None] + np.linspace(0, 2 * np.pi, n_beads + 2)[1:-1]
    circles = radius * np.stack([np.cos(angles), np.sin(angles)], axis=2)
    return np.asarray(centres[:, None] + circles)


def restrung(tours: Tours, held: Mapping[int, FloatArray], bare_stems: bool) -> Tours:
    """With the beads spaced anew, crossings undone, and weights to suit the new gaps.

    Left alone, beads bunch up where they started, and stops elsewhere find none to pull on. A
    ``held`` ring gets a bead on its place. With ``bare_stems``, none is put on the legs from and
    to the depot.
    """
    paths = tours.paths
    counts = np.ones(tours.beads.shape[:2]) if tours.counts is None else tours.counts
    if bare_stems:
        paths[:, 1:-1] = _respaced(tours.beads, counts)
    else:
        paths = _respaced(paths, np.pad(counts, ((0, 0), (1, 1))))
    untangle(paths, np.empty(paths.shape[1] - 1))
    beads = paths[:, 1:-1]
    for ring, place in held.items():
        beads[ring, nearest_bead(beads[ring], place)] = place[:2]
    stretches = _between(legs(paths)) / tours.sigma
    shares = np.minimum(stretches + SHORTEST, LONGEST)
    return replace(tours, beads=beads, shares=shares / shares.sum(), counts=None)


def nearest_bead(beads: FloatArray, place: FloatArray) -> int:
    return int(np.square(beads - place[:2]).sum(axis=1).argmin())


def _respaced(paths: FloatArray, stops: FloatArray) -> FloatArray:
    """As many points on the same lines, evenly spaced in a blend of length and stops passed."""
    n_rings, n_points, _ = paths.shape
    blend = BY_LENGTH * _fractions(legs(paths)) + (1 - BY_LENGTH) * _fractions(_between(stops))
    # All rings are interpolated in one call: ring k runs from 2k to 2k + 1.
    starts = 2.0 * np.arange(n_rings)[:, None]
    known = np.hstack([starts, starts + blend.cumsum(axis=1)]).ravel()
    wanted = starts + np.linspace(0, 1, n_points)[1:-1]
    spaced = paths.copy()
    for axis in range(2):
        spaced[:, 1:-1, axis] = np.interp(wanted, known, paths[..., axis].ravel())
    return spaced


def _between(rows: FloatArray) -> FloatArray:
    return (rows[:, :-1] + rows[:, 1:]) / 2


def _fractions(rows: FloatArray) -> FloatArray:
    """Each row over its sum. A row of zeros is shared evenly."""
    rows = rows + 1e-200
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))
