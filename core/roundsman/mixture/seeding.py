"""The means that EM starts from."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.mixture.crowding import spread_by_load
from roundsman.mixture.models import Model


def seed_means(model: Model, restart: int) -> FloatArray:
    """(K, D) stops drawn by sample weight. The order of the rows makes no difference."""
    options = model.options
    random = np.random.default_rng([options.seed, restart])
    points, weights = _pool_of_candidates(model)
    if options.init == "random":
        return _draw_at_random(points, weights, options.n_components, random)
    means = _draw_far_apart(points, weights, options.n_components, random)
    return spread_by_load(model, means, random)


def _pool_of_candidates(model: Model) -> tuple[FloatArray, FloatArray]:
    """The places, in order, with their weights. Of very many, an evenly spread share."""
    sample = model.sample
    stops = np.flatnonzero(sample.sample_weight)
    enough = max(10_000, 10 * sample.n_territories)
    if len(stops) > enough:
        in_space = sample.layout.stops.ravel()[: len(sample.points)]
        running = np.cumsum(sample.sample_weight[in_space])
        marks = (np.arange(enough) + 0.5) * (running[-1] / enough)
        stops, weights = in_space[np.searchsorted(running, marks)], np.ones(enough)
    else:
        weights = sample.sample_weight[stops]
    order = np.lexsort(sample.points[stops].T)
    points = sample.points[stops[order]]
    firsts = np.flatnonzero(np.append(True, (points[1:] != points[:-1]).any(axis=1)))
    return points[firsts], np.add.reduceat(weights[order], firsts)


def _draw(weights: FloatArray, size: int, random: np.random.Generator) -> IntArray:
    running = np.cumsum(weights)
    return np.asarray(np.searchsorted(running, (1 - random.random(size)) * running[-1]))


def _draw_at_random(
    points: FloatArray, weights: FloatArray, n_means: int, random: np.random.Generator
) -> FloatArray:
    """No place is drawn twice until all have been."""
    order = np.argsort(random.exponential(size=len(points)) / weights)
    return points[np.resize(order, n_means)]


def _draw_far_apart(
    points: FloatArray, weights: FloatArray, n_means: int, random: np.random.Generator
) -> FloatArray:
    """Greedy k-means++: draw a few by distance² from the means so far, and keep the best."""
    n_trials = 2 + int(math.log(n_means))
    chosen = [_draw(weights, 1, random)[0]]
    nearest = cdist(points[chosen], points, "sqeuclidean")[0]
    while len(chosen) < n_means:
        trials = _draw(weights * nearest if nearest.any() else weights, n_trials, random)
        outcomes = cdist(points[trials], points, "sqeuclidean")
        np.minimum(outcomes, nearest, out=outcomes)
        inertias = np.einsum("tn,n->t", outcomes, weights)
        best = np.argmax(inertias <= inertias.min() * (1 + 1e-7))  # rounding must not decide a tie
        chosen.append(trials[best])
        nearest = outcomes[best]
    return points[chosen]
