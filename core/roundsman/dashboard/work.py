"""Long work on a thread of its own, so that it outlives a rerun and can be called off.

Each session keeps its own tasks. A task has a name, which says what kind of work it is, and a key,
which says what it was given. Asking for a name with a new key cancels the task that it outdates.
"""

import os
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, Future, wait
from functools import cache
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
_cluster = cache(Cluster)  # all sessions share one connection


class Task(Future[T]):
    """``function(progress)``, started at once."""

    def __init__(self, function: Callable[[Progress], T]) -> None:
        super().__init__()
        self.latest = Report("", 0.0)
        self.bests: list[tuple[float, float]] = []  # the clock's seconds, and the objective
        self.progress = Progress(self._hear)
        threading.Thread(target=self._work, args=(function,), daemon=True).start()

    def _work(self, function: Callable[[Progress], T]) -> None:
        try:
            self.set_result(function(self.progress))
        except BaseException as error:  # whoever waits must be told, however the function ended
            self.set_exception(error)

    def _hear(self, report: Report) -> None:
        self.latest = report
        if report.best is not None:
            self.bests.append((time.monotonic(), report.best))


Watcher = Callable[[Task[T]], Callable[[], None]]


class Tasks(dict[tuple[str, Hashable], Task[Any]]):
    """The running tasks and the last few finished ones, by name and key, in the order last asked.

    Dropping it cancels what still runs.
    """

    def __del__(self) -> None:
        self.cancel()

    def result(self, name: str, key: Hashable) -> Any | None:
        """What a finished task gave, or None. Starts nothing."""
        task = self.get((name, key))
        return task.result() if task and task.done() and task.exception() is None else None

    def start(
        self, name: str, key: Hashable, function: Callable[[Progress], T], kept: int = _KEPT
    ) -> Task[T]:
        """The task with this name and key, started now unless it is known."""
        known = self.pop((name, key), None)
        self.cancel(name)
        task = self[name, key] = known or Task(function)
        for oldest in [each for each in self if each[0] == name][:-kept]:
            del self[oldest]
        return task

    def cancel(self, name: str | None = None) -> None:
        """Cancel and forget the unfinished tasks of one name, or of all."""
        for key, task in list(self.items()):
            if name in (None, key[0]) and not task.done():
                task.progress.cancel()
                self.pop(key, None)

    def forget_failures(self) -> None:
        """Have what failed tried again: a cluster may be back, or a rule on another line."""
        for key, task in list(self.items()):
            if task.done() and task.exception() is not None:
                del self[key]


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
