"""Long work on a thread of its own, so that it outlives a rerun and can be called off.

Each session keeps its own tasks. A task has a name, which says what kind of work it is, and a key,
which says what it was given. Asking for a name with a new key cancels the task that it outdates.
"""

import os
import threading
import time
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, Future, wait
from typing import Any, TypeVar

import streamlit as st

from roundsman._support.compiled.caching import COMPILING, is_compiling
from roundsman._support.executors import Cluster
from roundsman._support.progress import Progress, Report
from roundsman.dashboard.serving import SCHEDULER_VARIABLE

T = TypeVar("T")

_KEPT = 4  # finished tasks of each name
_QUIET_SECONDS = 0.35  # quicker work shows no progress bar, which would only flicker
_POLL_SECONDS = 0.2


class Task(Future[T]):
    """``function(progress)``, started at once."""

    def __init__(self, function: Callable[[Progress], T]) -> None:
        super().__init__()
        self.latest = Report("", 0.0)
        self.bests: list[tuple[float, float]] = []  # seconds since the first, and the objective
        self.progress = Progress(self._hear)
        self._first_best = 0.0
        threading.Thread(target=self._work, args=(function,), daemon=True).start()

    def _work(self, function: Callable[[Progress], T]) -> None:
        try:
            self.set_result(function(self.progress))
        except BaseException as error:  # whoever waits must be told, however the function ended
            self.set_exception(error)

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
        self._tasks: dict[tuple[str, Hashable], Task[Any]] = {}  # the one asked for last is last
        weakref.finalize(self, _cancel_running, self._tasks)

    def find(self, name: str, key: Hashable) -> Task[Any] | None:
        return self._tasks.get((name, key))

    def result(self, name: str, key: Hashable) -> Any | None:
        """What a finished task gave, or None. Starts nothing."""
        task = self.find(name, key)
        return task.result() if task and task.done() and task.exception() is None else None

    def start(
        self, name: str, key: Hashable, function: Callable[[Progress], T], kept: int = _KEPT
    ) -> Task[T]:
        """The task with this name and key, started now unless it is known."""
        known = self._tasks.pop((name, key), None)
        _cancel_running(self._tasks, name)
        task = self._tasks[name, key] = known or Task(function)
        for oldest in [each for each in self._tasks if each[0] == name][:-kept]:
            del self._tasks[oldest]
        return task

    def cancel(self) -> None:
        """Call off whatever still runs."""
        _cancel_running(self._tasks)

    def forget_failures(self) -> None:
        """Have what failed tried again: a cluster may be back, or a rule on another line."""
        for key, task in list(self._tasks.items()):
            if task.done() and task.exception() is not None:
                del self._tasks[key]


def _cancel_running(tasks: dict[tuple[str, Hashable], Task[Any]], name: str | None = None) -> None:
    """Cancel and forget the unfinished tasks of one name, or of all."""
    for key, task in list(tasks.items()):
        if name in (None, key[0]) and not task.done():
            task.progress.cancel()
            tasks.pop(key, None)


def tasks() -> Tasks:
    """This session's tasks."""
    known: Tasks = st.session_state.setdefault("roundsman.tasks", Tasks())
    return known


def run(
    name: str,
    key: Hashable,
    function: Callable[[Progress], T],
    label: str,
    watch: Watcher[T] | None = None,
    kept: int = _KEPT,
) -> T:
    """``function(progress)``, with a progress bar while it lasts. It must not call Streamlit.

    ``watch`` may draw more under the bar. It is called once, and what it returns at every poll.
    """
    task = tasks().start(name, key, function, kept)
    place = st.empty()
    if not wait([task], _QUIET_SECONDS).done:
        with place.container(border=True, key=f"working-{name}-{abs(hash(key))}"):
            bar = st.empty()
            redraw = watch(task) if watch else None
        while not task.done():
            status = COMPILING if is_compiling() else f"{task.latest.stage or label}…"
            bar.progress(task.latest.fraction, status)
            if redraw:
                redraw()
            wait([task], _POLL_SECONDS)
        place.empty()
    return task.result()


def executor() -> Executor | None:
    """The Dask cluster that the dashboard was started with, if any."""
    if not (address := os.environ.get(SCHEDULER_VARIABLE)):
        return None
    with st.spinner("Connecting to the Dask scheduler"):
        return _cluster(address).connected()


@st.cache_resource(show_spinner=False)
def _cluster(address: str) -> Cluster:
    return Cluster(address)
