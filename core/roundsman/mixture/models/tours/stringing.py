"""Laying beads on rings: the first loops, and spacing them anew between stages."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.mixture.models.tours.parameters import Tours, legs
from roundsman.mixture.models.tours.springs import untangle

BY_LENGTH = 0.6  # this share of a ring's beads is spread by length, and the rest by its stops
# In σ: the least and the most of its ring that a bead stands for. Gaussians that are √2π apart
# just add up to their own height.
SHORTEST, LONGEST = 0.05, float(np.sqrt(2 * np.pi))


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
