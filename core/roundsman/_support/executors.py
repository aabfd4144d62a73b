"""Independent jobs, run on local threads or on a Dask cluster."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from roundsman._support.cluster import Cluster
from roundsman._support.progress import Progress
from roundsman.errors import ClusterError

Result = TypeVar("Result")

_POLL_SECONDS = 0.2


def thread_count(threads: int | None) -> int:
    """``threads``, or else the number of cores that this process may use."""
    if threads is not None:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cluster_threads(executor: Executor) -> int | None:
    """How many jobs run at once if this is Dask's executor. Only a job on it can find that out."""
    return run_jobs(_ask_scheduler, [()], executor)[0]


def _ask_scheduler() -> int | None:
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # not on a worker
            distributed.get_worker()
            return int(sum(distributed.get_client().nthreads().values()))
    return None


def run_jobs(
    function: Callable[..., Result],
    jobs: Iterable[tuple[Any, ...]],
    executor: Executor | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    stage: str = "",
) -> list[Result]:
    """``function(*job)`` for each job, in the jobs' order whichever ends first.

    With an ``executor`` that runs in other processes, the function and the jobs must pickle.
    """
    queue = list(jobs)

    def report(done: int) -> None:
        if progress is not None:
            progress.report(stage, done / len(queue))

    if executor is not None:
        return _gather(executor, function, queue, report)
    workers = min(thread_count(threads), len(queue))
    if workers > 1:
        with ThreadPoolExecutor(workers) as pool:
            return _gather(pool, function, queue, report)
    results: list[Result] = []
    for job in queue:
        report(len(results))
        results.append(function(*job))
    return results


def _gather(
    executor: Executor,
    function: Callable[..., Result],
    jobs: list[tuple[Any, ...]],
    report: Callable[[int], None],
) -> list[Result]:
    futures = [executor.submit(function, *job) for job in jobs]
    pending = set(futures)
    try:
        while pending:
            report(len(futures) - len(pending))
            done, pending = wait(pending, _POLL_SECONDS, FIRST_COMPLETED)
            for future in done:
                _raise_failure(future)
            if isinstance(executor, Cluster) and not done:
                executor.check()
    finally:
        for future in pending:
            future.cancel()
    return [future.result() for future in futures]


def _raise_failure(future: Future[Any]) -> None:
    if future.cancelled():  # which is how Dask tells of a scheduler that is gone
        raise ClusterError(
            "The Dask scheduler was lost, or called the work off. Check it, and run again."
        )
    distributed = sys.modules.get("distributed")
    if distributed and isinstance(future.exception(), distributed.KilledWorker):
        raise ClusterError(
            "One Dask worker after another died on the same job. Give them more memory."
        )
    future.result()


@contextmanager
def connect(scheduler: str | None) -> Iterator[Executor | None]:
    """An executor on the Dask scheduler at this address; None, for local threads, without one."""
    if not scheduler:
        yield None
        return
    with Cluster(scheduler) as cluster:
        yield cluster.connected()
