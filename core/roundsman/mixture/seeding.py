"""The means that EM starts from: k-means++, random stops, or even slices of the load.

k-means++ spreads means over the area; a capacity wants them where the load is. EM mends a local
mismatch in a few steps. In a city whose centre needs hundreds of territories it would take
thousands, and meanwhile the prices would push stops far from home. There the load is sliced.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.mixture.models.base import Model, tightest

# The share of the load that does not fit its nearest mean, times √K, is roughly how many
# territories' widths the prices would have to push it. EM is left to mend this many.
MENDABLE = 1.5
STOPS_PER_MEAN = 200  # enough to place a cut


def seed_means(model: Model, restart: int) -> FloatArray:
    """(K, D) stops drawn by sample weight. The order of the rows makes no difference."""
    options = model.options
    random = np.random.default_rng([options.seed, restart])
    points, weights = _pool_of_candidates(model)
    if options.init == "random":
        return _draw_at_random(points, weights, options.n_components, random)
    means = kmeans_plus_plus(points, weights, options.n_components, random)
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


def kmeans_plus_plus(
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


def spread_by_load(model: Model, means: FloatArray, random: np.random.Generator) -> FloatArray:
    """These means if little load lacks room near them, or else the centres of even slices of it."""
    sample, n_territories = model.free_sample, len(means)
    limit = tightest(model.sample.limits)
    if limit is None:
        return means
    capacities = limit.upper_for(np.arange(n_territories))
    needs = limit.values / capacities.mean()
    cells = sample.rank(model.distances(means), np.empty((0, n_territories)), 1).territories[:, 0]
    fills = np.bincount(cells, needs, n_territories)
    if np.maximum(fills - 1, 0).sum() / np.sqrt(n_territories) <= MENDABLE:
        return means
    # The room that the load leaves over stays where k-means++ put it.
    room = np.maximum(1 - fills, 0) + 1e-9
    spare = room * max(n_territories - needs.sum(), 1e-6) / room.sum()
    claims = needs + spare[cells] / np.bincount(cells)[cells]
    stride = max(np.count_nonzero(sample.sample_weight) // (STOPS_PER_MEAN * n_territories), 1)
    stops = np.flatnonzero(sample.sample_weight)[::stride]
    return np.array(_slice(sample.points, claims, stops, capacities, random))


def _slice(
    points: FloatArray,
    claims: FloatArray,
    stops: IntArray,
    capacities: FloatArray,
    random: np.random.Generator,
) -> list[FloatArray]:
    """Cut the stops roughly across their length, in proportion to the two sides' capacities."""
    own = points[stops]
    centre = own.mean(axis=0)
    if len(capacities) == 1 or len(stops) == 1:
        return [centre] * len(capacities)
    own -= centre
    direction = random.normal(size=len(centre))
    for _ in range(2):  # each round turns it towards the longest axis
        direction = own.T @ (own @ direction)
        direction /= np.abs(direction).max() or 1.0
    stops = stops[np.argsort(own @ direction, kind="stable")]
    half, running = len(capacities) // 2, np.cumsum(claims[stops])
    wanted = running[-1] * capacities[:half].sum() / capacities.sum()
    cut = min(np.searchsorted(running, wanted * (1 - 1e-9)) + 1, len(stops) - 1)
    near = _slice(points, claims, stops[:cut], capacities[:half], random)
    return near + _slice(points, claims, stops[cut:], capacities[half:], random)
