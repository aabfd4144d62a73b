"""Clustering speed beside scikit-learn and k-means-constrained.

    python -m benchmarks.clustering [--rows 1,2] [--threads N]

Both sides get the same stops, start and threads. The stops are drawn from a seeded mixture. The
peers come with the ``bench`` extra.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import cluster, mixture
from threadpoolctl import threadpool_limits

import roundsman
from benchmarks.report import machine, table
from roundsman._support.arrays import FloatArray
from roundsman._support.executors import thread_count

FILL = 0.97
Row = tuple[str, float, float, str]  # the work, the peer's seconds, ours, and how results agree


def make_stops(n_stops: int, n_features: int = 2) -> tuple[FloatArray, FloatArray]:
    """Forty overlapping towns of unequal size in a region 100 wide, with demands from 1 to 20."""
    random = np.random.default_rng(0)
    centres, sizes = random.uniform(0, 100, (40, n_features)), random.uniform(2, 9, (40, 1))
    if n_features > 2:
        sizes *= 4  # or no two towns would overlap, and most of the work could be skipped
    towns = random.integers(0, 40, n_stops)
    points = centres[towns] + sizes[towns] * random.normal(size=(n_stops, n_features))
    return points, random.integers(1, 21, n_stops).astype(np.float64)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The best of some runs."""
    best = np.inf
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - started)
    return best


def gmm_iteration(
    n_stops: int, n_features: int, n_territories: int, limited: bool, threads: int
) -> Row:
    """The time that further iterations add to a fit of two, so that set-up is left out."""
    points, demand = make_stops(n_stops, n_features)
    variance = points.var(axis=0).mean() / n_territories ** (2 / n_features)
    start = {
        "n_components": n_territories,
        "means_init": points[:n_territories],
        "weights_init": np.full(n_territories, 1 / n_territories),
        "precisions_init": np.tile(np.eye(n_features) / variance, (n_territories, 1, 1)),
        "init_params": "random_from_data",
        "reg_covar": 0.0,
        "tol": 0.0,
    }
    capacity = demand.sum() / n_territories / FILL if limited else None
    theirs = mixture.GaussianMixture(**start)
    ours = roundsman.GaussianMixture(threads=threads, capacity=capacity).set_params(**start)

    def each(model: Any, more: int, repeats: int, **fit: Any) -> float:
        def fit_for(iterations: int) -> float:
            return seconds(
                partial(model.set_params(max_iter=iterations).fit, points, **fit), repeats
            )

        short = fit_for(2)
        return (fit_for(2 + more) - short) / more

    peer, own = each(theirs, 4, 1), each(ours, 30, 2, demand=demand)
    work = f"GMM iteration, {n_stops:,} × {n_features}, K={n_territories}"
    if limited:
        fullest = ours.loads_.max() * FILL / ours.loads_.mean()
        return f"{work}, {FILL:.0%} fill (peer: no limit)", peer, own, f"fullest {fullest:.2%}"
    apart = ours.set_params(max_iter=6).fit(points).score(points) / theirs.score(points) - 1
    return work, peer, own, f"log-likelihoods {abs(apart):.0e} apart"


def plain_kmeans(threads: int) -> Row:
    points, _ = make_stops(1_000_000)
    theirs = cluster.KMeans(100, init=points[:100], n_init=1)
    ours = roundsman.KMeans(100, init=points[:100], threads=threads)
    peer, own = seconds(partial(theirs.fit, points)), seconds(partial(ours.fit, points), 2)
    apart = abs(ours.inertia_ / theirs.inertia_ - 1)
    agreement = f"{theirs.n_iter_} and {ours.n_iter_} iterations, inertias {apart:.0e} apart"
    return "K-means, whole fit, 1,000,000 × 2, K=100", peer, own, agreement


def limited_kmeans(threads: int) -> Row:
    from k_means_constrained import KMeansConstrained

    points, _ = make_stops(10_000)
    most = int(1.05 * len(points) / 40)
    peer = own = peer_inertia = own_inertia = 0.0
    for seed in range(5):
        start = cluster.kmeans_plusplus(points, 40, random_state=seed)[0]
        theirs = KMeansConstrained(40, size_max=most, init=start.copy(), n_init=1, n_jobs=threads)
        ours = roundsman.KMeans(40, capacity=most, init=start, threads=threads)
        peer += seconds(partial(theirs.fit, points))
        own += seconds(partial(ours.fit, points), 2)
        assert np.bincount(ours.labels_).max() <= most
        peer_inertia, own_inertia = peer_inertia + theirs.inertia_, own_inertia + ours.inertia_
    work = "K-means, sizes 5% above even, 10,000 × 2, K=40, five seeds (peer: k-means-constrained)"
    return work, peer, own, f"mean inertia {own_inertia / peer_inertia - 1:+.2%}"


SPEED: tuple[Callable[[int], Row], ...] = (
    partial(gmm_iteration, 100_000, 2, 50, False),
    partial(gmm_iteration, 20_000, 2, 200, False),
    partial(gmm_iteration, 100_000, 10, 20, False),
    plain_kmeans,
    limited_kmeans,
    partial(gmm_iteration, 100_000, 2, 50, True),
)


def speed_rows(numbers: list[int], threads: int) -> Iterator[tuple[str, ...]]:
    for number in numbers:
        with threadpool_limits(threads):
            work, peer, own, agreement = SPEED[number - 1](threads)
        yield work, f"{peer * 1e3:,.0f} ms", f"{own * 1e3:,.1f} ms", f"{peer / own:.1f}", agreement


def warm_up() -> None:
    """Compile, or load what is compiled, before any clock starts."""
    warnings.simplefilter("ignore")
    points, demand = make_stops(600)
    for estimator in (roundsman.GaussianMixture, roundsman.KMeans):
        estimator(6, capacity=demand.sum() / 6 / 0.995, max_iter=2).fit(points, demand=demand)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="1,2,3,4,5,6", help="which rows of the table")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    arguments = parser.parse_args()
    print(f"{machine()}, {arguments.threads} threads")
    warm_up()
    rows = speed_rows([int(row) for row in arguments.rows.split(",")], arguments.threads)
    table(["Work", "Peer", "Roundsman", "Times faster", "Agreement"], rows)


if __name__ == "__main__":
    main()
