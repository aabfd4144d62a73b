"""The clock of every budget. It stands still while a kernel is being compiled or loaded."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class _State(NamedTuple):
    pauses: int = 0  # under way, in all threads
    paused_at: float = 0.0
    lost: float = 0.0  # seconds, in the pauses that have ended


_state, _lock = _State(), threading.Lock()


def now() -> float:
    """Seconds, which mean nothing to another process."""
    pauses, paused_at, lost = _state
    return (paused_at if pauses else time.monotonic()) - lost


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
        moment, (pauses, paused_at, lost) = time.monotonic(), _state
        if pauses + change:
            _state = _State(pauses + change, paused_at if pauses else moment, lost)
        else:
            _state = _State(0, 0.0, lost + moment - paused_at)
