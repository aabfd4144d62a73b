"""Kernels on disk, shared by all processes, and what a user who waits for one may be told.

numba compiles one thing at a time, so a second process may compile others. The two meet in the
cache: whichever comes to a kernel second waits for it, and loads it.
"""

import atexit
import gc
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from filelock import FileLock
from numba.core import caching, config

from roundsman._support import clock
from roundsman._support.compiled.fingerprints import fingerprint

COMPILING = "Compiling the solver for this computer. That happens once; later starts are quick."
_GAP_SECONDS = 0.5  # between two kernels, which is not the end of the wait

_under_way: list[Any] = []
_last_ended = -math.inf


def keep_on_disk(kernel: Any) -> None:
    """Code with bounds checks has files of its own. A read-only install uses the user's cache."""
    with suppress(RuntimeError):  # nowhere to write: compile at each start
        cache = kernel._cache = caching.FunctionCache(kernel.py_func)
        name = cache._impl.filename_base + "-checked" * bool(config.BOUNDSCHECK)
        stamp = fingerprint(kernel.py_func)
        cache._cache_file = caching.IndexDataCacheFile(cache.cache_path, name, stamp)
        # numba unpickles an index before it compares the stamp, but not before the version. One
        # that older sources left may name a class that has gone.
        cache._cache_file._version += stamp
    kernel.compile = partial(_compile_or_load, kernel, kernel.compile)


def is_compiling() -> bool:
    return bool(_under_way) or time.monotonic() - _last_ended < _GAP_SECONDS


def awaits_compiling(kernel: Any, first_argument: type) -> bool:
    """Whether the disk could hold this kernel for a named tuple of that class, and does not."""
    stored = (signature[0].instance_class for signature in _stored(kernel))
    return _index(kernel) is not None and first_argument not in stored


def call_in_background(function: Callable[..., None], *flags: bool) -> None:
    """In a process that is ended with this one. If it fails, this one compiles what it needs."""
    name = function.__name__
    program = f"from {function.__module__} import {name}; {name}(*{flags})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command, null = [sys.executable, "-P", "-c", program], subprocess.DEVNULL
    with suppress(OSError):
        child = subprocess.Popen(command, stdin=null, stdout=null, stderr=null, env=environment)
        atexit.register(child.wait)
        atexit.register(child.kill)


def _compile_or_load(kernel: Any, compile_or_load: Callable[[Any], Any], signature: Any) -> Any:
    """Off the clock, and in one process at a time: the others then find it on disk."""
    with clock.paused():
        if signature in _stored(kernel):
            return compile_or_load(signature)
        index = _index(kernel)
        with _compiling(kernel), FileLock(f"{index._index_path}.lock") if index else nullcontext():
            return compile_or_load(signature)


@contextmanager
def _compiling(kernel: Any) -> Iterator[None]:
    """The compiler keeps most of what it makes, so collecting garbage only slows it."""
    global _last_ended
    collecting = gc.isenabled()
    _under_way.append(kernel)
    gc.disable()
    try:
        yield
    finally:
        _under_way.remove(kernel)
        _last_ended = time.monotonic()
        if collecting:
            gc.enable()


def _index(kernel: Any) -> Any:
    return getattr(getattr(kernel, "_cache", None), "_cache_file", None)


def _stored(kernel: Any) -> list[Any]:
    index = _index(kernel)
    return [signature for signature, *_ in index._load_index()] if index else []
