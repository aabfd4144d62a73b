"""The means that EM starts from: k-means++, random stops, even slices of the load, or pins.

k-means++ spreads means over the area; a capacity wants them where the load is. EM mends a local
mismatch in a few steps. In a city whose centre needs hundreds of territories it would take
thousands, and meanwhile the prices would push stops far from home. There the load is sliced.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.progress import Progress
from roundsman.assignment.sample import Sample, make_sample
from roundsman.mixture.em import em_steps
from roundsman.mixture.history import record
from roundsman.mixture.models.base import Model, tightest
from roundsman.mixture.models.gaussian import KMeansModel
from roundsman.mixture.models.noise import NoiseModel
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.model.constraints import Constraints

# The share of the load that does not fit its nearest mean, times √K, is roughly how many
# territories' widths the prices would have to push it. EM is left to mend this many.
MENDABLE = 1.5
POOL = 10_000  # places that seeds are drawn from
STOPS_PER_MEAN = 200  # enough to place a cut


def starting_mixture(model: Model, restart: int, progress: Progress) -> Mixture:
    """The parameters from which this restart of EM sets out."""
    if model.options.start is not None:
        return model.adopted(model.options.start)
    if isinstance(model, NoiseModel):
        return model.with_noise(starting_mixture(model.without_outliers(), restart, progress))
    return model.initial_mixture(_with_held(model, _starting_means(model, restart, progress)))


def n_starts(model: Model) -> int:
    """How many runs to make: only one if every restart would begin alike."""
    options = model.options
    all_pinned = np.isin(np.arange(options.n_components), _pins(model)).all()
    given = options.means_init is not None or options.start is not None
    return 1 if given or all_pinned else options.n_init


def _starting_means(model: Model, restart: int, progress: Progress) -> FloatArray:
    """(K, D) the means that are given, or else seeds. The order of the rows makes no difference."""
    options, sample = model.options, model.sample
    given = options.restart_means[restart] if options.restart_means else options.means_init
    if given is not None:
        return np.array(given, dtype=np.float64)
    tied = _pins(model)
    if (tied >= 0).any():
        rows, owners = np.flatnonzero(sample.sample_weight), np.arange(options.n_components)
        limits = Constraints(sample.constraints.limits).among(rows, len(tied))
        seeded = replace(options, seed=options.seed + restart)
        return anchored_means(sample.points[rows], tied[rows], owners, seeded, limits)
    if options.init == "kmeans":
        loose = replace(options.for_start(options.n_components), tol=1e-4)
        return _kmeans_means(KMeansModel(sample, loose), restart, progress)
    random = np.random.default_rng([options.seed, restart])
    points, weights = pool_of_candidates(sample, sample.sample_weight)
    if options.init == "random":  # no place is drawn twice until all have been
        order = np.argsort(random.exponential(size=len(points)) / weights)
        return points[np.resize(order, options.n_components)]
    means = kmeans_plus_plus(points, weights, options.n_components, random)
    return spread_by_load(model, means, random)


def _with_held(model: Model, means: FloatArray) -> FloatArray:
    """Each held mean takes the place of the nearest seed, unless the seeds' order has a meaning."""
    options, means = model.options, np.array(means)
    ordered = options.means_init is not None or options.restart_means
    placed = np.zeros(len(means), dtype=bool)
    for territory, place in options.held_means.items():
        if not (ordered or model.sample.constraints.bans):
            gaps = np.square(means[:, : len(place)] - place).sum(axis=1)
            nearest = int(np.where(placed, np.inf, gaps).argmin())
            means[[territory, nearest]] = means[[nearest, territory]]
        means[territory, : len(place)], placed[territory] = place, True
    return means


def _kmeans_means(model: KMeansModel, restart: int, progress: Progress) -> FloatArray:
    """(K, D) where K-means takes its seeds."""
    steps = em_steps(model, starting_mixture(model, restart, progress), model.no_prices)
    return record(steps, model.options, progress)[-1].mixture.means


def pool_of_candidates(sample: Sample, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The places, in order, with their summed ``weights``. Of very many, an evenly spread share."""
    stops = np.flatnonzero(weights)
    enough = max(POOL, 10 * sample.n_territories)
    if len(stops) > enough:
        in_space = sample.layout.stops.ravel()[: len(sample.points)]
        running = np.cumsum(weights[in_space])
        marks = (np.arange(enough) + 0.5) * (running[-1] / enough)
        stops, weights = in_space[np.searchsorted(running, marks)], np.ones(enough)
    else:
        weights = weights[stops]
    order = np.lexsort(sample.points[stops].T)
    points = sample.points[stops[order]]
    firsts = np.flatnonzero(np.append(True, (points[1:] != points[:-1]).any(axis=1)))
    return points[firsts], np.add.reduceat(weights[order], firsts)


def _draw(weights: FloatArray, size: int, random: np.random.Generator) -> IntArray:
    running = np.cumsum(weights)
    return np.asarray(np.searchsorted(running, (1 - random.random(size)) * running[-1]))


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
    return np.array(_slice(sample.points[stops], claims[stops], capacities, random))


def _slice(
    points: FloatArray, claims: FloatArray, capacities: FloatArray, random: np.random.Generator
) -> list[FloatArray]:
    """Cut the stops roughly across their length, in proportion to the two sides' capacities."""
    centre = points.mean(axis=0)
    if len(capacities) == 1 or len(points) == 1:
        return [centre] * len(capacities)
    offsets, direction = points - centre, random.normal(size=len(centre))
    for _ in range(2):  # each round turns it towards the longest axis
        direction = offsets.T @ (offsets @ direction)
        direction /= np.abs(direction).max() or 1.0
    order = np.argsort(offsets @ direction, kind="stable")
    half, running = len(capacities) // 2, np.cumsum(claims[order])
    wanted = running[-1] * capacities[:half].sum() / capacities.sum()
    cut = min(np.searchsorted(running, wanted * (1 - 1e-9)) + 1, len(order) - 1)
    near, far = order[:cut], order[cut:]
    centres = _slice(points[near], claims[near], capacities[:half], random)
    return centres + _slice(points[far], claims[far], capacities[half:], random)


def _pins(model: Model) -> IntArray:
    """(N,) the territory that each stop of some weight is pinned to, or −1. Empty if unused."""
    sample = model.sample
    if not (model.options.start_at_pins and sample.constraints.bans):
        return np.empty(0, dtype=np.int64)
    tied = sample.constraints.pinned(len(sample.points), sample.n_territories)
    return np.where(sample.sample_weight > 0, tied, -1)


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


def _centres(points: FloatArray, options: FitOptions, k: int, limits: Constraints) -> FloatArray:
    """(k, D) after a few iterations of K-means."""
    if k == 1:
        return np.array([points.mean(axis=0)])
    sample = replace(make_sample(points, k, threads=options.threads), constraints=limits)
    return _kmeans_means(
        KMeansModel(sample, replace(options.for_start(k), max_iter=5)), 0, Progress()
    )
