"""What the flow solver and the borrowing of arrays are worth, in CPU time on one thread.

    python -m benchmarks.kernels

The first table runs K-means under a capacity with the minimum-cost flow, and with the simplex
method that several limits need. The second runs rounding's local search, from the same source, with
its arrays borrowed and with numba's public ``structref``.
"""

import runpy
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
from numba.experimental import structref

import roundsman
from benchmarks.clustering import make_stops
from benchmarks.report import machine, table
from roundsman._support import compiled
from roundsman.assignment import hard
from roundsman.assignment.rounding import search

STOPS, TERRITORIES, ROUNDS = 10_000, 200, 30


@structref.register
class Fields(numba.types.StructRef):  # type: ignore[misc]
    pass


class FieldsProxy(structref.StructRefProxy):  # type: ignore[misc]
    pass


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least of three runs, of which the first may have to compile."""
    seconds = []
    for _ in range(3):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    return min(seconds)


def by_structref() -> Callable[..., float]:
    """A round of the search, compiled with nothing but numba's public interface."""
    structref.define_proxy(FieldsProxy, Fields, search._Search._fields)
    inline, itself = numba.njit(forceinline=True), numba.njit(lambda fields: fields)
    public = {"kernel": numba.njit, "kernel_part": numba.njit, "kernel_inline": inline}
    with patch.multiple(compiled, borrow=itself, **public):
        bid_round: Callable[..., float] = runpy.run_path(search.__file__)["_bid_round"]
    return bid_round


def borrowing() -> Iterator[list[object]]:
    points, demand = make_stops(STOPS)
    distances = ((points[:, None] - points[:TERRITORIES]) ** 2).sum(axis=2)
    nearest = np.ascontiguousarray(distances.argsort(axis=1)[:, :6])
    regrets = np.take_along_axis(distances, nearest, axis=1) - distances.min(axis=1)[:, None]
    values = np.column_stack([demand / demand.mean(), np.ones(STOPS)])
    upper = np.full((TERRITORIES, 1), STOPS / TERRITORIES / 0.97)
    limits, left = search.ScaledLimits(values, np.array([-np.inf]), upper), {}

    def run(name: str, bid_round: Callable[..., float], wrap: Callable[..., Any]) -> float:
        def rounds() -> None:
            state = search._make_search(
                limits, search.Choices(nearest, regrets), nearest[:, 0], None
            )
            fields = wrap(*state)
            left[name] = [bid_round(fields) for _ in range(ROUNDS)][-1]

        return ROUNDS / cpu_seconds(rounds)

    ours = run("Borrowed", search._bid_round, search._Search)
    public = run("structref", by_structref(), FieldsProxy)
    for name, rate in zip(left, (ours, public), strict=True):
        yield [name, f"{rate:.0f}", f"{rate / ours - 1:+.0%}", f"{left[name]:.3f}"]


def flow_against_simplex(n_stops: int, n_territories: int) -> list[object]:
    points, demand = make_stops(n_stops)
    capacity, start = demand.sum() / n_territories / 0.97, points[:n_territories]
    model = roundsman.KMeans(n_territories, capacity=capacity, init=start, max_iter=15, threads=1)
    flow = cpu_seconds(lambda: model.fit(points, demand=demand))
    with patch.object(hard, "solve_by_flow", vars(hard)["solve_by_simplex"]):
        simplex = cpu_seconds(lambda: model.fit(points, demand=demand))
    return [f"{n_stops:,}", n_territories, f"{flow:.2f}", f"{simplex:.2f}", f"{simplex / flow:.1f}"]


def main() -> None:
    print(machine())
    sizes = ((2_000, 20), (5_000, 100))
    rows = (flow_against_simplex(*size) for size in sizes)
    table(["Stops", "K", "Flow, seconds", "Simplex", "Ratio"], rows)
    table(["Arrays", "Rounds a second", "Against borrowed", "Excess left"], borrowing())


if __name__ == "__main__":
    main()
