"""What the lessons share: made-up stops, and single half-steps of EM."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture


class Group(NamedTuple):
    """A Gaussian cloud of stops."""

    size: int
    centre: tuple[float, float]
    spreads: tuple[float, float]  # standard deviations along its own axes
    degrees: float = 0.0  # by which those axes are turned


def scatter(groups: list[Group], seed: int) -> tuple[FloatArray, IntArray]:
    """(N, 2) stops drawn from the groups, and (N,) the group that each came from."""
    random = np.random.default_rng(seed)
    clouds = []
    for group in groups:
        cos, sin = np.cos(np.radians(group.degrees)), np.sin(np.radians(group.degrees))
        cloud = random.standard_normal((group.size, 2)) * group.spreads
        clouds.append(cloud @ np.array([[cos, sin], [-sin, cos]]) + group.centre)
    return np.vstack(clouds), np.repeat(np.arange(len(groups)), [g.size for g in groups])


def posterior(mixture: Mixture, points: FloatArray) -> FloatArray:
    """(N, K) memberships of any points, by Bayes' rule."""
    return np.asarray(softmax(mixture.log_joint(points), axis=1))


def all_memberships(history: History, index: int) -> FloatArray:
    """(N, K) the memberships of one step, in the order of the territories."""
    territories, shares = history.memberships(index, top=len(history[index].counts))
    table = np.zeros(shares.shape)
    np.add.at(table, (np.arange(len(table))[:, None], territories), shares)
    return table


def one_iteration(points: FloatArray, mixture: Mixture) -> History:
    """The core's steps from these parameters: start, E, M and E."""
    options = FitOptions(
        len(mixture.weights),
        max_iter=1,
        threads=1,
        weights_init=mixture.weights,
        means_init=mixture.means,
        covariances_init=mixture.covariances,
    )
    return fit_mixture(points, options)
