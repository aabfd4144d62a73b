"""Made-up mixtures on which EM usually ends at a poor local maximum.

Each is drawn from known Gaussians. EM from those gives the log-likelihood to reach.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray

Random = np.random.Generator
Parts = list[tuple[int, FloatArray, FloatArray]]  # for each group: rows, mean, and a factor of Σ


class Case(NamedTuple):
    points: FloatArray
    truth: IntArray

    @property
    def size(self) -> int:
        return int(self.truth.max()) + 1

    def true_start(self) -> dict[str, Any]:
        """The arguments that start a fit with full covariances at the groups."""
        groups = [self.points[self.truth == k] for k in range(self.size)]
        precisions = np.linalg.inv([np.atleast_2d(np.cov(rows.T)) for rows in groups])
        return {
            "weights_init": np.bincount(self.truth) / len(self.truth),
            "means_init": np.array([rows.mean(axis=0) for rows in groups]),
            "precisions_init": (precisions + precisions.mT) / 2,
        }


def _turn(random: Random, size: int) -> FloatArray:
    return np.asarray(np.linalg.qr(random.normal(size=(size, size))).Q)


def _sheets(random: Random) -> Parts:
    """Five parallel sheets in five dimensions, turned off the axes."""
    turn, widths = _turn(random, 5), np.array([0.15, 6, 5, 4, 3])
    return [(200, turn[:, 0] * 1.2 * k, turn * widths) for k in range(5)]


def _rails(random: Random) -> Parts:
    """Three pairs of long parallel lines, each pair in a direction of its own."""
    turns = [_turn(random, 2) for _ in range(3)]
    return [
        (150, np.array([40.0 * k, 0]) + side * turn[:, 1], turn * [6, 0.2])
        for k, turn in enumerate(turns)
        for side in (-0.6, 0.6)
    ]


def _star(random: Random) -> Parts:
    """Four lines through one point."""
    angles = random.random() + np.arange(4) * np.pi / 4
    turns = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]])
    return [(200, np.zeros(2), turns[:, :, k] * [5, 0.25]) for k in range(4)]


def _cores(random: Random) -> Parts:
    """Three wide clouds, each with a dense core."""
    centres = 25 * _turn(random, 3)
    return [(n, centre, np.eye(3) * w) for centre in centres for n, w in ((250, 4), (80, 0.5))]


def _specks(random: Random) -> Parts:
    """One large group, with five small ones around it."""
    angles = random.random() + np.arange(5) * 2 * np.pi / 5
    places = 11 * np.column_stack([np.cos(angles), np.sin(angles)])
    return [(1700, np.zeros(2), 3 * np.eye(2)), *((30, at, 0.3 * np.eye(2)) for at in places)]


def _units(random: Random) -> Parts:
    """Four groups that differ in two small features, beside four large ones that are noise."""
    widths = np.array([1e-3, 1e-2, 1, 30, 1e3, 1e4])
    corners = [[a, b, 0, 0, 0, 0] for a in (0, 6) for b in (0, 6)]
    return [(int(random.integers(80, 250)), widths * at, np.diag(widths)) for at in corners]


def _lattice(random: Random) -> Parts:
    """Thirty-six groups of unequal size on a lattice."""
    places = 6.5 * np.array([(x, y) for x in range(6) for y in range(6)])
    return [(int(random.integers(25, 90)), at, np.eye(2)) for at in places]


def _jumble(random: Random, size: int = 10, n_features: int = 2, room: float = 14) -> Parts:
    """Groups of any size, shape and direction, some of which overlap."""
    return [
        (
            int(random.integers(12 * n_features + 20, 300)),
            random.uniform(-room, room, n_features),
            _turn(random, n_features) * np.exp(random.uniform(-1.2, 1.2, n_features)),
        )
        for _ in range(size)
    ]


def _spikes(random: Random) -> Parts:
    """In one dimension, three narrow peaks on two broad hills."""
    peaks = [(120, np.array([x + random.random()]), np.eye(1) * 0.12) for x in (-3, 1, 12)]
    return [(500, np.zeros(1), 3 * np.eye(1)), (400, np.full(1, 14.0), 2 * np.eye(1)), *peaks]


CASES: dict[str, Callable[[Random], Parts]] = {
    "sheets": _sheets,
    "rails": _rails,
    "star": _star,
    "cores": _cores,
    "specks": _specks,
    "scales": _units,
    "lattice": _lattice,
    "jumble": _jumble,
    "jumble in 8": lambda random: _jumble(random, 8, 8, 2.5),
    "spikes": _spikes,
}


def make_case(name: str, seed: int) -> Case:
    """One draw of the case with this name in `CASES`."""
    random = np.random.default_rng(seed)
    parts = CASES[name](random)
    groups = [mean + random.normal(size=(n, len(mean))) @ factor.T for n, mean, factor in parts]
    truth = np.repeat(np.arange(len(parts)), [len(rows) for rows in groups])
    order = random.permutation(len(truth))
    return Case(np.vstack(groups)[order], truth[order])
