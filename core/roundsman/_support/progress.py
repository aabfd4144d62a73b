"""How long work tells of itself, and how it is told to stop."""

from collections.abc import Callable
from typing import NamedTuple

from roundsman.errors import CancelledError


class Report(NamedTuple):
    stage: str  # for people: "Fitting territories"
    fraction: float  # of this stage, from 0 to 1
    best: float | None = None  # the objective of the best legal plan so far


class Progress:
    """Shared between the thread that works and the one that watches."""

    def __init__(self, listener: Callable[[Report], None] | None = None) -> None:
        self._listener = listener
        self.stopping = False  # whether `stop` or `cancel` has been called
        self._cancelled = False

    def report(self, stage: str, fraction: float, best: float | None = None) -> None:
        """Tell the listener. Raises `CancelledError` once `cancel` has been called."""
        if self._cancelled:
            raise CancelledError("The work was cancelled.")
        if self._listener is not None:
            self._listener(Report(stage, min(max(fraction, 0.0), 1.0), best))

    def stop(self) -> None:
        """Ask for the best result so far, as soon as there is a legal one."""
        self.stopping = True

    def cancel(self) -> None:
        """Abandon the work."""
        self.stopping = self._cancelled = True

    def silenced(self) -> "Progress":
        """For one of several jobs: it stops with this one, and keeps its reports to itself."""

        def follow(_: Report | None = None) -> None:
            own.stopping, own._cancelled = self.stopping, self._cancelled

        own = Progress(follow)
        follow()
        return own

    def aside(self, stage: str) -> "Progress":
        """For a trial on the way: it ends at its first legal result, or with a `cancel` here."""
        trial = Progress(lambda _: self.report(stage, 0.0))
        trial.stop()
        return trial
