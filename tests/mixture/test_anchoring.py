"""Where EM starts when some stops are tied to a territory."""

import numpy as np
import pytest

from roundsman.mixture.options import FitOptions
from roundsman.mixture.seeding import anchored_means
from roundsman.model.constraints import Constraints

TOWNS = np.array([(0.0, 0), (100, 0), (100, 60), (0, 60)])
TOWN_OF = np.repeat(np.arange(4), 100)
POINTS = np.random.default_rng(0).normal(TOWNS[TOWN_OF])


def start(tied, typical):
    return anchored_means(POINTS, tied, np.arange(4), FitOptions(4), Constraints(), typical)


def test_scattered_pins_leave_a_territory_on_every_town():
    tied = np.full(400, -1)
    tied[[0, 200, 1, 201, 100, 300, 101, 301]] = [0, 0, 1, 1, 2, 2, 3, 3]  # opposite corners
    gaps = np.linalg.norm(start(tied, typical=False)[:, None] - TOWNS, axis=2)
    assert gaps.min(axis=0).max() < 3
    assert start(tied, typical=True) == pytest.approx(np.tile((50, 30), (4, 1)), abs=3)


def test_one_pin_gives_its_territory_that_town():
    tied = np.full(400, -1)
    tied[[0, 100, 200, 300]] = [2, 0, 3, 1]
    assert start(tied, typical=False)[[2, 0, 3, 1]] == pytest.approx(TOWNS, abs=0.5)


def test_where_every_stop_is_tied_the_means_are_their_own():
    tied = np.arange(400) % 4
    own = [POINTS[tied == territory].mean(axis=0) for territory in range(4)]
    assert start(tied, typical=False) == pytest.approx(np.array(own))
