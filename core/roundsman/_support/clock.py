"""The clock of every budget. It stands still while a kernel is being compiled or loaded."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class _State(NamedTuple):
    pauses: int = 0  # under way, in all threads
    offset: float = 0.0  # added to the system's time; during a pause, the time that is shown


_state, _lock = _State(), threading.Lock()


def now() -> float:
    """Seconds, which mean nothing to another process."""
    pauses, offset = _state
    return offset if pauses else offset + time.monotonic()


@contextmanager
def paused() -> Iterator[None]:
    _count_pauses(1)
    try:
        yield
    finally:
        _count_pauses(-1)


def _count_pauses(change: int) -> None:
    global _state
    with _lock:
        pauses = _state.pauses + change
        _state = _State(pauses, now() if pauses else now() - time.monotonic())
