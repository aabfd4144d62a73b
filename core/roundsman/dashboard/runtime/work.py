"""Long work on a thread of its own, so that it outlives a rerun and can be called off.

Each session keeps its own tasks. A task has a name, which says what kind of work it is, and a key,
which says what it was given. Asking for a name with a new key cancels the task that it outdates.
"""

import threading
import time
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Executor
from typing import Any, Generic, TypeVar

import streamlit as st

from roundsman._support.cluster import Cluster
from roundsman._support.compiled.caching import COMPILING, is_compiling
from roundsman._support.progress import Progress, Report
from roundsman.dashboard.runtime import serving

T = TypeVar("T")

_KEPT_PER_NAME = 4
_QUIET_SECONDS = 0.35  # quicker work shows no progress bar, which would only flicker
_POLL_SECONDS = 0.2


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


Watcher = Callable[[Task[T]], Callable[[], None]]


class Tasks:
    """The running tasks and the last few finished ones. Dropping it cancels what still runs."""

    def __init__(self) -> None:
        self._by_name: dict[str, dict[Hashable, Task[Any]]] = {}
        weakref.finalize(self, _cancel_all, self._by_name)

    def find(self, name: str, key: Hashable) -> Task[Any] | None:
        return self._by_name.get(name, {}).get(key)

    def result(self, name: str, key: Hashable) -> Any | None:
        """What a finished task gave, or None. Starts nothing."""
        task = self.find(name, key)
        return task.outcome() if task and task.finished.is_set() and task.error is None else None

    def start(
        self,
        name: str,
        key: Hashable,
        function: Callable[[Progress], T],
        kept: int = _KEPT_PER_NAME,
    ) -> Task[T]:
        """The task with this name and key, started now unless it is known."""
        tasks = self._by_name.setdefault(name, {})
        task = tasks.pop(key, None)
        _cancel_running(tasks)
        tasks[key] = task or Task(function)
        for oldest in list(tasks)[:-kept]:
            del tasks[oldest]
        return tasks[key]

    def cancel(self) -> None:
        """Call off whatever still runs."""
        _cancel_all(self._by_name)

    def forget_failures(self) -> None:
        """Have what failed tried again: a cluster may be back, or a rule on another line."""
        for tasks in self._by_name.values():
            for key in [key for key, task in tasks.items() if task.error is not None]:
                del tasks[key]


def _cancel_all(by_name: dict[str, dict[Hashable, Task[Any]]]) -> None:
    for tasks in list(by_name.values()):
        _cancel_running(tasks)


def _cancel_running(tasks: dict[Hashable, Task[Any]]) -> None:
    for key, task in list(tasks.items()):
        if not task.finished.is_set():
            task.progress.cancel()
            tasks.pop(key, None)


def tasks() -> Tasks:
    """This session's tasks."""
    if "roundsman.tasks" not in st.session_state:
        st.session_state["roundsman.tasks"] = Tasks()
    known: Tasks = st.session_state["roundsman.tasks"]
    return known


def run(
    name: str,
    key: Hashable,
    function: Callable[[Progress], T],
    label: str,
    watch: Watcher[T] | None = None,
    kept: int = _KEPT_PER_NAME,
) -> T:
    """``function(progress)``, with a progress bar while it lasts. It must not call Streamlit.

    ``watch`` may draw more under the bar. It is called once, and what it returns at every poll.
    """
    task = tasks().start(name, key, function, kept)
    place = st.empty()
    if not task.finished.wait(_QUIET_SECONDS):
        with place.container(border=True, key=f"working-{name}-{abs(hash(key))}"):
            bar = st.empty()
            redraw = watch(task) if watch else None
        while not task.finished.is_set():
            bar.progress(task.latest.fraction if task.latest else 0.0, _status(task, label))
            if redraw:
                redraw()
            task.finished.wait(_POLL_SECONDS)
        place.empty()
    return task.outcome()


def executor() -> Executor | None:
    """The Dask cluster that the dashboard was started with, if any."""
    address = serving.scheduler_address()
    if address is None:
        return None
    with st.spinner("Connecting to the Dask scheduler"):
        return _cluster(address).connected()


@st.cache_resource(show_spinner=False)
def _cluster(address: str) -> Cluster:
    return Cluster(address)


def _status(task: Task[Any], label: str) -> str:
    if is_compiling():
        return COMPILING
    return f"{task.latest.stage if task.latest and task.latest.stage else label}…"
