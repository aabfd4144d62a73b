"""Independent jobs, run on local threads or on a Dask cluster."""

import hashlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self, TypeVar

from roundsman._support.progress import Progress
from roundsman.errors import ClusterError

Result = TypeVar("Result")

_POLL_SECONDS = 0.2
_ANSWER_SECONDS = 4
GRACE_SECONDS = 10.0  # without a worker or an answer: time for Dask to restart a worker that died


def thread_count(threads: int | None) -> int:
    """``threads``, or else the number of cores that this process may use."""
    if threads is not None:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
    queue, progress = list(jobs), progress or Progress()

    def report(done: int) -> None:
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


def cluster_threads(executor: Executor) -> int | None:
    """How many jobs run at once if this is Dask's executor. Only a job on it can find that out."""
    return run_jobs(_ask_scheduler, [()], executor)[0]


def _ask_scheduler() -> int | None:
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    try:
        distributed.get_worker()
    except ValueError:  # which is how Dask says that this job is not on one of its workers
        return None
    return int(sum(distributed.get_client().nthreads().values()))


@contextmanager
def connect(scheduler: str | None) -> Iterator[Executor | None]:
    """An executor on the Dask scheduler at this address; None, for local threads, without one."""
    if not scheduler:
        yield None
        return
    with Cluster(scheduler) as cluster:
        yield cluster.connected()


class Cluster(Executor):
    """The Dask cluster of the scheduler at ``address``. Call `connected` before each run.

    It notices when it can no longer work. Left alone, Dask waits for ever for a worker to come
    back, and runs whatever code its workers have.
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self._client: Any = None
        self._connecting = threading.Lock()
        self._vetted: set[str] = set()
        self._working_at = 0.0  # when it was last known to work

    def connected(self) -> Self:
        """Ready for jobs, on a new connection if the last one was lost; or `ClusterError`."""
        with self._connecting:
            if self._client is None or self._client.status != "running":
                self.shutdown()
                self._client = _connect(self.address)
            try:
                self._client.wait_for_workers(1, timeout=_ANSWER_SECONDS)
            except OSError:
                raise self._trouble(self._workers()) from None
            self._working_at = time.monotonic()
            self.check()
        return self

    def check(self) -> None:
        """Raise `ClusterError` if jobs that are waiting would never end, or run on other code."""
        workers = self._workers()
        if workers:
            self._vet(sorted(workers - self._vetted))
            self._working_at = time.monotonic()
        elif time.monotonic() - self._working_at > GRACE_SECONDS:
            raise self._trouble(workers)

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        if self._client is None or self._client.status != "running":
            raise self._trouble(None)
        self._working_at = time.monotonic()
        future: Future[Result] = self._client.get_executor(pure=False).submit(fn, *args, **kwargs)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Close the connection. The cluster runs on."""
        client, self._client = self._client, None
        if client is not None:
            client.close()

    def _workers(self) -> set[str] | None:
        """Their addresses, or None if the scheduler does not answer."""
        client = self._client
        if client is None or client.status != "running":
            return None
        try:
            return set(client.nthreads(callback_timeout=_ANSWER_SECONDS))
        except OSError:
            return None

    def _vet(self, workers: list[str]) -> None:
        builds = self._client.run(_build, workers=workers, on_error="return") if workers else {}
        for worker, build in builds.items():
            if build != _build() and not isinstance(build, OSError):  # or it has just died
                theirs = f"has {build}" if isinstance(build, str) else "lacks it, or has an old one"
                raise ClusterError(
                    f"This is Roundsman {_build()}, but the Dask worker at {worker} {theirs}. "
                    "Install the same version on every worker, and restart them."
                )
        self._vetted.update(workers)

    def _trouble(self, workers: set[str] | None) -> ClusterError:
        said = f"The Dask scheduler at {self.address}"
        if workers is None:
            return ClusterError(f"{said} was lost. Start it again, and run again.")
        return ClusterError(f"{said} has no workers. Start one with: dask worker {self.address}")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            "A scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    try:
        return Client(address, timeout=_ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address} ({error}). Start one with 'dask scheduler' "
            "and give the address that it prints, or leave the scheduler out to run here."
        ) from None


@cache
def _build() -> str:
    """The version with a digest of the code, since two clones of one version may differ."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"), key=lambda path: path.parts)
    code = "".join(path.read_text(encoding="utf-8") for path in sources)
    return f"{version('roundsman')} (code {hashlib.sha256(code.encode()).hexdigest()[:8]})"
