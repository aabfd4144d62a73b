"""The rings of a mixture of tours, packed small enough to send one for every step shown."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from roundsman._support.arrays import FloatArray
from roundsman.mixture.history import History
from roundsman.mixture.models.tours import Tours

MOST_POINTS = 40_000  # of all rings together, at one step
_FEWEST_PER_RING = 8
_FULL_SCALE = 65535


class Rings(TypedDict):
    points: int  # of each ring, both ends included
    thinned: bool  # then some beads are left out
    frameOf: list[int]  # for each step shown
    sigmas: list[float]  # for each step shown
    boxes: NDArray[np.float32]  # (K, 2, 2) the corner and the size of a box around each ring
    paths: NDArray[np.uint16]  # (frames, K, points, 2) across those boxes


def tours_at(history: History, index: int) -> Tours | None:
    mixture = history[index].mixture
    return mixture if isinstance(mixture, Tours) else None


def points_per_step(history: History) -> int:
    """0 for a model without rings."""
    tours = tours_at(history, 0)
    return 0 if tours is None else len(tours.paths) * len(_drawn(tours))


def pack(history: History, steps: list[int], origin: FloatArray) -> Rings | None:
    """Steps that have the same mixture share a frame."""
    shown = [tours for index in steps if (tours := tours_at(history, index)) is not None]
    if not shown:
        return None
    frames = {tours: frame for frame, tours in enumerate(dict.fromkeys(shown))}
    drawn = _drawn(shown[0])
    paths = np.array([tours.paths[:, drawn, :2] - origin[:2] for tours in frames])
    low, span = paths.min(axis=(0, 2)), np.ptp(paths, axis=(0, 2))
    shares = (paths - low[:, None]) / np.where(span > 0, span, 1.0)[:, None]
    return Rings(
        points=len(drawn),
        thinned=len(drawn) < shown[0].paths.shape[1],
        frameOf=[frames[tours] for tours in shown],
        sigmas=[float(tours.sigma) for tours in shown],
        boxes=np.stack([low, span], axis=1).astype(np.float32),
        paths=np.rint(shares * _FULL_SCALE).astype(np.uint16),
    )


def _drawn(tours: Tours) -> list[int]:
    """Which points of each ring: its two ends, and beads evenly from its first to its last."""
    n_rings, n_points = tours.paths.shape[:2]
    n_beads = min(n_points - 2, max(MOST_POINTS // n_rings - 2, _FEWEST_PER_RING))
    return [0, *np.linspace(1, n_points - 2, n_beads).round().astype(int).tolist(), n_points - 1]
