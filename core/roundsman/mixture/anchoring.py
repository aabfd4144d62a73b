"""Starting means that heed the stops whose place is known: pinned, kept or labelled."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints


def anchored_means(
    points: FloatArray,
    tied: IntArray,
    owners: IntArray,
    options: FitOptions,
    limits: Constraints,
    typical: bool = True,
) -> FloatArray:
    """(K, D) means. A territory starts among the stops that are tied to its owner, if any are.

    ``tied`` (N,) is each stop's owner, or −1, and ``owners`` (K,) each territory's. Labelled stops
    are ``typical`` of their cluster. Pinned ones need not be, so they draw a territory from its
    free centre only by their share of its stops.
    """
    anchors: dict[int, FloatArray] = {}
    counts = np.zeros(len(owners))
    for owner in np.intersect1d(tied, owners):
        own, territories = points[tied == owner], np.flatnonzero(owners == owner)
        centres = _centres(own, options, min(len(territories), len(own)), Constraints())
        anchors.update(zip(territories.tolist(), centres, strict=False))
        counts[territories] = len(own) / len(centres)
    anchored = np.array(list(anchors), dtype=np.int64)
    places = np.reshape(list(anchors.values()), (len(anchors), points.shape[1]))
    others = 0.0 if typical else np.count_nonzero(tied < 0) / len(owners)
    shares = (counts[anchored] / (counts[anchored] + others))[:, None]
    means = np.empty((len(owners), points.shape[1]))
    if len(anchors) < len(owners) or others:
        # Each anchor takes the place of the free centre that is nearest to it.
        free = _centres(points, options, len(owners), limits)
        _, taken = linear_sum_assignment(shares * cdist(places, free, "sqeuclidean"))
        means[np.delete(np.arange(len(owners)), anchored)] = np.delete(free, taken, axis=0)
        places = shares * places + (1 - shares) * free[taken]
    means[anchored] = places
    return means


def _centres(
    points: FloatArray, options: FitOptions, n_centres: int, limits: Constraints
) -> FloatArray:
    if n_centres == 1:
        return np.array([points.mean(axis=0)])
    quick = replace(options.for_start(n_centres), max_iter=5)
    return np.array(fit_mixture(points, quick, limits)[-1].mixture.means)
