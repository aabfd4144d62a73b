"""The search's options, and how much work each stage of it may do, by the clock or by count."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from roundsman._support import clock
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress

Result = TypeVar("Result")

_BATCHES = 200
_LARGEST_BATCH = 4000
_BATCH_SECONDS = 0.02
_REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class SearchOptions:
    tidiness: float = 0.0  # from 0 to 1: how firmly the stops keep to the start's territories
    seconds: float | None = None  # 2 if there are no iterations either
    iterations: int | None = None  # counted in place of seconds, so that the run is repeatable
    threads: int | None = None  # None for every core
    seed: int = 0


class Watcher:
    """Gathers every thread's progress, and reports it from the one that started the search."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self._thread = progress, threading.get_ident()
        self._best, self._fraction, self._told = math.inf, 0.0, -math.inf
        self.abandoned = False  # by an exception, which the other threads should not outlast

    def is_stopping(self) -> bool:
        return self.abandoned or self.progress.stopping

    def tell(self, fraction: float, best: float = math.inf, urgent: bool = False) -> None:
        self._best, self._fraction = min(self._best, best), max(self._fraction, fraction)
        due = urgent or clock.now() - self._told >= _REPORT_SECONDS
        if due and threading.get_ident() == self._thread:
            self._told = clock.now()
            known = None if self._best == math.inf else self._best
            self.progress.report("Searching for routes", self._fraction, known)


@dataclass(frozen=True)
class Budget:
    """``iterations`` if given, so that the run is repeatable; else ``seconds``."""

    seconds: float
    iterations: int | None
    deadline: float = math.inf  # of the whole search, by this process's clock
    stopped: Callable[[], bool] = bool
    watcher: Watcher | None = None
    span: tuple[float, float] = (0.0, 1.0)  # which part of the whole search this is
    reports_best: bool = True  # not where its plans are only a means to the final one
    began: float = field(default_factory=lambda: clock.now())
    threads: int = 1  # in this process
    executor: Executor | None = None  # for the regions of a large plan
    workers: int = 1  # how many jobs run at once, on the executor or else on the threads

    @property
    def seconds_left(self) -> float:
        return min(self.began + self.seconds, self.deadline) - clock.now()

    def is_over(self) -> bool:
        return self.seconds_left <= 0 or self.stopped()

    def spent(self, iterations: int) -> float:
        """The share that is used up once this many iterations are done."""
        if self.is_over() or self.iterations == 0:
            return 1.0
        if self.iterations is not None:
            return iterations / self.iterations
        elapsed = clock.now() - self.began
        return elapsed / (elapsed + max(self.seconds_left, 1e-9))

    def batch(self, done: int) -> int:
        """How many iterations to run before checking the budget again."""
        if self.iterations is not None:
            return min(self.iterations // _BATCHES + 20, _LARGEST_BATCH, self.iterations - done)
        pace = done / max(clock.now() - self.began, 1e-6)
        return 20 + int(pace * min(_BATCH_SECONDS, max(self.seconds / _BATCHES, 0.002)))

    def part(self, start: float, end: float) -> "Budget":
        """From now until the share ``end`` is spent, given that ``start`` is."""
        now, (low, high) = clock.now(), self.span
        span = (low + start * (high - low), low + end * (high - low))
        if self.iterations is None:
            seconds = self.began + end * min(self.seconds, self.deadline - self.began) - now
            return replace(self, seconds=seconds, span=span, began=now)
        iterations = round(end * self.iterations) - round(start * self.iterations)
        return replace(self, iterations=iterations, span=span)

    def extra(self, iterations: int, share: float) -> "Budget":
        """So many more iterations. Against the clock they get at most this share of the seconds."""
        seconds = share * self.seconds if self.iterations is None else math.inf
        return Budget(seconds, iterations, stopped=self.stopped)

    def restarted(self) -> "Budget":
        """With its seconds counted from now, and still the same deadline."""
        return replace(self, began=clock.now())

    def local(self) -> "Budget":
        """With its jobs run on this process's threads."""
        return replace(self, executor=None, workers=self.threads)

    def report(self, spent: float, best: float = math.inf, urgent: bool = False) -> None:
        if self.watcher is not None:
            fraction = self.span[0] + spent * (self.span[1] - self.span[0])
            self.watcher.tell(fraction, best if self.reports_best else math.inf, urgent)

    def share(self, size: float, jobs: int) -> "Budget":
        """For one of several jobs, which has the share ``size`` of their stops."""
        iterations = None if self.iterations is None else round(size * self.iterations)
        seconds, workers = self.seconds_left, self.workers
        if iterations is None and jobs > workers:
            seconds *= size * workers if jobs > 4 * workers else 1 / math.ceil(jobs / workers)
        if self.executor is not None:  # another machine has another clock, and cannot be stopped
            return Budget(seconds, iterations)
        return Budget(seconds, iterations, clock.now() + self.seconds_left, self.stopped)

    def run(self, function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]) -> list[Result]:
        """`run_jobs`, reporting as the whole search while it waits."""
        counted = self.iterations is not None
        relay = Progress(lambda done: self.report(done.fraction if counted else self.spent(0)))
        with ThreadPoolExecutor(self.workers) as pool:
            try:
                return run_jobs(function, jobs, self.executor or pool, progress=relay)
            except BaseException:
                if self.watcher is not None:
                    self.watcher.abandoned = True
                raise
