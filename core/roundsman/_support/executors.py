"""Independent jobs, run on local threads or on a Dask cluster."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from roundsman._support.progress import Progress
from roundsman.errors import InputError

Result = TypeVar("Result")

_CONNECT_SECONDS = 4
_POLL_SECONDS = 0.2


def thread_count(threads: int | None) -> int:
    """``threads``, or else the number of cores that this process may use."""
    if threads is not None:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cluster_threads(executor: Executor) -> int | None:
    """How many jobs run at once if this is Dask's executor. Only a job on it can find that out."""
    return executor.submit(_ask_scheduler).result()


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
                future.result()
    finally:
        for future in pending:
            future.cancel()
    return [future.result() for future in futures]


@contextmanager
def connect(scheduler: str | None) -> Iterator[Executor | None]:
    """An executor on the Dask scheduler at this address; None, for local threads, without one."""
    if not scheduler:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "A scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with 'dask scheduler' "
            "and give the address that it prints, or leave the scheduler out to run here."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {scheduler} has no workers. "
                f"Start one with: dask worker {scheduler}"
            ) from None
        yield client.get_executor(pure=False)
