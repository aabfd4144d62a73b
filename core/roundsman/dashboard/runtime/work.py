"""Long work on a thread of its own, so that it outlives a rerun and can be called off.

Each session keeps its own jobs. A job has a name, which says what kind of work it is, and a key,
which says what it was given. Asking for a name with a new key cancels the job that it outdates.
"""

import threading
import time
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Executor
from contextlib import ExitStack
from typing import Any, Generic, TypeVar

import streamlit as st
from numba.core import event

from roundsman._support import executors
from roundsman._support.progress import Progress, Report
from roundsman.dashboard.runtime import serving

T = TypeVar("T")

_KEPT_PER_NAME = 4
_QUIET_SECONDS = 0.35  # quicker work shows no progress bar, which would only flicker
_POLL_SECONDS = 0.2
_COMPILING = (
    "Compiling the solver for this computer. That happens once and takes up to half a minute; "
    "later starts are quick."
)


class _Compiler(event.Listener):  # type: ignore[misc]
    """Hears from numba when it compiles, so that a wait can say why."""

    depth = 0
    last_busy = -float("inf")

    def on_start(self, _: object) -> None:
        self.depth += 1

    def on_end(self, _: object) -> None:
        self.depth -= 1
        self.last_busy = time.monotonic()

    @property
    def busy(self) -> bool:
        return self.depth > 0 or time.monotonic() - self.last_busy < 0.5


_connections = ExitStack()  # open for as long as the server runs
_compiler = _Compiler()
event.register("numba:compile", _compiler)


class Task(Generic[T]):
    """``function(progress)``, started at once."""

    def __init__(self, function: Callable[[Progress], T]) -> None:
        self.latest: Report | None = None
        self.bests: list[tuple[float, float]] = []  # seconds since the first, and the objective
        self.progress = Progress(self._hear)
        self.finished = threading.Event()
        self.error: Exception | None = None
        self._first_best = 0.0
        threading.Thread(target=self._work, args=(function,), daemon=True).start()

    def outcome(self) -> T:
        """The result, once there is one. Raises what the function raised."""
        self.finished.wait()
        if self.error is not None:
            raise self.error
        return self._result

    def _work(self, function: Callable[[Progress], T]) -> None:
        try:
            self._result = function(self.progress)
        except Exception as error:
            self.error = error
        finally:
            self.finished.set()

    def _hear(self, report: Report) -> None:
        self.latest = report
        if report.best is not None:
            now = time.monotonic()
            self._first_best = self._first_best if self.bests else now
            self.bests.append((now - self._first_best, report.best))


class Jobs:
    """The running jobs and the last few finished ones. Dropping it cancels what still runs."""

    def __init__(self) -> None:
        self._by_name: dict[str, dict[Hashable, Task[Any]]] = {}
        weakref.finalize(self, _cancel_all, self._by_name)

    def find(self, name: str, key: Hashable) -> Task[Any] | None:
        return self._by_name.get(name, {}).get(key)

    def start(
        self,
        name: str,
        key: Hashable,
        function: Callable[[Progress], T],
        kept: int = _KEPT_PER_NAME,
    ) -> Task[T]:
        """The job with this name and key, started now unless it is known."""
        jobs = self._by_name.setdefault(name, {})
        job = jobs.pop(key, None)
        _cancel_running(jobs)
        jobs[key] = job or Task(function)
        for oldest in list(jobs)[:-kept]:
            del jobs[oldest]
        return jobs[key]

    def cancel(self) -> None:
        """Call off whatever still runs."""
        _cancel_all(self._by_name)


def _cancel_all(by_name: dict[str, dict[Hashable, Task[Any]]]) -> None:
    for jobs in list(by_name.values()):
        _cancel_running(jobs)


def _cancel_running(jobs: dict[Hashable, Task[Any]]) -> None:
    for key, job in list(jobs.items()):
        if not job.finished.is_set():
            job.progress.cancel()
            jobs.pop(key, None)


def jobs() -> Jobs:
    """This session's jobs."""
    if "roundsman.jobs" not in st.session_state:
        st.session_state["roundsman.jobs"] = Jobs()
    known: Jobs = st.session_state["roundsman.jobs"]
    return known


def run(
    name: str,
    key: Hashable,
    function: Callable[[Progress], T],
    label: str,
    watch: Callable[[Task[T]], Callable[[], None]] | None = None,
    kept: int = _KEPT_PER_NAME,
) -> T:
    """``function(progress)``, with a progress bar while it lasts. It must not call Streamlit.

    ``watch`` may draw more under the bar. It is called once, and what it returns at every poll.
    """
    job = jobs().start(name, key, function, kept)
    place = st.empty()
    if not job.finished.wait(_QUIET_SECONDS):
        with place.container(border=True, key=f"working-{name}-{abs(hash(key))}"):
            bar = st.empty()
            redraw = watch(job) if watch else None
        while not job.finished.is_set():
            bar.progress(job.latest.fraction if job.latest else 0.0, _status(job, label))
            if redraw:
                redraw()
            job.finished.wait(_POLL_SECONDS)
        place.empty()
    return job.outcome()


def result(name: str, key: Hashable) -> Any | None:
    """What a finished job gave, or None. Starts nothing."""
    job = jobs().find(name, key)
    return job.outcome() if job and job.finished.is_set() and job.error is None else None


def executor() -> Executor | None:
    """The Dask cluster that the dashboard was started with, if any."""
    address = serving.scheduler_address()
    return _connect(address) if address else None


@st.cache_resource(show_spinner="Connecting to the Dask scheduler")
def _connect(address: str) -> Executor | None:
    return _connections.enter_context(executors.connect(address))


def _status(job: Task[Any], label: str) -> str:
    if _compiler.busy:
        return _COMPILING
    return f"{job.latest.stage if job.latest and job.latest.stage else label}…"
